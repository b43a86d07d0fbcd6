//! Barriers of a warp, a block and a cluster.

use crate::concurrency::{Meeting, NamedBarrier, Party};
use crate::machine::{Flow, Machine, Step};
use crate::registry::Ops;
use crate::stop::{Result, Stop};

pub(super) fn register(ops: &mut Ops) {
    ops.add("nvvm.barrier0", |m| m.barrier(Meeting::new("barrier", Party::Block).aligned()));
    ops.add("nvvm.barrier", |m| named(m, true)).partial("reductions");
    ops.add("nvvm.barrier.arrive", |m| named(m, false));
    ops.add("nvvm.bar.warp.sync", |m| {
        let mask = m.operand(0)?.to_u64("the mask")? as u32;
        m.barrier(Meeting::new("bar.warp.sync", Party::Lanes(mask)))
    });
    for (name, releases) in [("nvvm.cluster.arrive", true), ("nvvm.cluster.arrive.relaxed", false)] {
        ops.add(name, move |m| m.cluster_arrive(releases).and_then(|()| Flow::done()));
    }
    ops.add("nvvm.cluster.wait", |m| m.cluster_wait());
}

fn named(m: &mut Machine<'_>, waits: bool) -> Step {
    let count = m.op().operand_ids().len();
    if m.op().results().len() > 0 {
        return Err(Stop::unsupported("a reduction at a barrier"));
    }
    let number = |index: usize, what| -> Result<_> { Ok(m.operand(index)?.to_u64(what)? as u32) };
    // `barrier.arrive` needs its count, and `barrier` can have one only after an id.
    let (id, threads) = match (count, waits) {
        (0, _) => (None, None),
        (1, false) => (None, Some(0)),
        _ => (Some(0), (count > 1).then_some(1)),
    };
    let id = id.map_or(Ok(0), |index| number(index, "the barrier's id"))?;
    let threads = threads.map(|index| number(index, "the number of threads")).transpose()?;
    m.named_barrier(NamedBarrier { id, threads, waits, is_aligned: true, vote: None }, |_, _| Flow::done())
}
