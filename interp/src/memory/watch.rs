//! Rules that concern a stretch of execution, such as `noalias`, see each access as watchers.
//!
//! A watched allocation leaves the quick path, so a rule costs nothing where it does not apply.

use std::any::Any;

use mliri_ir::OpId;

use super::{Extent, Memory};
use crate::stop::Result;
use crate::value::{AllocationId, Pointer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
    /// Of the whole allocation.
    Free,
}

impl Action {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Free => "deallocation",
        }
    }
}

/// An access that is in bounds, and is about to happen.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Access {
    pub action: Action,
    pub pointer: Pointer,
    pub allocation: AllocationId,
    pub extent: Extent,
    pub is_constant: bool,
    pub offset: u64,
    pub size: u64,
    pub op: OpId,
}

pub trait Watcher: Any + Send + Sync + dyn_clone::DynClone {
    /// An access that is refused may be shown again, and must then be refused again.
    fn check(&mut self, access: &Access) -> Result<()>;

    /// For a watcher that also needs the allocation's bytes, as they are before the access.
    fn check_with_contents(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        self.check(access)
    }
}

dyn_clone::clone_trait_object!(Watcher);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatcherId(u64);

#[derive(Clone)]
struct Entry {
    id: WatcherId,
    /// `None` watches all memory.
    allocation: Option<AllocationId>,
    watcher: Box<dyn Watcher>,
}

#[derive(Clone, Default)]
pub(super) struct Watchers {
    entries: Vec<Entry>,
    issued: u64,
    /// How many watch all memory.
    pub everywhere: usize,
}

impl Watchers {
    pub fn check(&mut self, access: &Access, contents: &[u8]) -> Result<()> {
        let concerned = |entry: &&mut Entry| entry.allocation.is_none_or(|own| own == access.allocation);
        self.entries
            .iter_mut()
            .rev()
            .filter(concerned)
            .try_for_each(|entry| entry.watcher.check_with_contents(access, contents))
    }
}

impl Memory {
    /// Shows the watcher each access to one allocation, or to all memory.
    pub fn watch(&mut self, allocation: Option<AllocationId>, watcher: impl Watcher) -> WatcherId {
        self.count_watcher(allocation, 1);
        self.watchers.issued += 1;
        let id = WatcherId(self.watchers.issued);
        self.watchers.entries.push(Entry { id, allocation, watcher: Box::new(watcher) });
        id
    }

    pub fn unwatch(&mut self, id: WatcherId) {
        if let Some(position) = self.watchers.entries.iter().rposition(|entry| entry.id == id) {
            let entry = self.watchers.entries.remove(position);
            self.count_watcher(entry.allocation, -1);
        }
    }

    pub fn watcher_mut<W: Watcher>(&mut self, id: WatcherId) -> Option<&mut W> {
        let entry = self.watchers.entries.iter_mut().rfind(|entry| entry.id == id)?;
        (&mut *entry.watcher as &mut dyn Any).downcast_mut()
    }

    /// An allocation's bytes, defined or not, with no check and no watcher. Empty if it has ended.
    pub(crate) fn contents(&self, id: AllocationId) -> &[u8] {
        self.entry(id).map_or(&[], |entry| &entry.bytes)
    }

    fn count_watcher(&mut self, allocation: Option<AllocationId>, change: i32) {
        match allocation {
            None => self.watchers.everywhere = self.watchers.everywhere.wrapping_add_signed(change as isize),
            Some(id) => self.alter(id, |entry| entry.watchers = entry.watchers.wrapping_add_signed(change)),
        }
    }
}
