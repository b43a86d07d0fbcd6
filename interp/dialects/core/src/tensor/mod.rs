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
use mliri_machine::{Flow, Machine, Step};
use smallvec::smallvec;

pub fn register(ops: &mut Ops) {
    ops.add("tensor.parallel_insert_slice", |m| {
        Err(Stop::invalid(format!(
            "`{}` must be in an `scf.forall.in_parallel`",
            m.op().name()
        )))
    });
    ops.add("tensor.empty", |m| {
        Flow::result(uninitialised(m, 0..m.op().operand_ids().len())?)
    });
    ops.add("tensor.splat", |m| {
        Flow::result(Tensor::splat(
            &result_shape(m, 1..m.op().operand_ids().len())?,
            m.operand(0)?,
        ))
    });
    ops.add("tensor.from_elements", |m| {
        let shape = static_shape(m.result_type(0), m.layout()).unwrap_or_default();
        Flow::result(Tensor::from_fn(&shape, |index| m.operand(index))?)
    });
    ops.add("tensor.dim", |m| {
        regroup::dimension(m, &operand_sizes(m, 0)?)
    });
    ops.add("tensor.rank", |m| {
        Flow::result(Value::index(operand_sizes(m, 0)?.len() as i64))
    });
    ops.add("tensor.extract", extract);
    ops.add("tensor.insert", insert);
    ops.add("tensor.extract_slice", extract_slice);
    ops.add("tensor.insert_slice", insert_slice);
    ops.add("tensor.concat", concat);
    for name in ["tensor.cast", "tensor.bitcast"] {
        ops.add(name, |m| {
            check_shape(m.result_type(0), &operand_sizes(m, 0)?)?;
            Flow::result(m.take(0)?)
        });
    }
    ops.add("tensor.collapse_shape", |m| {
        with_sizes(m, &regroup::collapsed_sizes(m, &operand_sizes(m, 0)?)?)
    });
    ops.add("tensor.expand_shape", |m| {
        with_sizes(m, &regroup::expanded_sizes(m, &operand_sizes(m, 0)?)?)
    });
    ops.add("tensor.reshape", |m| {
        let sizes = regroup::reshaped_sizes(m, &operand_sizes(m, 0)?, m.operand(1)?.tensor()?)?;
        with_sizes(m, &sizes)
    });
    generate::register(ops);
    indexed::register(ops);
}

pub(crate) fn operand_sizes(m: &Machine<'_>, index: usize) -> Result<Indices> {
    Ok(sizes_of(m.operand(index)?.tensor()?.shape()))
}

fn result_shape(m: &Machine<'_>, dynamic: Range<usize>) -> Result<Shape> {
    shape_of(&dynamic_sizes(m, m.result_type(0), dynamic)?)
}

/// "The contents of the tensor are unspecified": undef, as in the memory that it becomes.
pub(crate) fn uninitialised(m: &Machine<'_>, dynamic: Range<usize>) -> Result<Tensor> {
    if let TypeKind::Tensor {
        encoding: Some(encoding),
        ..
    } = m.result_type(0).kind()
        && encoding
            .as_dialect()
            .is_some_and(|item| &*item.name == "sparse_tensor.encoding")
    {
        return Err(Stop::unsupported("a sparse tensor"));
    }
    let element = Value::filled(element_type(m.result_type(0))?, Fill::Undef, m.layout())?;
    Ok(Tensor::splat(&result_shape(m, dynamic)?, element))
}

/// The first operand's elements, in the same order.
fn with_sizes(m: &mut Machine<'_>, sizes: &[i64]) -> Step {
    let mut tensor = m.take(0)?;
    tensor.tensor_mut()?.reshape(&shape_of(sizes)?)?;
    Flow::result(tensor)
}

fn extract(m: &mut Machine<'_>) -> Step {
    let source = m.operand(0)?;
    let source = source.tensor()?;
    Flow::result(source.get(position_in(source.shape(), &trailing_indices(m, 1)?)?))
}

fn insert(m: &mut Machine<'_>) -> Step {
    let position = position_in(m.operand(1)?.tensor()?.shape(), &trailing_indices(m, 2)?)?;
    let element = m.operand(0)?;
    let mut target = m.take(1)?;
    target.tensor_mut()?.set(position, element)?;
    Flow::result(target)
}

fn extract_slice(m: &mut Machine<'_>) -> Step {
    let slice = Slice::of_op(m, 1)?;
    let mut result = slice.extract(m.operand(0)?.tensor()?)?;
    let kept = m.cached(|_| kept_axes(m, m.result_type(0), |_, _| true))?;
    result.reshape(
        &kept
            .iter()
            .map(|&axis| slice.sizes[axis] as usize)
            .collect::<Shape>(),
    )?;
    Flow::result(result)
}

fn insert_slice(m: &mut Machine<'_>) -> Step {
    let slice = Slice::of_op(m, 2)?;
    let source = m.operand(0)?;
    let mut target = m.take(1)?;
    slice.insert(source.tensor()?, target.tensor_mut()?)?;
    Flow::result(target)
}

fn concat(m: &mut Machine<'_>) -> Step {
    let axis = m.attr("dim")?.as_u64().unwrap_or(0) as usize;
    let inputs = m.take_all()?;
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
    check_shape(m.result_type(0), &sizes)?;
    let mut result = blank_result(m, &sizes)?;
    slices
        .iter()
        .zip(&inputs)
        .try_for_each(|(slice, input)| slice.insert(input.tensor()?, &mut result))?;
    Flow::result(result)
}

/// For a result whose every element is about to be set. Zeros are cheaper to overwrite than undef.
fn blank_result(m: &Machine<'_>, sizes: &[i64]) -> Result<Tensor> {
    Ok(Tensor::splat(
        &shape_of(sizes)?,
        Value::filled(element_type(m.result_type(0))?, Fill::Zero, m.layout())?,
    ))
}

fn too_large() -> Stop {
    Stop::limit("a dimension of the result has more than 2^63 elements")
}
