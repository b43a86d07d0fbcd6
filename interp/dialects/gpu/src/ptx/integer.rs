//! "Integer Arithmetic", "Extended-Precision Integer Arithmetic" and "Logic and Shift
//! Instructions".

use mliri_machine::value::Value;
use mliri_semantics::int::{self, BinaryOp, UnaryOp};
use mliri_semantics::{Env, Number};
use smallvec::smallvec;

use super::instruction::{Action, Scalar, computing, giving, on_numbers};
use super::operands::Operand;
use crate::hardware::integers::{
    self, Factors, Permutation, absolute_difference, compute, extrema, wide_product,
};
use crate::hardware::modifiers::Modifiers;

const U32: Scalar = Scalar::Unsigned(32);

/// `rule` gets the value of each source, read as its type says. Its result is cut to `width` bits,
/// and with `None` is unspecified.
fn on_values<const N: usize>(
    types: [Scalar; N],
    width: u32,
    rule: impl Fn([i128; N]) -> Option<i128> + Send + Sync + 'static,
) -> Option<Action> {
    on_numbers(types.map(Scalar::width), move |sources, _| {
        let result = || {
            let mut values = [0; N];
            for (index, value) in values.iter_mut().enumerate() {
                *value = types[index].value(&sources[index])?;
            }
            rule(values)
        };
        match result() {
            Some(result) => Number::from_i64(width, result as i64),
            None => Number::indeterminate(width, &sources.each_ref()),
        }
    })
}

/// A mask of so many low bits.
fn ones(count: i128) -> i128 {
    (1 << count.clamp(0, 64)) - 1
}

/// `carry` is the register that stands for the carry flag.
pub(super) fn action(
    name: &str,
    modifiers: &mut Modifiers<'_>,
    operands: &mut Vec<Operand>,
    carry: usize,
) -> Option<Action> {
    let ty = modifiers.scalar().filter(|ty| ty.width() <= 64)?;
    let width = ty.width();
    if modifiers.0.contains(&"cc") || matches!(name, "addc" | "subc" | "madc") {
        return with_carry(name, ty, modifiers, operands, carry);
    }
    let unary = |op| on_numbers([width], move |[a], env| int::unary(op, &a, env));
    let binary = |op| on_numbers([width; 2], move |[a, b], env| compute(op, &a, &b, env));
    match name {
        "add" if modifiers.has("sat") => binary(BinaryOp::SAddSat),
        "sub" if modifiers.has("sat") => binary(BinaryOp::SSubSat),
        "add" if width == 64 => add_to_address(),
        "add" => binary(BinaryOp::Add),
        "sub" => binary(BinaryOp::Sub),
        "and" => binary(BinaryOp::And),
        "or" => binary(BinaryOp::Or),
        "xor" => binary(BinaryOp::Xor),
        "not" => on_numbers([width], |[a], env| not(&a, env)),
        "cnot" => on_values([ty], width, |[a]| Some((a == 0).into())),
        "abs" => unary(UnaryOp::Abs),
        "popc" => unary(UnaryOp::Ctpop),
        "clz" => unary(UnaryOp::Ctlz),
        "brev" => unary(UnaryOp::BitReverse),
        "neg" => on_numbers([width], move |[a], env| {
            compute(BinaryOp::Sub, &Number::zero(width), &a, env)
        }),
        "div" => on_values([ty; 2], width, |[a, b]| a.checked_div(b)),
        "rem" => on_values([ty; 2], width, |[a, b]| a.checked_rem(b)),
        "sad" => on_numbers([width; 3], move |[a, b, sum], env| {
            absolute_difference(ty.is_signed(), &a, &b, &sum, env)
        }),
        "min" | "max" => extremum(name, ty, modifiers),
        "mul" | "mad" | "mul24" | "mad24" => multiply(name, ty, modifiers),
        "shl" => shift(BinaryOp::Shl, width),
        "shr" if ty.is_signed() => shift(BinaryOp::AShr, width),
        "shr" => shift(BinaryOp::LShr, width),
        "lop3" => computing(|cx, operands| {
            let table = operands.control(cx, 4, 8)?;
            let sources = operands.sources(cx, [32; 3])?;
            Ok(look_up_bits(table, sources, &mut cx.env))
        }),
        "prmt" => {
            let mode = modifiers.take(Permutation::from_name).unwrap_or_default();
            on_numbers([32; 3], move |[low, high, selector], _| {
                mode.apply(&low, &high, &selector)
            })
        }
        "dp4a" | "dp2a" => dot(name, ty, modifiers),
        _ => bit_field(name, ty, modifiers),
    }
}

fn not(value: &Number, env: &mut Env) -> Number {
    compute(
        BinaryOp::Xor,
        value,
        &Number::from_i64(value.width(), -1),
        env,
    )
}

