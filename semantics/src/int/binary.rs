//! Operations on two integers.

use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::word::binary_u128;
use super::{BinaryOp, Direction, Flags, OverflowOp, Undefined, division, lift, poison_if};
use crate::Signedness::{self, Signed, Unsigned};
use crate::bits::{ones, signed, wrap};
use crate::partial::{Partial, Range};
use crate::{Cause, Env, Number};

/// `a op b`, as LangRef's "Binary Operations" and the arith dialect define it.
pub fn binary(
    op: BinaryOp,
    flags: Flags,
    a: &Number,
    b: &Number,
    env: &mut Env,
) -> Result<Number, Undefined> {
    let width = a.width();
    if let (Some(a), Some(b), 1..=128) = (a.to_u128(), b.to_u128(), width) {
        if let Some(result) = binary_u128(op, width, flags, a, b) {
            return Ok(Number::from_u128(width, result));
        }
        // Optimised code wraps under a flag all the time, and then drops the poison.
        if matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) {
            let keeps_nsw = binary_u128(op, width, flags.intersection(Flags::NSW), a, b).is_some();
            let cause = if keeps_nsw { Cause::Nuw } else { Cause::Nsw };
            return Ok(Number::poison(width, env.poison(cause)));
        }
    }
    division::check(op, a, b)?;
    Ok(lift(width, [a, b], env, |[a, b]| apply(op, flags, &a, &b)))
}

fn apply(op: BinaryOp, flags: Flags, a: &Partial, b: &Partial) -> Result<Partial, Cause> {
    use BinaryOp::*;
    let width = a.width;
    Ok(match op {
        Add | Sub | Mul => {
            check_wrapping(flags, width, |signedness| unbounded(op, signedness, a, b))?;
            wrapping(op, a, b)
        }
        UDiv | SDiv | CeilDivU | CeilDivS | FloorDivS => division::quotient(op, flags, a, b)?,
        URem => division::remainder(Unsigned, a, b),
        SRem | SRemWrap => division::remainder(Signed, a, b),
        Shl | LShr | AShr | SShlSat | UShlSat => shift(op, flags, a, b)?,
        And => a.and(b),
        Or => {
            poison_if(
                flags.contains(Flags::DISJOINT) && !(&a.bits & &b.bits).is_zero(),
                Cause::Disjoint,
            )?;
            a.or(b)
        }
        Xor => a.xor(b),
        UMin => a.least(b, UBig::ZERO),
        UMax => a.least(b, ones(width)),
        SMin => a.least(b, a.sign_bit()),
        SMax => a.least(b, ones(width) ^ a.sign_bit()),
        SAddSat => saturate(Signed, unbounded(Add, Signed, a, b), a.add(b)),
        UAddSat => saturate(Unsigned, unbounded(Add, Unsigned, a, b), a.add(b)),
        SSubSat => saturate(Signed, unbounded(Sub, Signed, a, b), a.sub(b)),
        USubSat => saturate(Unsigned, unbounded(Sub, Unsigned, a, b), a.sub(b)),
        MulHighS => high_product(Signed, a, b),
        MulHighU => high_product(Unsigned, a, b),
        ClMul => a.carryless_mul(b),
        Pow => power(a, b),
    })
}

/// `Add`, `Sub` or `Mul`, modulo the width.
fn wrapping(op: BinaryOp, a: &Partial, b: &Partial) -> Partial {
    match op {
        BinaryOp::Add => a.add(b),
        BinaryOp::Sub => a.sub(b),
        _ => a.mul(b),
    }
}

/// `Add`, `Sub` or `Mul`, in the integers.
fn unbounded(op: BinaryOp, signedness: Signedness, a: &Partial, b: &Partial) -> Range {
    a.range(signedness)
        .combine(&b.range(signedness), |a, b| match op {
            BinaryOp::Add => a + b,
            BinaryOp::Sub => a - b,
            _ => a * b,
        })
}

/// `nsw` and `nuw` promise that the result in the integers fits `width` bits.
pub(super) fn check_wrapping(
    flags: Flags,
    width: u32,
    unbounded: impl Fn(Signedness) -> Range,
) -> Result<(), Cause> {
    for (flag, signedness, cause) in [
        (Flags::NSW, Signed, Cause::Nsw),
        (Flags::NUW, Unsigned, Cause::Nuw),
    ] {
        if flags.contains(flag) {
            let limits = Range::of_type(width, signedness);
            poison_if(unbounded(signedness).is_outside(&limits), cause)?;
        }
    }
    Ok(())
}

fn saturate(signedness: Signedness, unbounded: Range, wrapped: Partial) -> Partial {
    let limits = Range::of_type(wrapped.width, signedness);
    if unbounded.is_within(&limits) {
        wrapped
    } else {
        Partial::covering(wrapped.width, &unbounded.clamped_to(&limits))
    }
}

fn high_product(signedness: Signedness, a: &Partial, b: &Partial) -> Partial {
    let product = unbounded(BinaryOp::Mul, signedness, a, b);
    let high_half = product.map(|product| product >> a.width as usize);
    Partial::covering(a.width, &high_half)
}

