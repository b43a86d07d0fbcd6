//! Sums of products, as which the specification states its matrix products, convolutions, sums and
//! averages.

use mliri_kit::lanewise::map_numbers;
use mliri_kit::shape::{Indices, shape_of};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Lane, Tensor, Value, with_lane_type};
use mliri_machine::{OpContext, meter};
use mliri_semantics::float::Format;
use mliri_semantics::{Number, Signedness};

use super::elementwise::fitting;
use crate::numeric::{Float, Integer, Numeric, map_bits};
use crate::tensors::Element;
use crate::tensors::moving::broadcast_trailing;
use crate::tensors::nest::Nest;
use crate::tensors::products::sum_products;

/// The magnitude that stands for an infinity. Its square is finite.
const HUGE: f64 = 1e150;

/// A tensor that takes part in a dot product.
pub(super) struct Factor {
    pub tensor: Value,
    pub numeric: Numeric,
    /// What is subtracted from each integer first.
    pub zero_point: i128,
}

impl Factor {
    pub fn new(tensor: Value, numeric: Numeric) -> Self {
        Self {
            tensor,
            numeric,
            zero_point: 0,
        }
    }

    /// The element that counts as zero, with which the tensor may be padded.
    pub fn zero(&self) -> Value {
        let bits = Integer::signed(self.numeric.width()).wrap(self.zero_point);
        self.numeric.element(bits)
    }
}

/// At each point of the nest, one sum takes the product of an element of each factor.
pub(super) struct Terms {
    pub factors: [Factor; 2],
    pub nest: Nest<3>,
    /// Of the result.
    pub sizes: Indices,
    /// It is added to the finished sums, along their last dimension.
    pub bias: Option<Factor>,
    /// Some of the first factors are padding, whose products an implementation may leave out.
    pub is_padded: bool,
}

impl Terms {
    /// The terms of a plain sum, which is a dot product with ones.
    pub fn of_sum(terms: Factor, nest: &Nest<2>, sizes: Indices) -> Self {
        let numeric = terms.numeric;
        let one = numeric.element(match numeric {
            Numeric::Integer(_) => 1,
            Numeric::Float(float) => float.nearest(1.0),
        });
        let mut products = Nest::default();
        for (axis, &extent) in nest.extents.iter().enumerate() {
            let [term, sum] = nest.places.each_ref().map(|place| place.strides[axis]);
            products.push(extent, [term, 0, sum]);
        }
        Self {
            factors: [terms, Factor::new(Tensor::splat(&[], one).into(), numeric)],
            nest: products,
            sizes,
            bias: None,
            is_padded: false,
        }
    }

    /// How many terms each sum has.
    fn length(&self) -> usize {
        self.nest.split().1.count()
    }

    fn zeros(&self, element: Element) -> Result<Tensor> {
        Ok(Tensor::splat(&shape_of(&self.sizes)?, element.zero()))
    }

    /// The sums with these stand-ins for the factors.
    fn sum(&self, cx: &mut OpContext<'_>, element: Element, factors: &[Value; 2]) -> Result<Value> {
        let factors = [factors[0].tensor()?, factors[1].tensor()?];
        sum_products(
            cx,
            element,
            self.nest.clone(),
            factors,
            self.zeros(element)?,
        )
        .map(Value::from)
    }
}

#[derive(Clone, Copy)]
pub(super) struct DotProduct {
    pub accumulator: Numeric,
    pub output: Numeric,
    /// Whether the error of a sum is relative to its own inputs. Otherwise it is relative to the
    /// greatest of all inputs, as that of a transform such as Winograd's is.
    pub has_local_bound: bool,
}

impl DotProduct {
    /// One that sums in the type of its result.
    pub fn giving(output: Numeric) -> Self {
        Self {
            accumulator: output,
            output,
            has_local_bound: true,
        }
    }

    pub fn run(self, cx: &mut OpContext<'_>, terms: &Terms) -> Result<Value> {
        match (self.accumulator, self.output) {
            (Numeric::Integer(accumulator), Numeric::Integer(output)) => {
                let sums = sum_integers(cx, terms, accumulator)?;
                add_integer_bias(cx, terms, &sums, accumulator, output)
            }
            (Numeric::Float(accumulator), Numeric::Float(output)) => {
                let sums = sum_floats(cx, terms, accumulator, output)?;
                if cx.env.chooser.seed() == 0 {
                    return Ok(sums);
                }
                let magnitudes = self.magnitudes(cx, terms)?;
                let accuracy = Accuracy {
                    accumulator,
                    output,
                    length: terms.length(),
                    has_bias: terms.bias.is_some(),
                };
                accuracy.vary(cx, &sums, &magnitudes)
            }
            _ => Err(Stop::invalid("the op mixes integers and floats")),
        }
    }

