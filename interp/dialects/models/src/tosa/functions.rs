//! The elementwise ops whose results are approximate, each with the error that it is allowed.

use std::f64::consts::PI;

use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_semantics::float::Format;

use super::elementwise::Elementwise;
use super::plan::{Plan, define, require};
use crate::numeric::Float;

pub(super) fn register(ops: &mut Ops) {
    define(ops, "reciprocal", |op| {
        function(op, f64::recip, |ty, _, y| ty.ulp(y))
    });
    define(ops, "rsqrt", |op| {
        function(op, |x| x.sqrt().recip(), |ty, _, y| 2.0 * ty.ulp(y))
    });
    define(ops, "erf", |op| {
        function(op, libm::erf, |ty, _, y| 5.0 * ty.ulp(y))
    });
    define(ops, "exp", |op| function(op, libm::exp, exp_error));
    define(ops, "log", |op| {
        function(op, libm::log, |ty, _, y| error(ty, y, 5.0, 0.5))
    });
    define(ops, "sigmoid", |op| {
        let sigmoid = |x: f64| 1.0 / (1.0 + libm::exp(-x));
        function(op, sigmoid, |ty, x, y| {
            error(ty, y, 2.0 * (1.0 + x.abs()), 0.0)
        })
    });
    define(ops, "tanh", |op| {
        function(op, libm::tanh, |ty, x, y| {
            error(ty, y, 4.0 * exp_units(ty, x), 0.5)
        })
    });
    // These two need only half of the bits to be right.
    define(ops, "sin", |op| {
        function(op, libm::sin, |ty, x, _| {
            (2.0 * x.abs() * ty.epsilon().sqrt()).max(PI * ty.least_normal)
        })
    });
    define(ops, "cos", |op| {
        function(op, libm::cos, |ty, x, _| {
            (1.0 + x.abs()) * ty.epsilon().sqrt()
        })
    });
    define(ops, "pow", pow);
}

/// `error` gives how far the result may be from `y`, the exact one for `x`. At zero and at the
/// infinities the specification's tables give the result exactly.
fn function(
    op: OpView<'_>,
    exact: impl Fn(f64) -> f64 + Send + Sync + 'static,
    error: impl Fn(Float, f64, f64) -> f64 + Send + Sync + 'static,
) -> Result<Plan> {
    Elementwise::prepare_uniform(op)?.of_floats(move |[x], ty, chooser| {
        let y = exact(x);
        if x == 0.0 || x.is_infinite() {
            return Ok(ty.write(y, chooser));
        }
        Ok(ty.write_within(y, || error(ty, x, y), chooser))
    })
}

/// The specification's `calcAbsErrorBound`: so many units of precision at this magnitude, but no
/// fewer than `least_units` at the magnitude 1.
fn error(ty: Float, magnitude: f64, units: f64, least_units: f64) -> f64 {
    let relative = units * magnitude.abs().max(ty.least_normal);
    ty.epsilon() * relative.max(least_units)
}

fn exp_units(ty: Float, x: f64) -> f64 {
    let base = if ty.format == Format::F32 { 3.0 } else { 1.0 };
    base + 2.0 * x.abs()
}

fn exp_error(ty: Float, x: f64, y: f64) -> f64 {
    error(ty, y, exp_units(ty, x), 0.0)
}

/// It may be computed as `exp(y * log(x))`, and has the error and the domain of that.
fn pow(op: OpView<'_>) -> Result<Plan> {
    Elementwise::prepare_uniform(op)?.of_floats(|[x, y], ty, chooser| {
        require!(
            x.is_finite() && y.is_finite(),
            "the operands of a power must be finite, and are {x} and {y}"
        );
        require!(
            x >= 0.0,
            "the base of a power must not be negative, and is {x}"
        );
        require!(
            x > 0.0 || y > 0.0,
            "a power of 0 must have a positive exponent, and has {y}"
        );
        let power = libm::pow(x, y);
        if x == 0.0 || y == 0.0 {
            return Ok(ty.write(power, chooser));
        }
        let power_error = || {
            let exponent = y * libm::log(x);
            let exponent_error = error(ty, exponent, 5.5, (0.55 * y).abs());
            power * libm::expm1(exponent_error) + exp_error(ty, exponent + exponent_error, power)
        };
        Ok(ty.write_within(power, power_error, chooser))
    })
}