fn shift(op: BinaryOp, flags: Flags, a: &Partial, amount: &Partial) -> Result<Partial, Cause> {
    let width = a.width;
    let left = |by: usize| a.rearrange(width, |bits| bits << by);
    let scaled = |signedness, by: usize| a.range(signedness).map(|value| value << by);
    let shifted = amount.any_amount(width, |by| match op {
        BinaryOp::Shl => left(by),
        BinaryOp::LShr => a.rearrange(width, |bits| bits >> by),
        BinaryOp::AShr => a.rearrange(width, |bits| {
            wrap(width, &(signed(width, bits.clone()) >> by))
        }),
        BinaryOp::SShlSat => saturate(Signed, scaled(Signed, by), left(by)),
        _ => saturate(Unsigned, scaled(Unsigned, by), left(by)),
    });
    // An `i0` has no bit to lose.
    let shifted = shifted
        .or_else(|| (width == 0).then(|| a.clone()))
        .ok_or(Cause::ShiftTooFar)?;
    // What the least amount breaks, every greater one breaks too.
    let least = usize::try_from(&amount.bits).unwrap_or(width as usize);
    if op == BinaryOp::Shl {
        check_wrapping(flags, width, |signedness| scaled(signedness, least))?;
    } else if matches!(op, BinaryOp::LShr | BinaryOp::AShr) {
        poison_if(
            flags.contains(Flags::EXACT) && !(&a.bits & UBig::ones(least)).is_zero(),
            Cause::ExactShift,
        )?;
    }
    Ok(shifted)
}

fn power(base: &Partial, exponent: &Partial) -> Partial {
    let width = base.width;
    if !exponent.is_defined() || !(base.is_defined() || exponent.bits.is_zero()) {
        return Partial::unknown(width);
    }
    let is_unit = signed(width, base.bits.clone()).unsigned_abs().is_one();
    if exponent.is_certainly_negative() && !is_unit {
        return Partial::known(width, 0u8);
    }
    let all = ones(width);
    let mut power = UBig::ONE;
    for bit in (0..exponent.bits.bit_len()).rev() {
        power = power.sqr() & &all;
        if exponent.bits.bit(bit) {
            power = (power * &base.bits) & &all;
        }
    }
    Partial::known(width, power)
}

/// `llvm.*.with.overflow` and `arith.addui_extended`: the wrapped result, and an `i1` that tells
/// whether it overflowed.
pub fn with_overflow(op: OverflowOp, a: &Number, b: &Number, env: &mut Env) -> (Number, Number) {
    let width = a.width();
    if let (Some(a), Some(b)) = (a.defined_word(), b.defined_word()) {
        let (result, overflow) = super::with_overflow_word(op, width, a, b);
        return (Number::from_u64(width, result), Number::from_bool(overflow));
    }
    let (op, signedness) = op.parts();
    let overflow = lift(1, [a, b], env, |[a, b]| {
        let result = unbounded(op, signedness, &a, &b);
        let limits = Range::of_type(width, signedness);
        let overflow = Range {
            low: IBig::from(result.is_outside(&limits)),
            high: IBig::from(!result.is_within(&limits)),
        };
        Ok(Partial::covering(1, &overflow))
    });
    let wrapped = lift(width, [a, b], env, |[a, b]| Ok(wrapping(op, &a, &b)));
    (wrapped, overflow)
}

/// `arith.mulsi_extended` and `arith.mului_extended`: the low and the high half of the product.
pub fn mul_extended(
    signedness: Signedness,
    a: &Number,
    b: &Number,
    env: &mut Env,
) -> (Number, Number) {
    let low = lift(a.width(), [a, b], env, |[a, b]| Ok(a.mul(&b)));
    let high = lift(a.width(), [a, b], env, |[a, b]| {
        Ok(high_product(signedness, &a, &b))
    });
    (low, high)
}

/// `llvm.fshl` and `llvm.fshr`: shifts `a:b` by `amount` modulo the width, and keeps the high or
/// the low half.
pub fn funnel_shift(
    direction: Direction,
    a: &Number,
    b: &Number,
    amount: &Number,
    env: &mut Env,
) -> Number {
    let width = a.width();
    if let [Some(a), Some(b), Some(amount)] = [a, b, amount].map(Number::defined_word) {
        return Number::from_u64(
            width,
            super::funnel_shift_word(direction, width, a, b, amount),
        );
    }
    lift(width, [a, b, amount], env, |[a, b, amount]| {
        let joined = a.rearrange(2 * width, |bits| bits << width as usize).or(&b);
        let amount = division::remainder(Unsigned, &amount, &Partial::known(width, width));
        let shifted = amount.any_amount(width, |by| {
            let dropped = match direction {
                Direction::Left => width as usize - by,
                Direction::Right => by,
            };
            joined.rearrange(width, |bits| bits >> dropped)
        });
        Ok(shifted.unwrap_or(a))
    })
}
