//! `tcgen05.cp`: from shared memory to tensor memory.

use mliri_machine::OpContext;
use mliri_machine::stop::Result;

use super::memory::{Cell, LANES};
use super::{Blocks, Class, descriptor, issue};
use crate::hardware::matrix::Entry;

/// How many rows a copy reads, how many cells each has, and which row each lane gets.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    rows: usize,
    cells: usize,
    row_of_lane: fn(usize) -> usize,
}

impl Shape {
    /// By the names of the shape and of the multicast, which is empty if there is none.
    pub fn from_names(shape: &str, multicast: &str) -> Option<Self> {
        let (rows, cells, row_of_lane): (_, _, fn(usize) -> usize) = match (shape, multicast) {
            ("128x256b", "") => (128, 8, |lane| lane),
            ("128x128b", "") => (128, 4, |lane| lane),
            ("64x128b", "warpx2::02_13") => (64, 4, |lane| lane % 64),
            ("64x128b", "warpx2::01_23") => (64, 4, |lane| lane / 64 * 32 + lane % 32),
            ("32x128b", "warpx4") => (32, 4, |lane| lane % 32),
            _ => return None,
        };
        Some(Self {
            rows,
            cells,
            row_of_lane,
        })
    }
}

/// In each of the blocks, copies from its own shared memory to its own tensor memory.
pub(crate) fn copy(
    cx: &mut OpContext<'_>,
    blocks: Blocks,
    shape: Shape,
    target: u64,
    source: u64,
) -> Result<()> {
    issue(cx, Class::Copy, |cx| {
        for rank in blocks.ranks(cx)? {
            let source = descriptor(cx, source, false, rank)?;
            let cells = source.read(cx, Entry::Unsigned(32), 0..shape.rows, shape.cells)?;
            for lane in 0..LANES as usize {
                let row = &cells[(shape.row_of_lane)(lane) * shape.cells..][..shape.cells];
                Cell::at(rank, target).moved(lane, 0).store(cx, row)?;
            }
        }
        Ok(())
    })
}
