//! The ops on mbarriers. Ops of other dialects use the same ones, so they count threads, not
//! warpgroups.

use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Collective, Participants, Scope};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::warpgroup::{THREADS, acting_threads, is_leader};
use crate::attributes::{flag, setting};
use crate::hardware::WARP_SIZE;
use crate::hardware::mbarrier::{self, Arrival, Phase};
use crate::operands::{is_enabled, optional_unsigned, pointer};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "mosaic_gpu.initialize_barrier",
        Initialise::prepare,
        Initialise::run,
    );
    ops.define(
        "mosaic_gpu.arrive",
        |op| {
            Ok(Arrive {
                predicate: op.optional("predicate")?,
                ..Arrive::prepare(op)?
            })
        },
        Arrive::run,
    );
    ops.define(
        "mosaic_gpu.arrive_expect_tx",
        |op| {
            Ok(Arrive {
                bytes: op.optional("bytes")?,
                ..Arrive::prepare(op)?
            })
        },
        Arrive::run,
    );
    ops.define_on(
        "mosaic_gpu.wait",
        ["barrier", "parity"],
        |[barrier, parity], cx| {
            let barrier = address(&cx.read(barrier)?)?;
            let is_odd = cx.read(parity)?.to_bool("the parity")?;
            mbarrier::wait(cx, barrier, Phase::Parity(is_odd), Scope::Cluster)
        },
    );
}

/// The address of the one barrier that a memref holds.
pub(super) fn address(barrier: &Value) -> Result<Pointer> {
    let memref = barrier.memref()?;
    let offset = memref.offset.saturating_mul(mbarrier::SIZE as i64);
    Ok(memref.base.defined("the barrier")?.offset(offset))
}

/// One thread of the block initialises an array of barriers.
struct Initialise {
    base: Operand,
    barrier_count: i64,
    /// The threads that arrive in each phase.
    thread_count: u64,
}

impl Initialise {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        // At a barrier of the matrix unit, one thread arrives for its warpgroup.
        let threads = if flag(op, "orders_tensor_core") {
            1
        } else {
            THREADS
        };
        let warpgroup_count = setting(op, "arrival_count").unwrap_or(0) as u64;
        Ok(Self {
            base: op.named("base")?,
            barrier_count: setting(op, "num_barriers").unwrap_or(0),
            thread_count: warpgroup_count.saturating_mul(threads.into()),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let base = pointer(cx, self.base)?;
        let block_threads = cx.position()?.launch.block_threads();
        if is_leader(cx, block_threads)? {
            for index in 0..self.barrier_count {
                let barrier = base.offset(index * mbarrier::SIZE as i64);
                mbarrier::init(cx, barrier, self.thread_count)?;
            }
        }
        Flow::done()
    }
}

/// Every thread arrives, and one of them announces the bytes. A warp that arrives alone counts as a
/// warpgroup.
struct Arrive {
    barrier: Operand,
    predicate: Option<Operand>,
    bytes: Option<Operand>,
    threads: u32,
    orders_tensor_core: bool,
}

impl Arrive {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            barrier: op.named("barrier")?,
            predicate: None,
            bytes: None,
            threads: acting_threads(op),
            orders_tensor_core: flag(op, "orders_tensor_core"),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if !is_enabled(cx, self.predicate)? {
            return Flow::done();
        }
        let bytes = optional_unsigned(cx, self.bytes, "the count of bytes")?;
        let barrier = address(&cx.read(self.barrier)?)?;
        if self.orders_tensor_core {
            return self.arrive_once(cx, barrier);
        }
        let mut arrival = Arrival::of((THREADS / self.threads).into());
        if is_leader(cx, self.threads)? {
            arrival.bytes = bytes.unwrap_or(0);
        }
        mbarrier::arrive(cx, barrier, arrival)?;
        Flow::done()
    }

    /// The threads meet, and one of them arrives.
    fn arrive_once(&self, cx: &mut OpContext<'_>, barrier: Pointer) -> Step {
        let threads = self.threads;
        cx.then(move |cx, _| {
            if is_leader(cx, threads)? {
                mbarrier::arrive(cx, barrier, Arrival::ONE)?;
            }
            Flow::done()
        });
        let participants = Participants::Warps(threads / WARP_SIZE);
        cx.barrier(Collective::new("arrival", participants).uniform())
    }
}
