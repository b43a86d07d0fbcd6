//! Arithmetic that `arith` and `math` lack.

use mliri_kit::lanewise::{lane_format, lane_width, map_numbers, map_words, widen_to_f32};
use mliri_kit::{float as floats, integer, scalar};
use mliri_machine::instruction::Custom;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Shape, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, BinaryOp, FastMath, Format, Mode, Rounding, UnaryOp};
use mliri_semantics::{Env, int};

use super::{axis, lanes_of, result_shape, value_of};
use crate::attributes::{setting, text};
use crate::hardware::convert::greatest;
use crate::hardware::functions::{self, Function};

pub(super) fn register(ops: &mut Ops) {
    floats::define_unary(ops, "tt.precise_sqrt", UnaryOp::Sqrt);
    floats::define_binary(ops, "tt.precise_divf", BinaryOp::Div);
    scalar::define(ops, "tt.approx_divf", approximate_quotient);
    integer::define_binary(ops, "tt.mulhiui", int::BinaryOp::MulHighU);
    scalar::define(ops, "tt.clampf", clamp);
    ops.define("tt.fp_to_fp", ChangeFormat::prepare, ChangeFormat::run);
    ops.define(
        "ttg.fp4_to_fp",
        |op| Ok((op.named("src")?, axis(op), lane_format(op.result_type()?)?)),
        |&(bytes, axis, to), cx| {
            let nibbles = unpack_nibbles(cx.read(bytes)?.tensor()?, axis)?;
            Flow::result(convert(&nibbles, Format::F4E2M1FN, to, &mut cx.env)?)
        },
    );
    ops.define(
        "tt.extern_elementwise",
        LibraryCall::prepare,
        LibraryCall::run,
    )
    .partial("libraries other than libdevice and OCML");
}

/// Converts each lane, rounding to nearest even.
pub(super) fn convert(value: &Value, from: Format, to: Format, env: &mut Env) -> Result<Value> {
    convert_rounding(value, from, to, Rounding::NearestEven, env)
}

pub(super) fn convert_rounding(
    value: &Value,
    from: Format,
    to: Format,
    rounding: Rounding,
    env: &mut Env,
) -> Result<Value> {
    if from == to {
        return Ok(value.clone());
    }
    if to == Format::F32
        && let Some(quick) = widen_to_f32(value, from)
    {
        return Ok(quick);
    }
    if rounding == Rounding::NearestEven
        && let Some(quick) = map_words([value], to.width(), |[a]| float::convert_word(from, to, a))
    {
        return Ok(quick);
    }
    let mode = Mode::new(FastMath::NONE, rounding);
    map_numbers([value], |[a]| Ok(float::convert(from, to, mode, a, env)))
}

/// Each byte becomes two neighbours along the axis, the low half first.
pub(super) fn unpack_nibbles(bytes: &Tensor, axis: usize) -> Result<Value> {
    let stride = bytes.shape()[axis + 1..].iter().product::<usize>();
    let mut shape = bytes.shape().to_vec();
    shape[axis] *= 2;
    let nibbles = Tensor::from_fn(&shape, |lane| {
        let byte = bytes.get(lane / (2 * stride) * stride + lane % stride);
        let half = (lane / stride % 2) as u32;
        Ok(byte.number()?.extract(4 * half, 4).into())
    })?;
    Ok(nibbles.into())
}

/// PTX's `div.approx.f32`.
fn approximate_quotient(op: OpView<'_>) -> Result<Custom> {
    let Some(divide) = functions::find("__nv_fast_fdividef") else {
        return Err(Stop::unsupported("an approximate division"));
    };
    Custom::new(*op, move |[x, y], env| {
        divide.apply(&[x.clone(), y.clone()], env)
    })
}

/// `min(max(x, least), greatest)`, by the operations that `propagateNan` selects.
fn clamp(op: OpView<'_>) -> Result<Custom> {
    const PROPAGATE_NONE: i64 = 0;
    let (max, min) = match setting(op, "propagateNan") {
        Some(PROPAGATE_NONE) => (BinaryOp::MaxNumEitherZero, BinaryOp::MinNumEitherZero),
        _ => (BinaryOp::Maximum, BinaryOp::Minimum),
    };
    let format = lane_format(op.result_type()?)?;
    let clamp = Custom::new(*op, move |[x, least, greatest], env| {
        let flags = FastMath::NONE;
        let raised = float::binary(max, format, flags, x, least, env);
        Ok(float::binary(min, format, flags, &raised, greatest, env))
    })?;
    Ok(clamp.with_plain_case(move |[x, least, greatest]| {
        let raised = float::binary_word(max, format, x, least)?;
        float::binary_word(min, format, raised, greatest)
    }))
}

/// `tt.fp_to_fp`. To a type of 8 bits it is `cvt.satfinite`: what overflows, and an infinity too,
/// becomes the greatest finite number.
struct ChangeFormat {
    source: Operand,
    from: Format,
    to: Format,
    rounding: Rounding,
}

impl ChangeFormat {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        const TOWARD_ZERO: i64 = 0;
        let source = op.named("src")?;
        let rounding = match setting(op, "rounding") {
            Some(TOWARD_ZERO) => Rounding::TowardZero,
            _ => Rounding::NearestEven,
        };
        let from = lane_format(op.type_of(source))?;
        let to = lane_format(op.result_type()?)?;
        Ok(Self {
            source,
            from,
            to,
            rounding,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let &Self {
            source,
            from,
            to,
            rounding,
        } = self;
        let mut value = cx.read(source)?;
        if to.width() == 8 && rounding == Rounding::NearestEven {
            let greatest = greatest(to, &mut cx.env);
            value = map_numbers([&value], |[lane]| match float::to_f64(from, lane) {
                Some(real) if real.abs() > greatest => {
                    Ok(float::from_f64(from, greatest.copysign(real)))
                }
                _ => Ok(lane.clone()),
            })?;
        }
        Flow::result(convert_rounding(&value, from, to, rounding, &mut cx.env)?)
    }
}

/// `tt.extern_elementwise`: calls a function of libdevice on each lane.
struct LibraryCall {
    function: Function,
    shape: Shape,
    result_width: u32,
}

impl LibraryCall {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let name = text(op, "symbol");
        let first_width = op
            .operands()
            .find_map(|first| first.ty().lane().bit_width());
        let Some(function) = functions::find_for_triton(name, first_width.unwrap_or(0)) else {
            return Err(Stop::unsupported(format!(
                "a call of the external function `{name}`"
            )));
        };
        Ok(Self {
            function,
            shape: result_shape(op)?,
            result_width: lane_width(op.result_type()?)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let operands = cx.consume_all()?;
        let operands: Vec<_> = operands.iter().map(lanes_of).collect();
        let mut arguments = Vec::new();
        let results = Tensor::from_fn(&self.shape, |lane| {
            arguments.clear();
            for operand in &operands {
                arguments.push(operand.get(lane).number()?.clone());
            }
            let result = self.function.apply(&arguments, &mut cx.env)?;
            Ok(result.extract(0, self.result_width).into())
        })?;
        Flow::result(value_of(results, cx.result_type(0)))
    }
}
