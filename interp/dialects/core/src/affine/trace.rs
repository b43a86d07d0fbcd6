//! The ops of the `affine` dialect that have no instructions, as lanes.

use mliri_ir::{AffineExpr, AffineMap, AffineOperator};
use mliri_machine::instruction::Primitive;
use mliri_machine::lanes::{Iterations, Order, Scalar, TracedValues, Tracer};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_semantics::int::{BinaryOp, Flags, Predicate};

use super::AppliedMap;
use super::control::{For, If};
use super::parallel::Parallel;
use crate::scf::trace::{branch, counted_loop, parallel_loops};

pub(super) fn register(ops: &mut Ops) {
    ops.def("affine.for").traces(For::prepare, for_loop);
    ops.def("affine.if").traces(If::prepare, conditional);
    ops.def("affine.parallel")
        .traces(Parallel::prepare, parallel);
}

fn compute(
    t: &mut Tracer<'_, '_>,
    op: BinaryOp,
    flags: Flags,
    operands: [Scalar; 2],
) -> Attempt<Scalar> {
    let width = 64;
    t.compute(Primitive::Int { op, width, flags }, &operands)
}

/// The inputs are the dimensions, of which there are `dims`, and then the symbols.
fn evaluate(
    t: &mut Tracer<'_, '_>,
    expr: &AffineExpr,
    dims: u32,
    inputs: &[Scalar],
) -> Attempt<Scalar> {
    let input = |position: u32| inputs.get(position as usize).copied().ok_or(Declined);
    let (operator, left, right) = match expr {
        AffineExpr::Constant(value) => return Ok(Scalar::index(*value)),
        AffineExpr::Dim(position) => return input(*position),
        AffineExpr::Symbol(position) => return input(dims + position),
        AffineExpr::Binary(operator, left, right) => (*operator, left, right),
    };
    let operands @ [lhs, rhs] = [
        evaluate(t, left, dims, inputs)?,
        evaluate(t, right, dims, inputs)?,
    ];
    match operator {
        AffineOperator::Add => compute(t, BinaryOp::Add, Flags::NSW, operands),
        AffineOperator::Mul => compute(t, BinaryOp::Mul, Flags::NSW, operands),
        _ if rhs.literal()? <= 0 => Err(Declined),
        AffineOperator::FloorDiv => compute(t, BinaryOp::FloorDivS, Flags::NONE, operands),
        AffineOperator::CeilDiv => compute(t, BinaryOp::CeilDivS, Flags::NONE, operands),
        AffineOperator::Mod => {
            let quotient = compute(t, BinaryOp::FloorDivS, Flags::NONE, operands)?;
            let multiple = compute(t, BinaryOp::Mul, Flags::NONE, [quotient, rhs])?;
            compute(t, BinaryOp::Sub, Flags::NONE, [lhs, multiple])
        }
    }
}

pub(crate) fn apply(
    t: &mut Tracer<'_, '_>,
    map: &AffineMap,
    inputs: &[Scalar],
) -> Attempt<Vec<Scalar>> {
    let result = |expr| evaluate(t, expr, map.dims, inputs);
    map.results.iter().map(result).collect()
}

impl AppliedMap {
    fn trace(&self, t: &mut Tracer<'_, '_>) -> Attempt<Vec<Scalar>> {
        let inputs = t.scalars(self.inputs)?;
        apply(t, &self.map, &inputs)
    }
}

/// The least or the greatest of some bounds.
fn extreme(t: &mut Tracer<'_, '_>, pick: BinaryOp, bounds: &[Scalar]) -> Attempt<Scalar> {
    let (&first, others) = bounds.split_first().ok_or(Declined)?;
    let combine = |extreme, &bound| compute(t, pick, Flags::NONE, [extreme, bound]);
    others.iter().try_fold(first, combine)
}

fn for_loop(plan: &For, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let lower_bounds = plan.lower.trace(t)?;
    let upper_bounds = plan.upper.trace(t)?;
    let iterations = Iterations {
        lower: extreme(t, BinaryOp::SMax, &lower_bounds)?,
        upper: extreme(t, BinaryOp::SMin, &upper_bounds)?,
        step: Scalar::index(plan.step),
        order: Order::Sequential,
    };
    let inits = t.read_each(plan.inits)?;
    counted_loop(t, iterations, inits)
}

fn conditional(plan: &If, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    let inputs = t.scalars(plan.inputs)?;
    let equalities = plan.set.equalities.iter().map(|expr| (Predicate::Eq, expr));
    let inequalities = plan
        .set
        .inequalities
        .iter()
        .map(|expr| (Predicate::Sge, expr));
    for (predicate, expr) in equalities.chain(inequalities) {
        let value = evaluate(t, expr, plan.set.dims, &inputs)?;
        if !t.holds(predicate, value, Scalar::index(0))? {
            return branch(t, false);
        }
    }
    branch(t, true)
}

fn parallel(plan: &Parallel, t: &mut Tracer<'_, '_>) -> Attempt<TracedValues> {
    decline_unless(t.op().result_ids().is_empty())?;
    let lower_bounds = plan.lower.trace(t)?;
    let upper_bounds = plan.upper.trace(t)?;
    let [mut lower, mut upper, mut step] = <[Vec<Scalar>; 3]>::default();
    for one in &plan.loops {
        lower.push(extreme(
            t,
            BinaryOp::SMax,
            &lower_bounds[one.lower.clone()],
        )?);
        upper.push(extreme(
            t,
            BinaryOp::SMin,
            &upper_bounds[one.upper.clone()],
        )?);
        step.push(Scalar::index(one.step));
    }
    let loops = parallel_loops(t, [lower, upper, step], plan.order)?;
    let body = t.op().region(0);
    t.repeat_nest(&loops, TracedValues::new(), &mut |t, indices, _| {
        t.note_general_function();
        let indices: TracedValues = indices.iter().map(|&index| index.into()).collect();
        t.region(body, &indices)
    })
}
