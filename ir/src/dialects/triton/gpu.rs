//! The rows of `ttg`, of `ttng` through Hopper, of `nvg`, which exists only on the way to LLVM, and
//! of `gluon`.

use super::verify::{self as is, same_lanes, same_tile};
use crate::syntax::{GENERIC, Row, row};

#[rustfmt::skip]
pub(super) const TTG: &[Row] = &[
    row("ttg.convert_layout", "(src: tile) {force_warp_shuffle: unit} -> (result: tile)", "@cast").verify(&[same_tile]),
    row("ttg.fp4_to_fp", "(src: tile<i8>) {axis: i32} -> (result: tile<float>)", "@cast").verify(&[is::unpacks]),
    row("ttg.global_scratch_alloc",
        "{nbytes: i32, alignment: i32, third_party_allocation: unit, shared_cluster_state: unit} -> (result: pointer)",
        "@attrs : !result"),
    row("ttg.inline_asm", "(args*: data | memdesc) {asm_string: string, constraints: string, pure: i1} -> (result*: data)",
        "#asm_string @attrs %args : @signature"),
    row("ttg.warp_id", "{omitUniformHint: unit} -> (result: i32)", "@attrs"),
    row("ttg.barrier", "{addrSpace: spaces}", "#addrSpace @attrs"),
    row("ttg.local_alloc", "(src?: tile) {alignment?: i32} -> (result: memdesc)", "%src @attrs : @signature")
        .verify(&[same_tile]),
    row("ttg.local_dealloc", "(src: memdesc)", "%src @attrs : !src"),
    row("ttg.local_load", "(src: memdesc, after?: token) -> (result: tile)",
        "%src (? token %after )? @attrs : !src -> !result").verify(&[same_tile]),
    row("ttg.local_store", "(src: tile, dst: memdesc)", "%src , %dst @attrs : !src -> !dst").verify(&[same_tile]),
    row("ttg.local_gather", "(src: memdesc, indices: tile<int>, after?: token) {axis: i32} -> (result: tile)",
        "%src [ %indices ] (? token %after )? @attrs : !src , !indices -> !result").verify(&[same_lanes, is::gather]),
    row("ttg.local_scatter", "(dst: memdesc, values: tile, indices: tile<int>, after?: token) {axis: i32}",
        "%dst [ %indices ] , %values (? token %after )? @attrs : !dst , !indices , !values").verify(&[is::scatter]),
    row("ttg.local_atomic_scatter_rmw",
        "(dst: memdesc, values: tile, indices: tile<int>, mask?: tile<i1>) {atomic_rmw_op: rmw, axis: i32} -> (result = values)",
        "#atomic_rmw_op , %dst [ %indices ] , %values (? , %mask )? @attrs : @signature").verify(&[is::scatter]),
    row("ttg.local_barrier", "", "@attrs"),
    row("ttg.memdesc_index", "(src: memdesc, index: i32) -> (result: memdesc)",
        "%src [ %index ] @attrs : !src -> !result").verify(&[same_lanes, is::slab]),
    row("ttg.memdesc_subslice", "(src: memdesc) {offsets: array<i32>} -> (result: memdesc)",
        "%src #offsets @attrs : !src -> !result").verify(&[same_lanes, is::subslice]),
    row("ttg.memdesc_trans", "(src: memdesc) {order: array<i32>} -> (result: memdesc)", "@cast")
        .verify(&[same_lanes, is::transpose]),
    row("ttg.memdesc_reshape", "(src: memdesc) -> (result: memdesc)", "@cast").verify(&[same_lanes, is::reshape]),
    row("ttg.memdesc_reinterpret", "(src: memdesc) -> (result: memdesc)", "@cast"),
    row("ttg.async_copy_global_to_local",
        "(src: tile<pointer>, dst: memdesc, mask? = mask(src), other? = pointee(src))
         {..caching, isVolatile: i1 = false, contiguity: i32 = 1} -> (done: token)",
        "%src , %dst (? mask %mask )? (? other %other )? @hints : !src -> @type(dst,ttg.memdesc)")
        .verify(&[is::copies_in]),
    row("ttg.async_commit_group", "(copies*: token) -> (done: token)", "(? tokens %copies )? @attrs"),
    row("ttg.async_wait", "(groups*: token) {num: i32} -> (done: token)", "%groups @attrs"),
    row("ttg.predicate_stage", "(iv: int | index, ub = iv, step = iv) {maxStage: i32, stage: i32} -> (result: i1)",
        "%iv , %ub , %step maxStage #maxStage stage #stage @attrs : !iv -> !result"),
    row("ttg.mask", "(pred: i1) -> (result*) &region:1", GENERIC).verify(&[is::mask]),
    row("ttg.mask.return", "(values*) terminator in(ttg.mask)", "%values @attrs : !values"),
    row("ttg.warp_specialize",
        "(captures*) {partitionNumWarps: array<i32>, warpGroupStartIds?: array<i32>, requestedRegisters?: array<i32>,
                      actualRegisters?: array<i32>} -> (result*) &default &partitions*",
        "( %captures ) @attributes @partitions : @signature").verify(&[is::specializes]),
    row("ttg.warp_specialize.partitions", "(captures*) &partitions* terminator isolated in(ttg.warp_specialize)", GENERIC),
    row("ttg.warp_yield", "(values*) terminator in(ttg.warp_specialize)", "%values @attrs (? : !values )?"),
    row("ttg.warp_return", "terminator", "@attrs"),
];

