//! `math.h`. A function means what the op of the same name does, so poison and undef pass through
//! it.

use dashu_int::ops::BitTest;
use mliri_ir::{Type, TypeKind};
use mliri_kit::c_math::{BINARY, UNARY};
use mliri_machine::OpContext;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::Number;
use mliri_semantics::float::{
    self, Bessel, BinaryOp, Classes, FastMath, Format, Magnitude, Predicate, Rounding, UnaryOp,
};

use super::errno::{self, EDOM, ERANGE};
use super::numbers::with_payload;
use super::store_integer;
use crate::dialect::calls::may_set_errno;
use crate::runtime::native::{Arguments, Define, Float, Return};

const PLAIN: FastMath = FastMath::NONE;
/// A Bessel function takes time in proportion to its order.
const MAX_ORDER: u32 = 1 << 20;

/// With the suffix that each gives to a function's name.
const FORMATS: [(&str, Format); 4] = [
    ("f", Format::F32),
    ("", Format::F64),
    ("l", Format::F80),
    ("f128", Format::F128),
];

/// Defines a function in every format.
pub(super) fn define<R: Return>(
    library: &mut Library,
    name: &str,
    run: impl Fn(&mut OpContext<'_>, &mut Arguments<'_>, Format) -> Result<R>
    + Copy
    + Send
    + Sync
    + 'static,
) {
    for (suffix, format) in FORMATS {
        library.define_with(&[name, suffix].concat(), move |cx, arguments| {
            run(cx, arguments, format)
        });
    }
}

pub(super) fn is(classes: Classes, format: Format, number: &Number) -> bool {
    float::classify(format, number).is_some_and(|class| class.intersects(classes))
}

/// Sets `errno` as C17 7.12.1 asks. `zero_is_underflow` is for a function that has no root but at
/// 0.
fn checked(
    cx: &mut OpContext<'_>,
    arguments: &Arguments<'_>,
    operands: &[&Number],
    Float(format, result): Float,
    zero_is_underflow: bool,
) -> Result<Float> {
    let any = |classes| operands.iter().any(|operand| is(classes, format, operand));
    let code = match float::classify(format, &result) {
        Some(class) if class.intersects(Classes::NORMAL) || any(Classes::NAN) => None,
        Some(class) if class.intersects(Classes::NAN) => Some(EDOM),
        _ if any(Classes::INFINITE) => None,
        Some(class) if class.intersects(Classes::INFINITE) => Some(ERANGE),
        Some(class)
            if class.intersects(Classes::ZERO) && zero_is_underflow && !any(Classes::ZERO) =>
        {
            Some(ERANGE)
        }
        _ => None,
    };
    if let Some(code) =
        code.filter(|_| may_set_errno(cx.op()) && may_set_errno(arguments.declaration()))
    {
        errno::set(cx, code)?;
    }
    Ok(Float(format, result))
}

fn store(
    cx: &mut OpContext<'_>,
    arguments: &mut Arguments<'_>,
    format: Format,
    number: Number,
) -> Result<()> {
    let target = arguments.take(cx)?;
    cx.store(
        target,
        &number.into(),
        &Type::new(TypeKind::Float(format)),
        None,
    )
}

fn store_int(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>, number: Number) -> Result<()> {
    let target = arguments.take(cx)?;
    cx.store(target, &number.into(), &Type::integer(32), None)
}

