//! Arithmetic and comparisons.

use std::cmp::Ordering;

use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, Sign};
use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Quad, X87DoubleExtended};

use super::encoding::Value;
use super::operation::{Accuracy, Operation, read_operands};
use super::{
    BinaryOp, FastMath, Format, Mode, Predicate, Rounding, UnaryOp, elementary, exact, perturb,
    rewrite, sign,
};
use crate::{Choice, Env, Number};

/// `a op b`.
pub fn binary(
    op: BinaryOp,
    format: Format,
    mode: impl Into<Mode>,
    a: &Number,
    b: &Number,
    env: &mut Env,
) -> Number {
    binary_in_mode(op, format, mode.into(), a, b, env)
}

fn binary_in_mode(
    op: BinaryOp,
    format: Format,
    mode: Mode,
    a: &Number,
    b: &Number,
    env: &mut Env,
) -> Number {
    use BinaryOp::*;
    let operation = Operation::new(format, mode);
    let result = match op {
        CopySign => sign::copy(format, mode.fastmath, a, b, env),
        Pow | Atan2 | Hypot => operation
            .function(Accuracy::Library)
            .run([a, b], env, |[a, b]| elementary::binary(op, format, a, b)),
        _ => quick_binary(op, operation, a, b).unwrap_or_else(|| {
            operation.run([a, b], env, |[a, b]| {
                exact_binary(op, format, mode.rounding, a, b)
            })
        }),
    };
    let is_zero = |number| format.read(number).is_some_and(Value::is_zero);
    let is_signaling = |number| format.read(number).is_some_and(Value::is_signaling);
    match op {
        Add | Sub | Mul | Div if env.chooser.perturbs() => {
            perturb::arithmetic(op, format, mode, [a, b], result, env)
        }
        Div if mode.fastmath.contains(FastMath::ARCP) => {
            rewrite::reciprocal(format, mode, a, b, result, env)
        }
        MinNumEitherZero | MaxNumEitherZero
            if a != b && result.is_defined() && is_zero(a) && is_zero(b) =>
        {
            let other = if result == *a { b } else { a };
            env.chooser.either(Choice::ZeroSign, result, other.clone())
        }
        // MLIR lowers these to LLVM's `minnum` and `maxnum`, and its documentation knows only one
        // kind of NaN.
        MinNumEitherZero | MaxNumEitherZero
            if format.read(&result).is_some_and(|value| !value.is_nan())
                && (is_signaling(a) || is_signaling(b)) =>
        {
            let nan = super::from_f64(format, f64::NAN);
            env.chooser.either(Choice::SignalingNan, result, nan)
        }
        _ => result,
    }
}

/// `a op b` where the machine or `rustc_apfloat` gives it, without a choice or poison.
pub(super) fn quick_binary(
    op: BinaryOp,
    operation: Operation,
    a: &Number,
    b: &Number,
) -> Option<Number> {
    fn soft<F: Float>(op: BinaryOp, a: &Number, b: &Number) -> Option<Number> {
        let a = F::from_bits(a.to_u128()?);
        let b = F::from_bits(b.to_u128()?);
        let result = match op {
            _ if !(a.is_normal() && b.is_normal()) => return None,
            BinaryOp::Add => a + b,
            BinaryOp::Sub => a - b,
            BinaryOp::Mul => a * b,
            BinaryOp::Div => a / b,
            _ => return None,
        };
        result
            .value
            .is_normal()
            .then(|| Number::from_u128(F::BITS as u32, result.value.to_bits()))
    }
    match (operation.to, operation.mode.rounding) {
        (Format::F80, Rounding::NearestEven) => soft::<X87DoubleExtended>(op, a, b),
        (Format::F128, Rounding::NearestEven) => soft::<Quad>(op, a, b),
        (format, _) => operation.quick([a, b], |[a, b]| super::binary_word(op, format, a, b)),
    }
}

