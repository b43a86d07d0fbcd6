//! The ops on mbarriers. Ops of other dialects use the same ones, so they count threads, not
//! warpgroups.

use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::warpgroup::{THREADS, is_leader, scope};
use crate::hardware::mbarrier::{self, Arrival, Phase};
use crate::operands::{flag, setting};

pub(super) fn register(ops: &mut Ops) {
    ops.add("mosaic_gpu.initialize_barrier", initialise);
    ops.add("mosaic_gpu.arrive", |cx| {
        match cx.op().declared_group(1).next() {
            Some(predicate) if !cx.operand(predicate)?.to_bool("the predicate")? => Flow::done(),
            _ => arrive(cx, 0),
        }
    });
    ops.add("mosaic_gpu.arrive_expect_tx", |cx| {
        let bytes = cx.operand(1)?.to_u64("the count of bytes")?;
        arrive(cx, bytes)
    });
    ops.add("mosaic_gpu.wait", |cx| {
        let barrier = address(&cx.operand(0)?)?;
        let parity = cx.operand(1)?.to_bool("the parity")?;
        mbarrier::wait(cx, barrier, Phase::Parity(parity))
    });
}

/// Of a memref of one barrier.
pub(super) fn address(barrier: &Value) -> Result<Pointer> {
    let memref = barrier.memref()?;
    Ok(memref
        .base
        .defined("the barrier")?
        .offset(memref.offset.saturating_mul(mbarrier::SIZE as i64)))
}

fn require_hopper(cx: &OpContext<'_>) -> Result<()> {
    if flag(cx.op(), "orders_tensor_core") {
        return Err(Stop::unsupported(
            "a barrier that orders Blackwell's tensor core",
        ));
    }
    Ok(())
}

fn initialise(cx: &mut OpContext<'_>) -> Step {
    require_hopper(cx)?;
    let op = cx.op();
    let base = cx.operand(0)?.pointer()?;
    let block = cx.position()?.launch.block_threads();
    if is_leader(cx, block)? {
        let count =
            (setting(op, "arrival_count").unwrap_or(0) as u64).saturating_mul(THREADS.into());
        for index in 0..setting(op, "num_barriers").unwrap_or(0) {
            mbarrier::init(cx, base.offset(index * mbarrier::SIZE as i64), count)?;
        }
    }
    Flow::done()
}

/// A warp that arrives alone counts as a warpgroup.
fn arrive(cx: &mut OpContext<'_>, bytes: u64) -> Step {
    require_hopper(cx)?;
    let barrier = address(&cx.operand(0)?)?;
    let threads = scope(cx)?;
    let bytes = if is_leader(cx, threads)? { bytes } else { 0 };
    mbarrier::arrive(
        cx,
        barrier,
        Arrival {
            count: (THREADS / threads).into(),
            bytes,
            ..Arrival::ONE
        },
    )?;
    Flow::done()
}
