//! Accesses to elements of memrefs on the block tier.

use mliri_ir::{Op, Value};
use mliri_kit::atomic::Update;
use mliri_kit::combining::Combiner;
use mliri_kit::memref::layout::irregular_map;
use mliri_kit::memref::view::element_size;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Direction, Expectation, Form, Instruction, Slot, memref_slot};
use mliri_machine::registry::Ops;

use super::access::atomic;

pub(super) fn register(ops: &mut Ops) {
    ops.def("memref.load")
        .decode(|d, op| access(d, op, Direction::Load, op.result(0), 0));
    ops.def("memref.store")
        .decode(|d, op| access(d, op, Direction::Store, op.operand(0), 1));
    ops.def("memref.atomic_rmw").decode(|d, op| {
        let indices = slots_of(d, op.operands().skip(2))?;
        let slots = [
            element(d, op.operand(1), &indices, 1)?,
            d.slot(op.operand(0))?,
        ];
        let atomic = atomic(op.result(0).ty(), d.program.layout()).ok()?;
        Update::Combine(Combiner::of_atomic_kind(op.attr("kind")?).ok()?)
            .decode(d, op, slots, atomic)
    });
    ops.def("memref.dim").decode(|d, op| {
        let Form::MemRef { rank } = d.form(op.operand(0))? else {
            return None;
        };
        let axis = usize::try_from(d.literal(op.operand(1))?)
            .ok()
            .filter(|&axis| axis < rank)?;
        let first = d.slot(op.operand(0))?;
        d.expect(first + memref_slot::BASE as Slot, Expectation::POINTER);
        d.gather(op.result(0), [first + (memref_slot::SIZES + axis) as Slot])
    });
}

pub(crate) fn slots_of<'p>(
    d: &mut Decoder<'p>,
    values: impl Iterator<Item = Value<'p>>,
) -> Option<Vec<Slot>> {
    values.map(|value| d.slot(value)).collect()
}

fn access<'p>(
    d: &mut Decoder<'p>,
    op: Op<'p>,
    direction: Direction,
    value: Value<'p>,
    memref: usize,
) -> Option<()> {
    let indices = slots_of(d, op.operands().skip(memref + 1))?;
    (!op.has_attr("alignment"))
        .then(|| access_element(d, direction, value, op.operand(memref), &indices))?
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
    let stored = memref.ty().element()?;
    let layout = d.program.layout();
    let count = if stored == value.ty() {
        1
    } else {
        let is_dense =
            Some(8 * element_size(memref.ty(), layout).ok()?) == stored.bit_width().map(u64::from);
        let is_row = is_dense && !indices.is_empty() && value.ty().element() == Some(stored);
        d.slots(value).filter(|_| is_row)?.len().try_into().ok()?
    };
    let address = element(d, memref, indices, count)?;
    d.access(direction, value, (address, None), 1)
}

/// Gives the slot that gets the address of the first of `count` elements.
fn element<'p>(d: &mut Decoder<'p>, memref: Value<'p>, given: &[Slot], count: u8) -> Option<Slot> {
    let is_strided = irregular_map(memref.ty()).ok()?.is_none()
        && d.form(memref)? == Form::MemRef { rank: given.len() };
    let size = element_size(memref.ty(), d.program.layout())
        .ok()
        .filter(|_| is_strided)?
        .try_into()
        .ok()?;
    let to = d.scratch(1)?;
    let memref = d.slot(memref)?;
    let mut indices = [0; _];
    indices.get_mut(..given.len())?.copy_from_slice(given);
    d.emit(Instruction::Element {
        to,
        memref,
        indices,
        rank: given.len() as u8,
        size,
        count,
    });
    Some(to)
}
