//! The ops that compute each element of the result from the same element of each operand.

use mliri_ir::{Attr, Op};
use mliri_kit::select::select;
use mliri_kit::shape::sizes_of;
use mliri_machine::instruction::Primitive;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::Signedness::{self, Signed, Unsigned};
use mliri_semantics::complex::{self, Derived};
use mliri_semantics::float::{self, BinaryOp as Real, Classes, FastMath, Format, Special, UnaryOp};
use mliri_semantics::int::{self, BinaryOp as Integer, sign_extend};
use smallvec::SmallVec;

use super::boundary::{self, define_arithmetic, element, element_of, scalar};
use super::rules::{
    self, complex_derived, complex_unary, float_unary, int_unary, of_complex, on_bits,
};
use super::{accuracy, comparing, conversion};
use crate::tensors::Element::{Bool, Complex, Float, Int};
use crate::tensors::Rule;
use crate::tensors::moving::broadcast_trailing;

const STABLEHLO: &str = "abs add and atan2 cbrt ceil compare complex cosine count_leading_zeros \
    divide exp2 exponential exponential_minus_one floor fma imag is_finite log log2 log_plus_one \
    logistic maximum minimum multiply negate not or popcnt power real reduce_precision remainder \
    round_nearest_afz round_nearest_even rsqrt shift_left shift_right_arithmetic \
    shift_right_logical sign sine sqrt subtract tan tanh xor";
const CHLO: &str = "acos acosh asin asinh atan atanh bessel_i1e conj cosh digamma erf erf_inv erfc \
    is_inf is_neg_inf is_pos_inf lgamma mulhi next_after polygamma sinh square tan zeta";

pub(super) fn register(ops: &mut Ops) {
    for (dialect, mnemonics) in [("stablehlo", STABLEHLO), ("chlo", CHLO)] {
        for mnemonic in mnemonics.split(' ') {
            let prepare = move |op: OpView<'_>| rule(*op, mnemonic);
            define_arithmetic(ops, &format!("{dialect}.{mnemonic}"), prepare, apply);
        }
    }
    define_arithmetic(ops, "stablehlo.clamp", |op| bounds(*op), clamp);
    define_arithmetic(
        ops,
        "stablehlo.select",
        |_| Ok(()),
        |(), _, operands| {
            let [pred] = boundary::tensors(&operands)?;
            let condition = match pred.shape() {
                [] => pred.get(0),
                _ => operands[0].clone(),
            };
            Flow::result(select(&condition, &operands[1], &operands[2])?)
        },
    );
}

/// The general function of an op whose plan is its rule.
pub(super) fn apply(rule: &Rule, cx: &mut OpContext<'_>, operands: Values) -> Step {
    // The counters of loops are scalars, for which setting up columns would not pay.
    if operands[0].tensor()?.shape().is_empty() {
        let elements: Values = operands.iter().map(element_of).collect::<Result<_>>()?;
        let elements: SmallVec<[_; 3]> = elements.iter().collect();
        return Flow::result(scalar(rule.of_elements(&elements, &mut cx.env)?));
    }
    let operands: SmallVec<[_; 3]> = operands.iter().collect();
    Flow::result(rule.of_tensors(cx, &operands)?)
}

/// What `op` does to one element of each operand, if it is an elementwise op.
pub(super) fn rule_of(op: Op<'_>) -> Option<Rule> {
    let is_among = |mnemonics: &str, wanted| mnemonics.split(' ').any(|known| known == wanted);
    match op.name().split_once('.')? {
        ("stablehlo", "select") => Some(Rule::on_values(|[pred, a, b], _| select(pred, a, b))),
        ("stablehlo", "convert") => conversion::rule_of(op).ok(),
        ("stablehlo", mnemonic) if is_among(STABLEHLO, mnemonic) => rule(op, mnemonic).ok(),
        ("chlo", mnemonic) if is_among(CHLO, mnemonic) => rule(op, mnemonic).ok(),
        _ => None,
    }
}

