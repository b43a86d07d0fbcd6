//! Making tensors of given elements, and taking out or putting in one element.

use mliri_kit::shape::{dynamic_sizes, index_operands, position_in, shape_of};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Shape, Tensor, static_shape};
use mliri_machine::{Flow, OpContext, Step};

use super::uninitialised;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "tensor.empty",
        |op| op.variadic("sizes"),
        |&sizes, cx| Flow::result(uninitialised(cx, sizes)?),
    );
    ops.define("tensor.splat", Splat::prepare, Splat::run);
    ops.define(
        "tensor.from_elements",
        FromElements::prepare,
        FromElements::run,
    );
    ops.define("tensor.extract", Extract::prepare, Extract::run);
    ops.define("tensor.insert", Insert::prepare, Insert::run);
}

/// Every element of the result is the input.
struct Splat {
    input: Operand,
    sizes: Operands,
}

impl Splat {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            input: op.named("input")?,
            sizes: op.variadic("sizes")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let shape = shape_of(&dynamic_sizes(cx, cx.result_type(0), self.sizes)?)?;
        Flow::result(Tensor::splat(&shape, cx.read(self.input)?))
    }
}

/// The operands are the elements of a tensor or vector, in row-major order.
pub(crate) struct FromElements {
    pub elements: Vec<Operand>,
    pub shape: Shape,
}

impl FromElements {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            elements: op.variadic("elements")?.iter().collect(),
            shape: static_shape(op.result_type()?, op.layout()).unwrap_or_default(),
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        Flow::result(Tensor::from_fn(&self.shape, |position| {
            cx.read(self.elements[position])
        })?)
    }
}

/// The element at the indices, which must be in bounds.
pub(super) struct Extract {
    pub tensor: Operand,
    pub indices: Operands,
}

impl Extract {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            tensor: op.named("tensor")?,
            indices: op.variadic("indices")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = cx.read(self.tensor)?;
        let source = source.tensor()?;
        let indices = index_operands(cx, self.indices, "the index")?;
        Flow::result(source.get(position_in(source.shape(), &indices)?))
    }
}

/// The destination, with the scalar at the indices, which must be in bounds.
pub(super) struct Insert {
    pub scalar: Operand,
    pub dest: Operand,
    pub indices: Operands,
}

impl Insert {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            scalar: op.named("scalar")?,
            dest: op.named("dest")?,
            indices: op.variadic("indices")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let indices = index_operands(cx, self.indices, "the index")?;
        let position = position_in(cx.read(self.dest)?.tensor()?.shape(), &indices)?;
        let scalar = cx.read(self.scalar)?;
        let mut result = cx.consume(self.dest)?;
        result.tensor_mut()?.set(position, scalar)?;
        Flow::result(result)
    }
}
