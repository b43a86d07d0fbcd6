//! The float sums and products of a structured op in a perturbed run, which shows how far
//! regrouping and fusing could move them. Tiling and vectorization do both with no fast-math flag.

use mliri_kit::lanewise::map_numbers;
use mliri_kit::shape::{for_each_index, strided_position};
use mliri_machine::OpContext;
use mliri_machine::instruction::{Primitive, padded};
use mliri_machine::stop::{Result, require};
use mliri_machine::value::Value;
use mliri_semantics::float::{self, BinaryOp, Format, FreeProduct, FreeSum};
use mliri_semantics::{Env, Number};

use super::dataflow::{Dataflow, Node, NodeId, Source};
use super::nest::Nest;
use super::plan::{Access, Accumulation, Plan};
use super::staging::Staged;

/// The terms of a longer sum are not listed, since the list would take too much memory.
const MAX_DOT_TERMS: i64 = 1 << 20;

/// What a body does to one output at each point, and the terms so far of one element.
#[derive(Clone)]
pub(super) enum Accumulator {
    Sum(FreeSum, NodeId),
    SumOfProducts(FreeSum, [NodeId; 2]),
    Product(FreeProduct, NodeId),
}

impl Accumulator {
    /// With no terms yet. `result` is the node that the operand `output` gets.
    fn of(flow: &Dataflow, output: usize, result: NodeId) -> Option<Self> {
        let (op, format, [lhs, rhs]) = float_operation(flow, result)?;
        let term = if flow.operand(lhs) == Some(output) {
            rhs
        } else {
            lhs
        };
        Some(match (op, float_operation(flow, term)) {
            (BinaryOp::Mul, _) => Self::Product(FreeProduct::new(format), term),
            (_, Some((BinaryOp::Mul, _, factors))) => {
                Self::SumOfProducts(FreeSum::new(format), factors)
            }
            _ => Self::Sum(FreeSum::new(format), term),
        })
    }

    fn start(&mut self, initial: &Number) {
        match self {
            Self::Sum(sum, _) | Self::SumOfProducts(sum, _) => sum.add(initial),
            Self::Product(product, _) => product.multiply(initial),
        }
    }

    /// `values` has the value of each node at one point.
    fn take_term(&mut self, values: &[Number]) {
        match self {
            Self::Sum(sum, term) => sum.add(&values[*term]),
            Self::SumOfProducts(sum, [lhs, rhs]) => sum.add_product(&values[*lhs], &values[*rhs]),
            Self::Product(product, factor) => product.multiply(&values[*factor]),
        }
    }

    fn perturbed(&self, env: &mut Env) -> Number {
        match self {
            Self::Sum(sum, _) | Self::SumOfProducts(sum, _) => sum.perturbed(env),
            Self::Product(product, _) => product.perturbed(env),
        }
    }
}

fn float_operation(flow: &Dataflow, node: NodeId) -> Option<(BinaryOp, Format, [NodeId; 2])> {
    match flow.primitive(node)? {
        (Primitive::Float { op, format, .. }, &[lhs, rhs]) => Some((op, format, [lhs, rhs])),
        _ => None,
    }
}

/// One for each output, if the body is a straight line on scalars that only accumulates floats.
pub(super) fn accumulators(plan: &Plan, flow: &Dataflow) -> Option<Vec<Accumulator>> {
    let is_reduced_by_rounding_loops = |output: &Access| {
        let is_accounted_for =
            |axis| output.has_plain_loop(axis) || plan.rounding_loops.contains(&axis);
        output.is_reduced() && (0..plan.loops).all(is_accounted_for)
    };
    require(!plan.rounding_loops.is_empty() && flow.is_of_words())?;
    require(plan.accumulations.iter().all(Option::is_some))?;
    require(plan.outputs().iter().all(is_reduced_by_rounding_loops))?;
    (plan.inputs..)
        .zip(&flow.yielded)
        .map(|(output, &result)| Accumulator::of(flow, output, result))
        .collect()
}

/// Gathers all the terms of each output element, and replaces the element with their result.
pub(super) fn run(
    cx: &mut OpContext<'_>,
    plan: &Plan,
    flow: &Dataflow,
    empty: &[Accumulator],
    nest: &Nest,
    operands: &mut [Staged],
) -> Result<()> {
    let mut kept_extents = nest.extents.clone();
    let mut reduced_extents = Vec::new();
    for &axis in &plan.rounding_loops {
        reduced_extents.push(std::mem::replace(&mut kept_extents[axis], 1));
    }
    let mut values = Vec::with_capacity(flow.nodes.len());
    let mut dot = Dot::of(plan, flow, empty, &reduced_extents, operands);
    for_each_index(&kept_extents, |first_point| {
        let mut accumulators = empty.to_vec();
        for (accumulator, output) in accumulators.iter_mut().zip(&operands[plan.inputs..]) {
            accumulator.start(&element(output, first_point)?);
        }
        let is_summed = match (&mut dot, &mut accumulators[..]) {
            (Some(dot), [Accumulator::SumOfProducts(sum, _)]) => dot
                .products(operands, first_point)
                .is_some_and(|it| sum.try_add_products(it)),
            _ => false,
        };
        let mut point = first_point.to_vec();
        let take_term = |reduced: &[i64]| {
            for (&axis, &passed) in plan.rounding_loops.iter().zip(reduced) {
                point[axis] = passed;
            }
            evaluate(cx, flow, nest, operands, &point, &mut values)?;
            for accumulator in &mut accumulators {
                accumulator.take_term(&values);
            }
            Ok(())
        };
        if !is_summed {
            for_each_index(&reduced_extents, take_term)?;
        }
        for (accumulator, output) in accumulators.iter().zip(&mut operands[plan.inputs..]) {
            let position = position(output, first_point);
            let result = accumulator.perturbed(&mut cx.env);
            output.lanes.tensor_mut()?.set(position, result.into())?;
        }
        Ok(())
    })
}

