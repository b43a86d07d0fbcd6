//! Kernels, their launches and calls.

use mliri_ir::{Attr, Op, OpId};
use mliri_kit::control::define_return;
use mliri_kit::grid::define_coordinate;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::plan::OpView;
use mliri_machine::program::Signature;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Coordinate, Launch, Start};
use mliri_machine::value::Values;
use mliri_machine::{OpContext, Step};

use super::descriptors::describe_arguments;
use super::divisibility;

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
    divisibility::check_arguments(function, &arguments).map_err(|stop| stop.at(function.id()))?;
    describe_arguments(function, &mut arguments)?;
    cx.call_plainly(function, arguments, Vec::new())
}
