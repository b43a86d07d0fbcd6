//! LangRef, "Simple Constants": integers and floats.

use dashu_int::ops::BitTest;
use dashu_int::{IBig, UBig};
use mliri_semantics::Number;
use mliri_semantics::float::{self, Format};

use crate::syntax::MAX_INTEGER_WIDTH;

/// The letters after `0x` that say of which format the digits are the bits.
const FORMAT_LETTERS: [(char, Format); 4] = [
    ('H', Format::F16),
    ('R', Format::BF16),
    ('K', Format::F80),
    ('L', Format::F128),
];

/// Conversion takes more than linear time, and no type holds more digits than this.
const MAX_DIGITS: usize = MAX_INTEGER_WIDTH as usize;

/// As in LLVM, a literal that is too wide for its type is truncated.
pub(super) fn integer(literal: &str, width: u32) -> Option<Number> {
    if let Ok(small) = literal.parse() {
        return Some(Number::from_i64(width, small));
    }
    let value = match literal {
        "true" | "false" => return (width == 1).then(|| Number::from_bool(literal == "true")),
        _ if let Some(digits) = literal.strip_prefix("u0x") => natural(digits, 16)?.into(),
        // The highest bit that is set is the sign.
        _ if let Some(digits) = literal.strip_prefix("s0x") => match natural(digits, 16)? {
            bits if bits.is_zero() => IBig::ZERO,
            bits => IBig::from(bits.clone()) - (IBig::ONE << bits.bit_len()),
        },
        _ if let Some(digits) = literal.strip_prefix('-') => -IBig::from(natural(digits, 10)?),
        _ => natural(literal, 10)?.into(),
    };
    Some(Number::from_bigint(width, &value))
}

fn natural(digits: &str, radix: u32) -> Option<UBig> {
    let is_plain = digits.len() <= MAX_DIGITS && digits.chars().all(|c| c.is_digit(radix));
    is_plain.then(|| UBig::from_str_radix(digits, radix).ok())?
}

pub(super) fn float(literal: &str, format: Format) -> Option<Number> {
    if let Some(digits) = literal.strip_prefix("f0x") {
        return bit_pattern(digits, format);
    }
    if let Some(digits) = literal.strip_prefix("0x") {
        return hexadecimal(digits, format);
    }
    let is_negative = literal.starts_with('-');
    match literal.strip_prefix(['+', '-']).unwrap_or(literal) {
        "inf" if is_negative => Some(float::from_f64(format, f64::NEG_INFINITY)),
        "inf" => Some(float::from_f64(format, f64::INFINITY)),
        "qnan" => Some(nan(format, is_negative, quiet_bit(format))),
        magnitude => decimal(magnitude, is_negative, format),
    }
}

/// `+nan(0x1)` or `-snan(0x1)`, where `literal` is what precedes the parenthesis.
pub(super) fn nan_with_payload(literal: &str, payload: &str, format: Format) -> Option<Number> {
    let payload = u128::from_str_radix(payload.strip_prefix("0x")?, 16).ok()?;
    let fraction = match literal.strip_prefix(['+', '-'])? {
        _ if payload >= quiet_bit(format) => return None,
        "nan" => payload | quiet_bit(format),
        "snan" if payload != 0 => payload,
        _ => return None,
    };
    Some(nan(format, literal.starts_with('-'), fraction))
}

fn quiet_bit(format: Format) -> u128 {
    1 << (format.precision() - 2)
}

fn nan(format: Format, is_negative: bool, fraction: u128) -> Number {
    let sign = if is_negative { -1.0 } else { 1.0 };
    let infinity = float::from_f64(format, sign * f64::INFINITY);
    Number::from_u128(format.width(), infinity.to_u128().unwrap_or(0) | fraction)
}

fn bit_pattern(digits: &str, format: Format) -> Option<Number> {
    let bits = natural(digits, 16)?;
    (bits.bit_len() <= format.width() as usize).then(|| Number::from_biguint(format.width(), &bits))
}

/// What follows `0x`: a letter and the bits of its format, or the bits of a double.
fn hexadecimal(digits: &str, format: Format) -> Option<Number> {
    let mut letters = FORMAT_LETTERS.iter();
    let Some(&(_, written)) = letters.find(|&&(letter, _)| digits.starts_with(letter)) else {
        let bits = u64::from_str_radix(digits, 16).ok()?;
        return Some(from_double(f64::from_bits(bits), format));
    };
    let number = bit_pattern(&digits[1..], format).filter(|_| written == format)?;
    if format == Format::F128 {
        // The low half is written first.
        return Some(Number::from_u128(128, number.to_u128()?.rotate_left(64)));
    }
    Some(number)
}

/// A conversion would quiet a NaN, but a literal keeps the leading bits of its fraction.
fn from_double(value: f64, format: Format) -> Number {
    const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
    if !value.is_nan() {
        return float::from_f64(format, value);
    }
    let aligned_left = u128::from(value.to_bits()) << (128 - FRACTION_BITS);
    let fraction = aligned_left >> (128 - (format.precision() - 1));
    nan(format, value.is_sign_negative(), fraction)
}

/// `1.5e+10`, which must have its point.
fn decimal(magnitude: &str, is_negative: bool, format: Format) -> Option<Number> {
    let (mantissa, exponent) = match magnitude.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (magnitude, 0),
    };
    let (whole, fraction) = mantissa.split_once('.')?;
    let digits = natural(&[whole, fraction].concat(), 10)?;
    let exponent = i64::from(exponent) - fraction.len() as i64;
    Some(float::from_decimal(format, is_negative, &digits, exponent))
}
