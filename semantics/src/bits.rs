//! Patterns of bits, in a machine word or of any width.

use dashu_int::ops::BitTest;
use dashu_int::{IBig, UBig};

/// How the bits of an integer are read.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Signedness {
    Signed,
    Unsigned,
}

/// `width` one bits, for a width of at most 64.
#[inline(always)]
pub const fn mask(width: u32) -> u64 {
    if width >= 64 { !0 } else { (1 << width) - 1 }
}

/// The signed value of the low `width` bits of `a`, which has no others.
#[inline(always)]
pub const fn sign_extend(width: u32, a: u64) -> i64 {
    let spare = 64u32.wrapping_sub(width);
    (a as i64).wrapping_shl(spare).wrapping_shr(spare)
}

/// `width` one bits.
pub(crate) fn ones(width: u32) -> UBig {
    UBig::ones(width as usize)
}

/// `value` modulo 2^`width`.
pub(crate) fn wrap(width: u32, value: &IBig) -> UBig {
    value & ones(width)
}

/// A pattern of `width` bits, read as two's complement.
pub(crate) fn signed(width: u32, bits: UBig) -> IBig {
    let width = width as usize;
    if width > 0 && bits.bit(width - 1) {
        IBig::from(bits) - (IBig::ONE << width)
    } else {
        bits.into()
    }
}

/// The low 64 bits.
pub(crate) fn low_word(value: &UBig) -> u64 {
    value & u64::MAX
}

/// At least the `width` bits of `value` from bit `offset` up. Only the words that hold them are
/// copied, so that splitting a long vector into lanes takes linear time.
pub(crate) fn field(value: &UBig, offset: u32, width: u32) -> UBig {
    const WORD_BITS: usize = dashu_int::Word::BITS as usize;
    let [offset, width] = [offset as usize, width as usize];
    let words = value
        .as_words()
        .get(offset / WORD_BITS..)
        .unwrap_or_default();
    let count = words.len().min(width / WORD_BITS + 2);
    UBig::from_words(&words[..count]) >> (offset % WORD_BITS)
}
