//! Allocating tensor memory, the products that accumulate there, and cluster launch control.

use mliri_ir::Type;
use mliri_kit::shape::shape_of;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Collective, Participants};
use mliri_machine::value::{Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::barriers;
use super::companions::CompanionOperands;
use super::products::{accumulate, entry};
use super::reference::{MemRefOperand, Transforms, element_width};
use super::slices::starting_at;
use super::tensor_memory::{TensorRef, is_in_tensor_memory};
use super::warpgroup::{acting_threads, is_leader};
use crate::attributes::{amount_or, flag};
use crate::hardware::launch_control;
use crate::hardware::matrix::Entry;
use crate::hardware::tcgen05::memory::{self, LEAST_COLUMNS};
use crate::hardware::tcgen05::{self, Blocks, Class};
use crate::operands::is_enabled;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "mosaic_gpu.tmem_alloc",
        |op| Ok((op.named("address")?, columns(op)?)),
        allocate,
    );
    ops.define(
        "mosaic_gpu.tmem_dealloc",
        allocation_of,
        |&(source, columns), cx| {
            let address = cx.read(source)?.memref()?.base.address();
            by_block(cx, move |cx| memory::deallocate(cx, address, columns))
        },
    );
    ops.add("mosaic_gpu.tmem_relinquish_alloc_permit", |cx| {
        memory::relinquish(cx)?;
        Flow::done()
    });
    ops.define_on("mosaic_gpu.tmem_layout_cast", ["source"], |[source], cx| {
        Flow::result(cx.consume(source)?)
    });
    ops.define(
        "mosaic_gpu.slice_tmem",
        |op| Ok((op.named("source")?, amount_or(op, "offset", 0))),
        |&(source, offset), cx| {
            let first = cx.read(source)?.memref()?.base;
            memref_at(cx, first.offset(offset as i64))
        },
    );
    ops.define(
        "mosaic_gpu.async_store_smem_to_tmem",
        CopyFromShared::prepare,
        CopyFromShared::run,
    );
    ops.define("mosaic_gpu.tcgen05_mma", Mma::prepare, Mma::run)
        .partial("scaled and sparse products of other than 128 rows in a block");
    ops.define(
        "mosaic_gpu.tcgen05_commit_arrive",
        Issuer::with_barrier,
        commit,
    );
    ops.define(
        "mosaic_gpu.try_cluster_cancel",
        |op| Ok((op.named("response")?, Issuer::with_barrier(op)?)),
        try_cancel,
    );
    ops.define_on(
        "mosaic_gpu.query_cluster_cancel",
        ["response"],
        |[response], cx| {
            let response = first_byte(cx, response)?;
            let response = launch_control::load_response(cx, response)?;
            let [x, y, z] = [0, 1, 2].map(|axis| launch_control::first_block(&response, axis));
            Flow::results([x, y, z, launch_control::is_cancelled(&response)].map(Value::from))
        },
    );
}

pub(super) fn extents_of(ty: &Type) -> Vec<usize> {
    let extents = ty.static_shape().unwrap_or_default().into_iter();
    extents.map(|extent| extent as usize).collect()
}

/// The address of a memref's first element, in shared memory.
fn first_byte(cx: &OpContext<'_>, operand: Operand) -> Result<Pointer> {
    let size = element_width(cx.type_of(operand))?.div_ceil(8);
    let value = cx.read(operand)?;
    let memref = value.memref()?;
    Ok(memref
        .base
        .offset(memref.offset.saturating_mul(size.into())))
}

/// How many columns a `tmem_alloc` takes.
fn columns(op: OpView<'_>) -> Result<u64> {
    let elements = extents_of(op.result_type()?).last().copied().unwrap_or(0) as u64;
    let needed = elements / amount_or(op, "packing", 1).max(1);
    Ok(needed
        .max(LEAST_COLUMNS.into())
        .checked_next_power_of_two()
        .unwrap_or(0))
}

