//! Resizing the images of a tensor `[N, H, W, C]`.

use mliri_kit::shape::shape_of;
use mliri_machine::OpContext;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};
use mliri_semantics::{Chooser, Number};

use super::dot_product::defined_bits;
use super::operands::{Parameter, is_case, result_numeric, sizes};
use super::plan::{Plan, define, error_if};
use super::strides::Remainder;
use crate::numeric::{Float, Numeric};

/// An image has fewer pixels than this along each side.
const SIZE_LIMIT: i64 = 16384;
const MAX_NUMERATOR: i64 = 2048;
/// An image shrinks by less than this factor.
const SHRINK_LIMIT: i64 = 16;

pub(super) fn register(ops: &mut Ops) {
    define(ops, "resize", |op| {
        let resize = Resize::prepare(op)?;
        Plan::new(move |cx| resize.run(cx))
    });
}

/// Where one row or column of the output lies in the input.
#[derive(Clone, Copy)]
struct Sample {
    /// The rows or columns of the input on either side.
    neighbours: [usize; 2],
    /// How near it is to each of those. The two add up to the numerator of the scale.
    weights: [i64; 2],
}

/// The samples along one side, which grows by `numerator / denominator`. `offset` and `border` move
/// its two ends, in parts of which `numerator` make a pixel of the input.
fn samples(
    size: i64,
    scale: [i64; 2],
    [offset, border]: [i64; 2],
    remainder: Remainder,
) -> Result<Vec<Sample>> {
    let [numerator, denominator] = scale;
    error_if!(
        !(1..=MAX_NUMERATOR).contains(&numerator)
            || !(1..SHRINK_LIMIT * numerator).contains(&denominator),
        "the scale {numerator}/{denominator} is out of range"
    );
    error_if!(
        !(-numerator..SHRINK_LIMIT * numerator).contains(&offset),
        "the offset {offset} is out of range"
    );
    error_if!(
        !(-SHRINK_LIMIT * numerator..numerator).contains(&border),
        "the border {border} is out of range"
    );
    let sizes = 1..SIZE_LIMIT;
    error_if!(!sizes.contains(&size), "the input has the size {size}");
    let distance = (size - 1) * numerator - offset + border;
    remainder.check(distance, denominator)?;
    let count = distance.div_euclid(denominator) + 1;
    error_if!(!sizes.contains(&count), "the output has the size {count}");
    let sample = |index: i64| {
        let place = index * denominator + offset;
        let before = place.div_euclid(numerator);
        let past = place.rem_euclid(numerator);
        Sample {
            neighbours: [before, before + 1].map(|index| index.clamp(0, size - 1) as usize),
            weights: [numerator - past, past],
        }
    };
    Ok((0..count).map(sample).collect())
}

struct Resize {
    input: Operand,
    from: Numeric,
    to: Numeric,
    scale: Parameter,
    offset: Parameter,
    border: Parameter,
    remainder: Remainder,
    is_bilinear: bool,
}

