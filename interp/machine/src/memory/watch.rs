//! Adding and removing [`Watcher`]s.
//!
//! A watched allocation leaves the quick path, so a rule costs nothing where it does not apply.

use std::any::Any;

use super::Memory;
use crate::allocation::Extent;
use crate::checks::watchers::{Entry, Registration, Tenure, Watcher, WatcherId};
use crate::checks::{Access, Reader};
use crate::stop::Stop;
use crate::value::{AllocationId, Pointer};

/// How many times in one run a promise may start to be watched or see an access, and how many are
/// watched at once. Optimised code makes promises in nearly every call, and a watched access is
/// many times slower than another.
const PROMISE_BUDGET: u32 = 1 << 18;
const MAX_PROMISES: usize = 64;

/// Tells the allocations that were made before it from those made after.
#[derive(Clone, Debug)]
pub struct Moment([std::ops::Range<u64>; 2]);

impl Moment {
    pub fn precedes(&self, extent: &Extent) -> bool {
        self.0.iter().any(|unused| unused.contains(&extent.base))
    }
}

impl Memory {
    /// Shows the watcher each access to one allocation, or to all memory.
    pub fn watch(&mut self, allocation: Option<AllocationId>, watcher: impl Watcher) -> WatcherId {
        self.add_watcher(allocation, None, Tenure::Unlimited, Box::new(watcher))
    }

    /// As [`Self::watch`] on all memory, for the running thread's accesses.
    pub fn watch_own_accesses(&mut self, watcher: impl Watcher) -> WatcherId {
        let thread = self.checks.races.current.thread;
        self.add_watcher(None, Some(thread), Tenure::Unlimited, Box::new(watcher))
    }

    fn add_watcher(
        &mut self,
        allocation: Option<AllocationId>,
        thread: Option<u32>,
        tenure: Tenure,
        watcher: Box<dyn Watcher>,
    ) -> WatcherId {
        let watchers = &mut self.checks.watchers;
        watchers.issued += 1;
        let id = WatcherId(watchers.issued);
        let registration = Registration {
            id,
            allocation,
            thread,
            tenure,
        };
        watchers.registrations.push(registration);
        self.alter_watchers(allocation, |entries| {
            entries.push(Entry {
                registration,
                watcher,
            })
        });
        id
    }

    /// Whether the run has any budget left for watching promises.
    #[inline]
    pub fn watches_promises(&self) -> bool {
        self.checks.watchers.spent < PROMISE_BUDGET
    }

    /// As [`Self::watch`], for the running thread's accesses, and only while the budget lasts.
    pub fn watch_promise(
        &mut self,
        allocation: Option<AllocationId>,
        watcher: impl Watcher,
    ) -> Option<WatcherId> {
        let watchers = &mut self.checks.watchers;
        if watchers.registrations.len() >= MAX_PROMISES {
            let is_live = |id: AllocationId| self.table[id.index()].is(id);
            watchers
                .registrations
                .retain(|registration| registration.allocation.is_none_or(is_live));
        }
        watchers.spent = watchers.spent.saturating_add(1);
        if watchers.registrations.len() >= MAX_PROMISES || !self.watches_promises() {
            self.note_lapse();
            return None;
        }
        let thread = self.checks.races.current.thread;
        Some(self.add_watcher(
            allocation,
            Some(thread),
            Tenure::Budgeted,
            Box::new(watcher),
        ))
    }

    /// Removes the watchers of promises, once their budget is spent.
    pub(super) fn drop_promises(&mut self) {
        let is_budgeted = |registration: &&Registration| registration.tenure == Tenure::Budgeted;
        while self.checks.reader == Reader::Program
            && let Some(promise) = self.checks.watchers.registrations.iter().find(is_budgeted)
        {
            self.unwatch(promise.id);
            self.note_lapse();
        }
    }

    /// The program is not at fault, so this stays a warning in a strict run.
    #[cold]
    fn note_lapse(&mut self) {
        if !std::mem::replace(&mut self.checks.watchers.has_lapsed, true) {
            let message = "from here on a breach of `noalias`, `readonly`, `readnone`, `memory_effects` or an invariant \
                           may be missed: the run has reached its limit for watching them";
            self.checks.watchers.lapse = Some(Stop::limit(message).at(self.op));
        }
    }

    pub(crate) fn take_lapse(&mut self) -> Option<Stop> {
        self.checks.watchers.lapse.take()
    }

    pub(crate) fn start_log(&mut self) {
        self.checks.log.start();
        self.refresh_key_bits();
    }

    /// The accesses since [`Self::start_log`].
    pub(crate) fn end_log(&mut self) -> Vec<Access> {
        let accesses = self.checks.log.end();
        self.refresh_key_bits();
        accesses
    }

    /// The pointer under a new tag. No tag is used twice, since a stale copy would pass for the new
    /// pointer.
    pub fn retag(&mut self, source: Pointer) -> Option<Pointer> {
        let Some(tag) = self.checks.watchers.last_tag.checked_add(1) else {
            self.checks.watchers.spent = PROMISE_BUDGET;
            self.note_lapse();
            return None;
        };
        self.checks.watchers.last_tag = tag;
        let tagged = source.with_tag(tag);
        for entry in self.watchers_of(source.allocation()) {
            entry.watcher.note_tag(source, tagged);
        }
        Some(tagged)
    }

    pub fn now(&self) -> Moment {
        Moment([self.narrow.unused(), self.wide.unused()])
    }

    /// Whether a read that the program does not make could be taken for a fault.
    pub fn has_watchers(&self) -> bool {
        !self.checks.watchers.registrations.is_empty()
    }

    pub fn unwatch(&mut self, id: WatcherId) {
        let registrations = &mut self.checks.watchers.registrations;
        let Some(position) = registrations.iter().rposition(|known| known.id == id) else {
            return;
        };
        let allocation = registrations.remove(position).allocation;
        self.alter_watchers(allocation, |entries| {
            if let Some(position) = entries
                .iter()
                .rposition(|entry| entry.registration.id == id)
            {
                entries.remove(position);
            }
        });
    }

    /// `None` if the watcher has been removed, or its allocation has ended.
    pub fn watcher_mut<W: Watcher>(&mut self, id: WatcherId) -> Option<&mut W> {
        let registrations = &self.checks.watchers.registrations;
        let allocation = registrations
            .iter()
            .rfind(|known| known.id == id)?
            .allocation;
        let mut entries = self.watchers_of(allocation).iter_mut();
        let entry = entries.rfind(|entry| entry.registration.id == id)?;
        (&mut *entry.watcher as &mut dyn Any).downcast_mut()
    }

    /// An allocation's bytes, defined or not, with no check and no watcher. Empty if it has ended.
    pub fn contents(&self, id: AllocationId) -> &[u8] {
        self.entry(id).map_or(&[], |entry| &entry.bytes)
    }

    /// Those of one allocation, or of all memory.
    fn watchers_of(&mut self, allocation: Option<AllocationId>) -> &mut [Entry] {
        match allocation {
            None => &mut self.checks.watchers.everywhere,
            Some(id) => self
                .entry_mut(id)
                .map_or(&mut [], |entry| &mut entry.shadows.watchers),
        }
    }

    /// Does nothing for an allocation that has ended.
    fn alter_watchers(
        &mut self,
        allocation: Option<AllocationId>,
        change: impl FnOnce(&mut Vec<Entry>),
    ) {
        match allocation {
            None => {
                change(&mut self.checks.watchers.everywhere);
                self.refresh_key_bits();
            }
            Some(id) => self.alter(id, |entry| change(&mut entry.shadows.watchers)),
        }
    }
}
