//! `ldmatrix`, `stmatrix`, `mma`, `wmma` and `wgmma`.

use std::ops::Range;

use mliri_ir::{Attr, Op, Type};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::Format;

use super::copies::{commit, wait};
use crate::hardware::groups::Queue;
use crate::hardware::matrix::{Entry, Product, unpack};
use crate::hardware::mma::{self, Fragments};
use crate::hardware::wgmma::{self, Descriptor, Left};
use crate::hardware::wmma::{self, Matrix, Tile};
use crate::operands::{amount, case, give, keyword, only, pointer, unsigned};

const HALF: Entry = Entry::Float(Format::F16);
/// A factor of `f16` has this many entries in each lane, whatever its shape: some are there twice
/// or more.
const HALVES_PER_LANE: usize = 16;

pub(super) fn register(ops: &mut Ops) {
    const BYTES: &str = "matrices of bytes, which need Blackwell";
    ops.add("nvvm.ldmatrix", |cx| {
        let op = cx.op();
        let is_transposed = is_transposed(cx.op())?;
        mma::load_tiles(
            cx,
            pointer(cx, 0)?,
            amount(op, "num") as usize,
            is_transposed,
            give_entries,
        )
    })
    .partial(BYTES);
    ops.add("nvvm.stmatrix", |cx| {
        mma::store_tiles(
            cx,
            pointer(cx, 0)?,
            entries(cx, cx.op().declared_group(1), 16)?,
            is_transposed(cx.op())?,
        )
    })
    .partial(BYTES);
    ops.add("nvvm.mma.sync", multiply);
    ops.add("nvvm.wmma.load", load);
    ops.add("nvvm.wmma.store", |cx| {
        let matrix = fragment(cx.op(), "c", "eltype")?;
        wmma::store(
            cx,
            matrix,
            tile(cx, only(cx, 2))?,
            entries(cx, cx.op().declared_group(1), matrix.entry.width())?,
        )
    });
    ops.add("nvvm.wmma.mma", |cx| {
        let op = cx.op();
        let factors = case(cx.op(), "eltypeA", |ty| {
            Entry::from_name(ty).filter(|_| ty != "b1")
        })?;
        multiply_fragments(
            cx,
            Product::new(shape(op), factors, factors, entry(op, "eltypeB")?),
        )
    });
    ops.inert("nvvm.wgmma.fence.aligned");
    ops.add("nvvm.wgmma.commit.group.sync.aligned", |cx| {
        commit(cx, Queue::Wgmma)
    });
    ops.add("nvvm.wgmma.wait.group.sync.aligned", |cx| {
        wait(cx, Queue::Wgmma, amount(cx.op(), "group"))
    });
    ops.add("nvvm.wgmma.mma_async", multiply_in_warpgroup)
        .partial("descriptors with a base offset");
}

pub(super) fn give_entries(cx: &mut OpContext<'_>, entries: Vec<Number>) -> Step {
    give(cx, &entries)
}

pub(super) fn entries(
    cx: &OpContext<'_>,
    operands: Range<usize>,
    width: u32,
) -> Result<Vec<Number>> {
    unpack(&cx.operands(operands)?, width)
}

fn is_transposed(op: Op<'_>) -> Result<bool> {
    case(op, "eltType", |ty| {
        (ty == "b16").then_some(keyword(op, "layout") == "col")
    })
}

/// An extent that is absurd stays so, and cannot overflow.
fn extent(attr: Option<&Attr>) -> usize {
    attr.and_then(Attr::as_u64).unwrap_or(0).min(1 << 16) as usize
}

fn shape(op: Op<'_>) -> [usize; 3] {
    ["m", "n", "k"].map(|name| {
        extent(
            op.attr("shape")
                .and_then(|shape| shape.get(name))
                .or(op.attr(name)),
        )
    })
}

fn entry(op: Op<'_>, name: &str) -> Result<Entry> {
    case(op, name, Entry::from_name)
}

/// The entries of an accumulator whose registers have this type.
fn sums_in(register: Option<&Type>) -> Result<Entry> {
    register
        .and_then(|ty| Entry::of(ty.lane()))
        .ok_or_else(|| Stop::invalid("an accumulator needs registers of numbers"))
}

fn multiply(cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let product = *cx.cached(|op| {
        let a = entry(op, "multiplicandAPtxType")?;
        let b = entry(op, "multiplicandBPtxType")?;
        Ok(Product {
            d: sums_in(op.result(0).ty().fields().and_then(<[_]>::first))?,
            saturates: keyword(op, "intOverflowBehavior") == "satfinite",
            is_xor: a == Entry::Unsigned(1) && keyword(op, "b1Op") != "and_popc",
            ..Product::new(
                shape(op),
                a,
                b,
                sums_in(
                    op.declared_group(2)
                        .next()
                        .map(|index| op.operand(index).ty()),
                )?,
            )
        })
    })?;
    let part = |group, ty: Entry| entries(cx, op.declared_group(group), ty.width());
    let held_parts = [
        part(0, product.a)?,
        part(1, product.b)?,
        part(2, product.c)?,
    ];
    multiply_in_warp(
        cx,
        product,
        [keyword(op, "layoutA"), keyword(op, "layoutB")],
        held_parts,
    )
}

