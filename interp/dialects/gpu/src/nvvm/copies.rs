//! Asynchronous copies, plain and through tensor maps.

use mliri_kit::shape::index_operands;
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{Flow, OpContext, Step};

use crate::attributes::{amount, case, flag, keyword};
use crate::hardware::copies::{self, Delivery};
use crate::hardware::groups::{self, Queue};
use crate::hardware::mbarrier::{self, PendingCount};
use crate::hardware::reduction::Reduction;
use crate::hardware::tensor_map::TensorMap;
use crate::hardware::tma;
use crate::operands::{is_enabled, multicast_mask, optional_unsigned, pointer, unsigned};

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "nvvm.cp.async.shared.global",
        AsyncCopy::prepare,
        AsyncCopy::run,
    );
    ops.add("nvvm.cp.async.commit.group", |cx| commit(cx, Queue::Copy));
    ops.define(
        "nvvm.cp.async.wait.group",
        |op| Ok(amount(op, "n")),
        |&pending, cx| wait(cx, Queue::Copy, pending),
    );
    ops.define(
        "nvvm.cp.async.mbarrier.arrive",
        |op| {
            Ok((
                PendingCount::by_noinc(flag(op, "noinc")),
                op.named("address")?,
            ))
        },
        |&(count, address), cx| arrive(count, [address], cx),
    );
    register_bulk_copies(ops);
    register_tensor_copies(ops);
    for name in [
        "nvvm.prefetch",
        "nvvm.prefetch.tensormap",
        "nvvm.cp.async.bulk.prefetch",
        "nvvm.cp.async.bulk.tensor.prefetch",
    ] {
        ops.inert(name);
    }
}

fn register_bulk_copies(ops: &mut Ops) {
    ops.add("nvvm.cp.async.bulk.commit.group", |cx| {
        commit(cx, Queue::Bulk)
    });
    ops.define(
        "nvvm.cp.async.bulk.wait_group",
        |op| Ok((amount(op, "group"), flag(op, "read"))),
        |&(pending, is_only_for_reads), cx| {
            if is_only_for_reads {
                wait_for_reads(cx, pending)
            } else {
                wait(cx, Queue::Bulk, pending)
            }
        },
    );
    ops.define(
        "nvvm.cp.async.bulk.shared.cluster.global",
        |op| BulkLoad::prepare(op, op.optional("mask")?),
        BulkLoad::run,
    );
    ops.define(
        "nvvm.cp.async.bulk.shared.cluster.shared.cta",
        |op| BulkLoad::prepare(op, None),
        BulkLoad::run,
    );
    ops.define(
        "nvvm.cp.async.bulk.global.shared.cta",
        |op| match op.optional("bytes")? {
            Some(_) => Err(Stop::unsupported("a bulk copy with a byte mask")),
            None => op.all_named(["target", "source", "size"]),
        },
        |&operands, cx| bulk_store(operands, cx),
    )
    .partial("byte masks, which need Blackwell");
}

fn register_tensor_copies(ops: &mut Ops) {
    const MODES: &str = "the im2col modes";
    ops.define(
        "nvvm.cp.async.bulk.tensor.shared.cluster.global",
        |op| Predicated::prepare(op, TensorLoad::prepare(op)),
        |plan, cx| plan.run(cx, TensorLoad::run),
    )
    .partial("the modes `im2col_w` and `im2col_w_128`");
    ops.define(
        "nvvm.cp.async.bulk.tensor.global.shared.cta",
        |op| Predicated::prepare(op, TensorStore::prepare(op, None)),
        |plan, cx| plan.run(cx, TensorStore::run),
    )
    .partial(MODES);
    ops.define(
        "nvvm.cp.async.bulk.tensor.reduce",
        |op| TensorStore::prepare(op, Some(case(op, "redKind", Reduction::from_name)?)),
        TensorStore::run,
    )
    .partial(MODES);
}

/// An op that does nothing if its predicate is false, even if what it would do is unsupported.
struct Predicated<P> {
    predicate: Option<Operand>,
    action: Result<P>,
}

