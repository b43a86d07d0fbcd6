//! Whole allocations that take the quick path, for a loop nest that runs as lanes.

use std::ops::Range;

use super::Memory;
use crate::allocation::Action;
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::AllocationId;

/// All of an allocation that no check wants to hear of.
pub(crate) struct Span<'a> {
    /// The address of the first byte.
    base: u64,
    pub bytes: &'a [u8],
    /// A mask beside `bytes`. It is empty while every bit is defined.
    pub defined: &'a [u8],
    provenance: &'a [u64],
    types: &'a [u16],
}

impl Span<'_> {
    /// It declines for addresses so high that sums of them could overflow.
    pub fn addresses(&self) -> Attempt<Range<i64>> {
        decline_unless(self.base < 1 << 58)?;
        Ok(self.base as i64..self.base as i64 + self.bytes.len() as i64)
    }

    /// Whether storing the bytes that are there would change nothing.
    pub fn has_only_numbers(&self, offsets: &Range<usize>) -> bool {
        let words = self
            .provenance
            .get(offsets.start / 8..offsets.end.div_ceil(8));
        let types = self.types.get(offsets.clone());
        words.is_none_or(|words| words.iter().all(|&word| word == 0))
            && types.is_none_or(|types| types.iter().all(|&tag| tag == 0))
    }
}

impl Memory {
    /// The allocation of a pointer with this `meta`, if such accesses to it take the quick path.
    pub(crate) fn quick_span(&self, meta: u64, action: Action) -> Attempt<Span<'_>> {
        let entry = self.table.get(AllocationId(meta).index()).ok_or(Declined)?;
        let key = if action.writes() {
            entry.write_key
        } else {
            entry.read_key
        };
        decline_unless(key == meta & self.key_bits)?;
        Ok(Span {
            base: entry.extent.base,
            bytes: &entry.bytes,
            defined: &entry.defined,
            provenance: &entry.provenance,
            types: &entry.types,
        })
    }

    /// Replaces some bytes of a span that may be written. They become defined, unless a mask is
    /// given, which only a span with a mask can take.
    pub(crate) fn overwrite_span(
        &mut self,
        meta: u64,
        address: u64,
        bytes: &[u8],
        defined: Option<&[u8]>,
    ) {
        let entry = &mut self.table[AllocationId(meta).index()];
        let start = (address - entry.extent.base) as usize;
        entry
            .overwrite(start..start + bytes.len())
            .copy_from_slice(bytes);
        if let Some(defined) = defined {
            entry.defined[start..][..defined.len()].copy_from_slice(defined);
        }
    }
}
