//! From the generic forms of MLIR 19 to 21 to that of MLIR 22. An enum that changed between an
//! integer and a dialect attribute needs nothing here, nor does a new attribute that its row fills
//! in.

use super::{affine, atomic_kinds, gpu, linalg, memref, nvvm};
use crate::attributes::Attr;
use crate::parse::Parser;
use crate::syntax::{Draft, SEGMENTS};

/// Runs on every op of its name, old or new, before anything about the op has been checked.
pub(crate) type Upgrade = fn(&mut Parser<'_>, &mut Draft<'_>);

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
        None if spelling.starts_with("nvvm.") => nvvm::syntax::current_name(spelling),
        None if spelling.starts_with("dxbc.") => super::dxsa::current_name(spelling),
        None => spelling,
    }
}

pub(crate) fn for_op(name: &str) -> Option<Upgrade> {
    Some(match name {
        "affine.delinearize_index" => affine::upgrade_basis,
        "affine.linearize_index" => affine::upgrade_disjoint,
        "affine.parallel" | "memref.atomic_rmw" => atomic_kinds::note_numbers,
        "gpu.launch" => gpu::syntax::drop_stream,
        "llvm.getelementptr" => gep_flags,
        "llvm.call" | "llvm.call_intrinsic" => |parser, op| add_operand_groups(parser, op, 2),
        "llvm.invoke" => |parser, op| add_operand_groups(parser, op, 4),
        "llvm.func" => function_attributes,
        "llvm.mlir.global" => debug_expressions,
        "llvm.mlir.global_ctors" | "llvm.mlir.global_dtors" => structor_data,
        // The marker now always covers the whole object.
        "llvm.intr.lifetime.start" | "llvm.intr.lifetime.end" => {
            |parser, op| drop(take_former(parser, op, "size"))
        }
        "memref.assume_alignment" => memref::syntax::add_aligned_result,
        "nvvm.barrier" => |parser, op| insert_operand_group(parser, op, 2, 2),
        "nvvm.cp.async.bulk.tensor.global.shared.cta" => {
            |parser, op| insert_operand_group(parser, op, 4, 3)
        }
        "vector.shuffle" => |parser, op| make_dense(parser, op, "mask"),
        "vector.constant_mask" => |parser, op| make_dense(parser, op, "mask_dim_sizes"),
        "vector.multi_reduction" => |parser, op| make_dense(parser, op, "reduction_dims"),
        _ => return linalg::syntax::upgrade_for(name),
    })
}

/// Takes an attribute that MLIR 22 no longer has, or not in this form.
pub(super) fn take_former(parser: &mut Parser<'_>, op: &mut Draft<'_>, name: &str) -> Option<Attr> {
    op.take(name)
        .inspect(|_| parser.evidence.has_older_form = true)
}

pub(super) fn replace_segments(parser: &mut Parser<'_>, op: &mut Draft<'_>, sizes: &[i64]) {
    op.take(SEGMENTS);
    op.set(&mut parser.make, SEGMENTS, |make| {
        make.dense_array(32, sizes)
    });
}

/// The op has gained groups at the end of its operands, and now has `count`.
fn add_operand_groups(parser: &mut Parser<'_>, op: &mut Draft<'_>, count: usize) {
    let operands = op.all_operands().len() as i64;
    let mut sizes = match op.attr(SEGMENTS).map(Attr::as_dense_array) {
        None if operands > 0 => vec![operands],
        Some(Some(sizes)) if sizes.len() < count => sizes.to_vec(),
        _ => return,
    };
    sizes.resize(count, 0);
    replace_segments(parser, op, &sizes);
    parser.evidence.has_older_form = true;
}

/// An op that had `old` groups of operands has gained an optional one at `place`.
fn insert_operand_group(parser: &mut Parser<'_>, op: &mut Draft<'_>, old: usize, place: usize) {
    if let Some(sizes) = op
        .attr(SEGMENTS)
        .and_then(Attr::as_dense_array)
        .filter(|sizes| sizes.len() == old)
    {
        let sizes = [&sizes[..place], &[0], &sizes[place..]].concat();
        replace_segments(parser, op, &sizes);
        parser.evidence.has_older_form = true;
    }
}

fn gep_flags(parser: &mut Parser<'_>, op: &mut Draft<'_>) {
    if take_former(parser, op, "inbounds").is_some() {
        op.set(&mut parser.make, "noWrapFlags", |make| {
            make.keyword("inbounds")
        });
    }
}

fn function_attributes(parser: &mut Parser<'_>, op: &mut Draft<'_>) {
    if let Some(effects) = take_former(parser, op, "memory") {
        op.set(&mut parser.make, "memory_effects", |_| effects);
    }
    // These only repeated the fast-math flags of the function's ops.
    take_former(parser, op, "unsafe_fp_math");
    take_former(parser, op, "approx_func_fp_math");
}

fn debug_expressions(parser: &mut Parser<'_>, op: &mut Draft<'_>) {
    if let Some(only) = take_former(parser, op, "dbg_expr") {
        op.set(&mut parser.make, "dbg_exprs", |make| make.array(vec![only]));
    }
}

fn structor_data(parser: &mut Parser<'_>, op: &mut Draft<'_>) {
    if op.attr("data").is_none() {
        let count = op
            .attr("priorities")
            .and_then(Attr::as_array)
            .map_or(0, <[_]>::len);
        let null = parser.make.dialect_attr("llvm.zero", []);
        op.set(&mut parser.make, "data", |make| {
            make.array(vec![null; count])
        });
        parser.evidence.has_older_form = true;
    }
}

/// From `[1, 2]` to `array<i64: 1, 2>`.
fn make_dense(parser: &mut Parser<'_>, op: &mut Draft<'_>, name: &str) {
    let items = op.attr(name).and_then(Attr::as_array);
    if let Some(values) =
        items.and_then(|items| items.iter().map(Attr::as_i64).collect::<Option<Vec<_>>>())
    {
        take_former(parser, op, name);
        op.set(&mut parser.make, name, |make| make.dense_array(64, &values));
    }
}
