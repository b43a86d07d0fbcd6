//! Accesses to memrefs at indices that a map gives.

use mliri_kit::memref::view::View;
use mliri_kit::shape::{Indices, index_operands, indices_at};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, static_shape};
use mliri_machine::{Flow, Machine, Step};

use super::apply_to_operands;
use crate::memref::copy::{End, transfer};

pub(super) fn register(ops: &mut Ops) {
    ops.add("affine.load", |m| {
        let (view, indices) = element(m, 0, "map")?;
        Flow::result(view.load(m, &indices)?)
    });
    ops.add("affine.store", |m| {
        let (view, indices) = element(m, 1, "map")?;
        let value = m.operand(0)?;
        view.store(m, &indices, &value)?;
        Flow::done()
    })
    .stores_first_operand();
    ops.add("affine.vector_load", vector_load);
    ops.add("affine.vector_store", vector_store);
    ops.inert("affine.prefetch");
    ops.add("affine.dma_start", dma_start);
    ops.add("affine.dma_wait", |m| {
        end_of_transfer(m, 0, "tag_map").and_then(|_| Flow::done())
    });
}

/// The element that this operand and its indices name, and the position of the next operand.
fn end_of_transfer(m: &Machine<'_>, memref: usize, map: &str) -> Result<(End, usize)> {
    let (indices, operands) = apply_to_operands(m, map, memref + 1)?;
    Ok((
        End::new(
            &View::of_operand(m, memref)?,
            m.operand_type(memref),
            &indices,
        )?,
        operands.end,
    ))
}

fn dma_start(m: &mut Machine<'_>) -> Step {
    let (source, next) = end_of_transfer(m, 0, "src_map")?;
    let (target, next) = end_of_transfer(m, next, "dst_map")?;
    let (_tag, next) = end_of_transfer(m, next, "tag_map")?;
    let stride = index_operands(m, next + 1..m.op().operand_ids().len(), "the stride")?;
    let count = m.operand(next)?.to_i64("the number of elements")?;
    transfer(
        m,
        &source,
        &target,
        count,
        stride.first().copied().zip(stride.last().copied()),
    )?;
    Flow::done()
}

/// The memref that is this operand, and what the map makes of the operands after it.
fn element(m: &Machine<'_>, memref: usize, map: &str) -> Result<(View, Indices)> {
    Ok((
        View::of_operand(m, memref)?,
        apply_to_operands(m, map, memref + 1)?.0,
    ))
}

/// The indices of one lane of a vector, whose dimensions are the memref's last ones.
fn lane_indices(start: &[i64], shape: &[usize], lane: usize) -> Result<Indices> {
    let mut indices = Indices::from(start);
    let offsets = indices_at(shape, lane);
    if shape
        .iter()
        .rev()
        .skip(start.len())
        .any(|&extent| extent != 1)
    {
        return Err(Stop::unsupported(
            "a vector with more dimensions than its memref",
        ));
    }
    for (index, offset) in indices.iter_mut().rev().zip(offsets.into_iter().rev()) {
        *index = index.saturating_add(offset);
    }
    Ok(indices)
}

fn vector_load(m: &mut Machine<'_>) -> Step {
    let (view, start) = element(m, 0, "map")?;
    let shape = static_shape(m.result_type(0), m.layout()).unwrap_or_default();
    Flow::result(Tensor::from_fn(&shape, |lane| {
        view.load(m, &lane_indices(&start, &shape, lane)?)
    })?)
}

fn vector_store(m: &mut Machine<'_>) -> Step {
    let (view, start) = element(m, 1, "map")?;
    let vector = m.operand(0)?;
    let vector = vector.tensor()?;
    for (lane, value) in vector.iter().enumerate() {
        view.store(m, &lane_indices(&start, vector.shape(), lane)?, &value)?;
    }
    Flow::done()
}
