//! The functions of the libdevice User's Guide that take no pointer, by their names after `__nv_`.

use mliri_kit::c_math::{BINARY, UNARY};
use mliri_semantics::float::{self, BinaryOp, Classes, FastMath, Format, Rounding, UnaryOp};
use mliri_semantics::{Number, Signedness, int};

use super::{
    Function, Scalar, absolute_difference, conversion, half, halves, intrinsics, multiply_24,
    multiply_high, saturated, special,
};
use crate::hardware::integers::{Permutation, compute, extrema};

const NEAREST: Rounding = Rounding::NearestEven;
/// These also have a `fast_` form.
const FAST: [&str; 9] = [
    "sinf", "cosf", "tanf", "tanhf", "expf", "exp10f", "logf", "log2f", "log10f",
];

pub(super) fn find(name: &str) -> Option<Function> {
    let name = match name {
        "fast_fdividef" => return intrinsics::find("div.approx.f"),
        "fast_powf" => return Some(fast_power()),
        "rcp64h" => return intrinsics::find("rcp.approx.ftz.d"),
        _ => name
            .strip_prefix("fast_")
            .filter(|name| FAST.contains(name))
            .unwrap_or(name),
    };
    let single = || real(name.strip_suffix('f')?, Format::F32);
    integer(name)
        .or_else(|| bits(name))
        .or_else(|| with_rounding(name))
        .or_else(|| real(name, Format::F64))
        .or_else(single)
}

/// It is `exp2(y * log2(x))`, so that a negative base gives NaN.
fn fast_power() -> Function {
    Function::new(&[32; 2], |x, env| {
        let logarithm = float::unary(UnaryOp::Log2, Format::F32, NEAREST, &x[0], env);
        let exponent = float::binary(BinaryOp::Mul, Format::F32, NEAREST, &x[1], &logarithm, env);
        float::unary(UnaryOp::Exp2, Format::F32, NEAREST, &exponent, env)
    })
}

fn integer(name: &str) -> Option<Function> {
    let unary = |op, width, result| {
        Function::new(&[width], move |x, env| {
            int::unary(op, &x[0], env).extract(0, result)
        })
    };
    let width = if name.contains("ll") || name.contains("64") {
        64
    } else {
        32
    };
    let is_signed = !name.starts_with('u');
    let binary = |op| Function::new(&[width; 2], move |x, env| compute(op, &x[0], &x[1], env));
    let [least, greatest] = extrema(is_signed);
    Some(match name {
        "abs" | "llabs" => unary(int::UnaryOp::Abs, width, width),
        "brev" | "brevll" => unary(int::UnaryOp::BitReverse, width, width),
        "clz" | "clzll" => unary(int::UnaryOp::Ctlz, width, 32),
        "popc" | "popcll" => unary(int::UnaryOp::Ctpop, width, 32),
        "ffs" | "ffsll" => Function::integers(width, false, 32, |[a]| {
            if a == 0 {
                0
            } else {
                (a.trailing_zeros() + 1).into()
            }
        }),
        "min" | "umin" | "llmin" | "ullmin" => binary(least),
        "max" | "umax" | "llmax" | "ullmax" => binary(greatest),
        "hadd" | "uhadd" => Function::integers(32, is_signed, 32, |[a, b]| (a + b) >> 1),
        "rhadd" | "urhadd" => Function::integers(32, is_signed, 32, |[a, b]| (a + b + 1) >> 1),
        "mulhi" | "umulhi" | "mul64hi" | "umul64hi" => multiply_high(width, is_signed),
        "mul24" | "umul24" => multiply_24(is_signed),
        "sad" | "usad" => absolute_difference(32, is_signed),
        // It ignores the bit of each selector that copies a sign.
        "byte_perm" => Function::new(&[32; 3], |x, _| {
            let selector = x[2]
                .to_u64()
                .map_or(x[2].clone(), |bits| Number::from_u64(32, bits & 0x7777));
            Permutation::Generic.apply(&x[0], &x[1], &selector)
        }),
        _ => return None,
    })
}

/// Functions of a float's bits.
fn bits(name: &str) -> Option<Function> {
    let format = if name.ends_with('f') {
        Format::F32
    } else {
        Format::F64
    };
    let width = format.width();
    let is = |classes| {
        Function::new(&[width], move |x, _| {
            float::is_class(format, classes, &x[0]).extract(0, 32)
        })
    };
    Some(match name {
        "float_as_int" | "float_as_uint" | "int_as_float" | "uint_as_float" => {
            Function::new(&[32], |x, _| x[0].clone())
        }
        "double_as_longlong" | "longlong_as_double" => Function::new(&[64], |x, _| x[0].clone()),
        "double2hiint" => half(32),
        "double2loint" => half(0),
        "hiloint2double" => halves(true),
        "half2float" => conversion(
            Scalar::Float(Format::F16),
            Scalar::Float(Format::F32),
            NEAREST,
        )?,
        "isnanf" | "isnand" => is(Classes::NAN),
        "isinff" | "isinfd" => is(Classes::INFINITE),
        "finitef" | "isfinited" => is(Classes::FINITE),
        "signbitf" | "signbitd" => Function::new(&[width], move |x, _| x[0].extract(width - 1, 32)),
        _ => return None,
    })
}

