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

/// A float of 8 bits or fewer, by its name in PTX.
pub(crate) fn narrow_format(name: &str) -> Option<Format> {
    Some(match name {
        "e4m3" | "ue4m3" => Format::F8E4M3FN,
        "e5m2" => Format::F8E5M2,
        "e3m2" => Format::F6E3M2FN,
        "e2m3" => Format::F6E2M3FN,
        "e2m1" => Format::F4E2M1FN,
        "ue8m0" => Format::F8E8M0FNU,
        _ => return None,
    })
}

/// The bits that `cvt` gives to one float in a register.
pub(crate) fn slot_width(format: Format) -> u32 {
    match format {
        Format::TF32 => 32,
        _ => format.width().next_power_of_two(),
    }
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
    /// Takes and gives [slots](slot_width). A result in `TF32` comes as the `f32` of that value.
    pub fn apply(self, from: Format, to: Format, value: &Number, env: &mut Env) -> Number {
        let width = slot_width(to);
        let Some(mut exact) = float::to_f64(from, &value.extract(0, from.width())) else {
            return Number::indeterminate(width, &[value]);
        };
        if exact.is_nan() {
            // Floats of 4 and 6 bits have no NaN, and these bits are their greatest number.
            let nan = Number::from_u64(to.width(), u64::MAX >> (65 - to.width()));
            return match to {
                Format::TF32 => Number::zero(width - to.width()).concat(&nan),
                _ => nan.extract(0, width),
            };
        }
        if self.is_rectified && exact.is_sign_negative() {
            exact = 0.0;
        }
        if self.is_finite {
            let bound = greatest(to, env);
            exact = exact.clamp(-bound, bound);
        }
        let exact = Number::from_f64(exact);
        let rounded = float::convert(Format::F64, to, self.rounding, &exact, env);
        match to {
            Format::TF32 => float::convert(to, Format::F32, self.rounding, &rounded, env),
            _ => rounded.extract(0, width),
        }
    }
}
