//! The products of cuSPARSE as MLIR calls them: `C += op(A) * op(B)`, with the terms of each sum in
//! any order.

use std::collections::{BTreeMap, BTreeSet};

use mliri_ir::Type;
use mliri_kit::combining::Combiner;
use mliri_kit::memref::view::View;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::float::{self, BinaryOp as Float, FastMath};
use mliri_semantics::int::{self, BinaryOp as Int};
use mliri_semantics::{Env, Number};

use super::storage::{Matrix, Scheme, load, store};
use crate::hardware::broken;
use crate::operands::keyword;

/// For each row and column that has any, the terms of its sum, of the op's `computeType`.
pub(super) type Terms = BTreeMap<(u64, u64), Vec<Number>>;

fn compute_type<'p>(cx: &OpContext<'p>) -> Result<&'p Type> {
    cx.attr("computeType")?
        .as_type()
        .ok_or_else(|| Stop::invalid("`computeType` must be a type"))
}

fn cast(value: &Number, from: &Type, to: &Type, env: &mut Env) -> Result<Number> {
    match (from.float_format(), to.float_format(), to.bit_width()) {
        (Some(from), Some(to), _) => Ok(float::convert(from, to, FastMath::NONE, value, env)),
        (None, None, Some(width)) => Ok(int::cast(
            int::Cast::SExt,
            width,
            int::Flags::NONE,
            value,
            env,
        )),
        _ => Err(Stop::unsupported(format!(
            "a sparse product that takes {from} to {to}"
        ))),
    }
}

fn combine(
    ty: &Type,
    (on_floats, on_integers): (Float, Int),
    a: &Number,
    b: &Number,
    env: &mut Env,
) -> Result<Number> {
    let combiner = if ty.float_format().is_some() {
        Combiner::Float(on_floats)
    } else {
        Combiner::Int(on_integers)
    };
    combiner.apply(ty.float_format(), a, b, env)
}

fn entry(cx: &mut OpContext<'_>, matrix: &Matrix, position: u64) -> Result<Number> {
    let element = matrix.values.element();
    if element.bit_width().is_none() {
        return Err(Stop::unsupported(format!("a sparse product of {element}")));
    }
    let value = load(cx, &matrix.values, position)?;
    cast(&value, element, compute_type(cx)?, &mut cx.env)
}

/// A factor after the attribute `mode` has been applied: its shape, and the columns and entries of
/// each row.
struct Factor([u64; 2], BTreeMap<u64, Vec<(u64, Number)>>);

fn factor(cx: &mut OpContext<'_>, matrix: &Matrix, mode: &str) -> Result<Factor> {
    let is_transposed = !keyword(cx.op(), mode).is_empty();
    let [rows, columns] = matrix.shape();
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    let mut filled = BTreeMap::<_, u32>::new();
    for (row, column, position) in matrix.places(cx)? {
        let value = entry(cx, matrix, position)?;
        if matches!(matrix.scheme, Scheme::TwoOfFour) {
            let magnitude = value.width() - u32::from(compute_type(cx)?.float_format().is_some());
            let count = filled.entry((row, column / 4)).or_default();
            *count += u32::from(value.extract(0, magnitude).to_u64() != Some(0));
            if *count > 2 {
                return Err(Stop::unsupported(
                    "pruning a matrix that is not already 2:4 sparse",
                ));
            }
        }
        let (row, column) = if is_transposed {
            (column, row)
        } else {
            (row, column)
        };
        lines.entry(row).or_default().push((column, value));
    }
    Ok(Factor(
        if is_transposed {
            [columns, rows]
        } else {
            [rows, columns]
        },
        lines,
    ))
}

/// The terms of `op(A) * op(B)`, which must have the shape of C, at the places that are wanted.
pub(super) fn multiply(
    cx: &mut OpContext<'_>,
    [a, b, c]: &[Matrix; 3],
    is_wanted: impl Fn(&(u64, u64)) -> bool,
) -> Result<Terms> {
    let Factor([rows, k], left) = factor(cx, a, "modeA")?;
    let Factor([depth, columns], right) = factor(cx, b, "modeB")?;
    if (k, [rows, columns]) != (depth, c.shape()) {
        let [height, width] = c.shape();
        return Err(broken(format!(
            "{rows}x{k} times {depth}x{columns} does not give a matrix of {height}x{width}"
        )));
    }
    let ty = compute_type(cx)?;
    let mut terms = Terms::new();
    for (&row, entries) in &left {
        for (step, x) in entries {
            for (column, y) in right
                .get(step)
                .into_iter()
                .flatten()
                .filter(|(column, _)| is_wanted(&(row, *column)))
            {
                terms.entry((row, *column)).or_default().push(combine(
                    ty,
                    (Float::Mul, Int::Mul),
                    x,
                    y,
                    &mut cx.env,
                )?);
            }
        }
    }
    Ok(terms)
}

/// Stores the sum of the terms as the value at a position of the matrix.
fn store_sum(
    cx: &mut OpContext<'_>,
    matrix: &Matrix,
    position: u64,
    terms: Vec<Number>,
) -> Result<()> {
    let ty = compute_type(cx)?;
    let add = |a: Result<Number>, b: Result<Number>, env: &mut Env| {
        combine(ty, (Float::Add, Int::Add), &a?, &b?, env)
    };
    let terms = terms.into_iter().map(Ok);
    let sum = match ty.float_format() {
        Some(_) => float::reduce_unordered(terms.collect(), &mut cx.env, add),
        None => terms.reduce(|a, b| add(a, b, &mut cx.env)),
    };
    let Some(sum) = sum else { return Ok(()) };
    let sum = cast(&sum?, ty, matrix.values.element(), &mut cx.env)?;
    store(cx, &matrix.values, position, sum)
}

/// SpMV, SpMM and SDDMM: each entry that C stores gains that of the product.
pub(super) fn accumulate(cx: &mut OpContext<'_>, operands: &[Matrix; 3]) -> Result<()> {
    let c = &operands[2];
    let places = operands[2].places(cx)?;
    let stored: BTreeSet<_> = places
        .iter()
        .map(|&(row, column, _)| (row, column))
        .collect();
    let mut terms = multiply(cx, operands, |place| stored.contains(place))?;
    for (row, column, position) in places {
        let mut products = terms.remove(&(row, column)).unwrap_or_default();
        products.insert(0, entry(cx, c, position)?);
        store_sum(cx, c, position, products)?;
    }
    Ok(())
}

/// The last step of SpGEMM: C, in CSR, becomes the product.
pub(super) fn copy_out(cx: &mut OpContext<'_>, c: &Matrix, terms: Terms) -> Result<()> {
    let Scheme::Rows {
        starts,
        columns,
        block: [1, 1],
    } = &c.scheme
    else {
        return Err(broken(
            "the result of a product of two sparse matrices must be in CSR",
        ));
    };
    let store_index = |cx: &mut OpContext<'_>, buffer: &View, position, index| {
        store(
            cx,
            buffer,
            position,
            Number::from_u64(buffer.element().bit_width().unwrap_or(64), index),
        )
    };
    let mut terms = terms.into_iter().peekable();
    let mut position = 0;
    store_index(cx, starts, 0, 0)?;
    for row in 0..c.size[0] {
        while let Some(((_, column), products)) =
            terms.next_if(|((term_row, _), _)| *term_row == row)
        {
            store_index(cx, columns, position, column)?;
            store_sum(cx, c, position, products)?;
            position += 1;
        }
        store_index(cx, starts, row + 1, position)?;
    }
    Ok(())
}
