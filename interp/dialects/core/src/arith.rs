//! The `arith` dialect.

use mliri_ir::Op;
use mliri_kit::flags::{fastmath, rounding};
use mliri_kit::lanewise::{self, lane_format};
use mliri_kit::memref::view::is_memref;
use mliri_kit::{bitcast, float, integer, scalar, select};
use mliri_machine::instruction::Custom;
use mliri_machine::plan::OpView;
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::float::{
    BinaryOp as Float, Format, Mode, UnaryOp, apply_fastmath, scaling_extend, scaling_truncate,
};
use mliri_semantics::int::{self, BinaryOp as Int, OverflowOp};
use mliri_semantics::{Env, Number};

use crate::memref::constant_buffer;
use crate::narrow_index;

const INTEGER_OPS: [(&str, Int); 20] = [
    ("arith.addi", Int::Add),
    ("arith.subi", Int::Sub),
    ("arith.muli", Int::Mul),
    ("arith.divsi", Int::SDiv),
    ("arith.divui", Int::UDiv),
    ("arith.ceildivsi", Int::CeilDivS),
    ("arith.ceildivui", Int::CeilDivU),
    ("arith.floordivsi", Int::FloorDivS),
    ("arith.remsi", Int::SRemWrap),
    ("arith.remui", Int::URem),
    ("arith.andi", Int::And),
    ("arith.ori", Int::Or),
    ("arith.xori", Int::Xor),
    ("arith.shli", Int::Shl),
    ("arith.shrsi", Int::AShr),
    ("arith.shrui", Int::LShr),
    ("arith.maxsi", Int::SMax),
    ("arith.maxui", Int::UMax),
    ("arith.minsi", Int::SMin),
    ("arith.minui", Int::UMin),
];

const OTHER_OPS_ON_INDICES: [&str; 6] = [
    "arith.cmpi",
    "arith.subui_extended",
    "arith.index_cast",
    "arith.addui_extended",
    "arith.mulsi_extended",
    "arith.mului_extended",
];

const FLOAT_OPS: [(&str, Float); 11] = [
    ("arith.addf", Float::Add),
    ("arith.subf", Float::Sub),
    ("arith.mulf", Float::Mul),
    ("arith.divf", Float::Div),
    ("arith.remf", Float::Rem),
    ("arith.maximumf", Float::Maximum),
    ("arith.minimumf", Float::Minimum),
    ("arith.maximumnumf", Float::MaximumNum),
    ("arith.minimumnumf", Float::MinimumNum),
    ("arith.maxnumf", Float::MaxNumEitherZero),
    ("arith.minnumf", Float::MinNumEitherZero),
];

pub fn register(ops: &mut Ops) {
    ops.define("arith.constant", Constant::prepare, Constant::run)
        .constant = Some(constant);
    select::define_select(ops, "arith.select");
    register_integers(ops);
    register_floats(ops);
    register_casts(ops);
    let on_integers = INTEGER_OPS.map(|(name, _)| name).into_iter();
    for name in on_integers.chain(OTHER_OPS_ON_INDICES) {
        narrow_index::follow_target(ops.def(name), Signed);
    }
    narrow_index::follow_target(ops.def("arith.index_castui"), Unsigned);
    ops.keep_no_operands_except(&[]);
}

fn register_integers(ops: &mut Ops) {
    for (name, op) in INTEGER_OPS {
        integer::define_binary(ops, name, op);
    }
    integer::define_compare(ops, "arith.cmpi");
    define_extended(ops, "arith.addui_extended", |lhs, rhs, env| {
        int::with_overflow(OverflowOp::UAdd, lhs, rhs, env)
    });
    define_extended(ops, "arith.subui_extended", |lhs, rhs, env| {
        int::with_overflow(OverflowOp::USub, lhs, rhs, env)
    });
    define_extended(ops, "arith.mulsi_extended", |lhs, rhs, env| {
        int::mul_extended(Signed, lhs, rhs, env)
    });
    define_extended(ops, "arith.mului_extended", |lhs, rhs, env| {
        int::mul_extended(Unsigned, lhs, rhs, env)
    });
}

