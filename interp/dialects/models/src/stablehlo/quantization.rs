//! The specification's `quantize` and `dequantize`, whose every step rounds to the expressed type.

use mliri_ir::{Granularity, QuantizedType, Scaling, Type};
use mliri_kit::shape::{indices_at, show_shape};
use mliri_machine::OpContext;
use mliri_machine::instruction::Custom;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value};
use mliri_semantics::float::{self, BinaryOp, FastMath, Format, UnaryOp};
use mliri_semantics::{Choice, Signedness, int};

use super::conversion::convert;
use super::rules::{float_unary, with_constant};
use crate::tensors::{Element, Rule};

/// Holds the difference of any stored integer and a zero point.
const WIDE: Element = Element::Int(64, Signedness::Signed);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    NearestEven,
    /// The nearest with the plain choices, and either neighbour with others. An implementation may
    /// compute a quantized op in integers, and then rounds differently.
    Free,
}

fn storage(quantized: &QuantizedType) -> Result<Element> {
    match Element::of(&quantized.storage_type())? {
        Element::Bool if quantized.is_signed => Ok(Element::Int(1, Signedness::Signed)),
        Element::Bool => Ok(Element::Int(1, Signedness::Unsigned)),
        element => Ok(element),
    }
}

/// A tensor in the shape of `like`, with one parameter of the scaling of each element.
fn parameters(
    quantized: &QuantizedType,
    like: &Value,
    parameter: impl Fn(Scaling) -> Value,
) -> Result<Value> {
    let shape = like.tensor()?.shape();
    let at = |position| match quantized.scaling_at(&indices_at(shape, position)) {
        Some(scaling) => Ok(parameter(scaling)),
        None => {
            let message = format!("the shape {} has too few scales", show_shape(shape));
            Err(Stop::ub(Ub::Precondition, message))
        }
    };
    Ok(match quantized.granularity {
        Granularity::Tensor => Tensor::splat(shape, at(0)?).into(),
        _ => Tensor::from_fn(shape, at)?.into(),
    })
}

fn scales(quantized: &QuantizedType, like: &Value) -> Result<Value> {
    let scale = |scaling: Scaling| float::from_f64(quantized.expressed, scaling.scale()).into();
    parameters(quantized, like, scale)
}

/// `(stored - zero_point) * scale`. A tensor whose type is not quantized stays as it is.
pub(super) fn dequantize(cx: &mut OpContext<'_>, value: &Value, ty: &Type) -> Result<Value> {
    let Some(quantized) = ty.lane().as_quantized() else {
        return Ok(value.clone());
    };
    let format = quantized.expressed;
    let zero_points = parameters(quantized, value, |scaling| {
        Value::int(64, scaling.zero_point)
    })?;
    let stored = convert(cx, value, storage(quantized)?, WIDE)?;
    let steps = Rule::int(int::BinaryOp::Sub, 64).of_tensors(cx, &[&stored, &zero_points])?;
    let steps = convert(cx, &steps, WIDE, Element::Float(format))?;
    Rule::float(BinaryOp::Mul, format).of_tensors(cx, &[&steps, &scales(quantized, value)?])
}

/// `value / scale + zero_point`, clamped to the range of the type and rounded. For a type that is
/// not quantized, the tensor stays as it is.
pub(super) fn quantize(
    cx: &mut OpContext<'_>,
    value: &Value,
    ty: &Type,
    rounding: Rounding,
) -> Result<Value> {
    let Some(quantized) = ty.lane().as_quantized() else {
        return Ok(value.clone());
    };
    let format = quantized.expressed;
    let zero_points = parameters(quantized, value, |scaling| {
        float::from_f64(format, scaling.zero_point as f64).into()
    })?;
    let scales = scales(quantized, value)?;
    let steps = Rule::float(BinaryOp::Div, format).of_tensors(cx, &[value, &scales])?;
    let round = if rounding == Rounding::Free && !cx.takes_plain_choices() {
        to_either_neighbour(format)
    } else {
        float_unary(UnaryOp::RoundEven, format)
    };
    let rounded = Rule::float(BinaryOp::Add, format)
        .then(with_constant(
            BinaryOp::Maximum,
            format,
            *quantized.range.start() as f64,
        ))
        .then(with_constant(
            BinaryOp::Minimum,
            format,
            *quantized.range.end() as f64,
        ))
        .then(round)
        .of_tensors(cx, &[&steps, &zero_points])?;
    convert(cx, &rounded, Element::Float(format), storage(quantized)?)
}

fn to_either_neighbour(format: Format) -> Rule {
    let custom = Custom::with_widths([format.width()], move |[x], env| {
        let [nearest, below, above] = [UnaryOp::RoundEven, UnaryOp::Floor, UnaryOp::Ceil]
            .map(|op| float::unary(op, format, FastMath::NONE, x, env));
        let other = if nearest == below { above } else { below };
        Ok(env
            .chooser
            .either(Choice::FixedPointRounding, nearest, other))
    });
    Rule::on_numbers(custom, format.width())
}
