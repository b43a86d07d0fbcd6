//! How a dispatch reads tensors from its buffers, and writes them back.

use mliri_ir::{Type, TypeKind};
use mliri_kit::memref::buffers::tensor_of;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{Indices, check_same_shape, check_shape, sizes_of};
use mliri_kit::slice_lists::SliceLists;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::MemRef;
use mliri_machine::{Flow, OpContext, Step};

use super::tensors::without_units;
use crate::tensors::moving;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "iree_tensor_ext.dispatch.tensor.load",
        Load::prepare,
        Load::run,
    );
    ops.define(
        "iree_tensor_ext.dispatch.tensor.store",
        Store::prepare,
        Store::run,
    );
    for name in [
        "flow.dispatch.tie_shape",
        "iree_tensor_ext.dispatch.workload.ordinal",
    ] {
        ops.define_on(name, ["source"], |[source], cx| {
            Flow::result(cx.read(source)?)
        });
    }
    ops.define_on(
        "iree_codegen.load_from_buffer",
        ["buffer"],
        |[buffer], cx| {
            let buffer = View::of_operand(cx, buffer)?;
            Flow::result(tensor_of(cx, &buffer, cx.result_type(0))?)
        },
    );
    ops.define_on(
        "iree_codegen.store_to_buffer",
        ["value", "buffer"],
        |[value, buffer], cx| {
            let value = cx.read(value)?;
            View::of_operand(cx, buffer)?.write(cx, value.tensor()?)?;
            Flow::done()
        },
    );
}

/// The type of a row-major buffer that has the rank and the elements of a tensor type.
pub(super) fn buffer_type(tensor: &Type) -> Type {
    Type::new(TypeKind::MemRef {
        shape: tensor.ranked_shape().map(|shape| vec![None; shape.len()]),
        element: tensor.element().unwrap_or(tensor).clone(),
        layout: None,
        space: None,
    })
}

/// A box within a dispatch tensor.
struct Part {
    buffer: Operand,
    buffer_type: Type,
    slice: SliceLists,
}

impl Part {
    fn prepare(op: OpView<'_>, buffer: &str, tensor_type: &Type) -> Result<Self> {
        Ok(Self {
            buffer: op.named(buffer)?,
            buffer_type: buffer_type(tensor_type),
            slice: SliceLists::prepare(op)?,
        })
    }

    /// Undefined behaviour unless it lies within the buffer.
    fn view(&self, cx: &OpContext<'_>) -> Result<View> {
        let whole = cx.read(self.buffer)?;
        let whole = whole.memref()?;
        let slice = self.slice.read(cx)?;
        slice.check(&whole.sizes)?;
        let place = slice.place(whole.offset, &whole.strides);
        let part = MemRef {
            offset: place.offset,
            sizes: slice.sizes,
            strides: place.strides,
            ..whole.clone()
        };
        View::new(&part.into(), &self.buffer_type, cx.layout())
    }
}

struct Load {
    part: Part,
    kept_axes: Vec<usize>,
}

impl Load {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let part = Part::prepare(op, "source", op.result_type()?)?;
        Ok(Self {
            kept_axes: part.slice.kept_axes(op.result_type()?, |_, _| true),
            part,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let view = self.part.view(cx)?;
        let sizes: Indices = self
            .kept_axes
            .iter()
            .map(|&axis| view.sizes()[axis])
            .collect();
        check_shape(cx.result_type(0), &sizes)?;
        Flow::result(moving::reshape(view.read(cx)?.into(), &sizes)?)
    }
}

struct Store {
    value: Operand,
    part: Part,
}

impl Store {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let value = op.named("value")?;
        Ok(Self {
            value,
            part: Part::prepare(op, "target", op.type_of(value))?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let view = self.part.view(cx)?;
        let value = cx.consume(self.value)?;
        let sizes = sizes_of(value.tensor()?.shape());
        check_same_shape(&without_units(&sizes), &without_units(view.sizes()))?;
        view.write(cx, moving::reshape(value, view.sizes())?.tensor()?)?;
        Flow::done()
    }
}
