//! Accesses to memrefs at indices that a map gives.

use mliri_kit::memref::view::View;
use mliri_kit::shape::{Indices, index_operands, indices_at};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, static_shape};
use mliri_machine::{Flow, OpContext, Step};

use super::apply_to_operands;
use crate::memref::copy::{End, transfer};

pub(super) fn register(ops: &mut Ops) {
    ops.add("affine.load", |cx| {
        let (view, indices) = element(cx, 0, "map")?;
        Flow::result(view.load(cx, &indices)?)
    });
    ops.add("affine.store", |cx| {
        let (view, indices) = element(cx, 1, "map")?;
        let value = cx.operand(0)?;
        view.store(cx, &indices, &value)?;
        Flow::done()
    })
    .stores_first_operand();
    ops.add("affine.vector_load", vector_load);
    ops.add("affine.vector_store", vector_store);
    ops.inert("affine.prefetch");
    ops.add("affine.dma_start", dma_start);
    ops.add("affine.dma_wait", |cx| {
        end_of_transfer(cx, 0, "tag_map").and_then(|_| Flow::done())
    });
}

/// The element that this operand and its indices name, and the position of the next operand.
fn end_of_transfer(cx: &OpContext<'_>, memref: usize, map: &str) -> Result<(End, usize)> {
    let (indices, operands) = apply_to_operands(cx, map, memref + 1)?;
    Ok((
        End::new(
            &View::of_operand(cx, memref)?,
            cx.operand_type(memref),
            &indices,
        )?,
        operands.end,
    ))
}

fn dma_start(cx: &mut OpContext<'_>) -> Step {
    let (source, next) = end_of_transfer(cx, 0, "src_map")?;
    let (target, next) = end_of_transfer(cx, next, "dst_map")?;
    let (_tag, next) = end_of_transfer(cx, next, "tag_map")?;
    let stride = index_operands(cx, next + 1..cx.op().operand_ids().len(), "the stride")?;
    let count = cx.operand(next)?.to_i64("the number of elements")?;
    transfer(
        cx,
        &source,
        &target,
        count,
        stride.first().copied().zip(stride.last().copied()),
    )?;
    Flow::done()
}

/// The memref that is this operand, and what the map makes of the operands after it.
fn element(cx: &OpContext<'_>, memref: usize, map: &str) -> Result<(View, Indices)> {
    Ok((
        View::of_operand(cx, memref)?,
        apply_to_operands(cx, map, memref + 1)?.0,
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

fn vector_load(cx: &mut OpContext<'_>) -> Step {
    let (view, start) = element(cx, 0, "map")?;
    let shape = static_shape(cx.result_type(0), cx.layout()).unwrap_or_default();
    Flow::result(Tensor::from_fn(&shape, |lane| {
        view.load(cx, &lane_indices(&start, &shape, lane)?)
    })?)
}

fn vector_store(cx: &mut OpContext<'_>) -> Step {
    let (view, start) = element(cx, 1, "map")?;
    let vector = cx.operand(0)?;
    let vector = vector.tensor()?;
    for (lane, value) in vector.iter().enumerate() {
        view.store(cx, &lane_indices(&start, vector.shape(), lane)?, &value)?;
    }
    Flow::done()
}
