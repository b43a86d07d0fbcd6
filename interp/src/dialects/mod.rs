//! The meaning of each op. A dialect depends on the machine, on `common` and on `semantics`, and never runs an op by
//! lowering it.

pub(crate) mod affine;
mod arith;
mod cf;
pub(crate) mod common;
mod complex;
mod func;
mod index;
pub(crate) mod llvm;
pub(crate) mod memref;
pub(crate) mod tensor;
mod math;
pub(crate) mod scf;
mod ub;

use crate::registry::Ops;

pub(crate) fn register(ops: &mut Ops) {
    ops.inert("builtin.module");
    affine::register(ops);
    arith::register(ops);
    cf::register(ops);
    complex::register(ops);
    func::register(ops);
    index::register(ops);
    llvm::register(ops);
    math::register(ops);
    scf::register(ops);
    ub::register(ops);
}
