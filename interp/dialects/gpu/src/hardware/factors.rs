//! The factors of one instruction of a matrix unit, which may be scaled, sparse, or both.

use mliri_semantics::float::Format;
use mliri_semantics::{Env, Number};

use super::matrix::Product;
use super::sparsity::{Steps, row_of};

/// For A and for B, the scales of each line in order.
pub(crate) struct ScaleValues {
    pub of_a: Vec<Number>,
    pub of_b: Vec<Number>,
    pub format: Format,
}

pub(crate) struct Factors<'a> {
    /// The stored entries, row by row.
    pub a: &'a [Number],
    /// Column by column.
    pub b: &'a [Number],
    pub scales: Option<ScaleValues>,
    /// Present if A is sparse.
    pub steps: Option<Steps>,
}

impl Factors<'_> {
    pub fn multiply(
        &self,
        product: Product,
        sums: Option<&[Number]>,
        env: &mut Env,
    ) -> Vec<Number> {
        let scales_of_a = self.scales.as_ref().map_or(&[][..], |scales| &scales.of_a);
        let mut dense = |product: Product, a, b: &[Number], scales_of_a, sums| match &self.scales {
            Some(ScaleValues { of_b, format, .. }) => {
                product.compute_scaled([a, b], [scales_of_a, of_b], *format, sums, env)
            }
            None => product.compute(a, b, sums, env),
        };
        let Some(steps) = &self.steps else {
            return dense(product, self.a, self.b, scales_of_a, sums);
        };
        steps.multiply(product, self.b, |row, of_row, b| {
            let row = |matrix| row_of(matrix, product.m, row);
            dense(of_row, row(self.a), b, row(scales_of_a), sums.map(row))
        })
    }
}
