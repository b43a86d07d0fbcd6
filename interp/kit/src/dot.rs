//! Sums of products over a loop nest: matrix products, contractions and convolutions.
//!
//! Each sum takes its terms one by one in the order of the loops, so it rounds exactly as the plain
//! loops do. The speed comes from advancing many sums together.

use std::cell::Cell;

use mliri_machine::host::widely_vectorised;
use mliri_machine::meter;
use mliri_machine::stop::require;
use mliri_machine::value::{Lane, Tensor, with_lane_type};
use mliri_semantics::float::{BinaryOp, Format, binary_word, fma_word, to_f64_word};
use mliri_semantics::int;
use smallvec::smallvec;

use crate::shape::{Indices, advance, strided_position};
use crate::slice::Placement;

/// How many sums of a row advance together, and how many rows. That keeps the host's adders busy.
const WIDTH: usize = 16;
const HEIGHT: usize = 4;
/// How many terms they take between two visits to memory.
const DEPTH: usize = 256;

/// At each point of the nest, `sum += left * right`.
pub struct Dot<'a> {
    /// Of the loops, outermost first. None is zero.
    pub extents: &'a [i64],
    /// The left factors, the right factors and the initial sums, each with a stride for every loop.
    /// Every position is in bounds, and two points share a sum only if they differ just in loops
    /// where its stride is zero.
    pub operands: [(&'a Tensor, &'a Placement); 3],
}

/// The positions in [`Dot::operands`].
const LEFT: usize = 0;
const RIGHT: usize = 1;
const SUMS: usize = 2;

/// What a point adds to the position in each operand.
type Offsets = [i64; 3];

/// Some of the loops, and their strides in each operand.
#[derive(Default)]
struct Loops {
    extents: Indices,
    strides: [Indices; 3],
}

impl Loops {
    fn push(&mut self, extent: i64, strides: [i64; 3]) {
        self.extents.push(extent);
        for (of_operand, stride) in self.strides.iter_mut().zip(strides) {
            of_operand.push(stride);
        }
    }

    fn count(&self) -> i64 {
        self.extents.iter().product()
    }

    /// The offsets of each point, in the order of the loops.
    fn offsets(&self) -> impl Iterator<Item = Offsets> {
        // The innermost loop is a plain range, since it is mostly the only one.
        let outer = self.extents.len().saturating_sub(1);
        let inner_extent = self.extents.last().copied().unwrap_or(1);
        let steps = [LEFT, RIGHT, SUMS].map(|side| self.strides[side].last().copied().unwrap_or(0));
        let mut indices: Indices = smallvec![0; outer];
        let mut has_more = true;
        let starts = std::iter::from_fn(move || {
            require(has_more)?;
            let start_of =
                |side: usize| strided_position(0, &indices, &self.strides[side][..outer]);
            let starts = [LEFT, RIGHT, SUMS].map(start_of);
            has_more = advance(&mut indices, &self.extents[..outer]);
            Some(starts)
        });
        starts.flat_map(move |starts| {
            let offsets_at =
                move |index| std::array::from_fn(|side| starts[side] + index * steps[side]);
            (0..inner_extent).map(offsets_at)
        })
    }
}

/// The nest as a batch of matrix products.
#[derive(Default)]
struct MatrixProducts {
    /// The loops that move the sum and both factors.
    batches: Loops,
    /// Those that move the sum and the left factor alone.
    rows: Loops,
    /// Those that move the sum and the right factor alone.
    columns: Loops,
    /// Those that stay on one sum.
    terms: Loops,
}

