//! What the pipeliner and warp specialisation add to control flow.

use mliri_kit::control::define_yield;
use mliri_kit::lanewise::lane_width;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Start, ThreadHandle};
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use crate::operands::setting;

pub(super) fn register(ops: &mut Ops) {
    ops.add("ttg.predicate_stage", is_stage_due);
    ops.add("ttg.mask", |cx| {
        if cx.operand(0)?.to_bool("the predicate")? {
            return Flow::enter(cx.op().region(0), Values::new());
        }
        if cx
            .op()
            .region(0)
            .entry()
            .into_iter()
            .flat_map(|body| body.ops())
            .any(|op| !op.name().contains("load") && op.results().len() > 0)
        {
            return Err(Stop::unsupported(
                "a `ttg.mask` that is off, around anything but a load or an effect",
            ));
        }
        let undef =
            |result: mliri_ir::Value<'_>| Value::filled(result.ty(), Fill::Undef, cx.layout());
        cx.op()
            .results()
            .map(undef)
            .collect::<Result<_>>()
            .map(Flow::Next)
    })
    .partial("results other than those of loads, when the predicate is false");
    ops.add("ttg.warp_specialize", specialize);
    for name in ["ttg.mask.return", "ttg.warp_yield", "ttg.warp_return"] {
        define_yield(ops, name);
    }
    // These order the threads of one program, which are one thread here.
    for name in [
        "ttg.local_barrier",
        "ttng.cluster_arrive",
        "ttng.cluster_wait",
        "ttng.fence_async_shared",
    ] {
        ops.inert(name);
    }
}

/// Whether the iteration that this stage works ahead on exists:
/// `iv < ub - (maxStage - stage) * step`.
fn is_stage_due(cx: &mut OpContext<'_>) -> Step {
    let number = |index| cx.operand(index)?.to_i64("a bound of the loop");
    let ahead = setting(cx.op(), "maxStage").unwrap_or(0) - setting(cx.op(), "stage").unwrap_or(0);
    let limit = number(1)?.wrapping_sub(ahead.wrapping_mul(number(2)?));
    let limit = Number::from_i64(lane_width(cx.operand_type(0))?, limit);
    Flow::result(Value::bool(Some(number(0)?) < limit.to_i64()))
}

/// Each partition is a thread of its own, which the op waits for after its default region.
fn specialize(cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let captures = cx.operands(0..cx.op().operand_ids().len())?;
    let spawn = |partition: mliri_ir::Region<'_>| {
        let region = partition.id();
        let arguments = captures.clone();
        cx.spawn(Start::here(cx, move |_| {
            Ok(Flow::Enter {
                region,
                arguments: arguments.clone(),
            })
        }))
    };
    let threads = op
        .warp_partitions()
        .into_iter()
        .map(spawn)
        .collect::<Result<_>>()?;
    cx.then(move |cx, results| join_all(cx, threads, results));
    Flow::enter(op.region(0), Values::new())
}

fn join_all(cx: &mut OpContext<'_>, mut threads: Vec<ThreadHandle>, results: Values) -> Step {
    let Some(thread) = threads.pop() else {
        return Ok(Flow::Next(results));
    };
    cx.then(move |cx, _| join_all(cx, threads, results));
    cx.join(thread)
}
