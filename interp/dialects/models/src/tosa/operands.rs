//! Reading the operands and attributes of an op, in the spelling of any release.

use mliri_ir::Attr;
use mliri_kit::shape::{Indices, show_shape, sizes_of};
use mliri_machine::OpContext;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;

use super::plan::{error_if, illegal};
use crate::numeric::{Integer, Numeric};

pub(super) fn result_numeric(op: OpView<'_>) -> Result<Numeric> {
    Numeric::of(op.result_type()?)
}

/// The one element type of these operands, of which there is at least one.
pub(super) fn common_numeric(op: OpView<'_>, operands: &[Operand]) -> Result<Numeric> {
    let first = op.type_of(operands[0]);
    let numeric = Numeric::of(first)?;
    for &operand in &operands[1..] {
        let other = op.type_of(operand);
        if Numeric::of(other)? != numeric {
            let message = format!("the op needs one element type, and has {first} and {other}");
            return Err(Stop::invalid(message));
        }
    }
    Ok(numeric)
}

pub(super) fn flag(op: OpView<'_>, name: &str) -> bool {
    op.attr(name).and_then(Attr::as_bool) == Some(true)
}

/// Whether the enum attribute `name` is this case.
pub(super) fn is_case(op: OpView<'_>, name: &str, case: &str) -> bool {
    op.attr(name).and_then(Attr::keyword) == Some(case)
}

/// The sizes of a tensor that must have the rank `N`. The report calls it `what`.
pub(super) fn sizes<const N: usize>(value: &Value, what: &str) -> Result<[i64; N]> {
    let sizes = sizes_of(value.tensor()?.shape());
    sizes[..].try_into().map_err(|_| {
        let shape = show_shape(&sizes);
        illegal(format_args!(
            "{what} must have rank {N}, and has the shape {shape}"
        ))
    })
}

/// The attribute `axis`.
#[derive(Clone, Copy)]
pub(super) struct Axis(i64);

impl Axis {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self(op.required("axis")?.as_i64().unwrap_or(-1)))
    }

    pub fn of(self, value: &Value) -> Result<usize> {
        let Self(axis) = self;
        let rank = value.tensor()?.shape().len();
        error_if!(
            !(0..rank as i64).contains(&axis),
            "a tensor of rank {rank} has no axis {axis}"
        );
        Ok(axis as usize)
    }
}

/// Integers that say how an op works, such as a shape or a shift. Since TOSA 1.0 most of them are
/// operands, and before it they were attributes.
#[derive(Clone)]
pub(super) struct Parameter {
    name: &'static str,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Operand(Operand),
    Attribute(Indices),
}

impl Parameter {
    /// The operand that the row gives this name, or else the attribute.
    pub fn named(op: OpView<'_>, name: &'static str) -> Result<Self> {
        let operand = op.optional(name).ok().flatten();
        Self::either(op, operand, name)
    }

    /// The operands of the row's group `parameters`, or else the attributes of these names.
    pub fn group<const N: usize>(op: OpView<'_>, names: [&'static str; N]) -> Result<[Self; N]> {
        let operands = op.variadic("parameters")?;
        if ![0, N].contains(&operands.len()) {
            let message = format!("the op needs {} operands", N + 1);
            return Err(Stop::invalid(message));
        }
        let mut parameters = names.map(|name| Self::constant(name, 0));
        for (position, parameter) in parameters.iter_mut().enumerate() {
            *parameter = Self::either(op, operands.get(position), parameter.name)?;
        }
        Ok(parameters)
    }

    pub fn constant(name: &'static str, value: i64) -> Self {
        Self {
            name,
            source: Source::Attribute(Indices::from_slice(&[value])),
        }
    }

    fn either(op: OpView<'_>, operand: Option<Operand>, name: &'static str) -> Result<Self> {
        let source = match operand {
            Some(operand) => Source::Operand(operand),
            None => {
                let attribute = op.required(name)?;
                Source::Attribute(match attribute.as_dense_array() {
                    Some(values) => Indices::from_slice(values),
                    None => attribute.as_i64().into_iter().collect(),
                })
            }
        };
        Ok(Self { name, source })
    }

    pub fn is_operand(&self) -> bool {
        matches!(self.source, Source::Operand(_))
    }

    /// Its values, as signed numbers.
    pub fn list(&self, cx: &OpContext<'_>) -> Result<Indices> {
        match &self.source {
            Source::Attribute(values) => Ok(values.clone()),
            Source::Operand(operand) => {
                let what = format!("the `{}`", self.name);
                let values = cx.read(*operand)?;
                // A splat may have more elements than a list can hold.
                let values = values.tensor()?.spread_out()?;
                values.iter().map(|value| value.to_i64(&what)).collect()
            }
        }
    }

    /// Its values, of which there must be `count`.
    pub fn counted(&self, cx: &OpContext<'_>, count: usize) -> Result<Indices> {
        let values = self.list(cx)?;
        error_if!(
            values.len() != count,
            "`{}` must have {count} elements, and has {}",
            self.name,
            values.len()
        );
        Ok(values)
    }

    pub fn array<const N: usize>(&self, cx: &OpContext<'_>) -> Result<[i64; N]> {
        let values = self.counted(cx, N)?;
        Ok(std::array::from_fn(|position| values[position]))
    }

    /// Its one value. An operand has the bits of an element of this type.
    pub fn element_of(&self, cx: &OpContext<'_>, integer: Integer) -> Result<i128> {
        let [value] = self.array(cx)?;
        Ok(match self.source {
            Source::Operand(_) => integer.read(value as u64),
            Source::Attribute(_) => value.into(),
        })
    }
}

/// The integer that stands for zero in a quantized tensor.
#[derive(Clone)]
pub(super) struct ZeroPoint(Parameter);

impl ZeroPoint {
    /// The operands of the row's group `zero_points`, or else these entries of the attribute
    /// `quantization_info`, or else zeros.
    pub fn pair(op: OpView<'_>, names: [&'static str; 2]) -> Result<[Self; 2]> {
        let operands = op.variadic("zero_points")?;
        if operands.is_empty() {
            return Ok(names.map(|name| Self::former(op, name)));
        }
        if operands.len() != 2 {
            return Err(Stop::invalid("the op needs two zero points"));
        }
        let operands = operands.first::<2>()?;
        Ok([0, 1].map(|position| {
            Self(Parameter {
                name: names[position],
                source: Source::Operand(operands[position]),
            })
        }))
    }

    pub fn former(op: OpView<'_>, name: &'static str) -> Self {
        let entry = op.attr("quantization_info").and_then(|info| info.get(name));
        Self(Parameter::constant(
            name,
            entry.and_then(Attr::as_i64).unwrap_or(0),
        ))
    }

    /// Its value for a tensor of these elements. TOSA 1.0 lets only 8-bit integers have any but 0.
    pub fn read(&self, cx: &OpContext<'_>, numeric: Numeric) -> Result<i128> {
        let Self(parameter) = self;
        let is_zero = match numeric {
            Numeric::Integer(integer) if integer.width == 8 || !parameter.is_operand() => {
                return parameter.element_of(cx, integer);
            }
            Numeric::Integer(integer) => parameter.element_of(cx, integer)? == 0,
            Numeric::Float(float) => {
                let [bits] = parameter.array(cx)?;
                float.value(Integer::signed(numeric.width()).wrap(bits.into())) == 0.0
            }
        };
        error_if!(
            !is_zero,
            "`{}` must be 0 unless the elements are 8-bit integers",
            parameter.name
        );
        Ok(0)
    }
}
