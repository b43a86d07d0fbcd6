//! A thread of execution as a plain value: its frames, their slots, and the work that ops have left
//! pending.

use mliri_ir::{BlockId, Module, ValueId};
use mliri_semantics::Word;

use super::flow::Continuation;
use crate::engine::code::{Code, Place};
use crate::engine::program::Program;
use crate::host::zeroed;
use crate::memory::{InvariantId, LedgerId, Memory, WatcherId};
use crate::stop::{Fault, Result, Stop};
use crate::value::{AllocationId, Pointer, Survey, Tag, Value, Values};

/// How many slots the block tier can address from a frame's start. That many always exist, so it
/// checks no bounds.
pub(crate) const WINDOW: usize = crate::instruction::ADDRESSABLE + (1 << u8::BITS) + 1;

/// Fields that a call merely saves do not lie side by side. The host would load them at once, and
/// stall on the separate stores that made the frame.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Frame<'p> {
    pub code: &'p Code,
    /// Tells this call from others at the same depth.
    pub serial: u32,
    /// The instruction that is running or runs next; in a caller, the call.
    pub pc: u32,
    /// Where its part of each of the thread's stacks starts.
    pub shared: u32,
    pub slots: u32,
    pub pending: u32,
    /// The caller's slot for the result, if the block tier made the call.
    pub result: Option<u16>,
    pub owned: u32,
}

#[derive(Clone)]
pub enum Pending {
    Then(Box<dyn Continuation>),
    /// The instruction of the op whose region is running.
    Region {
        pc: u32,
    },
}

/// What ends when a frame does.
#[derive(Clone, Copy, Debug)]
pub enum Owned {
    Allocation(AllocationId),
    Watcher(WatcherId),
    Promise(Tag),
    Invariant(InvariantId, AllocationId),
    Ledger(LedgerId),
    /// The memory that holds the variadic arguments.
    Varargs(Pointer),
}

impl Owned {
    #[inline]
    pub fn release(self, memory: &mut Memory) {
        match self {
            Self::Allocation(id) => memory.release(id),
            Self::Watcher(id) => memory.unwatch(id),
            Self::Promise(tag) => memory.end_promise(tag),
            Self::Invariant(id, allocation) => memory.end_invariant(id, allocation),
            Self::Ledger(id) => memory.close_ledger(id),
            Self::Varargs(pointer) => pointer
                .allocation()
                .into_iter()
                .for_each(|id| memory.release(id)),
        }
    }
}

pub struct Thread<'p> {
    /// The running frame. The one at the bottom runs the startup ops and the agenda.
    pub frame: Frame<'p>,
    pub callers: Vec<Frame<'p>>,
    /// Those past the running frame's hold nothing of use.
    pub slots: Vec<Word>,
    pub shared: Vec<Option<Value>>,
    pub pending: Vec<Pending>,
    pub owned: Vec<Owned>,
    pub calls: u32,
}

impl Clone for Thread<'_> {
    fn clone(&self) -> Self {
        let mut thread = Self::new(self.frame.code);
        thread.clone_from(self);
        thread
    }

    /// Keeps the buffer of slots, which is large and mostly unused.
    fn clone_from(&mut self, source: &Self) {
        let used = source.slots.len().min(source.slots_used());
        self.slots
            .resize(self.slots.len().max(used), Word::default());
        self.slots[..used].copy_from_slice(&source.slots[..used]);
        self.callers.clone_from(&source.callers);
        self.shared.clone_from(&source.shared);
        self.pending.clone_from(&source.pending);
        self.owned.clone_from(&source.owned);
        self.frame = source.frame;
        self.calls = source.calls;
    }
}

impl<'p> Thread<'p> {
    /// `bottom` has no values of its own.
    pub fn new(bottom: &'p Code) -> Self {
        let frame = Frame {
            code: bottom,
            pc: 0,
            slots: 0,
            shared: 0,
            pending: 0,
            owned: 0,
            result: None,
            serial: 0,
        };
        let callers = Vec::new();
        let pending = Vec::new();
        let owned = Vec::new();
        Self {
            frame,
            callers,
            slots: Vec::new(),
            shared: Vec::new(),
            pending,
            owned,
            calls: 0,
        }
    }

