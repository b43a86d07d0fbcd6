//! [`Strategy::Perturbed`](crate::Strategy::Perturbed): moving the results that need not be
//! correctly rounded, to measure how far a legal rewrite could carry what depends on them.

use super::encoding::Value;
use super::operation::Operation;
use super::{BinaryOp, FastMath, Format, Mode, Rounding, exact};
use crate::{Env, Number};

const REWRITES: FastMath = FastMath::REASSOC
    .union(FastMath::CONTRACT)
    .union(FastMath::ARCP)
    .union(FastMath::AFN);
/// Regrouped, a sum that is this many binades short of overflow is taken to stay finite.
const SUM_HEADROOM: i32 = 3;

fn magnitude(value: Value) -> Option<i32> {
    match value {
        Value::Finite(finite) if !value.is_zero() => Some(finite.magnitude()),
        _ => None,
    }
}

/// Moves `value` by units in the last place of the largest of `scales`.
pub(super) fn moved(format: Format, value: Value, scales: &[Value], env: &mut Env) -> Value {
    if !env.chooser.perturbs() || !matches!(value, Value::Finite(_)) {
        return value;
    }
    let Some(largest) = scales.iter().copied().filter_map(magnitude).max() else {
        return value;
    };
    let unit_exponent = largest.max(format.min_exponent() + 1) - format.precision() as i32;
    let units = exact::integer(&env.chooser.perturbation().into());
    value.add(units.scaled(unit_exponent), Rounding::NearestEven)
}

/// An approximate function may give nearly the value at nearly its operands.
pub(super) fn function<const N: usize>(
    operation: Operation,
    operands: [Value; N],
    result: Value,
    env: &mut Env,
    rule: impl Fn([Value; N]) -> Option<Value>,
) -> Value {
    let nearby = operands.map(|operand| {
        let nearby = moved(operation.from, operand, &[operand], env);
        operation.from.round(nearby, Rounding::NearestEven)
    });
    let result = rule(nearby)
        .filter(|other| !other.is_nan() && !result.is_nan())
        .unwrap_or(result);
    // Approximations may flush subnormal results, where a unit is then the least normal number.
    let format = operation.to;
    let is_tiny = magnitude(result).is_some_and(|exponent| exponent <= format.min_exponent());
    let scale = if is_tiny {
        Value::power_of_two(format.min_exponent() + format.precision() as i32 - 1)
    } else {
        result
    };
    moved(format, result, &[scale], env)
}

/// The `result` of a sum, difference, product or quotient whose flags may allow a rewrite. It is
/// undef so near the ends of the format that a rewrite could overflow or underflow, or avoid doing
/// so.
pub(super) fn arithmetic(
    op: BinaryOp,
    format: Format,
    mode: Mode,
    operands: [&Number; 2],
    result: Number,
    env: &mut Env,
) -> Number {
    if !mode.fastmath.intersects(REWRITES) {
        return result;
    }
    let values = [operands[0], operands[1], &result].map(|number| format.read(number));
    let [Some(a), Some(b), Some(value)] = values else {
        return result;
    };
    let is_sum = matches!(op, BinaryOp::Add | BinaryOp::Sub);
    let range = -format.min_exponent();
    let is_extreme = |value: Value| match magnitude(value) {
        Some(exponent) if is_sum => exponent > range - SUM_HEADROOM,
        Some(exponent) => exponent.abs() > range / 2 + SUM_HEADROOM,
        None => value.is_infinite(),
    };
    if [a, b, value].into_iter().any(is_extreme) {
        // The amount is not needed, but the run must record that it made a choice.
        env.chooser.perturbation();
        return Number::undef(format.width());
    }
    // The error of a sum is relative to its largest term, since terms may cancel.
    let scales: &[Value] = if is_sum { &[a, b, value] } else { &[value] };
    let value = moved(format, value, scales, env);
    format
        .encode(value, Rounding::NearestEven)
        .map_or(result, |bits| Number::from_u128(format.width(), bits))
}

/// In a perturbed run, moves a partial result of a reduction by `op` whose order is free.
pub fn perturb_partial(op: BinaryOp, format: Format, partial: &Number, env: &mut Env) -> Number {
    let mode = FastMath::REASSOC.into();
    arithmetic(op, format, mode, [partial; 2], partial.clone(), env)
}

/// The error that a program allows a function. The larger of the two bounds counts.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

/// In a perturbed run, moves a result by a sixteenth of its tolerance for each unit. The largest
/// perturbation is of 8 units, and twice its spread is allowed, which makes the whole tolerance.
pub fn perturb_within(
    format: Format,
    result: &Number,
    tolerance: Tolerance,
    env: &mut Env,
) -> Number {
    let value = super::to_f64(format, result).filter(|value| value.is_finite());
    let Some(value) = value.filter(|_| env.chooser.perturbs()) else {
        return result.clone();
    };
    let allowed = tolerance.absolute.max(tolerance.relative * value.abs());
    let error = allowed * f64::from(env.chooser.perturbation()) / 16.0;
    super::from_f64(format, value + error)
}
