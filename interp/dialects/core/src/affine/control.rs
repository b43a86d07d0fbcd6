//! `affine.for`, `affine.if` and `affine.parallel`.

use mliri_ir::{Attr, AttrKind, Op};
use mliri_kit::combining::Combiner;
use mliri_kit::lanewise::{self, lane_width};
use mliri_kit::shape::Indices;
use mliri_kit::{control, maps};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Tensor, Value, Values, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Choice, Number};

use super::apply_to_operands;
use crate::scf::iterations::{Axis, Iterations};
use crate::scf::loops::Counter;

pub(super) fn register(ops: &mut Ops) {
    ops.add("affine.for", for_loop);
    ops.add("affine.if", |cx| {
        let AttrKind::IntegerSet(set) = cx.attr("condition")?.kind() else {
            return Err(Stop::invalid("the condition must be an integer set"));
        };
        let holds = maps::contains(set, &maps::inputs(cx, 0..cx.op().operand_ids().len())?)?;
        Flow::enter(cx.op().region(if holds { 0 } else { 1 }), Values::new())
    })
    .regions_run_once();
    ops.add("affine.parallel", parallel);
    control::define_yield(ops, "affine.yield");
}

/// The greatest of the lower bounds, and the least of the upper ones.
fn tightest(lower: &[i64], upper: &[i64]) -> Result<(i64, i64)> {
    let bounds = lower.iter().copied().max().zip(upper.iter().copied().min());
    bounds.ok_or_else(|| Stop::invalid("the loop lacks a bound"))
}

fn for_loop(cx: &mut OpContext<'_>) -> Step {
    let (lower, operands) = apply_to_operands(cx, "lowerBoundMap", 0)?;
    let (upper, operands) = apply_to_operands(cx, "upperBoundMap", operands.end)?;
    let (lower, upper) = tightest(&lower, &upper)?;
    let [lower, upper, step] =
        [lower, upper, cx.attr("step")?.as_i64().unwrap_or(0)].map(|n| Number::from_i64(64, n));
    let counter = Counter::new(cx, lower, upper, step)?;
    let carried = cx.take_range(operands.end..cx.op().operand_ids().len())?;
    counter.run(cx, carried)
}

/// The results of a map of bounds, in one group for each induction variable.
fn grouped_bounds(
    cx: &OpContext<'_>,
    side: &str,
    first_operand: usize,
) -> Result<(Vec<Indices>, usize)> {
    let (bounds, operands) = apply_to_operands(cx, &format!("{side}BoundsMap"), first_operand)?;
    let groups = cx.attr(&format!("{side}BoundsGroups"))?;
    let AttrKind::Dense(dense) = groups.kind() else {
        return Err(Stop::invalid("the groups must be `dense`"));
    };
    let sizes = Value::from_attr(groups, &dense.ty, cx.op().module(), cx.layout())?;
    let mut bounds = bounds.into_iter();
    let group = |size: Value| {
        Ok(bounds
            .by_ref()
            .take(size.to_u64("a group's size")? as usize)
            .collect())
    };
    Ok((
        sizes.tensor()?.iter().map(group).collect::<Result<_>>()?,
        operands.end,
    ))
}

fn combiners(op: Op<'_>) -> Result<Vec<Combiner>> {
    op.attr("reductions")
        .and_then(Attr::as_array)
        .unwrap_or_default()
        .iter()
        .map(Combiner::of_atomic_kind)
        .collect()
}

fn parallel(cx: &mut OpContext<'_>) -> Step {
    let (lower, next_operand) = grouped_bounds(cx, "lower", 0)?;
    let (upper, _) = grouped_bounds(cx, "upper", next_operand)?;
    let axis = |((lower, upper), step): ((&Indices, &Indices), &Attr)| {
        let (lower, upper) = tightest(lower, upper)?;
        Axis::new(lower, upper, step.as_i64().unwrap_or(0))
    };
    let steps = cx.attr("steps")?.as_array().unwrap_or_default();
    let axes = lower
        .iter()
        .zip(&upper)
        .zip(steps)
        .map(axis)
        .collect::<Result<_>>()?;
    let combiners = cx.cached(combiners)?;
    let order_shows = combiners
        .iter()
        .any(|combiner| combiner.rounds())
        .then_some(Choice::Reassociation);
    let iterations = Iterations::start(cx, axes, order_shows)?;
    let identity = |(combiner, result): (&Combiner, mliri_ir::Value<'_>)| {
        let ty = result.ty();
        let Some(lane) = combiner.identity(lane_width(ty)?, ty.lane().float_format()) else {
            return Value::filled(ty, Fill::Undef, cx.layout());
        };
        Ok(
            static_shape(ty, cx.layout()).map_or(lane.clone().into(), |shape| {
                Tensor::splat(&shape, lane.into()).into()
            }),
        )
    };
    let totals = combiners
        .iter()
        .zip(cx.op().results())
        .map(identity)
        .collect::<Result<_>>()?;
    iterate(cx, iterations, totals)
}

/// "Assign reductions for loops with a trip count != 1 produces undefined results."
fn iterate(cx: &mut OpContext<'_>, mut iterations: Iterations, mut totals: Values) -> Step {
    let Some(indices) = iterations.next(cx)? else {
        return Ok(Flow::Next(totals));
    };
    cx.then(move |cx, terms| {
        for (((total, term), combiner), result) in totals
            .iter_mut()
            .zip(terms)
            .zip(cx.cached(combiners)?)
            .zip(cx.op().results())
        {
            match combiner {
                Combiner::Assign if iterations.count() == 1 => *total = term,
                Combiner::Assign => {}
                _ => {
                    let format = result.ty().lane().float_format();
                    *total = lanewise::map_numbers([total, &term], |[a, b]| {
                        combiner.apply(format, a, b, &mut cx.env)
                    })?;
                }
            }
        }
        iterate(cx, iterations, totals)
    });
    Flow::enter(cx.op().region(0), indices)
}
