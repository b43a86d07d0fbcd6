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

#[inline(always)]
fn word_of<const N: usize>(bytes: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..N].copy_from_slice(bytes);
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
        let bits = word_of::<N>(entry.bytes.get(at..at + N)?);
        let Some(defined) = entry.defined.get(at..at + N) else { return Some(Word::defined(bits)) };
        let meta = word_of::<N>(defined) ^ word_of::<N>(&[!0; N]);
        (bits & meta == 0).then_some(Word { bits, meta })
    }

    #[inline(always)]
    pub(crate) fn quick_load_pointer(&self, address: Address) -> Option<Word> {
        let (entry, at) = self.readable(address)?;
        let bits = word_of::<8>(entry.bytes.get(at..at + 8)?);
        // Any other write to these bytes would have cleared the provenance, so they are defined.
        match entry.provenance.get(at / 8) {
            Some(&meta) if meta != 0 && at.is_multiple_of(8) => Some(Word { bits, meta }),
            _ => (bits == 0 && entry.is_defined(&(at..at + 8))).then_some(Word::defined(0)),
        }
    }

    #[inline(always)]
    pub(crate) fn quick_store<const N: usize>(&mut self, address: Address, word: Word) -> Option<()> {
        let (entry, at) = self.writable(address).filter(|_| word.is_defined())?;
        entry.bytes.get_mut(at..at + N)?.copy_from_slice(&word.bits.to_le_bytes()[..N]);
        if let Some(defined) = entry.defined.get_mut(at..at + N) {
            defined.copy_from_slice(&[!0; N]);
        }
        if let Some(last) = entry.provenance.get_mut((at + N - 1) / 8) {
            *last = 0;
            entry.provenance[at / 8] = 0;
        }
        Some(())
    }

    #[inline(always)]
    pub(crate) fn quick_store_pointer(&mut self, address: Address, word: Word) -> Option<()> {
        if word.meta & KEY_BITS == 0 {
            return self.quick_store::<8>(address, Word::defined(word.bits));
        }
        let (entry, at) = self.writable(address).filter(|_| word.meta & provenance::FLAWED == 0)?;
        let bytes = entry.bytes.get_mut(at..at + 8).filter(|_| at.is_multiple_of(8))?;
        *entry.provenance.get_mut(at / 8)? = word.meta;
        bytes.copy_from_slice(&word.bits.to_le_bytes());
        if let Some(defined) = entry.defined.get_mut(at..at + 8) {
            defined.copy_from_slice(&[!0; 8]);
        }
        Some(())
    }

    /// Defined lanes of `N` bytes each.
    #[inline(always)]
    pub(crate) fn quick_load_lanes<const N: usize>(&self, address: Address, lanes: &mut [Word]) -> Option<()> {
        let (entry, at) = self.readable(address)?;
        let range = at..at + N * lanes.len();
        let bytes = entry.bytes.get(range.clone()).filter(|_| entry.is_defined(&range))?;
        lanes
            .iter_mut()
            .zip(bytes.chunks_exact(N))
            .for_each(|(lane, bytes)| *lane = Word::defined(word_of::<N>(bytes)));
        Some(())
    }

    #[inline(always)]
    pub(crate) fn quick_store_lanes<const N: usize>(&mut self, address: Address, lanes: &[Word]) -> Option<()> {
        let (entry, at) = self.writable(address)?;
        let range = at..at + N * lanes.len();
        (range.end <= entry.bytes.len() && lanes.iter().fold(0, |flaws, lane| flaws | lane.meta) == 0).then_some(())?;
        let targets = entry.overwrite(range).chunks_exact_mut(N);
        targets.zip(lanes).for_each(|(bytes, lane)| bytes.copy_from_slice(&lane.bits.to_le_bytes()[..N]));
        Some(())
    }
}
