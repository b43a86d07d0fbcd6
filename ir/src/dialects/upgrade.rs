//! From the generic forms of MLIR 19 to 24 to that of MLIR 22. An enum that changed between an
//! integer and a dialect attribute needs nothing here, nor does a new attribute that its row fills
//! in.

use super::{affine, atomic_kinds, gpu, linalg, memref, nvgpu, nvvm, triton};
use crate::builder::{Builder, Draft, Upgrade};
use crate::schema::SEGMENTS;
use crate::syntax::Upgrades;
use crate::uniqued::{Attr, AttrKind, Interner};

pub(super) const UPGRADES: Upgrades = Upgrades {
    unstable_dialects: &[
        "gluon",
        "mosaic_gpu",
        "nvg",
        "nvgpu",
        "nvvm",
        "tt",
        "ttg",
        "ttng",
    ],
    current_name,
    of_op,
    of_type: triton::upgrade::descriptor_type,
    of_module: atomic_kinds::settle,
};

/// Former names of ops, each with the name that it is read as.
pub const RENAMED_OPS: &[(&str, &str)] = &[
    ("llvm.intr.experimental.stepvector", "llvm.intr.stepvector"),
    ("bufferization.to_memref", "bufferization.to_buffer"),
    ("tensor.pack", "linalg.pack"),
    ("tensor.unpack", "linalg.unpack"),
];

fn current_name(spelling: &str) -> &str {
    match RENAMED_OPS.iter().find(|(former, _)| *former == spelling) {
        Some((_, current)) => current,
        None if spelling.starts_with("nvvm.") => nvvm::syntax::current_name(spelling),
        None if spelling.starts_with("dxbc.") => super::dxsa::current_name(spelling),
        None => spelling,
    }
}

fn of_op(name: &str) -> Option<Upgrade> {
    Some(match name {
        "affine.delinearize_index" => affine::upgrade_basis,
        "affine.linearize_index" => affine::upgrade_disjoint,
        "affine.parallel" | "memref.atomic_rmw" => atomic_kinds::note_numbers,
        "builtin.module" => add_missing_block,
        "gpu.func" => |builder, op| rename(builder, op, "kernel", "gpu.kernel"),
        "gpu.launch" => gpu::syntax::drop_stream,
        "llvm.getelementptr" => gep_flags,
        "llvm.call" | "llvm.call_intrinsic" => |builder, op| add_operand_groups(builder, op, 2),
        "llvm.invoke" => |builder, op| add_operand_groups(builder, op, 4),
        "llvm.func" => function_attributes,
        "llvm.load" => loaded_value_promises,
        "llvm.mlir.alias" => thread_local_mode,
        "llvm.mlir.global" => |builder, op| {
            debug_expressions(builder, op);
            thread_local_mode(builder, op);
        },
        "llvm.intr.masked.load"
        | "llvm.intr.masked.store"
        | "llvm.intr.masked.gather"
        | "llvm.intr.masked.scatter" => narrow_alignment,
        "llvm.mlir.global_ctors" | "llvm.mlir.global_dtors" => structor_data,
        // The marker now always covers the whole object.
        "llvm.intr.lifetime.start" | "llvm.intr.lifetime.end" => {
            |builder, op| drop(take_former(builder, op, "size"))
        }
        "memref.assume_alignment" => memref::syntax::add_aligned_result,
        "nvgpu.rcp" => nvgpu::approximate_reciprocal,
        "nvvm.barrier" => |builder, op| {
            // MLIR 24 has two groups again, so they tell nothing of the release.
            let has_older_form = builder.evidence.has_older_form;
            insert_operand_group(builder, op, 2, 2);
            builder.evidence.has_older_form = has_older_form;
        },
        "nvvm.mbarrier.arrive" | "nvvm.mbarrier.arrive_drop" | "nvvm.mbarrier.arrive.expect_tx" => {
            nvvm::syntax::drop_multicast_group
        }
        "nvvm.redux.sync" => nvvm::syntax::reduction_kind,
        "nvvm.cp.async.bulk.tensor.global.shared.cta" => {
            |builder, op| insert_operand_group(builder, op, 4, 3)
        }
        "ttg.warp_specialize" => triton::upgrade::captures,
        "ttng.async_tma_copy_global_to_local" => |builder, op| {
            triton::upgrade::copy_offsets(builder, op);
            triton::upgrade::mark_older_copy(builder, op);
        },
        "ttng.async_tma_copy_local_to_global"
        | "ttng.async_tma_reduce"
        | "ttng.async_tma_gather"
        | "ttng.async_tma_scatter" => triton::upgrade::mark_older_copy,
        "ttng.async_tma_store_wait" => triton::upgrade::store_wait,
        "vector.shuffle" => |builder, op| make_dense(builder, op, "mask"),
        "vector.constant_mask" => |builder, op| make_dense(builder, op, "mask_dim_sizes"),
        "vector.multi_reduction" => |builder, op| make_dense(builder, op, "reduction_dims"),
        _ if name.starts_with("stablehlo.") || name.starts_with("chlo.") => {
            super::stablehlo::upgrade
        }
        _ => return linalg::syntax::upgrade_for(name),
    })
}

/// Takes an attribute that MLIR 22 no longer has, or not in this form.
pub(super) fn take_former(builder: &mut Builder<'_>, op: &mut Draft, name: &str) -> Option<Attr> {
    op.take(name)
        .inspect(|_| builder.evidence.has_older_form = true)
}

