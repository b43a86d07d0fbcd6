//! Convolutions and matrix products.

use mliri_ir::Attr;
use mliri_kit::shape::{Indices, shape_of, sizes_of};
use mliri_machine::OpContext;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use smallvec::smallvec;

use super::dot_product::{DotProduct, Factor, Terms};
use super::operands::{Parameter, ZeroPoint, flag, result_numeric, sizes};
use super::plan::{Plan, define, error_if};
use super::strides::Remainder;
use crate::numeric::Numeric;
use crate::tensors::convolution::{Convolution, Layout};
use crate::tensors::moving::{self, Padding};
use crate::tensors::nest::Nest;
use crate::tensors::windows::Window;

pub(super) fn register(ops: &mut Ops) {
    define(ops, "conv2d", conv::<2>);
    define(ops, "conv3d", conv::<3>);
    define(ops, "depthwise_conv2d", depthwise_conv2d);
    define(ops, "transpose_conv2d", transpose_conv2d);
    define(ops, "fully_connected", |op| {
        let filter = Filter::prepare(op)?;
        Plan::new(move |cx| {
            let terms = convolve(filter.read(cx)?, Vec::new(), 1)?;
            filter.product.run(cx, &terms)
        })
    });
    define(ops, "matmul", |op| matmul(op, Rhs::Plain));
    define(ops, "matmul_t", |op| matmul(op, Rhs::Transposed));
}

/// An operand that has a zero point.
pub(super) struct Quantized {
    operand: Operand,
    pub numeric: Numeric,
    zero_point: ZeroPoint,
}

impl Quantized {
    pub fn prepare(op: OpView<'_>, name: &str, zero_point: ZeroPoint) -> Result<Self> {
        let operand = op.named(name)?;
        Ok(Self {
            operand,
            numeric: Numeric::of(op.type_of(operand))?,
            zero_point,
        })
    }

    pub fn read(&self, cx: &OpContext<'_>) -> Result<Factor> {
        Ok(Factor {
            tensor: cx.read(self.operand)?,
            numeric: self.numeric,
            zero_point: self.zero_point.read(cx, self.numeric)?,
        })
    }
}

/// The attribute `acc_type`, or before there was one, the type of the result.
pub(super) fn accumulator(op: OpView<'_>) -> Result<Numeric> {
    match op.attr("acc_type").and_then(Attr::as_type) {
        Some(ty) => Numeric::of(ty),
        None => result_numeric(op),
    }
}

/// What all convolutions have.
struct Filter {
    input: Quantized,
    weight: Quantized,
    bias: Operand,
    bias_numeric: Numeric,
    product: DotProduct,
}

impl Filter {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [input_zero, weight_zero] = ZeroPoint::pair(op, ["input_zp", "weight_zp"])?;
        let bias = op.named("bias")?;
        Ok(Self {
            input: Quantized::prepare(op, "input", input_zero)?,
            weight: Quantized::prepare(op, "weight", weight_zero)?,
            bias,
            bias_numeric: Numeric::of(op.type_of(bias))?,
            product: DotProduct {
                accumulator: accumulator(op)?,
                output: result_numeric(op)?,
                has_local_bound: flag(op, "local_bound"),
            },
        })
    }

    /// The input, the weight and the bias.
    fn read(&self, cx: &OpContext<'_>) -> Result<[Factor; 3]> {
        let bias = Factor::new(cx.read(self.bias)?, self.bias_numeric);
        Ok([self.input.read(cx)?, self.weight.read(cx)?, bias])
    }
}

/// How a convolution slides over `N` dimensions.
pub(super) struct Sliding<const N: usize> {
    pad: Parameter,
    stride: Parameter,
    dilation: Parameter,
    remainder: Remainder,
}