/// The rule of the op `mnemonic`, for the types and attributes of `op`.
pub(super) fn rule(op: Op<'_>, mnemonic: &str) -> Result<Rule> {
    let ty = op.operand(0).ty();
    let element = element(ty)?;
    let found = match (mnemonic, element) {
        ("compare", element) => Some(comparing::compare(op, element)),
        ("reduce_precision", Float(format)) => Some(reduce_precision(op, format)),
        ("add", element) => Some(element.addition()),
        ("multiply", element) => Some(element.multiplication()),
        ("square", element) => Some(rules::with_itself(
            element.multiplication(),
            element.width(),
        )),
        (_, Bool) => on_integers(mnemonic, 1, Unsigned),
        (_, Int(width, signedness)) => on_integers(mnemonic, width, signedness),
        (_, Float(format)) => on_floats(mnemonic, format),
        (_, Complex(format)) => on_complex_numbers(mnemonic, format),
    };
    let unsupported = || Stop::unsupported(format!("`{}` on the type {ty}", op.name()));
    Ok(accuracy::with_tolerance(
        found.ok_or_else(unsupported)?,
        op,
        element,
    ))
}

fn on_integers(mnemonic: &str, width: u32, signedness: Signedness) -> Option<Rule> {
    let signed = move |bits: u64| sign_extend(width, bits);
    let last_bit = u64::from(width - 1);
    Some(match (mnemonic, signedness) {
        ("and", _) => Rule::int(Integer::And, width),
        ("or", _) => Rule::int(Integer::Or, width),
        ("xor", _) => Rule::int(Integer::Xor, width),
        ("not", _) => on_bits(width, width, |[a]| !a),
        ("subtract", _) => Rule::int(Integer::Sub, width),
        ("negate", _) => on_bits(width, width, |[a]| a.wrapping_neg()),
        ("abs", Signed) => int_unary(int::UnaryOp::Abs, width),
        ("sign", Signed) => on_bits(width, width, move |[a]| signed(a).signum() as u64),
        ("maximum", Signed) => Rule::int(Integer::SMax, width),
        ("maximum", Unsigned) => Rule::int(Integer::UMax, width),
        ("minimum", Signed) => Rule::int(Integer::SMin, width),
        ("minimum", Unsigned) => Rule::int(Integer::UMin, width),
        ("mulhi", Signed) => Rule::int(Integer::MulHighS, width),
        ("mulhi", Unsigned) => Rule::int(Integer::MulHighU, width),
        ("count_leading_zeros", _) => int_unary(int::UnaryOp::Ctlz, width),
        ("popcnt", _) => int_unary(int::UnaryOp::Ctpop, width),
        // An amount is unsigned, and one of the width or more shifts every bit out.
        ("shift_left", _) => on_bits(width, width, |[a, by]| a.unbounded_shl(by.min(64) as u32)),
        ("shift_right_logical", _) => {
            on_bits(width, width, |[a, by]| a.unbounded_shr(by.min(64) as u32))
        }
        ("shift_right_arithmetic", _) => on_bits(width, width, move |[a, by]| {
            (signed(a) >> by.min(last_bit)) as u64
        }),
        ("divide" | "remainder", _) => division(mnemonic == "remainder", width, signedness),
        ("power", _) => rules::on_bits_or_unspecified(width, width, move |[base, exponent]| {
            match signed(base) {
                _ if signedness == Unsigned || signed(exponent) >= 0 => Ok(power(base, exponent)),
                0 => Err(0),
                // Only for these is the reciprocal no fraction.
                -1 | 1 => Ok(power(base, exponent % 2)),
                _ => Ok(0),
            }
        }),
        _ => return None,
    })
}

/// A division by zero, or one that overflows, is an error whose result is implementation-defined.
/// The plain results are XLA's.
fn division(gives_remainder: bool, width: u32, signedness: Signedness) -> Rule {
    let op = match (gives_remainder, signedness) {
        (false, Signed) => Integer::SDiv,
        (false, Unsigned) => Integer::UDiv,
        (true, Signed) => Integer::SRemWrap,
        (true, Unsigned) => Integer::URem,
    };
    rules::on_bits_or_unspecified(width, width, move |[dividend, divisor]| {
        let is_all_ones = divisor == 0 && !gives_remainder;
        let result = int::binary_word(op, width, int::Flags::NONE, dividend, divisor);
        result.ok_or(if is_all_ones { u64::MAX } else { dividend })
    })
}

