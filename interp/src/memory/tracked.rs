//! What the race detector and the grid need of memory.

use std::ops::Range;

use mliri_ir::OpId;
use mliri_semantics::Word;

use super::allocation::Allocation;
use super::quick::KEY_BITS;
use super::{Address, Memory};
use crate::concurrency::Detector;
use crate::stop::Result;
use crate::value::{AllocationId, Pointer};

impl Memory {
    /// The allocation and offset of an access that is in order, if the race detector is the only one to watch.
    #[inline(always)]
    fn trackable(
        &mut self,
        address: Address,
        size: usize,
        writes: bool,
    ) -> Option<(&mut Allocation, usize, &mut Detector)> {
        let entry = self.table.get_mut(AllocationId(address.base.meta).index())?;
        let key = if writes { entry.write_key } else { entry.read_key };
        (key == address.base.meta & KEY_BITS && self.watchers.everywhere == 1 && self.races.is_on()).then_some(())?;
        let at = address.position_in(entry).filter(|at| at + size <= entry.bytes.len())?;
        Some((entry, at, &mut self.races))
    }

    /// As [`Self::quick_load`], where the race detector has an answer at once. So is the next.
    #[inline(always)]
    pub(crate) fn tracked_load<const N: usize>(&mut self, address: Address, op: OpId) -> Option<Word> {
        let (entry, at, races) = self.trackable(address, N, false)?;
        races.check_at_once::<N>(entry.id, at, false, op)?;
        entry.quick_load::<N>(at)
    }

    #[inline(always)]
    pub(crate) fn tracked_store<const N: usize>(&mut self, address: Address, bits: u64, op: OpId) -> Option<()> {
        let (entry, at, races) = self.trackable(address, N, true)?;
        races.check_at_once::<N>(entry.id, at, true, op)?;
        entry.quick_store::<N>(at, bits)
    }

    /// Makes any quick access while the race detector is on, if it plainly races with nothing. It may record the access
    /// although `access` declines.
    #[inline(always)]
    pub(crate) fn tracked<T>(
        &mut self,
        address: Address,
        size: usize,
        writes: bool,
        access: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let op = self.op;
        let (entry, at, races) = self.trackable(address, size, writes)?;
        let is_exempt = entry.constant || races.is_private(&entry.extent);
        (is_exempt || races.check_quickly(entry.id, at..at + size, writes, op).is_some()).then_some(())?;
        self.key_bits = KEY_BITS;
        let result = access(self);
        self.key_bits = 0;
        result
    }

    /// [`Self::load_word`] of 32 bits at any alignment, for a general function that mostly runs on the grid.
    #[inline(always)]
    pub(crate) fn load_tracked_word(&mut self, pointer: Pointer) -> Result<Word> {
        let address = Address { base: pointer.0, delta: 0, offset: 0, misaligned: 0 };
        let quick = self.tracked(address, 4, false, |memory| memory.quick_load::<4>(address));
        quick.map_or_else(|| self.load_word(pointer, 32, 1), Ok)
    }

    #[inline(always)]
    pub(crate) fn store_tracked_word(&mut self, pointer: Pointer, word: Word) -> Result<()> {
        let address = Address { base: pointer.0, delta: 0, offset: 0, misaligned: 0 };
        let store = |memory: &mut Self| memory.quick_store::<4>(address, word.bits);
        let quick = word.is_defined().then(|| self.tracked(address, 4, true, store)).flatten();
        quick.map_or_else(|| self.store_word(pointer, 32, 1, word), Ok)
    }

    pub(crate) fn is_live(&self, id: AllocationId) -> bool {
        self.entry(id).is_some()
    }

    /// What counts against the limit.
    pub(crate) fn used(&self) -> u64 {
        self.used
    }

    /// Changes when memory other than shared memory is allocated or freed, or a promise is watched. `None` while any
    /// watcher is there.
    pub(crate) fn fingerprint(&self) -> Option<[u64; 4]> {
        Some([self.wide.unused().start, self.narrow.unused().start, self.used, self.watchers.fingerprint()?])
    }

    /// Takes bytes from the same allocation in a copy of this memory.
    pub(crate) fn adopt(&mut self, id: AllocationId, range: Range<usize>, copy: &Self) {
        let (own, source) = (&mut self.table[id.index()], &copy.table[id.index()]);
        if let Err(stop) = own.copy_from(range.start, source, range) {
            self.make_unavailable(id, stop);
        }
    }
}
