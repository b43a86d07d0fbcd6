//! The microscaling formats: narrow floats, of which each block along the last dimension shares a
//! power of two as its scale.

use mliri_kit::shape::sizes_of;
use mliri_machine::OpContext;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Values};
use mliri_semantics::Number;
use mliri_semantics::float::{Format, Rounding};
use smallvec::smallvec;

use super::convolution::{Rhs, Sliding, multiply};
use super::dot_product::{DotProduct, Factor, convert};
use super::indexing::gather_rows;
use super::layout::reshape;
use super::operands::{Parameter, is_case, result_numeric};
use super::plan::{Plan, define, error_if, illegal};
use crate::numeric::{Float, Numeric, map_bits};

pub(super) fn register(ops: &mut Ops) {
    define(ops, "cast_from_block_scaled", |op| {
        let input = Scaled::prepare(op, "input", "scale")?;
        let output = result_numeric(op)?.float()?;
        Plan::new(move |cx| {
            let values = input.read(cx)?;
            convert(cx, &values.tensor, values.numeric.float()?, output)
        })
    });
    define(ops, "cast_to_block_scaled", cast_to_block_scaled);
    define(ops, "matmul_t_block_scaled", |op| {
        let lhs = Scaled::prepare(op, "a", "a_scale")?;
        let rhs = Scaled::prepare(op, "b", "b_scale")?;
        let product = dot_product(op)?;
        Plan::new(move |cx| {
            let terms = multiply([lhs.read(cx)?, rhs.read(cx)?], Rhs::Transposed)?;
            product.run(cx, &terms)
        })
    });
    define(ops, "conv2d_block_scaled", conv2d_block_scaled);
    define(ops, "reshape_block_scaled", reshape_block_scaled);
    define(ops, "row_gather_block_scaled", |op| {
        let tensors = op.variadic("values")?;
        let indices = op.named("indices")?;
        let row_count = Parameter::named(op, "row_count")?;
        Plan::of_several(move |cx| {
            let indices = cx.read(indices)?;
            let [row_count] = row_count.array(cx)?;
            let gather = |tensor| Ok(gather_rows(&cx.read(tensor)?, &indices, row_count)?.into());
            tensors.iter().map(gather).collect()
        })
    });
}

fn block_size(op: OpView<'_>) -> usize {
    if is_case(op, "block_size", "BLOCK_SIZE_1") {
        1
    } else {
        32
    }
}

/// The shape of the scales for values of this shape.
fn blocks_of(shape: &[usize], block_size: usize) -> Result<Vec<usize>> {
    match shape.split_last() {
        Some((last, others)) if last % block_size == 0 => {
            Ok([others, &[last / block_size]].concat())
        }
        _ => Err(illegal(format_args!(
            "the last dimension is not made of blocks of {block_size}"
        ))),
    }
}

/// Two operands: values, and their scales.
struct Scaled {
    values: Operand,
    scales: Operand,
    value_type: Float,
    scale_type: Float,
    block_size: usize,
}

impl Scaled {
    fn prepare(op: OpView<'_>, values: &str, scales: &str) -> Result<Self> {
        let [values, scales] = op.all_named([values, scales])?;
        Ok(Self {
            values,
            scales,
            value_type: Numeric::of(op.type_of(values))?.float()?,
            scale_type: Numeric::of(op.type_of(scales))?.float()?,
            block_size: block_size(op),
        })
    }

    /// Each value times its scale. An `f64` holds that exactly.
    fn read(&self, cx: &mut OpContext<'_>) -> Result<Factor> {
        let values = cx.read(self.values)?;
        let scales = cx.read(self.scales)?;
        let shape = values.tensor()?.shape();
        error_if!(
            scales.tensor()?.shape() != blocks_of(shape, self.block_size)?,
            "there must be one scale for each block"
        );
        let scales = scales
            .tensor()?
            .gather(shape, |position| position / self.block_size)?;
        let products = map_bits(cx, [&values, &scales.into()], 64, |[value, scale], _| {
            Ok((self.value_type.value(value) * self.scale_type.value(scale)).to_bits())
        })?;
        Ok(Factor::new(
            products,
            Numeric::Float(Float::new(Format::F64)),
        ))
    }
}

