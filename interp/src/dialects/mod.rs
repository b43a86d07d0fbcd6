//! The meaning of each op. A dialect depends on the machine, on `common` and on `semantics`, and never runs an op by
//! lowering it.

pub(crate) mod common;
pub(crate) mod llvm;
pub(crate) mod memref;
pub(crate) mod tensor;

use crate::registry::Ops;

pub(crate) fn register(ops: &mut Ops) {
    ops.inert("builtin.module");
    llvm::register(ops);
}
