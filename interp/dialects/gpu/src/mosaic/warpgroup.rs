//! Who acts for the threads that run an op, and the ops that have regions.

use std::ops::Index;

use mliri_kit::control::define_yield;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::{OpDef, Ops};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Collective, Participants};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use crate::hardware::gather::Group;
use crate::hardware::{WARP_SIZE, broken, warp, wgmma};

pub(super) const THREADS: u32 = wgmma::THREADS as u32;
const PARTICIPANTS: Participants = Participants::Warps(THREADS / WARP_SIZE);

pub(super) fn register(ops: &mut Ops) {
    let values = |op: OpView<'_>| op.variadic("values");
    ops.define("mosaic_gpu.custom_primitive", values, |&values, cx| {
        enter(cx, values)
    });
    define_yield(ops, "mosaic_gpu.return");
    // Each warp runs the region, between two barriers of the warpgroup.
    ops.define("mosaic_gpu.warp_map", values, |&values, cx| {
        cx.then(|cx, _| synchronise(cx));
        cx.then(move |cx, _| enter(cx, values));
        synchronise(cx)
    });
}

fn enter(cx: &mut OpContext<'_>, arguments: Operands) -> Step {
    Flow::enter(cx.op().region(0), cx.read_each(arguments)?)
}

/// How many threads the op acts for: a warp inside `warp_map`, else a warpgroup.
pub(super) fn acting_threads(op: OpView<'_>) -> u32 {
    let mut ancestors = std::iter::successors(op.parent(), |op| op.parent());
    if ancestors.any(|op| op.name() == "mosaic_gpu.warp_map") {
        WARP_SIZE
    } else {
        THREADS
    }
}

/// Whether the running thread acts for its group of so many. It is the one that `elect.sync` picks
/// in the first warp, so that ops of other dialects find its copy groups.
pub(super) fn is_leader(cx: &mut OpContext<'_>, threads: u32) -> Result<bool> {
    Ok(cx.position()?.index % threads == warp::preferred_lane(cx))
}

/// The barrier that the lowering adds around an op.
pub(super) fn synchronise(cx: &mut OpContext<'_>) -> Step {
    cx.barrier(Collective::new("warpgroup barrier", PARTICIPANTS).uniform())
}

/// An op that a whole warpgroup must run cannot lie inside a `warp_map`.
pub(super) fn require_warpgroup(op: OpView<'_>) -> Result<()> {
    if acting_threads(op) == THREADS {
        return Ok(());
    }
    Err(Stop::unsupported(format!(
        "`{}` inside `mosaic_gpu.warp_map`",
        op.name()
    )))
}

/// Whether the lowering puts an op between two barriers of its warpgroup.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Barriers {
    None,
    Around,
}

/// Once the warpgroup has met, one thread does `act` with what all have brought. Each goes on after
/// that, with `then`.
pub(super) fn gathered<R: Send + Sync + 'static>(
    cx: &mut OpContext<'_>,
    barriers: Barriers,
    contribution: Values,
    act: impl FnOnce(&mut OpContext<'_>, &[&Values]) -> Result<R> + Clone + Send + Sync + 'static,
    then: fn(&mut OpContext<'_>, &R) -> Step,
) -> Step {
    const GROUP: Group = Group::warpgroup("warpgroup op");
    if barriers == Barriers::None {
        return GROUP.gather(cx, contribution, act, move |cx, result, _| then(cx, result));
    }
    let act_and_release = move |cx: &mut OpContext<'_>, all: &[&Values]| {
        let result = act(cx, all)?;
        Ok((result, cx.release()))
    };
    GROUP.at_barrier().gather(
        cx,
        contribution,
        act_and_release,
        move |cx, (result, past), _| {
            cx.acquire(past);
            then(cx, result)
        },
    )
}

/// The values of an op's operands, on which the threads of the warpgroup agree.
#[derive(Clone, Copy)]
pub(super) struct Uniform<'a>(&'a [Value]);

impl Index<Operand> for Uniform<'_> {
    type Output = Value;

    fn index(&self, operand: Operand) -> &Value {
        &self.0[operand.position()]
    }
}

/// What one thread does for its warpgroup, given the op's plan.
type Action<P, R> = fn(&P, &mut OpContext<'_>, Uniform<'_>) -> Result<R>;

/// As [`gathered`], with the op's operands, on which the threads must agree.
pub(super) fn once<P: Send + Sync + 'static, R: Send + Sync + 'static>(
    cx: &mut OpContext<'_>,
    barriers: Barriers,
    act: Action<P, R>,
    then: fn(&mut OpContext<'_>, &R) -> Step,
) -> Step {
    let check_and_act = move |cx: &mut OpContext<'_>, all: &[&Values]| {
        require_uniform(cx, all.iter().map(|theirs| &theirs[..]))?;
        act(cx.plan()?, cx, Uniform(all[0]))
    };
    let operands = cx.read_each(cx.view().all_operands())?;
    gathered(cx, barriers, operands, check_and_act, then)
}

/// Defines an op that acts [`once`] for its warpgroup.
pub(super) fn define_once<'o, P: Send + Sync + 'static, R: Send + Sync + 'static>(
    ops: &'o mut Ops,
    name: &str,
    barriers: Barriers,
    prepare: fn(OpView<'_>) -> Result<P>,
    act: Action<P, R>,
    then: fn(&mut OpContext<'_>, &R) -> Step,
) -> &'o mut OpDef {
    let prepare = move |op: OpView<'_>| {
        require_warpgroup(op)?;
        prepare(op)
    };
    ops.define(name, prepare, move |_, cx| once(cx, barriers, act, then))
}

/// Every thread gets the value that one has computed.
pub(super) fn share(_: &mut OpContext<'_>, value: &Value) -> Step {
    Flow::result(value.clone())
}

pub(super) fn no_result(_: &mut OpContext<'_>, (): &()) -> Step {
    Flow::done()
}

/// Vectors that differ between threads are valid, but cannot be held whole.
pub(super) fn require_uniform<'v>(
    cx: &OpContext<'_>,
    mut all: impl Iterator<Item = &'v [Value]>,
) -> Result<()> {
    // Each thread computes its own copy of a vector, so under other choices the copies may differ.
    if !cx.takes_plain_choices() {
        return Ok(());
    }
    let first = all.next().unwrap_or_default();
    let Some((thread, theirs)) = (1..).zip(all).find(|&(_, theirs)| theirs != first) else {
        return Ok(());
    };
    let message = format!(
        "threads 0 and {thread} of a warpgroup differ in what they give to `{}`",
        cx.op().name()
    );
    let mut pairs = first.iter().zip(theirs);
    if pairs.all(|(one, other)| one == other || one.tensor().is_ok()) {
        Err(Stop::unsupported(message))
    } else {
        Err(broken(message))
    }
}
