//! `math.h`. A function means what the op of the same name does, so poison and undef pass through
//! it.

use dashu_int::ops::BitTest;
use mliri_ir::{Type, TypeKind};
use mliri_kit::c_math::{BINARY, UNARY};
use mliri_machine::OpContext;
use mliri_machine::instruction::Primitive;
use mliri_machine::memory::Memory;
use mliri_machine::registry::{Library, PlainCase};
use mliri_machine::stop::{Declined, Result, Stop, decline_unless};
use mliri_semantics::float::{
    self, Bessel, BinaryOp, Classes, FastMath, Format, Magnitude, Predicate, Rounding, UnaryOp,
};
use mliri_semantics::{Chooser, Number, Word};

use super::errno::{self, EDOM, ERANGE};
use super::numbers::with_payload;
use super::store_integer;
use crate::dialect::calls::may_set_errno;
use crate::platform::Platform;
use crate::runtime::native::{Arguments, Define, Float, Return};

const PLAIN: FastMath = FastMath::NONE;
/// A Bessel function takes time in proportion to its order.
const MAX_ORDER: u32 = 1 << 20;

/// Each format but that of `long double`, with the suffix that it gives to a function's name.
const FORMATS: [(&str, Format); 3] = [
    ("f", Format::F32),
    ("", Format::F64),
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
    library.define_with(&format!("{name}l"), move |cx, arguments| {
        let format = Platform::of(cx.layout()).long_double()?;
        run(cx, arguments, format)
    });
}

pub(super) fn is(classes: Classes, format: Format, number: &Number) -> bool {
    float::classify(format, number).is_some_and(|class| class.intersects(classes))
}

/// What it means when a function gives zero for operands that are not zero.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Zero {
    MayBeExact,
    /// The function has no root but at 0.
    IsUnderflow,
}

impl Zero {
    fn of(op: UnaryOp) -> Self {
        use UnaryOp::{Erfc, Exp, Exp2, Exp10, Gamma};
        match op {
            Exp | Exp2 | Exp10 | Erfc | Gamma => Self::IsUnderflow,
            _ => Self::MayBeExact,
        }
    }
}

/// C17 7.12.1: a NaN from numbers is a domain error, and an infinity or an underflow from finite
/// numbers is a range error.
fn error_of(format: Format, operands: &[&Number], result: &Number, zero: Zero) -> Option<i32> {
    let class = float::classify(format, result)?;
    let any_operand = |classes| operands.iter().any(|operand| is(classes, format, operand));
    if class.intersects(Classes::NORMAL) || any_operand(Classes::NAN) {
        return None;
    }
    if class.intersects(Classes::NAN) {
        return Some(EDOM);
    }
    let underflows =
        class.intersects(Classes::ZERO) && zero == Zero::IsUnderflow && !any_operand(Classes::ZERO);
    let is_out_of_range = class.intersects(Classes::INFINITE) || underflows;
    (is_out_of_range && !any_operand(Classes::INFINITE)).then_some(ERANGE)
}

/// Gives the result, and sets `errno` if it is an error.
fn checked(
    cx: &mut OpContext<'_>,
    arguments: &Arguments<'_>,
    operands: &[&Number],
    Float(format, result): Float,
    zero: Zero,
) -> Result<Float> {
    if let Some(error) = error_of(format, operands, &result, zero) {
        set_errno(cx, arguments, error)?;
    }
    Ok(Float(format, result))
}

/// Does nothing if the attributes of the call exclude it, as under `-fno-math-errno`.
fn set_errno(cx: &mut OpContext<'_>, arguments: &Arguments<'_>, error: i32) -> Result<()> {
    if may_set_errno(cx.op()) && may_set_errno(arguments.declaration()) {
        errno::set(cx, error)?;
    }
    Ok(())
}

