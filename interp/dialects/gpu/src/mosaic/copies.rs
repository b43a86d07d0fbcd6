//! Asynchronous copies between a window in global memory and a memref in shared memory.

use mliri_kit::memref::layout::require_strided;
use mliri_kit::shape::{Indices, element_type, index_operands, strided_position};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{MemRef, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::reference::{PIECE_BITS, Reference, Transforms};
use super::warpgroup::{THREADS, is_leader, once, scope, synchronise};
use super::{barriers, integers, slices};
use crate::hardware::copies::{Delivery, Filler, PIECE, Segment, load_runs, store_runs};
use crate::hardware::groups::{self, Accesses, Queue};
use crate::hardware::reduction::Reduction;
use crate::hardware::tensor_map::Swizzle;
use crate::hardware::tma::{BOX_ALIGNMENT, check_start, check_store};
use crate::hardware::{broken, require_aligned, require_shared};
use crate::operands::{flag, is_off, setting};

/// The cases of `oob_fill_mode`, besides `undefined`.
const PROMISE_IN_BOUNDS: i64 = 1;
const ZEROS: i64 = 2;

pub(super) fn register(ops: &mut Ops) {
    const MISSING: &str = "other devices' memory, and Blackwell's gathers and paired blocks";
    ops.add("mosaic_gpu.async_load", |cx| {
        if cx.op().operand_group(2).is_empty() {
            return once(cx, load_by_threads, |cx, accesses| {
                groups::add(cx, Queue::Copy, accesses);
                groups::commit(cx, Queue::Copy);
                Flow::done()
            });
        }
        if scope(cx)? != THREADS {
            return load(cx);
        }
        cx.then(|cx, _| load(cx));
        synchronise(cx)
    })
    .partial(MISSING);
    ops.add("mosaic_gpu.async_store", store).partial(MISSING);
    ops.inert("mosaic_gpu.async_prefetch");
}

/// The corner of the window, if the running thread issues the copy. The operand group `indices` is
/// followed by the predicate and the peer device.
fn corner(cx: &mut OpContext<'_>, indices: usize) -> Result<Option<Indices>> {
    let op = cx.op();
    if !op.operand_group(indices + 2).is_empty() || flag(op, "is_global_broadcast") {
        return Err(Stop::unsupported("a copy to or from another device"));
    }
    if op.has_attr("leader_tracked")
        || op
            .operand_group(indices)
            .any(|index| cx.operand_type(index).element().is_some())
    {
        return Err(Stop::unsupported(
            "Blackwell's gathering, scattering and leader-tracked copies",
        ));
    }
    if !is_leader(cx, scope(cx)?)? {
        return Ok(None);
    }
    match op.operand_group(indices + 1).next() {
        Some(predicate) if !cx.operand(predicate)?.to_bool("the predicate")? => Ok(None),
        _ => index_operands(cx, op.operand_group(indices), "the index").map(Some),
    }
}

/// The rules of the TMA unit, as they bear on the op. `axes` are the global dimensions that the
/// shared ones stand for.
fn check_window(global: &MemRef, shared: &Reference, corner: &[i64], axes: &[usize]) -> Result<()> {
    let last = global.sizes.len().wrapping_sub(1);
    let width = i64::from(shared.width);
    if shared.order.last().and_then(|&minor| axes.get(minor)) != Some(&last)
        || global.strides[last] != 1
    {
        return Err(broken(
            "the last dimension of a window must be contiguous in global and in shared memory",
        ));
    }
    let is_odd = |axis: usize| {
        global.sizes[axis] > 1 && global.strides[axis].wrapping_mul(width) % PIECE_BITS != 0
    };
    if (0..last).any(is_odd) {
        return Err(broken(format!(
            "a copy needs strides in global memory that are multiples of {PIECE} bytes"
        )));
    }
    check_start(corner[last] * width)?;
    // The unit sees the global array as tiles too, and would cut each at its edge.
    for (&axis, &tile) in axes.iter().rev().zip(shared.transforms.tile.iter().rev()) {
        if global.sizes[axis] > tile && corner[axis] % tile != 0 {
            let start = corner[axis];
            let rule = format!(
                "the window starts at {start} in dimension {axis}, within a tile of {tile}"
            );
            return Err(Stop::ub(Ub::Misaligned, rule));
        }
    }
    Ok(())
}

/// The pieces of a copy with the array that is the operand `global`. Any but the plainest copy
/// `needs_tensor_map`.
fn plan(
    cx: &mut OpContext<'_>,
    global: usize,
    shared: &Reference,
    corner: &[i64],
    needs_tensor_map: bool,
) -> Result<Vec<Segment>> {
    require_strided(cx.operand_type(global))?;
    let global = cx.operand(global)?.memref()?.clone();
    let width = i64::from(shared.width);
    let lengths = cx
        .attr("slice_lengths")?
        .as_dense_array()
        .unwrap_or_default();
    let axes: Vec<_> = (0..lengths.len())
        .filter(|&axis| lengths[axis] >= 0)
        .collect();
    check_window(&global, shared, corner, &axes)?;
    let align = if needs_tensor_map || shared.transforms.swizzle != Swizzle::None {
        BOX_ALIGNMENT
    } else {
        PIECE
    };
    require_shared(
        cx,
        shared.byte_at(shared.place(shared.memref.offset)),
        align,
        "the shared address of a copy",
    )?;
    let address = |position: i64| global.base.offset(position.saturating_mul(width) >> 3);
    require_aligned(
        address(global.offset),
        PIECE,
        "the global address of a copy",
    )?;
    let last = corner.len() - 1;
    let mut indices = Indices::from(corner);
    let mut runs = Vec::new();
    shared.for_each_piece(|piece| {
        if piece.lanes.len() as i64 * width != PIECE_BITS {
            return Err(broken(format!(
                "a copy needs rows that are a multiple of {PIECE} bytes"
            )));
        }
        axes.iter()
            .zip(piece.indices)
            .for_each(|(&axis, index)| indices[axis] = corner[axis] + index);
        let is_inside = indices
            .iter()
            .zip(&global.sizes)
            .all(|(index, &size)| (0..size).contains(index));
        let bits = if is_inside {
            (global.sizes[last] - indices[last]).saturating_mul(width)
        } else {
            0
        };
        runs.push(Segment {
            size: PIECE,
            offset: piece
                .at
                .address()
                .wrapping_sub(shared.memref.base.address()) as i64,
            global: address(strided_position(global.offset, &indices, &global.strides)),
            inside: bits.min(PIECE_BITS) as u64 / 8,
        });
        Ok(())
    })?;
    Ok(runs)
}

/// The ranks of the blocks that differ from the running one only along the op's `collective`
/// dimensions.
fn partners(cx: &OpContext<'_>) -> Result<Vec<u32>> {
    let axes = integers(cx.attr("collective")?).unwrap_or_default();
    let cluster = cx.position()?.launch.cluster;
    let along = |axis: usize| match axes.contains(&(axis as i64)) {
        true => (0..cluster[axis].into()).map(Some).collect(),
        false => vec![None],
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

/// In a collective load each block fetches its share for all, so that none gets the whole unless
/// all take part.
fn load(cx: &mut OpContext<'_>) -> Step {
    let Some(corner) = corner(cx, 3)? else {
        return Flow::done();
    };
    let shared = Reference::of_operand(cx, 1, &cx.operand(1)?)?;
    let barrier = barriers::address(&cx.operand(2)?)?;
    let partners = partners(cx)?;
    let fill = setting(cx.op(), "oob_fill_mode").unwrap_or(ZEROS);
    let runs = plan(cx, 0, &shared, &corner, fill == ZEROS || partners.len() > 1)?;
    if fill == PROMISE_IN_BOUNDS && runs.iter().any(|piece| piece.inside < PIECE) {
        return Err(Stop::ub(
            Ub::OutOfBounds,
            "a window that is promised to be in bounds leaves its array",
        ));
    }
    let rank = cx.position()?.rank;
    let turn = partners.iter().filter(|&&partner| partner < rank).count();
    let share = &runs[runs.len() * turn / partners.len()..runs.len() * (turn + 1) / partners.len()];
    let multicast = (partners.len() > 1).then(|| partners.iter().map(|rank| 1 << rank).sum());

    let delivery = Delivery {
        target: shared.memref.base,
        barrier,
        multicast,
    };
    load_runs(
        cx,
        delivery,
        share,
        if fill == ZEROS {
            Filler::Zeros
        } else {
            Filler::Undef
        },
    )?;
    Flow::done()
}

/// With no barrier the threads copy with `cp.async`, which neither checks bounds nor needs the TMA
/// unit's alignment.
fn load_by_threads(cx: &mut OpContext<'_>, operands: &[Value]) -> Result<Accesses> {
    let op = cx.op();
    let global = operands[0].memref()?;
    let shared = Reference::of_operand(cx, 1, &operands[1])?;
    if op.operand_group(3).end < operands.len()
        || partners(cx)?.len() > 1
        || op.has_attr("leader_tracked")
    {
        return Err(Stop::unsupported(
            "a load with no barrier that is predicated, collective or from another device",
        ));
    }
    let corner = index_operands(cx, op.operand_group(3), "the index")?;
    let lengths = cx
        .attr("slice_lengths")?
        .as_dense_array()
        .unwrap_or_default();
    let is_inside =
        |axis: usize| (0..=global.sizes[axis] - lengths[axis].abs()).contains(&corner[axis]);
    if !(0..corner.len()).all(is_inside) {
        return Err(Stop::ub(
            Ub::OutOfBounds,
            "the window of a load with no barrier leaves its array",
        ));
    }
    let offset = strided_position(global.offset, &corner, &global.strides);
    let sizes = lengths.iter().map(|length| length.abs());
    let window = MemRef {
        offset,
        sizes: sizes.collect(),
        ..global.clone()
    };
    let window = Reference::new(window, cx.operand_type(0), Transforms::NONE)?;
    let ((), writes) = cx.asynchronously(|cx| {
        window
            .read(cx)
            .and_then(|elements| shared.write(cx, &elements))
    })?;
    Ok(Accesses {
        writes,
        ..Accesses::default()
    })
}

fn store(cx: &mut OpContext<'_>) -> Step {
    /// The last cases of `reduction_op` are `umin`, `umax`, `smin` and `smax`.
    const FIRST_SIGNED: i64 = 10;
    if let Some(corner) = corner(cx, 2)? {
        let reductions = [
            &Reduction::ALL[..],
            &[Reduction::Min, Reduction::Max].repeat(2),
        ]
        .concat();
        let element = element_type(cx.operand_type(0))?;
        let rule = setting(cx.op(), "reduction_op")
            .map(|case| reductions[case as usize].on_type(element, case >= FIRST_SIGNED));
        let rule = rule.transpose()?;
        let shared = Reference::of_operand(cx, 0, &cx.operand(0)?)?;
        check_store(&corner, rule.is_some())?;
        let runs = plan(cx, 1, &shared, &corner, rule.is_some())?;
        store_runs(cx, shared.memref.base, &runs, rule)?;
    }
    if !is_off(cx.op(), "commit_group") {
        groups::commit(cx, Queue::Bulk);
    }
    Flow::done()
}