impl Dot<'_> {
    /// The sums of integers that wrap, or of floats that round after each addition and, unless
    /// `is_fused`, each product. `None` if any lane is not a defined number of at most 64 bits, or
    /// if a NaN arises: those need the general functions. Also if the meter stops the run.
    pub fn sums(&self, width: u32, format: Option<Format>, is_fused: bool) -> Option<Tensor> {
        if !meter::allows_shortcuts() {
            let add_product = |sum: u64, a: u64, b: u64| match format {
                Some(format) => add_float_product(format, is_fused, sum, a, b),
                None => Some(sum.wrapping_add(a.wrapping_mul(b)) & int::mask(width)),
            };
            return with_lane_type!(width, L => self.fold_point_by_point::<L>(add_product));
        }
        let Some(format) = format else {
            let mask = int::mask(width);
            return with_lane_type!(width, L => self.fold(|sum: L, a, b| {
                sum.wrapping_add(a.wrapping_mul(b)) & mask as L
            }));
        };
        let has_declined = Cell::new(false);
        let sums = match format {
            Format::F32 if !is_fused => self.fold(|sum, a, b| {
                (f32::from_bits(sum) + f32::from_bits(a) * f32::from_bits(b)).to_bits()
            }),
            Format::F64 if !is_fused => self.fold(|sum, a, b| {
                (f64::from_bits(sum) + f64::from_bits(a) * f64::from_bits(b)).to_bits()
            }),
            _ => with_lane_type!(width, L => self.fold(|sum: L, a, b| {
                let [sum, a, b] = [sum, a, b].map(Into::<u64>::into);
                let sum = add_float_product(format, is_fused, sum, a, b);
                has_declined.set(has_declined.get() | sum.is_none());
                L::truncate(sum.unwrap_or(0))
            })),
        }?;
        require(!has_declined.get())?;
        // A NaN never leaves a sum, so it is enough to look at the end.
        let has_no_nan = with_lane_type!(width, L => has_no_nan(format, sums.packed::<L>()?));
        has_no_nan.then_some(sums)
    }

    /// The rule itself, which the reference tier follows.
    fn fold_point_by_point<L: Lane>(
        &self,
        step: impl Fn(u64, u64, u64) -> Option<u64>,
    ) -> Option<Tensor> {
        let [left, right, initial] = self.operands.map(|(tensor, _)| tensor.spread_out().ok());
        let (left, right) = left.zip(right)?;
        let left = left.packed::<L>()?;
        let right = right.packed::<L>()?;
        let mut result = initial?.into_owned();
        let sums = result.packed_mut::<L>()?;
        let nest = Loops {
            extents: self.extents.into(),
            strides: self.operands.map(|(_, place)| place.strides.clone()),
        };
        for (turn, offsets) in nest.offsets().enumerate() {
            meter::tick(turn).ok()?;
            let at = self.positions(offsets).map(|position| position as usize);
            let sum = &mut sums[at[SUMS]];
            *sum = L::truncate(step(
                (*sum).into(),
                left[at[LEFT]].into(),
                right[at[RIGHT]].into(),
            )?);
        }
        Some(result)
    }

    fn positions(&self, offsets: Offsets) -> [i64; 3] {
        [LEFT, RIGHT, SUMS].map(|side| self.operands[side].1.offset + offsets[side])
    }

    /// The sums after `step(sum, factor, factor)` at each point. It gets the factors in either
    /// order, and some points more than once. `None` unless all lanes are defined numbers
    /// of the type `L`.
    fn fold<L: Lane>(&self, step: impl Fn(L, L, L) -> L) -> Option<Tensor> {
        let MatrixProducts {
            batches,
            mut rows,
            mut columns,
            terms,
        } = self.classify();
        let mut row_side = LEFT;
        let mut column_side = RIGHT;
        // Sums advance together along the columns, so too few of those change places with the rows.
        if columns.count() < rows.count().min(WIDTH as i64) {
            std::mem::swap(&mut rows, &mut columns);
            std::mem::swap(&mut row_side, &mut column_side);
        }
        let by_row = self.operands[row_side].0.spread_out().ok()?;
        let by_row = by_row.packed::<L>()?;
        let by_column = self.operands[column_side].0.spread_out().ok()?;
        let by_column = by_column.packed::<L>()?;
        let mut result = self.operands[SUMS].0.spread_out().ok()?.into_owned();
        let sums = result.packed_mut::<L>()?;

        let rows: Vec<_> = rows.offsets().collect();
        let columns: Vec<_> = columns.offsets().collect();
        let mut terms = terms.offsets().peekable();
        let mut panel = Vec::new();
        let mut starts = Vec::new();
        while terms.peek().is_some() {
            let terms: Vec<_> = terms.by_ref().take(DEPTH).collect();
            for batch in batches.offsets() {
                let start = self.positions(batch);
                let start_of = |row: &Offsets| [row_side, SUMS].map(|side| start[side] + row[side]);
                starts.clear();
                starts.extend(rows.iter().map(start_of));
                for columns in columns.chunks(WIDTH) {
                    let of_factors = Columns::new(columns, column_side);
                    panel.clear();
                    panel.extend(terms.iter().map(|term| {
                        let first = start[column_side] + term[column_side];
                        (term[row_side], of_factors.gather(by_column, first))
                    }));
                    meter::spend(rows.len() * columns.len() * terms.len()).ok()?;
                    let tile = Tile {
                        by_row,
                        panel: &panel,
                        of_sums: Columns::new(columns, SUMS),
                        step: &step,
                    };

                    let (groups, rest) = starts.as_chunks::<HEIGHT>();
                    tile.advance(groups, sums);
                    tile.advance(rest.as_chunks::<1>().0, sums);
                }
            }
        }
        Some(result)
    }

    fn classify(&self) -> MatrixProducts {
        let mut products = MatrixProducts::default();
        for (axis, &extent) in self.extents.iter().enumerate() {
            let strides = self.operands.map(|(_, place)| place.strides[axis]);
            let loops = match strides {
                [_, _, 0] => &mut products.terms,
                [_, 0, _] => &mut products.rows,
                [0, _, _] => &mut products.columns,
                _ => &mut products.batches,
            };
            loops.push(extent, strides);
        }
        products
    }
}

