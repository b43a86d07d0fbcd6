//! Running a structured op at one go, where that gives what running it point by point would.

use mliri_kit::dot::Dot;
use mliri_kit::scalar::map_packed;
use mliri_kit::shape::sizes_of;
use mliri_kit::slice::{Placement, gather_box};
use mliri_machine::program::Tier;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{OpContext, meter};
use mliri_semantics::Choice;

use super::dataflow::{Dataflow, Factor, Products, Source};
use super::nest::{Nest, Shaped};
use super::plan::{Access, Plan};
use super::regrouping::Accumulator;
use super::staging::{self, Staged};
use super::{columns, regrouping};

/// A run cannot pause inside an op that runs at one go, so a longer one runs point by point.
const MAX_STEPS: u64 = 1 << 35;

pub(super) enum Outcome {
    Done,
    /// Nothing has changed, and the op has to run point by point.
    Declined,
}

/// A way to do the work of all points at once.
enum Kernel<'p> {
    /// Each element of the output is a copy of one value, as in a fill or a transposition.
    Move(&'p Source),
    /// The float sums and products of a perturbed run.
    Regroup(Vec<Accumulator>),
    /// A matrix product, a contraction or a convolution.
    Products(Products),
    /// Any straight line of scalar ops.
    Columns,
}

pub(super) fn run(
    cx: &mut OpContext<'_>,
    plan: &Plan,
    nest: &Nest,
    operands: &mut [Shaped],
) -> Result<Outcome> {
    let steps = nest.count().saturating_mul(plan.cost);
    let steps_left = cx.options().max_steps.saturating_sub(cx.steps());
    if let Some(flow) = &plan.dataflow
        && steps <= MAX_STEPS.min(steps_left)
        && let Some(kernel) = choose_kernel(cx, plan, flow)
        && let Some(mut staged) = staging::stage(cx, plan, nest, operands)?
        && let Outcome::Done = run_kernel(cx, kernel, plan, flow, nest, &mut staged)?
    {
        cx.count_steps(steps);
        staging::write_back(cx, plan, staged, operands)?;
        return Ok(Outcome::Done);
    }
    Ok(Outcome::Declined)
}

/// Whether the op only moves elements or sums products. Those kernels are faster than lanes.
pub(super) fn has_own_kernel(plan: &Plan) -> bool {
    let flow = plan.dataflow.as_ref();
    flow.is_some_and(|flow| moved(plan, flow).is_some() || products(plan, flow).is_some())
}

fn moved<'p>(plan: &Plan, flow: &'p Dataflow) -> Option<&'p Source> {
    let source = flow.moved()?;
    (!matches!(source, Source::Index(_)) && plan.outputs()[0].is_permutation()).then_some(source)
}

fn products(plan: &Plan, flow: &Dataflow) -> Option<Products> {
    flow.products(plan.inputs)
        .filter(|_| plan.outputs()[0].is_reduced())
}

fn choose_kernel<'p>(cx: &OpContext<'_>, plan: &Plan, flow: &'p Dataflow) -> Option<Kernel<'p>> {
    if meter::allows_shortcuts()
        && let Some(source) = moved(plan, flow)
    {
        return Some(Kernel::Move(source));
    }
    if cx.env.chooser.perturbs()
        && let Some(accumulators) = regrouping::accumulators(plan, flow)
    {
        return Some(Kernel::Regroup(accumulators));
    }
    if let Some(products) = products(plan, flow)
        && (meter::allows_shortcuts() || offers_fusion(cx, &products))
    {
        return Some(Kernel::Products(products));
    }
    may_use_columns(cx, flow).then_some(Kernel::Columns)
}

/// Whether the run can tell that float products may be fused into their sums. Only the kernel makes
/// that choice, so there it is part of the op's meaning, and no shortcut.
fn offers_fusion(cx: &OpContext<'_>, products: &Products) -> bool {
    products.format.is_some() && !cx.takes_plain_choices()
}

/// Columns make their choices in another order than points do, which only seed 0 does not show.
fn may_use_columns(cx: &OpContext<'_>, flow: &Dataflow) -> bool {
    cx.program().tier == Tier::Block && cx.options().seed == 0 && flow.is_of_words()
}

