//! Accesses to memrefs at indices that a map gives. Each index must be in bounds.

use mliri_ir::Attr;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{Indices, indices_at};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, static_shape};
use mliri_machine::{Flow, OpContext, Step};

use super::AppliedMap;
use crate::memref::dma::{End, Transfer, complete_transfers};

pub(super) fn register(ops: &mut Ops) {
    ops.define("affine.load", Element::prepare, load);
    ops.define("affine.store", Store::prepare, store)
        .stores_first_operand();
    ops.define("affine.vector_load", Element::prepare, vector_load);
    ops.define("affine.vector_store", Store::prepare, vector_store);
    ops.inert("affine.prefetch");
    ops.define("affine.dma_start", DmaStart::prepare, DmaStart::run);
    ops.define("affine.dma_wait", prepare_dma_wait, dma_wait);
}

/// The operands that name one element of a memref.
pub(super) struct Element {
    pub memref: Operand,
    pub indices: AppliedMap,
    /// The alignment that the op promises for the element's address.
    pub align: Option<u64>,
}

impl Element {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            memref: op.named("memref")?,
            indices: AppliedMap::prepare(op, "map", "inputs")?,
            align: op.attr("alignment").and_then(Attr::as_u64),
        })
    }

    /// Takes a memref, and the inputs of the map in this attribute, from the front of `operands`.
    fn take(op: OpView<'_>, attribute: &str, operands: &mut Operands) -> Result<Self> {
        Ok(Self {
            memref: take_operand(operands)?,
            indices: AppliedMap::take(op, attribute, operands)?,
            align: None,
        })
    }

    fn read(&self, cx: &OpContext<'_>) -> Result<(View, Indices)> {
        let view = View::of_operand(cx, self.memref)?;
        let indices = self.indices.results(cx)?;
        if let Some(align) = self.align
            && !view.address(&indices)?.address().is_multiple_of(align)
        {
            let message = format!("the address of the element is not a multiple of {align}");
            return Err(Stop::ub(Ub::Misaligned, message));
        }
        Ok((view, indices))
    }

    fn end_of_transfer(&self, cx: &OpContext<'_>) -> Result<End> {
        let indices = self.indices.results(cx)?;
        let view = View::of_operand(cx, self.memref)?;
        End::new(&view, cx.type_of(self.memref), &indices)
    }
}

fn take_operand(operands: &mut Operands) -> Result<Operand> {
    let [first] = operands.first()?;
    (_, *operands) = operands.split_at(1);
    Ok(first)
}

pub(super) struct Store {
    pub value: Operand,
    pub element: Element,
}

impl Store {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            value: op.named("value")?,
            element: Element::prepare(op)?,
        })
    }
}

fn load(element: &Element, cx: &mut OpContext<'_>) -> Step {
    let (view, indices) = element.read(cx)?;
    Flow::result(view.load(cx, &indices)?)
}

fn store(plan: &Store, cx: &mut OpContext<'_>) -> Step {
    let (view, indices) = plan.element.read(cx)?;
    let value = cx.read(plan.value)?;
    view.store(cx, &indices, &value)?;
    Flow::done()
}

/// Reads a box of the vector's shape, which starts at the element.
fn vector_load(element: &Element, cx: &mut OpContext<'_>) -> Step {
    let (view, start) = element.read(cx)?;
    let shape = static_shape(cx.result_type(0), cx.layout()).unwrap_or_default();
    let load_lane = |lane| view.load(cx, &lane_indices(&start, &shape, lane)?);
    Flow::result(Tensor::from_fn(&shape, load_lane)?)
}

/// Writes a box of the vector's shape, which starts at the element.
fn vector_store(plan: &Store, cx: &mut OpContext<'_>) -> Step {
    let (view, start) = plan.element.read(cx)?;
    let vector = cx.read(plan.value)?;
    let vector = vector.tensor()?;
    for (lane, value) in vector.iter().enumerate() {
        view.store(cx, &lane_indices(&start, vector.shape(), lane)?, &value)?;
    }
    Flow::done()
}

/// The indices of one lane of a vector, whose dimensions are the memref's last ones.
fn lane_indices(start: &[i64], shape: &[usize], lane: usize) -> Result<Indices> {
    let extra_extents = &shape[..shape.len().saturating_sub(start.len())];
    if extra_extents.iter().any(|&extent| extent != 1) {
        return Err(Stop::unsupported(
            "a vector with more dimensions than its memref",
        ));
    }
    let mut indices = Indices::from(start);
    let offsets = indices_at(shape, lane);
    for (index, offset) in indices.iter_mut().rev().zip(offsets.into_iter().rev()) {
        *index = index.saturating_add(offset);
    }
    Ok(indices)
}

/// As `memref.dma_start`, with a map for each list of indices.
struct DmaStart {
    source: Element,
    target: Element,
    tag: Element,
    transfer: Transfer,
}

impl DmaStart {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let mut rest = op.all_operands();
        let source = Element::take(op, "src_map", &mut rest)?;
        let target = Element::take(op, "dst_map", &mut rest)?;
        let tag = Element::take(op, "tag_map", &mut rest)?;
        let count = take_operand(&mut rest)?;
        Ok(Self {
            source,
            target,
            tag,
            transfer: Transfer {
                count,
                stride: rest,
            },
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = self.source.end_of_transfer(cx)?;
        let target = self.target.end_of_transfer(cx)?;
        let tag = self.tag.end_of_transfer(cx)?;
        self.transfer.start(cx, &source, &target, &tag)?;
        Flow::done()
    }
}

fn prepare_dma_wait(op: OpView<'_>) -> Result<Element> {
    Element::take(op, "tag_map", &mut op.all_operands())
}

fn dma_wait(tag: &Element, cx: &mut OpContext<'_>) -> Step {
    let tag = tag.end_of_transfer(cx)?;
    complete_transfers(cx, &tag);
    Flow::done()
}
