//! The ops that take a box out of a tensor, or put one in.

use mliri_ir::stablehlo::{list, paddings, shapes};
use mliri_kit::shape::{Indices, sizes_of};
use mliri_kit::slice::Slice;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::boundary::{
    add, all_known, axis, define, element_of, extents, holds, integers, tensors,
};
use crate::tensors::moving::{self, Padding};

/// Three numbers for each dimension, as attributes or as operands.
type Lists = [Vec<i64>; 3];

pub(super) fn register(ops: &mut Ops) {
    let ranges = |op: OpView<'_>| attributes(op, ["start_indices", "limit_indices", "strides"]);
    define(ops, "stablehlo.slice", ranges, slice);
    add(ops, "stablehlo.real_dynamic_slice", |cx, operands| {
        slice(&last_operands(cx, &operands)?, cx, operands)
    });
    let amounts = |op: OpView<'_>| {
        attributes(
            op,
            ["edge_padding_low", "edge_padding_high", "interior_padding"],
        )
    };
    define(ops, "stablehlo.pad", amounts, pad);
    add(ops, "stablehlo.dynamic_pad", |cx, operands| {
        pad(&last_operands(cx, &operands)?, cx, operands)
    });
    let sizes = |op: OpView<'_>| Ok(Indices::from_slice(list(*op, "slice_sizes")));
    define(
        ops,
        "stablehlo.dynamic_slice",
        sizes,
        |sizes, cx, operands| {
            let slice = clamped_box(cx, &operands, sizes.clone())?;
            Flow::result(slice.extract(operands[0].tensor()?)?)
        },
    );
    add(ops, "stablehlo.dynamic_update_slice", |cx, mut operands| {
        let update = operands[1].clone();
        let slice = clamped_box(cx, &operands, sizes_of(update.tensor()?.shape()))?;
        slice.insert(update.tensor()?, operands[0].tensor_mut()?)?;
        Flow::result(operands.remove(0))
    });
    define(
        ops,
        "stablehlo.set_dimension_size",
        |op| Ok(axis(op, "dimension")),
        resize,
    );
}

fn attributes(op: OpView<'_>, names: [&str; 3]) -> Result<Lists> {
    Ok(names.map(|name| list(*op, name).to_vec()))
}

fn last_operands(cx: &OpContext<'_>, operands: &[Value]) -> Result<Lists> {
    let from_end = |back: usize| integers(cx, operands, operands.len() - back);
    Ok([from_end(3)?, from_end(2)?, from_end(1)?])
}

fn slice([starts, limits, strides]: &Lists, cx: &mut OpContext<'_>, operands: Values) -> Step {
    let [operand] = tensors(&operands)?;
    let shape = holds(
        cx.op(),
        shapes::slice(&extents(operand), [starts, limits, strides]),
    )?;
    let slice = Slice {
        offsets: Indices::from_slice(starts),
        sizes: all_known(&shape)?,
        strides: Indices::from_slice(strides),
    };
    Flow::result(slice.extract(operand)?)
}

fn pad([low, high, interior]: &Lists, cx: &mut OpContext<'_>, operands: Values) -> Step {
    let [operand] = tensors(&operands)?;
    let paddings = holds(
        cx.op(),
        paddings([low, high, interior], operand.shape().len()),
    )?;
    holds(cx.op(), shapes::pad(&extents(operand), &paddings))?;
    Flow::result(moving::pad(operand, &element_of(&operands[1])?, &paddings)?)
}

/// A box of these sizes in the first operand, at the start that the last operands give. The start
/// moves as far as is needed to keep the box inside.
fn clamped_box(cx: &OpContext<'_>, operands: &[Value], sizes: Indices) -> Result<Slice> {
    let whole = sizes_of(operands[0].tensor()?.shape());
    let first_start = operands.len() - whole.len();
    let mut starts = Indices::new();
    for (axis, (extent, size)) in whole.iter().zip(&sizes).enumerate() {
        let start = integers(cx, operands, first_start + axis)?[0];
        starts.push(start.clamp(0, extent - size));
    }
    Ok(Slice::dense(starts, sizes))
}

/// Keeps the first elements along `axis`. Any that are added are undef.
fn resize(&axis: &usize, cx: &mut OpContext<'_>, operands: Values) -> Step {
    let [operand] = tensors(&operands)?;
    let mut paddings = vec![Padding::default(); operand.shape().len()];
    paddings[axis].high = integers(cx, &operands, 1)?[0] - operand.shape()[axis] as i64;
    let undef = Value::filled(cx.result_type(0).lane(), Fill::Undef, cx.layout())?;
    Flow::result(moving::pad(operand, &undef, &paddings)?)
}
