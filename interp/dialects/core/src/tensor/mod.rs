//! The tensor dialect. `tensor.parallel_insert_slice` is part of `scf.forall`.

pub(crate) mod elements;
mod generate;
mod indexed;
mod shapes;
mod slices;
pub(crate) mod trace;

use mliri_ir::{Type, TypeKind};
use mliri_kit::shape::{Indices, dynamic_sizes, element_type, shape_of, sizes_of};
use mliri_machine::OpContext;
use mliri_machine::plan::{Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Tensor, Value};

pub fn register(ops: &mut Ops) {
    elements::register(ops);
    generate::register(ops);
    indexed::register(ops);
    shapes::register(ops);
    slices::register(ops);
    trace::register(ops);
}

pub(crate) fn tensor_sizes(cx: &OpContext<'_>, tensor: Operand) -> Result<Indices> {
    Ok(sizes_of(cx.read(tensor)?.tensor()?.shape()))
}

/// A result with these dynamic sizes. "The contents of the tensor are unspecified": they are undef,
/// as in the memory that it becomes.
pub(crate) fn uninitialised(cx: &OpContext<'_>, sizes: Operands) -> Result<Tensor> {
    let ty = cx.result_type(0);
    if is_sparse(ty) {
        return Err(Stop::unsupported("a sparse tensor"));
    }
    let undef = Value::filled(element_type(ty)?, Fill::Undef, cx.layout())?;
    let shape = shape_of(&dynamic_sizes(cx, ty, sizes)?)?;
    Ok(Tensor::splat(&shape, undef))
}

fn is_sparse(ty: &Type) -> bool {
    let TypeKind::Tensor {
        encoding: Some(encoding),
        ..
    } = ty.kind()
    else {
        return false;
    };
    encoding
        .as_dialect()
        .is_some_and(|item| &*item.name == "sparse_tensor.encoding")
}

/// A result whose every element is about to be set. Zeros are cheaper to overwrite than undef.
fn blank_result(cx: &OpContext<'_>, sizes: &[i64]) -> Result<Tensor> {
    let shape = shape_of(sizes)?;
    let zero = Value::filled(element_type(cx.result_type(0))?, Fill::Zero, cx.layout())?;
    Ok(Tensor::splat(&shape, zero))
}

/// The size of a dimension that is made of two parts.
fn add_sizes(one: i64, other: i64) -> Result<i64> {
    one.checked_add(other)
        .ok_or_else(|| Stop::limit("a dimension of the result has more than 2^63 elements"))
}
