//! One allocation: its bytes, which of their bits are defined, and the provenance of the pointers
//! among them.
//!
//! `cold_path` here marks what is out of line and need not be rare, so that the plainest access
//! takes no jump.

pub(crate) mod addresses;
pub(crate) mod bytes;
mod pointers;
pub(crate) mod ranges;

use std::collections::BTreeMap;
use std::hint::cold_path;
use std::ops::Range;

use mliri_ir::OpId;
use mliri_semantics::{Cause, Poison, Word};

use crate::allocation::bytes::{bytes_of, chunk, chunk_mut, word_of};
use crate::allocation::pointers::IrregularPointer;
use crate::host::zeroed;
pub use crate::stop::Action;
use crate::stop::{Attempt, Declined, Result, Stop, decline_unless};
use crate::value::{AllocationId, NO_OP, provenance};

/// What made an allocation, which decides what may free it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    #[default]
    Stack,
    /// From `malloc` and its kin, or `memref.alloc`.
    Heap,
    /// From C++'s `operator new`.
    New,
    Global,
    /// Of one block of a grid.
    Shared,
    /// Of the matrix unit of one block. Only that unit's instructions reach it.
    TensorMemory,
    /// No bytes: the address of a function or block.
    Code,
    /// Owned by the caller of the entry point or by the runtime library; the program cannot free
    /// it.
    External,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Stack => "stack allocation",
            Self::Heap | Self::New => "heap allocation",
            Self::Global => "global",
            Self::Shared => "shared allocation",
            Self::TensorMemory => "tensor memory allocation",
            Self::Code => "function",
            Self::External => "buffer",
        }
    }
}

/// What is known of an allocation besides its contents. It outlives the allocation for a while.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extent {
    pub base: u64,
    pub size: u64,
    pub kind: Kind,
    /// The op that allocated it; for a global or function, its definition.
    pub origin: Option<OpId>,
}

impl Extent {
    /// Adds where the allocation came from.
    pub fn explain(&self, stop: Stop) -> Stop {
        let Some(origin) = self.origin else {
            return stop;
        };
        let verb = if matches!(self.kind, Kind::Global | Kind::Code) {
            "is defined"
        } else {
            "was allocated"
        };
        stop.with_note(
            origin,
            format!(
                "the {} of {} bytes {verb} here",
                self.kind.noun(),
                self.size
            ),
        )
    }

    /// Whether the address is inside or just past the end.
    pub fn touches(&self, address: u64) -> bool {
        address.wrapping_sub(self.base) <= self.size
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) enum State {
    #[default]
    Vacant,
    Live,
    /// A stack object outside its lifetime markers, since the op given.
    Dormant(OpId),
    /// A global that could not be set up. That matters only if it is accessed.
    Unavailable(Stop),
}

/// What the checks keep in an allocation.
pub(crate) trait ShadowState: Default {
    /// Whether some check must see each access to this allocation in particular.
    fn is_watched(&self) -> bool;

    /// Whether some check must see each write to it.
    fn are_writes_watched(&self) -> bool;
}

/// A key that no pointer matches.
const NO_KEY: u64 = !0;

/// A bit that is not defined is undef if its value is 0 and poison if it is 1. Zeroed pages
/// therefore are fresh memory, and a large allocation costs nothing until it is touched.
#[derive(Clone)]
pub(crate) struct Allocation<S> {
    /// The id, while reading needs no check but bounds and alignment.
    pub(crate) read_key: u64,
    pub(crate) write_key: u64,
    pub(crate) extent: Extent,
    pub(crate) bytes: Vec<u8>,
    /// A mask beside `bytes`; empty while every bit is defined.
    pub(crate) defined: Vec<u8>,
    /// For each 8 bytes, the provenance of the pointer that they hold; empty until one is stored.
    pub(crate) provenance: Vec<u64>,
    /// The pointers that have no word of `provenance`, by their offsets.
    pub(crate) irregular_pointers: BTreeMap<usize, IrregularPointer>,
    /// For each byte, the number of the type that it was last written as; empty until a store
    /// declares one.
    pub(crate) types: Vec<u16>,
    /// Where poison came from, by the offset at which it was stored.
    pub(crate) poison: BTreeMap<usize, Poison>,
    pub(crate) id: AllocationId,
    pub(crate) state: State,
    pub(crate) constant: bool,
    /// The quick path is for little-endian targets only.
    pub(crate) is_big_endian: bool,
    pub(crate) shadows: S,
}

impl<S: ShadowState> Allocation<S> {
    pub(crate) fn vacant(id: AllocationId) -> Self {
        Self {
            read_key: NO_KEY,
            write_key: NO_KEY,
            extent: Extent::default(),
            bytes: Vec::new(),
            defined: Vec::new(),
            provenance: Vec::new(),
            irregular_pointers: BTreeMap::new(),
            types: Vec::new(),
            poison: BTreeMap::new(),
            id,
            state: State::Vacant,
            constant: false,
            is_big_endian: false,
            shadows: S::default(),
        }
    }

