//! The provenance of the pointers that an allocation holds.
//!
//! One of 64 bits at a multiple of 8 has a word of the plane `provenance`. Any other is
//! *irregular*, and has an entry in a map. An allocation that holds such a pointer is not written
//! by the quick path, which knows only the plane.

use std::ops::Range;

use super::{Allocation, ShadowState};
use crate::host::zeroed;
use crate::stop::Result;

/// The size of a pointer that has a word of the plane.
const REGULAR: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(crate) struct IrregularPointer {
    size: usize,
    pub meta: u64,
}

impl<S: ShadowState> Allocation<S> {
    /// The `meta` of the pointer of `size` bytes that was stored at `start`, if none of its bytes
    /// has been written since.
    pub(crate) fn pointer_at(&self, start: usize, size: usize) -> Option<u64> {
        if is_regular(start, size) {
            let meta = *self.provenance.get(start / REGULAR)?;
            return (meta != 0).then_some(meta);
        }
        let pointer = self.irregular_pointers.get(&start)?;
        (pointer.size == size).then_some(pointer.meta)
    }

    /// The bytes have just been written.
    pub(crate) fn record_pointer(&mut self, start: usize, size: usize, meta: u64) -> Result<()> {
        if is_regular(start, size) {
            self.provenance_mut()?[start / REGULAR] = meta;
        } else {
            let pointer = IrregularPointer { size, meta };
            self.irregular_pointers.insert(start, pointer);
            self.refresh_keys();
        }
        Ok(())
    }

    /// Forgets the pointers that have any of these bytes, of which there is at least one.
    #[inline]
    pub(super) fn forget_pointers(&mut self, range: &Range<usize>) {
        if !self.provenance.is_empty() {
            self.provenance[range.start / REGULAR..range.end.div_ceil(REGULAR)].fill(0);
        }
        if !self.irregular_pointers.is_empty() {
            self.forget_irregular_pointers(range);
        }
    }

    #[cold]
    fn forget_irregular_pointers(&mut self, range: &Range<usize>) {
        while let Some((&start, pointer)) = self.irregular_pointers.range(..range.end).next_back()
            && start + pointer.size > range.start
        {
            self.irregular_pointers.remove(&start);
        }
        self.refresh_keys();
    }

    fn provenance_mut(&mut self) -> Result<&mut [u64]> {
        if self.provenance.is_empty() {
            let words = self.bytes.len().div_ceil(REGULAR);
            if words <= self.provenance.capacity() {
                self.provenance.resize(words, 0);
            } else {
                self.provenance = zeroed(words)?;
            }
        }
        Ok(&mut self.provenance)
    }

    /// Records the pointers that lie wholly in `range` of the source, whose bytes have just been
    /// copied to `start`.
    pub(super) fn copy_pointers(
        &mut self,
        start: usize,
        source: &Self,
        range: &Range<usize>,
    ) -> Result<()> {
        let moved = |offset: usize| offset - range.start + start;
        let first_word = range.start.div_ceil(REGULAR);
        let words = source.provenance.get(first_word..range.end / REGULAR);
        if let Some(words) = words.filter(|words| words.iter().any(|&meta| meta != 0)) {
            let first = moved(first_word * REGULAR);
            if is_regular(first, REGULAR) {
                self.provenance_mut()?[first / REGULAR..][..words.len()].copy_from_slice(words);
            } else {
                for (index, &meta) in words.iter().enumerate().filter(|(_, meta)| **meta != 0) {
                    self.record_pointer(first + index * REGULAR, REGULAR, meta)?;
                }
            }
        }
        if !source.irregular_pointers.is_empty() {
            for (&offset, pointer) in source.irregular_pointers.range(range.clone()) {
                if offset + pointer.size <= range.end {
                    self.record_pointer(moved(offset), pointer.size, pointer.meta)?;
                }
            }
        }
        Ok(())
    }

    /// Where the pointers lie, in ascending order.
    pub(crate) fn pointer_offsets(&self) -> Vec<u64> {
        let words = self.provenance.iter().enumerate();
        let regular = words
            .filter(|(_, meta)| **meta != 0)
            .map(|(word, _)| word * REGULAR);
        let offsets = regular.chain(self.irregular_pointers.keys().copied());
        let mut offsets = Vec::from_iter(offsets.map(|offset| offset as u64));
        offsets.sort_unstable();
        offsets
    }

    /// The `meta` of each pointer, among some zeros.
    pub(crate) fn pointers_mut(&mut self) -> impl Iterator<Item = &mut u64> {
        let irregular = self.irregular_pointers.values_mut();
        let irregular = irregular.map(|pointer| &mut pointer.meta);
        self.provenance.iter_mut().chain(irregular)
    }
}

fn is_regular(start: usize, size: usize) -> bool {
    size == REGULAR && start.is_multiple_of(REGULAR)
}
