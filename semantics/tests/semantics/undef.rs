//! Undef masks, against every filling of the undef bits.

use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::float::{self, FastMath, Format};
use mliri_semantics::int::BinaryOp::*;
use mliri_semantics::int::{self, Cast, Direction, Flags, UnaryOp, Undefined};
use mliri_semantics::{Cause, Env, Number, Word, freeze, select};

use crate::env;
use crate::integers::{BINARY, FLAGS, OVERFLOW, PREDICATES, UNARY};

fn partial(width: u32, bits: u64, meta: u64) -> Number {
    Number::from_word(width, Word { bits, meta })
}

/// Every number of this width in which each bit is 0, 1 or undef.
fn patterns(width: u32) -> Vec<Number> {
    let pairs = (0..1 << width).flat_map(|bits| (0..1 << width).map(move |meta| (bits, meta)));
    pairs
        .filter(|(bits, meta)| bits & meta == 0)
        .map(|(bits, meta)| partial(width, bits, meta))
        .collect()
}

fn fillings(number: &Number) -> Vec<Number> {
    let width = number.width();
    let word = number.word().unwrap();
    (0..1 << width)
        .filter(|bits| bits & !word.meta == word.bits)
        .map(|bits| Number::from_u64(width, bits))
        .collect()
}

/// Every way to take one number from each list.
fn tuples(lists: impl IntoIterator<Item = Vec<Number>>) -> Vec<Vec<Number>> {
    lists.into_iter().fold(vec![vec![]], |tuples, list| {
        tuples
            .iter()
            .flat_map(|tuple| {
                list.iter()
                    .map(move |x| [&tuple[..], std::slice::from_ref(x)].concat())
            })
            .collect()
    })
}

/// Checks `op` on all patterns of these widths. If it is `exact`, it may call no bit undef that the
/// fillings agree on.
fn check(
    name: &str,
    widths: &[u32],
    exact: bool,
    op: impl Fn(&[Number], &mut Env) -> Result<Number, Undefined>,
) {
    for operands in tuples(widths.iter().map(|&width| patterns(width))) {
        let results: Result<Vec<_>, _> = tuples(operands.iter().map(fillings))
            .iter()
            .map(|filled| op(filled, &mut env()))
            .collect();
        let (result, results) = match (op(&operands, &mut env()), results) {
            (Ok(result), Ok(results)) => (result, results),
            (Err(_), Err(_)) => continue,
            (result, results) => {
                panic!("{name} {operands:?} is {result:?}, but filled it is {results:?}")
            }
        };
        let values: Vec<u64> = results.iter().filter_map(Number::to_u64).collect();
        if result.as_poison().is_some() {
            assert_eq!(
                values,
                [],
                "{name} {operands:?} is poison, but not certainly"
            );
            continue;
        }
        let word = result.word().unwrap();
        assert!(
            values.iter().all(|value| value & !word.meta == word.bits),
            "{name} {operands:?} is {result:?}"
        );
        let varying = values
            .iter()
            .fold(0, |varying, value| varying | (value ^ values[0]));
        assert!(
            !exact || word.meta == varying,
            "{name} {operands:?} is {result:?}, but only {varying:#b} varies"
        );
    }
}

#[test]
fn binary_masks_are_sound_and_the_bitwise_ones_exact() {
    for op in BINARY {
        let has_flags = matches!(op, Add | Sub | Mul | UDiv | SDiv | Shl | LShr | AShr | Or);
        for flags in FLAGS.into_iter().take(if has_flags { 5 } else { 1 }) {
            let exact = matches!(
                op,
                Add | Sub | Shl | LShr | AShr | And | Or | Xor | SMin | SMax | UMin | UMax
            );
            let widths = if flags.is_empty() && op != Pow {
                [4, 4]
            } else {
                [3, 3]
            };
            check(
                &format!("{op:?} {flags:?}"),
                &widths,
                exact && flags.is_empty(),
                |x, env| {
                    match int::binary(op, flags, &x[0], &x[1], env) {
                        // A power is undefined only when that is certain.
                        Err(_) if op == Pow => Ok(Number::poison(3, env.poison(Cause::Unknown))),
                        result => result,
                    }
                },
            );
        }
    }
}

