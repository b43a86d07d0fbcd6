//! Correctly rounded operations, against `rustc_apfloat` and against their definitions.

use dashu_int::UBig;
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::float::{
    self, BinaryOp, Classes, FastMath, Format, Magnitude, Predicate, Rounding, UnaryOp,
};
use mliri_semantics::{Cause, Number};
use proptest::prelude::*;
use rustc_apfloat::ieee::{
    BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Quad, Single, X87DoubleExtended,
};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use crate::{cause, env, is_nan};

const MODES: [(Rounding, Round); 5] = [
    (Rounding::NearestEven, Round::NearestTiesToEven),
    (Rounding::NearestAway, Round::NearestTiesToAway),
    (Rounding::TowardZero, Round::TowardZero),
    (Rounding::Upward, Round::TowardPositive),
    (Rounding::Downward, Round::TowardNegative),
];

/// Random bits, and how to bend them toward short significands and the edges of the range.
type Seed = (u128, u8, u8);

fn operand(format: Format, (random, shape, place): Seed) -> Number {
    let width = format.width();
    let fraction_bits = format.precision() - 1;
    let stored = fraction_bits + u32::from(format == Format::F80);
    let top = (1 << (width - 1 - stored)) - 1;
    let field = match place % 8 {
        0 => u128::from(place / 8 % 3),
        1 => top - u128::from(place / 8 % 3),
        2 => random >> 112,
        3 => top / 2 + (random >> 112) % 130,
        _ => top / 2 + u128::from(place / 32) - 3,
    } & top;
    let cut = u32::from(shape / 4) * fraction_bits / 63;
    let fraction = [random, random >> cut << cut, !0 << cut, 0][usize::from(shape % 4)]
        & ((1 << fraction_bits) - 1);
    let leading = u128::from(format == Format::F80 && field != 0) << fraction_bits;
    Number::from_u128(
        width,
        (random >> 127) << (width - 1) | field << stored | leading | fraction,
    )
}

#[track_caller]
fn assert_same<F: Float>(format: Format, got: Number, want: F, context: &dyn std::fmt::Debug) {
    let agrees = if want.is_nan() {
        is_nan(format, &got)
    } else {
        got.to_u128() == Some(want.to_bits())
    };
    assert!(
        agrees,
        "{format:?} {context:?}: {got:?}, not {:#x}",
        want.to_bits()
    );
}

fn check_arithmetic<F: Float>(format: Format, seeds: [Seed; 3]) {
    let [a, b, c] = seeds.map(|seed| operand(format, seed));
    let [x, y, z] = [&a, &b, &c].map(|number| F::from_bits(number.to_u128().unwrap()));
    for (rounding, round) in MODES {
        for (op, want) in [
            (BinaryOp::Add, x.add_r(y, round)),
            (BinaryOp::Sub, x.sub_r(y, round)),
            (BinaryOp::Mul, x.mul_r(y, round)),
            (BinaryOp::Div, x.div_r(y, round)),
        ] {
            let got = float::binary(op, format, rounding, &a, &b, &mut env());
            assert_same(format, got, want.value, &(op, rounding, &a, &b));
        }
        let got = float::fma(format, rounding, &a, &b, &c, &mut env());
        assert_same(
            format,
            got,
            x.mul_add_r(y, z, round).value,
            &("fma", rounding, &a, &b, &c),
        );
        let exponent = i32::from(seeds[2].0 as i8) << (seeds[2].1 % 8);
        let got = float::ldexp(
            format,
            rounding,
            &a,
            &Number::from_i64(32, exponent.into()),
            &mut env(),
        );
        assert_same(
            format,
            got,
            x.scalbn_r(exponent, round),
            &("ldexp", rounding, &a, exponent),
        );
        let integer = seeds[1].0 as i128 >> (seeds[1].1 % 128);
        for (width, integer) in [(128, integer), (64, (integer as i64).into())] {
            let got = float::from_int(
                format,
                Signed,
                rounding,
                &Number::from_u128(width, integer as u128),
                &mut env(),
            );
            assert_same(
                format,
                got,
                F::from_i128_r(integer, round).value,
                &("from_int", rounding, integer),
            );
        }
    }
    for (op, want) in [
        (BinaryOp::Rem, x.c_fmod(y).value),
        (BinaryOp::Minimum, x.minimum(y)),
    ] {
        assert_same(
            format,
            float::binary(op, format, FastMath::NONE, &a, &b, &mut env()),
            want,
            &(op, &a, &b),
        );
    }
    let compare = |predicate| {
        float::compare(predicate, format, FastMath::NONE, &a, &b, &mut env())
            .to_bool()
            .unwrap()
    };
    let unordered = x.is_nan() || y.is_nan();
    for (predicate, want) in [
        (Predicate::Olt, x < y),
        (Predicate::Uge, x >= y || unordered),
        (Predicate::Une, x != y),
        (Predicate::Ogt, x > y),
    ] {
        assert_eq!(compare(predicate), want);
        if let (Some(a), Some(b)) = (a.word(), b.word()) {
            assert_eq!(
                float::compare_word(predicate, format, a.bits, b.bits),
                Some(want)
            );
        }
    }
    check_unary(format, &a, x, u32::from(seeds[2].2) % 100 + 2);
}

