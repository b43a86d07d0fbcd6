//! Triton's dialects. One program is one thread of the grid, which computes on whole tensors.
//! Layouts matter only to the search for races between the threads that a program later becomes.

mod access;
mod access_log;
mod asynchronous;
mod atomic_access;
mod atomics;
mod barriers;
mod blackwell;
mod block_pointers;
mod debugging;
mod descriptors;
pub(super) mod divisibility;
mod dot;
mod dot_scaled;
mod elementwise;
mod functions;
mod hints;
mod inner_races;
mod layouts;
mod loads;
mod local;
mod local_indexed;
pub(super) mod lowering;
mod overflow;
mod packs;
mod pipeline;
mod pointers;
mod reductions;
mod shapes;
mod tma;
mod windows;

use std::borrow::Cow;

use mliri_ir::Type;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Shape, Tensor, Value};

pub use self::descriptors::descriptor_of_tensor_map;
pub(super) use self::functions::with_declared_sizes;
use crate::attributes::setting;
use crate::hardware::WARP_SIZE;

pub fn register(ops: &mut Ops) {
    asynchronous::register(ops);
    atomic_access::register(ops);
    atomics::register(ops);
    barriers::register(ops);
    blackwell::register(ops);
    block_pointers::register(ops);
    debugging::register(ops);
    descriptors::register(ops);
    dot::register(ops);
    dot_scaled::register(ops);
    elementwise::register(ops);
    functions::register(ops);
    loads::register(ops);
    local::register(ops);
    local_indexed::register(ops);
    lowering::register(ops);
    packs::register(ops);
    pipeline::register(ops);
    pointers::register(ops);
    reductions::register(ops);
    shapes::register(ops);
    tma::register(ops);
    inner_races::register(ops);
    divisibility::check_on_all(ops);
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

/// The shape of the op's first result.
fn result_shape(op: OpView<'_>) -> Result<Shape> {
    Ok(extents(op.result_type()?))
}

fn axis(op: OpView<'_>) -> usize {
    setting(op, "axis").unwrap_or(0) as usize
}

/// A signed attribute that counts something. A negative one counts as 0.
fn count(op: OpView<'_>, name: &str) -> u64 {
    setting(op, name).unwrap_or(0).max(0) as u64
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

/// What an opaque value holds, unless it comes from `ub.poison`. A report calls it `what`.
fn handle<T: Clone + 'static>(value: &Value, what: &str) -> Result<T> {
    match value.as_opaque::<Fill>() {
        Some(Fill::Poison(poison)) => Err(Stop::not_defined(what, Some(*poison))),
        _ => value.opaque().cloned(),
    }
}

/// `offset` plus each index times its stride, for every element in row-major order.
fn positions(offset: i64, shape: &[usize], strides: &[i64]) -> Vec<i64> {
    let mut starts = vec![offset];
    for (&extent, &stride) in shape.iter().zip(strides) {
        let mut refined = Vec::with_capacity(starts.len() * extent);
        for start in starts {
            let steps = (0..extent as i64).map(|index| index.wrapping_mul(stride));
            refined.extend(steps.map(|step| start.wrapping_add(step)));
        }
        starts = refined;
    }
    starts
}
