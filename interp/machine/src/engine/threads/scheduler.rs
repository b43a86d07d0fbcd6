//! Which thread runs. With seed 0 it is the one that has been ready longest, and under any other
//! seed the running thread may lose its turn at each operation that synchronises.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Arc;

use mliri_semantics::{Choice, Word};
use rustc_hash::FxHashMap;

use super::collective::LastThread;
use super::grid::{Cluster, Grid};
use super::queued::QueuedWork;
use super::second_run::Checkpoints;
use super::spawning::{Spawned, Start};
use super::waiting::{Signal, Wait};
use crate::checks::races::Allowance;
use crate::checks::races::clock::Span;
use crate::checks::races::ordering::ThreadClocks;
use crate::engine::code::Code;
use crate::engine::machine::{Flow, OpContext, SavedFrame, States, Step, Thread};
use crate::geometry::Position;
use crate::stop::{Result, Stop};
use crate::value::{Pointer, Survey, Value};

/// A thread that has run this many steps without blocking may be waiting in a loop that no poll
/// shows.
const SLICE: u64 = 1 << 18;
const MAX_SLICE: u64 = 1 << 24;
/// A cluster that has run this many steps without polling may be waiting for another all the same.
const CLUSTER_SLICE: u64 = 1 << 28;
/// The team of the threads that are on no grid.
pub(super) const CPU: u32 = 0;

/// Where a thread is kept while it lives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ThreadIndex {
    pub team: u32,
    pub index: u32,
}

#[derive(Clone)]
pub(super) enum Status {
    /// Yet to start its kernel.
    Fresh,
    Spawned(Box<Start>),
    Running,
    /// Between two ops.
    Preempted,
    /// Within an op, which goes on with this value.
    Woken(Option<Value>),
    Waiting(Box<Wait>),
    /// At a collective, or for its kernel.
    Collective,
    Exited,
}

#[derive(Clone)]
pub(super) struct ThreadEntry<'p> {
    pub status: Status,
    /// Empty unless the thread is parked.
    pub context: Thread<'p>,
    /// The detector has the running thread's.
    pub(crate) clocks: ThreadClocks,
    pub states: States,
    /// Its block's number in the cluster, and its own in the block. A helper has its parent's.
    pub rank: u32,
    pub index: u32,
    /// Present unless it is the main thread or a proper thread of a block.
    pub spawned: Option<u32>,
}

impl<'p> ThreadEntry<'p> {
    pub fn new(bottom: &'p Code, status: Status, clocks: ThreadClocks) -> Self {
        let context = Thread::idle(bottom);
        let states = States::default();
        Self {
            status,
            context,
            clocks,
            states,
            rank: 0,
            index: 0,
            spawned: None,
        }
    }
}

/// The CPU threads, or the threads of one cluster block by block and then their helpers.
#[derive(Clone, Default)]
pub(super) struct Team<'p> {
    pub members: Vec<ThreadEntry<'p>>,
    pub live: u32,
    /// The seats of spawned threads that have ended.
    pub vacant: Vec<u32>,
    pub cluster: Cluster,
    /// For each block whose threads all start alike, the frame with which they do.
    pub entries: Vec<Option<Box<(&'p Code, SavedFrame)>>>,
}

#[derive(Clone)]
pub struct Threads<'p> {
    pub(super) teams: Vec<Team<'p>>,
    pub(super) running: ThreadIndex,
    pub(super) ready: VecDeque<ThreadIndex>,
    pub(super) waiters: FxHashMap<Signal, VecDeque<ThreadIndex>>,
    /// The waiters that can time out, oldest first.
    pub(super) sleepers: VecDeque<ThreadIndex>,
    /// Since a thread was last woken in earnest.
    pub(super) timeouts: u32,
    pub(super) grid: Option<Grid>,
    /// How many kernels have ended.
    pub(super) kernels: u64,
    pub(super) checkpoints: Checkpoints<'p>,
    pub(super) queued: QueuedWork,
    pub(super) idle_teams: Vec<u32>,
    pub(super) spawned: Spawned,
    /// No thread starts at an earlier time, and none that has ended reached `latest`.
    pub(super) start_time: u32,
    pub(super) latest: u32,
    spare_slots: Vec<Vec<Word>>,
    /// The count of steps at which the scheduler next looks at the running thread.
    pub(crate) next_tick: u64,
    slice: u64,
    /// The step at which a cluster last started.
    last_admission: u64,
    pub(crate) has_long_budget: bool,
    /// The running thread's block is in lockstep, or is worth a look.
    pub(crate) may_be_in_lockstep: bool,
    has_switched: bool,
    request: Option<Request>,
    /// What the running thread has polled in this turn.
    polled: [u64; 4],
    /// How many turns in a row have ended in a spin.
    stalls: usize,
}

