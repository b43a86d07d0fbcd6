//! The real functions of libdevice that C does not have. They are computed in `f64`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, SQRT_2};

use libm::{cbrt, erf, erfc, exp, hypot, sqrt};
use mliri_semantics::float::{self, Format, Rounding};
use mliri_semantics::{Choice, Number};

use super::Function;

type Real = Box<dyn Fn(&[f64]) -> f64 + Send + Sync>;

pub(super) fn find(name: &str, format: Format) -> Option<Function> {
    let norm = |x: &[f64]| x.iter().copied().fold(0.0, hypot);
    let (count, rule): (usize, Real) = match name {
        "rcbrt" => (1, Box::new(|x| 1.0 / cbrt(x[0]))),
        "rhypot" => (2, Box::new(move |x| 1.0 / norm(x))),
        "norm3d" => (3, Box::new(norm)),
        "norm4d" => (4, Box::new(norm)),
        "rnorm3d" => (3, Box::new(move |x| 1.0 / norm(x))),
        "rnorm4d" => (4, Box::new(move |x| 1.0 / norm(x))),
        "erfinv" => (1, Box::new(|x| inverse_erf(x[0]))),
        "erfcinv" => (1, Box::new(|x| inverse_erfc(x[0]))),
        "erfcx" => (1, Box::new(|x| scaled_erfc(x[0]))),
        "normcdf" => (1, Box::new(|x| 0.5 * erfc(-x[0] * FRAC_1_SQRT_2))),
        "normcdfinv" => (1, Box::new(|x| 0.0 - SQRT_2 * inverse_erfc(2.0 * x[0]))),
        "cyl_bessel_i0" => (1, Box::new(|x| modified_bessel(0.0, x[0].abs()))),
        "cyl_bessel_i1" => (
            1,
            Box::new(|x| modified_bessel(1.0, x[0].abs()).copysign(x[0])),
        ),
        _ => return None,
    };
    Some(Function::new(
        &vec![format.width(); count],
        move |arguments, env| {
            let Some(reals) = arguments
                .iter()
                .map(|argument| float::to_f64(format, argument))
                .collect::<Option<Vec<_>>>()
            else {
                return Number::indeterminate(
                    format.width(),
                    &arguments.iter().collect::<Vec<_>>(),
                );
            };
            let roundings = [Rounding::NearestEven, Rounding::Upward, Rounding::Downward];
            let rounding = roundings[env.chooser.choose(Choice::Approximation, 3) as usize];
            float::convert(
                Format::F64,
                format,
                rounding,
                &Number::from_f64(rule(&reals)),
                env,
            )
        },
    ))
}

/// The least number from 0 up at which `is_past` holds. Positive floats are ordered as their bits
/// are.
fn bisect(is_past: impl Fn(f64) -> bool) -> f64 {
    let mut low = 0;
    let mut high = f64::INFINITY.to_bits();
    while low < high {
        let middle = low.midpoint(high);
        if is_past(f64::from_bits(middle)) {
            high = middle
        } else {
            low = middle + 1
        }
    }
    f64::from_bits(low)
}

fn inverse_erf(y: f64) -> f64 {
    let x = if y.abs() < 0.5 {
        bisect(|x| erf(x) >= y.abs())
    } else {
        inverse_erfc(1.0 - y.abs())
    };
    x.copysign(y)
}

fn inverse_erfc(y: f64) -> f64 {
    match y {
        0.0 => f64::INFINITY,
        0.0..=0.5 => bisect(|x| erfc(x) <= y),
        0.5..=2.0 => inverse_erf(1.0 - y),
        _ => f64::NAN,
    }
}

/// `exp(x²) erfc(x)`. For large `x` it is Laplace's continued fraction.
fn scaled_erfc(x: f64) -> f64 {
    if x >= 4.0 {
        return 0.5 * FRAC_2_SQRT_PI
            / (1..60)
                .rev()
                .fold(x, |tail, step| x + 0.5 * f64::from(step) / tail);
    }
    let square = x * x;
    let rest = libm::fma(x, x, -(x * x));
    if square > 1e3 {
        f64::INFINITY
    } else {
        exp(square) * (1.0 + rest) * erfc(x)
    }
}

/// Of the first kind, by its power series or, for large `x`, its asymptotic one (Abramowitz and
/// Stegun 9.6.10, 9.7.1).
fn modified_bessel(order: f64, x: f64) -> f64 {
    let series = |first: f64, count: u32, ratio: &dyn Fn(f64) -> f64| {
        (1..count)
            .fold((first, first), |(sum, term), k| {
                (sum + term * ratio(k.into()), term * ratio(k.into()))
            })
            .0
    };
    if x.is_infinite() {
        x
    } else if x < 25.0 {
        series(if order == 0.0 { 1.0 } else { x / 2.0 }, 80, &|k| {
            x * x / (4.0 * k * (k + order))
        })
    } else {
        let sum = series(1.0, 25, &|k| {
            ((2.0 * k - 1.0) * (2.0 * k - 1.0) - 4.0 * order) / (8.0 * k * x)
        });
        exp(x / 2.0) * sum / sqrt(2.0 * PI * x) * exp(x / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_match_the_tables() {
        let pairs = [
            (inverse_erf(0.5), 0.476_936_276_204_469_9),
            (inverse_erfc(1.9), -1.163_087_153_676_674),
            (scaled_erfc(1.0), 0.427_583_576_155_807),
            (scaled_erfc(10.0), 0.056_140_992_743_822_59),
            (modified_bessel(0.0, 1.0), 1.266_065_877_752_008_4),
            (modified_bessel(1.0, 2.0), 1.590_636_854_637_329),
            (
                modified_bessel(0.0, 25.0),
                modified_bessel(0.0, 25.0_f64.next_down()),
            ),
            (
                modified_bessel(1.0, 25.0),
                modified_bessel(1.0, 25.0_f64.next_down()),
            ),
        ];
        for (actual, expected) in pairs {
            assert!(
                (actual / expected - 1.0).abs() < 1e-13,
                "{actual} is not {expected}"
            );
        }
    }
}
