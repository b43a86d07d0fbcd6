//! The orders of elements.

use mliri_ir::Op;
use mliri_kit::select::select;
use mliri_machine::instruction::Primitive;
use mliri_semantics::Signedness::{self, Signed, Unsigned};
use mliri_semantics::complex::Complex;
use mliri_semantics::float::{self, FastMath, Format, total_order_word};
use mliri_semantics::{Env, Number, int};

use super::boundary::keyword;
use super::rules::on_bits;
use crate::tensors::{Element, Rule};

/// The rule of a `compare` whose operands have this element.
pub(super) fn compare(op: Op<'_>, element: Element) -> Rule {
    let direction = keyword(op, "comparison_direction");
    let is_total = keyword(op, "compare_type") == "TOTALORDER";
    let on_integers = |width, signedness| {
        let predicate = integer_predicate(direction, signedness);
        Rule::on_numbers(Primitive::IntCompare { predicate, width }, 1)
    };
    match element {
        Element::Bool => on_integers(1, Unsigned),
        Element::Int(width, signedness) => on_integers(width, signedness),
        Element::Float(format) if is_total => {
            let predicate = integer_predicate(direction, Signed);
            on_bits(format.width(), 1, move |operands: [u64; 2]| {
                let [lhs, rhs] = operands.map(|bits| total_order_word(format, bits) as u64);
                int::compare_word(predicate, 64, lhs, rhs).into()
            })
        }
        Element::Float(format) => {
            let comparison = Primitive::FloatCompare {
                predicate: float_predicate(direction),
                format,
                flags: FastMath::NONE,
            };
            Rule::on_numbers(comparison, 1)
        }
        Element::Complex(format) => {
            let predicate = float_predicate(direction);
            Rule::on_values(move |[lhs, rhs], env| {
                Ok(lexicographic(predicate, format, &lhs.complex()?, &rhs.complex()?, env).into())
            })
        }
    }
}

/// Gives the left operand if it compares to the right in this direction, and else the right.
pub(super) fn complex_extreme(direction: &str, format: Format) -> Rule {
    let predicate = float_predicate(direction);
    Rule::on_values(move |[lhs, rhs], env| {
        let wins = lexicographic(predicate, format, &lhs.complex()?, &rhs.complex()?, env);
        select(&wins.into(), lhs, rhs)
    })
}

/// The real parts decide, unless they are equal.
fn lexicographic(
    predicate: float::Predicate,
    format: Format,
    lhs: &Complex,
    rhs: &Complex,
    env: &mut Env,
) -> Number {
    let mut compare =
        |predicate, a, b| float::compare(predicate, format, FastMath::NONE, a, b, env);
    let is_tie = compare(float::Predicate::Oeq, &lhs.re, &rhs.re);
    let by_imaginary = compare(predicate, &lhs.im, &rhs.im);
    let by_real = compare(predicate, &lhs.re, &rhs.re);
    mliri_semantics::select(&is_tie, &by_imaginary, &by_real)
}

fn integer_predicate(direction: &str, signedness: Signedness) -> int::Predicate {
    use int::Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    let [signed, unsigned] = match direction {
        "EQ" => [Eq, Eq],
        "NE" => [Ne, Ne],
        "GE" => [Sge, Uge],
        "GT" => [Sgt, Ugt],
        "LE" => [Sle, Ule],
        _ => [Slt, Ult],
    };
    if signedness == Signed {
        signed
    } else {
        unsigned
    }
}

/// Only `NE` holds for a NaN.
fn float_predicate(direction: &str) -> float::Predicate {
    use float::Predicate::{Oeq, Oge, Ogt, Ole, Olt, Une};
    match direction {
        "EQ" => Oeq,
        "NE" => Une,
        "GE" => Oge,
        "GT" => Ogt,
        "LE" => Ole,
        _ => Olt,
    }
}
