//! The integer instructions that are more than one operation of `semantics`.

use mliri_semantics::int::{self, BinaryOp, Cast, Flags};
use mliri_semantics::{Env, Number};

/// For each mode of `prmt` but the default, the selectors that the low two bits of its own stand
/// for.
const MODES: [(&str, [u16; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

/// With no flags, only a division can be undefined, and `op` is none.
pub(crate) fn compute(op: BinaryOp, a: &Number, b: &Number, env: &mut Env) -> Number {
    int::binary(op, Flags::NONE, a, b, env).unwrap_or_else(|_| Number::undef(a.width()))
}

/// The operations of `min` and of `max`.
pub(crate) fn extrema(is_signed: bool) -> [BinaryOp; 2] {
    if is_signed {
        [BinaryOp::SMin, BinaryOp::SMax]
    } else {
        [BinaryOp::UMin, BinaryOp::UMax]
    }
}

/// `mul.wide`, of which `mul.hi` and `mul24` give a part.
pub(crate) fn wide_product(is_signed: bool, a: &Number, b: &Number, env: &mut Env) -> Number {
    let cast = if is_signed { Cast::SExt } else { Cast::ZExt };
    let [a, b] = [a, b].map(|factor| int::cast(cast, 2 * factor.width(), Flags::NONE, factor, env));
    compute(BinaryOp::Mul, &a, &b, env)
}

/// `sad`: the distance between two numbers, added to a third.
pub(crate) fn absolute_difference(
    is_signed: bool,
    a: &Number,
    b: &Number,
    sum: &Number,
    env: &mut Env,
) -> Number {
    let [least, greatest] = extrema(is_signed).map(|op| compute(op, a, b, env));
    compute(
        BinaryOp::Add,
        &compute(BinaryOp::Sub, &greatest, &least, env),
        sum,
        env,
    )
}

/// `prmt.b32`, in the mode of that name or else the default one. A byte that is not selected may be
/// poison.
pub(crate) fn permute(mode: &str, low: &Number, high: &Number, selector: &Number) -> Number {
    let Some(bits) = selector.extract(0, 16).to_u64() else {
        return Number::indeterminate(32, &[selector]);
    };
    let bits = MODES
        .iter()
        .find(|(name, _)| *name == mode)
        .map_or(bits, |(_, table)| table[bits as usize % 4].into());
    (0..4)
        .map(|place| (bits >> (4 * place)) as u32)
        .fold(Number::zero(0), |result, nibble| {
            let byte = if nibble & 4 == 0 { low } else { high }.extract(8 * (nibble % 4), 8);
            if nibble & 8 == 0 {
                result.concat(&byte)
            } else {
                (0..8).fold(result, |result, _| result.concat(&byte.extract(7, 1)))
            }
        })
}

/// `dp4a` and `dp2a`: `sum` plus the products of pairs, modulo 2^32. Each side says whether it is
/// signed.
pub(crate) fn dot(a: (&[Number], bool), b: (&[Number], bool), sum: &Number) -> Number {
    let value = |factor: &Number, is_signed| {
        if is_signed {
            factor.to_i64()
        } else {
            factor.to_u64().map(|bits| bits as i64)
        }
    };
    let total = a.0.iter().zip(b.0).fold(sum.to_i64(), |total, (x, y)| {
        Some(total? + value(x, a.1)? * value(y, b.1)?)
    });
    let not_defined =
        || Number::indeterminate(32, &a.0.iter().chain(b.0).chain([sum]).collect::<Vec<_>>());
    total.map_or_else(not_defined, |total| Number::from_i64(32, total))
}
