//! A bit pattern of any width, with per-bit undef, or poison.

use std::fmt;
use std::sync::Arc;

use dashu_int::{IBig, UBig};
use smallvec::SmallVec;

use crate::bits::{Signedness, field, low_word, mask, ones, sign_extend, signed, wrap};
use crate::poison::Poison;
use crate::word::Word;

/// An integer, or the bits of a float: a pattern of any width in which each bit may be undef, or
/// else poison.
///
/// Equality is of representation: two poisons are equal when they have the same origin.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Number(Repr);

/// Each value has one representation, the first that can hold it.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    /// At most 64 bits, or poison of any width.
    Word(u32, Word),
    /// At most 128 bits, all defined.
    Double(u32, Arc<u128>),
    Big(u32, Arc<Masked>),
}

#[derive(PartialEq, Eq, Hash)]
struct Masked {
    /// The bits that are undef are 0 here.
    bits: UBig,
    undef: UBig,
}

const _: () = assert!(size_of::<Number>() <= 24);

type Bytes = SmallVec<[u8; 16]>;

impl Number {
    /// Cuts `word` to `width` bits, or zero-extends it.
    #[inline]
    pub fn from_word(width: u32, word: Word) -> Self {
        if word.is_poison() {
            Self(Repr::Word(width, word))
        } else if width <= 64 {
            let bits = word.bits & !word.meta & mask(width);
            let meta = word.meta & mask(width);
            Self(Repr::Word(width, Word { bits, meta }))
        } else {
            Self::from_masked(width, word.bits.into(), word.meta.into())
        }
    }

    #[inline]
    pub fn from_u64(width: u32, value: u64) -> Self {
        Self::from_u128(width, value.into())
    }

    #[inline]
    pub fn from_i64(width: u32, value: i64) -> Self {
        if width <= 128 {
            Self::from_u128(width, value as u128)
        } else {
            Self::from_bigint(width, &value.into())
        }
    }

    #[inline]
    pub fn from_u128(width: u32, value: u128) -> Self {
        match width {
            0..=64 => Self(Repr::Word(width, Word::defined(value as u64 & mask(width)))),
            65..=128 => Self(Repr::Double(
                width,
                Arc::new(value & u128::MAX >> (128 - width)),
            )),
            _ => Self::from_masked(width, value.into(), UBig::ZERO),
        }
    }

    pub fn from_biguint(width: u32, value: &UBig) -> Self {
        Self::from_masked(width, value.clone(), UBig::ZERO)
    }

    pub fn from_bigint(width: u32, value: &IBig) -> Self {
        Self::from_masked(width, wrap(width, value), UBig::ZERO)
    }

    /// `bits`, of which those set in `undef` are undefined. Both are cut to `width`.
    pub fn from_masked(width: u32, bits: UBig, undef: UBig) -> Self {
        if width <= 64 {
            let meta = low_word(&undef);
            let bits = low_word(&bits) & !meta;
            return Self::from_word(width, Word { bits, meta });
        }
        let all = ones(width);
        let undef = undef & &all;
        let bits = bits & (all ^ &undef);
        match u128::try_from(&bits) {
            Ok(bits) if width <= 128 && undef.is_zero() => {
                Self(Repr::Double(width, Arc::new(bits)))
            }
            _ => Self(Repr::Big(width, Arc::new(Masked { bits, undef }))),
        }
    }

    #[inline]
    pub fn from_bool(value: bool) -> Self {
        Self::from_u64(1, value.into())
    }

    #[inline]
    pub fn from_f32(value: f32) -> Self {
        Self::from_u64(32, value.to_bits().into())
    }

    #[inline]
    pub fn from_f64(value: f64) -> Self {
        Self::from_u64(64, value.to_bits())
    }

