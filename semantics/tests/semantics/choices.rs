//! Fast-math flags and the other freedoms: which results the seeds reach, and that nothing is asked
//! needlessly.

use std::collections::BTreeSet;

use mliri_semantics::float::BinaryOp::{self, *};
use mliri_semantics::float::Format::F32;
use mliri_semantics::float::{self, FastMath, Mode, Predicate, Producer, Rounding, UnaryOp};
use mliri_semantics::{Cause, Choice, Chooser, Env, Number, Strategy};

use crate::{cause, env};

const SIGNALING: f32 = f32::from_bits(0x7f80_0001);

/// The results under all seeds are `want`, the first under seed 0. One result alone must come
/// without a choice.
#[track_caller]
fn assert_results(want: &[f32], op: impl Fn(&mut Env) -> Number) {
    let mut plain = env();
    assert_eq!(op(&mut plain), Number::from_f32(want[0]));
    assert_eq!(plain.chooser.total() > 0, want.len() > 1);
    let got: BTreeSet<_> = (0..200)
        .map(|seed| op(&mut Env::new(seed)).to_u64().unwrap() as u32)
        .collect();
    assert_eq!(got, want.iter().map(|value| value.to_bits()).collect());
}

fn binary(
    op: BinaryOp,
    mode: impl Into<Mode> + Copy,
    a: f32,
    b: f32,
) -> impl Fn(&mut Env) -> Number {
    move |env| {
        float::binary(
            op,
            F32,
            mode,
            &Number::from_f32(a),
            &Number::from_f32(b),
            env,
        )
    }
}

#[test]
fn nnan_and_ninf_make_poison_of_operands_and_results() {
    for (flag, op, a, b, want) in [
        (FastMath::NNAN, MinNum, f32::NAN, 1.0, Some(Cause::Nnan)),
        (FastMath::NNAN, Div, 0.0, 0.0, Some(Cause::Nnan)),
        (FastMath::NNAN, Div, 1.0, 0.0, None),
        (FastMath::NINF, Div, 1.0, f32::INFINITY, Some(Cause::Ninf)),
        (FastMath::NINF, Mul, f32::MAX, 2.0, Some(Cause::Ninf)),
        (FastMath::NINF, Mul, f32::MAX, 1.0, None),
        (
            FastMath::NINF,
            CopySign,
            1.0,
            f32::INFINITY,
            Some(Cause::Ninf),
        ),
        (FastMath::NINF, CopySign, 1.0, f32::NAN, None),
    ] {
        assert_eq!(
            cause(&binary(op, flag, a, b)(&mut env())),
            want,
            "{op:?} {a} {b}"
        );
    }
    let compare = |flags| {
        float::compare(
            Predicate::Uno,
            F32,
            flags,
            &Number::from_f32(f32::NAN),
            &Number::undef(32),
            &mut env(),
        )
    };
    assert_eq!(
        (
            cause(&compare(FastMath::NNAN)),
            compare(FastMath::NONE).to_bool()
        ),
        (Some(Cause::Nnan), Some(true))
    );
}

#[test]
fn nans_are_those_that_langref_allows() {
    let signed = |bits: &[u32]| {
        bits.iter()
            .flat_map(|&bits| [bits, bits | 1 << 31])
            .map(f32::from_bits)
            .collect::<Vec<_>>()
    };
    assert_results(
        &signed(&[0x7fc0_0000]),
        binary(Div, FastMath::NONE, 0.0, 0.0),
    );
    assert_results(
        &signed(&[0x7fc0_0001, 0x7fc0_0000, 0x7f80_0001]),
        binary(Add, FastMath::NONE, 1.0, SIGNALING),
    );
    let constrained = Mode::constrained(Rounding::NearestEven);
    assert_results(
        &signed(&[0x7fc0_0001, 0x7fc0_0000]),
        binary(MinNum, constrained, 1.0, SIGNALING),
    );
    let mut or_the_number = signed(&[0x7fc0_0001, 0x7fc0_0000, 0x7f80_0001]);
    or_the_number.push(1.0);
    assert_results(
        &or_the_number,
        binary(MinNum, FastMath::NONE, 1.0, SIGNALING),
    );
    assert_results(&[1.0], binary(MinimumNum, FastMath::NONE, 1.0, SIGNALING));
    assert_results(
        &[-SIGNALING],
        binary(CopySign, FastMath::NONE, SIGNALING, -1.0),
    );
}

#[test]
fn the_sign_of_zero_is_free_only_where_it_shows() {
    assert_results(&[1.0], binary(Add, FastMath::NSZ, 1.0, 0.0));
    assert_results(&[0.0], binary(Sub, FastMath::NONE, 1.0, 1.0));
    assert_results(&[0.0, -0.0], binary(Sub, FastMath::NSZ, 1.0, 1.0));
    assert_results(
        &[f32::INFINITY, f32::NEG_INFINITY],
        binary(Div, FastMath::NSZ, 1.0, 0.0),
    );
    assert_results(
        &[-0.0, 0.0],
        binary(MinNumEitherZero, FastMath::NONE, 0.0, -0.0),
    );
    assert_results(&[-0.0], binary(MinNum, FastMath::NONE, 0.0, -0.0));
}

