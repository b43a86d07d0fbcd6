//! The elementary functions for `f80` and `f128`, in arbitrary precision.
//!
//! Special operands, poles and domain errors take their result from the `f64` function, on a
//! stand-in of the same kind. `None` means that the computation failed to converge.

use std::cmp::Ordering;
use std::f64::consts::FRAC_PI_4;

use dashu_float::round::mode::HalfEven;
use dashu_float::{Context, FBig, FpResult, Repr};
use dashu_int::{IBig, Sign};

use super::elementary::{binary_f64, unary_f64};
use super::encoding::{Finite, Value};
use super::{BinaryOp, Rounding, UnaryOp, exact};

type Big = FBig<HalfEven>;

/// Enough for `erfc` and `gamma`, whose sums lose about 200 bits to cancellation.
const CONTEXT: Context<HalfEven> = Context::new(448);

/// Results are first rounded to this many bits, which makes those exact that are so but for the
/// working error.
const TRUSTED_BITS: usize = 160;

/// Every exponential overflows or underflows well before 2 to this power.
const SATURATED: i32 = 15;

/// From here on the asymptotic series of `erfc` is good to 200 bits.
const ERFC_ASYMPTOTIC: i32 = 12;

/// The number of terms in Spouge's approximation of `gamma`, whose relative error is below
/// `(2π)^-SPOUGE`.
const SPOUGE: i32 = 100;

fn big(x: Finite) -> Big {
    let magnitude = IBig::from(x.significand);
    let significand = if x.negative { -magnitude } else { magnitude };
    Big::from_repr(Repr::new(significand, x.exponent as isize), CONTEXT)
}

fn int(value: i32) -> Big {
    big(Finite {
        negative: value < 0,
        significand: value.unsigned_abs().into(),
        exponent: 0,
    })
}

fn value(x: Big) -> Value {
    let (significand, exponent) = x
        .with_precision(TRUSTED_BITS)
        .value()
        .into_repr()
        .into_parts();
    let (sign, magnitude) = significand.into_parts();
    let exponent = if magnitude.is_zero() {
        0
    } else {
        exponent.clamp(-1 << 20, 1 << 20) as i32
    };
    exact::to_odd(sign == Sign::Negative, &magnitude, exponent)
}

fn checked(result: FpResult<Big>) -> Option<Big> {
    let result = result.ok()?.value();
    Some(result.with_precision(CONTEXT.precision()).value())
}

/// Calls a function of [`CONTEXT`].
macro_rules! call {
    ($function:ident, $($argument:expr),*) => {
        checked(CONTEXT.$function($($argument.repr(),)* None))?
    };
}

fn pi() -> Big {
    CONTEXT.pi(None).value()
}

fn sqrt(x: &Big) -> Option<Big> {
    checked(CONTEXT.sqrt(x.repr()))
}

fn abs(x: Big) -> Big {
    if x.repr().sign() == Sign::Negative {
        -x
    } else {
        x
    }
}

fn saturated(x: Big) -> Big {
    x.clamp(int(-1 << SATURATED), int(1 << SATURATED))
}

fn exp(x: Big) -> Option<Big> {
    Some(call!(exp, saturated(x)))
}

/// An `f64` that is to 0 and ±1 as `a` is, and of the same class.
fn stand_in(a: Value) -> f64 {
    let magnitude = match a.abs().order(Value::ONE) {
        _ if a.is_zero() || a.is_infinite() => return a.to_f64(),
        Some(Ordering::Less) => 0.5,
        Some(Ordering::Equal) => 1.0,
        Some(Ordering::Greater) => 2.0,
        None => f64::NAN,
    };
    if a.is_negative() {
        -magnitude
    } else {
        magnitude
    }
}

fn is_integer(x: Finite) -> bool {
    x.lowest_bit().is_none_or(|low| low >= 0)
}

pub(super) fn unary(op: UnaryOp, a: Value) -> Option<Value> {
    use UnaryOp::*;
    let rough = unary_f64(op, stand_in(a))?;
    let finite = match (op, a) {
        (Atan, Value::Infinite { .. }) => return binary(BinaryOp::Atan2, a, Value::ONE),
        (Acos, _) if a.is_zero() => return binary(BinaryOp::Atan2, Value::ONE, a),
        (Gamma | LogGamma, Value::Finite(x)) if !a.is_zero() => return gamma(op, x),
        (_, Value::Finite(x)) if !a.is_zero() && rough.is_finite() => x,
        _ => return Some(Value::from_f64(rough)),
    };
    let x = big(finite);
    Some(value(match op {
        Rsqrt => int(1) / sqrt(&x)?,
        Cbrt => checked(CONTEXT.cbrt(x.repr()))?,
        Exp => exp(x)?,
        Exp2 => exp(x * call!(ln, int(2)))?,
        Exp10 => exp(x * call!(ln, int(10)))?,
        Expm1 => call!(exp_m1, saturated(x)),
        Log => call!(ln, x),
        Log2 => call!(ln, x) / call!(ln, int(2)),
        Log10 => call!(ln, x) / call!(ln, int(10)),
        Log1p => call!(ln_1p, x),
        Sin => call!(sin, x),
        Cos => call!(cos, x),
        Tan => call!(tan, x),
        SinPi if is_integer(finite) => return Some(Value::ZERO.with_sign(finite.negative)),
        SinPi => call!(sin_pi, x),
        CosPi if finite.lowest_bit() == Some(-1) => return Some(Value::ZERO),
        CosPi => call!(cos_pi, x),
        Asin => call!(asin, x),
        Acos => call!(acos, x),
        Atan => call!(atan, x),
        Sinh => call!(sinh, saturated(x)),
        Cosh => call!(cosh, saturated(x)),
        Tanh => call!(tanh, saturated(x)),
        Asinh => call!(asinh, x),
        Acosh => call!(acosh, x),
        Atanh => call!(atanh, x),
        Erf => return Some(value(erf_and_erfc(abs(x))?.0).with_sign(finite.negative)),
        Erfc if finite.negative => int(1) + erf_and_erfc(-x)?.0,
        Erfc => erf_and_erfc(x)?.1,
        _ => return None,
    }))
}

