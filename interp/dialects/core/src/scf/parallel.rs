//! `scf.parallel` and its reductions.

use mliri_ir::{Op, Region};
use mliri_kit::control;
use mliri_kit::flags::{fastmath, integer_flags};
use mliri_kit::parallel::{Axis, Iterations, Order, Workers};
use mliri_machine::plan::{OpView, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

pub(super) fn register(ops: &mut Ops) {
    ops.define("scf.parallel", Parallel::prepare, Parallel::run);
    // The loop holds the totals, so it is the loop that enters the regions of its `scf.reduce`.
    control::define_yield(ops, "scf.reduce");
    control::define_yield(ops, "scf.reduce.return");
}

/// Runs the body at each point of a loop nest, in any order. Each result is its initial value,
/// combined with a term from each iteration by a region of the `scf.reduce`.
pub(super) struct Parallel {
    pub lower: Operands,
    pub upper: Operands,
    pub step: Operands,
    pub inits: Operands,
    pub order: Order,
    pub is_unsigned: bool,
}

impl Parallel {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let order = if reduce_op(*op)?.regions().all(is_order_free) {
            Order::of_body(*op)
        } else {
            Order::ShowsInResults
        };
        Ok(Self {
            lower: op.variadic("lower")?,
            upper: op.variadic("upper")?,
            step: op.variadic("step")?,
            inits: op.variadic("inits")?,
            order,
            is_unsigned: op.has_attr("unsignedCmp"),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if let Ok(results) = cx.run_as_lanes() {
            return Ok(Flow::Next(results));
        }
        let mut axes = Vec::new();
        let bounds = self.lower.iter().zip(self.upper.iter());
        for ((lower, upper), step) in bounds.zip(self.step.iter()) {
            let lower = cx.read(lower)?.to_i64("a lower bound")?;
            let upper = cx.read(upper)?.to_i64("an upper bound")?;
            let step = cx.read(step)?.to_i64("a step")?;
            if self.is_unsigned && (lower | upper | step) < 0 {
                return Err(Stop::unsupported(
                    "an unsigned bound or step of 2^63 or more",
                ));
            }
            axes.push(Axis::new(lower, upper, step)?);
        }
        let iterations = Iterations::start(cx, axes, self.order, Workers::Threads)?;
        let totals = cx.consume_each(self.inits)?;
        iterate(cx, iterations, totals)
    }
}

/// The `scf.reduce` that ends the loop's body.
pub(super) fn reduce_op(parallel: Op<'_>) -> Result<Op<'_>> {
    let body = parallel.region(0).entry();
    body.and_then(|body| body.terminator())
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
    let (Some(op), Some(terminator)) = (block.ops().next(), block.terminator()) else {
        return false;
    };
    let &[total, term] = block.argument_ids() else {
        return false;
    };
    let Some(("arith" | "index", mnemonic)) = op.name().split_once('.') else {
        return false;
    };
    block.ops().len() == 2
        && OPS.contains(&mnemonic)
        && (op.operand_ids() == [total, term] || op.operand_ids() == [term, total])
        && terminator.operand_ids() == op.result_ids()
        && integer_flags(op).is_empty()
        && fastmath(op).is_empty()
}

/// Runs the iterations that are left.
fn iterate(cx: &mut OpContext<'_>, mut iterations: Iterations, totals: Values) -> Step {
    let Some(indices) = iterations.next(cx)? else {
        return Ok(Flow::Next(totals));
    };
    cx.then(move |cx, terms| {
        let pending = totals.into_iter().zip(terms).rev().collect();
        reduce(cx, iterations, Values::new(), pending)
    });
    Flow::enter(cx.op().region(0), indices)
}

/// Combines each pending total with its term, from the end of the list, and then goes on to the
/// next iteration. `totals` are those that are done.
fn reduce(
    cx: &mut OpContext<'_>,
    iterations: Iterations,
    mut totals: Values,
    mut pending: Vec<(Value, Value)>,
) -> Step {
    let Some((total, term)) = pending.pop() else {
        return iterate(cx, iterations, totals);
    };
    let reduction = reduce_op(cx.op())?.region(totals.len());
    cx.then(move |cx, total| {
        totals.extend(total);
        reduce(cx, iterations, totals, pending)
    });
    Flow::enter(reduction, [total, term].into())
}
