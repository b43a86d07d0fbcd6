//! Complex operations.

use mliri_semantics::complex::{self, BinaryOp, Complex, UnaryOp};
use mliri_semantics::float::Format::{self, F32, F64};
use mliri_semantics::float::{self, FastMath};
use mliri_semantics::{Cause, Number};

use crate::{cause, env};

const NONE: FastMath = FastMath::NONE;

fn number(format: Format, (re, im): (f64, f64)) -> Complex {
    Complex {
        re: float::from_f64(format, re),
        im: float::from_f64(format, im),
    }
}

/// The values are from mpmath.
#[test]
fn ordinary_values_are_correctly_rounded() {
    for format in [F32, F64] {
        let z = number(format, (0.75, -1.5));
        let w = number(format, (-2.0, 0.5));
        for (op, want) in [
            (UnaryOp::Sign, (0.4472135954999579, -0.8944271909999159)),
            (UnaryOp::Sqrt, (1.1016013305921617, -0.6808270643580653)),
            (UnaryOp::Rsqrt, (0.6568681224822113, 0.4059668258203355)),
            (UnaryOp::Exp, (0.14975065710566118, -2.111696903211843)),
            (UnaryOp::Expm1, (-0.8502493428943388, -2.111696903211843)),
            (UnaryOp::Log, (0.5170368837652692, -1.1071487177940904)),
            (UnaryOp::Log1p, (0.8350312671252677, -0.7086262721276703)),
            (UnaryOp::Sin, (1.6034935732013758, -1.5579700760145927)),
            (UnaryOp::Cos, (1.721231930505232, 1.451399407513992)),
            (UnaryOp::Tan, (0.0983878191396714, -0.9881121005704792)),
            (UnaryOp::Tanh, (1.5628689818694737, -0.10358061868779705)),
            (UnaryOp::Neg, (-0.75, 1.5)),
            (UnaryOp::Conj, (0.75, 1.5)),
        ] {
            assert_eq!(
                complex::unary(op, format, NONE, &z, &mut env()),
                number(format, want),
                "{op:?}"
            );
        }
        for (op, want) in [
            (BinaryOp::Add, (-1.25, -1.0)),
            (BinaryOp::Sub, (2.75, -2.0)),
            (BinaryOp::Mul, (-0.75, 3.375)),
            (BinaryOp::Div, (-0.5294117647058824, 0.6176470588235294)),
            (BinaryOp::Pow, (-0.48524310178207003, 0.38347068864828077)),
            (BinaryOp::Atan2, (2.510793946355882, 0.47897697468787864)),
        ] {
            assert_eq!(
                complex::binary(op, format, NONE, &z, &w, &mut env()),
                number(format, want),
                "{op:?}"
            );
        }
    }
}

#[test]
fn edges_neither_overflow_nor_cancel() {
    const INFINITY: f64 = f64::INFINITY;
    for (op, z, want) in [
        (UnaryOp::Sqrt, (-4.0, -0.0), (0.0, -2.0)),
        (UnaryOp::Sqrt, (-INFINITY, 1.0), (0.0, INFINITY)),
        (UnaryOp::Exp, (INFINITY, 0.0), (INFINITY, 0.0)),
        (UnaryOp::Log, (0.0, 0.0), (-INFINITY, 0.0)),
        (UnaryOp::Log1p, (1e-200, 0.0), (1e-200, 0.0)),
        (UnaryOp::Expm1, (1e-200, 0.0), (1e-200, 0.0)),
        (UnaryOp::Tanh, (-1e300, 1.0), (-1.0, 0.0)),
        (UnaryOp::Sign, (0.0, 0.0), (0.0, 0.0)),
    ] {
        assert_eq!(
            complex::unary(op, F64, NONE, &number(F64, z), &mut env()),
            number(F64, want),
            "{op:?}"
        );
    }
    for (a, b, want) in [
        ((1e300, 1e300), (1e300, 1e300), (1.0, 0.0)),
        ((1.0, -1.0), (0.0, 0.0), (INFINITY, -INFINITY)),
        ((1.0, 1.0), (INFINITY, 0.0), (0.0, 0.0)),
    ] {
        let quotient = complex::binary(
            BinaryOp::Div,
            F64,
            NONE,
            &number(F64, a),
            &number(F64, b),
            &mut env(),
        );
        assert_eq!(quotient, number(F64, want));
    }
    let square = complex::powi(
        F32,
        NONE,
        &number(F32, (0.0, 1.0)),
        &Number::from_u64(32, 2),
        &mut env(),
    );
    assert_eq!(square, number(F32, (-1.0, 0.0)));
    assert_eq!(
        complex::abs(F32, NONE, &number(F32, (3.0, -4.0)), &mut env()),
        Number::from_f32(5.0)
    );
}

#[test]
fn equality_is_ordered_and_poison_spreads() {
    let zero = number(F32, (0.0, -0.0));
    let nan = number(F32, (0.0, f64::NAN));
    assert_eq!(
        complex::equal(F32, &zero, &number(F32, (0.0, 0.0)), &mut env()).to_bool(),
        Some(true)
    );
    assert_eq!(
        complex::not_equal(F32, &nan, &nan, &mut env()).to_bool(),
        Some(true)
    );
    assert_eq!(
        cause(&complex::unary(UnaryOp::Exp, F32, FastMath::NNAN, &nan, &mut env()).re),
        Some(Cause::Nnan)
    );
}
