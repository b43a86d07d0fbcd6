//! Addresses: handing them out, and finding the allocation at one.
//!
//! They only grow, so none is used twice and a list in order of allocation is sorted. Allocations
//! never touch, and each is aligned exactly as asked and no better, so that an access which assumes
//! more is caught.

use crate::stop::{Result, Stop};
use crate::value::AllocationId;

/// The addresses below this are for shared memory.
pub(crate) const SHARED_END: u64 = 1 << 28;

/// A range of addresses.
#[derive(Clone, Debug)]
pub(crate) struct Arena {
    next: u64,
    end: u64,
    gap: u64,
    /// Base addresses in ascending order. Freed allocations linger until they are half of the list.
    bases: Vec<(u64, AllocationId)>,
    freed: usize,
}

impl Arena {
    /// For address spaces whose pointers have fewer than 64 bits.
    pub fn narrow() -> Self {
        Self {
            next: SHARED_END,
            end: 1 << 32,
            gap: 16,
            bases: Vec::new(),
            freed: 0,
        }
    }

    pub fn wide() -> Self {
        Self {
            next: 0x10_0000_0000,
            end: 1 << 56,
            gap: 256,
            bases: Vec::new(),
            freed: 0,
        }
    }

    pub fn covers(&self, address: u64) -> bool {
        address < self.end
    }

    pub fn unused(&self) -> std::ops::Range<u64> {
        self.next..self.end
    }

    /// `align` is a power of two.
    #[inline]
    pub fn reserve(&mut self, size: u64, align: u64, id: AllocationId) -> Result<u64> {
        let exhausted = || {
            Stop::limit(format!(
                "no addresses are left for {size} more bytes of memory"
            ))
        };
        let base = self.advance(size, align).ok_or_else(exhausted)?;
        self.bases.push((base, id));
        Ok(base)
    }

    /// The base of the next free range.
    #[inline]
    pub fn advance(&mut self, size: u64, align: u64) -> Option<u64> {
        let base = (self.next + self.gap).saturating_add(align - 1) & !(align - 1) | align;
        self.next = base.checked_add(size).filter(|&end| end <= self.end)?;
        Some(base)
    }

    #[inline]
    pub fn release(&mut self, id: AllocationId, is_live: impl Fn(AllocationId) -> bool) {
        if self.bases.last().is_some_and(|&(_, last)| last == id) {
            self.bases.pop();
            return;
        }
        self.freed += 1;
        if self.freed > self.bases.len() / 2 {
            self.bases.retain(|&(_, id)| is_live(id));
            self.freed = 0;
        }
    }

    /// The only allocation that may be at this address. It may have been freed.
    pub fn candidate(&self, address: u64) -> Option<AllocationId> {
        let after = self.bases.partition_point(|&(base, _)| base <= address);
        Some(self.bases[after.checked_sub(1)?].1)
    }
}
