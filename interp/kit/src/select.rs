//! `select`, on values of any type.

use mliri_ir::Op;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Instruction, Primitive};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Result, Stop, decline_unless, require};
use mliri_machine::value::{MemRef, Pointer, Tensor, Value, with_lane_type};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::float::{FastMath, Format, apply_fastmath};
use mliri_semantics::{Number, Word};

use crate::flags::fastmath;
use crate::lanewise;

pub fn define_select(ops: &mut Ops, name: &str) {
    ops.define(name, Select::prepare, Select::run)
        .computes(|op| match Select::prepare(op)?.fastmath {
            None => Ok(Primitive::Select.into()),
            Some(_) => Err(Stop::unsupported(
                "a `select` with fast-math flags as one operation",
            )),
        })
        .decode(decode);
}

struct Select {
    condition: Operand,
    if_true: Operand,
    if_false: Operand,
    /// The flags that apply to the chosen value, if it is of floats and there are any.
    fastmath: Option<(Format, FastMath)>,
}

impl Select {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [condition, if_true, if_false] = op.all_operands().first()?;
        let flags = fastmath(*op);
        let format = op.result_type()?.lane().float_format();
        Ok(Self {
            condition,
            if_true,
            if_false,
            fastmath: format
                .filter(|_| !flags.is_empty())
                .map(|format| (format, flags)),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let condition = cx.read(self.condition)?;
        let if_true = cx.consume(self.if_true)?;
        let if_false = cx.consume(self.if_false)?;
        let chosen = select(&condition, &if_true, &if_false)?;
        let Some((format, flags)) = self.fastmath else {
            return Flow::result(chosen);
        };
        Flow::result(lanewise::map_numbers([&chosen], |[lane]| {
            Ok(apply_fastmath(format, flags, lane, &mut cx.env))
        })?)
    }
}

fn decode<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let view = OpView::new(op, decoder.program);
    let plan = Select::prepare(view)?;
    decline_unless(plan.fastmath.is_none())?;
    let conditions = decoder.slots(view.value_of(plan.condition))?;
    let result = decoder.slots(op.result(0))?;
    let if_true = decoder.slots(view.value_of(plan.if_true))?;
    let if_false = decoder.slots(view.value_of(plan.if_false))?;
    if conditions.len() == 1 {
        let condition = conditions.start;
        for (to, (a, b)) in result.zip(if_true.zip(if_false)) {
            decoder.emit(Instruction::Select {
                to,
                condition,
                a,
                b,
            });
        }
        return Ok(());
    }
    decline_unless(conditions.len() == result.len())?;
    decoder.emit(Instruction::SelectLanes {
        to: result.start,
        conditions: conditions.start,
        a: if_true.start,
        b: if_false.start,
        lanes: u8::try_from(result.len())?,
    });
    Ok(())
}

/// The condition is one bit for the whole, or a bit for each lane.
pub fn select(condition: &Value, if_true: &Value, if_false: &Value) -> Result<Value> {
    if let Value::Number(condition) = condition {
        return choose(condition, if_true, if_false);
    }
    if let Some(result) = select_packed(condition, if_true, if_false) {
        return Ok(result);
    }
    lanewise::map([condition, if_true, if_false], &mut |[condition, a, b]| {
        choose(condition.number()?, a, b)
    })
}

/// For three tensors of one shape whose lanes are all defined numbers.
fn select_packed(condition: &Value, if_true: &Value, if_false: &Value) -> Option<Value> {
    require(meter::allows_shortcuts())?;
    let spread = |value| Value::tensor(value).and_then(Tensor::spread_out).ok();
    let condition = spread(condition)?;
    let if_true = spread(if_true)?;
    let if_false = spread(if_false)?;
    let is_one_shape =
        condition.shape() == if_true.shape() && condition.shape() == if_false.shape();
    let width = if_true.packed_width().filter(|_| is_one_shape)?;
    let mut result = if_false.into_owned();
    with_lane_type!(width, L => {
        let choices = if_true.packed::<L>()?.iter().zip(condition.packed::<u8>()?);
        for (lane, (&chosen, &is_set)) in result.packed_mut::<L>()?.iter_mut().zip(choices) {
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
        let merged = mliri_semantics::select(condition, &a, &b);
        Pointer::from_bits(merged.word().unwrap_or(Word::undef(64)))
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
