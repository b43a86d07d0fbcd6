//! The instructions on whole allocations and on ranges of bytes, and casts between pointers and
//! integers.

use mliri_ir::OpId;
use mliri_semantics::{Number, Word, int};

use super::link::Linker;
use super::{Context, Exit, Linked, Rest, Window, attempt, decline};
use crate::engine::machine::Owned;
use crate::instruction::{Instruction, Slot};
use crate::memory::Memory;
use crate::stop::{Attempt, Declined};
use crate::value::Pointer;

pub(super) fn link(linker: &mut Linker<'_>, instruction: &Instruction) -> Linked {
    match *instruction {
        Instruction::PointerToInt { slots, width } => Linked::new(
            pointer_to_int,
            [linker.slot(slots.to), linker.slot(slots.a)],
        )
        .with(int::mask(width.into()), [0; 2]),
        Instruction::AllocateInSlot {
            to,
            undefined,
            size,
            align,
        } => Linked::new(allocate_in_slot, [linker.slot(to)]).with(undefined, [size, align]),
        Instruction::IntToPointer(slots) => linker.reading(manage, [slots.a]),
        Instruction::CopyBytes {
            target,
            source,
            size,
            ..
        } => linker.reading(manage, [target, source, size]),
        Instruction::FillBytes { target, byte, size } => {
            linker.reading(manage, [target, byte, size])
        }
        Instruction::Allocate {
            to,
            request,
            dormant,
        } => Linked::new(allocate, [linker.slot(to)]).with(dormant.into(), [linker.op.0, request]),
        Instruction::StartLifetime(slot) => Linked::new(start_lifetime, [linker.slot(slot)]),
        Instruction::EndLifetime(slot) => {
            Linked::new(end_lifetime, [linker.slot(slot)]).with(0, [linker.op.0, 0])
        }
        _ => Linked::new(decline, []),
    }
}

fn pointer_to_int<'a, 'p>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [result, pointer, ..] = linked.slots;
        let mask = linked.immediate;
        let address = window.pointer(pointer)?.bits;
        window.give(result, Some(address & mask))
    })
}

fn allocate_in_slot<'a, 'p>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, context| {
        let [result, ..] = linked.slots;
        let [size, align] = linked.parameters;
        let undef_mask = linked.immediate;
        context.memory.skip(size.into(), align.into())?;
        window.set(
            result,
            Word {
                bits: 0,
                meta: undef_mask,
            },
        );
        Ok(())
    })
}

fn allocate<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work(linked: &Linked, window: Window<'_>, context: &mut Context<'_, '_>) -> Attempt {
        let [result, ..] = linked.slots;
        let [op, request] = linked.parameters;
        let is_dormant = linked.immediate;
        context.memory.op = OpId(op);
        let request = context
            .tables()
            .requests
            .get(request as usize)
            .ok_or(Declined)?;
        let pointer = context.memory.allocate_inline(*request)?;
        if is_dormant != 0 {
            context.memory.end_lifetime(pointer);
        }
        context
            .thread
            .owned
            .push(Owned::Allocation(pointer.allocation().ok_or(Declined)?));
        window.set(result, pointer.0);
        Ok(())
    }
    attempt((rest, window, context), decline, |linked, context| {
        work(linked, window, context)
    })
}

fn start_lifetime<'a, 'p>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    #[inline(never)]
    fn work(memory: &mut Memory, pointer: Word) -> Attempt {
        Ok(memory.start_lifetime(Pointer(pointer))?)
    }
    attempt((rest, window, context), decline, |linked, context| {
        let [pointer, ..] = linked.slots;
        work(context.memory, window.get(pointer))
    })
}

fn end_lifetime<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work(memory: &mut Memory, pointer: Word) {
        memory.end_lifetime(Pointer(pointer));
    }
    attempt((rest, window, context), decline, |linked, context| {
        let [pointer, ..] = linked.slots;
        let [op, _] = linked.parameters;
        context.memory.op = OpId(op);
        work(context.memory, window.get(pointer));
        Ok(())
    })
}

fn manage<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, window: Window<'_>, context: &mut Context<'_, 'p>) -> Attempt {
        let instruction = context.instruction(rest)?;
        let pointer = |slot: Slot| Pointer(window.get(slot));
        let memory = context.attended_memory(rest);
        match *instruction {
            Instruction::IntToPointer(slots) => {
                window.set(slots.to, memory.pointer_from_bits(window.get(slots.a)).0)
            }
            Instruction::CopyBytes {
                target,
                source,
                size,
                may_overlap,
            } => {
                let copy = if may_overlap {
                    Memory::copy
                } else {
                    Memory::copy_disjoint
                };
                copy(
                    memory,
                    pointer(target),
                    pointer(source),
                    window.defined(size)?,
                )?;
            }
            Instruction::FillBytes { target, byte, size } => {
                memory.fill(
                    pointer(target),
                    window.defined(size)?,
                    &Number::from_word(8, window.get(byte)),
                )?;
            }
            _ => return Err(Declined),
        }
        Ok(())
    }
    attempt((rest, window, context), decline, |_, context| {
        work(rest, window, context)
    })
}
