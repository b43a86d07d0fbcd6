//! Float arithmetic, comparisons and conversions.

use std::cell::RefCell;

use mliri_ir::{Attr, Op};
use mliri_machine::instruction::Operation;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{
    self, BinaryOp, FastMath, Format, Mode, Predicate, Producer, Rounding, UnaryOp,
};
use mliri_semantics::{Number, Signedness, int};

use crate::flags::{fastmath, integer_flags, rounding};
use crate::lanewise::{self, lane_format, lane_width, word_format, word_width};

/// Whether the op may be rewritten together with the ops that made its operands.
pub fn may_be_rewritten(op: Op<'_>) -> bool {
    !fastmath(op)
        .intersection(FastMath::CONTRACT | FastMath::REASSOC)
        .is_empty()
}

/// What a producer computes, if it is one of the four that a rewrite can absorb.
fn basic_operation(op: Op<'_>) -> Option<BinaryOp> {
    match op.name() {
        "llvm.fadd" | "arith.addf" => Some(BinaryOp::Add),
        "llvm.fsub" | "arith.subf" => Some(BinaryOp::Sub),
        "llvm.fmul" | "arith.mulf" => Some(BinaryOp::Mul),
        "llvm.fdiv" | "arith.divf" => Some(BinaryOp::Div),
        _ => None,
    }
}

/// The ops that made the two operands, where they allow a rewrite too.
fn absorbable(op: Op<'_>) -> [Option<(Op<'_>, BinaryOp)>; 2] {
    [0, 1].map(|index| {
        let producer = op
            .operand(index)
            .defining_op()
            .filter(|&producer| may_be_rewritten(producer))?;
        Some((producer, basic_operation(producer)?)).filter(|_| may_be_rewritten(op))
    })
}

fn is_rewritable(op: Op<'_>) -> bool {
    basic_operation(op).is_some() && absorbable(op).iter().any(Option::is_some)
}

pub fn define_binary(ops: &mut Ops, name: &str, op: BinaryOp) {
    ops.add(name, move |cx| {
        let flags = fastmath(cx.op());
        let format = lane_format(cx.operand_type(0))?;
        if !flags.is_empty() && is_rewritable(cx.op()) {
            return rewritten(cx, op);
        }
        let common = match op {
            _ if format != Format::F32
                || !flags.is_empty()
                || cx.operand_type(0).element().is_none() =>
            {
                None
            }
            BinaryOp::Add => lanewise::map_narrow(cx, |a, b| {
                float::binary_word(BinaryOp::Add, Format::F32, a, b)
            }),
            BinaryOp::Sub => lanewise::map_narrow(cx, |a, b| {
                float::binary_word(BinaryOp::Sub, Format::F32, a, b)
            }),
            BinaryOp::Mul => lanewise::map_narrow(cx, |a, b| {
                float::binary_word(BinaryOp::Mul, Format::F32, a, b)
            }),
            _ => None,
        };
        if let Some(result) = common {
            return Flow::result(result);
        }
        lanewise::apply_quickly(
            cx,
            |[a, b]| float::binary_word(op, format, a, b).filter(|_| flags.is_empty()),
            |[a, b], env| Ok(float::binary(op, format, flags, a, b, env)),
        )
    })
    .decode(move |d, decoded| {
        d.compute(
            decoded,
            2,
            Operation::Float {
                op,
                format: word_format(decoded.result(0))?,
                flags: fastmath(decoded),
            },
        )
    })
    .pins_values(is_rewritable);
}

fn rewritten(cx: &mut OpContext<'_>, op: BinaryOp) -> Step {
    let flags = fastmath(cx.op());
    let format = lane_format(cx.operand_type(0))?;
    let producers = absorbable(cx.op());
    let [a, b] = lanewise::operands(cx)?;
    let inner = |side: usize, index| -> Result<Value> {
        producers[side].map_or_else(
            || Ok(a.clone()),
            |(producer, _)| cx.value(producer.operand(index)),
        )
    };
    let [p, q, r, s] = [inner(0, 0)?, inner(0, 1)?, inner(1, 0)?, inner(1, 1)?];
    Flow::result(lanewise::map_numbers(
        [&a, &b, &p, &q, &r, &s],
        |[a, b, p, q, r, s]| {
            let made = |side: usize, operands| {
                producers[side].map(|(producer, op)| Producer {
                    op,
                    fastmath: fastmath(producer),
                    operands,
                })
            };
            Ok(float::binary_rewritten(
                op,
                format,
                flags,
                [a, b],
                [made(0, [p, q]), made(1, [r, s])],
                &mut cx.env,
            ))
        },
    )?)
}

pub fn define_unary(ops: &mut Ops, name: &str, op: UnaryOp) {
    ops.add(name, move |cx| {
        let flags = fastmath(cx.op());
        let format = lane_format(cx.operand_type(0))?;
        let [operand] = lanewise::operands(cx)?;
        let chooser = RefCell::new(&mut cx.env.chooser);
        let approximate = |a| float::approximate_word(op, format, a, &mut chooser.borrow_mut());
        let quick = |[a]: [u64; 1]| float::unary_word(op, format, a).or_else(|| approximate(a));
        match flags
            .is_empty()
            .then(|| lanewise::map_words([&operand], format.width(), quick))
            .flatten()
        {
            Some(result) => Flow::result(result),
            None => lanewise::apply(cx, |[a], env| Ok(float::unary(op, format, flags, a, env))),
        }
    })
    .decode(move |d, decoded| {
        d.compute(
            decoded,
            1,
            Operation::FloatUnary {
                op,
                format: word_format(decoded.result(0))?,
                flags: fastmath(decoded),
            },
        )
    });
}

