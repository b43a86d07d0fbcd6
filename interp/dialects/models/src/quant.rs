//! The `quant` dialect. Its documentation gives the steps of each cast, and leaves their rounding
//! to whoever lowers it.

use mliri_ir::{Granularity, QuantizedType, Type};
use mliri_kit::lanewise::map_numbers;
use mliri_kit::shape::{check_shape, indices_at, show_shape, sizes_of};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Tensor;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, Choice, Chooser, Env, Number};

use crate::numeric::{Float, Integer, Numeric};

pub fn register(ops: &mut Ops) {
    let of_result = |op: OpView<'_>| Cast::prepare(op, op.result_type()?);
    let of_input = |op: OpView<'_>| Cast::prepare(op, op.type_of(op.named("input")?));
    ops.define("quant.qcast", of_result, |cast, cx| {
        let conversion = Conversion::choose(&mut cx.env.chooser);
        cast.run(cx, |lane, affine, env| {
            cast.quantize(lane, affine, conversion, env)
        })
    });
    ops.define("quant.dcast", of_input, |cast, cx| {
        cast.run(cx, |lane, affine, env| cast.dequantize(lane, affine, env))
    });
    ops.define_on("quant.scast", ["input"], |[input], cx| {
        Flow::result(cx.consume(input)?)
    });
}

/// A cast between a quantized type and the type that it expresses.
struct Cast {
    input: Operand,
    quantized: QuantizedType,
    storage: Integer,
    expressed: Float,
}

/// A scale and a zero point, rounded to the expressed type.
#[derive(Clone, Copy)]
struct Affine {
    scale: f64,
    zero_point: f64,
}

/// How one execution of a cast turns floats into integers.
#[derive(Clone, Copy)]
struct Conversion {
    round: fn(f64) -> f64,
    /// The documented steps convert to the storage type before they clamp, and say nothing of a
    /// number that does not fit it. That may saturate, or else be poison.
    saturates: bool,
}

impl Conversion {
    /// The plain choice is to round to the nearest, with ties to even, and to saturate.
    fn choose(chooser: &mut Chooser) -> Self {
        let methods = [
            f64::round_ties_even,
            f64::round,
            f64::trunc,
            f64::floor,
            f64::ceil,
        ];
        let method = chooser.choose(Choice::FixedPointRounding, methods.len() as u64);
        Self {
            round: methods[method as usize],
            saturates: chooser.choose(Choice::FixedPointRounding, 2) == 0,
        }
    }
}

impl Cast {
    fn prepare(op: OpView<'_>, ty: &Type) -> Result<Self> {
        let quantized = ty.lane().as_quantized();
        let quantized = quantized.ok_or_else(|| Stop::invalid("the op needs a quantized type"))?;
        if quantized.expressed.width() > 64 {
            return Err(Stop::unsupported(format!("arithmetic on the type {ty}")));
        }
        Ok(Self {
            input: op.named("input")?,
            quantized: quantized.clone(),
            storage: Numeric::of(ty)?.integer()?,
            expressed: Float::new(quantized.expressed),
        })
    }

    fn run(
        &self,
        cx: &mut OpContext<'_>,
        rule: impl Fn(&Number, Affine, &mut Env) -> Number,
    ) -> Step {
        let input = cx.read(self.input)?;
        if self.quantized.granularity == Granularity::Tensor {
            let affine = self.affine_at(&[], 0)?;
            let cast = |[lane]: [&Number; 1]| Ok(rule(lane, affine, &mut cx.env));
            return Flow::result(map_numbers([&input], cast)?);
        }
        let input = input.tensor()?;
        check_shape(cx.result_type(0), &sizes_of(input.shape()))?;
        if let Granularity::Axis(axis) = self.quantized.granularity
            && input.shape().get(axis) != Some(&self.quantized.scalings.len())
        {
            return Err(unsuited(input.shape()));
        }
        Flow::result(Tensor::from_fn(input.shape(), |position| {
            let affine = self.affine_at(input.shape(), position)?;
            Ok(rule(input.get(position).number()?, affine, &mut cx.env).into())
        })?)
    }

    fn affine_at(&self, shape: &[usize], position: usize) -> Result<Affine> {
        let scaling = self.quantized.scaling_at(&indices_at(shape, position));
        let scaling = scaling.ok_or_else(|| unsuited(shape))?;
        Ok(Affine {
            scale: self.round(scaling.scale()),
            zero_point: self.round(scaling.zero_point as f64),
        })
    }

    fn round(&self, value: f64) -> f64 {
        self.expressed.value(self.expressed.nearest(value))
    }

    /// `value / scale + zero_point`, as an integer within the type's range.
    fn quantize(&self, lane: &Number, affine: Affine, conversion: Conversion, env: &Env) -> Number {
        let width = self.storage.width;
        let Some(bits) = lane.to_u64() else {
            return Number::indeterminate(width, &[lane]);
        };
        let scaled = self.round(self.expressed.value(bits) / affine.scale);
        let stored = (conversion.round)(self.round(scaled + affine.zero_point));
        let fits = !stored.is_nan() && self.storage.holds(stored as i128);
        if !fits && !conversion.saturates {
            return Number::poison(width, env.poison(Cause::FloatToInt));
        }
        let range = &self.quantized.range;
        Number::from_i64(width, (stored as i64).clamp(*range.start(), *range.end()))
    }

    /// `(stored - zero_point) * scale`, where the product may be rounded either way.
    fn dequantize(&self, lane: &Number, affine: Affine, env: &mut Env) -> Number {
        let width = self.expressed.format.width();
        let Some(bits) = lane.to_u64() else {
            return Number::indeterminate(width, &[lane]);
        };
        let stored = self.round(self.storage.read(bits) as f64);
        let exact = self.round(stored - affine.zero_point) * affine.scale;
        let bits = if self.round(exact) == exact {
            self.expressed.nearest(exact)
        } else {
            let error = || self.expressed.ulp(exact);
            self.expressed.write_within(exact, error, &mut env.chooser)
        };
        Number::from_u64(width, bits)
    }
}

fn unsuited(shape: &[usize]) -> Stop {
    let shape = show_shape(shape);
    let message = format!("the scales of the quantized type do not suit the shape {shape}");
    Stop::ub(Ub::Precondition, message)
}
