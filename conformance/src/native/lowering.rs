//! The usual way down to the LLVM dialect.

use mliri_ir::Module;

/// Each pass, after the dialects or ops that call for it or for what an earlier pass makes of them.
/// A compiler is spared the passes that it does not need, and so may lack them.
const PASSES: &[(&[&str], &str)] = &[
    (&["tensor"], "convert-elementwise-to-linalg"),
    (&["tensor"], "empty-tensor-to-alloc-tensor"),
    (
        &["tensor"],
        "one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops",
    ),
    (
        &["tensor", "bufferization."],
        "convert-bufferization-to-memref",
    ),
    (&["vector.mask"], "lower-vector-mask"),
    (&["vector.multi_reduction"], "lower-vector-multi-reduction"),
    (&["vector.", "affine.vector"], "convert-vector-to-scf"),
    (&["tensor", "linalg."], "convert-linalg-to-loops"),
    (&["memref.realloc"], "expand-realloc"),
    (
        &["memref.reshape", "tensor.reshape", "memref.atomic_rmw"],
        "memref-expand",
    ),
    (&["scf.forall"], "scf-forall-to-for"),
    (&[""], "expand-strided-metadata"),
    (&[""], "lower-affine"),
    (&["math.ipowi"], "convert-math-to-funcs"),
    (&[""], "convert-scf-to-cf"),
    (&["complex."], "convert-complex-to-standard"),
    (&[""], "arith-expand"),
    (&[""], "convert-vector-to-llvm"),
    (&["math.", "complex.", "linalg."], "convert-math-to-llvm"),
    (&["math.", "complex.", "linalg."], "convert-math-to-libm"),
    (&[""], "convert-vector-to-llvm"),
    (&[""], "expand-strided-metadata"),
    (&[""], "lower-affine"),
    (&["complex."], "convert-complex-to-llvm"),
    (&[""], "finalize-memref-to-llvm"),
    (&[""], "convert-func-to-llvm"),
    (&[""], "convert-arith-to-llvm"),
    (&[""], "convert-cf-to-llvm"),
    (&[""], "convert-index-to-llvm"),
    (&[""], "convert-ub-to-llvm"),
    (&[""], "reconcile-unrealized-casts"),
];

pub(super) fn usual(module: &Module) -> Vec<String> {
    let names = module.op_names();
    if module
        .ops()
        .all(|op| op.name().starts_with("llvm.") || op.name() == "builtin.module")
    {
        return Vec::new();
    }
    let has_tensors = module.source().contains("tensor<");
    let is_used = |cause: &&str| {
        *cause == "tensor" && has_tensors || names.iter().any(|name| name.starts_with(cause))
    };
    PASSES
        .iter()
        .filter(|(causes, _)| causes.iter().any(is_used))
        .map(|(_, pass)| format!("--{pass}"))
        .collect()
}
