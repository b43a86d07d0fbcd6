//! Integer operations at any width.
//!
//! A poison operand gives that same poison. With undef operands, a flag gives poison only when
//! every filling of the undef bits breaks it, while a division is undefined when any filling makes
//! it so.

mod binary;
mod compare;
mod division;
mod ops;
mod unary;
mod word;

pub use binary::{binary, funnel_shift, mul_extended, with_overflow};
pub use compare::{compare, compare_same_sign, compare_three_way};
pub use division::fixed_point;
pub use ops::{
    BinaryOp, Cast, Direction, FixedPointOp, Flags, OverflowOp, Predicate, UnaryOp, Undefined,
};
pub use unary::{cast, unary};
pub use word::{
    binary_u128, binary_word, cast_u128, cast_word, compare_u128, compare_word, funnel_shift_word,
    unary_word, with_overflow_word,
};

pub use crate::bits::{mask, sign_extend};
use crate::partial::Partial;
use crate::{Cause, Env, Number};

/// Applies `rule` to operands that are not poison, and makes a number of its result or of the
/// promise that it found broken.
fn lift<const N: usize>(
    width: u32,
    operands: [&Number; N],
    env: &Env,
    rule: impl FnOnce([Partial; N]) -> Result<Partial, Cause>,
) -> Number {
    if let Some(poison) = operands.iter().find_map(|operand| operand.as_poison()) {
        return Number::poison(width, poison);
    }
    match rule(operands.map(Partial::of)) {
        Ok(result) => result.into(),
        Err(cause) => Number::poison(width, env.poison(cause)),
    }
}

/// Fails with `cause` if a promise is certainly `broken`.
fn poison_if(broken: bool, cause: Cause) -> Result<(), Cause> {
    if broken { Err(cause) } else { Ok(()) }
}
