//! The pure functions of libdevice (`__nv_*`), NVVM (`llvm.nvvm.*`) and AMD's OCML (`__ocml_*`),
//! found by name and applied to scalars.
//!
//! Those that the hardware only approximates are computed as the `math` dialect's are: to the last
//! bit or nearly, as a recorded choice.

mod intrinsics;
mod libdevice;
mod ocml;
mod special;

use mliri_machine::stop::{Result, Stop, Ub};
use mliri_semantics::float::{self, BinaryOp, Format, Rounding, UnaryOp};
use mliri_semantics::{Env, Number};

use super::integers::{self, wide_product};

type Rule = Box<dyn Fn(&[Number], &mut Env) -> Number + Send + Sync>;

pub(crate) struct Function {
    /// The width of each parameter.
    pub parameters: Vec<u32>,
    rule: Rule,
}

/// Finding one takes time, so an op keeps it in its plan.
pub(crate) fn find(name: &str) -> Option<Function> {
    if let Some(name) = name.strip_prefix("__ocml_") {
        return ocml::find(name);
    }
    match name.strip_prefix("__nv_") {
        Some(name) => libdevice::find(name),
        None => intrinsics::find(name.strip_prefix("llvm.nvvm.")?),
    }
}

/// As [`find`], and among those that Triton adds for AMD. The first operand has `width` bits.
pub(crate) fn find_for_triton(name: &str, width: u32) -> Option<Function> {
    match name.strip_prefix("__triton_hip_") {
        Some(name) => ocml::find_built_in(name, width),
        None => find(name),
    }
}

impl Function {
    fn new(
        parameters: &[u32],
        rule: impl Fn(&[Number], &mut Env) -> Number + Send + Sync + 'static,
    ) -> Self {
        Self {
            parameters: parameters.into(),
            rule: Box::new(rule),
        }
    }

    /// Gives the bits of the result. Poison and undef pass through.
    pub fn apply(&self, arguments: &[Number], env: &mut Env) -> Result<Number> {
        if !arguments
            .iter()
            .map(Number::width)
            .eq(self.parameters.iter().copied())
        {
            let rule = format!(
                "the function takes numbers of these widths in bits: {:?}",
                self.parameters
            );
            return Err(Stop::ub(Ub::CallMismatch, rule));
        }
        Ok((self.rule)(arguments, env))
    }

    /// On `N` integers of one width, which `rule` gets zero-extended or sign-extended.
    fn integers<const N: usize>(
        width: u32,
        is_signed: bool,
        result: u32,
        rule: impl Fn([i128; N]) -> i128 + Send + Sync + 'static,
    ) -> Self {
        Self::new(&[width; N], move |arguments, _| {
            if !arguments.iter().all(Number::is_defined) {
                return Number::indeterminate(result, &arguments.iter().collect::<Vec<_>>());
            }
            let value = |argument: &Number| {
                if is_signed {
                    argument.to_i64().map(i128::from)
                } else {
                    argument.to_u64().map(i128::from)
                }
            };
            Number::from_i64(
                result,
                rule(std::array::from_fn(|index| {
                    value(&arguments[index]).unwrap_or(0)
                })) as i64,
            )
        })
    }

    fn unary(op: UnaryOp, format: Format, rounding: Rounding) -> Self {
        Self::new(&[format.width()], move |x, env| {
            float::unary(op, format, rounding, &x[0], env)
        })
    }

    fn binary(op: BinaryOp, format: Format, rounding: Rounding) -> Self {
        Self::new(&[format.width(); 2], move |x, env| {
            float::binary(op, format, rounding, &x[0], &x[1], env)
        })
    }

