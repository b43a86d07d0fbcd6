//! The `gpu` dialect.

pub(super) mod syntax;
mod verify;

use crate::schema::Enum;
use crate::syntax::Word::{self, Class, Derived, Hook, Text};
use crate::syntax::{Dialect, Row, row};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "gpu",
    rows: &[KERNELS, DEVICE, HOST, SPARSE],
    words: WORDS,
};

#[rustfmt::skip]
const WORDS: &[Word] = &[
    Class("matrix", "MMA matrix", |ty| ty.is_dialect("gpu.mma_matrix")),
    Derived("entry", syntax::entry_type),
    Text("token", "!gpu.async.token"),
    Text("dense", "!gpu.sparse.dntensor_handle"),
    Text("sparse", "!gpu.sparse.spmat_handle"),
    Text("product", "!gpu.sparse.spgemmop_handle"),
    Text("numbers", "any_int | float | vector1d"),
    Word::Enum("dimension", &Enum::attribute("gpu.dim", "x y z")),
    Word::Enum("reduction", &Enum::attribute("gpu.all_reduce_op",
        "add mul minui minsi minnumf maxui maxsi maxnumf and or xor minimumf maximumf minimumnumf maximumnumf")),
    Word::Enum("shuffle", &Enum::attribute("gpu.shuffle_mode", "xor down up idx")),
    Word::Enum("broadcast", &Enum::attribute("gpu.broadcast", "first_active_lane specific_lane")),
    Word::Enum("barrier_scope", &Enum::attribute("gpu.barrier_scope", "workgroup subgroup cluster")),
    Word::Enum("elementwise", &Enum::attribute("gpu.mma_element_wise",
        "addf mulf subf maxf minf divf addi muli subi divs divu negatef negates extf truncf")),
    Word::Enum("prune", &Enum::attribute("gpu.prune_2to4_spmat_flag", "NONE PRUNE_ONLY PRUNE_AND_CHECK")),
    Word::Enum("stage", &Enum::attribute("gpu.spgemm_work_estimation_or_compute_kind", "WORK_ESTIMATION COMPUTE")),
    Word::Enum("mode", &Enum::attribute("gpu.mat_transpose_mode", "NON_TRANSPOSE TRANSPOSE CONJUGATE_TRANSPOSE")),
    Text("one_mode", "modeA: mode = NON_TRANSPOSE, computeType: type"),
    Text("two_modes", "modeB: mode = NON_TRANSPOSE, ..one_mode"),
    Text("a", "%a (? { #modeA } )?"),
    Text("b", "%b (? { #modeB } )?"),
    Text("bound", "(? upper_bound #upper_bound )? @attrs"),
    Text("async", "@dependencies(token)"),
    Hook("dependencies", syntax::dependencies),
    Hook("token_last", syntax::token_last),
    Hook("geometry", syntax::geometry),
    Hook("attributions", syntax::attributions),
    Hook("index_sizes", syntax::index_sizes),
    Hook("kernel_arguments", syntax::kernel_arguments),
    Hook("printed", syntax::printed),
];

