//! Which loads the optimiser may have hoisted. LLVM lets a load race if its value is not used.

use mliri_ir::Op;

use super::operands::leading_operands;

/// False where the loaded value is sure to be used: on the straight path that follows, it is
/// stored, passed, returned or branched on, with nothing between that could discard it.
pub(super) fn may_be_hoisted(load: Op<'_>) -> bool {
    may_be_discarded(
        load,
        &["store", "call", "invoke", "return", "atomicrmw", "load"],
    )
}

/// As [`may_be_hoisted`], where it is no use of a value to store it.
pub(super) fn may_go_unused(load: Op<'_>) -> bool {
    may_be_discarded(load, &["call", "invoke", "return", "atomicrmw", "load"])
}

/// `users` are the ops that use each of their operands.
fn may_be_discarded(load: Op<'_>, users: &[&str]) -> bool {
    if load.has_attr("volatile_") {
        return false;
    }
    let mut derived = vec![load.result(0)];
    let block = load.block().into_iter().flat_map(|block| block.ops());
    for op in block.skip_while(|&op| op != load) {
        let uses_it = op.operands().any(|operand| derived.contains(&operand));
        let tests_it = leading_operands(op).is_some_and(|[condition]| derived.contains(&condition));
        match op.name().split_once('.').map_or("", |(_, name)| name) {
            name if uses_it && users.contains(&name) => {
                return false;
            }
            "cond_br" | "switch" if tests_it => return false,
            "select" if tests_it => derived.extend(op.results()),
            // The result of each of these may not depend on the value.
            "select" | "freeze" | "cmpxchg" | "insertvalue" | "insertelement"
            | "extractelement" | "shufflevector" => {}
            _ if uses_it => derived.extend(op.results()),
            _ => {}
        }
    }
    true
}