/// By squaring. It wraps.
fn power(base: u64, exponent: u64) -> u64 {
    let bits = (0..u64::BITS - exponent.leading_zeros()).rev();
    bits.fold(1, |result: u64, bit| {
        let factor = if exponent >> bit & 1 == 1 { base } else { 1 };
        result.wrapping_mul(result).wrapping_mul(factor)
    })
}

fn on_floats(mnemonic: &str, format: Format) -> Option<Rule> {
    let width = format.width();
    let unary = |op| float_unary(op, format);
    let binary = |op| Rule::float(op, format);
    let special = |function| rules::special(function, format);
    Some(match mnemonic {
        "subtract" => binary(Real::Sub),
        "divide" => binary(Real::Div),
        "remainder" => binary(Real::Rem),
        "maximum" => binary(Real::Maximum),
        "minimum" => binary(Real::Minimum),
        "power" => binary(Real::Pow),
        "atan2" => binary(Real::Atan2),
        "next_after" => binary(Real::NextAfter),
        "fma" => {
            let flags = FastMath::NONE;
            Rule::on_numbers(Primitive::Fma { format, flags }, width)
        }
        "abs" => unary(UnaryOp::Abs),
        "exp2" => unary(UnaryOp::Exp2),
        "log2" => unary(UnaryOp::Log2),
        "negate" => unary(UnaryOp::Neg),
        "ceil" => unary(UnaryOp::Ceil),
        "floor" => unary(UnaryOp::Floor),
        "round_nearest_afz" => unary(UnaryOp::Round),
        "round_nearest_even" => unary(UnaryOp::RoundEven),
        "sqrt" => unary(UnaryOp::Sqrt),
        "rsqrt" => unary(UnaryOp::Rsqrt),
        "cbrt" => unary(UnaryOp::Cbrt),
        "exponential" => unary(UnaryOp::Exp),
        "exponential_minus_one" => unary(UnaryOp::Expm1),
        "log" => unary(UnaryOp::Log),
        "log_plus_one" => unary(UnaryOp::Log1p),
        "sine" => unary(UnaryOp::Sin),
        "cosine" => unary(UnaryOp::Cos),
        "tan" => unary(UnaryOp::Tan),
        "asin" => unary(UnaryOp::Asin),
        "acos" => unary(UnaryOp::Acos),
        "atan" => unary(UnaryOp::Atan),
        "sinh" => unary(UnaryOp::Sinh),
        "cosh" => unary(UnaryOp::Cosh),
        "tanh" => unary(UnaryOp::Tanh),
        "asinh" => unary(UnaryOp::Asinh),
        "acosh" => unary(UnaryOp::Acosh),
        "atanh" => unary(UnaryOp::Atanh),
        "erf" => unary(UnaryOp::Erf),
        "erfc" => unary(UnaryOp::Erfc),
        "lgamma" => unary(UnaryOp::LogGamma),
        "erf_inv" => special(Special::ErfInv),
        "digamma" => special(Special::Digamma),
        "bessel_i1e" => special(Special::BesselI1e),
        "zeta" => special(Special::Zeta),
        "polygamma" => special(Special::Polygamma),
        "logistic" => unary(UnaryOp::Neg)
            .then(unary(UnaryOp::Exp))
            .then(rules::with_constant(Real::Add, format, 1.0))
            .then(rules::with_constant(Real::Div, format, 1.0)),
        // A zero and a NaN are their own signs.
        "sign" => on_bits(width, width, move |[x]| {
            let value = float::to_f64_word(format, x).filter(|&value| value != 0.0);
            let sign = value.and_then(|value| float::from_f64_word(format, value.signum()));
            sign.unwrap_or(x)
        }),
        "is_finite" => is_class(format, Classes::FINITE),
        "is_inf" => is_class(format, Classes::INFINITE),
        "is_neg_inf" => is_class(format, Classes::NEGATIVE_INFINITE),
        "is_pos_inf" => is_class(format, Classes::POSITIVE_INFINITE),
        "real" | "conj" => rules::identity(width),
        "imag" => on_bits(width, width, |[_]| 0),
        "complex" => {
            Rule::on_values(|[re, im], _| Ok(Value::from_fields(vec![re.clone(), im.clone()])))
        }
        _ => return None,
    })
}

