//! Barriers of a warp, a block and a cluster; mbarriers; fences.

use mliri_machine::instruction::Instruction;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Collective, Ordering, Participants, Scope, VectorClock};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::threads::mask;
use crate::hardware::mbarrier::{self, Arrival, Phase};
use crate::hardware::named_barrier::{self, NamedBarrier, Question};
use crate::hardware::{proxy, scope_named};
use crate::operands::{
    case, flag, give, give_integer, keyword, number, optional, pointer, predicated, unsigned,
};

pub(super) fn register(ops: &mut Ops) {
    ops.add("nvvm.barrier0", |cx| {
        cx.barrier(Collective::new("barrier", Participants::Block).aligned())
    })
    .decode(|d, _| {
        d.emit(Instruction::Barrier);
        Some(())
    });
    ops.add("nvvm.barrier", |cx| {
        let vote = optional(cx, 2, "the predicate")?.map(|vote| vote != 0);
        named(
            cx,
            NamedBarrier {
                vote,
                ..counted(cx, true)?
            },
            Question::named(keyword(cx.op(), "reductionOp")),
        )
    });
    ops.add("nvvm.barrier.arrive", |cx| {
        named(cx, counted(cx, false)?, None)
    });
    ops.add("nvvm.bar.warp.sync", warp_barrier);
    for (name, releases) in [
        ("nvvm.cluster.arrive", true),
        ("nvvm.cluster.arrive.relaxed", false),
    ] {
        ops.add(name, move |cx| {
            cx.cluster_arrive(releases).and_then(|()| Flow::done())
        });
    }
    ops.add("nvvm.cluster.wait", |cx| cx.cluster_wait());
    register_fences(ops);
    register_mbarriers(ops);
}

fn counted(cx: &OpContext<'_>, waits: bool) -> Result<NamedBarrier> {
    let id = optional(cx, 0, "the barrier's id")?.unwrap_or(0) as u32;
    let threads = optional(cx, 1, "the number of threads")?.map(|count| count as u32);
    Ok(NamedBarrier {
        id,
        threads,
        waits,
        is_aligned: true,
        vote: None,
    })
}

/// A question is present where the op has a result.
pub(super) fn named(
    cx: &mut OpContext<'_>,
    barrier: NamedBarrier,
    question: Option<Question>,
) -> Step {
    named_barrier::arrive(cx, barrier, move |cx, tally| {
        give_integer(
            cx,
            question
                .map_or(0, |question| tally.verdict(question))
                .into(),
        )
    })
}

pub(super) fn warp_barrier(cx: &mut OpContext<'_>) -> Step {
    cx.barrier(Collective::new(
        "bar.warp.sync",
        Participants::Lanes(mask(cx, 0)?.into()),
    ))
}

pub(super) fn fence(cx: &mut OpContext<'_>, ordering: Ordering, scope: Scope) -> Step {
    cx.fence(ordering, scope);
    Flow::done()
}

/// A fence that is restricted to some memory counts for all of it.
fn register_fences(ops: &mut Ops) {
    ops.add("nvvm.memory.barrier", |cx| {
        fence(cx, Ordering::SeqCst, case(cx.op(), "scope", scope_named)?)
    });
    ops.add("nvvm.fence.sc.cluster", |cx| {
        fence(cx, Ordering::SeqCst, Scope::Cluster)
    });
    ops.add("nvvm.fence.mbarrier.init", |cx| {
        fence(cx, Ordering::Release, Scope::Cluster)
    });
    for name in ["nvvm.fence.sync_restrict", "nvvm.fence.proxy.sync_restrict"] {
        ops.add(name, |cx| {
            if cx.op().name().contains("proxy") {
                proxy::fence(cx);
            }
            let ordering = if keyword(cx.op(), "order") == "acquire" {
                Ordering::Acquire
            } else {
                Ordering::Release
            };
            fence(cx, ordering, Scope::Cluster)
        });
    }
    for (name, ordering) in [
        ("acquire", Ordering::Acquire),
        ("release", Ordering::Release),
    ] {
        ops.add(&format!("nvvm.fence.proxy.{name}"), move |cx| {
            fence(cx, ordering, case(cx.op(), "scope", scope_named)?)
        });
    }
    ops.add("nvvm.fence.proxy", |cx| {
        if matches!(keyword(cx.op(), "kind"), "async" | "async.shared") {
            proxy::fence(cx);
        }
        Flow::done()
    });
}

