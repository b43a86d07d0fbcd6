//! The part of an array in global memory that the TMA unit copies, and the rules for it.

use mliri_kit::memref::layout::require_strided;
use mliri_kit::shape::{Indices, strided_position};
use mliri_machine::OpContext;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::MemRef;

use super::reference::{PIECE_BITS, Reference};
use crate::attributes::list;
use crate::hardware::copies::{PIECE, Segment};
use crate::hardware::tensor_map::Swizzle;
use crate::hardware::tma::{BOX_ALIGNMENT, check_start};
use crate::hardware::{broken, require_aligned, require_shared};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CopyKind {
    /// Unless it swizzles, a bulk copy with no tensor map can do it.
    Plain,
    /// It needs a tensor map, and so a more aligned address in shared memory.
    Tensor,
}

/// Where a window starts.
#[derive(Default)]
pub(super) struct Corner {
    pub indices: Indices,
    /// For a gather or a scatter, the index that stands for each along the first dimension.
    pub rows: Option<Vec<i64>>,
}

pub(super) struct Window {
    pub array: Operand,
    /// The window's extent in each dimension, or -1 where the shared memref drops the dimension.
    pub lengths: Indices,
    /// The dimensions of the array that those of the shared memref stand for.
    kept_axes: Vec<usize>,
}

impl Window {
    /// `array` is the name of the operand in global memory.
    pub fn prepare(op: OpView<'_>, array: &str) -> Result<Self> {
        let lengths = list(op, "slice_lengths");
        Ok(Self {
            array: op.named(array)?,
            lengths: lengths.into(),
            kept_axes: (0..lengths.len())
                .filter(|&axis| lengths[axis] >= 0)
                .collect(),
        })
    }

    /// The pieces of a copy between `shared` and the window that starts at `corner`.
    pub fn segments(
        &self,
        cx: &mut OpContext<'_>,
        shared: &Reference,
        corner: &Corner,
        kind: CopyKind,
    ) -> Result<Vec<Segment>> {
        let rows = corner.rows.as_deref();
        let corner = &corner.indices[..];
        require_strided(cx.type_of(self.array))?;
        let array = cx.read(self.array)?;
        let array = array.memref()?;
        check_window(array, shared, corner, &self.kept_axes)?;
        let align = match (kind, shared.transforms.swizzle) {
            (CopyKind::Plain, Swizzle::None) => PIECE,
            _ => BOX_ALIGNMENT,
        };
        require_shared(cx, shared.start(), align, "the shared address of a copy")?;
        let width = i64::from(shared.width);
        let address = |position: i64| array.base.offset(position.saturating_mul(width) >> 3);
        require_aligned(address(array.offset), PIECE, "the global address of a copy")?;

        let mut indices = Indices::from(corner);
        let mut segments = Vec::new();
        shared.for_each_piece(|piece| {
            if piece.lanes.len() as i64 * width != PIECE_BITS {
                return Err(broken(format!(
                    "a copy needs rows that are a multiple of {PIECE} bytes"
                )));
            }
            for (&axis, index) in self.kept_axes.iter().zip(piece.indices) {
                indices[axis] = corner[axis] + index;
            }
            if let Some(rows) = rows {
                let row = rows
                    .get(indices[0] as usize)
                    .filter(|_| self.lengths[0] >= 0);
                indices[0] = *row.ok_or_else(|| Stop::invalid("the copy has too few rows"))?;
            }
            let bits_inside = rest_of_row(array, &indices).saturating_mul(width);
            segments.push(Segment {
                size: PIECE,
                offset: piece
                    .at
                    .address()
                    .wrapping_sub(shared.memref.base.address()) as i64,
                global: address(strided_position(array.offset, &indices, &array.strides)),
                inside: bits_inside.min(PIECE_BITS) as u64 / 8,
            });
            Ok(())
        })?;
        Ok(segments)
    }
}

/// How many elements lie from these indices to the end of their row. Outside the array it is 0.
fn rest_of_row(array: &MemRef, indices: &[i64]) -> i64 {
    let is_inside = indices
        .iter()
        .zip(&array.sizes)
        .all(|(index, &size)| (0..size).contains(index));
    let last = indices.len() - 1;
    if is_inside {
        array.sizes[last] - indices[last]
    } else {
        0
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
