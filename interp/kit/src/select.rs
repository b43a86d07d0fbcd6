//! `select`, on values of any type.

use mliri_ir::Op;
use mliri_machine::Flow;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::Instruction;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{MemRef, Pointer, Tensor, Value, with_lane_type};
use mliri_semantics::{Number, Word};

use crate::flags::fastmath;
use crate::lanewise;

pub fn define_select(ops: &mut Ops, name: &str) {
    ops.add(name, |cx| {
        let [condition, if_true, if_false] = [cx.operand(0)?, cx.take(1)?, cx.take(2)?];
        let chosen = select(&condition, &if_true, &if_false)?;
        match (fastmath(cx.op()), cx.result_type(0).lane().float_format()) {
            (flags, Some(format)) if !flags.is_empty() => {
                Flow::result(lanewise::map_numbers([&chosen], |[lane]| {
                    Ok(mliri_semantics::float::apply_fastmath(
                        format,
                        flags,
                        lane,
                        &mut cx.env,
                    ))
                })?)
            }
            _ => Flow::result(chosen),
        }
    })
    .decode(decode);
}

fn decode<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let conditions = d.slots(op.operand(0))?;
    let result = d.slots(op.result(0)).filter(|_| fastmath(op).is_empty())?;
    let a = d.slots(op.operand(1))?;
    let b = d.slots(op.operand(2))?;
    if conditions.len() == 1 {
        let condition = conditions.start;
        result.zip(a.zip(b)).for_each(|(to, (a, b))| {
            d.emit(Instruction::Select {
                to,
                condition,
                a,
                b,
            })
        });
        return Some(());
    }
    let lanes = u8::try_from(result.len())
        .ok()
        .filter(|_| conditions.len() == result.len())?;
    d.emit(Instruction::SelectLanes {
        to: result.start,
        conditions: conditions.start,
        a: a.start,
        b: b.start,
        lanes,
    });
    Some(())
}

/// The condition is one bit for the whole, or a bit for each lane.
pub fn select(condition: &Value, if_true: &Value, if_false: &Value) -> Result<Value> {
    match condition {
        Value::Number(condition) => choose(condition, if_true, if_false),
        _ => select_packed(condition, if_true, if_false)
            .map(Ok)
            .unwrap_or_else(|| {
                lanewise::map([condition, if_true, if_false], &mut |[condition, a, b]| {
                    choose(condition.number()?, a, b)
                })
            }),
    }
}

/// For three tensors of one shape whose lanes are all defined numbers.
fn select_packed(condition: &Value, if_true: &Value, if_false: &Value) -> Option<Value> {
    let spread = |value| Value::tensor(value).and_then(Tensor::spread_out).ok();
    let condition = spread(condition)?;
    let if_true = spread(if_true)?;
    let if_false = spread(if_false)?;
    let is_one_shape =
        condition.shape() == if_true.shape() && condition.shape() == if_false.shape();
    let width = if_true.packed_width().filter(|_| is_one_shape)?;
    let mut result = if_false.into_owned();
    with_lane_type!(width, L => {
        for ((lane, &chosen), &is_set) in result.packed_mut::<L>()?.iter_mut().zip(if_true.packed::<L>()?).zip(condition.packed::<u8>()?) {
            *lane = if is_set != 0 { chosen } else { *lane };
        }
    });
    Some(result.into())
}

/// A poison condition gives poison throughout, and an undef one keeps what both sides agree on.
fn choose(condition: &Number, if_true: &Value, if_false: &Value) -> Result<Value> {
    if let Some(condition) = condition.to_bool() {
        return Ok(if condition { if_true } else { if_false }.clone());
    }
    let pointer = |a: Pointer, b: Pointer| {
        if a == b && condition.as_poison().is_none() {
            return a;
        }
        let [a, b] = [a, b].map(|pointer| Number::from_word(64, pointer.to_bits()));
        Pointer::from_bits(
            mliri_semantics::select(condition, &a, &b)
                .word()
                .unwrap_or(Word::undef(64)),
        )
    };
    Ok(match if_true {
        Value::Number(number) => {
            mliri_semantics::select(condition, number, if_false.number()?).into()
        }
        Value::Pointer(chosen) => pointer(*chosen, if_false.pointer()?).into(),
        Value::Tensor(_) => {
            lanewise::map([if_true, if_false], &mut |[a, b]| choose(condition, a, b))?
        }
        Value::Fields(fields) => {
            let pairs = fields.iter().zip(if_false.fields()?);
            Value::from_fields(
                pairs
                    .map(|(a, b)| choose(condition, a, b))
                    .collect::<Result<_>>()?,
            )
        }
        Value::MemRef(_) if if_true == if_false && condition.as_poison().is_none() => {
            if_true.clone()
        }
        Value::MemRef(memref) => {
            let not_defined = condition
                .as_poison()
                .map_or(Pointer::UNDEF, Pointer::poison);
            MemRef {
                allocated: not_defined,
                base: not_defined,
                ..MemRef::clone(memref)
            }
            .into()
        }
        Value::Opaque(_) => {
            return Err(Stop::not_defined("the condition", condition.as_poison()));
        }
    })
}
