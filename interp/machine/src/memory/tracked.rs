//! What the race detector and the grid need of memory.

use std::ops::Range;

use mliri_ir::OpId;
use mliri_semantics::Word;

use super::quick::KEY_BITS;
use super::{Address, Memory};
use crate::allocation::{Action, Allocation, Kind};
use crate::checks::atomicity::Atomic;
use crate::checks::races::RaceDetector;
use crate::checks::races::sync_log::Updates;
use crate::stop::{Result, require};
use crate::value::{AllocationId, Pointer};

/// See [`Memory::fingerprint`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint {
    next_wide_address: u64,
    next_narrow_address: u64,
    used: u64,
    watchers: u64,
}

/// One allocation, as the threads of a block in lockstep access defined numbers in it. Each thread
/// is given by its number in the block, and has its own offset.
pub struct BlockAccess<'m> {
    entry: &'m mut Allocation,
    /// Absent for memory on which threads cannot race.
    races: Option<&'m mut RaceDetector>,
    op: OpId,
}

impl BlockAccess<'_> {
    /// What gives the offset of an access of `size` bytes that is in order.
    #[inline(always)]
    pub fn locator(&self, size: usize) -> impl Fn(Address) -> Option<u64> + use<> {
        let base = self.entry.extent.base;
        let len = self.entry.bytes.len();
        move |address| {
            address
                .position_within(base, len)
                .filter(|at| at + size <= len)
                .map(|at| at as u64)
        }
    }

    /// How many threads come before one that may race.
    fn check<const N: usize, const WRITES: bool>(
        &mut self,
        threads: &[u16],
        offsets: &[u64],
    ) -> usize {
        let Some(races) = &mut self.races else {
            return threads.len();
        };
        races.check_together::<N, WRITES>(
            (self.entry.id, self.entry.extent.size),
            (threads, offsets),
            self.op,
        )
    }

    /// Replaces each offset by the number there. A single offset is that of all threads.
    pub fn load<const N: usize>(&mut self, threads: &[u16], offsets: &mut [u64]) -> Option<()> {
        let is_ordered = match *offsets {
            // Of many threads that read one location, the race detector keeps only the first and
            // the last.
            [offset] => {
                self.check::<N, false>(&[*threads.first()?, *threads.last()?], &[offset; 2]) == 2
            }
            _ => self.check::<N, false>(threads, offsets) == threads.len(),
        };
        is_ordered.then(|| load_each::<N>(self.entry, offsets))?
    }

    /// If it declines, the stores that the race detector has seen are made, since it judges a race
    /// by their bytes.
    pub fn store<const N: usize>(
        &mut self,
        threads: &[u16],
        offsets: &[u64],
        numbers: &[u64],
    ) -> Option<()> {
        let count = self.check::<N, true>(threads, offsets);
        store_each::<N>(self.entry, &offsets[..count], numbers).filter(|()| count == threads.len())
    }

    /// Each thread in turn replaces its number by the one in memory, and that by what `combine`
    /// makes of the two. If it declines, memory is as it was.
    pub fn update<const N: usize>(
        &mut self,
        (threads, offsets): (&[u16], &[u64]),
        numbers: &mut [u64],
        atomic: Atomic,
        combine: &dyn Fn(u64, u64) -> Option<u64>,
    ) -> Option<()> {
        let entry = &mut *self.entry;
        let op = self.op;
        let allocation = entry.id;
        let is_shared = entry.extent.kind == Kind::Shared;
        let updates = Updates {
            op,
            atomic,
            allocation,
            is_shared,
            width: N,
            threads: threads.into(),
            offsets: offsets.into(),
        };
        self.races
            .as_mut()?
            .update_together(updates, entry.extent.size, || {
                let update = |(&at, number): (&u64, &mut u64)| {
                    let old = entry
                        .quick_load::<N>(at as usize)
                        .filter(|word| word.is_defined())?
                        .bits;
                    entry
                        .quick_store::<N>(at as usize, combine(old, *number)?)
                        .map(|()| *number = old)
                };
                let done = offsets.iter().zip(&mut *numbers).map_while(update).count();
                if done < offsets.len() {
                    let made = offsets[..done].iter().zip(&numbers[..done]);
                    made.rev()
                        .try_for_each(|(&at, &old)| entry.quick_store::<N>(at as usize, old));
                }
                require(done == offsets.len())
            })
    }
}

#[inline(never)]
fn store_each<const N: usize>(
    entry: &mut Allocation,
    offsets: &[u64],
    numbers: &[u64],
) -> Option<()> {
    offsets
        .iter()
        .zip(numbers)
        .try_for_each(|(&at, &bits)| entry.quick_store::<N>(at as usize, bits))
}

/// As a parameter, the allocation is known not to change meanwhile.
#[inline(never)]
fn load_each<const N: usize>(entry: &Allocation, offsets: &mut [u64]) -> Option<()> {
    for offset in offsets {
        *offset = entry
            .quick_load::<N>(*offset as usize)
            .filter(|word| word.is_defined())?
            .bits;
    }
    Some(())
}

