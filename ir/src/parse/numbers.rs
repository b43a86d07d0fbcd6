//! Number literals, and their values at a type.

use mliri_semantics::{Number, float};
use num_bigint::BigUint;

use super::{MAX_INTEGER_WIDTH, Parsed, Parser};
use crate::types::{IntegerSign, Type, TypeKind};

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
}

impl Literal<'_> {
    pub fn is_float(self) -> bool {
        self.form == Form::Float
    }

    /// The absolute value, if it fits in `width` bits.
    fn magnitude(self, width: u32) -> Option<Number> {
        let radix = if self.form == Form::Hex { 16 } else { 10 };
        if let Ok(small) = u64::from_str_radix(self.digits, radix) {
            return (u64::BITS - small.leading_zeros() <= width).then(|| Number::from_u64(width, small));
        }
        // Conversion takes quadratic time.
        let digits = self.digits.trim_start_matches('0');
        let large =
            (digits.len() <= MAX_INTEGER_WIDTH as usize).then(|| BigUint::parse_bytes(digits.as_bytes(), radix));
        large?.filter(|large| large.bits() <= width.into()).map(|large| Number::from_biguint(width, &large))
    }

    /// A signless integer may be written as signed or as unsigned.
    fn integer(self, width: u32, sign: IntegerSign) -> Option<Number> {
        let magnitude = self.magnitude(width)?;
        let value = match magnitude.to_u64() {
            Some(0) => return Some(magnitude),
            _ if !self.negative => magnitude,
            Some(small) if small <= i64::MAX as u64 => Number::from_i64(width, -(small as i64)),
            _ => Number::from_bigint(width, &-num_bigint::BigInt::from(magnitude.to_biguint()?)),
        };
        let top_bit = || value.extract(width - 1, 1).to_u64() == Some(1);
        let fits = match sign {
            IntegerSign::Unsigned => !self.negative,
            IntegerSign::Signless if !self.negative => true,
            _ => top_bit() == self.negative,
        };
        fits.then_some(value)
    }
}

impl<'s> Parser<'s> {
    pub fn sees_number(&self) -> bool {
        self.peek().is_ascii_digit() || self.sees("-")
    }

    pub(super) fn literal(&mut self) -> Parsed<Literal<'s>> {
        let start = self.at;
        let negative = self.eat("-");
        let decimal_end = |parser: &Self, from| parser.run(from, |byte| byte.is_ascii_digit());
        let mut end = decimal_end(self, self.at);
        let mut form = Form::Decimal;
        if end == self.at {
            return Err(self.expected("a number"));
        } else if self.text[self.at..].starts_with("0x") && self.byte(end + 1).is_ascii_hexdigit() {
            self.at += 2;
            (form, end) = (Form::Hex, self.run(self.at, |byte| byte.is_ascii_hexdigit()));
        } else if self.byte(end) == b'.' {
            (form, end) = (Form::Float, decimal_end(self, end + 1));
            let exponent = end + 1 + usize::from(matches!(self.byte(end + 1), b'+' | b'-'));
            if matches!(self.byte(end), b'e' | b'E') && self.byte(exponent).is_ascii_digit() {
                end = decimal_end(self, exponent);
            }
        }
        Ok(Literal { start, negative, form, digits: self.take_until(end) })
    }

    pub(super) fn literal_value(&self, literal: Literal<'_>, ty: &Type) -> Parsed<Number> {
        let fail = |message: String| self.error_at(literal.start, message);
        let value = match (ty.kind(), literal.form) {
            (&TypeKind::Float(format), Form::Float) => {
                // MLIR reads a decimal literal as a double, whatever its type.
                let value = literal.digits.parse::<f64>().ok();
                value.map(|value| float::from_f64(format, if literal.negative { -value } else { value }))
            }
            (TypeKind::Float(_), Form::Decimal) => {
                return Err(fail(format!("expected a float literal for type {ty}: add a decimal point")));
            }
            (TypeKind::Float(_), Form::Hex) if literal.negative => {
                return Err(fail("a hexadecimal float is a bit pattern, and takes no minus sign".into()));
            }
            (TypeKind::Float(format), Form::Hex) => literal.magnitude(format.width()),
            (TypeKind::Integer { .. } | TypeKind::Index, Form::Float) => {
                return Err(fail(format!("expected an integer for type {ty}, not a float literal")));
            }
            (&TypeKind::Integer { width, sign }, _) => literal.integer(width, sign),
            (TypeKind::Index, _) => literal.integer(64, IntegerSign::Signed),
            _ => return Err(fail(format!("a number cannot have type {ty}"))),
        };
        value.ok_or_else(|| fail(format!("this constant is out of range for type {ty}")))
    }

    /// A literal of a known scalar type. `true` and `false` are the literals of `i1`.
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
        if self.eat("true") { Some(true) } else { self.eat("false").then_some(false) }
    }

    /// An integer that fits `T`.
    pub fn integer<T: TryFrom<i128>>(&mut self) -> Parsed<T> {
        let literal = self.literal()?;
        if literal.is_float() {
            return Err(self.error_at(literal.start, "expected an integer, not a float literal"));
        }
        let magnitude = literal.magnitude(64).and_then(|number| number.to_u64()).map(i128::from);
        let value = magnitude.and_then(|value| T::try_from(if literal.negative { -value } else { value }).ok());
        value.ok_or_else(|| self.error_at(literal.start, "this integer is out of range"))
    }
}
