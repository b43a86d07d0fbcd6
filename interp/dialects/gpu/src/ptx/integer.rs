//! "Integer Arithmetic", "Extended-Precision Integer Arithmetic" and "Logic and Shift
//! Instructions".

use mliri_machine::stop::Result;
use mliri_semantics::Number;
use mliri_semantics::int::{self, BinaryOp, UnaryOp};
use smallvec::smallvec;

use super::instruction::{Action, Scalar, computing, giving};
use super::operands::Operand;
use crate::hardware::integers::{self, absolute_difference, compute, extrema, wide_product};
use crate::hardware::modifiers::Modifiers;

const U32: Scalar = Scalar::Unsigned(32);

/// `rule` gets the value of each source, read as its type says. Its result is cut to `width` bits,
/// and with `None` is unspecified.
fn on_values<const N: usize>(
    types: [Scalar; N],
    width: u32,
    rule: impl Fn([i128; N]) -> Option<i128> + Send + Sync + 'static,
) -> Option<Action> {
    computing(move |cx, x| {
        let sources = (0..N)
            .map(|index| x.number(cx, index + 1, types[index].width()))
            .collect::<Result<Vec<_>>>()?;
        let values: Option<Vec<_>> = types
            .iter()
            .zip(&sources)
            .map(|(ty, source)| ty.value(source))
            .collect();
        let result = values.and_then(|values| rule(values.try_into().ok()?));
        let not_defined = || Number::indeterminate(width, &sources.iter().collect::<Vec<_>>());
        Ok(result.map_or_else(not_defined, |result| Number::from_i64(width, result as i64)))
    })
}

fn ones(count: i128) -> i128 {
    (1 << count.clamp(0, 64)) - 1
}

