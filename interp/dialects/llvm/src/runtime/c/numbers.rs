//! Numbers from text, after C17 7.22.1, and the integer arithmetic of `stdlib.h`.

use dashu_int::UBig;
use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;
use mliri_semantics::Signedness::{self, Signed, Unsigned};
use mliri_semantics::float::{self, Classes, Format, Magnitude};
use mliri_semantics::{Number, int};

use super::CHARACTER;
use super::ctype::is_space;
use super::cursor::Cursor;
use super::errno::{self, EINVAL, ERANGE};
use crate::platform::Platform;
use crate::runtime::native::{Define, Float};

/// Past this many, the digits of a float only count for being zero or not. No `f128` has as many.
const MAX_DIGITS: usize = 12_000;
/// With that many digits, every format has overflowed or underflowed by this power of two.
const MAX_BINARY_EXPONENT: i64 = 70_000;

/// Which standard a function follows. glibc's headers rename those of C23, which also read `0b101`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standard {
    C17,
    C23,
}

pub(super) struct Parsed {
    pub number: Number,
    pub is_out_of_range: bool,
}

impl Parsed {
    fn in_range(number: Number) -> Self {
        Self {
            number,
            is_out_of_range: false,
        }
    }
}

impl Cursor<'_> {
    /// As [`Self::eat`], in either case of letters.
    fn eat_word(&mut self, word: &str) -> bool {
        match self.0.split_at_checked(word.len()) {
            Some((prefix, rest)) if prefix.eq_ignore_ascii_case(word.as_bytes()) => {
                self.0 = rest;
                true
            }
            _ => false,
        }
    }

    /// Passes over a sign, and says whether it was a minus.
    fn sign(&mut self) -> bool {
        !self.eat(b"+") && self.eat(b"-")
    }

    fn digits(&mut self, base: u32) -> impl ExactSizeIterator<Item = u8> {
        let digits = self.take_while(move |byte| char::from(byte).is_digit(base));
        digits
            .iter()
            .map(move |&byte| char::from(byte).to_digit(base).unwrap_or(0) as u8)
    }

    /// A prefix counts only if a digit follows it.
    fn eat_radix(&mut self, prefix: &str, base: u32) -> bool {
        let mut ahead = *self;
        let is_there = ahead.eat_word(prefix) && { ahead }.digits(base).len() > 0;
        if is_there {
            *self = ahead;
        }
        is_there
    }

    /// An integer of 64 bits, which saturates. A `base` of 0 is taken from the prefix.
    pub fn integer(
        &mut self,
        base: u32,
        signedness: Signedness,
        standard: Standard,
    ) -> Option<Parsed> {
        self.integer_of(64, base, signedness, standard)
    }

    /// The number has 64 bits, and is out of range unless it fits in `width`.
    fn integer_of(
        &mut self,
        width: u32,
        base: u32,
        signedness: Signedness,
        standard: Standard,
    ) -> Option<Parsed> {
        let is_negative = self.sign();
        let base = match base {
            0 | 16 if self.eat_radix("0x", 16) => 16,
            0 | 2 if standard == Standard::C23 && self.eat_radix("0b", 2) => 2,
            0 if self.0.starts_with(b"0") => 8,
            0 => 10,
            _ => base,
        };
        let digits = Some(self.digits(base)).filter(|digits| digits.len() > 0)?;
        let magnitude = digits.fold(0, |sum: u128, digit| {
            (sum * u128::from(base) + u128::from(digit)).min(1 << 64)
        });
        let greatest = match signedness {
            Signed => int::mask(width - 1) + u64::from(is_negative),
            Unsigned => int::mask(width),
        };
        let is_out_of_range = magnitude > greatest.into();
        let bits = if is_out_of_range {
            greatest
        } else if is_negative {
            (magnitude as u64).wrapping_neg()
        } else {
            magnitude as u64
        };
        Some(Parsed {
            number: Number::from_u64(64, bits),
            is_out_of_range,
        })
    }

    pub fn float(&mut self, format: Format) -> Option<Parsed> {
        let is_negative = self.sign();
        let sign = if is_negative { -1.0 } else { 1.0 };
        let special = |value: f64| float::from_f64(format, value.copysign(sign));
        if self.eat_word("infinity") || self.eat_word("inf") {
            return Some(Parsed::in_range(special(f64::INFINITY)));
        }
        if self.eat_word("nan") {
            let tag = self.nan_tag().unwrap_or_default();
            return Some(Parsed::in_range(with_payload(
                format,
                &special(f64::NAN),
                tag,
            )));
        }
        let (digits, exponent) = self.hexadecimal().or_else(|| self.finite(10))?;
        let number = float::from_decimal(format, is_negative, &digits, exponent);
        Some(Parsed {
            is_out_of_range: is_out_of_range(format, &number, &digits, exponent),
            number,
        })
    }

    /// The text in the parentheses that may follow `nan`.
    fn nan_tag(&mut self) -> Option<&[u8]> {
        let mut ahead = Cursor(self.0.strip_prefix(b"(")?);
        let tag = ahead.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        self.0 = ahead.0.strip_prefix(b")")?;
        Some(tag)
    }

    /// A float that starts with `0x`, as an integer and the power of 10 that scales it.
    fn hexadecimal(&mut self) -> Option<(UBig, i64)> {
        let mut ahead = *self;
        if !ahead.eat_word("0x") {
            return None;
        }
        let (digits, twos) = ahead.finite(16)?;
        *self = ahead;
        Some(
            match twos.clamp(-MAX_BINARY_EXPONENT, MAX_BINARY_EXPONENT) {
                twos @ 0.. => (digits << twos as usize, 0),
                // A half is five tenths.
                twos => (digits * UBig::from(5u8).pow(-twos as usize), twos),
            },
        )
    }

    /// The digits as an integer, and the power of 10, or in base 16 of 2, that scales them.
    fn finite(&mut self, base: u32) -> Option<(UBig, i64)> {
        let mut digits: Vec<u8> = self.digits(base).collect();
        let whole = digits.len();
        if self.eat(b".") {
            digits.extend(self.digits(base));
        }
        if digits.is_empty() {
            return None;
        }
        let kept = digits.iter().take_while(|&&digit| digit == 0).count() + MAX_DIGITS;
        if digits.len() > kept {
            let is_inexact = digits.drain(kept..).any(|digit| digit != 0);
            digits.push(is_inexact.into());
        }
        let (marker, per_digit) = if base == 16 { ("p", 4) } else { ("e", 1) };
        let mut ahead = *self;
        let mut exponent = (whole as i64 - digits.len() as i64) * per_digit;
        if ahead.eat_word(marker)
            && let is_negative = ahead.sign()
            && let Some(written) = ahead.count().map(|count| count.min(1 << 60) as i64)
        {
            *self = ahead;
            exponent += if is_negative { -written } else { written };
        }
        let spell = |&digit: &u8| char::from_digit(digit.into(), base);
        let text = digits.iter().map(spell).collect::<Option<String>>()?;
        Some((UBig::from_str_radix(&text, base).ok()?, exponent))
    }
}

