//! The ops that make a tensor, or give the elements of one other places.

use mliri_ir::stablehlo::shapes;
use mliri_kit::shape::{shape_of, sizes_of};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Signedness;

use super::boundary::{self, add, axes, axis, define, define_arithmetic, extents, holds, integers};
use super::boundary::{result_sizes, scalar, tensors};
use super::conversion::convert;
use crate::tensors::{self as shared, Element, moving};

pub(super) fn register(ops: &mut Ops) {
    for name in ["stablehlo.constant", "chlo.constant"] {
        ops.constant(name, |op, program| shared::constant(op, "value", program));
    }
    let iota_axis = |op: OpView<'_>| Ok(axis(op, "iota_dimension"));
    define_arithmetic(ops, "stablehlo.iota", iota_axis, |&axis, cx, operands| {
        iota(cx, axis, &result_sizes(cx, &operands)?)
    });
    define_arithmetic(
        ops,
        "stablehlo.dynamic_iota",
        iota_axis,
        |&axis, cx, operands| iota(cx, axis, &integers(cx, &operands, 0)?),
    );
    add(ops, "stablehlo.reshape", reshape);
    add(ops, "stablehlo.dynamic_reshape", |cx, mut operands| {
        let sizes = integers(cx, &operands, 1)?;
        shape_of(&sizes)?;
        let [operand] = tensors(&operands)?;
        holds(
            cx.op(),
            shapes::reshape(&extents(operand), &shapes::known(&sizes)),
        )?;
        Flow::result(moving::reshape(operands.remove(0), &sizes)?)
    });
    add(ops, "stablehlo.broadcast", |cx, operands| {
        let sizes = result_sizes(cx, &operands)?;
        Flow::result(moving::broadcast_trailing(&operands[0], &sizes)?)
    });
    let targets = |op: OpView<'_>| Ok(axes(op, "broadcast_dimensions"));
    define(
        ops,
        "stablehlo.broadcast_in_dim",
        targets,
        |axes, cx, operands| {
            let [operand] = tensors(&operands)?;
            Flow::result(moving::broadcast(
                operand,
                axes,
                &result_sizes(cx, &operands)?,
            )?)
        },
    );
    define(
        ops,
        "stablehlo.dynamic_broadcast_in_dim",
        DynamicBroadcast::prepare,
        DynamicBroadcast::run,
    );
    let permutation = |op: OpView<'_>| Ok(axes(op, "permutation"));
    define(
        ops,
        "stablehlo.transpose",
        permutation,
        |permutation, _, operands| {
            Flow::result(moving::transpose(operands[0].tensor()?, permutation)?)
        },
    );
    define(
        ops,
        "stablehlo.reverse",
        |op| Ok(axes(op, "dimensions")),
        |axes, _, operands| Flow::result(moving::reverse(operands[0].tensor()?, axes)?),
    );
    let dimension = |op: OpView<'_>| Ok(axis(op, "dimension"));
    define(
        ops,
        "stablehlo.concatenate",
        dimension,
        |&axis, _, inputs| Flow::result(moving::concatenate(&inputs, axis)?),
    );
    define(
        ops,
        "stablehlo.get_dimension_size",
        dimension,
        |&axis, _, operands| {
            let size = operands[0].tensor()?.shape()[axis];
            Flow::result(scalar(Value::int(32, size as i64)))
        },
    );
}

/// Each element is its index along `axis`.
fn iota(cx: &mut OpContext<'_>, axis: usize, sizes: &[i64]) -> Step {
    let shape = shape_of(sizes)?;
    if shape.contains(&0) {
        return Flow::result(moving::empty(sizes)?);
    }
    let indices = Tensor::from_fn(&[shape[axis]], |index| Ok(Value::index(index as i64)))?;
    let element = boundary::element(cx.result_type(0))?;
    let line = convert(
        cx,
        &indices.into(),
        Element::Int(64, Signedness::Signed),
        element,
    )?;
    Flow::result(moving::broadcast(line.tensor()?, &[axis], sizes)?)
}

/// The type of the result may have one bounded size, which is then what the count leaves for it.
fn reshape(cx: &mut OpContext<'_>, mut operands: Values) -> Step {
    let declared = cx.result_type(0).ranked_shape().unwrap_or_default();
    let known = declared
        .iter()
        .flatten()
        .fold(1_i64, |count, &size| count.saturating_mul(size));
    let [operand] = tensors(&operands)?;
    if declared.iter().filter(|extent| extent.is_none()).count() > 1 {
        return Err(Stop::unsupported("a reshape to more than one unknown size"));
    }
    let rest = operand.len() as i64 / known.max(1);
    let sizes: Vec<_> = declared
        .iter()
        .map(|extent| extent.unwrap_or(rest))
        .collect();
    holds(
        cx.op(),
        shapes::reshape(&extents(operand), &shapes::known(&sizes)),
    )?;
    Flow::result(moving::reshape(operands.remove(0), &sizes)?)
}

struct DynamicBroadcast {
    axes: Vec<usize>,
    /// The dimensions of the operand that are promised to keep their size.
    nonexpanding: Vec<usize>,
}

impl DynamicBroadcast {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            axes: axes(op, "broadcast_dimensions"),
            nonexpanding: axes(op, "known_nonexpanding_dimensions"),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, operands: Values) -> Step {
        let [operand] = tensors(&operands)?;
        let sizes = integers(cx, &operands, 1)?;
        holds(
            cx.op(),
            shapes::broadcast(cx.op(), &extents(operand), &shapes::known(&sizes)),
        )?;
        for (axis, (size, &target)) in sizes_of(operand.shape())
            .into_iter()
            .zip(&self.axes)
            .enumerate()
        {
            if size != sizes[target] && self.nonexpanding.contains(&axis) {
                let message = format!("dimension {axis} expands, but is known not to");
                return Err(Stop::ub(Ub::Precondition, message));
            }
        }
        Flow::result(moving::broadcast(operand, &self.axes, &sizes)?)
    }
}