/// The unrounded result of an operation that is not approximate.
pub(super) fn exact_binary(
    op: BinaryOp,
    format: Format,
    rounding: Rounding,
    a: Value,
    b: Value,
) -> Option<Value> {
    use BinaryOp::*;
    Some(match op {
        Add => a.add(b, rounding),
        Sub => a.add(b.negated(), rounding),
        Mul => a.mul(b),
        Div => a.div(b),
        Rem => a.remainder(b, Rounding::TowardZero),
        Remainder => a.remainder(b, Rounding::NearestEven),
        MinNum | MaxNum if a.is_signaling() || b.is_signaling() => Value::NAN,
        Minimum | Maximum | NextAfter if a.is_nan() || b.is_nan() => Value::NAN,
        MinNum | Minimum | MinimumNum | MinNumEitherZero => extreme(Ordering::Less, a, b),
        MaxNum | Maximum | MaximumNum | MaxNumEitherZero => extreme(Ordering::Greater, a, b),
        PositiveDifference if a.order(b).is_some_and(Ordering::is_le) => Value::ZERO,
        PositiveDifference => a.add(b.negated(), rounding),
        NextAfter => next_after(format, a, b),
        CopySign | Pow | Atan2 | Hypot => return None,
    })
}

/// The lesser or the greater operand. It skips a NaN, and -0 is less than +0.
fn extreme(wanted: Ordering, a: Value, b: Value) -> Value {
    let order_of_signs = b.is_negative().cmp(&a.is_negative());
    match a.order(b) {
        Some(order) if order.then(order_of_signs) == wanted => a,
        None if b.is_nan() => a,
        _ => b,
    }
}

fn next_after(format: Format, a: Value, toward: Value) -> Value {
    // Far less than the least subnormal.
    let nudge = Value::power_of_two(format.min_exponent() - 2 * format.precision() as i32);
    match a {
        _ if a.equals(toward) => toward,
        Value::Infinite { negative } => format.decode(format.pack(negative, format.greatest())),
        _ if a.is_less(toward) => format.round(a.add(nudge, Rounding::Upward), Rounding::Upward),
        _ => format.round(
            a.add(nudge.negated(), Rounding::Downward),
            Rounding::Downward,
        ),
    }
}

/// `op a`.
pub fn unary(
    op: UnaryOp,
    format: Format,
    mode: impl Into<Mode>,
    a: &Number,
    env: &mut Env,
) -> Number {
    unary_in_mode(op, format, mode.into(), a, env)
}

fn unary_in_mode(op: UnaryOp, format: Format, mode: Mode, a: &Number, env: &mut Env) -> Number {
    use UnaryOp::*;
    let plain = Operation::new(format, mode);
    let operation = match op {
        Neg => return sign::negate(format, mode.fastmath, a, env),
        Abs => return sign::abs(format, mode.fastmath, a, env),
        Ceil | Floor | Trunc | Round | RoundEven | Rint | Logb => plain,
        // It must quiet a signaling NaN.
        Canonicalize => Operation {
            mode: Mode {
                constrained: true,
                ..mode
            },
            ..plain
        },
        Sqrt => plain.function(Accuracy::Exact),
        _ => plain.function(Accuracy::Library),
    };
    if let Some(result) = operation.quick([a], |[a]| super::unary_word(op, format, a)) {
        return result;
    }
    operation.run([a], env, |[a]| match op {
        Sqrt => Some(a.sqrt()),
        Ceil => Some(a.to_integral(Rounding::Upward)),
        Floor => Some(a.to_integral(Rounding::Downward)),
        Trunc => Some(a.to_integral(Rounding::TowardZero)),
        Round => Some(a.to_integral(Rounding::NearestAway)),
        RoundEven => Some(a.to_integral(Rounding::NearestEven)),
        Rint => Some(a.to_integral(mode.rounding)),
        Canonicalize => Some(a),
        Logb => Some(match a {
            _ if a.is_zero() => Value::Infinite { negative: true },
            Value::Finite(finite) => exact::integer(&(finite.magnitude() - 1).into()),
            _ => a.abs(),
        }),
        _ => elementary::unary(op, format, a),
    })
}

/// `a * b + c`, rounded once.
pub fn fma(
    format: Format,
    mode: impl Into<Mode>,
    a: &Number,
    b: &Number,
    c: &Number,
    env: &mut Env,
) -> Number {
    let operation = Operation::new(format, mode);
    let result = operation
        .quick([a, b, c], |[a, b, c]| super::fma_word(format, a, b, c))
        .unwrap_or_else(|| {
            operation.run([a, b, c], env, |[a, b, c]| {
                a.mul_add(b, c, operation.mode.rounding)
            })
        });
    if env.chooser.perturbs() {
        return perturb::arithmetic(BinaryOp::Add, format, operation.mode, [c, c], result, env);
    }
    result
}

