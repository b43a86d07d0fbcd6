//! The `complex` dialect, whose ops take no vectors or tensors.

use mliri_ir::TypeKind;
use mliri_kit::flags::fastmath;
use mliri_kit::lanewise::{lane_format, lane_width};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Stop;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::complex::{self, BinaryOp, Complex, UnaryOp};
use mliri_semantics::float::{FastMath, Format, apply_fastmath};
use mliri_semantics::{Env, Number};

use crate::arith;

pub fn register(ops: &mut Ops) {
    ops.constant("complex.constant", arith::constant);
    ops.add("complex.create", |cx| {
        Flow::result(Value::from_fields(vec![cx.operand(0)?, cx.operand(1)?]))
    });
    ops.add("complex.bitcast", bitcast);
    for (name, op) in [
        ("complex.add", BinaryOp::Add),
        ("complex.sub", BinaryOp::Sub),
        ("complex.mul", BinaryOp::Mul),
        ("complex.div", BinaryOp::Div),
        ("complex.pow", BinaryOp::Pow),
        ("complex.atan2", BinaryOp::Atan2),
    ] {
        ops.add(name, move |cx| {
            let b = cx.operand(1)?.complex()?;
            apply(cx, |format, flags, a, env| {
                complex::binary(op, format, flags, a, &b, env)
            })
        });
    }
    for (name, op) in [
        ("complex.neg", UnaryOp::Neg),
        ("complex.conj", UnaryOp::Conj),
        ("complex.sign", UnaryOp::Sign),
        ("complex.sqrt", UnaryOp::Sqrt),
        ("complex.rsqrt", UnaryOp::Rsqrt),
        ("complex.exp", UnaryOp::Exp),
        ("complex.expm1", UnaryOp::Expm1),
        ("complex.log", UnaryOp::Log),
        ("complex.log1p", UnaryOp::Log1p),
        ("complex.sin", UnaryOp::Sin),
        ("complex.cos", UnaryOp::Cos),
        ("complex.tan", UnaryOp::Tan),
        ("complex.tanh", UnaryOp::Tanh),
    ] {
        ops.add(name, move |cx| {
            apply(cx, |format, flags, a, env| {
                complex::unary(op, format, flags, a, env)
            })
        });
    }
    ops.add("complex.re", |cx| {
        apply(cx, |format, flags, a, env| {
            apply_fastmath(format, flags, &a.re, env)
        })
    });
    ops.add("complex.im", |cx| {
        apply(cx, |format, flags, a, env| {
            apply_fastmath(format, flags, &a.im, env)
        })
    });
    ops.add("complex.abs", |cx| apply(cx, complex::abs));
    ops.add("complex.angle", |cx| apply(cx, complex::angle));
    ops.add("complex.eq", |cx| compare(cx, complex::equal));
    ops.add("complex.neq", |cx| compare(cx, complex::not_equal));
    ops.add("complex.powi", |cx| {
        let exponent = cx.operand(1)?.number()?.clone();
        apply(cx, |format, flags, a, env| {
            complex::powi(format, flags, a, &exponent, env)
        })
    });
}

/// Runs an op whose result is `rule` of its first operand.
fn apply<T: Into<Value>>(
    cx: &mut OpContext<'_>,
    rule: impl FnOnce(Format, FastMath, &Complex, &mut Env) -> T,
) -> Step {
    let TypeKind::Complex(part) = cx.operand_type(0).kind() else {
        return Err(Stop::invalid("the operand must be a complex number"));
    };
    let format = lane_format(part)?;
    let flags = fastmath(cx.op());
    let a = cx.operand(0)?.complex()?;
    Flow::result(rule(format, flags, &a, &mut cx.env))
}

fn compare(
    cx: &mut OpContext<'_>,
    rule: fn(Format, &Complex, &Complex, &mut Env) -> Number,
) -> Step {
    let b = cx.operand(1)?.complex()?;
    apply(cx, |format, _, a, env| rule(format, a, &b, env))
}

/// As through memory: the real part is the low half.
fn bitcast(cx: &mut OpContext<'_>) -> Step {
    let operand = cx.operand(0)?;
    match (&operand, cx.result_type(0).kind()) {
        (Value::Number(bits), TypeKind::Complex(part)) => {
            let width = lane_width(part)?;
            Flow::result(Complex {
                re: bits.extract(0, width),
                im: bits.extract(width, width),
            })
        }
        (Value::Number(_), _) | (_, TypeKind::Complex(_)) => Flow::result(operand),
        _ => operand
            .complex()
            .and_then(|parts| Flow::result(parts.re.concat(&parts.im))),
    }
}
