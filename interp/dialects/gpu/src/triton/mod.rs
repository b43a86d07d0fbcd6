//! Triton's dialects. One program is one thread of the grid, which computes on whole tensors;
//! layouts mean nothing to it. A race between the threads that a program later becomes is therefore
//! seen only once it has been lowered.

mod access;
mod asynchronous;
mod atomics;
mod debugging;
mod dot;
mod elementwise;
mod functions;
mod local;
pub(super) mod lowering;
mod pipeline;
mod pointers;
mod reductions;
mod shapes;
mod windows;

use std::borrow::Cow;

use mliri_ir::Type;
use mliri_machine::OpContext;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Shape, Tensor, Value};

pub(super) use self::functions::with_declared_sizes;
use crate::hardware::WARP_SIZE;

pub fn register(ops: &mut Ops) {
    access::register(ops);
    asynchronous::register(ops);
    atomics::register(ops);
    debugging::register(ops);
    dot::register(ops);
    elementwise::register(ops);
    functions::register(ops);
    local::register(ops);
    lowering::register(ops);
    pipeline::register(ops);
    pointers::register(ops);
    reductions::register(ops);
    shapes::register(ops);
    windows::register(ops);
    ops.require_subgroup_size("", WARP_SIZE);
}

/// A scalar has no dimensions.
fn extents(ty: &Type) -> Shape {
    ty.static_shape()
        .unwrap_or_default()
        .into_iter()
        .map(|extent| extent as usize)
        .collect()
}

/// Of the running op's first result.
fn result_shape<'p>(cx: &OpContext<'p>) -> Result<&'p Shape> {
    cx.cached(|op| Ok(extents(op.result(0).ty())))
}

/// A scalar counts as a tensor of rank 0.
fn lanes_of(value: &Value) -> Cow<'_, Tensor> {
    match value {
        Value::Tensor(tensor) => Cow::Borrowed(tensor),
        scalar => Cow::Owned(Tensor::splat(&[], scalar.clone())),
    }
}

/// The inverse of [`lanes_of`].
fn value_of(lanes: Tensor, ty: &Type) -> Value {
    if ty.element().is_some() {
        lanes.into()
    } else {
        lanes.get(0)
    }
}

/// The operand at an index that may be past the last.
fn optional_operand(cx: &OpContext<'_>, index: usize) -> Result<Option<Value>> {
    (index < cx.op().operand_ids().len())
        .then(|| cx.operand(index))
        .transpose()
}

/// The operand of an optional group.
fn grouped_operand(cx: &OpContext<'_>, group: usize) -> Result<Option<Value>> {
    cx.op()
        .operand_group(group)
        .next()
        .map(|index| cx.operand(index))
        .transpose()
}

/// `offset` plus each index times its stride, for every element in row-major order.
fn positions(offset: i64, shape: &[usize], strides: &[i64]) -> Vec<i64> {
    shape
        .iter()
        .zip(strides)
        .fold(vec![offset], |starts, (&extent, &stride)| {
            let mut all = Vec::with_capacity(starts.len() * extent);
            for start in starts {
                all.extend(
                    (0..extent as i64).map(|index| start.wrapping_add(index.wrapping_mul(stride))),
                );
            }
            all
        })
}