    #[inline]
    pub fn slots_used(&self) -> usize {
        self.frame.slots as usize + self.frame.code.slots as usize
    }

    /// Of the running frame.
    pub fn frame_slots(&self) -> &[Word] {
        &self.slots[self.frame.slots as usize..self.slots_used()]
    }

    pub fn frame_slots_mut(&mut self) -> &mut [Word] {
        let end = self.slots_used();
        &mut self.slots[self.frame.slots as usize..end]
    }

    /// Makes sure that `count` slots exist.
    #[inline]
    pub fn reserve_slots(&mut self, count: usize, memory_limit: u64) -> Result<()> {
        if count <= self.slots.len() {
            Ok(())
        } else {
            self.grow_slots(count, memory_limit)
        }
    }

    fn grow_slots(&mut self, count: usize, memory_limit: u64) -> Result<()> {
        if count.saturating_sub(WINDOW) as u64
            > (memory_limit / 4 / size_of::<Word>() as u64).min(1 << 31)
        {
            return Err(Stop::limit(
                "the values on the call stack exceed a quarter of the memory limit",
            ));
        }
        let mut larger = zeroed(count + count / 2)?;
        let used = self.slots.len().min(self.slots_used());
        larger[..used].copy_from_slice(&self.slots[..used]);
        self.slots = larger;
        Ok(())
    }

    /// The slots of the new frame must exist.
    #[inline]
    pub fn push_frame(&mut self, code: &'p Code) {
        self.open_frame(self.frame.pc, code, None);
        let slots = &mut self.slots[self.frame.slots as usize..];
        code.constants
            .iter()
            .for_each(|&(slot, word)| slots[usize::from(slot)] = word);
    }

    /// A new frame, with nothing in its slots, for the call at `pc`.
    #[inline(always)]
    pub fn open_frame(&mut self, pc: u32, code: &'p Code, result: Option<u16>) {
        self.open_bare_frame(pc, code, result);
        if code.shared > 0 {
            self.add_shared();
        }
    }

    /// Whether [`Self::open_bare_frame`] allocates nothing.
    #[inline(always)]
    pub fn has_room_for_frame(&self) -> bool {
        self.callers.len() != self.callers.capacity()
    }

    /// For code that has no shared values.
    #[inline(always)]
    pub fn open_bare_frame(&mut self, pc: u32, code: &'p Code, result: Option<u16>) {
        self.callers.push(Frame { pc, ..self.frame });
        self.calls = self.calls.wrapping_add(1);
        let slots = self.slots_used() as u32;
        let shared = self.shared.len() as u32;
        let pending = self.pending.len() as u32;
        let owned = self.owned.len() as u32;
        self.frame = Frame {
            code,
            pc: 0,
            slots,
            shared,
            pending,
            owned,
            result,
            serial: self.calls,
        };
    }

    #[inline(never)]
    fn add_shared(&mut self) {
        self.shared
            .resize((self.frame.shared + self.frame.code.shared) as usize, None);
    }

    /// Ends the running frame if it has nothing but slots.
    #[inline(always)]
    pub fn close_bare_frame(&mut self) -> bool {
        let Frame {
            shared,
            pending,
            owned,
            ..
        } = self.frame;
        let is_bare = self.shared.len() + self.pending.len() + self.owned.len()
            == shared as usize + pending as usize + owned as usize;
        is_bare
            && self
                .callers
                .pop()
                .map(|caller| self.frame = caller)
                .is_some()
    }

    #[inline]
    pub fn pop_frame(&mut self, memory: &mut Memory) {
        let Some(caller) = self.callers.pop() else {
            return;
        };
        let ended = std::mem::replace(&mut self.frame, caller);
        self.shared.truncate(ended.shared as usize);
        self.pending.truncate(ended.pending as usize);
        self.release_owned(ended.owned as usize, memory);
    }

