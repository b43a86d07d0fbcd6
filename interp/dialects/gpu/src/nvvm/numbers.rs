//! Conversions and arithmetic.

use mliri_ir::{Attr, Type};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Machine, Step};
use mliri_semantics::Number;
use mliri_semantics::float::Format;

use crate::hardware::convert::{self, Conversion};
use crate::hardware::functions::{self, Function};
use crate::hardware::matrix::unpack;
use crate::hardware::{integers, register_bits};
use crate::operands::{case, flag, give, keyword, number, only};

pub(super) fn register(ops: &mut Ops) {
    const LATER: &str = "the types and roundings that need Blackwell";
    ops.add("nvvm.rcp.approx.ftz.f", |m| {
        call_named(m, "llvm.nvvm.rcp.approx.ftz.f")
    });
    ops.add("nvvm.prmt", |m| {
        let low = number(m, 0)?;
        let selector = number(m, only(m, 2))?;
        let high = m
            .op()
            .declared_group(1)
            .next()
            .map_or(Ok(Number::zero(32)), |index| number(m, index))?;
        give(
            m,
            &[integers::permute(
                keyword(m.op(), "mode"),
                &low,
                &high,
                &selector,
            )],
        )
    });
    ops.add("nvvm.dot.accumulate.4way", |m| dot(m, 8));
    ops.add("nvvm.dot.accumulate.2way", |m| dot(m, 16));
    for (name, to) in [
        ("float.to.tf32", Format::TF32),
        ("f32x2.to.f16x2", Format::F16),
        ("f32x2.to.bf16x2", Format::BF16),
    ] {
        ops.add(&format!("nvvm.convert.{name}"), move |m| {
            from_singles(m, to)
        })
        .partial(LATER);
    }
    ops.add("nvvm.convert.f32x2.to.f8x2", |m| {
        from_singles(m, byte_format(m, "dstTy")?)
    })
    .partial(LATER);
    ops.add("nvvm.convert.f16x2.to.f8x2", |m| {
        pair(m, Format::F16, byte_format(m, "dstTy")?, true)
    });
    ops.add("nvvm.convert.f8x2.to.f16x2", |m| {
        pair(m, byte_format(m, "srcType")?, Format::F16, false)
    });
}

/// Runs the op as a call of a scalar function. A vector counts as the register that holds it.
pub(crate) fn call_function(m: &mut Machine<'_>, function: &Function, arguments: &[Value]) -> Step {
    let result = function.apply(
        &arguments
            .iter()
            .map(register_bits)
            .collect::<Result<Vec<_>>>()?,
        &mut m.env,
    )?;
    give(m, &[result])
}

pub(super) fn call_named(m: &mut Machine<'_>, name: &str) -> Step {
    let function = m.cached(|_| {
        functions::find(name).ok_or_else(|| Stop::unsupported(format!("the intrinsic `{name}`")))
    })?;
    call_function(m, function, &m.operands(0..m.op().operand_ids().len())?)
}

fn dot(m: &mut Machine<'_>, width: u32) -> Step {
    let op = m.op();
    let a = unpack(&[m.operand(0)?], width)?;
    let b = unpack(&[m.operand(1)?], 8)?;
    let is_signed = |name| keyword(op, name) == "signed";
    let b = &b[if flag(op, "b_hi") { 2 } else { 0 }..][..a.len()];
    give(
        m,
        &[integers::dot(
            (&a, is_signed("a_type")),
            (b, is_signed("b_type")),
            &number(m, 2)?,
        )],
    )
}

fn byte_format(m: &Machine<'_>, name: &str) -> Result<Format> {
    let format = m
        .op()
        .attr(name)
        .and_then(Attr::as_type)
        .and_then(Type::float_format);
    let format = format.filter(|format| matches!(format, Format::F8E4M3FN | Format::F8E5M2));
    format.ok_or_else(|| {
        Stop::unsupported("a conversion of an 8-bit float other than f8E4M3FN and f8E5M2")
    })
}

/// Of two operands, the first goes in the high half.
fn from_singles(m: &mut Machine<'_>, to: Format) -> Step {
    let op = m.op();
    let rounding = case(op, "rnd", convert::rounding)?;
    let how = Conversion {
        rounding,
        is_finite: keyword(op, "sat") == "satfinite",
        is_rectified: flag(op, "relu"),
    };
    let convert = |index| Ok(how.apply(Format::F32, to, &number(m, index)?, &mut m.env));
    let parts = (0..op.operand_ids().len().min(2))
        .rev()
        .map(convert)
        .collect::<Result<Vec<_>>>()?;
    give(m, &parts)
}

/// Each half keeps its place, as in PTX. The documentation of `convert.f16x2.to.f8x2` exchanges
/// them.
fn pair(m: &mut Machine<'_>, from: Format, to: Format, is_finite: bool) -> Step {
    let how = Conversion {
        is_finite,
        is_rectified: flag(m.op(), "relu"),
        ..Conversion::default()
    };
    let halves = unpack(&[m.operand(0)?], from.width())?;
    let parts: Vec<_> = halves
        .iter()
        .map(|half| how.apply(from, to, half, &mut m.env))
        .collect();
    give(m, &parts)
}
