//! Rules that concern a stretch of execution, such as `noalias`, see each access as watchers.

use std::any::Any;

use crate::allocation::Access;
use crate::stop::{Result, Stop};
use crate::value::{AllocationId, Pointer};

const MAX_LOGGED: usize = 1 << 20;

pub trait Watcher: Any + Send + Sync + dyn_clone::DynClone {
    /// An access that is refused may be shown again, and must then be refused again.
    fn check(&mut self, access: &Access) -> Result<()>;

    /// For a watcher that also needs the allocation's bytes, as they are before the access.
    fn check_with_contents(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        self.check(access)
    }

    /// `tagged` is a copy of `source` under a tag that is higher than any before.
    fn note_tag(&mut self, _source: Pointer, _tagged: Pointer) {}
}

dyn_clone::clone_trait_object!(Watcher);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WatcherId(pub(crate) u64);

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) id: WatcherId,
    /// `None` watches all memory.
    pub(crate) allocation: Option<AllocationId>,
    /// Present if it sees only this thread's accesses.
    pub(crate) thread: Option<u64>,
    pub(crate) is_promise: bool,
    pub(crate) watcher: Box<dyn Watcher>,
}

#[derive(Clone, Default)]
pub(crate) struct Watchers {
    pub(crate) entries: Vec<Entry>,
    pub(crate) issued: u64,
    /// How many watch all memory.
    pub everywhere: usize,
    /// Tells the running thread from the others.
    pub(crate) thread: u64,
    pub(crate) last_tag: u16,
    /// How much of the budget for promises is used.
    pub(crate) spent: u32,
    /// Whether some promise has gone unwatched, and the warning that says so, until it is taken.
    pub(crate) has_lapsed: bool,
    pub(crate) lapse: Option<Stop>,
    /// Present while an observer wants every access.
    pub log: Option<Vec<Access>>,
    /// The accesses are a debugger's and not the program's.
    pub are_blind: bool,
}

impl Watchers {
    /// Grows with each watcher that comes or is refused. `None` while there is any.
    pub fn fingerprint(&self) -> Option<u64> {
        self.entries
            .is_empty()
            .then(|| self.issued + u64::from(self.spent) + u64::from(self.last_tag))
    }

    /// An access that continues the one before is joined to it, and past a limit the rest of one
    /// op's are dropped.
    #[cold]
    pub fn add_to_log(&mut self, access: Access) {
        let Some(log) = &mut self.log else { return };
        let is_continued = |last: &&mut Access| {
            (last.action, last.allocation, last.offset + last.size)
                == (access.action, access.allocation, access.offset)
        };
        if let Some(last) = log.last_mut().filter(is_continued) {
            last.size += access.size;
        } else if log.len() < MAX_LOGGED {
            log.push(access);
        }
    }

    pub fn check(&mut self, access: &Access, contents: &[u8]) -> Result<()> {
        let concerned = |entry: &&mut Entry| {
            entry
                .allocation
                .is_none_or(|watched| watched == access.allocation)
        };
        for entry in self.entries.iter_mut().rev().filter(concerned) {
            self.spent = self.spent.saturating_add(entry.is_promise.into());
            if entry.thread.is_none_or(|thread| thread == self.thread) {
                entry.watcher.check_with_contents(access, contents)?;
            }
        }
        Ok(())
    }
}
