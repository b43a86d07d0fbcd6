//! The instructions that touch memory. Each tries the quick path, then memory's own checks, which watchers see, and
//! declines only if those fail.

use mliri_semantics::{Number, Word};

use super::{Context, Slots};
use crate::code::{Access, Index, Instruction, Slot, Unary};
use crate::machine::{Owned, WINDOW};
use crate::memory::{Address, Memory};
use crate::value::Pointer;

type Window = [Word; WINDOW];

pub(super) struct Accessor<'a, 'c, 's> {
    pub context: &'a mut Context<'c>,
    pub slots: &'a mut Slots<'s>,
    pub pc: usize,
}

#[inline(always)]
fn address(slots: &Window, access: &Access, delta: i64) -> Address {
    Address { base: slots[usize::from(access.base)], delta, offset: access.offset, misaligned: access.misaligned }
}

impl Accessor<'_, '_, '_> {
    #[inline(always)]
    pub fn offset(self, x: Unary, delta: i64, offset: u32, in_bounds: bool) -> Option<()> {
        let address = Address { base: self.slots.pointer(x.a)?, delta, offset, misaligned: 0 };
        (!in_bounds || self.context.memory.contains(address)).then_some(())?;
        self.slots[x.to] = Word { bits: address.bits(), ..address.base };
        Some(())
    }

    /// `width` is `None` for a pointer.
    #[inline(always)]
    fn read(
        self,
        access: &Access,
        index: Option<Index>,
        width: Option<u8>,
        quick: impl FnOnce(&Memory, Address) -> Option<Word>,
    ) -> Option<()> {
        let delta = index.map_or(Some(0), |index| self.slots.scaled(index))?;
        let Some(word) = quick(self.context.memory, address(self.slots.0, access, delta)) else {
            super::unlikely();
            return load_checked(self.context, self.slots.0, self.pc, access, delta, width);
        };
        self.slots[access.value] = word;
        Some(())
    }

    #[inline(always)]
    fn write(
        self,
        access: &Access,
        index: Option<Index>,
        width: Option<u8>,
        quick: impl FnOnce(&mut Memory, Address, Word) -> Option<()>,
    ) -> Option<()> {
        let delta = index.map_or(Some(0), |index| self.slots.scaled(index))?;
        if quick(self.context.memory, address(self.slots.0, access, delta), self.slots[access.value]).is_none() {
            super::unlikely();
            return store_checked(self.context, self.slots.0, self.pc, access, delta, width);
        }
        Some(())
    }

    #[inline(always)]
    pub fn load<const N: usize>(self, access: &Access, index: Option<Index>) -> Option<()> {
        self.read(access, index, Some(8 * N as u8), Memory::quick_load::<N>)
    }

    #[inline(always)]
    pub fn load_pointer(self, access: &Access, index: Option<Index>) -> Option<()> {
        self.read(access, index, None, Memory::quick_load_pointer)
    }

    #[inline(always)]
    pub fn store<const N: usize>(self, access: &Access, index: Option<Index>) -> Option<()> {
        self.write(access, index, Some(8 * N as u8), Memory::quick_store::<N>)
    }

    #[inline(always)]
    pub fn store_pointer(self, access: &Access, index: Option<Index>) -> Option<()> {
        self.write(access, index, None, Memory::quick_store_pointer)
    }
}

impl Context<'_> {
    /// Memory, with the op that histories and watchers are to name.
    #[inline]
    fn memory_at(&mut self, pc: usize) -> &mut Memory {
        self.memory.op = self.code.site_at(pc as u32).op;
        self.memory
    }

    /// The pointer that an access goes through, and the alignment that it needs.
    #[inline]
    fn pointer(&self, slots: &Window, access: &Access, delta: i64) -> Option<(Pointer, u64)> {
        let address = Address { misaligned: 0, ..address(slots, access, delta) };
        let pointer = Pointer(address.base).with_address(address.bits());
        (!access.in_bounds || self.memory.contains(address)).then_some((pointer, u64::from(access.misaligned) + 1))
    }
}

