//! The accuracy that a program gives up, by `precision_config` and `result_accuracy`.
//!
//! An ordinary run gives up none. The runs that map out what `diff` must allow do.

use mliri_ir::{Attr, Op};
use mliri_machine::instruction::Custom;
use mliri_semantics::float::{self, Format, Tolerance};
use mliri_semantics::{Choice, Chooser, Strategy};

use crate::tensors::{Element, Rule};

/// An entry of `precision_config`. The specification only ranks the three, so each is taken to
/// allow the formats that accelerators use for it.
#[derive(Clone, Copy)]
pub(super) enum OperandPrecision {
    Default,
    High,
    Highest,
}

impl OperandPrecision {
    /// Of the operand at this position of a product.
    pub fn of(op: Op<'_>, position: usize) -> Self {
        // An algorithm says exactly how the operands are rounded.
        if op.has_attr("algorithm") {
            return Self::Highest;
        }
        let config = op.attr("precision_config").and_then(Attr::as_array);
        let entry = config.and_then(|entries| entries.get(position));
        match entry.and_then(Attr::keyword) {
            Some("HIGHEST") => Self::Highest,
            Some("HIGH") => Self::High,
            _ => Self::Default,
        }
    }

    /// The format to which this run rounds an `f32` operand, if it does.
    pub fn choose(self, operand: Element, chooser: &mut Chooser) -> Option<Format> {
        let is_asked = chooser.strategy() == Strategy::Only(Choice::Precision);
        if !is_asked || operand.format() != Some(Format::F32) {
            return None;
        }
        let formats: &[Format] = match self {
            Self::Default => &[Format::F32, Format::TF32, Format::F16, Format::BF16],
            Self::High => &[Format::F32, Format::TF32],
            Self::Highest => return None,
        };
        Some(formats[chooser.choose(Choice::Precision, formats.len() as u64) as usize])
    }
}

/// `rule`, with the error that the op's `result_accuracy` allows.
pub(super) fn with_tolerance(rule: Rule, op: Op<'_>, element: Element) -> Rule {
    let (Some(accuracy), Element::Float(format)) = (op.attr("result_accuracy"), element) else {
        return rule;
    };
    let bound = |name| {
        let bits = accuracy.get(name).and_then(Attr::as_number);
        bits.and_then(|bits| float::to_f64(Format::F64, bits))
            .unwrap_or(0.0)
    };
    let ulps = accuracy.get("ulps").and_then(Attr::as_u64).unwrap_or(0);
    let epsilon = libm::ldexp(1.0, 1 - format.precision() as i32);
    let tolerance = Tolerance {
        absolute: bound("atol"),
        relative: bound("rtol").max(ulps as f64 * epsilon),
    };
    let err = Custom::with_widths([format.width()], move |[result], env| {
        Ok(float::perturb_within(format, result, tolerance, env))
    });
    rule.then(Rule::on_numbers(err, format.width()))
}
