//! `sincos`, which Direct3D lets be far rougher than any library function.

use super::{F32, Float, UnaryOp, binary, number, unary, word_of};
use crate::{Env, Word, float};

/// The absolute error that is allowed for angles up to `MAX_ANGLE` either way. Past that no
/// accuracy is promised.
const MAX_ERROR: f64 = 0.0008;
const MAX_ANGLE: f64 = 100.0 * std::f64::consts::PI;
/// A perturbation of so many units stands for all of that error.
const UNITS: f64 = 8.0;

/// The sine or the cosine. [`Strategy::Perturbed`](crate::Strategy::Perturbed) moves it as far as
/// hardware may.
pub(super) fn part(op: UnaryOp, angle: Word, env: &mut Env) -> Word {
    let result = unary(op, F32, angle, env);
    if !env.chooser.perturbs() {
        return result;
    }
    let Some(angle) = float::to_f64(F32, &number(angle)).filter(|angle| angle.is_finite()) else {
        return result;
    };
    let error = float::from_f64(
        F32,
        MAX_ERROR * f64::from(env.chooser.perturbation()) / UNITS,
    );
    if angle.abs() > MAX_ANGLE {
        Word::undef(32)
    } else {
        binary(Float::Add, F32, result, word_of(error), env)
    }
}
