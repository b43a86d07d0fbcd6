//! Running a structured op point by point, with its body in the op's own frame.

use mliri_ir::{Block, Op};
use mliri_kit::allocation_scope::AllocationScope;
use mliri_kit::maps;
use mliri_kit::shape::{Indices, advance, position_in};
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::nest::{Nest, Operand};
use super::plan::Plan;
use super::{regrouping, whole};

fn plan<'p>(cx: &OpContext<'p>) -> Result<&'p Plan> {
    cx.cached(|op| Plan::of(op, cx.program()))
}

pub(super) fn structured(cx: &mut OpContext<'_>) -> Step {
    let plan = plan(cx)?;
    let mut operands = (0..plan.accesses.len())
        .map(|index| Operand::take(cx, index))
        .collect::<Result<Vec<_>>>()?;
    match Nest::new(cx, plan, &operands)? {
        Some(nest) if !whole::run(cx, plan, &nest, &mut operands)? => {
            let passed = smallvec![0; plan.loops];
            let scope = AllocationScope::open(cx);
            Box::new(Walk {
                nest,
                operands,
                passed,
                scope,
            })
            .enter(cx)
        }
        _ => results(plan, operands),
    }
}

fn results(plan: &Plan, operands: Vec<Operand>) -> Step {
    let outputs = operands.into_iter().skip(plan.inputs);
    Flow::results(outputs.filter_map(|output| {
        if let Operand::Tensor(tensor) = output {
            Some(tensor)
        } else {
            None
        }
    }))
}

#[derive(Clone)]
struct Walk {
    nest: Nest,
    operands: Vec<Operand>,
    /// For each loop, how many of its iterations are over.
    passed: Indices,
    scope: AllocationScope,
}

impl Walk {
    fn point(&self) -> Indices {
        self.passed
            .iter()
            .enumerate()
            .map(|(axis, &passed)| self.nest.index(axis, passed))
            .collect()
    }

    fn enter(self: Box<Self>, cx: &mut OpContext<'_>) -> Step {
        let plan = plan(cx)?;
        let point = self.point();
        let mut arguments = Values::with_capacity(self.operands.len());
        for (operand, access) in self.operands.iter().zip(&plan.accesses) {
            let indices = maps::apply(&access.map, &point)?;
            arguments.push(match operand {
                Operand::Scalar(value) => value.clone(),
                Operand::Tensor(value) => value
                    .tensor()?
                    .get(position_in(value.tensor()?.shape(), &indices)?),
                Operand::Buffer(view) if access.is_read => view.load(cx, &indices)?,
                Operand::Buffer(view) => Value::filled(view.element(), Fill::Undef, cx.layout())?,
            });
        }
        for &(result, axis) in &plan.indices {
            cx.thread
                .write(&[result], smallvec![Value::index(point[axis])])?;
        }
        cx.then(move |cx, yielded| self.leave(cx, yielded));
        Flow::enter(cx.op().region(0), arguments)
    }

    fn leave(mut self: Box<Self>, cx: &mut OpContext<'_>, mut yielded: Values) -> Step {
        let plan = plan(cx)?;
        if cx.env.chooser.perturbs() && !plan.rounding_loops.is_empty() {
            let end = cx.op().region(0).entry().and_then(Block::terminator);
            let results = end.into_iter().flat_map(Op::operands);
            let accumulations = results.filter_map(mliri_ir::Value::defining_op);
            for (accumulation, value) in accumulations.zip(&mut yielded) {
                *value = regrouping::perturb_step(accumulation, value.clone(), &mut cx.env)?;
            }
        }
        let point = self.point();
        for ((output, access), value) in self.operands[plan.inputs..]
            .iter_mut()
            .zip(plan.outputs())
            .zip(yielded)
        {
            let indices = maps::apply(&access.map, &point)?;
            match output {
                Operand::Buffer(view) => view.store(cx, &indices, &value)?,
                Operand::Scalar(tensor) | Operand::Tensor(tensor) => {
                    let tensor = tensor.tensor_mut()?;
                    tensor.set(position_in(tensor.shape(), &indices)?, value)?;
                }
            }
        }
        self.scope.end_iteration(cx);
        if advance(&mut self.passed, &self.nest.extents) {
            self.enter(cx)
        } else {
            results(plan, self.operands)
        }
    }
}
