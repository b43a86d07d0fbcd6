//! `scf.parallel` and its reductions.

use mliri_ir::{Op, Region};
use mliri_kit::control;
use mliri_kit::flags::{fastmath, integer_flags};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Choice;

use super::iterations::{Axis, Iterations};

pub(super) fn register(ops: &mut Ops) {
    ops.add("scf.parallel", parallel);
    // The loop holds the totals, so it is the loop that enters the regions of its `scf.reduce`.
    control::define_yield(ops, "scf.reduce");
    control::define_yield(ops, "scf.reduce.return");
}

fn parallel(cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let axis = |((lower, upper), step)| {
        let lower = cx.operand(lower)?.to_i64("a lower bound")?;
        let upper = cx.operand(upper)?.to_i64("an upper bound")?;
        Axis::new(lower, upper, cx.operand(step)?.to_i64("a step")?)
    };
    let axes = op
        .operand_group(0)
        .zip(op.operand_group(1))
        .zip(op.operand_group(2))
        .map(axis)
        .collect::<Result<_>>()?;
    let order_shows = !terminator(op)?.regions().all(is_order_free);
    let iterations = Iterations::start(cx, axes, order_shows.then_some(Choice::Reassociation))?;
    let totals = cx.take_range(op.operand_group(3))?;
    iterate(cx, iterations, totals)
}

pub(super) fn terminator(op: Op<'_>) -> Result<Op<'_>> {
    op.region(0)
        .entry()
        .and_then(|body| body.terminator())
        .ok_or_else(|| Stop::invalid("the loop has no body"))
}

/// Whether a reduction is plainly associative and commutative: one such op, on the region's two
/// arguments.
fn is_order_free(reduction: Region<'_>) -> bool {
    const OPS: [&str; 17] = [
        "addi", "muli", "andi", "ori", "xori", "maxsi", "maxui", "minsi", "minui", "maximumf",
        "minimumf", "maxnumf", "minnumf", "add", "mul", "maxs", "mins",
    ];
    let Some(block) = reduction.entry() else {
        return false;
    };
    let (Some(op), Some(end), &[a, b]) =
        (block.ops().next(), block.terminator(), block.argument_ids())
    else {
        return false;
    };
    block.ops().len() == 2
        && matches!(op.name().split_once('.'), Some(("arith" | "index", name)) if OPS.contains(&name))
        && (op.operand_ids() == [a, b] || op.operand_ids() == [b, a])
        && end.operand_ids() == op.result_ids()
        && integer_flags(op).is_empty()
        && fastmath(op).is_empty()
}

fn iterate(cx: &mut OpContext<'_>, mut iterations: Iterations, totals: Values) -> Step {
    let Some(indices) = iterations.next(cx)? else {
        return Ok(Flow::Next(totals));
    };
    cx.then(move |cx, terms| {
        reduce(
            cx,
            iterations,
            Values::new(),
            totals.into_iter().zip(terms).rev().collect(),
        )
    });
    Flow::enter(cx.op().region(0), indices)
}

/// Runs the reductions that are `left`, whose last comes first.
fn reduce(
    cx: &mut OpContext<'_>,
    iterations: Iterations,
    mut totals: Values,
    mut left: Vec<(Value, Value)>,
) -> Step {
    let Some((total, term)) = left.pop() else {
        return iterate(cx, iterations, totals);
    };
    let reduction = terminator(cx.op())?.region(totals.len());
    cx.then(move |cx, total| {
        totals.extend(total);
        reduce(cx, iterations, totals, left)
    });
    Flow::enter(reduction, [total, term].into())
}
