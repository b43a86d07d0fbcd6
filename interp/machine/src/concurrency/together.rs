//! What [`lockstep`](crate::lockstep) needs of the scheduler and the race detector.
//!
//! Meanwhile the block's first thread is the running one, and the others stay in the queue as they
//! are. All have the same time, and the detector orders them by nothing but their barriers. What
//! else orders them waits in the [ledger](super::ledger).

use mliri_ir::OpId;
use mliri_semantics::Word;

use super::ledger::{Event, Updates};
use super::races::Detector;
use super::roster::Scope;
use super::scheduler::{Member, Status};
use super::shadow::Stamp;
use crate::code::Instruction;
use crate::machine::Machine;
use crate::stop::Result;
use crate::value::AllocationId;

#[derive(Clone, Copy)]
pub struct Gathering {
    /// Otherwise the other threads are yet to start, and would start as the first did.
    pub have_frames: bool,
}

impl<'p> Machine<'p> {
    fn others(&self) -> &[Member<'p>] {
        &self.threads.teams[self.threads.running.team as usize].members[1..]
    }

    /// Whether the running thread is the first of the only block, and all the others are ready.
    fn leads_its_block(&self) -> bool {
        let threads = &self.threads;
        let races = &self.memory.races;
        let team = &threads.teams[threads.running.team as usize];
        threads.running.index == 0
            && team.cluster.blocks.len() == 1
            && team.cluster.blocks[0].live as usize == team.members.len()
            && threads.ready.len() == self.others().len()
            && threads
                .ready
                .iter()
                .all(|seat| seat.team == threads.running.team)
            && threads.sleepers.is_empty()
            && races.own.knows_only_barriers()
            && !self.memory.has_watchers()
    }

    /// Present if all threads of the block can go on from the running thread's instruction.
    /// `is_promising` gets [`Gathering::have_frames`].
    pub fn gather(&mut self, is_promising: impl FnOnce(bool) -> bool) -> Result<Option<Gathering>> {
        let is_fresh = |member: &Member<'_>| matches!(member.status, Status::Fresh);
        let are_fresh = self.others().iter().all(is_fresh);
        let have_frames = !(are_fresh && self.threads.team().entries[0].is_some());
        if !(is_promising(have_frames) && self.leads_its_block()) {
            return Ok(None);
        }
        if !have_frames {
            return Ok(Some(Gathering { have_frames }));
        }
        if are_fresh {
            // One round of turns, in which each does nothing but start.
            for _ in 0..=self.others().len() {
                self.preempt()?.map_or(Ok(()), |flow| self.follow(flow))?;
            }
        }
        let frame = self.thread.frame;
        let time = self.memory.races.own.time;
        let is_alike = |member: &Member<'_>| {
            let own = member.context.frame;
            let is_past_barrier =
                matches!(own.code.instructions[own.pc as usize], Instruction::Barrier);
            let pc = match member.status {
                Status::Preempted if are_fresh => own.pc,
                Status::Woken(None) if is_past_barrier => own.code.fallbacks[own.pc as usize].next,
                _ => return false,
            };
            std::ptr::eq(own.code, frame.code)
                && pc == frame.pc
                && member.vantage.time == time
                && member.vantage.knows_only_barriers()
        };
        Ok(
            (self.leads_its_block() && self.others().iter().all(is_alike))
                .then_some(Gathering { have_frames }),
        )
    }

    pub fn frames_of_the_others(&self) -> impl Iterator<Item = &[Word]> {
        self.others()
            .iter()
            .map(|member| member.context.frame_slots())
    }

    /// Sets a thread to go on alone at `pc`. Gives its frame's slots, to be filled in.
    pub fn part_from_lockstep(
        &mut self,
        gathering: Gathering,
        thread: usize,
        pc: u32,
    ) -> &mut [Word] {
        let team = self.threads.team();
        let races = &self.memory.races;
        team.cluster.blocks[0].barrier = races.block;
        let member = &mut team.members[thread];
        let context = if thread == 0 {
            &mut self.thread
        } else {
            if !gathering.have_frames {
                member.context.clone_from(&self.thread);
            }
            member.status = Status::Preempted;
            member.vantage.time = races.own.time;
            &mut member.context
        };
        context.frame.pc = pc;
        context.frame_slots_mut()
    }

    /// For threads that have no frames, and so nothing to release.
    pub fn end_the_others(&mut self) {
        self.memory.races.histories.ledger.end_block();
        self.threads.ready.clear();
        let team = self.threads.team();
        team.members[1..]
            .iter_mut()
            .for_each(|member| member.status = Status::Exited);
        let block = &mut team.cluster.blocks[0];
        block.lanes.fill(0);
        team.live = 1;
        block.live = 1;
        block.lanes[0] = 1;
    }
}