    /// Reads little-endian bytes. Missing bytes are defined zeros, so `undef_mask` may be empty.
    pub fn from_le_bytes(width: u32, bytes: &[u8], undef_mask: &[u8]) -> Self {
        let read = |bytes: &[u8]| {
            bytes
                .iter()
                .take(16)
                .rev()
                .fold(0, |value, &byte| value << 8 | u128::from(byte))
        };
        let bits = read(bytes);
        let undef = read(undef_mask);
        match width {
            0..=64 => {
                let meta = undef as u64;
                let bits = bits as u64 & !meta;
                Self::from_word(width, Word { bits, meta })
            }
            65..=128 if undef == 0 => Self::from_u128(width, bits),
            _ => Self::from_masked(
                width,
                UBig::from_le_bytes(bytes),
                UBig::from_le_bytes(undef_mask),
            ),
        }
    }

    #[inline]
    pub fn zero(width: u32) -> Self {
        Self::from_u64(width, 0)
    }

    pub fn undef(width: u32) -> Self {
        if width <= 64 {
            Self(Repr::Word(width, Word::undef(width)))
        } else {
            Self::from_masked(width, UBig::ZERO, ones(width))
        }
    }

    #[inline]
    pub fn poison(width: u32, poison: Poison) -> Self {
        Self(Repr::Word(width, Word::poison(poison)))
    }

    /// What an operation without a per-bit rule gives when its operands are not all defined: their
    /// first poison, or else undef.
    pub fn indeterminate(width: u32, operands: &[&Self]) -> Self {
        let poison = operands.iter().find_map(|operand| operand.as_poison());
        poison.map_or_else(|| Self::undef(width), |poison| Self::poison(width, poison))
    }

    #[inline]
    pub fn width(&self) -> u32 {
        let (Repr::Word(width, _) | Repr::Double(width, _) | Repr::Big(width, _)) = self.0;
        width
    }

    /// The number as a word, unless it is wider than 64 bits.
    #[inline]
    pub fn word(&self) -> Option<Word> {
        match self.0 {
            Repr::Word(..=64, word) => Some(word),
            _ => None,
        }
    }

    /// Whether it is neither poison nor undef in any bit.
    #[inline]
    pub fn is_defined(&self) -> bool {
        match &self.0 {
            Repr::Word(_, word) => word.is_defined(),
            Repr::Double(..) => true,
            Repr::Big(_, big) => big.undef.is_zero(),
        }
    }

    #[inline]
    pub fn as_poison(&self) -> Option<Poison> {
        match self.0 {
            Repr::Word(_, word) => word.as_poison(),
            _ => None,
        }
    }

    /// The bits, if all are defined and there are at most 64.
    #[inline]
    pub(crate) fn defined_word(&self) -> Option<u64> {
        self.word()
            .filter(|word| word.is_defined())
            .map(|word| word.bits)
    }

    /// The unsigned value, if it is defined and fits.
    #[inline]
    pub fn to_u64(&self) -> Option<u64> {
        self.to_u128()?.try_into().ok()
    }

