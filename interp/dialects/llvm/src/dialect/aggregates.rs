//! Constants, and the instructions on the parts of vectors, arrays and structs.

use mliri_ir::Op;
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, Poison};

pub(super) fn register(ops: &mut Ops) {
    ops.constant("llvm.mlir.constant", |op, program| {
        let value = op
            .attr("value")
            .ok_or_else(|| Stop::invalid("the constant has no value"))?;
        Value::from_attr(value, op.result(0).ty(), program.module(), program.layout())
    });
    ops.constant("llvm.mlir.zero", |op, program| {
        filled(op, Fill::Zero, program)
    });
    ops.constant("llvm.mlir.none", |op, program| {
        filled(op, Fill::Zero, program)
    });
    ops.constant("llvm.mlir.undef", |op, program| {
        filled(op, Fill::Undef, program)
    });
    ops.constant("llvm.mlir.poison", |op, program| {
        filled(
            op,
            Fill::Poison(Poison {
                cause: Cause::Constant,
                op: op.id().0,
            }),
            program,
        )
    });

    ops.add("llvm.extractvalue", |cx| {
        let part = |whole: Value, &index: &i64| match whole {
            Value::Tensor(array) if (index as usize) < array.len() => Ok(array.get(index as usize)),
            _ => whole
                .fields()?
                .get(index as usize)
                .cloned()
                .ok_or_else(no_such_position),
        };
        Flow::result(position(cx.op()).iter().try_fold(cx.operand(0)?, part)?)
    });
    ops.add("llvm.insertvalue", |cx| {
        let part = cx.take(1)?;
        let mut whole = cx.take(0)?;
        insert(&mut whole, position(cx.op()), part)?;
        Flow::result(whole)
    });
    ops.add("llvm.extractelement", |cx| {
        let vector = cx.operand(0)?;
        Flow::result(match lane_index(cx, 1, vector.tensor()?)? {
            Ok(index) => vector.tensor()?.get(index),
            Err(fill) => Value::filled(cx.result_type(0), fill, cx.layout())?,
        })
    });
    ops.add("llvm.insertelement", |cx| {
        let lane = cx.operand(1)?;
        let mut vector = cx.take(0)?;
        match lane_index(cx, 2, vector.tensor()?)? {
            Ok(index) => vector.tensor_mut()?.set(index, lane)?,
            Err(fill) => vector = Value::filled(cx.result_type(0), fill, cx.layout())?,
        }
        Flow::result(vector)
    });
    ops.add("llvm.shufflevector", shuffle);
}

fn filled(op: Op<'_>, fill: Fill, program: &Program) -> Result<Value> {
    Value::filled(op.result(0).ty(), fill, program.layout())
}

pub(super) fn position(op: Op<'_>) -> &[i64] {
    op.attr("position")
        .and_then(|attr| attr.as_dense_array())
        .unwrap_or_default()
}

fn no_such_position() -> Stop {
    Stop::invalid("the position is out of bounds")
}

fn insert(whole: &mut Value, position: &[i64], part: Value) -> Result<()> {
    let Some((&index, rest)) = position.split_first() else {
        *whole = part;
        return Ok(());
    };
    match whole {
        Value::Tensor(array) if (index as usize) < array.len() => whole
            .tensor_mut()?
            .update(index as usize, |element| insert(element, rest, part)),
        _ => insert(
            whole
                .fields_mut()?
                .get_mut(index as usize)
                .ok_or_else(no_such_position)?,
            rest,
            part,
        ),
    }
}

/// The lane that an operand selects, or what the result is instead: LangRef makes it poison for an
/// index out of range.
fn lane_index(cx: &OpContext<'_>, operand: usize, vector: &Tensor) -> Result<Result<usize, Fill>> {
    let index = cx.operand(operand)?;
    let index = index.number()?;
    if let Some(poison) = index.as_poison() {
        return Ok(Err(Fill::Poison(poison)));
    }
    let (bits, undef) = index.to_masked();
    Ok(
        match usize::try_from(bits | undef)
            .ok()
            .filter(|&greatest| greatest < vector.len())
        {
            Some(only) if index.is_defined() => Ok(only),
            Some(_) => Err(Fill::Undef),
            None => Err(Fill::Poison(cx.env.poison(Cause::LaneOutOfRange))),
        },
    )
}

/// The mask of a scalable shuffle is all zeros or all poison, and repeats.
fn shuffle(cx: &mut OpContext<'_>) -> Step {
    let first = cx.operand(0)?;
    let second = cx.operand(1)?;
    let first = first.tensor()?;
    let second = second.tensor()?;
    let ty = cx.result_type(0);
    let mask = cx
        .attr("mask")?
        .as_dense_array()
        .filter(|mask| !mask.is_empty())
        .ok_or_else(no_such_position)?;
    let shape = mliri_machine::value::static_shape(ty, cx.layout()).unwrap_or_default();
    Flow::result(Tensor::from_fn(&shape, |lane| {
        match usize::try_from(mask[lane % mask.len()]) {
            Ok(index) if index < first.len() => Ok(first.get(index)),
            Ok(index) if index - first.len() < second.len() => Ok(second.get(index - first.len())),
            _ => Value::filled(
                ty.lane(),
                Fill::Poison(cx.env.poison(Cause::ShuffleMask)),
                cx.layout(),
            ),
        }
    })?)
}
