//! LangRef's "Vector Predication Intrinsics" that work lane by lane. A disabled lane is poison, and
//! does not trap.

use mliri_kit::flags::fastmath;
use mliri_kit::lanewise::{lane_format, lane_width};
use mliri_kit::select::select;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Value};
use mliri_machine::{OpContext, Step};
use mliri_semantics::Signedness::{self, Signed, Unsigned};
use mliri_semantics::float::{self, BinaryOp as Float, Rounding};
use mliri_semantics::int::{self, BinaryOp as Int, Cast, Flags};
use smallvec::SmallVec;

use super::float::{EXACT_BINARY, EXACT_UNARY, tested_classes};
use super::give_lanes;
use super::integer::{EXTREMA, FLAGGED, FUNNEL_SHIFTS, Flagged, SATURATING};
use super::mask::{Mask, disabled, explicit_length};
use super::signature::argument_count;
use super::table::{add, add_with_op};
use crate::dialect::arithmetic::{
    FLOAT_BINARY, INTEGER_BINARY, int_to_pointer, pointer_to_int, pointer_width,
};

/// What is done to each enabled lane.
#[derive(Clone, Copy)]
enum Rule {
    Int(Int),
    IntUnary(int::UnaryOp),
    Flagged(Flagged),
    FunnelShift(int::Direction),
    Float(Float),
    FloatUnary(float::UnaryOp),
    Fma,
    MultiplyAdd,
    IsClass,
    Cast(Cast),
    Convert,
    FromInt(Signedness),
    ToInt(Signedness),
    RoundToInt,
    PointerToInt,
    IntToPointer,
}

pub(super) fn register(ops: &mut Ops) {
    let mut with_op = |name: &str, rule: Rule| {
        add_with_op(
            ops,
            &format!("llvm.vp.{name}"),
            rule.signature(),
            move |cx| run(cx, rule),
        );
    };
    INTEGER_BINARY
        .into_iter()
        .chain(EXTREMA)
        .for_each(|(name, op)| with_op(name, Rule::Int(op)));
    FLOAT_BINARY
        .into_iter()
        .for_each(|(name, op)| with_op(name, Rule::Float(op)));
    for (name, rule) in [
        ("fneg", Rule::FloatUnary(float::UnaryOp::Neg)),
        ("fma", Rule::Fma),
        ("fmuladd", Rule::MultiplyAdd),
        ("trunc", Rule::Cast(Cast::Trunc)),
        ("zext", Rule::Cast(Cast::ZExt)),
        ("sext", Rule::Cast(Cast::SExt)),
        ("fptrunc", Rule::Convert),
        ("fpext", Rule::Convert),
        ("sitofp", Rule::FromInt(Signed)),
        ("uitofp", Rule::FromInt(Unsigned)),
        ("fptosi", Rule::ToInt(Signed)),
        ("fptoui", Rule::ToInt(Unsigned)),
        ("ptrtoint", Rule::PointerToInt),
        ("inttoptr", Rule::IntToPointer),
    ] {
        with_op(name, rule);
    }

    let mut by_name = |name: &str, rule: Rule| {
        add(
            ops,
            &format!("llvm.vp.{name}"),
            rule.signature(),
            move |cx| run(cx, rule),
        );
    };
    SATURATING
        .into_iter()
        .for_each(|(name, op)| by_name(name, Rule::Int(op)));
    FLAGGED
        .into_iter()
        .for_each(|(name, flagged)| by_name(name, Rule::Flagged(flagged)));
    FUNNEL_SHIFTS
        .into_iter()
        .for_each(|(name, direction)| by_name(name, Rule::FunnelShift(direction)));
    EXACT_UNARY
        .into_iter()
        .for_each(|(name, op)| by_name(name, Rule::FloatUnary(op)));
    EXACT_BINARY
        .into_iter()
        .for_each(|(name, op)| by_name(name, Rule::Float(op)));
    for (name, rule) in [
        ("bitreverse", Rule::IntUnary(int::UnaryOp::BitReverse)),
        ("bswap", Rule::IntUnary(int::UnaryOp::BSwap)),
        ("ctpop", Rule::IntUnary(int::UnaryOp::Ctpop)),
        ("roundtozero", Rule::FloatUnary(float::UnaryOp::Trunc)),
        ("lrint", Rule::RoundToInt),
        ("llrint", Rule::RoundToInt),
        ("is.fpclass", Rule::IsClass),
    ] {
        by_name(name, rule);
    }

    add_with_op(ops, "llvm.vp.select", "M V V l -> V", |cx| {
        let mask = Mask::of(cx, 0)?;
        let length = explicit_length(cx, 3, mask.length)?;
        let undef = cx.result_type(0).lane();
        let undef = Value::filled(undef, Fill::Undef, cx.layout())?;
        choose_lanes(cx, &mask, |lane, chosen| {
            if lane < length { chosen } else { undef.clone() }
        })
    });
    add_with_op(ops, "llvm.vp.merge", "M V V l -> V", |cx| {
        let pivot = cx.operand(3)?.to_u64("the pivot")?;
        choose_lanes(cx, &Mask::of(cx, 0)?.cut(pivot as usize), |_, chosen| {
            chosen
        })
    });
}

