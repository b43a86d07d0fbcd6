//! What the race detector and the grid need of memory.

use std::ops::Range;

use super::quick::KEY_BITS;
use super::{Address, Memory};
use crate::value::AllocationId;

impl Memory {
    /// Makes a quick access while the race detector is on, if it plainly races with nothing. It may record the access
    /// although `access` declines.
    #[inline(always)]
    pub(crate) fn tracked<T>(&mut self, address: Address, size: usize, writes: bool, access: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let entry = self.table.get(AllocationId(address.base.meta).index())?;
        let key = if writes { entry.write_key } else { entry.read_key };
        (key == address.base.meta & KEY_BITS && self.watchers.everywhere == 1 && self.races.is_on()).then_some(())?;
        let offset = address.position_in(entry).filter(|offset| offset + size <= entry.bytes.len())?;
        let is_recorded = self.races.check_quickly(entry.id, offset..offset + size, writes, self.op).is_some();
        (is_recorded || entry.constant || self.races.is_private(&entry.extent)).then_some(())?;
        self.key_bits = KEY_BITS;
        let result = access(self);
        self.key_bits = 0;
        result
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
