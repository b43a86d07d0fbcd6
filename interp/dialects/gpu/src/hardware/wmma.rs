//! Matrices that a warp holds in a layout which programs may not rely on (PTX ISA, "Matrix
//! Fragments for WMMA").
//!
//! Here each lane holds a 32nd of the entries. An accumulator of 16 rows lies as for `mma`, and any
//! other matrix in row-major order.

use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::Format;

use super::gather::{Group, assemble, fragment_of, position};
use super::matrix::{Entry, Product, accumulator_place, require_entries};
use super::mma::Fragments;
use super::{Then, WARP_SIZE, broken, require_aligned};

const MAX_EXTENT: usize = 256;
const LINE_ALIGNMENT: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Matrix {
    rows: usize,
    columns: usize,
    pub entry: Entry,
    is_accumulator: bool,
}

impl Matrix {
    pub fn new([rows, columns]: [usize; 2], entry: Entry, is_accumulator: bool) -> Result<Self> {
        let is_extent = |extent| (1..=MAX_EXTENT).contains(&extent);
        if !(is_extent(rows)
            && is_extent(columns)
            && (rows * columns).is_multiple_of(WARP_SIZE as usize))
        {
            return Err(Stop::unsupported(format!(
                "a matrix of {rows} by {columns} in the registers of a warp"
            )));
        }
        Ok(Self {
            rows,
            columns,
            entry,
            is_accumulator,
        })
    }

    pub fn with_entry(self, entry: Entry) -> Self {
        Self { entry, ..self }
    }

    pub fn shape(self) -> [usize; 2] {
        [self.rows, self.columns]
    }

    /// How many entries each lane holds.
    pub fn share(self) -> usize {
        self.rows * self.columns / WARP_SIZE as usize
    }

    /// The row and the column of a lane's entry.
    pub fn place(self, lane: usize, entry: usize) -> (usize, usize) {
        if self.is_accumulator && self.rows == 16 && self.columns.is_multiple_of(8) {
            return accumulator_place(lane, entry);
        }
        let position = lane * self.share() + entry;
        (position / self.columns, position % self.columns)
    }
}

/// Where a matrix lies in memory. Every lane must give the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tile {
    pub start: Pointer,
    /// In entries, from one row to the next or, if `is_by_columns`, from one column.
    pub stride: u64,
    pub is_by_columns: bool,
}

impl Tile {
    /// PTX ISA, "Matrix Storage for WMMA": lines start at multiples of a fragment's size, and do
    /// not overlap. CUDA asks only 16 bytes of a stride, and its users pad rows by that, so no more
    /// is demanded of one here. MLIR broadcasts one line with a stride of 0.
    fn check(self, cx: &mut OpContext<'_>, matrix: Matrix) -> Result<()> {
        let length = if self.is_by_columns {
            matrix.rows
        } else {
            matrix.columns
        } as u64;
        let width = u64::from(matrix.entry.width());
        let fragment_size = (matrix.share() as u64 * width / 8).next_power_of_two();
        let align = fragment_size
            .min(LINE_ALIGNMENT)
            .min((length * width / 8).next_power_of_two());
        require_aligned(self.start, align, "the address of a wmma matrix")?;
        self.check_start(cx, matrix)?;
        let stride = self.stride;
        if !stride.wrapping_mul(width).is_multiple_of(8 * align) {
            let message = format!(
                "the stride of a wmma matrix, {stride} entries, is not a multiple of {align} bytes"
            );
            return Err(Stop::ub(Ub::Misaligned, message));
        }
        if (1..length).contains(&stride) {
            return Err(broken(format!(
                "the stride of a wmma matrix, {stride}, is less than the {length} entries of a line"
            )));
        }
        Ok(())
    }

    /// Both CUDA and the ISA ask that a matrix with the largest fragments starts at a multiple of
    /// 32 bytes, although devices get by with 16. An allocation that was asked for no alignment has
    /// none here and a large one there, so a multiple within the allocation passes too.
    fn check_start(self, cx: &mut OpContext<'_>, matrix: Matrix) -> Result<()> {
        const ALIGNMENT: u64 = 32;
        // The ISA's factors of `f16` hold some entries twice.
        let is_half_factor = !matrix.is_accumulator && matrix.entry == Entry::Float(Format::F16);
        let size = matrix.share() as u64 * u64::from(matrix.entry.width()) / 8;
        let address = self.start.address();
        if !(is_half_factor || size >= ALIGNMENT) || address.is_multiple_of(ALIGNMENT) {
            return Ok(());
        }
        let start = cx.memory.resolve(self.start);
        match cx.memory.extent(start) {
            Some(extent) if !address.wrapping_sub(extent.base).is_multiple_of(ALIGNMENT) => {
                let message = format!(
                    "the address of a wmma matrix, {address:#x}, is not a multiple of {ALIGNMENT}"
                );
                cx.warn(Stop::ub(Ub::Misaligned, message))
            }
            _ => Ok(()),
        }
    }