impl Resize {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let input = op.named("input")?;
        let [scale, offset, border] = Parameter::group(op, ["scale", "offset", "border"])?;
        Ok(Self {
            input,
            from: Numeric::of(op.type_of(input))?,
            to: result_numeric(op)?,
            scale,
            offset,
            border,
            remainder: Remainder::of(op)?,
            is_bilinear: is_case(op, "mode", "BILINEAR"),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Result<Tensor> {
        let input = cx.read(self.input)?;
        let [batch, height, width, channels] = sizes(&input, "the input")?;
        let [y_numerator, y_denominator, x_numerator, x_denominator] = self.scale.array(cx)?;
        let [y_offset, x_offset] = self.offset.array(cx)?;
        let [y_border, x_border] = self.border.array(cx)?;
        let rows = samples(
            height,
            [y_numerator, y_denominator],
            [y_offset, y_border],
            self.remainder,
        )?;
        let columns = samples(
            width,
            [x_numerator, x_denominator],
            [x_offset, x_border],
            self.remainder,
        )?;
        let shape = shape_of(&[batch, rows.len() as i64, columns.len() as i64, channels])?;
        let [height, width, channels] = [height, width, channels].map(|size| size as usize);
        let input = input.tensor()?;
        let error = match self.from {
            Numeric::Float(float) if self.is_bilinear => bilinear_error(input, float),
            _ => 0.0,
        };
        Tensor::from_fn(&shape, |position| {
            let pixel = position / channels;
            let column = columns[pixel % columns.len()];
            let row = rows[pixel / columns.len() % rows.len()];
            let image = pixel / columns.len() / rows.len();
            let at = |y: usize, x: usize| {
                let pixel = (image * height + row.neighbours[y]) * width + column.neighbours[x];
                input.get(pixel * channels + position % channels)
            };
            if !self.is_bilinear {
                return self.widen(at(self.nearer(row), self.nearer(column)));
            }
            let corners = [(0, 0), (0, 1), (1, 0), (1, 1)];
            let corners = corners.map(|(y, x)| (at(y, x), row.weights[y] * column.weights[x]));
            self.interpolate(&corners, error, &mut cx.env.chooser)
        })
    }

    /// Which neighbour is the nearer. Floats tell by a fraction of their own type.
    fn nearer(&self, sample: Sample) -> usize {
        let [to_first, to_second] = sample.weights;
        let Numeric::Float(float) = self.from else {
            return usize::from(to_second >= to_first);
        };
        let round = |value: f64| float.value(float.nearest(value));
        let fraction = round(to_second as f64) / round((to_first + to_second) as f64);
        usize::from(round(fraction) >= 0.5)
    }

    fn widen(&self, lane: Value) -> Result<Value> {
        match (self.from, self.to, lane.number()?.to_u64()) {
            (Numeric::Integer(from), Numeric::Integer(to), Some(bits)) => {
                Ok(self.to.element(to.wrap(from.read(bits))))
            }
            _ => Ok(lane),
        }
    }

    /// Integers are not divided by the sum of the weights: a `rescale` that follows does that.
    fn interpolate(
        &self,
        corners: &[(Value, i64)],
        error: f64,
        chooser: &mut Chooser,
    ) -> Result<Value> {
        let total_weight: i64 = corners.iter().map(|(_, weight)| weight).sum();
        let mut integer_sum = 0;
        let mut float_sum = -0.0;
        for (lane, weight) in corners {
            let Some(bits) = lane.number()?.to_u64() else {
                return Ok(Number::indeterminate(self.to.width(), &[lane.number()?]).into());
            };
            match self.from {
                Numeric::Integer(from) => integer_sum += from.read(bits) * i128::from(*weight),
                Numeric::Float(from) => {
                    float_sum += from.value(bits) * (*weight as f64 / total_weight as f64);
                }
            }
        }
        Ok(match self.from {
            Numeric::Integer(_) => self.to.element(self.to.integer()?.wrap(integer_sum)),
            // With an infinity or a NaN among the inputs, the error has no bound.
            Numeric::Float(_) if !error.is_finite() && chooser.seed() != 0 => {
                Number::undef(self.to.width()).into()
            }
            Numeric::Float(_) => {
                let bits = self.to.float()?.write_within(float_sum, || error, chooser);
                self.to.element(bits)
            }
        })
    }
}

/// How far an interpolated float may be off, which depends on the greatest of all inputs.
fn bilinear_error(input: &Tensor, float: Float) -> f64 {
    let magnitudes = defined_bits(input).map(|bits| float.value(bits).abs());
    let greatest = magnitudes.max_by(f64::total_cmp).unwrap_or(0.0);
    let in_units = 20.0 * float.epsilon() * greatest.max(float.least_normal);
    if greatest.is_nan() {
        return greatest;
    }
    in_units.max(0.006 * greatest)
}
