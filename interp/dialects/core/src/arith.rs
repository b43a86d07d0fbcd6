//! The `arith` dialect.

use mliri_ir::Op;
use mliri_kit::arith_names::{FLOAT_OPS, INTEGER_OPS};
use mliri_kit::flags::{fastmath, rounding};
use mliri_kit::lanewise::{self, lane_format};
use mliri_kit::memref::view::is_memref;
use mliri_kit::{bitcast, float, integer, select};
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::float::{Mode, UnaryOp, scaling_extend, scaling_truncate};
use mliri_semantics::int::{self, OverflowOp};
use mliri_semantics::{Env, Number};

use crate::memref::constant_buffer;

pub fn register(ops: &mut Ops) {
    ops.add("arith.constant", |cx| match is_memref(cx.result_type(0)) {
        true => Flow::result(constant_buffer(cx)?),
        false => Flow::result(cx.cached(|op| constant(op, cx.program()))?.clone()),
    })
    .constant = Some(constant);
    select::define_select(ops, "arith.select");
    register_integers(ops);
    register_floats(ops);
    register_casts(ops);
    ops.keep_no_operands_except(&[]);
}

fn register_integers(ops: &mut Ops) {
    for (name, op) in INTEGER_OPS {
        integer::define_binary(ops, name, op);
    }
    integer::define_compare(ops, "arith.cmpi");
    ops.add("arith.addui_extended", |cx| {
        extended(cx, |a, b, env| {
            int::with_overflow(OverflowOp::UAdd, a, b, env)
        })
    });
    ops.add("arith.mulsi_extended", |cx| {
        extended(cx, |a, b, env| int::mul_extended(Signed, a, b, env))
    });
    ops.add("arith.mului_extended", |cx| {
        extended(cx, |a, b, env| int::mul_extended(Unsigned, a, b, env))
    });
}

fn register_floats(ops: &mut Ops) {
    for (name, op) in FLOAT_OPS {
        float::define_binary(ops, name, op);
    }
    float::define_unary(ops, "arith.negf", UnaryOp::Neg);
    float::define_compare(ops, "arith.cmpf");
}

fn register_casts(ops: &mut Ops) {
    integer::define_cast(ops, "arith.extsi", Signed);
    integer::define_cast(ops, "arith.extui", Unsigned);
    integer::define_cast(ops, "arith.trunci", Unsigned);
    integer::define_cast(ops, "arith.index_cast", Signed);
    integer::define_cast(ops, "arith.index_castui", Unsigned);
    float::define_convert(ops, "arith.extf");
    float::define_convert(ops, "arith.truncf");
    float::define_from_int(ops, "arith.sitofp", Signed);
    float::define_from_int(ops, "arith.uitofp", Unsigned);
    float::define_to_int(ops, "arith.fptosi", Signed);
    float::define_to_int(ops, "arith.fptoui", Unsigned);
    bitcast::define_bitcast(ops, "arith.bitcast");
    ops.add("arith.scaling_extf", |cx| {
        let from = lane_format(cx.operand_type(0))?;
        let scale = lane_format(cx.operand_type(1))?;
        let to = lane_format(cx.result_type(0))?;
        let flags = fastmath(cx.op());
        lanewise::apply(cx, |[a, by], env| {
            Ok(scaling_extend(from, to, flags, a, (scale, by), env))
        })
    });
    ops.add("arith.scaling_truncf", |cx| {
        let from = lane_format(cx.operand_type(0))?;
        let scale = lane_format(cx.operand_type(1))?;
        let to = lane_format(cx.result_type(0))?;
        let mode = Mode::new(fastmath(cx.op()), rounding(cx.op()));
        lanewise::apply(cx, |[a, by], env| {
            Ok(scaling_truncate(from, to, mode, a, (scale, by), env))
        })
    });
}

/// The op's `value` attribute.
pub(super) fn constant(op: Op<'_>, program: &Program) -> Result<Value> {
    let value = op
        .attr("value")
        .ok_or_else(|| Stop::invalid("the constant has no value"))?;
    let ty = op.result(0).ty();
    if is_memref(ty) {
        return Err(Stop::unsupported("a constant memref outside a run"));
    }
    Value::from_attr(value, ty, program.module(), program.layout())
}

fn extended(
    cx: &mut OpContext<'_>,
    rule: fn(&Number, &Number, &mut Env) -> (Number, Number),
) -> Step {
    let [a, b] = lanewise::operands(cx)?;
    Flow::results(lanewise::map_to_pairs([&a, &b], |[a, b]| {
        Ok(rule(a, b, &mut cx.env))
    })?)
}