    /// The first byte of an entry, and its first bit there.
    fn locate(self, (row, column): (usize, usize), width: u32) -> (Pointer, u32) {
        let (line, step) = if self.is_by_columns {
            (column, row)
        } else {
            (row, column)
        };
        let bit = (line as u64)
            .wrapping_mul(self.stride)
            .wrapping_add(step as u64)
            .wrapping_mul(width.into());
        (self.start.offset((bit / 8) as i64), (bit % 8) as u32)
    }
}

/// The tile that all the lanes give.
fn agreed(mut tiles: impl Iterator<Item = Tile>) -> Result<Tile> {
    let key = |tile: Tile| (tile.start.to_bits(), tile.stride);
    match tiles.next() {
        Some(first) if tiles.all(|tile| key(tile) == key(first)) => Ok(first),
        _ => Err(broken(
            "the lanes of a warp give different addresses or strides for one matrix",
        )),
    }
}

/// The warp acts as one: a single lane makes all the accesses, so the lanes meet after them too.
fn meet_again<T>(cx: &mut OpContext<'_>, result: T, then: impl Then<T>) -> Step
where
    T: Clone + Send + Sync + 'static,
{
    Group::warp("wmma").gather(cx, (), |_, _| Ok(()), move |cx, (), _| then(cx, result))
}

/// The alignment in bytes of an entry in memory.
fn alignment(width: u32) -> u64 {
    width.div_ceil(8).next_power_of_two().into()
}

/// `wmma.load`. Gives the running lane's entries.
pub(crate) fn load(
    cx: &mut OpContext<'_>,
    matrix: Matrix,
    tile: Tile,
    then: impl Then<Vec<Number>>,
) -> Step {
    let width = matrix.entry.width();
    let share = matrix.share();
    let read = move |cx: &mut OpContext<'_>, all: &[&Tile]| {
        let tile = agreed(all.iter().map(|&&tile| tile))?;
        tile.check(cx, matrix)?;
        let word_width = width.max(8);
        let load_entry = |index| {
            let (address, bit) = tile.locate(matrix.place(index / share, index % share), width);
            let word = cx.memory.load_word(address, word_width, alignment(width))?;
            Ok(Number::from_word(word_width, word).extract(bit, width))
        };
        (0..share * WARP_SIZE as usize)
            .map(load_entry)
            .collect::<Result<Vec<_>>>()
    };
    Group::warp("wmma.load").gather(cx, tile, read, move |cx, entries, lane| {
        let fragment = entries[lane * share..][..share].to_vec();
        meet_again(cx, fragment, then)
    })
}

/// `wmma.store`, of entries that are whole bytes. The op then goes on with no results.
pub(crate) fn store(
    cx: &mut OpContext<'_>,
    matrix: Matrix,
    tile: Tile,
    entries: Vec<Number>,
) -> Step {
    let width = matrix.entry.width();
    if !width.is_multiple_of(8) {
        return Err(Stop::unsupported(format!(
            "a store of a matrix with entries of {width} bits"
        )));
    }
    require_entries(&entries, matrix.share(), matrix.entry, "the matrix")?;
    let write = move |cx: &mut OpContext<'_>, all: &[&(Tile, Vec<Number>)]| {
        let tile = agreed(all.iter().map(|(tile, _)| *tile))?;
        tile.check(cx, matrix)?;
        for (lane, (_, entries)) in all.iter().enumerate() {
            for (index, entry) in entries.iter().enumerate() {
                let (address, _) = tile.locate(matrix.place(lane, index), width);
                let word = entry.word().unwrap_or_default();
                cx.memory
                    .store_word(address, width, alignment(width), word)?;
            }
        }
        Ok(())
    };
    Group::warp("wmma.store").gather(cx, (tile, entries), write, |cx, (), _| {
        meet_again(cx, (), |_, ()| Flow::done())
    })
}

/// `wmma.mma`. Gives the running lane's entries of D.
pub(crate) fn multiply(
    cx: &mut OpContext<'_>,
    product: Product,
    fragments: Fragments,
    then: impl Then<Vec<Number>>,
) -> Step {
    let Product { m, n, k, .. } = product;
    let a = Matrix::new([m, k], product.a, false)?;
    let b = Matrix::new([k, n], product.b, false)?;
    let c = Matrix::new([m, n], product.c, true)?;
    fragments.check(product, [a, b, c].map(Matrix::share))?;
    let in_a = move |lane, entry| position(a.place(lane, entry), k);
    // A product takes B column by column.
    let in_b = move |lane, entry| {
        let (row, column) = b.place(lane, entry);
        position((column, row), k)
    };
    let in_sums = move |lane, entry| position(c.place(lane, entry), n);
    let compute = move |cx: &mut OpContext<'_>, lanes: &[&Fragments]| {
        let left = assemble(m * k, lanes.iter().map(|lane| &lane.a[..]), in_a);
        let right = assemble(n * k, lanes.iter().map(|lane| &lane.b[..]), in_b);
        let sums = assemble(m * n, lanes.iter().map(|lane| &lane.c[..]), in_sums);
        Ok(product.compute(&left, &right, Some(&sums), &mut cx.env))
    };
    Group::warp("wmma.mma").gather(cx, fragments, compute, move |cx, sums, lane| {
        then(
            cx,
            fragment_of(sums, c.share(), |entry| in_sums(lane, entry)),
        )
    })
}