/// The specification scales each block's sum, which is as good as to sum in a wider type.
fn dot_product(op: OpView<'_>) -> Result<DotProduct> {
    Ok(DotProduct {
        accumulator: Numeric::Float(Float::new(Format::F64)),
        ..DotProduct::giving(result_numeric(op)?)
    })
}

fn conv2d_block_scaled(op: OpView<'_>) -> Result<Plan> {
    let input = Scaled::prepare(op, "input", "input_scale")?;
    let weight = Scaled::prepare(op, "weight", "weight_scale")?;
    let bias = op.named("bias")?;
    let bias_numeric = Numeric::of(op.type_of(bias))?;
    let sliding = Sliding::<2>::prepare(op)?;
    let product = dot_product(op)?;
    Plan::new(move |cx| {
        let bias = Factor::new(cx.read(bias)?, bias_numeric);
        let operands = [input.read(cx)?, weight.read(cx)?, bias];
        let terms = sliding.terms(cx, operands, 1)?;
        product.run(cx, &terms)
    })
}

/// The least power of two that brings a block's greatest magnitude into the range of the values.
fn block_scale(greatest: f64, values: Float, scales: Float) -> f64 {
    if !greatest.is_finite() {
        return f64::NAN;
    }
    let largest = values.value(values.rounded(f64::MAX, Rounding::TowardZero));
    let halfway_to_overflow = largest + values.ulp(largest) / 2.0;
    let needed = libm::log2(greatest / halfway_to_overflow);
    // In `f8E4M3FN` alone the number halfway to overflow is rounded down.
    let exponent = if values.format == Format::F8E4M3FN {
        needed.ceil()
    } else {
        needed.floor() + 1.0
    };
    libm::exp2(exponent).clamp(scales.value(0), scales.greatest())
}

fn cast_to_block_scaled(op: OpView<'_>) -> Result<Plan> {
    let input = op.named("input")?;
    let from = Numeric::of(op.type_of(input))?.float()?;
    let value_type = result_numeric(op)?.float()?;
    let scale_type = Numeric::of(op.result(1).ty())?.float()?;
    if scale_type.format != Format::F8E8M0FNU {
        return Err(Stop::invalid("the op needs scales of type f8E8M0FNU"));
    }
    let block_size = block_size(op);
    Plan::of_several(move |cx| {
        let input = cx.read(input)?;
        let lanes = input.tensor()?;
        let scales = Tensor::from_fn(&blocks_of(lanes.shape(), block_size)?, |block| {
            let mut greatest = 0.0;
            for position in block * block_size..(block + 1) * block_size {
                let lane = lanes.get(position);
                let Some(bits) = lane.number()?.to_u64() else {
                    return Ok(Number::indeterminate(8, &[lane.number()?]).into());
                };
                greatest = std::cmp::max_by(greatest, from.value(bits).abs(), f64::total_cmp);
            }
            let scale = scale_type.nearest(block_scale(greatest, value_type, scale_type));
            Ok(Number::from_u64(8, scale).into())
        })?;
        let divisors = scales.gather(lanes.shape(), |position| position / block_size)?;
        let width = value_type.format.width();
        let values = map_bits(
            cx,
            [&input, &divisors.into()],
            width,
            |[value, scale], chooser| {
                let exact = from.value(value) / scale_type.value(scale);
                Ok(value_type.write_within(exact, || value_type.ulp(exact), chooser))
            },
        )?;
        Ok(smallvec![values, scales.into()])
    })
}

/// The first operand has the values, and a second has their scales.
fn reshape_block_scaled(op: OpView<'_>) -> Result<Plan> {
    let inputs = op.variadic("inputs")?;
    let shape = Parameter::named(op, "shape")?;
    let block_size = block_size(op);
    Plan::of_several(move |cx| {
        let mut sizes = shape.list(cx)?;
        let mut results = Values::new();
        for input in cx.read_each(inputs)? {
            if let Some(values) = results.first() {
                sizes = sizes_of(&blocks_of(values.tensor()?.shape(), block_size)?);
            }
            results.push(reshape(input, sizes.clone())?);
        }
        Ok(results)
    })
}
