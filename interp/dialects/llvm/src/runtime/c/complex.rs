//! `complex.h`, and the helpers that compilers call to multiply and divide complex numbers.

use mliri_ir::{Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_semantics::complex::{self, BinaryOp, Complex, UnaryOp};
use mliri_semantics::float::{self, Classes, FastMath, Format};
use mliri_semantics::{Env, Number};

use super::math::{define, is};
use crate::runtime::native::{Arguments, Define, Float};

const PLAIN: FastMath = FastMath::NONE;

/// Takes a complex number in whichever form the front end gave it for the ABI.
fn take(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>, format: Format) -> Result<Complex> {
    const EXPECTED: &str = "a complex number";
    if let Some(Value::Number(_)) = arguments.peek() {
        return Ok(Complex {
            re: arguments.float(format)?.clone(),
            im: arguments.float(format)?.clone(),
        });
    }
    let parts: Vec<Value> = match arguments.next(EXPECTED)? {
        Value::Pointer(pointer) => {
            let ty = Type::new(TypeKind::Complex(Type::new(TypeKind::Float(format))));
            cx.load(*pointer, &ty, None)?.fields()?.to_vec()
        }
        // A third lane is enough to show that the vector is too long.
        Value::Tensor(lanes) => lanes.iter().take(3).collect(),
        other => other.fields().unwrap_or_default().to_vec(),
    };
    match &parts[..] {
        [Value::Number(re), Value::Number(im)]
            if [re.width(), im.width()] == [format.width(); 2] =>
        {
            Ok(Complex {
                re: re.clone(),
                im: im.clone(),
            })
        }
        _ => Err(arguments.mismatch(EXPECTED)),
    }
}

fn parts(Complex { re, im }: Complex) -> [Number; 2] {
    [re, im]
}

pub(super) fn register(library: &mut Library) {
    use UnaryOp::*;
    let unary = [
        ("conj", Conj),
        ("csqrt", Sqrt),
        ("cexp", Exp),
        ("clog", Log),
        ("csin", Sin),
        ("ccos", Cos),
        ("ctan", Tan),
        ("ctanh", Tanh),
    ];
    for (name, op) in unary {
        define(library, name, move |cx, arguments, format| {
            let z = take(cx, arguments, format)?;
            Ok(parts(complex::unary(op, format, PLAIN, &z, &mut cx.env)))
        });
    }
    type Real = fn(Format, FastMath, &Complex, &mut Env) -> Number;
    let real: [(&str, Real); 4] = [
        ("cabs", complex::abs),
        ("carg", complex::angle),
        ("creal", |_, _, z, _| z.re.clone()),
        ("cimag", |_, _, z, _| z.im.clone()),
    ];
    for (name, rule) in real {
        define(library, name, move |cx, arguments, format| {
            let z = take(cx, arguments, format)?;
            Ok(Float(format, rule(format, PLAIN, &z, &mut cx.env)))
        });
    }
    define(library, "cpow", |cx, arguments, format| {
        binary(cx, arguments, format, BinaryOp::Pow)
    });
    for (mode, format) in [
        ("h", Format::F16),
        ("s", Format::F32),
        ("d", Format::F64),
        ("x", Format::F80),
        ("t", Format::F128),
    ] {
        library.define_with(&format!("__div{mode}c3"), move |cx, arguments| {
            binary(cx, arguments, format, BinaryOp::Div)
        });
        library.define_with(&format!("__mul{mode}c3"), move |cx, arguments| {
            let lhs = take(cx, arguments, format)?;
            let rhs = take(cx, arguments, format)?;
            Ok(parts(multiply(format, lhs, rhs, &mut cx.env)))
        });
    }
}

fn binary(
    cx: &mut OpContext<'_>,
    arguments: &mut Arguments<'_>,
    format: Format,
    op: BinaryOp,
) -> Result<[Number; 2]> {
    let lhs = take(cx, arguments, format)?;
    let rhs = take(cx, arguments, format)?;
    let result = complex::binary(op, format, PLAIN, &lhs, &rhs, &mut cx.env);
    Ok(parts(result))
}

fn is_infinite(format: Format, z: &Complex) -> bool {
    is(Classes::INFINITE, format, &z.re) || is(Classes::INFINITE, format, &z.im)
}

/// C17 G.5.1: a product with an infinite factor, or one that overflows, is infinite even if its
/// parts come out NaN.
fn multiply(format: Format, lhs: Complex, rhs: Complex, env: &mut Env) -> Complex {
    let product = complex::binary(BinaryOp::Mul, format, PLAIN, &lhs, &rhs, env);
    let is_nan = is(Classes::NAN, format, &product.re) && is(Classes::NAN, format, &product.im);
    let has_infinite_factor = || is_infinite(format, &lhs) || is_infinite(format, &rhs);
    if !is_nan || !(has_infinite_factor() || has_infinite_term(format, &lhs, &rhs, env)) {
        return product;
    }
    let lhs = direction(format, lhs, env);
    let rhs = direction(format, rhs, env);
    let product = complex::binary(BinaryOp::Mul, format, PLAIN, &lhs, &rhs, env);
    let infinity = float::from_f64(format, f64::INFINITY);
    let scale = |part| float::binary(float::BinaryOp::Mul, format, PLAIN, &infinity, &part, env);
    let [re, im] = parts(product).map(scale);
    Complex { re, im }
}

/// Whether any of the four products of the parts overflows.
fn has_infinite_term(format: Format, lhs: &Complex, rhs: &Complex, env: &mut Env) -> bool {
    for x in [&lhs.re, &lhs.im] {
        for y in [&rhs.re, &rhs.im] {
            let term = float::binary(float::BinaryOp::Mul, format, PLAIN, x, y, env);
            if is(Classes::INFINITE, format, &term) {
                return true;
            }
        }
    }
    false
}

/// A factor with no infinity or NaN in it. Of an infinite factor, each infinite part becomes 1 and
/// any other 0. Of a finite factor, a NaN becomes 0. All keep their signs.
fn direction(format: Format, z: Complex, env: &mut Env) -> Complex {
    let is_factor_infinite = is_infinite(format, &z);
    let [re, im] = parts(z).map(|part| {
        if !is_factor_infinite && !is(Classes::NAN, format, &part) {
            return part;
        }
        let is_part_infinite = is(Classes::INFINITE, format, &part);
        let size = float::from_f64(format, if is_part_infinite { 1.0 } else { 0.0 });
        float::binary(float::BinaryOp::CopySign, format, PLAIN, &size, &part, env)
    });
    Complex { re, im }
}
