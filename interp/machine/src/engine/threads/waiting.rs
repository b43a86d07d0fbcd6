//! Blocking until another thread gives a signal.

use std::collections::VecDeque;
use std::sync::Arc;

use mliri_semantics::Choice;

use super::scheduler::{CPU, Status, ThreadIndex};
use crate::engine::machine::{Flow, OpContext, Step};
use crate::stop::Result;
use crate::value::{Pointer, Value};

/// On the grid, this many timeouts with no thread woken in between are a deadlock.
const MAX_TIMEOUTS: u32 = 1 << 20;

/// What waiters and wakers agree on. Waking orders no memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// An object in memory, such as a mutex.
    Object { allocation: u64, address: u64 },
    /// One of the things that a dialect numbers itself, such as the barriers of a block.
    Named { kind: &'static str, number: u64 },
}

impl Signal {
    pub fn at(object: Pointer) -> Self {
        Self::Object {
            allocation: object.allocation().map_or(0, |id| id.0),
            address: object.address(),
        }
    }

    pub fn named(kind: &'static str, number: u64) -> Self {
        Self::Named { kind, number }
    }
}

#[derive(Clone)]
pub struct Wait {
    signal: Signal,
    pub(super) awaited: Arc<dyn Fn(&mut OpContext<'_>) -> String + Send + Sync>,
    times_out: bool,
    pub(super) is_barrier: bool,
}

impl Wait {
    /// In a deadlock, `awaited` runs on the waiting thread and completes "it waits for …".
    pub fn new(
        signal: Signal,
        awaited: impl Fn(&mut OpContext<'_>) -> String + Send + Sync + 'static,
    ) -> Self {
        Self {
            signal,
            awaited: Arc::new(awaited),
            times_out: false,
            is_barrier: false,
        }
    }

    /// If all threads wait like this, the fault is a divergent barrier and not a deadlock.
    pub fn at_barrier(self) -> Self {
        Self {
            is_barrier: true,
            ..self
        }
    }

    /// The wait also ends when no other thread gets anywhere. There is no clock, so its length does
    /// not matter.
    pub fn or_time_out(self) -> Self {
        Self {
            times_out: true,
            ..self
        }
    }
}

fn leave_queue(queue: &mut VecDeque<ThreadIndex>, thread: ThreadIndex) {
    if let Some(position) = queue.iter().position(|&queued| queued == thread) {
        queue.remove(position);
    }
}

impl OpContext<'_> {
    /// Blocks until the signal. The op's next result is whether the wait timed out instead.
    pub fn wait(&mut self, wait: Wait) -> Step {
        let seat = self.threads.running;
        self.threads
            .waiters
            .entry(wait.signal)
            .or_default()
            .push_back(seat);
        if wait.times_out {
            self.threads.sleepers.push_back(seat);
        }
        self.suspend(Status::Waiting(Box::new(wait)))
    }

    /// Makes an attempt now, and again after each signal, until one gives the op's next step. Its
    /// second argument is whether the wait has timed out.
    pub fn wait_until(
        &mut self,
        wait: Wait,
        attempt: impl Fn(&mut OpContext<'_>, bool) -> Result<Option<Flow>>
        + Clone
        + Send
        + Sync
        + 'static,
    ) -> Step {
        self.attempt(wait, attempt, false)
    }

    fn attempt(
        &mut self,
        wait: Wait,
        attempt: impl Fn(&mut OpContext<'_>, bool) -> Result<Option<Flow>>
        + Clone
        + Send
        + Sync
        + 'static,
        has_timed_out: bool,
    ) -> Step {
        if let Some(flow) = attempt(self, has_timed_out)? {
            return Ok(flow);
        }
        let again = wait.clone();
        self.then(move |cx, timed_out| {
            cx.attempt(again, attempt, timed_out[0] == Value::bool(true))
        });
        self.wait(wait)
    }

    pub fn wake_all(&mut self, signal: Signal) {
        for seat in self.threads.waiters.remove(&signal).unwrap_or_default() {
            self.wake(seat);
        }
    }

    /// Wakes any one waiter, if there is one.
    pub fn wake_one(&mut self, signal: Signal) {
        let Some(waiters) = self.threads.waiters.get(&signal) else {
            return;
        };
        let count = waiters.len() as u64;
        let chosen = self.env.chooser.choose(Choice::Schedule, count);
        let seat = waiters[chosen as usize];
        self.stop_waiting(seat, signal);
        self.wake(seat);
    }

    pub fn has_waiters(&self, signal: Signal) -> bool {
        self.threads.waiters.contains_key(&signal)
    }

    fn stop_waiting(&mut self, seat: ThreadIndex, signal: Signal) {
        let Some(waiters) = self.threads.waiters.get_mut(&signal) else {
            return;
        };
        leave_queue(waiters, seat);
        if waiters.is_empty() {
            self.threads.waiters.remove(&signal);
        }
    }

    fn wake(&mut self, seat: ThreadIndex) {
        let threads = &mut self.threads;
        if matches!(&threads.member(seat).status, Status::Waiting(wait) if wait.times_out) {
            leave_queue(&mut threads.sleepers, seat);
        }
        threads.timeouts = 0;
        threads.resume(seat, Some(Value::bool(false)));
    }

    /// Ends the oldest wait that can time out. False if there is none.
    pub(super) fn time_out(&mut self) -> bool {
        let threads = &mut self.threads;
        let Some(seat) = threads
            .sleepers
            .pop_front_if(|seat| seat.team == CPU || threads.timeouts < MAX_TIMEOUTS)
        else {
            return false;
        };
        threads.timeouts += u32::from(seat.team != CPU);
        if let Status::Waiting(wait) = &threads.member(seat).status {
            let signal = wait.signal;
            self.stop_waiting(seat, signal);
        }
        self.threads.resume(seat, Some(Value::bool(true)));
        true
    }
}
