//! Division, and the fixed-point operations that rest on it.

use dashu_int::IBig;
use dashu_int::ops::{Abs, BitTest, PowerOfTwo};

use super::{BinaryOp, FixedPointOp, Flags, Undefined, poison_if};
use crate::Signedness::{self, Signed, Unsigned};
use crate::bits::ones;
use crate::partial::{Partial, Range};
use crate::{Cause, Choice, Env, Number};

/// Finds the undefined behaviour of `a op b`. Poison and undef operands count as whichever value is
/// the worst.
pub(super) fn check(op: BinaryOp, a: &Number, b: &Number) -> Result<(), Undefined> {
    use BinaryOp::*;
    match op {
        UDiv | URem | CeilDivU | SRemWrap => check_divisor(b),
        SDiv | SRem | CeilDivS | FloorDivS => {
            check_divisor(b)?;
            let dividend = Partial::of(a);
            if Partial::of(b).may_be(&ones(b.width())) && dividend.may_be(&dividend.sign_bit()) {
                return Err(a
                    .as_poison()
                    .map_or(Undefined::DivisionOverflow, Undefined::PoisonDividend));
            }
            Ok(())
        }
        Pow if a.to_u64() == Some(0) && Partial::of(b).is_certainly_negative() => {
            Err(Undefined::DivisionByZero)
        }
        _ => Ok(()),
    }
}

fn check_divisor(divisor: &Number) -> Result<(), Undefined> {
    match divisor.as_poison() {
        Some(poison) => Err(Undefined::PoisonDivisor(poison)),
        None if !Partial::of(divisor).bits.is_zero() => Ok(()),
        None if divisor.is_defined() => Err(Undefined::DivisionByZero),
        None => Err(Undefined::UndefDivisor),
    }
}

fn floor_div(a: &IBig, b: &IBig) -> IBig {
    let rest = a % b;
    let was_rounded_up = !rest.is_zero() && rest.sign() != b.sign();
    a / b - IBig::from(was_rounded_up)
}

fn ceil_div(a: &IBig, b: &IBig) -> IBig {
    -floor_div(&-a, b)
}

fn is_power_of_two(value: &Partial) -> bool {
    value.is_defined() && value.bits.is_power_of_two()
}

pub(super) fn quotient(
    op: BinaryOp,
    flags: Flags,
    a: &Partial,
    b: &Partial,
) -> Result<Partial, Cause> {
    use BinaryOp::*;
    let signedness = if matches!(op, UDiv | CeilDivU) {
        Unsigned
    } else {
        Signed
    };
    let dividends = a.range(signedness);
    let divisors = b.range(signedness);
    if divisors.has_zero() {
        return Ok(Partial::unknown(a.width));
    }
    if flags.contains(Flags::EXACT) && matches!(op, UDiv | SDiv) && a.is_defined() && b.is_defined()
    {
        poison_if(
            !(&dividends.low % &divisors.low).is_zero(),
            Cause::ExactDivision,
        )?;
    }
    if op == UDiv && is_power_of_two(b) {
        return Ok(a.rearrange(a.width, |bits| bits >> (b.bits.bit_len() - 1)));
    }
    let quotients = dividends.combine(&divisors, |a, b| match op {
        CeilDivS | CeilDivU => ceil_div(a, b),
        FloorDivS => floor_div(a, b),
        _ => a / b,
    });
    Ok(Partial::covering(a.width, &quotients))
}

pub(super) fn remainder(signedness: Signedness, a: &Partial, b: &Partial) -> Partial {
    let dividends = a.range(signedness);
    let divisors = b.range(signedness);
    let remainders = if a.is_defined() && b.is_defined() && !divisors.has_zero() {
        dividends.combine(&divisors, |a, b| a % b)
    } else if dividends.low < IBig::ZERO {
        return Partial::unknown(a.width);
    } else if is_power_of_two(b) {
        return a.and(&Partial::known(a.width, &b.bits - 1u8));
    } else {
        let greatest_divisor = divisors.low.abs().max(divisors.high.abs());
        Range {
            low: IBig::ZERO,
            high: dividends.high.min(greatest_divisor - 1),
        }
    };
    Partial::covering(a.width, &remainders)
}

/// The `llvm.[su](mul|div).fix(.sat)` family, on numbers with `scale` fraction bits, at most their
/// width.
///
/// LangRef leaves the direction of rounding open. The plain choice is down.
pub fn fixed_point(
    op: FixedPointOp,
    signedness: Signedness,
    scale: u32,
    a: &Number,
    b: &Number,
    env: &mut Env,
) -> Result<Number, Undefined> {
    let width = a.width();
    let scale = scale.min(width) as usize;
    let divides = matches!(op, FixedPointOp::Div | FixedPointOp::DivSat);
    if divides {
        check_divisor(b)?;
    }
    let (Some(x), Some(y)) = (a.to_integer(signedness), b.to_integer(signedness)) else {
        return Ok(Number::indeterminate(width, &[a, b]));
    };
    let (numerator, denominator) = if divides {
        (x << scale, y)
    } else {
        (x * y, IBig::ONE << scale)
    };
    let results = Range {
        low: floor_div(&numerator, &denominator),
        high: ceil_div(&numerator, &denominator),
    };
    let limits = Range::of_type(width, signedness);
    let saturates = matches!(op, FixedPointOp::MulSat | FixedPointOp::DivSat);
    if !saturates && !results.is_within(&limits) {
        return Err(Undefined::FixedPointOverflow);
    }
    let Range { low, high } = results.clamped_to(&limits);
    let result = env.chooser.either(Choice::FixedPointRounding, low, high);
    Ok(Number::from_bigint(width, &result))
}