fn is_class(format: Format, classes: Classes) -> Rule {
    on_bits(format.width(), 1, move |[x]| {
        let x = Number::from_u64(format.width(), x);
        float::classify(format, &x)
            .is_some_and(|class| classes.intersects(class))
            .into()
    })
}

fn reduce_precision(op: Op<'_>, format: Format) -> Rule {
    let bits = |name| op.attr(name).and_then(Attr::as_u64).unwrap_or(1) as u32;
    let exponent_bits = bits("exponent_bits");
    let fraction_bits = bits("mantissa_bits");
    on_bits(format.width(), format.width(), move |[x]| {
        float::reduce_precision_word(format, exponent_bits, fraction_bits, x)
    })
}

fn on_complex_numbers(mnemonic: &str, format: Format) -> Option<Rule> {
    use complex::{BinaryOp, UnaryOp};
    let unary = |op| complex_unary(op, format);
    let derived = |function| complex_derived(function, format);
    Some(match mnemonic {
        "subtract" => Rule::complex(BinaryOp::Sub, format),
        "divide" => Rule::complex(BinaryOp::Div, format),
        "power" => Rule::complex(BinaryOp::Pow, format),
        "atan2" => Rule::complex(BinaryOp::Atan2, format),
        "maximum" => comparing::complex_extreme("GT", format),
        "minimum" => comparing::complex_extreme("LT", format),
        "abs" => of_complex(move |z, env| complex::abs(format, FastMath::NONE, &z, env)),
        "real" => of_complex(|z, _| z.re),
        "imag" => of_complex(|z, _| z.im),
        "negate" => unary(UnaryOp::Neg),
        "conj" => unary(UnaryOp::Conj),
        "sign" => unary(UnaryOp::Sign),
        "sqrt" => unary(UnaryOp::Sqrt),
        "rsqrt" => unary(UnaryOp::Rsqrt),
        "exponential" => unary(UnaryOp::Exp),
        "exponential_minus_one" => unary(UnaryOp::Expm1),
        "log" => unary(UnaryOp::Log),
        "log_plus_one" => unary(UnaryOp::Log1p),
        "sine" => unary(UnaryOp::Sin),
        "cosine" => unary(UnaryOp::Cos),
        "tan" => unary(UnaryOp::Tan),
        "tanh" => unary(UnaryOp::Tanh),
        "exp2" => derived(Derived::Exp2),
        "log2" => derived(Derived::Log2),
        "cbrt" => derived(Derived::Cbrt),
        "logistic" => derived(Derived::Logistic),
        "sinh" => derived(Derived::Sinh),
        "cosh" => derived(Derived::Cosh),
        "asin" => derived(Derived::Asin),
        "acos" => derived(Derived::Acos),
        "atan" => derived(Derived::Atan),
        "asinh" => derived(Derived::Asinh),
        "acosh" => derived(Derived::Acosh),
        "atanh" => derived(Derived::Atanh),
        _ => return None,
    })
}

fn bounds(op: Op<'_>) -> Result<[Rule; 2]> {
    Ok([rule(op, "maximum")?, rule(op, "minimum")?])
}

/// `minimum(maximum(operand, min), max)`, where each bound may be a scalar.
fn clamp([maximum, minimum]: &[Rule; 2], cx: &mut OpContext<'_>, operands: Values) -> Step {
    let sizes = sizes_of(operands[1].tensor()?.shape());
    let min = broadcast_trailing(&operands[0], &sizes)?;
    let max = broadcast_trailing(&operands[2], &sizes)?;
    let raised = maximum.of_tensors(cx, &[&operands[1], &min])?;
    Flow::result(minimum.of_tensors(cx, &[&raised, &max])?)
}