    /// Ends all but the first `kept` things that the frames own.
    #[inline]
    pub fn release_owned(&mut self, kept: usize, memory: &mut Memory) {
        while self.owned.len() > kept
            && let Some(owned) = self.owned.pop()
        {
            owned.release(memory);
        }
    }

    /// The running frame's ledger, which it gets when it first needs one.
    #[inline]
    pub fn ledger(&mut self, memory: &mut Memory) -> LedgerId {
        for owned in self.owned[self.frame.owned as usize..].iter().rev() {
            if let Owned::Ledger(id) = owned {
                return *id;
            }
        }
        let id = memory.open_ledger();
        self.owned.push(Owned::Ledger(id));
        id
    }

    /// A value of the running frame, if it has one now.
    #[inline]
    pub fn read(&self, value: ValueId) -> Option<Value> {
        self.read_in(&self.frame, value)
    }

    #[inline]
    pub fn read_in(&self, frame: &Frame<'_>, value: ValueId) -> Option<Value> {
        match frame.code.place(value) {
            Place::Slots(first, form) => {
                Some(form.read(&self.slots[(frame.slots + first) as usize..]))
            }
            Place::Shared(index) => self.shared[(frame.shared + index) as usize].clone(),
            Place::Constant(constant) => Some((**constant).clone()),
            Place::Nowhere => None,
        }
    }

    /// Moves a shared value out of the running frame.
    pub fn remove(&mut self, value: ValueId) -> Option<Value> {
        let Place::Shared(index) = self.frame.code.place(value) else {
            return None;
        };
        self.shared[(self.frame.shared + index) as usize].take()
    }

    #[inline]
    pub fn write(&mut self, targets: &[ValueId], values: Values) -> Result<()> {
        if targets.len() != values.len() {
            let expected = targets.len();
            let given = values.len();
            return Err(Fault::ValueCount { given, expected }.into());
        }
        for (&target, value) in targets.iter().zip(values) {
            match self.frame.code.place(target) {
                Place::Slots(first, form) => form.write(
                    &value,
                    &mut self.slots[(self.frame.slots + first) as usize..],
                )?,
                Place::Shared(index) => {
                    self.shared[(self.frame.shared + index) as usize] = Some(value)
                }
                Place::Constant(_) | Place::Nowhere => {}
            }
        }
        Ok(())
    }

    pub fn go_to(&mut self, block: BlockId, arguments: Values, module: &Module) -> Result<()> {
        self.write(module.block(block).argument_ids(), arguments)?;
        self.frame.pc = self.frame.code.start_of(block);
        Ok(())
    }

    /// The next continuation of the running op.
    #[inline]
    pub fn pop_continuation(&mut self) -> Option<Box<dyn Continuation>> {
        let is_own = self.pending.len() > self.frame.pending as usize;
        match self
            .pending
            .pop_if(|pending| is_own && matches!(pending, Pending::Then(_)))?
        {
            Pending::Then(rest) => Some(rest),
            Pending::Region { .. } => None,
        }
    }

    pub fn survey(&self, survey: &mut Survey) {
        let used = self.slots.len().min(self.slots_used());
        survey.visit_frames(&self.slots[..used], &self.shared);
    }

    /// Lets go of the shared values that nothing will read again.
    pub fn drop_dead_values(&mut self, program: &Program) {
        for frame in self.callers.iter().chain([&self.frame]) {
            let values = &mut self.shared[frame.shared as usize..][..frame.code.shared as usize];
            for (index, value) in values.iter_mut().enumerate() {
                value.take_if(|_| frame.code.is_dead(program, frame.pc, index));
            }
        }
    }

    /// Innermost first.
    pub fn frames(&self) -> impl Iterator<Item = &Frame<'p>> {
        std::iter::once(&self.frame).chain(self.callers.iter().rev())
    }
}
