//! Where the lanes of an access lie, and the loops that move numbers between there and a column.

use smallvec::SmallVec;

use super::nest::{Term, Terms};
use crate::allocation::bytes::{bytes_of, word_of};
use crate::value::Lane;

/// A loop that has lanes, as one sum of terms sees it.
#[derive(Clone, Copy)]
pub struct Axis {
    pub width: usize,
    pub factor: i64,
}

/// The values of a sum of terms in all lanes, as rows of evenly spaced numbers.
pub struct Pattern {
    /// They give the first lane's value, from the first iteration that each loop is running.
    terms: Terms,
    /// What each row's first lane adds to that. After the last row, the lanes repeat.
    rows: Vec<i64>,
    row_len: usize,
    step: i64,
}

impl Pattern {
    /// The outermost axis comes first, and the lanes are in row-major order.
    pub fn new(terms: Terms, axes: &[Axis]) -> Self {
        let first_moving = axes.iter().position(|axis| axis.factor != 0);
        let mut axes = SmallVec::<[Axis; 4]>::from(&axes[first_moving.unwrap_or(axes.len())..]);
        let mut row = axes.pop().unwrap_or(Axis {
            width: 1,
            factor: 0,
        });
        // An axis whose rows follow one another makes them one row.
        while let Some(outer) = axes.last()
            && outer.factor == row.factor * row.width as i64
        {
            row.width *= outer.width;
            axes.pop();
        }
        let mut rows = vec![0];
        for axis in axes {
            let along = |start: i64| (0..axis.width as i64).map(move |at| start + at * axis.factor);
            rows = rows.into_iter().flat_map(along).collect();
        }
        Self {
            terms,
            rows,
            row_len: row.width,
            step: row.factor,
        }
    }

    #[inline]
    pub fn first(&self, counters: &[i64]) -> i64 {
        let value = |term: &Term| term.factor * counters[term.counter.0];
        self.terms.iter().map(value).sum()
    }

    /// Fills a column row by row. `fill` gets the value in the row's first lane.
    #[inline(always)]
    fn fill_rows<L: Lane>(
        &self,
        first: i64,
        column: &mut [L],
        mut fill: impl FnMut(i64, &mut [L]),
    ) {
        let mut filled = 0;
        for row in &self.rows {
            let end = column.len().min(filled + self.row_len);
            fill(first + row, &mut column[filled..end]);
            filled = end;
            if filled == column.len() {
                return;
            }
        }
        if filled == 1 {
            let only = column[0];
            return column.fill(only);
        }
        while filled < column.len() {
            let more = filled.min(column.len() - filled);
            column.copy_within(..more, filled);
            filled += more;
        }
    }

    /// Gives each lane its value, which is `first` in the first.
    pub fn count<L: Lane>(&self, first: i64, column: &mut [L]) {
        self.fill_rows(first, column, |start, row| {
            for (lane, at) in row.iter_mut().zip(0..) {
                *lane = L::truncate((start + at * self.step) as u64);
            }
        });
    }

    /// Loads `N` bytes for each lane. Those of the first lie at the offset `first`.
    pub fn load<L: Lane, const N: usize>(&self, bytes: &[u8], first: i64, column: &mut [L]) {
        let number = |bytes: &[u8; N]| L::truncate(word_of(bytes));
        let number_at = |at: i64| {
            bytes[at as usize..]
                .first_chunk()
                .map_or(L::truncate(0), number)
        };
        match self.step {
            0 => self.fill_rows(first, column, |start, row| row.fill(number_at(start))),
            step if step == N as i64 => self.fill_rows(first, column, |start, row| {
                let (numbers, _) = bytes[start as usize..].as_chunks();
                for (lane, bytes) in row.iter_mut().zip(numbers) {
                    *lane = number(bytes);
                }
            }),
            step if step > 0 && step % N as i64 == 0 => {
                self.fill_rows(first, column, |start, row| {
                    let (numbers, _) = bytes[start as usize..].as_chunks();
                    let step = step as usize / N;
                    for (position, lane) in row.iter_mut().enumerate() {
                        *lane = number(&numbers[position * step]);
                    }
                })
            }
            step => self.fill_rows(first, column, |start, row| {
                for (lane, at) in row.iter_mut().zip(0..) {
                    *lane = number_at(start + at * step);
                }
            }),
        }
    }

    /// The reverse of [`Self::load`]. Each lane has bytes of its own.
    pub fn store<L: Lane, const N: usize>(&self, bytes: &mut [u8], first: i64, column: &[L]) {
        let rows = self.rows.iter().zip(column.chunks(self.row_len));
        if self.step == N as i64 {
            for (start, row) in rows {
                let (numbers, _) = bytes[(first + start) as usize..].as_chunks_mut::<N>();
                for (bytes, &lane) in numbers.iter_mut().zip(row) {
                    *bytes = bytes_of(lane.into());
                }
            }
            return;
        }
        for (start, row) in rows {
            let mut at = (first + start) as usize;
            for &lane in row {
                bytes[at..at + N].copy_from_slice(&bytes_of::<N>(lane.into()));
                at = at.wrapping_add_signed(self.step as isize);
            }
        }
    }
}
