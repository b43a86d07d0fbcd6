//! Integer arithmetic, comparisons and casts.

use mliri_ir::{Attr, Op};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Form, Operation, Pair, WIDE, comparison};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::int::{self, BinaryOp, Cast, Flags, Predicate, UnaryOp};
use mliri_semantics::{Number, Signedness};

use crate::flags::integer_flags;
use crate::lanewise::{self, lane_width, word_width};

/// As [`word_width`], or that of a wide integer.
fn slot_width<'p>(d: &Decoder<'p>, value: mliri_ir::Value<'p>) -> Option<u8> {
    if d.form(value)? == Form::Wide {
        Some(WIDE as u8)
    } else {
        word_width(value)
    }
}

pub fn define_binary(ops: &mut Ops, name: &str, op: BinaryOp) {
    ops.add(name, move |cx| {
        let flags = integer_flags(cx.op());
        let width = lane_width(cx.operand_type(0))?;
        let common = match op {
            _ if width != 32 || !flags.is_empty() || cx.operand_type(0).element().is_none() => None,
            BinaryOp::Add => lanewise::map_narrow(cx, |a, b| {
                int::binary_word(BinaryOp::Add, 32, Flags::NONE, a, b)
            }),
            BinaryOp::Mul => lanewise::map_narrow(cx, |a, b| {
                int::binary_word(BinaryOp::Mul, 32, Flags::NONE, a, b)
            }),
            _ => None,
        };
        if let Some(result) = common {
            return Flow::result(result);
        }
        lanewise::apply_quickly(
            cx,
            |[a, b]| int::binary_word(op, width, flags, a, b),
            |[a, b], env| Ok(int::binary(op, flags, a, b, env)?),
        )
    })
    .decode(move |d, decoded| {
        d.compute(
            decoded,
            2,
            Operation::Int {
                op,
                width: slot_width(d, decoded.result(0))?,
                flags: integer_flags(decoded),
            },
        )
    });
}

/// `choose` may read the op's attributes.
pub fn define_unary(
    ops: &mut Ops,
    name: &str,
    choose: impl Fn(Op<'_>) -> UnaryOp + Copy + Send + Sync + 'static,
) {
    ops.add(name, move |cx| {
        let op = choose(cx.op());
        let width = lane_width(cx.operand_type(0))?;
        lanewise::apply_quickly(
            cx,
            |[a]| int::unary_word(op, width, a),
            |[a], env| Ok(int::unary(op, a, env)),
        )
    })
    .decode(move |d, op| {
        d.compute(
            op,
            1,
            Operation::IntUnary {
                op: choose(op),
                width: word_width(op.operand(0))?,
            },
        )
    });
}

pub fn define_funnel_shift(ops: &mut Ops, name: &str, direction: int::Direction) {
    ops.add(name, move |cx| {
        lanewise::apply(cx, |[a, b, amount], env| {
            Ok(int::funnel_shift(direction, a, b, amount, env))
        })
    })
    .decode(move |d, op| {
        d.compute(
            op,
            3,
            Operation::FunnelShift {
                direction,
                width: word_width(op.result(0))?,
            },
        )
    });
}

/// The LLVM, `arith` and `index` dialects number and name their predicates alike.
pub fn predicate(op: Op<'_>) -> Result<Predicate> {
    use Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    const ALL: [Predicate; 10] = [Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule, Ugt, Uge];
    const NAMES: [&str; 10] = [
        "eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge",
    ];
    let position = |attr: &Attr| match attr.as_u64() {
        Some(number) => Some(number as usize),
        None => NAMES.iter().position(|&name| attr.keyword() == Some(name)),
    };
    let found = op
        .attr("predicate")
        .or_else(|| op.attr("pred"))
        .and_then(position)
        .and_then(|at| ALL.get(at));
    found
        .copied()
        .ok_or_else(|| Stop::invalid("the comparison has no valid predicate"))
}

/// Pointers compare as their addresses.
pub fn define_compare(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| {
        let predicate = predicate(cx.op())?;
        if let mliri_ir::TypeKind::Pointer { space } = cx.operand_type(0).lane().kind() {
            let width = cx.layout().pointer_width(*space);
            let address = |lane: &Value| {
                Ok::<_, Stop>(
                    Number::from_word(64, lane.pointer()?.to_bits()).extract(0, width.min(64)),
                )
            };
            let [a, b] = lanewise::operands(cx)?;
            let mut rule = |[a, b]: [&Value; 2]| {
                Ok(int::compare(predicate, &address(a)?, &address(b)?, &mut cx.env).into())
            };
            return Flow::result(lanewise::map([&a, &b], &mut rule)?);
        }
        let width = lane_width(cx.operand_type(0))?;
        lanewise::apply_quickly(
            cx,
            |[a, b]| Some(int::compare_word(predicate, width, a, b).into()),
            |[a, b], env| Ok(int::compare(predicate, a, b, env)),
        )
    })
    .decode(decode_compare)
    .sinks();
}

fn decode_compare<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let predicate = predicate(op).ok()?;
    if d.form(op.operand(0))? != Form::Pointer {
        return d.compute(
            op,
            2,
            Operation::IntCompare {
                predicate,
                width: slot_width(d, op.operand(0))?,
            },
        );
    }
    let mliri_ir::TypeKind::Pointer { space } = op.operand(0).ty().kind() else {
        return None;
    };
    let width = d.program.layout().pointer_width(*space).min(64) as u8;
    let to = d.slot(op.result(0))?;
    let pair = Pair {
        a: d.slot(op.operand(0))?,
        b: d.slot(op.operand(1))?,
        width,
    };
    d.emit(comparison(to, predicate, pair, true));
    Some(())
}

/// Truncates to a narrower type, and extends to a wider one.
pub fn resizing(from: u32, to: u32, extension: Signedness) -> Cast {
    match extension {
        _ if to < from => Cast::Trunc,
        Signedness::Signed => Cast::SExt,
        Signedness::Unsigned => Cast::ZExt,
    }
}

/// Every cast between integer types: the widths say whether it truncates.
pub fn define_cast(ops: &mut Ops, name: &str, extension: Signedness) {
    ops.add(name, move |cx| cast(cx, extension, integer_flags(cx.op())))
        .decode(move |d, op| {
            let from = slot_width(d, op.operand(0))?;
            let to = slot_width(d, op.result(0))?;
            let cast = resizing(from.into(), to.into(), extension);
            d.compute(
                op,
                1,
                Operation::IntCast {
                    cast,
                    from,
                    to,
                    flags: integer_flags(op),
                },
            )
        });
}

fn cast(cx: &mut OpContext<'_>, extension: Signedness, flags: Flags) -> Step {
    let from = lane_width(cx.operand_type(0))?;
    let to = lane_width(cx.result_type(0))?;
    if let memref @ Value::MemRef(_) = cx.operand(0)? {
        let unknown = || Stop::unsupported("a cast of a memref to elements of another width");
        return Flow::result((from == to).then_some(memref).ok_or_else(unknown)?);
    }
    let cast = resizing(from, to, extension);
    lanewise::apply_quickly(
        cx,
        |[a]| int::cast_word(cast, from, to, flags, a),
        |[a], env| Ok(int::cast(cast, to, flags, a, env)),
    )
}