#[rustfmt::skip]
const KERNELS: &[Row] = &[
    row("gpu.module",
        "{sym_name: name, sym_visibility?: string, targets?: [any], offloadingHandler?: any}
         &body:1 isolated symbol_table no_terminator graph",
        "(? #sym_visibility )? #sym_name (? < #offloadingHandler > )? (? #targets )? @attributes &body"),
    row("gpu.module_end", "terminator in(gpu.module)", "@attrs"),
    row("gpu.binary",
        "{sym_name: name, sym_visibility?: string, offloadingHandler: any = #gpu.select_object, objects: [any]}",
        "(? #sym_visibility )? #sym_name (? < #offloadingHandler > )? @attrs #objects"),
    row("gpu.func",
        "{sym_name: name, function_type: type<function>, gpu.kernel: unit, workgroup_attributions: i64 = 0,
          workgroup_attrib_attrs?: [dictionary], private_attrib_attrs?: [dictionary], known_block_size?: array<i32>,
          known_grid_size?: array<i32>, known_cluster_size?: array<i32>, sym_visibility?: string, ..call_attributes}
         &body isolated",
        "#sym_name @function @attributions kernel=gpu.kernel @attributes &body").verify(&[verify::function]),
    row("gpu.return", "(values*) terminator in(gpu.func)", "@attrs @typed(values)").verify(&[super::func::returns]),
    row("gpu.launch",
        "(after*: token, gx: index, gy: index, gz: index, bx: index, by: index, bz: index, cx?: index, cy?: index,
          cz?: index, shared?: i32)
         {module?: symbol, function?: symbol, kernelModule?: symbol, kernelFunc?: symbol, workgroup_attributions: i64 = 0,
          ~cooperative: unit} -> (token?: token) &body",
        "@async @geometry (? dynamic_shared_memory_size %shared )? (? module ( #module ) )? (? function ( #function ) )?
         cooperative=cooperative @attributions &body @attrs").verify(&[verify::launch]),
    row("gpu.terminator", "terminator in(gpu.launch)", "@attrs"),
    row("gpu.launch_func",
        "(after*: token, gx: int | index, gy = gx, gz = gx, bx = gx, by = gx, bz = gx, cx? = gx, cy? = gx, cz? = gx,
          shared?: i32, arguments*, stream?) {kernel: symbol, ~cooperative: unit} -> (token?: token)",
        "@async (? < %stream : !stream > )? #kernel (? clusters in ( %cx , %cy , %cz ) )? blocks in ( %gx , %gy , %gz )
         threads in ( %bx , %by , %bz ) (? : !gx | @index_sizes )! (? dynamic_shared_memory_size %shared )?
         cooperative=cooperative (? args @kernel_arguments )? @attrs").verify(&[verify::launch_function]),
];

