//! Batch normalization, step by step as the specification decomposes it.

use mliri_kit::shape::{Indices, shape_of, sizes_of};
use mliri_machine::instruction::Primitive;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::BinaryOp::{self, Add, Div, Mul, Sub};
use mliri_semantics::float::{self, FastMath, Format, UnaryOp};

use super::boundary::{axis, define_arithmetic, element};
use super::rules::float_unary;
use crate::tensors::nest::Nest;
use crate::tensors::{Rule, folding, moving};

pub(super) fn register(ops: &mut Ops) {
    define(ops, "stablehlo.batch_norm_inference", |batch, operands| {
        let [operand, scale, offset, mean, variance] = named(operands)?;
        Flow::result(batch.normalize(operand, scale, offset, mean, variance)?)
    });
    define(ops, "stablehlo.batch_norm_training", |batch, operands| {
        let [operand, scale, offset] = named(operands)?;
        let mean = batch.mean(operand)?;
        let centered = batch.apply(Sub, operand, &mean)?;
        let squares = batch.apply(Mul, &centered, &centered)?;
        let variance = batch.mean(&squares)?;
        let output = batch.normalize(operand, scale, offset, &mean, &variance)?;
        Flow::results([output, mean, variance])
    });
    define(ops, "stablehlo.batch_norm_grad", gradients);
}

fn named<const N: usize>(operands: &Values) -> Result<&[Value; N]> {
    operands
        .first_chunk()
        .ok_or_else(|| Stop::invalid(format!("the op needs {N} operands")))
}

fn define(ops: &mut Ops, name: &str, run: fn(&mut Batch<'_, '_>, &Values) -> Step) {
    define_arithmetic(
        ops,
        name,
        Normalization::prepare,
        move |plan, cx, operands| {
            let sizes = sizes_of(operands[0].tensor()?.shape());
            run(
                &mut Batch {
                    cx,
                    plan: *plan,
                    sizes,
                },
                &operands,
            )
        },
    );
}

#[derive(Clone, Copy)]
struct Normalization {
    format: Format,
    epsilon: f64,
    feature_axis: usize,
}

impl Normalization {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let epsilon = op.required("epsilon")?.as_number();
        let epsilon = epsilon.and_then(|epsilon| float::to_f64(Format::F32, epsilon));
        let format = element(op.result_type()?)?.format();
        let (format, epsilon) = format
            .zip(epsilon)
            .ok_or_else(|| Stop::invalid("the op needs floats"))?;
        Ok(Self {
            format,
            epsilon,
            feature_axis: axis(op, "feature_index"),
        })
    }
}

/// Arithmetic on two kinds of tensor: those in the shape of the operand, and those with one element
/// for each feature.
struct Batch<'c, 'p> {
    cx: &'c mut OpContext<'p>,
    plan: Normalization,
    /// Of the operand.
    sizes: Indices,
}

impl Batch<'_, '_> {
    /// If `lhs` has the shape of the operand, `rhs` is broadcast to it.
    fn apply(&mut self, op: BinaryOp, lhs: &Value, rhs: &Value) -> Result<Value> {
        let rule = Rule::float(op, self.plan.format);
        if lhs.tensor()?.shape() == rhs.tensor()?.shape() {
            return rule.of_tensors(self.cx, &[lhs, rhs]);
        }
        let rhs = moving::broadcast(rhs.tensor()?, &[self.plan.feature_axis], &self.sizes)?;
        rule.of_tensors(self.cx, &[lhs, &rhs.into()])
    }

    /// The same for each feature.
    fn constant(&self, value: f64) -> Result<Tensor> {
        let shape = shape_of(&[self.sizes[self.plan.feature_axis]])?;
        Ok(Tensor::splat(
            &shape,
            float::from_f64(self.plan.format, value).into(),
        ))
    }

    fn other_axes(&self) -> Vec<usize> {
        (0..self.sizes.len())
            .filter(|&axis| axis != self.plan.feature_axis)
            .collect()
    }

    /// How many elements each feature has.
    fn count(&self) -> Result<Value> {
        let count: i64 = self
            .other_axes()
            .iter()
            .map(|&axis| self.sizes[axis])
            .product();
        self.constant(count as f64).map(Value::from)
    }

    fn sum(&mut self, terms: &Value) -> Result<Value> {
        let terms = terms.tensor()?;
        let (nest, _) = Nest::reducing(terms.shape(), &self.other_axes());
        let addition = Primitive::Float {
            op: Add,
            format: self.plan.format,
            flags: FastMath::NONE,
        };
        let zeros = self.constant(0.0)?;
        folding::fold(self.cx, &addition.into(), nest, terms, zeros).map(Value::from)
    }

    fn mean(&mut self, terms: &Value) -> Result<Value> {
        let sum = self.sum(terms)?;
        self.apply(Div, &sum, &self.count()?)
    }

    /// `variance + epsilon`, and its square root.
    fn spread(&mut self, variance: &Value) -> Result<[Value; 2]> {
        let raised = self.apply(Add, variance, &self.constant(self.plan.epsilon)?.into())?;
        let deviation =
            float_unary(UnaryOp::Sqrt, self.plan.format).of_tensors(self.cx, &[&raised])?;
        Ok([raised, deviation])
    }

    fn normalize(
        &mut self,
        operand: &Value,
        scale: &Value,
        offset: &Value,
        mean: &Value,
        variance: &Value,
    ) -> Result<Value> {
        let centered = self.apply(Sub, operand, mean)?;
        let [_, deviation] = self.spread(variance)?;
        let normalized = self.apply(Div, &centered, &deviation)?;
        let scaled = self.apply(Mul, &normalized, scale)?;
        self.apply(Add, &scaled, offset)
    }
}

/// With respect to the operand, the scale and the offset.
fn gradients(batch: &mut Batch<'_, '_>, operands: &Values) -> Step {
    let [operand, scale, mean, variance, gradient] = named(operands)?;
    let count = batch.count()?;
    let centered = batch.apply(Sub, operand, mean)?;
    let [raised, deviation] = batch.spread(variance)?;
    let of_offset = batch.sum(gradient)?;

    let normalized = batch.apply(Div, &centered, &deviation)?;
    let weighted = batch.apply(Mul, gradient, &normalized)?;
    let of_scale = batch.sum(&weighted)?;

    let direct = batch.apply(Mul, gradient, &count)?;
    let less_mean = batch.apply(Sub, &direct, &of_offset)?;
    let products = batch.apply(Mul, gradient, &centered)?;
    let covariance = batch.sum(&products)?;
    let projection = batch.apply(Mul, &centered, &covariance)?;
    let through_variance = batch.apply(Div, &projection, &raised)?;
    let total = batch.apply(Sub, &less_mean, &through_variance)?;
    let gain = batch.apply(Div, scale, &deviation)?;
    let gain = batch.apply(Div, &gain, &count)?;
    let of_operand = batch.apply(Mul, &total, &gain)?;
    Flow::results([of_operand, of_scale, of_offset])
}
