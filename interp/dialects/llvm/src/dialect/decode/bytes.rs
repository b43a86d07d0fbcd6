//! Copying and filling ranges of bytes.

use mliri_ir::Op;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Expectation, Instruction, Slot};
use mliri_machine::memory::Action;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};

use crate::dialect::bytes::{CopyBytes, FillBytes, Length, RangeStart};

pub(super) fn register(ops: &mut Ops) {
    for (name, may_overlap) in [("llvm.intr.memcpy", false), ("llvm.intr.memmove", true)] {
        ops.def(name).decode(move |decoder, op| {
            let op = OpView::new(op, decoder.program);
            let plan = CopyBytes::prepare(op)?;
            decline_unless(plan.metadata.is_empty())?;
            let copy = Instruction::CopyBytes {
                target: start_slot(decoder, op, plan.target, Action::Write)?,
                source: start_slot(decoder, op, plan.source, Action::Read)?,
                size: length_slot(decoder, op, &plan.length)?,
                may_overlap,
            };
            decoder.emit(copy);
            Ok(())
        });
    }
    ops.def("llvm.intr.memset").decode(fill);
}

fn fill<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let plan = FillBytes::prepare(op)?;
    decline_unless(plan.metadata.is_empty())?;
    let target = start_slot(decoder, op, plan.target, Action::Write)?;
    let byte = decoder.slot(op.value_of(plan.byte))?;
    let size = length_slot(decoder, op, &plan.length)?;
    decoder.emit(Instruction::FillBytes { target, byte, size });
    Ok(())
}

/// Emits the check of the pointer's alignment, and gives its slot.
fn start_slot<'p>(
    decoder: &mut Decoder<'p>,
    op: OpView<'p>,
    start: RangeStart,
    action: Action,
) -> Attempt<Slot> {
    decline_unless(start.rights.allow(action))?;
    let slot = decoder.slot(op.value_of(start.pointer))?;
    if start.align > 1 {
        let is_aligned = Expectation {
            misaligned: start.align - 1,
            ..Expectation::POINTER
        };
        decoder.expect(slot, is_aligned);
    }
    Ok(slot)
}

fn length_slot<'p>(decoder: &mut Decoder<'p>, op: OpView<'p>, length: &Length) -> Attempt<Slot> {
    match length {
        Length::Operand(length) => {
            let width = op.type_of(*length).bit_width();
            decline_unless(width.is_some_and(|width| width <= 64))?;
            decoder.slot(op.value_of(*length))
        }
        Length::Literal(_) => Err(Declined),
    }
}
