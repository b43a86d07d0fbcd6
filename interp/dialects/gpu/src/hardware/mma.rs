//! `mma.sync` (PTX ISA, "Warp Level Matrix Multiply-Accumulate Instructions").

use mliri_machine::stop::{Result, Stop};
use mliri_machine::{OpContext, Step};
use mliri_semantics::float::Format;
use mliri_semantics::{Env, Number};

use super::gather::{Group, assemble, fragment_of, position};
use super::matrix::{Entry, Product, accumulator_place, require_entries};
use super::{Then, WARP_SIZE};

const LANES: usize = WARP_SIZE as usize;
const WARP: Group = Group::warp("mma.sync");

/// One thread's entries of A, B and C, in the order of its registers: see
/// [`super::matrix::unpack`].
pub(crate) struct Fragments {
    pub a: Vec<Number>,
    pub b: Vec<Number>,
    pub c: Vec<Number>,
}

impl Fragments {
    /// Each must have so many entries, of the product's types.
    pub(super) fn check(&self, product: Product, [of_a, of_b, of_c]: [usize; 3]) -> Result<()> {
        require_entries(&self.a, of_a, product.a, "A")?;
        require_entries(&self.b, of_b, product.b, "B")?;
        require_entries(&self.c, of_c, product.c, "C")
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    ByRows,
    ByColumns,
}

impl Layout {
    /// The layout that has this name in PTX.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "row" => Some(Self::ByRows),
            "col" => Some(Self::ByColumns),
            _ => None,
        }
    }
}

/// How the factors are given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Layouts {
    pub a: Layout,
    pub b: Layout,
}

impl Layouts {
    /// All shapes but one take only these.
    pub const ROW_COL: Self = Self {
        a: Layout::ByRows,
        b: Layout::ByColumns,
    };
}

fn entries_per_register(ty: Entry) -> usize {
    (32 / ty.width() as usize).max(1)
}

/// The line (a row of A, or a column of B) and the step along `k` of a lane's entry in a factor of
/// 8 or 16 lines.
pub(super) fn factor_place(lines: usize, ty: Entry, lane: usize, entry: usize) -> (usize, usize) {
    let per_register = entries_per_register(ty);
    let register = entry / per_register;
    let halves = lines / 8;
    let line = lane / 4 + 8 * (register % halves);
    let step = (lane % 4 + 4 * (register / halves)) * per_register + entry % per_register;
    (line, step)
}

/// Whether it is `mma.m8n8k4` on `f16`, in which each pair of quads computes a product of its own.
pub(crate) fn is_by_quads(product: Product) -> bool {
    [product.m, product.n, product.k] == [8, 8, 4] && product.a == Entry::Float(Format::F16)
}

/// `mma.sync.aligned`. Gives the running thread's entries of D.
pub(crate) fn multiply(
    cx: &mut OpContext<'_>,
    product: Product,
    layouts: Layouts,
    fragments: Fragments,
    then: impl Then<Vec<Number>>,
) -> Step {
    if is_by_quads(product) {
        return multiply_by_quads(cx, product, layouts, fragments, then);
    }
    if layouts != Layouts::ROW_COL {
        return Err(Stop::invalid(
            "mma of this shape takes A by rows and B by columns",
        ));
    }
    let Product { m, n, k, .. } = product;
    let fills_registers = |ty: Entry| k.is_multiple_of(4 * entries_per_register(ty));
    let is_shape = matches!((m, n, k), (8 | 16, 8, 1..=256));
    if !(is_shape && fills_registers(product.a) && fills_registers(product.b)) {
        return Err(Stop::unsupported(format!(
            "mma of the shape m{m}n{n}k{k} on entries of {} bits",
            product.a.width()
        )));
    }
    fragments.check(product, [m * k, n * k, m * n].map(|size| size / LANES))?;
    let in_a = move |lane, entry| position(factor_place(m, product.a, lane, entry), k);
    let in_b = move |lane, entry| position(factor_place(n, product.b, lane, entry), k);
    let in_sums = move |lane, entry| position(accumulator_place(lane, entry), n);
    let compute = move |cx: &mut OpContext<'_>, lanes: &[&Fragments]| {
        let a = assemble(m * k, lanes.iter().map(|lane| &lane.a[..]), in_a);
        let b = assemble(n * k, lanes.iter().map(|lane| &lane.b[..]), in_b);
        let c = assemble(m * n, lanes.iter().map(|lane| &lane.c[..]), in_sums);
        Ok(product.compute(&a, &b, Some(&c), &mut cx.env))
    };
    WARP.gather(cx, fragments, compute, move |cx, sums, lane| {
        then(
            cx,
            fragment_of(sums, m * n / LANES, |entry| in_sums(lane, entry)),
        )
    })
}

/// Quads `q` and `q + 4` of the warp are the eight lanes of product `q`.
fn multiply_by_quads(
    cx: &mut OpContext<'_>,
    product: Product,
    layouts: Layouts,
    fragments: Fragments,
    then: impl Then<Vec<Number>>,
) -> Step {
    fragments.check(product, [4, 4, 8])?;
    let compute = move |cx: &mut OpContext<'_>, warp: &[&Fragments]| {
        Ok([0, 1, 2, 3].map(|quad| {
            let lanes = std::array::from_fn(|lane| warp[4 * quad + lane % 4 + 16 * (lane / 4)]);
            product_of_quads(product, layouts, lanes, &mut cx.env)
        }))
    };
    WARP.gather(cx, fragments, compute, move |cx, products, lane_in_warp| {
        let sums = &products[lane_in_warp / 4 % 4];
        let lane = lane_in_warp % 4 + 4 * (lane_in_warp / 16);
        then(
            cx,
            fragment_of(sums, 8, |entry| quad_sum_position(product.d, lane, entry)),
        )
    })
}

fn product_of_quads(
    product: Product,
    layouts: Layouts,
    lanes: [&Fragments; 8],
    env: &mut Env,
) -> Vec<Number> {
    // In the usual layout a lane holds one line, and in the other one step of four lines.
    let in_factor = |layout: Layout, usual: Layout| {
        move |lane: usize, entry: usize| {
            let place = if layout == usual {
                (lane, entry)
            } else {
                (lane & 4 | entry, lane % 4)
            };
            position(place, 4)
        }
    };
    let in_a = in_factor(layouts.a, Layout::ByRows);
    let in_b = in_factor(layouts.b, Layout::ByColumns);
    let in_c = |lane, entry| quad_sum_position(product.c, lane, entry);
    let a = assemble(8 * 4, lanes.iter().map(|lane| &lane.a[..]), in_a);
    let b = assemble(8 * 4, lanes.iter().map(|lane| &lane.b[..]), in_b);
    let c = assemble(8 * 8, lanes.iter().map(|lane| &lane.c[..]), in_c);
    product.compute(&a, &b, Some(&c), env)
}

/// Where an entry of one of the eight lanes lies in their accumulator.
fn quad_sum_position(ty: Entry, lane: usize, entry: usize) -> usize {
    match ty {
        Entry::Float(Format::F16) => position((lane, entry), 8),
        _ => position((lane & 5 | entry & 2, entry & 5 | lane & 2), 8),
    }
}
