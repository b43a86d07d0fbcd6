//! Intrinsics that ask about the machine. Where LangRef gives an answer for a target that cannot
//! tell, that is ours.

use mliri_kit::lanewise::lane_width;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Stop;
use mliri_machine::value::Fill;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, Choice, Number};

use super::signature::immediate;
use super::table::{add, add_with_op};
use super::{fill_for, fill_result};

/// As `FLT_ROUNDS` numbers the rounding modes.
const TO_NEAREST: u64 = 1;

pub(super) fn register(ops: &mut Ops) {
    add_with_op(ops, "llvm.vscale", "-> i", |cx| {
        give_count(cx, cx.layout().vscale().into())
    });
    add(
        ops,
        "llvm.experimental.get.vector.length",
        "i # # -> i",
        vector_length,
    );

    add(ops, "llvm.get.dynamic.area.offset", "-> i", |cx| {
        fill_result(cx, Fill::Zero)
    });
    for name in ["llvm.readcyclecounter", "llvm.readsteadycounter"] {
        add(ops, name, "-> i", |cx| fill_result(cx, Fill::Zero));
    }

    add(ops, "llvm.get.rounding", "-> i", |cx| {
        give_count(cx, TO_NEAREST)
    });
    add(ops, "llvm.set.rounding", "i ->", |cx| {
        match cx.operand(0)?.to_u64("the rounding mode")? {
            TO_NEAREST => Flow::done(),
            _ => Err(Stop::unsupported("a change of the dynamic rounding mode")),
        }
    });
    for name in ["llvm.reset.fpenv", "llvm.reset.fpmode"] {
        add(ops, name, "->", |_| Flow::done());
    }
}

/// The integer result, which is poison if the count does not fit it.
fn give_count(cx: &OpContext<'_>, count: u64) -> Step {
    match Number::from_u64(lane_width(cx.result_type(0))?, count) {
        number if number.to_u64() == Some(count) => Flow::result(number),
        _ => fill_result(cx, Fill::Poison(cx.env.poison(Cause::CountTooLarge))),
    }
}

/// LangRef lets a target share the work evenly between iterations. Here it may do so between the
/// last two, as RISC-V.
fn vector_length(cx: &mut OpContext<'_>) -> Step {
    let count = cx.operand(0)?;
    if !count.is_defined() {
        return fill_result(cx, fill_for(&count));
    }
    let scale = if immediate(cx.op(), 2, "scalable")? == 0 {
        1
    } else {
        cx.layout().vscale().into()
    };
    let count = count.to_u64("the count")?;
    let lanes = immediate(cx.op(), 1, "vf")?.saturating_mul(scale);
    let slack = if count > lanes {
        lanes.saturating_sub(count.div_ceil(2))
    } else {
        0
    };
    let length = count.min(lanes) - cx.env.chooser.choose(Choice::Unspecified, slack + 1);
    give_count(cx, length)
}
