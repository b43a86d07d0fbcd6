//! Products whose A is sparse (PTX ISA, "Sparse matrix storage"). Each row is cut into chunks, of
//! which only half the entries are stored. Four bits of metadata for each chunk say where they lie.

use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_semantics::Number;

use super::broken;
use super::matrix::Product;

/// The bits of metadata for one chunk.
pub(crate) const CODE_WIDTH: u32 = 4;

/// The entries in one chunk of A, stored or not, where each takes so many bits.
pub(crate) fn chunk_length(slot_width: u32) -> usize {
    match slot_width {
        32 => 2,
        4 => 8,
        _ => 4,
    }
}

/// For each stored entry of A, in row-major order, its step along `k`.
pub(crate) struct Steps(Vec<usize>);

impl Steps {
    /// `codes` has the metadata of each chunk in row-major order, and a row has `k` entries in all.
    pub fn decode(codes: &[Number], slot_width: u32, k: usize, is_ordered: bool) -> Result<Self> {
        let length = chunk_length(slot_width);
        let mut steps = Vec::new();
        for (chunk, code) in codes.iter().enumerate() {
            let code =
                Value::from(code.clone()).to_u64("the metadata of a sparse matrix")? as usize;
            // A code names two of the chunk's four quarters.
            let [first, second] = [code & 3, code >> 2];
            let is_valid = match length {
                2 => matches!([first, second], [0, 1] | [2, 3]),
                _ => first < second || (first > second && !is_ordered),
            };
            if !is_valid {
                return Err(broken(format!(
                    "{code:#06b} is no metadata of this sparse matrix"
                )));
            }
            let start = chunk * length % k;
            match length {
                2 => steps.push(start + first / 2),
                4 => steps.extend([start + first, start + second]),
                _ => steps.extend(
                    [2 * first, 2 * first + 1, 2 * second, 2 * second + 1].map(|step| start + step),
                ),
            }
        }
        Ok(Self(steps))
    }

    /// Computes the product row by row. `dense` gets a row's number, the product of its stored
    /// entries alone, and the entries of B that those meet. So an infinity in B spoils only the
    /// rows that use it.
    pub fn multiply(
        &self,
        product: Product,
        b: &[Number],
        mut dense: impl FnMut(usize, Product, &[Number]) -> Vec<Number>,
    ) -> Vec<Number> {
        let of_row = Product {
            m: 1,
            k: product.k / 2,
            ..product
        };
        let mut sums = Vec::new();
        for (row, steps) in self.0.chunks(of_row.k).enumerate() {
            let mut met = Vec::new();
            for column in b.chunks(product.k) {
                met.extend(steps.iter().map(|&step| column[step].clone()));
            }
            sums.extend(dense(row, of_row, &met));
        }
        sums
    }
}

/// One row of a matrix that has so many.
pub(crate) fn row_of(matrix: &[Number], rows: usize, row: usize) -> &[Number] {
    let length = matrix.len() / rows;
    &matrix[row * length..][..length]
}
