//! How threads in lockstep have synchronised, kept in case it ever matters.
//!
//! Each atomic update and each shuffle gives its thread a clock of its own, and making those costs
//! far more than the op. Lockstep reads no clock: it makes only the accesses that barriers order.
//! So it only notes the ops, and they are *settled*, by the usual rules and in their order, before
//! any thread goes on alone.

use mliri_ir::OpId;

use super::atomics::Atomic;
use super::clock::{Clock, Span};
use super::geometry::WARP_SIZE;
use super::ordering::Vantage;
use crate::machine::Machine;
use crate::value::AllocationId;

/// In bytes. When the ledger is full, threads disperse.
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
pub(super) enum Event {
    Updates(Updates),
    /// The lanes of each warp in the mask meet.
    Warps(u32),
    Barrier,
}

#[derive(Clone)]
struct Entry {
    event: Event,
    /// The threads, and their last barrier.
    block: Span,
    time: u32,
}

#[derive(Clone, Default)]
pub(super) struct Ledger {
    /// For the blocks that have ended.
    ended: Vec<Vec<Entry>>,
    running: Vec<Entry>,
    /// Whether the running block has updated memory that others see. Otherwise a barrier orders all
    /// that its entries do.
    is_public: bool,
    ended_size: usize,
    running_size: usize,
}

impl Ledger {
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

impl Machine<'_> {
    /// Gives the locations their histories, and the threads in lockstep their clocks.
    #[inline]
    pub fn settle_ledger(&mut self) {
        let ledger = &self.memory.races.histories.ledger;
        if ledger.ended_size + ledger.running_size > 0 {
            self.settle_entries();
        }
    }

    #[cold]
    fn settle_entries(&mut self) {
        let Ledger { ended, running, .. } = std::mem::take(&mut self.memory.races.histories.ledger);
        let own = std::mem::take(&mut self.memory.races.own);
        let block = self.memory.races.block;
        ended.iter().for_each(|entries| drop(self.replay(entries)));
        let mut vantages = self.replay(&running).into_iter().map(|vantage| Vantage {
            time: own.time,
            ..vantage
        });
        self.memory.races.own = vantages.next().unwrap_or_else(|| own.clone());
        self.memory.races.block = block;
        let others = self.threads.team().members.iter_mut().skip(1);
        others
            .zip(vantages)
            .for_each(|(member, vantage)| member.vantage = vantage);
    }

    /// Gives the points of view that the entries of one block lead to.
    fn replay(&mut self, entries: &[Entry]) -> Vec<Vantage> {
        let threads = entries
            .first()
            .map_or(0..0, |entry| entry.block.first..entry.block.end);
        let mut vantages: Vec<_> = threads
            .map(|thread| Vantage::new(thread, 1, Clock::default()))
            .collect();
        for &Entry {
            ref event,
            block,
            time,
        } in entries
        {
            self.memory.races.block = block;
            match *event {
                Event::Updates(ref updates) => {
                    let ty = self.program().module().op(updates.op).result(0).ty();
                    for (&thread, &offset) in updates.threads.iter().zip(&updates.offsets) {
                        let vantage = &mut vantages[usize::from(thread)];
                        self.memory.races.own = Vantage {
                            time,
                            ..std::mem::take(vantage)
                        };
                        self.synchronise_update(
                            (updates.allocation, offset),
                            updates.width as u64,
                            ty,
                            updates.atomic,
                        );
                        *vantage = std::mem::take(&mut self.memory.races.own);
                    }
                }
                Event::Warps(warps) => {
                    let all = vantages.chunks_mut(WARP_SIZE as usize).enumerate();
                    for (_, lanes) in all.filter(|(warp, _)| warps >> warp & 1 != 0) {
                        let mut clock = Clock::union(lanes.iter().map(|lane| lane.clock.clone()));
                        clock.add(&[Span::new(
                            lanes[0].thread..lanes[0].thread + WARP_SIZE,
                            time,
                        )]);
                        lanes.iter_mut().for_each(|lane| lane.clock = clock.clone());
                    }
                }
                Event::Barrier => {
                    let clock =
                        Clock::union(vantages.iter().map(|vantage| vantage.clock.without(block)));
                    vantages
                        .iter_mut()
                        .for_each(|vantage| vantage.clock = clock.clone());
                }
            }
        }
        vantages
    }
}