pub fn define_fma(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| {
        let flags = fastmath(cx.op());
        let format = lane_format(cx.operand_type(0))?;
        lanewise::apply_quickly(
            cx,
            |[a, b, c]| float::fma_word(format, a, b, c).filter(|_| flags.is_empty()),
            |[a, b, c], env| Ok(float::fma(format, flags, a, b, c, env)),
        )
    })
    .decode(|d, op| {
        d.compute(
            op,
            3,
            Operation::Fma {
                format: word_format(op.result(0))?,
                flags: fastmath(op),
            },
        )
    });
}

/// A multiplication and an addition that may or may not be fused.
pub fn define_multiply_add(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| {
        let flags = fastmath(cx.op());
        let format = lane_format(cx.operand_type(0))?;
        lanewise::apply(cx, |[a, b, c], env| {
            Ok(float::fmuladd(format, flags, a, b, c, env))
        })
    })
    .decode(|d, op| {
        d.compute(
            op,
            3,
            Operation::MultiplyAdd {
                format: word_format(op.result(0))?,
                flags: fastmath(op),
            },
        )
    });
}

/// The LLVM and `arith` dialects number their predicates alike.
pub fn predicate(op: Op<'_>) -> Result<Predicate> {
    use Predicate::{
        False, Oeq, Oge, Ogt, Ole, Olt, One, Ord, True, Ueq, Uge, Ugt, Ule, Ult, Une, Uno,
    };
    const ALL: [Predicate; 16] = [
        False, Oeq, Ogt, Oge, Olt, Ole, One, Ord, Ueq, Ugt, Uge, Ult, Ule, Une, Uno, True,
    ];
    let found = op
        .attr("predicate")
        .and_then(Attr::as_u64)
        .and_then(|number| ALL.get(number as usize));
    found
        .copied()
        .ok_or_else(|| Stop::invalid("the comparison has no valid predicate"))
}

pub fn define_compare(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| {
        let predicate = predicate(cx.op())?;
        let flags = fastmath(cx.op());
        let format = lane_format(cx.operand_type(0))?;
        lanewise::apply_quickly(
            cx,
            |[a, b]| {
                float::compare_word(predicate, format, a, b)
                    .filter(|_| flags.is_empty())
                    .map(u64::from)
            },
            |[a, b], env| Ok(float::compare(predicate, format, flags, a, b, env)),
        )
    })
    .decode(|d, op| {
        let predicate = predicate(op).ok()?;
        let format = word_format(op.operand(0))?;
        d.compute(
            op,
            2,
            Operation::FloatCompare {
                predicate,
                format,
                flags: fastmath(op),
            },
        )
    });
}

/// From one float type to another.
pub fn define_convert(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| {
        let from = lane_format(cx.operand_type(0))?;
        let to = lane_format(cx.result_type(0))?;
        let flags = fastmath(cx.op());
        let rounding = rounding(cx.op());
        let is_plain = flags.is_empty() && rounding == Rounding::NearestEven;
        lanewise::apply_quickly(
            cx,
            |[a]| float::convert_word(from, to, a).filter(|_| is_plain),
            |[a], env| Ok(float::convert(from, to, Mode::new(flags, rounding), a, env)),
        )
    })
    .decode(|d, op| {
        let convert = Operation::Convert {
            from: word_format(op.operand(0))?,
            to: word_format(op.result(0))?,
        };
        (fastmath(op).is_empty() && rounding(op) == Rounding::NearestEven)
            .then(|| d.compute(op, 1, convert))?
    });
}

pub fn define_from_int(ops: &mut Ops, name: &str, signedness: Signedness) {
    ops.add(name, move |cx| {
        let width = lane_width(cx.operand_type(0))?;
        let format = lane_format(cx.result_type(0))?;
        let flags = integer_flags(cx.op());
        let checked = |a: &Number, env: &mut _| int::cast(int::Cast::ZExt, width, flags, a, env);
        lanewise::apply_quickly(
            cx,
            |[a]| {
                float::from_int_word(
                    format,
                    signedness,
                    width,
                    int::cast_word(int::Cast::ZExt, width, width, flags, a)?,
                )
            },
            |[a], env| {
                Ok(float::from_int(
                    format,
                    signedness,
                    FastMath::NONE,
                    &checked(a, env),
                    env,
                ))
            },
        )
    })
    .decode(move |d, op| {
        let width = word_width(op.operand(0))?;
        let format = word_format(op.result(0))?;
        d.compute(
            op,
            1,
            Operation::FromInt {
                format,
                signedness,
                width,
                flags: integer_flags(op),
            },
        )
    });
}

pub fn define_to_int(ops: &mut Ops, name: &str, signedness: Signedness) {
    ops.add(name, move |cx| {
        let format = lane_format(cx.operand_type(0))?;
        let width = lane_width(cx.result_type(0))?;
        lanewise::apply_quickly(
            cx,
            |[a]| float::to_int_word(format, signedness, width, a),
            |[a], env| Ok(float::to_int(format, signedness, width, a, env)),
        )
    })
    .decode(move |d, op| {
        let format = word_format(op.operand(0))?;
        let width = word_width(op.result(0))?;
        d.compute(
            op,
            1,
            Operation::ToInt {
                format,
                signedness,
                width,
            },
        )
    });
}
