//! Which loads the optimiser may have hoisted. LLVM lets a load race if its value is not used.

use mliri_ir::Op;

use super::operands::leading_operands;

/// False where the loaded value is sure to be used: on the straight path that follows, it is
/// stored, passed, returned or branched on, with nothing between that could discard it.
pub(super) fn may_be_hoisted(load: Op<'_>) -> bool {
    if load.has_attr("volatile_") {
        return false;
    }
    let mut derived = vec![load.result(0)];
    let block = load.block().into_iter().flat_map(|block| block.ops());
    for op in block.skip_while(|&op| op != load) {
        let uses_it = op.operands().any(|operand| derived.contains(&operand));
        let tests_it = leading_operands(op).is_some_and(|[condition]| derived.contains(&condition));
        match op.name().strip_prefix("llvm.").unwrap_or_default() {
            "store" | "call" | "invoke" | "return" | "atomicrmw" | "load" if uses_it => {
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
