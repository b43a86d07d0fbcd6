//! The vector dialect. `docs/dialects.md` lists what it does where the op documentation is silent.

mod base;
mod combining;
mod decode;
mod indexed;
mod lanes;
mod masking;
mod masks;
mod memory;
mod print;
mod products;
mod rearrange;
mod reductions;
mod terms;
mod trace;
mod transfer;
mod type_cast;
mod window;

use mliri_ir::Attr;
use mliri_kit::bitcast::define_bitcast;
use mliri_kit::float::define_fma;
use mliri_kit::shape::Indices;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Shape, static_shape};

pub fn register(ops: &mut Ops) {
    define_bitcast(ops, "vector.bitcast");
    define_fma(ops, "vector.fma");
    indexed::register(ops);
    lanes::register(ops);
    masking::register(ops);
    masks::register(ops);
    memory::register(ops);
    print::register(ops);
    products::register(ops);
    rearrange::register(ops);
    reductions::register(ops);
    transfer::register(ops);
    type_cast::register(ops);
    decode::register(ops);
    trace::register(ops);
    ops.keep_no_operands_except(&[]);
}

/// The plan of an op that needs only its `source` and the shape of its result.
struct SourceAndShape {
    source: Operand,
    shape: Shape,
}

impl SourceAndShape {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            shape: result_shape(op)?,
        })
    }
}

/// The extents of the first result, with vscale applied.
fn result_shape(op: OpView<'_>) -> Result<Shape> {
    let ty = op.result_type()?;
    let shape = static_shape(ty, op.layout()).unwrap_or_default();
    let multiply = |count: i64, &extent: &usize| count.checked_mul(extent.try_into().ok()?);
    if shape.iter().try_fold(1, multiply).is_none() {
        return Err(Stop::limit(format!("{ty} has more than 2^63 elements")));
    }
    Ok(shape)
}

/// An attribute that is an array of integers, dense or not.
fn integers(op: OpView<'_>, name: &str) -> Result<Indices> {
    let attribute = op.required(name)?;
    if let Some(values) = attribute.as_dense_array() {
        return Ok(values.into());
    }
    let elements = attribute.as_array().unwrap_or_default();
    Ok(elements.iter().filter_map(Attr::as_i64).collect())
}

fn integer(op: OpView<'_>, name: &str) -> Result<i64> {
    Ok(op.required(name)?.as_i64().unwrap_or(0))
}

/// The `alignment` that an access promises.
fn alignment(op: OpView<'_>) -> Option<u64> {
    op.attr("alignment").and_then(Attr::as_u64)
}
