//! Loads and stores of a warpgroup's vectors.

use mliri_kit::shape::element_type;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::Scope;
use mliri_machine::value::{Tensor, Value, static_shape};
use mliri_machine::{Flow, OpContext};

use super::reference::{Reference, is_in_cluster};
use super::warpgroup::{THREADS, once};
use super::{barriers, slices};
use crate::hardware::copies::Delivery;
use crate::hardware::mbarrier::{self, Arrival};
use crate::hardware::reduction::Reduction;
use crate::operands::{flag, setting};

pub(super) fn register(ops: &mut Ops) {
    ops.add("mosaic_gpu.vector_load", |cx| {
        once(cx, load, |_, value| Flow::result(value.clone()))
    });
    ops.add("mosaic_gpu.vector_store", |cx| {
        once(cx, store, |_, ()| Flow::done())
    })
    .partial("other devices' memory");
    ops.add("mosaic_gpu.async_store_smem", |cx| {
        once(cx, store_to_peer, |_, ()| Flow::done())
    });
}

fn load(cx: &mut OpContext<'_>, operands: &[Value]) -> Result<Value> {
    let mut elements = Reference::of_operand(cx, 0, &operands[0])?.read(cx)?;
    elements.reshape(&static_shape(cx.result_type(0), cx.layout()).unwrap_or_default())?;
    Ok(elements.into())
}

fn store(cx: &mut OpContext<'_>, operands: &[Value]) -> Result<()> {
    if flag(cx.op(), "multimem") {
        return Err(Stop::unsupported("a store to other devices"));
    }
    let scope = if is_in_cluster(cx.operand_type(1)) {
        Scope::Block
    } else {
        Scope::Device
    };
    write(
        cx,
        &Reference::of_operand(cx, 1, &operands[1])?,
        operands[0].tensor()?,
        scope,
    )
}

/// `scope` is that of the op's `atomic_type`, if it has one.
fn write(cx: &mut OpContext<'_>, target: &Reference, value: &Tensor, scope: Scope) -> Result<()> {
    use Reduction::*;
    let Some(case) = setting(cx.op(), "atomic_type") else {
        return target.write(cx, value);
    };
    let rule = [Add, Min, Max, And, Or, Xor][case as usize]
        .on_type(element_type(cx.operand_type(1))?, false)?;
    let rule = if scope == Scope::Device {
        rule.in_global_memory()
    } else {
        rule
    };
    cx.atomically(scope, |cx| {
        target.scatter(value, |elements, piece| {
            let offsets = (0..).step_by(target.width as usize / 8);
            piece.lanes.zip(offsets).try_for_each(|(lane, at)| {
                rule.update(cx, piece.at.offset(at), elements.get(lane).number()?)
            })
        })
    })
}

/// The warpgroup arrives at the peer's barrier, and announces the bytes, itself.
fn store_to_peer(cx: &mut OpContext<'_>, operands: &[Value]) -> Result<()> {
    let mut coordinates = [None; 3];
    coordinates[setting(cx.op(), "cluster_dim").unwrap_or(0) as usize] =
        Some(operands[3].to_i64("the block")?);
    let rank = slices::peer(cx, coordinates)?;
    let mut target = Reference::of_operand(cx, 1, &operands[1])?;
    target.memref.base = cx.map_shared(target.memref.base, rank)?;
    let barrier = cx.map_shared(barriers::address(&operands[2])?, rank)?;
    let bytes = target.len() as u64 * u64::from(target.width) / 8;
    mbarrier::arrive(
        cx,
        barrier,
        Arrival {
            count: THREADS.into(),
            bytes,
            ..Arrival::ONE
        },
    )?;
    let delivery = Delivery {
        target: target.memref.base,
        barrier,
        multicast: None,
    };
    delivery.complete(cx, bytes, |cx, _| {
        write(cx, &target, operands[0].tensor()?, Scope::Cluster)
    })
}