/// A NaN with the payload that the tag spells, if that is an integer.
pub(super) fn with_payload(format: Format, nan: &Number, tag: &[u8]) -> Number {
    let mut tag = Cursor(tag);
    let parsed = tag.integer(0, Unsigned, Standard::C17);
    let Some(parsed) = parsed.filter(|_| tag.0.is_empty()) else {
        return nan.clone();
    };
    // The payload is the fraction, less the bit that makes the NaN quiet.
    let width = format.precision() - 2;
    let above_payload = nan.extract(width, format.width() - width);
    parsed.number.extract(0, width).concat(&above_payload)
}

/// Whether rounding `digits * 10^exponent` to `number` overflowed, or gave a tiny and inexact
/// result.
fn is_out_of_range(format: Format, number: &Number, digits: &UBig, exponent: i64) -> bool {
    let Some(class) = float::classify(format, number) else {
        return false;
    };
    if class.intersects(Classes::SUBNORMAL)
        && let Some(parts) = float::decompose(format, number)
        && let Magnitude::Finite {
            significand,
            exponent: twos,
        } = parts.magnitude
    {
        // Both exponents are negative, so each side is scaled by the other's.
        return significand * UBig::from(10u8).pow(-exponent as usize) != digits << -twos as usize;
    }
    !class.intersects(Classes::NORMAL) && !digits.is_zero()
}