#[test]
fn comparisons_and_select_are_exact() {
    for predicate in PREDICATES {
        check(&format!("{predicate:?}"), &[3, 3], true, |x, env| {
            Ok(int::compare(predicate, &x[0], &x[1], env))
        });
    }
    for signedness in [Signed, Unsigned] {
        check("cmp", &[3, 3], false, |x, env| {
            Ok(int::compare_three_way(signedness, 2, &x[0], &x[1], env))
        });
    }
    check("select", &[1, 2, 2], true, |x, _| {
        Ok(select(&x[0], &x[1], &x[2]))
    });
}

#[test]
fn unary_ops_casts_and_the_rest_are_sound() {
    for op in UNARY {
        check(
            &format!("{op:?}"),
            &[5],
            op == UnaryOp::BitReverse,
            |x, env| Ok(int::unary(op, &x[0], env)),
        );
    }
    for (cast, to) in [(Cast::Trunc, 2), (Cast::ZExt, 6), (Cast::SExt, 6)] {
        for flags in FLAGS {
            check(&format!("{cast:?}"), &[4], flags.is_empty(), |x, env| {
                Ok(int::cast(cast, to, flags, &x[0], env))
            });
        }
    }
    for op in OVERFLOW {
        check(&format!("{op:?}"), &[3, 3], false, |x, env| {
            let (result, overflow) = int::with_overflow(op, &x[0], &x[1], env);
            Ok(result.concat(&overflow))
        });
    }
    for direction in [Direction::Left, Direction::Right] {
        check("funnel", &[3, 3, 3], false, |x, env| {
            Ok(int::funnel_shift(direction, &x[0], &x[1], &x[2], env))
        });
    }
}

#[test]
fn sign_operations_keep_the_other_bits_and_arithmetic_does_not() {
    let format = Format::F4E2M1FN;
    let none = FastMath::NONE;
    for op in [float::UnaryOp::Neg, float::UnaryOp::Abs] {
        check(&format!("{op:?}"), &[4], true, |x, env| {
            Ok(float::unary(op, format, none, &x[0], env))
        });
    }
    for (op, exact) in [
        (float::BinaryOp::CopySign, true),
        (float::BinaryOp::Add, false),
    ] {
        check(&format!("{op:?}"), &[4, 4], exact, |x, env| {
            Ok(float::binary(op, format, none, &x[0], &x[1], env))
        });
    }
}

#[test]
fn a_bit_field_in_uninitialised_storage_reads_back_defined() {
    for width in [32, 72, 200] {
        let apply = |op, a: Number, b| {
            int::binary(op, Flags::NONE, &a, &Number::from_i64(width, b), &mut env()).unwrap()
        };
        let stored = apply(Or, apply(And, Number::undef(width), !0xf0), 0xd0);
        let field = apply(
            AShr,
            apply(Shl, stored, i64::from(width) - 8),
            i64::from(width) - 4,
        );
        assert_eq!(field.to_i64(), Some(-3));
    }
    assert_eq!(
        int::unary(UnaryOp::BSwap, &partial(16, 0x12, 0xff00), &mut env()),
        partial(16, 0x1200, 0xff)
    );
    assert_eq!(
        int::binary(
            Mul,
            Flags::NONE,
            &Number::undef(8),
            &partial(8, 4, 0),
            &mut env()
        ),
        Ok(partial(8, 0, 0xfc))
    );
}

#[test]
fn freeze_fills_only_what_is_not_defined() {
    let poison = Number::poison(100, env().poison(Cause::Constant));
    assert_eq!(freeze(&poison, &mut env()), Number::zero(100));
    assert!(freeze(&poison, &mut Env::new(1)).to_u128().unwrap() >> 64 != 0);
    let frozen = (0..64).map(|seed| {
        freeze(&partial(8, 0x40, 0x81), &mut Env::new(seed))
            .to_u64()
            .unwrap()
    });
    assert_eq!(
        frozen.collect::<std::collections::BTreeSet<_>>(),
        [0x40, 0x41, 0xc0, 0xc1].into()
    );
}