#[rustfmt::skip]
const DEVICE: &[Row] = &[
    row("gpu.thread_id gpu.block_dim gpu.block_id gpu.grid_dim gpu.global_id gpu.cluster_id gpu.cluster_dim
         gpu.cluster_block_id gpu.cluster_dim_blocks",
        "{dimension: dimension, upper_bound?: index} -> (result: index)", "#dimension @bound"),
    row("gpu.lane_id", "{upper_bound?: index} -> (result: index)", "@bound"),
    row("gpu.subgroup_id gpu.subgroup_size gpu.num_subgroups", "{upper_bound?: index} -> (result: index)", "@bound : !result"),
    row("gpu.dynamic_shared_memory", "-> (result: ranked_memref<i8>)", "@attrs : !result"),
    row("gpu.barrier", "(named?) {scope: barrier_scope = workgroup, address_spaces/memfence?: [any]}",
        "(? named ( %named : !named ) )? @attrs"),
    row("gpu.initialize_named_barrier", "(members: i32) -> (result)", "%members @attrs : !members -> !result"),
    row("gpu.ballot", "(predicate: i1) -> (result: int)", "%predicate @attrs : !result"),
    row("gpu.printf", "(values*: any_int | index | float) {format: string}", "#format @attrs @printed"),
    row("gpu.yield", "(values*) terminator", "@attrs @typed(values)"),
    row("gpu.all_reduce",
        "(value: any_int | float) {op?: reduction, uniform: unit} -> (result = value) &body isolated",
        "(? #op )? %value uniform=uniform &body @attrs : @signature").verify(&[verify::reduction]),
    row("gpu.subgroup_reduce",
        "(value: numbers) {op: reduction, uniform: unit, cluster_size?: i32, cluster_stride: i32 = 1} -> (result = value)",
        "#op %value uniform=uniform (? cluster ( size = #cluster_size (? , stride = #cluster_stride )? ) )? @attrs : @signature")
        .verify(&[verify::reduction, verify::clusters]),
    row("gpu.shuffle",
        "(value: numbers, offset: i32, width: i32) {mode: shuffle} -> (result = value, valid: i1)",
        "#mode %value , %offset , %width @attrs : !value"),
    // Before MLIR 22, the offset and width were operands.
    row("gpu.rotate",
        "(value: numbers, amounts*: i32) {offset?: i32, width?: i32} -> (result = value, valid: i1)",
        "%value , (? %amounts | #offset , #width )! @attrs : !value").verify(&[verify::rotate]),
    row("gpu.subgroup_broadcast",
        "(value, lane?: i32) {broadcast_type: broadcast} -> (result = value)",
        "%value , #broadcast_type %lane @attrs : !result").verify(&[verify::broadcast]),
    row("gpu.warp_execute_on_lane_0",
        "(lane: index, arguments*) {warp_size: i64} -> (outputs*) &body:1 ends(gpu.yield)",
        "( %lane ) [ #warp_size ] (? args ( @typed(arguments) ) )? @arrow(outputs) &body @attrs")
        .verify(&[verify::warp_region]),
    row("gpu.subgroup_mma_load_matrix",
        "(source: ranked_memref, indices*: index) {leadDimension: index, transpose: unit} -> (result: matrix)",
        "%source [ %indices ] @attrs : !source -> !result"),
    row("gpu.subgroup_mma_store_matrix",
        "(value: matrix, target: ranked_memref, indices*: index) {leadDimension: index, transpose: unit}",
        "%value , %target [ %indices ] @attrs : !value , !target"),
    row("gpu.subgroup_mma_compute",
        "(a: matrix, b: matrix, c: matrix) {a_transpose: unit, b_transpose: unit} -> (result = c)",
        "%a , %b , %c @attrs : !a , !b -> !result"),
    row("gpu.subgroup_mma_constant_matrix",
        "(value: any_int | float = entry(result)) -> (result: matrix)", "%value @attrs : !result"),
    row("gpu.subgroup_mma_elementwise",
        "(arguments*: matrix) {opType: elementwise} -> (result: matrix)", "#opType %arguments @attrs : @signature"),
    row("gpu.subgroup_mma_extract_thread_local",
        "(matrix: matrix, indices*: index) -> (result = entry(matrix))", "%matrix [ %indices ] @attrs : !matrix -> !result"),
    row("gpu.subgroup_mma_insert_thread_local",
        "(value = entry(matrix), matrix: matrix, indices*: index) -> (result = matrix)",
        "%value , %matrix [ %indices ] @attrs : !value , !matrix -> !result"),
];

#[rustfmt::skip]
const HOST: &[Row] = &[
    row("gpu.wait", "(after*: token) -> (token?: token)", "@async @attrs"),
    row("gpu.alloc",
        "(after*: token, sizes*: index, symbols*: index) {hostShared: unit} -> (memref: ranked_memref, token?: token)",
        "@async host_shared=hostShared ( %sizes ) (? [ %symbols ] )? @attrs : !memref").verify(&[verify::allocation]),
    row("gpu.dealloc", "(after*: token, memref: ranked_memref) -> (token?: token)", "@async %memref @attrs : !memref"),
    row("gpu.memcpy",
        "(after*: token, target: ranked_memref, source: ranked_memref) -> (token?: token)",
        "@async %target , %source : !target , !source @attrs").verify(&[verify::copy]),
    row("gpu.memset",
        "(after*: token, target: ranked_memref, value = element(target)) -> (token?: token)",
        "@async %target , %value : !target , !value @attrs"),
    row("gpu.host_register gpu.host_unregister", "(value: memref)", "%value @attrs : !value"),
    row("gpu.set_default_device", "(device: i32)", "@attrs %device"),
];

