//! Ops that ask for the shape of a tensor, or give its elements another.

use mliri_kit::regroup::{self, Expansion, Reassociation};
use mliri_kit::shape::{check_shape, shape_of};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

use super::tensor_sizes;

pub(super) fn register(ops: &mut Ops) {
    ops.define_on("tensor.dim", ["source", "index"], |[source, index], cx| {
        let sizes = tensor_sizes(cx, source)?;
        Flow::result(regroup::dimension(&sizes, &cx.read(index)?)?)
    });
    ops.define_on("tensor.rank", ["tensor"], |[tensor], cx| {
        Flow::result(Value::index(tensor_sizes(cx, tensor)?.len() as i64))
    });
    ops.define_on("tensor.cast", ["source"], cast);
    ops.define_on("tensor.bitcast", ["source"], cast);
    ops.define("tensor.collapse_shape", Collapse::prepare, Collapse::run);
    ops.define("tensor.expand_shape", Expand::prepare, Expand::run);
    ops.define_on("tensor.reshape", ["source", "shape"], reshape);
}

/// The same bits, whose shape the result type must admit.
fn cast([source]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    check_shape(cx.result_type(0), &tensor_sizes(cx, source)?)?;
    Flow::result(cx.consume(source)?)
}

/// Each group of the source's dimensions becomes one.
struct Collapse {
    source: Operand,
    reassociation: Reassociation,
}

impl Collapse {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("src")?,
            reassociation: Reassociation::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source_sizes = tensor_sizes(cx, self.source)?;
        let sizes = self
            .reassociation
            .collapsed_sizes(&source_sizes, cx.result_type(0))?;
        with_sizes(cx, self.source, &sizes)
    }
}

/// Each dimension of the source becomes a group.
struct Expand {
    source: Operand,
    expansion: Expansion,
}

impl Expand {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("src")?,
            expansion: Expansion::prepare(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source_sizes = tensor_sizes(cx, self.source)?;
        let sizes = self.expansion.expanded_sizes(cx, &source_sizes)?;
        with_sizes(cx, self.source, &sizes)
    }
}

/// The elements of `shape` are the sizes of the result.
fn reshape([source, shape]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let source_sizes = tensor_sizes(cx, source)?;
    let sizes =
        regroup::reshaped_sizes(&source_sizes, cx.read(shape)?.tensor()?, cx.result_type(0))?;
    with_sizes(cx, source, &sizes)
}

/// The result has the elements of the source, in the same order.
fn with_sizes(cx: &mut OpContext<'_>, source: Operand, sizes: &[i64]) -> Step {
    let mut tensor = cx.consume(source)?;
    tensor.tensor_mut()?.reshape(&shape_of(sizes)?)?;
    Flow::result(tensor)
}
