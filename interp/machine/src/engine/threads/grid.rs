//! A kernel that is running. Its threads exist only while their cluster does, and then serve the
//! next.

use std::any::Any;

use mliri_semantics::Choice;

use super::cluster_barrier::ClusterBarrier;
use super::collective::PendingCollective;
use super::scheduler::{CPU, Status, Team, ThreadEntry, ThreadIndex, Threads};
use super::shared_memory::SharedMemory;
use super::spawning::Start;
use super::speculation::Pace;
use super::waiting::{Signal, Wait};
use crate::checks::races::clock::{FIRST_AGENT, Span, VectorClock};
use crate::checks::races::ordering::ThreadClocks;
use crate::checks::races::thread_table::Identity;
use crate::engine::machine::arguments::KernelCall;
use crate::engine::machine::{Flow, OpContext, States, Step};
use crate::geometry::{LaneMask, Launch, Position};
use crate::stop::{Fault, Result, Stop};

/// How many clusters run side by side by chance, and not because they spin.
const SIDE_BY_SIDE: usize = 3;

#[derive(Clone, Default)]
pub(super) struct Block {
    pub coordinates: [u32; 3],
    /// Its threads, and the time of their last barrier.
    pub barrier: Span,
    pub live: u32,
    /// For each warp, the lanes that have not ended.
    pub lanes: Vec<LaneMask>,
    /// What happens before the end of one of its threads. It is kept only in a cluster of several.
    pub lifetime: VectorClock,
    pub collectives: Vec<PendingCollective>,
    pub states: States,
}

#[derive(Clone, Default)]
pub(super) struct Cluster {
    pub launch: Launch,
    pub blocks: Vec<Block>,
    pub shared: SharedMemory,
    pub barrier: ClusterBarrier,
}

#[derive(Clone)]
pub(super) struct Grid {
    launch: Launch,
    start: Start,
    launcher: ThreadIndex,
    /// What happens before the kernel.
    past: VectorClock,
    first_thread: u32,
    first_agent: u32,
    pub private_from: u64,
    /// The clusters that are yet to start lie between these.
    pub admitted: u32,
    pub end: u32,
    pub pace: Option<Pace>,
    /// The machine only guesses at the work of these clusters, and halts after them.
    pub is_copy: bool,
    /// Some cluster has spun until another could start.
    pub has_overlapped: bool,
    is_backwards: bool,
    resident: usize,
}

impl Grid {
    pub fn has_room(&self) -> bool {
        self.resident < SIDE_BY_SIDE
    }

    fn take_next_cluster(&mut self) -> u32 {
        self.admitted += 1;
        if self.is_backwards {
            self.launch.cluster_count() - self.admitted
        } else {
            self.admitted - 1
        }
    }

    pub fn has_run_serially(&self) -> bool {
        self.admitted == self.end && self.resident == 0 && !self.has_overlapped
    }
}

impl Threads<'_> {
    /// The call that each thread of the running kernel makes, if it is a function.
    pub(crate) fn kernel_call(&self) -> Option<&KernelCall> {
        self.grid.as_ref()?.start.call.as_deref()
    }
}

fn device() -> Signal {
    Signal::named("the device", 0)
}

impl<'p> OpContext<'p> {
    /// Runs a kernel to its end, after any that another thread has launched. The op then goes on
    /// with no results.
    pub fn launch(&mut self, launch: Launch, start: Start) -> Step {
        if self.is_on_grid() {
            return Err(Stop::unsupported("a launch from within a kernel"));
        }
        launch.check()?;
        if let Some(call) = &start.call {
            let kernel = self.program().module().op(call.function);
            self.program().require_layout_of(kernel)?;
            if let Some(check) = self.program().def(kernel).and_then(|def| def.checks_launch) {
                check(kernel, &launch).map_err(|stop| stop.at(kernel.id()))?;
            }
        }
        let launch = Launch {
            subgroup: self.program().subgroup_size(),
            ..launch
        };
        if launch.cluster_count() == 0 {
            return Flow::done();
        }
        self.wait_until(
            Wait::new(device(), |_| "another thread's kernel to end".into()),
            move |cx, _| {
                if cx.threads.grid.is_some() {
                    Ok(None)
                } else {
                    cx.begin_grid(launch, start.clone()).map(Some)
                }
            },
        )
    }