pub(super) fn action(
    name: &str,
    modifiers: &mut Modifiers<'_>,
    operands: &mut Vec<Operand>,
    carry: usize,
) -> Option<Action> {
    let ty = modifiers.scalar().filter(|ty| ty.width() <= 64)?;
    let width = ty.width();
    let sets_carry = modifiers.has("cc");
    if sets_carry || matches!(name, "addc" | "subc" | "madc") {
        return with_carry(name, ty, modifiers, operands, (carry, sets_carry));
    }
    let binary = |op| {
        computing(move |cx, x| {
            Ok(compute(
                op,
                &x.number(cx, 1, width)?,
                &x.number(cx, 2, width)?,
                &mut cx.env,
            ))
        })
    };
    let unary =
        |op| computing(move |cx, x| Ok(int::unary(op, &x.number(cx, 1, width)?, &mut cx.env)));
    match name {
        "add" | "sub" if modifiers.has("sat") => binary(if name == "add" {
            BinaryOp::SAddSat
        } else {
            BinaryOp::SSubSat
        }),
        // An address keeps its provenance.
        "add" if width == 64 => computing(move |cx, x| {
            let a = x.number(cx, 1, width)?;
            let b = x.number(cx, 2, width)?;
            Ok(match (x.pointer(1), b.to_i64()) {
                (Some(pointer), Some(offset)) if x.pointer(2).is_none() => {
                    pointer.offset(offset).into()
                }
                _ => mliri_machine::value::Value::from(compute(BinaryOp::Add, &a, &b, &mut cx.env)),
            })
        }),
        "add" => binary(BinaryOp::Add),
        "sub" => binary(BinaryOp::Sub),
        "and" => binary(BinaryOp::And),
        "or" => binary(BinaryOp::Or),
        "xor" => binary(BinaryOp::Xor),
        "not" => computing(move |cx, x| {
            Ok(compute(
                BinaryOp::Xor,
                &x.number(cx, 1, width)?,
                &Number::from_i64(width, -1),
                &mut cx.env,
            ))
        }),
        "cnot" => on_values([ty], width, |[a]| Some((a == 0).into())),
        "abs" => unary(UnaryOp::Abs),
        "popc" => unary(UnaryOp::Ctpop),
        "clz" => unary(UnaryOp::Ctlz),
        "brev" => unary(UnaryOp::BitReverse),
        "neg" => computing(move |cx, x| {
            Ok(compute(
                BinaryOp::Sub,
                &Number::zero(width),
                &x.number(cx, 1, width)?,
                &mut cx.env,
            ))
        }),
        "div" => on_values([ty; 2], width, |[a, b]| a.checked_div(b)),
        "rem" => on_values([ty; 2], width, |[a, b]| a.checked_rem(b)),
        "sad" => computing(move |cx, x| {
            let a = x.number(cx, 1, width)?;
            let b = x.number(cx, 2, width)?;
            let sum = x.number(cx, 3, width)?;
            Ok(absolute_difference(
                ty.is_signed(),
                &a,
                &b,
                &sum,
                &mut cx.env,
            ))
        }),
        "min" | "max" => {
            let op = extrema(ty.is_signed())[usize::from(name == "max")];
            let is_rectified = modifiers.has("relu");
            computing(move |cx, x| {
                let picked = compute(
                    op,
                    &x.number(cx, 1, width)?,
                    &x.number(cx, 2, width)?,
                    &mut cx.env,
                );
                Ok(if is_rectified {
                    compute(BinaryOp::SMax, &picked, &Number::zero(width), &mut cx.env)
                } else {
                    picked
                })
            })
        }
        "mul" | "mad" | "mul24" | "mad24" => multiply(name, ty, modifiers),
        "shl" | "shr" => shift(name == "shl", ty),
        "lop3" => computing(|cx, x| {
            let table = x.control(cx, 4, 8)?;
            let all = Number::from_i64(32, -1);
            let sources = [
                x.number(cx, 3, 32)?,
                x.number(cx, 2, 32)?,
                x.number(cx, 1, 32)?,
            ];
            Ok((0..8)
                .filter(|row| table >> row & 1 != 0)
                .fold(Number::zero(32), |sum, row| {
                    let term =
                        sources
                            .iter()
                            .zip(0..)
                            .fold(all.clone(), |term, (source, place)| {
                                let flipped = compute(
                                    BinaryOp::Xor,
                                    source,
                                    &Number::from_i64(32, (row >> place & 1) - 1),
                                    &mut cx.env,
                                );
                                compute(BinaryOp::And, &term, &flipped, &mut cx.env)
                            });
                    compute(BinaryOp::Or, &sum, &term, &mut cx.env)
                }))
        }),
        "prmt" => {
            let mode = modifiers
                .take(integers::Permutation::from_name)
                .unwrap_or_default();
            computing(move |cx, x| {
                Ok(mode.apply(
                    &x.number(cx, 1, 32)?,
                    &x.number(cx, 2, 32)?,
                    &x.number(cx, 3, 32)?,
                ))
            })
        }
        "dp4a" | "dp2a" => {
            let other = modifiers.scalar()?;
            let count = if name == "dp4a" { 4 } else { 2 };
            let first = if count == 2 && modifiers.one_of(&["lo", "hi"])? == "hi" {
                2
            } else {
                0
            };
            computing(move |cx, x| {
                let a = x.number(cx, 1, 32)?;
                let b = x.number(cx, 2, 32)?;
                let each = 32 / count;
                let a: Vec<_> = (0..count)
                    .map(|index| a.extract(index * each, each))
                    .collect();
                let b: Vec<_> = (first..first + count)
                    .map(|index| b.extract(index * 8, 8))
                    .collect();
                let a = integers::Factors {
                    entries: &a,
                    is_signed: ty.is_signed(),
                };
                let b = integers::Factors {
                    entries: &b,
                    is_signed: other.is_signed(),
                };
                Ok(integers::dot(a, b, &x.number(cx, 3, 32)?))
            })
        }
        _ => bit_field(name, ty, modifiers),
    }
}

/// An amount past the width counts as the width.
fn shift(is_left: bool, ty: Scalar) -> Option<Action> {
    let width = ty.width();
    computing(move |cx, x| {
        let value = x.number(cx, 1, width)?;
        let amount = x.number(cx, 2, 32)?;
        let Some(amount) = amount.to_u64() else {
            return Ok(Number::indeterminate(width, &[&value, &amount]));
        };
        let op = match (is_left, ty.is_signed()) {
            (false, true) => BinaryOp::AShr,
            _ if amount >= width.into() => return Ok(Number::zero(width)),
            (true, _) => BinaryOp::Shl,
            (false, false) => BinaryOp::LShr,
        };
        Ok(compute(
            op,
            &value,
            &Number::from_u64(width, amount.min(u64::from(width) - 1)),
            &mut cx.env,
        ))
    })
}

