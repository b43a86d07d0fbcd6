//! Operations on one integer.

use dashu_int::ops::BitTest;
use dashu_int::{Sign, UBig};

use super::binary::check_wrapping;
use super::{Cast, Flags, UnaryOp, lift, poison_if};
use crate::bits::{signed, wrap};
use crate::partial::{Partial, Range};
use crate::{Cause, Env, Number};

/// `op a`, as LangRef's "Bit Manipulation Intrinsics" and `llvm.abs` define it.
pub fn unary(op: UnaryOp, a: &Number, env: &mut Env) -> Number {
    let width = a.width();
    match a
        .defined_word()
        .and_then(|a| super::unary_word(op, width, a))
    {
        Some(result) => Number::from_u64(width, result),
        None => lift(width, [a], env, |[a]| apply(op, a)),
    }
}

fn apply(op: UnaryOp, a: Partial) -> Result<Partial, Cause> {
    use UnaryOp::*;
    let width = a.width;
    let possible = a.possible();
    poison_if(
        op == AbsMinPoison && a.is_defined() && a.bits == a.sign_bit(),
        Cause::AbsOfMinimum,
    )?;
    poison_if(
        matches!(op, CtlzZeroPoison | CttzZeroPoison) && possible.is_zero(),
        Cause::CountOfZero,
    )?;
    let count = |low: usize, high: usize| {
        let [low, high] = [low, high].map(Into::into);
        Partial::covering(width, &Range { low, high })
    };
    let leading_zeros = |bits: &UBig| width as usize - bits.bit_len();
    let trailing_zeros = |bits: &UBig| bits.trailing_zeros().unwrap_or(width as usize);
    Ok(match op {
        Abs | AbsMinPoison => {
            let negated = Partial::known(width, 0u8).sub(&a);
            match a.sign() {
                Some(Sign::Negative) => negated,
                Some(Sign::Positive) => a,
                None => a.merge(&negated),
            }
        }
        Ctlz | CtlzZeroPoison => count(leading_zeros(&possible), leading_zeros(&a.bits)),
        Cttz | CttzZeroPoison => count(trailing_zeros(&possible), trailing_zeros(&a.bits)),
        Ctpop => count(a.bits.count_ones(), possible.count_ones()),
        BSwap => reverse(&a, |byte| byte),
        BitReverse => reverse(&a, u8::reverse_bits),
    })
}

/// Reverses the order of the bytes, and applies `within` to each.
fn reverse(a: &Partial, within: fn(u8) -> u8) -> Partial {
    let len = a.width.div_ceil(8);
    a.rearrange(a.width, |bits| {
        let mut bytes: Vec<u8> = bits.to_le_bytes().into_iter().map(within).collect();
        bytes.resize(len as usize, 0);
        UBig::from_be_bytes(&bytes) >> (8 * len - a.width) as usize
    })
}

/// `trunc`, `zext` or `sext` of `a` to `to` bits.
pub fn cast(cast: Cast, to: u32, flags: Flags, a: &Number, env: &mut Env) -> Number {
    let from = a.width();
    if to <= 64
        && let Some(result) = a
            .defined_word()
            .and_then(|a| super::cast_word(cast, from, to, flags, a))
    {
        return Number::from_u64(to, result);
    }
    if let (Cast::Trunc | Cast::ZExt, Flags::NONE) = (cast, flags) {
        return a.extract(0, to);
    }
    lift(to, [a], env, |[a]| {
        match cast {
            Cast::Trunc => check_wrapping(flags, to, |signedness| a.range(signedness))?,
            Cast::ZExt => poison_if(
                flags.contains(Flags::NNEG) && a.is_certainly_negative(),
                Cause::Nneg,
            )?,
            Cast::SExt => return Ok(a.rearrange(to, |bits| wrap(to, &signed(from, bits.clone())))),
        }
        Ok(a.rearrange(to, UBig::clone))
    })
}
