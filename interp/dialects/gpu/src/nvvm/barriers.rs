//! Barriers of a warp, a block and a cluster; mbarriers; fences.

use mliri_machine::instruction::Instruction;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Collective, Ordering, Participants, Scope, VectorClock};
use mliri_machine::{Flow, Machine, Step};
use mliri_semantics::Number;

use super::threads::mask;
use crate::hardware::mbarrier::{self, Arrival, Phase};
use crate::hardware::named_barrier::{self, NamedBarrier, Question};
use crate::hardware::{proxy, scope_named};
use crate::operands::{
    case, flag, give, give_integer, keyword, number, optional, pointer, predicated, unsigned,
};

pub(super) fn register(ops: &mut Ops) {
    ops.add("nvvm.barrier0", |m| {
        m.barrier(Collective::new("barrier", Participants::Block).aligned())
    })
    .decode(|d, _| {
        d.emit(Instruction::Barrier);
        Some(())
    });
    ops.add("nvvm.barrier", |m| {
        let vote = optional(m, 2, "the predicate")?.map(|vote| vote != 0);
        named(
            m,
            NamedBarrier {
                vote,
                ..counted(m, true)?
            },
            Question::named(keyword(m.op(), "reductionOp")),
        )
    });
    ops.add("nvvm.barrier.arrive", |m| {
        named(m, counted(m, false)?, None)
    });
    ops.add("nvvm.bar.warp.sync", warp_barrier);
    for (name, releases) in [
        ("nvvm.cluster.arrive", true),
        ("nvvm.cluster.arrive.relaxed", false),
    ] {
        ops.add(name, move |m| {
            m.cluster_arrive(releases).and_then(|()| Flow::done())
        });
    }
    ops.add("nvvm.cluster.wait", |m| m.cluster_wait());
    register_fences(ops);
    register_mbarriers(ops);
}

fn counted(m: &Machine<'_>, waits: bool) -> Result<NamedBarrier> {
    let id = optional(m, 0, "the barrier's id")?.unwrap_or(0) as u32;
    let threads = optional(m, 1, "the number of threads")?.map(|count| count as u32);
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
    m: &mut Machine<'_>,
    barrier: NamedBarrier,
    question: Option<Question>,
) -> Step {
    named_barrier::arrive(m, barrier, move |m, tally| {
        give_integer(
            m,
            question
                .map_or(0, |question| tally.verdict(question))
                .into(),
        )
    })
}

pub(super) fn warp_barrier(m: &mut Machine<'_>) -> Step {
    m.barrier(Collective::new(
        "bar.warp.sync",
        Participants::Lanes(mask(m, 0)?.into()),
    ))
}

pub(super) fn fence(m: &mut Machine<'_>, ordering: Ordering, scope: Scope) -> Step {
    m.fence(ordering, scope);
    Flow::done()
}

/// A fence that is restricted to some memory counts for all of it.
fn register_fences(ops: &mut Ops) {
    ops.add("nvvm.memory.barrier", |m| {
        fence(m, Ordering::SeqCst, case(m.op(), "scope", scope_named)?)
    });
    ops.add("nvvm.fence.sc.cluster", |m| {
        fence(m, Ordering::SeqCst, Scope::Cluster)
    });
    ops.add("nvvm.fence.mbarrier.init", |m| {
        fence(m, Ordering::Release, Scope::Cluster)
    });
    for name in ["nvvm.fence.sync_restrict", "nvvm.fence.proxy.sync_restrict"] {
        ops.add(name, |m| {
            if m.op().name().contains("proxy") {
                proxy::fence(m);
            }
            let ordering = if keyword(m.op(), "order") == "acquire" {
                Ordering::Acquire
            } else {
                Ordering::Release
            };
            fence(m, ordering, Scope::Cluster)
        });
    }
    for (name, ordering) in [
        ("acquire", Ordering::Acquire),
        ("release", Ordering::Release),
    ] {
        ops.add(&format!("nvvm.fence.proxy.{name}"), move |m| {
            fence(m, ordering, case(m.op(), "scope", scope_named)?)
        });
    }
    ops.add("nvvm.fence.proxy", |m| {
        if matches!(keyword(m.op(), "kind"), "async" | "async.shared") {
            proxy::fence(m);
        }
        Flow::done()
    });
}

