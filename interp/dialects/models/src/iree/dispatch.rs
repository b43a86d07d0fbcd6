//! The dispatches of `flow`. Code generation has yet to divide them into workgroups, so each runs
//! once, over its whole tensors.

use mliri_ir::{Attr, OpId, Type};
use mliri_kit::control;
use mliri_kit::memref::allocation::allocate;
use mliri_kit::memref::buffers::deallocate;
use mliri_kit::memref::layout::lay_out;
use mliri_kit::memref::view::View;
use mliri_kit::shape::{Indices, dynamic_sizes, sizes_of};
use mliri_machine::memory::Kind;
use mliri_machine::plan::{OpView, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{MemRef, Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::buffers::buffer_type;
use super::tensors::check_sizes;

pub(super) fn register(ops: &mut Ops) {
    control::define_yield(ops, "flow.return");
    ops.add("flow.dispatch.region", |cx| {
        Flow::enter(cx.op().region(0), Values::new())
    });
    ops.define("flow.dispatch.workgroups", Dispatch::prepare, Dispatch::run);
    ops.define("flow.dispatch", Dispatch::prepare, Dispatch::run);
    for name in [
        "flow.executable",
        "flow.executable.export",
        "flow.executable_end",
    ] {
        ops.inert(name);
    }
}

/// The body gets a buffer for each tensor among the arguments, and then one for each result that
/// is not written into one of those.
struct Dispatch {
    /// The function that is its body, unless that is its region.
    function: Option<OpId>,
    arguments: Operands,
    argument_dims: Operands,
    result_dims: Operands,
    /// For each result, the position of the argument that it is written into.
    ties: Vec<Option<usize>>,
}

impl Dispatch {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let function = op.attr("entry_points").map(|entry_points| {
            let path = entry_points.as_array()?.first()?.as_symbol()?;
            Some(op.resolve(path)?.exported_function()?.id())
        });
        if function == Some(None) {
            return Err(Stop::unsupported(
                "a dispatch whose function the module lacks",
            ));
        }
        let ties = op.attr("tied_operands").and_then(Attr::as_array);
        let tie = |result: usize| usize::try_from(ties?.get(result)?.as_i64()?).ok();
        Ok(Self {
            function: function.flatten(),
            arguments: op.variadic("arguments")?,
            argument_dims: op.variadic("argument_dims")?,
            result_dims: op.variadic("result_dims")?,
            ties: (0..op.results().len()).map(tie).collect(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut arguments = self.pass_arguments(cx)?;
        let results = self.place_results(cx, &mut arguments)?;
        let function = self
            .function
            .map(|function| cx.program().module().op(function));
        let body = function.unwrap_or(cx.op()).regions().next();
        let parameters = body
            .and_then(|body| body.entry())
            .map(|entry| entry.arguments().len());
        if parameters != Some(arguments.len()) {
            let message = format!(
                "the body of the dispatch must take {} values",
                arguments.len()
            );
            return Err(Stop::invalid(message));
        }
        let buffers = arguments.clone();
        cx.then(move |cx, _| {
            let results = results.iter().map(|view| Ok(view.read(cx)?.into()));
            let results = results.collect::<Result<_>>()?;
            for buffer in buffers.iter().filter_map(|buffer| buffer.memref().ok()) {
                deallocate(cx, buffer)?;
            }
            Ok(Flow::Next(results))
        });
        match function {
            Some(function) => cx.call(function, arguments),
            None => Flow::enter(cx.op().region(0), arguments),
        }
    }

    fn pass_arguments(&self, cx: &mut OpContext<'_>) -> Result<Values> {
        let mut dims = self.argument_dims;
        let mut arguments = Values::new();
        for argument in self.arguments.iter() {
            let ty = cx.type_of(argument);
            let mut value = cx.read(argument)?;
            if ty.ranked_shape().is_some() {
                check_sizes(&value, &next_sizes(cx, ty, &mut dims)?)?;
                let buffer = new_buffer(cx, ty, &sizes_of(value.tensor()?.shape()))?;
                buffer.write(cx, value.tensor()?)?;
                value = buffer.memref().clone().into();
            }
            arguments.push(value);
        }
        Ok(arguments)
    }

    /// Where each result will lie. New buffers are added to the arguments.
    fn place_results(&self, cx: &mut OpContext<'_>, arguments: &mut Values) -> Result<Vec<View>> {
        let mut dims = self.result_dims;
        let mut views = Vec::new();
        for (result, tie) in self.ties.iter().enumerate() {
            let ty = cx.result_type(result);
            let sizes = next_sizes(cx, ty, &mut dims)?;
            if let Some(position) = tie {
                let buffer = arguments.get(*position).map(Value::memref);
                let buffer =
                    buffer.ok_or_else(|| Stop::invalid("a result is tied to no argument"))??;
                // A tied result may have another type, and so gets a layout of its own.
                let memref = MemRef {
                    allocated: buffer.allocated,
                    base: buffer.base,
                    ..lay_out(&buffer_type(ty), &sizes, &[])?
                };
                views.push(View::new(&memref.into(), &buffer_type(ty), cx.layout())?);
            } else {
                let buffer = new_buffer(cx, ty, &sizes)?;
                arguments.push(buffer.memref().clone().into());
                views.push(buffer);
            }
        }
        Ok(views)
    }
}

/// The sizes of a tensor type. It takes those that are dynamic from the front of `dims`.
fn next_sizes(cx: &OpContext<'_>, ty: &Type, dims: &mut Operands) -> Result<Indices> {
    let shape = ty.ranked_shape().unwrap_or_default();
    let (own, rest) = dims.split_at(shape.iter().filter(|size| size.is_none()).count());
    *dims = rest;
    dynamic_sizes(cx, ty, own)
}

fn new_buffer(cx: &mut OpContext<'_>, tensor: &Type, sizes: &[i64]) -> Result<View> {
    allocate(cx, &buffer_type(tensor), sizes, &[], Kind::Heap, None)
}