    /// The same sums of the magnitudes of the terms, in `f64`.
    fn magnitudes(self, cx: &mut OpContext<'_>, terms: &Terms) -> Result<Value> {
        let [input, weight] = &terms.factors;
        let mut input = magnitudes_of(cx, input)?;
        if !self.has_local_bound {
            let lanes = input.tensor()?;
            let greatest = defined_bits(lanes).map(f64::from_bits).fold(0.0, f64::max);
            input = Tensor::splat(lanes.shape(), Number::from_f64(greatest).into()).into();
        }
        let mut weight = magnitudes_of(cx, weight)?;
        if terms.is_padded {
            // So a NaN weight need not make the sum a NaN.
            weight = map_bits(cx, [&weight], 64, |[bits], _| {
                Ok(f64::from_bits(bits).min(HUGE).to_bits())
            })?;
        }
        let factors = [input, weight];
        // How these sums round does not matter, so they take no part in the run's choices.
        let chooser = std::mem::take(&mut cx.env.chooser);
        let sums = terms.sum(cx, Element::Float(Format::F64), &factors);
        cx.env.chooser = chooser;
        let Some(bias) = &terms.bias else {
            return sums;
        };
        let bias = broadcast_trailing(&magnitudes_of(cx, bias)?, &terms.sizes)?;
        map_bits(cx, [&sums?, &bias], 64, |[sum, bias], _| {
            Ok((f64::from_bits(sum) + f64::from_bits(bias)).to_bits())
        })
    }
}

/// The bits of those lanes that are defined.
pub(super) fn defined_bits(tensor: &Tensor) -> Box<dyn Iterator<Item = u64> + '_> {
    let packed = tensor
        .packed_width()
        .and_then(|width| with_lane_type!(width, L => Some(widened(tensor.packed::<L>()?))));
    packed.unwrap_or_else(|| {
        Box::new(
            tensor
                .iter()
                .filter_map(|lane| lane.number().ok()?.to_u64()),
        )
    })
}

fn widened<L: Lane>(lanes: &[L]) -> Box<dyn Iterator<Item = u64> + '_> {
    Box::new(lanes.iter().map(|&lane| lane.into()))
}

/// In `f64`. A subnormal counts as the least normal number, since it may be flushed. An infinity
/// counts as [`HUGE`], so that only a NaN makes a NaN.
pub(super) fn magnitudes_of(cx: &mut OpContext<'_>, factor: &Factor) -> Result<Value> {
    let float = factor.numeric.float()?;
    map_bits(cx, [&factor.tensor], 64, |[bits], _| {
        let magnitude = float.value(bits).abs();
        Ok(magnitude.clamp(float.least_normal, HUGE).to_bits())
    })
}

/// Each partial sum must fit the accumulator.
fn sum_integers(cx: &mut OpContext<'_>, terms: &Terms, accumulator: Integer) -> Result<Value> {
    let mut greatest_sum = terms.length() as f64;
    let mut factors = [Value::bool(false), Value::bool(false)];
    for (shifted, factor) in factors.iter_mut().zip(&terms.factors) {
        let integer = factor.numeric.integer()?;
        let value_of = |bits| integer.read(bits) - factor.zero_point;
        let magnitudes = defined_bits(factor.tensor.tensor()?).map(|bits| value_of(bits).abs());
        greatest_sum *= magnitudes.max().unwrap_or(0) as f64;
        *shifted = map_bits(cx, [&factor.tensor], accumulator.width, |[bits], _| {
            Ok(accumulator.wrap(fitting(value_of(bits), accumulator, "a term")?))
        })?;
    }
    let element = Element::Int(accumulator.width, Signedness::Signed);
    if greatest_sum < accumulator.max() as f64 {
        return terms.sum(cx, element, &factors);
    }
    let mut sums = terms.zeros(element)?;
    let [lhs, rhs] = [factors[0].tensor()?, factors[1].tensor()?];
    for (turn, positions) in terms.nest.points().enumerate() {
        meter::tick(turn)?;
        let [left, right, sum] = positions.map(|position| position as usize);
        let lanes = [lhs.get(left), rhs.get(right), sums.get(sum)];
        let next = map_numbers(lanes.each_ref(), |lanes| add_product(lanes, accumulator))?;
        sums.set(sum, next)?;
    }
    Ok(sums.into())
}

