//! What the pipeliner and warp specialisation add to control flow.

use mliri_ir::Op;
use mliri_kit::control::define_yield;
use mliri_kit::lanewise::lane_width;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Start, ThreadHandle};
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use crate::attributes::setting;
use crate::hardware::proxy;
use crate::hardware::spaces::Space;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "ttg.predicate_stage",
        PredicateStage::prepare,
        PredicateStage::run,
    );
    ops.define("ttg.mask", Mask::prepare, Mask::run)
        .partial("results other than those of loads, when the predicate is false");
    ops.define(
        "ttg.warp_specialize",
        |op| op.variadic("captures"),
        specialize,
    );
    for name in ["ttg.mask.return", "ttg.warp_yield", "ttg.warp_return"] {
        define_yield(ops, name);
    }
    ops.add("ttng.fence_async_shared", |cx| {
        proxy::fence(cx, Space::Cluster)?;
        Flow::done()
    });
    // These order the threads of one program, which are one thread here.
    for name in [
        "ttg.barrier",
        "ttg.local_barrier",
        "ttng.cluster_arrive",
        "ttng.cluster_barrier",
        "ttng.cluster_wait",
        "ttng.fence_mbarrier_init_release_cluster",
    ] {
        ops.inert(name);
    }
    // These let one launch overlap the next, and launches run one after another here.
    ops.inert("tt.grid_dependency_wait");
    ops.inert("tt.grid_dependency_launch_dependents");
}

/// Whether the iteration that this stage works ahead on exists:
/// `iv < ub - (maxStage - stage) * step`.
struct PredicateStage {
    bounds: [Operand; 3],
    stages_ahead: i64,
    width: u32,
}

impl PredicateStage {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let bounds @ [counter, ..] = op.all_named(["iv", "ub", "step"])?;
        let stage = |name| setting(op, name).unwrap_or(0);
        Ok(Self {
            bounds,
            stages_ahead: stage("maxStage") - stage("stage"),
            width: lane_width(op.type_of(counter))?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let [counter, end, step] = self.bounds;
        let number = |bound| cx.read(bound)?.to_i64("a bound of the loop");
        let limit = number(end)?.wrapping_sub(self.stages_ahead.wrapping_mul(number(step)?));
        let wrapped_limit = Number::from_i64(self.width, limit).to_i64();
        Flow::result(Value::bool(Some(number(counter)?) < wrapped_limit))
    }
}

/// `ttg.mask` runs its region if the predicate is true. Otherwise a load gives undefined lanes.
struct Mask {
    predicate: Operand,
    only_loads_have_results: bool,
}

impl Mask {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let mut body = op.region(0).entry().into_iter().flat_map(|body| body.ops());
        Ok(Self {
            predicate: op.named("pred")?,
            only_loads_have_results: body
                .all(|op| op.name().contains("load") || op.results().len() == 0),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if cx.read(self.predicate)?.to_bool("the predicate")? {
            return Flow::enter(cx.op().region(0), Values::new());
        }
        if !self.only_loads_have_results {
            return Err(Stop::unsupported(
                "a `ttg.mask` that is off, around anything but a load or an effect",
            ));
        }
        let types = cx.op().results().map(|result| result.ty());
        let undefined = types.map(|ty| Value::filled(ty, Fill::Undef, cx.layout()));
        Ok(Flow::Next(undefined.collect::<Result<_>>()?))
    }
}

/// The default region of a `ttg.warp_specialize` counts as a partition.
pub(super) fn is_in_partition(op: Op<'_>) -> bool {
    let mut ancestors = std::iter::successors(op.parent(), |op| op.parent());
    ancestors.any(|op| op.name() == "ttg.warp_specialize")
}

/// Each partition is a thread of its own, which the op waits for after its default region.
fn specialize(&captures: &Operands, cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let mut threads = Vec::new();
    for partition in op.warp_partitions() {
        let region = partition.id();
        let captures = cx.read_each(captures)?;
        let start = Start::here(cx, move |_| {
            Ok(Flow::Enter {
                region,
                arguments: captures.clone(),
            })
        });
        threads.push(cx.spawn(start)?);
    }
    cx.then(move |cx, results| join_all(cx, threads, results));
    Flow::enter(op.region(0), Values::new())
}

/// Waits for each of the threads, and then gives the results.
fn join_all(cx: &mut OpContext<'_>, mut threads: Vec<ThreadHandle>, results: Values) -> Step {
    let Some(thread) = threads.pop() else {
        return Ok(Flow::Next(results));
    };
    cx.then(move |cx, _| join_all(cx, threads, results));
    cx.join(thread)
}
