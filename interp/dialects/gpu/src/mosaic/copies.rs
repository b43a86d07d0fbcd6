//! Asynchronous copies between a window in global memory and a memref in shared memory.

use mliri_kit::shape::{Indices, element_type, index_operands, strided_position};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{MemRef, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::reference::{MemRefOperand, Reference, Transforms};
use super::warpgroup::{
    Barriers, THREADS, Uniform, acting_threads, is_leader, once, require_warpgroup, synchronise,
};
use super::window::{CopyKind, Corner, Window};
use super::{barriers, integers, slices};
use crate::attributes::{flag, flag_or_true, setting};
use crate::hardware::copies::{Delivery, Filler, PIECE, load_segments, store_segments};
use crate::hardware::groups::{self, Accesses, Queue};
use crate::hardware::reduction::{Reduction, Rule};
use crate::hardware::tma::check_store;
use crate::operands::is_enabled;

pub(super) fn register(ops: &mut Ops) {
    const MISSING: &str = "other devices' memory";
    ops.define("mosaic_gpu.async_load", Load::prepare, Load::run)
        .partial(MISSING);
    ops.define("mosaic_gpu.async_store", Store::prepare, Store::run)
        .partial(MISSING);
    ops.inert("mosaic_gpu.async_prefetch");
}

/// The operands that say whether a copy is issued, and where its window starts.
struct Issue {
    indices: Operands,
    predicate: Option<Operand>,
    /// One of so many threads issues the copy.
    threads: u32,
}

impl Issue {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let indices = op.variadic("indices")?;
        if op.optional("peer")?.is_some() || flag(op, "is_global_broadcast") {
            return Err(Stop::unsupported("a copy to or from another device"));
        }
        let is_vector = |index| op.type_of(index).element().is_some();
        if indices.iter().skip(1).any(is_vector) {
            return Err(Stop::unsupported(
                "a copy that gathers along an inner dimension",
            ));
        }
        Ok(Self {
            indices,
            predicate: op.optional("predicate")?,
            threads: acting_threads(op),
        })
    }

    /// The corner of the window, if the running thread issues the copy.
    fn corner(&self, cx: &mut OpContext<'_>) -> Result<Option<Corner>> {
        if !is_leader(cx, self.threads)? || !is_enabled(cx, self.predicate)? {
            return Ok(None);
        }
        let mut corner = Corner::default();
        for operand in self.indices.iter() {
            let index = cx.read(operand)?;
            if let Value::Tensor(rows) = &index {
                let rows = rows.iter().map(|row| row.to_i64("the index of a row"));
                corner.rows = Some(rows.collect::<Result<_>>()?);
                corner.indices.push(0);
            } else {
                corner.indices.push(index.to_i64("the index")?);
            }
        }
        Ok(Some(corner))
    }
}

/// The attribute `oob_fill_mode`: what a load gives for elements outside the array.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OutOfBounds {
    Undefined,
    /// The op promises that there are none.
    Never,
    Zeros,
}

impl OutOfBounds {
    fn of(op: OpView<'_>) -> Self {
        match setting(op, "oob_fill_mode") {
            Some(1) => Self::Never,
            Some(2) | None => Self::Zeros,
            Some(_) => Self::Undefined,
        }
    }
}

/// Copies a window to shared memory: by the TMA unit if the op has a barrier, else by `cp.async`.
struct Load {
    source: Window,
    target: MemRefOperand,
    barrier: Option<Operand>,
    issue: Issue,
    /// The blocks along these dimensions of the cluster load together.
    collective_axes: Vec<i64>,
    out_of_bounds: OutOfBounds,
    /// `leader_tracked`: the first block of a pair counts the bytes of both.
    is_paired: bool,
    /// Present if each block of the pair gets only its half of the window, along this axis.
    halved_axis: Option<usize>,
}

fn unsupported_without_barrier() -> Stop {
    Stop::unsupported(
        "a load with no barrier that gathers, or is predicated, collective or from another device",
    )
}

