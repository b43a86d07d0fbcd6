//! The `nvgpu` dialect.

use super::checks::one_shape;
use super::nvvm;
use crate::builder::{Builder, Draft};
use crate::schema::Enum;
use crate::syntax::Word::{self, Class, Text};
use crate::syntax::{Dialect, Row, row};
use crate::uniqued::{Attr, Interner};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "nvgpu",
    rows: &[ROWS],
    words: WORDS,
};

#[rustfmt::skip]
const WORDS: &[Word] = &[
    Class("barriers", "group of mbarriers", |ty| ty.is_dialect("nvgpu.mbarrier.group")),
    Class("map", "tensor map", |ty| ty.is_dialect("nvgpu.tensormap.descriptor")),
    Class("descriptor", "matrix descriptor", |ty| ty.is_dialect("nvgpu.warpgroup.descriptor")),
    Class("accumulator", "accumulator", |ty| ty.is_dialect("nvgpu.warpgroup.accumulator")),
    Text("token", "!nvgpu.device.async.token"),
    Text("state", "!nvgpu.mbarrier.token"),
    Word::Enum("rounding", &Enum::attribute("nvgpu.rcp_rounding_mode", "approx rn rz rm rp")),
    Word::Enum("float_rounding", &nvvm::ROUNDING),
    Word::Enum("saturation", &nvvm::SATURATION),
    Text("barrier", "%barriers [ %index ]"),
    Text("barriers_type", "@type(barriers,nvgpu.mbarrier.group)"),
    Text("map_type", "@type(map,nvgpu.tensormap.descriptor)"),
    Text("predicate", "(? , predicate = %predicate )?"),
];

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("nvgpu.device_async_copy",
        "(target: ranked_memref, to*: index, source: ranked_memref, from*: index, read?: index)
         {dstElements: index, bypassL1: unit} -> (token: token)",
        "%source [ %from ] , %target [ %to ] , #dstElements (? , %read )? @attrs : !source to !target"),
    row("nvgpu.device_async_create_group", "(tokens*: token) -> (token: token)", "%tokens @attrs"),
    row("nvgpu.device_async_wait", "(token: token) {numGroups?: i32}", "%token @attrs"),
    row("nvgpu.ldmatrix",
        "(source: ranked_memref, indices*: index) {transpose: i1, numTiles: i32} -> (res: vector)",
        "%source [ %indices ] @attrs : !source -> !res"),
    row("nvgpu.mma.sync",
        "(a: vector, b: vector, c: vector) {mmaShape: [i64], tf32Enabled: unit} -> (res = c)",
        "( %a , %b , %c ) @attrs : @signature"),
    row("nvgpu.mma.sp.sync",
        "(a: vector, b: vector, c: vector, metadata: 'vector<2xi16>)
         {mmaShape: [i64], sparsitySelector: i32 = 0, tf32Enabled: unit} -> (res = c)",
        "( %a , %b , %c ) metadata ( %metadata ) @attrs : ( !a , !b , !c ) -> !res"),
    row("nvgpu.rcp",
        "(value: vector<f32>) {rounding: rounding = approx, ftz: unit} -> (res = value)",
        "%value (? { rounding = #rounding (? , ftz=ftz )? } | < approx = true (? , ftz=ftz = true )? > )? @attrs : !res"),
    row("nvgpu.addf nvgpu.subf",
        "(lhs: like<float>, rhs = lhs) {rnd: float_rounding = none, sat: saturation = none, ftz: i1 = false} -> (res = lhs)",
        "%lhs , %rhs @attrs : !res"),
    row("nvgpu.extf", "(in: like<float>) {rnd: float_rounding = rn, ~relu: i1 = false} -> (res: like<float>)", "%in @attrs : !in to !res")
        .verify(&[one_shape]),
    row("nvgpu.truncf",
        "(in: like<float>, random?) {rnd: float_rounding = rn, sat?: saturation, relu: i1 = false} -> (res: like<float>)",
        "%in @attrs : !in to !res"),
    row("nvgpu.mbarrier.create", "-> (barriers: barriers)", "@attrs -> @barriers_type"),
    row("nvgpu.mbarrier.get", "(barriers: barriers, index: index) -> (res: i32 | i64)", "@barrier @attrs : @barriers_type -> !res"),
    row("nvgpu.mbarrier.init nvgpu.mbarrier.arrive.expect_tx",
        "(barriers: barriers, count: index, index: index, predicate?: i1)", "@barrier , %count @predicate @attrs : @barriers_type"),
    row("nvgpu.mbarrier.arrive", "(barriers: barriers, index: index) -> (res: state)", "@barrier @attrs : @barriers_type -> !res"),
    row("nvgpu.mbarrier.arrive.nocomplete",
        "(barriers: barriers, index: index, count: index) -> (res: state)", "@barrier , %count @attrs : @barriers_type -> !res"),
    row("nvgpu.mbarrier.test.wait",
        "(barriers: barriers, state: state, index: index) -> (res: i1)", "@barrier , %state @attrs : @barriers_type , !state"),
    row("nvgpu.mbarrier.try_wait.parity",
        "(barriers: barriers, parity: i1, ticks: index, index: index)", "@barrier , %parity , %ticks @attrs : @barriers_type"),
    row("nvgpu.tma.create.descriptor",
        "(tensor: memref, box*: index) -> (res: map)", "%tensor box [ %box ] @attrs : !tensor -> @type(res,nvgpu.tensormap.descriptor)"),
    row("nvgpu.tma.fence.descriptor", "(map: map)", "%map @attrs : @map_type"),
    row("nvgpu.tma.prefetch.descriptor", "(map: map, predicate?: i1)", "%map @predicate @attrs : @map_type"),
    row("nvgpu.tma.async.load",
        "(target: ranked_memref, barriers: barriers, map: map, coordinates*: index, index: index, mask?: i16, predicate?: i1)",
        "%map [ %coordinates ] , @barrier to %target (? multicast_mask = %mask )? @predicate @attrs
         : @map_type , @barriers_type -> !target"),
    row("nvgpu.tma.async.store",
        "(source: ranked_memref, map: map, coordinates*: index, predicate?: i1)",
        "%source to %map [ %coordinates ] @predicate @attrs : !source -> @map_type"),
    row("nvgpu.warpgroup.generate.descriptor",
        "(tile: ranked_memref, map: map) -> (res: descriptor)", "%tile , %map @attrs : !tile , @map_type -> @type(res,nvgpu.warpgroup.descriptor)"),
    row("nvgpu.warpgroup.mma.init.accumulator", "-> (res: accumulator)", "@attrs -> @type(res,nvgpu.warpgroup.accumulator)"),
    row("nvgpu.warpgroup.mma",
        "(a: descriptor, b: descriptor, c: accumulator) {waitGroup: i64 = 1, transposeA: unit, transposeB: unit} -> (res = c)",
        "%a , %b , %c @attrs : @type(a,nvgpu.warpgroup.descriptor) , @type(b,nvgpu.warpgroup.descriptor) , @type(c,nvgpu.warpgroup.accumulator) -> @type(res,nvgpu.warpgroup.accumulator)"),
    row("nvgpu.warpgroup.mma.store",
        "(value: accumulator, target: ranked_memref)", "%value , %target @attrs : @type(value,nvgpu.warpgroup.accumulator) to !target"),
];

/// MLIR 24 has the booleans `approx` and `ftz`, and beside them a rounding of `nvvm`.
pub(super) fn approximate_reciprocal(builder: &mut Builder<'_>, op: &mut Draft) {
    if op.attr("approx").and_then(Attr::as_bool) != Some(true) {
        return;
    }
    op.take("approx");
    op.take("rounding");
    if op.take("ftz").and_then(|ftz| ftz.as_bool()) == Some(true) {
        op.set(&mut builder.make, "ftz", Interner::unit);
    }
}
