//! Reductions whose step is one operation: sums, maxima and pooling.

use mliri_kit::scalar::plain_case;
use mliri_machine::instruction::{Operation, Primitive};
use mliri_machine::stop::{Attempt, Result, require};
use mliri_machine::value::{Lane, Tensor, with_lane_type};
use mliri_machine::{OpContext, meter};
use mliri_semantics::float::{BinaryOp, Format, FreeProduct, FreeSum};
use mliri_semantics::{Chooser, Env, Number};

use super::nest::Nest;

/// How many results advance together.
const COLUMN: usize = 128;

/// At each point of the nest, `result = operation(result, term)`. The results start as `initial`,
/// and the terms have their type.
///
/// A float sum or product may take its terms in any order, and the chooser is told so.
pub fn fold(
    cx: &mut OpContext<'_>,
    operation: &Operation,
    mut nest: Nest<2>,
    terms: &Tensor,
    initial: Tensor,
) -> Result<Tensor> {
    if nest.is_empty() {
        return Ok(initial);
    }
    meter::spend(nest.count())?;
    if let Some(Primitive::Float { op, format, .. }) = operation.as_primitive()
        && matches!(op, BinaryOp::Add | BinaryOp::Mul)
    {
        if cx.env.chooser.perturbs() {
            return fold_perturbed(op, format, &nest, terms, initial, &mut cx.env);
        }
        nest.choose_direction(&mut cx.env.chooser);
    }
    if meter::allows_shortcuts()
        && let Some(results) = plain_case(cx, operation, |plain| {
            fold_packed(operation, &nest, terms, &initial, plain)
        })
    {
        return Ok(results);
    }
    let mut results = initial;
    for (turn, [term, result]) in nest.points().enumerate() {
        meter::check_at(turn)?;
        let term = terms.get(term as usize);
        let partial = results.get(result as usize);
        let next = operation.apply(&[partial.number()?, term.number()?], &mut cx.env)?;
        results.set(result as usize, next.into())?;
    }
    Ok(results)
}

/// Declines unless every term and every partial result is a defined number.
fn fold_packed(
    operation: &Operation,
    nest: &Nest<2>,
    terms: &Tensor,
    initial: &Tensor,
    plain: Option<&mut Chooser>,
) -> Option<Tensor> {
    let terms = terms.spread_out().ok()?;
    let mut results = initial.spread_out().ok()?.into_owned();
    let width = terms.packed_width()?;
    require(results.packed_width() == Some(width))?;
    with_lane_type!(width, L => {
        fold_columns::<L>(operation, nest, terms.packed()?, results.packed_mut()?, plain).ok()?;
    });
    Some(results)
}

/// Each result takes its terms in the order of the loops, and a column of results takes one each.
fn fold_columns<L: Lane>(
    operation: &Operation,
    nest: &Nest<2>,
    terms: &[L],
    results: &mut [L],
    mut plain: Option<&mut Chooser>,
) -> Attempt {
    let (outer, reductions) = nest.split();
    let mut outer = outer.points().peekable();
    while outer.peek().is_some() {
        let starts: Vec<_> = outer.by_ref().take(COLUMN).collect();
        let initial = starts.iter().map(|&[_, result]| results[result as usize]);
        let mut partials: Vec<u64> = initial.map(Into::into).collect();
        let mut column = partials.clone();
        let mut next = partials.clone();
        for (turn, [offset, _]) in reductions.points().enumerate() {
            meter::check_at(turn)?;
            for (term, &[start, _]) in column.iter_mut().zip(&starts) {
                *term = terms[(start + offset) as usize].into();
            }
            let operands = [&partials[..], &column[..], &partials[..]];
            operation.evaluate_columns(operands, &mut next, plain.as_deref_mut())?;
            std::mem::swap(&mut partials, &mut next);
        }
        for (&[_, result], total) in starts.iter().zip(partials) {
            results[result as usize] = L::truncate(total);
        }
    }
    Ok(())
}

/// Shows how far regrouping the terms could move each float sum or product.
fn fold_perturbed(
    op: BinaryOp,
    format: Format,
    nest: &Nest<2>,
    terms: &Tensor,
    mut results: Tensor,
    env: &mut Env,
) -> Result<Tensor> {
    let (outer, reductions) = nest.split();
    for [start, result] in outer.points() {
        meter::check()?;
        let mut sum = FreeSum::new(format);
        let mut product = FreeProduct::new(format);
        let mut take = |term: &Number| match op {
            BinaryOp::Mul => product.multiply(term),
            _ => sum.add(term),
        };
        take(results.get(result as usize).number()?);
        for [offset, _] in reductions.points() {
            take(terms.get((start + offset) as usize).number()?);
        }
        let total = match op {
            BinaryOp::Mul => product.perturbed(env),
            _ => sum.perturbed(env),
        };
        results.set(result as usize, total.into())?;
    }
    Ok(results)
}