impl Load {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let barrier = op.optional("barrier")?;
        if barrier.is_none() {
            require_warpgroup(op)?;
            let has_options = op.optional("predicate")?.or(op.optional("peer")?).is_some();
            let mut indices = op.variadic("indices")?.iter();
            let gathers = indices.any(|index| op.type_of(index).element().is_some());
            if has_options || gathers || op.has_attr("leader_tracked") {
                return Err(unsupported_without_barrier());
            }
        }
        let mut source = Window::prepare(op, "source")?;
        let tracking = op.attr("leader_tracked");
        let halved_axis = tracking.and_then(|tracking| tracking.get("axis")?.as_u64());
        let halved_axis = halved_axis.map(|axis| axis as usize);
        if let Some(axis) = halved_axis {
            let missing = || Stop::invalid("the window has no such axis to partition");
            *source.lengths.get_mut(axis).ok_or_else(missing)? /= 2;
        }
        Ok(Self {
            source,
            is_paired: tracking.is_some(),
            halved_axis,
            target: MemRefOperand::prepare(op, "target")?,
            barrier,
            issue: Issue::prepare(op)?,
            collective_axes: integers(op.required("collective")?).unwrap_or_default(),
            out_of_bounds: OutOfBounds::of(op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let Some(barrier) = self.barrier else {
            return once(cx, Barriers::Around, Self::by_threads, |cx, accesses| {
                groups::add(cx, Queue::Copy, accesses);
                groups::commit(cx, Queue::Copy);
                Flow::done()
            });
        };
        if self.issue.threads != THREADS {
            return self.by_tma(cx, barrier);
        }
        cx.then(move |cx, _| cx.plan::<Self>()?.by_tma(cx, barrier));
        synchronise(cx)
    }

    /// The ranks of the blocks that differ from the running one only along the collective axes.
    fn partners(&self, cx: &OpContext<'_>) -> Result<Vec<u32>> {
        let cluster = cx.position()?.launch.cluster;
        let along = |axis: usize| {
            if self.collective_axes.contains(&(axis as i64)) {
                (0..cluster[axis].into()).map(Some).collect()
            } else {
                vec![None]
            }
        };
        let mut ranks = Vec::new();
        for z in along(2) {
            for y in along(1) {
                for x in along(0) {
                    ranks.push(slices::peer(cx, [x, y, z])?);
                }
            }
        }
        Ok(ranks)
    }

    /// In a collective load each block fetches its share for all, so that none gets the whole
    /// unless all take part.
    fn by_tma(&self, cx: &mut OpContext<'_>, barrier: Operand) -> Step {
        let Some(mut corner) = self.issue.corner(cx)? else {
            return Flow::done();
        };
        let shared = self.target.read(cx)?;
        let rank = cx.position()?.rank;
        let mut barrier = barriers::address(&cx.read(barrier)?)?;
        let mut partners = self.partners(cx)?;
        if self.is_paired {
            barrier = cx.map_shared(barrier, rank & !1)?;
        }
        if let Some(axis) = self.halved_axis {
            corner.indices[axis] += i64::from(rank & 1) * self.source.lengths[axis];
            partners = vec![rank];
        }
        let is_collective = partners.len() > 1;
        let fills_zeros = self.out_of_bounds == OutOfBounds::Zeros;
        let kind = if fills_zeros || is_collective || corner.rows.is_some() {
            CopyKind::Tensor
        } else {
            CopyKind::Plain
        };
        let segments = self.source.segments(cx, &shared, &corner, kind)?;
        let is_clipped = || segments.iter().any(|segment| segment.inside < PIECE);
        if self.out_of_bounds == OutOfBounds::Never && is_clipped() {
            let rule = "a window that is promised to be in bounds leaves its array";
            return Err(Stop::ub(Ub::OutOfBounds, rule));
        }
        let turn = partners.iter().filter(|&&partner| partner < rank).count();
        let start_of = |turn: usize| segments.len() * turn / partners.len();
        let share = &segments[start_of(turn)..start_of(turn + 1)];
        let delivery = Delivery {
            target: shared.memref.base,
            barrier,
            multicast: is_collective.then(|| partners.iter().map(|rank| 1 << rank).sum()),
            is_paired: self.is_paired,
        };
        let filler = if fills_zeros {
            Filler::Zeros
        } else {
            Filler::Undef
        };
        load_segments(cx, delivery, share, filler)?;
        Flow::done()
    }

    /// `cp.async` neither checks bounds nor needs the TMA unit's alignment.
    fn by_threads(&self, cx: &mut OpContext<'_>, operands: Uniform<'_>) -> Result<Accesses> {
        let array = operands[self.source.array].memref()?;
        let shared = self.target.among(cx, operands)?;
        if self.partners(cx)?.len() > 1 {
            return Err(unsupported_without_barrier());
        }
        let corner = index_operands(cx, self.issue.indices, "the index")?;
        let sizes: Indices = self
            .source
            .lengths
            .iter()
            .map(|length| length.abs())
            .collect();
        let is_inside = |axis: usize| (0..=array.sizes[axis] - sizes[axis]).contains(&corner[axis]);
        if !(0..corner.len()).all(is_inside) {
            let rule = "the window of a load with no barrier leaves its array";
            return Err(Stop::ub(Ub::OutOfBounds, rule));
        }
        let offset = strided_position(array.offset, &corner, &array.strides);
        let window = MemRef {
            offset,
            sizes,
            ..array.clone()
        };
        let window = Reference::new(window, cx.type_of(self.source.array), Transforms::NONE)?;
        let ((), writes) = cx.asynchronously(|cx| {
            let elements = window.read(cx)?;
            shared.write(cx, &elements)
        })?;
        Ok(Accesses::writing(writes))
    }
}

/// Copies or reduces shared memory to a window.
struct Store {
    source: MemRefOperand,
    target: Window,
    issue: Issue,
    /// A reduction that the type does not allow is a fault only once the copy is issued.
    reduction: Option<Result<Rule>>,
    commits: bool,
}

impl Store {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let source = MemRefOperand::prepare(op, "source")?;
        let element = element_type(op.type_of(source.operand))?;
        // The cases that follow those of PTX are `umin`, `umax`, `smin` and `smax`.
        let reduction = setting(op, "reduction_op").map(|case| match case {
            8 => Reduction::Min.on_type(element, false),
            9 => Reduction::Max.on_type(element, false),
            10 => Reduction::Min.on_type(element, true),
            11 => Reduction::Max.on_type(element, true),
            _ => Reduction::ALL[case as usize].on_type(element, false),
        });
        Ok(Self {
            source,
            target: Window::prepare(op, "target")?,
            issue: Issue::prepare(op)?,
            reduction,
            commits: flag_or_true(op, "commit_group"),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if let Some(corner) = self.issue.corner(cx)? {
            let rule = self.reduction.clone().transpose()?;
            for &row in corner.rows.iter().flatten() {
                check_store(&[row], rule.is_some())?;
            }
            let shared = self.source.read(cx)?;
            check_store(&corner.indices, rule.is_some())?;
            let kind = if rule.is_some() || corner.rows.is_some() {
                CopyKind::Tensor
            } else {
                CopyKind::Plain
            };
            let segments = self.target.segments(cx, &shared, &corner, kind)?;
            store_segments(cx, shared.memref.base, &segments, rule)?;
        }
        if self.commits {
            groups::commit(cx, Queue::Bulk);
        }
        Flow::done()
    }
}
