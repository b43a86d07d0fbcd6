//! Pointers: an address, and the allocation that it may reach.

use mliri_semantics::{Poison, Word};

use crate::stop::{Result, Stop};

/// The `meta` of a defined pointer. Zero is no provenance, as for null.
///
/// | bits | meaning |
/// | --- | --- |
/// | 63 | clear; set, it makes the word an undef mask or poison instead |
/// | 62 | guessed from the address, so that another allocation may turn out to be the right one |
/// | 41 to 61 | its [`Tag`] |
/// | 26 to 40 | the generation of the entry in the allocation table |
/// | 0 to 25 | the index of that entry |
pub mod provenance {
    pub(crate) const NOT_DEFINED: u64 = 1 << 63;
    pub const GUESSED: u64 = 1 << 62;
    pub const TAG_SHIFT: u32 = 41;
    pub const TAG: u64 = GUESSED - (1 << TAG_SHIFT);
    pub const GENERATION_STEP: u64 = 1 << 26;
    pub const INDEX: u64 = GENERATION_STEP - 1;
    pub const ALLOCATION: u64 = (1 << TAG_SHIFT) - 1;
}

/// Names the latest promise that was made of a pointer, or of one that it is based on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag(u32);

impl Tag {
    pub const NONE: Self = Self(0);
    pub(crate) const COUNT: usize = (provenance::TAG >> provenance::TAG_SHIFT) as usize + 1;

    pub(crate) fn new(index: usize) -> Option<Self> {
        (index < Self::COUNT).then_some(Self(index as u32))
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Names one allocation, also after it is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AllocationId(pub u64);

impl AllocationId {
    #[inline]
    pub fn index(self) -> usize {
        (self.0 & provenance::INDEX) as usize
    }
}

/// Possibly poison or undef. Bits of the address above the width of its address space are zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pointer(pub Word);

impl Pointer {
    pub const NULL: Self = Self(Word { bits: 0, meta: 0 });
    pub const UNDEF: Self = Self(Word { bits: 0, meta: !0 });

    pub fn new(address: u64, allocation: AllocationId) -> Self {
        Self(Word {
            bits: address,
            meta: allocation.0,
        })
    }

    pub fn poison(poison: Poison) -> Self {
        Self(Word::poison(poison))
    }

    /// The pointer with an integer's bits and no provenance. If some bits are undef the top bit
    /// becomes so too.
    pub fn from_bits(word: Word) -> Self {
        if word.is_defined() || word.as_poison().is_some() {
            return Self(word);
        }
        Self(Word {
            bits: word.bits & !provenance::NOT_DEFINED,
            meta: word.meta | provenance::NOT_DEFINED,
        })
    }

    /// The address as a 64-bit integer, with its undef bits or poison.
    pub fn to_bits(self) -> Word {
        if self.is_defined() {
            Word::defined(self.0.bits)
        } else {
            self.0
        }
    }

    #[inline]
    pub fn is_defined(self) -> bool {
        self.0.meta & provenance::NOT_DEFINED == 0
    }

    #[inline]
    pub fn as_poison(self) -> Option<Poison> {
        self.0.as_poison()
    }

    /// This pointer, or undefined behaviour that calls it `what`.
    #[inline]
    pub fn defined(self, what: &str) -> Result<Self> {
        if self.is_defined() {
            Ok(self)
        } else {
            Err(Stop::not_defined(what, self.as_poison()))
        }
    }

    /// Meaningful only for a defined pointer.
    #[inline]
    pub fn address(self) -> u64 {
        self.0.bits
    }

    pub fn is_null(self) -> bool {
        self.is_defined() && self.address() == 0
    }

    #[inline]
    pub fn allocation(self) -> Option<AllocationId> {
        let id = self.0.meta & provenance::ALLOCATION;
        (self.is_defined() && id != 0).then_some(AllocationId(id))
    }

    /// The allocation of any pointer with this `meta`.
    pub(crate) fn allocation_in(meta: u64) -> Option<AllocationId> {
        Self(Word { bits: 0, meta }).allocation()
    }

    /// Whether the provenance was recovered from the address, so that what it is based on is
    /// unknown.
    #[inline]
    pub fn is_guessed(self) -> bool {
        self.is_defined() && self.0.meta & provenance::GUESSED != 0
    }

    #[inline]
    pub fn tag(self) -> Tag {
        if self.is_defined() {
            Tag(((self.0.meta & provenance::TAG) >> provenance::TAG_SHIFT) as u32)
        } else {
            Tag::NONE
        }
    }

    #[inline]
    pub fn is_tagged(self) -> bool {
        self.tag() != Tag::NONE
    }

    pub(crate) fn with_tag(self, tag: Tag) -> Self {
        if self.allocation().is_none() {
            return self;
        }
        Self(Word {
            meta: self.0.meta & !provenance::TAG | u64::from(tag.0) << provenance::TAG_SHIFT,
            ..self.0
        })
    }

    /// The same pointer, of which it is no longer known what it is based on. A pointer that is kept
    /// where no [`Survey`](super::Survey) looks must be like this, since its tag may be used again.
    pub fn untraced(self) -> Self {
        if self.tag() == Tag::NONE {
            return self;
        }
        Self(Word {
            meta: self.0.meta & !provenance::TAG | provenance::GUESSED,
            ..self.0
        })
    }

    /// Another address with the same provenance. Poison stays poison, and undef bits spread.
    #[inline]
    pub fn with_address(self, address: u64) -> Self {
        match (self.is_defined(), self.as_poison()) {
            (true, _) => Self(Word {
                bits: address,
                ..self.0
            }),
            (false, Some(_)) => self,
            (false, None) => Self::UNDEF,
        }
    }

    /// Moves by a number of bytes, wrapping and unchecked.
    pub fn offset(self, bytes: i64) -> Self {
        self.with_address(self.address().wrapping_add_signed(bytes))
    }
}