#[rustfmt::skip]
const SPARSE: &[Row] = &[
    row("gpu.create_dn_tensor",
        "(after*: token, memref: ranked_memref, sizes*: index) -> (handle: dense, token?: token)",
        "@async %memref , %sizes @attrs : !sizes into !memref"),
    row("gpu.create_coo gpu.create_csr gpu.create_csc",
        "(after*: token, rows: index, columns: index, count: index, major: ranked_memref, minor: ranked_memref,
          values: ranked_memref) -> (handle: sparse, token?: token)",
        "@async %rows , %columns , %count , %major , %minor , %values @attrs : !major , !minor , !values"),
    row("gpu.create_coo_aos",
        "(after*: token, rows: index, columns: index, count: index, pairs: ranked_memref, values: ranked_memref)
         -> (handle: sparse, token?: token)",
        "@async %rows , %columns , %count , %pairs , %values @attrs : !pairs , !values"),
    row("gpu.create_bsr",
        "(after*: token, rows: index, columns: index, count: index, height: index, width: index, major: ranked_memref,
          minor: ranked_memref, values: ranked_memref) -> (handle: sparse, token?: token)",
        "@async %rows , %columns , %count , %height , %width , %major , %minor , %values @attrs : !major , !minor , !values"),
    row("gpu.create_2to4_spmat",
        "(after*: token, rows: index, columns: index, memref: ranked_memref) {pruneFlag: prune := PRUNE_AND_CHECK}
         -> (handle: sparse, token?: token)",
        "@async { #pruneFlag } %rows , %columns , %memref @attrs : !memref"),
    row("gpu.destroy_dn_tensor", "(after*: token, handle: dense) -> (token?: token)", "@async %handle @attrs"),
    row("gpu.destroy_sp_mat", "(after*: token, handle: sparse) -> (token?: token)", "@async %handle @attrs"),
    row("gpu.spmat_get_size",
        "(after*: token, handle: sparse) -> (rows: index, columns: index, count: index, token?: token)",
        "@async %handle @attrs"),
    row("gpu.set_csr_pointers",
        "(after*: token, handle: sparse, major: ranked_memref, minor: ranked_memref, values: ranked_memref) -> (token?: token)",
        "@async %handle , %major , %minor , %values @attrs : !major , !minor , !values"),
    row("gpu.spmv_buffer_size",
        "(after*: token, a: sparse, x: dense, y: dense) {..one_mode} -> (size: index, token?: token)",
        "@async @a , %x , %y @attrs into #computeType"),
    row("gpu.spmv",
        "(after*: token, a: sparse, x: dense, y: dense, buffer: ranked_memref) {..one_mode} -> (token?: token)",
        "@async @a , %x , %y , %buffer @attrs : !buffer into #computeType"),
    row("gpu.spmm_buffer_size",
        "(after*: token, a: sparse, b: dense, c: dense) {..two_modes, resultSegmentSizes: array<i32>}
         -> (outputs*: index | token)",
        "@dependencies(outputs) @a , @b , %c @attrs : !outputs @token_last into #computeType"),
    row("gpu.spmm",
        "(after*: token, a: sparse, b: dense, c: dense, buffers*: ranked_memref) {..two_modes} -> (token?: token)",
        "@async @a , @b , %c , %buffers @attrs : !buffers into #computeType"),
    row("gpu.sddmm_buffer_size",
        "(after*: token, a: dense, b: dense, c: sparse) {..two_modes} -> (size: index, token?: token)",
        "@async @a , @b , %c @attrs into #computeType"),
    row("gpu.sddmm",
        "(after*: token, a: dense, b: dense, c: sparse, buffer: ranked_memref) {..two_modes} -> (token?: token)",
        "@async @a , @b , %c , %buffer @attrs : !buffer into #computeType"),
    row("gpu.spgemm_create_descr", "(after*: token) -> (handle: product, token?: token)", "@async @attrs"),
    row("gpu.spgemm_destroy_descr", "(after*: token, handle: product) -> (token?: token)", "@async %handle @attrs"),
    row("gpu.spgemm_work_estimation_or_compute",
        "(after*: token, handle: product, a: sparse, b: sparse, c: sparse, size: index, buffer: ranked_memref)
         {..two_modes, kind: stage} -> (needed: index, token?: token)",
        "@async { #kind } @a , @b , %c , %handle , %size , %buffer @attrs : #computeType into !buffer"),
    row("gpu.spgemm_copy",
        "(after*: token, handle: product, a: sparse, b: sparse, c: sparse) {..two_modes} -> (token?: token)",
        "@async @a , @b , %c , %handle @attrs : #computeType"),
];
