//! Reductions along one axis.

use mliri_kit::shape::{Indices, shape_of, sizes_of};
use mliri_machine::instruction::{Operation, Primitive};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{OpContext, meter};
use mliri_semantics::Number;
use mliri_semantics::float::{self, FastMath, Format};
use mliri_semantics::int::{self, Flags};

use super::arithmetic::{Extreme, NanMode, with_free_zero};
use super::dot_product::{DotProduct, Factor, Terms, defined_bits};
use super::elementwise::{Elementwise, fitting};
use super::operands::{Axis, result_numeric};
use super::plan::{Plan, define};
use crate::numeric::{Float, Integer, Numeric, map_bits};
use crate::tensors::folding;
use crate::tensors::nest::Nest;

pub(super) fn register(ops: &mut Ops) {
    define(ops, "reduce_all", |op| {
        reduce(op, Fold::of_integers(Integer::BOOL, int::BinaryOp::And, 1))
    });
    define(ops, "reduce_any", |op| {
        reduce(op, Fold::of_integers(Integer::BOOL, int::BinaryOp::Or, 0))
    });
    define(ops, "reduce_max", |op| {
        reduce(op, Fold::extreme(op, Extreme::Maximum)?)
    });
    define(ops, "reduce_min", |op| {
        reduce(op, Fold::extreme(op, Extreme::Minimum)?)
    });
    define(ops, "reduce_product", |op| reduce(op, Fold::product(op)?));
    define(ops, "reduce_prod", |op| reduce(op, Fold::product(op)?));
    define(ops, "reduce_sum", reduce_sum);
    define(ops, "argmax", |op| index_of(op, Extreme::Maximum));
    define(ops, "argmin", |op| index_of(op, Extreme::Minimum));
}

/// A reduction that takes its terms one by one.
pub(super) struct Fold {
    operation: Operation,
    pub identity: Value,
    /// The type of the terms, if the reduction picks one of them by comparing floats.
    compared: Option<Float>,
}

impl Fold {
    fn of_integers(integer: Integer, op: int::BinaryOp, identity: i128) -> Self {
        let width = integer.width;
        let flags = Flags::NONE;
        Self {
            operation: Primitive::Int { op, width, flags }.into(),
            identity: Number::from_u64(width, integer.wrap(identity)).into(),
            compared: None,
        }
    }

    fn of_floats(format: Format, op: float::BinaryOp, identity: Number) -> Self {
        let flags = FastMath::NONE;
        Self {
            operation: Primitive::Float { op, format, flags }.into(),
            identity: identity.into(),
            compared: None,
        }
    }

    fn product(op: OpView<'_>) -> Result<Self> {
        Ok(match result_numeric(op)? {
            Numeric::Integer(integer) => Self::of_integers(integer, int::BinaryOp::Mul, 1),
            Numeric::Float(Float { format, .. }) => {
                Self::of_floats(format, float::BinaryOp::Mul, float::from_f64(format, 1.0))
            }
        })
    }

    pub fn extreme(op: OpView<'_>, extreme: Extreme) -> Result<Self> {
        use float::BinaryOp::{Maximum, MaximumNum, Minimum, MinimumNum};
        use int::BinaryOp::{SMax, SMin, UMax, UMin};
        let ty = match Elementwise::<1>::prepare_uniform(op)?.input {
            Numeric::Float(ty) => ty,
            Numeric::Integer(ty) => {
                return Ok(match (extreme, ty.is_signed) {
                    (Extreme::Maximum, true) => Self::of_integers(ty, SMax, ty.min()),
                    (Extreme::Maximum, false) => Self::of_integers(ty, UMax, ty.min()),
                    (Extreme::Minimum, true) => Self::of_integers(ty, SMin, ty.max()),
                    (Extreme::Minimum, false) => Self::of_integers(ty, UMin, ty.max()),
                });
            }
        };
        let (operation, identity) = match (extreme, NanMode::of(op)) {
            (Extreme::Maximum, NanMode::Propagate) => (Maximum, -ty.greatest()),
            (Extreme::Minimum, NanMode::Propagate) => (Minimum, ty.greatest()),
            (Extreme::Maximum, NanMode::Ignore) => (MaximumNum, f64::NAN),
            (Extreme::Minimum, NanMode::Ignore) => (MinimumNum, f64::NAN),
        };
        Ok(Self {
            compared: Some(ty),
            ..Self::of_floats(ty.format, operation, float::from_f64(ty.format, identity))
        })
    }

