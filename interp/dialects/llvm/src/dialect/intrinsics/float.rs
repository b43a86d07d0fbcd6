//! LangRef's intrinsics on floats: the C library's functions, and conversions.

use mliri_kit::flags::fastmath;
use mliri_kit::float::{define_binary, define_fma, define_multiply_add, define_unary};
use mliri_kit::lanewise::{self, lane_format, lane_width};
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::{OpContext, Step};
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::float::{self, BinaryOp, Classes, FastMath, Format, Rounding, UnaryOp};
use mliri_semantics::{Env, Number};

use super::{Call, call_only, give_lanewise, give_struct, result_pair, with_op};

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

pub(super) const ELEMENTARY: [(&str, UnaryOp); 15] = [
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
    register_shared(ops);
    register_exponents(ops);
    register_pairs(ops);
    register_to_integers(ops);
    register_half_precision(ops);
    with_op("llvm.is.fpclass", "F # -> B").define(ops, IsClass::prepare, IsClass::run);
}

/// These mean what ops of `arith` and `math` do.
fn register_shared(ops: &mut Ops) {
    let others = [("trunc", UnaryOp::Trunc)];
    for (name, op) in EXACT_UNARY.into_iter().chain(ELEMENTARY).chain(others) {
        with_op(format!("llvm.{name}"), "F -> F")
            .define_with(ops, |ops, name| define_unary(ops, name, op));
    }
    call_only("llvm.canonicalize", "F -> F").define_with(ops, |ops, name| {
        define_unary(ops, name, UnaryOp::Canonicalize)
    });
    let others = [
        ("pow", BinaryOp::Pow),
        ("atan2", BinaryOp::Atan2),
        ("minimumnum", BinaryOp::MinimumNum),
        ("maximumnum", BinaryOp::MaximumNum),
    ];
    for (name, op) in EXACT_BINARY.into_iter().chain(others) {
        with_op(format!("llvm.{name}"), "F F -> F")
            .define_with(ops, |ops, name| define_binary(ops, name, op));
    }
    with_op("llvm.fma", "F F F -> F").define_with(ops, define_fma);
    with_op("llvm.fmuladd", "F F F -> F").define_with(ops, define_multiply_add);
}

/// An argument that is a float or a vector of them, and the flags under which it is used.
struct FloatArgument {
    value: Operand,
    format: Format,
    flags: FastMath,
}

impl FloatArgument {
    fn take(call: &mut Call<'_>) -> Result<Self> {
        let value = call.argument()?;
        Ok(Self {
            value,
            format: lane_format(call.type_of(value))?,
            flags: fastmath(call.op()),
        })
    }

    /// Ends an intrinsic that makes two numbers of each lane of this argument.
    fn give_pairs(
        &self,
        cx: &mut OpContext<'_>,
        rule: impl Fn(&Number, &mut Env) -> (Number, Number),
    ) -> Step {
        let value = cx.read(self.value)?;
        let pair = lanewise::map_to_pairs([&value], |[lane]| Ok(rule(lane, &mut cx.env)))?;
        give_struct(pair)
    }
}

/// LangRef: `llvm.powi` raises a float to an integer power, and `llvm.ldexp` multiplies it by two
/// to that power.
fn register_exponents(ops: &mut Ops) {
    let prepare = |call: &mut Call<'_>| Ok((FloatArgument::take(call)?, call.argument()?));
    with_op("llvm.powi", "F i -> F").define(ops, prepare, |(x, power), cx| {
        give_lanewise(cx, [x.value, *power], |[lane, power], env| {
            Ok(float::powi(x.format, x.flags, lane, power, env))
        })
    });
    with_op("llvm.ldexp", "F n -> F").define(ops, prepare, |(x, power), cx| {
        give_lanewise(cx, [x.value, *power], |[lane, power], env| {
            Ok(float::ldexp(x.format, x.flags, lane, power, env))
        })
    });
}