/// `math.clampf`: `value` raised to `min`, then lowered to `max`. A NaN among them gives a NaN.
pub fn clamp(
    format: Format,
    fastmath: FastMath,
    value: &Number,
    min: &Number,
    max: &Number,
    env: &mut Env,
) -> Number {
    let raised = binary(BinaryOp::Maximum, format, fastmath, value, min, env);
    binary(BinaryOp::Minimum, format, fastmath, &raised, max, env)
}

/// `fcmp`, as an `i1`.
pub fn compare(
    predicate: Predicate,
    format: Format,
    fastmath: FastMath,
    a: &Number,
    b: &Number,
    env: &mut Env,
) -> Number {
    let unknown = match read_operands(format, fastmath, [a, b], 1, env) {
        Ok([a, b]) => return Number::from_bool(predicate.holds(a.order(b))),
        Err(result) => result,
    };
    let has_nan = [a, b]
        .iter()
        .any(|operand| format.read(operand).is_some_and(Value::is_nan));
    if unknown.as_poison().is_none()
        && (has_nan || matches!(predicate, Predicate::False | Predicate::True))
    {
        Number::from_bool(predicate.holds(None))
    } else {
        unknown
    }
}

/// `llvm.powi` and `math.fpowi`: `a` to a signed integer power, with "an unspecified sequence of
/// rounding operations".
///
/// The plain sequence squares and multiplies from the lowest bit up, and takes the reciprocal last.
/// Where it has to round, another may take the reciprocal first, or keep more precision and range.
pub fn powi(
    format: Format,
    mode: impl Into<Mode>,
    a: &Number,
    exponent: &Number,
    env: &mut Env,
) -> Number {
    let operation = Operation::new(format, mode);
    let Some(exponent) = exponent.to_bigint() else {
        return Number::indeterminate(format.width(), &[a, exponent]);
    };
    let rounding = operation.mode.rounding;
    let has_one_sequence = (IBig::from(-1)..=IBig::from(2)).contains(&exponent);
    let is_exact = has_one_sequence
        || format
            .read(a)
            .is_none_or(|base| Power::of(base, &exponent, format, rounding).is_exact);
    let (accuracy, sequence) = if is_exact {
        (Accuracy::Exact, Sequence::Plain)
    } else {
        let choice = env
            .chooser
            .choose(Choice::Approximation, Sequence::ALL.len() as u64);
        (Accuracy::Loose, Sequence::ALL[choice as usize])
    };
    operation.function(accuracy).run([a], env, |[base]| {
        let power = match sequence {
            _ if base.is_signaling() => return Value::NAN,
            Sequence::Widened => Power::of(base, &exponent, Format::F128, rounding),
            Sequence::ReciprocalFirst if exponent.sign() == Sign::Negative => {
                let reciprocal = format.round(Value::ONE.div(base), rounding);
                Power::of(reciprocal, &-&exponent, format, rounding)
            }
            _ => Power::of(base, &exponent, format, rounding),
        };
        power.value
    })
}

/// The sequences of operations by which [`powi`] may be computed.
#[derive(Clone, Copy)]
enum Sequence {
    Plain,
    /// The plain sequence, in `f128`.
    Widened,
    ReciprocalFirst,
}

impl Sequence {
    const ALL: [Self; 3] = [Self::Plain, Self::Widened, Self::ReciprocalFirst];
}

/// A power by repeated squaring.
struct Power {
    value: Value,
    /// No step had to round.
    is_exact: bool,
}

impl Power {
    fn of(mut base: Value, exponent: &IBig, format: Format, rounding: Rounding) -> Self {
        let mut is_exact = true;
        let mut round = |value: Value| {
            let rounded = format.round(value, rounding);
            is_exact &= rounded.equals(value) || value.is_nan();
            rounded
        };
        let mut value = Value::ONE;
        let count = exponent.unsigned_abs();
        for bit in 0..count.bit_len() {
            if bit > 0 {
                base = round(base.mul(base));
            }
            if count.bit(bit) {
                value = round(value.mul(base));
            }
        }
        if exponent.sign() == Sign::Negative {
            value = round(Value::ONE.div(value));
        }
        Self { value, is_exact }
    }
}
