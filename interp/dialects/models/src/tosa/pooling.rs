//! The maximum or the average of each window of a tensor `[N, H, W, C]`.

use mliri_kit::shape::{Indices, shape_of};
use mliri_machine::OpContext;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value};

use super::arithmetic::Extreme;
use super::convolution::{Quantized, accumulator, window};
use super::dot_product::{DotProduct, Terms};
use super::elementwise::fitting;
use super::operands::{Parameter, ZeroPoint, result_numeric, sizes};
use super::plan::{Plan, define, error_if};
use super::reduction::Fold;
use super::rescale::{Rounding, Scale};
use super::strides::Remainder;
use crate::numeric::{Numeric, map_bits};
use crate::tensors::moving::broadcast_trailing;
use crate::tensors::nest::Nest;
use crate::tensors::windows::{self, Window};

pub(super) fn register(ops: &mut Ops) {
    define(ops, "max_pool2d", max_pool2d);
    define(ops, "max_pool2d_adaptive", max_pool2d);
    define(ops, "avg_pool2d", avg_pool2d);
    define(ops, "avg_pool2d_adaptive", avg_pool2d);
}

struct Pooling {
    kernel: Parameter,
    stride: Parameter,
    pad: Parameter,
    remainder: Remainder,
}

/// The windows of one execution.
struct Pools {
    windows: [Window; 4],
    padded: Value,
    nest: Nest<2>,
    /// Of the result.
    sizes: Indices,
}

impl Pooling {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            kernel: Parameter::named(op, "kernel")?,
            stride: Parameter::named(op, "stride")?,
            pad: Parameter::named(op, "pad")?,
            remainder: Remainder::of(op)?,
        })
    }

    /// `filler` is an element that changes no result.
    fn over(&self, cx: &OpContext<'_>, input: &Value, filler: &Value) -> Result<Pools> {
        let [_, height, width, _] = sizes(input, "the input")?;
        error_if!(height == 0 || width == 0, "the input is empty");
        let kernel = self.kernel.array::<2>(cx)?;
        let strides = self.stride.array::<2>(cx)?;
        let pad = self.pad.array::<4>(cx)?;
        let mut windows = [Window::POINT; 4];
        for (axis, pad) in pad.chunks(2).enumerate() {
            let size = kernel[axis];
            error_if!(size < 1, "the kernel has the size {size}");
            error_if!(
                pad[0].max(pad[1]) >= size,
                "the padding is as wide as the kernel"
            );
            let window = Window {
                size,
                ..window(strides[axis], 1, pad)?
            };
            self.remainder.check_window(window, [height, width][axis])?;
            windows[axis + 1] = window;
        }
        let input = input.tensor()?;
        let sizes = windows::counts(input, &windows);
        shape_of(&sizes)?;
        let padded = windows::padded(input, filler, &windows)?;
        Ok(Pools {
            windows,
            nest: windows::nest(&padded, &windows, &sizes),
            padded: padded.into_owned().into(),
            sizes,
        })
    }
}

impl Pools {
    /// For each result, as an `i64`, how many elements of the input its window has.
    fn counts(&self, input: &Value) -> Result<Value> {
        let input_sizes = sizes::<4>(input, "the input")?;
        let count_along = |axis: usize, index: usize| {
            let window = self.windows[axis];
            let start = index as i64 * window.stride - window.padding.low;
            (start + window.size).min(input_sizes[axis]) - start.max(0)
        };
        let [height, width] = [1, 2].map(|axis| self.sizes[axis] as usize);
        let counts = Tensor::from_fn(&[height, width, 1], |position| {
            let count = count_along(1, position / width) * count_along(2, position % width);
            Ok(Value::index(count))
        })?;
        broadcast_trailing(&counts.into(), &self.sizes)
    }
}

fn max_pool2d(op: OpView<'_>) -> Result<Plan> {
    let input = op.named("input")?;
    let pooling = Pooling::prepare(op)?;
    let fold = Fold::extreme(op, Extreme::Maximum)?;
    Plan::new(move |cx| {
        let pools = pooling.over(cx, &cx.read(input)?, &fold.identity)?;
        fold.run(cx, pools.padded.tensor()?, pools.nest, &pools.sizes)
    })
}

/// The padding counts neither in the sum nor in the divisor.
fn avg_pool2d(op: OpView<'_>) -> Result<Plan> {
    let [input_zero, output_zero] = ZeroPoint::pair(op, ["input_zp", "output_zp"])?;
    let input = Quantized::prepare(op, "input", input_zero)?;
    let pooling = Pooling::prepare(op)?;
    let accumulator = accumulator(op)?;
    let output = result_numeric(op)?;
    Plan::new(move |cx| {
        let mut input = input.read(cx)?;
        let output_zero = output_zero.read(cx, output)?;
        let pools = pooling.over(cx, &input.tensor, &input.zero())?;
        let counts = pools.counts(&input.tensor)?;
        input.tensor = pools.padded;
        let terms = Terms::of_sum(input, &pools.nest, pools.sizes);
        let sums = DotProduct::giving(accumulator).run(cx, &terms)?;
        match accumulator {
            Numeric::Float(accumulator) => {
                let output = output.float()?;
                map_bits(
                    cx,
                    [&sums, &counts],
                    output.format.width(),
                    |[sum, count], chooser| {
                        let average = accumulator.nearest(accumulator.value(sum) / count as f64);
                        Ok(output.write(accumulator.value(average), chooser))
                    },
                )
            }
            Numeric::Integer(accumulator) => {
                let output = output.integer()?;
                map_bits(cx, [&sums, &counts], output.width, |[sum, count], _| {
                    let scale = Scale::reciprocal(count as i64);
                    let average = scale.apply_32(accumulator.read(sum), Rounding::Single)?;
                    Ok(
                        output.saturate(fitting(
                            average + output_zero,
                            accumulator,
                            "the average",
                        )?),
                    )
                })
            }
        }
    })
}
