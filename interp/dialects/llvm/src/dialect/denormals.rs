//! LangRef, `"denormal-fp-math"`: in a function with this attribute, floating-point operations take
//! subnormal operands for zero, and may flush subnormal results to zero.
//!
//! `fneg`, `fabs`, `copysign` and `is.fpclass` only look at bits, so they are not among them.

use mliri_ir::{Attr, Op};
use mliri_kit::lanewise::{self, lane_width};
use mliri_kit::scalar::Scalar;
use mliri_machine::instruction::{Custom, Operation};
use mliri_machine::plan::OpView;
use mliri_machine::registry::{General, OpDef, Ops};
use mliri_machine::stop::{Declined, Result, Stop, decline_unless};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, Classes, Format};
use mliri_semantics::{Choice, Env, Number};

use super::attributes::array_attr;
use super::calls::llvm_attr;
use super::operands::enclosing_function;

#[rustfmt::skip]
const INSTRUCTIONS: [&str; 8] = ["fadd", "fsub", "fmul", "fdiv", "frem", "fcmp", "fpext", "fptrunc"];

#[rustfmt::skip]
const INTRINSICS: &[&str] = &[
    "fma", "fmuladd", "sqrt", "minnum", "maxnum", "minimum", "maximum", "minimumnum", "maximumnum",
    "floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint", "canonicalize", "sin", "cos",
    "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2", "exp10", "log",
    "log2", "log10", "pow", "powi", "ldexp", "frexp", "vector.reduce.fadd", "vector.reduce.fmul",
    "vector.reduce.fmin", "vector.reduce.fmax", "vector.reduce.fminimum", "vector.reduce.fmaximum",
    "matrix.multiply", "vp.fadd", "vp.fsub", "vp.fmul", "vp.fdiv", "vp.frem", "vp.fma", "vp.fmuladd",
];

/// Adds to ops that have been defined.
pub(super) fn register(ops: &mut Ops) {
    for name in INSTRUCTIONS {
        follow_modes(ops.def(&format!("llvm.{name}")));
    }
    for name in INTRINSICS {
        let names = [format!("llvm.intr.{name}"), format!("@llvm.{name}")];
        if let Some(defined) = names.iter().find(|name| ops.find(name).is_some()) {
            follow_modes(ops.def(defined));
        }
    }
}

/// What a subnormal number of some format becomes.
#[derive(Clone, Copy)]
struct Flush {
    format: Format,
    keeps_sign: bool,
}

impl Flush {
    /// `None` if the mode leaves subnormal numbers alone. The environment of a run does, so that
    /// holds of `dynamic`.
    fn of(mode: &str, format: Format) -> Option<Self> {
        let keeps_sign = match mode {
            "preserve-sign" | "preservesign" => true,
            "positive-zero" | "positivezero" => false,
            _ => return None,
        };
        Some(Self { format, keeps_sign })
    }

    /// The zero that stands for the number, if that is subnormal.
    fn zero_for(self, number: &Number) -> Option<Number> {
        let class = float::classify(self.format, number)?;
        let is_negative = self.keeps_sign && class == Classes::NEGATIVE_SUBNORMAL;
        let zero = float::from_f64(self.format, if is_negative { -0.0 } else { 0.0 });
        class.intersects(Classes::SUBNORMAL).then_some(zero)
    }

    fn result(self, number: Number, is_certain: bool, env: &mut Env) -> Number {
        let is_flushed = |_: &Number| is_certain || env.chooser.choose(Choice::Flush, 2) == 0;
        self.zero_for(&number).filter(is_flushed).unwrap_or(number)
    }
}

/// The modes for the results and for the operands of one format.
fn modes_of(function: Op<'_>, format: Format) -> Option<[&str; 2]> {
    if let Some(modes) = function.attr("denormal_fpenv") {
        let mode = |side: &str| {
            let of = |types: &str| modes.get(&format!("{types}_{side}_mode"))?.keyword();
            let of_f32 = of("float").filter(|&mode| format == Format::F32 && mode != "invalid");
            of_f32.or_else(|| of("default"))
        };
        return Some([mode("output")?, mode("input")?]);
    }
    let passed_through = |key: &str| {
        let mut pairs = array_attr(function, "passthrough")
            .iter()
            .filter_map(Attr::as_array);
        pairs
            .find(|pair| pair.first().and_then(Attr::as_str) == Some(key))?
            .get(1)
    };
    let text = |name, key| {
        llvm_attr(function, name)
            .or_else(|| passed_through(key))?
            .as_str()
    };
    let of_f32 = text("denormal_fp_math_f32", "denormal-fp-math-f32");
    let of_f32 = of_f32.filter(|_| format == Format::F32);
    let modes = of_f32.or_else(|| text("denormal_fp_math", "denormal-fp-math"))?;
    let (results, operands) = modes.split_once(',').unwrap_or((modes, modes));
    Some([results.trim(), operands.trim()])
}

/// How one op flushes.
#[derive(Clone)]
struct Modes {
    operands: Vec<Option<Flush>>,
    result: Option<Flush>,
    /// `llvm.canonicalize` is the one op that must flush its result.
    is_result_certain: bool,
}

