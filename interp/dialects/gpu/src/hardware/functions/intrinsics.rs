//! The arithmetic intrinsics of LLVM's NVPTX back end, by their names after `llvm.nvvm.`: an
//! operation, and then modifiers and a type as in PTX.

use mliri_semantics::float::{self, BinaryOp, FastMath, Format, Rounding, UnaryOp};
use mliri_semantics::{Number, Signedness};

use super::{
    Function, Scalar, absolute_difference, conversion, half, halves, multiply_24, multiply_high,
    saturated,
};
use crate::hardware::convert::{self, Conversion, canonical, flushed};
use crate::hardware::integers::{Factors, Permutation, dot};
use crate::hardware::modifiers::Modifiers;

pub(super) fn find(name: &str) -> Option<Function> {
    let mut parts = name.split('.');
    let operation = parts.next()?;
    let mut modifiers = Modifiers(parts.collect());
    let function = integer(name).inspect(|_| modifiers.0.clear());
    let function =
        function.or_else(
            || match operation.split_once('2').filter(|(_, to)| !to.is_empty()) {
                _ if modifiers.has("to") => converting_bytes(operation, &mut modifiers),
                Some((from, to)) => converting(from, to, &mut modifiers),
                None => arithmetic(operation, &mut modifiers),
            },
        );
    function.filter(|_| modifiers.0.is_empty())
}

fn integer(name: &str) -> Option<Function> {
    let (operation, suffix) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_signed = !suffix.starts_with('u');
    let width = match suffix.trim_start_matches('u') {
        "s" => Some(16),
        "i" => Some(32),
        "ll" => Some(64),
        _ => None,
    };
    Some(match (operation, suffix) {
        ("mulhi", _) => multiply_high(width?, is_signed),
        ("mul24", "i" | "ui") => multiply_24(is_signed),
        ("sad", _) => absolute_difference(width?, is_signed),
        ("idp4a.s" | "idp4a.u", "s" | "u") => {
            let is_first_signed = operation.ends_with('s');
            Function::new(&[32; 3], move |x, _| {
                let [a, b] = [&x[0], &x[1]]
                    .map(|argument| [0, 8, 16, 24].map(|offset| argument.extract(offset, 8)));
                let a = Factors {
                    entries: &a,
                    is_signed: is_first_signed,
                };
                let b = Factors {
                    entries: &b,
                    is_signed,
                };
                dot(a, b, &x[2])
            })
        }
        ("d2i", "lo") => half(0),
        ("d2i", "hi") => half(32),
        ("lohi", "i2d") => halves(false),
        ("prmt", "" | "f4e" | "b4e") => {
            let mode = Permutation::from_name(suffix).unwrap_or_default();
            Function::new(&[32; 3], move |x, _| mode.apply(&x[0], &x[1], &x[2]))
        }
        ("prmt", "rc8" | "ecl" | "ecr" | "rc16") => {
            let mode = Permutation::from_name(suffix).unwrap_or_default();
            Function::new(&[32; 2], move |x, _| mode.apply(&x[0], &x[0], &x[1]))
        }
        _ => return None,
    })
}

/// A float type, and how many of them a register packs.
fn float_type(name: &str) -> Option<(Format, u32)> {
    let (name, count) = name
        .strip_suffix("x2")
        .or(name.strip_prefix("v2"))
        .map_or((name, 1), |name| (name, 2));
    let format = match name {
        "f" | "ff" => Format::F32,
        "d" => Format::F64,
        "h" => Format::F16,
        "e4m3" => Format::F8E4M3FN,
        "e5m2" => Format::F8E5M2,
        "f16" | "bf16" | "tf32" | "f32" | "f64" => Format::from_name(name)?,
        _ => return None,
    };
    Some((format, count))
}