    /// An operation that IEEE 754 rounds correctly, by its name in PTX.
    fn rounded(name: &str, format: Format, rounding: Rounding) -> Option<Self> {
        let one = float::from_f64(format, 1.0);
        Some(match name {
            "add" => Self::binary(BinaryOp::Add, format, rounding),
            "sub" => Self::binary(BinaryOp::Sub, format, rounding),
            "mul" => Self::binary(BinaryOp::Mul, format, rounding),
            "div" => Self::binary(BinaryOp::Div, format, rounding),
            "sqrt" => Self::unary(UnaryOp::Sqrt, format, rounding),
            "rcp" => Self::new(&[format.width()], move |x, env| {
                float::binary(BinaryOp::Div, format, rounding, &one, &x[0], env)
            }),
            "fma" => Self::new(&[format.width(); 3], move |x, env| {
                float::fma(format, rounding, &x[0], &x[1], &x[2], env)
            }),
            _ => return None,
        })
    }

    /// `then` of this function's result.
    fn map(self, then: impl Fn(Number, &mut Env) -> Number + Send + Sync + 'static) -> Self {
        let rule = self.rule;
        Self::new(&self.parameters, move |arguments, env| {
            then(rule(arguments, env), env)
        })
    }
}

/// A scalar type, as conversions name it.
#[derive(Clone, Copy)]
enum Scalar {
    Float(Format),
    Int(mliri_semantics::Signedness, u32),
}

/// PTX's `cvt`, which clamps an integer result to its type.
fn conversion(from: Scalar, to: Scalar, rounding: Rounding) -> Option<Function> {
    Some(match (from, to) {
        (Scalar::Float(from), Scalar::Float(to)) => {
            let conversion = super::convert::Conversion {
                rounding,
                ..Default::default()
            };
            Function::new(&[from.width()], move |x, env| {
                conversion.apply(from, to, &x[0], env)
            })
        }
        (Scalar::Int(sign, width), Scalar::Float(to)) => Function::new(&[width], move |x, env| {
            float::from_int(to, sign, rounding, &x[0], env)
        }),
        (Scalar::Float(from), Scalar::Int(sign, width)) => {
            Function::new(&[from.width()], move |x, _| {
                to_integer(from, sign, width, rounding, &x[0])
            })
        }
        _ => return None,
    })
}

/// PTX ISA, `cvt`: a NaN gives 0, unless either type has 64 bits.
pub(crate) fn to_integer(
    from: Format,
    sign: mliri_semantics::Signedness,
    width: u32,
    rounding: Rounding,
    value: &Number,
) -> Number {
    if width.max(from.width()) == 64 && float::to_f64(from, value).is_some_and(f64::is_nan) {
        return Number::from_u64(width, 1 << (width - 1));
    }
    float::to_int_saturating(from, sign, width, rounding, value)
}

/// Clamps to `[0, 1]`; a NaN gives 0.
pub(crate) fn saturated(format: Format, value: Number) -> Number {
    float::to_f64(format, &value).map_or(value, |real| {
        float::from_f64(format, if real > 0.0 { real.min(1.0) } else { 0.0 })
    })
}

/// `mul24`: the product of the low 24 bits.
fn multiply_24(is_signed: bool) -> Function {
    Function::new(&[32; 2], move |x, env| {
        wide_product(is_signed, &x[0].extract(0, 24), &x[1].extract(0, 24), env).extract(0, 32)
    })
}

fn multiply_high(width: u32, is_signed: bool) -> Function {
    Function::new(&[width; 2], move |x, env| {
        wide_product(is_signed, &x[0], &x[1], env).extract(width, width)
    })
}

fn absolute_difference(width: u32, is_signed: bool) -> Function {
    Function::new(&[width; 3], move |x, env| {
        integers::absolute_difference(is_signed, &x[0], &x[1], &x[2], env)
    })
}

/// The bits of an `f64`, from its two halves.
fn halves(is_high_first: bool) -> Function {
    Function::new(&[32, 32], move |x, _| {
        x[usize::from(is_high_first)].concat(&x[usize::from(!is_high_first)])
    })
}

fn half(offset: u32) -> Function {
    Function::new(&[64], move |x, _| x[0].extract(offset, 32))
}
