//! From one element type to another.

use mliri_ir::{Op, Type};
use mliri_kit::shape::shape_of;
use mliri_machine::instruction::{Custom, Primitive};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Tensor, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Signedness::{self, Signed, Unsigned};
use mliri_semantics::float::{self, FastMath, Format, Rounding};
use mliri_semantics::int::{Cast, Flags};
use mliri_semantics::{Choice, Number};

use super::boundary::{self, add, define_arithmetic, element};
use super::{elementwise, quantization, rules};
use crate::tensors::Element::{self, Bool, Complex, Float, Int};
use crate::tensors::Rule;

pub(super) fn register(ops: &mut Ops) {
    define_arithmetic(
        ops,
        "stablehlo.convert",
        |op| rule_of(*op),
        elementwise::apply,
    );
    for name in ["stablehlo.uniform_quantize", "stablehlo.uniform_dequantize"] {
        add(ops, name, |cx, operands| {
            let from = cx.op().operand(0).ty();
            Flow::result(to_type(cx, &operands[0], from, cx.result_type(0))?)
        });
    }
    add(ops, "stablehlo.bitcast_convert", bitcast);
}

pub(super) fn rule_of(op: Op<'_>) -> Result<Rule> {
    Ok(rule(
        element(op.operand(0).ty())?,
        element(op.result(0).ty())?,
    ))
}

/// `convert` of each element.
pub(super) fn convert(
    cx: &mut OpContext<'_>,
    value: &Value,
    from: Element,
    to: Element,
) -> Result<Value> {
    if from == to {
        return Ok(value.clone());
    }
    rule(from, to).of_tensors(cx, &[value])
}

/// The specification's `to_destination_type`, where only the element types count.
pub(super) fn to_type(
    cx: &mut OpContext<'_>,
    value: &Value,
    from: &Type,
    to: &Type,
) -> Result<Value> {
    if from.lane() == to.lane() {
        return Ok(value.clone());
    }
    let expressed = quantization::dequantize(cx, value, from)?;
    let converted = convert(cx, &expressed, element(from)?, element(to)?)?;
    quantization::quantize(cx, &converted, to, quantization::Rounding::NearestEven)
}

/// Where the specification leaves an inexact result to be decided, an integer wraps and a float
/// rounds to the nearest, as in every implementation.
pub(super) fn rule(from: Element, to: Element) -> Rule {
    let primitive = |primitive: Primitive| Rule::on_numbers(primitive, to.width());
    match (from, to) {
        (Complex(from), Complex(to)) => {
            let part = rule(Float(from), Float(to));
            Rule::on_values(move |[z], env| {
                let parts = z.fields()?.iter().map(|x| part.of_elements(&[x], env));
                Ok(Value::from_fields(parts.collect::<Result<_>>()?))
            })
        }
        (Complex(from), _) => rules::of_complex(|z, _| z.re).then(rule(Float(from), to)),
        (_, Complex(to)) => rule(from, Float(to)).then(Rule::on_values(move |[re], _| {
            Ok(Value::from_fields(vec![re.clone(), Float(to).zero()]))
        })),
        _ if from == to => rules::identity(to.width()),
        (Bool, _) => rule(Int(1, Unsigned), to),
        (Int(width, _), Bool) => rules::on_bits(width, 1, |[a]| (a != 0).into()),
        (Float(format), Bool) => rules::on_bits(format.width(), 1, move |[a]| {
            (float::to_f64_word(format, a) != Some(0.0)).into()
        }),
        (Int(from, _), Int(to, _)) if from == to => rules::identity(to),
        (Int(from, signedness), Int(to, _)) => primitive(Primitive::IntCast {
            cast: match signedness {
                _ if to < from => Cast::Trunc,
                Signed => Cast::SExt,
                Unsigned => Cast::ZExt,
            },
            from,
            to,
            flags: Flags::NONE,
        }),
        (Int(width, signedness), Float(format)) => primitive(Primitive::FromInt {
            format,
            signedness,
            width,
            flags: Flags::NONE,
        }),
        (Float(from), Float(to)) => primitive(Primitive::Convert {
            from,
            to,
            flags: FastMath::NONE,
            rounding: Rounding::NearestEven,
        }),
        (Float(format), Int(width, signedness)) => truncation(format, width, signedness),
    }
}

/// "If the truncated value cannot be represented in the destination type, the behavior is TBD."
/// XLA saturates, which is the plain choice, and a lowering to `arith` gives poison, which is the
/// other.
fn truncation(format: Format, width: u32, signedness: Signedness) -> Rule {
    let custom = Custom::with_widths([format.width()], move |[a], env| {
        let saturated =
            float::to_int_saturating(format, signedness, width, Rounding::TowardZero, a);
        let exact = float::to_int(format, signedness, width, a, env);
        Ok(env.chooser.either(Choice::Unspecified, saturated, exact))
    });
    let plain_case = move |[a, ..]: [u64; 3]| float::to_int_word(format, signedness, width, a);
    Rule::on_numbers(custom.with_plain_case(plain_case), width)
}

/// The bits are in little-endian order, with the real part of a complex number first.
fn bitcast(cx: &mut OpContext<'_>, mut operands: Values) -> Step {
    let stored = |ty: &Type| match ty.lane().bit_width() {
        Some(width) => Ok(Int(width, Unsigned)),
        None => element(ty),
    };
    let from = stored(cx.op().operand(0).ty())?;
    let to = stored(cx.result_type(0))?;
    if from == to {
        return Flow::result(operands.remove(0));
    }
    let shape = shape_of(&boundary::result_sizes(cx, &operands)?)?;
    let [source] = boundary::tensors(&operands)?;
    // These count the two parts of a complex number as two numbers.
    let source_number = |index: usize| match from {
        Complex(_) => source.get(index / 2).fields()?[index % 2].number().cloned(),
        _ => source.get(index).number().cloned(),
    };
    let result_number = |index: usize| -> Result<Value> {
        if to.width() < from.width() {
            let pieces = (from.width() / to.width()) as usize;
            let offset = (index % pieces) as u32 * to.width();
            return Ok(source_number(index / pieces)?
                .extract(offset, to.width())
                .into());
        }
        let pieces = (to.width() / from.width()) as usize;
        let mut number: Number = source_number(index * pieces)?;
        for piece in 1..pieces {
            number = number.concat(&source_number(index * pieces + piece)?);
        }
        Ok(number.into())
    };
    Flow::result(Tensor::from_fn(&shape, |index| match to {
        Complex(_) => {
            let parts = vec![result_number(2 * index)?, result_number(2 * index + 1)?];
            Ok(Value::from_fields(parts))
        }
        _ => result_number(index),
    })?)
}
