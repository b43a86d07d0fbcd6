//! A function that uses the ids of a GPU, but is no kernel. In a launch each thread has results of
//! its own, and may have an argument of its own: the id of its lane.

use std::collections::BTreeMap;

use mliri_interp::{Machine, OpContext, Program, Result, Tensor, Tier, Value};
use mliri_ir::Op;

use crate::refinement::symbols::descendants;

/// The position of the parameter that gets the id of the lane.
#[derive(Clone, Default)]
pub(super) struct LaneParameter(pub Option<usize>);

/// By the block of a thread, and its number there.
#[derive(Clone, Default)]
struct ThreadResults(BTreeMap<([u32; 3], u32), Vec<Value>>);

/// The position of the parameter that a `gpu.warp_execute_on_lane_0` takes for the id of the lane.
pub(crate) fn lane_parameter(function: Op<'_>) -> Option<usize> {
    let region = descendants(function).find(|op| op.name() == "gpu.warp_execute_on_lane_0")?;
    let mut parameters = function.regions().next()?.entry()?.arguments();
    parameters.position(|parameter| parameter == region.operand(0))
}

/// The program, made to treat each thread as a call by itself. Its tier has no lockstep.
pub(crate) fn apart(program: &Program) -> Result<Program> {
    let program = program.on_tier(Tier::Stepping)?;
    let mut extensions = program.extensions.clone();
    extensions.thread_arguments = Some(pass_lane);
    extensions.thread_results = Some(keep);
    Ok(program.with_extensions(extensions))
}

fn pass_lane(cx: &mut OpContext<'_>, arguments: &mut [Value]) {
    let parameter = cx.known_state::<LaneParameter>().and_then(|it| it.0);
    if let (Some(parameter), Ok(position)) = (parameter, cx.position()) {
        arguments[parameter] = Value::int(64, position.lane().into());
    }
}

fn keep(cx: &mut OpContext<'_>, results: &[Value]) {
    if let Ok(position) = cx.position() {
        let [x, y, z] = position.block;
        let thread = ([z, y, x], position.index);
        let kept = &mut cx.state::<ThreadResults>().0;
        kept.insert(thread, results.to_vec());
    }
}

/// For each result, a tensor with an element for each thread. There are `count` results,
/// which a thread may have returned as the fields of one struct.
pub(super) fn take_results(machine: &mut Machine<'_>, count: usize) -> Result<Vec<Value>> {
    let ThreadResults(kept) = std::mem::take(machine.state());
    let mut threads: Vec<_> = kept.into_values().collect();
    for results in threads.iter_mut().filter(|it| it.len() == 1 && count > 1) {
        *results = results[0].fields()?.to_vec();
    }
    let count = threads.iter().map(Vec::len).min().unwrap_or(0);
    let of_all_threads = |position: usize| {
        let element = |thread: usize| Ok(threads[thread][position].clone());
        Ok(Tensor::from_fn(&[threads.len()], element)?.into())
    };
    (0..count).map(of_all_threads).collect()
}