    /// The signed value, if it is defined and fits.
    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        match self.defined_word() {
            Some(bits) => Some(sign_extend(self.width(), bits)),
            None => self.to_bigint()?.try_into().ok(),
        }
    }

    /// The unsigned value, if it is defined and fits.
    #[inline]
    pub fn to_u128(&self) -> Option<u128> {
        match &self.0 {
            _ if !self.is_defined() => None,
            Repr::Word(_, word) => Some(word.bits.into()),
            Repr::Double(_, bits) => Some(**bits),
            Repr::Big(_, big) => u128::try_from(&big.bits).ok(),
        }
    }

    /// The truth value, if it is a defined 0 or 1.
    #[inline]
    pub fn to_bool(&self) -> Option<bool> {
        self.to_u64()
            .filter(|&value| value < 2)
            .map(|value| value == 1)
    }

    /// The unsigned value, if it is defined.
    pub fn to_biguint(&self) -> Option<UBig> {
        self.is_defined().then(|| self.to_masked().0)
    }

    /// The signed value, if it is defined.
    pub fn to_bigint(&self) -> Option<IBig> {
        Some(signed(self.width(), self.to_biguint()?))
    }

    /// The signed or the unsigned value, if it is defined.
    pub fn to_integer(&self, signedness: Signedness) -> Option<IBig> {
        match signedness {
            Signedness::Signed => self.to_bigint(),
            Signedness::Unsigned => self.to_biguint().map(IBig::from),
        }
    }

    /// The bits and the undef mask. Poison reads as wholly undef.
    pub fn to_masked(&self) -> (UBig, UBig) {
        match &self.0 {
            Repr::Word(width, word) if word.is_poison() => (UBig::ZERO, ones(*width)),
            Repr::Word(_, word) => (word.bits.into(), word.meta.into()),
            Repr::Double(_, bits) => ((**bits).into(), UBig::ZERO),
            Repr::Big(_, big) => (big.bits.clone(), big.undef.clone()),
        }
    }

    /// The little-endian bytes and their undef mask, `ceil(width / 8)` of each. Poison reads as
    /// wholly undef.
    pub fn to_le_bytes(&self) -> (Bytes, Bytes) {
        let len = self.width().div_ceil(8) as usize;
        let short = |value: u128| Bytes::from_slice(&value.to_le_bytes()[..len]);
        let long = |value: UBig| {
            let mut bytes = Bytes::from_vec(value.to_le_bytes().into_vec());
            bytes.resize(len, 0);
            bytes
        };
        match &self.0 {
            Repr::Word(_, word) if !word.is_poison() => {
                (short(word.bits.into()), short(word.meta.into()))
            }
            Repr::Double(_, bits) => (short(**bits), short(0)),
            _ => {
                let (bits, undef) = self.to_masked();
                (long(bits), long(undef))
            }
        }
    }

    /// The `width` bits from bit `offset` up. Bits past the end are 0, and every field of poison is
    /// poison.
    pub fn extract(&self, offset: u32, width: u32) -> Self {
        if let Some(poison) = self.as_poison() {
            return Self::poison(width, poison);
        }
        match &self.0 {
            Repr::Word(_, word) => {
                let bits = word.bits.checked_shr(offset).unwrap_or(0);
                let meta = word.meta.checked_shr(offset).unwrap_or(0);
                Self::from_word(width, Word { bits, meta })
            }
            Repr::Double(_, bits) => Self::from_u128(width, bits.checked_shr(offset).unwrap_or(0)),
            Repr::Big(_, big) => {
                let bits = field(&big.bits, offset, width);
                let undef = field(&big.undef, offset, width);
                Self::from_masked(width, bits, undef)
            }
        }
    }

    /// `self` in the low bits and `high` above it. It is poison if either is.
    pub fn concat(&self, high: &Self) -> Self {
        let low_width = self.width();
        let width = self.width() + high.width();
        if let Some(poison) = self.as_poison().or(high.as_poison()) {
            return Self::poison(width, poison);
        }
        if let (Some(low), Some(high), ..=64) = (self.word(), high.word(), width) {
            let join = |low: u64, high: u64| low | high.checked_shl(low_width).unwrap_or(0);
            let bits = join(low.bits, high.bits);
            let meta = join(low.meta, high.meta);
            return Self::from_word(width, Word { bits, meta });
        }
        let (low_bits, low_undef) = self.to_masked();
        let (high_bits, high_undef) = high.to_masked();
        let join = |low: UBig, high: UBig| low | high << low_width as usize;
        Self::from_masked(
            width,
            join(low_bits, high_bits),
            join(low_undef, high_undef),
        )
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.width();
        let (bits, undef) = self.to_masked();
        match self.as_poison() {
            Some(Poison { cause, op }) => write!(f, "i{width} poison({cause:?}, op {op})"),
            None if undef.is_zero() => write!(f, "i{width} {bits:#x}"),
            None => write!(f, "i{width} {bits:#x} undef {undef:#x}"),
        }
    }
}
