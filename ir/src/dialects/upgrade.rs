//! From the generic forms of MLIR 19 to 21 to that of MLIR 22. An enum that changed between an integer and a dialect
//! attribute needs nothing here, nor does a new attribute that its row fills in.

use crate::intern::Interner;
use crate::syntax::{Draft, SEGMENTS};

/// Runs on every op of its name, old or new, before anything about the op has been checked.
pub(crate) type Upgrade = fn(&mut Interner, &mut Draft<'_>);

/// Former names of ops, each with the name that it is read as.
pub const RENAMED_OPS: &[(&str, &str)] = &[
    ("llvm.intr.experimental.stepvector", "llvm.intr.stepvector"),
    ("bufferization.to_memref", "bufferization.to_buffer"),
    ("tensor.pack", "linalg.pack"),
    ("tensor.unpack", "linalg.unpack"),
];

pub(super) fn current_name(spelling: &str) -> &str {
    match RENAMED_OPS.iter().find(|(former, _)| *former == spelling) {
        Some((_, current)) => current,
        None if spelling.starts_with("nvvm.") => super::nvvm::syntax::current_name(spelling),
        None if spelling.starts_with("dxbc.") => super::dxsa::current_name(spelling),
        None => spelling,
    }
}

pub(crate) fn for_op(name: &str) -> Option<Upgrade> {
    Some(match name {
        "affine.delinearize_index" => super::affine::upgrade_basis,
        "affine.linearize_index" => super::affine::upgrade_disjoint,
        "affine.parallel" => super::affine::upgrade_reductions,
        "gpu.launch" => super::gpu::syntax::drop_stream,
        "llvm.getelementptr" => gep_flags,
        "llvm.call" | "llvm.call_intrinsic" => |make, op| add_operand_groups(make, op, 2),
        "llvm.invoke" => |make, op| add_operand_groups(make, op, 4),
        "llvm.func" => function_attributes,
        "llvm.mlir.global" => debug_expressions,
        "llvm.mlir.global_ctors" | "llvm.mlir.global_dtors" => structor_data,
        // The marker now always covers the whole object.
        "llvm.intr.lifetime.start" | "llvm.intr.lifetime.end" => |_, op| drop(op.take("size")),
        "memref.assume_alignment" => super::memref::syntax::add_aligned_result,
        "memref.atomic_rmw" => super::memref::syntax::renumber_atomic_kind,
        "nvvm.barrier" => |make, op| super::nvvm::syntax::insert_group(make, op, 2, 2),
        "nvvm.cp.async.bulk.tensor.global.shared.cta" => |make, op| super::nvvm::syntax::insert_group(make, op, 4, 3),
        "vector.shuffle" => |make, op| make_dense(make, op, "mask"),
        "vector.constant_mask" => |make, op| make_dense(make, op, "mask_dim_sizes"),
        "vector.multi_reduction" => |make, op| make_dense(make, op, "reduction_dims"),
        _ => return super::linalg::syntax::upgrade_for(name),
    })
}

fn rename(make: &mut Interner, op: &mut Draft<'_>, old: &str, new: &str) {
    if let Some(value) = op.take(old) {
        op.set(make, new, |_| value);
    }
}

/// The op has gained groups at the end of its operands, and now has `count`.
fn add_operand_groups(make: &mut Interner, op: &mut Draft<'_>, count: usize) {
    let operands = op.all_operands().len() as i64;
    let mut sizes = match op.attr(SEGMENTS).map(|sizes| sizes.as_dense_array()) {
        None if operands > 0 => vec![operands],
        Some(Some(sizes)) if sizes.len() < count => sizes.to_vec(),
        _ => return,
    };
    sizes.resize(count, 0);
    op.take(SEGMENTS);
    op.set(make, SEGMENTS, |make| make.dense_array(32, &sizes));
}

fn gep_flags(make: &mut Interner, op: &mut Draft<'_>) {
    if op.take("inbounds").is_some() {
        op.set(make, "noWrapFlags", |make| make.keyword("inbounds"));
    }
}

fn function_attributes(make: &mut Interner, op: &mut Draft<'_>) {
    rename(make, op, "memory", "memory_effects");
    // These only repeated the fast-math flags of the function's ops.
    op.take("unsafe_fp_math");
    op.take("approx_func_fp_math");
}

fn debug_expressions(make: &mut Interner, op: &mut Draft<'_>) {
    if let Some(only) = op.take("dbg_expr") {
        op.set(make, "dbg_exprs", |make| make.array(vec![only]));
    }
}

fn structor_data(make: &mut Interner, op: &mut Draft<'_>) {
    if op.attr("data").is_none() {
        let count = op.attr("priorities").and_then(|all| all.as_array()).map_or(0, <[_]>::len);
        let null = make.dialect_attr("llvm.zero", []);
        op.set(make, "data", |make| make.array(vec![null; count]));
    }
}

/// From `[1, 2]` to `array<i64: 1, 2>`.
fn make_dense(make: &mut Interner, op: &mut Draft<'_>, name: &str) {
    let items = op.attr(name).and_then(|old| old.as_array());
    if let Some(values) = items.and_then(|items| items.iter().map(|item| item.as_i64()).collect::<Option<Vec<_>>>()) {
        op.take(name);
        op.set(make, name, |make| make.dense_array(64, &values));
    }
}
