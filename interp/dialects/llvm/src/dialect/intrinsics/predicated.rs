//! LangRef's "Vector Predication Intrinsics" that work lane by lane. A disabled lane is poison, and
//! does not trap.

use mliri_kit::flags::fastmath;
use mliri_kit::lanewise::{lane_format, lane_width};
use mliri_kit::select::select;
use mliri_machine::plan::{Operand, Operands};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Value};
use mliri_machine::{OpContext, Step};
use mliri_semantics::Signedness::{self, Signed, Unsigned};
use mliri_semantics::float::{self, BinaryOp as Float, Classes, FastMath, Format, Rounding};
use mliri_semantics::int::{self, BinaryOp as Int, Cast, Flags};
use smallvec::SmallVec;

use super::float::{EXACT_BINARY, EXACT_UNARY, take_classes};
use super::integer::{EXTREMA, FLAGGED, FUNNEL_SHIFTS, Flagged, SATURATING};
use super::mask::{Mask, MaskArguments, disabled, explicit_length};
use super::table::Intrinsic;
use super::{Call, call_only, give_lanes, with_op};
use crate::dialect::arithmetic::{FLOAT_BINARY, INTEGER_BINARY};
use crate::dialect::pointer_casts::{int_to_pointer, pointer_to_int, pointer_width};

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

/// These have an op, as do the binary instructions and the integer extrema.
const WITH_OP: [(&str, Rule); 14] = [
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
];

/// These can only be called, as can the predicated forms of most other intrinsics.
const CALL_ONLY: [(&str, Rule); 7] = [
    ("bitreverse", Rule::IntUnary(int::UnaryOp::BitReverse)),
    ("bswap", Rule::IntUnary(int::UnaryOp::BSwap)),
    ("ctpop", Rule::IntUnary(int::UnaryOp::Ctpop)),
    ("roundtozero", Rule::FloatUnary(float::UnaryOp::Trunc)),
    ("lrint", Rule::RoundToInt),
    ("llrint", Rule::RoundToInt),
    ("is.fpclass", Rule::IsClass),
];

pub(super) fn register(ops: &mut Ops) {
    define_each(ops, with_op, &INTEGER_BINARY, Rule::Int);
    define_each(ops, with_op, &EXTREMA, Rule::Int);
    define_each(ops, with_op, &FLOAT_BINARY, Rule::Float);
    define_each(ops, with_op, &WITH_OP, |rule| rule);
    define_each(ops, call_only, &SATURATING, Rule::Int);
    define_each(ops, call_only, &FLAGGED, Rule::Flagged);
    define_each(ops, call_only, &FUNNEL_SHIFTS, Rule::FunnelShift);
    define_each(ops, call_only, &EXACT_UNARY, Rule::FloatUnary);
    define_each(ops, call_only, &EXACT_BINARY, Rule::Float);
    define_each(ops, call_only, &CALL_ONLY, |rule| rule);
    with_op("llvm.vp.select", "M V V l -> V").define(ops, Selection::prepare, Selection::select);
    with_op("llvm.vp.merge", "M V V l -> V").define(ops, Selection::prepare, Selection::merge);
}

