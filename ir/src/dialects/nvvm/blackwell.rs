//! Ops that need a GPU after Hopper. They read, so that the rest of their module can run.

use crate::syntax::{Row, row};

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row("nvvm.st.bulk", "(address: ptr, size: i64) {initVal/init: i64 = 0}", "%address , size = %size @attrs : !address (? , !size )?"),
    row("nvvm.clusterlaunchcontrol.try.cancel",
        "(response: shared, barrier: shared) {multicast: unit}", "(? multicast=multicast , )? %response , %barrier @attrs"),
    row("nvvm.clusterlaunchcontrol.query.cancel",
        "(response: i128) {query_type: query} -> (res: i1 | i32)", "query = #query_type , %response @attrs : !res"),
    row("nvvm.convert.f32x4.to.f8x4 nvvm.convert.f32x4.to.f6x4 nvvm.convert.f32x4.to.f4x4",
        "(values: 'vector<4xf32>, random: i32) {relu: i1 = false, dstTy: type} -> (res)",
        "%values , %random @attrs : !values -> !res ( #dstTy )"),
    row("nvvm.mma.block_scale",
        "(a*, b*, c*, sa: i32, ba: i16, ta: i16, sb: i32, bb: i16, tb: i16) {..multiplicands, scaleVecSize: any, blockScaleFormat: any, kind: any} -> (res)",
        "@fragments @scales"),
    row("nvvm.mma.sp.block_scale",
        "(a*, b*, c*, metadata: i32, selector: i32, sa: i32, ba: i16, ta: i16, sb: i32, bb: i16, tb: i16)
         {..multiplicands, scaleVecSize: any, blockScaleFormat: any, kind: any, orderedMetadata: unit} -> (res)",
        "@fragments sparseMetadata [ %metadata ] selector [ %selector ] @scales"),
    row("nvvm.tcgen05.alloc nvvm.tcgen05.dealloc", "(address: ptr, columns: i32) {..group}", "%address , %columns @attrs : !operands"),
    row("nvvm.tcgen05.relinquish_alloc_permit", "{..group}", "@attrs"),
    row("nvvm.tcgen05.fence", "{kind: #nvvm.tcgen05_fence}", "#kind @attrs"),
    row("nvvm.tcgen05.wait", "{kind: #nvvm.tcgen05_wait}", "#kind @attrs"),
    row("nvvm.tcgen05.commit", "(address: ptr, mask?: i16) {..group}", "%address (? , multicast_mask = %mask )? @attrs : !operands"),
    row("nvvm.tcgen05.shift", "(address: ptr) {..group}", "%address @attrs : !address"),
    row("nvvm.tcgen05.cp",
        "(address: tensor, descriptor: i64) {shape: any, ..group, multicast?: any, srcFormat?: any}", "%address , %descriptor @attrs"),
    row("nvvm.tcgen05.ld",
        "(address: tensor, offset?: i64) {shape: any, pack: unit} -> (res)", "%address (? , %offset )? pack=pack @attrs : !res"),
    row("nvvm.tcgen05.st",
        "(address: tensor, value, offset?: i64) {shape: any, unpack: unit}",
        "%address , %value (? , %offset )? unpack=unpack @attrs : !value"),
    row("nvvm.tcgen05.mma_smem_desc", "(fields*: int) -> (res: i64)", "( %fields ) @attrs : @signature"),
    row("nvvm.tcgen05.mma",
        "(d, a, b, kinds, adds, scale?, mask?) {..tensor_mma}",
        "%d , %a , %b , %kinds , %adds (? scale = %scale )? (? mask = %mask )? @attrs : ( !operands )"),
    row("nvvm.tcgen05.mma.sp",
        "(d, a, b, kinds, adds, metadata, scale?, mask?) {..tensor_mma}",
        "%d , %a , %b , %kinds , %adds , %metadata (? scale = %scale )? (? mask = %mask )? @attrs : ( !operands )"),
    row("nvvm.tcgen05.mma.block_scale nvvm.tcgen05.mma.sp.block_scale nvvm.tcgen05.mma.ws nvvm.tcgen05.mma.ws.sp",
        "(values*) {..tensor_mma}", "%values @attrs : ( !values )"),
];
