//! LangRef, "Constrained Floating-Point Intrinsics": the usual operations, in a given rounding
//! mode. A run keeps no exception flags, so the exception behaviour changes nothing.

use mliri_ir::Attr;
use mliri_kit::float::predicate;
use mliri_kit::lanewise::{lane_format, lane_width};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::float::{self, BinaryOp, FastMath, Format, Mode, Rounding, UnaryOp};
use mliri_semantics::{Env, Number};

use super::float::{ELEMENTARY, EXACT_BINARY, EXACT_UNARY};
use super::table::op_only;
use super::{Call, give_lanewise};
use crate::Environment;

/// LLVM's number for `round.dynamic`.
const DYNAMIC: u64 = 7;

/// What an op's types and attributes say.
#[derive(Clone, Copy)]
struct Setting {
    /// The format of the first operand, or of the result if that operand is an integer.
    format: Format,
    result_format: Option<Format>,
    result_width: u32,
    rounding: Rounding,
    /// The op takes its rounding from the environment, whenever it runs.
    is_dynamic: bool,
}

impl Setting {
    fn of(call: &Call<'_>) -> Result<Self> {
        let result = call.result_type()?;
        Ok(Self {
            format: lane_format(call.next_type()?).or_else(|_| lane_format(result))?,
            result_format: result.lane().float_format(),
            result_width: lane_width(result)?,
            rounding: rounding(call)?,
            is_dynamic: call.attr("roundingmode").and_then(Attr::as_u64) == Some(DYNAMIC),
        })
    }

    fn mode(&self) -> Mode {
        Mode::constrained(self.rounding)
    }
}

/// The numbers are LLVM's.
fn rounding(call: &Call<'_>) -> Result<Rounding> {
    Ok(match call.attr("roundingmode").and_then(Attr::as_u64) {
        Some(0) => Rounding::TowardZero,
        Some(1 | DYNAMIC) | None => Rounding::NearestEven,
        Some(2) => Rounding::Upward,
        Some(3) => Rounding::Downward,
        Some(4) => Rounding::NearestAway,
        Some(other) => return Err(Stop::invalid(format!("{other} is no rounding mode"))),
    })
}

fn full_name(name: &str) -> String {
    format!("llvm.experimental.constrained.{name}")
}

/// Defines an intrinsic that applies `rule` to the lanes of its `N` operands.
fn define<const N: usize>(
    ops: &mut Ops,
    name: &str,
    signature: &str,
    rule: impl Fn(&Setting, [&Number; N], &mut Env) -> Number + Send + Sync + 'static,
) {
    let prepare = |call: &mut Call<'_>| Ok((Setting::of(call)?, call.arguments::<N>()?));
    op_only(full_name(name), signature).define(ops, prepare, move |(setting, operands), cx| {
        let mut setting = *setting;
        if setting.is_dynamic {
            setting.rounding = Environment::of(cx).rounding;
        }
        give_lanewise(cx, *operands, |lanes, env| Ok(rule(&setting, lanes, env)))
    });
}

pub(super) fn register(ops: &mut Ops) {
    register_arithmetic(ops);
    register_comparisons(ops);
    register_conversions(ops);
}

fn register_arithmetic(ops: &mut Ops) {
    let unary = EXACT_UNARY.into_iter().chain(ELEMENTARY);
    let unary = unary.filter(|&(name, _)| !matches!(name, "fabs" | "exp10"));
    for (name, op) in unary.chain([("trunc", UnaryOp::Trunc)]) {
        define(ops, name, "F -> F", move |setting, [a], env| {
            float::unary(op, setting.format, setting.mode(), a, env)
        });
    }
    let extrema = EXACT_BINARY
        .into_iter()
        .filter(|&(name, _)| name != "copysign");
    for (name, op) in extrema.chain([
        ("fadd", BinaryOp::Add),
        ("fsub", BinaryOp::Sub),
        ("fmul", BinaryOp::Mul),
        ("fdiv", BinaryOp::Div),
        ("frem", BinaryOp::Rem),
        ("pow", BinaryOp::Pow),
        ("atan2", BinaryOp::Atan2),
    ]) {
        define(ops, name, "F F -> F", move |setting, [a, b], env| {
            float::binary(op, setting.format, setting.mode(), a, b, env)
        });
    }
    define(ops, "fma", "F F F -> F", |setting, [a, b, c], env| {
        float::fma(setting.format, setting.mode(), a, b, c, env)
    });
    define(ops, "fmuladd", "F F F -> F", |setting, [a, b, c], env| {
        float::fmuladd(setting.format, setting.mode(), a, b, c, env)
    });
    define(ops, "powi", "F i -> F", |setting, [a, power], env| {
        float::powi(setting.format, setting.mode(), a, power, env)
    });
    define(ops, "ldexp", "F n -> F", |setting, [a, power], env| {
        float::ldexp(setting.format, setting.mode(), a, power, env)
    });
}

/// The two differ only in the exception that a quiet NaN raises.
fn register_comparisons(ops: &mut Ops) {
    let prepare = |call: &mut Call<'_>| {
        let format = lane_format(call.next_type()?)?;
        Ok((predicate(call.op())?, format, call.arguments()?))
    };
    for name in ["fcmp", "fcmps"] {
        let intrinsic = op_only(full_name(name), "F F -> B");
        intrinsic.define(ops, prepare, |&(predicate, format, operands), cx| {
            give_lanewise(cx, operands, |[a, b], env| {
                Ok(float::compare(predicate, format, FastMath::NONE, a, b, env))
            })
        });
    }
}

fn register_conversions(ops: &mut Ops) {
    for name in ["fpext", "fptrunc"] {
        define(ops, name, "F -> G", |setting, [a], env| {
            let to = setting.result_format.unwrap_or(setting.format);
            float::convert(setting.format, to, setting.mode(), a, env)
        });
    }
    for (name, signedness) in [("sitofp", Signed), ("uitofp", Unsigned)] {
        define(ops, name, "I -> F", move |setting, [a], env| {
            float::from_int(setting.format, signedness, setting.mode(), a, env)
        });
    }
    for (name, signedness) in [("fptosi", Signed), ("fptoui", Unsigned)] {
        define(ops, name, "F -> I", move |setting, [a], env| {
            float::to_int(setting.format, signedness, setting.result_width, a, env)
        });
    }
    // `lround` has its own rounding, and `lrint` that of the op.
    let away = Some(Rounding::NearestAway);
    for (name, own) in [
        ("lround", away),
        ("llround", away),
        ("lrint", None),
        ("llrint", None),
    ] {
        define(ops, name, "F -> I", move |setting, [a], env| {
            let rounding = own.unwrap_or(setting.rounding);
            float::round_to_int(setting.format, setting.result_width, rounding, a, env)
        });
    }
}