pub(super) fn binary(op: BinaryOp, a: Value, b: Value) -> Option<Value> {
    let ordinary = |value| match value {
        Value::Finite(finite) if finite.significand != 0 => Some(finite),
        _ => None,
    };
    match (op, ordinary(a), ordinary(b)) {
        (BinaryOp::Pow, base, Some(exponent)) => {
            let is_odd = exponent.lowest_bit() == Some(0);
            let Some(base) = base.filter(|base| !base.negative || is_integer(exponent)) else {
                let of_same_parity: f64 = if is_odd {
                    1.0
                } else if is_integer(exponent) {
                    2.0
                } else {
                    0.5
                };
                return binary_f64(op, stand_in(a), of_same_parity.copysign(stand_in(b)))
                    .map(Value::from_f64);
            };
            Some(
                value(exp(big(exponent) * call!(ln, abs(big(base))))?)
                    .with_sign(base.negative && is_odd),
            )
        }
        (BinaryOp::Atan2, Some(y), Some(x)) => Some(value(call!(atan2, big(y), big(x)))),
        (BinaryOp::Atan2, ..) => {
            let angle = binary_f64(op, stand_in(a), stand_in(b))?;
            let eighths = libm::round(angle / FRAC_PI_4) as i32;
            Some(if eighths == 0 {
                Value::from_f64(angle)
            } else {
                value(pi() * int(eighths) / int(4))
            })
        }
        (BinaryOp::Hypot, ..) if !a.is_infinite() && !b.is_infinite() => {
            Some(a.mul_add(a, b.mul(b), Rounding::NearestEven).sqrt())
        }
        _ => binary_f64(op, stand_in(a), stand_in(b)).map(Value::from_f64),
    }
}

/// For a positive `x`.
fn erf_and_erfc(x: Big) -> Option<(Big, Big)> {
    let x = saturated(x);
    let square = &x * &x;
    let scale = exp(-square.clone())? / sqrt(&pi())?;
    // Sums terms, each `ratio(n)` times the one before, until they no longer count.
    let series = |first: Big, terms: i32, ratio: &dyn Fn(i32) -> Big| {
        let mut sum = first.clone();
        let mut term = first;
        for n in 1..terms {
            term *= ratio(n);
            if abs(term.clone()) < sum.clone() >> CONTEXT.precision() as isize {
                break;
            }
            sum += &term;
        }
        sum
    };
    if x < int(ERFC_ASYMPTOTIC) {
        let erf = scale
            * series(int(2) * x, i32::MAX / 4, &|n| {
                int(2) * &square / int(2 * n + 1)
            });
        Some((erf.clone(), int(1) - erf))
    } else {
        let terms = ERFC_ASYMPTOTIC * ERFC_ASYMPTOTIC;
        let erfc = scale * series(int(1) / x, terms, &|n| int(1 - 2 * n) / (int(2) * &square));
        Some((int(1) - &erfc, erfc))
    }
}

/// `Gamma` or `LogGamma`, for an `x` other than zero.
fn gamma(op: UnaryOp, finite: Finite) -> Option<Value> {
    let x = big(finite);
    let wants_log = op == UnaryOp::LogGamma;
    let (log, negative) = if finite.negative && is_integer(finite) {
        return Some(if wants_log {
            Value::Infinite { negative: false }
        } else {
            Value::NAN
        });
    } else if finite.negative {
        // Γ(x) Γ(1 - x) = π / sin(πx).
        let sine = call!(sin_pi, x);
        (
            call!(ln, pi() / abs(sine.clone())) - log_gamma(int(1) - x)?,
            sine < int(0),
        )
    } else if x == int(1) || x == int(2) {
        (int(0), false)
    } else {
        (log_gamma(x)?, false)
    };
    Some(if wants_log {
        value(log)
    } else {
        value(exp(log)?).with_sign(negative)
    })
}

/// For a positive `x`, by Spouge's approximation of Γ(x + 1).
fn log_gamma(x: Big) -> Option<Big> {
    let half = int(1) / int(2);
    let mut sum = sqrt(&(int(2) * pi()))?;
    let mut signed_factorial = int(1);
    for k in 1..SPOUGE {
        let rest = int(SPOUGE - k);
        sum +=
            exp((int(k) - &half) * call!(ln, rest) + rest)? / (&signed_factorial * (&x + int(k)));
        signed_factorial *= int(-k);
    }
    let shifted = &x + int(SPOUGE);
    Some((&x + half) * call!(ln, shifted) - shifted + call!(ln, sum / x))
}