/// Why the running thread is to stop after its op.
#[derive(Clone, Copy)]
enum Request {
    Spin,
    Chance,
}

impl<'p> Threads<'p> {
    pub fn new(bottom: &'p Code) -> Self {
        let main = ThreadEntry::new(bottom, Status::Running, ThreadClocks::default());
        Self {
            teams: vec![Team {
                members: vec![main],
                live: 1,
                ..Team::default()
            }],
            running: ThreadIndex::default(),
            ready: VecDeque::new(),
            waiters: FxHashMap::default(),
            sleepers: VecDeque::new(),
            timeouts: 0,
            grid: None,
            kernels: 0,
            queued: QueuedWork::default(),
            checkpoints: Checkpoints::default(),
            idle_teams: Vec::new(),
            spawned: Spawned::default(),
            start_time: 1,
            latest: 1,
            spare_slots: Vec::new(),
            next_tick: u64::MAX,
            slice: SLICE,
            last_admission: 0,
            has_long_budget: false,
            may_be_in_lockstep: false,
            has_switched: false,
            request: None,
            polled: [0; 4],
            stalls: 0,
        }
    }

    #[inline]
    pub(super) fn member(&mut self, seat: ThreadIndex) -> &mut ThreadEntry<'p> {
        &mut self.teams[seat.team as usize].members[seat.index as usize]
    }

    #[inline]
    pub(super) fn current(&mut self) -> &mut ThreadEntry<'p> {
        self.member(self.running)
    }

    #[inline]
    pub(super) fn team(&mut self) -> &mut Team<'p> {
        &mut self.teams[self.running.team as usize]
    }

    pub fn has_grid(&self) -> bool {
        self.grid.is_some()
    }

    /// Visits the frames of every thread but the running one.
    pub fn survey(&self, survey: &mut Survey) {
        for member in self.teams.iter().flat_map(|team| &team.members) {
            member.context.survey(survey);
            if let Status::Spawned(start) = &member.status {
                start.survey(survey);
            }
        }
    }

    pub(crate) fn parked_cpu_threads(&mut self) -> impl Iterator<Item = &mut Thread<'p>> {
        let members = self.teams[CPU as usize].members.iter_mut();
        members.map(|member| &mut member.context)
    }

    /// Whether it is the main thread, and every other has ended before it goes on.
    pub(super) fn is_alone(&self, seat: ThreadIndex) -> bool {
        self.grid.is_none() && self.spawned.unjoined == 0 && seat == ThreadIndex::default()
    }

    /// Of the running thread, if it is on a grid.
    #[inline(always)]
    pub fn position(&self) -> Option<Position> {
        let team = self.teams.get(self.running.team as usize)?;
        let &ThreadEntry { rank, index, .. } = team.members.get(self.running.index as usize)?;
        Some(Position {
            launch: team.cluster.launch,
            block: team.cluster.blocks.get(rank as usize)?.coordinates,
            rank,
            index,
        })
    }

    #[inline]
    pub(super) fn resume(&mut self, seat: ThreadIndex, value: Option<Value>) {
        self.member(seat).status = Status::Woken(value);
        self.ready.push_back(seat);
    }
}

impl<'p> OpContext<'p> {
    /// The running thread's one `T`. It ends with the thread.
    pub fn thread_state<T: Any + Send + Sync + Clone + Default>(&mut self) -> &mut T {
        self.threads.current().states.get()
    }

    /// To be called before a second thread starts.
    pub(super) fn begin_concurrency(&mut self) {
        if !self.memory.checks.races.is_on() {
            let module = self.program().shared_module();
            let registry = self.program().registry();
            let allowance = move |op| {
                let op = module.op(op);
                let Some(def) = registry.find_op(op.name()) else {
                    return Allowance::default();
                };
                Allowance {
                    may_go_unused: def.may_be_hoisted.is_some_and(|holds| holds(op)),
                    is_one_instruction: def.stores_as_a_warp.is_some_and(|holds| holds(op)),
                }
            };
            self.memory
                .start_detecting_races(Arc::new(allowance), self.options().strict);

            self.threads.slice = SLICE;
            self.tick_after(SLICE);
        }
    }

