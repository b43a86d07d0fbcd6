//! The ops on mbarriers. Ops of other dialects use the same ones, so they count threads, not
//! warpgroups.

use mliri_ir::{Type, TypeKind};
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
use crate::hardware::tcgen05::fences;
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
    ops.define("mosaic_gpu.wait", Wait::prepare, Wait::run);
}

/// Whether a memref holds barriers of the matrix unit. One thread arrives at those for its
/// warpgroup, and both arriving and waiting include a `tcgen05.fence`.
pub(super) fn orders_tensor_core(barriers: &Type) -> bool {
    let Some(TypeKind::Dialect(barrier)) = barriers.element().map(Type::kind) else {
        return false;
    };
    let flag = barrier.parameters.first();
    flag.is_some_and(|flag| flag.value.as_bool() == Some(true))
}

struct Wait {
    barrier: Operand,
    parity: Operand,
    orders_tensor_core: bool,
}

impl Wait {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [barrier, parity] = op.all_named(["barrier", "parity"])?;
        Ok(Self {
            barrier,
            parity,
            orders_tensor_core: orders_tensor_core(op.type_of(barrier)),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let barrier = address(&cx.read(self.barrier)?)?;
        let is_odd = cx.read(self.parity)?.to_bool("the parity")?;
        if self.orders_tensor_core {
            cx.then(|cx, _| {
                fences::after_synchronising(cx)?;
                Flow::done()
            });
        }
        mbarrier::wait(cx, barrier, Phase::Parity(is_odd), Scope::Cluster)
    }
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
        let barrier = op.named("barrier")?;
        Ok(Self {
            barrier,
            predicate: None,
            bytes: None,
            threads: acting_threads(op),
            orders_tensor_core: flag(op, "orders_tensor_core")
                || orders_tensor_core(op.type_of(barrier)),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if !is_enabled(cx, self.predicate)? {
            return Flow::done();
        }
        let bytes = optional_unsigned(cx, self.bytes, "the count of bytes")?;
        let barrier = address(&cx.read(self.barrier)?)?;
        if self.orders_tensor_core {
            return self.arrive_once(cx, barrier, bytes.unwrap_or(0));
        }
        let mut arrival = Arrival::of((THREADS / self.threads).into());
        if is_leader(cx, self.threads)? {
            arrival.bytes = bytes.unwrap_or(0);
        }
        mbarrier::arrive(cx, barrier, arrival)?;
        Flow::done()
    }

    /// The threads meet, and one of them arrives.
    fn arrive_once(&self, cx: &mut OpContext<'_>, barrier: Pointer, bytes: u64) -> Step {
        fences::before_synchronising(cx)?;
        let threads = self.threads;
        cx.then(move |cx, _| {
            if is_leader(cx, threads)? {
                mbarrier::arrive(
                    cx,
                    barrier,
                    Arrival {
                        bytes,
                        ..Arrival::ONE
                    },
                )?;
            }
            Flow::done()
        });
        let participants = Participants::Warps(threads / WARP_SIZE);
        cx.barrier(Collective::new("arrival", participants).uniform())
    }
}