/// Defines `llvm.vp.NAME` for each row of a table.
fn define_each<T: Copy>(
    ops: &mut Ops,
    intrinsic: fn(String, &str) -> Intrinsic,
    table: &[(&str, T)],
    rule_of: fn(T) -> Rule,
) {
    for &(name, operation) in table {
        let rule = rule_of(operation);
        intrinsic(format!("llvm.vp.{name}"), rule.signature()).define(
            ops,
            move |call| Predicated::prepare(call, rule),
            Predicated::run,
        );
    }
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

    /// How many vectors it works on.
    fn arity(self) -> usize {
        match self {
            Self::FunnelShift(_) | Self::Fma | Self::MultiplyAdd => 3,
            Self::Int(_) | Self::Float(_) => 2,
            _ => 1,
        }
    }

    /// Fills in the widths, formats and flags of one use, and takes its immediate argument.
    fn prepare(self, call: &mut Call<'_>, first: Operand) -> Result<LaneRule> {
        let from = call.type_of(first);
        let to = call.result_type()?;
        Ok(match self {
            Self::Int(op) => LaneRule::Int(op),
            Self::IntUnary(op) => LaneRule::IntUnary(op),
            Self::Flagged(flagged) => {
                call.skip_immediate();
                LaneRule::IntUnary(flagged.chosen_by(call.op()))
            }
            Self::FunnelShift(direction) => LaneRule::FunnelShift(direction),
            Self::Float(op) => LaneRule::Float(op, lane_format(from)?),
            Self::FloatUnary(op) => LaneRule::FloatUnary(op, lane_format(from)?),
            Self::Fma => LaneRule::Fma(lane_format(from)?),
            Self::MultiplyAdd => LaneRule::MultiplyAdd(lane_format(from)?),
            Self::IsClass => LaneRule::IsClass(lane_format(from)?, take_classes(call)?),
            Self::Cast(cast) => LaneRule::Cast(cast, lane_width(to)?),
            Self::Convert => LaneRule::Convert(lane_format(from)?, lane_format(to)?),
            Self::FromInt(signedness) => LaneRule::FromInt(signedness, lane_format(to)?),
            Self::ToInt(signedness) => {
                LaneRule::ToInt(lane_format(from)?, signedness, lane_width(to)?)
            }
            Self::RoundToInt => LaneRule::RoundToInt(lane_format(from)?, lane_width(to)?),
            Self::PointerToInt => {
                LaneRule::PointerToInt(pointer_width(call.layout(), from), lane_width(to)?)
            }
            Self::IntToPointer => LaneRule::IntToPointer(pointer_width(call.layout(), to)),
        })
    }
}

/// A [`Rule`] at the types of one use. What describes an operand comes before what describes the
/// result, and each `u32` is a width.
#[derive(Clone, Copy)]
enum LaneRule {
    Int(Int),
    IntUnary(int::UnaryOp),
    FunnelShift(int::Direction),
    Float(Float, Format),
    FloatUnary(float::UnaryOp, Format),
    Fma(Format),
    MultiplyAdd(Format),
    IsClass(Format, Classes),
    Cast(Cast, u32),
    Convert(Format, Format),
    FromInt(Signedness, Format),
    ToInt(Format, Signedness, u32),
    RoundToInt(Format, u32),
    PointerToInt(u32, u32),
    IntToPointer(u32),
}

struct Predicated {
    vectors: Operands,
    rule: LaneRule,
    flags: FastMath,
    mask: MaskArguments,
}

