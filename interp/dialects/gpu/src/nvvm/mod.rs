//! The `nvvm` dialect and the `llvm.nvvm.*` intrinsics. Each decodes its operands for
//! `hardware`.

pub(crate) mod address_spaces;
mod barriers;
mod blackwell;
mod copies;

pub(crate) mod floats;
pub(crate) mod inline_asm;
mod inline_ptx;
mod intrinsics;
mod matrices;
mod mbarriers;
mod numbers;
mod scaled_mma;
mod sparse_mma;
mod threads;
mod wmma;

use mliri_machine::registry::Ops;

pub(crate) use self::barriers::runs_once_between_barriers;
pub(super) use self::intrinsics::register as register_intrinsics;
pub(crate) use self::numbers::call_function;
use crate::hardware::WARP_SIZE;

pub fn register(ops: &mut Ops) {
    barriers::register(ops);
    blackwell::register(ops);
    inline_ptx::register(ops);
    copies::register(ops);
    matrices::register(ops);
    mbarriers::register(ops);
    floats::register(ops);
    numbers::register(ops);
    scaled_mma::register(ops);
    sparse_mma::register(ops);
    threads::register(ops);
    wmma::register(ops);
    ops.require_subgroup_size("", WARP_SIZE);
}