/// Such as `f2i.rz.ftz` and `ff2bf16x2.rn.relu`.
fn converting(from: &str, to: &str, modifiers: &mut Modifiers<'_>) -> Option<Function> {
    let scalar = |name: &str| match name {
        "i" => Some(Scalar::Int(Signedness::Signed, 32)),
        "ui" => Some(Scalar::Int(Signedness::Unsigned, 32)),
        "ll" => Some(Scalar::Int(Signedness::Signed, 64)),
        "ull" => Some(Scalar::Int(Signedness::Unsigned, 64)),
        _ => float_type(name).map(|(format, _)| Scalar::Float(format)),
    };
    let rounding = modifiers.take(convert::rounding)?;
    let flushes = modifiers.has("ftz");
    let source = scalar(from)?;
    let target = scalar(to)?;
    let is_single = |scalar| matches!(scalar, Scalar::Float(Format::F32));
    let function = match (source, target) {
        (Scalar::Float(source), Scalar::Float(target)) => {
            let how = Conversion {
                rounding,
                is_finite: modifiers.has("satfinite"),
                is_rectified: modifiers.has("relu"),
            };
            // The first of a pair goes in the high half.
            Function::new(
                &vec![source.width(); if from == "ff" { 2 } else { 1 }],
                move |x, env| {
                    x.iter().fold(Number::zero(0), |high, argument| {
                        how.apply(source, target, argument, env).concat(&high)
                    })
                },
            )
        }
        _ => conversion(source, target, rounding)?,
    };
    Some(flushing(
        function,
        Format::F32,
        flushes && is_single(source),
        flushes && is_single(target),
    ))
}

/// Such as `ff.to.e4m3x2.rn` and `e5m2x2.to.f16x2.rn.relu`. A conversion to 8 bits always
/// saturates.
fn converting_bytes(from: &str, modifiers: &mut Modifiers<'_>) -> Option<Function> {
    let (source, count) = float_type(from)?;
    let (target, _) = modifiers.take(float_type)?;
    let rounding = modifiers.take(convert::rounding)?;
    let is_rectified = modifiers.has("relu");
    let how = Conversion {
        rounding,
        is_finite: target.width() == 8,
        is_rectified,
    };
    let width = source.width();
    Some(Function::new(
        &vec![width * count; 2 / count as usize],
        move |x, env| {
            let pair = x
                .iter()
                .fold(Number::zero(0), |high, argument| argument.concat(&high));
            let [low, high] = [0, width]
                .map(|offset| how.apply(source, target, &pair.extract(offset, width), env));
            low.concat(&high)
        },
    ))
}

/// `div.approx.f32` multiplies by a reciprocal, which is zero for a divisor between 2^126 and
/// 2^128.
fn approximate_quotient() -> Function {
    Function::new(&[32; 2], |x, env| {
        let is_huge = x[1]
            .extract(0, 31)
            .to_u64()
            .is_some_and(|bits| (0x7E80_0001..0x7F80_0000).contains(&bits));
        if is_huge {
            let zero = Number::zero(31).concat(&x[1].extract(31, 1));
            float::binary(
                BinaryOp::Mul,
                Format::F32,
                FastMath::NONE,
                &x[0],
                &zero,
                env,
            )
        } else {
            float::binary(BinaryOp::Div, Format::F32, FastMath::AFN, &x[0], &x[1], env)
        }
    })
}

/// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64` read and write only the high 32 bits.
fn gross(function: Function) -> Function {
    let high = |value: &Number| Number::zero(32).concat(&value.extract(32, 32));
    Function::new(&[64], move |x, env| {
        high(&canonical(
            Format::F64,
            (function.rule)(&[high(&x[0])], env),
        ))
    })
}

fn flushing(function: Function, format: Format, inputs: bool, result: bool) -> Function {
    let flush = move |value, is_on| if is_on { flushed(format, value) } else { value };
    Function::new(&function.parameters.clone(), move |x, env| {
        let arguments: Vec<_> = x
            .iter()
            .map(|argument| flush(argument.clone(), inputs))
            .collect();
        flush((function.rule)(&arguments, env), result)
    })
}