    pub fn run(
        &self,
        cx: &mut OpContext<'_>,
        terms: &Tensor,
        nest: Nest<2>,
        sizes: &[i64],
    ) -> Result<Value> {
        let initial = Tensor::splat(&shape_of(sizes)?, self.identity.clone());
        let results = folding::fold(cx, &self.operation, nest, terms, initial)?.into();
        let Some(ty) = self.compared.filter(|_| !cx.takes_plain_choices()) else {
            return Ok(results);
        };
        let has = |zero: f64| defined_bits(terms).any(|bits| bits == ty.nearest(zero));
        let has_both_zeros = has(0.0) && has(-0.0);
        map_bits(cx, [&results], ty.format.width(), |[bits], chooser| {
            let mut value = ty.value(bits);
            if has_both_zeros {
                value = with_free_zero(value, [0.0, -0.0], chooser);
            }
            Ok(ty.write(value, chooser))
        })
    }
}

/// The nest that reduces an axis, and the sizes of a result that keeps it with the size 1.
fn along(input: &Value, axis: Axis) -> Result<(Nest<2>, Indices)> {
    let axis = axis.of(input)?;
    let (nest, mut sizes) = Nest::reducing(input.tensor()?.shape(), &[axis]);
    sizes.insert(axis, 1);
    Ok((nest, sizes))
}

fn reduce(op: OpView<'_>, fold: Fold) -> Result<Plan> {
    if Elementwise::<1>::prepare_uniform(op)?.input.width() != fold.identity.number()?.width() {
        return Err(Stop::invalid("the op needs elements of type i1"));
    }
    let input = op.named("input")?;
    let axis = Axis::prepare(op)?;
    Plan::new(move |cx| {
        let input = cx.read(input)?;
        let (nest, sizes) = along(&input, axis)?;
        fold.run(cx, input.tensor()?, nest, &sizes)
    })
}

fn reduce_sum(op: OpView<'_>) -> Result<Plan> {
    let numeric = Elementwise::<1>::prepare_uniform(op)?.input;
    let input = op.named("input")?;
    let axis = Axis::prepare(op)?;
    let mut sum = DotProduct::giving(numeric);
    if numeric == Numeric::Float(Float::new(Format::BF16)) {
        sum.accumulator = Numeric::Float(Float::new(Format::F32));
    }
    Plan::new(move |cx| {
        let input = cx.read(input)?;
        let (nest, sizes) = along(&input, axis)?;
        sum.run(
            cx,
            &Terms::of_sum(Factor::new(input, numeric), &nest, sizes),
        )
    })
}

/// The first index at which the extreme lies. A NaN that is propagated is beyond all numbers, and
/// one that is ignored is short of them.
fn index_of(op: OpView<'_>, extreme: Extreme) -> Result<Plan> {
    let input = op.named("input")?;
    let numeric = Numeric::of(op.type_of(input))?;
    let output = result_numeric(op)?.integer()?;
    let axis = Axis::prepare(op)?;
    let mode = NanMode::of(op);
    let is_better = move |bits: [u64; 2]| match numeric {
        Numeric::Integer(ty) => extreme.prefers(ty.read(bits[0]), ty.read(bits[1])),
        Numeric::Float(ty) => {
            let [candidate, best] = bits.map(|bits| ty.value(bits));
            match (candidate.is_nan(), best.is_nan()) {
                (true, false) => mode == NanMode::Propagate,
                (false, true) => mode == NanMode::Ignore,
                _ => extreme.prefers(candidate, best),
            }
        }
    };
    Plan::new(move |cx| {
        let input = cx.read(input)?;
        let axis = axis.of(&input)?;
        let input = input.tensor()?;
        let mut sizes = sizes_of(input.shape());
        let length = sizes.remove(axis) as usize;
        let stride: usize = input.shape()[axis + 1..].iter().product();
        meter::spend(input.len())?;
        Tensor::from_fn(&shape_of(&sizes)?, |position| {
            let first = position / stride * stride * length + position % stride;
            let mut best = None;
            for index in 0..length {
                let lane = input.get(first + index * stride);
                let Some(bits) = lane.number()?.to_u64() else {
                    return Ok(Number::indeterminate(output.width, &[lane.number()?]).into());
                };
                if best.is_none_or(|(_, best)| is_better([bits, best])) {
                    best = Some((index, bits));
                }
            }
            let index = best.map_or(0, |(index, _)| index as i128);
            let index = fitting(index, output, "the index")?;
            Ok(Value::int(output.width, index as i64))
        })
    })
}
