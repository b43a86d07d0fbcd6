//! Intrinsics that search the lanes of a vector.

use mliri_kit::combining::Combiner;
use mliri_kit::lanewise::lane_width;
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::int::{self, BinaryOp, Predicate};
use mliri_semantics::{Cause, Number, select};

use super::mask::{Mask, MaskArguments};
use super::reductions::Fold;
use super::{Call, call_only, give_lanes, read_numbers};

pub(super) fn register(ops: &mut Ops) {
    for (name, signature) in [
        ("llvm.experimental.cttz.elts", "K # -> i"),
        ("llvm.vp.cttz.elts", "I # M l -> i"),
    ] {
        call_only(name, signature).define(ops, FirstSetLane::prepare, FirstSetLane::run);
    }
    call_only("llvm.experimental.vector.extract.last.active", "V M e -> e")
        .define_on(ops, last_active);
    call_only("llvm.experimental.vector.match", "I W M -> M").define(
        ops,
        Match::prepare,
        Match::run,
    );
}

/// LangRef, `llvm.experimental.cttz.elts` and `llvm.vp.cttz.elts`: the position of the first
/// enabled lane that is not zero. If there is none, the result is the vector length or poison.
struct FirstSetLane {
    vector: Operand,
    is_zero_poison: bool,
    mask: Option<MaskArguments>,
    width: u32,
}

impl FirstSetLane {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let vector = call.argument()?;
        let is_zero_poison = call.flag("is_zero_poison")?;
        let mask = if call.rest().is_empty() {
            None
        } else {
            Some(MaskArguments::predicated(call)?)
        };
        Ok(Self {
            vector,
            is_zero_poison,
            mask,
            width: lane_width(call.result_type()?)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let mask = self.mask.map(|mask| mask.read(cx)).transpose()?;
        let lanes = read_numbers(cx, self.vector)?;
        let count = |lanes: usize| Number::from_u64(self.width, lanes as u64);
        if count(lanes.len()).to_u64() != Some(lanes.len() as u64) {
            let message = format!("{} bits cannot count {} lanes", self.width, lanes.len());
            return Err(Stop::ub(Ub::Precondition, message));
        }
        let length = mask.as_ref().map_or(lanes.len(), |mask| mask.length);
        let mut result = if self.is_zero_poison {
            Number::poison(self.width, cx.env.poison(Cause::CountOfZero))
        } else {
            count(length)
        };
        // A chain of selects from the last lane ignores poison that lies after the first set lane.
        for (position, lane) in lanes[..length].iter().enumerate().rev() {
            let zero = Number::zero(lane.width());
            let mut is_set = int::compare(Predicate::Ne, lane, &zero, &mut cx.env);
            if let Some(mask) = &mask {
                let is_enabled = mask.bit(position);
                is_set = select(is_enabled.number()?, &is_set, &Number::from_bool(false));
            }
            result = select(&is_set, &count(position), &result);
        }
        Flow::result(result)
    }
}

/// LangRef, `llvm.experimental.vector.extract.last.active`: the last enabled lane, or the
/// pass-through value if there is none.
fn last_active([vector, mask, pass_through]: [Operand; 3], cx: &mut OpContext<'_>) -> Step {
    let vector = cx.read(vector)?;
    let mask = Mask::read(cx, mask)?;
    let mut last = cx.read(pass_through)?;
    for (position, lane) in vector.tensor()?.iter().enumerate() {
        last = mask.guard(position, last, || Ok(lane))?;
    }
    Flow::result(last)
}

/// LangRef, `llvm.experimental.vector.match`: for each enabled lane of the first vector, whether it
/// equals any lane of the second.
struct Match {
    haystack: Operand,
    needles: Operand,
    mask: Operand,
    any: Fold,
}

impl Match {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let [haystack, needles, mask] = call.arguments()?;
        Ok(Self {
            haystack,
            needles,
            mask,
            any: Fold::new(call, Combiner::Int(BinaryOp::Or))?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let haystack = cx.read(self.haystack)?;
        let needles = read_numbers(cx, self.needles)?;
        let mask = Mask::read(cx, self.mask)?;
        give_lanes(cx, |cx, position| {
            mask.guard(position, Value::bool(false), || {
                let lane = haystack.tensor()?.get(position);
                let lane = lane.number()?;
                let equalities = needles
                    .iter()
                    .map(|needle| int::compare(Predicate::Eq, lane, needle, &mut cx.env))
                    .collect();
                Ok(self.any.apply(equalities, &mut cx.env)?.into())
            })
        })
    }
}
