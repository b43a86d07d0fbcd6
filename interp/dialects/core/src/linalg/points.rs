//! The meaning of a structured op: its body runs at each point of its loop nest, in the op's own
//! frame.

use mliri_kit::allocation_scope::AllocationScope;
use mliri_kit::maps;
use mliri_kit::shape::{Indices, advance, position_in};
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::nest::{Nest, Shaped};
use super::plan::Plan;
use super::regrouping;
use super::whole::{self, Outcome};

pub(super) fn structured(plan: &Plan, cx: &mut OpContext<'_>) -> Step {
    if !whole::has_own_kernel(plan)
        && let Ok(results) = cx.run_as_lanes()
    {
        return Ok(Flow::Next(results));
    }
    let operands = plan
        .operands
        .iter()
        .map(|operand| Shaped::consume(cx, operand));
    let mut operands = operands.collect::<Result<Vec<_>>>()?;
    let Some(nest) = Nest::new(cx, plan, &operands)? else {
        return results(plan, operands);
    };
    if let Outcome::Done = whole::run(cx, plan, &nest, &mut operands)? {
        return results(plan, operands);
    }
    let walk = Box::new(Walk {
        nest,
        operands,
        passed: smallvec![0; plan.loops],
        scope: AllocationScope::open(cx),
    });
    walk.enter(plan, cx)
}

/// The outputs that are tensors.
fn results(plan: &Plan, operands: Vec<Shaped>) -> Step {
    let outputs = operands.into_iter().skip(plan.inputs);
    Flow::results(outputs.filter_map(|output| match output {
        Shaped::Tensor(tensor) => Some(tensor),
        Shaped::Scalar(_) | Shaped::Buffer(_) => None,
    }))
}

/// A structured op that is partway through its points.
#[derive(Clone)]
struct Walk {
    nest: Nest,
    operands: Vec<Shaped>,
    /// For each loop, how many of its iterations are over.
    passed: Indices,
    scope: AllocationScope,
}

impl Walk {
    /// The index of each loop.
    fn point(&self) -> Indices {
        let passed = self.passed.iter().enumerate();
        passed
            .map(|(axis, &passed)| self.nest.index(axis, passed))
            .collect()
    }

    /// Runs the body on the elements at this point.
    fn enter(self: Box<Self>, plan: &Plan, cx: &mut OpContext<'_>) -> Step {
        let point = self.point();
        let mut arguments = Values::with_capacity(self.operands.len());
        for (operand, access) in self.operands.iter().zip(&plan.accesses) {
            let indices = maps::apply(&access.map, &point)?;
            arguments.push(match operand {
                Shaped::Scalar(value) => value.clone(),
                Shaped::Tensor(value) => {
                    let tensor = value.tensor()?;
                    tensor.get(position_in(tensor.shape(), &indices)?)
                }
                Shaped::Buffer(view) if access.is_read => view.load(cx, &indices)?,
                Shaped::Buffer(view) => Value::filled(view.element(), Fill::Undef, cx.layout())?,
            });
        }
        for &(result, axis) in &plan.indices {
            cx.set_value_in_frame(result, Value::index(point[axis]))?;
        }
        cx.then(move |cx, yielded| self.leave(cx, yielded));
        Flow::enter(cx.op().region(0), arguments)
    }

    /// Stores what the body yielded, and goes on to the next point.
    fn leave(mut self: Box<Self>, cx: &mut OpContext<'_>, mut yielded: Values) -> Step {
        let plan = cx.plan::<Plan>()?;
        if cx.env.chooser.perturbs() && !plan.rounding_loops.is_empty() {
            for (&accumulation, value) in plan.accumulations.iter().zip(&mut yielded) {
                if let Some(accumulation) = accumulation {
                    *value = regrouping::perturb_step(accumulation, value, &mut cx.env)?;
                }
            }
        }
        let point = self.point();
        let outputs = self.operands[plan.inputs..].iter_mut().zip(plan.outputs());
        for ((output, access), value) in outputs.zip(yielded) {
            let indices = maps::apply(&access.map, &point)?;
            match output {
                Shaped::Buffer(view) => view.store(cx, &indices, &value)?,
                Shaped::Scalar(tensor) | Shaped::Tensor(tensor) => {
                    let tensor = tensor.tensor_mut()?;
                    tensor.set(position_in(tensor.shape(), &indices)?, value)?;
                }
            }
        }
        self.scope.end_iteration(cx);
        if advance(&mut self.passed, &self.nest.extents) {
            self.enter(plan, cx)
        } else {
            results(plan, self.operands)
        }
    }
}
