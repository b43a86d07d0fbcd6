//! Rules that concern a stretch of execution, such as the effects that a call may have, see each
//! access as watchers.
//!
//! A watcher of one allocation lies in that allocation, so no access to another pays for it.

use std::any::Any;

use mliri_semantics::Poison;

use super::{Access, Check, Column};
use crate::allocation::Extent;
use crate::stop::{Attempt, Result, decline_unless};
use crate::value::{AllocationId, Pointer};

/// A rule that a dialect adds for a while.
pub trait Watcher: Any + Send + Sync + dyn_clone::DynClone {
    /// `contents` are the allocation's bytes, as they are before the access. An access that is
    /// refused may be shown again, and must then be refused again.
    fn check(&mut self, access: &Access, contents: &[u8]) -> Result<()>;

    /// The poison that a read yields in place of its bytes, if it does.
    fn poison_for(&self, _read: &Access) -> Option<Poison> {
        None
    }

    /// A watcher of one allocation is shown none.
    fn check_effect(&mut self, _effect: Effect) -> Result<()> {
        Ok(())
    }

    /// Tells a watcher of all memory that `tagged` is a copy of `source` under a new tag. The tag
    /// may have been another pointer's before.
    fn note_tag(&mut self, _source: Pointer, _tagged: Pointer) {}
}

dyn_clone::clone_trait_object!(Watcher);

/// A later watcher has a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatcherId(pub(crate) u64);

/// What a thread does that others can observe, besides an access.
#[derive(Clone, Copy, Debug)]
pub enum Effect {
    Output,
    Free(Extent),
    /// It orders its accesses with those of other threads.
    Synchronisation,
}

/// What a watcher is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sight {
    Allocation(AllocationId),
    /// Every access, and every effect.
    AllMemory,
    /// Only effects, so it slows no access.
    Effects,
}

/// What is known of a watcher, wherever it lies.
#[derive(Clone, Copy)]
pub(crate) struct Registration {
    pub id: WatcherId,
    pub sight: Sight,
    /// Present if it sees only what this thread does.
    pub thread: Option<u32>,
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
    /// The watchers of effects alone, oldest first.
    pub of_effects: Vec<Entry>,
    /// How many watchers there have been.
    pub issued: u64,
}

impl Entry {
    fn sees(&self, thread: u32) -> bool {
        self.registration.thread.is_none_or(|seen| seen == thread)
    }
}

impl Watchers {
    pub fn show_effect(&mut self, effect: Effect, thread: u32) -> Result<()> {
        let entries = self.everywhere.iter_mut().chain(&mut self.of_effects);
        let mut concerned = entries.rev().filter(|entry| entry.sees(thread));
        concerned.try_for_each(|entry| entry.watcher.check_effect(effect))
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
    fn show(
        &mut self,
        access: &Access,
        local: &mut [Entry],
        contents: &[u8],
    ) -> Result<Option<Poison>> {
        let mut poison = None;
        let age = |entry: Option<&&mut Entry>| entry.map(|entry| entry.registration.id.0);
        let mut local = local.iter_mut().rev().peekable();
        let mut everywhere = self.everywhere.iter_mut().rev().peekable();
        loop {
            let newest = if age(local.peek()) > age(everywhere.peek()) {
                local.next()
            } else {
                everywhere.next()
            };
            let Some(entry) = newest else {
                return Ok(poison);
            };
            if entry.sees(access.accessor.thread) {
                entry.watcher.check(access, contents)?;
                if !access.action.writes() {
                    poison = poison.or(entry.watcher.poison_for(access));
                }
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
        if self.ignore(local) {
            return Ok(None);
        }
        self.show(access, local, contents)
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