fn register_floats(ops: &mut Ops) {
    for (name, op) in FLOAT_OPS {
        float::define_binary(ops, name, op);
    }
    float::define_unary(ops, "arith.negf", UnaryOp::Neg);
    float::define_compare(ops, "arith.cmpf");
    scalar::define(ops, "arith.flush_denormals", |op| {
        let format = lane_format(op.result_type()?)?;
        let flags = fastmath(*op);
        Custom::new(*op, move |[value], env| {
            Ok(apply_fastmath(format, flags, &format.flush(value), env))
        })
    });
}

fn register_casts(ops: &mut Ops) {
    integer::define_cast(ops, "arith.extsi", Signed);
    integer::define_cast(ops, "arith.extui", Unsigned);
    integer::define_cast(ops, "arith.trunci", Unsigned);
    integer::define_cast(ops, "arith.index_cast", Signed);
    integer::define_cast(ops, "arith.index_castui", Unsigned);
    float::define_convert(ops, "arith.extf");
    float::define_convert(ops, "arith.truncf");
    float::define_convert(ops, "arith.convertf");
    float::define_from_int(ops, "arith.sitofp", Signed);
    float::define_from_int(ops, "arith.uitofp", Unsigned);
    float::define_to_int(ops, "arith.fptosi", Signed);
    float::define_to_int(ops, "arith.fptoui", Unsigned);
    bitcast::define_bitcast(ops, "arith.bitcast");
    scalar::define(ops, "arith.scaling_extf", |op| {
        let [from, scale_format, to] = scaling_formats(op)?;
        let flags = fastmath(*op);
        Custom::new(*op, move |[value, scale], env| {
            Ok(scaling_extend(
                from,
                to,
                flags,
                value,
                (scale_format, scale),
                env,
            ))
        })
    });
    scalar::define(ops, "arith.scaling_truncf", |op| {
        let [from, scale_format, to] = scaling_formats(op)?;
        let mode = Mode::new(fastmath(*op), rounding(*op));
        Custom::new(*op, move |[value, scale], env| {
            Ok(scaling_truncate(
                from,
                to,
                mode,
                value,
                (scale_format, scale),
                env,
            ))
        })
    });
}

/// The formats of the input, the scale and the result.
fn scaling_formats(op: OpView<'_>) -> Result<[Format; 3]> {
    let [input, scale] = op.all_named(["in", "scale"])?;
    Ok([
        lane_format(op.type_of(input))?,
        lane_format(op.type_of(scale))?,
        lane_format(op.result_type()?)?,
    ])
}

enum Constant {
    Value(Value),
    /// A memref, whose memory each run allocates for itself.
    Buffer,
}

impl Constant {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        if is_memref(op.result_type()?) {
            return Ok(Self::Buffer);
        }
        constant(*op, op.program()).map(Self::Value)
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        match self {
            Self::Value(value) => Flow::result(value.clone()),
            Self::Buffer => Flow::result(constant_buffer(cx)?),
        }
    }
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
    let value = Value::from_attr(value, ty, program.module(), program.layout())?;
    narrow_index::wrap_constant(value, ty, OpView::new(op, program))
}

/// An op that gives two results for each lane.
fn define_extended(
    ops: &mut Ops,
    name: &str,
    rule: fn(&Number, &Number, &mut Env) -> (Number, Number),
) {
    ops.define_on(name, ["lhs", "rhs"], move |[lhs, rhs], cx| {
        let operands = [&cx.read(lhs)?, &cx.read(rhs)?];
        Flow::results(lanewise::map_to_pairs(operands, |[lhs, rhs]| {
            Ok(rule(lhs, rhs, &mut cx.env))
        })?)
    });
}
