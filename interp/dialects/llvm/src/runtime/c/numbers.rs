//! Numbers from text, after C17 7.22.1, and the integer arithmetic of `stdlib.h`.

use dashu_int::UBig;
use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;
use mliri_semantics::Number;
use mliri_semantics::float::{self, Classes, Format, Magnitude};

use super::CHARACTER;
use super::ctype::is_space;
use super::cursor::Cursor;
use super::errno::{self, EINVAL, ERANGE};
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

impl Cursor<'_> {
    /// `word` is in lower case.
    fn eat_word(&mut self, word: &str) -> bool {
        let found = self
            .0
            .split_at_checked(word.len())
            .filter(|(prefix, _)| prefix.eq_ignore_ascii_case(word.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    /// Whether it was a minus.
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
        *self = if is_there { ahead } else { *self };
        is_there
    }

    /// 64 bits, which saturate. A `base` of 0 is taken from the prefix.
    pub fn integer(&mut self, base: u32, is_signed: bool, standard: Standard) -> Option<Parsed> {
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
        let greatest = if is_signed {
            i64::MAX as u64 + u64::from(is_negative)
        } else {
            u64::MAX
        };
        let is_out_of_range = magnitude > greatest.into();
        let bits = match (is_out_of_range, is_negative) {
            (true, _) => greatest,
            (false, true) => (magnitude as u64).wrapping_neg(),
            (false, false) => magnitude as u64,
        };
        Some(Parsed {
            number: Number::from_u64(64, bits),
            is_out_of_range,
        })
    }

    pub fn float(&mut self, format: Format) -> Option<Parsed> {
        let is_negative = self.sign();
        let special = |value: f64| {
            float::from_f64(format, value.copysign(if is_negative { -1.0 } else { 1.0 }))
        };
        if self.eat_word("infinity") || self.eat_word("inf") {
            return Some(Parsed {
                number: special(f64::INFINITY),
                is_out_of_range: false,
            });
        }
        if self.eat_word("nan") {
            let mut ahead = *self;
            let mut number = special(f64::NAN);
            if ahead.eat(b"(")
                && let tag = ahead.take_while(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
                && ahead.eat(b")")
            {
                *self = ahead;
                number = with_payload(format, &number, tag);
            }
            return Some(Parsed {
                number,
                is_out_of_range: false,
            });
        }
        let mut ahead = *self;
        let (digits, exponent) = match ahead.eat_word("0x").then(|| ahead.finite(16)).flatten() {
            Some((digits, twos)) => {
                *self = ahead;
                match twos.clamp(-MAX_BINARY_EXPONENT, MAX_BINARY_EXPONENT) {
                    twos @ 0.. => (digits << twos as usize, 0),
                    twos => (digits * UBig::from(5u8).pow(-twos as usize), twos),
                }
            }
            None => self.finite(10)?,
        };
        let number = float::from_decimal(format, is_negative, &digits, exponent);
        Some(Parsed {
            is_out_of_range: is_out_of_range(format, &number, &digits, exponent),
            number,
        })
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
    let width = format.precision() - 2;
    match tag
        .integer(0, false, Standard::C17)
        .filter(|_| tag.0.is_empty())
    {
        Some(payload) => payload
            .number
            .extract(0, width)
            .concat(&nan.extract(width, format.width() - width)),
        None => nan.clone(),
    }
}

/// Whether rounding `digits * 10^exponent` to `number` overflowed, or gave a tiny and inexact
/// result.
fn is_out_of_range(format: Format, number: &Number, digits: &UBig, exponent: i64) -> bool {
    match (
        float::classify(format, number),
        float::decompose(format, number).map(|parts| parts.magnitude),
    ) {
        (
            Some(class),
            Some(Magnitude::Finite {
                significand,
                exponent: twos,
            }),
        ) if class.intersects(Classes::SUBNORMAL) => {
            significand * UBig::from(10u8).pow(-exponent as usize) != digits << -twos as usize
        }
        (Some(class), _) => !class.intersects(Classes::NORMAL) && !digits.is_zero(),
        (None, _) => false,
    }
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
    cx.memory.read_bytes(text, used as u64 + 1, CHARACTER)?;
    if !end.is_null() {
        cx.memory.store_pointer(
            end,
            8,
            text.offset(if parsed.is_some() { used as i64 } else { 0 }),
        )?;
    }
    let parsed = parsed.unwrap_or(Parsed {
        number: Number::from_u64(width, 0),
        is_out_of_range: false,
    });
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
    Ok(Float(
        format,
        convert(cx, strings, format.width(), |cursor| cursor.float(format))?.number,
    ))
}

fn out_of_range(name: &str) -> Stop {
    Stop::ub(
        Ub::Precondition,
        format!("the result of `{name}` does not fit its type"),
    )
}

pub(super) fn register(library: &mut Library) {
    for (standard, prefix) in [(Standard::C17, ""), (Standard::C23, "__isoc23_")] {
        for name in [
            "strtol",
            "strtoll",
            "strtoimax",
            "strtoul",
            "strtoull",
            "strtoumax",
        ] {
            let is_signed = !name.contains('u');
            library.define(
                &format!("{prefix}{name}"),
                move |cx, (strings, base): ((Pointer, Pointer), u32)| match base {
                    1 | 37.. => errno::set(cx, EINVAL).map(|()| Number::from_u64(64, 0)),
                    _ => Ok(convert(cx, strings, 64, |cursor| {
                        cursor.integer(base, is_signed, standard)
                    })?
                    .number),
                },
            );
        }
    }
    for (name, width) in [("atoi", 32), ("atol", 64), ("atoll", 64)] {
        library.define(name, move |cx, text| {
            let parsed = convert(cx, (text, Pointer::NULL), 64, |cursor| {
                cursor.integer(10, true, Standard::C17)
            })?;
            let result = parsed.number.extract(0, width);
            let fits = !parsed.is_out_of_range && result.to_i64() == parsed.number.to_i64();
            if fits {
                Ok(result)
            } else {
                Err(out_of_range(name))
            }
        });
    }
    for (name, format) in [
        ("strtof", Format::F32),
        ("strtod", Format::F64),
        ("strtold", Format::F80),
        ("strtof128", Format::F128),
    ] {
        library.define(name, move |cx, strings| convert_float(cx, strings, format));
    }
    library.define("atof", |cx, text| {
        convert_float(cx, (text, Pointer::NULL), Format::F64)
    });

    library.define("abs", |_, a: i32| {
        a.checked_abs().ok_or_else(|| out_of_range("abs"))
    });
    library.define("div", |_, (a, b): (i32, i32)| {
        divide(32, a.checked_div(b).map(|q| [q, a % b].map(i64::from)))
    });
    library.define("ffs", |_, a: u32| {
        Ok(if a == 0 { 0 } else { a.trailing_zeros() + 1 })
    });
    for prefix in ["l", "ll", "imax"] {
        let name = format!("{prefix}abs");
        library.define(&name.clone(), move |_, a: i64| {
            a.checked_abs().ok_or_else(|| out_of_range(&name))
        });
        library.define(&format!("{prefix}div"), |_, (a, b): (i64, i64)| {
            divide(64, a.checked_div(b).map(|q| [q, a % b]))
        });
    }
    for name in ["ffsl", "ffsll"] {
        library.define(name, |_, a: u64| {
            Ok(if a == 0 { 0 } else { a.trailing_zeros() + 1 })
        });
    }
}

fn divide(width: u32, quotient_and_remainder: Option<[i64; 2]>) -> Result<[Number; 2]> {
    let parts = quotient_and_remainder
        .ok_or_else(|| Stop::ub(Ub::Division, "a division by zero, or one that overflows"))?;
    Ok(parts.map(|part| Number::from_i64(width, part)))
}