fn run_kernel(
    cx: &mut OpContext<'_>,
    kernel: Kernel<'_>,
    plan: &Plan,
    flow: &Dataflow,
    nest: &Nest,
    staged: &mut [Staged],
) -> Result<Outcome> {
    match kernel {
        Kernel::Move(source) => {
            let moved = move_elements(cx, source, &plan.outputs()[0], staged)?;
            staged[plan.inputs].lanes = moved.into();
        }
        Kernel::Regroup(accumulators) => {
            regrouping::run(cx, plan, flow, &accumulators, nest, staged)?
        }
        Kernel::Products(products) => match sum_products(cx, &products, nest, staged) {
            Some(sums) => staged[plan.inputs].lanes = sums.into(),
            None if may_use_columns(cx, flow) => {
                return run_kernel(cx, Kernel::Columns, plan, flow, nest, staged);
            }
            None => return Ok(Outcome::Declined),
        },
        Kernel::Columns => {
            forget_overwritten(plan, flow, staged)?;
            columns::run(cx, plan, flow, nest, staged)?;
        }
    }
    Ok(Outcome::Done)
}

/// The last operand, with each element from `source`.
fn move_elements(
    cx: &OpContext<'_>,
    source: &Source,
    output: &Access,
    operands: &[Staged],
) -> Result<Tensor> {
    let last = &operands[operands.len() - 1];
    let shape = last.lanes.tensor()?.shape();
    let Staged { lanes, place } = match source {
        Source::Constant(value) => return Ok(Tensor::splat(shape, value.clone())),
        Source::Captured(id) => {
            let value = cx.value(cx.op().module().value(*id))?;
            return Ok(Tensor::splat(shape, value));
        }
        Source::Operand(operand) => &operands[*operand],
        Source::Index(_) | Source::Computed(_) => last,
    };
    let loops = output.plain_loops().flatten();
    let in_order_of_output = Placement {
        offset: place.offset,
        strides: loops.map(|axis| place.strides[axis]).collect(),
    };
    gather_box(lanes.tensor()?, &in_order_of_output, &sizes_of(shape))
}

/// Vectorizing a contraction fuses its products into the sums, so other seeds may.
fn sum_products(
    cx: &mut OpContext<'_>,
    products: &Products,
    nest: &Nest,
    operands: &[Staged],
) -> Option<Tensor> {
    let factors_of = |factor: Factor| {
        let lanes = &operands[factor.operand].lanes;
        match factor.conversion {
            Some(cast) => map_packed(&cast.into(), &[lanes], products.width, None).map(Value::from),
            None => Some(lanes.clone()),
        }
    };
    let [lhs, rhs] = products.factors;
    let left_factors = factors_of(lhs)?;
    let right_factors = factors_of(rhs)?;
    let sums = operands.last()?;
    let dot = Dot {
        extents: &nest.extents,
        operands: [
            (left_factors.tensor().ok()?, &operands[lhs.operand].place),
            (right_factors.tensor().ok()?, &operands[rhs.operand].place),
            (sums.lanes.tensor().ok()?, &sums.place),
        ],
    };
    let is_fused = products.format.is_some() && cx.env.chooser.choose(Choice::Fusion, 2) == 1;
    dot.sums(products.width, products.format, is_fused)
}

/// An output that is written whole and never read starts as defined zeros, which are the quickest
/// to replace.
fn forget_overwritten(plan: &Plan, flow: &Dataflow, operands: &mut [Staged]) -> Result<()> {
    let outputs = operands[plan.inputs..].iter_mut().zip(plan.outputs());
    for ((output, access), &node) in outputs.zip(&flow.yielded) {
        let is_overwritten = !access.is_read && access.is_projection();
        match flow.nodes[node].width {
            Some(width) if is_overwritten => {
                let shape = output.lanes.tensor()?.shape();
                output.lanes = Tensor::zeros(shape, width)?.into();
            }
            _ => output.lanes.tensor_mut()?.spread()?,
        }
    }
    Ok(())
}
