//! Rules that concern a stretch of execution, such as `noalias`, see each access as watchers.
//!
//! A watcher of one allocation lies in that allocation, so no access to another pays for it.

use std::any::Any;

use mliri_semantics::Poison;

use super::{Access, Check, Column};
use crate::stop::{Attempt, Result, Stop, decline_unless};
use crate::value::{AllocationId, Pointer};

/// A rule that a dialect adds for a while.
pub trait Watcher: Any + Send + Sync + dyn_clone::DynClone {
    /// `contents` are the allocation's bytes, as they are before the access. An access that is
    /// refused may be shown again, and must then be refused again.
    fn check(&mut self, access: &Access, contents: &[u8]) -> Result<()>;

    /// `tagged` is a copy of `source` under a tag that is higher than any before.
    fn note_tag(&mut self, _source: Pointer, _tagged: Pointer) {}
}

dyn_clone::clone_trait_object!(Watcher);

/// A later watcher has a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatcherId(pub(crate) u64);

/// How long a watcher may stay.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tenure {
    /// Until its owner removes it.
    Unlimited,
    /// It watches a promise, and goes when the run's budget for those is spent.
    Budgeted,
}

/// What is known of a watcher, wherever it lies.
#[derive(Clone, Copy)]
pub(crate) struct Registration {
    pub id: WatcherId,
    /// `None` watches all memory.
    pub allocation: Option<AllocationId>,
    /// Present if it sees only this thread's accesses.
    pub thread: Option<u32>,
    pub tenure: Tenure,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub registration: Registration,
    pub watcher: Box<dyn Watcher>,
}

#[derive(Clone, Default)]
pub(crate) struct Watchers {
    /// Every watcher that has not been removed, oldest first. Its allocation may have ended.
    pub registrations: Vec<Registration>,
    /// The watchers of all memory, oldest first.
    pub everywhere: Vec<Entry>,
    /// How many watchers there have been.
    pub issued: u64,
    /// The highest tag that a pointer has been given.
    pub last_tag: u16,
    /// How much of the budget for promises is used.
    pub spent: u32,
    /// Whether some promise has gone unwatched.
    pub has_lapsed: bool,
    /// The warning that a promise has gone unwatched, until it is taken.
    pub lapse: Option<Stop>,
}

impl Watchers {
    /// Grows with each watcher that comes or is refused. `None` while there is any.
    pub fn fingerprint(&self) -> Option<u64> {
        self.registrations
            .is_empty()
            .then(|| self.issued + u64::from(self.spent) + u64::from(self.last_tag))
    }

    #[inline(always)]
    pub fn see_all_memory(&self) -> bool {
        !self.everywhere.is_empty()
    }

    /// Whether none sees the allocation that holds the watchers `local`.
    #[inline(always)]
    pub fn ignore(&self, local: &[Entry]) -> bool {
        self.everywhere.is_empty() && local.is_empty()
    }

    /// The newest watcher comes first, so that the innermost promise is the one reported.
    fn show(&mut self, access: &Access, local: &mut [Entry], contents: &[u8]) -> Result<()> {
        let age = |entry: Option<&&mut Entry>| entry.map(|entry| entry.registration.id.0);
        let mut local = local.iter_mut().rev().peekable();
        let mut everywhere = self.everywhere.iter_mut().rev().peekable();
        loop {
            let newest = if age(local.peek()) > age(everywhere.peek()) {
                local.next()
            } else {
                everywhere.next()
            };
            let Some(entry) = newest else { return Ok(()) };
            let Registration { thread, tenure, .. } = entry.registration;
            if tenure == Tenure::Budgeted {
                self.spent = self.spent.saturating_add(1);
            }
            if thread.is_none_or(|thread| thread == access.accessor.thread) {
                entry.watcher.check(access, contents)?;
            }
        }
    }
}

impl Check for Watchers {
    /// The watchers of that allocation alone, oldest first.
    type Shadow = Vec<Entry>;

    #[inline]
    fn check(
        &mut self,
        access: &Access,
        local: &mut Vec<Entry>,
        contents: &[u8],
    ) -> Result<Option<Poison>> {
        if !self.ignore(local) {
            self.show(access, local, contents)?;
        }
        Ok(None)
    }

    #[inline(always)]
    fn admit(&mut self, _: &Access, local: &mut Vec<Entry>) -> Attempt {
        decline_unless(self.ignore(local))
    }

    #[inline(always)]
    fn admit_column(&mut self, column: &Column<'_>, local: &mut Vec<Entry>) -> usize {
        if self.ignore(local) {
            column.threads.len()
        } else {
            0
        }
    }
}