fn check_unary<F: Float>(format: Format, a: &Number, x: F, width: u32) {
    use UnaryOp::*;
    for (op, (rounding, round)) in [RoundEven, Round, Trunc, Ceil, Floor]
        .into_iter()
        .zip(MODES)
    {
        let want = x.round_to_integral(round).value;
        assert_same(
            format,
            float::unary(op, format, FastMath::NONE, a, &mut env()),
            want,
            &(op, a),
        );
        assert_same(
            format,
            float::unary(Rint, format, rounding, a, &mut env()),
            want,
            &(rounding, a),
        );
    }
    for (signedness, want) in [
        (Signed, x.to_i128(width as usize).map(|value| value as u128)),
        (Unsigned, x.to_u128(width as usize)),
    ] {
        let got = float::to_int(format, signedness, width, a, &mut env());
        let saturated = Number::from_u128(width, want.value);
        if want.status.contains(Status::INVALID_OP) {
            assert_eq!(
                cause(&got),
                Some(Cause::FloatToInt),
                "{a:?} to {signedness:?} {width}"
            );
        } else {
            assert_eq!(got, saturated);
        }
        assert_eq!(
            float::to_int_saturating(format, signedness, width, Rounding::TowardZero, a),
            saturated,
            "{a:?}"
        );
    }
    for (classes, want) in [
        (Classes::NORMAL, x.is_normal()),
        (Classes::SUBNORMAL, x.is_denormal()),
        (Classes::NEGATIVE_ZERO, x.is_neg_zero()),
    ] {
        assert_eq!(float::is_class(format, classes, a).to_bool(), Some(want));
    }
}

fn check_conversion<F: Float + FloatConvert<T>, T: Float>(from: Format, to: Format, seed: Seed) {
    let a = operand(from, seed);
    for (rounding, round) in MODES {
        let want: T = F::from_bits(a.to_u128().unwrap())
            .convert_r(round, &mut false)
            .value;
        assert_same(
            to,
            float::convert(from, to, rounding, &a, &mut env()),
            want,
            &(rounding, &a),
        );
    }
}

