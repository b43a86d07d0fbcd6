//! The `math` dialect.

use mliri_kit::flags::fastmath;
use mliri_kit::lanewise::{self, lane_format};
use mliri_kit::{float, integer, scalar};
use mliri_machine::instruction::{Custom, Operation, Primitive};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{
    BinaryOp, Classes, FastMath, Format, UnaryOp, apply_fastmath, binary, binary_word, clamp,
    from_f64, is_class, powi, to_f64, unary, unary_word,
};
use mliri_semantics::{Choice, int};

const UNARY: [(&str, UnaryOp); 29] = [
    ("math.absf", UnaryOp::Abs),
    ("math.acos", UnaryOp::Acos),
    ("math.acosh", UnaryOp::Acosh),
    ("math.asin", UnaryOp::Asin),
    ("math.asinh", UnaryOp::Asinh),
    ("math.atan", UnaryOp::Atan),
    ("math.atanh", UnaryOp::Atanh),
    ("math.cbrt", UnaryOp::Cbrt),
    ("math.ceil", UnaryOp::Ceil),
    ("math.cos", UnaryOp::Cos),
    ("math.cosh", UnaryOp::Cosh),
    ("math.erf", UnaryOp::Erf),
    ("math.erfc", UnaryOp::Erfc),
    ("math.exp", UnaryOp::Exp),
    ("math.exp2", UnaryOp::Exp2),
    ("math.expm1", UnaryOp::Expm1),
    ("math.floor", UnaryOp::Floor),
    ("math.log", UnaryOp::Log),
    ("math.log10", UnaryOp::Log10),
    ("math.log1p", UnaryOp::Log1p),
    ("math.log2", UnaryOp::Log2),
    ("math.round", UnaryOp::Round),
    ("math.roundeven", UnaryOp::RoundEven),
    ("math.sin", UnaryOp::Sin),
    ("math.sinh", UnaryOp::Sinh),
    ("math.sqrt", UnaryOp::Sqrt),
    ("math.tan", UnaryOp::Tan),
    ("math.tanh", UnaryOp::Tanh),
    ("math.trunc", UnaryOp::Trunc),
];

pub fn register(ops: &mut Ops) {
    integer::define_unary(ops, "math.absi", |_| int::UnaryOp::Abs);
    integer::define_unary(ops, "math.ctlz", |_| int::UnaryOp::Ctlz);
    integer::define_unary(ops, "math.cttz", |_| int::UnaryOp::Cttz);
    integer::define_unary(ops, "math.ctpop", |_| int::UnaryOp::Ctpop);
    integer::define_binary(ops, "math.ipowi", int::BinaryOp::Pow);

    for (name, op) in UNARY {
        float::define_unary(ops, name, op);
    }
    float::define_binary(ops, "math.copysign", BinaryOp::CopySign);
    float::define_binary(ops, "math.powf", BinaryOp::Pow);
    float::define_fma(ops, "math.fma");
    scalar::define(ops, "math.rsqrt", rsqrt);
    scalar::define(ops, "math.atan2", atan2);
    scalar::define(ops, "math.clampf", |op| {
        let format = lane_format(op.result_type()?)?;
        let flags = fastmath(*op);
        Custom::new(*op, move |[value, min, max], env| {
            Ok(clamp(format, flags, value, min, max, env))
        })
    });
    scalar::define(ops, "math.fpowi", |op| {
        let format = lane_format(op.result_type()?)?;
        let flags = fastmath(*op);
        Custom::new(*op, move |[base, exponent], env| {
            Ok(powi(format, flags, base, exponent, env))
        })
    });
    ops.define("math.sincos", SinCos::prepare, SinCos::run);
    for (name, classes) in [
        ("math.isfinite", Classes::FINITE),
        ("math.isinf", Classes::INFINITE),
        ("math.isnan", Classes::NAN),
        ("math.isnormal", Classes::NORMAL),
    ] {
        scalar::define(ops, name, move |op| test_class(op, classes));
    }
}

fn rsqrt(op: OpView<'_>) -> Result<Operation> {
    let format = lane_format(op.result_type()?)?;
    let flags = fastmath(*op);
    if !op.program().divides_for_rsqrt() {
        let op = UnaryOp::Rsqrt;
        return Ok(Primitive::FloatUnary { op, format, flags }.into());
    }
    let one = from_f64(format, 1.0);
    let plain_one = one.to_u64().filter(|_| flags.is_empty());
    let quotient = Custom::new(*op, move |[x], env| {
        let root = unary(UnaryOp::Sqrt, format, flags, x, env);
        Ok(binary(BinaryOp::Div, format, flags, &one, &root, env))
    })?;
    let plain_case = move |[x, ..]: [u64; 3]| {
        let root = unary_word(UnaryOp::Sqrt, format, x)?;
        binary_word(BinaryOp::Div, format, plain_one?, root)
    };
    Ok(quotient.with_plain_case(plain_case).into())
}

/// No ray goes through the origin, so the angle there is a choice: the lowering follows C, and the
/// folder gives NaN.
fn atan2(op: OpView<'_>) -> Result<Custom> {
    let format = lane_format(op.result_type()?)?;
    let flags = fastmath(*op);
    Custom::new(*op, move |[y, x], env| {
        let angle = binary(BinaryOp::Atan2, format, flags, y, x, env);
        let is_zero = |coordinate| to_f64(format, coordinate) == Some(0.0);
        if is_zero(y) && is_zero(x) {
            let nan = from_f64(format, f64::NAN);
            return Ok(env.chooser.either(Choice::Unspecified, angle, nan));
        }
        Ok(angle)
    })
}

/// Whether a float belongs to one of these classes.
fn test_class(op: OpView<'_>, classes: Classes) -> Result<Custom> {
    let format = lane_format(op.type_of(op.named("operand")?))?;
    let flags = fastmath(*op);
    Custom::new(*op, move |[operand], env| {
        let operand = apply_fastmath(format, flags, operand, env);
        Ok(is_class(format, classes, &operand))
    })
}

struct SinCos {
    angle: Operand,
    format: Format,
    flags: FastMath,
}

impl SinCos {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let angle = op.named("operand")?;
        Ok(Self {
            angle,
            format: lane_format(op.type_of(angle))?,
            flags: fastmath(*op),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let angles = cx.read(self.angle)?;
        Flow::results(lanewise::map_to_pairs([&angles], |[angle]| {
            let sine = unary(UnaryOp::Sin, self.format, self.flags, angle, &mut cx.env);
            let cosine = unary(UnaryOp::Cos, self.format, self.flags, angle, &mut cx.env);
            Ok((sine, cosine))
        })?)
    }
}