    fn begin_grid(&mut self, launch: Launch, start: Start) -> Step {
        let launcher = self.threads.running;
        let past = self.release();
        let is_alone = !self.memory.checks.races.is_on();
        self.begin_concurrency();
        let races = &mut self.memory.checks.races;
        self.threads.grid = Some(Grid {
            launch,
            start,
            launcher,
            past,
            first_thread: races.thread_table.enrol(
                Identity::Grid(launch),
                launch.cluster_count() * launch.cluster_threads(),
            )?,
            first_agent: races.agents,
            private_from: self.memory.next_address(),
            admitted: 0,
            end: launch.cluster_count(),
            pace: None,
            is_copy: false,
            has_overlapped: false,
            is_backwards: self.options().seed != 0
                && self.env.chooser.either(Choice::Schedule, false, true),
            resident: 0,
        });
        let pace = self.pace(is_alone);
        self.threads
            .grid
            .iter_mut()
            .for_each(|grid| grid.pace = pace.clone());
        self.admit_cluster();
        self.then(|cx, _| {
            let flow = cx.settle_kernel()?;
            cx.end_concurrency_if_alone();
            Ok(flow)
        });
        let switch = self.suspend(Status::Collective);
        self.take_kernel_checkpoint();
        switch
    }

    /// Makes the next cluster ready, if there is one.
    pub(super) fn admit_cluster(&mut self) {
        let bottom = self.program().startup();
        let is_shuffled = self.options().seed != 0;
        let threads = &mut self.threads;
        let Some(grid) = threads
            .grid
            .as_mut()
            .filter(|grid| grid.admitted < grid.end)
        else {
            return;
        };
        let launch = grid.launch;
        let size = grid.launch.block_threads();
        let number = grid.take_next_cluster();
        grid.resident += 1;

        let seat = threads.idle_teams.pop().unwrap_or_else(|| {
            threads.teams.push(Team::default());
            threads.teams.len() as u32 - 1
        });
        let team = &mut threads.teams[seat as usize];
        let first = grid.first_thread + number * launch.cluster_threads();
        team.live = launch.cluster_threads();
        team.vacant.clear();
        team.entries.clear();
        team.entries.resize(launch.cluster_blocks() as usize, None);
        team.members.resize_with(team.live as usize, || {
            ThreadEntry::new(bottom, Status::Exited, ThreadClocks::default())
        });
        team.cluster
            .blocks
            .resize_with(launch.cluster_blocks() as usize, Block::default);
        team.cluster.launch = launch;
        team.cluster.barrier = ClusterBarrier::default();
        for ((block, members), rank) in team
            .cluster
            .blocks
            .iter_mut()
            .zip(team.members.chunks_mut(size as usize))
            .zip(0..)
        {
            let first = first + rank * size;
            block.coordinates = launch.block_at(number, rank);
            block.barrier = Span::new(first..first + size, 0);
            block.live = size;
            block.lifetime = VectorClock::default();
            block.lanes.clear();
            block
                .lanes
                .extend((0..launch.block_warps()).map(|warp| launch.subgroup.mask_of(warp, size)));
            block.states.clear();
            for (member, index) in members.iter_mut().zip(0..) {
                member.clocks =
                    ThreadClocks::new(first + index, threads.start_time, grid.past.clone());
                member.status = Status::Fresh;
                member.rank = rank;
                member.index = index;
                member.spawned = None;
            }
        }
        let lead = if is_shuffled {
            self.env.chooser.choose(Choice::Schedule, team.live.into()) as u32
        } else {
            0
        };
        threads.ready.extend(
            (lead..team.live)
                .chain(0..lead)
                .map(|index| ThreadIndex { team: seat, index }),
        );
        let is_alone = grid.resident == 1;
        self.note_admission(is_alone);
    }

    /// Gives what [`Self::switch`] does. If a call only fills a frame, the block's other threads
    /// copy that.
    #[inline]
    pub(super) fn start_kernel_thread(&mut self) -> Result<Option<Flow>> {
        let rank = self.threads.current().rank as usize;
        if let Some(entry) = self.threads.team().entries[rank].take() {
            self.then(|cx, results| cx.exit_thread(results));
            self.restore_frame_of(entry.0, &entry.1)?;
            self.note_arguments();
            self.threads.team().entries[rank] = Some(entry);
            return Ok(None);
        }
        let Some(start) = self.threads.grid.as_ref().map(|grid| grid.start.clone()) else {
            return Ok(None);
        };
        let flow = self.start_thread(&start)?;
        let is_bare = matches!(&flow, Flow::Call { owned, .. } if owned.is_empty())
            && self.thread.pending.len() == 1;
        if !(start.call.is_some() && is_bare && self.threads.team().live > 1) {
            return Ok(Some(flow));
        }
        self.follow(flow)?;
        self.threads.team().entries[rank] =
            Some(Box::new((self.thread.frame.code, self.thread.save_frame())));
        Ok(None)
    }

