//! Structured control flow as lanes, where it carries tensors or is parallel, and so has no
//! instructions.

use mliri_kit::parallel::Order;
use mliri_machine::lanes::{self, Iterations, Traced, TracedValues, Tracer};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};

use super::forall::{Forall, InParallel};
use super::loops::{For, Signedness};
use super::parallel::{Parallel, reduce_op};
use crate::traced::{Block, Elements, list, no_results};

pub(super) fn register(ops: &mut Ops) {
    ops.def("scf.for").traces(For::prepare, for_loop);
    ops.def("scf.parallel").traces(Parallel::prepare, parallel);
    ops.def("scf.forall").traces(Forall::prepare, forall);
    ops.def("scf.if")
        .traces(|op| op.all_named(["condition"]), conditional);
}

/// Traces the op's first region if the condition holds, and else its second, which may be empty.
pub(crate) fn branch(t: &mut Tracer<'_, '_>, holds: bool) -> Attempt<TracedValues> {
    let region = t.op().region(if holds { 0 } else { 1 });
    match region.entry() {
        Some(_) => t.region(region, &[]),
        None => no_results(),
    }
}

fn conditional(&[condition]: &[Operand; 1], t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let holds = t.scalar(condition)?.literal()? != 0;
    branch(t, holds)
}

/// Traces a sequential loop whose body takes the index and then what the loop carries.
pub(crate) fn counted_loop(
    t: &mut Tracer<'_, '_>,
    iterations: Iterations,
    inits: TracedValues,
) -> Attempt<TracedValues> {
    let body = t.op().region(0);
    t.repeat(iterations, inits, &mut |t, index, mut carried| {
        t.note_general_function();
        carried.insert(0, index.into());
        t.region(body, &carried)
    })
}

fn for_loop(plan: &For, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let is_of_indices = t.op().type_of(plan.lower).bit_width() == Some(64);
    decline_unless(is_of_indices && matches!(plan.signedness, Signedness::Signed))?;
    let iterations = Iterations {
        lower: t.scalar(plan.lower)?,
        upper: t.scalar(plan.upper)?,
        step: t.scalar(plan.step)?,
        order: lanes::Order::Sequential,
    };
    let inits = t.read_each(plan.inits)?;
    counted_loop(t, iterations, inits)
}

/// The loops of a parallel op, from the lower bound, the upper bound and the step of each.
pub(crate) fn parallel_loops(
    t: &mut Tracer<'_, '_>,
    [lower, upper, step]: [Vec<lanes::Scalar>; 3],
    order: Order,
) -> Attempt<Vec<Iterations>> {
    if !matches!(order, Order::Irrelevant) {
        t.require_plain_choices()?;
    }
    let mut loops = Vec::new();
    for ((lower, upper), step) in lower.into_iter().zip(upper).zip(step) {
        // The op checks these even if a loop around this one has no iterations.
        t.require_within(lower, i64::MIN..=i64::MAX)?;
        t.require_within(upper, i64::MIN..=i64::MAX)?;
        t.require_within(step, 1..=i64::MAX)?;
        loops.push(Iterations {
            lower,
            upper,
            step,
            order: lanes::Order::Parallel,
        });
    }
    Ok(loops)
}

fn parallel(plan: &Parallel, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    decline_unless(!plan.is_unsigned)?;
    let bounds = [
        t.scalars(plan.lower)?,
        t.scalars(plan.upper)?,
        t.scalars(plan.step)?,
    ];
    let loops = parallel_loops(t, bounds, plan.order)?;
    let inits = t.read_each(plan.inits)?;
    let body = t.op().region(0);
    let reductions = reduce_op(*t.op())?;
    t.repeat_nest(&loops, inits, &mut |t, indices, totals| {
        t.note_general_function();
        let indices: TracedValues = indices.iter().map(|&index| index.into()).collect();
        let terms = t.region(body, &indices)?;
        let mut next = TracedValues::new();
        for ((total, term), reduction) in totals.into_iter().zip(terms).zip(reductions.regions()) {
            next.extend(t.region(reduction, &[total, term])?);
        }
        Ok(next)
    })
}

/// No iteration may touch an element that another updates. So each sees the shared tensors as they
/// were before the loop, although they are updated in place.
fn forall(plan: &Forall, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let op = t.op();
    let bounds = [
        list(t, op, &plan.lower)?,
        list(t, op, &plan.upper)?,
        list(t, op, &plan.step)?,
    ];
    let loops = parallel_loops(t, bounds, plan.order)?;
    let inits = t.read_each(plan.inits)?;
    let body = op.region(0);
    let terminator = body.entry().and_then(|block| block.terminator());
    let updates = InParallel::prepare(OpView::new(terminator.ok_or(Declined)?, op.program()))?;
    // Two updates of one tensor may conflict within an iteration.
    let mut updated: Vec<_> = updates.inserts.iter().map(|insert| insert.output).collect();
    updated.sort_unstable();
    decline_unless(updated.is_sorted_by(|one, other| one < other))?;

    t.repeat_nest(&loops, inits, &mut |t, indices, mut outputs| {
        t.note_general_function();
        // Only the stores to a buffer are tested for races.
        decline_unless(
            outputs
                .iter()
                .all(|output| matches!(output, Traced::Updated(_))),
        )?;
        let indices = indices.iter().map(|&index| index.into());
        let arguments: TracedValues = indices.chain(outputs.iter().cloned()).collect();
        t.region_then(body, &arguments, |t, _| {
            for insert in &updates.inserts {
                let op = OpView::new(op.module().op(insert.op), op.program());
                let source = t.value(op.value_of(insert.source).id())?;
                let source = t.tile_of(&source)?;
                let block = Block::of_slice(t, op, &insert.slice)?;
                decline_unless(block.lines.iter().all(|line| line.step != 0))?;
                let output = Elements::of_tensor(t, outputs[insert.output].clone())?;
                outputs[insert.output] = output.store_block(t, &block, &source)?.remove(0);
            }
            Ok(outputs)
        })
    })
}
