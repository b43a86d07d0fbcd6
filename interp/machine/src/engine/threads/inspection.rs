//! The threads as a debugger sees them: who they are, and who waits for what.

use std::fmt;
use std::ops::Range;

use mliri_ir::OpId;

use super::scheduler::{CPU, Status, ThreadEntry, ThreadIndex};
use crate::checks::races::thread_table::Identity;
use crate::engine::machine::{Machine, OpContext, Thread};
use crate::geometry::SubgroupSize;
use crate::stop::ThreadName;

/// Tells apart the threads that exist at one time. A later launch may use it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ThreadId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ThreadPlace {
    pub id: ThreadId,
    /// The coordinates of its block, if it is on a grid.
    pub block: Option<[u32; 3]>,
    /// In its block. A CPU thread has its number as x.
    pub coordinates: [u32; 3],
    /// Its number in its block or among the CPU threads, where the main thread is 0.
    pub index: u32,
    block_threads: u32,
    subgroup: SubgroupSize,
    is_helper: bool,
}

impl ThreadPlace {
    pub fn is_main(&self) -> bool {
        self.block.is_none() && self.index == 0
    }

    /// The number of its warp in the block, and of its lane in the warp.
    pub fn warp_and_lane(&self) -> Option<(u32, u32)> {
        (self.block.is_some() && !self.is_helper).then_some((
            self.subgroup.warp_of(self.index),
            self.subgroup.lane_of(self.index),
        ))
    }

    pub fn warp(&self) -> Option<Range<u32>> {
        let (warp, lane) = self.warp_and_lane()?;
        let first = self.id.0 - lane;
        Some(first..first + self.subgroup.mask_of(warp, self.block_threads).count_ones())
    }

    /// What reports call it.
    pub fn name(&self) -> ThreadName {
        match self.block {
            None => ThreadName::Cpu(self.index),
            Some(block) => ThreadName::Grid {
                block,
                thread: (self.block_threads > 1).then_some(self.coordinates),
                is_spawned: self.is_helper,
            },
        }
    }
}

impl fmt::Display for ThreadPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    Running,
    NotStarted,
    Ready,
    /// With the words that complete "it waits for …".
    Waiting(String),
    Ended,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadState {
    pub place: ThreadPlace,
    pub activity: Activity,
    pub op: Option<OpId>,
}

impl Machine<'_> {
    /// Whether the thread's block has been admitted to the grid, and has not ended.
    pub fn is_resident(&self, id: ThreadId) -> bool {
        let mut blocks = self
            .threads
            .teams
            .iter()
            .filter(|team| team.live > 0)
            .flat_map(|team| &team.cluster.blocks);
        blocks.any(|block| (block.barrier.first..block.barrier.end).contains(&id.0))
    }

    /// The CPU threads that have not ended, and then the threads of each block that is on the grid
    /// now.
    pub fn thread_states(&self) -> Vec<ThreadState> {
        // Only a thread that runs can say what it waits for, so each takes its turn in a copy.
        let mut copy = None;
        let mut awaited = |seat| {
            let cx = copy.get_or_insert_with(|| self.clone());
            cx.threads.current().status = Status::Preempted;
            cx.leave();
            match cx.enter(seat) {
                Status::Waiting(wait) => (wait.awaited)(cx),
                _ if seat.team == CPU => "its kernel to end".into(),
                _ => cx.describe_collective(),
            }
        };
        let mut states = Vec::new();
        for (seat, member) in self.seated() {
            let is_running = seat == self.threads.running;
            let activity = match member.status {
                _ if is_running => Activity::Running,
                Status::Exited if seat.team == CPU || member.spawned.is_some() => continue,
                Status::Exited => Activity::Ended,
                Status::Fresh | Status::Spawned(_) => Activity::NotStarted,
                Status::Waiting(_) | Status::Collective => Activity::Waiting(awaited(seat)),
                _ => Activity::Ready,
            };
            let id = if is_running {
                self.running_thread()
            } else {
                ThreadId(member.clocks.thread)
            };
            let context = if is_running {
                &self.thread
            } else {
                &member.context
            };
            let op = context
                .callers
                .first()
                .map(|_| context.frame.code.site_at(context.frame.pc).op);
            states.push(ThreadState {
                place: self.place_of(id),
                activity,
                op,
            });
        }
        states
    }
}

impl<'p> OpContext<'p> {
    #[inline]
    pub fn running_thread(&self) -> ThreadId {
        ThreadId(self.memory.checks.races.current.thread)
    }

    /// Tells the running block from the others.
    pub fn first_thread_of_block(&self) -> ThreadId {
        ThreadId(self.memory.checks.races.block.first)
    }

    /// Of a thread that exists now.
    pub fn place_of(&self, id: ThreadId) -> ThreadPlace {
        let subgroup = self.program().subgroup_size();
        let block = None;
        let block_threads = 1;
        let is_helper = false;
        match self.memory.checks.races.thread_table.entry(id.0) {
            (_, Identity::Cpu(index)) => ThreadPlace {
                id,
                block,
                coordinates: [index, 0, 0],
                index,
                block_threads,
                subgroup,
                is_helper,
            },
            (first, Identity::Grid(launch)) => {
                let position = launch.position_of(id.0 - first);
                let block_threads = launch.block_threads();
                let block = Some(position.block);
                let coordinates = position.thread();
                ThreadPlace {
                    id,
                    block,
                    coordinates,
                    index: position.index,
                    block_threads,
                    subgroup,
                    is_helper,
                }
            }
            (_, Identity::Helper(home)) => ThreadPlace {
                id,
                is_helper: true,
                ..self.place_of(ThreadId(home))
            },
        }
    }

    pub fn has_grid(&self) -> bool {
        self.threads.grid.is_some()
    }

    fn seated(&self) -> impl Iterator<Item = (ThreadIndex, &ThreadEntry<'p>)> {
        let teams = self
            .threads
            .teams
            .iter()
            .zip(0..)
            .filter(|(group, _)| group.live > 0);
        teams.flat_map(|(group, team)| {
            group
                .members
                .iter()
                .zip(0..)
                .map(move |(member, index)| (ThreadIndex { team, index }, member))
        })
    }

    /// The frames of a thread that has started and has not ended.
    pub(crate) fn context_of(&self, id: ThreadId) -> Option<&Thread<'p>> {
        if id == self.running_thread() {
            return Some(&self.thread);
        }
        let mut parked = self.seated().filter(|(seat, member)| {
            *seat != self.threads.running
                && !matches!(
                    member.status,
                    Status::Fresh | Status::Spawned(_) | Status::Exited
                )
        });
        parked
            .find(|(_, member)| member.clocks.thread == id.0)
            .map(|(_, member)| &member.context)
    }
}
