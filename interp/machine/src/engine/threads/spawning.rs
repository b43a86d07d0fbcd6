//! The start and the end of a thread.

use std::sync::Arc;

use mliri_ir::OpId;
use rustc_hash::FxHashMap;

use super::scheduler::{CPU, Status, ThreadEntry, ThreadIndex};
use super::waiting::{Signal, Wait};
use crate::checks::races::clock::VectorClock;
use crate::checks::races::ordering::ThreadClocks;
use crate::checks::races::thread_table::Identity;
use crate::engine::machine::arguments::KernelCall;
use crate::engine::machine::{Flow, OpContext, SavedFrame, Step};
use crate::stop::{Disposal, Fault, Result, Stop};
use crate::value::{Survey, Values};

const MAX_LIVE_THREADS: u32 = 1 << 16;

type Body = Arc<dyn Fn(&mut OpContext<'_>) -> Step + Send + Sync>;

/// What a new thread does.
#[derive(Clone)]
pub struct Start {
    frame: Option<Arc<SavedFrame>>,
    body: Body,
    /// Present if it makes the same call on every thread.
    pub(super) call: Option<Arc<KernelCall>>,
}

impl Start {
    /// `body` runs as an op of no function. The thread ends when that op would, and its results are
    /// the thread's.
    pub fn with(body: impl Fn(&mut OpContext<'_>) -> Step + Send + Sync + 'static) -> Self {
        Self {
            frame: None,
            body: Arc::new(body),
            call: None,
        }
    }

    pub(super) fn survey(&self, survey: &mut Survey) {
        if let Some(frame) = &self.frame {
            frame.survey(survey);
        }
    }

    pub fn function(function: OpId, arguments: Values) -> Self {
        Self {
            call: Some(Arc::new(KernelCall {
                function,
                arguments: arguments.clone(),
            })),
            ..Self::with(move |cx| cx.call_from_outside(function, arguments.clone()))
        }
    }

    /// Runs a register machine, which takes no arguments.
    pub fn register_code(function: OpId) -> Self {
        let call = move |_: &mut OpContext<'_>| {
            Ok(Flow::Call {
                function,
                arguments: Values::new(),
                owned: Vec::new(),
            })
        };
        Self {
            call: Some(Arc::new(KernelCall {
                function,
                arguments: Values::new(),
            })),
            ..Self::with(call)
        }
    }

    /// As [`Self::with`], but `body` runs as the running op in a copy of the running frame, so it
    /// can enter a region.
    pub fn here(
        cx: &OpContext<'_>,
        body: impl Fn(&mut OpContext<'_>) -> Step + Send + Sync + 'static,
    ) -> Self {
        Self {
            frame: Some(Arc::new(cx.thread.save_frame())),
            body: Arc::new(body),
            call: None,
        }
    }
}

/// Counts the spawned threads of a run from 1. The main thread is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadHandle(pub u32);

impl ThreadHandle {
    fn ending(self) -> Signal {
        Signal::named("a thread's end", self.0.into())
    }
}

#[derive(Clone, Default)]
pub(super) struct Spawned {
    count: u32,
    /// How many CPU threads have not been joined, detached ones included.
    pub unjoined: u32,
    /// The threads that may be joined, with the results and the past of those that have ended.
    joinable: FxHashMap<ThreadHandle, Option<(Values, VectorClock)>>,
}

impl<'p> OpContext<'p> {
    /// A CPU thread or, on the grid, a helper that shares the running thread's position and shared
    /// memory but takes no part in its collectives. Everything so far happens before it.
    pub fn spawn(&mut self, start: Start) -> Result<ThreadHandle> {
        if self.threads.team().live >= MAX_LIVE_THREADS {
            return Err(Stop::limit(format!(
                "more than {MAX_LIVE_THREADS} threads at once"
            )));
        }
        let clock = self.release();
        self.begin_concurrency();
        if !self.is_on_grid() {
            self.ask_for_cpu_checkpoint();
        }
        let bottom = self.program().startup();
        let threads = &mut self.threads;
        let races = &mut self.memory.checks.races;
        let number = threads.spawned.count + 1;
        let team = threads.running.team;
        let identity = if team == CPU {
            Identity::Cpu(number)
        } else {
            Identity::Helper(races.thread_table.home(races.current.thread))
        };
        let clocks = ThreadClocks::new(
            races.thread_table.enrol(identity, 1)?,
            threads.start_time,
            clock,
        );
        let member = ThreadEntry {
            rank: threads.current().rank,
            index: threads.current().index,
            spawned: Some(number),
            ..ThreadEntry::new(bottom, Status::Spawned(Box::new(start)), clocks)
        };
        let group = threads.team();
        let index = group.vacant.pop().unwrap_or(group.members.len() as u32);
        match group.members.get_mut(index as usize) {
            Some(vacant) => *vacant = member,
            None => group.members.push(member),
        }
        group.live += 1;
        threads.ready.push_back(ThreadIndex { team, index });
        threads.spawned.count = number;
        threads.spawned.unjoined += u32::from(team == CPU);
        threads.spawned.joinable.insert(ThreadHandle(number), None);
        self.interleave();
        Ok(ThreadHandle(number))
    }

    /// Of a thread that is not a proper thread of a block.
    pub fn thread_handle(&mut self) -> ThreadHandle {
        ThreadHandle(self.threads.current().spawned.unwrap_or(0))
    }

    /// What [`Self::spawn`] gives next.
    pub fn next_thread_handle(&self) -> ThreadHandle {
        ThreadHandle(self.threads.spawned.count + 1)
    }

    /// Waits for a thread to end, and gives its results. Everything that it did then happens
    /// before.
    pub fn join(&mut self, thread: ThreadHandle) -> Step {
        let wait = Wait::new(thread.ending(), move |_| {
            format!("thread {} to end", thread.0)
        });
        self.wait_until(wait, move |cx, _| {
            let spawned = &mut cx.threads.spawned;
            let ending = spawned
                .joinable
                .get_mut(&thread)
                .ok_or(Fault::NotJoinable(Disposal::Join))?;
            let Some((results, past)) = ending.take() else {
                return Ok(None);
            };
            spawned.joinable.remove(&thread);
            spawned.unjoined -= u32::from(cx.threads.running.team == CPU);
            cx.acquire(&past);
            cx.end_concurrency_if_alone();
            Ok(Some(Flow::Next(results)))
        })
    }

    /// Nothing will join the thread.
    pub fn detach(&mut self, thread: ThreadHandle) -> Result<()> {
        self.threads
            .spawned
            .joinable
            .remove(&thread)
            .map(|_| ())
            .ok_or_else(|| Fault::NotJoinable(Disposal::Detach).into())
    }

    pub(super) fn start_thread(&mut self, start: &Start) -> Step {
        if let Some(frame) = &start.frame {
            self.restore_frame(frame)?;
        }
        self.then(|cx, results| cx.exit_thread(results));
        (start.body)(self)
    }

    /// Ends the running thread, whatever calls are under way.
    pub fn exit_thread(&mut self, results: Values) -> Step {
        if self.threads.running.team != CPU && self.threads.current().spawned.is_none() {
            if let Some(observe) = self.program().extensions.thread_results {
                observe(self, &results);
            }
            self.leave_block()?;
        } else if let handle = self.thread_handle()
            && self.threads.spawned.joinable.contains_key(&handle)
        {
            let past = self.release();
            self.threads
                .spawned
                .joinable
                .insert(handle, Some((results, past)));
            self.wake_all(handle.ending());
        }
        self.thread.clear(&mut self.memory);
        self.suspend(Status::Exited)
    }

    /// The bookkeeping for a thread that has ended and has been put away.
    #[inline]
    pub(super) fn retire(&mut self) {
        let seat = self.threads.running;
        let team = self.threads.team();
        team.live -= 1;
        let member = &mut team.members[seat.index as usize];
        member.states.clear();
        if member.spawned.is_some() {
            team.vacant.push(seat.index);
        }
        if team.live == 0 && seat.team != CPU {
            self.end_cluster();
        }
    }
}
