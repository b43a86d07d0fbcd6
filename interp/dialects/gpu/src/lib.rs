//! The meaning of the GPU dialects and of PTX, on one model of the hardware.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.

mod accumulators;
mod attributes;
pub mod dxsa;
pub mod gpu;
mod hardware;
mod launch_bounds;
pub mod mosaic;
pub mod nvgpu;
pub mod nvvm;
mod operands;
mod ptx;
pub mod runtime;
pub mod triton;

pub use hardware::tensor_map::{TensorMapKind, encode_tensor_map};
use mliri_machine::registry::Ops;

/// Adds the casts that Mosaic and Triton leave behind to the ops of the builtin dialect.
pub fn extend_builtin(ops: &mut Ops) {
    ops.def("builtin.unrealized_conversion_cast")
        .intercept(|cx| mosaic::casts::run(cx).or_else(|| triton::lowering::claim_cast(cx)));
}

/// Adds Triton's hints to the ops of the `arith` dialect.
pub fn extend_arith(ops: &mut Ops) {
    triton::divisibility::check_on_all(ops);
}

/// Adds what the ops of the `llvm` dialect mean in a kernel.
pub fn extend_llvm(ops: &mut Ops) {
    nvvm::register_intrinsics(ops);
    ops.require_subgroup_size("@llvm.nvvm", hardware::WARP_SIZE);
    ops.def("llvm.inline_asm")
        .intercept(nvvm::inline_asm::claim)
        .monitored_by(&accumulators::MONITOR)
        .may_be_hoisted(nvvm::inline_asm::is_load)
        .stores_as_a_warp(nvvm::runs_once_between_barriers);
    ops.def("llvm.addrspacecast")
        .intercept(nvvm::address_spaces::claim_cast);
    ops.def("llvm.store")
        .stores_as_a_warp(nvvm::runs_once_between_barriers);
    ops.def("llvm.func")
        .shapes_launch(|kernel, launch| {
            launch_bounds::with_stated_cluster(kernel, triton::with_declared_sizes(kernel, launch))
        })
        .checks_launch(launch_bounds::check);
}