#[test]
fn arcp_may_multiply_by_the_reciprocal() {
    assert_results(
        &[5.0 / 3.0, 5.0 * (1.0 / 3.0)],
        binary(Div, FastMath::ARCP, 5.0, 3.0),
    );
    assert_results(&[1.25], binary(Div, FastMath::ARCP, 5.0, 4.0));
}

/// `(x inner y) op c`, or with `side` 1, `c op (x inner y)`.
fn nested(
    [op, inner]: [BinaryOp; 2],
    flags: [FastMath; 2],
    side: usize,
    values: [f32; 3],
) -> impl Fn(&mut Env) -> Number {
    let [x, y, c] = values.map(Number::from_f32);
    move |env| {
        let made = float::binary(inner, F32, flags[1], &x, &y, env);
        let mut operands = [&made, &c];
        let mut producers = [
            Some(Producer {
                op: inner,
                fastmath: flags[1],
                operands: [&x, &y],
            }),
            None,
        ];
        operands.rotate_left(side);
        producers.rotate_left(side);
        float::binary_rewritten(op, F32, flags[0], operands, producers, env)
    }
}

#[test]
fn fusion_needs_contract_on_both_ops() {
    let both = [FastMath::CONTRACT; 2];
    let values = [4097.0, 4097.0, 16785408.0];
    assert_results(&[0.0, 1.0], nested([Sub, Mul], both, 0, values));
    assert_results(&[0.0, -1.0], nested([Sub, Mul], both, 1, values));
    assert_results(
        &[0.0],
        nested([Sub, Mul], [FastMath::CONTRACT, FastMath::NONE], 0, values),
    );
    assert_results(&[7.0], nested([Add, Mul], both, 0, [2.0, 3.0, 1.0]));
    let [a, c] = [4097.0, -16785408.0].map(Number::from_f32);
    assert_results(&[0.0, 1.0], |env| {
        float::fmuladd(F32, FastMath::NONE, &a, &a, &c, env)
    });
}

#[test]
fn reassociation_needs_reassoc_on_both_ops() {
    let both = [FastMath::REASSOC; 2];
    let values = [1e8, 1.0, 1e8];
    assert_results(&[0.0, 1.0], nested([Sub, Add], both, 0, values));
    assert_results(&[0.0, 1.0], nested([Sub, Sub], both, 1, values));
    assert_results(
        &[0.0],
        nested([Sub, Add], [FastMath::NONE, FastMath::REASSOC], 0, values),
    );
    assert_results(&[2.0], nested([Div, Div], both, 1, [8.0, 2.0, 8.0]));
}

#[test]
fn a_reduction_has_a_free_order_only_under_reassoc() {
    let sum = |flags, terms: [f32; 4]| {
        move |env: &mut Env| {
            float::reduce(Add, F32, flags, &terms.map(Number::from_f32), env).unwrap()
        }
    };
    assert_results(&[1.0], sum(FastMath::NONE, [1e8, 1.0, -1e8, 1.0]));
    assert_results(
        &[1.0, 0.0, 2.0],
        sum(FastMath::REASSOC, [1e8, 1.0, -1e8, 1.0]),
    );
    assert_results(&[9.5], sum(FastMath::REASSOC, [1.0, 2.5, -3.0, 9.0]));
}

#[test]
fn a_library_function_gives_a_neighbour_of_the_exact_value() {
    let unary =
        |op, flags, a| move |env: &mut Env| float::unary(op, F32, flags, &Number::from_f32(a), env);
    let e = std::f32::consts::E;
    assert_results(&[e, e.next_up()], unary(UnaryOp::Exp, FastMath::NONE, 1.0));
    assert_results(&[8.0, 8.0], unary(UnaryOp::Exp2, FastMath::NONE, 3.0));
    assert_results(&[2.0], unary(UnaryOp::Sqrt, FastMath::NONE, 4.0));
    assert_results(
        &[2.0, 2f32.next_up(), 2f32.next_down()],
        unary(UnaryOp::Sqrt, FastMath::AFN, 4.0),
    );
    assert_results(&[0.0], unary(UnaryOp::Sin, FastMath::NONE, 0.0));
}

#[test]
fn numbered_runs_take_every_path_of_an_uneven_tree() {
    let mut paths = BTreeSet::new();
    let mut number = 0;
    let mut end = 1;
    while number < end {
        let mut chooser = Chooser::new(1).with_strategy(Strategy::Numbered(number));
        let first = chooser.choose(Choice::Unspecified, 3);
        paths.insert((first, chooser.choose(Choice::Unspecified, 1 + 2 * first)));
        number += 1;
        end = end.max(chooser.combinations());
    }
    assert_eq!(paths.len(), 1 + 3 + 5);
}
