//! The intrinsics of LangRef, reached as an `llvm.intr.…` op, through `llvm.call_intrinsic`, or by
//! a call of a function whose name starts with `llvm.`.
//!
//! On every route the arguments are the first operands of the running op. [`Call`] hides the other
//! differences, so that one plan and one general function serve all three.

mod call;
mod constrained;
mod environment;
mod float;
mod hints;
mod integer;
mod lane_masks;
mod mask;
mod masked;
mod matrix;
mod places;
mod pointers;
mod predicated;
mod reductions;
mod searches;
mod shuffles;
mod signature;
mod table;

use mliri_ir::Type;
use mliri_kit::lanewise;
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Pointer, Shape, Tensor, Value, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Env, Number};

pub(crate) use call::Call;
pub(crate) use table::{call_declared, call_only, decode_named, with_op};

pub(super) fn register(ops: &mut Ops) {
    constrained::register(ops);
    environment::register(ops);
    float::register(ops);
    hints::register(ops);
    integer::register(ops);
    lane_masks::register(ops);
    masked::register(ops);
    matrix::register(ops);
    pointers::register(ops);
    predicated::register(ops);
    reductions::register(ops);
    searches::register(ops);
    shuffles::register(ops);
    table::register(ops);
}

/// Ends an intrinsic that has several results, which are the fields of one struct.
fn give_struct(fields: impl Into<Vec<Value>>) -> Step {
    Flow::result(Value::from_fields(fields.into()))
}

/// The types of the two results of such an intrinsic.
fn result_pair<'p>(call: &Call<'p>) -> Result<[&'p Type; 2]> {
    match call.result_type()?.fields() {
        Some([first, second]) => Ok([first, second]),
        _ => Err(Stop::invalid("the result must be a struct of two fields")),
    }
}

fn result_shape(cx: &OpContext<'_>) -> Shape {
    static_shape(cx.result_type(0), cx.layout()).unwrap_or_default()
}

/// Ends an intrinsic whose result is a vector, with what `lane` gives for each of its positions.
fn give_lanes(
    cx: &mut OpContext<'_>,
    mut lane: impl FnMut(&mut OpContext<'_>, usize) -> Result<Value>,
) -> Step {
    Flow::result(Tensor::from_fn(&result_shape(cx), |index| lane(cx, index))?)
}

/// Ends an intrinsic whose result is `rule` of the corresponding lanes of its operands.
fn give_lanewise<const N: usize>(
    cx: &mut OpContext<'_>,
    operands: [Operand; N],
    rule: impl Fn([&Number; N], &mut Env) -> Result<Number>,
) -> Step {
    let mut values = [const { Value::Pointer(Pointer::NULL) }; N];
    for (value, operand) in values.iter_mut().zip(operands) {
        *value = cx.read(operand)?;
    }
    let result = lanewise::map_numbers(values.each_ref(), |lanes| rule(lanes, &mut cx.env))?;
    Flow::result(result)
}

/// Ends an intrinsic with a result that is zero, undef or poison throughout.
fn give_filled(cx: &OpContext<'_>, fill: Fill) -> Step {
    Flow::result(Value::filled(cx.result_type(0), fill, cx.layout())?)
}

/// The result that depends in an unknown way on a value which is not well defined: poison if any
/// lane of the value is poison, and otherwise undef.
fn fill_for(value: &Value) -> Fill {
    let poison = |lane: &Value| lane.number().ok()?.as_poison();
    let found = match value {
        Value::Tensor(lanes) => lanes.iter().find_map(|lane| poison(&lane)),
        scalar => poison(scalar),
    };
    found.map_or(Fill::Undef, Fill::Poison)
}

/// The lanes of a vector of numbers. A scalar counts as one lane.
fn read_numbers(cx: &OpContext<'_>, operand: Operand) -> Result<Vec<Number>> {
    match cx.read(operand)? {
        Value::Tensor(vector) => {
            let lanes = vector.spread_out()?;
            lanes.iter().map(|lane| lane.number().cloned()).collect()
        }
        scalar => Ok(vec![scalar.number()?.clone()]),
    }
}
