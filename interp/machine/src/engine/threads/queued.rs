//! Work that the host queues for a device. It is done at once, but the host's later accesses race
//! with it until the host has waited for it.

use crate::checks::races::clock::VectorClock;
use crate::engine::machine::OpContext;
use crate::stop::Result;

/// Keeps the race detector on while any work may not have been waited for.
#[derive(Clone, Default)]
pub(super) struct QueuedWork {
    under_way: u32,
    /// For each piece of work, a number that only its own clock covers, and that clock.
    unawaited: Vec<(u32, VectorClock)>,
}

impl QueuedWork {
    pub fn is_empty(&self) -> bool {
        self.under_way == 0 && self.unawaited.is_empty()
    }
}

/// What the host knew before it began some work.
#[derive(Clone)]
pub struct Queued(VectorClock);

impl OpContext<'_> {
    /// Until [`Self::end_queued`], the running thread also follows the work in `after`.
    pub fn begin_queued(&mut self, after: &VectorClock) -> Queued {
        let known = self.memory.checks.races.current.clock.clone();
        self.threads.queued.under_way += 1;
        self.acquire(after);
        Queued(known)
    }

    /// Makes the accesses of work that has begun, as an asynchronous operation.
    pub fn do_queued<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.begin_concurrency();
        let (result, accesses) = self.asynchronously(work)?;
        self.acquire(&accesses);
        Ok(result)
    }

    /// The running thread forgets the work. Gives the clock with which to wait for it.
    pub fn end_queued(&mut self, Queued(known): Queued) -> Result<VectorClock> {
        self.threads.queued.under_way -= 1;
        let races = &mut self.memory.checks.races;
        if !races.is_on() {
            return Ok(VectorClock::default());
        }
        let (number, mut done) = races.new_agent()?;
        done.join(&std::mem::replace(&mut races.current.clock, known));
        let unawaited = &mut self.threads.queued.unawaited;
        unawaited.retain(|&(earlier, _)| !done.covers(earlier, 1));
        unawaited.push((number, done.clone()));
        Ok(done)
    }

    pub fn await_queued(&mut self, done: &VectorClock) {
        self.acquire(done);
        let unawaited = &mut self.threads.queued.unawaited;
        unawaited.retain(|&(number, _)| !done.covers(number, 1));
        self.end_concurrency_if_alone();
    }

    pub fn await_all_queued(&mut self) {
        while let Some((_, done)) = self.threads.queued.unawaited.pop() {
            self.await_queued(&done);
        }
    }
}
