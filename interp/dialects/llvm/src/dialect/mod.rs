//! The LLVM dialect, by LangRef.

mod aggregates;
mod arithmetic;
mod atomics;
mod attributes;
mod bytes;
pub(crate) mod calls;
mod constants;
pub(super) mod coroutines;
mod decode;
mod denormals;
mod gep;
mod hoisting;
pub mod inline_asm;
mod instances;
pub(crate) mod intrinsics;
mod memory;
mod metadata;
mod operands;
mod pointer_casts;
mod stack;
mod symbols;
mod trace;
mod vectors;

use mliri_kit::control;
use mliri_machine::registry::Ops;

pub use calls::extend_func;

/// The ops that stand for a call of an intrinsic, and have `arg_attrs` and `res_attrs`.
const INTRINSICS_WITH_ATTRIBUTES: [&str; 8] = [
    "llvm.call_intrinsic",
    "llvm.intr.memcpy",
    "llvm.intr.memcpy.inline",
    "llvm.intr.memmove",
    "llvm.intr.memset",
    "llvm.intr.memset.inline",
    "llvm.intr.masked.expandload",
    "llvm.intr.masked.compressstore",
];

pub fn register(ops: &mut Ops) {
    aggregates::register(ops);
    arithmetic::register(ops);
    atomics::register(ops);
    bytes::register(ops);
    calls::register(ops);
    constants::register(ops);
    gep::register(ops);
    inline_asm::register(ops);
    instances::register(ops);
    intrinsics::register(ops);
    memory::register(ops);
    pointer_casts::register(ops);
    stack::register(ops);
    symbols::register(ops);
    vectors::register(ops);
    control::define_branch(ops, "llvm.br");
    control::define_conditional_branch(ops, "llvm.cond_br");
    control::define_switch(ops, "llvm.switch");
    control::define_unreachable(ops, "llvm.unreachable");
    // These add to ops that are defined above.
    coroutines::register(ops);
    decode::register(ops);
    trace::register(ops);
    denormals::register(ops);
    metadata::register(ops);
    for name in INTRINSICS_WITH_ATTRIBUTES {
        calls::check_attributes(ops.def(name));
    }
}
