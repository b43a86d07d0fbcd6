//! Whole allocations that take the quick path, for a loop nest that runs as lanes.

use std::ops::Range;

use smallvec::SmallVec;

use super::types::Compatibility;
use super::{Memory, TypeTag};
use crate::allocation::Action;
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::AllocationId;

/// The types that a nest's accesses to one allocation declare.
#[derive(Clone, Default)]
pub(crate) struct DeclaredTypes {
    readers: SmallVec<[TypeTag; 2]>,
    /// That of all its stores, if it has any.
    writer: Option<TypeTag>,
}

impl DeclaredTypes {
    pub fn add_reader(&mut self, tag: TypeTag) {
        if !self.readers.contains(&tag) {
            self.readers.push(tag);
        }
    }

    /// It declines at a second type, since the nest does not track which bytes each has written.
    pub fn add_writer(&mut self, tag: TypeTag) -> Attempt {
        decline_unless(*self.writer.get_or_insert(tag) == tag)
    }

    pub fn writer(&self) -> TypeTag {
        self.writer.unwrap_or(TypeTag::UNTYPED)
    }
}

/// All of an allocation that no check wants to hear of.
pub(crate) struct Span<'a> {
    /// The address of the first byte.
    base: u64,
    pub bytes: &'a [u8],
    /// A mask beside `bytes`. It is empty while every bit is defined.
    pub defined: &'a [u8],
    provenance: &'a [u64],
    types: &'a [u16],
    compatibility: &'a Compatibility,
}

impl Span<'_> {
    /// It declines for addresses so high that sums of them could overflow.
    pub fn addresses(&self) -> Attempt<Range<i64>> {
        decline_unless(self.base < 1 << 58)?;
        Ok(self.base as i64..self.base as i64 + self.bytes.len() as i64)
    }

    /// Whether storing the bytes that are there, as this type, would change nothing.
    pub fn has_only_numbers(&self, offsets: &Range<usize>, tag: TypeTag) -> bool {
        let words = self
            .provenance
            .get(offsets.start / 8..offsets.end.div_ceil(8));
        let has_that_type = match self.types.get(offsets.clone()) {
            Some(types) => are_all(types, tag.0),
            None => tag == TypeTag::UNTYPED,
        };
        has_that_type && words.is_none_or(|words| are_all(words, 0))
    }

    /// Whether each reader is known to be allowed all of these bytes, and what the writer writes.
    pub fn admits(&self, offsets: &Range<usize>, declared: &DeclaredTypes) -> bool {
        let types = self.types.get(offsets.clone()).unwrap_or_default();
        declared.readers.iter().all(|&reader| {
            let allows = |writers: &[u16]| {
                are_all(writers, reader.0)
                    || self.compatibility.first_doubt(reader, writers).is_none()
            };
            allows(types) && allows(&[declared.writer().0])
        })
    }
}

/// It does not stop at the first that differs, so that the host can take many at a time.
fn are_all<T: Copy + Eq>(items: &[T], wanted: T) -> bool {
    items.iter().fold(true, |all, &item| all & (item == wanted))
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
            compatibility: &self.compatibility,
        })
    }

    /// To be called before [`Self::overwrite_span`] with a type.
    pub(crate) fn prepare_span_for(&mut self, meta: u64, tag: TypeTag) -> Attempt {
        if tag != TypeTag::UNTYPED {
            self.table[AllocationId(meta).index()].prepare_types()?;
        }
        Ok(())
    }

    /// Replaces some bytes of a span that may be written. They become defined, unless a mask is
    /// given, which only a span with a mask can take.
    pub(crate) fn overwrite_span(
        &mut self,
        meta: u64,
        address: u64,
        bytes: &[u8],
        defined: Option<&[u8]>,
        tag: TypeTag,
    ) {
        let entry = &mut self.table[AllocationId(meta).index()];
        let start = (address - entry.extent.base) as usize;
        entry
            .overwrite(start..start + bytes.len())
            .copy_from_slice(bytes);
        if tag != TypeTag::UNTYPED {
            entry.types[start..][..bytes.len()].fill(tag.0);
        }
        if let Some(defined) = defined {
            entry.defined[start..][..defined.len()].copy_from_slice(defined);
        }
    }
}