    /// To be called after any change to the state, to `constant` or to the checks that want it.
    #[inline]
    pub(crate) fn refresh_keys(&mut self) {
        let is_live = matches!(self.state, State::Live);
        let reads_plainly = is_live && !self.shadows.is_watched() && !self.is_big_endian;
        let writes_plainly = reads_plainly
            && !self.constant
            && !self.shadows.are_writes_watched()
            && self.irregular_pointers.is_empty();
        self.read_key = if reads_plainly { self.id.0 } else { NO_KEY };
        self.write_key = if writes_plainly { self.id.0 } else { NO_KEY };
    }

    #[inline]
    pub(crate) fn is(&self, id: AllocationId) -> bool {
        self.id == id && !matches!(self.state, State::Vacant)
    }

    #[inline(always)]
    pub(crate) fn quick_load<const N: usize>(&self, at: usize) -> Attempt<Word> {
        let bits = word_of::<N>(chunk(&self.bytes, at).ok_or(Declined)?);
        let Some(defined) = chunk::<N, _>(&self.defined, at) else {
            return Ok(Word::defined(bits));
        };
        cold_path();
        let meta = word_of(defined) ^ word_of(&[!0; N]);
        decline_unless(bits & meta == 0)?;
        Ok(Word { bits, meta })
    }

    #[inline(always)]
    pub(crate) fn quick_load_pointer(&self, at: usize) -> Attempt<Word> {
        let bits = word_of::<8>(chunk(&self.bytes, at).ok_or(Declined)?);
        let is_defined = || chunk::<8, _>(&self.defined, at).is_none_or(|mask| word_of(mask) == !0);
        // Any other write to these bytes would have cleared the provenance, so they are defined.
        match self.provenance.get(at / 8) {
            Some(&meta) if meta != 0 && at.is_multiple_of(8) => Ok(Word { bits, meta }),
            _ if bits == 0 && is_defined() => Ok(Word::defined(0)),
            _ => Err(Declined),
        }
    }

    /// It declines unless the allocation has a plane of types, and these bytes.
    #[inline(always)]
    pub(crate) fn quick_set_type<const N: usize>(&mut self, at: usize, tag: u16) -> Attempt {
        *chunk_mut(&mut self.types, at).ok_or(Declined)? = [tag; N];
        Ok(())
    }

    /// A store that declares no type.
    #[inline(always)]
    pub(crate) fn quick_store<const N: usize>(&mut self, at: usize, bits: u64) -> Attempt {
        self.quick_forget_type::<N>(at);
        self.quick_store_bits::<N>(at, bits)
    }

    #[inline(always)]
    pub(crate) fn quick_forget_type<const N: usize>(&mut self, at: usize) {
        if !self.types.is_empty() {
            cold_path();
            // Bytes that the plane lacks are out of bounds, so the store itself declines.
            _ = self.quick_set_type::<N>(at, 0);
        }
    }

    /// Stores a defined pointer, and leaves the types of its bytes to the caller.
    #[inline(always)]
    pub(crate) fn quick_store_pointer(&mut self, at: usize, word: Word) -> Attempt {
        if word.meta & provenance::ALLOCATION == 0 {
            return self.quick_store_bits::<8>(at, word.bits);
        }
        decline_unless(at.is_multiple_of(8))?;
        let bytes = chunk_mut(&mut self.bytes, at).ok_or(Declined)?;
        *self.provenance.get_mut(at / 8).ok_or(Declined)? = word.meta;
        *bytes = word.bits.to_le_bytes();
        if let Some(defined) = chunk_mut(&mut self.defined, at) {
            *defined = [!0; 8];
        }
        Ok(())
    }

