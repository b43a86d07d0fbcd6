//! Happens-before: what a thread knows of the others' accesses, and how releases pass that on.

use std::ops::Range;

use smallvec::SmallVec;

use super::RaceDetector;
use super::clock::{Span, VectorClock};
use crate::checks::atomicity::Scope;

/// How many audiences a message keeps apart.
const MAX_AUDIENCES: usize = 8;

#[derive(Clone, Debug)]
pub(crate) struct Release {
    /// The threads in the scope of the release.
    pub(crate) audience: Range<u32>,
    /// Includes the threads that released, one of which must be in the scope of the acquire.
    pub(crate) authors: Range<u32>,
    pub clock: VectorClock,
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
pub(crate) struct Releases(pub SmallVec<[Release; 1]>);

impl Releases {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn join(&mut self, other: &Self) {
        for release in &other.0 {
            match self
                .0
                .iter_mut()
                .find(|known| known.audience == release.audience)
            {
                Some(known) => known.absorb(release),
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
pub(crate) struct Fences {
    /// What the thread's release fences add to its later atomic stores.
    pub released: Releases,
    /// What its atomic loads have read, for a later acquire fence.
    pub observed: Releases,
}

/// What one thread knows to happen before its next access.
#[derive(Clone, Debug, Default)]
pub(crate) struct ThreadClocks {
    pub thread: u32,
    /// Of its accesses from now until its next release. Never 0.
    pub time: u32,
    /// The time at which it last exchanged values with the lanes of its warp, or 0.
    pub last_exchange: u32,
    /// What happens before, besides its own past and its block's last barrier.
    pub clock: VectorClock,
    /// Absent until the thread has used a fence, or an atomic load that one could strengthen.
    pub fences: Option<Box<Fences>>,
}

impl ThreadClocks {
    #[inline]
    pub fn new(thread: u32, time: u32, clock: VectorClock) -> Self {
        Self {
            thread,
            time,
            last_exchange: 0,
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
            std::mem::swap(&mut self.thread, &mut other.thread);
            std::mem::swap(&mut self.time, &mut other.time);
            std::mem::swap(&mut self.last_exchange, &mut other.last_exchange);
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

impl RaceDetector {
    /// Whether what a thread did at a time happens before the running thread's next access.
    #[inline(always)]
    pub(crate) fn follows(&self, thread: u32, time: u32) -> bool {
        self.current.follows(self.block, thread, time)
    }

    pub(crate) fn release(&mut self) -> VectorClock {
        if !self.is_on() {
            return VectorClock::default();
        }
        let mut clock = self.current.clock.clone();
        let ThreadClocks { thread, time, .. } = &mut self.current;
        let own_past = Span::new(*thread..*thread + 1, *time);
        match self.private_from {
            Some(_) => clock.add(&[own_past]),
            None => clock.add_cpu_thread(own_past),
        }
        if self.block.time > 0 {
            clock.add(&[self.block]);
        }
        *time = time.saturating_add(1);
        clock
    }

    pub(crate) fn release_to(&mut self, scope: Scope) -> Releases {
        let audience = self.thread_table.domain(self.current.thread, scope);
        let home = self.thread_table.home(self.current.thread);
        Releases(
            [Release {
                audience,
                authors: home..home + 1,
                clock: self.release(),
            }]
            .into(),
        )
    }

    pub(crate) fn acquire_from(&mut self, message: &Releases, scope: Scope) {
        for release in &message.0 {
            let domain = self.thread_table.domain(self.current.thread, scope);
            let home = self.thread_table.home(self.current.thread);
            let is_heard = domain.start < release.authors.end && release.authors.start < domain.end;
            if is_heard && release.audience.contains(&home) {
                self.current.clock.join(&release.clock);
            }
        }
    }
}
