//! The intrinsics of LangRef, reached as an `llvm.intr.…` op, through `llvm.call_intrinsic`, or by a call of a function
//! whose name starts with `llvm.`.
//!
//! On every route the arguments are the first operands of the running op, so one general function serves them all.

mod signature;
mod table;

pub(crate) use table::{add, alias, call_declared};

use crate::registry::Ops;

pub(super) fn register(ops: &mut Ops) {
    table::register(ops);
}