/// Takes a pointer, and stores a second result of this type through it.
fn store_result(
    cx: &mut OpContext<'_>,
    arguments: &mut Arguments<'_>,
    ty: &Type,
    number: Number,
) -> Result<()> {
    let target = arguments.take(cx)?;
    cx.store(target, &number.into(), ty, None)
}

fn float_type(format: Format) -> Type {
    Type::new(TypeKind::Float(format))
}

pub(super) fn register(library: &mut Library) {
    register_arithmetic(library);
    register_parts(library);
    register_classes(library);
    register_bessel(library);
    register_environment(library);
}

/// Of the functions of one `float` or `double`.
pub(super) fn plain_case_of(name: &str) -> Option<PlainCase> {
    let named = |name| UNARY.iter().find(|(known, _)| *known == name);
    let (&(_, op), format) = match named(name) {
        Some(row) => (row, Format::F64),
        None => (named(name.strip_suffix('f')?)?, Format::F32),
    };
    let primitive = Primitive::FloatUnary {
        op,
        format,
        flags: PLAIN,
    };
    let run = move |_: &mut Memory, chooser: &mut Chooser, [x, ..]: [Word; 3]| {
        let result = primitive
            .evaluate([x.bits; 3], Some(chooser))
            .ok_or(Declined)?;
        let [x, rounded] = [x.bits, result].map(|bits| Number::from_u64(format.width(), bits));
        decline_unless(error_of(format, &[&x], &rounded, Zero::of(op)).is_none())?;
        Ok(Word::defined(result))
    };
    Some(PlainCase {
        parameters: vec![float_type(format)],
        result: Some(float_type(format)),
        run: Box::new(run),
    })
}

fn register_arithmetic(library: &mut Library) {
    for &(name, op) in UNARY {
        let zero = Zero::of(op);
        define(library, name, move |cx, arguments, format| {
            let x = arguments.float(format)?;
            let result = float::unary(op, format, PLAIN, x, &mut cx.env);
            checked(cx, arguments, &[x], Float(format, result), zero)
        });
    }
    for &(name, op) in BINARY {
        let zero = match op {
            BinaryOp::Pow => Zero::IsUnderflow,
            _ => Zero::MayBeExact,
        };
        define(library, name, move |cx, arguments, format| {
            let x = arguments.float(format)?;
            let y = arguments.float(format)?;
            let result = float::binary(op, format, PLAIN, x, y, &mut cx.env);
            checked(cx, arguments, &[x, y], Float(format, result), zero)
        });
    }
    define(library, "fma", |cx, arguments, format| {
        let x = arguments.float(format)?;
        let y = arguments.float(format)?;
        let z = arguments.float(format)?;
        let result = float::fma(format, PLAIN, x, y, z, &mut cx.env);
        Ok(Float(format, result))
    });
    define(library, "sincos", |cx, arguments, format| {
        let x = arguments.float(format)?;
        for op in [UnaryOp::Sin, UnaryOp::Cos] {
            let result = float::unary(op, format, PLAIN, x, &mut cx.env);
            store_result(cx, arguments, &float_type(format), result)?;
        }
        Ok(())
    });
    define(library, "nan", |cx, arguments, format| {
        let tag = arguments.take(cx)?;
        let tag = cx.memory.read_c_string(tag)?;
        let nan = float::from_f64(format, f64::NAN);
        Ok(Float(format, with_payload(format, &nan, tag)))
    });
    define(library, "nexttoward", next_toward);
    define(library, "remquo", remainder_and_quotient);
}

/// `nexttoward` is `nextafter` with a goal that is a `long double`. Rounding the goal away from `x`
/// keeps it on its side.
fn next_toward(
    cx: &mut OpContext<'_>,
    arguments: &mut Arguments<'_>,
    format: Format,
) -> Result<Float> {
    let x = arguments.float(format)?;
    let long_double = Platform::of(cx.layout()).long_double()?;
    let goal = arguments.float(long_double)?;
    let env = &mut cx.env;
    let wide_x = float::convert(format, long_double, PLAIN, x, env);
    let is_below = float::compare(Predicate::Olt, long_double, PLAIN, &wide_x, goal, env);
    let rounding = match is_below.to_bool() {
        Some(true) => Rounding::Upward,
        _ => Rounding::Downward,
    };
    let goal = float::convert(long_double, format, rounding, goal, env);
    let next = float::binary(BinaryOp::NextAfter, format, PLAIN, x, &goal, env);
    Ok(Float(format, next))
}

