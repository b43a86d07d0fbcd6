//! JAX's `mosaic_gpu` dialect, after `mosaic_gpu.td` in jaxlib.

use super::checks::{
    group, integers, one_shape, region_takes, region_yields, same_types, type_in_group, types_of,
};
use super::shaped::same_element;
use crate::module::Op;
use crate::schema::{Enum, Verdict, ensure};
use crate::syntax::Word::{self, Class, Text};
use crate::syntax::{Dialect, GENERIC, Row, row};
use crate::uniqued::{Attr, Type, TypeKind};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "mosaic_gpu",
    rows: &[HOPPER, BLACKWELL],
    words: WORDS,
};

const REDUCTION: Enum = Enum::integer(32, "add min max inc dec and or xor umin umax smin smax");

#[rustfmt::skip]
const WORDS: &[Word] = &[
    Class("barrier", "memref of one barrier", |ty| {
        let holds_barriers = ty.element().is_some_and(|ty| ty.is_dialect("mosaic_gpu.barrier"));
        is_static_memref(ty) && shape(ty).is_empty() && holds_barriers
    }),
    Class("ref", "memref of a static shape", is_static_memref),
    Class("array", "vector of a fixed size", |ty| {
        matches!(ty.kind(), TypeKind::Vector { scalable, .. } if !scalable.contains(&true))
    }),
    Word::Enum("dimension", &Enum::integer(32, "x y z")),
    Word::Enum("reduction", &REDUCTION),
    Word::Enum("atomic", &Enum::integer(32, "add min max and or xor")),
    Word::Enum("cumulative", &Enum::integer(32, "add mul maxsi maxui maximumf minsi minui minimumf logaddexp")),
    Word::Enum("fill", &Enum::integer(32, "undefined promise_in_bounds zeros")),
    Text("barrier_operand", "barrier ( %barrier : !barrier )"),
];

