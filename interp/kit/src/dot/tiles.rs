//! The innermost loops of a sum of products, which advance a tile of sums in the host's registers.

use mliri_machine::host::widely_vectorised;
use mliri_machine::value::Lane;

/// How many sums of a row advance together, and how many rows. That keeps the host's adders busy.
pub(super) const WIDTH: usize = 16;
const HEIGHT: usize = 4;

/// Where up to [`WIDTH`] columns lie in one operand.
pub(super) struct Columns {
    /// Spare places repeat the first column, so that they meet no NaN that the real sums would not.
    offsets: [i64; WIDTH],
    count: usize,
    are_adjacent: bool,
}

impl Columns {
    /// There is at least one offset.
    pub fn new(given: impl ExactSizeIterator<Item = i64>) -> Self {
        let count = given.len();
        let mut offsets = [0; WIDTH];
        for (offset, given) in offsets.iter_mut().zip(given) {
            *offset = given;
        }
        let first = offsets[0];
        offsets[count..].fill(first);
        Self {
            offsets,
            count,
            are_adjacent: offsets.array_windows().all(|&[one, next]| one + 1 == next),
        }
    }

    #[inline(always)]
    pub fn gather<L: Lane>(&self, lanes: &[L], start: i64) -> [L; WIDTH] {
        match lanes[(start + self.offsets[0]) as usize..].first_chunk() {
            Some(&adjacent) if self.are_adjacent => adjacent,
            _ => self.offsets.map(|offset| lanes[(start + offset) as usize]),
        }
    }

    fn scatter<L: Lane>(&self, row: &[L], lanes: &mut [L], start: i64) {
        for (offset, &lane) in self.offsets[..self.count].iter().zip(row) {
            lanes[(start + offset) as usize] = lane;
        }
    }
}

/// Where a row has its factors, which are adjacent, and its sums.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub factors: usize,
    pub sums: i64,
}

/// Some terms of the sums in some rows and columns.
pub(super) struct Tile<'a, L, F> {
    pub by_row: &'a [L],
    /// For each term, the factors of the columns.
    pub by_column: &'a [[L; WIDTH]],
    pub step: &'a F,
}

impl<L: Lane, F: Fn(L, L, L) -> L> Tile<'_, L, F> {
    /// Adds the terms to the sums of the rows, in these columns.
    pub fn advance(&self, rows: &[Row], columns: &Columns, sums: &mut [L]) {
        if columns.are_adjacent {
            return self.advance_adjacent(rows, columns.offsets[0], sums);
        }
        let gather = |row: &Row| columns.gather(sums, row.sums);
        let mut gathered: Vec<_> = rows.iter().map(gather).collect();
        let in_gathered = |(&row, sums)| Row { sums, ..row };
        let starts = (0..).step_by(WIDTH);
        let gathered_rows: Vec<_> = rows.iter().zip(starts).map(in_gathered).collect();
        self.advance_adjacent(&gathered_rows, 0, gathered.as_flattened_mut());
        for (row, totals) in rows.iter().zip(&gathered) {
            columns.scatter(totals, sums, row.sums);
        }
    }

    fn advance_adjacent(&self, rows: &[Row], first_column: i64, sums: &mut [L]) {
        let (groups, rest) = rows.as_chunks::<HEIGHT>();
        self.advance_groups(groups, first_column, sums);
        self.advance_groups(rest.as_chunks::<1>().0, first_column, sums);
    }

    /// The host's compiler keeps the totals in vector registers only while this has no other way
    /// to fill or empty them. `cargo bench --bench linalg` shows whether it still does.
    #[inline(never)]
    fn advance_groups<const ROWS: usize>(
        &self,
        groups: &[[Row; ROWS]],
        first_column: i64,
        sums: &mut [L],
    ) {
        let &Self {
            by_row,
            by_column,
            step,
        } = self;
        widely_vectorised(
            #[inline(always)]
            move || {
                let start_of = |row: &Row| (row.sums + first_column) as usize;
                for rows in groups {
                    let mut totals = [[L::truncate(0); WIDTH]; ROWS];
                    let mut factors = [&by_row[..0]; ROWS];
                    for at in 0..ROWS {
                        factors[at] = &by_row[rows[at].factors..][..by_column.len()];
                        totals[at].copy_from_slice(&sums[start_of(&rows[at])..][..WIDTH]);
                    }
                    for (term, by_column) in by_column.iter().enumerate() {
                        for (totals, factors) in totals.iter_mut().zip(factors) {
                            let factor = factors[term];
                            for lane in 0..WIDTH {
                                totals[lane] = step(totals[lane], factor, by_column[lane]);
                            }
                        }
                    }
                    for (totals, row) in totals.iter().zip(rows) {
                        sums[start_of(row)..][..WIDTH].copy_from_slice(totals);
                    }
                }
            },
        );
    }
}
