//! Loads and stores of vectors: plain, masked, compressed and indexed.

use mliri_ir::Type;
use mliri_kit::memref::layout::{Strides, lay_out};
use mliri_kit::memref::view::{View, element_size};
use mliri_kit::select::select;
use mliri_kit::shape::{Indices, index_operands, trailing_indices};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, MemRef, Tensor, Value, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashMap;

use super::base::{Base, Strip};
use super::masks::{Enabled, enclosing_mask, enclosing_passthru};
use super::result_shape;
use super::window::{Span, Window};

pub(super) fn register(ops: &mut Ops) {
    ops.add("vector.load", load);
    ops.add("vector.store", store).stores_first_operand();
    ops.add("vector.maskedload", |cx| masked_load(cx, Access::Masked));
    ops.add("vector.maskedstore", |cx| masked_store(cx, Access::Masked));
    ops.add("vector.expandload", |cx| {
        masked_load(cx, Access::Compressed)
    });
    ops.add("vector.compressstore", |cx| {
        masked_store(cx, Access::Compressed)
    });
    ops.add("vector.gather", gather);
    ops.add("vector.scatter", scatter);
    ops.add("vector.type_cast", type_cast);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Plain,
    Masked,
    /// Masked, and the enabled lanes of a row are adjacent in memory.
    Compressed,
}

impl Access {
    /// The vector's dimensions are the last ones of the base.
    fn window(self, start: Indices, shape: &[usize]) -> Result<Window> {
        let (extra, in_base) = shape.split_at(shape.len().saturating_sub(start.len()));
        if extra.iter().any(|&extent| extent != 1) {
            return Err(Stop::unsupported(
                "a vector with more dimensions than its memref",
            ));
        }
        let spans = (start.len() - in_base.len()..)
            .zip(in_base)
            .map(|(axis, &len)| Span {
                axis,
                len,
                accessed: len,
            });
        Ok(Window {
            spans: spans.collect(),
            start,
            is_compressed: self == Self::Compressed,
        })
    }

    /// The documentation leaves a plain access out of bounds to the target, and programs count on a
    /// masked one going on in the next row. Both then access what lies at that address, with a
    /// warning.
    fn check(
        self,
        cx: &mut OpContext<'_>,
        base: &Base,
        window: &Window,
        run: &Strip<'_>,
    ) -> Result<()> {
        base.check_alignment(cx, &window.start)?;
        match base.check_bounds(run) {
            Err(stop) if self == Self::Plain || base.continues_in_next_rows(run) => cx.warn(stop),
            verdict => verdict,
        }
    }

    fn read(
        self,
        cx: &mut OpContext<'_>,
        start: Indices,
        mask: Option<usize>,
        vector: &mut Tensor,
    ) -> Result<()> {
        let window = self.window(start, vector.shape())?;
        let enabled = Enabled::of_op(cx, mask)?;
        let base = Base::of_operand(cx, 0)?;
        window.for_each_run(&enabled, |run| {
            self.check(cx, &base, &window, run)
                .and_then(|()| base.read(cx, run, vector))
        })
    }

    fn write(
        self,
        cx: &mut OpContext<'_>,
        base: usize,
        start: Indices,
        mask: Option<usize>,
        vector: &Tensor,
    ) -> Step {
        let window = self.window(start, vector.shape())?;
        let enabled = Enabled::of_op(cx, mask)?;
        let mut base = Base::of_operand(cx, base)?;
        let vector = vector.spread_out()?;
        window.for_each_run(&enabled, |run| {
            self.check(cx, &base, &window, run)
                .and_then(|()| base.write(cx, run, &vector))
        })?;
        base.written()
    }
}

fn is_element_of(memref: &Type, vector: &Type) -> bool {
    memref.element() == Some(vector)
}

fn load(cx: &mut OpContext<'_>) -> Step {
    let start = trailing_indices(cx, 1)?;
    let ty = cx.result_type(0);
    if is_element_of(cx.operand_type(0), ty) {
        let mut element = Tensor::splat(&[], Value::filled(ty, Fill::Undef, cx.layout())?);
        Access::Plain.read(cx, start, None, &mut element)?;
        return Flow::result(element.get(0));
    }
    let mut vector = Tensor::splat(
        &result_shape(cx)?,
        Value::filled(ty.lane(), Fill::Zero, cx.layout())?,
    );
    vector.spread()?;
    Access::Plain.read(cx, start, None, &mut vector)?;
    Flow::result(vector)
}

fn store(cx: &mut OpContext<'_>) -> Step {
    let start = trailing_indices(cx, 2)?;
    let vector = cx.operand(0)?;
    if is_element_of(cx.operand_type(1), cx.operand_type(0)) {
        return Access::Plain.write(cx, 1, start, None, &Tensor::splat(&[], vector));
    }
    Access::Plain.write(cx, 1, start, None, vector.tensor()?)
}