/// `add` on 64 bits, in which an address keeps its provenance.
fn add_to_address() -> Option<Action> {
    computing(|cx, operands| {
        let [a, b] = operands.sources(cx, [64; 2])?;
        match (operands.pointer(1), operands.pointer(2), b.to_i64()) {
            (Some(pointer), None, Some(offset)) => Ok(Value::from(pointer.offset(offset))),
            _ => Ok(Value::from(compute(BinaryOp::Add, &a, &b, &mut cx.env))),
        }
    })
}

/// `min` and `max`. With `.relu`, a negative result becomes 0.
fn extremum(name: &str, ty: Scalar, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let [min, max] = extrema(ty.is_signed());
    let op = if name == "min" { min } else { max };
    let is_rectified = modifiers.has("relu");
    on_numbers([ty.width(); 2], move |[a, b], env| {
        let picked = compute(op, &a, &b, env);
        if is_rectified {
            compute(BinaryOp::SMax, &picked, &Number::zero(ty.width()), env)
        } else {
            picked
        }
    })
}

/// `lop3`: each bit of the result is the bit of `table` that the bits of `a`, `b` and `c` number.
fn look_up_bits(table: u64, [a, b, c]: [Number; 3], env: &mut Env) -> Number {
    let mut result = Number::zero(32);
    for row in (0..8).filter(|row| table >> row & 1 != 0) {
        let mut in_row = Number::from_i64(32, -1);
        for (source, bit) in [(&c, 1), (&b, 2), (&a, 4)] {
            let agrees = if row & bit != 0 {
                source.clone()
            } else {
                not(source, env)
            };
            in_row = compute(BinaryOp::And, &in_row, &agrees, env);
        }
        result = compute(BinaryOp::Or, &result, &in_row, env);
    }
    result
}

/// `dp4a` multiplies four bytes by four, and `dp2a` two halves by the low or the high two bytes.
fn dot(name: &str, a_type: Scalar, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let b_type = modifiers.scalar()?;
    let bytes_of_b = match name {
        "dp4a" => 0..4,
        _ if modifiers.one_of(&["lo", "hi"])? == "lo" => 0..2,
        _ => 2..4,
    };
    let count = bytes_of_b.len() as u32;
    let width = 32 / count;
    on_numbers([32; 3], move |[a, b, sum], _| {
        let a: Vec<_> = (0..count)
            .map(|index| a.extract(index * width, width))
            .collect();
        let b: Vec<_> = bytes_of_b
            .clone()
            .map(|index| b.extract(index * 8, 8))
            .collect();
        let a = Factors {
            entries: &a,
            is_signed: a_type.is_signed(),
        };
        let b = Factors {
            entries: &b,
            is_signed: b_type.is_signed(),
        };
        integers::dot(a, b, &sum)
    })
}

/// An amount past the width counts as the width.
fn shift(op: BinaryOp, width: u32) -> Option<Action> {
    on_numbers([width, 32], move |[value, amount], env| {
        let Some(amount) = amount.to_u64() else {
            return Number::indeterminate(width, &[&value, &amount]);
        };
        if amount >= width.into() && op != BinaryOp::AShr {
            return Number::zero(width);
        }
        let amount = Number::from_u64(width, amount.min(u64::from(width) - 1));
        compute(op, &value, &amount, env)
    })
}

/// Gives a part of the full product, to which `mad` adds a third source.
fn multiply(name: &str, ty: Scalar, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let part = modifiers.one_of(&["lo", "hi", "wide"])?;
    let add = if modifiers.has("sat") {
        BinaryOp::SAddSat
    } else {
        BinaryOp::Add
    };
    let factor_width = if name.ends_with("24") { 24 } else { ty.width() };
    let result_width = if part == "wide" {
        2 * ty.width()
    } else {
        ty.width()
    };
    if result_width > 64 {
        return None;
    }
    let first_bit = match part {
        "hi" if factor_width == 24 => 16,
        "hi" => result_width,
        _ => 0,
    };
    let product = move |a: &Number, b: &Number, env: &mut Env| {
        wide_product(ty.is_signed(), a, b, env).extract(first_bit, result_width)
    };
    if name.starts_with("mul") {
        return on_numbers([factor_width; 2], move |[a, b], env| product(&a, &b, env));
    }
    on_numbers(
        [factor_width, factor_width, result_width],
        move |[a, b, c], env| {
            let product = product(&a, &b, env);
            compute(add, &product, &c, env)
        },
    )
}

/// How `.wrap` or `.clamp` brings an amount into the range of a word.
#[derive(Clone, Copy)]
enum Limit {
    Wrap,
    Clamp,
}

impl Limit {
    fn from_name(name: &str) -> Option<Self> {
        match name {
            "wrap" => Some(Self::Wrap),
            "clamp" => Some(Self::Clamp),
            _ => None,
        }
    }