/// These give a sine and a cosine, a fraction and an integral part, or a fraction and an exponent.
fn register_pairs(ops: &mut Ops) {
    for (intrinsic, sin, cos) in [
        (
            with_op("llvm.sincos", "F -> F F"),
            UnaryOp::Sin,
            UnaryOp::Cos,
        ),
        (
            call_only("llvm.sincospi", "F -> F F"),
            UnaryOp::SinPi,
            UnaryOp::CosPi,
        ),
    ] {
        intrinsic.define(ops, FloatArgument::take, move |x, cx| {
            x.give_pairs(cx, |lane, env| {
                let sine = float::unary(sin, x.format, x.flags, lane, env);
                let cosine = float::unary(cos, x.format, x.flags, lane, env);
                (sine, cosine)
            })
        });
    }
    with_op("llvm.modf", "F -> F F").define(ops, FloatArgument::take, |x, cx| {
        x.give_pairs(cx, |lane, env| float::modf(x.format, x.flags, lane, env))
    });
    let prepare = |call: &mut Call<'_>| {
        let [_, exponent] = result_pair(call)?;
        Ok((FloatArgument::take(call)?, lane_width(exponent)?))
    };
    with_op("llvm.frexp", "F -> F I").define(ops, prepare, |(x, exponent_width), cx| {
        x.give_pairs(cx, |lane, env| {
            float::frexp(x.format, x.flags, *exponent_width, lane, env)
        })
    });
}

/// LangRef, `llvm.is.fpclass`: whether a float is in any of the classes that a set of bits names.
struct IsClass {
    x: FloatArgument,
    classes: Classes,
}

pub(super) fn take_classes(call: &mut Call<'_>) -> Result<Classes> {
    Ok(Classes::from_bits_truncate(call.immediate("bit")? as u32))
}

impl IsClass {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        Ok(Self {
            x: FloatArgument::take(call)?,
            classes: take_classes(call)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        give_lanewise(cx, [self.x.value], |[lane], _| {
            Ok(float::is_class(self.x.format, self.classes, lane))
        })
    }
}

/// `lrint` and `lround` round to the nearest integer, and differ in ties. The saturating
/// conversions round toward zero, and give the nearest integer of their type.
fn register_to_integers(ops: &mut Ops) {
    let prepare = |call: &mut Call<'_>| {
        let width = lane_width(call.result_type()?)?;
        Ok((FloatArgument::take(call)?, width))
    };
    for (name, rounding) in [
        ("llvm.lrint", Rounding::NearestEven),
        ("llvm.llrint", Rounding::NearestEven),
        ("llvm.lround", Rounding::NearestAway),
        ("llvm.llround", Rounding::NearestAway),
    ] {
        with_op(name, "F -> I").define(ops, prepare, move |(x, width), cx| {
            give_lanewise(cx, [x.value], |[lane], env| {
                Ok(float::round_to_int(x.format, *width, rounding, lane, env))
            })
        });
    }
    for (name, signedness) in [("llvm.fptosi.sat", Signed), ("llvm.fptoui.sat", Unsigned)] {
        call_only(name, "F -> I").define(ops, prepare, move |(x, width), cx| {
            give_lanewise(cx, [x.value], |[lane], _| {
                let rounding = Rounding::TowardZero;
                Ok(float::to_int_saturating(
                    x.format, signedness, *width, rounding, lane,
                ))
            })
        });
    }
}

/// A conversion from one format of floats to another.
struct Conversion {
    value: Operand,
    from: Format,
    to: Format,
}

impl Conversion {
    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        give_lanewise(cx, [self.value], |[lane], env| {
            Ok(float::convert(
                self.from,
                self.to,
                FastMath::NONE,
                lane,
                env,
            ))
        })
    }
}

/// These convert to and from an `i16` that holds the bits of a `half`.
fn register_half_precision(ops: &mut Ops) {
    let to_half = |call: &mut Call<'_>| {
        Ok(Conversion {
            from: lane_format(call.next_type()?)?,
            value: call.argument()?,
            to: Format::F16,
        })
    };
    let from_half = |call: &mut Call<'_>| {
        Ok(Conversion {
            from: Format::F16,
            value: call.argument()?,
            to: lane_format(call.result_type()?)?,
        })
    };
    call_only("llvm.convert.to.fp16", "f -> h").define(ops, to_half, Conversion::run);
    call_only("llvm.convert.from.fp16", "h -> f").define(ops, from_half, Conversion::run);
}
