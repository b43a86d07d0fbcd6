//! The part of the `shape` dialect that programs in StableHLO use.
//!
//! A shape is a tensor of indices, and a size is an `index`, whichever types the op gives them. The
//! dialect's error values do not exist here: an op that would make one is undefined instead, and a
//! constraint that does not hold is a trap, as it is once it has been lowered.

use mliri_kit::control;
use mliri_kit::regroup::dimension;
use mliri_kit::shape::{Indices, check_shape, shape_of, show_shape, sizes_of};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use crate::tensors::moving::broadcast_sizes;

pub fn register(ops: &mut Ops) {
    ops.constant("shape.const_shape", |op, program| {
        let shape = op
            .attr("shape")
            .and_then(|shape| Some((shape, shape.ty()?)));
        let (shape, ty) = shape.ok_or_else(|| Stop::invalid("the shape has no type"))?;
        Value::from_attr(shape, ty, op.module(), program.layout())
    });
    ops.define_on("shape.shape_of", ["arg"], |[arg], cx| {
        give_shape(cx, &sizes(&cx.read(arg)?)?)
    });
    ops.define_on("shape.dim", ["value", "dim"], |[value, axis], cx| {
        Flow::result(dimension(&sizes(&cx.read(value)?)?, &cx.read(axis)?)?)
    });
    ops.define_on("shape.get_extent", ["shape", "dim"], |[shape, axis], cx| {
        Flow::result(dimension(&extents(&cx.read(shape)?)?, &cx.read(axis)?)?)
    });
    ops.define_on("shape.to_extent_tensor", ["input"], |[input], cx| {
        give_shape(cx, &extents(&cx.read(input)?)?)
    });
    ops.define_on("shape.rank", ["shape"], |[shape], cx| {
        Flow::result(Value::index(extents(&cx.read(shape)?)?.len() as i64))
    });
    ops.define_on("shape.num_elements", ["shape"], |[shape], cx| {
        let count: usize = shape_of(&extents(&cx.read(shape)?)?)?.iter().product();
        Flow::result(Value::index(count as i64))
    });
    ops.add("shape.broadcast", |cx| {
        let shapes = operand_shapes(cx)?;
        let Some(result) = broadcast(&shapes) else {
            return Err(Stop::ub(Ub::Precondition, mismatch(&shapes, "broadcast")));
        };
        give_shape(cx, &result)
    });
    register_constraints(ops);
}

fn register_constraints(ops: &mut Ops) {
    ops.add("shape.is_broadcastable", |cx| {
        Flow::result(Value::bool(broadcast(&operand_shapes(cx)?).is_some()))
    });
    ops.add("shape.shape_eq", |cx| {
        Flow::result(Value::bool(are_equal(&operand_shapes(cx)?)))
    });
    ops.add("shape.cstr_broadcastable", |cx| {
        let shapes = operand_shapes(cx)?;
        witness(broadcast(&shapes).is_some(), || {
            mismatch(&shapes, "broadcast")
        })
    });
    ops.add("shape.cstr_eq", |cx| {
        let shapes = operand_shapes(cx)?;
        witness(are_equal(&shapes), || mismatch(&shapes, "agree"))
    });
    ops.define_on("shape.cstr_require", ["pred"], |[pred], cx| {
        let message = cx.view().required("msg")?;
        witness(cx.read(pred)?.to_bool("the condition")?, || {
            format!("a constraint failed: {message}")
        })
    });
    ops.add("shape.const_witness", |cx| {
        let is_passing = cx.view().required("passing")?.as_bool() == Some(true);
        witness(is_passing, || "a constraint is known to fail".into())
    });
    // The run has got this far, so every witness passes.
    ops.add("shape.assuming_all", |_| witness(true, String::new));
    ops.add("shape.assuming", |cx| {
        Flow::enter(cx.op().region(0), Values::new())
    })
    .regions_run_once();
    control::define_yield(ops, "shape.assuming_yield");
}

/// Of a tensor or a memref.
fn sizes(value: &Value) -> Result<Indices> {
    match value {
        Value::MemRef(memref) => Ok(memref.sizes.clone()),
        _ => Ok(sizes_of(value.tensor()?.shape())),
    }
}

fn extents(shape: &Value) -> Result<Indices> {
    let extents = shape.tensor()?.spread_out()?;
    extents.iter().map(|size| size.to_i64("the size")).collect()
}

fn operand_shapes(cx: &mut OpContext<'_>) -> Result<Vec<Indices>> {
    cx.consume_all()?.iter().map(extents).collect()
}

fn give_shape(cx: &OpContext<'_>, sizes: &[i64]) -> Step {
    check_shape(cx.result_type(0), &[sizes.len() as i64])?;
    let extents: Vec<_> = sizes.iter().copied().map(Value::index).collect();
    Flow::result(Tensor::from_values(&extents)?)
}

fn broadcast(shapes: &[Indices]) -> Option<Indices> {
    let widen = |all: Indices, shape: &Indices| broadcast_sizes(&all, shape);
    shapes.iter().try_fold(Indices::new(), widen)
}

fn are_equal(shapes: &[Indices]) -> bool {
    shapes.iter().all(|shape| *shape == shapes[0])
}

fn mismatch(shapes: &[Indices], verb: &str) -> String {
    let shapes: Vec<_> = shapes.iter().map(|shape| show_shape(shape)).collect();
    format!("the shapes {} do not {verb}", shapes.join(" and "))
}

fn witness(holds: bool, message: impl FnOnce() -> String) -> Step {
    if !holds {
        return Err(Stop::trap(message()));
    }
    Flow::result(Value::from_opaque(()))
}
