//! The ops of `flow` and its neighbours on whole tensors.

use mliri_ir::{Type, TypeKind};
use mliri_kit::bitcast::bitcast;
use mliri_kit::regroup::dimension;
use mliri_kit::shape::{
    Indices, check_same_shape, dynamic_sizes, element_type, index_operands, position_in, shape_of,
    show_shape, sizes_of,
};
use mliri_kit::slice::Slice;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};

use crate::tensors::{constant, moving};

/// They give their operand back. They tell the compiler where it lives, or what it may not move.
const IDENTITIES: [&str; 7] = [
    "flow.tensor.tie_shape",
    "flow.tensor.clone",
    "flow.tensor.barrier",
    "flow.tensor.transfer",
    "hal.tensor.export",
    "iree_tensor_ext.compute_barrier.start",
    "iree_tensor_ext.compute_barrier.end",
];

pub(super) fn register(ops: &mut Ops) {
    for name in IDENTITIES {
        ops.define(name, WithSizes::source, |source, cx| {
            Flow::result(source.take(cx)?)
        });
    }
    ops.define("hal.tensor.import", Import::prepare, Import::run);
    ops.define_on("hal.buffer_view.dim", ["source"], |[source], cx| {
        let sizes = sizes_of(cx.read(source)?.tensor()?.shape());
        let axis = cx.view().required("index")?.as_i64().unwrap_or(-1);
        Flow::result(dimension(&sizes, &Value::index(axis))?)
    });
    ops.constant("flow.tensor.constant", |op, program| {
        constant(op, "value", program)
    });
    for name in ["flow.tensor.empty", "flow.tensor.alloca"] {
        ops.define(name, result_dims, |&dims, cx| {
            let undef = Value::filled(element_type(cx.result_type(0))?, Fill::Undef, cx.layout())?;
            splat(cx, dims, undef)
        });
    }
    ops.define(
        "flow.tensor.splat",
        |op| Ok((op.named("value")?, result_dims(op)?)),
        |&(value, dims), cx| splat(cx, dims, cx.read(value)?),
    );
    for name in [
        "flow.tensor.reshape",
        "flow.tensor.bitcast",
        "iree_tensor_ext.bitcast",
    ] {
        ops.define(name, Reinterpret::prepare, Reinterpret::run);
    }
    ops.define(
        "flow.tensor.load",
        |op| Ok((WithSizes::source(op)?, op.variadic("indices")?)),
        |&(source, indices), cx| {
            let indices = index_operands(cx, indices, "the index")?;
            let source = source.take(cx)?;
            let source = source.tensor()?;
            Flow::result(source.get(position_in(source.shape(), &indices)?))
        },
    );
    ops.define("flow.tensor.store", Store::prepare, Store::run);
    ops.define("flow.tensor.slice", Extract::prepare, Extract::run);
    ops.define("flow.tensor.update", Update::prepare, Update::run);
}

/// A tensor, and the operands that say what its dynamic sizes are.
#[derive(Clone, Copy)]
struct WithSizes {
    tensor: Operand,
    dims: Operands,
}

impl WithSizes {
    fn named(op: OpView<'_>, name: &str) -> Result<Self> {
        Ok(Self {
            tensor: op.named(name)?,
            dims: op.variadic(&format!("{name}_dims"))?,
        })
    }

    fn source(op: OpView<'_>) -> Result<Self> {
        Self::named(op, "source")
    }

    /// Undefined behaviour unless it has those sizes.
    fn take(self, cx: &mut OpContext<'_>) -> Result<Value> {
        let stated = dynamic_sizes(cx, cx.type_of(self.tensor), self.dims)?;
        let value = cx.consume(self.tensor)?;
        check_sizes(&value, &stated)?;
        Ok(value)
    }
}

pub(super) fn check_sizes(tensor: &Value, stated: &[i64]) -> Result<()> {
    let sizes = sizes_of(tensor.tensor()?.shape());
    if sizes[..] == *stated {
        return Ok(());
    }
    let [sizes, stated] = [&sizes[..], stated].map(show_shape);
    let message = format!("a tensor of the shape {sizes} is said to have the shape {stated}");
    Err(Stop::ub(Ub::Precondition, message))
}

fn result_dims(op: OpView<'_>) -> Result<Operands> {
    op.variadic("result_dims")
}

