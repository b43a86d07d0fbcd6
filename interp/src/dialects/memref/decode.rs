//! Accesses to elements of memrefs on the block tier.

use mliri_ir::{Op, Value};

use super::layout::irregular_map;
use super::view::element_size;
use crate::code::{Decoder, Direction, Expectation, Form, Instruction, Slot, memref_slot};
use crate::registry::Ops;

pub(super) fn register(ops: &mut Ops) {
    ops.def("memref.load").decode(|d, op| access(d, op, Direction::Load, op.result(0), 0));
    ops.def("memref.store").decode(|d, op| access(d, op, Direction::Store, op.operand(0), 1));
    ops.def("memref.dim").decode(|d, op| {
        let Form::MemRef { rank } = d.form(op.operand(0))? else { return None };
        let axis = usize::try_from(d.literal(op.operand(1))?).ok().filter(|&axis| axis < rank)?;
        let first = d.slot(op.operand(0))?;
        d.expect(first + memref_slot::BASE as Slot, Expectation::POINTER);
        d.gather(op.result(0), [first + (memref_slot::SIZES + axis) as Slot])
    });
}

fn access<'p>(d: &mut Decoder<'p>, op: Op<'p>, direction: Direction, value: Value<'p>, memref: usize) -> Option<()> {
    let indices = op.operands().skip(memref + 1).map(|index| d.slot(index)).collect::<Option<Vec<_>>>()?;
    (!op.has_attr("alignment")).then(|| access_element(d, direction, value, op.operand(memref), &indices))?
}

/// Loads into or stores from `value`.
pub(crate) fn access_element<'p>(
    d: &mut Decoder<'p>,
    direction: Direction,
    value: Value<'p>,
    memref: Value<'p>,
    given: &[Slot],
) -> Option<()> {
    let is_strided =
        irregular_map(memref.ty()).ok()?.is_none() && d.form(memref)? == Form::MemRef { rank: given.len() };
    let size = element_size(memref.ty(), d.program.layout()).ok().filter(|_| is_strided)?.try_into().ok()?;
    let (to, memref, mut indices) = (d.scratch(1)?, d.slot(memref)?, [0; _]);
    indices.get_mut(..given.len())?.copy_from_slice(given);
    d.emit(Instruction::Element { to, memref, indices, rank: given.len() as u8, size });
    d.access(direction, value, (to, None), 1)
}
