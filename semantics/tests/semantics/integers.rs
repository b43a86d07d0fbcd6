//! Integer operations on defined operands, against big-integer arithmetic.

use dashu_int::fast_div::ConstDivisor;
use dashu_int::ops::BitTest;
use dashu_int::{IBig, UBig};
use mliri_semantics::Signedness::{self, Signed, Unsigned};
use mliri_semantics::int::BinaryOp::{self, *};
use mliri_semantics::int::{
    self, Cast, Direction, FixedPointOp, Flags, OverflowOp, Predicate, UnaryOp, Undefined,
};
use mliri_semantics::{Cause, Choice, Env, Number, Poison};
use num_traits::{Euclid, Signed as _};
use proptest::prelude::*;

use crate::{cause, env};

#[rustfmt::skip]
pub const BINARY: [BinaryOp; 31] = [
    Add, Sub, Mul, UDiv, SDiv, URem, SRem, Shl, LShr, AShr, And, Or, Xor, SMin, SMax, UMin, UMax, SAddSat, UAddSat,
    SSubSat, USubSat, SShlSat, UShlSat, CeilDivS, CeilDivU, FloorDivS, MulHighS, MulHighU, SRemWrap, ClMul, Pow,
];
pub const FLAGS: [Flags; 6] = [
    Flags::NONE,
    Flags::NSW,
    Flags::NUW,
    Flags::EXACT,
    Flags::DISJOINT,
    Flags::NNEG,
];
pub const PREDICATES: [Predicate; 10] = {
    use Predicate::*;
    [Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge]
};
pub const UNARY: [UnaryOp; 8] = {
    use UnaryOp::*;
    [
        Abs,
        AbsMinPoison,
        Ctlz,
        CtlzZeroPoison,
        Cttz,
        CttzZeroPoison,
        Ctpop,
        BitReverse,
    ]
};
pub const OVERFLOW: [OverflowOp; 6] = {
    use OverflowOp::*;
    [SAdd, UAdd, SSub, USub, SMul, UMul]
};

fn views(a: &Number) -> (IBig, IBig) {
    (
        a.to_integer(Unsigned).unwrap(),
        a.to_integer(Signed).unwrap(),
    )
}

fn limits(signedness: Signedness, width: u32) -> (IBig, IBig) {
    let half = IBig::ONE << (width as usize - 1);
    if signedness == Signed {
        (-&half, half - 1)
    } else {
        (IBig::ZERO, half * 2 - 1)
    }
}

fn clamp(signedness: Signedness, width: u32, value: IBig) -> IBig {
    let (low, high) = limits(signedness, width);
    value.clamp(low, high)
}

fn fits(signedness: Signedness, width: u32, value: &IBig) -> bool {
    clamp(signedness, width, value.clone()) == *value
}

/// The value or the poison that a result should be.
fn expected(width: u32, value: &IBig, poison: Option<Cause>) -> Number {
    poison.map_or_else(
        || Number::from_bigint(width, value),
        |cause| Number::poison(width, env().poison(cause)),
    )
}

