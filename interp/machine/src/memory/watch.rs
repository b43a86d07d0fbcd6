//! Adding and removing [`Watcher`]s.
//!
//! A watched allocation leaves the quick path, so a rule costs nothing where it does not apply.

use std::any::Any;

use super::Memory;
use crate::allocation::Extent;
use crate::checks::Access;
use crate::checks::watchers::{Effect, Entry, Registration, Sight, Watcher, WatcherId};
use crate::stop::Result;
use crate::value::AllocationId;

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
        let sight = allocation.map_or(Sight::AllMemory, Sight::Allocation);
        self.add_watcher(sight, None, Box::new(watcher))
    }

    /// As [`Self::watch`], for what the running thread does.
    pub fn watch_thread(&mut self, sight: Sight, watcher: impl Watcher) -> WatcherId {
        let thread = self.checks.races.current.thread;
        self.add_watcher(sight, Some(thread), Box::new(watcher))
    }

    fn add_watcher(
        &mut self,
        sight: Sight,
        thread: Option<u32>,
        watcher: Box<dyn Watcher>,
    ) -> WatcherId {
        let watchers = &mut self.checks.watchers;
        watchers.issued += 1;
        let id = WatcherId(watchers.issued);
        let registration = Registration { id, sight, thread };
        watchers.registrations.push(registration);
        let entry = Entry {
            registration,
            watcher,
        };
        self.alter_watchers(sight, |entries| entries.push(entry));
        id
    }

    /// Shows the watchers something that the running thread does besides an access.
    #[inline]
    pub fn note_effect(&mut self, effect: Effect) -> Result<()> {
        if self.checks.watchers.registrations.is_empty() {
            return Ok(());
        }
        let thread = self.checks.races.current.thread;
        self.checks.watchers.show_effect(effect, thread)
    }

    /// Whether another thread may be running at the same time.
    pub fn is_shared_by_threads(&self) -> bool {
        self.checks.races.is_on()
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

    pub fn now(&self) -> Moment {
        Moment([self.narrow.unused(), self.wide.unused()])
    }

    /// Whether a read that the program does not make could be taken for a fault.
    pub fn has_watchers(&self) -> bool {
        !self.checks.watchers.registrations.is_empty() || self.checks.promises.held > 0
    }

    pub fn unwatch(&mut self, id: WatcherId) {
        let registrations = &mut self.checks.watchers.registrations;
        let Some(position) = registrations.iter().rposition(|known| known.id == id) else {
            return;
        };
        let sight = registrations.remove(position).sight;
        self.alter_watchers(sight, |entries| {
            let is_it = |entry: &Entry| entry.registration.id == id;
            if let Some(position) = entries.iter().rposition(is_it) {
                entries.remove(position);
            }
        });
    }

    /// `None` if the watcher has been removed, or its allocation has ended.
    pub fn watcher_mut<W: Watcher>(&mut self, id: WatcherId) -> Option<&mut W> {
        let registrations = &self.checks.watchers.registrations;
        let sight = registrations.iter().rfind(|known| known.id == id)?.sight;
        let mut entries = self.watchers_of(sight)?.iter_mut();
        let entry = entries.rfind(|entry| entry.registration.id == id)?;
        (&mut *entry.watcher as &mut dyn Any).downcast_mut()
    }

    /// An allocation's bytes, defined or not, with no check and no watcher. Empty if it has ended.
    pub fn contents(&self, id: AllocationId) -> &[u8] {
        self.entry(id).map_or(&[], |entry| &entry.bytes)
    }

    /// `None` for an allocation that has ended.
    fn watchers_of(&mut self, sight: Sight) -> Option<&mut Vec<Entry>> {
        Some(match sight {
            Sight::AllMemory => &mut self.checks.watchers.everywhere,
            Sight::Effects => &mut self.checks.watchers.of_effects,
            Sight::Allocation(id) => &mut self.entry_mut(id)?.shadows.watchers,
        })
    }

    fn alter_watchers(&mut self, sight: Sight, change: impl FnOnce(&mut Vec<Entry>)) {
        if let Some(entries) = self.watchers_of(sight) {
            change(entries);
        }
        match sight {
            Sight::Allocation(id) => self.alter(id, |_| ()),
            Sight::AllMemory => self.refresh_key_bits(),
            Sight::Effects => {}
        }
    }
}
