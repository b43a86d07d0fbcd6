//! Loads and stores of a warpgroup's vectors.

use mliri_ir::Attr;
use mliri_kit::shape::element_type;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::Scope;
use mliri_machine::value::{Shape, Tensor, Value, Values};
use mliri_machine::{OpContext, Step};
use smallvec::smallvec;

use super::layout::Layout;
use super::reference::{MemRefOperand, Reference, is_in_cluster};
use super::warpgroup::{
    Barriers, THREADS, Uniform, define_once, gathered, no_result, require_uniform,
    require_warpgroup, share,
};
use super::{barriers, result_shape, slices};
use crate::attributes::{flag, setting};
use crate::hardware::copies::Delivery;
use crate::hardware::mbarrier::{self, Arrival};
use crate::hardware::reduction::{Reduction, Rule};
use crate::hardware::tcgen05::fences;

pub(super) fn register(ops: &mut Ops) {
    ops.define("mosaic_gpu.vector_load", Load::prepare, Load::run);
    define_once(
        ops,
        "mosaic_gpu.vector_store",
        Barriers::Around,
        Store::prepare,
        Store::act,
        no_result,
    )
    .partial("other devices' memory");
    define_once(
        ops,
        "mosaic_gpu.async_store_smem",
        Barriers::Around,
        PeerStore::prepare,
        PeerStore::act,
        no_result,
    );
}

/// Reads a whole memref. No barrier comes before or after it, so each thread reads the elements
/// that its layout gives it.
struct Load {
    source: MemRefOperand,
    shape: Shape,
    /// Without one, as for a splat, each thread reads all the elements.
    layout: Option<Layout>,
}

impl Load {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        require_warpgroup(op)?;
        let shape = result_shape(op)?;
        let layouts = op.attr("out_layouts").and_then(Attr::as_array);
        Ok(Self {
            source: MemRefOperand::prepare(op, "source")?,
            layout: layouts.and_then(|layouts| Layout::read(layouts.first()?, &shape)),
            shape,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = self.source.read(cx)?;
        let thread = (cx.position()?.index % THREADS) as usize;
        let own = match &self.layout {
            Some(layout) => {
                let positions = (0..layout.share()).map(|entry| layout.position(thread, entry));
                source.read_at(cx, positions)?
            }
            None => source.read(cx)?,
        };
        let contribution = smallvec![cx.read(self.source.operand)?, own.into()];
        let assemble = |cx: &mut OpContext<'_>, all: &[&Values]| {
            require_uniform(cx, all.iter().map(|theirs| &theirs[..1]))?;
            let parts: Result<Vec<_>> = all.iter().map(|theirs| theirs[1].tensor()).collect();
            cx.plan::<Self>()?.assemble(&parts?).map(Value::from)
        };
        gathered(cx, Barriers::None, contribution, assemble, share)
    }

    /// The vector of which each thread has read its part.
    fn assemble(&self, parts: &[&Tensor]) -> Result<Tensor> {
        let Some(layout) = &self.layout else {
            let mut whole = parts[0].clone();
            whole.reshape(&self.shape)?;
            return Ok(whole);
        };
        let mut whole = Tensor::splat(&self.shape, parts[0].get(0));
        for (thread, part) in parts.iter().enumerate() {
            for (entry, element) in part.iter().enumerate() {
                whole.set(layout.position(thread, entry), element)?;
            }
        }
        Ok(whole)
    }
}

/// Writes a whole memref, or updates each element atomically if the op has an `atomic_type`.
struct Store {
    value: Operand,
    target: MemRefOperand,
    update: Option<Rule>,
    /// The scope of the atomic updates.
    scope: Scope,
}

impl Store {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        if flag(op, "multimem") {
            return Err(Stop::unsupported("a store to other devices"));
        }
        let is_shared = is_in_cluster(op.type_of(op.named("target")?));
        Self::with_scope(
            op,
            if is_shared {
                Scope::Block
            } else {
                Scope::Device
            },
        )
    }

    fn with_scope(op: OpView<'_>, scope: Scope) -> Result<Self> {
        use Reduction::{Add, And, Max, Min, Or, Xor};
        const ATOMIC_TYPES: [Reduction; 6] = [Add, Min, Max, And, Or, Xor];
        let target = MemRefOperand::prepare(op, "target")?;
        let mut update = None;
        if let Some(case) = setting(op, "atomic_type") {
            let element = element_type(op.type_of(target.operand))?;
            let rule = ATOMIC_TYPES[case as usize].on_type(element, false)?;
            update = Some(if scope == Scope::Device {
                rule.in_global_memory()
            } else {
                rule
            });
        }
        Ok(Self {
            value: op.named("value")?,
            target,
            update,
            scope,
        })
    }

    fn act(&self, cx: &mut OpContext<'_>, operands: Uniform<'_>) -> Result<()> {
        let target = self.target.among(cx, operands)?;
        self.write(cx, &target, operands[self.value].tensor()?)
    }

    fn write(&self, cx: &mut OpContext<'_>, target: &Reference, value: &Tensor) -> Result<()> {
        let Some(rule) = self.update else {
            return target.write(cx, value);
        };
        cx.atomically(self.scope, |cx| {
            target.scatter(value, |elements, piece| {
                let offsets = (0..).step_by(target.width as usize / 8);
                for (lane, offset) in piece.lanes.zip(offsets) {
                    rule.update(cx, piece.at.offset(offset), elements.get(lane).number()?)?;
                }
                Ok(())
            })
        })
    }
}

/// An asynchronous store to another block of the cluster. The warpgroup arrives at that block's
/// barrier, and announces the bytes, itself.
struct PeerStore {
    store: Store,
    barrier: Operand,
    /// The peer's coordinate along `cluster_axis`.
    block: Operand,
    cluster_axis: usize,
}

impl PeerStore {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            store: Store::with_scope(op, Scope::Cluster)?,
            barrier: op.named("barrier")?,
            block: op.named("block")?,
            cluster_axis: setting(op, "cluster_dim").unwrap_or(0) as usize,
        })
    }

    fn act(&self, cx: &mut OpContext<'_>, operands: Uniform<'_>) -> Result<()> {
        let mut coordinates = [None; 3];
        coordinates[self.cluster_axis] = Some(operands[self.block].to_i64("the block")?);
        let rank = slices::peer(cx, coordinates)?;
        let mut target = self.store.target.among(cx, operands)?;
        target.memref.base = cx.map_shared(target.memref.base, rank)?;
        let barrier = cx.map_shared(barriers::address(&operands[self.barrier])?, rank)?;
        let bytes = target.len() as u64 * u64::from(target.width) / 8;
        let arrivals = if barriers::orders_tensor_core(cx.type_of(self.barrier)) {
            fences::before_synchronising(cx)?;
            1
        } else {
            THREADS
        };
        let arrival = Arrival {
            bytes,
            ..Arrival::of(arrivals.into())
        };
        mbarrier::arrive(cx, barrier, arrival)?;
        let delivery = Delivery::new(target.memref.base, barrier);
        let value = operands[self.store.value].tensor()?;
        delivery.complete(cx, bytes, |cx, _| self.store.write(cx, &target, value))
    }
}