    /// A program that has joined all its threads runs at full speed again.
    pub(super) fn end_concurrency_if_alone(&mut self) {
        let threads = &mut self.threads;
        let races = &self.memory.checks.races;
        if races.is_on() && threads.is_alone(threads.running) && threads.queued.is_empty() {
            threads.start_time = threads.latest.max(races.current.time).saturating_add(1);
            threads.next_tick = u64::MAX;
            threads.request = None;
            self.memory.stop_detecting_races(threads.start_time);
        }
    }

    /// The running op synchronises, so that the result may depend on which thread runs after it.
    pub fn interleave(&mut self) {
        if self.memory.checks.races.is_on() {
            // Some faults need many switches, and others a long run of one thread.
            let odds = [8, 2, 2, 4][self.options().seed as usize % 4];
            if self.env.chooser.choose(Choice::Schedule, odds) == 1 {
                self.request(Request::Chance);
            }
        }
    }

    /// As [`Self::interleave`], for an op that has looked at a location and changed nothing. A
    /// thread that does so again is taken to spin.
    pub fn poll(&mut self, location: Pointer) {
        self.interleave();
        let polled = &mut self.threads.polled;
        if polled.contains(&location.address()) {
            return self.give_way();
        }
        polled.rotate_right(1);
        polled[0] = location.address();
    }

    /// Lets the other threads run after this op.
    pub fn give_way(&mut self) {
        if self.memory.checks.races.is_on() {
            self.request(Request::Spin);
        }
    }

    /// As [`Self::give_way`], for a spin within one op. What the op has left to do, by
    /// [`Self::then`], runs when the others have had their turn.
    pub fn spin(&mut self) -> Step {
        self.stall(true);
        self.threads.ready.push_back(self.threads.running);
        self.suspend(Status::Woken(Some(Value::bool(true))))
    }

    fn request(&mut self, request: Request) {
        self.threads.request = Some(request);
        self.tick_after(0);
    }

    /// Called between two ops. Gives what [`Self::switch`] does.
    pub(crate) fn tick(&mut self) -> Result<Option<Flow>> {
        let threads = &mut self.threads;
        let request = threads.request.take();
        let has_switched = std::mem::take(&mut threads.has_switched);
        if request.is_none() && !has_switched {
            // Threads that only compute for long are disturbed less and less.
            threads.slice =
                (threads.slice + threads.slice / (threads.ready.len() as u64 + 1)).min(MAX_SLICE);
        }
        let slice = threads.slice;
        self.tick_after(slice);
        match request {
            None if has_switched => return Ok(None),
            None => self.stall(self.steps() - self.threads.last_admission > CLUSTER_SLICE),
            Some(Request::Spin) => self.stall(true),
            Some(Request::Chance) => {
                if self.threads.grid.as_ref().is_some_and(Grid::has_room) {
                    self.admit_cluster();
                }
                self.draw_next();
            }
        }
        self.preempt()
    }

    /// Sends the running thread, which is between two ops, to the back of the queue.
    pub(super) fn preempt(&mut self) -> Result<Option<Flow>> {
        self.threads.current().status = Status::Preempted;
        self.threads.ready.push_back(self.threads.running);
        self.switch()
    }

    /// The running thread gets a whole turn from now on.
    pub(crate) fn renew_turn(&mut self) {
        self.tick_after(self.threads.slice);
    }

    /// When every thread that can run has spun, what they wait for must come from elsewhere.
    fn stall(&mut self, needs_company: bool) {
        self.threads.stalls += 1;
        if self.threads.stalls > self.threads.ready.len() + 1 {
            self.threads.stalls = 0;
            self.close_open_ended_collective(LastThread::Running);
            self.time_out();
            if let Some(grid) = self.threads.grid.as_mut().filter(|_| needs_company) {
                grid.has_overlapped = true;
                self.admit_cluster();
            }
        }
    }

