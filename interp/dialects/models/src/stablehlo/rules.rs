//! The pieces from which the rules of elementwise ops are made.

use mliri_machine::instruction::{Custom, Primitive, padded};
use mliri_machine::value::Value;
use mliri_semantics::complex::{self, Complex, Derived};
use mliri_semantics::float::{self, FastMath, Format, Special};
use mliri_semantics::int::{self, Flags};
use mliri_semantics::{Choice, Env, Number, freeze};

use crate::tensors::Rule;

pub(super) fn identity(width: u32) -> Rule {
    Rule::on_numbers(Primitive::Identity, width)
}

pub(super) fn int_unary(op: int::UnaryOp, width: u32) -> Rule {
    Rule::on_numbers(Primitive::IntUnary { op, width }, width)
}

pub(super) fn float_unary(op: float::UnaryOp, format: Format) -> Rule {
    let flags = FastMath::NONE;
    Rule::on_numbers(Primitive::FloatUnary { op, format, flags }, format.width())
}

pub(super) fn special(function: Special, format: Format) -> Rule {
    let width = format.width();
    let custom = match function {
        Special::Zeta | Special::Polygamma => {
            Custom::with_widths([width; 2], move |[a, b], env| {
                Ok(float::special(function, format, a, b, env))
            })
        }
        _ => Custom::with_widths([width], move |[a], env| {
            Ok(float::special(function, format, a, a, env))
        }),
    };
    Rule::on_numbers(custom, width)
}

pub(super) fn of_complex<R: Into<Value>>(
    rule: impl Fn(Complex, &mut Env) -> R + Send + Sync + 'static,
) -> Rule {
    Rule::on_values(move |[z], env| Ok(rule(z.complex()?, env).into()))
}

pub(super) fn complex_unary(op: complex::UnaryOp, format: Format) -> Rule {
    of_complex(move |z, env| complex::unary(op, format, FastMath::NONE, &z, env))
}

pub(super) fn complex_derived(function: Derived, format: Format) -> Rule {
    of_complex(move |z, env| complex::derived(function, format, &z, env))
}

/// The bits of the operands, unless one is poison or undef.
fn words<const N: usize>(operands: [&Number; N]) -> Option<[u64; N]> {
    let mut words = [0; N];
    for (word, operand) in words.iter_mut().zip(operands) {
        *word = operand.to_u64()?;
    }
    Some(words)
}

/// A function of the bits of `N` operands of one width. Its result is cut to `result_width`.
pub(super) fn on_bits<const N: usize>(
    width: u32,
    result_width: u32,
    function: impl Fn([u64; N]) -> u64 + Copy + Send + Sync + 'static,
) -> Rule {
    on_bits_or_unspecified(width, result_width, move |operands| Ok(function(operands)))
}

/// As [`on_bits`], but where `function` gives `Err`, the result is implementation-defined. It is
/// then that value with the plain choices, and any value with others.
pub(super) fn on_bits_or_unspecified<const N: usize>(
    width: u32,
    result_width: u32,
    function: impl Fn([u64; N]) -> Result<u64, u64> + Copy + Send + Sync + 'static,
) -> Rule {
    let custom = Custom::with_widths([width; N], move |operands, env| {
        Ok(match words(operands).map(function) {
            Some(Ok(bits)) => Number::from_u64(result_width, bits),
            Some(Err(plain)) => {
                let plain = Number::from_u64(result_width, plain);
                let change = freeze(&Number::undef(result_width), env);
                int::binary(int::BinaryOp::Xor, Flags::NONE, &plain, &change, env)?
            }
            None => Number::indeterminate(result_width, &operands),
        })
    });
    let plain_case = move |row: [u64; 3]| {
        let bits = function(std::array::from_fn(|position| row[position])).ok()?;
        Some(bits & int::mask(result_width))
    };
    Rule::on_numbers(custom.with_plain_case(plain_case), result_width)
}

/// `op(constant, x)`.
pub(super) fn with_constant(op: float::BinaryOp, format: Format, constant: f64) -> Rule {
    let constant = float::from_f64(format, constant);
    let bits = constant.to_u64();
    let custom = Custom::with_widths([format.width()], move |[x], env| {
        Ok(float::binary(op, format, FastMath::NONE, &constant, x, env))
    });
    let plain_case = move |[x, ..]: [u64; 3]| float::binary_word(op, format, bits?, x);
    Rule::on_numbers(custom.with_plain_case(plain_case), format.width())
}

/// A rule of one operand, which it gives to `binary` twice.
pub(super) fn with_itself(binary: Rule, width: u32) -> Rule {
    let Some(operation) = binary.operation().cloned() else {
        return Rule::on_values(move |[x], env| binary.of_elements(&[x, x], env));
    };
    let general = operation.clone();
    let custom = Custom::with_widths([width], move |[x], env| general.apply(&[x, x], env));
    let plain_case = move |[x, ..]: [u64; 3]| operation.evaluate(padded(&[x]), None);
    Rule::on_numbers(custom.with_plain_case(plain_case), width)
}

/// Puts the items in any order that the chooser likes. The plain one is theirs.
pub(super) fn shuffle<T>(items: &mut [T], kind: Choice, env: &mut Env) {
    for first in 0..items.len() {
        let skipped = env.chooser.choose(kind, (items.len() - first) as u64);
        items.swap(first, first + skipped as usize);
    }
}
