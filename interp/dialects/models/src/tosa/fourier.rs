//! Fourier transforms of the images of a tensor `[N, H, W]`.

use mliri_kit::shape::sizes_of;
use mliri_machine::OpContext;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value, Values};
use mliri_semantics::Number;

use super::dot_product::Accuracy;
use super::operands::{common_numeric, flag, sizes};
use super::plan::{Plan, define, error_if};
use crate::numeric::Float;
use crate::tensors::fourier::{Direction, Pair, transform};
use crate::tensors::moving::broadcast_trailing;

pub(super) fn register(ops: &mut Ops) {
    define(ops, "fft2d", prepare);
    define(ops, "rfft2d", prepare);
}

fn prepare(op: OpView<'_>) -> Result<Plan> {
    let parts: Vec<_> = op.all_operands().iter().collect();
    let fourier = Fourier {
        float: common_numeric(op, &parts)?.float()?,
        direction: if flag(op, "inverse") {
            Direction::Inverse
        } else {
            Direction::Forward
        },
    };
    Plan::of_several(move |cx| {
        let parts: Values = parts
            .iter()
            .map(|&part| cx.read(part))
            .collect::<Result<_>>()?;
        fourier.run(cx, &parts)
    })
}

struct Fourier {
    float: Float,
    direction: Direction,
}

impl Fourier {
    /// `parts` has the real parts, and the imaginary ones unless the input is real. The transform
    /// of a real input is symmetric, so half of it is left out.
    fn run(&self, cx: &mut OpContext<'_>, parts: &[Value]) -> Result<Values> {
        let input_sizes = sizes::<3>(&parts[0], "the input")?;
        let [batch, height, width] = input_sizes.map(|size| size as usize);
        error_if!(
            !height.is_power_of_two() || !width.is_power_of_two(),
            "the sizes {height} and {width} must be powers of two"
        );
        let kept_width = if parts.len() == 1 {
            width / 2 + 1
        } else {
            width
        };
        let shape = [batch, height, kept_width];
        for part in parts {
            error_if!(
                sizes(part, "the input")? != input_sizes,
                "the real and the imaginary parts differ in shape"
            );
            if let Some(lane) = part.tensor()?.iter().find(|lane| !lane.is_defined()) {
                let lane = Number::indeterminate(self.float.format.width(), &[lane.number()?]);
                let result = Value::from(Tensor::splat(&shape, lane.into()));
                return Ok([result.clone(), result].into());
            }
        }
        let mut lanes = self.read(parts)?;
        let magnitudes = self.magnitudes(&lanes, [batch, height * width])?;
        for axis in [2, 1] {
            transform(&mut lanes, &[batch, height, width], axis, self.direction)?;
        }
        let accuracy = Accuracy {
            accumulator: self.float,
            output: self.float,
            length: parts.len() * height * width,
            has_bias: false,
        };
        let magnitudes = broadcast_trailing(&magnitudes, &sizes_of(&shape))?;
        let result = |part: usize| {
            let exact = Tensor::from_fn(&shape, |position| {
                let lane = lanes[position / kept_width * width + position % kept_width];
                let bits = self.float.nearest(lane[part]);
                Ok(Number::from_u64(self.float.format.width(), bits).into())
            })?;
            accuracy.vary(cx, &exact.into(), &magnitudes)
        };
        [0, 1].into_iter().map(result).collect()
    }

    fn read(&self, parts: &[Value]) -> Result<Vec<Pair>> {
        let mut lanes = vec![[0.0; 2]; parts[0].tensor()?.spread_out()?.len()];
        for (index, part) in parts.iter().enumerate() {
            for (pair, lane) in lanes.iter_mut().zip(part.tensor()?.iter()) {
                pair[index] = self.float.value(lane.to_u64("the input")?);
            }
        }
        Ok(lanes)
    }

    /// For each image, the sum of the magnitudes of its parts, in the shape `[N, 1, 1]`.
    fn magnitudes(&self, lanes: &[Pair], [batch, size]: [usize; 2]) -> Result<Value> {
        let magnitudes = Tensor::from_fn(&[batch, 1, 1], |image| {
            let parts = lanes[image * size..][..size].iter().flatten();
            Ok(Number::from_f64(parts.map(|part| part.abs()).sum()).into())
        })?;
        Ok(magnitudes.into())
    }
}
