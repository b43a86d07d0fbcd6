//! The elementary functions. Formats up to `f64` compute them in `f64` with the `libm` crate, never
//! with the host's library, so that every machine agrees.

mod estimates;

use std::f64::consts::PI;

use super::encoding::Value;
use super::operation::{Accuracy, Operation};
use super::{BinaryOp, FastMath, Format, UnaryOp, wide};
use crate::{Choice, Chooser, Env, Number};

/// The unrounded `op a`, with more precision than `format` has, or for `f64` as much.
pub(super) fn unary(op: UnaryOp, format: Format, a: Value) -> Option<Value> {
    if format.width() > 64 {
        wide::unary(op, a)
    } else {
        unary_f64(op, a.to_f64()).map(Value::from_f64)
    }
}

/// The unrounded `Pow`, `Atan2` or `Hypot`.
pub(super) fn binary(op: BinaryOp, format: Format, a: Value, b: Value) -> Option<Value> {
    if a.is_signaling() || b.is_signaling() {
        Some(Value::NAN)
    } else if format.width() > 64 {
        wide::binary(op, a, b)
    } else {
        binary_f64(op, a.to_f64(), b.to_f64()).map(Value::from_f64)
    }
}

/// An approximate [`unary`](super::unary) on a word, without flags. It declines unless the seed is
/// the plain one.
#[inline]
pub fn approximate_word(op: UnaryOp, format: Format, a: u64, chooser: &mut Chooser) -> Option<u64> {
    if chooser.seed() != 0 {
        return None;
    }
    let value = unary_f64(op, super::to_f64_word(format, a)?)?;
    let result = super::from_f64_word(format, value)?;
    if value.is_finite() && value != 0.0 {
        chooser.choose(Choice::Approximation, 3);
    }
    Some(result)
}

/// It is `None` for an operation that is not approximate.
pub(super) fn unary_f64(op: UnaryOp, x: f64) -> Option<f64> {
    use UnaryOp::*;
    Some(match op {
        Neg | Abs | Sqrt | Ceil | Floor | Trunc | Round | RoundEven | Rint | Canonicalize
        | Logb => return None,
        Rsqrt => 1.0 / x.sqrt(),
        Cbrt => libm::cbrt(x),
        Exp => libm::exp(x),
        Exp2 => libm::exp2(x),
        Exp10 => libm::pow(10.0, x),
        Expm1 => libm::expm1(x),
        Log => libm::log(x),
        Log2 => libm::log2(x),
        Log10 => libm::log10(x),
        Log1p => libm::log1p(x),
        Sin => libm::sin(x),
        Cos => libm::cos(x),
        Tan => libm::tan(x),
        SinPi => sin_pi(x),
        CosPi => cos_pi(x),
        Asin => libm::asin(x),
        Acos => libm::acos(x),
        Atan => libm::atan(x),
        Sinh => libm::sinh(x),
        Cosh => libm::cosh(x),
        Tanh => libm::tanh(x),
        Asinh => libm::asinh(x),
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Atanh => libm::atanh(x),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Gamma => libm::tgamma(x),
        LogGamma => libm::lgamma(x),
    })
}

pub(super) fn binary_f64(op: BinaryOp, a: f64, b: f64) -> Option<f64> {
    match op {
        BinaryOp::Pow => Some(libm::pow(a, b)),
        BinaryOp::Atan2 => Some(libm::atan2(a, b)),
        BinaryOp::Hypot => Some(libm::hypot(a, b)),
        _ => None,
    }
}

/// `sin(πx)`, reduced exactly. At an integer it is a zero of the sign of `x`.
fn sin_pi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0);
    let half_turns = turn.abs().min(1.0 - turn.abs());
    if half_turns == 0.0 {
        0f64.copysign(x)
    } else {
        libm::sin(PI * half_turns).copysign(turn)
    }
}

/// `cos(πx)`, reduced exactly.
fn cos_pi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0).abs();
    if turn < 0.25 {
        libm::cos(PI * turn)
    } else {
        libm::sin(PI * (0.5 - turn))
    }
}

/// The kind of a Bessel function.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Bessel {
    J,
    Y,
}

/// POSIX's `jn` and `yn`. It is `None` for `f80` and `f128`, and takes time in proportion to the
/// order.
pub fn bessel(
    kind: Bessel,
    format: Format,
    order: i32,
    a: &Number,
    env: &mut Env,
) -> Option<Number> {
    let function = if kind == Bessel::J {
        libm::jn
    } else {
        libm::yn
    };
    let operation = Operation::new(format, FastMath::NONE).function(Accuracy::Library);
    (format.width() <= 64)
        .then(|| operation.run([a], env, |[a]| Value::from_f64(function(order, a.to_f64()))))
}
