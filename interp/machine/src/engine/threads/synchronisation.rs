//! How the running thread orders its accesses with those of others.

use mliri_semantics::{Cause, Poison};

use crate::checks::atomicity::{Ordering, Scope};
use crate::checks::races::clock::VectorClock;
use crate::checks::races::ordering::{Release, Releases};
use crate::checks::races::partial::Only;
use crate::checks::races::visibility::{Inquiry, Unseen, Visibility};
use crate::engine::machine::OpContext;
use crate::stop::{Result, Stop};

/// A point in the execution of one thread.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// Tells the threads of a kernel apart.
    pub thread: u32,
    time: u32,
}

impl OpContext<'_> {
    /// Everything that happens before this point of the running thread, for another to
    /// [`Self::acquire`].
    pub fn release(&mut self) -> VectorClock {
        self.memory.checks.races.release()
    }

    /// What the running thread's release fences have ordered, which is all that a relaxed arrival
    /// passes on.
    pub fn fenced(&mut self) -> VectorClock {
        let mut clock = VectorClock::default();
        let releases = self
            .memory
            .checks
            .races
            .current
            .fences
            .iter()
            .flat_map(|fences| &fences.released.0);
        releases.for_each(|release| clock.join(&release.clock));
        clock
    }

    /// The part of some accesses that `only` names.
    pub fn restrict(&mut self, past: VectorClock, only: Only) -> Result<VectorClock> {
        self.memory.checks.races.restrict(past, only)
    }

    /// As [`Self::fence`], but it orders only some accesses.
    pub fn restricted_fence(&mut self, ordering: Ordering, scope: Scope, only: Only) -> Result<()> {
        let races = &mut self.memory.checks.races;
        if ordering.acquires() {
            let mut observed = races.current.fences().observed.clone();
            for release in &mut observed.0 {
                release.clock = races.restrict(release.clock.clone(), only)?;
            }
            races.acquire_from(&observed, scope);
        }
        if ordering.releases() {
            let mut message = races.release_to(scope);
            for release in &mut message.0 {
                release.clock = races.restrict(release.clock.clone(), only)?;
            }
            races.current.fences().released.join(&message);
        }
        Ok(())
    }

    /// This point of the running thread. It lasts until the thread's next release.
    pub fn progress(&self) -> Progress {
        let current = &self.memory.checks.races.current;
        Progress {
            thread: current.thread,
            time: current.time,
        }
    }

    /// Whether a point of some thread happens before the running thread's next access.
    pub fn follows(&self, earlier: Progress) -> bool {
        self.memory
            .checks
            .races
            .follows(earlier.thread, earlier.time)
    }

    /// What the running load gives where its dialect has found a race. If that is used, `race` is
    /// reported.
    pub fn racing_value(&mut self, race: Stop) -> Poison {
        let load = self.memory.op;
        self.memory.checks.races.poison_for(load, race.at(load))
    }

    /// What the running op gives where it breaks a hint. If that is used, `fault` is reported.
    pub fn value_against_hint(&mut self, fault: Stop) -> Poison {
        let op = self.memory.op;
        let races = &mut self.memory.checks.races;
        races.defer(op, Cause::BrokenHint, fault.at(op))
    }

    /// These accesses happen before the running thread's once it has passed an acquire fence.
    pub fn observe_for_fence(&mut self, clock: VectorClock) {
        let current = &mut self.memory.checks.races.current;
        let release = Release {
            audience: 0..u32::MAX,
            authors: 0..u32::MAX,
            clock,
        };
        current.fences().observed.join(&Releases([release].into()));
    }

    /// Of the last barrier of the running thread's block, or 0.
    pub fn barrier_time(&self) -> u32 {
        self.memory.checks.races.block.time
    }

    /// For `accesses`, the block's barriers after this [`Self::barrier_time`] order nothing.
    #[inline]
    pub fn as_of_barrier<T>(&mut self, time: u32, accesses: impl FnOnce(&mut Self) -> T) -> T {
        let latest = std::mem::replace(&mut self.memory.checks.races.block.time, time);
        let result = accesses(self);
        self.memory.checks.races.block.time = latest;
        result
    }

    /// From now on these accesses happen before the running thread's.
    pub fn acquire(&mut self, clock: &VectorClock) {
        if self.memory.checks.races.is_on() {
            self.memory.checks.races.current.clock.join(clock);
        }
    }

    /// For `accesses` alone, these earlier ones happen before the running thread's.
    pub fn following<T>(
        &mut self,
        earlier: &VectorClock,
        accesses: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let known = self.memory.checks.races.current.clock.clone();
        self.acquire(earlier);
        let result = accesses(self);
        self.memory.checks.races.current.clock = known;
        result
    }

    /// Runs `accesses`, and also gives the earlier accesses that they depend on and may not see.
    pub fn with_visibility<T>(
        &mut self,
        visibility: Visibility,
        accesses: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Vec<Unseen>)> {
        let inquiry = Inquiry::new(visibility);
        self.memory.checks.races.inquiries.push(inquiry);
        let result = accesses(self);
        let inquiry = self.memory.checks.races.inquiries.pop();
        let unseen = inquiry.map(|inquiry| inquiry.unseen).unwrap_or_default();
        Ok((result?, unseen))
    }

    /// Runs an asynchronous operation at once, but as if on a thread of its own that the running
    /// one has just started. Its accesses race with every later one that has not acquired the clock
    /// that this returns.
    pub fn asynchronously<T>(
        &mut self,
        operation: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, VectorClock)> {
        let races = &mut self.memory.checks.races;
        if !races.is_on() {
            return Ok((operation(self)?, VectorClock::default()));
        }
        let (agent, clock) = races.new_agent()?;
        let outer = self.memory.agent.replace(agent);
        let result = operation(self);
        self.memory.agent = outer;
        Ok((result?, clock))
    }
}
