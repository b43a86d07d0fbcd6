//! `vector.transfer_read` and `vector.transfer_write`.

use mliri_ir::{AffineExpr, Attr, Type, TypeKind};
use mliri_kit::select::select;
use mliri_kit::shape::{Indices, element_type, index_operands, sizes_of};
use mliri_kit::slice::{Placement, gather_box};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::{SmallVec, smallvec};

use super::base::Base;
use super::masks::{Enabled, enclosing_mask, enclosing_passthru};
use super::rearrange::{strides_of, with_strides};
use super::result_shape;
use super::window::{Span, Window};

/// The operand group of the mask, in both ops.
pub(super) const MASK: usize = 3;

pub(super) fn register(ops: &mut Ops) {
    ops.add("vector.transfer_read", read);
    ops.add("vector.transfer_write", write)
        .stores_first_operand();
}

/// A dimension of the vector that is not broadcast.
struct Moving {
    base_axis: usize,
    vector_axis: usize,
    in_bounds: bool,
}

/// What the permutation map and the types say.
struct Plan {
    /// In the order of the base, as the mask is.
    moving: SmallVec<[Moving; 4]>,
    /// The dimensions of the vector that the map gives. The rest are those of an element that is a
    /// vector itself.
    rank: usize,
    has_vector_elements: bool,
}

impl Plan {
    fn of_op<'p>(cx: &OpContext<'p>, base: usize, vector: &Type) -> Result<&'p Self> {
        cx.cached(|op| {
            let base = op.operand(base).ty();
            let map = cx.attr("permutation_map")?.as_affine_map();
            let element = element_type(base)?;
            let results = map.map_or(&[][..], |map| &map.results);
            let inner = static_shape(element, cx.layout()).unwrap_or_default();
            if element.lane() != vector.lane()
                || static_shape(vector, cx.layout())
                    .is_none_or(|vector_shape| !vector_shape.ends_with(&inner))
            {
                return Err(Stop::unsupported(format!(
                    "a transfer that reinterprets the bits of {base} as {vector}"
                )));
            }
            let promises = cx
                .attr("in_bounds")?
                .as_array()
                .unwrap_or_default()
                .iter()
                .map(Attr::as_bool);
            let moving = results.iter().zip(promises).enumerate().filter_map(
                |(vector_axis, (result, promise))| {
                    let &AffineExpr::Dim(axis) = result else {
                        return None;
                    };
                    Some(Moving {
                        base_axis: axis as usize,
                        vector_axis,
                        in_bounds: promise == Some(true),
                    })
                },
            );
            let mut moving: SmallVec<[_; 4]> = moving.collect();
            moving.sort_by_key(|dimension| dimension.base_axis);
            Ok(Self {
                moving,
                rank: results.len(),
                has_vector_elements: matches!(element.kind(), TypeKind::Vector { .. }),
            })
        })
    }

    fn keeps_order(&self) -> bool {
        self.moving
            .iter()
            .map(|dimension| dimension.vector_axis)
            .eq(0..self.rank)
    }

    /// Only lanes past the end of a dimension are left out, and only where `in_bounds` makes no
    /// promise.
    fn window(&self, start: Indices, sizes: &[i64], shape: &[usize]) -> Window {
        let span = |dimension: &Moving| {
            let axis = dimension.base_axis;
            let len = shape[dimension.vector_axis];
            let room = sizes[axis].saturating_sub(start[axis]).max(0) as usize;
            Span {
                axis,
                len,
                accessed: if dimension.in_bounds {
                    len
                } else {
                    len.min(room)
                },
            }
        };
        Window {
            spans: self.moving.iter().map(span).collect(),
            start,
            is_compressed: false,
        }
    }

    /// From the lanes of the window to those of the vector.
    fn arrange(&self, lanes: &Tensor, window: &Window, shape: &[usize]) -> Result<Tensor> {
        let mut strides: Indices = smallvec![0; self.rank];
        for (dimension, stride) in self.moving.iter().zip(strides_of(&window.shape())) {
            strides[dimension.vector_axis] = stride;
        }
        with_strides(lanes, strides, &shape[..self.rank])
    }
}

fn enabled(cx: &OpContext<'_>) -> Result<Enabled> {
    Enabled::of_op(cx, cx.op().operand_group(MASK).next())
}

fn read(cx: &mut OpContext<'_>) -> Step {
    let plan = Plan::of_op(cx, 0, cx.result_type(0))?;
    let shape = result_shape(cx)?;
    let indices = cx.op().operand_group(1);
    let padding = cx.operand(indices.end)?;
    let enabled = enabled(cx)?;
    let base = Base::of_operand(cx, 0)?;
    let window = plan.window(
        index_operands(cx, indices, "the index")?,
        base.sizes(),
        &shape,
    );
    let mut vector = Tensor::splat(&window.shape(), padding);
    window.for_each_run(&enabled, |run| {
        base.check_bounds(run)
            .and_then(|()| base.read(cx, run, &mut vector))
    })?;
    if !plan.keeps_order() {
        vector = plan.arrange(&vector, &window, &shape)?;
    }
    if plan.has_vector_elements {
        let len: usize = shape[plan.rank..].iter().product();
        vector = Tensor::from_fn(&shape, |lane| {
            Ok(vector.get(lane / len).tensor()?.get(lane % len))
        })?;
    }
    match (enclosing_passthru(cx)?, enclosing_mask(cx)?) {
        (Some(passthru), Some(mask)) if !plan.has_vector_elements => Flow::result(select(
            &plan.arrange(mask.tensor()?, &window, &shape)?.into(),
            &vector.into(),
            &passthru,
        )?),
        (Some(_), _) => Err(Stop::unsupported(
            "a passthru for elements that are vectors",
        )),
        (None, _) => Flow::result(vector),
    }
}

/// A tensor of the vector's first `rank` dimensions, whose lanes are vectors of the rest.
fn nest(vector: &Tensor, rank: usize) -> Result<Tensor> {
    let (outer, inner) = vector.shape().split_at(rank);
    let sizes = sizes_of(inner);
    let len = inner.iter().product::<usize>();
    Tensor::from_fn(outer, |index| {
        let from = Placement {
            offset: (index * len) as i64,
            ..Placement::row_major(&sizes)
        };
        gather_box(vector, &from, &sizes).map(Value::from)
    })
}

fn write(cx: &mut OpContext<'_>) -> Step {
    let plan = Plan::of_op(cx, 1, cx.operand_type(0))?;
    let mut vector = cx.operand(0)?;
    let start = index_operands(cx, cx.op().operand_group(2), "the index")?;
    let enabled = enabled(cx)?;
    let mut base = Base::of_operand(cx, 1)?;
    if plan.has_vector_elements {
        vector = nest(vector.tensor()?, plan.rank)?.into();
    }
    let window = plan.window(start, base.sizes(), vector.tensor()?.shape());
    if !plan.keeps_order() {
        let source_strides = strides_of(vector.tensor()?.shape());
        let strides = plan
            .moving
            .iter()
            .map(|moving| source_strides[moving.vector_axis])
            .collect();
        vector = with_strides(vector.tensor()?, strides, &window.shape())?.into();
    }
    let vector = vector.tensor()?.spread_out()?;
    window.for_each_run(&enabled, |run| {
        base.check_bounds(run)
            .and_then(|()| base.write(cx, run, &vector))
    })?;
    base.written()
}