fn model(op: BinaryOp, flags: Flags, a: &Number, b: &Number) -> Result<Number, Undefined> {
    let width = a.width();
    let (ua, sa) = views(a);
    let (ub, sb) = views(b);
    let signed_division = matches!(op, SDiv | SRem | CeilDivS | FloorDivS);
    if (signed_division || matches!(op, UDiv | URem | CeilDivU | SRemWrap)) && ub.is_zero()
        || op == Pow && ua.is_zero() && sb.is_negative()
    {
        return Err(Undefined::DivisionByZero);
    }
    if signed_division && !fits(Signed, width, &(&sa / &sb)) {
        return Err(Undefined::DivisionOverflow);
    }
    let bits = width as usize;
    let by = usize::try_from(&ub).unwrap_or(bits).min(bits);
    if matches!(op, Shl | LShr | AShr | SShlSat | UShlSat) && by == bits {
        return Ok(expected(width, &ua, Some(Cause::ShiftTooFar)));
    }
    let unbounded = |a: &IBig, b: &IBig| match op {
        Add | SAddSat | UAddSat => a + b,
        Sub | SSubSat | USubSat => a - b,
        Mul | MulHighS | MulHighU => a * b,
        _ => a << by,
    };
    let floor = |a: &IBig, b: &IBig| (a * b.signum()).div_euclid(&b.abs());
    let value = match op {
        Add | Sub | Mul | Shl => unbounded(&ua, &ub),
        UDiv => &ua / &ub,
        SDiv => &sa / &sb,
        URem => &ua % &ub,
        SRem | SRemWrap => &sa % &sb,
        LShr => &ua >> by,
        AShr => &sa >> by,
        And => &ua & &ub,
        Or => &ua | &ub,
        Xor => &ua ^ &ub,
        SMin => (&sa).min(&sb).clone(),
        SMax => (&sa).max(&sb).clone(),
        UMin => (&ua).min(&ub).clone(),
        UMax => (&ua).max(&ub).clone(),
        SAddSat | SSubSat | SShlSat => clamp(Signed, width, unbounded(&sa, &sb)),
        UAddSat | USubSat | UShlSat => clamp(Unsigned, width, unbounded(&ua, &ub)),
        CeilDivS => -floor(&-&sa, &sb),
        CeilDivU => (&ua + &ub - 1) / &ub,
        FloorDivS => floor(&sa, &sb),
        MulHighS => unbounded(&sa, &sb) >> bits,
        MulHighU => unbounded(&ua, &ub) >> bits,
        ClMul => (0..ub.bit_len())
            .filter(|&bit| ub.bit(bit))
            .fold(IBig::ZERO, |sum, bit| sum ^ (&ua << bit)),
        Pow if sb.is_negative() && !sa.abs().is_one() => IBig::ZERO,
        Pow => {
            let ring = ConstDivisor::new(UBig::ONE << bits);
            ring.reduce(ua.clone())
                .pow(&sb.clone().into_parts().1)
                .residue()
                .into()
        }
    };
    let poison = match (op, flags) {
        (Add | Sub | Mul | Shl, Flags::NSW) if !fits(Signed, width, &unbounded(&sa, &sb)) => {
            Some(Cause::Nsw)
        }
        (Add | Sub | Mul | Shl, Flags::NUW) if !fits(Unsigned, width, &value) => Some(Cause::Nuw),
        (UDiv, Flags::EXACT) if &value * &ub != ua => Some(Cause::ExactDivision),
        (SDiv, Flags::EXACT) if &value * &sb != sa => Some(Cause::ExactDivision),
        (LShr | AShr, Flags::EXACT) if &ua >> by << by != ua => Some(Cause::ExactShift),
        (Or, Flags::DISJOINT) if value != &ua + &ub => Some(Cause::Disjoint),
        _ => None,
    };
    Ok(expected(width, &value, poison))
}

fn check_binary(a: &Number, b: &Number) {
    for op in BINARY {
        for flags in if matches!(op, Pow | ClMul) {
            &FLAGS[..1]
        } else {
            &FLAGS[..5]
        }
        .iter()
        .copied()
        {
            let want = model(op, flags, a, b);
            assert_eq!(
                int::binary(op, flags, a, b, &mut env()),
                want,
                "{op:?} {flags:?} {a:?} {b:?}"
            );
            if let (Some(x), Some(y), false) = (
                a.word(),
                b.word(),
                matches!(op, SShlSat | UShlSat | ClMul | Pow),
            ) {
                let word = int::binary_word(op, a.width(), flags, x.bits, y.bits);
                let may_decline = op == SRemWrap && b.to_i64() == Some(-1) && word.is_none();
                assert!(
                    may_decline || word == want.ok().and_then(|n| n.to_u64()),
                    "{op:?} {flags:?} {a:?} {b:?}"
                );
            }
        }
    }
}

fn check_unary(a: &Number) {
    let width = a.width();
    let (unsigned, signed) = views(a);
    let bits: Vec<bool> = (0..width).map(|bit| unsigned.bit(bit as usize)).collect();
    for op in UNARY {
        use UnaryOp::*;
        let value = match op {
            Abs | AbsMinPoison => signed.abs(),
            Ctlz | CtlzZeroPoison => bits.iter().rev().take_while(|&&bit| !bit).count().into(),
            Cttz | CttzZeroPoison => bits.iter().take_while(|&&bit| !bit).count().into(),
            Ctpop => bits.iter().filter(|&&bit| bit).count().into(),
            _ => bits
                .iter()
                .fold(IBig::ZERO, |value, &bit| value * 2 + u8::from(bit)),
        };
        let poison = match op {
            AbsMinPoison if !fits(Signed, width, &value) => Some(Cause::AbsOfMinimum),
            CtlzZeroPoison | CttzZeroPoison if unsigned.is_zero() => Some(Cause::CountOfZero),
            _ => None,
        };
        assert_eq!(
            int::unary(op, a, &mut env()),
            expected(width, &value, poison),
            "{op:?} {a:?}"
        );
    }
    if width.is_multiple_of(16) {
        let swapped = Number::from_biguint(width, &UBig::from_be_bytes(&a.to_le_bytes().0));
        assert_eq!(int::unary(UnaryOp::BSwap, a, &mut env()), swapped);
    }
}

