//! Floating-point operations on defined operands that fit a machine word, in the default mode.
//!
//! `None` means "ask the general function": the result is a NaN, poison or approximate, or there is
//! no quick path.
//!
//! Narrow formats compute in `f32` or `f64` and round again. That is exact for the basic
//! operations, because the wider type has at least `2p + 2` bits of precision.

use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};

use super::encoding::{Finite, Value};
use super::{BinaryOp, Format, Predicate, Rounding, UnaryOp};
use crate::{Signedness, int};

/// The value of `a`, exactly, but for the payload of a NaN. It is `None` for `f80` and `f128`.
#[inline(always)]
pub fn to_f64_word(format: Format, a: u64) -> Option<f64> {
    match format {
        Format::F64 => Some(f64::from_bits(a)),
        Format::F32 | Format::F16 | Format::BF16 => Some(to_f32(format, a).into()),
        Format::F80 | Format::F128 => None,
        _ => convert_by_table(format, Format::F64, a).map(f64::from_bits),
    }
}

/// `value`, rounded to the nearest number of the format.
#[inline(always)]
pub fn from_f64_word(format: Format, value: f64) -> Option<u64> {
    match format {
        _ if value.is_nan() => None,
        Format::F64 => Some(value.to_bits()),
        Format::F32 => Some((value as f32).to_bits().into()),
        _ => round_by_table(format, Format::F64.decode(value.to_bits().into())),
    }
}

/// For `f32`, `f16` and `bf16`.
#[inline(always)]
fn to_f32(format: Format, a: u64) -> f32 {
    match format {
        Format::F16 => f16::from_bits(a as u16).to_f32(),
        Format::BF16 => bf16::from_bits(a as u16).to_f32(),
        _ => f32::from_bits(a as u32),
    }
}

/// For `f32`, `f16` and `bf16`.
#[inline(always)]
fn from_f32(format: Format, value: f32) -> Option<u64> {
    match format {
        _ if value.is_nan() => None,
        Format::F16 => Some(f16::from_f32(value).to_bits().into()),
        Format::BF16 => Some(bf16::from_f32(value).to_bits().into()),
        _ => Some(value.to_bits().into()),
    }
}

#[inline(always)]
fn computes_in_f32(format: Format) -> bool {
    matches!(format, Format::F32 | Format::F16 | Format::BF16)
}

#[inline(never)]
fn convert_by_table(from: Format, to: Format, a: u64) -> Option<u64> {
    to.encode(from.decode(a.into()), Rounding::NearestEven)
        .map(|bits| bits as u64)
}

/// Overflow gives a NaN in a format without infinities, so it is the result that is tested.
#[inline(never)]
fn round_by_table(format: Format, value: Value) -> Option<u64> {
    let bits = format.encode(value, Rounding::NearestEven)?;
    (format.width() <= 64 && !format.decode(bits).is_nan()).then_some(bits as u64)
}

/// The operations that `f32` and `f64` do alike.
macro_rules! binary_in {
    ($op:expr, $a:expr, $b:expr, $fmod:path) => {{
        use BinaryOp::*;
        let a = $a;
        let b = $b;
        // NaNs and opposite zeros are where the kinds of minimum differ.
        let is_plain = || a < b || b < a || a.to_bits() == b.to_bits();
        match $op {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a / b,
            Rem => $fmod(a, b),
            MinNum | Minimum | MinimumNum | MinNumEitherZero if is_plain() => {
                if a < b {
                    a
                } else {
                    b
                }
            }
            MaxNum | Maximum | MaximumNum | MaxNumEitherZero if is_plain() => {
                if a > b {
                    a
                } else {
                    b
                }
            }
            _ => return None,
        }
    }};
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn binary_word(op: BinaryOp, format: Format, a: u64, b: u64) -> Option<u64> {
    if op == BinaryOp::CopySign {
        let sign = plain_sign_bit(format)?;
        Some(a & !sign | b & sign)
    } else if computes_in_f32(format) {
        let result = binary_in!(op, to_f32(format, a), to_f32(format, b), libm::fmodf);
        from_f32(format, result)
    } else {
        let a = to_f64_word(format, a)?;
        let b = to_f64_word(format, b)?;
        from_f64_word(format, binary_in!(op, a, b, libm::fmod))
    }
}

/// The sign bit of the common formats, in which every encoding may have either sign.
#[inline(always)]
fn plain_sign_bit(format: Format) -> Option<u64> {
    (format == Format::F64 || computes_in_f32(format)).then(|| format.sign_bit() as u64)
}

#[inline(always)]
pub fn compare_word(predicate: Predicate, format: Format, a: u64, b: u64) -> Option<bool> {
    let a = to_f64_word(format, a)?;
    let b = to_f64_word(format, b)?;
    Some(predicate.accepts(a == b, a > b, a < b, a.is_nan() | b.is_nan()))
}

#[inline(always)]
pub fn unary_word(op: UnaryOp, format: Format, a: u64) -> Option<u64> {
    let value = || to_f64_word(format, a);
    let result = match op {
        UnaryOp::Neg => return Some(a ^ plain_sign_bit(format)?),
        UnaryOp::Abs => return Some(a & !plain_sign_bit(format)?),
        UnaryOp::Sqrt if computes_in_f32(format) => {
            return from_f32(format, to_f32(format, a).sqrt());
        }
        UnaryOp::Sqrt => value()?.sqrt(),
        UnaryOp::Ceil => libm::ceil(value()?),
        UnaryOp::Floor => libm::floor(value()?),
        UnaryOp::Trunc => libm::trunc(value()?),
        UnaryOp::Round => libm::round(value()?),
        UnaryOp::RoundEven | UnaryOp::Rint => libm::roundeven(value()?),
        UnaryOp::Canonicalize => value()?,
        _ => return None,
    };
    from_f64_word(format, result)
}

/// `a * b + c`, rounded once.
#[inline(always)]
pub fn fma_word(format: Format, a: u64, b: u64, c: u64) -> Option<u64> {
    if format == Format::F32 {
        let result = libm::fmaf(to_f32(format, a), to_f32(format, b), to_f32(format, c));
        return from_f32(format, result);
    }
    let a = to_f64_word(format, a)?;
    let b = to_f64_word(format, b)?;
    let c = to_f64_word(format, c)?;
    let result = if format == Format::F64 {
        libm::fma(a, b, c)
    } else {
        // The product of two narrower floats is exact in `f64`.
        add_to_odd(a * b, c)
    };
    from_f64_word(format, result)
}

/// `a + b`, rounded to odd, so that a second rounding gives what one would have.
fn add_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    match sum.to_bits() & 1 {
        0 if error > 0.0 => sum.next_up(),
        0 if error < 0.0 => sum.next_down(),
        _ => sum,
    }
}

