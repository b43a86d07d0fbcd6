//! Happens-before: what a thread knows of the others' accesses, and how releases pass that on.

use std::ops::Range;

use smallvec::SmallVec;

use super::clock::{Clock, FIRST_AGENT, Span};
use super::races::Detector;
use super::roster::Scope;
use crate::machine::Machine;
use crate::stop::{Result, Stop};

/// How many audiences a message keeps apart.
const MAX_AUDIENCES: usize = 8;

#[derive(Clone, Debug)]
struct Release {
    /// The threads in the scope of the release.
    audience: Range<u32>,
    /// Includes the threads that released, one of which must be in the scope of the acquire.
    authors: Range<u32>,
    clock: Clock,
}

fn hull(one: &Range<u32>, other: &Range<u32>) -> Range<u32> {
    one.start.min(other.start)..one.end.max(other.end)
}

impl Release {
    fn absorb(&mut self, other: &Self) {
        (self.audience, self.authors) = (
            hull(&self.audience, &other.audience),
            hull(&self.authors, &other.authors),
        );
        self.clock.join(&other.clock);
    }
}

/// What acquiring an atomic store gives: the releases that head its release sequence.
#[derive(Clone, Debug, Default)]
pub(super) struct Message(SmallVec<[Release; 1]>);

impl Message {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn join(&mut self, other: &Self) {
        for release in &other.0 {
            match self
                .0
                .iter_mut()
                .find(|own| own.audience == release.audience)
            {
                Some(own) => own.absorb(release),
                None => self.0.push(release.clone()),
            }
        }
        while self.0.len() > MAX_AUDIENCES {
            let oldest = self.0.remove(0);
            self.0[0].absorb(&oldest);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Fences {
    /// What the thread's release fences add to its later atomic stores.
    pub released: Message,
    /// What its atomic loads have read, for a later acquire fence.
    pub observed: Message,
}

/// One thread's point of view.
#[derive(Clone, Debug, Default)]
pub(super) struct Vantage {
    pub thread: u32,
    /// Of its accesses from now until its next release. Never 0.
    pub time: u32,
    /// What happens before, besides its own past and its block's last barrier.
    pub clock: Clock,
    pub fences: Option<Box<Fences>>,
}

impl Vantage {
    #[inline]
    pub fn new(thread: u32, time: u32, clock: Clock) -> Self {
        Self {
            thread,
            time,
            clock,
            fences: None,
        }
    }

    /// `block` is the last barrier of this thread's block.
    #[inline(always)]
    pub fn follows(&self, block: Span, thread: u32, time: u32) -> bool {
        time == 0
            || thread == self.thread
            || block.covers(thread, time)
            || (!self.clock.is_empty() && self.clock.covers(thread, time))
    }

    #[inline(always)]
    pub fn exchange(&mut self, other: &mut Self) {
        if self.knows_only_barriers() && other.knows_only_barriers() {
            (self.thread, self.time, other.thread, other.time) =
                (other.thread, other.time, self.thread, self.time);
        } else {
            std::mem::swap(self, other);
        }
    }

    #[inline(always)]
    pub fn knows_only_barriers(&self) -> bool {
        self.clock.is_empty() && self.fences.is_none()
    }

    pub fn fences(&mut self) -> &mut Fences {
        self.fences.get_or_insert_default()
    }
}

impl Detector {
    /// Whether what a thread did at a time happens before the running thread's next access.
    #[inline(always)]
    pub(super) fn follows(&self, thread: u32, time: u32) -> bool {
        self.own.follows(self.block, thread, time)
    }

    pub(super) fn release(&mut self) -> Clock {
        if !self.is_on() {
            return Clock::default();
        }
        let mut clock = self.own.clock.clone();
        let Vantage { thread, time, .. } = &mut self.own;
        clock.add(&[Span::new(*thread..*thread + 1, *time)]);
        if self.block.time > 0 {
            clock.add(&[self.block]);
        }
        *time = time.saturating_add(1);
        clock
    }

    pub(super) fn release_to(&mut self, scope: Scope) -> Message {
        let audience = self.roster.domain(self.own.thread, scope);
        let home = self.roster.home(self.own.thread);
        Message(
            [Release {
                audience,
                authors: home..home + 1,
                clock: self.release(),
            }]
            .into(),
        )
    }

    pub(super) fn acquire_from(&mut self, message: &Message, scope: Scope) {
        for release in &message.0 {
            let domain = self.roster.domain(self.own.thread, scope);
            let home = self.roster.home(self.own.thread);
            let is_heard = domain.start < release.authors.end && release.authors.start < domain.end;
            if is_heard && release.audience.contains(&home) {
                self.own.clock.join(&release.clock);
            }
        }
    }
}

impl Machine<'_> {
    /// Everything that happens before this point of the running thread, for another to
    /// [`Self::acquire`].
    pub fn release(&mut self) -> Clock {
        self.memory.races.release()
    }

    /// What the running thread's release fences have ordered, which is all that a relaxed arrival
    /// passes on.
    pub fn fenced(&mut self) -> Clock {
        let mut clock = Clock::default();
        let releases = self
            .memory
            .races
            .own
            .fences
            .iter()
            .flat_map(|fences| &fences.released.0);
        releases.for_each(|release| clock.join(&release.clock));
        clock
    }

    /// These accesses happen before the running thread's once it has passed an acquire fence.
    pub fn observe_for_fence(&mut self, clock: Clock) {
        let own = &mut self.memory.races.own;
        let release = Release {
            audience: 0..u32::MAX,
            authors: 0..u32::MAX,
            clock,
        };
        own.fences().observed.join(&Message([release].into()));
    }

    /// Of the last barrier of the running thread's block, or 0.
    pub fn barrier_time(&self) -> u32 {
        self.memory.races.block.time
    }

    /// For `accesses`, the block's barriers after this [`Self::barrier_time`] order nothing.
    #[inline]
    pub fn as_of_barrier<T>(&mut self, time: u32, accesses: impl FnOnce(&mut Self) -> T) -> T {
        let latest = std::mem::replace(&mut self.memory.races.block.time, time);
        let result = accesses(self);
        self.memory.races.block.time = latest;
        result
    }

    /// From now on these accesses happen before the running thread's.
    pub fn acquire(&mut self, clock: &Clock) {
        if self.memory.races.is_on() {
            self.memory.races.own.clock.join(clock);
        }
    }

    /// Runs an asynchronous operation at once, but as if on a thread of its own that the running
    /// one has just started. Its accesses race with every later one that has not acquired the clock
    /// that this returns.
    pub fn asynchronously<T>(
        &mut self,
        operation: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Clock)> {
        let races = &mut self.memory.races;
        if !races.is_on() {
            return Ok((operation(self)?, Clock::default()));
        }
        let agent = FIRST_AGENT + races.agents;
        if agent == u32::MAX {
            return Err(Stop::limit(format!(
                "more than {} asynchronous operations in one kernel",
                races.agents
            )));
        }
        races.agents += 1;
        let outer = races.agent.replace(agent);
        let result = operation(self);
        self.memory.races.agent = outer;
        let mut clock = Clock::default();
        clock.add(&[Span::new(agent..agent + 1, u32::MAX)]);
        Ok((result?, clock))
    }
}
