//! Loads and stores of a warpgroup's vectors.

use mliri_kit::shape::element_type;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::Scope;
use mliri_machine::value::{Tensor, Value, static_shape};
use mliri_machine::{Flow, Machine};

use super::reference::{Reference, is_in_cluster};
use super::warpgroup::{THREADS, once};
use super::{barriers, slices};
use crate::hardware::copies::Delivery;
use crate::hardware::mbarrier::{self, Arrival};
use crate::hardware::reduction::Reduction;
use crate::operands::{flag, setting};

pub(super) fn register(ops: &mut Ops) {
    ops.add("mosaic_gpu.vector_load", |m| {
        once(m, load, |_, value| Flow::result(value.clone()))
    });
    ops.add("mosaic_gpu.vector_store", |m| {
        once(m, store, |_, ()| Flow::done())
    })
    .partial("other devices' memory");
    ops.add("mosaic_gpu.async_store_smem", |m| {
        once(m, store_to_peer, |_, ()| Flow::done())
    });
}

fn load(m: &mut Machine<'_>, operands: &[Value]) -> Result<Value> {
    let mut elements = Reference::of_operand(m, 0, &operands[0])?.read(m)?;
    elements.reshape(&static_shape(m.result_type(0), m.layout()).unwrap_or_default())?;
    Ok(elements.into())
}

fn store(m: &mut Machine<'_>, operands: &[Value]) -> Result<()> {
    if flag(m.op(), "multimem") {
        return Err(Stop::unsupported("a store to other devices"));
    }
    let scope = if is_in_cluster(m.operand_type(1)) {
        Scope::Block
    } else {
        Scope::Device
    };
    write(
        m,
        &Reference::of_operand(m, 1, &operands[1])?,
        operands[0].tensor()?,
        scope,
    )
}

/// `scope` is that of the op's `atomic_type`, if it has one.
fn write(m: &mut Machine<'_>, target: &Reference, value: &Tensor, scope: Scope) -> Result<()> {
    use Reduction::*;
    let Some(case) = setting(m.op(), "atomic_type") else {
        return target.write(m, value);
    };
    let rule = [Add, Min, Max, And, Or, Xor][case as usize]
        .on_type(element_type(m.operand_type(1))?, false)?;
    let rule = if scope == Scope::Device {
        rule.in_global_memory()
    } else {
        rule
    };
    m.atomically(scope, |m| {
        target.scatter(value, |elements, piece| {
            let offsets = (0..).step_by(target.width as usize / 8);
            piece.lanes.zip(offsets).try_for_each(|(lane, at)| {
                rule.update(m, piece.at.offset(at), elements.get(lane).number()?)
            })
        })
    })
}

/// The warpgroup arrives at the peer's barrier, and announces the bytes, itself.
fn store_to_peer(m: &mut Machine<'_>, operands: &[Value]) -> Result<()> {
    let mut coordinates = [None; 3];
    coordinates[setting(m.op(), "cluster_dim").unwrap_or(0) as usize] =
        Some(operands[3].to_i64("the block")?);
    let rank = slices::peer(m, coordinates)?;
    let mut target = Reference::of_operand(m, 1, &operands[1])?;
    target.memref.base = m.map_shared(target.memref.base, rank)?;
    let barrier = m.map_shared(barriers::address(&operands[2])?, rank)?;
    let bytes = target.len() as u64 * u64::from(target.width) / 8;
    mbarrier::arrive(
        m,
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
    delivery.complete(m, bytes, |m, _| {
        write(m, &target, operands[0].tensor()?, Scope::Cluster)
    })
}
