//! Comparisons of integers. A result is undef exactly when two fillings of the operands disagree on
//! it.

use dashu_int::IBig;

use super::{Predicate, lift, poison_if};
use crate::Signedness::{self, Signed, Unsigned};
use crate::partial::{Partial, Range};
use crate::{Cause, Env, Number};

/// `icmp`, as an `i1`.
pub fn compare(predicate: Predicate, a: &Number, b: &Number, env: &mut Env) -> Number {
    if let (Some(x), Some(y)) = (a.defined_word(), b.defined_word()) {
        return Number::from_bool(super::compare_word(predicate, a.width(), x, y));
    }
    lift(1, [a, b], env, |[a, b]| Ok(truth(predicate, &a, &b)))
}

/// `icmp samesign`, which is poison if one operand is negative and the other is not.
pub fn compare_same_sign(predicate: Predicate, a: &Number, b: &Number, env: &mut Env) -> Number {
    lift(1, [a, b], env, |[a, b]| {
        poison_if(a.xor(&b).is_certainly_negative(), Cause::SameSign)?;
        Ok(truth(predicate, &a, &b))
    })
}

/// `llvm.scmp` and `llvm.ucmp`: -1, 0 or 1 in `width` bits.
pub fn compare_three_way(
    signedness: Signedness,
    width: u32,
    a: &Number,
    b: &Number,
    env: &mut Env,
) -> Number {
    lift(width, [a, b], env, |[a, b]| {
        Ok(Partial::covering(width, &order(signedness, &a, &b)))
    })
}

/// The range of the sign of `a - b`.
fn order(signedness: Signedness, a: &Partial, b: &Partial) -> Range {
    a.range(signedness)
        .combine(&b.range(signedness), |a, b| IBig::from(a.cmp(b) as i8))
}

fn truth(predicate: Predicate, a: &Partial, b: &Partial) -> Partial {
    use Predicate::*;
    let less = |signedness| {
        let order = order(signedness, a, b);
        (order.low < IBig::ZERO, order.high >= IBig::ZERO)
    };
    let (may_hold, may_fail) = match predicate {
        Eq => {
            let difference = a.xor(b);
            (difference.bits.is_zero(), !difference.possible().is_zero())
        }
        Slt => less(Signed),
        Ult => less(Unsigned),
        Sgt | Ugt => return truth(predicate.swapped(), b, a),
        Ne | Sle | Sge | Ule | Uge => {
            return truth(predicate.negated(), a, b).xor(&Partial::known(1, 1u8));
        }
    };
    if may_hold && may_fail {
        Partial::unknown(1)
    } else {
        Partial::known(1, may_hold)
    }
}