/// The product wraps, and the sum must fit.
fn add_product(lanes: [&Number; 3], accumulator: Integer) -> Result<Number> {
    let [Some(lhs), Some(rhs), Some(sum)] = lanes.map(Number::to_u64) else {
        return Ok(Number::indeterminate(accumulator.width, &lanes));
    };
    let sum = accumulator.read(sum) + accumulator.read(lhs.wrapping_mul(rhs));
    let sum = fitting(sum, accumulator, "each partial sum")?;
    Ok(Number::from_u64(accumulator.width, accumulator.wrap(sum)))
}

fn add_integer_bias(
    cx: &mut OpContext<'_>,
    terms: &Terms,
    sums: &Value,
    accumulator: Integer,
    output: Integer,
) -> Result<Value> {
    let narrowed = |sum| output.wrap(accumulator.read(sum));
    let Some(bias) = &terms.bias else {
        return map_bits(cx, [sums], output.width, |[sum], _| Ok(narrowed(sum)));
    };
    let integer = bias.numeric.integer()?;
    let bias = broadcast_trailing(&bias.tensor, &terms.sizes)?;
    map_bits(cx, [sums, &bias], output.width, |[sum, bias], _| {
        let total = output.read(narrowed(sum)) + integer.read(bias);
        Ok(output.wrap(fitting(total, output, "the sum with the bias")?))
    })
}

/// The nearest floats of another type.
pub(super) fn convert(
    cx: &mut OpContext<'_>,
    tensor: &Value,
    from: Float,
    to: Float,
) -> Result<Value> {
    if from == to {
        return Ok(tensor.clone());
    }
    map_bits(cx, [tensor], to.format.width(), |[bits], _| {
        Ok(to.nearest(from.value(bits)))
    })
}

fn sum_floats(
    cx: &mut OpContext<'_>,
    terms: &Terms,
    accumulator: Float,
    output: Float,
) -> Result<Value> {
    let mut widen =
        |factor: &Factor| convert(cx, &factor.tensor, factor.numeric.float()?, accumulator);
    let factors = [widen(&terms.factors[0])?, widen(&terms.factors[1])?];
    let sums = terms.sum(cx, Element::Float(accumulator.format), &factors)?;
    let sums = convert(cx, &sums, accumulator, output)?;
    let Some(bias) = &terms.bias else {
        return Ok(sums);
    };
    let float = bias.numeric.float()?;
    let bias = broadcast_trailing(&bias.tensor, &terms.sizes)?;
    map_bits(
        cx,
        [&sums, &bias],
        output.format.width(),
        |[sum, bias], _| Ok(output.nearest(output.value(sum) + float.value(bias))),
    )
}

/// The specification's "dot product accuracy requirements".
#[derive(Clone, Copy)]
pub(super) struct Accuracy {
    pub accumulator: Float,
    pub output: Float,
    /// How many terms each sum has.
    pub length: usize,
    pub has_bias: bool,
}

impl Accuracy {
    /// The root mean square of the errors that an op is allowed, as a part of the magnitudes of
    /// the sums.
    ///
    /// One sum alone may be off by more, by a unit for each term. But `diff` allows a multiple of
    /// what it has seen, and of that much the sums of `f16` would keep no digit.
    fn relative_error(self) -> f64 {
        const VARIANCE_OF_A_ROUNDING: f64 = 1.6;
        let spared = (self.output.epsilon() / self.accumulator.epsilon()).sqrt();
        let roundings = (self.length as f64 / spared).ceil() + f64::from(u8::from(self.has_bias));
        (VARIANCE_OF_A_ROUNDING * roundings).sqrt() * self.output.epsilon() / 2.0
    }

    /// Lets the chooser move each sum. One that might overflow may be anything.
    pub fn vary(self, cx: &mut OpContext<'_>, sums: &Value, magnitudes: &Value) -> Result<Value> {
        let output = self.output;
        let width = output.format.width();
        let relative_error = self.relative_error();
        map_numbers([sums, magnitudes], |[sum, magnitude]| {
            let (Some(bits), Some(magnitude)) = (sum.to_u64(), magnitude.to_u64()) else {
                return Ok(sum.clone());
            };
            let magnitude = f64::from_bits(magnitude);
            let error = (magnitude * relative_error).max(output.least_normal);
            let overflows =
                |float: Float| !float.value(float.nearest(magnitude + error)).is_finite();
            let value = output.value(bits);
            let has_nan_term = value.is_nan() && magnitude.is_nan();
            if !has_nan_term && (overflows(output) || overflows(self.accumulator)) {
                return Ok(Number::undef(width));
            }
            let bits = output.write_within(value, || error, &mut cx.env.chooser);
            Ok(Number::from_u64(width, bits))
        })
    }
}