    /// A cluster starts. If it is the only one, how it is scheduled does not depend on those before
    /// it.
    pub(super) fn note_admission(&mut self, is_alone: bool) {
        self.threads.last_admission = self.steps();
        if is_alone {
            self.threads.slice = SLICE;
            self.threads.timeouts = 0;
            self.tick_after(SLICE);
        }
    }

    fn draw_next(&mut self) {
        let ready = &mut self.threads.ready;
        let drawn = self
            .env
            .chooser
            .choose(Choice::Schedule, ready.len() as u64) as usize;
        if drawn > 0 {
            ready.swap(0, drawn);
        }
    }

    /// Blocks the running thread within its op. Whoever resumes it gives the op its results.
    #[inline]
    pub(super) fn suspend(&mut self, status: Status) -> Step {
        self.threads.current().status = status;
        Ok(Flow::Switch)
    }

    /// Puts the running thread away and takes up the next. Gives the step with which that one goes
    /// on, unless it is between two ops.
    pub(crate) fn switch(&mut self) -> Result<Option<Flow>> {
        self.leave();
        self.resume_next()
    }

    #[inline]
    pub(super) fn resume_next(&mut self) -> Result<Option<Flow>> {
        if self.threads.running.team == CPU && self.options().seed != 0 {
            self.draw_next();
        }
        let next = loop {
            match self.threads.ready.pop_front() {
                Some(next) => break next,
                None if self.close_open_ended_collective(LastThread::Parked) || self.time_out() => {
                }
                None => return self.run_out(),
            }
        };
        self.threads.may_be_in_lockstep =
            next.index == 0 && next.team != CPU && self.options().seed == 0;
        let status = self.enter(next);
        if !self.threads.may_be_in_lockstep {
            self.replay_sync_log();
        }
        match status {
            Status::Fresh => self.start_kernel_thread(),
            Status::Spawned(start) => self.start_thread(&start).map(Some),
            Status::Woken(None) if self.pass_plainly() => Ok(None),
            Status::Woken(value) => Ok(Some(Flow::Next(value.into_iter().collect()))),
            _ => Ok(None),
        }
    }

    #[inline(always)]
    pub(super) fn leave(&mut self) {
        let seat = self.threads.running;
        let threads = &mut self.threads;
        let member = &mut threads.teams[seat.team as usize].members[seat.index as usize];
        member
            .clocks
            .exchange(&mut self.memory.checks.races.current);
        if matches!(member.status, Status::Exited) {
            threads.latest = threads.latest.max(member.clocks.time);
            threads.stalls = 0;
            self.retire();
        } else {
            self.thread
                .park(&mut member.context, &mut threads.spare_slots);
        }
    }

    /// Gives the status that the thread had.
    #[inline(always)]
    pub(super) fn enter(&mut self, seat: ThreadIndex) -> Status {
        let threads = &mut self.threads;
        let races = &mut self.memory.checks.races;
        let is_other_team = std::mem::replace(&mut threads.running, seat).team != seat.team;
        threads.has_switched = true;
        threads.polled = [0; 4];
        threads.request = None;
        let team = &mut threads.teams[seat.team as usize];
        let member = &mut team.members[seat.index as usize];
        member.clocks.exchange(&mut races.current);
        races.block = team
            .cluster
            .blocks
            .get(member.rank as usize)
            .map_or(Span::default(), |block| block.barrier);
        let status = std::mem::replace(&mut member.status, Status::Running);
        if !matches!(status, Status::Fresh | Status::Spawned(_)) {
            self.thread
                .unpark(&mut member.context, &mut threads.spare_slots);
        }
        if is_other_team {
            races.private_from = threads
                .grid
                .as_ref()
                .filter(|_| seat.team != CPU)
                .map(|grid| grid.private_from);
            self.memory.set_shared(team.cluster.shared.allocations());
        }

        self.attend();
        status
    }

    /// Adds the thread to a stop in a concurrent program, or names the race that is its cause.
    pub(crate) fn attribute_to_thread(&self, stop: Stop) -> Stop {
        let races = &self.memory.checks.races;
        if let Some(race) = races.race_behind(&stop) {
            return race;
        }
        let names_threads = matches!(
            stop.reason(),
            crate::stop::Reason::Undefined(crate::stop::Ub::DataRace | crate::stop::Ub::Deadlock)
        );
        if !races.is_on() || names_threads {
            return stop;
        }
        stop.in_thread(races.thread_table.name(races.current.thread))
    }
}