#[inline(always)]
fn add_float_product(format: Format, is_fused: bool, sum: u64, a: u64, b: u64) -> Option<u64> {
    if is_fused {
        return fma_word(format, a, b, sum);
    }
    let product = binary_word(BinaryOp::Mul, format, a, b)?;
    binary_word(BinaryOp::Add, format, sum, product)
}

fn has_no_nan<L: Lane>(format: Format, lanes: &[L]) -> bool {
    let is_number =
        |format, lane: L| to_f64_word(format, lane.into()).is_some_and(|value| !value.is_nan());
    match format {
        // With no early exit and a known format, the host's compiler vectorises this.
        Format::F32 => lanes.iter().fold(true, |all, &lane| {
            all & !f32::from_bits(lane.into() as u32).is_nan()
        }),
        _ => lanes.iter().all(|&lane| is_number(format, lane)),
    }
}

/// Where up to [`WIDTH`] columns lie in one operand.
struct Columns {
    /// Spare places repeat the first column, so that they meet no NaN that the real sums would not.
    offsets: [i64; WIDTH],
    count: usize,
    are_adjacent: bool,
}

impl Columns {
    fn new(columns: &[Offsets], side: usize) -> Self {
        let offsets: [i64; WIDTH] =
            std::array::from_fn(|at| columns.get(at).unwrap_or(&columns[0])[side]);
        Self {
            offsets,
            count: columns.len(),
            are_adjacent: offsets.array_windows().all(|&[one, next]| one + 1 == next),
        }
    }

    #[inline(always)]
    fn gather<L: Lane>(&self, lanes: &[L], start: i64) -> [L; WIDTH] {
        match lanes[(start + self.offsets[0]) as usize..].first_chunk() {
            Some(&adjacent) if self.are_adjacent => adjacent,
            _ => self.offsets.map(|offset| lanes[(start + offset) as usize]),
        }
    }

    #[inline(always)]
    fn scatter<L: Lane>(&self, row: [L; WIDTH], lanes: &mut [L], start: i64) {
        match lanes[(start + self.offsets[0]) as usize..].first_chunk_mut() {
            Some(adjacent) if self.are_adjacent => *adjacent = row,
            _ => {
                for (offset, lane) in self.offsets[..self.count].iter().zip(row) {
                    lanes[(start + offset) as usize] = lane;
                }
            }
        }
    }
}

/// Some terms of the sums in some columns.
struct Tile<'a, L, F> {
    by_row: &'a [L],
    /// For each term, the offset of a row's factor, and the factors of the columns.
    panel: &'a [(i64, [L; WIDTH])],
    of_sums: Columns,
    step: &'a F,
}

impl<L: Lane, F: Fn(L, L, L) -> L> Tile<'_, L, F> {
    /// Adds the terms in groups of rows. Each row is given by where its factors and its sums start.
    #[inline(never)]
    fn advance<const ROWS: usize>(&self, groups: &[[[i64; 2]; ROWS]], sums: &mut [L]) {
        widely_vectorised(
            #[inline(always)]
            move || {
                for &rows in groups {
                    self.advance_group(rows, sums);
                }
            },
        );
    }

    #[inline(always)]
    fn advance_group<const ROWS: usize>(&self, rows: [[i64; 2]; ROWS], sums: &mut [L]) {
        let mut initial = [[L::truncate(0); WIDTH]; ROWS];
        for (totals, [_, start]) in initial.iter_mut().zip(rows) {
            *totals = self.of_sums.gather(sums, start);
        }
        // Nothing takes the address of this copy, so it stays in registers.
        let mut totals = initial;
        let by_row = self.by_row;
        for (offset, by_column) in self.panel {
            for (totals, [start, _]) in totals.iter_mut().zip(rows) {
                let factor = by_row[(start + offset) as usize];
                for lane in 0..WIDTH {
                    totals[lane] = (self.step)(totals[lane], factor, by_column[lane]);
                }
            }
        }
        for (row, [_, start]) in totals.into_iter().zip(rows) {
            self.of_sums.scatter(row, sums, start);
        }
    }
}
