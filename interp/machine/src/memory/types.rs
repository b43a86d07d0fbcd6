//! The types that stores declare for the bytes that they write, as under LLVM's type-based alias
//! analysis.
//!
//! An allocation that such a store has touched has a plane with the last writer's type for each
//! byte. Any other write makes its bytes untyped. Memory knows nothing of what the types are: a
//! dialect judges each pair of a reader's and a writer's once, and the fast paths admit the pairs
//! that it has allowed.

use std::ops::Range;

use mliri_semantics::Word;

use super::{Address, Allocation, Memory};
use crate::allocation::bytes::chunk;
use crate::host::zeroed;
use crate::stop::{Attempt, Result, decline_unless};
use crate::value::Pointer;

/// A dialect's number for the type that an access declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeTag(pub u16);

impl TypeTag {
    /// That of an access which declares nothing. It is compatible with every other.
    pub const UNTYPED: Self = Self(0);
}

/// For each reader's tag, whether it may read what each writer's has written.
#[derive(Clone, Default)]
pub(super) struct Compatibility(Vec<Vec<bool>>);

impl Compatibility {
    #[inline(always)]
    fn is_known(&self, reader: TypeTag, writer: u16) -> bool {
        let is_allowed = || {
            let writers = self.0.get(usize::from(reader.0));
            writers.and_then(|writers| writers.get(usize::from(writer))) == Some(&true)
        };
        writer == TypeTag::UNTYPED.0 || is_allowed()
    }

    /// The first type among these that is not known to be compatible.
    #[inline]
    pub fn first_doubt(&self, reader: TypeTag, writers: &[u16]) -> Option<TypeTag> {
        let is_doubtful = |writer: &u16| *writer != reader.0 && !self.is_known(reader, *writer);
        writers.iter().copied().find(is_doubtful).map(TypeTag)
    }

    /// Admits a read of `N` bytes that one type has written.
    #[inline(always)]
    pub fn admit<const N: usize>(&self, entry: &Allocation, at: usize, reader: TypeTag) -> Attempt {
        let Some(writers) = chunk::<N, _>(&entry.types, at) else {
            return Ok(());
        };
        if *writers == [reader.0; N] {
            return Ok(());
        }
        let writer = writers[0];
        decline_unless(*writers == [writer; N] && self.is_known(reader, writer))
    }
}

impl Allocation {
    /// Gives it a plane of types, if it has none.
    #[inline]
    pub(super) fn prepare_types(&mut self) -> Result<()> {
        if self.types.is_empty() {
            let size = self.bytes.len();
            if size <= self.types.capacity() {
                self.types.resize(size, TypeTag::UNTYPED.0);
            } else {
                self.types = zeroed(size)?;
            }
        }
        Ok(())
    }

    /// Takes the types of some bytes from a copy of this allocation.
    pub(super) fn copy_types(&mut self, copy: &Self, range: Range<usize>) -> Result<()> {
        if let Some(types) = copy.types.get(range.clone()) {
            self.prepare_types()?;
            self.types[range].copy_from_slice(types);
        }
        Ok(())
    }
}

impl Memory {
    /// The allocation and the offsets of some bytes, if they are all in it.
    fn bytes_at(&mut self, pointer: Pointer, size: u64) -> Option<(usize, Range<usize>)> {
        let entry = self.resolve(pointer).allocation();
        let entry = self.entry(entry?)?;
        let start = pointer.address().checked_sub(entry.extent.base)? as usize;
        let end = start.checked_add(size as usize)?;
        (end <= entry.bytes.len()).then_some((entry.id.index(), start..end))
    }

    /// A type that some of these bytes were last written as, and that `reader` has not been allowed
    /// to read.
    pub fn doubtful_type(
        &mut self,
        pointer: Pointer,
        size: u64,
        reader: TypeTag,
    ) -> Option<TypeTag> {
        let (index, range) = self.bytes_at(pointer, size)?;
        let writers = self.table[index].types.get(range)?;
        self.compatibility.first_doubt(reader, writers)
    }

    pub fn allow_types(&mut self, reader: TypeTag, writer: TypeTag) {
        let [reader, writer] = [reader, writer].map(|tag| usize::from(tag.0));
        let readers = &mut self.compatibility.0;
        readers.resize(readers.len().max(reader + 1), Vec::new());
        let writers = &mut readers[reader];
        writers.resize(writers.len().max(writer + 1), false);
        writers[writer] = true;
    }

    /// Says that these bytes have just been written as this type.
    pub fn set_type(&mut self, pointer: Pointer, size: u64, writer: TypeTag) -> Result<()> {
        if let Some((index, range)) = self.bytes_at(pointer, size) {
            let entry = &mut self.table[index];
            entry.prepare_types()?;
            entry.types[range].fill(writer.0);
        }
        Ok(())
    }

    /// As [`Self::quick_load`].
    #[inline(always)]
    pub(crate) fn typed_load<const N: usize>(
        &self,
        address: Address,
        tag: TypeTag,
    ) -> Attempt<Word> {
        let (entry, at) = self.readable(address)?;
        self.compatibility.admit::<N>(entry, at, tag)?;
        entry.quick_load::<N>(at)
    }

    #[inline(always)]
    pub(crate) fn typed_load_pointer(&self, address: Address, tag: TypeTag) -> Attempt<Word> {
        let (entry, at) = self.readable(address)?;
        self.compatibility.admit::<8>(entry, at, tag)?;
        entry.quick_load_pointer(at)
    }

    /// As [`Self::quick_store`]. It declines unless the allocation has a plane of types.
    #[inline(always)]
    pub(crate) fn typed_store<const N: usize>(
        &mut self,
        address: Address,
        bits: u64,
        tag: TypeTag,
    ) -> Attempt {
        let (entry, at) = self.writable(address)?;
        entry.quick_set_type::<N>(at, tag.0)?;
        entry.quick_store_bits::<N>(at, bits)
    }

    /// The pointer is defined.
    #[inline(always)]
    pub(crate) fn typed_store_pointer(
        &mut self,
        address: Address,
        word: Word,
        tag: TypeTag,
    ) -> Attempt {
        let (entry, at) = self.writable(address)?;
        entry.quick_set_type::<8>(at, tag.0)?;
        entry.quick_store_pointer(at, word)
    }

    /// As [`Self::quick_lanes`].
    #[inline(always)]
    pub(crate) fn typed_lanes<const N: usize>(
        &self,
        address: Address,
        count: u8,
        tag: TypeTag,
    ) -> Attempt<&[[u8; N]]> {
        let (entry, at) = self.readable(address)?;
        for lane in 0..usize::from(count) {
            self.compatibility.admit::<N>(entry, at + N * lane, tag)?;
        }
        self.quick_lanes(address, count)
    }

    /// As [`Self::quick_lanes_mut`].
    #[inline(always)]
    pub(crate) fn typed_lanes_mut<const N: usize>(
        &mut self,
        address: Address,
        count: u8,
        tag: TypeTag,
    ) -> Attempt<&mut [[u8; N]]> {
        let (entry, at) = self.writable(address)?;
        let range = at..at + N * usize::from(count);
        decline_unless(range.end <= entry.bytes.len())?;
        entry.prepare_types()?;
        entry.overwrite(range.clone());
        entry.types[range.clone()].fill(tag.0);
        Ok(entry.bytes[range].as_chunks_mut().0)
    }
}
