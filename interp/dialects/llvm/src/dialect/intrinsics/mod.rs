//! The intrinsics of LangRef, reached as an `llvm.intr.…` op, through `llvm.call_intrinsic`, or by
//! a call of a function whose name starts with `llvm.`.
//!
//! On every route the arguments are the first operands of the running op, so one general function
//! serves them all.

mod environment;
mod float;
mod hints;
mod integer;
mod mask;
mod masked;
mod matrix;
mod memory;
mod predicated;
mod reductions;
mod shuffles;
mod signature;
mod table;

use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Shape, Tensor, Value, static_shape};
use mliri_machine::{Flow, OpContext, Step};

pub(crate) use table::{add, add_with_op, alias, call_declared};

pub(super) fn register(ops: &mut Ops) {
    environment::register(ops);
    float::register(ops);
    hints::register(ops);
    integer::register(ops);
    masked::register(ops);
    matrix::register(ops);
    memory::register(ops);
    predicated::register(ops);
    reductions::register(ops);
    shuffles::register(ops);
    table::register(ops);
}

/// The struct in which an intrinsic gives several results.
fn give_struct(fields: impl Into<Vec<Value>>) -> Step {
    Flow::result(Value::from_fields(fields.into()))
}

fn result_shape(cx: &OpContext<'_>) -> Shape {
    static_shape(cx.result_type(0), cx.layout()).unwrap_or_default()
}

/// The result vector, made lane by lane.
fn give_lanes(
    cx: &mut OpContext<'_>,
    mut lane: impl FnMut(&mut OpContext<'_>, usize) -> Result<Value>,
) -> Step {
    Flow::result(Tensor::from_fn(&result_shape(cx), |index| lane(cx, index))?)
}

fn fill_result(cx: &OpContext<'_>, fill: Fill) -> Step {
    Flow::result(Value::filled(cx.result_type(0), fill, cx.layout())?)
}

/// What a result is that depends in an unknown way on `value`, which is not defined.
fn fill_for(value: &Value) -> Fill {
    let poison = |lane: &Value| lane.number().ok()?.as_poison();
    let found = match value {
        Value::Tensor(lanes) => lanes.iter().find_map(|lane| poison(&lane)),
        scalar => poison(scalar),
    };
    found.map_or(Fill::Undef, Fill::Poison)
}
