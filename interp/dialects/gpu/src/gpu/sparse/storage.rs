//! Matrices in the storage schemes of cuSPARSE, and their entries.

use mliri_kit::memref::view::View;
use mliri_machine::OpContext;
use mliri_machine::memory::Action;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_semantics::Number;

use crate::hardware::broken;

#[derive(Clone)]
pub(super) enum Scheme {
    /// Row-major.
    Dense,
    /// Dense, with at most two entries that are not zero in each four of a row.
    TwoOfFour,
    /// Rows and columns.
    Coordinates(View, View),
    /// Pairs of a row and a column.
    Pairs(View),
    /// Where each row starts, and the column of each entry. With blocks larger than 1 by 1, each is
    /// row-major.
    Rows {
        starts: View,
        columns: View,
        block: [u64; 2],
    },
    Columns {
        starts: View,
        rows: View,
    },
}

/// The sizes count blocks, where the scheme has them.
#[derive(Clone)]
pub(super) struct Matrix {
    pub size: [u64; 2],
    pub count: u64,
    pub scheme: Scheme,
    pub values: View,
}

/// A row, a column, and the position of the value.
pub(super) type Place = (u64, u64, u64);

/// The library sees a buffer as the address of its first element.
fn address(buffer: &View, position: u64) -> Pointer {
    buffer.at_position(buffer.memref().offset.saturating_add_unsigned(position))
}

pub(super) fn load(cx: &mut OpContext<'_>, buffer: &View, position: u64) -> Result<Number> {
    buffer
        .load_at(cx, address(buffer, position), None)?
        .number()
        .cloned()
}

pub(super) fn store(
    cx: &mut OpContext<'_>,
    buffer: &View,
    position: u64,
    value: Number,
) -> Result<()> {
    buffer.store_at(cx, address(buffer, position), &value.into(), None)
}

/// An index from a buffer, which must be below `bound`.
fn index(cx: &mut OpContext<'_>, buffer: &View, position: u64, bound: u64) -> Result<u64> {
    match Value::from(load(cx, buffer, position)?).to_u64("an index of a sparse matrix")? {
        index if index < bound => Ok(index),
        index => Err(Stop::ub(
            Ub::OutOfBounds,
            format!("a sparse matrix holds the index {index}, which must be below {bound}"),
        )),
    }
}

impl Matrix {
    fn block(&self) -> [u64; 2] {
        if let Scheme::Rows { block, .. } = self.scheme {
            block
        } else {
            [1, 1]
        }
    }

    /// In entries.
    pub fn shape(&self) -> [u64; 2] {
        [0, 1].map(|axis| self.size[axis].saturating_mul(self.block()[axis]))
    }

    /// The entries that are stored.
    pub fn places(&self, cx: &mut OpContext<'_>) -> Result<Vec<Place>> {
        let [rows, columns] = self.size;
        let [height, width] = self.block();
        let all = 0..self.count;
        let entries = self.count.saturating_mul(height).saturating_mul(width);
        if entries == 0 {
            return Ok(Vec::new());
        }
        cx.memory.probe(
            address(&self.values, 0),
            entries.saturating_mul(self.values.element_size()),
            1,
            Action::Read,
        )?;
        match &self.scheme {
            Scheme::Dense | Scheme::TwoOfFour => {
                Ok(all.map(|at| (at / columns, at % columns, at)).collect())
            }
            Scheme::Coordinates(of_rows, of_columns) => all
                .map(|at| {
                    Ok((
                        index(cx, of_rows, at, rows)?,
                        index(cx, of_columns, at, columns)?,
                        at,
                    ))
                })
                .collect(),
            Scheme::Pairs(pairs) => all
                .map(|at| {
                    Ok((
                        index(cx, pairs, 2 * at, rows)?,
                        index(cx, pairs, 2 * at + 1, columns)?,
                        at,
                    ))
                })
                .collect(),
            Scheme::Columns {
                starts,
                rows: minor,
            } => Ok(self
                .compressed(cx, starts, minor, [columns, rows])?
                .into_iter()
                .map(|(column, row, at)| (row, column, at))
                .collect()),
            Scheme::Rows {
                starts,
                columns: minor,
                ..
            } => {
                let expand = |(row, column, at): Place| {
                    (0..height * width).map(move |entry| {
                        let [row, column] =
                            [(row, height, entry / width), (column, width, entry % width)].map(
                                |(block, extent, within)| {
                                    block.saturating_mul(extent).saturating_add(within)
                                },
                            );
                        (row, column, at * height * width + entry)
                    })
                };
                Ok(self
                    .compressed(cx, starts, minor, self.size)?
                    .into_iter()
                    .flat_map(expand)
                    .collect())
            }
        }
    }

    fn compressed(
        &self,
        cx: &mut OpContext<'_>,
        starts: &View,
        minor: &View,
        [lines, length]: [u64; 2],
    ) -> Result<Vec<Place>> {
        let mut places = Vec::new();
        let bound = self.count + 1;
        for line in 0..lines {
            let start = index(cx, starts, line, bound)?;
            let end = index(cx, starts, line + 1, bound)?;
            if start != places.len() as u64 || end < start {
                return Err(broken("the positions of a sparse matrix must rise from 0"));
            }
            for at in start..end {
                places.push((line, index(cx, minor, at, length)?, at));
            }
        }
        Ok(places)
    }
}