/// The operand of a `tmem_dealloc`, and how many columns it has.
fn allocation_of(op: OpView<'_>) -> Result<(Operand, u64)> {
    let source = op.named("source")?;
    let mut maker = op.value_of(source).defining_op();
    while let Some(cast) = maker.filter(|maker| maker.name() == "mosaic_gpu.tmem_layout_cast") {
        maker = cast.operand(0).defining_op();
    }
    match maker.filter(|maker| maker.name() == "mosaic_gpu.tmem_alloc") {
        Some(maker) => Ok((source, columns(OpView::new(maker, op.program()))?)),
        None => Err(Stop::unsupported("deallocating a view of tensor memory")),
    }
}

/// One thread of the block does `act`.
fn by_block(cx: &mut OpContext<'_>, act: impl FnOnce(&mut OpContext<'_>) -> Step) -> Step {
    let threads = cx.position()?.launch.block_threads();
    if is_leader(cx, threads)? {
        act(cx)
    } else {
        Flow::done()
    }
}

/// The address reaches all threads through shared memory.
fn allocate(&(slot, columns): &(Operand, u64), cx: &mut OpContext<'_>) -> Step {
    let slot = first_byte(cx, slot)?;
    cx.then(move |cx, _| {
        let address = Number::from_word(32, cx.memory.load_word(slot, 32, 4)?);
        let address = Value::from(address).to_i64("the address in tensor memory")?;
        memref_at(cx, Pointer::NULL.offset(address))
    });
    cx.then(|cx, _| cx.barrier(Collective::new("barrier", Participants::Block).uniform()));
    by_block(cx, |cx| memory::allocate(cx, slot, columns))
}

fn memref_at(cx: &OpContext<'_>, address: Pointer) -> Step {
    Flow::result(starting_at(
        cx,
        address,
        cx.result_type(0),
        Transforms::NONE,
    )?)
}

/// Which thread issues an op, and for which blocks.
pub(super) struct Issuer {
    threads: u32,
    predicate: Option<Operand>,
    pub blocks: Blocks,
}

impl Issuer {
    pub fn prepare(op: OpView<'_>) -> Self {
        Self {
            threads: acting_threads(op),
            predicate: None,
            blocks: Blocks::paired_if(flag(op, "collective")),
        }
    }

    fn with_barrier(op: OpView<'_>) -> Result<(Self, Operand)> {
        let issuer = Self {
            predicate: op.optional("predicate")?,
            ..Self::prepare(op)
        };
        if flag(op, "commit_a_read_only") {
            return Err(Stop::unsupported("a commit of only the reads of A"));
        }
        Ok((issuer, op.named("barrier")?))
    }

    pub fn is_running(&self, cx: &mut OpContext<'_>) -> Result<bool> {
        Ok(is_leader(cx, self.threads)? && is_enabled(cx, self.predicate)?)
    }
}

fn commit((issuer, barrier): &(Issuer, Operand), cx: &mut OpContext<'_>) -> Step {
    if issuer.is_running(cx)? {
        let barrier = barriers::address(&cx.read(*barrier)?)?;
        let mask = issuer.blocks.ranks(cx)?.map(|rank| 1 << rank).sum();
        tcgen05::commit(cx, barrier, (issuer.blocks == Blocks::Pair).then_some(mask))?;
    }
    Flow::done()
}

fn try_cancel(
    (response, (issuer, barrier)): &(Operand, (Issuer, Operand)),
    cx: &mut OpContext<'_>,
) -> Step {
    if issuer.is_running(cx)? {
        let barrier = barriers::address(&cx.read(*barrier)?)?;
        launch_control::try_cancel(cx, first_byte(cx, *response)?, barrier, true)?;
    }
    Flow::done()
}

/// The elements of a memref in the shared memory of the block `rank`.
pub(super) fn read_shared(
    cx: &mut OpContext<'_>,
    matrix: &MemRefOperand,
    rank: u32,
) -> Result<Tensor> {
    let mut reference = matrix.read(cx)?;
    reference.memref.base = cx.map_shared(reference.memref.base, rank)?;
    reference.read(cx)
}

struct CopyFromShared {
    source: MemRefOperand,
    target: TensorRef,
    issuer: Issuer,
}

impl CopyFromShared {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: MemRefOperand::prepare(op, "source")?,
            target: TensorRef::prepare(op, "target")?,
            issuer: Issuer::prepare(op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if self.issuer.is_running(cx)? {
            let view = cx.read(self.target.operand)?;
            tcgen05::issue(cx, Class::Copy, |cx| {
                self.issuer.blocks.ranks(cx)?.try_for_each(|rank| {
                    let elements = read_shared(cx, &self.source, rank)?;
                    self.target.write(cx, &view, rank, &elements)
                })
            })?;
        }
        Flow::done()
    }
}

