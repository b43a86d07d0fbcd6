//! Reductions and scans. Both are a list of steps, each of which combines two lanes of a line and
//! replaces one of them.

use mliri_ir::Op;
use mliri_kit::combining::Combiner;
use mliri_kit::control::define_yield;

use mliri_machine::instruction::Primitive;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Lane, Tensor, Values, with_lane_type};
use mliri_machine::{Flow, OpContext, Step, meter};
use mliri_semantics::float::{self, BinaryOp, FastMath, Format, FreeProduct};
use mliri_semantics::{Choice, Env, Number, int};

use super::{axis, extents, value_of};
use crate::attributes::flag;

pub(super) fn register(ops: &mut Ops) {
    for name in ["tt.reduce", "tt.scan"] {
        ops.define(name, Plan::prepare, Plan::run);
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
    let slack = float::binary(BinaryOp::Sub, format, FastMath::REASSOC, scale, scale, env);
    match float::to_f64(format, &slack) {
        Some(slack) if slack == 0.0 || slack.is_nan() => sum.clone(),
        _ => float::binary(BinaryOp::Add, format, FastMath::NONE, sum, &slack, env),
    }
}

/// One step on a line: `line[to] = combine(line[left], line[right])`.
#[derive(Clone, Copy)]
struct Combination {
    left: usize,
    right: usize,
    to: usize,
}

impl Combination {
    fn map(self, place: impl Fn(usize) -> usize) -> Self {
        Self {
            left: place(self.left),
            right: place(self.right),
            to: place(self.to),
        }
    }
}

/// Which steps to take. Both groupings keep the order of the lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Grouping {
    Plain,
    /// This one shows how much the rounding depends on the grouping.
    Other,
}

/// The powers of two below `len`.
fn distances(len: usize) -> impl Iterator<Item = usize> {
    (0..usize::BITS)
        .map(|level| 1 << level)
        .take_while(move |&distance| distance < len)
}

/// A scan plainly goes from lane to lane. The other grouping is Hillis and Steele's.
fn scan_steps(len: usize, grouping: Grouping) -> Vec<Combination> {
    let step = |distance: usize, to: usize| Combination {
        left: to - distance,
        right: to,
        to,
    };
    match grouping {
        Grouping::Plain => (1..len).map(|to| step(1, to)).collect(),
        Grouping::Other => distances(len)
            .flat_map(|distance| (distance..len).rev().map(move |to| step(distance, to)))
            .collect(),
    }
}

/// A reduction is plainly a balanced tree. The other grouping goes from lane to lane. Both leave
/// the result in the first lane.
fn reduction_steps(len: usize, grouping: Grouping) -> Vec<Combination> {
    let step = |distance: usize, to: usize| Combination {
        left: to,
        right: to + distance,
        to,
    };
    match grouping {
        Grouping::Plain => distances(len)
            .flat_map(|distance| {
                (0..len - distance)
                    .step_by(2 * distance)
                    .map(move |to| step(distance, to))
            })
            .collect(),
        Grouping::Other => (1..len).map(|distance| step(distance, 0)).collect(),
    }
}

struct Plan {
    /// Where each line along the axis starts.
    lines: Vec<usize>,
    /// The steps of each grouping, as offsets from the start of a line.
    plain_steps: Vec<Combination>,
    other_steps: Vec<Combination>,
    is_scan: bool,
    /// What the region does, if that is one operation on its two arguments.
    combiner: Option<Combiner>,
    /// The format of each operand whose lanes are floats.
    formats: Vec<Option<Format>>,
    /// Whether the grouping can change the result.
    may_round: bool,
}

