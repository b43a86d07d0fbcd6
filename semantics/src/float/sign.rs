//! `fneg`, `fabs` and `copysign`, which change the sign bit and no other, undef or not.

use super::format::Specials;
use super::{FastMath, Format, apply_fastmath};
use crate::{Env, Number};

pub(super) fn negate(format: Format, fastmath: FastMath, a: &Number, env: &mut Env) -> Number {
    let sign = sign_of(format, a);
    let opposite = sign
        .to_bool()
        .map_or(sign, |negative| Number::from_bool(!negative));
    with_sign(format, fastmath, a, &opposite, env)
}

pub(super) fn abs(format: Format, fastmath: FastMath, a: &Number, env: &mut Env) -> Number {
    with_sign(format, fastmath, a, &Number::from_bool(false), env)
}

pub(super) fn copy(
    format: Format,
    fastmath: FastMath,
    a: &Number,
    b: &Number,
    env: &mut Env,
) -> Number {
    let sign = sign_of(format, &apply_fastmath(format, fastmath, b, env));
    with_sign(format, fastmath, a, &sign, env)
}

fn sign_of(format: Format, a: &Number) -> Number {
    a.extract(format.width() - u32::from(!format.is_scale()), 1)
}

fn with_sign(
    format: Format,
    fastmath: FastMath,
    a: &Number,
    sign: &Number,
    env: &mut Env,
) -> Number {
    let width = format.width();
    let magnitude = a.extract(0, width - u32::from(!format.is_scale()));
    let result = match magnitude.to_u128() {
        // In these formats the sign bit is all that tells zero from NaN.
        Some(0) | None if format.layout().specials == Specials::NanIsNegativeZero => {
            if a.is_defined() && sign.as_poison().is_none() {
                a.clone()
            } else {
                Number::indeterminate(width, &[a, sign])
            }
        }
        _ => magnitude.concat(sign).extract(0, width),
    };
    apply_fastmath(format, fastmath, &result, env)
}
