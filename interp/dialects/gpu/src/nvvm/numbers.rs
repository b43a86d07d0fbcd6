//! Conversions and arithmetic.

use mliri_ir::{Attr, Type};
use mliri_machine::plan::{OpView, Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::Format;

use crate::attributes::{case, flag, keyword};
use crate::hardware::convert::{self, Conversion};
use crate::hardware::functions::{self, Function};
use crate::hardware::integers::{self, Factors, Permutation};
use crate::hardware::matrix::unpack;
use crate::hardware::register_bits;
use crate::operands::{give, number};

pub(super) fn register(ops: &mut Ops) {
    const LATER: &str = "stochastic rounding";
    ops.define(
        "nvvm.rcp.approx.ftz.f",
        |op| Call::prepare(op, "llvm.nvvm.rcp.approx.ftz.f"),
        Call::run,
    );
    ops.define("nvvm.prmt", Permute::prepare, Permute::run);
    ops.define(
        "nvvm.dot.accumulate.4way",
        |op| Dot::prepare(op, 8),
        Dot::run,
    );
    ops.define(
        "nvvm.dot.accumulate.2way",
        |op| Dot::prepare(op, 16),
        Dot::run,
    );
    ops.define(
        "nvvm.convert.float.to.tf32",
        |op| Convert::of_singles(op, &["value"], Format::TF32),
        Convert::run,
    )
    .partial(LATER);
    for (name, to) in [
        ("nvvm.convert.f32x2.to.f16x2", Format::F16),
        ("nvvm.convert.f32x2.to.bf16x2", Format::BF16),
    ] {
        ops.define(
            name,
            move |op| Convert::of_singles(op, &["low", "high"], to),
            Convert::run,
        )
        .partial(LATER);
    }
    for narrow in ["f8x2", "f6x2", "f4x2"] {
        register_narrow_conversions(ops, narrow);
    }
}

/// The conversions to and from one width of narrow floats. An attribute names their format.
fn register_narrow_conversions(ops: &mut Ops, narrow: &str) {
    ops.define(
        &format!("nvvm.convert.f32x2.to.{narrow}"),
        |op| Convert::of_singles(op, &["low", "high"], narrow_result(op)?),
        Convert::run,
    );
    for (name, half) in [("f16x2", Format::F16), ("bf16x2", Format::BF16)] {
        ops.define(
            &format!("nvvm.convert.{name}.to.{narrow}"),
            move |op| Convert::of_pair(op, half, narrow_result(op)?),
            Convert::run,
        );
        ops.define(
            &format!("nvvm.convert.{narrow}.to.{name}"),
            move |op| Convert::of_pair(op, narrow_format(op, "srcType")?, half),
            Convert::run,
        );
    }
}

/// Runs the op as a call of a scalar function. A vector counts as the register that holds it.
pub(crate) fn call_function(
    cx: &mut OpContext<'_>,
    function: &Function,
    arguments: &[Value],
) -> Step {
    let registers: Vec<_> = arguments.iter().map(register_bits).collect::<Result<_>>()?;
    let result = function.apply(&registers, &mut cx.env)?;
    give(cx, &[result])
}

/// Applies an arithmetic intrinsic to all the operands.
pub(super) struct Call {
    function: Function,
    arguments: Operands,
}

impl Call {
    pub fn prepare(op: OpView<'_>, intrinsic: &str) -> Result<Self> {
        let Some(function) = functions::find(intrinsic) else {
            return Err(Stop::unsupported(format!("the intrinsic `{intrinsic}`")));
        };
        Ok(Self {
            function,
            arguments: op.all_operands(),
        })
    }

    pub fn run(&self, cx: &mut OpContext<'_>) -> Step {
        call_function(cx, &self.function, &cx.read_each(self.arguments)?)
    }
}

/// `prmt`: picks four of the eight bytes of `high` and `low`.
struct Permute {
    low: Operand,
    high: Option<Operand>,
    selector: Operand,
    mode: Permutation,
}

impl Permute {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            low: op.named("low")?,
            high: op.optional("high")?,
            selector: op.named("selector")?,
            mode: Permutation::from_name(keyword(op, "mode")).unwrap_or_default(),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let low = number(cx, self.low)?;
        let high = self
            .high
            .map_or(Ok(Number::zero(32)), |high| number(cx, high))?;
        let selector = number(cx, self.selector)?;
        give(cx, &[self.mode.apply(&low, &high, &selector)])
    }
}

