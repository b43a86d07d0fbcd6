//! Intrinsics that ask about the machine. Where LangRef gives an answer for a target that cannot
//! tell, that is ours.

use mliri_kit::lanewise::lane_width;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Stop;
use mliri_machine::value::Fill;
use mliri_machine::{Flow, Machine, Step};
use mliri_semantics::{Cause, Choice, Number};

use super::signature::immediate;
use super::table::{add, add_with_op};
use super::{fill_for, fill_result};

/// As `FLT_ROUNDS` numbers the rounding modes.
const TO_NEAREST: u64 = 1;

pub(super) fn register(ops: &mut Ops) {
    add_with_op(ops, "llvm.vscale", "-> i", |m| {
        give_count(m, m.layout().vscale().into())
    });
    add(
        ops,
        "llvm.experimental.get.vector.length",
        "i # # -> i",
        vector_length,
    );

    add(ops, "llvm.get.dynamic.area.offset", "-> i", |m| {
        fill_result(m, Fill::Zero)
    });
    for name in ["llvm.readcyclecounter", "llvm.readsteadycounter"] {
        add(ops, name, "-> i", |m| fill_result(m, Fill::Zero));
    }

    add(ops, "llvm.get.rounding", "-> i", |m| {
        give_count(m, TO_NEAREST)
    });
    add(ops, "llvm.set.rounding", "i ->", |m| {
        match m.operand(0)?.to_u64("the rounding mode")? {
            TO_NEAREST => Flow::done(),
            _ => Err(Stop::unsupported("a change of the dynamic rounding mode")),
        }
    });
    for name in ["llvm.reset.fpenv", "llvm.reset.fpmode"] {
        add(ops, name, "->", |_| Flow::done());
    }
}

/// The integer result, which is poison if the count does not fit it.
fn give_count(m: &Machine<'_>, count: u64) -> Step {
    match Number::from_u64(lane_width(m.result_type(0))?, count) {
        number if number.to_u64() == Some(count) => Flow::result(number),
        _ => fill_result(m, Fill::Poison(m.env.poison(Cause::CountTooLarge))),
    }
}

/// LangRef lets a target share the work evenly between iterations. Here it may do so between the
/// last two, as RISC-V.
fn vector_length(m: &mut Machine<'_>) -> Step {
    let count = m.operand(0)?;
    if !count.is_defined() {
        return fill_result(m, fill_for(&count));
    }
    let scale = if immediate(m.op(), 2, "scalable")? == 0 {
        1
    } else {
        m.layout().vscale().into()
    };
    let count = count.to_u64("the count")?;
    let lanes = immediate(m.op(), 1, "vf")?.saturating_mul(scale);
    let slack = if count > lanes {
        lanes.saturating_sub(count.div_ceil(2))
    } else {
        0
    };
    let length = count.min(lanes) - m.env.chooser.choose(Choice::Unspecified, slack + 1);
    give_count(m, length)
}