#[rustfmt::skip]
pub(super) const TTNG: &[Row] = &[
    row("ttng.fence_async_shared", "{bCluster: i1}", "@attrs"),
    row("ttng.cluster_arrive ttng.cluster_barrier", "{relaxed: i1 = false}", "@attrs"),
    row("ttng.cluster_wait ttng.fence_mbarrier_init_release_cluster", "", "@attrs"),
    row("ttng.packed_arith", "(inputs*: tile) {op_kind: packed_kind} -> (result: tile)", "#op_kind %inputs @attrs : @signature"),
    row("ttng.async_shared_store", "(src: tile, dst: memdesc, barrier: memdesc)",
        "%src , %dst , %barrier @attrs : !src -> !dst , !barrier"),
    row("ttng.warp_group_dot",
        "(a: tile | memdesc, b: memdesc, c: tile<int | float>, useC?: i1) {..product, isAsync: i1 = false} -> (d = c)",
        "%a , %b , %c (? , %useC )? @attrs : !a * @type(b,ttg.memdesc) -> !d").verify(&[is::dot]),
    row("ttng.warp_group_dot_wait", "(inputs*: tile | memdesc) {pendings: i32, warpGroupLocal: unit} -> (outputs* = inputs)",
        "%inputs @attrs : !inputs"),
    row("ttng.init_barrier", "(alloc: memdesc) {count: i32}", "%alloc , #count @attrs : !alloc"),
    row("ttng.inval_barrier", "(alloc: memdesc)", "%alloc @attrs : !alloc"),
    row("ttng.barrier_expect", "(alloc: memdesc, pred: i1) {size: i32}", "%alloc , #size @attrs , %pred : !alloc"),
    row("ttng.wait_barrier", "(alloc: memdesc, phase: i32, pred?: i1, deps*: memdesc)",
        "%alloc , %phase (? , %pred )? (? deps %deps )? @attrs : !alloc (? , !deps )?"),
    row("ttng.arrive_barrier", "(alloc: memdesc, pred?: i1) {count: i32}",
        "%alloc , #count (? , %pred )? @attrs : !alloc"),
    row("ttng.async_copy_mbarrier_arrive", "(barrier: memdesc) {noIncrement: unit}", "%barrier @attrs : !barrier"),
    row("ttng.async_tma_copy_global_to_local",
        "(desc: descriptor, coord*: i32, offsets*: i16, barrier: memdesc, dst: memdesc, pred: i1)
         {..caching, isVolatile: i1 = false, multicast: unit}",
        "%desc [ %coord ] (? offsets = [ %offsets ] )? %dst , %barrier , %pred @hints : !desc , !barrier -> !dst")
        .verify(&[is::indexes_load, is::moves_block]),
    row("ttng.async_tma_copy_local_to_global", "(desc: descriptor, coord*: i32, src: memdesc) {cachePolicy?: any}",
        "%desc [ %coord ] %src @attrs : !desc , !src").verify(&[|op| is::indexes(op, 1, 2), is::moves_block]),
    row("ttng.async_tma_reduce", "(desc: descriptor, coord*: i32, src: memdesc) {kind: reduce_kind}",
        "#kind , %desc [ %coord ] %src @attrs : !desc , !src").verify(&[|op| is::indexes(op, 1, 2), is::moves_block]),
    row("ttng.async_tma_store_wait", "{pendings: i32, read_only: unit}", "@attrs"),
    row("ttng.reinterpret_tensor_descriptor", "(raw: pointer) -> (result: descriptor)",
        "%raw @attrs : !raw to !result"),
    row("ttng.tensormap_create",
        "(desc: pointer, address: pointer, box_dim*: i32, global_dim*: i32, global_stride*: i64, element_stride*: i32)
         {elem_type: i32, interleave_layout: i32, swizzle_mode: i32, fill_mode: i32}",
        "%desc , %address , [ %box_dim ] , [ %global_dim ] , [ %global_stride ] , [ %element_stride ] @attrs
         : @signature").verify(&[is::tensor_map]),
    row("ttng.tensormap_fenceproxy_acquire", "(desc: pointer)", "%desc @attrs : !desc"),
];

#[rustfmt::skip]
pub(super) const NVG: &[Row] = &[
    row("nvg.cluster_id nvg.warp_id", "-> (result: i32)", "@attrs"),
    row("nvg.wgmma",
        "(opA, opB: i64, useC: i1, opC?)
         {m: i32, n: i32, k: i32, eltTypeA: entry, eltTypeB: entry, eltTypeC: entry, layoutA: major, layoutB: major}
         -> (res)",
        "%opA , %opB , %useC (? , %opC )? @attrs : @signature"),
    row("nvg.wgmma_wait_group", "(input) {pendings: i32} -> (output = input)", "%input @attrs : !input"),
    row("nvg.ld_acquire", "(addr: ptr, mask?: i1) {sem: semantic, scope: sync_scope} -> (result: int | float)",
        "#sem , #scope , %addr (? , %mask )? @attrs : ( !addr ) -> !result"),
];

#[rustfmt::skip]
pub(super) const GLUON: &[Row] = &[
    row("gluon.set_auto_layout", "(src: tile) -> (result: tile)", "@cast").verify(&[same_tile]),
];
