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
        Value::Pointer(pointer) => cx
            .load(
                *pointer,
                &Type::new(TypeKind::Complex(Type::new(TypeKind::Float(format)))),
                None,
            )?
            .fields()?
            .to_vec(),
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
            Ok(parts(complex::unary(
                op,
                format,
                PLAIN,
                &take(cx, arguments, format)?,
                &mut cx.env,
            )))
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
            Ok(Float(
                format,
                rule(format, PLAIN, &take(cx, arguments, format)?, &mut cx.env),
            ))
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
            let factors = [take(cx, arguments, format)?, take(cx, arguments, format)?];
            Ok(parts(multiply(format, factors, &mut cx.env)))
        });
    }
}

fn binary(
    cx: &mut OpContext<'_>,
    arguments: &mut Arguments<'_>,
    format: Format,
    op: BinaryOp,
) -> Result<[Number; 2]> {
    let a = take(cx, arguments, format)?;
    let b = take(cx, arguments, format)?;
    Ok(parts(complex::binary(
        op,
        format,
        PLAIN,
        &a,
        &b,
        &mut cx.env,
    )))
}

/// C17 G.5.1: a product with an infinite factor, or one that overflows, is infinite even if its
/// parts come out NaN.
fn multiply(format: Format, [a, b]: [Complex; 2], env: &mut Env) -> Complex {
    let product = complex::binary(BinaryOp::Mul, format, PLAIN, &a, &b, env);
    if !(is(Classes::NAN, format, &product.re) && is(Classes::NAN, format, &product.im)) {
        return product;
    }
    let apply =
        |op, a: &Number, b: &Number, env: &mut Env| float::binary(op, format, PLAIN, a, b, env);
    let is_infinite = |part: &Number| is(Classes::INFINITE, format, part);
    let [a_is_infinite, b_is_infinite] = [&a, &b].map(|z| is_infinite(&z.re) || is_infinite(&z.im));
    let terms = [
        (&a.re, &b.re),
        (&a.re, &b.im),
        (&a.im, &b.re),
        (&a.im, &b.im),
    ];
    if !a_is_infinite
        && !b_is_infinite
        && !terms
            .iter()
            .any(|(x, y)| is_infinite(&apply(float::BinaryOp::Mul, x, y, env)))
    {
        return product;
    }
    let [a, b] = [(a, a_is_infinite), (b, b_is_infinite)].map(|(z, only_direction)| {
        let [re, im] =
            parts(z).map(
                |part| match only_direction || is(Classes::NAN, format, &part) {
                    true => {
                        let size = float::from_f64(format, f64::from(u8::from(is_infinite(&part))));
                        apply(float::BinaryOp::CopySign, &size, &part, env)
                    }
                    false => part,
                },
            );
        Complex { re, im }
    });
    let direction = complex::binary(BinaryOp::Mul, format, PLAIN, &a, &b, env);
    let infinity = float::from_f64(format, f64::INFINITY);
    let [re, im] = parts(direction).map(|part| apply(float::BinaryOp::Mul, &infinity, &part, env));
    Complex { re, im }
}