impl Predicated {
    fn prepare(call: &mut Call<'_>, rule: Rule) -> Result<Self> {
        let vectors = call.several(rule.arity());
        let [first] = vectors.first()?;
        Ok(Self {
            vectors,
            rule: rule.prepare(call, first)?,
            flags: fastmath(call.op()),
            mask: MaskArguments::predicated(call)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let vectors = cx.read_each(self.vectors)?;
        let mask = self.mask.read(cx)?;
        let poison = disabled(cx, cx.result_type(0).lane())?;
        give_lanes(cx, |cx, lane| {
            mask.guard(lane, poison.clone(), || {
                let vectors = vectors.iter().flat_map(Value::tensor);
                let lanes: SmallVec<[Value; 3]> = vectors.map(|vector| vector.get(lane)).collect();
                self.apply(cx, &lanes)
            })
        })
    }

    /// `lanes` has one lane of each vector.
    fn apply(&self, cx: &mut OpContext<'_>, lanes: &[Value]) -> Result<Value> {
        let [a, b, c] = [0, 1, 2].map(|position| move || lanes[position].number());
        let flags = self.flags;
        let env = &mut cx.env;
        let number = match self.rule {
            LaneRule::Int(op) => int::binary(op, Flags::NONE, a()?, b()?, env)?,
            LaneRule::IntUnary(op) => int::unary(op, a()?, env),
            LaneRule::FunnelShift(direction) => int::funnel_shift(direction, a()?, b()?, c()?, env),
            LaneRule::Float(op, format) => float::binary(op, format, flags, a()?, b()?, env),
            LaneRule::FloatUnary(op, format) => float::unary(op, format, flags, a()?, env),
            LaneRule::Fma(format) => float::fma(format, flags, a()?, b()?, c()?, env),
            LaneRule::MultiplyAdd(format) => float::fmuladd(format, flags, a()?, b()?, c()?, env),
            LaneRule::IsClass(format, classes) => float::is_class(format, classes, a()?),
            LaneRule::Cast(cast, width) => int::cast(cast, width, Flags::NONE, a()?, env),
            LaneRule::Convert(from, to) => float::convert(from, to, flags, a()?, env),
            LaneRule::FromInt(signedness, to) => float::from_int(to, signedness, flags, a()?, env),
            LaneRule::ToInt(from, signedness, to) => float::to_int(from, signedness, to, a()?, env),
            LaneRule::RoundToInt(from, to) => {
                float::round_to_int(from, to, Rounding::NearestEven, a()?, env)
            }
            LaneRule::PointerToInt(from, to) => pointer_to_int(lanes[0].pointer()?, from, to, env),
            LaneRule::IntToPointer(width) => return Ok(int_to_pointer(a()?, width, cx).into()),
        };
        Ok(number.into())
    }
}

/// `llvm.vp.select` and `llvm.vp.merge`, which differ in the lanes from `length` on.
struct Selection {
    condition: Operand,
    if_true: Operand,
    if_false: Operand,
    length: Operand,
    /// The fast-math flags apply to the result, if its lanes are floats.
    format: Option<Format>,
    flags: FastMath,
}

impl Selection {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let [condition, if_true, if_false, length] = call.arguments()?;
        Ok(Self {
            condition,
            if_true,
            if_false,
            length,
            format: call.result_type()?.lane().float_format(),
            flags: fastmath(call.op()),
        })
    }

    /// LangRef, `llvm.vp.select`: the lanes from the explicit vector length on are undefined.
    fn select(&self, cx: &mut OpContext<'_>) -> Step {
        let condition = Mask::read(cx, self.condition)?;
        let length = explicit_length(cx, self.length, condition.length)?;
        let undef = Value::filled(cx.result_type(0).lane(), Fill::Undef, cx.layout())?;
        self.choose(cx, &condition, |lane, chosen| {
            if lane < length { chosen } else { undef.clone() }
        })
    }

    /// LangRef, `llvm.vp.merge`: the lanes from the pivot on are those of the second vector.
    fn merge(&self, cx: &mut OpContext<'_>) -> Step {
        let pivot = cx.read(self.length)?.to_u64("the pivot")?;
        let condition = Mask::read(cx, self.condition)?.cut(pivot as usize);
        self.choose(cx, &condition, |_, chosen| chosen)
    }

    /// Selects each lane, and gives what `finish` makes of its position and value.
    fn choose(
        &self,
        cx: &mut OpContext<'_>,
        condition: &Mask,
        finish: impl Fn(usize, Value) -> Value,
    ) -> Step {
        let if_true = cx.read(self.if_true)?;
        let if_false = cx.read(self.if_false)?;
        give_lanes(cx, |cx, lane| {
            let if_true = if_true.tensor()?.get(lane);
            let if_false = if_false.tensor()?.get(lane);
            let mut chosen = select(&condition.bit(lane), &if_true, &if_false)?;
            if let Some(format) = self.format {
                let number = chosen.number()?;
                chosen = float::apply_fastmath(format, self.flags, number, &mut cx.env).into();
            }
            Ok(finish(lane, chosen))
        })
    }
}