/// The terms of a body that only sums the products of two operands of `f32`, as a matrix product or
/// a convolution does. They are read straight from the packed lanes.
struct Dot {
    /// The positions of the two factors among the operands.
    factors: [usize; 2],
    /// For each term, how far its factors lie from those of the first.
    distances: Vec<[i64; 2]>,
    /// Those of the latest output element.
    products: Vec<f64>,
}

impl Dot {
    fn of(
        plan: &Plan,
        flow: &Dataflow,
        accumulators: &[Accumulator],
        reduced_extents: &[i64],
        operands: &[Staged],
    ) -> Option<Self> {
        let [Accumulator::SumOfProducts(_, [lhs, rhs])] = accumulators else {
            return None;
        };
        require(plan.accumulations[0]?.format == Format::F32)?;
        // Any other op of the body could be undefined, and so has to run.
        let is_computed = |node: &&Node| matches!(node.source, Source::Computed(_));
        require(flow.nodes.iter().filter(is_computed).count() == 2)?;
        require(reduced_extents.iter().product::<i64>() <= MAX_DOT_TERMS)?;
        let factors = [flow.operand(*lhs)?, flow.operand(*rhs)?];
        let mut distances = Vec::new();
        let listed = for_each_index(reduced_extents, |reduced| {
            distances.push(factors.map(|factor| {
                let strides = &operands[factor].place.strides;
                let steps = plan.rounding_loops.iter().zip(reduced);
                steps.map(|(&axis, passed)| strides[axis] * passed).sum()
            }));
            Ok(())
        });
        listed.ok().map(|()| Self {
            factors,
            distances,
            products: Vec::new(),
        })
    }

    /// The terms of one output element, unless some lane of a factor is poison or undef.
    fn products(&mut self, operands: &[Staged], first_point: &[i64]) -> Option<&[f64]> {
        let [lhs, rhs] = self.factors.map(|factor| &operands[factor]);
        let lanes = [
            lhs.lanes.tensor().ok()?.packed::<u32>()?,
            rhs.lanes.tensor().ok()?.packed()?,
        ];
        let firsts = [lhs, rhs].map(|factor| position(factor, first_point) as i64);
        let product = |distances: &[i64; 2]| {
            let factor = |side: usize| {
                f32::from_bits(lanes[side][(firsts[side] + distances[side]) as usize])
            };
            f64::from(factor(0)) * f64::from(factor(1))
        };
        self.products.clear();
        self.products.extend(self.distances.iter().map(product));
        Some(&self.products)
    }
}

fn position(operand: &Staged, point: &[i64]) -> usize {
    strided_position(operand.place.offset, point, &operand.place.strides) as usize
}

fn element(operand: &Staged, point: &[i64]) -> Result<Number> {
    let lane = operand.lanes.tensor()?.get(position(operand, point));
    lane.number().cloned()
}

/// Leaves the value of each node at `point` in `values`.
fn evaluate(
    cx: &mut OpContext<'_>,
    flow: &Dataflow,
    nest: &Nest,
    operands: &[Staged],
    point: &[i64],
    values: &mut Vec<Number>,
) -> Result<()> {
    values.clear();
    for node in &flow.nodes {
        let value = match &node.source {
            Source::Operand(operand) => element(&operands[*operand], point)?,
            Source::Constant(value) => value.number()?.clone(),
            Source::Captured(id) => cx.value(cx.op().module().value(*id))?.number()?.clone(),
            Source::Index(axis) => Number::from_u64(64, nest.index(*axis, point[*axis]) as u64),
            Source::Computed(computation) => {
                let operands = padded(&computation.inputs).map(|input| &values[input]);
                computation.operation.apply(&operands, &mut cx.env)?
            }
        };
        values.push(value);
    }
    Ok(())
}

/// For any other body that accumulates floats: moves what `accumulation` gave at one point, as if
/// the op had the flag `reassoc`.
pub(super) fn perturb_step(
    accumulation: Accumulation,
    value: &Value,
    env: &mut Env,
) -> Result<Value> {
    let Accumulation { op, format } = accumulation;
    let mut perturb = |partial: &Number| float::perturb_partial(op, format, partial, env);
    if let Ok(mut complex) = value.complex() {
        complex.re = perturb(&complex.re);
        complex.im = perturb(&complex.im);
        return Ok(complex.into());
    }
    map_numbers([value], |[partial]| Ok(perturb(partial)))
}
