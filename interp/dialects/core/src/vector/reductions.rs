//! Reductions and scans of the lanes of one vector.

use mliri_kit::flags::fastmath;
use mliri_machine::registry::Ops;
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, FastMath};
use mliri_semantics::{Choice, Number};

use super::combining::Kind;
use super::masks::enclosing_mask;
use super::rearrange::strides_of;
use super::terms::{Space, Terms};
use super::{integer, integers};

pub(super) fn register(ops: &mut Ops) {
    ops.add("vector.reduction", reduction);
    ops.add("vector.multi_reduction", multi_reduction);
    ops.add("vector.scan", scan);
}

fn reduction(cx: &mut OpContext<'_>) -> Step {
    let kind = Kind::of_op(cx)?;
    let flags = fastmath(cx.op());
    let source = cx.operand(0)?;
    let mask = enclosing_mask(cx)?;
    let acc = (cx.op().operand_ids().len() > 1)
        .then(|| cx.operand(1))
        .transpose()?;
    let terms = Terms::of_lanes(kind, source.tensor()?, mask.as_ref())?;
    let space = Space {
        extents: &[source.tensor()?.len()],
        kept: &[],
        strides: [&[1]; 3],
    };
    let result = terms
        .reduce(&space, acc.clone(), flags, &mut cx.env)?
        .get(0);
    // With no accumulator, the lowering starts a sum from +0, and the folder from its first term.
    match kind.float_sum().map(|format| float::from_f64(format, -0.0)) {
        Some(negative_zero) if acc.is_none() && result.number() == Ok(&negative_zero) => {
            Flow::result(cx.env.chooser.either(
                Choice::ZeroSign,
                Number::zero(kind.width),
                negative_zero,
            ))
        }
        _ => Flow::result(result),
    }
}

fn multi_reduction(cx: &mut OpContext<'_>) -> Step {
    let kind = Kind::of_op(cx)?;
    let source = cx.operand(0)?;
    let acc = cx.operand(1)?;
    let mask = enclosing_mask(cx)?;
    let shape = source.tensor()?.shape();
    let reduced = integers(cx, "reduction_dims")?;
    let terms = Terms::of_lanes(kind, source.tensor()?, mask.as_ref())?;
    let kept: Vec<_> = (0..shape.len())
        .filter(|&axis| !reduced.contains(&(axis as i64)))
        .collect();
    let strides = strides_of(shape);
    let space = Space {
        extents: shape,
        kept: &kept,
        strides: [&strides; 3],
    };
    let result = terms.reduce(&space, Some(acc.clone()), FastMath::REASSOC, &mut cx.env)?;
    Flow::result(if matches!(acc, Value::Tensor(_)) {
        result.into()
    } else {
        result.get(0)
    })
}

/// An inclusive scan does not use its initial value. The second result is the last step of the
/// first.
fn scan(cx: &mut OpContext<'_>) -> Step {
    let kind = Kind::of_op(cx)?;
    let source = cx.operand(0)?;
    let initial = cx.operand(1)?;
    let source = source.tensor()?.spread_out()?;
    let initial = initial.tensor()?;
    let axis = integer(cx, "reduction_dim")?;
    let is_inclusive = cx.attr("inclusive")?.as_bool() == Some(true);
    let len = source.shape()[axis as usize];
    let step = strides_of(source.shape())[axis as usize] as usize;
    let mut result = source.clone().into_owned();
    let last = Tensor::from_fn(initial.shape(), |line| {
        let first = line / step * step * len + line % step;
        let mut sum = if is_inclusive {
            source.get(first)
        } else {
            initial.get(line)
        };
        result.set(first, sum.clone())?;
        for lane in (first + step..first + step * len).step_by(step) {
            let term = source.get(if is_inclusive { lane } else { lane - step });
            sum = kind
                .apply(sum.number()?, term.number()?, &mut cx.env)?
                .into();
            result.set(lane, sum.clone())?;
        }
        Ok(sum)
    })?;
    Flow::results([result.into(), last.into()])
}