enum Left {
    Shared(MemRefOperand),
    TensorMemory(TensorRef),
}

/// `sums = a × b`, plus `sums` if `accumulate` holds. In a pair, each block has its own rows of `a`
/// and of the sums, and half of the columns of `b`.
struct Mma {
    sums: TensorRef,
    a: Left,
    b: MemRefOperand,
    accumulates: Operand,
    /// Of `a`, `b` and the sums.
    entries: [Entry; 3],
    companions: CompanionOperands,
    issuer: Issuer,
}

impl Mma {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        /// A pair splits wider products, and so shares out the columns of `b` in another way.
        const MAX_COLUMNS: usize = 256;
        let [sums, a, b, accumulates] = op.all_named(["sums", "a", "b", "accumulate"])?;
        let is_too_wide =
            flag(op, "collective") && extents_of(op.type_of(sums)).last() > Some(&MAX_COLUMNS);
        if is_too_wide {
            return Err(Stop::unsupported(
                "a `tcgen05_mma` that is wider than 256 for a pair",
            ));
        }
        let entry = |matrix| entry(op.type_of(matrix));
        Ok(Self {
            sums: TensorRef::prepare(op, "sums")?,
            a: if is_in_tensor_memory(op.type_of(a)) {
                Left::TensorMemory(TensorRef::prepare(op, "a")?)
            } else {
                Left::Shared(MemRefOperand::prepare(op, "a")?)
            },
            b: MemRefOperand::prepare(op, "b")?,
            accumulates,
            entries: [entry(a)?.as_factor(), entry(b)?.as_factor(), entry(sums)?],
            companions: CompanionOperands::prepare(op)?,
            issuer: Issuer::prepare(op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if self.issuer.is_running(cx)? {
            tcgen05::issue(cx, self.class(cx)?, |cx| self.multiply(cx))?;
        }
        Flow::done()
    }

    fn class(&self, cx: &OpContext<'_>) -> Result<Class> {
        let view = cx.read(self.sums.operand)?;
        let [rows, columns] = shape_of(&view.memref()?.sizes)?[..] else {
            return Err(Stop::invalid("the sums of a product must be a matrix"));
        };
        let first_rank = self.issuer.blocks.ranks(cx)?.start;
        Ok(Class::Product {
            sums: self.sums.origin(&view, first_rank)?,
            shape: [rows, columns],
        })
    }

    /// The parts of `b` that the blocks have, side by side.
    fn read_b(&self, cx: &mut OpContext<'_>) -> Result<Tensor> {
        let ranks = self.issuer.blocks.ranks(cx)?;
        let parts = ranks.map(|rank| read_shared(cx, &self.b, rank));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let &[depth, share] = parts[0].shape() else {
            return Err(Stop::invalid("the factors of a product must be matrices"));
        };
        let columns = share * parts.len();
        Tensor::from_fn(&[depth, columns], |position| {
            let column = position % columns;
            Ok(parts[column / share].get(position / columns * share + column % share))
        })
    }

    fn multiply(&self, cx: &mut OpContext<'_>) -> Result<()> {
        let view = cx.read(self.sums.operand)?;
        let accumulates = is_enabled(cx, Some(self.accumulates))?;
        let b = self.read_b(cx)?;
        for rank in self.issuer.blocks.ranks(cx)? {
            let a = match &self.a {
                Left::Shared(matrix) => read_shared(cx, matrix, rank)?,
                Left::TensorMemory(matrix) => matrix.read(cx, &cx.read(matrix.operand)?, rank)?,
            };
            let sums = if accumulates {
                self.sums.read(cx, &view, rank)?
            } else {
                Tensor::zeros(&shape_of(&view.memref()?.sizes)?, self.sums.width)?
            };
            let companions = self.companions.read(cx, rank, b.shape()[1])?;
            let sums = accumulate(self.entries, [&a, &b, &sums], &companions, &mut cx.env)?;
            self.sums.write(cx, &view, rank, &sums)?;
        }
        Ok(())
    }
}
