//! LangRef, `call`: under `tail` and `musttail` the callee accesses no alloca, `byval` argument or
//! variadic argument of the caller. Under `musttail` the stack also stays bounded.

use mliri_ir::{Attr, Op, OpId};
use mliri_machine::memory::{Access, Sight, Watcher};
use mliri_machine::program::Program;
use mliri_machine::stop::{Result, Stop, Ub, require};
use mliri_machine::{OpContext, Owned};

use super::contract::Contract;
use super::footprint::Footprint;
use crate::dialect::operands::enclosing_function;

/// What the marker of a call asks for.
#[derive(Clone, Copy)]
pub(super) struct Tail {
    /// Whether the callee may be able to reach the caller's stack.
    pub is_doubtful: bool,
    pub is_mandatory: bool,
    /// Whether the function returns right after the call.
    is_last: bool,
}

fn marker(call: Op<'_>) -> Option<&str> {
    call.attr("TailCallKind").and_then(Attr::keyword)
}

impl Tail {
    pub fn of(call: Op<'_>, program: &Program) -> Self {
        let is_apart = || {
            let footprint = enclosing_function(call)
                .ok()
                .and_then(|it| Footprint::of(it, program));
            footprint.is_some_and(|it| it.calls_apart_from_stack.contains(&call.id()))
        };
        let marker = marker(call);
        let is_last = || {
            let mut backwards = call.block().into_iter().flat_map(|block| block.ops().rev());
            backwards
                .next()
                .is_some_and(|last| last.name() == "llvm.return")
                && backwards.next() == Some(call)
        };
        Self {
            is_last: marker.is_some() && is_last(),
            is_doubtful: matches!(marker, Some("tail" | "musttail")) && !is_apart(),
            is_mandatory: marker == Some("musttail"),
        }
    }
}

/// Refuses each access to a stack object of the caller.
#[derive(Clone)]
struct CallersStack {
    call: OpId,
}

impl Watcher for CallersStack {
    fn check(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        let noun = access.action.noun();
        let message = format!("a {noun} of the caller's stack, in a tail call");
        let stop = Stop::ub(Ub::Attribute, message).with_note(self.call, "the tail call is here");
        Err(access.extent.explain(stop))
    }
}

/// Guards the stack objects of the running frame while the call that it is making lasts.
///
/// LLVM itself marks a call `tail` that reaches the variadic arguments through a `va_list` on the
/// heap. That does harm only if the call is the last, so only then are they guarded.
pub(super) fn guard_stack(cx: &mut OpContext<'_>, tail: Tail, owned_by_call: &mut Vec<Owned>) {
    let call = cx.op().id();
    let objects = cx.owned().iter().filter_map(|owned| match owned {
        Owned::Allocation(id) => Some(*id),
        Owned::Varargs(area) if tail.is_last => area.allocation(),
        _ => None,
    });
    for object in Vec::from_iter(objects) {
        let watcher = cx
            .memory
            .watch_thread(Sight::Allocation(object), CallersStack { call });
        owned_by_call.push(Owned::Watcher(watcher));
    }
}

/// Whether a function has an `alloca` or a `byval` parameter.
struct HasStack(bool);

impl HasStack {
    fn of(function: Op<'_>) -> Self {
        let parameters = Contract::of(function).parameters;
        let has_copies = parameters.iter().any(|it| it.byval.is_some());
        let ops = function.descendants();
        Self(has_copies || ops.iter().any(|op| op.name() == "llvm.alloca"))
    }
}

/// The marker of an op that stands for a call of `memcpy` or its kin, if that could break it.
pub(super) fn of_memory_intrinsic(op: Op<'_>, program: &Program) -> Option<Tail> {
    require(op.name().starts_with("llvm.intr.mem"))?;
    require(matches!(marker(op), Some("tail" | "musttail")))?;
    let function = enclosing_function(op).ok()?;
    let &HasStack(has_stack) = program.cached(function, || HasStack::of(function)).ok()?;
    has_stack.then_some(Tail {
        is_doubtful: true,
        is_mandatory: false,
        is_last: false,
    })
}

/// Ends the running frame, which is about to make a `musttail` call, if it has nothing left to
/// check. That is so if this same op is already waiting for the result, with only `musttail` calls
/// between. The callee takes over the frame's promises.
pub(super) fn drop_redundant_frame(cx: &mut OpContext<'_>, owned_by_call: &mut Vec<Owned>) {
    let call = cx.op();
    let waiting = cx.backtrace().skip(1).map(|op| call.module().op(op));
    let is_redundant = waiting
        .take_while(|&op| marker(op) == Some("musttail"))
        .any(|op| op == call);
    if is_redundant {
        let promises = cx.disown(|owned| matches!(owned, Owned::Promise(_) | Owned::Watcher(_)));
        owned_by_call.splice(0..0, promises);
        cx.abandon_frame();
    }
}
