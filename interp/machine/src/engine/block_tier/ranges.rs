//! The instructions on whole allocations and on ranges of bytes, and casts between pointers and
//! integers.

use mliri_ir::OpId;
use mliri_semantics::{Number, Word, int};

use super::link::Linker;
use super::{Context, Exit, Linked, Rest, Slots, attempt, decline};
use crate::engine::machine::Owned;
use crate::instruction::{Instruction, Slot};
use crate::memory::Memory;
use crate::value::Pointer;

pub(super) fn link(l: &mut Linker<'_>, instruction: &Instruction) -> Linked {
    match *instruction {
        Instruction::PointerToInt { slots, width } => {
            Linked::new(pointer_to_int, [l.at(slots.to), l.at(slots.a)])
                .with(int::mask(width.into()), [0; 2])
        }
        Instruction::AllocateInSlot {
            to,
            undefined,
            size,
            align,
        } => Linked::new(allocate_in_slot, [l.at(to)]).with(undefined, [size, align]),
        Instruction::IntToPointer(slots) => l.reading(manage, [slots.a]),
        Instruction::CopyBytes {
            target,
            source,
            size,
            ..
        } => l.reading(manage, [target, source, size]),
        Instruction::FillBytes { target, byte, size } => l.reading(manage, [target, byte, size]),
        Instruction::Allocate {
            to,
            request,
            dormant,
        } => Linked::new(allocate, [l.at(to)]).with(dormant.into(), [l.op.0, request]),
        Instruction::StartLifetime(slot) => Linked::new(start_lifetime, [l.at(slot)]),
        Instruction::EndLifetime(slot) => {
            Linked::new(end_lifetime, [l.at(slot)]).with(0, [l.op.0, 0])
        }
        _ => Linked::new(decline, []),
    }
}

fn pointer_to_int<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        s.give(
            own.at[0],
            s.pointer(own.at[1]).map(|word| word.bits & own.wide),
        )
    })
}

fn allocate_in_slot<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, c| {
        let [size, align] = own.narrow;
        c.memory.skip(size.into(), align.into()).map(|()| {
            s.set(
                own.at[0],
                Word {
                    bits: 0,
                    meta: own.wide,
                },
            )
        })
    })
}

fn allocate<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work(own: &Linked, s: Slots<'_>, c: &mut Context<'_, '_>) -> Option<()> {
        c.memory.op = OpId(own.narrow[0]);
        let pointer = c
            .memory
            .allocate_inline(*c.tables().requests.get(own.narrow[1] as usize)?)
            .ok()?;
        if own.wide != 0 {
            c.memory.end_lifetime(pointer);
        }
        c.thread
            .owned
            .push(Owned::Allocation(pointer.allocation()?));
        s.set(own.at[0], pointer.0);
        Some(())
    }
    attempt((rest, s, c), decline, |own, c| work(own, s, c))
}

fn start_lifetime<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work(memory: &mut Memory, pointer: Word) -> Option<()> {
        memory.start_lifetime(Pointer(pointer)).ok()
    }
    attempt((rest, s, c), decline, |own, c| {
        work(c.memory, s.get(own.at[0]))
    })
}

fn end_lifetime<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work(memory: &mut Memory, pointer: Word) {
        memory.end_lifetime(Pointer(pointer));
    }
    attempt((rest, s, c), decline, |own, c| {
        c.memory.op = OpId(own.narrow[0]);
        work(c.memory, s.get(own.at[0]));
        Some(())
    })
}

fn manage<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, s: Slots<'_>, c: &mut Context<'_, 'p>) -> Option<()> {
        let instruction = c.instruction(rest)?;
        let pointer = |slot: Slot| Pointer(s.get(slot));
        let memory = c.attended_memory(rest);
        match *instruction {
            Instruction::IntToPointer(slots) => {
                s.set(slots.to, memory.pointer_from_bits(s.get(slots.a)).0)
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
                copy(memory, pointer(target), pointer(source), s.defined(size)?).ok()?;
            }
            Instruction::FillBytes { target, byte, size } => {
                memory
                    .fill(
                        pointer(target),
                        s.defined(size)?,
                        &Number::from_word(8, s.get(byte)),
                    )
                    .ok()?;
            }
            _ => return None,
        }
        Some(())
    }
    attempt((rest, s, c), decline, |_, c| work(rest, s, c))
}
