//! Adding and removing [`Watcher`]s.
//!
//! A watched allocation leaves the quick path, so a rule costs nothing where it does not apply.

use std::any::Any;

use super::Memory;
use crate::allocation::{Access, Extent};
use crate::checks::watchers::{Entry, Watcher, WatcherId};
use crate::stop::{Result, Stop};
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
        self.count_watcher(allocation, 1);
        self.watchers.issued += 1;
        let id = WatcherId(self.watchers.issued);
        self.watchers.entries.push(Entry {
            id,
            allocation,
            thread: None,
            is_promise: false,
            watcher: Box::new(watcher),
        });
        id
    }

    /// As [`Self::watch`] on all memory, for the running thread's accesses.
    pub fn watch_own_accesses(&mut self, watcher: impl Watcher) -> WatcherId {
        let id = self.watch(None, watcher);
        let thread = self.watchers.thread;
        self.watchers
            .entries
            .last_mut()
            .into_iter()
            .for_each(|entry| entry.thread = Some(thread));
        id
    }

    /// Whether the run has any budget left for watching promises.
    #[inline]
    pub fn watches_promises(&self) -> bool {
        self.watchers.spent < PROMISE_BUDGET
    }

    /// As [`Self::watch`], for the running thread's accesses, and only while the budget lasts.
    pub fn watch_promise(
        &mut self,
        allocation: Option<AllocationId>,
        watcher: impl Watcher,
    ) -> Option<WatcherId> {
        if self.watchers.entries.len() >= MAX_PROMISES {
            let table = &self.table;
            self.watchers
                .entries
                .retain(|entry| entry.allocation.is_none_or(|id| table[id.index()].is(id)));
        }
        self.watchers.spent = self.watchers.spent.saturating_add(1);
        if !self.watches_promises() || self.watchers.entries.len() >= MAX_PROMISES {
            self.note_lapse();
            return None;
        }
        let id = self.watch(allocation, watcher);
        let entry = self.watchers.entries.last_mut()?;
        entry.thread = Some(self.watchers.thread);
        entry.is_promise = true;
        Some(id)
    }

    pub(super) fn show_watchers(&mut self, access: &Access) -> Result<()> {
        self.watchers
            .check(access, &self.table[access.allocation.index()].bytes)?;
        while !self.watches_promises()
            && let Some(entry) = self.watchers.entries.iter().find(|entry| entry.is_promise)
        {
            self.unwatch(entry.id);
            self.note_lapse();
        }
        Ok(())
    }

    /// The program is not at fault, so this stays a warning in a strict run.
    #[cold]
    fn note_lapse(&mut self) {
        if !std::mem::replace(&mut self.watchers.has_lapsed, true) {
            let message = "from here on a breach of `noalias`, `readonly`, `readnone`, `memory_effects` or an invariant \
                           may be missed: the run has reached its limit for watching them";
            self.watchers.lapse = Some(Stop::limit(message).at(self.op));
        }
    }

    pub(crate) fn take_lapse(&mut self) -> Option<Stop> {
        self.watchers.lapse.take()
    }

    /// Keeps every access off the quick path, for the race detector.
    pub(crate) fn watch_everything(&mut self) {
        self.count_watcher(None, 1);
    }

    /// Undoes one [`Self::watch_everything`].
    pub(crate) fn stop_watching_everything(&mut self) {
        self.count_watcher(None, -1);
    }

    pub(crate) fn start_log(&mut self) {
        self.watchers.log = Some(Vec::new());
        self.watch_everything();
    }

    /// The accesses since [`Self::start_log`].
    pub(crate) fn end_log(&mut self) -> Vec<Access> {
        self.stop_watching_everything();
        self.watchers.log.take().unwrap_or_default()
    }

    /// Gives the setting that held before.
    pub(crate) fn blind_watchers(&mut self, are_blind: bool) -> bool {
        std::mem::replace(&mut self.watchers.are_blind, are_blind)
    }

    /// Names the thread whose accesses follow. The main thread is 0.
    pub(crate) fn set_thread(&mut self, thread: u64) {
        self.watchers.thread = thread;
    }

    /// The pointer under a new tag. No tag is used twice, since a stale copy would pass for the new
    /// pointer.
    pub fn retag(&mut self, source: Pointer) -> Option<Pointer> {
        let Some(tag) = self.watchers.last_tag.checked_add(1) else {
            self.watchers.spent = PROMISE_BUDGET;
            self.note_lapse();
            return None;
        };
        self.watchers.last_tag = tag;
        let tagged = source.with_tag(tag);
        let concerned = |entry: &&mut Entry| entry.allocation == source.allocation();
        self.watchers
            .entries
            .iter_mut()
            .filter(concerned)
            .for_each(|entry| entry.watcher.note_tag(source, tagged));
        Some(tagged)
    }

    pub fn now(&self) -> Moment {
        Moment([self.narrow.unused(), self.wide.unused()])
    }

    /// Whether a read that the program does not make could be taken for a fault.
    pub fn has_watchers(&self) -> bool {
        !self.watchers.entries.is_empty()
    }

    pub fn unwatch(&mut self, id: WatcherId) {
        if let Some(position) = self
            .watchers
            .entries
            .iter()
            .rposition(|entry| entry.id == id)
        {
            let entry = self.watchers.entries.remove(position);
            self.count_watcher(entry.allocation, -1);
        }
    }

    pub fn watcher_mut<W: Watcher>(&mut self, id: WatcherId) -> Option<&mut W> {
        let entry = self
            .watchers
            .entries
            .iter_mut()
            .rfind(|entry| entry.id == id)?;
        (&mut *entry.watcher as &mut dyn Any).downcast_mut()
    }

    /// An allocation's bytes, defined or not, with no check and no watcher. Empty if it has ended.
    pub fn contents(&self, id: AllocationId) -> &[u8] {
        self.entry(id).map_or(&[], |entry| &entry.bytes)
    }

    fn count_watcher(&mut self, allocation: Option<AllocationId>, change: i32) {
        match allocation {
            None => {
                self.watchers.everywhere = self
                    .watchers
                    .everywhere
                    .wrapping_add_signed(change as isize);
                self.key_bits = if self.watchers.everywhere == 0 {
                    super::quick::KEY_BITS
                } else {
                    0
                };
            }
            Some(id) => self.alter(id, |entry| {
                entry.watchers = entry.watchers.wrapping_add_signed(change)
            }),
        }
    }
}
