//! LangRef's intrinsics on integers: bit manipulation, and overflowing, saturating and fixed-point
//! arithmetic.

use mliri_ir::{Attr, Op};
use mliri_kit::integer;
use mliri_kit::lanewise::{self, lane_width, word_width};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::Primitive;
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, Result, Stop, decline_unless};
use mliri_machine::{OpContext, Step};
use mliri_semantics::Signedness::{Signed, Unsigned};
use mliri_semantics::int::{self, BinaryOp, Direction, FixedPointOp, OverflowOp, UnaryOp};

use super::call::is_intrinsic_op;
use super::{Call, call_only, give_lanewise, give_struct, with_op};
use crate::dialect::attributes::constant_value;
use crate::dialect::operands::leading_operands;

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
    /// The operation that this op or call asks for.
    pub fn chosen_by(self, op: Op<'_>) -> UnaryOp {
        let flag = if is_intrinsic_op(op) {
            op.attr(self.flag)
        } else {
            leading_operands(op).and_then(|[_, flag]| constant_value(flag))
        };
        match flag.and_then(Attr::as_u64) {
            Some(1..) => self.poisoning,
            Some(0) | None => self.plain,
        }
    }
}

pub(super) fn register(ops: &mut Ops) {
    register_shared(ops);
    register_bit_gathering(ops);
    register_three_way(ops);
    register_overflowing(ops);
    register_fixed_point(ops);
}

/// These mean what ops of `arith` and `math` do, or have the same form.
fn register_shared(ops: &mut Ops) {
    let others = [
        ("clmul", BinaryOp::ClMul),
        ("smulh", BinaryOp::MulHighS),
        ("umulh", BinaryOp::MulHighU),
        ("sshl.sat", BinaryOp::SShlSat),
        ("ushl.sat", BinaryOp::UShlSat),
    ];
    for (name, op) in EXTREMA.into_iter().chain(SATURATING).chain(others) {
        with_op(format!("llvm.{name}"), "I I -> I")
            .define_with(ops, |ops, name| integer::define_binary(ops, name, op));
    }
    for (name, signature, op) in [
        ("llvm.ctpop", "I -> I", UnaryOp::Ctpop),
        ("llvm.bitreverse", "I -> I", UnaryOp::BitReverse),
        ("llvm.bswap", "H -> H", UnaryOp::BSwap),
    ] {
        with_op(name, signature).define_with(ops, |ops, name| {
            integer::define_unary(ops, name, move |_| op)
        });
    }
    for (name, flagged) in FLAGGED {
        with_op(format!("llvm.{name}"), "I # -> I").define_with(ops, |ops, name| {
            integer::define_unary(ops, name, move |op| flagged.chosen_by(op))
        });
    }
    for (name, direction) in FUNNEL_SHIFTS {
        with_op(format!("llvm.{name}"), "I I I -> I").define_with(ops, |ops, name| {
            integer::define_funnel_shift(ops, name, direction)
        });
    }
}

/// `llvm.pext` packs the bits that a mask selects at the low end, and `llvm.pdep` spreads the low
/// bits to where the mask has ones. All other bits are 0.
fn register_bit_gathering(ops: &mut Ops) {
    with_op("llvm.pext", "I I -> I").define_on(ops, |operands, cx| {
        give_lanewise(cx, operands, |[value, mask], _| Ok(value.gather_bits(mask)))
    });
    with_op("llvm.pdep", "I I -> I").define_on(ops, |operands, cx| {
        give_lanewise(
            cx,
            operands,
            |[value, mask], _| Ok(value.scatter_bits(mask)),
        )
    });
}

/// LangRef, `llvm.scmp` and `llvm.ucmp`: -1, 0 or 1, as the first is less, equal or greater.
fn register_three_way(ops: &mut Ops) {
    let prepare = |call: &mut Call<'_>| match lane_width(call.result_type()?)? {
        1 => Err(Stop::invalid(
            "the result of a three-way comparison needs at least 2 bits",
        )),
        width => Ok((call.arguments()?, width)),
    };
    for (name, signedness) in [("llvm.scmp", Signed), ("llvm.ucmp", Unsigned)] {
        with_op(name, "I I -> J").define(ops, prepare, move |&(operands, width), cx| {
            give_lanewise(cx, operands, |[lhs, rhs], env| {
                Ok(int::compare_three_way(signedness, width, lhs, rhs, env))
            })
        });
    }
}

