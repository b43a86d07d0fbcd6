//! `affine.for` and `affine.if`.

use mliri_ir::{AttrKind, IntegerSet};
use mliri_kit::{control, maps};
use mliri_machine::plan::{OpView, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::{AppliedMap, tightest};
use crate::scf::loops::{Counter, Signedness};

pub(super) fn register(ops: &mut Ops) {
    ops.define("affine.for", For::prepare, For::run);
    ops.define("affine.if", If::prepare, If::run)
        .regions_run_once();
    control::define_yield(ops, "affine.yield");
}

/// Runs the body for each index from the greatest lower bound up to, but not including, the least
/// upper bound.
pub(super) struct For {
    pub lower: AppliedMap,
    pub upper: AppliedMap,
    pub step: i64,
    pub inits: Operands,
}

impl For {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            lower: AppliedMap::prepare(op, "lowerBoundMap", "lower")?,
            upper: AppliedMap::prepare(op, "upperBoundMap", "upper")?,
            step: op.required("step")?.as_i64().unwrap_or(0),
            inits: op.variadic("inits")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if let Ok(results) = cx.run_as_lanes() {
            return Ok(Flow::Next(results));
        }
        let range = tightest(&self.lower.results(cx)?, &self.upper.results(cx)?)?;
        let lower = Number::from_i64(64, range.start);
        let upper = Number::from_i64(64, range.end);
        let step = Number::from_i64(64, self.step);
        let counter = Counter::new(cx, lower, upper, step, Signedness::Signed)?;
        let carried = cx.consume_each(self.inits)?;
        counter.run(cx, carried)
    }
}

/// Runs the first region if the inputs are a point of the set, and else the second.
pub(super) struct If {
    pub set: IntegerSet,
    pub inputs: Operands,
}

impl If {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let AttrKind::IntegerSet(set) = op.required("condition")?.kind() else {
            return Err(Stop::invalid("the condition must be an integer set"));
        };
        Ok(Self {
            set: set.clone(),
            inputs: op.variadic("inputs")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let inputs = maps::inputs(cx, self.inputs)?;
        let holds = maps::contains(&self.set, &inputs, crate::narrow_index::width_at(cx.view()))?;
        Flow::enter(cx.op().region(if holds { 0 } else { 1 }), Values::new())
    }
}
