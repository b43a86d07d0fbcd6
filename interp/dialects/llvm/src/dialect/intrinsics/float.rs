//! LangRef's intrinsics on floats: the C library's functions, conversions, and the constrained
//! operations.

use mliri_ir::{Attr, Op};
use mliri_kit::flags::fastmath;
use mliri_kit::float::{define_binary, define_fma, define_multiply_add, define_unary};
use mliri_kit::lanewise::{self, lane_format, lane_width};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{OpContext, Step};
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::float::{self, BinaryOp, Classes, FastMath, Format, Mode, Rounding, UnaryOp};
use mliri_semantics::{Env, Number};

use super::give_struct;
use super::signature::immediate;
use super::table::{add, add_defined, add_op, add_with_op, define_with_op};

/// The operations with an exact result, which also have a vector-predicated form.
pub(super) const EXACT_UNARY: [(&str, UnaryOp); 8] = [
    ("fabs", UnaryOp::Abs),
    ("sqrt", UnaryOp::Sqrt),
    ("ceil", UnaryOp::Ceil),
    ("floor", UnaryOp::Floor),
    ("rint", UnaryOp::Rint),
    ("nearbyint", UnaryOp::Rint),
    ("round", UnaryOp::Round),
    ("roundeven", UnaryOp::RoundEven),
];

pub(super) const EXACT_BINARY: [(&str, BinaryOp); 5] = [
    ("copysign", BinaryOp::CopySign),
    ("minnum", BinaryOp::MinNum),
    ("maxnum", BinaryOp::MaxNum),
    ("minimum", BinaryOp::Minimum),
    ("maximum", BinaryOp::Maximum),
];

const ELEMENTARY: [(&str, UnaryOp); 15] = [
    ("exp", UnaryOp::Exp),
    ("exp2", UnaryOp::Exp2),
    ("exp10", UnaryOp::Exp10),
    ("log", UnaryOp::Log),
    ("log2", UnaryOp::Log2),
    ("log10", UnaryOp::Log10),
    ("sin", UnaryOp::Sin),
    ("cos", UnaryOp::Cos),
    ("tan", UnaryOp::Tan),
    ("asin", UnaryOp::Asin),
    ("acos", UnaryOp::Acos),
    ("atan", UnaryOp::Atan),
    ("sinh", UnaryOp::Sinh),
    ("cosh", UnaryOp::Cosh),
    ("tanh", UnaryOp::Tanh),
];

pub(super) fn register(ops: &mut Ops) {
    for (name, op) in EXACT_UNARY
        .into_iter()
        .chain(ELEMENTARY)
        .chain([("trunc", UnaryOp::Trunc)])
    {
        define_with_op(ops, &format!("llvm.{name}"), "F -> F", |ops, name| {
            define_unary(ops, name, op)
        });
    }
    for (name, op) in EXACT_BINARY
        .into_iter()
        .chain([("pow", BinaryOp::Pow), ("atan2", BinaryOp::Atan2)])
    {
        define_with_op(ops, &format!("llvm.{name}"), "F F -> F", |ops, name| {
            define_binary(ops, name, op)
        });
    }
    add_defined(ops, "llvm.canonicalize", "F -> F", |ops, name| {
        define_unary(ops, name, UnaryOp::Canonicalize)
    });
    for (name, op) in [
        ("llvm.minimumnum", BinaryOp::MinimumNum),
        ("llvm.maximumnum", BinaryOp::MaximumNum),
    ] {
        add_defined(ops, name, "F F -> F", |ops, name| {
            define_binary(ops, name, op)
        });
    }
    define_with_op(ops, "llvm.fma", "F F F -> F", define_fma);
    define_with_op(ops, "llvm.fmuladd", "F F F -> F", define_multiply_add);
    add_with_op(ops, "llvm.powi", "F i -> F", |cx| {
        let (format, flags) = format_and_flags(cx)?;
        lanewise::apply(cx, |[a, power], env| {
            Ok(float::powi(format, flags, a, power, env))
        })
    });
    add_with_op(ops, "llvm.ldexp", "F n -> F", |cx| {
        let (format, flags) = format_and_flags(cx)?;
        lanewise::apply(cx, |[a, exponent], env| {
            Ok(float::ldexp(format, flags, a, exponent, env))
        })
    });
    add_with_op(ops, "llvm.is.fpclass", "F # -> B", |cx| {
        let format = lane_format(cx.operand_type(0))?;
        let classes = tested_classes(cx.op())?;
        lanewise::apply(cx, |[a], _| Ok(float::is_class(format, classes, a)))
    });
    register_pairs(ops);
    register_conversions(ops);
    register_constrained(ops);
}

fn format_and_flags(cx: &OpContext<'_>) -> Result<(Format, FastMath)> {
    Ok((lane_format(cx.operand_type(0))?, fastmath(cx.op())))
}

pub(super) fn tested_classes(op: Op<'_>) -> Result<Classes> {
    Ok(Classes::from_bits_truncate(immediate(op, 1, "bit")? as u32))
}

