//! Reductions and scans. Both are a list of steps, each of which combines two lanes of a line and
//! replaces one of them.

use mliri_ir::Op;
use mliri_kit::arith_names::{FLOAT_OPS, INTEGER_OPS};
use mliri_kit::combining::Combiner;
use mliri_kit::control::define_yield;
use mliri_kit::flags::{fastmath, integer_flags};
use mliri_kit::lanewise::lane_format;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Lane, Tensor, Value, Values, with_lane_type};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, FastMath, Format};
use mliri_semantics::{Choice, Env, Number, int};

use super::{extents, value_of};
use crate::operands::{flag, setting};

pub(super) fn register(ops: &mut Ops) {
    for name in ["tt.reduce", "tt.scan"] {
        ops.add(name, run);
        define_yield(ops, &format!("{name}.return"));
    }
}

/// Whether to add floats in another order than the plain one. The orders are too many to enumerate.
pub(super) fn is_regrouped(cx: &mut OpContext<'_>) -> bool {
    cx.env
        .chooser
        .choose(Choice::Reassociation, u32::MAX.into())
        != 0
}

/// The result of a sum whose terms are as large as `scale`. It is unchanged, except in a run that
/// measures how far regrouping can carry it: there `scale - scale` comes out as one unit in the
/// last place of `scale`.
fn with_slack(format: Format, sum: &Number, scale: &Number, env: &mut Env) -> Number {
    let slack = float::binary(
        float::BinaryOp::Sub,
        format,
        FastMath::REASSOC,
        scale,
        scale,
        env,
    );
    match float::to_f64(format, &slack) {
        Some(slack) if slack == 0.0 || slack.is_nan() => sum.clone(),
        _ => float::binary(
            float::BinaryOp::Add,
            format,
            FastMath::NONE,
            sum,
            &slack,
            env,
        ),
    }
}

/// The left operand, the right one, and where the result goes, as offsets from the start of a line.
type Combination = [usize; 3];

struct Plan {
    /// Where each line along the axis starts.
    lines: Vec<usize>,
    /// The plain steps, and those of another grouping. Both keep the order of the lanes.
    steps: [Vec<Combination>; 2],
    is_scan: bool,
    /// What the region does, if that is one operation on its two arguments.
    combiner: Option<Combiner>,
    may_round: bool,
}

impl Plan {
    fn of(op: Op<'_>) -> Result<Self> {
        let shape = extents(op.operand(0).ty());
        let axis = setting(op, "axis").unwrap_or(0) as usize;
        let (len, stride): (usize, usize) = (shape[axis], shape[axis + 1..].iter().product());
        let lines = (0..shape.iter().product())
            .step_by(len * stride)
            .flat_map(|start| start..start + stride)
            .collect();
        let is_scan = op.name() == "tt.scan";
        let is_reverse = flag(op, "reverse");
        let offsets = |step: Combination| {
            step.map(|index| stride * if is_reverse { len - 1 - index } else { index })
        };
        let spans = (0..usize::BITS)
            .map(|level| 1 << level)
            .take_while(|&span| span < len);
        let steps: [Vec<Combination>; 2] = if is_scan {
            let doubling =
                spans.flat_map(|span| (span..len).rev().map(move |at| [at - span, at, at]));
            [
                (1..len).map(|at| [at - 1, at, at]).map(offsets).collect(),
                doubling.map(offsets).collect(),
            ]
        } else {
            let tree = spans.flat_map(|span| {
                (0..len - span)
                    .step_by(2 * span)
                    .map(move |at| [at, at + span, at])
            });
            [
                tree.map(offsets).collect(),
                (1..len).map(|at| [0, at, 0]).map(offsets).collect(),
            ]
        };
        let combiner = only_operation(op);
        let has_floats = op
            .operands()
            .any(|operand| operand.ty().lane().float_format().is_some());
        let may_round =
            len > 2 && has_floats && combiner.map_or_else(|| may_round(op), Combiner::rounds);
        Ok(Self {
            lines,
            steps,
            is_scan,
            combiner,
            may_round,
        })
    }

    /// False if some step needs the general function, which leaves the lanes changed.
    fn fold<L: Lane>(&self, lanes: &mut [L], rule: impl Fn(u64, u64) -> Option<u64>) -> bool {
        self.lines.iter().all(|&line| {
            let lanes = &mut lanes[line..];
            self.steps[0].iter().all(|&[left, right, to]| {
                rule(lanes[left].into(), lanes[right].into())
                    .map(|bits| lanes[to] = L::truncate(bits))
                    .is_some()
            })
        })
    }

    fn finish(&self, cx: &OpContext<'_>, tensors: Values) -> Step {
        if self.is_scan {
            return Ok(Flow::Next(tensors));
        }
        let first_lanes = |(tensor, result): (&Value, mliri_ir::Value<'_>)| {
            Ok(value_of(
                tensor
                    .tensor()?
                    .gather(&extents(result.ty()), |line| self.lines[line])?,
                result.ty(),
            ))
        };
        tensors
            .iter()
            .zip(cx.op().results())
            .map(first_lanes)
            .collect::<Result<_>>()
            .map(Flow::Next)
    }
}