/// `dp4a` and `dp2a`: `c` plus the products of the entries of `a` with bytes of `b`.
struct Dot {
    operands: [Operand; 3],
    /// The bits in one entry of `a`.
    entry_width: u32,
    is_a_signed: bool,
    is_b_signed: bool,
    /// The first byte of `b` that takes part.
    first_byte: usize,
}

impl Dot {
    fn prepare(op: OpView<'_>, entry_width: u32) -> Result<Self> {
        Ok(Self {
            operands: op.all_named(["a", "b", "c"])?,
            entry_width,
            is_a_signed: keyword(op, "a_type") == "signed",
            is_b_signed: keyword(op, "b_type") == "signed",
            first_byte: if flag(op, "b_hi") { 2 } else { 0 },
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let [a, b, c] = self.operands;
        let a = unpack(&[cx.read(a)?], self.entry_width)?;
        let b = unpack(&[cx.read(b)?], 8)?;
        let left = Factors {
            entries: &a,
            is_signed: self.is_a_signed,
        };
        let right = Factors {
            entries: &b[self.first_byte..][..a.len()],
            is_signed: self.is_b_signed,
        };
        let sum = integers::dot(left, right, &number(cx, c)?);
        give(cx, &[sum])
    }
}

fn narrow_format(op: OpView<'_>, name: &str) -> Result<Format> {
    let ty = op.attr(name).and_then(Attr::as_type);
    match ty.and_then(Type::float_format) {
        Some(
            format @ (Format::F8E4M3FN
            | Format::F8E5M2
            | Format::F8E8M0FNU
            | Format::F6E2M3FN
            | Format::F6E3M2FN
            | Format::F4E2M1FN),
        ) => Ok(format),
        _ => Err(Stop::unsupported("a conversion of this type of float")),
    }
}

fn narrow_result(op: OpView<'_>) -> Result<Format> {
    match narrow_format(op, "dstTy")? {
        Format::F8E8M0FNU => Err(Stop::unsupported("a conversion to f8E8M0FNU")),
        format => Ok(format),
    }
}

/// The modifiers of the op. A result of 8 bits or fewer always saturates.
fn conversion(op: OpView<'_>, to: Format) -> Result<Conversion> {
    let rounding = |name: &str| convert::rounding(if name.is_empty() { "rn" } else { name });
    Ok(Conversion {
        rounding: case(op, "rnd", rounding)?,
        is_finite: to.width() <= 8 || keyword(op, "sat") == "satfinite",
        is_rectified: flag(op, "relu"),
    })
}

/// `cvt`: converts each float of the operands, and packs the results.
struct Convert {
    /// The operands, from the one that goes in the lowest bits.
    sources: Vec<Operand>,
    from: Format,
    to: Format,
    conversion: Conversion,
}

impl Convert {
    /// Converts the `f32` operands that have these names.
    fn of_singles(op: OpView<'_>, names: &[&str], to: Format) -> Result<Self> {
        let conversion = conversion(op, to)?;
        let sources = names
            .iter()
            .map(|name| op.named(name))
            .collect::<Result<_>>()?;
        Ok(Self {
            sources,
            from: Format::F32,
            to,
            conversion,
        })
    }

    /// Each half keeps its place, as in PTX. The documentation of `convert.f16x2.to.f8x2` exchanges
    /// them.
    fn of_pair(op: OpView<'_>, from: Format, to: Format) -> Result<Self> {
        let conversion = conversion(op, to)?;
        Ok(Self {
            sources: vec![op.named("value")?],
            from,
            to,
            conversion,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mut converted = Vec::new();
        for &source in &self.sources {
            match cx.read(source)? {
                Value::Number(single) if single.width() == self.from.width() => {
                    converted.push(single)
                }
                packed => converted.extend(unpack(&[packed], convert::slot_width(self.from))?),
            }
        }
        for float in &mut converted {
            *float = self
                .conversion
                .apply(self.from, self.to, float, &mut cx.env);
        }
        give(cx, &converted)
    }
}
