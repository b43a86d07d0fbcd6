//! LangRef's intrinsics on integers: bit manipulation, and overflowing, saturating and fixed-point
//! arithmetic.

use mliri_ir::Op;
use mliri_kit::integer;
use mliri_kit::lanewise::{self, lane_width, word_width};
use mliri_machine::instruction::Primitive;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::int::{self, BinaryOp, Direction, FixedPointOp, OverflowOp, UnaryOp};

use super::give_struct;
use super::signature::immediate;
use super::table::{add, add_defined, add_with_op, define_with_op};

pub(super) const EXTREMA: [(&str, BinaryOp); 4] = [
    ("smax", BinaryOp::SMax),
    ("smin", BinaryOp::SMin),
    ("umax", BinaryOp::UMax),
    ("umin", BinaryOp::UMin),
];

pub(super) const SATURATING: [(&str, BinaryOp); 4] = [
    ("sadd.sat", BinaryOp::SAddSat),
    ("uadd.sat", BinaryOp::UAddSat),
    ("ssub.sat", BinaryOp::SSubSat),
    ("usub.sat", BinaryOp::USubSat),
];

pub(super) const FUNNEL_SHIFTS: [(&str, Direction); 2] =
    [("fshl", Direction::Left), ("fshr", Direction::Right)];

/// An operation whose second argument says whether its one special input gives poison.
#[derive(Clone, Copy)]
pub(super) struct Flagged {
    flag: &'static str,
    plain: UnaryOp,
    poisoning: UnaryOp,
}

pub(super) const FLAGGED: [(&str, Flagged); 3] = [
    (
        "abs",
        Flagged {
            flag: "is_int_min_poison",
            plain: UnaryOp::Abs,
            poisoning: UnaryOp::AbsMinPoison,
        },
    ),
    (
        "ctlz",
        Flagged {
            flag: "is_zero_poison",
            plain: UnaryOp::Ctlz,
            poisoning: UnaryOp::CtlzZeroPoison,
        },
    ),
    (
        "cttz",
        Flagged {
            flag: "is_zero_poison",
            plain: UnaryOp::Cttz,
            poisoning: UnaryOp::CttzZeroPoison,
        },
    ),
];

impl Flagged {
    pub fn of(self, op: Op<'_>) -> UnaryOp {
        if immediate(op, 1, self.flag).is_ok_and(|flag| flag != 0) {
            self.poisoning
        } else {
            self.plain
        }
    }
}

pub(super) fn register(ops: &mut Ops) {
    let shifts = [
        ("sshl.sat", BinaryOp::SShlSat),
        ("ushl.sat", BinaryOp::UShlSat),
    ];
    for (name, op) in EXTREMA.into_iter().chain(SATURATING).chain(shifts) {
        define_with_op(ops, &format!("llvm.{name}"), "I I -> I", |ops, name| {
            integer::define_binary(ops, name, op)
        });
    }
    add_defined(ops, "llvm.clmul", "I I -> I", |ops, name| {
        integer::define_binary(ops, name, BinaryOp::ClMul)
    });
    for (name, signature, op) in [
        ("llvm.ctpop", "I -> I", UnaryOp::Ctpop),
        ("llvm.bitreverse", "I -> I", UnaryOp::BitReverse),
        ("llvm.bswap", "H -> H", UnaryOp::BSwap),
    ] {
        define_with_op(ops, name, signature, |ops, name| {
            integer::define_unary(ops, name, move |_| op)
        });
    }
    for (name, flagged) in FLAGGED {
        define_with_op(ops, &format!("llvm.{name}"), "I # -> I", |ops, name| {
            integer::define_unary(ops, name, move |op| flagged.of(op));
        });
    }
    for (name, direction) in FUNNEL_SHIFTS {
        define_with_op(ops, &format!("llvm.{name}"), "I I I -> I", |ops, name| {
            integer::define_funnel_shift(ops, name, direction);
        });
    }
    for (name, signedness) in [("llvm.scmp", Signed), ("llvm.ucmp", Unsigned)] {
        add_with_op(ops, name, "I I -> J", move |cx| {
            match lane_width(cx.result_type(0))? {
                1 => Err(Stop::invalid(
                    "the result of a three-way comparison needs at least 2 bits",
                )),
                width => lanewise::apply(cx, |[a, b], env| {
                    Ok(int::compare_three_way(signedness, width, a, b, env))
                }),
            }
        });
    }
    register_overflowing(ops);
    register_fixed_point(ops);
}

fn register_overflowing(ops: &mut Ops) {
    use OverflowOp::{SAdd, SMul, SSub, UAdd, UMul, USub};
    for (name, op) in [
        ("sadd", SAdd),
        ("uadd", UAdd),
        ("ssub", SSub),
        ("usub", USub),
        ("smul", SMul),
        ("umul", UMul),
    ] {
        add_with_op(
            ops,
            &format!("llvm.{name}.with.overflow"),
            "I I -> I B",
            move |cx| {
                let [a, b] = lanewise::operands(cx)?;
                give_struct(lanewise::map_to_pairs([&a, &b], |[a, b]| {
                    Ok(int::with_overflow(op, a, b, &mut cx.env))
                })?)
            },
        )
        .decode(move |d, decoded| {
            let result = d
                .slots(decoded.result(0))
                .filter(|slots| slots.len() == 2)?
                .start;
            let width = word_width(decoded.operand(0))?.into();
            let a = d.slot(decoded.operand(0))?;
            let b = d.slot(decoded.operand(1))?;
            d.compute_slot(result, [a, b, a], Primitive::Wrapped { op, width });
            d.compute_slot(result + 1, [a, b, a], Primitive::Overflows { op, width });
            Some(())
        });
    }
}

fn register_fixed_point(ops: &mut Ops) {
    use FixedPointOp::{Div, DivSat, Mul, MulSat};
    for (name, op) in [
        ("mul.fix", Mul),
        ("mul.fix.sat", MulSat),
        ("div.fix", Div),
        ("div.fix.sat", DivSat),
    ] {
        for (sign, signedness) in [('s', Signed), ('u', Unsigned)] {
            add(
                ops,
                &format!("llvm.{sign}{name}"),
                "I I # -> I",
                move |cx| {
                    let scale = scale(cx.op())?;
                    lanewise::apply(cx, |[a, b], env| {
                        Ok(int::fixed_point(op, signedness, scale, a, b, env)?)
                    })
                },
            );
        }
    }
}

fn scale(op: Op<'_>) -> Result<u32> {
    let scale = immediate(op, 2, "scale")?;
    let width = lane_width(op.operand(0).ty())?;
    let fitting = u32::try_from(scale).ok().filter(|&scale| scale <= width);
    fitting
        .ok_or_else(|| Stop::invalid(format!("the scale {scale} is more than the width {width}")))
}