impl<const N: usize> Sliding<N> {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            pad: Parameter::named(op, "pad")?,
            stride: Parameter::named(op, "stride")?,
            dilation: Parameter::named(op, "dilation")?,
            remainder: Remainder::of(op)?,
        })
    }

    /// As `convolve`, with these windows.
    pub fn terms(&self, cx: &OpContext<'_>, operands: [Factor; 3], groups: i64) -> Result<Terms> {
        let windows = self.windows(cx)?;
        let [input, weight, _] = &operands;
        let sides = sizes_of(input.tensor.tensor()?.shape()).into_iter();
        let kernel = sizes_of(weight.tensor.tensor()?.shape());
        for (&window, (side, size)) in windows.iter().zip(sides.zip(kernel).skip(1)) {
            let window = Window { size, ..window };
            self.remainder.check_window(window, side)?;
        }
        convolve(operands, windows, groups)
    }

    fn windows(&self, cx: &OpContext<'_>) -> Result<Vec<Window>> {
        let pad = self.pad.counted(cx, 2 * N)?;
        let strides = self.stride.array::<N>(cx)?;
        let dilations = self.dilation.array::<N>(cx)?;
        let window =
            |axis: usize| window(strides[axis], dilations[axis], &pad[2 * axis..2 * axis + 2]);
        (0..N).map(window).collect()
    }
}

/// A window of one element, with the padding before and after.
pub(super) fn window(stride: i64, dilation: i64, pad: &[i64]) -> Result<Window> {
    error_if!(stride < 1, "the stride is {stride}");
    error_if!(dilation < 1, "the dilation is {dilation}");
    error_if!(pad[0] < 0 || pad[1] < 0, "the padding is negative");
    Ok(Window {
        size: 1,
        stride,
        dilation,
        padding: Padding {
            low: pad[0],
            high: pad[1],
            interior: 0,
        },
    })
}

/// The terms for an input `[N, spatial…, IC]`, a weight `[OC, spatial…, IC / groups]` and a bias.
fn convolve(operands: [Factor; 3], windows: Vec<Window>, groups: i64) -> Result<Terms> {
    let [mut input, weight, bias] = operands;
    let rank = windows.len() + 2;
    let input_sizes = sizes_of(input.tensor.tensor()?.shape());
    let weight_sizes = sizes_of(weight.tensor.tensor()?.shape());
    error_if!(
        input_sizes.len() != rank || weight_sizes.len() != rank,
        "the input and the weight must have rank {rank}"
    );
    let channels = input_sizes[rank - 1];
    error_if!(
        weight_sizes[rank - 1] * groups != channels,
        "the weight does not suit an input of {channels} channels"
    );
    let [biases] = sizes(&bias.tensor, "the bias")?;
    let outputs = weight_sizes[0];
    error_if!(
        biases != outputs && biases != 1,
        "there are {biases} biases for {outputs} channels"
    );
    let layout = Layout {
        batch: 0,
        feature: rank - 1,
        spatial: (1..rank - 1).collect(),
    };
    let convolution = Convolution {
        input: layout.clone(),
        kernel: layout.clone(),
        output: layout,
        windows,
        feature_groups: groups.max(1),
        batch_groups: 1,
    };
    let (padded, nest, sizes) = convolution.products(
        input.tensor.tensor()?,
        &input.zero(),
        weight.tensor.tensor()?,
    )?;
    let is_padded = padded.shape() != input.tensor.tensor()?.shape();
    input.tensor = padded.into_owned().into();
    Ok(Terms {
        factors: [input, weight],
        nest,
        sizes,
        bias: Some(bias),
        is_padded,
    })
}

fn conv<const N: usize>(op: OpView<'_>) -> Result<Plan> {
    let filter = Filter::prepare(op)?;
    let sliding = Sliding::<N>::prepare(op)?;
    Plan::new(move |cx| {
        let terms = sliding.terms(cx, filter.read(cx)?, 1)?;
        filter.product.run(cx, &terms)
    })
}

/// Each channel of the input makes `M` channels of the output, by a weight `[KH, KW, C, M]`.
fn depthwise_conv2d(op: OpView<'_>) -> Result<Plan> {
    let filter = Filter::prepare(op)?;
    let sliding = Sliding::<2>::prepare(op)?;
    Plan::new(move |cx| {
        let [input, mut weight, bias] = filter.read(cx)?;
        let [height, width, channels, multiple] = sizes(&weight.tensor, "the weight")?;
        let flat = moving::reshape(weight.tensor, &[height, width, channels * multiple, 1])?;
        weight.tensor = moving::transpose(flat.tensor()?, &[2, 0, 1, 3])?.into();
        let terms = sliding.terms(cx, [input, weight, bias], channels)?;
        filter.product.run(cx, &terms)
    })
}

