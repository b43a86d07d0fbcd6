//! Number literals, and their values at a type.

use dashu_int::ops::{BitTest, PowerOfTwo};
use dashu_int::{IBig, UBig};
use mliri_semantics::{Number, float};

use super::{MAX_INTEGER_WIDTH, Parsed, Parser};
use crate::uniqued::{IntegerSign, Type, TypeKind};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Decimal,
    Hex,
    Float,
}

#[derive(Clone, Copy)]
pub(super) struct Literal<'s> {
    start: usize,
    negative: bool,
    form: Form,
    digits: &'s str,
    /// What the digits of a short decimal integer come to.
    small: Option<u64>,
}

/// As much of an integer's absolute value as decides whether a type holds it.
#[derive(Clone, Copy)]
struct Magnitude {
    bits: u64,
    is_power_of_two: bool,
}

impl Literal<'_> {
    pub fn is_float(self) -> bool {
        self.form == Form::Float
    }

    /// The absolute value of an integer, if it fits in 64 bits.
    #[inline(always)]
    fn word(self) -> Option<u64> {
        if self.small.is_some() {
            self.small
        } else {
            u64::from_str_radix(self.digits, self.radix()).ok()
        }
    }

    fn radix(self) -> u32 {
        if self.form == Form::Hex { 16 } else { 10 }
    }

    /// Whether a type holds this integer. A signless type takes what is written as signed or as
    /// unsigned.
    #[inline]
    fn fits(self, magnitude: Magnitude, width: u32, sign: IntegerSign) -> bool {
        let Magnitude {
            bits,
            is_power_of_two,
        } = magnitude;
        let width = u64::from(width);
        match (sign, self.negative) {
            _ if bits == 0 => true,
            (IntegerSign::Unsigned, true) => false,
            (IntegerSign::Signed, false) => bits < width,
            (_, false) => bits <= width,
            (_, true) => bits < width || (bits == width && is_power_of_two),
        }
    }

    #[inline(always)]
    fn integer(self, width: u32, sign: IntegerSign) -> Option<Number> {
        let Some(word) = self.word().filter(|_| width <= 64) else {
            return self.wide_integer(width, sign);
        };
        let magnitude = Magnitude {
            bits: (u64::BITS - word.leading_zeros()).into(),
            is_power_of_two: word.is_power_of_two(),
        };
        if !self.fits(magnitude, width, sign) {
            return None;
        }
        let value = if self.negative {
            word.wrapping_neg()
        } else {
            word
        };
        Some(Number::from_u64(width, value))
    }

    #[inline(never)]
    fn wide_integer(self, width: u32, sign: IntegerSign) -> Option<Number> {
        // Conversion takes more than linear time, and no type holds so many digits.
        let significant = self.digits.trim_start_matches('0');
        if significant.len() > MAX_INTEGER_WIDTH as usize {
            return None;
        }
        let absolute = match significant {
            "" => UBig::ZERO,
            digits => UBig::from_str_radix(digits, self.radix()).ok()?,
        };
        let magnitude = Magnitude {
            bits: absolute.bit_len() as u64,
            is_power_of_two: absolute.is_power_of_two(),
        };
        if !self.fits(magnitude, width, sign) {
            return None;
        }
        let absolute = IBig::from(absolute);
        let value = if self.negative { -absolute } else { absolute };
        Some(Number::from_bigint(width, &value))
    }
}

impl<'s> Parser<'s> {
    pub fn sees_number(&self) -> bool {
        self.peek().is_ascii_digit() || self.sees("-")
    }

