//! The ops on mbarriers. Ops of other dialects use the same ones, so they count threads, not
//! warpgroups.

use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, Machine, Step};

use super::warpgroup::{THREADS, is_leader, scope};
use crate::hardware::mbarrier::{self, Arrival, Phase};
use crate::operands::{flag, setting};

pub(super) fn register(ops: &mut Ops) {
    ops.add("mosaic_gpu.initialize_barrier", initialise);
    ops.add("mosaic_gpu.arrive", |m| {
        match m.op().declared_group(1).next() {
            Some(predicate) if !m.operand(predicate)?.to_bool("the predicate")? => Flow::done(),
            _ => arrive(m, 0),
        }
    });
    ops.add("mosaic_gpu.arrive_expect_tx", |m| {
        let bytes = m.operand(1)?.to_u64("the count of bytes")?;
        arrive(m, bytes)
    });
    ops.add("mosaic_gpu.wait", |m| {
        let barrier = address(&m.operand(0)?)?;
        let parity = m.operand(1)?.to_bool("the parity")?;
        mbarrier::wait(m, barrier, Phase::Parity(parity))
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

fn require_hopper(m: &Machine<'_>) -> Result<()> {
    if flag(m.op(), "orders_tensor_core") {
        return Err(Stop::unsupported(
            "a barrier that orders Blackwell's tensor core",
        ));
    }
    Ok(())
}

fn initialise(m: &mut Machine<'_>) -> Step {
    require_hopper(m)?;
    let op = m.op();
    let base = m.operand(0)?.pointer()?;
    let block = m.position()?.launch.block_threads();
    if is_leader(m, block)? {
        let count =
            (setting(op, "arrival_count").unwrap_or(0) as u64).saturating_mul(THREADS.into());
        for index in 0..setting(op, "num_barriers").unwrap_or(0) {
            mbarrier::init(m, base.offset(index * mbarrier::SIZE as i64), count)?;
        }
    }
    Flow::done()
}

/// A warp that arrives alone counts as a warpgroup.
fn arrive(m: &mut Machine<'_>, bytes: u64) -> Step {
    require_hopper(m)?;
    let barrier = address(&m.operand(0)?)?;
    let threads = scope(m)?;
    let bytes = if is_leader(m, threads)? { bytes } else { 0 };
    mbarrier::arrive(
        m,
        barrier,
        Arrival {
            count: (THREADS / threads).into(),
            bytes,
            ..Arrival::ONE
        },
    )?;
    Flow::done()
}