fn multiply(name: &str, ty: Scalar, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let half = modifiers.one_of(&["lo", "hi", "wide"])?;
    let is_24 = name.ends_with("24");
    let saturates = modifiers.has("sat");
    let width = Some(if half == "wide" {
        2 * ty.width()
    } else {
        ty.width()
    })
    .filter(|&width| width <= 64)?;
    let shift = match half {
        "hi" if is_24 => 16,
        "hi" => width,
        _ => 0,
    };
    let factor = if is_24 { 24 } else { ty.width() };
    let adds = name.starts_with("mad");
    computing(move |cx, x| {
        let a = x.number(cx, 1, factor)?;
        let b = x.number(cx, 2, factor)?;
        let product = wide_product(ty.is_signed(), &a, &b, &mut cx.env).extract(shift, width);
        let add = if saturates {
            BinaryOp::SAddSat
        } else {
            BinaryOp::Add
        };
        Ok(if adds {
            compute(add, &product, &x.number(cx, 3, width)?, &mut cx.env)
        } else {
            product
        })
    })
}

fn bit_field(name: &str, ty: Scalar, modifiers: &mut Modifiers<'_>) -> Option<Action> {
    let width = ty.width();
    let top = i128::from(ty.width());
    let mut limited = || {
        let wraps = modifiers.one_of(&["wrap", "clamp"])? == "wrap";
        Some(move |amount: i128| if wraps { amount % 32 } else { amount.min(32) })
    };
    let extended = move |field: i128, len: i128| match len {
        1.. if ty.is_signed() && field >> (len - 1) & 1 != 0 => field | !ones(len),
        _ => field & ones(len),
    };
    match name {
        "bfe" => on_values([ty, U32, U32], width, move |[a, start, len]| {
            Some(extended(a >> (start % 256).min(top), (len % 256).min(top)))
        }),
        "bfi" => on_values(
            [ty, ty, U32, U32],
            width,
            move |[field, into, start, len]| {
                let start = (start % 256).min(top);
                let mask = ones((len % 256).min(top - start)) << start;
                Some(into & !mask | field << start & mask)
            },
        ),
        "szext" => limited().and_then(|limit| {
            on_values([ty, U32], width, move |[a, len]| {
                Some(extended(a, limit(len)))
            })
        }),
        "bmsk" => limited().and_then(|limit| {
            on_values([U32; 2], 32, move |[start, len]| {
                Some(ones(limit(len)) << limit(start))
            })
        }),
        "shf" => {
            let limit = limited()?;
            let is_left = modifiers.one_of(&["l", "r"])? == "l";
            on_values([U32; 3], 32, move |[low, high, amount]| {
                Some(
                    (high << 32 | low)
                        >> if is_left {
                            32 - limit(amount)
                        } else {
                            limit(amount)
                        },
                )
            })
        }
        "bfind" => {
            let gives_shift = modifiers.has("shiftamt");
            on_values([ty], 32, move |[a]| {
                let highest = if a < 0 { !a } else { a }.checked_ilog2().map(i128::from);
                Some(highest.map_or(-1, |bit| if gives_shift { top - 1 - bit } else { bit }))
            })
        }
        _ => None,
    }
}

/// The carry flag is a register, which is added to the operands.
fn with_carry(
    name: &str,
    ty: Scalar,
    modifiers: &mut Modifiers<'_>,
    operands: &mut Vec<Operand>,
    (carry, sets_carry): (usize, bool),
) -> Option<Action> {
    let (operation, takes_carry) = name
        .strip_suffix('c')
        .map_or((name, false), |name| (name, true));
    let product = match operation {
        "mad" if modifiers.one_of(&["lo", "hi"])? == "lo" => Some(BinaryOp::Mul),
        "mad" => Some(if ty.is_signed() {
            BinaryOp::MulHighS
        } else {
            BinaryOp::MulHighU
        }),
        "add" | "sub" => None,
        _ => return None,
    };
    let op = if operation == "sub" {
        BinaryOp::Sub
    } else {
        BinaryOp::Add
    };
    let width = ty.width();
    let result = operands.first()?.clone();
    operands[0] = Operand::Vector(vec![
        result,
        if sets_carry {
            Operand::Register(carry)
        } else {
            Operand::Sink
        },
    ]);
    operands.push(if takes_carry {
        Operand::Register(carry)
    } else {
        Operand::Integer(0)
    });
    giving(move |cx, x| {
        let mut a = x.number(cx, 1, width)?;
        let mut b = x.number(cx, 2, width)?;
        if let Some(product) = product {
            a = compute(product, &a, &b, &mut cx.env);
            b = x.number(cx, 3, width)?;
        }
        let [a, b, carry] =
            [a, b, x.number(cx, x.len() - 1, 1)?].map(|term| term.extract(0, width + 1));
        let sum = compute(op, &compute(op, &a, &b, &mut cx.env), &carry, &mut cx.env);
        Ok(smallvec![
            sum.extract(0, width).into(),
            sum.extract(width, 1).into()
        ])
    })
}
