//! What an op may do to the frame that it runs in, beyond reading operands and giving results.
//! Coroutines and tasks need these.

use mliri_ir::{OpId, ValueId};
use smallvec::smallvec;

use super::thread::Owned;
use super::{OpContext, SavedFrame};
use crate::memory::{InvariantId, LedgerId};
use crate::stop::Result;
use crate::value::{AllocationId, Pointer, Value};

/// The place of an op in the decoded code of its function.
#[derive(Clone, Copy)]
pub struct CodePosition {
    pc: u32,
}

impl OpContext<'_> {
    /// How many calls are under way on the running thread.
    pub fn call_depth(&self) -> usize {
        self.thread.callers.len()
    }

    /// Tells the running call from others of its thread.
    pub fn call_serial(&self) -> u32 {
        self.thread.frame.serial
    }

    /// A value of the running frame, unless the frame holds none for it now.
    pub fn value_in_frame(&self, value: ValueId) -> Option<Value> {
        self.thread.read(value)
    }

    /// Replaces a value of the running frame.
    pub fn set_value_in_frame(&mut self, target: ValueId, value: Value) -> Result<()> {
        self.thread.write(&[target], smallvec![value])
    }

    /// The place of the running op.
    pub fn code_position(&self) -> CodePosition {
        CodePosition {
            pc: self.thread.frame.pc,
        }
    }

    /// The place of an op of the running function. This searches the code, so keep the answer.
    pub fn code_position_of(&self, op: OpId) -> Option<CodePosition> {
        let code = self.thread.frame.code;
        let pc = (0..code.instructions.len() as u32).find(|&pc| code.site_at(pc).op == op)?;
        Some(CodePosition { pc })
    }

    /// A copy of the running frame, which [`Self::restore_frame`] takes up at `position`.
    pub fn save_frame_at(&self, position: CodePosition) -> SavedFrame {
        let mut frame = self.thread.save_frame();
        frame.pc = position.pc;
        frame
    }

    /// Ends the running frame with no results. The call that made it becomes the running op again.
    pub fn abandon_frame(&mut self) {
        self.thread.pop_frame(&mut self.memory);
        self.attend();
    }

    /// Takes all the allocations but `kept` from the running frame, so that they outlive it.
    pub fn disown_allocations(&mut self, kept: Option<AllocationId>) -> Vec<AllocationId> {
        let mut taken = Vec::new();
        let of_frame = self.thread.frame.owned as usize;
        for owned in self.thread.owned.split_off(of_frame) {
            match owned {
                Owned::Allocation(id) if Some(id) != kept => taken.push(id),
                other => self.thread.owned.push(other),
            }
        }
        taken
    }

    /// Takes from the running frame what it owns that `is_taken` holds for.
    pub fn disown(&mut self, is_taken: impl Fn(&Owned) -> bool) -> Vec<Owned> {
        let of_frame = self.thread.frame.owned as usize..;
        let taken = self.thread.owned.extract_if(of_frame, |it| is_taken(it));
        taken.collect()
    }

    /// The running frame's ledger.
    pub fn ledger(&mut self) -> LedgerId {
        self.thread.ledger(&mut self.memory)
    }

    /// LangRef, `load`: what an `invariant` load reads keeps its value for as long as it can be
    /// accessed. Compilers for GPUs mean only the kernel by that, so there it ends with the frame.
    pub fn note_invariant_load(&mut self, pointer: Pointer, size: u64) {
        if !self.is_on_grid() {
            self.memory
                .make_invariant(InvariantId::LASTING, pointer, size);
            return;
        }
        let allocation = self.memory.resolve(pointer).allocation();
        let known = self.owned().iter().find_map(|owned| match *owned {
            Owned::Invariant(id, of) if Some(of) == allocation => Some(id),
            _ => None,
        });
        let id = known.unwrap_or_else(|| self.memory.new_invariant());
        let allocation = self.memory.make_invariant(id, pointer, size);
        if known.is_none() {
            self.adopt(allocation.map(|allocation| Owned::Invariant(id, allocation)));
        }
    }

    /// The function of each frame of the running thread, innermost first.
    pub fn active_functions(&self) -> impl Iterator<Item = OpId> {
        let frames = self.thread.frames().take(self.thread.callers.len());
        frames.map(|frame| frame.code.function)
    }

    /// Makes an allocation end when the running thread does.
    pub fn release_at_thread_exit(&mut self, allocation: AllocationId) {
        self.thread.own_until_exit(Owned::Allocation(allocation));
    }
}
