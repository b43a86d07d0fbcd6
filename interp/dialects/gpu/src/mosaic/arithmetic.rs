//! Arithmetic on vectors that `arith` and `vector` lack.

use mliri_kit::combining::Combiner;
use mliri_kit::lanewise::lane_format;
use mliri_kit::scalar;
use mliri_machine::instruction::Custom;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::{self, BinaryOp, FastMath, Format, UnaryOp};
use mliri_semantics::{Env, Number};

use crate::attributes::{amount, flag};
use crate::hardware::convert::greatest;

pub(super) fn register(ops: &mut Ops) {
    scalar::define(ops, "mosaic_gpu.mulf", multiply).partial("a product that overflows 8 bits");
    ops.define("mosaic_gpu.cumulative_reduction", Scan::prepare, Scan::run);
}

/// The exact product of two floats of any formats, rounded once to that of the result.
fn multiply(op: OpView<'_>) -> Result<Custom> {
    let [lhs, rhs] = op.all_named(["lhs", "rhs"])?;
    let formats = [lane_format(op.type_of(lhs))?, lane_format(op.type_of(rhs))?];
    let to = lane_format(op.result_type()?)?;
    if formats != [to; 2] && formats.iter().any(|format| format.width() > 32) {
        return Err(Stop::unsupported(
            "a product of a double and another format",
        ));
    }
    Custom::new(*op, move |factors: [&Number; 2], env| {
        let plain = FastMath::NONE;
        let [a, b] = [0, 1]
            .map(|side| float::convert(formats[side], Format::F64, plain, factors[side], env));
        let product = float::binary(BinaryOp::Mul, Format::F64, plain, &a, &b, env);
        let magnitude = float::to_f64(Format::F64, &product).map_or(0.0, f64::abs);
        // The op's documentation does not say whether it saturates.
        if to.width() <= 8 && magnitude > greatest(to, env) {
            return Err(Stop::unsupported(
                "a product that overflows a float of 8 bits",
            ));
        }
        Ok(float::convert(Format::F64, to, plain, &product, env))
    })
}

/// Each element is combined with all before it along one dimension, or with all after it.
struct Scan {
    source: Operand,
    /// `None` stands for `log(exp(a) + exp(b))`.
    combiner: Option<Combiner>,
    format: Option<Format>,
    axis: usize,
    is_reversed: bool,
}

impl Scan {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        /// The cases of `CumulativeReductionKind`, by number. `logaddexp` follows them.
        const KINDS: [&str; 8] = [
            "add", "mul", "maxsi", "maxui", "maximumf", "minsi", "minui", "minimumf",
        ];
        let format = op.result_type()?.lane().float_format();
        let kind = KINDS.get(amount(op, "kind") as usize);
        Ok(Self {
            source: op.named("source")?,
            combiner: kind.and_then(|kind| Combiner::named(kind, format.is_some())),
            format,
            axis: amount(op, "dimension") as usize,
            is_reversed: flag(op, "reverse"),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut totals = cx.read(self.source)?.tensor()?.clone();
        let extent = totals.shape()[self.axis];
        let stride: usize = totals.shape()[self.axis + 1..].iter().product();
        for line in 0..totals.len() / extent {
            let first = line / stride * extent * stride + line % stride;
            let lane = |step| {
                first
                    + stride
                        * if self.is_reversed {
                            extent - 1 - step
                        } else {
                            step
                        }
            };
            for step in 1..extent {
                let [total, term] = [step - 1, step].map(|step| totals.get(lane(step)));
                let combined = self.combine(total.number()?, term.number()?, &mut cx.env)?;
                totals.set(lane(step), combined.into())?;
            }
        }
        Flow::result(totals)
    }

    fn combine(&self, total: &Number, term: &Number, env: &mut Env) -> Result<Number> {
        match (self.combiner, self.format) {
            (Some(combiner), format) => combiner.apply(format, total, term, env),
            (None, Some(format)) => Ok(log_add_exp(format, total, term, env)),
            (None, None) => Err(Stop::invalid("`logaddexp` needs floats")),
        }
    }
}

/// `max + log1p(exp(min - max))`, which cannot overflow. An infinite `max` is the result.
fn log_add_exp(format: Format, a: &Number, b: &Number, env: &mut Env) -> Number {
    let plain = FastMath::NONE;
    let larger = float::binary(BinaryOp::Maximum, format, plain, a, b, env);
    if float::to_f64(format, &larger).is_some_and(f64::is_infinite) {
        return larger;
    }
    let smaller = float::binary(BinaryOp::Minimum, format, plain, a, b, env);
    let gap = float::binary(BinaryOp::Sub, format, plain, &smaller, &larger, env);
    let ratio = float::unary(UnaryOp::Exp, format, plain, &gap, env);
    let excess = float::unary(UnaryOp::Log1p, format, plain, &ratio, env);
    float::binary(BinaryOp::Add, format, plain, &larger, &excess, env)
}
