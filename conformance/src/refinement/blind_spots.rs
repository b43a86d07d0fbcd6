//! What could tell two programs apart, although no run shows it. A function with such a blind spot
//! is still searched for a mismatch, but is never called `ok`.

use mliri_interp::Stop;
use mliri_ir::{Op, Value};

use super::execution::Subject;
use super::leniency::captures_address;
use super::symbols::descendants;
use super::traits::Code;

const DENORMAL_MODES: [&str; 3] = ["denormal_fpenv", "denormal_fp_math", "denormal_fp_math_f32"];
const OTHER_MODES: [&str; 3] = ["preserve", "positive", "dynamic"];

/// The first blind spot of a function. `code` is all that it needs, before and after.
pub(super) fn find(subjects: [&Subject<'_>; 2], code: [&Code<'_>; 2]) -> Option<Stop> {
    let interface = subjects[0].interface;
    let [before, after] = code;
    let is_new = |test: fn(Op<'_>) -> bool| after.ops().any(test) && !before.ops().any(test);
    let is_gone = |test: fn(Op<'_>) -> bool| before.ops().any(test) && !after.ops().any(test);
    let message = if !interface.rules.is_llvm || interface.is_c_main {
        return None;
    } else if denormal_modes(subjects[0].function) != denormal_modes(subjects[1].function) {
        "a change in what the function assumes of subnormal floats"
    } else if before
        .ops()
        .any(|op| starts_variadic(op, subjects[0].function))
    {
        "making variadic arguments"
    } else if is_gone(is_side_effect) {
        "the removal of `llvm.sideeffect`, which stands for any effect"
    } else if is_new(leaks_nocapture) {
        "a new copy of a `nocapture` argument that outlives the call"
    } else if after.ops().any(compares_shareable_slots) {
        "comparing the addresses of two allocas with lifetime markers, which may share one"
    } else {
        return None;
    };
    Some(Stop::unsupported(message))
}

fn denormal_modes(function: Op<'_>) -> [Option<String>; 3] {
    // Modes that say only `ieee` are the default.
    let is_other = |modes: &String| OTHER_MODES.iter().any(|mode| modes.contains(mode));
    let spelled = |name| function.attr(name).map(ToString::to_string);
    DENORMAL_MODES.map(|name| spelled(name).filter(is_other))
}

/// Whether the op is the intrinsic with this name, or a call of it.
fn is_intrinsic(op: Op<'_>, op_name: &str, name: &str) -> bool {
    let callee = op.resolve_attr("callee").and_then(Op::symbol_name);
    let called = callee.or_else(|| op.attr("intrin")?.as_str());
    op.name() == op_name || called.is_some_and(|called| called.starts_with(name))
}

fn starts_variadic(op: Op<'_>, function: Op<'_>) -> bool {
    op.parent() == Some(function) && is_intrinsic(op, "llvm.intr.vastart", "llvm.va_start")
}

fn is_side_effect(op: Op<'_>) -> bool {
    is_intrinsic(op, "llvm.intr.sideeffect", "llvm.sideeffect") && !op.has_attr("memory_effects")
}

/// Whether the op stores a `nocapture` parameter into a global.
fn leaks_nocapture(op: Op<'_>) -> bool {
    op.name() == "llvm.store" && captures_address(op)
}

fn is_made_by(value: Value<'_>, name: &str) -> bool {
    value.defining_op().is_some_and(|op| op.name() == name)
}

/// Two stack objects whose lifetimes are disjoint may have one address. The machine never gives
/// them one.
fn compares_shareable_slots(op: Op<'_>) -> bool {
    if op.name() != "llvm.icmp" {
        return false;
    }
    let [left, right] = [0, 1].map(|position| pointer_behind(op.operand(position)));
    let has_lifetime = |slot: Value<'_>| {
        let mut ops = op.parent().into_iter().flat_map(descendants);
        is_made_by(slot, "llvm.alloca")
            && ops.any(|it| it.name() == "llvm.intr.lifetime.end" && it.operand(0) == slot)
    };
    left != right && has_lifetime(left) && has_lifetime(right)
}

/// The pointer that an integer is the address of, or else the value itself.
fn pointer_behind(value: Value<'_>) -> Value<'_> {
    let cast = value
        .defining_op()
        .filter(|op| op.name() == "llvm.ptrtoint");
    cast.map_or(value, |cast| cast.operand(0))
}
