//! Ops that the threads of a block or subgroup run together.

use crate::concurrency::{Meeting, Party};
use crate::registry::Ops;

pub(super) fn register(ops: &mut Ops) {
    // "Either none or all work items of a workgroup need to execute this op in convergence."
    ops.add("gpu.barrier", |m| m.barrier(Meeting::new("barrier", Party::Block).uniform()));
}
