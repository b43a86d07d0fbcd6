//! Barriers of a warp, a block and a cluster, and fences.

use mliri_ir::{Attr, Op};
use mliri_machine::instruction::Instruction;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Collective, Only, Ordering, Participants, Scope};
use mliri_machine::{Flow, OpContext, Step};

use super::threads::member_mask;
use crate::attributes::flag_or_true;
use crate::attributes::{case, keyword};
use crate::hardware::named_barrier::{self, Fenced, NamedBarrier, Question};
use crate::hardware::spaces::Space;
use crate::hardware::{mbarrier, proxy, scope_named};
use crate::operands::{give_integer, optional_unsigned};

pub(super) fn register(ops: &mut Ops) {
    ops.add("nvvm.barrier0", |cx| {
        cx.barrier(Collective::new("barrier", Participants::Block).aligned())
    })
    .decode(|decoder, _| {
        decoder.emit(Instruction::Barrier);
        Ok(())
    });
    for name in ["nvvm.barrier", "nvvm.barrier.reduction"] {
        ops.define(name, BlockBarrier::prepare_sync, BlockBarrier::run);
    }
    ops.define(
        "nvvm.barrier.arrive",
        BlockBarrier::prepare_arrive,
        BlockBarrier::run,
    );
    ops.define_on("nvvm.bar.warp.sync", ["mask"], warp_barrier);
    ops.add("nvvm.cluster.arrive", |cx| {
        cluster_arrive(cx, Ordering::Release)
    });
    ops.add("nvvm.cluster.arrive.relaxed", |cx| {
        cluster_arrive(cx, Ordering::Relaxed)
    });
    ops.add("nvvm.cluster.wait", |cx| cx.cluster_wait());
    register_fences(ops);
}

/// `barrier.sync`, `barrier.red` or `barrier.arrive`, on one of the block's named barriers.
pub(super) struct BlockBarrier {
    /// With no id, it is barrier 0.
    pub id: Option<Operand>,
    /// With no count of threads, the whole block takes part.
    pub threads: Option<Operand>,
    pub vote: Option<Operand>,
    /// What a reduction asks of the votes. The answer is the op's result.
    pub question: Option<Question>,
    pub waits: bool,
    pub is_aligned: bool,
}

impl BlockBarrier {
    fn prepare_arrive(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            id: op.optional("id")?,
            // A reduction is always of the whole block.
            threads: op.optional("threads").unwrap_or_default(),
            vote: None,
            question: None,
            waits: false,
            is_aligned: flag_or_true(op, "aligned"),
        })
    }

    fn prepare_sync(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            vote: op.optional("vote")?,
            question: Question::named(keyword(op, "reductionOp")),
            waits: true,
            ..Self::prepare_arrive(op)?
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let vote = optional_unsigned(cx, self.vote, "the predicate")?;
        let id = optional_unsigned(cx, self.id, "the barrier's id")?;
        let threads = optional_unsigned(cx, self.threads, "the number of threads")?;
        let barrier = NamedBarrier {
            id: id.unwrap_or(0) as u32,
            threads: threads.map(|count| count as u32),
            waits: self.waits,
            is_aligned: self.is_aligned,
            vote: vote.map(|vote| vote != 0),
            fenced: Fenced::Everything,
        };
        let question = self.question;
        named_barrier::arrive(cx, barrier, move |cx, tally| {
            let answer = question.map_or(0, |question| tally.verdict(question));
            give_integer(cx, answer.into())
        })
    }
}

/// `bar.warp.sync`: the lanes of the mask wait for each other.
pub(super) fn warp_barrier([mask]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let lanes = Participants::Lanes(member_mask(cx, mask)?.into());
    cx.barrier(Collective::new("bar.warp.sync", lanes))
}

pub(super) fn cluster_arrive(cx: &mut OpContext<'_>, ordering: Ordering) -> Step {
    cx.cluster_arrive(ordering == Ordering::Release)?;
    Flow::done()
}

pub(super) fn fence(cx: &mut OpContext<'_>, ordering: Ordering, scope: Scope) -> Step {
    cx.fence(ordering, scope);
    Flow::done()
}

/// The ordering of a fence that either acquires or releases.
pub(super) fn one_sided(order: &str) -> Ordering {
    match order {
        "acquire" => Ordering::Acquire,
        _ => Ordering::Release,
    }
}

/// `fence.sync_restrict`.
pub(super) fn fence_shared_memory(cx: &mut OpContext<'_>, ordering: Ordering) -> Step {
    cx.restricted_fence(ordering, Scope::Cluster, Only::SharedMemory)?;
    Flow::done()
}

pub(super) fn fence_initialisations(cx: &mut OpContext<'_>) -> Step {
    mbarrier::fence_initialisations(cx)?;
    Flow::done()
}

pub(super) fn fence_async_proxy(cx: &mut OpContext<'_>, space: Space) -> Step {
    proxy::fence(cx, space)?;
    Flow::done()
}

fn register_fences(ops: &mut Ops) {
    for (name, ordering) in [
        ("nvvm.memory.barrier", Ordering::SeqCst),
        ("nvvm.fence.proxy.acquire", Ordering::Acquire),
        ("nvvm.fence.proxy.release", Ordering::Release),
    ] {
        ops.define(
            name,
            |op| case(op, "scope", scope_named),
            move |&scope, cx| fence(cx, ordering, scope),
        );
    }
    ops.add("nvvm.fence.sc.cluster", |cx| {
        fence(cx, Ordering::SeqCst, Scope::Cluster)
    });
    ops.add("nvvm.fence.mbarrier.init", fence_initialisations);
    let order = |op: OpView<'_>| Ok(one_sided(keyword(op, "order")));
    ops.define("nvvm.fence.sync_restrict", order, |&ordering, cx| {
        fence_shared_memory(cx, ordering)
    });
    ops.define("nvvm.fence.proxy.sync_restrict", order, |&ordering, cx| {
        proxy::fence(cx, Space::Cluster)?;
        fence_shared_memory(cx, ordering)
    });
    ops.define("nvvm.fence.proxy", fenced_space, |&space, cx| match space {
        Some(space) => fence_async_proxy(cx, space),
        None => Flow::done(),
    });
}

/// The state space of an `nvvm.fence.proxy`, if it is for the async proxy.
fn fenced_space(op: OpView<'_>) -> Result<Option<Space>> {
    Ok(match keyword(op, "kind") {
        "async" => Some(Space::Generic),
        "async.global" => Some(Space::Global),
        "async.shared" => Some(Space::Cluster),
        _ => None,
    })
}

/// Whether the lanes of a warp reach the op converged, and cannot come back to it without passing a
/// barrier: its block has one, or is where a kernel starts.
pub(crate) fn runs_once_between_barriers(op: Op<'_>) -> bool {
    let Some(block) = op.block() else {
        return false;
    };
    let is_barrier = |op: Op<'_>| {
        let intrinsic = op.attr("intrin").and_then(Attr::as_str).unwrap_or_default();
        matches!(
            op.name(),
            "nvvm.barrier0" | "nvvm.barrier" | "nvvm.bar.warp.sync"
        ) || matches!(
            op.name(),
            "gpu.barrier" | "ttg.barrier" | "ttg.local_barrier"
        ) || intrinsic.starts_with("llvm.nvvm.bar")
    };
    let function = block.region().op();
    let is_kernel = function.has_attr("nvvm.kernel") || function.has_attr("gpu.kernel");
    block.ops().any(is_barrier) || (is_kernel && block.region().entry() == Some(block))
}
