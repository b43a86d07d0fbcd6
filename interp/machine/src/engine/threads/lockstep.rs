//! What [`lockstep`](crate::engine::lockstep) needs of the scheduler.
//!
//! Meanwhile the block's first thread is the running one, and the others stay in the queue as they
//! are. All have the same time, and the detector orders them by nothing but their barriers. What
//! else orders them waits in the [log](crate::checks::races::sync_log).

use mliri_semantics::Word;

use super::scheduler::{Status, ThreadEntry};
use crate::engine::machine::OpContext;
use crate::instruction::Instruction;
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

    /// Present if all threads of the block can go on from the running thread's instruction.
    pub(crate) fn converge(
        &mut self,
        is_promising: impl FnOnce(Frames) -> bool,
    ) -> Result<Option<Frames>> {
        let is_fresh = |member: &ThreadEntry<'_>| matches!(member.status, Status::Fresh);
        let are_fresh = self.others().iter().all(is_fresh);
        let frames = if are_fresh && self.threads.team().entries[0].is_some() {
            Frames::OnlyTheFirst
        } else {
            Frames::OneEach
        };
        if !(is_promising(frames) && self.leads_its_block()) {
            return Ok(None);
        }
        if frames == Frames::OnlyTheFirst {
            return Ok(Some(frames));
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