/// Such as `fadd_rz`, `fma_rn` and `float2int_ru`.
fn with_rounding(name: &str) -> Option<Function> {
    let (name, rounding) = name.rsplit_once('_')?;
    let rounding = match rounding {
        "rd" => Rounding::Downward,
        "ru" => Rounding::Upward,
        "rn" => NEAREST,
        "rz" => Rounding::TowardZero,
        _ => return None,
    };
    let scalar = |name| {
        Some(match name {
            "half" => Scalar::Float(Format::F16),
            "float" => Scalar::Float(Format::F32),
            "double" => Scalar::Float(Format::F64),
            "int" => Scalar::Int(Signedness::Signed, 32),
            "uint" => Scalar::Int(Signedness::Unsigned, 32),
            "ll" => Scalar::Int(Signedness::Signed, 64),
            "ull" => Scalar::Int(Signedness::Unsigned, 64),
            _ => return None,
        })
    };
    if let Some((from, to)) = name.split_once('2') {
        return conversion(scalar(from)?, scalar(to)?, rounding);
    }
    match name {
        "fma" => Function::rounded(name, Format::F64, rounding),
        "fmaf" | "fmaf_ieee" => Function::rounded("fma", Format::F32, rounding),
        "frsqrt" => Some(Function::unary(UnaryOp::Rsqrt, Format::F32, rounding)),
        _ => match name.strip_prefix('d') {
            Some(name) => Function::rounded(name, Format::F64, rounding),
            None => Function::rounded(name.strip_prefix('f')?, Format::F32, rounding),
        },
    }
}

/// The functions of `math.h`, and CUDA's additions to them.
pub(super) fn real(name: &str, format: Format) -> Option<Function> {
    let width = format.width();
    if let Some(&(_, op)) = UNARY.iter().find(|(known, _)| *known == name) {
        return Some(Function::unary(op, format, NEAREST));
    }
    let to_long = |rounding| {
        conversion(
            Scalar::Float(format),
            Scalar::Int(Signedness::Signed, 64),
            rounding,
        )
    };
    let bessel = |kind, order: Option<i32>| {
        Function::new(
            &[32, width][usize::from(order.is_some())..],
            move |x, env| {
                let order = order.or_else(|| x[0].to_i64().map(|order| order as i32));
                let result = order.and_then(|order| match order {
                    ..0 => Some(float::from_f64(format, f64::NAN)),
                    _ => float::bessel(kind, format, order, x.last()?, env),
                });
                result.unwrap_or_else(|| Number::indeterminate(width, &[&x[0]]))
            },
        )
    };
    Some(match name {
        "fmin" => Function::binary(BinaryOp::MinimumNum, format, NEAREST),
        "fmax" => Function::binary(BinaryOp::MaximumNum, format, NEAREST),
        "fdivide" => Function::binary(BinaryOp::Div, format, NEAREST),
        "fma" => Function::rounded(name, format, NEAREST)?,
        "saturate" => Function::new(&[width], move |x, _| saturated(format, x[0].clone())),
        "powi" => Function::new(&[width, 32], move |x, env| {
            float::powi(format, NEAREST, &x[0], &x[1], env)
        }),
        "ldexp" | "scalbn" => Function::new(&[width, 32], move |x, env| {
            float::ldexp(format, FastMath::NONE, &x[0], &x[1], env)
        }),
        "ilogb" => Function::new(&[width], move |x, _| {
            let exponent = float::to_f64(format, &x[0])
                .map(|real| Number::from_i64(32, libm::ilogb(real).into()));
            exponent.unwrap_or_else(|| Number::indeterminate(32, &[&x[0]]))
        }),
        "llrint" => to_long(NEAREST)?,
        "llround" => to_long(Rounding::NearestAway)?,
        "j0" => bessel(float::Bessel::J, Some(0)),
        "j1" => bessel(float::Bessel::J, Some(1)),
        "jn" => bessel(float::Bessel::J, None),
        "y0" => bessel(float::Bessel::Y, Some(0)),
        "y1" => bessel(float::Bessel::Y, Some(1)),
        "yn" => bessel(float::Bessel::Y, None),
        _ => match BINARY.iter().find(|(known, _)| *known == name) {
            Some(&(_, op)) => Function::binary(op, format, NEAREST),
            None => special::find(name, format)?,
        },
    })
}
