//! `cast`, and the lookups of `table`.

use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::float::{self, Rounding};
use mliri_semantics::{Choice, Chooser, Env, Number, Signedness};

use super::elementwise::{Elementwise, fitting};
use super::operands::{Parameter, flag};
use super::plan::{Plan, define, error_if, require};
use crate::numeric::{Float, Integer, Numeric};

pub(super) fn register(ops: &mut Ops) {
    define(ops, "cast", cast);
    define(ops, "table", table);
}

fn cast(op: OpView<'_>) -> Result<Plan> {
    let mut elementwise = Elementwise::<1>::prepare(op)?;
    if flag(op, "input_unsigned") {
        let Numeric::Integer(integer) = &mut elementwise.input else {
            return Err(Stop::invalid("only integers can be read as unsigned"));
        };
        integer.is_signed = false;
    }
    match (elementwise.input, elementwise.output) {
        (Numeric::Integer(_), Numeric::Integer(Integer::BOOL)) => {
            elementwise.of_integers(|[value], _| Ok((value != 0).into()))
        }
        (Numeric::Float(_), Numeric::Integer(Integer::BOOL)) => {
            elementwise.of_floats(|[value], _, _| Ok((value != 0.0).into()))
        }
        (Numeric::Integer(_), Numeric::Integer(_)) => {
            elementwise.of_integers(|[value], _| Ok(value))
        }
        (Numeric::Integer(from), Numeric::Float(to)) => {
            elementwise.of_bits(move |[bits], _| Ok(integer_to_float(from.read(bits), to)))
        }
        (Numeric::Float(_), Numeric::Integer(to)) => elementwise.of_floats(move |[value], _, _| {
            require!(!value.is_nan(), "a NaN must not be cast to an integer");
            Ok(to.saturate(value.round_ties_even() as i128))
        }),
        (Numeric::Float(_), Numeric::Float(to)) => {
            elementwise.of_floats(move |[value], _, chooser| Ok(narrow(value, to, chooser)))
        }
    }
}

fn integer_to_float(value: i128, to: Float) -> u64 {
    if value.unsigned_abs() < 1 << f64::MANTISSA_DIGITS {
        return to.nearest(value as i64 as f64);
    }
    // Going through an `f64` would round twice.
    let value = Number::from_u128(128, value as u128);
    let mode = Rounding::NearestEven;
    let result = float::from_int(
        to.format,
        Signedness::Signed,
        mode,
        &value,
        &mut Env::new(0),
    );
    result.to_u64().unwrap_or_default()
}

/// A float may be rounded to the nearest or toward zero.
fn narrow(value: f64, to: Float, chooser: &mut Chooser) -> u64 {
    let nearest = to.value(to.nearest(value));
    let has_grown = nearest.is_finite() && nearest.abs() > value.abs();
    if has_grown && chooser.choose(Choice::Approximation, 2) == 1 {
        return to.rounded(value, Rounding::TowardZero);
    }
    to.write(value, chooser)
}

/// An `i8` picks one of 256 entries. An `i16` picks two of 513 with its high 9 bits, and
/// interpolates between them with the other 7.
fn table(op: OpView<'_>) -> Result<Plan> {
    const FRACTION_BITS: u32 = 7;
    let elementwise = Elementwise::<1>::prepare(op)?;
    let input = Integer::signed(elementwise.input.integer()?.width);
    let output = elementwise.output.integer()?;
    let table = Parameter::named(op, "table")?;
    error_if!(
        ![8, 16].contains(&input.width),
        "a table is indexed by i8 or i16, and not by {input}"
    );
    Plan::new(move |cx| {
        let table = table.list(cx)?;
        let size = if input.width == 8 { 256 } else { 513 };
        require!(
            table.len() == size,
            "a table for {input} must have {size} entries, and has {}",
            table.len()
        );
        elementwise.map(cx, |[bits], _| {
            let offset = (input.read(bits) - input.min()) as usize;
            if input.width == 8 {
                return Ok(output.wrap(table[offset].into()));
            }
            let base = i128::from(table[offset >> FRACTION_BITS]);
            let next = i128::from(table[(offset >> FRACTION_BITS) + 1]);
            let slope = fitting(next - base, input, "the step between two entries")?;
            let fraction = offset as i128 % (1 << FRACTION_BITS);
            Ok(output.wrap((base << FRACTION_BITS) + slope * fraction))
        })
    })
}