/// Each element of the input adds a copy of the weight to the output, a stride from the last. So
/// each output is a convolution of the spread-out input with the weight turned around.
fn transpose_conv2d(op: OpView<'_>) -> Result<Plan> {
    let filter = Filter::prepare(op)?;
    let out_pad = Parameter::named(op, "out_pad")?;
    let stride = Parameter::named(op, "stride")?;
    Plan::new(move |cx| {
        let [input, mut weight, bias] = filter.read(cx)?;
        let [_, height, width, _] = sizes(&weight.tensor, "the weight")?;
        let [top, bottom, left, right] = out_pad.array(cx)?;
        let [stride_y, stride_x] = stride.array(cx)?;
        let spread = |size: i64, stride: i64, pad: [i64; 2]| {
            error_if!(stride < 1, "the stride is {stride}");
            let [low, high] = pad.map(|pad| pad.saturating_add(size - 1));
            error_if!(low < 0 || high < 0, "the padding removes a whole kernel");
            let padding = Padding {
                low,
                high,
                interior: stride - 1,
            };
            Ok(Window {
                padding,
                ..Window::POINT
            })
        };
        let windows = vec![
            spread(height, stride_y, [top, bottom])?,
            spread(width, stride_x, [left, right])?,
        ];
        weight.tensor = moving::reverse(weight.tensor.tensor()?, &[1, 2])?.into();
        let terms = convolve([input, weight, bias], windows, 1)?;
        filter.product.run(cx, &terms)
    })
}

/// How the right operand of a matrix product is laid out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rhs {
    /// `[N, C, W]`.
    Plain,
    /// `[N, W, C]`, or `[1, W, C]` for the whole batch.
    Transposed,
}

/// The terms of a batch of matrix products, whose left operand is `[N, H, C]`.
pub(super) fn multiply(factors: [Factor; 2], layout: Rhs) -> Result<Terms> {
    let [batch, rows, depth] = sizes(&factors[0].tensor, "the left operand")?;
    let [rhs_batch, second, third] = sizes(&factors[1].tensor, "the right operand")?;
    let (rhs_depth, columns, [next_term, next_column]) = match layout {
        Rhs::Plain => (second, third, [third, 1]),
        Rhs::Transposed => (third, second, [1, third]),
    };
    let is_shared = layout == Rhs::Transposed && rhs_batch == 1;
    error_if!(
        rhs_batch != batch && !is_shared,
        "the batches have the sizes {batch} and {rhs_batch}"
    );
    error_if!(
        rhs_depth != depth,
        "rows of {depth} elements meet columns of {rhs_depth}"
    );
    let sizes: Indices = smallvec![batch, rows, columns];
    shape_of(&sizes)?;
    let next_matrix = if is_shared { 0 } else { depth * columns };
    let mut nest = Nest::default();
    nest.push(batch, [rows * depth, next_matrix, rows * columns]);
    nest.push(rows, [depth, 0, columns]);
    nest.push(columns, [0, next_column, 1]);
    nest.push(depth, [1, next_term, 0]);
    Ok(Terms {
        factors,
        nest,
        sizes,
        bias: None,
        is_padded: false,
    })
}

fn matmul(op: OpView<'_>, layout: Rhs) -> Result<Plan> {
    let [lhs_zero, rhs_zero] = ZeroPoint::pair(op, ["a_zp", "b_zp"])?;
    let lhs = Quantized::prepare(op, "a", lhs_zero)?;
    let rhs = Quantized::prepare(op, "b", rhs_zero)?;
    let product = DotProduct::giving(result_numeric(op)?);
    Plan::new(move |cx| -> Result<Value> {
        let terms = multiply([lhs.read(cx)?, rhs.read(cx)?], layout)?;
        product.run(cx, &terms)
    })
}
