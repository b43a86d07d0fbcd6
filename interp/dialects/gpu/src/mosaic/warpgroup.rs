//! Who acts for the threads that run an op, and the ops that have regions.

use mliri_kit::control::define_yield;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Collective, Participants};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, Machine, Step};

use crate::hardware::mma::gather;
use crate::hardware::{WARP_SIZE, warp, wgmma};

pub(super) const THREADS: u32 = wgmma::THREADS as u32;
const PARTICIPANTS: Participants = Participants::Warps(THREADS / WARP_SIZE);

pub(super) fn register(ops: &mut Ops) {
    ops.add("mosaic_gpu.custom_primitive", enter);
    define_yield(ops, "mosaic_gpu.return");
    ops.add("mosaic_gpu.warp_map", |m| {
        m.then(|m, _| synchronise(m));
        m.then(|m, _| enter(m));
        synchronise(m)
    });
}

fn enter(m: &mut Machine<'_>) -> Step {
    Flow::enter(m.op().region(0), operands(m)?)
}

fn operands(m: &Machine<'_>) -> Result<Values> {
    m.operands(0..m.op().operand_ids().len())
}

/// How many threads the running op acts for: a warp inside `warp_map`, else a warpgroup.
pub(super) fn scope(m: &Machine<'_>) -> Result<u32> {
    struct Scope(u32);
    let scope = m.cached(|op| {
        let is_mapped = std::iter::successors(op.parent(), |op| op.parent())
            .any(|op| op.name() == "mosaic_gpu.warp_map");
        Ok(Scope(if is_mapped { WARP_SIZE } else { THREADS }))
    })?;
    Ok(scope.0)
}

/// Whether the running thread acts for its group of so many. It is the one that `elect.sync` picks
/// in the first warp, so that ops of other dialects find its copy groups.
pub(super) fn is_leader(m: &mut Machine<'_>, threads: u32) -> Result<bool> {
    Ok(m.position()?.index % threads == warp::preferred_lane(m))
}

/// The barrier that the lowering adds around an op.
pub(super) fn synchronise(m: &mut Machine<'_>) -> Step {
    m.barrier(Collective::new("warpgroup barrier", PARTICIPANTS).uniform())
}

/// Once the warpgroup has met, one thread does `act` with what all have brought. Each goes on after
/// that.
pub(super) fn gathered<R: Send + Sync + 'static>(
    m: &mut Machine<'_>,
    contribution: Values,
    act: impl FnOnce(&mut Machine<'_>, &[&Values]) -> Result<R> + Clone + Send + Sync + 'static,
    then: impl FnOnce(&mut Machine<'_>, &R) -> Step + Clone + Send + Sync + 'static,
) -> Step {
    if scope(m)? != THREADS {
        return Err(Stop::unsupported(format!(
            "`{}` inside `mosaic_gpu.warp_map`",
            m.op().name()
        )));
    }
    let act = move |m: &mut Machine<'_>, all: &[&Values]| Ok((act(m, all)?, m.release()));
    gather(
        m,
        ("warpgroup op", PARTICIPANTS, THREADS),
        contribution,
        act,
        move |m, (result, past), _| {
            m.acquire(past);
            then(m, result)
        },
    )
}

/// As [`gathered`], with the op's operands, on which the threads must agree.
pub(super) fn once<R: Send + Sync + 'static>(
    m: &mut Machine<'_>,
    act: impl FnOnce(&mut Machine<'_>, &[Value]) -> Result<R> + Clone + Send + Sync + 'static,
    then: impl FnOnce(&mut Machine<'_>, &R) -> Step + Clone + Send + Sync + 'static,
) -> Step {
    let checked = move |m: &mut Machine<'_>, all: &[&Values]| {
        // Each thread computes its own copy of a vector, so under other choices the copies may
        // differ.
        if m.takes_plain_choices()
            && let Some(thread) = all.iter().position(|theirs| *theirs != all[0])
        {
            let message = format!(
                "threads 0 and {thread} of a warpgroup differ in what they give to `{}`",
                m.op().name()
            );
            let is_vector = |(one, other): (&Value, &Value)| one == other || one.tensor().is_ok();
            let is_spread = all[0].iter().zip(all[thread]).all(is_vector);
            return Err(if is_spread {
                Stop::unsupported(message)
            } else {
                Stop::ub(Ub::Precondition, message)
            });
        }
        act(m, all[0])
    };
    gathered(m, operands(m)?, checked, then)
}