/// Parses after white space, and stores where that ended unless `end` is null.
fn convert(
    cx: &mut OpContext<'_>,
    (text, end): (Pointer, Pointer),
    width: u32,
    parse: impl FnOnce(&mut Cursor<'_>) -> Option<Parsed>,
) -> Result<Parsed> {
    let bytes = cx.memory.peek(text)?;
    let mut cursor = Cursor(bytes);
    cursor.take_while(is_space);
    let parsed = parse(&mut cursor);
    let used = bytes.len() - cursor.0.len();
    // The byte that ended the number was read too.
    cx.memory.read_bytes(text, used as u64 + 1, CHARACTER)?;
    if !end.is_null() {
        let length = if parsed.is_some() { used } else { 0 };
        cx.memory
            .store_pointer(end, 8, text.offset(length as i64))?;
    }
    let parsed = parsed.unwrap_or(Parsed::in_range(Number::from_u64(width, 0)));
    if parsed.is_out_of_range {
        errno::set(cx, ERANGE)?;
    }
    Ok(parsed)
}

fn convert_float(
    cx: &mut OpContext<'_>,
    strings: (Pointer, Pointer),
    format: Format,
) -> Result<Float> {
    let parsed = convert(cx, strings, format.width(), |cursor| cursor.float(format))?;
    Ok(Float(format, parsed.number))
}

/// The width of the integer type that one of these functions is for.
fn integer_width(cx: &OpContext<'_>, function: &str) -> u32 {
    match function {
        "atoi" | "abs" | "div" => 32,
        "strtol" | "strtoul" | "atol" | "labs" | "ldiv" => Platform::of(cx.layout()).long_width(),
        _ => 64,
    }
}

fn out_of_range(name: &str) -> Stop {
    Stop::ub(
        Ub::Precondition,
        format!("the result of `{name}` does not fit its type"),
    )
}

pub(super) fn register(library: &mut Library) {
    register_to_integer(library);
    register_to_float(library);
    register_arithmetic(library);
}

fn register_to_integer(library: &mut Library) {
    for (standard, prefix) in [(Standard::C17, ""), (Standard::C23, "__isoc23_")] {
        for (name, signedness) in [
            ("strtol", Signed),
            ("strtoll", Signed),
            ("strtoimax", Signed),
            ("strtoul", Unsigned),
            ("strtoull", Unsigned),
            ("strtoumax", Unsigned),
        ] {
            library.define(&format!("{prefix}{name}"), move |cx, (strings, base)| {
                if base == 1 || base > 36 {
                    errno::set(cx, EINVAL)?;
                    return Ok(Number::from_u64(64, 0));
                }
                let width = integer_width(cx, name);
                let parse =
                    |cursor: &mut Cursor<'_>| cursor.integer_of(width, base, signedness, standard);
                Ok(convert(cx, strings, 64, parse)?.number)
            });
        }
    }
    // C17 7.22.1: a result of these that cannot be represented is undefined.
    for name in ["atoi", "atol", "atoll"] {
        library.define(name, move |cx, text| {
            let width = integer_width(cx, name);
            let parse = |cursor: &mut Cursor<'_>| cursor.integer(10, Signed, Standard::C17);
            let parsed = convert(cx, (text, Pointer::NULL), 64, parse)?;
            let result = parsed.number.extract(0, width);
            if parsed.is_out_of_range || result.to_i64() != parsed.number.to_i64() {
                return Err(out_of_range(name));
            }
            Ok(result)
        });
    }
}

fn register_to_float(library: &mut Library) {
    for (name, format) in [
        ("strtof", Format::F32),
        ("strtod", Format::F64),
        ("strtof128", Format::F128),
    ] {
        library.define(name, move |cx, strings| convert_float(cx, strings, format));
    }
    library.define("strtold", |cx, strings| {
        convert_float(cx, strings, Platform::of(cx.layout()).long_double()?)
    });
    library.define("atof", |cx, text| {
        convert_float(cx, (text, Pointer::NULL), Format::F64)
    });
}

fn register_arithmetic(library: &mut Library) {
    for name in ["abs", "labs", "llabs", "imaxabs"] {
        library.define_with(name, move |cx, arguments| {
            let width = integer_width(cx, name);
            let value = arguments.signed(width)?;
            fitting(width, i128::from(value).abs()).ok_or_else(|| out_of_range(name))
        });
    }
    for name in ["div", "ldiv", "lldiv", "imaxdiv"] {
        library.define_with(name, move |cx, arguments| {
            Platform::of(cx.layout()).require_lp64(&format!("`{name}`"))?;
            let width = integer_width(cx, name);
            let dividend = i128::from(arguments.signed(width)?);
            let divisor = i128::from(arguments.signed(width)?);
            let quotient = dividend
                .checked_div(divisor)
                .and_then(|it| fitting(width, it));
            let quotient = quotient.ok_or_else(bad_division)?;
            Ok([
                quotient,
                Number::from_i64(width, (dividend % divisor) as i64),
            ])
        });
    }
    library.define("ffs", |_, bits: u32| Ok(first_set(bits.into())));
    for name in ["ffsl", "ffsll"] {
        library.define(name, |_, bits| Ok(first_set(bits)));
    }
}

/// `None` if the value is outside the signed integers of this width.
fn fitting(width: u32, value: i128) -> Option<Number> {
    let number = Number::from_i64(width, value as i64);
    (number.to_i64().map(i128::from) == Some(value)).then_some(number)
}

fn bad_division() -> Stop {
    Stop::ub(Ub::Division, "a division by zero, or one that overflows")
}

/// The position of the lowest set bit, counted from 1, or 0 if there is none.
fn first_set(bits: u64) -> u32 {
    if bits == 0 {
        0
    } else {
        bits.trailing_zeros() + 1
    }
}
