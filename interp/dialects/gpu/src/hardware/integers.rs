//! The integer instructions that are more than one operation of `semantics`.

use mliri_semantics::int::{self, BinaryOp, Cast, Flags};
use mliri_semantics::{Env, Number};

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
    let distance = compute(BinaryOp::Sub, &greatest, &least, env);
    compute(BinaryOp::Add, &distance, sum, env)
}

/// A mode of `prmt.b32`, which picks four of eight bytes.
#[derive(Clone, Copy, Default)]
pub(crate) enum Permutation {
    /// Each nibble of the selector picks a byte, and its top bit asks for that byte's sign instead.
    #[default]
    Generic,
    /// The low two bits of the selector pick one of these generic selectors.
    Table([u16; 4]),
}

impl Permutation {
    /// The mode that has this name in PTX. The generic one has none.
    pub fn from_name(name: &str) -> Option<Self> {
        Some(Self::Table(match name {
            "f4e" => [0x3210, 0x4321, 0x5432, 0x6543],
            "b4e" => [0x5670, 0x6701, 0x7012, 0x0123],
            "rc8" => [0x0000, 0x1111, 0x2222, 0x3333],
            "ecl" => [0x3210, 0x3211, 0x3222, 0x3333],
            "ecr" => [0x0000, 0x1110, 0x2210, 0x3210],
            "rc16" => [0x1010, 0x3232, 0x1010, 0x3232],
            _ => return None,
        }))
    }

    /// A byte that is not selected may be poison.
    pub fn apply(self, low: &Number, high: &Number, selector: &Number) -> Number {
        let Some(bits) = selector.extract(0, 16).to_u64() else {
            return Number::indeterminate(32, &[selector]);
        };
        let nibbles = match self {
            Self::Generic => bits as u32,
            Self::Table(selectors) => selectors[bits as usize % 4].into(),
        };
        let mut result = Number::zero(0);
        for place in 0..4 {
            let nibble = nibbles >> (4 * place);
            let word = if nibble & 4 == 0 { low } else { high };
            let byte = word.extract(8 * (nibble % 4), 8);
            if nibble & 8 == 0 {
                result = result.concat(&byte);
            } else {
                let sign = byte.extract(7, 1);
                result = (0..8).fold(result, |result, _| result.concat(&sign));
            }
        }
        result
    }
}

/// One side of a dot product.
#[derive(Clone, Copy)]
pub(crate) struct Factors<'a> {
    pub entries: &'a [Number],
    pub is_signed: bool,
}

impl Factors<'_> {
    /// The value of each entry, where it is defined.
    fn values(self) -> impl Iterator<Item = Option<i64>> {
        self.entries.iter().map(move |entry| {
            if self.is_signed {
                entry.to_i64()
            } else {
                entry.to_u64().map(|bits| bits as i64)
            }
        })
    }
}

/// `dp4a` and `dp2a`: `sum` plus the products of pairs, modulo 2^32.
pub(crate) fn dot(a: Factors<'_>, b: Factors<'_>, sum: &Number) -> Number {
    let products = a.values().zip(b.values()).map(|(x, y)| Some(x? * y?));
    match products.chain([sum.to_i64()]).sum() {
        Some(total) => Number::from_i64(32, total),
        None => {
            let inputs: Vec<_> = a.entries.iter().chain(b.entries).chain([sum]).collect();
            Number::indeterminate(32, &inputs)
        }
    }
}