#[test]
fn every_op_and_flag_on_all_narrow_inputs() {
    for width in 1..=4 {
        let all = || (0..1 << width).map(move |value| Number::from_u64(width, value));
        for a in all() {
            check_unary(&a);
            all().for_each(|b| check_binary(&a, &b));
        }
    }
}

/// Three numbers of one width, often small or next to a power of two.
fn operands() -> impl Strategy<Value = [Number; 3]> {
    let width = prop_oneof![
        1..200u32,
        prop::sample::select(vec![8, 16, 32, 63, 64, 65, 128, 129, 192])
    ];
    (width, any::<[(u8, u8, i8, [u8; 25]); 3]>()).prop_map(|(width, seeds)| {
        seeds.map(|(kind, shift, small, bytes)| {
            let value = match kind % 5 {
                0 => IBig::from(small),
                1 => IBig::from(small % 2),
                2 => (IBig::ONE << (width as usize - 1)) + small % 2,
                3 => (IBig::ONE << (usize::from(shift) % width as usize)) + small % 2,
                _ => IBig::from_le_bytes(&bytes) >> usize::from(shift),
            };
            Number::from_bigint(width, &value)
        })
    })
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn binary_and_unary_ops([a, b, _] in operands()) {
        check_binary(&a, &b);
        check_unary(&a);
    }

    #[test]
    fn comparisons([a, b, _] in operands()) {
        let (ua, sa) = views(&a);
        let (ub, sb) = views(&b);
        let want = [
            ua == ub, ua != ub,
            sa < sb, sa <= sb, sa > sb, sa >= sb,
            ua < ub, ua <= ub, ua > ub, ua >= ub,
        ];
        let holds = |predicate, a, b| int::compare(predicate, a, b, &mut env()).to_bool();
        for (predicate, want) in PREDICATES.into_iter().zip(want) {
            prop_assert_eq!(holds(predicate, &a, &b), Some(want));
            prop_assert_eq!(holds(predicate.swapped(), &b, &a), Some(want));
            prop_assert_eq!(holds(predicate.negated(), &a, &b), Some(!want));
        }
        for (signedness, order) in [(Signed, sa.cmp(&sb)), (Unsigned, ua.cmp(&ub))] {
            let got = int::compare_three_way(signedness, 2, &a, &b, &mut env());
            prop_assert_eq!(got.to_i64(), Some(order as i64));
        }
    }

    #[test]
    fn casts([a, ..] in operands(), to in prop_oneof![1..200u32, 62..66u32]) {
        let (unsigned, signed) = views(&a);
        let nuw = (!fits(Unsigned, to, &unsigned)).then_some(Cause::Nuw);
        let nsw = (!fits(Signed, to, &signed)).then_some(Cause::Nsw);
        for (cast, flags, value, poison) in [
            (Cast::Trunc, Flags::NONE, &unsigned, None),
            (Cast::Trunc, Flags::NUW, &unsigned, nuw),
            (Cast::Trunc, Flags::NSW, &unsigned, nsw),
            (Cast::ZExt, Flags::NONE, &unsigned, None),
            (Cast::ZExt, Flags::NNEG, &unsigned, signed.is_negative().then_some(Cause::Nneg)),
            (Cast::SExt, Flags::NONE, &signed, None),
        ] {
            if cast != Cast::Trunc || to < a.width() {
                let got = int::cast(cast, to, flags, &a, &mut env());
                prop_assert_eq!(got, expected(to, value, poison));
            }
        }
    }

    #[test]
    fn overflow_bits_and_extended_products([a, b, _] in operands()) {
        for overflow_op in OVERFLOW {
            let (op, signedness) = overflow_op.parts();
            let promise = if signedness == Signed { Flags::NSW } else { Flags::NUW };
            let overflows = !model(op, promise, &a, &b).unwrap().is_defined();
            let want = (model(op, Flags::NONE, &a, &b).unwrap(), Number::from_bool(overflows));
            prop_assert_eq!(int::with_overflow(overflow_op, &a, &b, &mut env()), want);
        }
        for signedness in [Signed, Unsigned] {
            let (low, high) = int::mul_extended(signedness, &a, &b, &mut env());
            let want = a.to_integer(signedness).unwrap() * b.to_integer(signedness).unwrap();
            prop_assert_eq!(low.concat(&high).to_integer(signedness), Some(want));
        }
    }

    #[test]
    fn funnel_shifts([a, b, amount] in operands()) {
        let width = a.width();
        let both = b.concat(&a);
        let by = views(&amount).0 % width;
        let shift = |direction| int::funnel_shift(direction, &a, &b, &amount, &mut env());
        prop_assert_eq!(shift(Direction::Left), both.extract(width - by, width));
        prop_assert_eq!(shift(Direction::Right), both.extract(by, width));
    }
}