/// Whether the region does more with floats than to compare and select them, as far as its own ops
/// show.
fn may_round(op: Op<'_>) -> bool {
    let rounds = |inner: Op<'_>| {
        let is_exact = ["arith.select", "arith.constant", "arith.max", "arith.min"]
            .iter()
            .any(|name| inner.name().starts_with(name));
        !is_exact
            && inner
                .results()
                .any(|result| result.ty().float_format().is_some())
    };
    op.region(0)
        .blocks()
        .flat_map(|body| body.ops())
        .any(rounds)
}

fn only_operation(op: Op<'_>) -> Option<Combiner> {
    let body = op.region(0).entry()?;
    let [only, end] = body.ops().collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_plain = fastmath(only).is_empty() && integer_flags(only).is_empty();
    if !is_plain
        || only.operand_ids() != body.argument_ids()
        || end.operand_ids() != only.result_ids()
    {
        return None;
    }
    let of_floats = FLOAT_OPS
        .iter()
        .map(|&(name, op)| (name, Combiner::Float(op)));
    let mut known = of_floats.chain(
        INTEGER_OPS
            .iter()
            .map(|&(name, op)| (name, Combiner::Int(op))),
    );
    known
        .find(|&(name, _)| name == only.name())
        .map(|(_, combiner)| combiner)
}

fn run(cx: &mut OpContext<'_>) -> Step {
    let plan = cx.cached(Plan::of)?;
    let grouping = usize::from(plan.may_round && is_regrouped(cx));
    let tensors = cx.take_all()?;
    let Some(combiner) = plan.combiner else {
        return combine_in_region(cx, tensors, grouping, 0);
    };
    let source = tensors[0].tensor()?;
    let quick = if grouping == 0 {
        combine_packed(cx, plan, combiner, source)?
    } else {
        None
    };
    let combined =
        quick.map_or_else(|| combine_numbers(cx, plan, combiner, source, grouping), Ok)?;
    plan.finish(cx, [combined.into()].into_iter().collect())
}

fn combine_packed(
    cx: &OpContext<'_>,
    plan: &Plan,
    combiner: Combiner,
    source: &Tensor,
) -> Result<Option<Tensor>> {
    let mut tensor = source.spread_out()?.into_owned();
    let Some(width) = tensor.packed_width() else {
        return Ok(None);
    };
    let is_done = with_lane_type!(width, L => {
        let lanes = tensor.packed_mut::<L>().unwrap_or_default();
        match combiner {
            Combiner::Int(op) => plan.fold(lanes, |a, b| int::binary_word(op, width, int::Flags::NONE, a, b)),
            Combiner::Float(op) => {
                let format = lane_format(cx.operand_type(0))?;
                plan.fold(lanes, |a, b| float::binary_word(op, format, a, b))
            }
            Combiner::Assign => false,
        }
    });
    Ok(is_done.then_some(tensor))
}

fn combine_numbers(
    cx: &mut OpContext<'_>,
    plan: &Plan,
    combiner: Combiner,
    source: &Tensor,
    grouping: usize,
) -> Result<Tensor> {
    let mut tensor = source.clone();
    let format = cx.operand_type(0).lane().float_format();
    for line in &plan.lines {
        for [left, right, to] in &plan.steps[grouping] {
            let left = tensor.get(line + left);
            let right = tensor.get(line + right);
            let left = left.number()?;
            let right = right.number()?;
            let combined = match (combiner, format) {
                (Combiner::Float(op), Some(format)) if grouping > 0 => {
                    float::binary(op, format, FastMath::REASSOC, left, right, &mut cx.env)
                }
                _ => combiner.apply(format, left, right, &mut cx.env)?,
            };
            tensor.set(line + to, combined.into())?;
        }
    }
    Ok(tensor)
}

/// Runs the steps of all lines, from the one with this number.
fn combine_in_region(
    cx: &mut OpContext<'_>,
    mut tensors: Values,
    grouping: usize,
    number: usize,
) -> Step {
    let plan = cx.cached(Plan::of)?;
    let steps = &plan.steps[grouping];
    if number == steps.len() * plan.lines.len() {
        return plan.finish(cx, tensors);
    }
    let [left, right, to] =
        steps[number % steps.len()].map(|offset| plan.lines[number / steps.len()] + offset);
    let lanes = |lane| {
        tensors
            .iter()
            .map(move |tensor| Ok(tensor.tensor()?.get(lane)))
    };
    let arguments = lanes(left).chain(lanes(right)).collect::<Result<_>>()?;
    cx.then(move |cx, combined| {
        for (index, (tensor, mut lane)) in tensors.iter_mut().zip(combined).enumerate() {
            if let Some(format) = cx
                .operand_type(index)
                .lane()
                .float_format()
                .filter(|_| grouping > 0)
            {
                for scale in [
                    tensor.tensor()?.get(left),
                    tensor.tensor()?.get(right),
                    lane.clone(),
                ] {
                    lane = with_slack(format, lane.number()?, scale.number()?, &mut cx.env).into();
                }
            }
            tensor.tensor_mut()?.set(to, lane)?;
        }
        combine_in_region(cx, tensors, grouping, number + 1)
    });
    Flow::enter(cx.op().region(0), arguments)
}