#[inline(always)]
pub fn convert_word(from: Format, to: Format, a: u64) -> Option<u64> {
    if computes_in_f32(from) && computes_in_f32(to) {
        from_f32(to, to_f32(from, a))
    } else {
        from_f64_word(to, to_f64_word(from, a)?)
    }
}

/// [`convert_word`] from `f16` or `bf16` to `f32`, for each of some numbers. Gives whether all had
/// a result.
#[inline(always)]
pub fn widen_words(from: Format, narrow: &[u16], wide: &mut [u32]) -> bool {
    let wide: &mut [f32] = bytemuck::cast_slice_mut(wide);
    let infinity = match from {
        Format::F16 => {
            narrow.reinterpret_cast::<f16>().convert_to_f32_slice(wide);
            f16::INFINITY.to_bits()
        }
        Format::BF16 => {
            narrow.reinterpret_cast::<bf16>().convert_to_f32_slice(wide);
            bf16::INFINITY.to_bits()
        }
        _ => return false,
    };
    // A NaN has a greater magnitude than any number. The host compares many of these at a time.
    let magnitudes = narrow.iter().map(|&bits| bits as i16 & i16::MAX);
    magnitudes.fold(0, i16::max) <= infinity as i16
}

#[inline(always)]
pub fn from_int_word(format: Format, signedness: Signedness, width: u32, a: u64) -> Option<u64> {
    let signed = int::sign_extend(width, a);
    match (format, signedness) {
        (Format::F64, Signedness::Signed) => Some((signed as f64).to_bits()),
        (Format::F64, Signedness::Unsigned) => Some((a as f64).to_bits()),
        (Format::F32, Signedness::Signed) => Some((signed as f32).to_bits().into()),
        (Format::F32, Signedness::Unsigned) => Some((a as f32).to_bits().into()),
        _ => {
            let negative = signedness == Signedness::Signed && signed < 0;
            let significand = if negative { signed.unsigned_abs() } else { a }.into();
            round_by_table(
                format,
                Value::Finite(Finite {
                    negative,
                    significand,
                    exponent: 0,
                }),
            )
        }
    }
}

/// `a` rounded toward zero, if that fits `width` bits.
#[inline(always)]
pub fn to_int_word(format: Format, signedness: Signedness, width: u32, a: u64) -> Option<u64> {
    let value = to_f64_word(format, a)?;
    let power_of_two = |exponent: u32| f64::from_bits(u64::from(1023 + exponent) << 52);
    match signedness {
        Signedness::Unsigned => {
            (value > -1.0 && value < power_of_two(width)).then_some(value as u64)
        }
        Signedness::Signed => {
            let limit = power_of_two(width.checked_sub(1)?);
            // `-limit - 1.0` rounds to `-limit` at the greater widths, where no float lies between
            // them.
            let fits = value < limit && (value > -limit - 1.0 || value == -limit);
            fits.then_some(value as i64 as u64 & int::mask(width))
        }
    }
}