    /// The running thread's cluster has no thread left.
    pub(super) fn end_cluster(&mut self) {
        let threads = &mut self.threads;
        threads.team().cluster.shared.release(&mut self.memory);
        threads.idle_teams.push(threads.running.team);
        if let Some(grid) = &mut threads.grid {
            grid.resident -= 1;
            if grid.resident == 0 {
                self.memory.checks.races.restricted_releases.clear();
                self.speculate();
            }
        }
        self.admit_cluster();
        let threads = &mut self.threads;
        let races = &mut self.memory.checks.races;
        let Some(grid) = threads
            .grid
            .take_if(|grid| grid.resident == 0 && !grid.is_copy)
        else {
            return;
        };
        threads.kernels += 1;

        if threads.is_alone(grid.launcher) {
            races.histories.sync_log = Default::default();
        }
        let latest = threads.latest;
        let launcher = threads.member(grid.launcher);
        for kernel_threads in races.thread_table.on_grid_since(grid.first_thread) {
            launcher
                .clocks
                .clock
                .add(&[Span::new(kernel_threads, latest)]);
        }
        launcher.clocks.clock.add(&[Span::new(
            FIRST_AGENT + grid.first_agent..FIRST_AGENT + races.agents,
            u32::MAX,
        )]);
        threads.resume(grid.launcher, None);
        self.wake_all(device());
    }

    #[inline]
    pub fn is_on_grid(&self) -> bool {
        self.threads.running.team != CPU
    }

    #[inline]
    pub(super) fn require_grid(&self) -> Result<()> {
        if self.is_on_grid() {
            Ok(())
        } else {
            self.refuse_outside_kernel()
        }
    }

    #[cold]
    fn refuse_outside_kernel(&self) -> Result<()> {
        // Before the first op, it is the entry point that asks for shared memory.
        let is_entry = self.op() == self.program().module().root();
        let subject = if is_entry {
            "a function with shared memory".into()
        } else {
            format!("`{}`", self.op().name())
        };
        Err(Stop::invalid(format!(
            "{subject} runs outside a kernel; `--grid` and `--block` launch the entry point as one"
        )))
    }

    /// Takes the next cluster that has not started out of the launch, so that the running one can do
    /// its work. Gives the coordinates of its first block. Under other seeds it may also fail.
    pub fn cancel_cluster(&mut self) -> Option<[u32; 3]> {
        // Copies of the machine that run on other cores would each take other clusters.
        self.state_uses += 1;
        let grid = self.threads.grid.as_mut()?;
        if grid.admitted == grid.end || self.env.chooser.either(Choice::Schedule, false, true) {
            return None;
        }
        let number = grid.take_next_cluster();
        Some(grid.launch.block_at(number, 0))
    }

    /// Everything that happens before the running kernel.
    pub fn before_kernel(&self) -> VectorClock {
        let grid = self.threads.grid.as_ref();
        grid.map(|grid| grid.past.clone()).unwrap_or_default()
    }

    /// Of the running thread, which must be on a grid.
    #[inline]
    pub fn position(&self) -> Result<Position> {
        self.require_grid()
            .map(|()| self.threads.position().unwrap_or_default())
    }

    /// The lanes of the running thread's warp that exist and have not ended.
    pub fn live_lanes(&mut self) -> Result<LaneMask> {
        let position = self.position()?;
        Ok(
            self.threads.team().cluster.blocks[position.rank as usize].lanes
                [position.warp() as usize],
        )
    }

    /// The one `T` of a block of the running cluster, by default the running thread's. It ends with
    /// the cluster.
    pub fn block_state<T: Any + Send + Sync + Clone + Default>(
        &mut self,
        rank: Option<u32>,
    ) -> Result<&mut T> {
        let rank = self.check_rank(rank)?;
        Ok(self.threads.team().cluster.blocks[rank].states.get())
    }

    pub(super) fn check_rank(&self, rank: Option<u32>) -> Result<usize> {
        let position = self.position()?;
        let rank = rank.unwrap_or(position.rank);
        let blocks = position.launch.cluster_blocks();
        if rank >= blocks {
            return Err(Fault::NoSuchRank { rank, blocks }.into());
        }
        Ok(rank as usize)
    }

    /// The running thread is about to end, so no barrier can count on it.
    #[inline]
    pub(super) fn leave_block(&mut self) -> Result<()> {
        let ThreadEntry { rank, index, .. } = *self.threads.current();
        if self.threads.team().cluster.blocks.len() > 1 {
            self.check_remote_accesses_at_exit(rank)?;
        }
        let cluster = &mut self.threads.team().cluster;
        let subgroup = cluster.launch.subgroup;
        let block = &mut cluster.blocks[rank as usize];
        block.live -= 1;
        block.lanes[subgroup.warp_of(index) as usize] &= !(1 << subgroup.lane_of(index));
        let is_awaited = cluster.barrier.is_under_way();
        if !block.collectives.is_empty() {
            self.excuse_from_collectives(rank, index)?;
        }
        if is_awaited {
            self.excuse_from_cluster_barrier();
        }
        self.check_owed_memory()
    }
}
