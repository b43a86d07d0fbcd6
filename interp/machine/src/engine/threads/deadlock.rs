//! What it means that no thread can run.

use mliri_ir::OpId;

use super::scheduler::{CPU, Status, ThreadIndex};
use crate::engine::machine::{Ending, Flow, OpContext};
use crate::stop::{Result, Stop, ThreadName, Ub};

/// How many groups of waiting threads a report lists.
const LISTED: usize = 8;

/// Threads that wait at one op for one thing.
struct Group {
    first: ThreadIndex,
    name: ThreadName,
    count: usize,
    op: OpId,
    awaited: String,
    is_barrier: bool,
}

impl Group {
    fn sentence(&self) -> String {
        let Self { name, awaited, .. } = self;
        match self.count - 1 {
            0 => format!("{name} waits for {awaited}"),
            1 => format!("{name} and 1 other wait for {awaited}"),
            others => format!("{name} and {others} others wait for {awaited}"),
        }
    }
}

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
        let mut groups: Vec<Group> = Vec::new();
        for seat in waiting {
            let status = self.enter(seat);
            let (awaited, is_barrier) = match &status {
                Status::Waiting(wait) => ((wait.awaited)(self), wait.is_barrier),
                _ => (self.describe_collective(), true),
            };
            let op = self.op().id();
            let races = &self.memory.races;
            match groups
                .iter_mut()
                .rev()
                .take(LISTED)
                .find(|group| group.op == op && group.awaited == awaited)
            {
                Some(group) => group.count += 1,
                None => {
                    let name = races.thread_table.name(races.current.thread);
                    groups.push(Group {
                        first: seat,
                        name,
                        count: 1,
                        op,
                        awaited,
                        is_barrier,
                    });
                }
            }
            self.threads.current().status = status;
            self.leave();
        }
        // A thread that joins another is seldom the cause, and nor is a barrier while some thread
        // waits elsewhere.
        groups.sort_by_key(|group| (group.first == ThreadIndex::default(), group.is_barrier));
        let stop = match groups.iter().all(|group| group.is_barrier) {
            true => Stop::ub(
                Ub::BarrierDivergence,
                format!(
                    "a barrier is never reached by all: {}",
                    groups[0].sentence()
                ),
            ),
            false => Stop::ub(
                Ub::Deadlock,
                format!("no thread can run: {}", groups[0].sentence()),
            ),
        };
        self.enter(groups[0].first);
        let stop = groups
            .iter()
            .take(LISTED)
            .skip(1)
            .fold(stop, |stop, group| {
                stop.with_note(group.op, group.sentence())
            });
        let unlisted: usize = groups.iter().skip(LISTED).map(|group| group.count).sum();
        Err(if unlisted > 0 {
            stop.with_note(None, format!("{unlisted} more threads wait"))
        } else {
            stop
        })
    }
}
