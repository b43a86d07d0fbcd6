//! Intrinsics that ask about the machine. Where LangRef gives an answer for a target that cannot
//! tell, that is ours.

use mliri_kit::lanewise::lane_width;
use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Fill;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, Choice, Number};

use super::{Call, call_only, fill_for, give_filled, with_op};

/// The number that `FLT_ROUNDS` gives to the default rounding mode.
const TO_NEAREST: u64 = 1;

pub(super) fn register(ops: &mut Ops) {
    with_op("llvm.vscale", "-> i")
        .define_on(ops, |[], cx| give_count(cx, cx.layout().vscale().into()));
    call_only("llvm.experimental.get.vector.length", "i # # -> i").define(
        ops,
        VectorLength::prepare,
        VectorLength::run,
    );
    for name in [
        "llvm.get.dynamic.area.offset",
        "llvm.readcyclecounter",
        "llvm.readsteadycounter",
    ] {
        call_only(name, "-> i").define_on(ops, |[], cx| give_filled(cx, Fill::Zero));
    }

    call_only("llvm.get.rounding", "-> i").define_on(ops, |[], cx| give_count(cx, TO_NEAREST));
    call_only("llvm.set.rounding", "i ->").define_on(ops, set_rounding);
    call_only("llvm.reset.fpenv", "->").inert(ops);
    call_only("llvm.reset.fpmode", "->").inert(ops);
}

/// Ends an intrinsic with an integer, which is poison if the count does not fit its type.
fn give_count(cx: &OpContext<'_>, count: u64) -> Step {
    let number = Number::from_u64(lane_width(cx.result_type(0))?, count);
    if number.to_u64() != Some(count) {
        return give_filled(cx, Fill::Poison(cx.env.poison(Cause::CountTooLarge)));
    }
    Flow::result(number)
}

/// No run can leave the default rounding mode.
fn set_rounding([mode]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    match cx.read(mode)?.to_u64("the rounding mode")? {
        TO_NEAREST => Flow::done(),
        _ => Err(Stop::unsupported("a change of the dynamic rounding mode")),
    }
}

/// LangRef, `llvm.experimental.get.vector.length`: how many of `count` elements the next iteration
/// of a loop processes. A target may share the work evenly between iterations. Here it may do so
/// between the last two, as RISC-V does.
struct VectorLength {
    count: Operand,
    max_lanes: u64,
}

impl VectorLength {
    fn prepare(call: &mut Call<'_>) -> Result<Self> {
        let count = call.argument()?;
        let mut max_lanes = call.immediate("vf")?;
        if call.flag("scalable")? {
            max_lanes = max_lanes.saturating_mul(call.layout().vscale().into());
        }
        Ok(Self { count, max_lanes })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let count = cx.read(self.count)?;
        if !count.is_defined() {
            return give_filled(cx, fill_for(&count));
        }
        let count = count.to_u64("the count")?;
        let slack = if count > self.max_lanes {
            self.max_lanes.saturating_sub(count.div_ceil(2))
        } else {
            0
        };
        let deferred = cx.env.chooser.choose(Choice::Unspecified, slack + 1);
        give_count(cx, count.min(self.max_lanes) - deferred)
    }
}
