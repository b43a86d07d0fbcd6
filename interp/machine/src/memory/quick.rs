//! The block tier's accesses: live, unwatched, in bounds and aligned, or else they decline with
//! nothing changed.

use mliri_semantics::Word;

use super::{Allocation, Memory};
use crate::allocation::bytes::word_of;
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::{AllocationId, Pointer, provenance};

/// The bits of a pointer's `meta` that equal the id of its allocation, if it is defined.
const ID_BITS: u64 = provenance::ALLOCATION | provenance::NOT_DEFINED;
/// The bits of a pointer's `meta` that must equal an allocation's key. So a pointer with a tag
/// matches none.
pub(super) const KEY_BITS: u64 = ID_BITS | provenance::TAG;

/// `delta` and then `offset` bytes past `base`. All three addresses must lie in the allocation.
#[derive(Clone, Copy)]
pub struct Address {
    pub base: Word,
    pub delta: i64,
    pub offset: u32,
    /// The alignment less one.
    pub misaligned: u8,
}

impl Address {
    /// One whose provenance is checked apart.
    #[inline(always)]
    pub fn of(bits: u64, misaligned: u8) -> Self {
        Self {
            base: Word::defined(bits),
            delta: 0,
            offset: 0,
            misaligned,
        }
    }

    /// That of a pointer, for an access that needs no alignment.
    #[inline(always)]
    pub(super) fn unaligned(pointer: Pointer) -> Self {
        Self {
            base: pointer.0,
            ..Self::of(0, 0)
        }
    }

    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.base
            .bits
            .wrapping_add_signed(self.delta)
            .wrapping_add(self.offset.into())
    }

    /// The offset in the allocation, which is yet to be checked against its end.
    #[inline(always)]
    pub(super) fn position_in(self, entry: &Allocation) -> Attempt<usize> {
        self.position_within(entry.extent.base, entry.bytes.len())
    }

    #[inline(always)]
    pub(super) fn position_within(self, base: u64, len: usize) -> Attempt<usize> {
        let from = self.base.bits.wrapping_sub(base) as usize;
        let start = from.wrapping_add_signed(self.delta as isize);
        let at = start.wrapping_add(self.offset as usize);
        let is_aligned = base.wrapping_add(at as u64) as u8 & self.misaligned == 0;
        decline_unless(from <= len && start <= len && is_aligned)?;
        Ok(at)
    }
}

impl Memory {
    #[inline(always)]
    pub(super) fn readable(&self, address: Address) -> Attempt<(&Allocation, usize)> {
        let entry = self
            .table
            .get(AllocationId(address.base.meta).index())
            .ok_or(Declined)?;
        decline_unless(entry.read_key == address.base.meta & self.key_bits)?;
        Ok((entry, address.position_in(entry)?))
    }

    #[inline(always)]
    pub(super) fn writable(&mut self, address: Address) -> Attempt<(&mut Allocation, usize)> {
        let entry = self
            .table
            .get_mut(AllocationId(address.base.meta).index())
            .ok_or(Declined)?;
        decline_unless(entry.write_key == address.base.meta & self.key_bits)?;
        let at = address.position_in(entry)?;
        Ok((entry, at))
    }

    /// Whether the addresses lie in the base's allocation or at its end, watched or not.
    #[inline(always)]
    pub fn contains(&self, address: Address) -> bool {
        let entry = self.table.get(AllocationId(address.base.meta).index());
        entry.is_some_and(|entry| {
            entry.id.0 == address.base.meta & ID_BITS
                && address
                    .position_in(entry)
                    .is_ok_and(|at| at <= entry.bytes.len())
        })
    }

    /// Whether the pointer's allocation has this many bytes from its address on.
    #[inline(always)]
    pub fn reaches(&self, base: Word, size: u64) -> bool {
        u32::try_from(size).is_ok_and(|offset| {
            self.contains(Address {
                base,
                delta: 0,
                offset,
                misaligned: 0,
            })
        })
    }

    /// A number of `N` bytes, with its undef bits.
    #[inline(always)]
    pub(crate) fn quick_load<const N: usize>(&self, address: Address) -> Attempt<Word> {
        let (entry, at) = self.readable(address)?;
        entry.quick_load::<N>(at)
    }

    #[inline(always)]
    pub(crate) fn quick_load_pointer(&self, address: Address) -> Attempt<Word> {
        let (entry, at) = self.readable(address)?;
        entry.quick_load_pointer(at)
    }

    #[inline(always)]
    pub(crate) fn quick_store<const N: usize>(&mut self, address: Address, bits: u64) -> Attempt {
        let (entry, at) = self.writable(address)?;
        entry.quick_store::<N>(at, bits)
    }

    /// The pointer is defined.
    #[inline(always)]
    pub(crate) fn quick_store_pointer(&mut self, address: Address, word: Word) -> Attempt {
        let (entry, at) = self.writable(address)?;
        entry.quick_forget_type::<8>(at);
        entry.quick_store_pointer(at, word)
    }

    /// Lanes of `N` bytes that are all defined.
    #[inline(always)]
    pub(crate) fn quick_lanes<const N: usize>(
        &self,
        address: Address,
        count: u8,
    ) -> Attempt<&[[u8; N]]> {
        let (entry, at) = self.readable(address)?;
        let range = at..at + N * usize::from(count);
        let bytes = entry.bytes.get(range.clone()).ok_or(Declined)?;
        // A mask that is absent is kept apart from this loop, whose length is then a constant.
        if let Some(mask) = entry.defined.get(range) {
            for lane in mask.as_chunks::<N>().0 {
                decline_unless(word_of(lane) == word_of(&[!0; N]))?;
            }
        }
        Ok(bytes.as_chunks().0)
    }

    /// Lanes of `N` bytes that the caller overwrites with defined data.
    #[inline(always)]
    pub(crate) fn quick_lanes_mut<const N: usize>(
        &mut self,
        address: Address,
        count: u8,
    ) -> Attempt<&mut [[u8; N]]> {
        let (entry, at) = self.writable(address)?;
        let range = at..at + N * usize::from(count);
        decline_unless(range.end <= entry.bytes.len())?;
        Ok(entry.overwrite(range).as_chunks_mut().0)
    }
}