impl Memory {
    /// The allocation of a pointer, if the race detector is the only one to watch it.
    #[inline(always)]
    fn tracked_entry(
        &mut self,
        meta: u64,
        action: Action,
    ) -> Option<(&mut Allocation, &mut RaceDetector)> {
        let entry = self.table.get_mut(AllocationId(meta).index())?;
        let key = if action.writes() {
            entry.write_key
        } else {
            entry.read_key
        };
        (key == meta & KEY_BITS && self.watchers.everywhere == 1 && self.races.is_on())
            .then_some((entry, &mut self.races))
    }

    /// As [`Self::tracked_entry`], with the offset of an access that is in order.
    #[inline(always)]
    fn trackable(
        &mut self,
        address: Address,
        size: usize,
        action: Action,
    ) -> Option<(&mut Allocation, usize, &mut RaceDetector)> {
        let (entry, races) = self.tracked_entry(address.base.meta, action)?;
        let at = address
            .position_in(entry)
            .filter(|at| at + size <= entry.bytes.len())?;
        Some((entry, at, races))
    }

    /// As [`Self::quick_load`], where the race detector has an answer at once.
    #[inline(always)]
    pub(crate) fn tracked_load<const N: usize>(
        &mut self,
        address: Address,
        op: OpId,
    ) -> Option<Word> {
        let (entry, at, races) = self.trackable(address, N, Action::Read)?;
        let is_recorded = races
            .check_at_once::<N>(entry.id, at, Action::Read, op)
            .is_some();
        require(is_recorded || races.exempts(entry.constant, &entry.extent))?;
        entry.quick_load::<N>(at)
    }

    /// As [`Self::quick_store`], where the race detector has an answer at once.
    #[inline(always)]
    pub(crate) fn tracked_store<const N: usize>(
        &mut self,
        address: Address,
        bits: u64,
        op: OpId,
    ) -> Option<()> {
        let (entry, at, races) = self.trackable(address, N, Action::Write)?;
        let is_recorded = races
            .check_at_once::<N>(entry.id, at, Action::Write, op)
            .is_some();
        require(is_recorded || races.exempts(entry.constant, &entry.extent))?;
        entry.quick_store::<N>(at, bits)
    }

    /// Makes any quick access while the race detector is on, if it plainly races with nothing. It
    /// may record the access although `access` declines.
    #[inline(always)]
    pub fn tracked<T>(
        &mut self,
        address: Address,
        size: usize,
        action: Action,
        access: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let op = self.op;
        let (entry, at, races) = self.trackable(address, size, action)?;
        if !races.exempts(entry.constant, &entry.extent) {
            races.check_quickly(entry.id, at..at + size, action, op)?;
        }
        self.key_bits = KEY_BITS;
        let result = access(self);
        self.key_bits = 0;
        result
    }

    /// [`Self::load_word`] of 32 bits at any alignment, for a general function that mostly runs on
    /// the grid.
    #[inline(always)]
    pub fn load_tracked_word(&mut self, pointer: Pointer) -> Result<Word> {
        let address = Address {
            base: pointer.0,
            delta: 0,
            offset: 0,
            misaligned: 0,
        };
        let quick = self.tracked(address, 4, Action::Read, |memory| {
            memory.quick_load::<4>(address)
        });
        quick.map_or_else(|| self.load_word(pointer, 32, 1), Ok)
    }

    #[inline(always)]
    pub fn store_tracked_word(&mut self, pointer: Pointer, word: Word) -> Result<()> {
        let address = Address {
            base: pointer.0,
            delta: 0,
            offset: 0,
            misaligned: 0,
        };
        let store = |memory: &mut Self| memory.quick_store::<4>(address, word.bits);
        let quick = word
            .is_defined()
            .then(|| self.tracked(address, 4, Action::Write, store))
            .flatten();
        quick.map_or_else(|| self.store_word(pointer, 32, 1, word), Ok)
    }

    /// The allocation of the pointers with this `meta`.
    pub fn for_block(&mut self, meta: u64, action: Action, op: OpId) -> Option<BlockAccess<'_>> {
        let (entry, races) = self.tracked_entry(meta, action)?;
        Some(BlockAccess {
            races: Some(races).filter(|races| !races.exempts(entry.constant, &entry.extent)),
            entry,
            op,
        })
    }

    pub(crate) fn is_live(&self, id: AllocationId) -> bool {
        self.entry(id).is_some()
    }

    /// What counts against the limit.
    pub fn used(&self) -> u64 {
        self.used
    }

    /// Changes when memory other than shared memory is allocated or freed, or a promise is watched.
    /// `None` while any watcher is there.
    pub fn fingerprint(&self) -> Option<Fingerprint> {
        Some(Fingerprint {
            next_wide_address: self.wide.unused().start,
            next_narrow_address: self.narrow.unused().start,
            used: self.used,
            watchers: self.watchers.fingerprint()?,
        })
    }

    /// Takes bytes from the same allocation in a copy of this memory.
    pub fn adopt(&mut self, id: AllocationId, range: Range<usize>, copy: &Self) {
        let target = &mut self.table[id.index()];
        let source = &copy.table[id.index()];
        if let Err(stop) = target.copy_from(range.start, source, range) {
            self.make_unavailable(id, stop);
        }
    }

    /// Whether any live allocation has been accessed atomically.
    pub fn has_atomics(&self) -> bool {
        self.races.shadows.iter().any(|shadow| {
            shadow.has_atomics() && shadow.allocation().is_some_and(|id| self.is_live(id))
        })
    }
}