impl Rule {
    fn signature(self) -> &'static str {
        match self {
            Self::Int(_) => "I I M l -> I",
            Self::IntUnary(int::UnaryOp::BSwap) => "H M l -> H",
            Self::IntUnary(_) => "I M l -> I",
            Self::Flagged(_) => "I # M l -> I",
            Self::FunnelShift(_) => "I I I M l -> I",
            Self::Float(_) => "F F M l -> F",
            Self::FloatUnary(_) => "F M l -> F",
            Self::Fma | Self::MultiplyAdd => "F F F M l -> F",
            Self::IsClass => "F # M l -> M",
            Self::Cast(_) => "I M l -> J",
            Self::Convert => "F M l -> G",
            Self::FromInt(_) => "I M l -> F",
            Self::ToInt(_) | Self::RoundToInt => "F M l -> I",
            Self::PointerToInt => "P M l -> I",
            Self::IntToPointer => "I M l -> P",
        }
    }

    fn apply(self, cx: &mut OpContext<'_>, lanes: &[Value]) -> Result<Value> {
        let op = cx.op();
        let from = cx.operand_type(0);
        let to = cx.result_type(0);
        let at = |index: usize| lanes[index].number();
        let flags = fastmath(op);
        let env = &mut cx.env;
        Ok(Value::Number(match self {
            Self::Int(op) => int::binary(op, Flags::NONE, at(0)?, at(1)?, env)?,
            Self::IntUnary(op) => int::unary(op, at(0)?, env),
            Self::Flagged(flagged) => int::unary(flagged.of(op), at(0)?, env),
            Self::FunnelShift(direction) => {
                int::funnel_shift(direction, at(0)?, at(1)?, at(2)?, env)
            }
            Self::Float(op) => float::binary(op, lane_format(from)?, flags, at(0)?, at(1)?, env),
            Self::FloatUnary(op) => float::unary(op, lane_format(from)?, flags, at(0)?, env),
            Self::Fma => float::fma(lane_format(from)?, flags, at(0)?, at(1)?, at(2)?, env),
            Self::MultiplyAdd => {
                float::fmuladd(lane_format(from)?, flags, at(0)?, at(1)?, at(2)?, env)
            }
            Self::IsClass => float::is_class(lane_format(from)?, tested_classes(op)?, at(0)?),
            Self::Cast(cast) => int::cast(cast, lane_width(to)?, Flags::NONE, at(0)?, env),
            Self::Convert => {
                float::convert(lane_format(from)?, lane_format(to)?, flags, at(0)?, env)
            }
            Self::FromInt(signedness) => {
                float::from_int(lane_format(to)?, signedness, flags, at(0)?, env)
            }
            Self::ToInt(signedness) => {
                float::to_int(lane_format(from)?, signedness, lane_width(to)?, at(0)?, env)
            }
            Self::RoundToInt => float::round_to_int(
                lane_format(from)?,
                lane_width(to)?,
                Rounding::NearestEven,
                at(0)?,
                env,
            ),
            Self::PointerToInt => pointer_to_int(
                lanes[0].pointer()?,
                pointer_width(cx, from),
                lane_width(to)?,
                &mut cx.env,
            ),
            Self::IntToPointer => {
                return Ok(int_to_pointer(at(0)?, pointer_width(cx, to), cx).into());
            }
        }))
    }
}

fn run(cx: &mut OpContext<'_>, rule: Rule) -> Step {
    let count = argument_count(cx.op()) - 2;
    let operands = cx.operands(0..count)?;
    let mask = Mask::predicated(cx, count)?;
    let off = disabled(cx, cx.result_type(0).lane())?;
    give_lanes(cx, |cx, lane| {
        mask.guard(lane, off.clone(), || {
            let lanes: SmallVec<[Value; 3]> = operands
                .iter()
                .flat_map(Value::tensor)
                .map(|v| v.get(lane))
                .collect();
            rule.apply(cx, &lanes)
        })
    })
}

/// Selects between the second and the third operand, and gives what `finish` makes of each lane.
fn choose_lanes(
    cx: &mut OpContext<'_>,
    mask: &Mask,
    finish: impl Fn(usize, Value) -> Value,
) -> Step {
    let if_true = cx.operand(1)?;
    let if_false = cx.operand(2)?;
    let flags = fastmath(cx.op());
    let format = cx.result_type(0).lane().float_format();
    give_lanes(cx, |cx, lane| {
        let mut chosen = select(
            &mask.bit(lane),
            &if_true.tensor()?.get(lane),
            &if_false.tensor()?.get(lane),
        )?;
        if let Some(format) = format {
            chosen = float::apply_fastmath(format, flags, chosen.number()?, &mut cx.env).into();
        }
        Ok(finish(lane, chosen))
    })
}