/// These take a float apart, or put one together.
fn register_parts(library: &mut Library) {
    for (name, width) in [("ldexp", 32), ("scalbn", 32), ("scalbln", 64)] {
        define(library, name, move |cx, arguments, format| {
            let x = arguments.float(format)?;
            let exponent = arguments.integer(width)?;
            let result = Float(
                format,
                float::ldexp(format, PLAIN, x, &exponent, &mut cx.env),
            );
            checked(cx, arguments, &[x], result, Zero::IsUnderflow)
        });
    }
    define(library, "frexp", |cx, arguments, format| {
        let x = arguments.float(format)?;
        let (fraction, exponent) = float::frexp(format, PLAIN, 32, x, &mut cx.env);
        store_result(cx, arguments, &Type::integer(32), exponent)?;
        Ok(Float(format, fraction))
    });
    define(library, "modf", |cx, arguments, format| {
        let x = arguments.float(format)?;
        let (fraction, whole) = float::modf(format, PLAIN, x, &mut cx.env);
        store_result(cx, arguments, &float_type(format), whole)?;
        Ok(Float(format, fraction))
    });
    define(library, "ilogb", |cx, arguments, format| {
        let x = arguments.float(format)?;
        // POSIX: these have no exponent, which is a domain error.
        if is(Classes::ZERO | Classes::INFINITE | Classes::NAN, format, x) {
            set_errno(cx, arguments, EDOM)?;
        }
        Ok(exponent_of(format, x))
    });
    for (name, rounding) in [
        ("lround", Rounding::NearestAway),
        ("llround", Rounding::NearestAway),
        ("lrint", Rounding::NearestEven),
        ("llrint", Rounding::NearestEven),
    ] {
        define(library, name, move |cx, arguments, format| {
            let x = arguments.float(format)?;
            Ok(float::round_to_int(format, 64, rounding, x, &mut cx.env))
        });
    }
}

/// `ilogb`: the exponent of the leading bit. glibc gives `INT_MIN` for zero and for a NaN.
fn exponent_of(format: Format, x: &Number) -> Number {
    let Some(parts) = float::decompose(format, x) else {
        return Number::indeterminate(32, &[x]);
    };
    let exponent = match parts.magnitude {
        Magnitude::Finite {
            significand,
            exponent,
        } if !significand.is_zero() => exponent + significand.bit_len() as i32 - 1,
        Magnitude::Infinite => i32::MAX,
        _ => i32::MIN,
    };
    Number::from_i64(32, exponent.into())
}

/// `remquo`: the remainder of IEEE 754, and through a pointer the low bits of the quotient.
fn remainder_and_quotient(
    cx: &mut OpContext<'_>,
    arguments: &mut Arguments<'_>,
    format: Format,
) -> Result<Float> {
    let x = arguments.float(format)?;
    let y = arguments.float(format)?;
    let target = arguments.take(cx)?;
    if let Some(quotient) = low_quotient(format, x, y) {
        store_integer(cx, target, 32, quotient as u64)?;
    }
    let remainder = float::binary(BinaryOp::Remainder, format, PLAIN, x, y, &mut cx.env);
    Ok(Float(format, remainder))
}

