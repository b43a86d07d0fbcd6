//! Calls, what their attributes promise, and the other ways in which control leaves a block.

mod abi;
mod assume;
mod contract;
mod decode;
mod doubts;
mod effects;
mod footprint;
mod func;
mod function;
mod indirect;
mod intrinsic;
mod invariants;
mod library;
mod mismatch;
mod parameters;
mod prototype;
mod recursion;
mod results;
mod site;
mod tail;
mod termination;
mod tracer;
mod values;
mod varargs;

use mliri_ir::Op;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Ops;

pub(crate) use contract::{llvm_attr, may_set_errno, passes_through};
pub(super) use decode::checks;
pub use func::extend_func;
use function::{Caller, Return};
pub(crate) use indirect::add_library_method;
pub(super) use intrinsic::{ArgumentRights, check_attributes};
use site::CallSite;
pub(crate) use site::normal_return;
pub(crate) use termination::{is_nounwind, require_may_halt};
pub(super) use values::ResultPromises;
pub(crate) use varargs::take_from_stack;

pub(super) fn register(ops: &mut Ops) {
    ops.inert("llvm.func")
        .symbol(|_, _| Request::new(Kind::Code, 0, 16))
        .invoke(|cx, function, arguments| {
            function::enter(cx, function, arguments, Caller::default())
        });
    ops.define("llvm.call", CallSite::prepare, CallSite::run)
        .returns_twice(|op| returns_twice(op) || super::coroutines::starts_coroutine(op));
    ops.define("llvm.invoke", CallSite::prepare, CallSite::run)
        .returns_twice(returns_twice);
    ops.define("llvm.return", Return::prepare, Return::run);
    assume::register(ops);
    indirect::register(ops);
    invariants::register(ops);
    varargs::register(ops);
    decode::register(ops);
}

/// A declaration of `setjmp` counts even if it lacks the attribute.
fn returns_twice(call: Op<'_>) -> bool {
    call.resolve_attr("callee").is_some_and(|callee| {
        let name = callee.symbol_name().unwrap_or_default();
        name.ends_with("setjmp") || passes_through(callee, "returns_twice")
    })
}
