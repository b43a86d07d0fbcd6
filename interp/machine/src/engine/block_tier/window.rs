//! The running frame's slots, as handlers address them: with no bounds to check and no index to
//! scale.

use crate::stop::{Attempt, Declined, decline_unless};
use std::cell::Cell;

use mliri_semantics::Word;

use crate::engine::machine::WINDOW;
use crate::instruction::Slot;
use crate::value::Pointer;

/// Twice a slot's number. A field that names no slot may hold any small number instead.
#[derive(Clone, Copy)]
pub(super) struct SlotRef(pub u16);

impl SlotRef {
    #[inline(always)]
    pub fn of(slot: Slot) -> Self {
        Self(slot << 1)
    }

    #[inline(always)]
    pub fn slot(self) -> Slot {
        self.0 >> 1
    }
}

/// A slot, in whatever way it is named.
pub(super) trait Position: Copy {
    /// Of its first half, in the window.
    fn index(self) -> usize;
}

impl Position for SlotRef {
    #[inline(always)]
    fn index(self) -> usize {
        self.0.into()
    }
}

impl Position for Slot {
    #[inline(always)]
    fn index(self) -> usize {
        SlotRef::of(self).index()
    }
}

/// That many slots further on.
impl<P: Position> Position for (P, u8) {
    #[inline(always)]
    fn index(self) -> usize {
        self.0.index() + 2 * usize::from(self.1)
    }
}

/// The halves of the slots from a frame's start on.
#[derive(Clone, Copy)]
pub(super) struct Window<'a>(&'a [Cell<u64>; 2 * WINDOW]);

impl<'a> Window<'a> {
    #[inline(always)]
    pub fn from(stack: &'a [Cell<u64>], first: u32) -> Option<Self> {
        let start = 2 * first as usize;
        stack
            .get(start..start + 2 * WINDOW)?
            .first_chunk()
            .map(Self)
    }

    #[inline(always)]
    pub fn get(self, at: impl Position) -> Word {
        Word {
            bits: self.0[at.index()].get(),
            meta: self.0[at.index() + 1].get(),
        }
    }

    #[inline(always)]
    pub fn set(self, at: impl Position, word: Word) {
        self.0[at.index()].set(word.bits);
        self.0[at.index() + 1].set(word.meta);
    }

    /// Half by half: one wide load of two halves that were just stored apart would stall the host.
    #[inline(always)]
    pub fn copy(self, to: impl Position, (source, from): (Self, impl Position)) {
        self.0[to.index()].set(source.0[from.index()].get());
        self.0[to.index() + 1].set(source.0[from.index() + 1].get());
    }

    #[inline(always)]
    pub fn defined(self, at: impl Position) -> Attempt<u64> {
        let word = self.get(at);
        decline_unless(word.is_defined())?;
        Ok(word.bits)
    }

    /// A pointer that is neither poison nor undef.
    #[inline(always)]
    pub fn pointer(self, at: impl Position) -> Attempt<Word> {
        let word = self.get(at);
        decline_unless(Pointer(word).is_defined())?;
        Ok(word)
    }

    /// Sets a defined result, and declines if there is none.
    #[inline(always)]
    pub fn give(self, at: impl Position, bits: Option<u64>) -> Attempt {
        self.set(at, Word::defined(bits.ok_or(Declined)?));
        Ok(())
    }
}
