//! `mma.sp` (PTX ISA, "Matrix multiply-accumulate operation using mma.sp instruction with sparse
//! matrix A"). The stored half of A lies in the registers as a dense factor of half the depth does.

use mliri_machine::stop::{Result, Stop};
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;

use super::gather::{Group, assemble, fragment_of, position};
use super::matrix::{Product, accumulator_place};
use super::mma::{Fragments, factor_place};
use super::sparsity::{CODE_WIDTH, Steps, chunk_length, row_of};
use super::{Then, WARP_SIZE, broken};

const ROWS: usize = 16;
const COLUMNS: usize = 8;
/// The lanes that hold two rows of A.
const QUAD: usize = 4;
const CODES_PER_REGISTER: usize = (32 / CODE_WIDTH) as usize;

#[derive(Clone, Copy)]
pub(crate) struct SparseProduct {
    /// Its `k` counts the entries that are not stored too.
    pub product: Product,
    /// `.sp::ordered_metadata`: the positions in each chunk must ascend.
    pub is_ordered: bool,
}

/// A lane's register of metadata, and the selector that says which lanes of each quad count.
pub(crate) struct Metadata {
    pub register: Number,
    pub selector: usize,
}

impl SparseProduct {
    /// The codes of A in row-major order. A register has four codes of each of its quad's two rows,
    /// or for entries of 8 bits and fewer, eight codes of one.
    fn codes(self, lanes: &[&Metadata]) -> Result<Vec<Number>> {
        let width = self.product.a.width();
        let chunks = self.product.k / chunk_length(width);
        let selected_lanes = 2 * chunks / CODES_PER_REGISTER;
        let selector = lanes[0].selector;
        if selector >= QUAD / selected_lanes {
            return Err(broken(format!(
                "the sparsity selector {selector} is out of range"
            )));
        }
        let mut codes = Vec::new();
        for row in 0..ROWS {
            let first_lane = QUAD * (row % 8) + selector * selected_lanes;
            for chunk in 0..chunks {
                let (lane, code) = if width >= 16 {
                    (chunk / 4, 4 * (row / 8) + chunk % 4)
                } else {
                    (2 * (chunk / 8) + row / 8, chunk % 8)
                };
                let register = &lanes[first_lane + lane].register;
                codes.push(register.extract(code as u32 * CODE_WIDTH, CODE_WIDTH));
            }
        }
        Ok(codes)
    }

    fn compute(
        self,
        cx: &mut OpContext<'_>,
        lanes: &[&(Fragments, Metadata)],
    ) -> Result<Vec<Number>> {
        let product = self.product;
        let k = product.k;
        let fragments = || lanes.iter().map(|(fragments, _)| fragments);
        let in_a = |lane, entry| position(factor_place(ROWS, product.a, lane, entry), k / 2);
        let in_b = |lane, entry| position(factor_place(COLUMNS, product.b, lane, entry), k);
        let a = assemble(ROWS * k / 2, fragments().map(|lane| &lane.a[..]), in_a);
        let b = assemble(COLUMNS * k, fragments().map(|lane| &lane.b[..]), in_b);
        let c = assemble(ROWS * COLUMNS, fragments().map(|lane| &lane.c[..]), in_sums);
        let metadata: Vec<_> = lanes.iter().map(|(_, metadata)| metadata).collect();
        let steps = Steps::decode(
            &self.codes(&metadata)?,
            product.a.width(),
            k,
            self.is_ordered,
        )?;
        Ok(steps.multiply(product, &b, |row, dense, b| {
            let sums = row_of(&c, ROWS, row);
            dense.compute(row_of(&a, ROWS, row), b, Some(sums), &mut cx.env)
        }))
    }

    /// Gives the running lane's entries of D.
    pub fn multiply(
        self,
        cx: &mut OpContext<'_>,
        fragments: Fragments,
        metadata: Metadata,
        then: impl Then<Vec<Number>>,
    ) -> Step {
        let Product { m, n, k, a, b, .. } = self.product;
        let is_shape = [m, n] == [ROWS, COLUMNS] && matches!(k * a.width() as usize, 256 | 512);
        if !is_shape || a.width() != b.width() || !matches!(a.width(), 4 | 8 | 16 | 32) {
            return Err(Stop::unsupported(format!(
                "a sparse mma of the shape m{m}n{n}k{k} on entries of {} bits",
                a.width()
            )));
        }
        let shares = [m * k / 2, n * k, m * n].map(|size| size / WARP_SIZE as usize);
        fragments.check(self.product, shares)?;
        let compute = move |cx: &mut OpContext<'_>, lanes: &[&_]| self.compute(cx, lanes);
        let take_share = move |cx: &mut OpContext<'_>, sums: &Vec<Number>, lane| {
            then(
                cx,
                fragment_of(sums, shares[2], |entry| in_sums(lane, entry)),
            )
        };
        Group::warp("mma.sp").gather(cx, (fragments, metadata), compute, take_share)
    }
}

fn in_sums(lane: usize, entry: usize) -> usize {
    position(accumulator_place(lane, entry), COLUMNS)
}
