//! Who acts for the threads that run an op, and the ops that have regions.

use mliri_kit::control::define_yield;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Collective, Participants};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use crate::hardware::mma::gather;
use crate::hardware::{WARP_SIZE, warp, wgmma};

pub(super) const THREADS: u32 = wgmma::THREADS as u32;
const PARTICIPANTS: Participants = Participants::Warps(THREADS / WARP_SIZE);

pub(super) fn register(ops: &mut Ops) {
    ops.add("mosaic_gpu.custom_primitive", enter);
    define_yield(ops, "mosaic_gpu.return");
    ops.add("mosaic_gpu.warp_map", |cx| {
        cx.then(|cx, _| synchronise(cx));
        cx.then(|cx, _| enter(cx));
        synchronise(cx)
    });
}

fn enter(cx: &mut OpContext<'_>) -> Step {
    Flow::enter(cx.op().region(0), operands(cx)?)
}

fn operands(cx: &OpContext<'_>) -> Result<Values> {
    cx.operands(0..cx.op().operand_ids().len())
}

/// How many threads the running op acts for: a warp inside `warp_map`, else a warpgroup.
pub(super) fn scope(cx: &OpContext<'_>) -> Result<u32> {
    struct Scope(u32);
    let scope = cx.cached(|op| {
        let is_mapped = std::iter::successors(op.parent(), |op| op.parent())
            .any(|op| op.name() == "mosaic_gpu.warp_map");
        Ok(Scope(if is_mapped { WARP_SIZE } else { THREADS }))
    })?;
    Ok(scope.0)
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

/// Once the warpgroup has met, one thread does `act` with what all have brought. Each goes on after
/// that.
pub(super) fn gathered<R: Send + Sync + 'static>(
    cx: &mut OpContext<'_>,
    contribution: Values,
    act: impl FnOnce(&mut OpContext<'_>, &[&Values]) -> Result<R> + Clone + Send + Sync + 'static,
    then: impl FnOnce(&mut OpContext<'_>, &R) -> Step + Clone + Send + Sync + 'static,
) -> Step {
    if scope(cx)? != THREADS {
        return Err(Stop::unsupported(format!(
            "`{}` inside `mosaic_gpu.warp_map`",
            cx.op().name()
        )));
    }
    let act = move |cx: &mut OpContext<'_>, all: &[&Values]| Ok((act(cx, all)?, cx.release()));
    gather(
        cx,
        ("warpgroup op", PARTICIPANTS, THREADS),
        contribution,
        act,
        move |cx, (result, past), _| {
            cx.acquire(past);
            then(cx, result)
        },
    )
}

/// As [`gathered`], with the op's operands, on which the threads must agree.
pub(super) fn once<R: Send + Sync + 'static>(
    cx: &mut OpContext<'_>,
    act: impl FnOnce(&mut OpContext<'_>, &[Value]) -> Result<R> + Clone + Send + Sync + 'static,
    then: impl FnOnce(&mut OpContext<'_>, &R) -> Step + Clone + Send + Sync + 'static,
) -> Step {
    let checked = move |cx: &mut OpContext<'_>, all: &[&Values]| {
        // Each thread computes its own copy of a vector, so under other choices the copies may
        // differ.
        if cx.takes_plain_choices()
            && let Some(thread) = all.iter().position(|theirs| *theirs != all[0])
        {
            let message = format!(
                "threads 0 and {thread} of a warpgroup differ in what they give to `{}`",
                cx.op().name()
            );
            let is_vector = |(one, other): (&Value, &Value)| one == other || one.tensor().is_ok();
            let is_spread = all[0].iter().zip(all[thread]).all(is_vector);
            return Err(if is_spread {
                Stop::unsupported(message)
            } else {
                Stop::ub(Ub::Precondition, message)
            });
        }
        act(cx, all[0])
    };
    gathered(cx, operands(cx)?, checked, then)
}
