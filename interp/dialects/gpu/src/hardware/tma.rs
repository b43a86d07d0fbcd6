//! Copies between a window of a tensor in global memory and a dense box in shared memory (PTX ISA,
//! "Tensors", in tiled mode). Coordinates run innermost first. Outside the tensor a load gives
//! zeros, and a store does nothing. A gather or a scatter moves four windows of one row each,
//! and a load in im2col mode the rows that [`im2col`] finds.

use mliri_kit::shape::{Indices, for_each_index};
use mliri_machine::OpContext;
use mliri_machine::memory::Action;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;

use super::copies::{Delivery, Filler, PIECE, Segment, load_segments, store_segments};
use super::reduction::Reduction;
use super::tensor_map::{Element, Layout, TensorMap};
use super::{broken, im2col, require_shared};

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
    /// `.im2col`: they are a channel and a pixel, and then an offset for each spatial dimension.
    Im2col,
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
        (Mode::Im2col, _) => {
            let (start, offsets) = coordinates.split_at(map.rank.min(coordinates.len()));
            let rows = im2col::pixels(map, start, offsets)?;
            append_rows(cx, map, &rows, start[0], shared, &mut pieces)?;
        }
        _ if matches!(map.layout, Layout::Im2col(_)) => {
            return Err(broken("a tensor map for im2col needs a copy in that mode"));
        }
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
    let extents: Indices = (1..map.rank)
        .rev()
        .map(|axis| map.window[axis].div_ceil(map.steps[axis]) as i64)
        .collect();
    // A box that is too large for shared memory must be refused before its rows are listed.
    require_box(
        cx,
        shared,
        map.row_size() * extents.iter().product::<i64>() as u64,
    )?;
    let mut rows = Vec::new();
    for_each_index(&extents, |indices| {
        rows.push(row_start(map, corner, indices));
        Ok(())
    })?;
    append_rows(cx, map, &rows, corner[0], shared, pieces)
}

fn require_box(cx: &mut OpContext<'_>, shared: Pointer, size: u64) -> Result<()> {
    let what = "the shared address of a tensor copy";
    require_shared(cx, shared, BOX_ALIGNMENT, what)?;
    cx.memory.probe(shared, size, 1, Action::Read)
}

/// Adds the window's part of each row of the tensor, from the coordinate `first_column` on.
fn append_rows(
    cx: &mut OpContext<'_>,
    map: &TensorMap,
    rows: &[Option<Pointer>],
    first_column: i64,
    shared: Pointer,
    pieces: &mut Vec<Segment>,
) -> Result<()> {
    let (element_bits, piece_size) = match map.layout {
        Layout::PaddedNibbles => (4, PIECE as i64 / 2),
        _ => (8 * map.element.size() as i64, PIECE as i64),
    };
    check_start(first_column * element_bits)?;
    require_box(cx, shared, map.row_size() * rows.len() as u64)?;
    // These count bytes along a row of the tensor.
    let start = first_column * element_bits / 8;
    let end = start + map.window[0] as i64 * element_bits / 8;
    let length = map.sizes[0] as i64 * element_bits / 8;
    for row in rows {
        for column in (start..end).step_by(piece_size as usize) {
            let inside = if row.is_some() && column >= 0 {
                (length - column).clamp(0, piece_size)
            } else {
                0
            };
            let unswizzled = shared.offset(pieces.len() as i64 * PIECE as i64);
            let place = map.swizzle.apply(unswizzled);
            pieces.push(Segment {
                offset: place.address().wrapping_sub(shared.address()) as i64,
                global: row.unwrap_or(map.base).offset(column),
                size: piece_size as u64,
                inside: inside as u64,
            });
        }
    }
    Ok(())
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
    if mode == Mode::Im2col {
        return Err(Stop::unsupported("a tensor store in im2col mode"));
    }
    if map.layout == Layout::PaddedNibbles {
        return Err(broken("a tensor map that pads nibbles is only for loads"));
    }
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