fn result_sizes(cx: &OpContext<'_>, dims: Operands) -> Result<Indices> {
    dynamic_sizes(cx, cx.result_type(0), dims)
}

fn splat(cx: &OpContext<'_>, dims: Operands, element: Value) -> Step {
    Flow::result(Tensor::splat(&shape_of(&result_sizes(cx, dims)?)?, element))
}

struct Import {
    source: Operand,
    dims: Operands,
}

impl Import {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let source = op.named("source")?;
        if !op.type_of(source).is_dialect("hal.buffer_view")
            || op.optional("byte_offset")?.is_some()
        {
            return Err(Stop::unsupported(
                "an import of anything but a whole buffer view",
            ));
        }
        Ok(Self {
            source,
            dims: result_dims(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let tensor = cx.read(self.source)?;
        check_sizes(&tensor, &result_sizes(cx, self.dims)?)?;
        Flow::result(tensor)
    }
}

/// The same bits in the same order, under another shape and perhaps another element type.
struct Reinterpret {
    source: WithSizes,
    dims: Operands,
}

impl Reinterpret {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: WithSizes::source(op)?,
            dims: result_dims(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let sizes = result_sizes(cx, self.dims)?;
        let from = cx.type_of(self.source.tensor).lane();
        let to = cx.result_type(0).lane();
        let mut value = self.source.take(cx)?;
        let count = value.tensor()?.len();
        let new_count: usize = shape_of(&sizes)?.iter().product();
        let widths = match (from.bit_width(), to.bit_width()) {
            _ if from == to => [1, 1],
            (Some(from), Some(to)) => [from, to].map(u128::from),
            _ => return Err(Stop::unsupported(format!("a bitcast from {from} to {to}"))),
        };
        if count as u128 * widths[0] != new_count as u128 * widths[1] {
            let sizes = show_shape(&sizes);
            let message = format!("{count} elements of type {from} do not fill the shape {sizes}");
            return Err(Stop::ub(Ub::Precondition, message));
        }
        if widths[0] != widths[1] {
            value = bitcast(
                value,
                &row_of(from, count),
                &row_of(to, new_count),
                cx.layout(),
            )?;
        }
        Flow::result(moving::reshape(value, &sizes)?)
    }
}

fn row_of(element: &Type, count: usize) -> Type {
    Type::new(TypeKind::Tensor {
        shape: Some(vec![Some(count as i64)]),
        element: element.clone(),
        encoding: None,
    })
}

struct Store {
    value: Operand,
    target: WithSizes,
    indices: Operands,
}

impl Store {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            value: op.named("value")?,
            target: WithSizes::named(op, "target")?,
            indices: op.variadic("indices")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let indices = index_operands(cx, self.indices, "the index")?;
        let value = cx.read(self.value)?;
        let mut target = self.target.take(cx)?;
        let position = position_in(target.tensor()?.shape(), &indices)?;
        target.tensor_mut()?.set(position, value)?;
        Flow::result(target)
    }
}

struct Extract {
    source: WithSizes,
    starts: Operands,
    lengths: Operands,
    dims: Operands,
}

impl Extract {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: WithSizes::source(op)?,
            starts: op.variadic("starts")?,
            lengths: op.variadic("lengths")?,
            dims: result_dims(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let starts = index_operands(cx, self.starts, "the start")?;
        let lengths = index_operands(cx, self.lengths, "the length")?;
        let sizes = result_sizes(cx, self.dims)?;
        check_same_shape(&without_units(&lengths), &without_units(&sizes))?;
        let part = Slice::dense(starts, lengths).extract(self.source.take(cx)?.tensor()?)?;
        Flow::result(moving::reshape(part.into(), &sizes)?)
    }
}

/// The sizes other than 1, which a slice may leave out.
pub(super) fn without_units(sizes: &[i64]) -> Indices {
    sizes.iter().copied().filter(|&size| size != 1).collect()
}

struct Update {
    target: WithSizes,
    update: WithSizes,
    starts: Operands,
}

impl Update {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            target: WithSizes::named(op, "target")?,
            update: WithSizes::named(op, "update")?,
            starts: op.variadic("starts")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let starts = index_operands(cx, self.starts, "the start")?;
        let update = self.update.take(cx)?;
        let update = update.tensor()?;
        let mut target = self.target.take(cx)?;
        Slice::dense(starts, sizes_of(update.shape())).insert(update, target.tensor_mut()?)?;
        Flow::result(target)
    }
}
