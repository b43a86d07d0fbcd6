//! Accesses for which it is not enough that an earlier one happens before them, as when a copy
//! engine bypasses a cache. The dialect says which earlier accesses need more, and judges those
//! that are found.

use mliri_ir::OpId;
use rustc_hash::FxHashSet;

use super::RaceDetector;
use super::clock::{FIRST_AGENT, VectorClock};
use super::shadow::{Epoch, WRITTEN};
use crate::allocation::{Action, Kind};
use crate::checks::Access;
use crate::stop::ThreadName;

/// Two accesses to one location, of which at least one writes.
#[derive(Clone, Copy)]
pub struct Dependence {
    pub memory: Kind,
    pub earlier: Action,
    /// The earlier access is that of an asynchronous operation, and not of a thread.
    pub is_on_asynchronous: bool,
    pub later: Action,
}

/// What the accesses that are under way can see.
#[derive(Clone)]
pub struct Visibility {
    /// The dependences that this holds for.
    pub concerns: fn(Dependence) -> bool,
    /// The earlier accesses that are known to be visible.
    pub visible: VectorClock,
}

/// An earlier access that a later one depends on, and that is not known to be visible.
#[derive(Clone)]
pub struct Unseen {
    pub dependence: Dependence,
    pub op: OpId,
    pub thread: ThreadName,
    /// Where the two accesses meet, in bytes from the start of their allocation.
    pub offset: usize,
    epoch: Epoch,
}

impl Unseen {
    pub fn is_covered_by(&self, clock: &VectorClock) -> bool {
        clock.covers(self.epoch.thread, self.epoch.time)
    }
}

/// A search for what some accesses cannot see.
#[derive(Clone)]
pub(crate) struct Inquiry {
    visibility: Visibility,
    pub unseen: Vec<Unseen>,
    /// The thread and the time of each of `unseen`. A clock tells no more apart.
    known: FxHashSet<(u32, u32)>,
}

impl Inquiry {
    pub fn new(visibility: Visibility) -> Self {
        Self {
            visibility,
            unseen: Vec::new(),
            known: FxHashSet::default(),
        }
    }

    /// Whether the earlier access is unseen, and the first such of its thread and time.
    fn discovers(&mut self, dependence: Dependence, earlier: Epoch) -> bool {
        (self.visibility.concerns)(dependence)
            && !self.visibility.visible.covers(earlier.thread, earlier.time)
            && self.known.insert((earlier.thread, earlier.time))
    }
}

impl RaceDetector {
    /// `epochs` are those of one location of the access, at `offset`.
    #[inline]
    pub(crate) fn note_unseen(&mut self, access: &Access, epochs: [Epoch; 3], offset: usize) {
        if self.inquiries.is_empty() {
            return;
        }
        // A copy that has overwritten the location hides what threads did there before.
        let is_overwritten = epochs[WRITTEN].thread >= FIRST_AGENT;
        for earlier in epochs {
            let is_on_asynchronous = earlier.thread >= FIRST_AGENT;
            let is_hidden = is_overwritten && !is_on_asynchronous;
            let is_own = access.accessor.agent == Some(earlier.thread);
            let conflicts = earlier.writes() || access.action.writes();
            if earlier.time == 0 || is_hidden || is_own || !conflicts {
                continue;
            }
            let dependence = Dependence {
                memory: access.extent.kind,
                earlier: if earlier.writes() {
                    Action::Write
                } else {
                    Action::Read
                },
                is_on_asynchronous,
                later: access.action,
            };
            for inquiry in &mut self.inquiries {
                if inquiry.discovers(dependence, earlier) {
                    inquiry.unseen.push(Unseen {
                        dependence,
                        op: earlier.op(),
                        thread: self.thread_table.name(earlier.issuer()),
                        offset,
                        epoch: earlier,
                    });
                }
            }
        }
    }
}