pub(super) fn replace_segments(builder: &mut Builder<'_>, op: &mut Draft, sizes: &[i64]) {
    op.take(SEGMENTS);
    op.set(&mut builder.make, SEGMENTS, |make| {
        make.dense_array(32, sizes)
    });
}

/// The op has gained groups at the end of its operands, and now has `count`.
fn add_operand_groups(builder: &mut Builder<'_>, op: &mut Draft, count: usize) {
    let operands = op.all_operands().len() as i64;
    let mut sizes = match op.attr(SEGMENTS).map(Attr::as_dense_array) {
        None if operands > 0 => vec![operands],
        Some(Some(sizes)) if sizes.len() < count => sizes.to_vec(),
        _ => return,
    };
    sizes.resize(count, 0);
    replace_segments(builder, op, &sizes);
    builder.evidence.has_older_form = true;
}

/// An op that had `old` groups of operands has gained an optional one at `place`.
fn insert_operand_group(builder: &mut Builder<'_>, op: &mut Draft, old: usize, place: usize) {
    let sizes = op.attr(SEGMENTS).and_then(Attr::as_dense_array);
    if let Some(sizes) = sizes.filter(|sizes| sizes.len() == old) {
        let sizes = [&sizes[..place], &[0], &sizes[place..]].concat();
        replace_segments(builder, op, &sizes);
        builder.evidence.has_older_form = true;
    }
}

/// MLIR 24 prints an empty module with no block.
fn add_missing_block(builder: &mut Builder<'_>, op: &mut Draft) {
    if let [region] = op.regions[..]
        && builder.module.region(region).entry().is_none()
    {
        builder.add_block(region, &[]);
    }
}

fn rename(builder: &mut Builder<'_>, op: &mut Draft, from: &str, to: &str) {
    if let Some(value) = op.take(from) {
        op.set(&mut builder.make, to, |_| value);
    }
}

/// What a load promises of its value is held as for a call's result, which is also how the reader of
/// LLVM IR gives it.
fn loaded_value_promises(builder: &mut Builder<'_>, op: &mut Draft) {
    let mut promises = Vec::new();
    for (property, promise) in [("noundef", "llvm.noundef"), ("range", "llvm.range")] {
        if let Some(value) = op.take(property) {
            promises.push((builder.make.name(promise), value));
        }
    }
    if !promises.is_empty() {
        let of_result = builder.make.attr(AttrKind::Dictionary(promises));
        op.set(&mut builder.make, "res_attrs", |make| {
            make.array(vec![of_result])
        });
    }
}

/// MLIR 24 gives a model of thread-local storage in place of a flag. The models differ only in how
/// the address is found, and 0 is none.
fn thread_local_mode(builder: &mut Builder<'_>, op: &mut Draft) {
    let mode = op.take("tls_mode");
    if mode.is_some_and(|mode| mode.as_i64() != Some(0)) {
        op.take("thread_local_");
        op.set(&mut builder.make, "thread_local_", Interner::unit);
    }
}

/// MLIR 24 gives the alignment of a masked access as an `i64`.
fn narrow_alignment(builder: &mut Builder<'_>, op: &mut Draft) {
    let alignment = op.attr("alignment").and_then(Attr::as_i64);
    if let Some(alignment) = alignment.filter(|&bytes| i32::try_from(bytes).is_ok()) {
        op.take("alignment");
        op.set(&mut builder.make, "alignment", |make| {
            make.integer(32, alignment)
        });
    }
}

fn gep_flags(builder: &mut Builder<'_>, op: &mut Draft) {
    if take_former(builder, op, "inbounds").is_some() {
        op.set(&mut builder.make, "noWrapFlags", |make| {
            make.keyword("inbounds")
        });
    }
}

fn function_attributes(builder: &mut Builder<'_>, op: &mut Draft) {
    if let Some(effects) = take_former(builder, op, "memory") {
        op.set(&mut builder.make, "memory_effects", |_| effects);
    }
    // These only repeated the fast-math flags of the function's ops.
    take_former(builder, op, "unsafe_fp_math");
    take_former(builder, op, "approx_func_fp_math");
}

fn debug_expressions(builder: &mut Builder<'_>, op: &mut Draft) {
    if let Some(only) = take_former(builder, op, "dbg_expr") {
        op.set(&mut builder.make, "dbg_exprs", |make| {
            make.array(vec![only])
        });
    }
}

fn structor_data(builder: &mut Builder<'_>, op: &mut Draft) {
    if op.attr("data").is_none() {
        let count = op
            .attr("priorities")
            .and_then(Attr::as_array)
            .map_or(0, <[_]>::len);
        let null = builder.make.dialect_attr("llvm.zero", []);
        op.set(&mut builder.make, "data", |make| {
            make.array(vec![null; count])
        });
        builder.evidence.has_older_form = true;
    }
}

/// From `[1, 2]` to `array<i64: 1, 2>`.
fn make_dense(builder: &mut Builder<'_>, op: &mut Draft, name: &str) {
    let Some(items) = op.attr(name).and_then(Attr::as_array) else {
        return;
    };
    let values: Option<Vec<_>> = items.iter().map(Attr::as_i64).collect();
    if let Some(values) = values {
        take_former(builder, op, name);
        op.set(&mut builder.make, name, |make| {
            make.dense_array(64, &values)
        });
    }
}