/// Runs an intrinsic that takes one float apart into two numbers.
fn split(
    cx: &mut OpContext<'_>,
    rule: impl Fn(Format, FastMath, &Number, &mut Env) -> (Number, Number),
) -> Step {
    let (format, flags) = format_and_flags(cx)?;
    let whole = cx.operand(0)?;
    give_struct(lanewise::map_to_pairs([&whole], |[a]| {
        Ok(rule(format, flags, a, &mut cx.env))
    })?)
}

fn register_pairs(ops: &mut Ops) {
    let both = |functions: [UnaryOp; 2]| {
        move |cx: &mut OpContext<'_>| {
            split(cx, |format, flags, a, env| {
                functions
                    .map(|op| float::unary(op, format, flags, a, env))
                    .into()
            })
        }
    };
    add_with_op(
        ops,
        "llvm.sincos",
        "F -> F F",
        both([UnaryOp::Sin, UnaryOp::Cos]),
    );
    add(
        ops,
        "llvm.sincospi",
        "F -> F F",
        both([UnaryOp::SinPi, UnaryOp::CosPi]),
    );
    add(ops, "llvm.modf", "F -> F F", |cx| split(cx, float::modf));
    add_with_op(ops, "llvm.frexp", "F -> F I", |cx| {
        let exponent = cx.result_type(0).fields().and_then(<[_]>::last);
        let width = lane_width(exponent.unwrap_or(cx.result_type(0)))?;
        split(cx, |format, flags, a, env| {
            float::frexp(format, flags, width, a, env)
        })
    });
}

fn register_conversions(ops: &mut Ops) {
    for (name, rounding) in [
        ("llvm.lrint", Rounding::NearestEven),
        ("llvm.llrint", Rounding::NearestEven),
        ("llvm.lround", Rounding::NearestAway),
        ("llvm.llround", Rounding::NearestAway),
    ] {
        add_with_op(ops, name, "F -> I", move |cx| {
            let format = lane_format(cx.operand_type(0))?;
            let width = lane_width(cx.result_type(0))?;
            lanewise::apply(cx, |[a], env| {
                Ok(float::round_to_int(format, width, rounding, a, env))
            })
        });
    }
    for (name, signedness) in [("llvm.fptosi.sat", Signed), ("llvm.fptoui.sat", Unsigned)] {
        add(ops, name, "F -> I", move |cx| {
            let format = lane_format(cx.operand_type(0))?;
            let width = lane_width(cx.result_type(0))?;
            lanewise::apply(cx, |[a], _| {
                Ok(float::to_int_saturating(
                    format,
                    signedness,
                    width,
                    Rounding::TowardZero,
                    a,
                ))
            })
        });
    }
    add(ops, "llvm.convert.to.fp16", "f -> h", |cx| {
        let from = lane_format(cx.operand_type(0))?;
        lanewise::apply(cx, |[a], env| {
            Ok(float::convert(from, Format::F16, FastMath::NONE, a, env))
        })
    });
    add(ops, "llvm.convert.from.fp16", "h -> f", |cx| {
        let to = lane_format(cx.result_type(0))?;
        lanewise::apply(cx, |[a], env| {
            Ok(float::convert(Format::F16, to, FastMath::NONE, a, env))
        })
    });
}

/// LLVM's numbers for the rounding modes. `dynamic` is the default mode, which no run can leave.
fn constrained_mode(op: Op<'_>) -> Result<Mode> {
    Ok(Mode::constrained(
        match op.attr("roundingmode").and_then(Attr::as_u64) {
            Some(0) => Rounding::TowardZero,
            Some(1 | 7) | None => Rounding::NearestEven,
            Some(2) => Rounding::Upward,
            Some(3) => Rounding::Downward,
            Some(4) => Rounding::NearestAway,
            Some(other) => return Err(Stop::invalid(format!("{other} is no rounding mode"))),
        },
    ))
}

/// These exist only as ops: the intrinsics take metadata, which no call can pass.
fn register_constrained(ops: &mut Ops) {
    for name in ["fpext", "fptrunc"] {
        add_op(
            ops,
            &format!("llvm.intr.experimental.constrained.{name}"),
            "F -> G",
            |cx| {
                let from = lane_format(cx.operand_type(0))?;
                let to = lane_format(cx.result_type(0))?;
                let mode = constrained_mode(cx.op())?;
                lanewise::apply(cx, |[a], env| Ok(float::convert(from, to, mode, a, env)))
            },
        );
    }
    for (name, signedness) in [("sitofp", Signed), ("uitofp", Unsigned)] {
        add_op(
            ops,
            &format!("llvm.intr.experimental.constrained.{name}"),
            "I -> F",
            move |cx| {
                let format = lane_format(cx.result_type(0))?;
                let mode = constrained_mode(cx.op())?;
                lanewise::apply(cx, |[a], env| {
                    Ok(float::from_int(format, signedness, mode, a, env))
                })
            },
        );
    }
}
