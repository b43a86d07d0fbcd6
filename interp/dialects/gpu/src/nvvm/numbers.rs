//! Conversions and arithmetic.

use mliri_ir::{Attr, Type};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;
use mliri_semantics::float::Format;

use crate::hardware::convert::{self, Conversion};
use crate::hardware::functions::{self, Function};
use crate::hardware::matrix::unpack;
use crate::hardware::{integers, register_bits};
use crate::operands::{case, flag, give, keyword, number, only};

pub(super) fn register(ops: &mut Ops) {
    const LATER: &str = "the types and roundings that need Blackwell";
    ops.add("nvvm.rcp.approx.ftz.f", |cx| {
        call_named(cx, "llvm.nvvm.rcp.approx.ftz.f")
    });
    ops.add("nvvm.prmt", |cx| {
        let low = number(cx, 0)?;
        let selector = number(cx, only(cx, 2))?;
        let high = cx
            .op()
            .declared_group(1)
            .next()
            .map_or(Ok(Number::zero(32)), |index| number(cx, index))?;
        give(
            cx,
            &[integers::permute(
                keyword(cx.op(), "mode"),
                &low,
                &high,
                &selector,
            )],
        )
    });
    ops.add("nvvm.dot.accumulate.4way", |cx| dot(cx, 8));
    ops.add("nvvm.dot.accumulate.2way", |cx| dot(cx, 16));
    for (name, to) in [
        ("float.to.tf32", Format::TF32),
        ("f32x2.to.f16x2", Format::F16),
        ("f32x2.to.bf16x2", Format::BF16),
    ] {
        ops.add(&format!("nvvm.convert.{name}"), move |cx| {
            from_singles(cx, to)
        })
        .partial(LATER);
    }
    ops.add("nvvm.convert.f32x2.to.f8x2", |cx| {
        from_singles(cx, byte_format(cx, "dstTy")?)
    })
    .partial(LATER);
    ops.add("nvvm.convert.f16x2.to.f8x2", |cx| {
        pair(cx, Format::F16, byte_format(cx, "dstTy")?, true)
    });
    ops.add("nvvm.convert.f8x2.to.f16x2", |cx| {
        pair(cx, byte_format(cx, "srcType")?, Format::F16, false)
    });
}

/// Runs the op as a call of a scalar function. A vector counts as the register that holds it.
pub(crate) fn call_function(
    cx: &mut OpContext<'_>,
    function: &Function,
    arguments: &[Value],
) -> Step {
    let result = function.apply(
        &arguments
            .iter()
            .map(register_bits)
            .collect::<Result<Vec<_>>>()?,
        &mut cx.env,
    )?;
    give(cx, &[result])
}

pub(super) fn call_named(cx: &mut OpContext<'_>, name: &str) -> Step {
    let function = cx.cached(|_| {
        functions::find(name).ok_or_else(|| Stop::unsupported(format!("the intrinsic `{name}`")))
    })?;
    call_function(cx, function, &cx.operands(0..cx.op().operand_ids().len())?)
}

fn dot(cx: &mut OpContext<'_>, width: u32) -> Step {
    let op = cx.op();
    let a = unpack(&[cx.operand(0)?], width)?;
    let b = unpack(&[cx.operand(1)?], 8)?;
    let is_signed = |name| keyword(op, name) == "signed";
    let b = &b[if flag(op, "b_hi") { 2 } else { 0 }..][..a.len()];
    give(
        cx,
        &[integers::dot(
            (&a, is_signed("a_type")),
            (b, is_signed("b_type")),
            &number(cx, 2)?,
        )],
    )
}

fn byte_format(cx: &OpContext<'_>, name: &str) -> Result<Format> {
    let format = cx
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
fn from_singles(cx: &mut OpContext<'_>, to: Format) -> Step {
    let op = cx.op();
    let rounding = case(op, "rnd", convert::rounding)?;
    let how = Conversion {
        rounding,
        is_finite: keyword(op, "sat") == "satfinite",
        is_rectified: flag(op, "relu"),
    };
    let convert = |index| Ok(how.apply(Format::F32, to, &number(cx, index)?, &mut cx.env));
    let parts = (0..op.operand_ids().len().min(2))
        .rev()
        .map(convert)
        .collect::<Result<Vec<_>>>()?;
    give(cx, &parts)
}

/// Each half keeps its place, as in PTX. The documentation of `convert.f16x2.to.f8x2` exchanges
/// them.
fn pair(cx: &mut OpContext<'_>, from: Format, to: Format, is_finite: bool) -> Step {
    let how = Conversion {
        is_finite,
        is_rectified: flag(cx.op(), "relu"),
        ..Conversion::default()
    };
    let halves = unpack(&[cx.operand(0)?], from.width())?;
    let parts: Vec<_> = halves
        .iter()
        .map(|half| how.apply(from, to, half, &mut cx.env))
        .collect();
    give(cx, &parts)
}