fn register_mbarriers(ops: &mut Ops) {
    ops.add("nvvm.mbarrier.init", |m| predicated(m, 2, init));
    ops.add("nvvm.mbarrier.inval", invalidate);
    ops.add("nvvm.mbarrier.expect_tx", expect_bytes);
    ops.add("nvvm.mbarrier.complete_tx", complete_bytes);
    for (name, drops) in [
        ("nvvm.mbarrier.arrive", false),
        ("nvvm.mbarrier.arrive_drop", true),
    ] {
        let plain = move |m: &Machine<'_>| Arrival {
            drops,
            is_relaxed: flag(m.op(), "relaxed"),
            ..Arrival::ONE
        };
        ops.add(name, move |m| {
            arrive(
                m,
                Arrival {
                    count: optional(m, 1, "the count")?.unwrap_or(1),
                    ..plain(m)
                },
            )
        });
        ops.add(&format!("{name}.nocomplete"), move |m| {
            arrive(
                m,
                Arrival {
                    count: unsigned(m, 1, "the count")?,
                    may_complete: false,
                    ..plain(m)
                },
            )
        });
        ops.add(&format!("{name}.expect_tx"), move |m| {
            match optional(m, 2, "the predicate")? {
                Some(0) => give(m, &[Number::undef(64)]),
                _ => arrive(
                    m,
                    Arrival {
                        bytes: bytes(m)?,
                        ..plain(m)
                    },
                ),
            }
        });
    }
    for name in ["nvvm.mbarrier.test.wait", "nvvm.mbarrier.try_wait"] {
        ops.add(name, |m| test(m, flag(m.op(), "relaxed")));
    }
    ops.add("nvvm.mbarrier.try_wait.parity", |m| {
        mbarrier::wait(m, pointer(m, 0)?, phase(m)?)
    });
}

fn bytes(m: &Machine<'_>) -> Result<u64> {
    unsigned(m, 1, "the count of bytes")
}

pub(super) fn expect_bytes(m: &mut Machine<'_>) -> Step {
    mbarrier::expect_bytes(m, pointer(m, 0)?, bytes(m)?).and_then(|()| Flow::done())
}

pub(super) fn complete_bytes(m: &mut Machine<'_>) -> Step {
    mbarrier::complete_bytes(m, pointer(m, 0)?, bytes(m)?, &VectorClock::default())
        .and_then(|()| Flow::done())
}

pub(super) fn init(m: &mut Machine<'_>) -> Result<()> {
    mbarrier::init(m, pointer(m, 0)?, unsigned(m, 1, "the count")?)
}

pub(super) fn invalidate(m: &mut Machine<'_>) -> Step {
    mbarrier::invalidate(m, pointer(m, 0)?).and_then(|()| Flow::done())
}

pub(super) fn arrive(m: &mut Machine<'_>, arrival: Arrival) -> Step {
    mbarrier::arrive(m, pointer(m, 0)?, arrival).and_then(|state| give_integer(m, state))
}

/// A state has 64 bits, and a parity 32.
fn phase(m: &Machine<'_>) -> Result<Phase> {
    let bits = unsigned(m, 1, "the phase")?;
    Ok(if number(m, 1)?.width() == 64 {
        Phase::State(bits)
    } else {
        Phase::Parity(bits % 2 == 1)
    })
}

pub(super) fn test(m: &mut Machine<'_>, is_relaxed: bool) -> Step {
    let answer = |m: &mut Machine<'_>, has_ended: bool| give_integer(m, has_ended.into());
    mbarrier::test(m, pointer(m, 0)?, phase(m)?, is_relaxed, answer)
}