#[test]
fn poison_keeps_its_origin_and_is_undefined_only_in_a_division() {
    let origin = Poison {
        cause: Cause::Argument,
        op: 3,
    };
    let [poison, one, minus_one] = [
        Number::poison(8, origin),
        Number::from_u64(8, 1),
        Number::from_i64(8, -1),
    ];
    let apply = |op, a, b| int::binary(op, Flags::NSW, a, b, &mut Env { op: 9, ..env() });
    for op in BINARY {
        assert_eq!(apply(op, &poison, &one), Ok(poison.clone()), "{op:?}");
    }
    assert_eq!(
        apply(UDiv, &one, &poison),
        Err(Undefined::PoisonDivisor(origin))
    );
    assert_eq!(
        apply(SDiv, &poison, &minus_one),
        Err(Undefined::PoisonDividend(origin))
    );
    assert_eq!(apply(UDiv, &poison, &minus_one), Ok(poison.clone()));
    let greatest = Number::from_u64(8, 127);
    assert_eq!(
        apply(Add, &greatest, &one).unwrap().as_poison(),
        Some(Poison {
            cause: Cause::Nsw,
            op: 9
        })
    );
    assert_eq!(cause(&apply(Sub, &greatest, &one).unwrap()), None);
}

#[test]
fn i0_has_one_value() {
    let zero = Number::zero(0);
    for op in [Add, Mul, Shl, AShr, SMin, UMax, SAddSat, MulHighS, Pow] {
        assert_eq!(
            int::binary(op, Flags::NSW, &zero, &zero, &mut env()),
            Ok(zero.clone())
        );
    }
    assert_eq!(int::unary(UnaryOp::Ctlz, &zero, &mut env()), zero);
    assert_eq!(
        int::cast(Cast::SExt, 8, Flags::NONE, &zero, &mut env()),
        Number::zero(8)
    );
}

#[test]
fn fixed_point_rounds_down_saturates_or_is_undefined() {
    let run = |op, scale, a, b| {
        let mut env = env();
        let result = int::fixed_point(
            op,
            Signed,
            scale,
            &Number::from_i64(4, a),
            &Number::from_i64(4, b),
            &mut env,
        );
        result.map(|number| {
            (
                number.to_i64().unwrap(),
                env.chooser.count(Choice::FixedPointRounding),
            )
        })
    };
    assert_eq!(run(FixedPointOp::Mul, 1, 3, 2), Ok((3, 0)));
    assert_eq!(run(FixedPointOp::Mul, 1, 3, -3), Ok((-5, 1)));
    assert_eq!(run(FixedPointOp::Div, 1, 3, -2), Ok((-3, 0)));
    assert_eq!(run(FixedPointOp::MulSat, 2, -8, 5), Ok((-8, 0)));
    assert_eq!(
        run(FixedPointOp::Mul, 2, -8, 5),
        Err(Undefined::FixedPointOverflow)
    );
    assert_eq!(
        run(FixedPointOp::Mul, 2, -7, 5),
        Err(Undefined::FixedPointOverflow)
    );
    assert_eq!(run(FixedPointOp::DivSat, 0, -8, -1), Ok((7, 0)));
    assert_eq!(
        run(FixedPointOp::DivSat, 0, 1, 0),
        Err(Undefined::DivisionByZero)
    );
}
