//! The `math` dialect.

use mliri_kit::flags::fastmath;
use mliri_kit::lanewise::{self, lane_format};
use mliri_kit::{float, integer};
use mliri_machine::Flow;
use mliri_machine::registry::Ops;
use mliri_semantics::float::{
    BinaryOp, Classes, UnaryOp, apply_fastmath, binary, clamp, from_f64, is_class, powi, to_f64,
    unary,
};
use mliri_semantics::{Choice, int};

pub(super) const UNARY: [(&str, UnaryOp); 30] = [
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
    ("math.rsqrt", UnaryOp::Rsqrt),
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
    ops.add("math.atan2", |cx| {
        let format = lane_format(cx.operand_type(0))?;
        let flags = fastmath(cx.op());
        lanewise::apply(cx, |[y, x], env| {
            let angle = binary(BinaryOp::Atan2, format, flags, y, x, env);
            // No ray goes through the origin. The lowering follows C there, and the folder gives
            // NaN.
            let is_origin = [y, x]
                .iter()
                .all(|coordinate| to_f64(format, coordinate) == Some(0.0));
            Ok(if is_origin {
                env.chooser
                    .either(Choice::Unspecified, angle, from_f64(format, f64::NAN))
            } else {
                angle
            })
        })
    });
    float::define_binary(ops, "math.copysign", BinaryOp::CopySign);
    float::define_binary(ops, "math.powf", BinaryOp::Pow);
    float::define_fma(ops, "math.fma");
    ops.add("math.clampf", |cx| {
        let format = lane_format(cx.operand_type(0))?;
        let flags = fastmath(cx.op());
        lanewise::apply(cx, |[value, min, max], env| {
            Ok(clamp(format, flags, value, min, max, env))
        })
    });
    ops.add("math.fpowi", |cx| {
        let format = lane_format(cx.operand_type(0))?;
        let flags = fastmath(cx.op());
        lanewise::apply(cx, |[base, exponent], env| {
            Ok(powi(format, flags, base, exponent, env))
        })
    });
    ops.add("math.sincos", |cx| {
        let format = lane_format(cx.operand_type(0))?;
        let flags = fastmath(cx.op());
        let angles = cx.operand(0)?;
        Flow::results(lanewise::map_to_pairs([&angles], |[angle]| {
            Ok([UnaryOp::Sin, UnaryOp::Cos]
                .map(|op| unary(op, format, flags, angle, &mut cx.env))
                .into())
        })?)
    });
    for (name, classes) in [
        ("math.isfinite", Classes::FINITE),
        ("math.isinf", Classes::INFINITE),
        ("math.isnan", Classes::NAN),
        ("math.isnormal", Classes::NORMAL),
    ] {
        ops.add(name, move |cx| {
            let format = lane_format(cx.operand_type(0))?;
            let flags = fastmath(cx.op());
            lanewise::apply(cx, |[a], env| {
                Ok(is_class(
                    format,
                    classes,
                    &apply_fastmath(format, flags, a, env),
                ))
            })
        });
    }
}
