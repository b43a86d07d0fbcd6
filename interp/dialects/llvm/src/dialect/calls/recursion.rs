//! LangRef, `norecurse`: the function is never on a thread's stack twice.

use mliri_ir::{Op, OpId};
use mliri_machine::OpContext;
use mliri_machine::program::{Program, has_body};
use mliri_machine::stop::{Result, Stop, Ub};
use rustc_hash::FxHashSet;

use super::contract::passes_through;
use super::library;

/// The functions that a function calls, or `None` if it may call any.
struct Callees(Option<Vec<OpId>>);

impl Callees {
    fn of(function: Op<'_>, program: &Program) -> Self {
        if !has_body(function) {
            let name = function.symbol_name().unwrap_or_default();
            let is_leaf = function.has_attr("function_type")
                && (passes_through(function, "nocallback")
                    || (name.starts_with("llvm.") && !name.starts_with("llvm.coro."))
                    || library::footprint(function, program).is_some());
            return Self(is_leaf.then(Vec::new));
        }
        let is_call = |op: &Op<'_>| {
            matches!(
                op.name(),
                "llvm.call" | "llvm.invoke" | "func.call" | "func.call_indirect"
            )
        };
        let calls = function.descendants().into_iter().filter(is_call);
        let callees = calls.map(|call| call.resolve_attr("callee").map(Op::id));
        Self(callees.collect())
    }
}

/// Whether the call graph leaves a way from the function back to itself.
pub(super) fn may_recurse(function: Op<'_>, program: &Program) -> bool {
    let mut reached = FxHashSet::default();
    let mut pending = vec![function];
    while let Some(caller) = pending.pop() {
        let callees = program.cached(caller, || Callees::of(caller, program));
        let Ok(Callees(Some(callees))) = callees else {
            return true;
        };
        let new = callees.iter().filter(|&&callee| reached.insert(callee));
        pending.extend(new.map(|&callee| function.module().op(callee)));
    }
    reached.contains(&function.id())
}

/// The function is about to be called.
pub(super) fn require_not_active(
    cx: &OpContext<'_>,
    function: Op<'_>,
    promiser: OpId,
) -> Result<()> {
    if cx.active_functions().any(|active| active == function.id()) {
        let stop = Stop::ub(Ub::Attribute, "a `norecurse` function recurses");
        return Err(stop.with_note(promiser, "it is `norecurse` here"));
    }
    Ok(())
}