    /// Stores a defined number, and leaves the types of its bytes to the caller.
    #[inline(always)]
    pub(crate) fn quick_store_bits<const N: usize>(&mut self, at: usize, bits: u64) -> Attempt {
        *chunk_mut(&mut self.bytes, at).ok_or(Declined)? = bytes_of::<N>(bits);
        if let Some(defined) = chunk_mut(&mut self.defined, at) {
            cold_path();
            *defined = [!0; N];
        }
        if let Some(first) = self.provenance.get_mut(at / 8) {
            cold_path();
            *first = 0;
            if let Some(last) = self.provenance.get_mut((at + N - 1) / 8) {
                *last = 0;
            }
        }
        Ok(())
    }

    /// Forgets what the last writers of these bytes left beside them.
    #[inline]
    fn forget_writers(&mut self, range: &Range<usize>) {
        if range.is_empty() {
            return;
        }
        self.forget_pointers(range);
        if !self.types.is_empty() {
            self.types[range.clone()].fill(0);
        }
    }

    pub(crate) fn defined_mut(&mut self) -> Result<&mut [u8]> {
        if self.defined.is_empty() {
            self.defined = zeroed(self.bytes.len())?;
            self.defined.fill(!0);
        }
        Ok(&mut self.defined)
    }

    pub(crate) fn is_defined(&self, range: &Range<usize>) -> bool {
        self.defined.is_empty()
            || self.defined[range.clone()]
                .iter()
                .fold(!0, |all, byte| all & byte)
                == !0
    }

    /// The bytes, which the caller overwrites with defined data.
    #[inline(always)]
    pub(crate) fn overwrite(&mut self, range: Range<usize>) -> &mut [u8] {
        self.forget_writers(&range);
        if !self.defined.is_empty() {
            self.defined[range.clone()].fill(!0);
        }
        &mut self.bytes[range]
    }

    /// Makes the bytes undef, or poison.
    pub(crate) fn spoil(&mut self, range: Range<usize>, poison: Option<Poison>) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        self.forget_writers(&range);
        self.defined_mut()?[range.clone()].fill(0);
        self.bytes[range.clone()].fill(if poison.is_some() { !0 } else { 0 });
        if let Some(poison) = poison {
            self.record_poison(range, poison);
        }
        Ok(())
    }

    pub(crate) fn record_poison(&mut self, range: Range<usize>, poison: Poison) {
        while let Some((&offset, _)) = self.poison.range(range.clone()).next() {
            self.poison.remove(&offset);
        }
        self.poison.insert(range.start, poison);
    }

    pub(crate) fn poison_at(&self, offset: usize) -> Poison {
        let recorded = self.poison.range(..=offset).next_back();
        recorded.map_or(
            Poison {
                cause: Cause::Unknown,
                op: NO_OP,
            },
            |(_, &poison)| poison,
        )
    }

    /// Where the first poison bit among the bytes came from.
    pub(crate) fn first_poison(&self, mut range: Range<usize>) -> Option<Poison> {
        let defined = (!self.defined.is_empty()).then_some(&self.defined)?;
        range
            .find(|&offset| self.bytes[offset] & !defined[offset] != 0)
            .map(|offset| self.poison_at(offset))
    }

    /// Copies bytes with all that is known of them but their types. The source may be a copy of
    /// part of this allocation.
    pub(crate) fn copy_from(
        &mut self,
        start: usize,
        source: &Self,
        range: Range<usize>,
    ) -> Result<()> {
        let target = start..start + range.len();
        self.overwrite(target.clone())
            .copy_from_slice(&source.bytes[range.clone()]);
        if !source.is_defined(&range) {
            self.defined_mut()?[target.clone()].copy_from_slice(&source.defined[range.clone()]);
            if !source.poison.is_empty() {
                self.record_poison(target, source.poison_at(range.start));
                let moved = source
                    .poison
                    .range(range.clone())
                    .map(|(at, &poison)| (at - range.start + start, poison));
                self.poison.extend(moved);
            }
        }
        self.copy_pointers(start, source, &range)
    }

    /// A detached copy of some bytes, which start at the offset `range.start % 8` in it.
    pub(crate) fn excerpt(&self, range: Range<usize>) -> Result<Self> {
        let lead = range.start % 8;
        let mut excerpt = Self {
            bytes: zeroed(lead + range.len())?,
            ..Self::vacant(self.id)
        };
        excerpt.copy_from(lead, self, range)?;
        Ok(excerpt)
    }
}