#[inline(never)]
pub(super) fn load_checked(
    context: &mut Context<'_>,
    slots: &mut Window,
    pc: usize,
    access: &Access,
    delta: i64,
    width: Option<u8>,
) -> Option<()> {
    let (pointer, align) = context.pointer(slots, access, delta)?;
    slots[usize::from(access.value)] = match width {
        Some(width) => context.memory_at(pc).load_word(pointer, width.into(), align).ok()?,
        None => context.memory_at(pc).load_pointer(pointer, align).ok()?.0,
    };
    Some(())
}

#[inline(never)]
pub(super) fn store_checked(
    context: &mut Context<'_>,
    slots: &mut Window,
    pc: usize,
    access: &Access,
    delta: i64,
    width: Option<u8>,
) -> Option<()> {
    let ((pointer, align), word) = (context.pointer(slots, access, delta)?, slots[usize::from(access.value)]);
    match width {
        Some(width) => context.memory_at(pc).store_word(pointer, width.into(), align, word).ok(),
        None => context.memory_at(pc).store_pointer(pointer, align, Pointer(word)).ok(),
    }
}

#[inline(never)]
pub(super) fn load_lanes(memory: &Memory, slots: &mut Window, access: &Access, lanes: u8, size: u8) -> Option<()> {
    let address = address(slots, access, 0);
    let lanes = &mut slots[access.value.into()..][..lanes.into()];
    match size {
        1 => memory.quick_load_lanes::<1>(address, lanes),
        2 => memory.quick_load_lanes::<2>(address, lanes),
        4 => memory.quick_load_lanes::<4>(address, lanes),
        _ => memory.quick_load_lanes::<8>(address, lanes),
    }
}

#[inline(never)]
pub(super) fn store_lanes(memory: &mut Memory, slots: &Window, access: &Access, lanes: u8, size: u8) -> Option<()> {
    let (address, lanes) = (address(slots, access, 0), &slots[access.value.into()..][..lanes.into()]);
    match size {
        1 => memory.quick_store_lanes::<1>(address, lanes),
        2 => memory.quick_store_lanes::<2>(address, lanes),
        4 => memory.quick_store_lanes::<4>(address, lanes),
        _ => memory.quick_store_lanes::<8>(address, lanes),
    }
}

#[inline(never)]
pub(super) fn pointer_from_bits(memory: &mut Memory, word: Word) -> Word {
    memory.pointer_from_bits(word).0
}

/// The instructions on whole allocations and ranges of bytes.
#[inline(never)]
pub(super) fn manage(
    context: &mut Context<'_>,
    slots: &mut Window,
    pc: usize,
    instruction: &Instruction,
) -> Option<()> {
    let (code, mut slots) = (context.code, Slots(slots));
    let (memory, pointer) = (context.memory_at(pc), |slot: Slot| Pointer(slots[slot]));
    match *instruction {
        Instruction::CopyBytes { target, source, size, may_overlap } => {
            let copy = if may_overlap { Memory::copy } else { Memory::copy_disjoint };
            copy(memory, pointer(target), pointer(source), slots.defined(size)?).ok()
        }
        Instruction::FillBytes { target, byte, size } => {
            memory.fill(pointer(target), slots.defined(size)?, &Number::from_word(8, slots[byte])).ok()
        }
        Instruction::StartLifetime(slot) => memory.start_lifetime(pointer(slot)).ok(),
        Instruction::EndLifetime(slot) => {
            memory.end_lifetime(pointer(slot));
            Some(())
        }
        Instruction::Allocate { to, request, dormant } => {
            let pointer = memory.allocate(code.tables.requests[request as usize]).ok()?;
            if dormant {
                memory.end_lifetime(pointer);
            }
            context.owned.extend(pointer.allocation().map(Owned::Allocation));
            slots[to] = pointer.0;
            Some(())
        }
        _ => None,
    }
}
