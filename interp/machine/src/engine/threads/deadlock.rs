//! What it means that no thread can run.

use super::scheduler::{CPU, Status, ThreadIndex};
use crate::engine::machine::{Ending, Flow, OpContext};
use crate::stop::{Fault, LISTED_WAITERS, Result, Waiters};

impl OpContext<'_> {
    /// Either every thread has ended, or this is a deadlock.
    #[cold]
    pub(super) fn run_out(&mut self) -> Result<Option<Flow>> {
        if self.threads.grid.as_ref().is_some_and(|grid| grid.is_copy) {
            return Ok(Some(Flow::Halt));
        }
        let teams = self.threads.teams.iter().zip(0..);
        let members = teams.flat_map(|(group, team)| {
            group
                .members
                .iter()
                .zip(0..)
                .map(move |(member, index)| (member, ThreadIndex { team, index }))
        });
        let mut waiting: Vec<_> = members
            .filter(|(member, _)| !matches!(member.status, Status::Exited))
            .map(|(_, seat)| seat)
            .collect();
        if waiting.is_empty() {
            self.enter(ThreadIndex::default());
            return self.finish(Ending::Exited(0)).map(Some);
        }
        // The host only waits for its kernel.
        if self.threads.grid.is_some() {
            waiting.retain(|seat| seat.team != CPU);
        }
        // Each group stands beside its first thread.
        let mut groups: Vec<(ThreadIndex, Waiters)> = Vec::new();
        for seat in waiting {
            let status = self.enter(seat);
            let (awaited, is_barrier) = match &status {
                Status::Waiting(wait) => ((wait.awaited)(self), wait.is_barrier),
                _ => (self.describe_collective(), true),
            };
            let op = self.op().id();
            let races = &self.memory.checks.races;
            let mut recent = groups.iter_mut().rev().take(LISTED_WAITERS);
            match recent.find(|(_, group)| group.op == op && group.awaited == awaited) {
                Some((_, group)) => group.count += 1,
                None => {
                    let first = races.thread_table.name(races.current.thread);
                    let group = Waiters {
                        first,
                        count: 1,
                        op,
                        awaited,
                        is_barrier,
                    };
                    groups.push((seat, group));
                }
            }
            self.threads.current().status = status;
            self.leave();
        }
        // A thread that joins another is seldom the cause, and nor is a barrier while some thread
        // waits elsewhere.
        groups.sort_by_key(|(seat, group)| (*seat == ThreadIndex::default(), group.is_barrier));
        let (seats, groups): (Vec<_>, Vec<_>) = groups.into_iter().unzip();
        self.enter(seats[0]);
        Err(Fault::Deadlock(groups).into())
    }
}
