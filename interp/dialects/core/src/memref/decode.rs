//! Accesses to elements of memrefs on the block tier.

use mliri_ir::{Op, Value};
use mliri_kit::memref::layout::irregular_map;
use mliri_kit::memref::view::element_size;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Direction, Expectation, Form, Instruction, Slot, memref_slot};
use mliri_machine::plan::{OpView, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::require;

use super::access::{AtomicRmw, Load, Store};

pub(super) fn register(ops: &mut Ops) {
    ops.def("memref.load").decode(load);
    ops.def("memref.store").decode(store);
    ops.def("memref.atomic_rmw").decode(atomic_rmw);
    ops.def("memref.dim").decode(dim);
}

fn load<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let op = OpView::new(op, d.program);
    let Load {
        element,
        align,
        is_invariant,
    } = Load::prepare(op).ok()?;
    require(align.is_none() && !is_invariant)?;
    let indices = slots_of(d, op, element.indices)?;
    let memref = op.value_of(element.memref);
    access_element(d, Direction::Load, op.result(0), memref, &indices)
}

fn store<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let op = OpView::new(op, d.program);
    let Store {
        value,
        element,
        align,
    } = Store::prepare(op).ok()?;
    require(align.is_none())?;
    let indices = slots_of(d, op, element.indices)?;
    let memref = op.value_of(element.memref);
    access_element(d, Direction::Store, op.value_of(value), memref, &indices)
}

fn atomic_rmw<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let op = OpView::new(op, d.program);
    let plan = AtomicRmw::prepare(op).ok()?;
    let indices = slots_of(d, op, plan.element.indices)?;
    let address = emit_address(d, op.value_of(plan.element.memref), &indices, 1)?;
    let value = d.slot(op.value_of(plan.value))?;
    plan.update.decode(d, *op, [address, value], plan.atomic)
}

/// The size of a constant dimension is one of the memref's slots.
fn dim<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let op = OpView::new(op, d.program);
    let [source, index] = op.all_named(["source", "index"]).ok()?;
    let memref = op.value_of(source);
    let Form::MemRef { rank } = d.form(memref)? else {
        return None;
    };
    let axis = usize::try_from(d.literal(op.value_of(index))?).ok()?;
    require(axis < rank)?;
    let first = d.slot(memref)?;
    d.expect(first + memref_slot::BASE as Slot, Expectation::POINTER);
    d.gather(op.result(0), [first + (memref_slot::SIZES + axis) as Slot])
}

pub(crate) fn slots_of<'p>(
    d: &mut Decoder<'p>,
    op: OpView<'p>,
    operands: Operands,
) -> Option<Vec<Slot>> {
    operands
        .iter()
        .map(|operand| d.slot(op.value_of(operand)))
        .collect()
}

/// Loads into or stores from `value`, which is an element, or a vector of those along the last
/// dimension.
pub(crate) fn access_element<'p>(
    d: &mut Decoder<'p>,
    direction: Direction,
    value: Value<'p>,
    memref: Value<'p>,
    indices: &[Slot],
) -> Option<()> {
    let element = memref.ty().element()?;
    let mut count = 1;
    if value.ty() != element {
        let size = element_size(memref.ty(), d.program.layout()).ok()?;
        let has_no_padding = 8 * size == u64::from(element.bit_width()?);
        let lane_count = d.slots(value)?.len();
        require(has_no_padding && !indices.is_empty() && value.ty().element() == Some(element))?;
        count = lane_count.try_into().ok()?;
    }
    let address = emit_address(d, memref, indices, count)?;
    d.access(direction, value, (address, None), 1)
}

/// Gives the slot that gets the address of the first of `count` elements.
fn emit_address<'p>(
    d: &mut Decoder<'p>,
    memref: Value<'p>,
    given: &[Slot],
    count: u8,
) -> Option<Slot> {
    let rank = given.len();
    let is_strided = irregular_map(memref.ty()).ok()?.is_none();
    require(is_strided && d.form(memref)? == Form::MemRef { rank })?;
    let size = element_size(memref.ty(), d.program.layout()).ok()?;
    let size = size.try_into().ok()?;
    let to = d.scratch(1)?;
    let memref = d.slot(memref)?;
    let mut indices = [0; _];
    indices.get_mut(..rank)?.copy_from_slice(given);
    d.emit(Instruction::Element {
        to,
        memref,
        indices,
        rank: rank as u8,
        size,
        count,
    });
    Some(to)
}
