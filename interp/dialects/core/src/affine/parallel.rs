//! `affine.parallel` and its reductions.

use std::ops::Range;

use mliri_ir::{Attr, AttrKind, DataLayout, Type};
use mliri_kit::combining::Combiner;
use mliri_kit::lanewise::{lane_width, map_numbers};
use mliri_kit::parallel::{Axis, Iterations, Order, Workers};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, Tensor, Value, Values, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Env;
use mliri_semantics::float::Format;

use super::{AppliedMap, tightest};

pub(super) fn register(ops: &mut Ops) {
    ops.define("affine.parallel", Parallel::prepare, Parallel::run);
}

/// Runs the body at each point of a loop nest, in any order. Each result combines what the
/// iterations yield for it.
pub(super) struct Parallel {
    pub lower: AppliedMap,
    pub upper: AppliedMap,
    pub loops: Vec<Loop>,
    reductions: Vec<Reduction>,
    pub order: Order,
}

/// One induction variable, with the results of the two maps that are its bounds.
pub(super) struct Loop {
    pub lower: Range<usize>,
    pub upper: Range<usize>,
    pub step: i64,
}

impl Parallel {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let mut inputs = op.variadic("inputs")?;
        let lower = AppliedMap::take(op, "lowerBoundsMap", &mut inputs)?;
        let upper = AppliedMap::take(op, "upperBoundsMap", &mut inputs)?;

        let lower_groups = groups(op, "lowerBoundsGroups")?;
        let upper_groups = groups(op, "upperBoundsGroups")?;
        let steps = op.required("steps")?.as_array().unwrap_or_default();
        let mut loops = Vec::new();
        for ((lower, upper), step) in lower_groups.into_iter().zip(upper_groups).zip(steps) {
            let step = step.as_i64().unwrap_or(0);
            loops.push(Loop { lower, upper, step });
        }

        let kinds = op
            .attr("reductions")
            .and_then(Attr::as_array)
            .unwrap_or_default();
        let mut reductions = Vec::new();
        for (kind, result) in kinds.iter().zip(op.results()) {
            reductions.push(Reduction::new(kind, result.ty(), op.layout())?);
        }
        let rounds = reductions
            .iter()
            .any(|reduction| reduction.combiner.rounds());
        let order = if rounds {
            Order::ShowsInResults
        } else {
            Order::of_body(*op)
        };
        Ok(Self {
            lower,
            upper,
            loops,
            reductions,
            order,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if let Ok(results) = cx.run_as_lanes() {
            return Ok(Flow::Next(results));
        }
        let lower_bounds = self.lower.results(cx)?;
        let upper_bounds = self.upper.results(cx)?;
        let mut axes = Vec::new();
        for Loop { lower, upper, step } in &self.loops {
            let range = tightest(&lower_bounds[lower.clone()], &upper_bounds[upper.clone()])?;
            axes.push(Axis::new(range.start, range.end, *step)?);
        }
        let iterations = Iterations::start(cx, axes, self.order, Workers::Threads)?;
        let totals = self
            .reductions
            .iter()
            .map(|reduction| reduction.identity.clone());
        iterate(cx, iterations, totals.collect())
    }
}

/// The attribute gives the lengths of consecutive groups of a map's results.
fn groups(op: OpView<'_>, attribute: &str) -> Result<Vec<Range<usize>>> {
    let attribute = op.required(attribute)?;
    let AttrKind::Dense(dense) = attribute.kind() else {
        return Err(Stop::invalid("the groups must be `dense`"));
    };
    let lengths = Value::from_attr(attribute, &dense.ty, op.module(), op.layout())?;
    let mut groups = Vec::new();
    let mut start = 0;
    for len in lengths.tensor()?.iter() {
        let end = start + len.to_u64("a group's size")? as usize;
        groups.push(start..end);
        start = end;
    }
    Ok(groups)
}

/// Runs the iterations that are left.
fn iterate(cx: &mut OpContext<'_>, mut iterations: Iterations, mut totals: Values) -> Step {
    let Some(indices) = iterations.next(cx)? else {
        return Ok(Flow::Next(totals));
    };
    cx.then(move |cx, terms| {
        let reductions = &cx.plan::<Parallel>()?.reductions;
        for ((reduction, total), term) in reductions.iter().zip(&mut totals).zip(terms) {
            reduction.accumulate(total, term, iterations.count(), &mut cx.env)?;
        }
        iterate(cx, iterations, totals)
    });
    Flow::enter(cx.op().region(0), indices)
}

struct Reduction {
    combiner: Combiner,
    format: Option<Format>,
    /// The result of a loop with no iterations.
    identity: Value,
}

impl Reduction {
    fn new(kind: &Attr, ty: &Type, layout: &DataLayout) -> Result<Self> {
        let combiner = Combiner::of_atomic_kind(kind)?;
        let format = ty.lane().float_format();
        let lane = combiner.identity(lane_width(ty)?, format);
        let identity = match (lane, static_shape(ty, layout)) {
            (Some(lane), Some(shape)) => Tensor::splat(&shape, lane.into()).into(),
            (Some(scalar), None) => scalar.into(),
            (None, _) => Value::filled(ty, Fill::Undef, layout)?,
        };
        Ok(Self {
            combiner,
            format,
            identity,
        })
    }

    /// "Assign reductions for loops with a trip count != 1 produces undefined results."
    fn accumulate(
        &self,
        total: &mut Value,
        term: Value,
        trip_count: u64,
        env: &mut Env,
    ) -> Result<()> {
        match self.combiner {
            Combiner::Assign if trip_count == 1 => *total = term,
            Combiner::Assign => {}
            combiner => {
                *total = map_numbers([total, &term], |[total, term]| {
                    combiner.apply(self.format, total, term, env)
                })?
            }
        }
        Ok(())
    }
}