fn register_overflowing(ops: &mut Ops) {
    for (name, operation) in [
        ("llvm.sadd.with.overflow", OverflowOp::SAdd),
        ("llvm.uadd.with.overflow", OverflowOp::UAdd),
        ("llvm.ssub.with.overflow", OverflowOp::SSub),
        ("llvm.usub.with.overflow", OverflowOp::USub),
        ("llvm.smul.with.overflow", OverflowOp::SMul),
        ("llvm.umul.with.overflow", OverflowOp::UMul),
    ] {
        with_op(name, "I I -> I B")
            .define_on(ops, move |operands, cx| {
                with_overflow(cx, operation, operands)
            })
            .decode(move |decoder, op| decode_with_overflow(decoder, op, operation));
    }
}

/// LangRef, "Arithmetic with Overflow Intrinsics": the wrapped result, and whether it wrapped.
fn with_overflow(cx: &mut OpContext<'_>, operation: OverflowOp, [lhs, rhs]: [Operand; 2]) -> Step {
    let lhs = cx.read(lhs)?;
    let rhs = cx.read(rhs)?;
    let pair = lanewise::map_to_pairs([&lhs, &rhs], |[lhs, rhs]| {
        Ok(int::with_overflow(operation, lhs, rhs, &mut cx.env))
    })?;
    give_struct(pair)
}

/// For scalars, each of the two fields of the result is one instruction.
fn decode_with_overflow<'p>(decoder: &mut Decoder<'p>, call: Op<'p>, op: OverflowOp) -> Attempt {
    let [lhs, rhs] = leading_operands(call).ok_or(Declined)?;
    let fields = decoder.slots(call.result(0))?;
    decline_unless(fields.len() == 2)?;
    let width = word_width(lhs).ok_or(Declined)?.into();
    let lhs = decoder.slot(lhs)?;
    let rhs = decoder.slot(rhs)?;
    let inputs = [lhs, rhs, lhs];
    decoder.compute_slot(fields.start, inputs, Primitive::Wrapped { op, width });
    decoder.compute_slot(fields.start + 1, inputs, Primitive::Overflows { op, width });
    Ok(())
}

/// LangRef, "Fixed Point Arithmetic Intrinsics".
struct FixedPoint {
    operands: [Operand; 2],
    /// How many bits of each number are its fraction.
    scale: u32,
}

impl FixedPoint {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let width = lane_width(call.next_type()?)?;
        let operands = call.arguments()?;
        let scale = call.immediate("scale")?;
        if scale > width.into() {
            return Err(Stop::invalid(format!(
                "the scale {scale} is more than the width {width}"
            )));
        }
        Ok(Self {
            operands,
            scale: scale as u32,
        })
    }
}

fn register_fixed_point(ops: &mut Ops) {
    for (name, signedness, op) in [
        ("llvm.smul.fix", Signed, FixedPointOp::Mul),
        ("llvm.umul.fix", Unsigned, FixedPointOp::Mul),
        ("llvm.smul.fix.sat", Signed, FixedPointOp::MulSat),
        ("llvm.umul.fix.sat", Unsigned, FixedPointOp::MulSat),
        ("llvm.sdiv.fix", Signed, FixedPointOp::Div),
        ("llvm.udiv.fix", Unsigned, FixedPointOp::Div),
        ("llvm.sdiv.fix.sat", Signed, FixedPointOp::DivSat),
        ("llvm.udiv.fix.sat", Unsigned, FixedPointOp::DivSat),
    ] {
        call_only(name, "I I # -> I").define(ops, FixedPoint::prepare, move |plan, cx| {
            give_lanewise(cx, plan.operands, |[lhs, rhs], env| {
                Ok(int::fixed_point(op, signedness, plan.scale, lhs, rhs, env)?)
            })
        });
    }
}
