//! `linalg.softmax`.

use mliri_kit::lanewise::lane_format;
use mliri_kit::shape::{check_same_shape, element_type};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, BinaryOp, FastMath, Format, UnaryOp};
use mliri_semantics::{Env, Number};

use super::nest::Shaped;

pub(super) struct Softmax {
    input: Operand,
    output: Operand,
    format: Format,
    /// The dimension along which the elements are normalized together.
    axis: usize,
}

impl Softmax {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let [input, output] = op.all_named(["input", "init"])?;
        let element = element_type(op.type_of(input))?;
        if element.element().is_some() {
            return Err(Stop::unsupported(format!(
                "a softmax of elements of type {element}"
            )));
        }
        Ok(Self {
            input,
            output,
            format: lane_format(element)?,
            axis: op.required("dimension")?.as_u64().unwrap_or(0) as usize,
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let input = Shaped::consume(cx, self.input)?;
        let output = Shaped::consume(cx, self.output)?;
        check_same_shape(&input.sizes()?, &output.sizes()?)?;
        let mut value: Value = match input {
            Shaped::Buffer(view) => view.read(cx)?.into(),
            Shaped::Scalar(value) | Shaped::Tensor(value) => value,
        };
        self.normalize_rows(value.tensor_mut()?, &mut cx.env)?;
        let Shaped::Buffer(view) = output else {
            return Flow::result(value);
        };
        view.write(cx, value.tensor()?)?;
        Flow::done()
    }

    /// A row is the elements whose indices differ only along the axis.
    fn normalize_rows(&self, tensor: &mut Tensor, env: &mut Env) -> Result<()> {
        tensor.spread()?;
        let extent = tensor.shape()[self.axis];
        let stride = tensor.shape()[self.axis + 1..].iter().product::<usize>();
        for row in 0..tensor.len() / extent.max(1) {
            let first = row / stride * extent * stride + row % stride;
            let positions = (0..extent).map(|index| first + index * stride);
            let numbers = positions
                .clone()
                .map(|position| tensor.get(position).number().cloned());
            let normalized = normalize(self.format, numbers.collect::<Result<_>>()?, env);
            for (position, number) in positions.zip(normalized) {
                tensor.set(position, number.into())?;
            }
        }
        Ok(())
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