pub(super) fn multiply_in_warp(
    cx: &mut OpContext<'_>,
    product: Product,
    layouts: [&str; 2],
    held_parts: Fragments,
) -> Step {
    mma::multiply(
        cx,
        product,
        [layouts[0] == "col", layouts[1] == "row"],
        held_parts,
        give_entries,
    )
}

/// The matrix `a`, `b` or `c` of a `wmma` op, whose entries have the type that an attribute names.
fn fragment(op: Op<'_>, which: &str, ty: &str) -> Result<Matrix> {
    matrix(shape(op), which, entry(op, ty)?)
}

pub(super) fn matrix([m, n, k]: [usize; 3], which: &str, entry: Entry) -> Result<Matrix> {
    let shape = match which {
        "a" => [m, k],
        "b" => [k, n],
        _ => [m, n],
    };
    Matrix::new(shape, entry, which == "c")
}

fn held(matrix: Matrix, which: &str) -> usize {
    if matrix.entry == HALF && which != "c" {
        HALVES_PER_LANE
    } else {
        matrix.share()
    }
}

fn tile(cx: &OpContext<'_>, stride: usize) -> Result<Tile> {
    let is_by_columns = keyword(cx.op(), "layout") == "col";
    Ok(Tile {
        start: pointer(cx, 0)?,
        stride: unsigned(cx, stride, "the stride")?,
        is_by_columns,
    })
}

fn load(cx: &mut OpContext<'_>) -> Step {
    let which = keyword(cx.op(), "frag");
    let matrix = fragment(cx.op(), which, "eltype")?;
    load_fragment(cx, matrix, which, tile(cx, 1)?)
}

pub(super) fn load_fragment(
    cx: &mut OpContext<'_>,
    matrix: Matrix,
    which: &str,
    tile: Tile,
) -> Step {
    let count = held(matrix, which);
    wmma::load(
        cx,
        matrix,
        tile,
        move |cx: &mut OpContext<'_>, sums: Vec<Number>| {
            give(
                cx,
                &sums.iter().cycle().take(count).cloned().collect::<Vec<_>>(),
            )
        },
    )
}

/// The entries of A, B and C, so many of each, from the operands in order.
pub(super) fn fragments(
    cx: &OpContext<'_>,
    product: Product,
    counts: [usize; 3],
) -> Result<Fragments> {
    let mut first = 0;
    let last = cx.op().operand_ids().len();
    let mut part = |count: usize, ty: Entry| {
        let start = first;
        first = last.min(start + count * ty.width() as usize / ty.width().max(32) as usize);
        entries(cx, start..first, ty.width())
    };
    Ok([
        part(counts[0], product.a)?,
        part(counts[1], product.b)?,
        part(counts[2], product.c)?,
    ])
}

pub(super) fn multiply_fragments(cx: &mut OpContext<'_>, product: Product) -> Step {
    let shape = [product.m, product.n, product.k];
    let [a, b, c] = [
        matrix(shape, "a", product.a)?,
        matrix(shape, "b", product.b)?,
        matrix(shape, "c", product.c)?,
    ];
    let mut held_parts = fragments(cx, product, [held(a, "a"), held(b, "b"), held(c, "c")])?;
    held_parts
        .iter_mut()
        .zip([a, b, c])
        .for_each(|(entries, matrix)| entries.truncate(matrix.share()));
    wmma::multiply(cx, product, held_parts, give_entries)
}

fn multiply_in_warpgroup(cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let product = Product {
        saturates: keyword(op, "satfinite") == "satfinite",
        is_negated: keyword(op, "scaleA") != keyword(op, "scaleB"),
        ..Product::new(
            shape(op),
            entry(op, "typeA")?,
            entry(op, "typeB")?,
            entry(op, "typeD")?,
        )
    };
    let a = Descriptor::decode(
        cx,
        unsigned(cx, 1, "the descriptor of A")?,
        keyword(op, "layoutA") == "col",
    )?;
    let b = Descriptor::decode(
        cx,
        unsigned(cx, 2, "the descriptor of B")?,
        keyword(op, "layoutB") == "row",
    )?;
    let sums = (keyword(op, "scaleD") == "one")
        .then(|| entries(cx, 0..1, product.c.width()))
        .transpose()?;
    wgmma::multiply(cx, product, Left::Shared(a), b, sums, give_entries)
}
