//! The block tier's accesses: live, unwatched, in bounds and aligned, or else `None` with nothing changed.

use mliri_semantics::Word;

use super::Memory;
use super::allocation::Allocation;
use crate::value::{AllocationId, provenance};

/// The bits of a pointer's `meta` that must equal an allocation's key.
pub(super) const KEY_BITS: u64 = provenance::ALLOCATION | provenance::FLAWED;

/// `delta` and then `offset` bytes past `base`. All three addresses must lie in the allocation.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub base: Word,
    pub delta: i64,
    pub offset: u32,
    /// The alignment less one.
    pub misaligned: u8,
}

impl Address {
    #[inline(always)]
    pub fn bits(self) -> u64 {
        self.base.bits.wrapping_add_signed(self.delta).wrapping_add(self.offset.into())
    }

    /// The offset in the allocation, which is yet to be checked against its end.
    #[inline(always)]
    fn position_in(self, entry: &Allocation) -> Option<usize> {
        let (len, from) = (entry.bytes.len(), self.base.bits.wrapping_sub(entry.extent.base) as usize);
        let start = from.wrapping_add_signed(self.delta as isize);
        let is_usable = from <= len && start <= len && self.bits() as u8 & self.misaligned == 0;
        is_usable.then(|| start + self.offset as usize)
    }
}

/// At most 8 bytes, as a little-endian number.
#[inline(always)]
pub(crate) fn word_of(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(word)
}

impl Memory {
    #[inline(always)]
    fn readable(&self, address: Address) -> Option<(&Allocation, usize)> {
        let entry = self.table.get(AllocationId(address.base.meta).index())?;
        (entry.read_key == address.base.meta & self.key_bits).then_some(())?;
        Some((entry, address.position_in(entry)?))
    }

    #[inline(always)]
    fn writable(&mut self, address: Address) -> Option<(&mut Allocation, usize)> {
        let entry = self.table.get_mut(AllocationId(address.base.meta).index())?;
        (entry.write_key == address.base.meta & self.key_bits).then_some(())?;
        let at = address.position_in(entry)?;
        Some((entry, at))
    }

    /// Whether the addresses lie in the base's allocation or at its end, watched or not.
    #[inline(always)]
    pub(crate) fn contains(&self, address: Address) -> bool {
        let entry = self.table.get(AllocationId(address.base.meta).index());
        entry.is_some_and(|entry| {
            entry.id.0 == address.base.meta & KEY_BITS
                && entry.id.0 != 0
                && address.position_in(entry).is_some_and(|at| at <= entry.bytes.len())
        })
    }

    /// Whether the pointer's allocation has this many bytes from its address on.
    #[inline]
    pub(crate) fn reaches(&self, base: Word, size: u64) -> bool {
        u32::try_from(size).is_ok_and(|offset| self.contains(Address { base, delta: 0, offset, misaligned: 0 }))
    }

    /// A number of `N` bytes, with its undef bits.
    #[inline(always)]
    pub(crate) fn quick_load<const N: usize>(&self, address: Address) -> Option<Word> {
        let (entry, at) = self.readable(address)?;
        let bits = word_of(entry.bytes.get(at..at + N)?);
        let Some(defined) = entry.defined.get(at..at + N) else { return Some(Word::defined(bits)) };
        let meta = word_of(defined) ^ word_of(&[!0; N]);
        (bits & meta == 0).then_some(Word { bits, meta })
    }

    #[inline(always)]
    pub(crate) fn quick_load_pointer(&self, address: Address) -> Option<Word> {
        let (entry, at) = self.readable(address)?;
        let bits = word_of(entry.bytes.get(at..at + 8)?);
        // Any other write to these bytes would have cleared the provenance, so they are defined.
        match entry.provenance.get(at / 8) {
            Some(&meta) if meta != 0 && at.is_multiple_of(8) => Some(Word { bits, meta }),
            _ => (bits == 0 && entry.defined.get(at..at + 8).is_none_or(|defined| word_of(defined) == !0))
                .then_some(Word::defined(0)),
        }
    }

    #[inline(always)]
    pub(crate) fn quick_store<const N: usize>(&mut self, address: Address, bits: u64) -> Option<()> {
        let (entry, at) = self.writable(address)?;
        entry.bytes.get_mut(at..at + N)?.copy_from_slice(&bits.to_le_bytes()[..N]);
        if let Some(defined) = entry.defined.get_mut(at..at + N) {
            defined.copy_from_slice(&[!0; N]);
        }
        if let Some(words) = entry.provenance.get_mut(at / 8..(at + N).div_ceil(8)) {
            words.first_mut().into_iter().for_each(|word| *word = 0);
            words.last_mut().into_iter().for_each(|word| *word = 0);
        }
        Some(())
    }

    /// The pointer is defined.
    #[inline(always)]
    pub(crate) fn quick_store_pointer(&mut self, address: Address, word: Word) -> Option<()> {
        if word.meta & provenance::ALLOCATION == 0 {
            return self.quick_store::<8>(address, word.bits);
        }
        let (entry, at) = self.writable(address)?;
        let bytes = entry.bytes.get_mut(at..at + 8).filter(|_| at.is_multiple_of(8))?;
        *entry.provenance.get_mut(at / 8)? = word.meta;
        bytes.copy_from_slice(&word.bits.to_le_bytes());
        if let Some(defined) = entry.defined.get_mut(at..at + 8) {
            defined.copy_from_slice(&[!0; 8]);
        }
        Some(())
    }

    /// Bytes that are all defined.
    #[inline(always)]
    pub(crate) fn quick_bytes(&self, address: Address, len: usize) -> Option<&[u8]> {
        let (entry, at) = self.readable(address)?;
        let is_defined = |defined: &[u8]| defined.iter().fold(!0, |all, byte| all & byte) == !0;
        entry.bytes.get(at..at + len).filter(|_| entry.defined.get(at..at + len).is_none_or(is_defined))
    }

    /// Bytes that the caller overwrites with defined data.
    #[inline(always)]
    pub(crate) fn quick_bytes_mut(&mut self, address: Address, len: usize) -> Option<&mut [u8]> {
        let (entry, at) = self.writable(address)?;
        (at + len <= entry.bytes.len()).then(|| entry.overwrite(at..at + len))
    }
}