#[rustfmt::skip]
const HOPPER: &[Row] = &[
    row("mosaic_gpu.slice_smem", "{offset: i32, alias_id?: i64} -> (res: ref)", GENERIC),
    row("mosaic_gpu.alloca_scope", "-> (res*) &body:1 ends(mosaic_gpu.alloca_scope.return)", GENERIC)
        .verify(&[takes_operands, |op| region_yields(op.region(0), "mosaic_gpu.alloca_scope.return", &types_of(op.results()))]),
    row("mosaic_gpu.alloca_scope.return", "(values*) terminator in(mosaic_gpu.alloca_scope)", GENERIC),
    row("mosaic_gpu.alloc_smem", "{alignment?: i64} -> (res: ref) in(mosaic_gpu.alloca_scope)", GENERIC),
    row("mosaic_gpu.run_scoped", "{buffer_attrs: [any]} -> (res*) &body:1 ends(mosaic_gpu.return)", GENERIC)
        .verify(&[|op| region_yields(op.region(0), "mosaic_gpu.return", &types_of(op.results()))]),
    row("mosaic_gpu.with_transforms", "(source: ranked_memref) {transforms: [any]} -> (res = source)", GENERIC),
    row("mosaic_gpu.reinterpret_cast", "(source: ref) -> (res: ref)", GENERIC).verify(&[reinterpret_cast]),
    row("mosaic_gpu.get_cluster_ref", "(source: ref, x?: i32, y?: i32, z?: i32) -> (res: ref)", GENERIC)
        .verify(&[|op| alike(op.operand(0).ty(), op.result(0).ty())]),

    row("mosaic_gpu.initialize_barrier",
        "(base: ptr) {arrival_count: i64, num_barriers: i32, orders_tensor_core: i1 = false}", GENERIC)
        .verify(&[|op| positive(op, "arrival_count"), |op| positive(op, "num_barriers")]),
    row("mosaic_gpu.arrive", "(barrier: barrier, predicate?: i1) {orders_tensor_core: i1 = false}", GENERIC),
    row("mosaic_gpu.arrive_expect_tx", "(barrier: barrier, bytes: i32)", "@barrier_operand %bytes @attrs"),
    row("mosaic_gpu.wait", "(barrier: barrier, parity: i1)", "@barrier_operand parity ( %parity : !parity ) @attrs"),

    row("mosaic_gpu.async_load",
        "(source: ref, target: ref, barrier?: barrier, indices*: i32 | vector1d, predicate?: i1, peer?: i32)
         {slice_lengths: array<i64>, collective: [dimension], oob_fill_mode: fill := zeros, leader_tracked?: any}", GENERIC)
        .verify(&[|op| copied(op, "source", "target")]),
    row("mosaic_gpu.async_store",
        "(source: ref, target: ref, indices*: i32 | vector1d, predicate?: i1, peer?: i32)
         {slice_lengths: array<i64>, commit_group: i1 = true, reduction_op?: reduction, is_global_broadcast: i1 = false}", GENERIC)
        .verify(&[|op| copied(op, "target", "source"), reduction]),
    row("mosaic_gpu.async_prefetch",
        "(source: ref, indices*: i32 | vector1d, predicate?: i1) {slice_lengths: array<i64>, collective: [dimension]}", GENERIC)
        .verify(&[|op| window(op, "source")]),

    row("mosaic_gpu.vector_load", "(source: ref) {optimized?: i1} -> (res: array)", GENERIC)
        .verify(&[|op| alike(op.operand(0).ty(), op.result(0).ty())]),
    row("mosaic_gpu.vector_store",
        "(value: array, target: ref) {optimized?: i1, atomic_type?: atomic, multimem: i1 = false}", GENERIC)
        .verify(&[stored]),
    row("mosaic_gpu.async_store_smem",
        "(value: array, target: ref, barrier: barrier, block: i32) {cluster_dim: dimension, atomic_type?: atomic, optimized?: i1}",
        GENERIC).verify(&[stored]),
    row("mosaic_gpu.multimem_load_reduce", "(source: ref) {reduction_type: i32} -> (res: array)", GENERIC),

    row("mosaic_gpu.layout_cast", "(value: array) {new_layout: any, strict: i1 = false} -> (res = value)", "x ( %value : !value ) @attrs"),
    row("mosaic_gpu.broadcast_in_dim",
        "(value: array) {broadcast_dimensions: array<i64>} -> (res: array)", "( %value : !value ) @attrs -> !res")
        .verify(&[broadcast]),
    row("mosaic_gpu.broadcasted_iota", "{dimension: i32} -> (res: array)", GENERIC).verify(&[|op| axis(op).map(drop)]),
    row("mosaic_gpu.vector_concat", "(parts*: array) {dimension: i32} -> (res: array)", "( %parts : !parts ) @attrs -> !res")
        .verify(&[concatenation]),
    row("mosaic_gpu.mulf", "(lhs: array<float>, rhs: array<float>) -> (res: array<float>)", GENERIC).verify(&[one_shape]),
    row("mosaic_gpu.cumulative_reduction",
        "(source: array) {kind: cumulative, dimension: i64, reverse: i1 = false} -> (res = source)", GENERIC)
        .verify(&[|op| axis(op).map(drop)]),
    row("mosaic_gpu.wgmma", "(sums: array, a: ref | array, b: ref) -> (res = sums)",
        "accumulator ( %sums : !sums ) a ( %a : !a ) b ( %b : !b ) @attrs -> !res").verify(&[product]),
    row("mosaic_gpu.mma", "(sums: array, a: array, b: array) -> (res = sums)",
        "accumulator ( %sums : !sums ) a ( %a : !a ) b ( %b : !b ) @attrs -> !res").verify(&[product]),

    row("mosaic_gpu.optimization_barrier", "(values*) -> (res*)", GENERIC)
        .verify(&[|op| same_types("its results", &types_of(op.results()), &types_of(op.operands()))]),
    row("mosaic_gpu.assume_multiple",
        "(value: index | any_int) {multiple: i32} -> (res = value)", "%value , #multiple @attrs : !res")
        .verify(&[|op| positive(op, "multiple")]),
    row("mosaic_gpu.custom_primitive",
        "(values*) {in_layouts: [any], in_transforms: [any], out_layouts: [any]} -> (res*) &body:1 isolated ends(mosaic_gpu.return)",
        GENERIC)
        .verify(&[takes_operands, |op| region_yields(op.region(0), "mosaic_gpu.return", &types_of(op.results()))]),
    row("mosaic_gpu.return", "(values*) terminator in(mosaic_gpu.custom_primitive, mosaic_gpu.run_scoped)", "@attrs @typed(values)"),
    row("mosaic_gpu.warp_map", "(values*) &body:1 isolated no_terminator", GENERIC).verify(&[takes_operands]),
    row("mosaic_gpu.debug_print", "(value: array) {format: string}", GENERIC),
    row("mosaic_gpu.print_layout", "(value: memref | vector) {format: string}", GENERIC),
];

#[rustfmt::skip]
const BLACKWELL: &[Row] = &[
    row("mosaic_gpu.try_cluster_cancel", "(response: memref, barrier: barrier, predicate?: i1)", GENERIC),
    row("mosaic_gpu.query_cluster_cancel", "(response: memref) -> (x: i32, y: i32, z: i32, success: i1)", GENERIC),
    row("mosaic_gpu.tmem_alloc", "(address: memref) {collective: i1 = false, packing: i32 = 1} -> (res: memref)",
        "smem_ptr ( %address : !address ) (? < (? collective = #collective )? (? , )? (? packing = #packing )? > )? @attrs -> !res"),
    row("mosaic_gpu.tmem_dealloc", "(source: memref)", "tmem_ref ( %source : !source ) @attrs"),
    row("mosaic_gpu.tmem_relinquish_alloc_permit", "{collective: i1 = false}", GENERIC),
    row("mosaic_gpu.tmem_layout_cast", "(source: memref) {new_layout: any} -> (res = source)", GENERIC),
    row("mosaic_gpu.slice_tmem", "(source: memref) {offset: i32, alias_id?: i64} -> (res: memref)", GENERIC),
    row("mosaic_gpu.async_load_tmem", "(source: memref) {reduce?: i32} -> (res*: vector)", GENERIC),
    row("mosaic_gpu.async_store_tmem", "(value: vector, target: memref)", GENERIC),
    row("mosaic_gpu.async_store_smem_to_tmem mosaic_gpu.async_store_sparse_metadata_smem_to_tmem
         mosaic_gpu.async_store_scales_smem_to_tmem", "(source: memref, target: memref) {collective: i1 = false}", GENERIC),
    row("mosaic_gpu.tcgen05_mma",
        "(sums: memref, a: memref, b: memref, accumulate: i1, a_scale?: memref, b_scale?: memref, metadata?: memref)
         {collective: i1 = false}", GENERIC),
    row("mosaic_gpu.tcgen05_commit_arrive", "(barrier: barrier, predicate?: i1) {collective: i1 = false, commit_a_read_only: i1 = false}", GENERIC),
];

fn is_static_memref(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::MemRef { .. }) && ty.static_shape().is_some()
}

fn shape(ty: &Type) -> Vec<u64> {
    ty.static_shape().unwrap_or_default()
}

fn alike(one: &Type, other: &Type) -> Verdict {
    ensure!(
        shape(one) == shape(other),
        "needs {one} and {other} to have the same shape"
    );
    same_element(one, other)
}

fn stored(op: Op<'_>) -> Verdict {
    alike(op.operand(0).ty(), op.operand(1).ty())
}

fn positive(op: Op<'_>, name: &str) -> Verdict {
    ensure!(
        op.attr(name).and_then(Attr::as_i64) > Some(0),
        "needs a positive '{name}'"
    );
    Ok(())
}

fn takes_operands(op: Op<'_>) -> Verdict {
    region_takes(op.region(0), &types_of(op.operands()))
}

fn reinterpret_cast(op: Op<'_>) -> Verdict {
    let from = op.operand(0).ty();
    let to = op.result(0).ty();
    let count = |ty| shape(ty).into_iter().fold(1, u64::saturating_mul);
    ensure!(
        count(from) == count(to),
        "needs {from} and {to} to have as many elements"
    );
    same_element(from, to)
}

/// The op's indices and slice lengths fit the operand of the group `global`.
fn window(op: Op<'_>, global: &str) -> Verdict {
    let rank = type_in_group(op, global).map_or(0, |ty| shape(ty).len());
    let lengths = integers(op, "slice_lengths");
    ensure!(
        lengths.len() == rank && group(op, "indices").len() == rank,
        "needs an index and a slice length for each of the {rank} dimensions in global memory"
    );
    ensure!(
        lengths.iter().all(|&length| length >= -1),
        "needs slice lengths of at least -1"
    );
    Ok(())
}

/// The arguments name the groups of the operands in global and in shared memory.
fn copied(op: Op<'_>, global: &str, shared: &str) -> Verdict {
    window(op, global)?;
    let [global, shared] = [global, shared].map(|name| op.operand(group(op, name).start).ty());
    let lengths = integers(op, "slice_lengths").iter();
    // Each block of a pair may get only its half of the window.
    let tracking = op.attr("leader_tracked");
    let halved_axis = tracking.and_then(|tracking| tracking.get("axis")?.as_u64());
    let kept: Vec<_> = (0..)
        .zip(lengths)
        .map(|(axis, &length)| {
            if halved_axis == Some(axis) {
                length / 2
            } else {
                length
            }
        })
        .filter_map(|length| u64::try_from(length).ok())
        .collect();
    ensure!(
        kept == shape(shared),
        "needs the slice lengths other than -1 to be the shape of {shared}"
    );
    same_element(global, shared)
}

/// Integers have no sign, so theirs is in the name of a minimum or maximum.
fn reduction(op: Op<'_>) -> Verdict {
    let name = op
        .attr("reduction_op")
        .and_then(Attr::as_i64)
        .and_then(|value| REDUCTION.case_of_value(value));
    let Some((name, element)) = name.zip(op.operand(0).ty().element()) else {
        return Ok(());
    };
    let allowed: &[&str] = match name {
        "add" => &["f16", "bf16", "f32", "i32", "i64"],
        "min" | "max" => &["f16", "bf16"],
        "inc" | "dec" => &["i32"],
        _ => &["i32", "i64"],
    };
    ensure!(
        allowed.contains(&&*element.to_string()),
        "has the reduction '{name}' only for {}, not {element}",
        allowed.join(", ")
    );
    Ok(())
}

fn broadcast(op: Op<'_>) -> Verdict {
    let from = shape(op.operand(0).ty());
    let to = shape(op.result(0).ty());
    let axes = integers(op, "broadcast_dimensions");
    ensure!(
        axes.len() == from.len() && axes.is_sorted_by(|a, b| a < b),
        "needs an ascending dimension for each of its operand's"
    );
    let fits = |(&source_extent, &axis): (&u64, &i64)| {
        to.get(axis as usize)
            .is_some_and(|&extent| source_extent == 1 || source_extent == extent)
    };
    ensure!(
        from.iter().zip(axes).all(fits),
        "needs each extent of its operand to be 1 or that of the result"
    );
    same_element(op.operand(0).ty(), op.result(0).ty())
}

fn axis(op: Op<'_>) -> Result<usize, String> {
    let axis = op
        .attr("dimension")
        .and_then(Attr::as_u64)
        .unwrap_or(u64::MAX) as usize;
    ensure!(
        axis < shape(op.result(0).ty()).len(),
        "needs a 'dimension' below the rank of its result"
    );
    Ok(axis)
}

fn concatenation(op: Op<'_>) -> Verdict {
    let axis = axis(op)?;
    let whole = shape(op.result(0).ty());
    let mut total = 0_u64;
    for part in op.operands() {
        let extents = shape(part.ty());
        let fits = extents.len() == whole.len()
            && (0..extents.len()).all(|other| other == axis || extents[other] == whole[other]);
        ensure!(
            fits,
            "needs its operands to differ from its result only in dimension {axis}"
        );
        same_element(part.ty(), op.result(0).ty())?;
        total = total.saturating_add(extents[axis]);
    }
    ensure!(
        total == whole[axis],
        "needs the extents of its operands to add up to {}",
        whole[axis]
    );
    Ok(())
}

fn product(op: Op<'_>) -> Verdict {
    let [sums, a, b] = [0, 1, 2].map(|index| shape(op.operand(index).ty()));
    let (&[m, n], &[rows, k], &[depth, columns]) = (&sums[..], &a[..], &b[..]) else {
        return Err("needs operands of rank 2".into());
    };
    ensure!(
        (m, n, k) == (rows, columns, depth),
        "cannot add the product of {rows}x{k} and {depth}x{columns} to {m}x{n}"
    );
    let [sums, a, b] = [0, 1, 2].map(|index| {
        op.operand(index)
            .ty()
            .element()
            .map(Type::to_string)
            .unwrap_or_default()
    });
    let allowed: &[&str] = match &*a {
        "f16" | "f8E4M3FN" | "f8E5M2" => &["f16", "f32"],
        "bf16" | "f32" | "tf32" => &["f32"],
        "f64" => &["f64"],
        "i1" | "i4" | "i8" => &["i32"],
        _ => &[],
    };
    let is_pair = a == b
        || [&a, &b]
            .iter()
            .all(|name| ["f8E4M3FN", "f8E5M2"].contains(&name.as_str()));
    ensure!(
        is_pair && allowed.contains(&&*sums),
        "cannot add products of {a} and {b} in {sums}"
    );
    Ok(())
}
