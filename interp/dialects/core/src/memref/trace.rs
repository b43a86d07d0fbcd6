//! Views and copies of memrefs, in loops that run as lanes.

use mliri_kit::memref::layout::{Strides, conform};
use mliri_kit::shape::Indices;
use mliri_machine::instruction::memref_slot;
use mliri_machine::lanes::{Iterations, Order, Scalar, Tile, Traced, TracedValues, Tracer};
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_machine::value::{MemRef, Pointer};

use super::views::Subview;
use crate::traced::{Block, Descriptor, Elements, no_results};

/// Greater strides are left to the general functions, which tell when a position overflows.
const MAX_STRIDE: u64 = 1 << 32;

pub(super) fn register(ops: &mut Ops) {
    ops.def("memref.subview").traces(Subview::prepare, subview);
    ops.def("memref.cast")
        .traces(|op| op.all_named(["source"]), cast);
    ops.def("memref.copy")
        .traces(|op| op.all_named(["source", "target"]), copy);
}

/// The op's result: the memory of `source`, in a layout that the result type must admit.
fn view(
    t: &Tracer<'_, '_>,
    source: &Descriptor,
    offset: Scalar,
    sizes: Indices,
    strides: Indices,
) -> Attempt<TracedValues> {
    let ty = t.op().result_type()?;
    let declared = Strides::of(ty).ok_or(Declined)?;
    decline_unless(
        declared
            .offset
            .is_none_or(|declared| offset.literal() == Ok(declared)),
    )?;
    decline_unless(!sizes.contains(&0))?;
    let layout = MemRef {
        allocated: Pointer::NULL,
        base: Pointer::NULL,
        offset: declared.offset.unwrap_or(0),
        sizes,
        strides,
    };
    let layout = conform(layout, ty)?;
    let mut slots = source.slots.lanes[..memref_slot::OFFSET].to_vec();
    slots.push(offset);
    slots.extend(
        layout
            .sizes
            .into_iter()
            .chain(layout.strides)
            .map(Scalar::index),
    );
    Traced::result(Tile::new(&[slots.len()], slots))
}

fn subview(plan: &Subview, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let source = Descriptor::of_operand(t, plan.source)?;
    let block = Block::of_slice(t, t.op(), &plan.slice)?;
    block.require_within(t, &source.sizes)?;
    let mut offset =
        t.add_multiple(Scalar::index(0), 1, source.slots.lanes[memref_slot::OFFSET])?;
    for (&index, &stride) in block.start.iter().zip(&source.strides) {
        offset = t.add_multiple(offset, stride, index)?;
    }
    let mut sizes = Indices::new();
    let mut strides = Indices::new();
    for &axis in &plan.kept_axes {
        let stride = block.lines[axis].step.saturating_mul(source.strides[axis]);
        decline_unless(stride.unsigned_abs() <= MAX_STRIDE)?;
        sizes.push(block.lines[axis].len);
        strides.push(stride);
    }
    view(t, &source, offset, sizes, strides)
}

fn cast(&[source]: &[Operand; 1], t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let source = Descriptor::of_operand(t, source)?;
    let offset = source.slots.lanes[memref_slot::OFFSET];
    view(
        t,
        &source,
        offset,
        source.sizes.clone(),
        source.strides.clone(),
    )
}

/// A loop over each dimension of these sizes.
pub(crate) fn loops_over(sizes: &[i64]) -> Vec<Iterations> {
    let over = |&size: &i64| Iterations {
        lower: Scalar::index(0),
        upper: Scalar::index(size),
        step: Scalar::index(1),
        order: Order::Sequential,
    };
    sizes.iter().map(over).collect()
}

fn copy(&[source, target]: &[Operand; 2], t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let source_base = Descriptor::of_operand(t, source)?.slots.lanes[memref_slot::BASE];
    let target_base = Descriptor::of_operand(t, target)?.slots.lanes[memref_slot::BASE];
    decline_unless(source_base.allocation() != target_base.allocation())?;
    let source = Elements::of_operand(t, source)?;
    let target = Elements::of_operand(t, target)?;
    decline_unless(source.sizes() == target.sizes())?;
    t.repeat_nest(
        &loops_over(source.sizes()),
        TracedValues::new(),
        &mut |t, indices, _| {
            let from = source.locate_one(t, indices.to_vec())?;
            let to = target.locate_one(t, indices.to_vec())?;
            let element = source.load(t, from)?;
            t.note_time(1);
            target.store(t, [(to, element)])
        },
    )?;
    no_results()
}