impl Modes {
    /// `None` if it flushes nothing.
    fn of(op: OpView<'_>) -> Option<Self> {
        let function = enclosing_function(*op).ok()?;
        let flush = |value: mliri_ir::Value<'_>, side: usize| {
            let format = value.ty().lane().float_format()?;
            Flush::of(modes_of(function, format)?[side], format)
        };
        modes_of(function, Format::F32)?;
        let operands = Vec::from_iter(op.operands().map(|operand| flush(operand, 1)));
        let result = op.results().next().and_then(|result| flush(result, 0));
        let callee = op.resolve_attr("callee").and_then(Op::symbol_name);
        let name = callee.or_else(|| op.attr("intrin")?.as_str());
        (result.is_some() || operands.iter().any(Option::is_some)).then(|| Self {
            operands,
            result,
            is_result_certain: name.unwrap_or(op.name()).contains("canonicalize"),
        })
    }

    fn around(self, op: OpView<'_>, operation: Operation) -> Result<Operation> {
        let arity = operation.arity();
        let apply = move |operands: &[&Number], env: &mut Env| {
            let flushed = operands.iter().zip(&self.operands).map(|(&lane, flush)| {
                flush
                    .and_then(|it| it.zero_for(lane))
                    .unwrap_or_else(|| lane.clone())
            });
            let flushed: smallvec::SmallVec<[Number; 3]> = flushed.collect();
            let flushed: smallvec::SmallVec<[&Number; 3]> = flushed.iter().collect();
            let result = operation.apply(&flushed, env)?;
            Ok(match self.result {
                Some(flush) => flush.result(result, self.is_result_certain, env),
                None => result,
            })
        };
        let custom = match arity {
            1 => Custom::new(*op, move |lanes: [_; 1], env| apply(&lanes, env)),
            2 => Custom::new(*op, move |lanes: [_; 2], env| apply(&lanes, env)),
            _ => Custom::new(*op, move |lanes: [_; 3], env| apply(&lanes, env)),
        };
        Ok(custom?.into())
    }

    fn has_subnormal_operand(&self, cx: &OpContext<'_>) -> Result<bool> {
        for (operand, flush) in cx.view().all_operands().iter().zip(&self.operands) {
            let Some(flush) = flush else { continue };
            let is_subnormal =
                |lane: &Value| lane.number().is_ok_and(|it| flush.zero_for(it).is_some());
            let is_found = match cx.read(operand)? {
                Value::Tensor(lanes) => lanes.iter().any(|lane| is_subnormal(&lane)),
                scalar => is_subnormal(&scalar),
            };
            if is_found {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The plan of an op that flushes.
struct Flushing {
    modes: Modes,
    /// The op with its flushing, if it is a scalar one.
    scalar: Option<Scalar>,
}

impl Flushing {
    /// With no subnormal operand the op runs as it does elsewhere, with all the freedom of its
    /// flags.
    fn run(&self, cx: &mut OpContext<'_>, general: General<'_>) -> Step {
        if self.modes.has_subnormal_operand(cx)? {
            let message = || {
                format!(
                    "a subnormal operand of `{}` under `denormal_fp_math`",
                    cx.op().name()
                )
            };
            return self
                .scalar
                .as_ref()
                .ok_or_else(|| Stop::unsupported(message()))?
                .run(cx);
        }
        let mut flow = general(cx)?;
        if let (Flow::Next(results), Some(flush)) = (&mut flow, self.modes.result)
            && let Some(result) = results.first_mut()
        {
            *result = lanewise::map_numbers([&*result], |[lane]| {
                Ok(flush.result(lane.clone(), false, &mut cx.env))
            })?;
        }
        Ok(flow)
    }
}

fn follow_modes(def: &mut OpDef) {
    let declare = def.operation.take().map(|declare| {
        std::sync::Arc::new(move |op: OpView<'_>| match Modes::of(op) {
            Some(modes) => modes.around(op, declare(op)?),
            None => declare(op),
        })
    });
    if let Some(declare) = declare.clone() {
        def.operation = Some(Box::new(move |op| declare(op)));
    }
    if let Some(decode) = def.decode.take() {
        let declare = declare.clone();
        def.decode(move |decoder, op| {
            let view = OpView::new(op, decoder.program);
            match Modes::of(view) {
                Some(_) => decoder.compute(op, declare.as_ref().ok_or(Declined)?(view)?),
                None => decode(decoder, op),
            }
        });
    }
    if let Some(trace) = def.trace.take() {
        def.trace = Some(Box::new(move |tracer| {
            decline_unless(tracer.prepared(|op| Ok(Modes::of(op)))?.is_none())?;
            trace(tracer)
        }));
    }
    let prepare = move |op: OpView<'_>| {
        let scalar = || {
            let operation = declare.as_ref()?(op).ok()?;
            Some(Scalar::with_width(
                operation,
                lane_width(op.result_type().ok()?).ok()?,
            ))
        };
        Ok(Modes::of(op).map(|modes| Flushing {
            modes,
            scalar: scalar(),
        }))
    };
    def.around(move |cx, general| match cx.prepared(&prepare)? {
        Some(flushing) => flushing.run(cx, general),
        None => general(cx),
    });
}