pub(super) fn register(library: &mut Library) {
    for &(name, op) in UNARY {
        let has_no_root = matches!(
            op,
            UnaryOp::Exp | UnaryOp::Exp2 | UnaryOp::Exp10 | UnaryOp::Erfc | UnaryOp::Gamma
        );
        define(library, name, move |cx, arguments, format| {
            let a = arguments.float(format)?;
            let result = float::unary(op, format, PLAIN, a, &mut cx.env);
            checked(cx, arguments, &[a], Float(format, result), has_no_root)
        });
    }
    for &(name, op) in BINARY {
        define(library, name, move |cx, arguments, format| {
            let a = arguments.float(format)?;
            let b = arguments.float(format)?;
            let result = float::binary(op, format, PLAIN, a, b, &mut cx.env);
            checked(
                cx,
                arguments,
                &[a, b],
                Float(format, result),
                op == BinaryOp::Pow,
            )
        });
    }
    define(library, "fma", |cx, arguments, format| {
        let a = arguments.float(format)?;
        let b = arguments.float(format)?;
        let c = arguments.float(format)?;
        Ok(Float(
            format,
            float::fma(format, PLAIN, a, b, c, &mut cx.env),
        ))
    });
    define(library, "sincos", |cx, arguments, format| {
        let a = arguments.float(format)?;
        [UnaryOp::Sin, UnaryOp::Cos].into_iter().try_for_each(|op| {
            let result = float::unary(op, format, PLAIN, a, &mut cx.env);
            store(cx, arguments, format, result)
        })
    });
    define(library, "nan", |cx, arguments, format| {
        let tag = arguments.take(cx)?;
        Ok(Float(
            format,
            with_payload(
                format,
                &float::from_f64(format, f64::NAN),
                cx.memory.read_c_string(tag)?,
            ),
        ))
    });
    define(library, "nexttoward", next_toward);
    register_parts(library);
    register_classes(library);
    register_bessel(library);
    register_environment(library);
}

fn next_toward(
    cx: &mut OpContext<'_>,
    arguments: &mut Arguments<'_>,
    format: Format,
) -> Result<Float> {
    let a = arguments.float(format)?;
    let goal = arguments.float(Format::F80)?;
    let env = &mut cx.env;
    let wide = float::convert(format, Format::F80, PLAIN, a, env);
    let is_above = float::compare(Predicate::Olt, Format::F80, PLAIN, &wide, goal, env).to_bool()
        == Some(true);
    let goal = float::convert(
        Format::F80,
        format,
        if is_above {
            Rounding::Upward
        } else {
            Rounding::Downward
        },
        goal,
        env,
    );
    Ok(Float(
        format,
        float::binary(BinaryOp::NextAfter, format, PLAIN, a, &goal, env),
    ))
}

fn register_parts(library: &mut Library) {
    for (name, width) in [("ldexp", 32), ("scalbn", 32), ("scalbln", 64)] {
        define(library, name, move |cx, arguments, format| {
            let a = arguments.float(format)?;
            let exponent = arguments.integer(width)?;
            let result = float::ldexp(format, PLAIN, a, &exponent, &mut cx.env);
            checked(cx, arguments, &[a], Float(format, result), true)
        });
    }
    define(library, "frexp", |cx, arguments, format| {
        let (fraction, exponent) =
            float::frexp(format, PLAIN, 32, arguments.float(format)?, &mut cx.env);
        store_int(cx, arguments, exponent).map(|()| Float(format, fraction))
    });
    define(library, "modf", |cx, arguments, format| {
        let (fraction, whole) = float::modf(format, PLAIN, arguments.float(format)?, &mut cx.env);
        store(cx, arguments, format, whole).map(|()| Float(format, fraction))
    });
    define(library, "ilogb", |_, arguments, format| {
        let a = arguments.float(format)?;
        let exponent = float::decompose(format, a).map(|parts| match parts.magnitude {
            Magnitude::Finite {
                significand,
                exponent,
            } if !significand.is_zero() => exponent + significand.bit_len() as i32 - 1,
            Magnitude::Infinite => i32::MAX,
            _ => i32::MIN,
        });
        Ok(exponent.map_or_else(
            || Number::indeterminate(32, &[a]),
            |exponent| Number::from_i64(32, exponent.into()),
        ))
    });
    define(library, "remquo", |cx, arguments, format| {
        let a = arguments.float(format)?;
        let b = arguments.float(format)?;
        let target = arguments.take(cx)?;
        if let Some(quotient) = low_quotient(format, a, b) {
            store_integer(cx, target, 32, quotient as u64)?;
        }
        Ok(Float(
            format,
            float::binary(BinaryOp::Remainder, format, PLAIN, a, b, &mut cx.env),
        ))
    });
    for (name, rounding) in [
        ("round", Rounding::NearestAway),
        ("rint", Rounding::NearestEven),
    ] {
        for prefix in ["l", "ll"] {
            define(
                library,
                &[prefix, name].concat(),
                move |cx, arguments, format| {
                    Ok(float::round_to_int(
                        format,
                        64,
                        rounding,
                        arguments.float(format)?,
                        &mut cx.env,
                    ))
                },
            );
        }
    }
}

