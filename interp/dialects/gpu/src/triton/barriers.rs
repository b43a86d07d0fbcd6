//! The ops on mbarriers, each of which lies at the start of a shared buffer.

use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::Scope;
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};

use super::count;
use super::local::Buffer;
use crate::hardware::mbarrier::{self, Arrival, PendingCount, Phase};
use crate::operands::{is_enabled, unsigned};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "ttng.init_barrier",
        |op| Ok((op.named("alloc")?, count(op, "count"))),
        |&(barrier, count), cx| {
            let address = address(cx, barrier)?;
            mbarrier::init(cx, address, count)?;
            Flow::done()
        },
    );
    ops.define_on("ttng.inval_barrier", ["alloc"], |[barrier], cx| {
        let address = address(cx, barrier)?;
        mbarrier::invalidate(cx, address)?;
        Flow::done()
    });
    ops.define(
        "ttng.barrier_expect",
        |op| Arrive::prepare(op, Arrival::expecting(count(op, "size"))),
        Arrive::run,
    );
    ops.define(
        "ttng.arrive_barrier",
        |op| Arrive::prepare(op, Arrival::of(count(op, "count"))),
        Arrive::run,
    );
    ops.define(
        "ttng.wait_barrier",
        |op| Ok((op.all_named(["alloc", "phase"])?, op.optional("pred")?)),
        wait,
    );
    ops.define(
        "ttng.async_copy_mbarrier_arrive",
        barrier_of_copies,
        |&barrier, cx| {
            let address = address(cx, barrier)?;
            mbarrier::arrive_after_copies(cx, address, PendingCount::Increment)?;
            Flow::done()
        },
    )
    .partial("`noIncrement`");
}

pub(super) fn address(cx: &mut OpContext<'_>, barrier: Operand) -> Result<Pointer> {
    Ok(Buffer::operand(cx, barrier)?.start)
}

/// One arrival for the whole program, unless the predicate is false.
struct Arrive {
    barrier: Operand,
    predicate: Option<Operand>,
    arrival: Arrival,
}

impl Arrive {
    fn prepare(op: OpView<'_>, arrival: Arrival) -> Result<Self> {
        if op.has_attr("fromCTA") || count(op, "multicastCTA") != 0 {
            return Err(Stop::unsupported(
                "an arrival for other blocks, before lowering",
            ));
        }
        Ok(Self {
            barrier: op.named("alloc")?,
            predicate: op.optional("pred")?,
            arrival,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if is_enabled(cx, self.predicate)? {
            let address = address(cx, self.barrier)?;
            mbarrier::arrive(cx, address, self.arrival)?;
        }
        Flow::done()
    }
}

/// Waits until the phase of this parity has ended, unless the predicate is false.
fn wait(
    &([barrier, phase], predicate): &([Operand; 2], Option<Operand>),
    cx: &mut OpContext<'_>,
) -> Step {
    if !is_enabled(cx, predicate)? {
        return Flow::done();
    }
    let address = address(cx, barrier)?;
    let is_odd = unsigned(cx, phase, "the phase")? % 2 == 1;
    mbarrier::wait(cx, address, Phase::Parity(is_odd), Scope::Cluster)
}

fn barrier_of_copies(op: OpView<'_>) -> Result<Operand> {
    if op.has_attr("noIncrement") {
        return Err(Stop::unsupported("an arrival by each thread of a program"));
    }
    op.named("barrier")
}
