//! `ldmatrix`, `stmatrix` and `movmatrix`, which move tiles of 8x8 entries of 16 bits. Each lane of
//! the warp holds two entries of each tile.

use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::gather::{Group, assemble, fragment_of, position};
use super::matrix::{Entry, accumulator_place, require_entries};
use super::{Then, require_shared};

/// The rows of a tile, and the entries in a row.
const EXTENT: usize = 8;

/// Whether the registers hold a tile as it lies in memory, or its transpose (`.trans`).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Orientation {
    Plain,
    Transposed,
}

impl Orientation {
    pub fn transposed_if(is_transposed: bool) -> Self {
        if is_transposed {
            Self::Transposed
        } else {
            Self::Plain
        }
    }

    /// Where a lane's entry lies among the tiles, each of which is in row-major order.
    fn position(self, lane: usize, entry: usize) -> usize {
        let (row, column) = accumulator_place(lane, entry % 2);
        let place = match self {
            Self::Plain => (row, column),
            Self::Transposed => (column, row),
        };
        entry / 2 * EXTENT * EXTENT + position(place, EXTENT)
    }

    fn assemble(self, tile_count: usize, lanes: &[&Vec<Number>]) -> Vec<Number> {
        let fragments = lanes.iter().map(|entries| &entries[..]);
        assemble(tile_count * EXTENT * EXTENT, fragments, |lane, entry| {
            self.position(lane, entry)
        })
    }

    fn fragment(self, tiles: &[Number], tile_count: usize, lane: usize) -> Vec<Number> {
        fragment_of(tiles, 2 * tile_count, |entry| self.position(lane, entry))
    }
}

fn check_count(count: usize) -> Result<()> {
    match count {
        1 | 2 | 4 => Ok(()),
        _ => Err(Stop::invalid(format!(
            "a warp moves 1, 2 or 4 matrices, not {count}"
        ))),
    }
}

/// `ldmatrix.m8n8.b16`. Lane `8 * i + j` gives the address of row `j` of tile `i`.
pub(crate) fn load(
    cx: &mut OpContext<'_>,
    row: Pointer,
    count: usize,
    orientation: Orientation,
    then: impl Then<Vec<Number>>,
) -> Step {
    check_count(count)?;
    let mut entries = Vec::new();
    if (cx.position()?.lane() as usize) < count * EXTENT {
        require_shared(cx, row, 16, "the address of a row of ldmatrix")?;
        entries.reserve_exact(EXTENT);
        for column in 0..EXTENT as i64 {
            let word = cx.memory.load_word(row.offset(2 * column), 16, 2)?;
            entries.push(Number::from_word(16, word));
        }
    }
    let join_rows = |_: &mut OpContext<'_>, rows: &[&Vec<Number>]| {
        Ok(rows.iter().copied().flatten().cloned().collect::<Vec<_>>())
    };
    Group::warp("ldmatrix").gather(cx, entries, join_rows, move |cx, tiles, lane| {
        then(cx, orientation.fragment(tiles, count, lane))
    })
}

/// `stmatrix.m8n8.b16`, the inverse of [`load`]. The op then goes on with no results.
pub(crate) fn store(
    cx: &mut OpContext<'_>,
    row: Pointer,
    entries: Vec<Number>,
    orientation: Orientation,
) -> Step {
    let count = entries.len() / 2;
    check_count(count)?;
    require_entries(&entries, 2 * count, Entry::Unsigned(16), "the matrices")?;
    let tiles =
        move |_: &mut OpContext<'_>, lanes: &[&Vec<Number>]| Ok(orientation.assemble(count, lanes));
    Group::warp("stmatrix").gather(cx, entries, tiles, move |cx, tiles, lane| {
        let Some(entries) = tiles.chunks(EXTENT).nth(lane) else {
            return Flow::done();
        };
        require_shared(cx, row, 16, "the address of a row of stmatrix")?;
        for (entry, column) in entries.iter().zip(0..) {
            let word = entry.word().unwrap_or_default();
            cx.memory.store_word(row.offset(2 * column), 16, 2, word)?;
        }
        Flow::done()
    })
}

/// `movmatrix`: gives the running lane's entries of the transposed tile.
pub(crate) fn transpose(
    cx: &mut OpContext<'_>,
    entries: Vec<Number>,
    then: impl Then<Vec<Number>>,
) -> Step {
    require_entries(&entries, 2, Entry::Unsigned(16), "the matrix")?;
    let tile = |_: &mut OpContext<'_>, lanes: &[&Vec<Number>]| {
        Ok(Orientation::Transposed.assemble(1, lanes))
    };
    Group::warp("movmatrix").gather(cx, entries, tile, move |cx, tile, lane| {
        then(cx, Orientation::Plain.fragment(tile, 1, lane))
    })
}
