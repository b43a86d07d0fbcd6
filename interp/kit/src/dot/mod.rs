//! Sums of products over a loop nest: matrix products, contractions and convolutions.
//!
//! Each sum takes its terms one by one in the order of the loops, so it rounds exactly as the plain
//! loops do. The speed comes from advancing many sums together.

mod tiles;

use std::borrow::Cow;
use std::cell::Cell;

use mliri_machine::host::vectorised;
use mliri_machine::meter;
use mliri_machine::stop::require;
use mliri_machine::value::{Lane, Tensor, with_lane_type};
use mliri_semantics::float::{BinaryOp, Format, binary_word, fma_word, to_f64_word};
use mliri_semantics::int;
use smallvec::smallvec;

use self::tiles::{Columns, Row, Tile, WIDTH};
use crate::shape::{Indices, advance, strided_position};
use crate::slice::Placement;

/// How many terms the sums take between two visits to memory.
const DEPTH: usize = 256;
/// The factors of this many rows stay in the host's cache.
const ROWS_AT_A_TIME: usize = 256;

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

    fn all_offsets(&self) -> Vec<Offsets> {
        let mut all = Vec::with_capacity(self.count() as usize);
        // Unlike `collect`, this runs the innermost loop as a loop.
        self.offsets().for_each(|offsets| all.push(offsets));
        all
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

        let rows = rows.all_offsets();
        let columns = columns.all_offsets();
        let mut terms_left = terms.count() as usize;
        let mut all_terms = terms.offsets();
        let mut panel = Vec::new();
        while terms_left > 0 {
            let mut terms = Vec::with_capacity(terms_left.min(DEPTH));
            all_terms
                .by_ref()
                .take(DEPTH)
                .for_each(|term| terms.push(term));
            terms_left -= terms.len();
            for batch in batches.offsets() {
                let start = self.positions(batch);
                for rows in rows.chunks(ROWS_AT_A_TIME) {
                    let (by_row, rows) =
                        with_adjacent_factors(by_row, row_side, start, rows, &terms);
                    for columns in columns.chunks(WIDTH) {
                        meter::spend(rows.len() * columns.len() * terms.len()).ok()?;
                        let of_side = |side: usize| Columns::new(columns.iter().map(|it| it[side]));
                        let of_factors = of_side(column_side);
                        let firsts = terms
                            .iter()
                            .map(|term| start[column_side] + term[column_side]);
                        panel.clear();
                        panel.extend(firsts.map(|first| of_factors.gather(by_column, first)));
                        let tile = Tile {
                            by_row: &by_row,
                            by_column: &panel,
                            step: &step,
                        };
                        tile.advance(&rows, &of_side(SUMS), sums);
                    }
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

/// The factors of some rows, which are those of the operand `side`, and where each row has its own.
/// They are copied unless the factors of consecutive terms are adjacent as it is.
fn with_adjacent_factors<'f, L: Lane>(
    factors: &'f [L],
    side: usize,
    start: Offsets,
    rows: &[Offsets],
    terms: &[Offsets],
) -> (Cow<'f, [L]>, Vec<Row>) {
    let position = |row: &Offsets, term: &Offsets| (start[side] + row[side] + term[side]) as usize;
    let are_adjacent = terms
        .array_windows()
        .all(|[one, next]| one[side] + 1 == next[side]);
    let mut copy = Vec::new();
    let mut place = |row: &Offsets| {
        let sums = start[SUMS] + row[SUMS];
        if are_adjacent {
            let factors = position(row, &terms[0]);
            return Row { factors, sums };
        }
        let first = copy.len();
        copy.extend(terms.iter().map(|term| factors[position(row, term)]));
        Row {
            factors: first,
            sums,
        }
    };
    let rows = rows.iter().map(&mut place).collect();
    let factors = if are_adjacent {
        factors.into()
    } else {
        copy.into()
    };
    (factors, rows)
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
        Format::F32 => vectorised(
            #[inline(always)]
            || {
                let is_nan = |lane: L| f32::from_bits(lane.into() as u32).is_nan();
                lanes
                    .iter()
                    .fold(0, |nans, &lane| nans | u32::from(is_nan(lane)))
                    == 0
            },
        ),
        _ => lanes.iter().all(|&lane| is_number(format, lane)),
    }
}
