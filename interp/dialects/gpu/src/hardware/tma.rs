//! Copies between a window of a tensor in global memory and a dense box in shared memory (PTX ISA,
//! "Tensors", in tiled mode). Coordinates run innermost first. Outside the tensor a load gives
//! zeros, and a store does nothing. A gather or a scatter moves four windows of one row each.

use mliri_kit::shape::{Indices, for_each_index};
use mliri_machine::OpContext;
use mliri_machine::memory::Action;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;

use super::copies::{Delivery, Filler, PIECE, Segment, load_segments, store_segments};
use super::reduction::Reduction;
use super::tensor_map::{Element, TensorMap};
use super::{broken, require_shared};

pub(crate) const BOX_ALIGNMENT: u64 = 128;

/// A window must start at a multiple of 16 bytes in its row.
pub(crate) fn check_start(bits_into_row: i64) -> Result<()> {
    if bits_into_row % (8 * PIECE as i64) == 0 {
        return Ok(());
    }
    let bytes = bits_into_row as f64 / 8.0;
    Err(Stop::ub(
        Ub::Misaligned,
        format!("the window starts {bytes} bytes into its row, which is not a multiple of {PIECE}"),
    ))
}

/// The address of the tensor's row that has these indices in the window, outermost first. There is
/// none for a row outside the tensor.
fn row_start(map: &TensorMap, corner: &[i64], indices: &[i64]) -> Option<Pointer> {
    let mut row = map.base;
    for (&index, axis) in indices.iter().rev().zip(1..) {
        let coordinate = corner[axis] + index * map.steps[axis] as i64;
        if !(0..map.sizes[axis] as i64).contains(&coordinate) {
            return None;
        }
        row = row.offset(coordinate.wrapping_mul(map.strides[axis] as i64));
    }
    Some(row)
}

/// What the coordinates of a copy mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// They are the corner of a window.
    Tile,
    /// `.tile::gather4` and `.tile::scatter4`: they are a column and four rows.
    FourRows,
}

/// The pieces of the box at `shared`, each with its place in the tensor.
fn pieces(
    cx: &mut OpContext<'_>,
    map: &TensorMap,
    (mode, coordinates): (Mode, &[i64]),
    shared: Pointer,
) -> Result<Vec<Segment>> {
    map.check()?;
    let mut pieces = Vec::new();
    match (mode, coordinates) {
        (Mode::Tile, corner) => append_window(cx, map, corner, shared, &mut pieces)?,
        (Mode::FourRows, &[column, ref rows @ ..]) if rows.len() == 4 && map.window[1] == 1 => {
            for &row in rows {
                append_window(cx, map, &[column, row], shared, &mut pieces)?;
            }
        }
        (Mode::FourRows, _) => {
            return Err(broken(
                "a gather or a scatter needs five coordinates, and a box of one row",
            ));
        }
    }
    Ok(pieces)
}

fn append_window(
    cx: &mut OpContext<'_>,
    map: &TensorMap,
    corner: &[i64],
    shared: Pointer,
    pieces: &mut Vec<Segment>,
) -> Result<()> {
    if corner.len() != map.rank {
        return Err(broken(format!(
            "a copy gives {} coordinates to a tensor map of rank {}",
            corner.len(),
            map.rank
        )));
    }
    if corner
        .iter()
        .any(|&coordinate| i32::try_from(coordinate).is_err())
    {
        return Err(broken("a coordinate of a tensor copy does not fit 32 bits"));
    }
    // These count bytes along a row of the tensor.
    let start = corner[0] * map.element.size() as i64;
    let length = map.sizes[0] as i64 * map.element.size() as i64;
    check_start(8 * start)?;
    require_shared(
        cx,
        shared,
        BOX_ALIGNMENT,
        "the shared address of a tensor copy",
    )?;
    let rows: Indices = (1..map.rank)
        .rev()
        .map(|axis| map.window[axis].div_ceil(map.steps[axis]) as i64)
        .collect();
    let box_size = map.row_size() * rows.iter().product::<i64>() as u64;
    cx.memory.probe(shared, box_size, 1, Action::Read)?;

    for_each_index(&rows, |indices| {
        let row = row_start(map, corner, indices);
        for column in (start..start + map.row_size() as i64).step_by(PIECE as usize) {
            let inside = if row.is_some() && column >= 0 {
                (length - column).clamp(0, PIECE as i64)
            } else {
                0
            };
            let place = map
                .swizzle
                .apply(shared.offset(pieces.len() as i64 * PIECE as i64));
            let offset = place.address().wrapping_sub(shared.address()) as i64;
            pieces.push(Segment {
                offset,
                global: row.unwrap_or(map.base).offset(column),
                size: PIECE,
                inside: inside as u64,
            });
        }
        Ok(())
    })
}

/// `cp.async.bulk.tensor` to shared memory.
pub(crate) fn load(
    cx: &mut OpContext<'_>,
    delivery: Delivery,
    map: &TensorMap,
    mode: Mode,
    corner: &[i64],
) -> Result<()> {
    let pieces = pieces(cx, map, (mode, corner), delivery.target)?;
    let filler = if map.fills_with_nan {
        Filler::Nan
    } else {
        Filler::Zeros
    };
    load_segments(cx, delivery, &pieces, filler)
}

/// `cp.async.bulk.tensor`, or `cp.reduce.async.bulk.tensor`, to global memory. It joins the
/// thread's bulk groups.
pub(crate) fn store(
    cx: &mut OpContext<'_>,
    source: Pointer,
    map: &TensorMap,
    mode: Mode,
    corner: &[i64],
    reduction: Option<Reduction>,
) -> Result<()> {
    let pieces = pieces(cx, map, (mode, corner), source)?;
    check_store(corner, reduction.is_some())?;
    if (reduction, map.element) == (Some(Reduction::Add), Element::F64) {
        return Err(Stop::unsupported("a tensor reduction of f64"));
    }
    let rule = reduction
        .map(|reduction| reduction.on(map.element))
        .transpose()?;
    store_segments(cx, source, &pieces, rule)
}

/// PTX ISA, `cp.async.bulk.tensor`: the coordinates of a store are not negative. It is silent about
/// reductions.
pub(crate) fn check_store(corner: &[i64], is_reduction: bool) -> Result<()> {
    if corner.iter().all(|&coordinate| coordinate >= 0) {
        return Ok(());
    }
    if is_reduction {
        return Err(Stop::unsupported(
            "a tensor reduction at a negative coordinate",
        ));
    }
    Err(broken("a tensor store starts at a negative coordinate"))
}