impl Detector {
    /// Checks and records plain accesses of `N` bytes to an allocation of `size`, one by each of
    /// these threads of the running block. Gives how many it has recorded before one that may race.
    #[inline]
    pub fn check_together<const N: usize, const WRITES: bool>(
        &mut self,
        (id, size): (AllocationId, u64),
        (threads, offsets): (&[u16], &[u64]),
        op: OpId,
    ) -> usize {
        let block = self.block;
        let stamp = Stamp::new(self.own.thread, self.own.time, op, WRITES, None);
        let shadow = self.shadow(id);
        if shadow.is_of(id) && shadow.has_atomics() {
            // A plain write would end a release sequence.
            let accesses = Accesses {
                allocation: id,
                size,
                width: N,
                threads,
                offsets,
                stamp,
            };
            let is_admitted =
                !WRITES && self.admits_all(&accesses) && self.record_all(&accesses).is_some();
            return if is_admitted { threads.len() } else { 0 };
        }
        let alignment = offsets
            .iter()
            .fold(0, |all, offset| all | offset)
            .trailing_zeros();
        // A write must not be recorded in part.
        let fits = |&shift: &u32| shift <= alignment && (shift == N.ilog2() || !WRITES);
        let Some(shift) = shadow.fit_to(id, size, N).filter(fits) else {
            return 0;
        };
        for part in 0..N >> shift {
            let mut done = 0;
            loop {
                let mut planes = shadow.planes();
                let is_refused = |(&thread, &offset): (&u16, &u64)| {
                    let cell = (offset >> shift) as usize + part;
                    let stamp = stamp.by(block.first + u32::from(thread));
                    planes
                        .record(cell, stamp, WRITES, |earlier| {
                            earlier.precedes_by_barrier(block, stamp.thread)
                        })
                        .is_none()
                };
                let Some(refused) = threads[done..]
                    .iter()
                    .zip(&offsets[done..])
                    .position(is_refused)
                else {
                    break;
                };
                done += refused;
                if shadow
                    .extend((offsets[done] >> shift) as usize + part, WRITES)
                    .is_none()
                {
                    return done;
                }
            }
        }
        threads.len()
    }

    /// `visit` sees each access as the running thread's, with its location and the stamps there,
    /// until it declines.
    #[inline(always)]
    fn visit_all(
        &mut self,
        accesses: &Accesses<'_>,
        mut visit: impl FnMut(&mut Self, Stamp, usize, [Stamp; 3]) -> Option<()>,
    ) -> Option<()> {
        let leader = self.own.thread;
        let shift = accesses.width.ilog2();
        let outcome =
            accesses
                .threads
                .iter()
                .zip(accesses.offsets)
                .try_for_each(|(&thread, &offset)| {
                    self.own.thread = self.block.first + u32::from(thread);
                    let cell = (offset >> shift) as usize;
                    let own = accesses.stamp.by(self.own.thread);
                    visit(
                        self,
                        own,
                        cell,
                        self.shadows[accesses.allocation.index()].stamps(cell),
                    )
                });
        self.own.thread = leader;
        outcome
    }

    /// Whether each is of one whole location, and conflicts with nothing so far.
    fn admits_all(&mut self, accesses: &Accesses<'_>) -> bool {
        let &Accesses {
            allocation,
            size,
            width,
            offsets,
            ..
        } = accesses;
        let is_clear = |races: &mut Self, own, _, stamps: [Stamp; 3]| {
            (!stamps
                .into_iter()
                .any(|earlier| races.conflicts(earlier, own)))
            .then_some(())
        };
        offsets
            .iter()
            .fold(0, |all, offset| all | offset)
            .is_multiple_of(width as u64)
            && self.shadow(allocation).fit_to(allocation, size, width) == Some(width.ilog2())
            && self.visit_all(accesses, is_clear).is_some()
    }

    fn record_all(&mut self, accesses: &Accesses<'_>) -> Option<()> {
        self.visit_all(accesses, |races, own, cell, stamps| {
            let place = races.place_for(own, stamps);
            races.shadows[accesses.allocation.index()]
                .record(cell, place, own)
                .ok()
        })
    }

    /// Checks atomic updates of an allocation of `size`, has `perform` make them, and records them.
    /// It declines unless they plainly race with nothing. With a scope of a block or more, they
    /// cannot race with each other.
    pub fn update_together(
        &mut self,
        updates: Updates,
        size: u64,
        perform: impl FnOnce() -> Option<()>,
    ) -> Option<()> {
        let Updates {
            op,
            allocation,
            width,
            atomic,
            ref threads,
            ref offsets,
            ..
        } = updates;
        let stamp = Stamp::new(self.own.thread, self.own.time, op, true, Some(atomic.scope));
        let accesses = Accesses {
            allocation,
            size,
            width,
            threads,
            offsets,
            stamp,
        };
        (atomic.scope >= Scope::Block
            && self.histories.ledger.has_room()
            && self.admits_all(&accesses))
        .then_some(())?;
        // The updates must not be made twice, so nothing may fail after them.
        let last = (offsets.iter().max()? >> width.ilog2()) as usize;
        while self.shadow(allocation).extend(last, false).is_some() {}
        self.shadow(allocation).reaches(last).then(perform)??;
        self.record_all(&accesses);
        self.enter_in_ledger(Event::Updates(updates));
        Some(())
    }

    /// The lanes of each warp in the mask meet.
    pub fn meet_by_warps(&mut self, warps: u32) -> Option<()> {
        self.histories
            .ledger
            .has_room()
            .then(|| self.enter_in_ledger(Event::Warps(warps)))
    }

    pub fn pass_block_barrier(&mut self) {
        self.block.time = self.own.time;
        self.enter_in_ledger(Event::Barrier);
    }

    /// Threads that take no part move on in time too, which changes no order.
    fn enter_in_ledger(&mut self, event: Event) {
        self.histories
            .ledger
            .enter(event, self.block, self.own.time);
        self.own.time = self.own.time.saturating_add(1);
    }
}

/// One of `width` bytes by each of some threads of the running block, to an allocation of `size`.
struct Accesses<'a> {
    allocation: AllocationId,
    size: u64,
    width: usize,
    threads: &'a [u16],
    offsets: &'a [u64],
    stamp: Stamp,
}
