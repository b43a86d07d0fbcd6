//! Copying and filling ranges of bytes.

use mliri_ir::Op;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Expectation, Instruction, Slot};
use mliri_machine::memory::Action;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::require;

use crate::dialect::bytes::{CopyBytes, FillBytes, Length, RangeStart};

pub(super) fn register(ops: &mut Ops) {
    for (name, may_overlap) in [("llvm.intr.memcpy", false), ("llvm.intr.memmove", true)] {
        ops.def(name).decode(move |d, op| {
            let op = OpView::new(op, d.program);
            let plan = CopyBytes::prepare(op)
                .ok()
                .filter(|it| it.metadata.is_empty())?;
            let copy = Instruction::CopyBytes {
                target: start_slot(d, op, plan.target, Action::Write)?,
                source: start_slot(d, op, plan.source, Action::Read)?,
                size: length_slot(d, op, &plan.length)?,
                may_overlap,
            };
            d.emit(copy);
            Some(())
        });
    }
    ops.def("llvm.intr.memset").decode(fill);
}

fn fill<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let op = OpView::new(op, d.program);
    let plan = FillBytes::prepare(op)
        .ok()
        .filter(|it| it.metadata.is_empty())?;
    let target = start_slot(d, op, plan.target, Action::Write)?;
    let byte = d.slot(op.value_of(plan.byte))?;
    let size = length_slot(d, op, &plan.length)?;
    d.emit(Instruction::FillBytes { target, byte, size });
    Some(())
}

/// Emits the check of the pointer's alignment, and gives its slot.
fn start_slot<'p>(
    d: &mut Decoder<'p>,
    op: OpView<'p>,
    start: RangeStart,
    action: Action,
) -> Option<Slot> {
    require(start.rights.allow(action))?;
    let slot = d.slot(op.value_of(start.pointer))?;
    if start.align > 1 {
        let is_aligned = Expectation {
            misaligned: start.align - 1,
            ..Expectation::POINTER
        };
        d.expect(slot, is_aligned);
    }
    Some(slot)
}

fn length_slot<'p>(d: &mut Decoder<'p>, op: OpView<'p>, length: &Length) -> Option<Slot> {
    match length {
        Length::Operand(length) => d.slot(op.value_of(*length)),
        Length::Literal(_) => None,
    }
}