/// The sign and the low three bits of `a / b` rounded to the nearest integer, if there is one.
fn low_quotient(format: Format, a: &Number, b: &Number) -> Option<i64> {
    let a = float::decompose(format, a)?;
    let b = float::decompose(format, b)?;
    let sign = if a.negative == b.negative { 1 } else { -1 };
    match (a.magnitude, b.magnitude) {
        (
            Magnitude::Finite {
                significand: a,
                exponent: i,
            },
            Magnitude::Finite {
                significand: b,
                exponent: j,
            },
        ) => {
            let a = a << (i - i.min(j)) as usize;
            let b = Some(b << (j - i.min(j)) as usize).filter(|b| !b.is_zero())?;
            let quotient = &a / &b;
            let twice_rest = (&a % &b) << 1;
            let rounds_up = twice_rest > b || (twice_rest == b && quotient.bit(0));
            Some(sign * (i64::from(&quotient % 8u8) + i64::from(rounds_up)))
        }
        (Magnitude::Finite { .. }, Magnitude::Infinite) => Some(0),
        _ => None,
    }
}

/// What the macros of `math.h` call where the compiler has no builtin.
fn register_classes(library: &mut Library) {
    type Rule = fn(Classes, bool) -> i64;
    let rules: [(&str, Rule); 5] = [
        ("isnan", |class, _| class.intersects(Classes::NAN).into()),
        ("isinf", |class, is_negative| {
            i64::from(class.intersects(Classes::INFINITE)) * if is_negative { -1 } else { 1 }
        }),
        ("finite", |class, _| {
            class.intersects(Classes::FINITE).into()
        }),
        ("signbit", |_, is_negative| is_negative.into()),
        ("fpclassify", |class, _| {
            let numbered = [
                Classes::NAN,
                Classes::INFINITE,
                Classes::ZERO,
                Classes::SUBNORMAL,
            ];
            numbered
                .iter()
                .take_while(|classes| !classes.intersects(class))
                .count() as i64
        }),
    ];
    for (name, rule) in rules {
        for prefix in ["", "__"] {
            define(
                library,
                &[prefix, name].concat(),
                move |_, arguments, format| {
                    let a = arguments.float(format)?;
                    let is_negative = a.extract(format.width() - 1, 1).to_bool() == Some(true);
                    let result = float::classify(format, a)
                        .map(|class| Number::from_i64(32, rule(class, is_negative)));
                    Ok(result.unwrap_or_else(|| Number::indeterminate(32, &[a])))
                },
            );
        }
    }
}

fn register_bessel(library: &mut Library) {
    for (letter, kind) in [("j", Bessel::J), ("y", Bessel::Y)] {
        for (suffix, order) in [("0", Some(0)), ("1", Some(1)), ("n", None)] {
            define(
                library,
                &[letter, suffix].concat(),
                move |cx, arguments, format| {
                    let (order, a): (i32, _) = (
                        order.map_or_else(|| arguments.take(cx), Ok)?,
                        arguments.float(format)?,
                    );
                    if order.unsigned_abs() > MAX_ORDER {
                        return Err(Stop::limit(format!(
                            "the order of a Bessel function is over the limit of {MAX_ORDER}"
                        )));
                    }
                    let result = float::bessel(kind, format, order, a, &mut cx.env);
                    let result = result.ok_or_else(|| {
                        Stop::unsupported(format!("a Bessel function in {}", format.name()))
                    })?;
                    checked(cx, arguments, &[a], Float(format, result), false)
                },
            );
        }
    }
}

/// Arithmetic always rounds to nearest, and raises no exception that a program could test.
fn register_environment(library: &mut Library) {
    const TO_NEAREST: i32 = 0;
    library.define("fegetround", |_, ()| Ok(TO_NEAREST));
    library.define("fesetround", |_, mode: i32| match mode {
        TO_NEAREST => Ok(0),
        _ => Err(Stop::unsupported(
            "`fesetround` to a mode other than `FE_TONEAREST`",
        )),
    });
    library.define("feclearexcept", |_, ()| Ok(0));
}