fn arithmetic(operation: &str, modifiers: &mut Modifiers<'_>) -> Option<Function> {
    let (format, count) = modifiers.take(float_type).unwrap_or((Format::F32, 1));
    let rounding = modifiers.take(convert::rounding).unwrap_or_default();
    let flushes = modifiers.has("ftz");
    let is_full = modifiers.has("full");
    let is_approximate = is_full || modifiers.has("approx");
    let width = format.width();
    let unary = |op| Function::unary(op, format, Rounding::NearestEven);
    let mut function = match operation {
        "fabs" | "abs" => unary(UnaryOp::Abs),
        "neg" => unary(UnaryOp::Neg),
        "floor" => unary(UnaryOp::Floor),
        "ceil" => unary(UnaryOp::Ceil),
        "trunc" => unary(UnaryOp::Trunc),
        "round" => unary(UnaryOp::RoundEven),
        "ex2" => unary(UnaryOp::Exp2),
        "lg2" => unary(UnaryOp::Log2),
        "sin" => unary(UnaryOp::Sin),
        "cos" => unary(UnaryOp::Cos),
        "tanh" => unary(UnaryOp::Tanh),
        "rsqrt" => unary(UnaryOp::Rsqrt),
        "saturate" => Function::new(&[width], move |x, _| saturated(format, x[0].clone())),
        "fmin" | "fmax" => extremum(
            operation == "fmax",
            format,
            modifiers.has("nan"),
            modifiers.has("xorsign") && modifiers.has("abs"),
        ),
        "sqrt" if is_approximate => Function::new(&[width], move |x, env| {
            float::unary(UnaryOp::Sqrt, format, FastMath::AFN, &x[0], env)
        }),
        "div" if is_approximate && !is_full && format == Format::F32 => approximate_quotient(),
        "div" | "rcp" if is_approximate => {
            let one = float::from_f64(format, 1.0);
            Function::new(
                &[width; 2][usize::from(operation == "rcp")..],
                move |x, env| {
                    let (a, b) = if let [a, b] = x {
                        (a, b)
                    } else {
                        (&one, &x[0])
                    };
                    float::binary(BinaryOp::Div, format, FastMath::AFN, a, b, env)
                },
            )
        }
        _ => Function::rounded(operation, format, rounding)?,
    };
    if matches!(operation, "rcp" | "rsqrt") && format == Format::F64 && is_approximate && flushes {
        function = gross(function);
    }
    if modifiers.has("sat") {
        function = function.map(move |result, _| saturated(format, result));
    }
    if modifiers.has("relu") {
        let rectify = Conversion {
            is_rectified: true,
            ..Conversion::default()
        };
        function = function.map(move |result, env| rectify.apply(format, format, &result, env));
    }
    let function = flushing(function, format, flushes, flushes);
    let parameters: Vec<_> = function
        .parameters
        .iter()
        .map(|width| width * count)
        .collect();
    Some(Function::new(&parameters, move |x, env| {
        (0..count).fold(Number::zero(0), |low, lane| {
            let arguments: Vec<_> = x
                .iter()
                .map(|argument| argument.extract(lane * width, width))
                .collect();
            low.concat(&(function.rule)(&arguments, env))
        })
    }))
}

/// PTX's `min` and `max`. With `is_signed_apart` (`.xorsign.abs`) they compare magnitudes, and
/// multiply the signs.
fn extremum(is_max: bool, format: Format, keeps_nan: bool, is_signed_apart: bool) -> Function {
    let op = [
        [BinaryOp::MinimumNum, BinaryOp::Minimum],
        [BinaryOp::MaximumNum, BinaryOp::Maximum],
    ];
    let op = op[usize::from(is_max)][usize::from(keeps_nan)];
    let sign = format.width() - 1;
    Function::new(&[format.width(); 2], move |x, env| {
        let [a, b] = [&x[0], &x[1]].map(|argument| {
            if is_signed_apart {
                argument.extract(0, sign).extract(0, sign + 1)
            } else {
                argument.clone()
            }
        });
        let result = float::binary(op, format, FastMath::NONE, &a, &b, env);
        let is_negative = Number::from_bool(x[0].extract(sign, 1) != x[1].extract(sign, 1));
        let is_signed = is_signed_apart && result.is_defined();
        canonical(
            format,
            if is_signed {
                result.extract(0, sign).concat(&is_negative)
            } else {
                result
            },
        )
    })
}
