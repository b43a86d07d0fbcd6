//! The accesses of one kind that the threads of one program have made since their last barrier.
//!
//! Most are never looked at again, since nothing else touches their memory. So they are only
//! listed, and are sorted by address once an access comes near them. Either way each takes time
//! once.

use std::ops::Range;
use std::sync::Arc;

use mliri_ir::OpId;
use mliri_machine::value::AllocationId;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::access::Footprint;
use super::layouts::Owners;

/// A load or a store, with the threads that make it.
pub(super) struct Accessor {
    pub op: OpId,
    /// Absent if its layout is not known.
    pub owners: Option<Owners>,
    /// Present if the thread whose number also has this bit accesses each lane too.
    pub copy: Option<u32>,
}

/// One thread's access to one lane.
#[derive(Clone, Copy)]
pub(super) struct Witness {
    pub op: OpId,
    pub lane: u32,
    /// Absent if it is not known, and may so be any.
    pub thread: Option<u32>,
}

/// Two threads access one byte.
pub(super) struct Conflict {
    pub earlier: Witness,
    pub later: Witness,
}

impl Accessor {
    fn witnesses(&self, lane: usize) -> impl Iterator<Item = Witness> {
        let first = self.owners.as_ref().map(|owners| owners.thread(lane));
        let second = self.copy.map(|bit| first.map(|first| first | bit));
        let threads = std::iter::once(first).chain(second);
        threads.map(move |thread| Witness {
            op: self.op,
            lane: lane as u32,
            thread,
        })
    }
}

/// The bytes in a word. An element is aligned and no larger, so it lies in one.
const WORD: u64 = 8;

/// The word that has an element, and a bit for each of the word's bytes that it takes.
fn place(bytes: Range<u64>) -> (u64, u8) {
    let size = (bytes.end - bytes.start).min(WORD);
    let mask = ((1_u32 << size) - 1) << (bytes.start % WORD);
    (bytes.start / WORD, mask as u8)
}

#[derive(Clone, Default)]
pub(super) struct AccessLog {
    /// For each allocation, a range that includes all the bytes that were accessed.
    hulls: SmallVec<[(Option<AllocationId>, Range<u64>); 4]>,
    unsorted: Vec<(Arc<Accessor>, Footprint)>,
    /// For each element of a word, up to two threads. One of them is not any given thread.
    by_word: FxHashMap<u64, SmallVec<[(u8, Witness); 2]>>,
}

impl AccessLog {
    /// A loop that reads the same few addresses for ever must not fill the memory.
    const MAX_UNSORTED: usize = 1 << 14;

    pub fn clear(&mut self) {
        self.hulls.clear();
        self.unsorted.clear();
        // Clearing a table takes as long as it has ever been large.
        if !self.by_word.is_empty() {
            self.by_word = FxHashMap::default();
        }
    }

    pub fn add(&mut self, accessor: &Arc<Accessor>, footprint: Footprint) {
        for (allocation, bytes) in footprint.runs() {
            match self
                .hulls
                .iter_mut()
                .find(|(known, _)| *known == allocation)
            {
                Some((_, hull)) => *hull = hull.start.min(bytes.start)..hull.end.max(bytes.end),
                None => self.hulls.push((allocation, bytes)),
            }
        }
        self.unsorted.push((accessor.clone(), footprint));
        if self.unsorted.len() == Self::MAX_UNSORTED {
            self.sort();
        }
    }

    fn is_near(&self, footprint: &Footprint) -> bool {
        let meets_a_hull = |bytes: Range<u64>| {
            let mut hulls = self.hulls.iter();
            hulls.any(|(_, hull)| hull.start < bytes.end && bytes.start < hull.end)
        };
        !self.hulls.is_empty() && footprint.runs().any(|(_, bytes)| meets_a_hull(bytes))
    }

    fn sort(&mut self) {
        for (accessor, footprint) in self.unsorted.drain(..) {
            for (lane, bytes) in footprint.lanes() {
                let (word, mask) = place(bytes);
                let known = self.by_word.entry(word).or_default();
                for witness in accessor.witnesses(lane) {
                    known.retain(|(bytes, old)| (*bytes, old.thread) != (mask, witness.thread));
                    if known.iter().filter(|(bytes, _)| *bytes == mask).count() < 2 {
                        known.push((mask, witness));
                    }
                }
            }
        }
    }

    /// A conflict for each lane of the access whose bytes another thread has accessed.
    pub fn conflicts_with(&mut self, accessor: &Accessor, footprint: &Footprint) -> Vec<Conflict> {
        if !self.is_near(footprint) {
            return Vec::new();
        }
        self.sort();
        let conflict_of_lane = |(lane, bytes)| {
            let (word, mask) = place(bytes);
            let known = self.by_word.get(&word)?;
            accessor.witnesses(lane).find_map(|later| {
                let mut overlapping = known.iter().filter(|(bytes, _)| bytes & mask != 0);
                let may_differ = |old: &Witness| old.thread != later.thread || old.thread.is_none();
                let &(_, earlier) = overlapping.find(|(_, old)| may_differ(old))?;
                Some(Conflict { earlier, later })
            })
        };
        footprint.lanes().filter_map(conflict_of_lane).collect()
    }
}
