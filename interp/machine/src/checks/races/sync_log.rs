//! How threads in lockstep have synchronised, kept in case it ever matters.
//!
//! Each atomic update and each shuffle changes the clocks of its thread, and doing that costs
//! far more than the op. Lockstep reads no clock: it makes only the accesses that barriers order.
//! So it only notes the ops, and they are *replayed*, by the usual rules and in their order, before
//! any thread goes on alone.

use mliri_ir::OpId;

use super::clock::Span;
use crate::checks::atomicity::Atomic;
use crate::value::AllocationId;

/// In bytes. When the log is full, threads leave lockstep.
const MAX_SIZE: usize = 1 << 25;

/// An atomic update of `width` bytes by each of some threads of a block, in their order.
#[derive(Clone)]
pub struct Updates {
    /// Its result has the type of the location.
    pub op: OpId,
    pub atomic: Atomic,
    pub allocation: AllocationId,
    pub is_shared: bool,
    pub width: usize,
    pub threads: Box<[u16]>,
    pub offsets: Box<[u64]>,
}

#[derive(Clone)]
pub(crate) enum Event {
    Updates(Updates),
    /// The lanes of each warp in the mask exchange values.
    Warps(u32),
    Barrier,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub event: Event,
    /// The threads, and their last barrier.
    pub block: Span,
    pub time: u32,
}

#[derive(Clone, Default)]
pub(crate) struct SyncLog {
    /// For the blocks that have ended.
    pub ended: Vec<Vec<Entry>>,
    pub running: Vec<Entry>,
    /// Whether the running block has updated memory that others see. Otherwise a barrier orders all
    /// that its entries do.
    is_public: bool,
    pub(crate) ended_size: usize,
    pub(crate) running_size: usize,
}

impl SyncLog {
    pub fn has_room(&self) -> bool {
        self.ended_size + self.running_size < MAX_SIZE
    }

    pub fn enter(&mut self, event: Event, block: Span, time: u32) {
        match &event {
            Event::Barrier if !self.is_public => return self.end_block(),
            Event::Updates(updates) => {
                self.is_public |= !updates.is_shared;
                self.running_size +=
                    size_of_val(&*updates.threads) + size_of_val(&*updates.offsets);
            }
            // One of these orders all that its like just before it did.
            Event::Warps(_) | Event::Barrier => {
                let is_repeated = |last: &mut Entry| match (&last.event, &event) {
                    (Event::Warps(earlier), Event::Warps(warps)) => earlier == warps,
                    (Event::Barrier, Event::Barrier) => true,
                    _ => false,
                };
                self.running_size -= self
                    .running
                    .pop_if(is_repeated)
                    .map_or(0, |_| size_of::<Entry>());
            }
        }
        self.running.push(Entry { event, block, time });
        self.running_size += size_of::<Entry>();
    }

    pub fn end_block(&mut self) {
        if self.is_public {
            self.ended.push(std::mem::take(&mut self.running));
            self.ended_size += self.running_size;
        }
        self.running.clear();
        self.is_public = false;
        self.running_size = 0;
    }
}
