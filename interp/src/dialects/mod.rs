//! The meaning of each op. A dialect depends on the machine, on `common` and on `semantics`, and
//! never runs an op by lowering it.

mod affine;
mod arith;
mod bufferization;
pub(crate) mod builtin;
mod cf;
pub(crate) mod common;
mod complex;
mod dxsa;
mod func;
pub(crate) mod gpu;
mod index;
mod linalg;
pub(crate) mod llvm;
mod math;
pub(crate) mod memref;
mod mosaic;
mod nvgpu;
pub(crate) mod nvvm;
mod operands;
mod scf;
pub(crate) mod tasks;
mod tensor;
mod triton;
mod ub;
mod vector;

use crate::registry::Dialect;

/// Each is registered when one of its ops is first asked for, since most programs use few and many
/// run briefly.
pub(crate) static DIALECTS: [Dialect; 23] = [
    Dialect::new(&["affine"], affine::register),
    Dialect::new(&["arith"], arith::register),
    Dialect::new(&["async"], tasks::register),
    Dialect::new(&["bufferization"], bufferization::register),
    Dialect::new(&["builtin"], builtin::register),
    Dialect::new(&["cf"], cf::register),
    Dialect::new(&["complex"], complex::register),
    Dialect::new(&["dxsa"], dxsa::register),
    Dialect::new(&["func"], func::register),
    Dialect::new(&["gpu"], gpu::register),
    Dialect::new(&["index"], index::register),
    Dialect::new(&["linalg"], linalg::register),
    Dialect::new(&["llvm", "@llvm"], |ops| {
        llvm::register(ops);
        nvvm::register_intrinsics(ops);
        ops.def("llvm.func")
            .shapes_launch(triton::with_declared_sizes);
    }),
    Dialect::new(&["math"], math::register),
    Dialect::new(&["memref"], memref::register),
    Dialect::new(&["mosaic_gpu"], mosaic::register),
    Dialect::new(&["nvgpu"], nvgpu::register),
    Dialect::new(&["nvvm"], nvvm::register),
    Dialect::new(&["scf"], scf::register),
    Dialect::new(&["tensor"], tensor::register),
    Dialect::new(&["tt", "ttg", "ttng", "nvg"], triton::register),
    Dialect::new(&["ub"], ub::register),
    Dialect::new(&["vector"], vector::register),
];
