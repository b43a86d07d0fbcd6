//! The special functions that `libm` lacks, for formats up to `f64`. They are computed in `f64`,
//! from series that converge or from Newton's method.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

use super::encoding::Value;
use super::operation::{Accuracy, Operation};
use super::{FastMath, Format, perturb};
use crate::{Env, Number};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Special {
    /// The inverse of `erf`.
    ErfInv,
    /// The derivative of `lgamma`.
    Digamma,
    /// `exp(-|a|)` times the modified Bessel function of the first kind and order 1.
    BesselI1e,
    /// Hurwitz's function: the sum of `(b + k)^-a` over all natural `k`.
    Zeta,
    /// The `a`th derivative of digamma at `b`.
    Polygamma,
}

/// The Bernoulli numbers B2, B4 and so on.
const BERNOULLI: [f64; 9] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
    43867.0 / 798.0,
];
/// From here on, the asymptotic series in [`BERNOULLI`] are as exact as an `f64`.
const ASYMPTOTIC: f64 = 12.0;

/// `function` of `a`, and of `b` if it has two operands.
pub fn special(function: Special, format: Format, a: &Number, b: &Number, env: &mut Env) -> Number {
    let operation = Operation::new(format, FastMath::NONE).function(Accuracy::Library);
    operation.run([a, b], env, |[a, b]| {
        Value::from_f64(match function {
            Special::ErfInv => erf_inv(a.to_f64()),
            Special::Digamma => digamma(a.to_f64()),
            Special::BesselI1e => bessel_i1e(a.to_f64()),
            Special::Zeta => zeta(a.to_f64(), b.to_f64()),
            Special::Polygamma => polygamma(a.to_f64(), b.to_f64()),
        })
    })
}

/// Rounds one result of an algorithm that an implementation may choose, such as a Fourier
/// transform. Its error is in proportion to `scale`, and a perturbed run moves it accordingly.
pub fn approximation(format: Format, value: f64, scale: f64, env: &mut Env) -> Number {
    let moved = perturb::moved(
        format,
        Value::from_f64(value),
        &[Value::from_f64(scale)],
        env,
    );
    let operation = Operation::new(format, FastMath::NONE).function(Accuracy::Loose);
    operation.finish(moved, &[], env)
}

fn is_integer(x: f64) -> bool {
    libm::floor(x) == x
}

fn erf_inv(x: f64) -> f64 {
    const NEWTON_STEPS: usize = 7;
    let target = x.abs();
    if target >= 1.0 {
        return if target == 1.0 { x / 0.0 } else { f64::NAN };
    }
    // Winitzki's approximation is right to two digits.
    const SHAPE: f64 = 0.147;
    let log = libm::log1p(-target * target);
    let middle = 2.0 / (PI * SHAPE) + log / 2.0;
    let mut y = ((middle * middle - log / SHAPE).sqrt() - middle)
        .abs()
        .sqrt();
    for _ in 0..NEWTON_STEPS {
        // Near 1 the complement keeps the digits that `erf` would lose.
        let excess = if target < 0.5 {
            libm::erf(y) - target
        } else {
            (1.0 - target) - libm::erfc(y)
        };
        y -= excess / (FRAC_2_SQRT_PI * libm::exp(-y * y));
    }
    y.copysign(x)
}

fn digamma(x: f64) -> f64 {
    if x <= 0.0 {
        if is_integer(x) {
            return f64::NAN;
        }
        return digamma(1.0 - x) - PI / libm::tan(PI * libm::remainder(x, 1.0));
    }
    let mut shifted = x;
    let mut skipped = 0.0;
    while shifted < ASYMPTOTIC {
        skipped += 1.0 / shifted;
        shifted += 1.0;
    }
    let mut power = 1.0;
    let mut series = 0.5 / shifted;
    for (bernoulli, order) in BERNOULLI.into_iter().zip((2..).step_by(2)) {
        power /= shifted * shifted;
        series += bernoulli * power / f64::from(order);
    }
    libm::log(shifted) - series - skipped
}

fn zeta(s: f64, q: f64) -> f64 {
    if s == 1.0 {
        return f64::INFINITY;
    }
    if s < 1.0 || s.is_nan() || q.is_nan() || (q <= 0.0 && !is_integer(s)) {
        return f64::NAN;
    }
    if q > 0.0 {
        return zeta_of_positive(s, q);
    }
    let is_even = is_integer(s / 2.0);
    if is_integer(q) {
        // At a pole of odd order, the two sides disagree.
        return if is_even { f64::INFINITY } else { f64::NAN };
    }
    // The terms with a negative base are those of another series, taken backward.
    let fraction = q - libm::floor(q);
    let negative = zeta_of_positive(s, 1.0 - fraction) - zeta_of_positive(s, 1.0 - q);
    zeta_of_positive(s, fraction) + if is_even { negative } else { -negative }
}

/// The first terms one by one, and the rest by the Euler-Maclaurin formula.
fn zeta_of_positive(s: f64, q: f64) -> f64 {
    let direct = (0..ASYMPTOTIC as u32).rev();
    let direct: f64 = direct.map(|k| libm::pow(q + f64::from(k), -s)).sum();
    let base = q + ASYMPTOTIC;
    let first = libm::pow(base, -s);
    let mut tail = libm::pow(base, 1.0 - s) / (s - 1.0) + first / 2.0;
    if first == 0.0 {
        return direct + tail;
    }
    let mut factor = first * s / (2.0 * base);
    for (bernoulli, order) in BERNOULLI.into_iter().zip((2..).step_by(2)) {
        let order = f64::from(order);
        tail += bernoulli * factor;
        factor *= (s + order - 1.0) * (s + order) / ((order + 1.0) * (order + 2.0) * base * base);
    }
    direct + tail
}

fn polygamma(order: f64, x: f64) -> f64 {
    if order < 0.0 || !is_integer(order) {
        return f64::NAN;
    }
    if order == 0.0 {
        return digamma(x);
    }
    let sign = if is_integer(order / 2.0) { -1.0 } else { 1.0 };
    sign * libm::tgamma(order + 1.0) * zeta(order + 1.0, x)
}

fn bessel_i1e(x: f64) -> f64 {
    /// Below this the power series is used, and above it the asymptotic one.
    const LARGE: f64 = 25.0;
    const POWER_TERMS: u32 = 60;
    const ASYMPTOTIC_TERMS: u32 = 24;
    let magnitude = x.abs();
    // Both series are summed by Horner's rule, with the ratio of each term to the one before.
    let result = if magnitude < LARGE {
        let ratio = |k: f64| x * x / (4.0 * k * (k + 1.0));
        let terms = (1..=POWER_TERMS).rev().map(f64::from);
        let series = terms.fold(1.0, |rest, k| 1.0 + ratio(k) * rest);
        magnitude / 2.0 * series * libm::exp(-magnitude)
    } else {
        let ratio = |k: f64| (2.0 * k - 3.0) * (2.0 * k + 1.0) / (8.0 * k * magnitude);
        let terms = (1..=ASYMPTOTIC_TERMS).rev().map(f64::from);
        let series = terms.fold(1.0, |rest, k| 1.0 + ratio(k) * rest);
        series / (2.0 * PI * magnitude).sqrt()
    };
    result.copysign(x)
}
