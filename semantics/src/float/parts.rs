//! Taking a float apart, and scaling it by a power of two.

use dashu_int::{IBig, UBig};
use num_traits::ToPrimitive;

use super::encoding::Value;
use super::operation::{Operation, read_operands};
use super::{FastMath, Format, Mode, Rounding};
use crate::{Choice, Env, Number};

/// The exact value of a float.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Decomposed {
    pub negative: bool,
    pub magnitude: Magnitude,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Magnitude {
    /// `significand * 2^exponent`. The significand is as stored, with its leading bit: it is not
    /// reduced.
    Finite {
        significand: UBig,
        exponent: i32,
    },
    Infinite,
    Nan,
}

/// The exact value of `a`, if it is defined.
pub fn decompose(format: Format, a: &Number) -> Option<Decomposed> {
    let value = format.read(a)?;
    let magnitude = match value {
        Value::Finite(finite) => Magnitude::Finite {
            significand: finite.significand.into(),
            exponent: finite.exponent,
        },
        Value::Infinite { .. } => Magnitude::Infinite,
        Value::Nan(_) => Magnitude::Nan,
    };
    Some(Decomposed {
        negative: value.is_negative(),
        magnitude,
    })
}

/// `llvm.ldexp`: `a * 2^exponent`, for a signed exponent of any width.
pub fn ldexp(
    format: Format,
    mode: impl Into<Mode>,
    a: &Number,
    exponent: &Number,
    env: &mut Env,
) -> Number {
    /// More than the whole range of any format.
    const FAR: i32 = 1 << 16;
    let Some(exponent) = exponent.to_bigint() else {
        return Number::indeterminate(format.width(), &[a, exponent]);
    };
    let exponent = exponent.clamp(IBig::from(-FAR), IBig::from(FAR));
    let exponent = exponent.to_i32().expect("it is clamped");
    Operation::new(format, mode).run([a], env, |[a]| a.scaled(exponent))
}

/// `llvm.frexp`: a fraction in [0.5, 1), and an exponent of `width` bits, which is unspecified for
/// an infinity or a NaN.
pub fn frexp(
    format: Format,
    fastmath: FastMath,
    width: u32,
    a: &Number,
    env: &mut Env,
) -> (Number, Number) {
    let exponent_of = |value: Value| match value {
        Value::Finite(finite) if !value.is_zero() => finite.magnitude(),
        _ => 0,
    };
    let fraction = Operation::new(format, fastmath).run([a], env, |[a]| a.scaled(-exponent_of(a)));
    let exponent = match read_operands(format, fastmath, [a], width, env) {
        Ok([value @ Value::Finite(_)]) => Number::from_i64(width, exponent_of(value).into()),
        Ok(_) if env.chooser.leaves_unknown(Choice::Unspecified) => Number::undef(width),
        Ok(_) => Number::from_u64(width, env.chooser.bits(Choice::Unspecified, width.min(64))),
        Err(result) => result,
    };
    (fraction, exponent)
}

/// `llvm.modf`: the fractional part, then the integral part. Both have the sign of `a`.
pub fn modf(format: Format, fastmath: FastMath, a: &Number, env: &mut Env) -> (Number, Number) {
    let operation = Operation::new(format, fastmath);
    let fraction = operation.run([a], env, |[a]| match a {
        Value::Infinite { negative } => Value::ZERO.with_sign(negative),
        _ => a.remainder(Value::ONE, Rounding::TowardZero),
    });
    let integral = operation.run([a], env, |[a]| a.to_integral(Rounding::TowardZero));
    (fraction, integral)
}
