//! Who the numbers in epochs and clocks stand for. The threads of a warp, block, cluster or grid
//! are consecutive.

use std::ops::Range;

use super::clock::FIRST_AGENT;
use crate::checks::atomicity::Scope;
use crate::geometry::Launch;
use crate::stop::{Result, Stop, ThreadName};

pub(crate) const MAIN: u32 = 1;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Identity {
    /// In order of creation, from 0.
    Cpu(u32),
    Grid(Launch),
    /// Spawned by this thread of a grid, whose place it shares.
    Helper(u32),
}

#[derive(Clone, Debug)]
pub(crate) struct ThreadTable {
    /// With the first number of each. CPU threads that follow one another share an entry.
    entries: Vec<(u32, Identity)>,
    next: u32,
}

impl Default for ThreadTable {
    fn default() -> Self {
        Self {
            entries: vec![(MAIN, Identity::Cpu(0))],
            next: MAIN + 1,
        }
    }
}

impl ThreadTable {
    /// Gives the first of `count` new numbers.
    pub fn enrol(&mut self, identity: Identity, count: u32) -> Result<u32> {
        let first = self.next;
        if count >= FIRST_AGENT - first {
            return Err(Stop::limit(format!(
                "more than {FIRST_AGENT} threads that are not ordered with each other"
            )));
        }
        let continues_last = matches!(
            (self.entry(first), identity),
            ((_, Identity::Cpu(implied)), Identity::Cpu(number)) if implied == number
        );
        if !continues_last {
            self.entries.push((first, identity));
        }
        self.next += count;
        Ok(first)
    }

    pub fn count(&self) -> u32 {
        self.next - MAIN
    }

    /// The threads of the kernel that starts at `first`, and their helpers.
    pub fn on_grid_since(&self, first: u32) -> impl Iterator<Item = Range<u32>> {
        let entries = &self.entries[self.entries.partition_point(|&(start, _)| start < first)..];
        entries
            .iter()
            .filter_map(|&(first, identity)| match identity {
                Identity::Cpu(_) => None,
                Identity::Grid(launch) => {
                    Some(first..first + launch.cluster_count() * launch.cluster_threads())
                }
                Identity::Helper(_) => Some(first..first + 1),
            })
    }

    /// The numbers after this CPU thread's can be used again.
    pub fn truncate(&mut self, last: u32) {
        self.entries.retain(|&(first, _)| first <= last);
        self.next = last + 1;
    }

    pub fn entry(&self, thread: u32) -> (u32, Identity) {
        match self.entries[self.entries.partition_point(|&(first, _)| first <= thread) - 1] {
            (first, Identity::Cpu(number)) => (thread, Identity::Cpu(number + (thread - first))),
            entry => entry,
        }
    }

    /// The thread that stands for this one where scopes are concerned.
    pub fn home(&self, thread: u32) -> u32 {
        if let (_, Identity::Helper(home)) = self.entry(thread) {
            home
        } else {
            thread
        }
    }

    /// The homes in a thread's scope.
    pub fn domain(&self, thread: u32, scope: Scope) -> Range<u32> {
        if scope >= Scope::Device {
            return 0..FIRST_AGENT;
        }
        let home = self.home(thread);
        let group = |first: u32, size: u32| {
            let start = home - (home - first) % size;
            start..start + size
        };
        match (self.entry(home), scope) {
            (_, Scope::Thread) => home..home + 1,
            ((first, Identity::Grid(launch)), Scope::Cluster) => {
                group(first, launch.cluster_threads())
            }
            ((first, Identity::Grid(launch)), Scope::Block) => group(first, launch.block_threads()),
            ((first, Identity::Grid(launch)), _) => {
                let block = group(first, launch.block_threads());
                let warp = group(block.start, launch.subgroup.lanes());
                warp.start..warp.end.min(block.end)
            }
            _ => 0..FIRST_AGENT,
        }
    }

    pub fn name(&self, thread: u32) -> ThreadName {
        let home = self.home(thread);
        match self.entry(home) {
            (first, Identity::Grid(launch)) => {
                let position = launch.position_of(home - first);
                ThreadName::Grid {
                    block: position.block,
                    thread: (launch.block_threads() > 1).then(|| position.thread()),
                    is_spawned: home != thread,
                }
            }
            (_, Identity::Cpu(number)) => ThreadName::Cpu(number),
            (_, Identity::Helper(_)) => self.name(home),
        }
    }
}
