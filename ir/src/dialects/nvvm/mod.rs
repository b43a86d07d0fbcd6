//! The `nvvm` dialect.

mod blackwell;
mod ops;
pub(super) mod syntax;

use crate::schema::Enum;
use crate::syntax::Dialect;
use crate::syntax::Word::{self, Class, Hook, Text};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "nvvm",
    rows: &[
        ops::THREADS,
        ops::BARRIERS,
        ops::COPIES,
        ops::NUMBERS,
        ops::MATRICES,
        blackwell::ROWS,
    ],
    words: WORDS,
};

pub(super) const ROUNDING: Enum = Enum::attribute("nvvm.fp_rnd_mode", "none rn rm rp rz rna rs");
pub(super) const SATURATION: Enum = Enum::attribute("nvvm.sat_mode", "none satfinite sat");

#[rustfmt::skip]
const WORDS: &[Word] = &[
    Class("record", "LLVM struct", |ty| ty.fields().is_some()),
    Text("shared", "!llvm.ptr<3>"),
    Word::Enum("reduction", &Enum::attribute("nvvm.reduction", "popc and or")),
    Word::Enum("shuffle", &Enum::attribute("nvvm.shfl_kind", "bfly up down idx")),
    Word::Enum("vote", &Enum::attribute("nvvm.vote_sync_kind", "any all ballot uni")),
    Word::Enum("match", &Enum::attribute("nvvm.match_sync_kind", "any all")),
    Word::Enum("redux", &Enum::attribute("nvvm.redux_kind", "add=1 and max min or umax umin xor fmin fmax")),
    Word::Enum("scope", &Enum::attribute("nvvm.mem_scope", "cta cluster gpu sys")),
    Word::Enum("order", &Enum::attribute("nvvm.mem_order", "weak relaxed acquire release acq_rel sc mmio volatile")),
    Word::Enum("proxy", &Enum::attribute("nvvm.proxy_kind", "alias async async.global async.shared tensormap generic")),
    Word::Enum("space", &Enum::attribute("nvvm.shared_space", "cta cluster")),
    Word::Enum("cache", &Enum::attribute("nvvm.load_cache_modifier", "ca cg cs lu cv")),
    Word::Enum("cache_level", &Enum::attribute("nvvm.prefetch_cache_level", "L1 L2")),
    Word::Enum("eviction", &Enum::attribute("nvvm.cache_eviction_priority",
        "evict_normal evict_first evict_last evict_unchanged no_allocate")),
    Word::Enum("load_mode", &Enum::attribute("nvvm.tma_load_mode", "tile im2col im2col_w im2col_w_128 tile_gather4")),
    Word::Enum("store_mode", &Enum::attribute("nvvm.tma_store_mode", "tile im2col tile_scatter4 im2col_w")),
    Word::Enum("tma_reduction", &Enum::attribute("nvvm.tma_redux_kind", "add min max inc dec and or xor")),
    Word::Enum("cta_group", &Enum::attribute("nvvm.cta_group", "cta_1 cta_2")),
    Word::Enum("action", &Enum::attribute("nvvm.action", "increase decrease")),
    Word::Enum("dependency", &Enum::attribute("nvvm.grid_dep_action", "wait launch_dependents")),
    Word::Enum("query", &Enum::attribute("nvvm.cluster_launch_control_query_type",
        "is_canceled get_first_cta_id_x get_first_cta_id_y get_first_cta_id_z")),
    Word::Enum("rounding", &ROUNDING),
    Word::Enum("saturation", &SATURATION),
    Word::Enum("permutation", &Enum::attribute("nvvm.permute_mode", "default f4e b4e rc8 ecl ecr rc16")),
    Word::Enum("signedness", &Enum::attribute("nvvm.dot_accumulate_type", "unsigned signed")),
    Word::Enum("layout", &Enum::attribute("nvvm.mma_layout", "row col")),
    Word::Enum("fragment", &Enum::attribute("nvvm.mma_frag", "a b c")),
    Word::Enum("overflow", &Enum::attribute("nvvm.mma_int_overflow", "wrapped satfinite")),
    Word::Enum("bit_operation", &Enum::attribute("nvvm.mma_b1op", "none xor_popc and_popc")),
    Word::Enum("mma_type", &Enum::attribute("nvvm.mma_type",
        "f16 f32 tf32 u8 s8 s32 b1 u4 s4 bf16 f64 e4m3 e5m2 e3m2 e2m3 e2m1")),
    Word::Enum("matrix_element", &Enum::attribute("nvvm.ld_st_matrix_elt_type", "b16 b8 b8x16.b6x16_p32 b8x16.b4x16_p64 s8.s4")),
    Word::Enum("wgmma_type", &Enum::attribute("nvvm.wgmma_type", "f16 tf32 u8 s8 b1 bf16 e4m3 e5m2 f32 s32")),
    Word::Enum("scale_in", &Enum::attribute("nvvm.wgmma_scale_in", "one neg")),
    Word::Enum("scale_out", &Enum::attribute("nvvm.wgmma_scale_out", "zero one")),
    Word::Enum("transfer_shape", &Enum::attribute("nvvm.tcgen05_ldst_shape",
        "shape_16x64b shape_16x128b shape_16x256b shape_32x32b shape_16x32bx2")),
    Word::Enum("copy_shape", &Enum::attribute("nvvm.tcgen05_cp_shape",
        "shape_128x256b shape_4x256b shape_128x128b shape_64x128b shape_32x128b")),
    Word::Enum("copy_multicast", &Enum::attribute("nvvm.tcgen05_cp_multicast", "none warpx2_02_13 warpx2_01_23 warpx4")),
    Word::Enum("copy_format", &Enum::attribute("nvvm.tcgen05_cp_src_fmt", "b6x16_p32 b4x16_p64")),
    Word::Enum("tensor_kind", &Enum::attribute("nvvm.tcgen05_mma_kind", "f16 tf32 f8f6f4 i8 mxf8f6f4 mxf4 mxf4nvf4 ti16")),
    Word::Enum("collector", &Enum::attribute("nvvm.tcgen05_mma_collectorop", "discard lastuse fill use")),
    Word::Enum("collector_buffer", &Enum::attribute("nvvm.tcgen05_mma_collectorb", "b0 b1 b2 b3")),
    Word::Enum("scale_block", &Enum::attribute("nvvm.tcgen05_mma_block_scale", "default block16 block32")),
    Text("synchronizing", "scope: scope = cta, relaxed: i1 = false"),
    Text("converting", "rnd: rounding = none, sat: saturation = none, relu: i1 = false, ~pzo: i1 = false"),
    Text("flushing", "ftz: i1 = false"),
    Text("matrices", "layout: layout, shape: #nvvm.ld_st_matrix_shape := <m = 8, n = 8>, eltType/element_type: matrix_element := b16"),
    Text("mnk", "m: i32, n: i32, k: i32"),
    Text("multiplicands",
        "shape: #nvvm.shape, intOverflowBehavior/int_overflow?: overflow, multiplicandAPtxType?: mma_type, multiplicandBPtxType?: mma_type"),
    Text("predicate", "(? , predicate = %predicate )?"),
    Text("hint", "(? l2_cache_hint = %hint )?"),
    Text("multicast", "(? multicast_mask = %mask )?"),
    Text("im2col", "(? im2col [ %offsets ] )?"),
    Text("proxies", "(? from_proxy = #fromProxy )? (? to_proxy = #toProxy )? @attrs"),
    Text("fragments", "A [ %a ] B [ %b ] C [ %c ]"),
    Text("tensor", "!llvm.ptr<6>"),
    Text("group", "group: cta_group = cta_1"),
    Text("tensor_mma", "kind: tensor_kind, ctaGroup/cta_group: cta_group"),
    Text("collectors", "collectorOp/collector_a: collector = discard, collectorOpB/collector_b: collector = discard"),
    Text("block_scale", "blockScale/block_scale: scale_block = default"),
    Text("weight_stationary",
        "kind: tensor_kind, collectorBBuffer/collector_b_buffer: collector_buffer = b0, collectorOp/collector_b: collector = discard"),
    Text("factors", "%d , %a , %b , %instruction , %adds"),
    Text("clauses", "(? , )? @attrs"),
    Text("scales", "scaleA [ %sa , %ba , %ta ] scaleB [ %sb , %bb , %tb ] @attrs : @fragment_types -> !res"),
    Hook("fragment_types", syntax::fragment_types),
    Hook("pointer", syntax::pointer_type),
];
