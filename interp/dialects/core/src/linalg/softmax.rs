//! `linalg.softmax`.

use mliri_kit::lanewise::lane_format;
use mliri_kit::shape::{check_same_shape, element_type};
use mliri_machine::stop::Stop;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, BinaryOp, FastMath, Format, UnaryOp};
use mliri_semantics::{Env, Number};

use super::nest::Operand;

pub(super) fn softmax(cx: &mut OpContext<'_>) -> Step {
    let element = element_type(cx.operand_type(0))?;
    if element.element().is_some() {
        return Err(Stop::unsupported(format!(
            "a softmax of elements of type {element}"
        )));
    }
    let format = lane_format(element)?;
    let axis = cx.attr("dimension")?.as_u64().unwrap_or(0) as usize;
    let input = Operand::take(cx, 0)?;
    let output = Operand::take(cx, 1)?;
    check_same_shape(&input.sizes()?, &output.sizes()?)?;
    let mut value: Value = match input {
        Operand::Buffer(view) => view.read(cx)?.into(),
        Operand::Scalar(value) | Operand::Tensor(value) => value,
    };
    let tensor = value.tensor_mut()?;
    tensor.spread()?;
    let extent = tensor.shape()[axis];
    let stride = tensor.shape()[axis + 1..].iter().product::<usize>();
    for row in 0..tensor.len() / extent.max(1) {
        let positions =
            (0..extent).map(|index| (row / stride * extent + index) * stride + row % stride);
        let numbers = positions
            .clone()
            .map(|position| tensor.get(position).number().cloned());
        let row = normalize(format, numbers.collect::<Result<_, _>>()?, &mut cx.env);
        positions
            .zip(row)
            .try_for_each(|(position, number)| tensor.set(position, number.into()))?;
    }
    match output {
        Operand::Buffer(view) => view.write(cx, tensor).and_then(|()| Flow::done()),
        _ => Flow::result(value),
    }
}

/// `exp(x - m) / l`, where `m` is the greatest `x` and `l` is the sum of the numerators.
fn normalize(format: Format, mut row: Vec<Number>, env: &mut Env) -> Vec<Number> {
    let plain = FastMath::NONE;
    let Some(greatest) = float::reduce(BinaryOp::Maximum, format, plain, &row, env) else {
        return row;
    };
    for number in &mut row {
        let difference = float::binary(BinaryOp::Sub, format, plain, number, &greatest, env);
        *number = float::unary(UnaryOp::Exp, format, plain, &difference, env);
    }
    let Some(sum) = float::reduce(BinaryOp::Add, format, FastMath::REASSOC, &row, env) else {
        return row;
    };
    row.iter()
        .map(|number| float::binary(BinaryOp::Div, format, plain, number, &sum, env))
        .collect()
}