    fn apply(self, amount: i128) -> i128 {
        match self {
            Self::Wrap => amount % 32,
            Self::Clamp => amount.min(32),
        }
    }
}

/// The low `len` bits of a value, extended by the signedness of the type.
fn extended_field(ty: Scalar, value: i128, len: i128) -> i128 {
    let is_negative = ty.is_signed() && len > 0 && value >> (len - 1) & 1 != 0;
    if is_negative {
        value | !ones(len)
    } else {
        value & ones(len)
    }
}

fn bit_field(name: &str, ty: Scalar, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let width = ty.width();
    let bit_count = i128::from(width);
    // Only the low byte of a start or a length counts.
    let within = |amount: i128, most: i128| (amount % 256).min(most);
    match name {
        "bfe" => on_values([ty, U32, U32], width, move |[value, start, len]| {
            let shifted = value >> within(start, bit_count);
            Some(extended_field(ty, shifted, within(len, bit_count)))
        }),
        "bfi" => on_values(
            [ty, ty, U32, U32],
            width,
            move |[field, into, start, len]| {
                let start = within(start, bit_count);
                let mask = ones(within(len, bit_count - start)) << start;
                Some((into & !mask) | (field << start & mask))
            },
        ),
        "szext" => {
            let limit = modifiers.take(Limit::from_name)?;
            on_values([ty, U32], width, move |[value, len]| {
                Some(extended_field(ty, value, limit.apply(len)))
            })
        }
        "bmsk" => {
            let limit = modifiers.take(Limit::from_name)?;
            on_values([U32; 2], 32, move |[start, len]| {
                Some(ones(limit.apply(len)) << limit.apply(start))
            })
        }
        "shf" => funnel_shift(modifiers),
        "bfind" => find_highest_bit(ty, modifiers),
        _ => None,
    }
}

/// `shf d, low, high, amount`: shifts two words as one, and gives the one that bits come into.
fn funnel_shift(modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let limit = modifiers.take(Limit::from_name)?;
    let is_left = modifiers.one_of(&["l", "r"])? == "l";
    on_values([U32; 3], 32, move |[low, high, amount]| {
        let amount = limit.apply(amount);
        let rightwards = if is_left { 32 - amount } else { amount };
        Some((high << 32 | low) >> rightwards)
    })
}

/// `bfind d, a`: the highest bit that is no sign bit, or -1. With `.shiftamt`, how far it lies from
/// the top.
fn find_highest_bit(ty: Scalar, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let gives_shift = modifiers.has("shiftamt");
    on_values([ty], 32, move |[value]| {
        let magnitude = if value < 0 { !value } else { value };
        Some(match magnitude.checked_ilog2() {
            None => -1,
            Some(bit) if gives_shift => (ty.width() - 1 - bit).into(),
            Some(bit) => bit.into(),
        })
    })
}

/// The carry flag is a register, which is added to the operands.
fn with_carry(
    name: &str,
    ty: Scalar,
    modifiers: &mut Modifiers<'_>,
    operands: &mut Vec<Operand>,
    carry: usize,
) -> Option<Action> {
    let operation = name.strip_suffix('c').unwrap_or(name);
    let carry_in = if operation == name {
        Operand::Integer(0)
    } else {
        Operand::Register(carry)
    };
    let carry_out = if modifiers.has("cc") {
        Operand::Register(carry)
    } else {
        Operand::Sink
    };
    let (multiply, add) = match operation {
        "add" => (None, BinaryOp::Add),
        "sub" => (None, BinaryOp::Sub),
        "mad" if modifiers.one_of(&["lo", "hi"])? == "lo" => (Some(BinaryOp::Mul), BinaryOp::Add),
        "mad" if ty.is_signed() => (Some(BinaryOp::MulHighS), BinaryOp::Add),
        "mad" => (Some(BinaryOp::MulHighU), BinaryOp::Add),
        _ => return None,
    };
    let destination = operands.first_mut()?;
    *destination = Operand::Vector(vec![destination.clone(), carry_out]);
    operands.push(carry_in);
    let width = ty.width();
    giving(move |cx, operands| {
        let [left, right] = match multiply {
            None => operands.sources(cx, [width; 2])?,
            Some(multiply) => {
                let [a, b, c] = operands.sources(cx, [width; 3])?;
                [compute(multiply, &a, &b, &mut cx.env), c]
            }
        };
        let carry = operands.number(cx, operands.len() - 1, 1)?;
        // One more bit holds the carry or the borrow.
        let [left, right, carry] = [left, right, carry].map(|term| term.extract(0, width + 1));
        let sum = compute(add, &left, &right, &mut cx.env);
        let sum = compute(add, &sum, &carry, &mut cx.env);
        Ok(smallvec![
            sum.extract(0, width).into(),
            sum.extract(width, 1).into()
        ])
    })
}