/// The numbers of the mask and of the vector, which are the last two operands.
fn mask_and_vector(cx: &OpContext<'_>) -> (usize, usize) {
    (
        cx.op().operand_ids().len() - 2,
        cx.op().operand_ids().len() - 1,
    )
}

fn masked_load(cx: &mut OpContext<'_>, access: Access) -> Step {
    let (mask, pass_thru) = mask_and_vector(cx);
    let start = index_operands(cx, 1..mask, "the index")?;
    let mut vector = cx.take(pass_thru)?;
    access.read(cx, start, Some(mask), vector.tensor_mut()?)?;
    Flow::result(vector)
}

fn masked_store(cx: &mut OpContext<'_>, access: Access) -> Step {
    let (mask, vector) = mask_and_vector(cx);
    let start = index_operands(cx, 1..mask, "the index")?;
    let vector = cx.operand(vector)?;
    access.write(cx, 0, start, Some(mask), vector.tensor()?)
}

/// Visits the element of each enabled lane of a gather or scatter. The vectorizer of linalg gives
/// these linear positions, so an offset may carry from the last dimension into those before it.
fn for_each_indexed(
    cx: &mut OpContext<'_>,
    base: &mut Base,
    mut visit: impl FnMut(&mut OpContext<'_>, &mut Base, &Strip<'_>) -> Result<()>,
) -> Result<()> {
    let (mask, _) = mask_and_vector(cx);
    let start = index_operands(cx, 1..mask - 1, "the index")?;
    let offsets = cx.operand(mask - 1)?;
    let enabled = Enabled::of_op(cx, Some(mask))?;
    let offsets = offsets.tensor()?.spread_out()?;
    let Some(last) = start.len().checked_sub(1) else {
        return Err(Stop::unsupported("a gather or scatter on a base of rank 0"));
    };
    for lane in (0..offsets.len()).filter(|&lane| enabled.contains(lane)) {
        let mut indices = start.clone();
        indices[last] =
            indices[last].saturating_add(offsets.get(lane).to_i64("the index of an enabled lane")?);
        let indices = base.carried(&indices).unwrap_or(indices);
        let run = Strip {
            start: &indices,
            axis: None,
            lanes: lane..lane + 1,
        };
        base.check_bounds(&run)?;
        base.check_alignment(cx, &indices)?;
        visit(cx, base, &run)?;
    }
    Ok(())
}

fn gather(cx: &mut OpContext<'_>) -> Step {
    let mut base = Base::of_operand(cx, 0)?;
    let mut vector = cx.take(mask_and_vector(cx).1)?;
    let lanes = vector.tensor_mut()?;
    for_each_indexed(cx, &mut base, |cx, base, run| base.read(cx, run, lanes))?;
    match (enclosing_mask(cx)?, enclosing_passthru(cx)?) {
        (Some(mask), Some(passthru)) => Flow::result(select(&mask, &vector, &passthru)?),
        _ => Flow::result(vector),
    }
}

fn scatter(cx: &mut OpContext<'_>) -> Step {
    let mut base = Base::of_operand(cx, 0)?;
    let vector = cx.operand(mask_and_vector(cx).1)?;
    let mut writers = FxHashMap::default();
    for_each_indexed(cx, &mut base, |cx, base, run| {
        match writers.insert(Indices::from(run.start), run.lanes.start) {
            Some(other) => Err(Stop::ub(
                Ub::Precondition,
                format!(
                    "the lanes {other} and {} have the same index",
                    run.lanes.start
                ),
            )),
            None => base.write(cx, run, vector.tensor()?),
        }
    })?;
    base.written()
}

/// The same bytes as elements of another type. A vector pads its rows and packs narrow lanes, where
/// a memref does not.
fn type_cast(cx: &mut OpContext<'_>) -> Step {
    let source = View::of_operand(cx, 0)?;
    let ty = cx.result_type(0);
    if source.first_contiguous_axis() > 0 || Strides::of(ty).is_none() {
        return Err(Stop::unsupported(
            "a type cast of a memref whose elements are not contiguous",
        ));
    }
    let sizes: Indices = static_shape(ty, cx.layout())
        .unwrap_or_default()
        .iter()
        .map(|&size| size as i64)
        .collect();
    let bytes = |sizes: &[i64], element: u64| {
        sizes
            .iter()
            .fold(element, |bytes, &size| bytes.wrapping_mul(size as u64))
    };
    if bytes(source.sizes(), source.element_size()) != bytes(&sizes, element_size(ty, cx.layout())?)
    {
        cx.warn(Stop::ub(
            Ub::Precondition,
            format!("{} and {ty} lie differently in memory", cx.operand_type(0)),
        ))?;
    }
    let allocated = source.memref().allocated;
    let base = source.at_position(source.memref().offset);
    Flow::result(MemRef {
        allocated,
        base,
        ..lay_out(ty, &sizes, &[])?
    })
}