    #[inline(always)]
    pub(super) fn literal(&mut self) -> Parsed<Literal<'s>> {
        const SHORT: usize = u64::MAX.ilog10() as usize;
        let start = self.at;
        let negative = self.eat("-");
        let mut end = self.at;
        let mut value = 0_u64;
        while let digit @ b'0'..=b'9' = self.byte(end) {
            end += 1;
            value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
        }
        let (form, end) = match self.byte(end) {
            _ if end == self.at => return Err(self.expected("a number")),
            b'x' if end == self.at + 1 && value == 0 && self.byte(end + 1).is_ascii_hexdigit() => {
                self.at = end + 1;
                let end = self.run(self.at, |byte| byte.is_ascii_hexdigit());
                (Form::Hex, end)
            }
            b'.' => (Form::Float, self.fraction_end(end + 1)),
            _ => (Form::Decimal, end),
        };
        let small = (form == Form::Decimal && end - self.at <= SHORT).then_some(value);
        Ok(Literal {
            start,
            negative,
            form,
            digits: self.take_until(end),
            small,
        })
    }

    /// The end of the digits after a point, and of any exponent.
    fn fraction_end(&self, start: usize) -> usize {
        let digits_end = |from| self.run(from, |byte| byte.is_ascii_digit());
        let end = digits_end(start);
        let exponent = end + 1 + usize::from(matches!(self.byte(end + 1), b'+' | b'-'));
        let has_exponent =
            matches!(self.byte(end), b'e' | b'E') && self.byte(exponent).is_ascii_digit();
        if has_exponent {
            digits_end(exponent)
        } else {
            end
        }
    }

    #[inline(always)]
    pub(super) fn literal_value(&self, literal: Literal<'_>, ty: &Type) -> Parsed<Number> {
        let value = match (ty.kind(), literal.form) {
            (&TypeKind::Integer { width, sign }, Form::Decimal | Form::Hex) => {
                literal.integer(width, sign)
            }
            (TypeKind::Quantized(quantized), Form::Decimal | Form::Hex) => {
                literal.integer(quantized.width, IntegerSign::Signless)
            }
            (TypeKind::Index, Form::Decimal | Form::Hex) => {
                literal.integer(64, IntegerSign::Signed)
            }
            (&TypeKind::Float(format), Form::Float) => {
                // MLIR reads a decimal literal as a double, whatever its type.
                let value = literal.digits.parse::<f64>().ok();
                value.map(|value| {
                    float::from_f64(format, if literal.negative { -value } else { value })
                })
            }
            (TypeKind::Float(format), Form::Hex) if !literal.negative => {
                literal.integer(format.width(), IntegerSign::Unsigned)
            }
            _ => None,
        };
        value.ok_or_else(|| self.error_at(literal.start, misfit(literal, ty)))
    }

    /// A literal of a known scalar type. `true` and `false` are the literals of `i1`.
    #[inline(always)]
    pub fn number(&mut self, ty: &Type) -> Parsed<Number> {
        if matches!(ty.kind(), TypeKind::Integer { width: 1, .. })
            && let Some(value) = self.optional_bool()
        {
            return Ok(Number::from_bool(value));
        }
        if !self.sees_number() {
            return Err(self.expected(format_args!("a number of type {ty}")));
        }
        let literal = self.literal()?;
        self.literal_value(literal, ty)
    }

    pub fn optional_bool(&mut self) -> Option<bool> {
        if self.eat("true") {
            Some(true)
        } else {
            self.eat("false").then_some(false)
        }
    }

    /// An integer that fits `T`.
    pub fn integer<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        let literal = self.literal()?;
        if literal.is_float() {
            return Err(self.error_at(literal.start, "expected an integer, not a float literal"));
        }
        let magnitude = literal.word().map(i128::from);
        let value = magnitude
            .and_then(|value| T::try_from(if literal.negative { -value } else { value }).ok());
        value.ok_or_else(|| self.error_at(literal.start, "this integer is out of range"))
    }
}

/// Why a literal has no value of this type.
#[cold]
fn misfit(literal: Literal<'_>, ty: &Type) -> String {
    match (ty.kind(), literal.form) {
        (TypeKind::Float(_), Form::Decimal) => {
            format!("expected a float literal for type {ty}: add a decimal point")
        }
        (TypeKind::Float(_), Form::Hex) if literal.negative => {
            "a hexadecimal float is a bit pattern, and takes no minus sign".into()
        }
        (TypeKind::Integer { .. } | TypeKind::Index, Form::Float) => {
            format!("expected an integer for type {ty}, not a float literal")
        }
        _ if ty.bit_width().is_some() => format!("this constant is out of range for type {ty}"),
        _ => format!("a number cannot have type {ty}"),
    }
}
