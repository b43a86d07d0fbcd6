//! Kernels, their launches and calls.

use std::fmt::Display;

use mliri_ir::{Attr, AttrKind, Op};
use mliri_kit::control::define_return;
use mliri_kit::grid::define_coordinate;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::program::Signature;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Coordinate, Launch, Start};
use mliri_machine::value::{Value, Values};
use mliri_machine::{OpContext, Step};

use super::windows::describe_arguments;
use crate::operands::setting;

pub(super) fn register(ops: &mut Ops) {
    ops.inert("tt.func")
        .symbol(|_, _| Request::new(Kind::Code, 0, 16))
        .invoke(invoke)
        .shapes_launch(of_programs);
    ops.add("tt.call", |cx| {
        let undefined = || Stop::invalid("the function is not defined");
        let callee = *cx.cached(|op| Ok(op.resolve_attr("callee").ok_or_else(undefined)?.id()))?;
        let arguments = cx.take_all()?;
        cx.call(cx.program().module().op(callee), arguments)
    });
    define_return(ops, "tt.return");
    let axis = |op: Op<'_>| setting(op, "axis").map(|axis| axis as usize);
    define_coordinate(ops, "tt.get_program_id", Coordinate::Block, axis);
    define_coordinate(ops, "tt.get_num_programs", Coordinate::GridSize, axis);
}

/// One program stands for a whole cluster of blocks.
fn of_programs(_: Op<'_>, launch: Launch) -> Launch {
    Launch::new(
        std::array::from_fn(|axis| launch.grid[axis].div_ceil(launch.cluster[axis].max(1))),
        [1; 3],
    )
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
        launch
            .block
            .iter_mut()
            .zip(required)
            .for_each(|(size, &required)| *size = required as u32);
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
        _ => None,
    };
    let Some((value, divisor)) = value
        .zip(divisor)
        .filter(|&(value, divisor)| divisor > 0 && value % divisor != 0)
    else {
        return Ok(());
    };
    Err(Stop::ub(
        Ub::Attribute,
        format!("{what} is {value}, but `tt.divisibility` promises a multiple of {divisor}"),
    ))
}

fn check_divisibility(function: Op<'_>, arguments: &[Value]) -> Result<()> {
    let promises = function
        .attr("arg_attrs")
        .and_then(Attr::as_array)
        .unwrap_or_default();
    promises
        .iter()
        .zip(arguments)
        .enumerate()
        .try_for_each(|(index, (promise, argument))| {
            check_promise(
                argument,
                promise.get("tt.divisibility").and_then(Attr::as_i64),
                format_args!("argument {index}"),
            )
        })
}

/// An operand of the running op. If it is a scalar, it must keep the promise that `tl.multiple_of`
/// left on the op that made it.
pub(super) fn promised_operand(cx: &OpContext<'_>, index: usize) -> Result<Value> {
    let value = cx.operand(index)?;
    let maker = cx.op().operand(index).defining_op();
    if let Some(maker) = maker.filter(|maker| maker.results().len() == 1)
        && let Some(AttrKind::Dense(promise)) = maker.attr("tt.divisibility").map(Attr::kind)
    {
        let divisor = promise.bytes[..]
            .try_into()
            .ok()
            .map(|bytes| i32::from_le_bytes(bytes).into());
        check_promise(&value, divisor, "the result").map_err(|stop| stop.at(maker.id()))?;
    }
    Ok(value)
}
