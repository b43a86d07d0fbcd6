//! The recent stores of atomic locations, in modification order, after RC11 (Lahav et al.,
//! "Repairing sequential consistency in C/C++11"), with the release sequences of C++20.
//!
//! Every execution that this gives is one that RC11 allows. Some are never given: a load reads no
//! store that is yet to be executed, a read-modify-write reads the last store, `seq_cst` operations
//! are ordered as they are executed, and a history is short.

use std::collections::BTreeMap;

use mliri_ir::Type;
use smallvec::SmallVec;

use super::clock::VectorClock;
use super::ordering::Releases;
use super::sync_log::SyncLog;
use crate::value::{AllocationId, Value};

const MAX_STORES: usize = 8;
const MAX_WITNESSES: usize = 16;
/// No atomic access is wider.
const MAX_SIZE: u64 = 64;

#[derive(Clone, Default)]
pub(crate) struct Store {
    /// Absent if no stale read is possible.
    pub value: Option<Value>,
    pub message: Releases,
    /// The threads that wrote or read it, and when they first did. Whatever follows one can read
    /// nothing older.
    pub witnesses: SmallVec<[(u32, u32); 2]>,
    pub is_seq_cst: bool,
    /// It read the store before it, so nothing may come between.
    pub is_update: bool,
}

#[derive(Clone)]
pub(crate) struct Location {
    pub size: u64,
    pub ty: Type,
    /// Never empty. Memory holds the last.
    pub stores: Vec<Store>,
}

impl Location {
    pub fn last(&self) -> usize {
        self.stores.len() - 1
    }

    /// The newest store with a witness that is `known`, or else the oldest.
    pub fn newest_seen(&self, known: impl Fn(u32, u32) -> bool) -> usize {
        let is_seen = |store: &Store| {
            store
                .witnesses
                .iter()
                .any(|&(thread, time)| known(thread, time))
        };
        self.stores.iter().rposition(is_seen).unwrap_or(0)
    }

    /// The oldest store that may be read after these `seq_cst` fences and all `seq_cst` stores.
    pub fn seq_cst_floor(&self, fenced: &VectorClock) -> usize {
        let stored = self
            .stores
            .iter()
            .rposition(|store| store.is_seq_cst)
            .unwrap_or(0);
        stored.max(self.newest_seen(|thread, time| fenced.covers(thread, time)))
    }

    pub fn witness(&mut self, index: usize, thread: u32, time: u32) {
        let witnesses = &mut self.stores[index].witnesses;
        if witnesses.len() == MAX_WITNESSES {
            // The oldest store needs no witnesses.
            self.stores.drain(..index);
        } else if witnesses.iter().all(|&(witness, _)| witness != thread) {
            witnesses.push((thread, time));
        }
    }

    pub fn insert(&mut self, index: usize, store: Store) {
        self.stores.insert(index, store);
        if self.stores.len() > MAX_STORES || self.stores[0].value.is_none() {
            self.stores.remove(0);
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Histories {
    /// By allocation and offset. They do not overlap.
    pub locations: BTreeMap<(AllocationId, u64), Location>,
    /// What happens before some `seq_cst` fence.
    pub fenced: VectorClock,
    /// The updates that the locations do not show yet.
    pub(crate) sync_log: SyncLog,
}

impl Histories {
    pub fn overlapping(
        &self,
        id: AllocationId,
        offset: u64,
        size: u64,
    ) -> impl Iterator<Item = (u64, &Location)> {
        let near = self
            .locations
            .range((id, offset.saturating_sub(MAX_SIZE))..(id, offset + size));
        near.map(|(&(_, start), location)| (start, location))
            .filter(move |(start, location)| start + location.size > offset)
    }

    /// Ends the histories of these bytes. Gives the message of their last stores.
    pub fn remove(&mut self, id: AllocationId, offset: u64, size: u64) -> Releases {
        let starts: SmallVec<[u64; 2]> = self
            .overlapping(id, offset, size)
            .map(|(start, _)| start)
            .collect();
        let mut message = Releases::default();
        for location in starts
            .into_iter()
            .filter_map(|start| self.locations.remove(&(id, start)))
        {
            message.join(&location.stores[location.last()].message);
        }
        message
    }
}