/// A positive finite number, in units so small that it and its square are integers.
fn scaled(format: Format, number: &Number) -> UBig {
    match float::decompose(format, number).unwrap().magnitude {
        Magnitude::Finite {
            significand,
            exponent,
        } => significand << (exponent + 16500) as usize,
        other => panic!("{other:?}"),
    }
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn arithmetic_equals_apfloat(seeds in any::<[Seed; 3]>()) {
        check_arithmetic::<Half>(Format::F16, seeds);
        check_arithmetic::<BFloat>(Format::BF16, seeds);
        check_arithmetic::<Single>(Format::F32, seeds);
        check_arithmetic::<Double>(Format::F64, seeds);
        check_arithmetic::<X87DoubleExtended>(Format::F80, seeds);
        check_arithmetic::<Quad>(Format::F128, seeds);
        check_arithmetic::<Float8E5M2>(Format::F8E5M2, seeds);
    }

    #[test]
    fn conversions_equal_apfloat(seed in any::<Seed>()) {
        check_conversion::<Double, Half>(Format::F64, Format::F16, seed);
        check_conversion::<Double, BFloat>(Format::F64, Format::BF16, seed);
        check_conversion::<Double, Single>(Format::F64, Format::F32, seed);
        check_conversion::<Single, Half>(Format::F32, Format::F16, seed);
        check_conversion::<Single, BFloat>(Format::F32, Format::BF16, seed);
        // `rustc_apfloat` exchanges upward and downward where a negative number rounds to this
        // format's NaN.
        let positive = (seed.0 & !0 >> 1, seed.1, seed.2);
        check_conversion::<Half, Float8E4M3FN>(Format::F16, Format::F8E4M3FN, positive);
        check_conversion::<Quad, X87DoubleExtended>(Format::F128, Format::F80, seed);
        check_conversion::<X87DoubleExtended, Double>(Format::F80, Format::F64, seed);
        check_conversion::<Half, Quad>(Format::F16, Format::F128, seed);
    }

    #[test]
    fn decimals_equal_the_standard_parser(
        digits in any::<u128>(),
        cut in 0..128u32,
        exponent in -370..320i64,
    ) {
        let want: f64 = format!("{}e{exponent}", digits >> cut).parse().unwrap();
        let got = float::from_decimal(Format::F64, false, &(digits >> cut).into(), exponent);
        prop_assert_eq!(got, Number::from_f64(want));
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn square_roots_bracket_the_exact_one((random, shape, place) in any::<Seed>()) {
        use Format::{BF16, F16, F32, F64, F80, F128, TF32};
        for format in [F16, BF16, TF32, F32, F64, F80, F128] {
            let a = operand(format, (random & !0 >> 1, shape, place));
            if !float::classify(format, &a).unwrap().intersects(Classes::FINITE) {
                continue;
            }
            let sqrt = |rounding| float::unary(UnaryOp::Sqrt, format, rounding, &a, &mut env());
            let [even, away, toward_zero, up, down] = MODES.map(|(rounding, _)| sqrt(rounding));
            let square = scaled(format, &a) << 16500;
            let low = scaled(format, &down);
            let high = scaled(format, &up);
            if low == high {
                prop_assert_eq!(&low * &low, square.clone());
            } else {
                prop_assert!(&low * &low < square && square < &high * &high);
                let op = BinaryOp::NextAfter;
                let next = float::binary(op, format, FastMath::NONE, &down, &up, &mut env());
                prop_assert_eq!(&next, &up);
            }
            let nearest = if (low + high).pow(2) < square * 4u8 { &up } else { &down };
            prop_assert_eq!([&even, &away, &toward_zero], [nearest, nearest, &down]);
        }
    }
}

#[test]
fn narrowing_rounds_once() {
    let just_past_a_tie = 1.0 + 1.0 / 2048.0 + 1.0 / (1u64 << 40) as f64;
    assert_eq!(
        float::convert_word(Format::F64, Format::F16, just_past_a_tie.to_bits()),
        Some(0x3c01)
    );
    // 1.5 * 1.0078125 lies halfway between two bf16 numbers, and -2^-100 decides.
    assert_eq!(
        float::fma_word(Format::BF16, 0x3fc0, 0x3f81, 0x8d80),
        Some(0x3fc1)
    );
    assert_eq!(
        float::fma_word(Format::BF16, 0x3fc0, 0x3f81, 0),
        Some(0x3fc2)
    );
}

#[test]
fn parts_remainders_and_differences() {
    let format = Format::F64;
    let none = FastMath::NONE;
    let number = Number::from_f64;
    assert_eq!(
        float::frexp(format, none, 32, &number(-5e-324), &mut env()),
        (number(-0.5), Number::from_i64(32, -1073))
    );
    assert_eq!(
        float::modf(format, none, &number(-3.0), &mut env()),
        (number(-0.0), number(-3.0))
    );
    assert_eq!(
        float::modf(format, none, &number(f64::INFINITY), &mut env()).0,
        number(0.0)
    );
    assert_eq!(
        float::unary(UnaryOp::Logb, format, none, &number(-0.3), &mut env()),
        number(-2.0)
    );
    assert_eq!(
        float::round_to_int(format, 8, Rounding::NearestAway, &number(-2.5), &mut env()).to_i64(),
        Some(-3)
    );
    assert_eq!(
        float::clamp(
            format,
            none,
            &number(5.0),
            &number(1.0),
            &number(2.0),
            &mut env()
        ),
        number(2.0)
    );
    assert_eq!(
        float::powi(
            format,
            none,
            &number(-2.0),
            &Number::from_i64(32, -3),
            &mut env()
        ),
        number(-0.125)
    );
    for (op, a, b, want) in [
        (BinaryOp::Remainder, 5.0, 2.0, 1.0),
        (BinaryOp::Remainder, 7.0, 2.0, -1.0),
        (BinaryOp::PositiveDifference, 1.0, 2.0, 0.0),
        (BinaryOp::NextAfter, 0.0, -1.0, -5e-324),
        (BinaryOp::NextAfter, f64::MAX, f64::INFINITY, f64::INFINITY),
        (BinaryOp::NextAfter, f64::INFINITY, 0.0, f64::MAX),
        (BinaryOp::MinNum, 0.0, -0.0, -0.0),
        (BinaryOp::MaxNum, f64::NAN, -1.0, -1.0),
        (BinaryOp::MaximumNum, -0.0, 0.0, 0.0),
    ] {
        assert_eq!(
            float::binary(op, format, none, &number(a), &number(b), &mut env()),
            number(want),
            "{op:?}"
        );
    }
}
