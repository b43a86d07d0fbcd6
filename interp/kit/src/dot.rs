//! Sums of products over a loop nest: matrix products, contractions and convolutions.
//!
//! Each sum takes its terms one by one in the order of the loops, so it rounds exactly as the plain
//! loops do. The speed comes from advancing many sums together.

use std::cell::Cell;

use mliri_machine::meter;
use mliri_machine::value::{Lane, Tensor, with_lane_type};
use mliri_semantics::float::{BinaryOp, Format, binary_word, fma_word, to_f64_word};
use mliri_semantics::int;

use crate::shape::{Indices, advance, strided_position};
use crate::slice::Placement;

/// How many sums advance together.
const WIDTH: usize = 16;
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

/// Some of the loops, and what they add to the position in each operand.
#[derive(Default)]
struct Loops {
    extents: Indices,
    strides: [Indices; 3],
}

impl Loops {
    fn offsets(&self) -> impl Iterator<Item = [i64; 3]> {
        let (mut indices, mut is_left): (Indices, _) =
            (self.extents.iter().map(|_| 0).collect(), true);
        std::iter::from_fn(move || {
            let offsets = is_left.then(|| {
                self.strides
                    .each_ref()
                    .map(|of_operand| strided_position(0, &indices, of_operand))
            })?;
            is_left = advance(&mut indices, &self.extents);
            Some(offsets)
        })
    }
}

impl Dot<'_> {
    /// The sums of integers that wrap, or of floats that round after each addition and, unless
    /// `is_fused`, each product. `None` if any lane is not a defined number of at most 64 bits, or
    /// if a NaN arises: those need the general functions. Also if the meter stops the run.
    pub fn sums(&self, width: u32, format: Option<Format>, is_fused: bool) -> Option<Tensor> {
        let Some(format) = format else {
            let mask = int::mask(width);
            return with_lane_type!(width, L => self.fold(|sum: L, a, b| sum.wrapping_add(a.wrapping_mul(b)) & mask as L));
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
                let add = |product| binary_word(BinaryOp::Add, format, sum, product);
                let sum = match is_fused {
                    true => fma_word(format, a, b, sum),
                    false => binary_word(BinaryOp::Mul, format, a, b).and_then(add),
                };
                has_declined.set(has_declined.get() | sum.is_none());
                L::truncate(sum.unwrap_or(0))
            })),
        }?;
        fn are_numbers<L: Lane>(format: Format, lanes: &[L]) -> bool {
            lanes
                .iter()
                .all(|&lane| to_f64_word(format, lane.into()).is_some_and(|value| !value.is_nan()))
        }
        let are_numbers = with_lane_type!(width, L => are_numbers(format, sums.packed::<L>()?));
        (are_numbers && !has_declined.get()).then_some(sums)
    }

    /// The sums after `step(sum, factor, factor)` at each point. It gets the factors in either
    /// order, and also zeros that belong to no point. `None` unless all lanes are defined numbers
    /// of the type `L`.
    fn fold<L: Lane>(&self, step: impl Fn(L, L, L) -> L) -> Option<Tensor> {
        let [batches, mut rows, mut columns, terms] = self.classify();
        let mut row_side = 0;
        let mut column_side = 1;
        let count = |loops: &Loops| loops.extents.iter().product::<i64>();
        if count(&columns) < count(&rows).min(WIDTH as i64) {
            (rows, columns, row_side, column_side) = (columns, rows, 1, 0);
        }
        let [by_row, by_column] =
            [row_side, column_side].map(|side| self.operands[side].0.spread_out().ok());
        let by_row = by_row?;
        let by_column = by_column?;
        let by_row = by_row.packed::<L>()?;
        let by_column = by_column.packed::<L>()?;
        let mut result = self.operands[2].0.spread_out().ok()?.into_owned();
        let sums = result.packed_mut::<L>()?;

        let (rows, columns): (Vec<_>, Vec<_>) =
            (rows.offsets().collect(), columns.offsets().collect());
        let mut terms = terms.offsets().peekable();
        let mut panel = Vec::new();
        while terms.peek().is_some() {
            let terms: Vec<_> = terms.by_ref().take(DEPTH).collect();
            for batch in batches.offsets() {
                let start = [0, 1, 2].map(|side| self.operands[side].1.offset + batch[side]);
                for columns in columns.chunks(WIDTH) {
                    panel.clear();
                    panel.extend(terms.iter().map(|term| {
                        (
                            term[row_side],
                            gather(
                                by_column,
                                start[column_side] + term[column_side],
                                columns,
                                column_side,
                            ),
                        )
                    }));
                    meter::spend(rows.len() * columns.len() * terms.len()).ok()?;
                    for row in &rows {
                        let initial = gather(sums, start[2] + row[2], columns, 2);
                        let totals = advance_sums(
                            initial,
                            by_row,
                            start[row_side] + row[row_side],
                            &panel,
                            &step,
                        );
                        for (column, total) in columns.iter().zip(totals) {
                            sums[(start[2] + row[2] + column[2]) as usize] = total;
                        }
                    }
                }
            }
        }
        Some(result)
    }

    /// The loops that move the sum and both factors, the left factor alone, the right one alone,
    /// and not the sum.
    fn classify(&self) -> [Loops; 4] {
        let mut classes = <[Loops; 4]>::default();
        for (axis, &extent) in self.extents.iter().enumerate() {
            let strides = self.operands.map(|(_, place)| place.strides[axis]);
            let class = &mut classes[match strides {
                [_, _, 0] => 3,
                [_, 0, _] => 1,
                [0, _, _] => 2,
                _ => 0,
            }];
            class.extents.push(extent);
            class
                .strides
                .iter_mut()
                .zip(strides)
                .for_each(|(of_operand, stride)| of_operand.push(stride));
        }
        classes
    }
}

#[inline]
fn gather<L: Lane>(lanes: &[L], start: i64, columns: &[[i64; 3]], side: usize) -> [L; WIDTH] {
    let mut gathered = [L::truncate(0); WIDTH];
    gathered
        .iter_mut()
        .zip(columns)
        .for_each(|(lane, column)| *lane = lanes[(start + column[side]) as usize]);
    gathered
}

/// Each entry of the panel is the offset of one row's factor, and the factors of the columns.
#[inline(never)]
fn advance_sums<L: Lane>(
    mut sums: [L; WIDTH],
    by_row: &[L],
    start: i64,
    panel: &[(i64, [L; WIDTH])],
    step: &impl Fn(L, L, L) -> L,
) -> [L; WIDTH] {
    for (offset, by_column) in panel {
        let factor = by_row[(start + offset) as usize];
        for lane in 0..WIDTH {
            sums[lane] = step(sums[lane], factor, by_column[lane]);
        }
    }
    sums
}
