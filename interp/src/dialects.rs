//! The one list of dialects.

use mliri_dialects_core::{
    affine, arith, bufferization, builtin, cf, complex, func, index, linalg, math, memref, scf,
    tensor, ub, vector,
};
use mliri_dialects_gpu::{dxsa, gpu, mosaic, nvgpu, nvvm, triton};
use mliri_dialects_llvm::tasks;
use mliri_dialects_models::{iree, quant, shape, stablehlo, tosa};
use mliri_machine::registry::{Dialect, Registry, Support};

/// Every dialect and external function that is built in.
pub static REGISTRY: Registry = Registry::new(&DIALECTS, |library| {
    mliri_dialects_llvm::runtime::register(library);
    mliri_dialects_gpu::runtime::register(library);
});

static DIALECTS: [Dialect; 28] = [
    Dialect::new(&["affine"], affine::register),
    Dialect::new(&["arith"], |ops| {
        arith::register(ops);
        mliri_dialects_gpu::extend_arith(ops);
    }),
    Dialect::new(&["async"], tasks::register),
    Dialect::new(&["bufferization"], bufferization::register),
    Dialect::new(&["builtin"], |ops| {
        builtin::register(ops);
        mliri_dialects_gpu::extend_builtin(ops);
    }),
    Dialect::new(&["cf"], cf::register),
    Dialect::new(&["complex"], complex::register),
    Dialect::new(&["dxsa"], dxsa::register),
    Dialect::new(&["func"], |ops| {
        func::register(ops);
        mliri_dialects_llvm::dialect::extend_func(ops);
    }),
    Dialect::new(&["gpu"], gpu::register),
    Dialect::new(&["index"], index::register),
    Dialect::new(
        &[
            "flow",
            "hal",
            "iree_codegen",
            "iree_linalg_ext",
            "iree_tensor_ext",
            "mliri",
            "util",
        ],
        iree::register,
    ),
    Dialect::new(&["linalg"], linalg::register),
    Dialect::new(&["llvm", "@llvm"], |ops| {
        mliri_dialects_llvm::register(ops);
        mliri_dialects_gpu::extend_llvm(ops);
    }),
    Dialect::new(&["math"], math::register),
    Dialect::new(&["memref"], memref::register),
    Dialect::new(&["mosaic_gpu"], mosaic::register),
    Dialect::new(&["nvgpu"], nvgpu::register),
    Dialect::new(&["nvvm"], nvvm::register),
    Dialect::new(&["quant"], quant::register),
    Dialect::new(&["scf"], scf::register),
    Dialect::new(&["shape"], shape::register),
    Dialect::new(
        &["stablehlo", "chlo", "check", "interpreter"],
        stablehlo::register,
    ),
    Dialect::new(&["tensor"], tensor::register),
    Dialect::new(&["tosa"], tosa::register),
    Dialect::new(&["tt", "ttg", "ttng", "nvg", "gluon"], triton::register),
    Dialect::new(&["ub"], ub::register),
    Dialect::new(&["vector"], vector::register),
];

/// How far the op with this name is implemented.
pub fn support(op_name: &str) -> Support {
    REGISTRY.support(op_name)
}
