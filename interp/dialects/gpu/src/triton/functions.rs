//! Kernels, their launches and calls.

use std::fmt::Display;

use mliri_ir::{Attr, Op, OpId};
use mliri_kit::control::define_return;
use mliri_kit::grid::define_coordinate;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::program::Signature;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Coordinate, Launch, Start};
use mliri_machine::value::{Value, Values};
use mliri_machine::{OpContext, Step};

use super::descriptors::describe_arguments;
use super::hints::promised;

pub(super) fn register(ops: &mut Ops) {
    ops.inert("tt.func")
        .symbol(|_, _| Request::new(Kind::Code, 0, 16))
        .invoke(invoke)
        .shapes_launch(of_programs);
    ops.define("tt.call", callee, |&callee, cx| {
        let arguments = cx.consume_all()?;
        cx.call(cx.program().module().op(callee), arguments)
    });
    define_return(ops, "tt.return");
    let axis = |op: Op<'_>| Some(op.attr("axis")?.as_i64()? as usize);
    define_coordinate(ops, "tt.get_program_id", Coordinate::Block, axis);
    define_coordinate(ops, "tt.get_num_programs", Coordinate::GridSize, axis);
}

fn callee(op: OpView<'_>) -> Result<OpId> {
    let callee = op.resolve_attr("callee");
    callee
        .map(Op::id)
        .ok_or_else(|| Stop::invalid("the function is not defined"))
}

/// One program stands for a whole cluster of blocks.
fn of_programs(_: Op<'_>, launch: Launch) -> Launch {
    let programs = |axis: usize| launch.grid[axis].div_ceil(launch.cluster[axis].max(1));
    Launch::new(std::array::from_fn(programs), [1; 3])
}

/// A lowered kernel gets the sizes that its module states, where the launch gives none.
pub(crate) fn with_declared_sizes(kernel: Op<'_>, mut launch: Launch) -> Launch {
    let Some(module) = kernel
        .parent()
        .filter(|module| module.has_attr("ttg.num-warps"))
    else {
        return launch;
    };
    if launch.block == [1; 3] {
        let required = kernel
            .attr("nvvm.reqntid")
            .and_then(Attr::as_dense_array)
            .unwrap_or_default();
        for (size, &required) in launch.block.iter_mut().zip(required) {
            *size = required as u32;
        }
    }
    let blocks = module
        .attr("ttg.num-ctas")
        .and_then(Attr::as_u64)
        .unwrap_or(1) as u32;
    if launch.cluster == [1; 3] && blocks > 1 {
        launch.grid[0] = launch.grid[0].saturating_mul(blocks);
        launch.cluster[0] = blocks;
    }
    if launch.shared_bytes == 0 {
        launch.shared_bytes = module
            .attr("ttg.shared")
            .and_then(Attr::as_u64)
            .unwrap_or(0);
    }
    launch
}

/// A kernel that is called with no launch is a grid of one program.
fn invoke<'p>(cx: &mut OpContext<'p>, function: Op<'p>, mut arguments: Values) -> Step {
    let has_results =
        || Signature::of(function).is_some_and(|signature| !signature.results.is_empty());
    if !cx.is_on_grid() && cx.op().name() != "tt.call" && !has_results() {
        return cx.launch(Launch::default(), Start::function(function.id(), arguments));
    }
    check_divisibility(function, &arguments).map_err(|stop| stop.at(function.id()))?;
    describe_arguments(function, &mut arguments)?;
    cx.call_plainly(function, arguments, Vec::new())
}

/// The compiler widens accesses and drops masks on the strength of a `tt.divisibility`.
fn check_promise(value: &Value, divisor: Option<i64>, what: impl Display) -> Result<()> {
    let value = match value {
        Value::Pointer(pointer) if pointer.is_defined() => Some(pointer.address() as i64),
        Value::Number(number) => number.to_i64(),
        Value::Tensor(lanes) if !lanes.is_empty() => {
            return check_promise(&lanes.get(0), divisor, what);
        }
        _ => None,
    };
    match (value, divisor) {
        (Some(value), Some(divisor @ 1..)) if value % divisor != 0 => Err(Stop::ub(
            Ub::Attribute,
            format!("{what} is {value}, but `tt.divisibility` promises a multiple of {divisor}"),
        )),
        _ => Ok(()),
    }
}

fn check_divisibility(function: Op<'_>, arguments: &[Value]) -> Result<()> {
    let attributes = function
        .attr("arg_attrs")
        .and_then(Attr::as_array)
        .unwrap_or_default();
    for (index, (attributes, argument)) in attributes.iter().zip(arguments).enumerate() {
        let divisor = attributes.get("tt.divisibility").and_then(Attr::as_i64);
        check_promise(argument, divisor, format_args!("argument {index}"))?;
    }
    Ok(())
}

/// An operand which must keep the promise that `tl.multiple_of` left on the op
/// that made it.
pub(super) struct PromisedOperand {
    pub operand: Operand,
    /// The op that has the promise, and the divisor.
    promise: Option<(OpId, i64)>,
}

impl PromisedOperand {
    pub fn prepare(op: OpView<'_>, name: &str) -> Result<Self> {
        let operand = op.named(name)?;
        let maker = op.value_of(operand).defining_op();
        let promise = maker.and_then(|maker| Some((maker.id(), promised_divisor(maker)?)));
        Ok(Self { operand, promise })
    }

    pub fn read(&self, cx: &OpContext<'_>) -> Result<Value> {
        let value = cx.read(self.operand)?;
        if let Some((maker, divisor)) = self.promise {
            check_promise(&value, Some(divisor), "the result").map_err(|stop| stop.at(maker))?;
        }
        Ok(value)
    }
}

/// What `tt.divisibility` promises of the first lane of an op's only result, which starts a
/// contiguous group along every axis.
fn promised_divisor(op: Op<'_>) -> Option<i64> {
    promised(op, "tt.divisibility")?.into_iter().min()
}
