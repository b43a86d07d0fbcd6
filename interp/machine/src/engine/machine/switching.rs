//! Putting threads and frames away, and taking them up again.

use std::mem::{replace, take};

use mliri_ir::OpId;
use mliri_semantics::Word;

use super::thread::{Frame, Owned, Pending};
use super::{OpContext, Thread};
use crate::engine::code::Code;
use crate::memory::Memory;
use crate::meter;
use crate::stop::{Result, Stop};
use crate::value::{Survey, Value};

/// A thread with more slots than this keeps its buffer when it is parked. Others copy theirs out,
/// so that a block of threads shares one buffer.
const COPIED_SLOTS: usize = 1 << 9;
/// A caller that asks for fewer steps is stepping through the program, and must not be taken far
/// past them.
const LONG_BUDGET: u64 = 1 << 16;

/// A copy of a frame's values, at one of its ops.
#[derive(Clone)]
pub struct SavedFrame {
    function: OpId,
    pub pc: u32,
    slots: Vec<Word>,
    shared: Vec<Option<Value>>,
}

impl SavedFrame {
    pub fn survey(&self, survey: &mut Survey) {
        survey.visit_frames(&self.slots, &self.shared);
    }
}

impl<'p> Thread<'p> {
    /// A thread that is to run nothing of `bottom`.
    pub fn idle(bottom: &'p Code) -> Self {
        let mut thread = Self::new(bottom);
        thread.frame.pc = bottom.instructions.len() as u32 - 1;
        thread
    }

    /// Ends every frame, which leaves the thread idle.
    #[inline]
    pub fn clear(&mut self, memory: &mut Memory) {
        while !self.callers.is_empty() {
            self.pop_frame(memory);
        }
        self.pending.clear();
        self.release_owned(0, memory);
    }

    /// Gives something to the bottom frame.
    pub fn own_until_exit(&mut self, owned: Owned) {
        self.owned.insert(0, owned);
        self.callers
            .iter_mut()
            .chain([&mut self.frame])
            .skip(1)
            .for_each(|frame| frame.owned += 1);
    }

    #[inline(always)]
    fn swap_all_but_slots(&mut self, other: &mut Self) {
        #[inline(always)]
        fn exchange<T>(one: &mut Vec<T>, other: &mut Vec<T>) {
            if one.len() | other.len() != 0 {
                *one = replace(other, take(one));
            }
        }
        (self.frame, other.frame, self.calls, other.calls) =
            (other.frame, self.frame, other.calls, self.calls);
        exchange(&mut self.callers, &mut other.callers);
        exchange(&mut self.shared, &mut other.shared);
        exchange(&mut self.pending, &mut other.pending);
        exchange(&mut self.owned, &mut other.owned);
    }

    /// Moves this thread into `idle`, and leaves it idle.
    #[inline]
    pub fn park(&mut self, idle: &mut Self, spare: &mut Vec<Vec<Word>>) {
        let used = self.slots_used();
        if used > COPIED_SLOTS {
            idle.slots = replace(&mut self.slots, spare.pop().unwrap_or_default());
        } else {
            idle.slots.clear();
            idle.slots.extend_from_slice(&self.slots[..used]);
        }
        self.swap_all_but_slots(idle);
    }

    /// Undoes [`Self::park`].
    #[inline]
    pub fn unpark(&mut self, parked: &mut Self, spare: &mut Vec<Vec<Word>>) {
        self.swap_all_but_slots(parked);
        let used = self.slots_used();
        if used > COPIED_SLOTS || used > self.slots.len() {
            spare.extend(
                Some(replace(&mut self.slots, take(&mut parked.slots)))
                    .filter(|slots| !slots.is_empty()),
            );
        } else {
            self.slots[..used].copy_from_slice(&parked.slots[..used]);
        }
    }

    /// The running frame, without what it owns and without the regions that it is in.
    pub fn save_frame(&self) -> SavedFrame {
        let Frame {
            code, pc, shared, ..
        } = self.frame;
        let slots = self.frame_slots().to_vec();
        let shared = self.shared[shared as usize..].to_vec();
        meter::note_made(size_of_val(&slots[..]) + size_of_val(&shared[..]));
        SavedFrame {
            function: code.function,
            pc,
            slots,
            shared,
        }
    }
}

impl<'p> OpContext<'p> {
    /// Pushes a copy of the frame. Its op becomes the running one.
    pub fn restore_frame(&mut self, saved: &SavedFrame) -> Result<()> {
        let code = self.program.code(
            self.program
                .symbol_index(self.program.module().op(saved.function))?,
        );
        self.restore_frame_of(code, saved)?;
        self.note_copy();
        Ok(())
    }

    /// `code` is that of the frame's function.
    #[inline]
    pub(crate) fn restore_frame_of(&mut self, code: &'p Code, saved: &SavedFrame) -> Result<()> {
        let thread = &mut self.thread;
        if thread.callers.len() >= self.options.max_depth {
            return Err(Stop::limit(format!(
                "the call stack is deeper than the limit of {}",
                self.options.max_depth
            )));
        }
        thread.reserve_slots(
            thread.slots_used() + saved.slots.len(),
            self.options.max_memory,
        )?;
        thread.open_frame(thread.frame.pc, code, None);
        thread.frame.pc = saved.pc;
        thread.slots[thread.frame.slots as usize..][..saved.slots.len()]
            .copy_from_slice(&saved.slots);
        if !saved.shared.is_empty() {
            thread.shared[thread.frame.shared as usize..].clone_from_slice(&saved.shared);
        }
        self.attend();
        Ok(())
    }

    /// Ends the running op with no results, if that takes no more than going to the next one.
    #[inline(always)]
    pub(crate) fn pass_plainly(&mut self) -> bool {
        let Thread { frame, pending, .. } = &mut self.thread;
        let has_rest = pending.len() > frame.pending as usize
            && matches!(pending.last(), Some(Pending::Then(_)));
        let is_plain = !has_rest
            && self.site.dying == 0
            && self
                .program
                .module()
                .op(self.site.op)
                .result_ids()
                .is_empty();
        if is_plain {
            frame.pc = frame.code.fallbacks[frame.pc as usize].next;
        }
        is_plain
    }

    /// Runs until the pause, and lets the scheduler look in between.
    pub(super) fn share_time(&mut self) -> Result<()> {
        let pause_at = self.pause_at;
        self.threads.has_long_budget = pause_at.saturating_sub(self.steps) >= LONG_BUDGET;
        loop {
            self.pause_at = pause_at.min(self.threads.next_tick);
            self.advance()?;
            if self.halted || self.steps < self.threads.next_tick {
                return Ok(());
            }
            if let Some(flow) = self.tick()? {
                self.follow(flow)?;
            }
            if self.steps >= pause_at || self.has_much_output() {
                return Ok(());
            }
        }
    }

    /// [`Machine::run`](super::Machine::run) returns once the running op has ended.
    pub(crate) fn pause_after_op(&mut self) {
        self.pause_at = self.steps;
    }

    /// The scheduler looks at the running thread after this many more steps.
    pub(crate) fn tick_after(&mut self, steps: u64) {
        self.threads.next_tick = self.steps + steps;
        self.pause_at = self.pause_at.min(self.threads.next_tick);
    }
}