fn register_mbarriers(ops: &mut Ops) {
    ops.add("nvvm.mbarrier.init", |cx| predicated(cx, 2, init));
    ops.add("nvvm.mbarrier.inval", invalidate);
    ops.add("nvvm.mbarrier.expect_tx", expect_bytes);
    ops.add("nvvm.mbarrier.complete_tx", complete_bytes);
    for (name, drops) in [
        ("nvvm.mbarrier.arrive", false),
        ("nvvm.mbarrier.arrive_drop", true),
    ] {
        let plain = move |cx: &OpContext<'_>| Arrival {
            drops,
            is_relaxed: flag(cx.op(), "relaxed"),
            ..Arrival::ONE
        };
        ops.add(name, move |cx| {
            arrive(
                cx,
                Arrival {
                    count: optional(cx, 1, "the count")?.unwrap_or(1),
                    ..plain(cx)
                },
            )
        });
        ops.add(&format!("{name}.nocomplete"), move |cx| {
            arrive(
                cx,
                Arrival {
                    count: unsigned(cx, 1, "the count")?,
                    may_complete: false,
                    ..plain(cx)
                },
            )
        });
        ops.add(&format!("{name}.expect_tx"), move |cx| {
            match optional(cx, 2, "the predicate")? {
                Some(0) => give(cx, &[Number::undef(64)]),
                _ => arrive(
                    cx,
                    Arrival {
                        bytes: bytes(cx)?,
                        ..plain(cx)
                    },
                ),
            }
        });
    }
    for name in ["nvvm.mbarrier.test.wait", "nvvm.mbarrier.try_wait"] {
        ops.add(name, |cx| test(cx, flag(cx.op(), "relaxed")));
    }
    ops.add("nvvm.mbarrier.try_wait.parity", |cx| {
        mbarrier::wait(cx, pointer(cx, 0)?, phase(cx)?)
    });
}

fn bytes(cx: &OpContext<'_>) -> Result<u64> {
    unsigned(cx, 1, "the count of bytes")
}

pub(super) fn expect_bytes(cx: &mut OpContext<'_>) -> Step {
    mbarrier::expect_bytes(cx, pointer(cx, 0)?, bytes(cx)?).and_then(|()| Flow::done())
}

pub(super) fn complete_bytes(cx: &mut OpContext<'_>) -> Step {
    mbarrier::complete_bytes(cx, pointer(cx, 0)?, bytes(cx)?, &VectorClock::default())
        .and_then(|()| Flow::done())
}

pub(super) fn init(cx: &mut OpContext<'_>) -> Result<()> {
    mbarrier::init(cx, pointer(cx, 0)?, unsigned(cx, 1, "the count")?)
}

pub(super) fn invalidate(cx: &mut OpContext<'_>) -> Step {
    mbarrier::invalidate(cx, pointer(cx, 0)?).and_then(|()| Flow::done())
}

pub(super) fn arrive(cx: &mut OpContext<'_>, arrival: Arrival) -> Step {
    mbarrier::arrive(cx, pointer(cx, 0)?, arrival).and_then(|state| give_integer(cx, state))
}

/// A state has 64 bits, and a parity 32.
fn phase(cx: &OpContext<'_>) -> Result<Phase> {
    let bits = unsigned(cx, 1, "the phase")?;
    Ok(if number(cx, 1)?.width() == 64 {
        Phase::State(bits)
    } else {
        Phase::Parity(bits % 2 == 1)
    })
}

pub(super) fn test(cx: &mut OpContext<'_>, is_relaxed: bool) -> Step {
    let answer = |cx: &mut OpContext<'_>, has_ended: bool| give_integer(cx, has_ended.into());
    mbarrier::test(cx, pointer(cx, 0)?, phase(cx)?, is_relaxed, answer)
}
