//! The elementary functions: the `f64` and the arbitrary-precision implementations against each
//! other.

use mliri_semantics::float::Format::{F32, F64, F128};
use mliri_semantics::float::UnaryOp::{self, *};
use mliri_semantics::float::{self, Bessel, BinaryOp, FastMath};
use mliri_semantics::{Env, Number};

use crate::env;

#[rustfmt::skip]
const FUNCTIONS: [UnaryOp; 28] = [
    Rsqrt, Cbrt, Exp, Exp2, Exp10, Expm1, Log, Log2, Log10, Log1p, Sin, Cos, Tan, SinPi, CosPi, Asin, Acos, Atan, Sinh,
    Cosh, Tanh, Asinh, Acosh, Atanh, Erf, Erfc, Gamma, LogGamma,
];

fn arguments() -> impl Iterator<Item = f64> {
    [
        0.0,
        1e-300,
        0.3,
        0.5,
        1.0,
        2.0,
        3.0,
        13.25,
        1e300,
        f64::INFINITY,
        f64::NAN,
    ]
    .into_iter()
    .flat_map(|x| [x, -x])
}

/// Whether two results are the same special value, or a few units in the last place apart.
fn is_close(narrow: &Number, wide: &Number) -> bool {
    let a = float::to_f64(F64, narrow).unwrap();
    let b = float::to_f64(F128, wide).unwrap();
    a.is_nan() && b.is_nan()
        || a.to_bits().abs_diff(b.to_bits()) <= if a.is_normal() { 4 } else { 0 }
}

#[test]
fn f64_and_f128_agree() {
    for x in arguments() {
        for op in FUNCTIONS {
            let [narrow, wide] = [F64, F128].map(|format| {
                float::unary(
                    op,
                    format,
                    FastMath::NONE,
                    &float::from_f64(format, x),
                    &mut env(),
                )
            });
            assert!(
                is_close(&narrow, &wide),
                "{op:?}({x}): {narrow:?}, {wide:?}"
            );
        }
        for (op, y) in [BinaryOp::Pow, BinaryOp::Atan2, BinaryOp::Hypot]
            .into_iter()
            .flat_map(|op| arguments().map(move |y| (op, y)))
        {
            let [narrow, wide] = [F64, F128].map(|format| {
                let [a, b] = [x, y].map(|value| float::from_f64(format, value));
                float::binary(op, format, FastMath::NONE, &a, &b, &mut env())
            });
            assert!(
                is_close(&narrow, &wide),
                "{op:?}({x}, {y}): {narrow:?}, {wide:?}"
            );
        }
    }
}

/// The digits are from mpmath.
#[test]
fn f128_is_right_to_its_last_bit() {
    for (op, x, digits, exponent) in [
        (
            Exp,
            1.0,
            "271828182845904523536028747135266249775724709",
            -44,
        ),
        (
            Log,
            10.0,
            "230258509299404568401799145468436420760110148",
            -44,
        ),
        (
            Cos,
            1e22,
            "523214785395138945497594473384709492140919972",
            -45,
        ),
        (
            Erf,
            0.75,
            "711155633653515131598937834591410777374205954",
            -45,
        ),
        (
            Erfc,
            11.5,
            "179330964357678205810911606397578607640459333",
            -103,
        ),
        (
            Erfc,
            12.0,
            "135626116920590421278030615659041757266678223",
            -108,
        ),
        (
            Gamma,
            -1.5,
            "236327180120735470306422331112152691039673260",
            -44,
        ),
        (
            LogGamma,
            1000.25,
            "590694726827111717699648724696407017585078083",
            -41,
        ),
        (
            Exp10,
            40.0,
            "100000000000000000000000000000000000000000000",
            -4,
        ),
    ] {
        let want = float::from_decimal(F128, false, &digits.parse().unwrap(), exponent);
        assert_eq!(
            float::unary(
                op,
                F128,
                FastMath::NONE,
                &float::from_f64(F128, x),
                &mut env()
            ),
            want,
            "{op:?}"
        );
    }
}

#[test]
fn the_word_path_gives_the_same_result_and_record() {
    for (op, x) in FUNCTIONS
        .into_iter()
        .flat_map(|op| arguments().map(move |x| (op, float::from_f64(F32, x))))
    {
        let mut general = env();
        let mut quick = env();
        let bits = x.to_u64().unwrap();
        let want = float::unary(op, F32, FastMath::NONE, &x, &mut general);
        match float::approximate_word(op, F32, bits, &mut quick.chooser) {
            None => assert!(crate::is_nan(F32, &want)),
            got => assert_eq!(
                (got, quick.chooser.total()),
                (want.to_u64(), general.chooser.total())
            ),
        }
        assert_eq!(
            float::approximate_word(op, F32, bits, &mut Env::new(1).chooser),
            None
        );
    }
}

#[test]
fn bessel_functions_refuse_the_wide_formats() {
    let j0 = |format| {
        float::bessel(
            Bessel::J,
            format,
            0,
            &float::from_f64(format, 1.0),
            &mut env(),
        )
    };
    assert_eq!(
        (j0(F32), j0(F128)),
        (Some(Number::from_f32(0.765_197_7)), None)
    );
}
