//! A bit pattern of any width, with per-bit undef, or poison.

use std::fmt;
use std::sync::Arc;

use num_bigint::{BigInt, BigUint};
use num_traits::{One, ToPrimitive, Zero};
use smallvec::SmallVec;

use crate::{Poison, Signedness, Word, int};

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
    /// The bits and the undef mask.
    Big(u32, Arc<(BigUint, BigUint)>),
}

const _: () = assert!(size_of::<Number>() <= 24);

type Bytes = SmallVec<[u8; 16]>;

/// `width` one bits.
pub(crate) fn ones(width: u32) -> BigUint {
    if width <= 64 {
        int::mask(width).into()
    } else {
        (BigUint::one() << width) - 1u8
    }
}

/// `value` modulo 2^`width`.
pub(crate) fn wrap(width: u32, value: &BigInt) -> BigUint {
    (value & BigInt::from(ones(width))).into_parts().1
}

/// A pattern of `width` bits, read as two's complement.
pub(crate) fn signed(width: u32, bits: BigUint) -> BigInt {
    if width > 0 && bits.bit(u64::from(width - 1)) {
        BigInt::from(bits) - (BigInt::one() << width)
    } else {
        bits.into()
    }
}

fn low_word(value: &BigUint) -> u64 {
    value.iter_u64_digits().next().unwrap_or(0)
}

impl Number {
    /// Cuts `word` to `width` bits, or zero-extends it.
    #[inline]
    pub fn from_word(width: u32, word: Word) -> Self {
        if word.meta == !0 && word.bits != 0 {
            Self(Repr::Word(width, word))
        } else if width <= 64 {
            let mask = int::mask(width);
            Self(Repr::Word(
                width,
                Word {
                    bits: word.bits & !word.meta & mask,
                    meta: word.meta & mask,
                },
            ))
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
            0..=64 => Self(Repr::Word(
                width,
                Word::defined(value as u64 & int::mask(width)),
            )),
            65..=128 => Self(Repr::Double(
                width,
                Arc::new(value & u128::MAX >> (128 - width)),
            )),
            _ => Self::from_masked(width, value.into(), BigUint::ZERO),
        }
    }

    pub fn from_biguint(width: u32, value: &BigUint) -> Self {
        Self::from_masked(width, value.clone(), BigUint::ZERO)
    }

    pub fn from_bigint(width: u32, value: &BigInt) -> Self {
        Self::from_masked(width, wrap(width, value), BigUint::ZERO)
    }

    /// `bits`, of which those set in `undef` are undefined. Both are cut to `width`.
    pub fn from_masked(width: u32, bits: BigUint, undef: BigUint) -> Self {
        if width <= 64 {
            let meta = low_word(&undef);
            return Self::from_word(
                width,
                Word {
                    bits: low_word(&bits) & !meta,
                    meta,
                },
            );
        }
        let all = ones(width);
        let undef = undef & &all;
        let bits = bits & (all ^ &undef);
        match bits.to_u128() {
            Some(bits) if width <= 128 && undef.is_zero() => {
                Self(Repr::Double(width, Arc::new(bits)))
            }
            _ => Self(Repr::Big(width, Arc::new((bits, undef)))),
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
            0..=64 => Self::from_word(
                width,
                Word {
                    bits: (bits & !undef) as u64,
                    meta: undef as u64,
                },
            ),
            65..=128 if undef == 0 => Self::from_u128(width, bits),
            _ => Self::from_masked(
                width,
                BigUint::from_bytes_le(bytes),
                BigUint::from_bytes_le(undef_mask),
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
            Self::from_masked(width, BigUint::ZERO, ones(width))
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
            Repr::Big(_, big) => big.1.is_zero(),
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
            Some(bits) => Some(int::sign_extend(self.width(), bits)),
            None => self.to_bigint()?.to_i64(),
        }
    }

    /// The unsigned value, if it is defined and fits.
    #[inline]
    pub fn to_u128(&self) -> Option<u128> {
        match &self.0 {
            _ if !self.is_defined() => None,
            Repr::Word(_, word) => Some(word.bits.into()),
            Repr::Double(_, bits) => Some(**bits),
            Repr::Big(_, big) => big.0.to_u128(),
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
    pub fn to_biguint(&self) -> Option<BigUint> {
        self.is_defined().then(|| self.to_masked().0)
    }

    /// The signed value, if it is defined.
    pub fn to_bigint(&self) -> Option<BigInt> {
        Some(signed(self.width(), self.to_biguint()?))
    }

    /// The signed or the unsigned value, if it is defined.
    pub fn to_integer(&self, signedness: Signedness) -> Option<BigInt> {
        match signedness {
            Signedness::Signed => self.to_bigint(),
            Signedness::Unsigned => self.to_biguint().map(BigInt::from),
        }
    }

    /// The bits and the undef mask. Poison reads as wholly undef.
    pub fn to_masked(&self) -> (BigUint, BigUint) {
        match &self.0 {
            Repr::Word(width, word) if word.as_poison().is_some() => (BigUint::ZERO, ones(*width)),
            Repr::Word(_, word) => (word.bits.into(), word.meta.into()),
            Repr::Double(_, bits) => ((**bits).into(), BigUint::ZERO),
            Repr::Big(_, big) => (**big).clone(),
        }
    }

    /// The little-endian bytes and their undef mask, `ceil(width / 8)` of each. Poison reads as
    /// wholly undef.
    pub fn to_le_bytes(&self) -> (Bytes, Bytes) {
        let len = self.width().div_ceil(8) as usize;
        let short = |value: u128| Bytes::from_slice(&value.to_le_bytes()[..len]);
        let long = |value: BigUint| {
            value
                .to_bytes_le()
                .into_iter()
                .chain(std::iter::repeat(0))
                .take(len)
                .collect()
        };
        match &self.0 {
            Repr::Word(_, word) if word.as_poison().is_none() => {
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
        let (bits, undef) = match &self.0 {
            Repr::Word(_, word) => {
                let shift = |value: u64| value.checked_shr(offset).unwrap_or(0);
                return Self::from_word(
                    width,
                    Word {
                        bits: shift(word.bits),
                        meta: shift(word.meta),
                    },
                );
            }
            Repr::Double(_, bits) => {
                return Self::from_u128(width, bits.checked_shr(offset).unwrap_or(0));
            }
            Repr::Big(_, big) => &**big,
        };
        // Only the digits of the field are copied, so that splitting a long vector into lanes takes
        // linear time.
        let field = |value: &BigUint| {
            let digits = value
                .iter_u32_digits()
                .skip(offset as usize / 32)
                .take(width as usize / 32 + 2);
            BigUint::new(digits.collect()) >> (offset % 32)
        };
        Self::from_masked(width, field(bits), field(undef))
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
            return Self::from_word(
                width,
                Word {
                    bits: join(low.bits, high.bits),
                    meta: join(low.meta, high.meta),
                },
            );
        }
        let low = self.to_masked();
        let high = high.to_masked();
        Self::from_masked(
            width,
            low.0 | high.0 << low_width,
            low.1 | high.1 << low_width,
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