/// The sign and the low three bits of `x / y` rounded to the nearest integer, if there is one.
fn low_quotient(format: Format, x: &Number, y: &Number) -> Option<i64> {
    let x = float::decompose(format, x)?;
    let y = float::decompose(format, y)?;
    let sign = if x.negative == y.negative { 1 } else { -1 };
    let Magnitude::Finite {
        significand: dividend,
        exponent: x_exponent,
    } = x.magnitude
    else {
        return None;
    };
    let (divisor, y_exponent) = match y.magnitude {
        Magnitude::Finite {
            significand,
            exponent,
        } if !significand.is_zero() => (significand, exponent),
        Magnitude::Infinite => return Some(0),
        _ => return None,
    };
    let least_exponent = x_exponent.min(y_exponent);
    let dividend = dividend << (x_exponent - least_exponent) as usize;
    let divisor = divisor << (y_exponent - least_exponent) as usize;
    let quotient = &dividend / &divisor;
    let twice_rest = (&dividend % &divisor) << 1;
    let rounds_up = twice_rest > divisor || (twice_rest == divisor && quotient.bit(0));
    Some(sign * (i64::from(&quotient % 8u8) + i64::from(rounds_up)))
}

/// What the macros of `math.h` ask of the library where the compiler has no builtin.
#[derive(Clone, Copy)]
enum Question {
    IsNan,
    IsInfinite,
    IsFinite,
    SignBit,
    Class,
}

impl Question {
    fn answer(self, format: Format, x: &Number) -> Number {
        let Some(class) = float::classify(format, x) else {
            return Number::indeterminate(32, &[x]);
        };
        let is_negative = x.extract(format.width() - 1, 1).to_bool() == Some(true);
        let answer = match self {
            Self::IsNan => class.intersects(Classes::NAN).into(),
            Self::IsInfinite if is_negative => -i64::from(class.intersects(Classes::INFINITE)),
            Self::IsInfinite => class.intersects(Classes::INFINITE).into(),
            Self::IsFinite => class.intersects(Classes::FINITE).into(),
            Self::SignBit => is_negative.into(),
            // These are glibc's `FP_NAN`, `FP_INFINITE`, `FP_ZERO`, `FP_SUBNORMAL` and `FP_NORMAL`.
            Self::Class if class.intersects(Classes::NAN) => 0,
            Self::Class if class.intersects(Classes::INFINITE) => 1,
            Self::Class if class.intersects(Classes::ZERO) => 2,
            Self::Class if class.intersects(Classes::SUBNORMAL) => 3,
            Self::Class => 4,
        };
        Number::from_i64(32, answer)
    }
}

fn register_classes(library: &mut Library) {
    for (name, question) in [
        ("isnan", Question::IsNan),
        ("isinf", Question::IsInfinite),
        ("finite", Question::IsFinite),
        ("signbit", Question::SignBit),
        ("fpclassify", Question::Class),
    ] {
        for name in [name, &format!("__{name}")] {
            define(library, name, move |_, arguments, format| {
                Ok(question.answer(format, arguments.float(format)?))
            });
        }
    }
}

/// A function with no order in its name takes the order as its first argument.
fn register_bessel(library: &mut Library) {
    for (name, kind, fixed_order) in [
        ("j0", Bessel::J, Some(0)),
        ("j1", Bessel::J, Some(1)),
        ("jn", Bessel::J, None),
        ("y0", Bessel::Y, Some(0)),
        ("y1", Bessel::Y, Some(1)),
        ("yn", Bessel::Y, None),
    ] {
        define(library, name, move |cx, arguments, format| {
            let order: i32 = match fixed_order {
                Some(order) => order,
                None => arguments.take(cx)?,
            };
            let x = arguments.float(format)?;
            if order.unsigned_abs() > MAX_ORDER {
                return Err(Stop::limit(format!(
                    "the order of a Bessel function is over the limit of {MAX_ORDER}"
                )));
            }
            let Some(result) = float::bessel(kind, format, order, x, &mut cx.env) else {
                let format = format.name();
                return Err(Stop::unsupported(format!("a Bessel function in {format}")));
            };
            checked(cx, arguments, &[x], Float(format, result), Zero::MayBeExact)
        });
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
