//! The ops that only compute indices.

use std::ops::Range;

use mliri_ir::AffineOperator::{Add, Mul};
use mliri_kit::maps::{self, Flaw, Input};
use mliri_kit::shape::{DYNAMIC, Indices};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, Number};

use super::map_attr;

pub(super) fn register(ops: &mut Ops) {
    ops.add("affine.apply", |cx| {
        pick(cx, |results| results.first().copied())
    });
    ops.add("affine.min", |cx| {
        pick(cx, |results| results.iter().min().copied())
    });
    ops.add("affine.max", |cx| {
        pick(cx, |results| results.iter().max().copied())
    });
    ops.add("affine.delinearize_index", delinearize);
    ops.add("affine.linearize_index", linearize);
}

fn pick(cx: &mut OpContext<'_>, choose: fn(&[i64]) -> Option<i64>) -> Step {
    match maps::apply(
        map_attr(cx, "map")?,
        &maps::inputs(cx, 0..cx.op().operand_ids().len())?,
    ) {
        Ok(results) => Flow::result(Value::index(
            choose(&results).ok_or_else(|| Stop::invalid("the map is empty"))?,
        )),
        Err(flaw) => Flow::result(flaw.deferred(&cx.env)?),
    }
}

/// Each element of the basis, with these operands for the dynamic ones.
fn basis(cx: &OpContext<'_>, operands: Range<usize>) -> Result<Vec<Result<i64, Flaw>>> {
    let mut dynamic = maps::inputs(cx, operands)?.into_iter();
    let fixed = cx
        .attr("static_basis")?
        .as_dense_array()
        .unwrap_or_default();
    let element = |&fixed| {
        if fixed == DYNAMIC {
            dynamic.next().ok_or(Flaw::MissingInput)?.index()
        } else {
            Ok(fixed)
        }
    };
    Ok(fixed.iter().map(element).collect())
}

/// "A dynamic basis element being 0 or negative causes undefined behavior." An outer bound "will
/// not be used during computations".
fn delinearize(cx: &mut OpContext<'_>) -> Step {
    let count = cx.op().result_ids().len();
    let basis = basis(cx, 1..cx.op().operand_ids().len())?
        .into_iter()
        .collect::<Result<Indices, _>>()?;
    if let Some(element) = basis.iter().find(|&&element| element <= 0) {
        return Err(Stop::ub(
            Ub::Precondition,
            format!("the basis has the element {element}, which is not positive"),
        ));
    }
    let inner = &basis[(basis.len() + 1).saturating_sub(count)..];
    let product = inner
        .iter()
        .try_fold(1, |product, &element| maps::combine(Mul, product, element));
    let mut rest = match product.and(cx.operand(0)?.number()?.index()) {
        Ok(linear) => linear,
        Err(flaw) => {
            return Flow::results(std::iter::repeat_n(flaw.deferred(&cx.env)?.into(), count));
        }
    };
    let mut indices = Indices::new();
    for &element in inner.iter().rev() {
        indices.push(rest.rem_euclid(element));
        rest = rest.div_euclid(element);
    }
    indices.push(rest);
    Flow::results(indices.into_iter().rev().map(Value::index))
}

/// "Undefined behavior occurs if the linearization computation overflows in the signed sense."
fn linearize(cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let indices = maps::inputs(cx, op.operand_group(0))?;
    let basis = basis(cx, op.operand_group(1))?;
    let is_disjoint = op.has_attr("disjoint");
    let compute = || {
        let mut linear = 0;
        let mut is_apart = true;
        let mut bounds = basis.iter().rev();
        let mut stride = Ok(1);
        for (position, index) in indices.iter().enumerate().rev() {
            let index = index.index()?;
            linear = maps::combine(Add, linear, maps::combine(Mul, index, stride?)?)?;
            if let Some(&bound) = bounds.next().filter(|_| position > 0 || is_disjoint) {
                let bound = bound?;
                is_apart &= index < bound && (index >= 0 || position == 0 && bound >= 0);
                stride = maps::combine(Mul, stride?, bound);
            }
        }
        Ok((linear, is_apart))
    };
    match compute() {
        Ok((_, false)) if is_disjoint => {
            Flow::result(Number::poison(64, cx.env.poison(Cause::IndexOutsideBasis)))
        }
        Ok((linear, _)) => Flow::result(Value::index(linear)),
        Err(flaw @ Flaw::Input(_)) => Flow::result(flaw.deferred(&cx.env)?),
        Err(flaw) => Err(flaw.into()),
    }
}
