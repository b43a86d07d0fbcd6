//! The tensor dialect. `tensor.parallel_insert_slice` is part of `scf.forall`.

mod generate;
mod indexed;

use std::ops::Range;

use mliri_ir::TypeKind;
use mliri_kit::regroup;
use mliri_kit::shape::{
    Indices, check_same_shape, check_shape, dynamic_sizes, element_type, position_in, shape_of,
    sizes_of, trailing_indices,
};
use mliri_kit::slice::{Slice, kept_axes};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Shape, Tensor, Value, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

pub fn register(ops: &mut Ops) {
    ops.add("tensor.parallel_insert_slice", |cx| {
        Err(Stop::invalid(format!(
            "`{}` must be in an `scf.forall.in_parallel`",
            cx.op().name()
        )))
    });
    ops.add("tensor.empty", |cx| {
        Flow::result(uninitialised(cx, 0..cx.op().operand_ids().len())?)
    });
    ops.add("tensor.splat", |cx| {
        Flow::result(Tensor::splat(
            &result_shape(cx, 1..cx.op().operand_ids().len())?,
            cx.operand(0)?,
        ))
    });
    ops.add("tensor.from_elements", |cx| {
        let shape = static_shape(cx.result_type(0), cx.layout()).unwrap_or_default();
        Flow::result(Tensor::from_fn(&shape, |index| cx.operand(index))?)
    });
    ops.add("tensor.dim", |cx| {
        regroup::dimension(cx, &operand_sizes(cx, 0)?)
    });
    ops.add("tensor.rank", |cx| {
        Flow::result(Value::index(operand_sizes(cx, 0)?.len() as i64))
    });
    ops.add("tensor.extract", extract);
    ops.add("tensor.insert", insert);
    ops.add("tensor.extract_slice", extract_slice);
    ops.add("tensor.insert_slice", insert_slice);
    ops.add("tensor.concat", concat);
    for name in ["tensor.cast", "tensor.bitcast"] {
        ops.add(name, |cx| {
            check_shape(cx.result_type(0), &operand_sizes(cx, 0)?)?;
            Flow::result(cx.take(0)?)
        });
    }
    ops.add("tensor.collapse_shape", |cx| {
        with_sizes(cx, &regroup::collapsed_sizes(cx, &operand_sizes(cx, 0)?)?)
    });
    ops.add("tensor.expand_shape", |cx| {
        with_sizes(cx, &regroup::expanded_sizes(cx, &operand_sizes(cx, 0)?)?)
    });
    ops.add("tensor.reshape", |cx| {
        let sizes = regroup::reshaped_sizes(cx, &operand_sizes(cx, 0)?, cx.operand(1)?.tensor()?)?;
        with_sizes(cx, &sizes)
    });
    generate::register(ops);
    indexed::register(ops);
}

pub(crate) fn operand_sizes(cx: &OpContext<'_>, index: usize) -> Result<Indices> {
    Ok(sizes_of(cx.operand(index)?.tensor()?.shape()))
}

fn result_shape(cx: &OpContext<'_>, dynamic: Range<usize>) -> Result<Shape> {
    shape_of(&dynamic_sizes(cx, cx.result_type(0), dynamic)?)
}

/// "The contents of the tensor are unspecified": undef, as in the memory that it becomes.
pub(crate) fn uninitialised(cx: &OpContext<'_>, dynamic: Range<usize>) -> Result<Tensor> {
    if let TypeKind::Tensor {
        encoding: Some(encoding),
        ..
    } = cx.result_type(0).kind()
        && encoding
            .as_dialect()
            .is_some_and(|item| &*item.name == "sparse_tensor.encoding")
    {
        return Err(Stop::unsupported("a sparse tensor"));
    }
    let element = Value::filled(element_type(cx.result_type(0))?, Fill::Undef, cx.layout())?;
    Ok(Tensor::splat(&result_shape(cx, dynamic)?, element))
}

/// The first operand's elements, in the same order.
fn with_sizes(cx: &mut OpContext<'_>, sizes: &[i64]) -> Step {
    let mut tensor = cx.take(0)?;
    tensor.tensor_mut()?.reshape(&shape_of(sizes)?)?;
    Flow::result(tensor)
}

fn extract(cx: &mut OpContext<'_>) -> Step {
    let source = cx.operand(0)?;
    let source = source.tensor()?;
    Flow::result(source.get(position_in(source.shape(), &trailing_indices(cx, 1)?)?))
}

fn insert(cx: &mut OpContext<'_>) -> Step {
    let position = position_in(cx.operand(1)?.tensor()?.shape(), &trailing_indices(cx, 2)?)?;
    let element = cx.operand(0)?;
    let mut target = cx.take(1)?;
    target.tensor_mut()?.set(position, element)?;
    Flow::result(target)
}

fn extract_slice(cx: &mut OpContext<'_>) -> Step {
    let slice = Slice::of_op(cx, 1)?;
    let mut result = slice.extract(cx.operand(0)?.tensor()?)?;
    let kept = cx.cached(|_| kept_axes(cx, cx.result_type(0), |_, _| true))?;
    result.reshape(
        &kept
            .iter()
            .map(|&axis| slice.sizes[axis] as usize)
            .collect::<Shape>(),
    )?;
    Flow::result(result)
}

fn insert_slice(cx: &mut OpContext<'_>) -> Step {
    let slice = Slice::of_op(cx, 2)?;
    let source = cx.operand(0)?;
    let mut target = cx.take(1)?;
    slice.insert(source.tensor()?, target.tensor_mut()?)?;
    Flow::result(target)
}

fn concat(cx: &mut OpContext<'_>) -> Step {
    let axis = cx.attr("dim")?.as_u64().unwrap_or(0) as usize;
    let inputs = cx.take_all()?;
    let mut sizes = sizes_of(inputs[0].tensor()?.shape());
    let mut slices = Vec::with_capacity(inputs.len());
    let mut offsets: Indices = smallvec![0; sizes.len()];
    for input in &inputs {
        let input_sizes = sizes_of(input.tensor()?.shape());
        sizes[axis] = input_sizes[axis];
        check_same_shape(&input_sizes, &sizes)?;
        slices.push(Slice::dense(offsets.clone(), input_sizes));
        offsets[axis] = offsets[axis]
            .checked_add(sizes[axis])
            .ok_or_else(too_large)?;
    }
    sizes[axis] = offsets[axis];
    check_shape(cx.result_type(0), &sizes)?;
    let mut result = blank_result(cx, &sizes)?;
    slices
        .iter()
        .zip(&inputs)
        .try_for_each(|(slice, input)| slice.insert(input.tensor()?, &mut result))?;
    Flow::result(result)
}

/// For a result whose every element is about to be set. Zeros are cheaper to overwrite than undef.
fn blank_result(cx: &OpContext<'_>, sizes: &[i64]) -> Result<Tensor> {
    Ok(Tensor::splat(
        &shape_of(sizes)?,
        Value::filled(element_type(cx.result_type(0))?, Fill::Zero, cx.layout())?,
    ))
}

fn too_large() -> Stop {
    Stop::limit("a dimension of the result has more than 2^63 elements")
}
