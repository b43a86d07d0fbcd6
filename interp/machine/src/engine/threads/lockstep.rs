//! What [`lockstep`](crate::engine::lockstep) needs of the scheduler.
//!
//! Meanwhile the block's first thread is the running one, and the others stay in the queue as they
//! are. All have the same time, and the detector orders them by nothing but their barriers. What
//! else orders them waits in the [log](crate::checks::races::sync_log).

use mliri_semantics::Word;

use super::scheduler::{Status, ThreadEntry};
use crate::engine::code::Place;
use crate::engine::machine::{OpContext, Pending, Thread};
use crate::instruction::{Instruction, Slot};
use crate::stop::Result;

/// Whether the threads of a block had frames when they entered lockstep.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Frames {
    OneEach,
    /// The other threads are yet to start, and would start as the first did.
    OnlyTheFirst,
}

impl<'p> OpContext<'p> {
    fn others(&self) -> &[ThreadEntry<'p>] {
        &self.threads.teams[self.threads.running.team as usize].members[1..]
    }

    /// Whether the running thread is the first of the only block, and all the others are ready.
    fn leads_its_block(&self) -> bool {
        let threads = &self.threads;
        let races = &self.memory.checks.races;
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
            && races.current.knows_only_barriers()
            && !self.memory.has_watchers()
    }

    /// If the running thread has just entered a region that a grid runs, the slots of the arguments
    /// that tell it from the others of its block.
    pub(crate) fn slots_of_thread_ids(&self) -> Option<[Slot; 3]> {
        let [Pending::Then(_), Pending::Region { pc }] = self.thread.pending[..] else {
            return None;
        };
        let code = self.thread.frame.code;
        let site = code.site_at(pc);
        let ids = site.def?.thread_ids?(self.program().module().op(site.op));
        let [x, y, z] = ids.map(|id| match *code.place(id) {
            Place::Slots(slot, _) => Slot::try_from(slot).ok(),
            _ => None,
        });
        Some([x?, y?, z?])
    }

    /// Whether to start another thread would do just what starting the running one has done, but
    /// for its ids and what it owns.
    fn has_started_plainly(&self) -> bool {
        let has_only_called =
            self.threads.kernel_call().is_some() && self.thread.pending.len() == 1;
        has_only_called || self.slots_of_thread_ids().is_some()
    }

    /// Present if all threads of the block can go on from the running thread's instruction. Those
    /// that are yet to start can stay so if lockstep can `adopt` what the running one owns.
    pub(crate) fn converge(
        &mut self,
        is_promising: impl Fn(Frames) -> bool,
        adopt: impl FnOnce(&mut Self) -> bool,
    ) -> Result<Option<Frames>> {
        let is_fresh = |member: &ThreadEntry<'_>| matches!(member.status, Status::Fresh);
        let are_fresh = self.others().iter().all(is_fresh);
        let start_alike = are_fresh && self.has_started_plainly();
        if start_alike
            && is_promising(Frames::OnlyTheFirst)
            && self.leads_its_block()
            && adopt(self)
        {
            return Ok(Some(Frames::OnlyTheFirst));
        }
        let frames = Frames::OneEach;
        if !(is_promising(frames) && self.leads_its_block()) {
            return Ok(None);
        }
        if are_fresh {
            // One round of turns, in which each does nothing but start.
            for _ in 0..=self.others().len() {
                self.preempt()?.map_or(Ok(()), |flow| self.follow(flow))?;
            }
        }
        let frame = self.thread.frame;
        let time = self.memory.checks.races.current.time;
        let is_alike = |member: &ThreadEntry<'_>| {
            let its_frame = member.context.frame;
            let is_past_barrier = matches!(
                its_frame.code.instructions[its_frame.pc as usize],
                Instruction::Barrier
            );
            let pc = match member.status {
                Status::Preempted if are_fresh => its_frame.pc,
                Status::Woken(None) if is_past_barrier => {
                    its_frame.code.fallbacks[its_frame.pc as usize].next
                }
                _ => return false,
            };
            std::ptr::eq(its_frame.code, frame.code)
                && pc == frame.pc
                && member.clocks.time == time
                && member.clocks.knows_only_barriers()
        };
        Ok((self.leads_its_block() && self.others().iter().all(is_alike)).then_some(frames))
    }

    pub(crate) fn frames_of_the_others(&self) -> impl Iterator<Item = &[Word]> {
        self.others()
            .iter()
            .map(|member| member.context.frame_slots())
    }

    /// By its number in the block.
    pub(crate) fn thread_of_block(&mut self, number: usize) -> &mut Thread<'p> {
        match number {
            0 => &mut self.thread,
            _ => &mut self.threads.team().members[number].context,
        }
    }

    /// Sets a thread to go on alone at `pc`. Gives its frame's slots, to be filled in.
    pub(crate) fn leave_lockstep(&mut self, frames: Frames, thread: usize, pc: u32) -> &mut [Word] {
        let team = self.threads.team();
        let races = &self.memory.checks.races;
        team.cluster.blocks[0].barrier = races.block;
        let member = &mut team.members[thread];
        let context = if thread == 0 {
            &mut self.thread
        } else {
            if frames == Frames::OnlyTheFirst {
                member.context.clone_from(&self.thread);
            }
            member.status = Status::Preempted;
            member.clocks.time = races.current.time;
            &mut member.context
        };
        context.frame.pc = pc;
        context.frame_slots_mut()
    }

    /// For threads that have no frames, and so nothing to release.
    pub(crate) fn end_the_others(&mut self) {
        self.memory.checks.races.histories.sync_log.end_block();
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