impl Plan {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let sources = op.variadic("srcs")?;
        let [first] = sources.first()?;
        let shape = extents(op.type_of(first));
        let axis = axis(op);
        let len = shape[axis];
        let stride: usize = shape[axis + 1..].iter().product();
        let lines = (0..shape.iter().product())
            .step_by(len * stride)
            .flat_map(|start| start..start + stride)
            .collect();
        let is_scan = op.name() == "tt.scan";
        let is_reverse = flag(op, "reverse");
        let offset = |index| stride * if is_reverse { len - 1 - index } else { index };
        let steps = |grouping| {
            let steps = if is_scan {
                scan_steps(len, grouping)
            } else {
                reduction_steps(len, grouping)
            };
            steps.into_iter().map(|step| step.map(offset)).collect()
        };
        let combiner = only_operation(op);
        let format = |source| op.type_of(source).lane().float_format();
        let formats: Vec<_> = sources.iter().map(format).collect();
        let rounds = combiner.map_or_else(|| may_round(*op), Combiner::rounds);
        Ok(Self {
            lines,
            plain_steps: steps(Grouping::Plain),
            other_steps: steps(Grouping::Other),
            is_scan,
            combiner,
            may_round: len > 2 && formats.iter().any(Option::is_some) && rounds,
            formats,
        })
    }

    fn steps(&self, grouping: Grouping) -> &[Combination] {
        match grouping {
            Grouping::Plain => &self.plain_steps,
            Grouping::Other => &self.other_steps,
        }
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let grouping = if self.may_round && is_regrouped(cx) {
            Grouping::Other
        } else {
            Grouping::Plain
        };
        let tensors = cx.consume_all()?;
        let (Some(combiner), [source], &[format]) =
            (self.combiner, &tensors[..], &self.formats[..])
        else {
            return self.combine_in_region(cx, tensors, grouping, 0);
        };
        let source = source.tensor()?;
        if let (Combiner::Float(BinaryOp::Mul), Some(format)) = (combiner, format)
            && cx.env.chooser.perturbs()
            && !self.is_scan
        {
            let products = self.free_products(format, source, &mut cx.env)?;
            return self.finish(cx, [products.into()].into_iter().collect());
        }
        let quick = match grouping {
            Grouping::Plain if meter::allows_shortcuts() => {
                self.combine_packed(combiner, format, source)?
            }
            _ => None,
        };
        let combined = match quick {
            Some(combined) => combined,
            None => self.combine_numbers(combiner, format, source, grouping, &mut cx.env)?,
        };
        self.finish(cx, [combined.into()].into_iter().collect())
    }

    /// Takes the plain steps. It is false if `rule` declines, which leaves the lanes changed.
    fn fold<L: Lane>(&self, lanes: &mut [L], rule: impl Fn(u64, u64) -> Option<u64>) -> bool {
        for &line in &self.lines {
            let lanes = &mut lanes[line..];
            for &Combination { left, right, to } in &self.plain_steps {
                let Some(bits) = rule(lanes[left].into(), lanes[right].into()) else {
                    return false;
                };
                lanes[to] = L::truncate(bits);
            }
        }
        true
    }

    /// The fast path, for one operation on defined lanes.
    fn combine_packed(
        &self,
        combiner: Combiner,
        format: Option<Format>,
        source: &Tensor,
    ) -> Result<Option<Tensor>> {
        let mut tensor = source.spread_out()?.into_owned();
        let Some(width) = tensor.packed_width() else {
            return Ok(None);
        };
        let is_done = with_lane_type!(width, L => {
            let lanes = tensor.packed_mut::<L>().unwrap_or_default();
            match (combiner, format) {
                (Combiner::Int(op), _) => {
                    self.fold(lanes, |a, b| int::binary_word(op, width, int::Flags::NONE, a, b))
                }
                (Combiner::Float(op), Some(format)) => {
                    self.fold(lanes, |a, b| float::binary_word(op, format, a, b))
                }
                _ => false,
            }
        });
        Ok(is_done.then_some(tensor))
    }

    /// For a perturbed run: how far any grouping can move the product of each line. Some groupings
    /// overflow where others do not, and two are too few to show that.
    fn free_products(&self, format: Format, source: &Tensor, env: &mut Env) -> Result<Tensor> {
        let mut tensor = source.clone();
        for &line in &self.lines {
            let mut product = FreeProduct::new(format);
            let later = self.other_steps.iter().map(|step| step.right);
            for offset in std::iter::once(0).chain(later) {
                product.multiply(source.get(line + offset).number()?);
            }
            tensor.set(line, product.perturbed(env).into())?;
        }
        Ok(tensor)
    }

    fn combine_numbers(
        &self,
        combiner: Combiner,
        format: Option<Format>,
        source: &Tensor,
        grouping: Grouping,
        env: &mut Env,
    ) -> Result<Tensor> {
        let mut tensor = source.clone();
        for line in &self.lines {
            for step in self.steps(grouping) {
                let left = tensor.get(line + step.left);
                let right = tensor.get(line + step.right);
                let [left, right] = [left.number()?, right.number()?];
                let combined = match (combiner, format, grouping) {
                    (Combiner::Float(op), Some(format), Grouping::Other) => {
                        float::binary(op, format, FastMath::REASSOC, left, right, env)
                    }
                    _ => combiner.apply(format, left, right, env)?,
                };
                tensor.set(line + step.to, combined.into())?;
            }
        }
        Ok(tensor)
    }

    /// Runs the region for each step of each line, after the `done` steps that it has run for.
    fn combine_in_region(
        &self,
        cx: &mut OpContext<'_>,
        mut tensors: Values,
        grouping: Grouping,
        done: usize,
    ) -> Step {
        let steps = self.steps(grouping);
        if done == steps.len() * self.lines.len() {
            return self.finish(cx, tensors);
        }
        let line = self.lines[done / steps.len()];
        let step = steps[done % steps.len()].map(|offset| line + offset);
        let mut arguments = Values::new();
        for lane in [step.left, step.right] {
            for tensor in &tensors {
                arguments.push(tensor.tensor()?.get(lane));
            }
        }
        cx.then(move |cx, yielded| {
            let plan = cx.plan::<Self>()?;
            for ((tensor, mut lane), &format) in tensors.iter_mut().zip(yielded).zip(&plan.formats)
            {
                let tensor = tensor.tensor_mut()?;
                if let (Grouping::Other, Some(format)) = (grouping, format) {
                    for scale in [tensor.get(step.left), tensor.get(step.right), lane.clone()] {
                        lane =
                            with_slack(format, lane.number()?, scale.number()?, &mut cx.env).into();
                    }
                }
                tensor.set(step.to, lane)?;
            }
            plan.combine_in_region(cx, tensors, grouping, done + 1)
        });
        Flow::enter(cx.op().region(0), arguments)
    }

    /// A scan gives all the lanes, and a reduction the first of each line.
    fn finish(&self, cx: &OpContext<'_>, tensors: Values) -> Step {
        if self.is_scan {
            return Ok(Flow::Next(tensors));
        }
        let mut results = Values::new();
        for (tensor, result) in tensors.iter().zip(cx.op().results()) {
            let shape = extents(result.ty());
            let firsts = tensor.tensor()?.gather(&shape, |line| self.lines[line])?;
            results.push(value_of(firsts, result.ty()));
        }
        Ok(Flow::Next(results))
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

/// The operation that the region applies to its two arguments, if it does nothing else.
fn only_operation(op: OpView<'_>) -> Option<Combiner> {
    let body = op.region(0).entry()?;
    let [only, end] = body.ops().collect::<Vec<_>>()[..] else {
        return None;
    };
    if only.operand_ids() != body.argument_ids() || end.operand_ids() != only.result_ids() {
        return None;
    }
    match op.program().operation(only)?.as_primitive()? {
        Primitive::Int { op, flags, .. } if flags.is_empty() => Some(Combiner::Int(op)),
        Primitive::Float { op, flags, .. } if flags.is_empty() => Some(Combiner::Float(op)),
        _ => None,
    }
}
