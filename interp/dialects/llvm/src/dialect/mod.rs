//! The LLVM dialect, by LangRef.

mod aggregates;
mod arithmetic;
mod atomics;
pub(crate) mod calls;
pub(super) mod coroutines;
mod decode;
mod gep;
pub mod inline_asm;
mod instances;
pub(crate) mod intrinsics;
mod memory;
mod symbols;

use mliri_ir::{Op, Type, TypeKind};
use mliri_kit::control;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};

pub fn register(ops: &mut Ops) {
    aggregates::register(ops);
    arithmetic::register(ops);
    atomics::register(ops);
    calls::register(ops);
    gep::register(ops);
    inline_asm::register(ops);
    instances::register(ops);
    intrinsics::register(ops);
    memory::register(ops);
    symbols::register(ops);
    control::define_branch(ops, "llvm.br");
    control::define_conditional_branch(ops, "llvm.cond_br");
    control::define_switch(ops, "llvm.switch");
    control::define_unreachable(ops, "llvm.unreachable");
    coroutines::register(ops);
    decode::register(ops);
}

/// The address space of a pointer, or of a vector of them.
pub(crate) fn address_space(ty: &Type) -> u32 {
    if let TypeKind::Pointer { space } = ty.lane().kind() {
        *space
    } else {
        0
    }
}

/// `None` where the op leaves it to the type.
pub(crate) fn alignment(op: Op<'_>) -> Option<u64> {
    op.attr("alignment")?.as_u64().filter(|&align| align > 0)
}

/// The alignment that the op, or the `align` attribute of the argument at `index`, promises.
fn argument_alignment(op: Op<'_>, index: usize) -> Option<u64> {
    let of_argument = || {
        op.attr("arg_attrs")?
            .as_array()?
            .get(index)?
            .get("llvm.align")?
            .as_u64()
    };
    alignment(op)
        .or_else(of_argument)
        .filter(|align| align.is_power_of_two())
}

pub(crate) fn type_attr<'m>(op: Op<'m>, name: &str) -> Result<&'m Type> {
    op.attr(name)
        .and_then(|attr| attr.as_type())
        .ok_or_else(|| Stop::invalid(format!("`{name}` must be a type")))
}
