//! Conversions between formats, integers and decimal numbers.

use dashu_int::ops::BitTest;
use dashu_int::{IBig, UBig};

use super::encoding::Value;
use super::operation::Operation;
use super::{BinaryOp, FastMath, Format, Mode, Rounding, binary, exact};
use crate::partial::Range;
use crate::{Cause, Env, Number, Signedness, freeze};

/// `fpext`, `fptrunc` and `llvm.fptrunc.round`: any format to any other.
pub fn convert(
    from: Format,
    to: Format,
    mode: impl Into<Mode>,
    a: &Number,
    env: &mut Env,
) -> Number {
    let operation = Operation {
        from,
        ..Operation::new(to, mode)
    };
    operation
        .quick([a], |[a]| super::convert_word(from, to, a))
        .unwrap_or_else(|| operation.run([a], env, |[a]| a))
}

/// `sitofp` and `uitofp`. For `nneg`, first pass `a` through [`int::cast`](crate::int::cast) with
/// `ZExt`.
pub fn from_int(
    format: Format,
    signedness: Signedness,
    mode: impl Into<Mode>,
    a: &Number,
    env: &mut Env,
) -> Number {
    let operation = Operation::new(format, mode);
    let word =
        |[]: [u64; 0]| super::from_int_word(format, signedness, a.width(), a.defined_word()?);
    operation
        .quick([], word)
        .unwrap_or_else(|| match a.to_integer(signedness) {
            Some(value) => operation.finish(exact::integer(&value), &[], env),
            None => Number::indeterminate(format.width(), &[a]),
        })
}

/// `value` as an integer of the type, if it fits.
fn fit(value: Value, rounding: Rounding, signedness: Signedness, width: u32) -> Option<Number> {
    let Value::Finite(finite) = value else {
        return None;
    };
    let integer = finite.to_integer(rounding);
    let limits = Range::of_type(width, signedness);
    (limits.low..=limits.high)
        .contains(&integer)
        .then(|| Number::from_bigint(width, &integer))
}

/// `fptosi` and `fptoui`: rounds toward zero, and is poison if that does not fit `width` bits.
pub fn to_int(
    format: Format,
    signedness: Signedness,
    width: u32,
    a: &Number,
    env: &mut Env,
) -> Number {
    if width <= 64
        && let Some(result) = a
            .defined_word()
            .and_then(|a| super::to_int_word(format, signedness, width, a))
    {
        return Number::from_u64(width, result);
    }
    let Some(value) = format.read(a) else {
        return Number::indeterminate(width, &[a]);
    };
    fit(value, Rounding::TowardZero, signedness, width)
        .unwrap_or_else(|| Number::poison(width, env.poison(Cause::FloatToInt)))
}

/// `llvm.fptosi.sat` and `llvm.fptoui.sat`, and with another rounding a GPU's `cvt`: clamps to the
/// type, and NaN is 0.
pub fn to_int_saturating(
    format: Format,
    signedness: Signedness,
    width: u32,
    rounding: Rounding,
    a: &Number,
) -> Number {
    let Some(value) = format.read(a) else {
        return Number::indeterminate(width, &[a]);
    };
    fit(value, rounding, signedness, width).unwrap_or_else(|| {
        let limits = Range::of_type(width, signedness);
        let limit = if value.is_negative() {
            limits.low
        } else {
            limits.high
        };
        Number::from_bigint(width, &if value.is_nan() { IBig::ZERO } else { limit })
    })
}

/// `llvm.lround` (`NearestAway`) and `llvm.lrint`: a signed integer, which is frozen poison if it
/// does not fit.
pub fn round_to_int(
    format: Format,
    width: u32,
    rounding: Rounding,
    a: &Number,
    env: &mut Env,
) -> Number {
    let Some(value) = format.read(a) else {
        return Number::indeterminate(width, &[a]);
    };
    fit(value, rounding, Signedness::Signed, width)
        .unwrap_or_else(|| freeze(&Number::undef(width), env))
}

impl Value {
    pub(super) fn from_f64(value: f64) -> Self {
        Format::F64.decode(value.to_bits().into())
    }

    pub(super) fn to_f64(self) -> f64 {
        Format::F64
            .encode(self, Rounding::NearestEven)
            .map_or(f64::NAN, |bits| f64::from_bits(bits as u64))
    }
}

/// The `f64` nearest to `a`, if `a` is defined. Only `f80` and `f128` need rounding.
pub fn to_f64(format: Format, a: &Number) -> Option<f64> {
    format.read(a).map(Value::to_f64)
}

/// The number of the format nearest to `value`. It makes no choice. A NaN is undef in a format
/// without one.
pub fn from_f64(format: Format, value: f64) -> Number {
    match super::from_f64_word(format, value) {
        Some(bits) => Number::from_u64(format.width(), bits),
        None => nearest(format, Value::from_f64(value)),
    }
}

/// The number of the format nearest to `±digits * 10^exponent`.
pub fn from_decimal(format: Format, negative: bool, digits: &UBig, exponent: i64) -> Number {
    // Past these bounds every format has overflowed or underflowed.
    let exponent = exponent.clamp(-5000 - digits.bit_len() as i64, 5000);
    let power = UBig::from(10u8).pow(exponent.unsigned_abs() as usize);
    let value = if exponent < 0 {
        exact::ratio(negative, digits, &power, 0)
    } else {
        exact::to_odd(negative, &(digits * power), 0)
    };
    nearest(format, value)
}

fn nearest(format: Format, value: Value) -> Number {
    let bits = format.encode(value, Rounding::NearestEven);
    bits.map_or_else(
        || Number::undef(format.width()),
        |bits| Number::from_u128(format.width(), bits),
    )
}

/// A scale of the OCP MX formats passes through `f8E8M0FNU`.
fn scale_in(
    format: Format,
    fastmath: FastMath,
    (from, scale): (Format, &Number),
    env: &mut Env,
) -> Number {
    let scale = convert(from, Format::F8E8M0FNU, fastmath, scale, env);
    convert(Format::F8E8M0FNU, format, fastmath, &scale, env)
}

/// `arith.scaling_extf`: extends `a`, then multiplies it by `scale`.
pub fn scaling_extend(
    from: Format,
    to: Format,
    fastmath: FastMath,
    a: &Number,
    scale: (Format, &Number),
    env: &mut Env,
) -> Number {
    let a = convert(from, to, fastmath, a, env);
    let scale = scale_in(to, fastmath, scale, env);
    binary(BinaryOp::Mul, to, fastmath, &a, &scale, env)
}

/// `arith.scaling_truncf`: divides `a` by `scale`, then truncates it.
pub fn scaling_truncate(
    from: Format,
    to: Format,
    mode: Mode,
    a: &Number,
    scale: (Format, &Number),
    env: &mut Env,
) -> Number {
    let scale = scale_in(from, mode.fastmath, scale, env);
    let quotient = binary(BinaryOp::Div, from, mode.fastmath, a, &scale, env);
    convert(from, to, mode, &quotient, env)
}
