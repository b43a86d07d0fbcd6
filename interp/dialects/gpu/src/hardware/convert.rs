//! `cvt` from one float type to another.

use mliri_semantics::float::{self, Classes, Format, Rounding};
use mliri_semantics::{Env, Number};

/// The modifiers of `cvt`. The default is `.rn` alone.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Conversion {
    pub rounding: Rounding,
    /// `.satfinite`: what is too large, infinity included, becomes the greatest number.
    pub is_finite: bool,
    /// `.relu`: what is negative becomes +0.
    pub is_rectified: bool,
}

/// By its name in PTX.
pub(crate) fn rounding(name: &str) -> Option<Rounding> {
    Some(match name {
        "rn" => Rounding::NearestEven,
        "rna" => Rounding::NearestAway,
        "rz" => Rounding::TowardZero,
        "rm" => Rounding::Downward,
        "rp" => Rounding::Upward,
        _ => return None,
    })
}

fn is(classes: Classes, format: Format, value: &Number) -> bool {
    float::classify(format, value).is_some_and(|class| class.intersects(classes))
}

/// A GPU's arithmetic gives one NaN: all ones but the sign.
pub(crate) fn canonical(format: Format, value: Number) -> Number {
    let width = format.width();
    if is(Classes::NAN, format, &value) {
        Number::from_u64(width, u64::MAX >> (65 - width))
    } else {
        value
    }
}

/// `.ftz`: a subnormal number becomes the zero of its sign.
pub(crate) fn flushed(format: Format, value: Number) -> Number {
    format.flush(&value)
}

/// The greatest finite number, to which `.satfinite` clamps.
pub(crate) fn greatest(format: Format, env: &mut Env) -> f64 {
    let rounded = float::convert(
        Format::F64,
        format,
        Rounding::TowardZero,
        &Number::from_f64(f64::MAX),
        env,
    );
    float::to_f64(format, &rounded).unwrap_or(f64::MAX)
}

impl Conversion {
    /// A result in `TF32` comes as the `f32` of that value, as a register holds it.
    pub fn apply(self, from: Format, to: Format, value: &Number, env: &mut Env) -> Number {
        let held = if to == Format::TF32 { Format::F32 } else { to };
        let Some(mut exact) = float::to_f64(from, value) else {
            return Number::indeterminate(held.width(), &[value]);
        };
        if exact.is_nan() {
            let nan = canonical(to, float::from_f64(to, f64::NAN));
            return Number::zero(held.width() - to.width()).concat(&nan);
        }
        if self.is_rectified && exact.is_sign_negative() {
            exact = 0.0;
        }
        if self.is_finite {
            let bound = greatest(to, env);
            exact = exact.clamp(-bound, bound);
        }
        let rounded = float::convert(
            Format::F64,
            to,
            self.rounding,
            &Number::from_f64(exact),
            env,
        );
        if held == to {
            rounded
        } else {
            float::convert(to, held, self.rounding, &rounded, env)
        }
    }
}
