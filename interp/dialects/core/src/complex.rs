//! The `complex` dialect, whose ops take no vectors or tensors.

use mliri_ir::TypeKind;
use mliri_kit::flags::fastmath;
use mliri_kit::lanewise::{lane_format, lane_width};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Env;
use mliri_semantics::complex::{self, BinaryOp, Complex, UnaryOp};
use mliri_semantics::float::{FastMath, Format, apply_fastmath};

use crate::arith;

pub fn register(ops: &mut Ops) {
    ops.constant("complex.constant", arith::constant);
    ops.define_on(
        "complex.create",
        ["real", "imaginary"],
        |[real, imaginary], cx| {
            Flow::result(Value::from_fields(vec![
                cx.read(real)?,
                cx.read(imaginary)?,
            ]))
        },
    );
    ops.define_on("complex.bitcast", ["operand"], bitcast);
    for (name, op) in [
        ("complex.add", BinaryOp::Add),
        ("complex.sub", BinaryOp::Sub),
        ("complex.mul", BinaryOp::Mul),
        ("complex.div", BinaryOp::Div),
        ("complex.pow", BinaryOp::Pow),
        ("complex.atan2", BinaryOp::Atan2),
    ] {
        define_binary(ops, name, move |format, flags, lhs, rhs, env| {
            complex::binary(op, format, flags, lhs, rhs, env)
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
        define_unary(ops, name, move |format, flags, operand, env| {
            complex::unary(op, format, flags, operand, env)
        });
    }
    define_unary(ops, "complex.re", |format, flags, operand, env| {
        apply_fastmath(format, flags, &operand.re, env)
    });
    define_unary(ops, "complex.im", |format, flags, operand, env| {
        apply_fastmath(format, flags, &operand.im, env)
    });
    define_unary(ops, "complex.abs", complex::abs);
    define_unary(ops, "complex.angle", complex::angle);
    define_binary(ops, "complex.eq", |format, _, lhs, rhs, env| {
        complex::equal(format, lhs, rhs, env)
    });
    define_binary(ops, "complex.neq", |format, _, lhs, rhs, env| {
        complex::not_equal(format, lhs, rhs, env)
    });
    ops.define("complex.powi", |op| Plan::prepare(op, ["lhs", "rhs"]), powi);
}

/// An op whose first operand is a complex number.
struct Plan<const N: usize> {
    operands: [Operand; N],
    /// The format of its two parts.
    format: Format,
    flags: FastMath,
}

impl<const N: usize> Plan<N> {
    fn prepare(op: OpView<'_>, operand_names: [&str; N]) -> Result<Self> {
        let operands = op.all_named(operand_names)?;
        let TypeKind::Complex(part) = op.type_of(operands[0]).kind() else {
            return Err(Stop::invalid("the operand must be a complex number"));
        };
        Ok(Self {
            operands,
            format: lane_format(part)?,
            flags: fastmath(*op),
        })
    }
}

fn define_unary<T: Into<Value>>(
    ops: &mut Ops,
    name: &str,
    rule: impl Fn(Format, FastMath, &Complex, &mut Env) -> T + Send + Sync + 'static,
) {
    let prepare = |op: OpView<'_>| Plan::prepare(op, ["operand"]);
    ops.define(name, prepare, move |plan, cx| {
        let [operand] = plan.operands;
        let operand = cx.read(operand)?.complex()?;
        Flow::result(rule(plan.format, plan.flags, &operand, &mut cx.env))
    });
}

fn define_binary<T: Into<Value>>(
    ops: &mut Ops,
    name: &str,
    rule: impl Fn(Format, FastMath, &Complex, &Complex, &mut Env) -> T + Send + Sync + 'static,
) {
    let prepare = |op: OpView<'_>| Plan::prepare(op, ["lhs", "rhs"]);
    ops.define(name, prepare, move |plan, cx| {
        let [lhs, rhs] = plan.operands;
        let lhs = cx.read(lhs)?.complex()?;
        let rhs = cx.read(rhs)?.complex()?;
        Flow::result(rule(plan.format, plan.flags, &lhs, &rhs, &mut cx.env))
    });
}

fn powi(plan: &Plan<2>, cx: &mut OpContext<'_>) -> Step {
    let [base, exponent] = plan.operands;
    let base = cx.read(base)?.complex()?;
    let exponent = cx.read(exponent)?;
    let exponent = exponent.number()?;
    Flow::result(complex::powi(
        plan.format,
        plan.flags,
        &base,
        exponent,
        &mut cx.env,
    ))
}

/// As through memory: the real part is the low half.
fn bitcast([operand]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let operand = cx.read(operand)?;
    match (&operand, cx.result_type(0).kind()) {
        (Value::Number(bits), TypeKind::Complex(part)) => {
            let width = lane_width(part)?;
            Flow::result(Complex {
                re: bits.extract(0, width),
                im: bits.extract(width, width),
            })
        }
        (Value::Number(_), _) | (_, TypeKind::Complex(_)) => Flow::result(operand),
        _ => {
            let Complex { re, im } = operand.complex()?;
            Flow::result(re.concat(&im))
        }
    }
}