impl<P> Predicated<P> {
    fn prepare(op: OpView<'_>, action: Result<P>) -> Result<Self> {
        Ok(Self {
            predicate: op.optional("predicate")?,
            action,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>, run: fn(&P, &mut OpContext<'_>) -> Step) -> Step {
        if !is_enabled(cx, self.predicate)? {
            return Flow::done();
        }
        run(self.action.as_ref().map_err(Stop::clone)?, cx)
    }
}

/// `cp.async`: it writes `size` bytes, of which those that it does not read are zeros.
pub(super) struct AsyncCopy {
    pub target: Operand,
    pub source: Operand,
    pub size: u64,
    pub source_size: Option<Operand>,
}

impl AsyncCopy {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            target: op.named("target")?,
            source: op.named("source")?,
            size: amount(op, "size"),
            source_size: op.optional("read")?,
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source_size = optional_unsigned(cx, self.source_size, "the size of the source")?;
        let target = pointer(cx, self.target)?;
        let source = pointer(cx, self.source)?;
        copies::copy(
            cx,
            target,
            source,
            self.size,
            source_size.unwrap_or(self.size),
        )?;
        Flow::done()
    }
}

pub(super) fn commit(cx: &mut OpContext<'_>, queue: Queue) -> Step {
    groups::commit(cx, queue);
    Flow::done()
}

pub(super) fn wait(cx: &mut OpContext<'_>, queue: Queue, pending: u64) -> Step {
    groups::wait(cx, queue, pending);
    Flow::done()
}

/// `cp.async.bulk.wait_group.read`: the sources of the copies may be written again.
pub(super) fn wait_for_reads(cx: &mut OpContext<'_>, pending: u64) -> Step {
    groups::wait_for_reads(cx, Queue::Bulk, pending);
    Flow::done()
}

/// `cp.async.mbarrier.arrive`: the thread's earlier copies arrive at the barrier when they end.
pub(super) fn arrive(count: PendingCount, [address]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    mbarrier::arrive_after_copies(cx, pointer(cx, address)?, count)?;
    Flow::done()
}

/// The operands that say where a bulk copy writes, and which mbarrier it tells.
pub(super) struct Destination {
    pub target: Operand,
    pub barrier: Operand,
    pub multicast: Option<Operand>,
    /// An intrinsic always has a mask, and this flag says whether it counts.
    pub uses_multicast: Option<Operand>,
    pub is_paired: bool,
}

impl Destination {
    fn prepare(op: OpView<'_>, multicast: Option<Operand>) -> Result<Self> {
        let [target, barrier] = op.all_named(["target", "barrier"])?;
        Ok(Self {
            target,
            barrier,
            multicast,
            uses_multicast: None,
            is_paired: keyword(op, "group") == "cta_2",
        })
    }

    fn read(&self, cx: &OpContext<'_>) -> Result<Delivery> {
        let multicast = match optional_unsigned(cx, self.uses_multicast, "a flag")? {
            Some(0) => None,
            _ => multicast_mask(cx, self.multicast)?,
        };
        Ok(Delivery {
            target: pointer(cx, self.target)?,
            barrier: pointer(cx, self.barrier)?,
            multicast,
            is_paired: self.is_paired,
        })
    }
}

/// `cp.async.bulk` to shared memory, which completes its bytes on an mbarrier.
pub(super) struct BulkLoad {
    pub destination: Destination,
    pub source: Operand,
    pub size: Operand,
}

impl BulkLoad {
    fn prepare(op: OpView<'_>, multicast: Option<Operand>) -> Result<Self> {
        Ok(Self {
            destination: Destination::prepare(op, multicast)?,
            source: op.named("source")?,
            size: op.named("size")?,
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let delivery = self.destination.read(cx)?;
        let source = pointer(cx, self.source)?;
        let size = unsigned(cx, self.size, "the size")?;
        copies::bulk_load(cx, delivery, source, size)?;
        Flow::done()
    }
}

/// `cp.async.bulk` to global memory, which joins the open bulk group.
pub(super) fn bulk_store([target, source, size]: [Operand; 3], cx: &mut OpContext<'_>) -> Step {
    let target = pointer(cx, target)?;
    let source = pointer(cx, source)?;
    let size = unsigned(cx, size, "the size")?;
    copies::bulk_store(cx, target, source, size, None)?;
    Flow::done()
}

fn mode(op: OpView<'_>) -> Result<tma::Mode> {
    case(op, "mode", |mode| match mode {
        "" | "tile" => Some(tma::Mode::Tile),
        "im2col" => Some(tma::Mode::Im2col),
        "tile_gather4" | "tile_scatter4" => Some(tma::Mode::FourRows),
        _ => None,
    })
}

/// `cp.async.bulk.tensor` from the box at the coordinates to shared memory.
pub(super) struct TensorLoad {
    pub destination: Destination,
    pub map: Operand,
    pub mode: tma::Mode,
    pub coordinates: Operands,
    /// Those of im2col mode.
    pub offsets: Operands,
}

impl TensorLoad {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let offsets = op.variadic("offsets")?;
        // Before MLIR 22 the op had no mode, and the offsets told it.
        let mode = match mode(op)? {
            tma::Mode::Tile if !offsets.is_empty() => tma::Mode::Im2col,
            mode => mode,
        };
        Ok(Self {
            destination: Destination::prepare(op, op.optional("mask")?)?,
            map: op.named("map")?,
            mode,
            coordinates: op.variadic("coordinates")?,
            offsets,
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let map = TensorMap::read(cx, pointer(cx, self.map)?)?;
        let mut corner = index_operands(cx, self.coordinates, "a coordinate")?;
        for offset in self.offsets.iter() {
            corner.push(unsigned(cx, offset, "an im2col offset")? as i64);
        }
        let delivery = self.destination.read(cx)?;
        tma::load(cx, delivery, &map, self.mode, &corner)?;
        Flow::done()
    }
}

/// `cp.async.bulk.tensor` or `cp.reduce.async.bulk.tensor` to the box at the coordinates.
pub(super) struct TensorStore {
    pub source: Operand,
    pub map: Operand,
    pub mode: tma::Mode,
    pub coordinates: Operands,
    pub reduction: Option<Reduction>,
}

impl TensorStore {
    fn prepare(op: OpView<'_>, reduction: Option<Reduction>) -> Result<Self> {
        Ok(Self {
            source: op.named("source")?,
            map: op.named("map")?,
            mode: mode(op)?,
            coordinates: op.variadic("coordinates")?,
            reduction,
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let map = TensorMap::read(cx, pointer(cx, self.map)?)?;
        let corner = index_operands(cx, self.coordinates, "a coordinate")?;
        let source = pointer(cx, self.source)?;
        tma::store(cx, source, &map, self.mode, &corner, self.reduction)?;
        Flow::done()
    }
}
