//! The ops of the `nvvm` dialect, through Hopper.

use crate::syntax::{Row, row};

macro_rules! registers {
    ($($name:literal)*) => { concat!($("nvvm.read.ptx.sreg.", $name, " "),*) };
}

const REGISTERS: &str = registers!(
    "tid.x" "tid.y" "tid.z" "ntid.x" "ntid.y" "ntid.z" "ctaid.x" "ctaid.y" "ctaid.z" "nctaid.x"
    "nctaid.y" "nctaid.z" "clusterid.x" "clusterid.y" "clusterid.z" "nclusterid.x" "nclusterid.y"
    "nclusterid.z" "cluster.ctaid.x" "cluster.ctaid.y" "cluster.ctaid.z" "cluster.nctaid.x"
    "cluster.nctaid.y" "cluster.nctaid.z" "cluster.ctarank" "cluster.nctarank" "laneid" "warpid"
    "nwarpid" "warpsize" "smid" "nsmid" "gridid" "lanemask.eq" "lanemask.le" "lanemask.lt"
    "lanemask.ge" "lanemask.gt" "clock" "clock64" "globaltimer" "globaltimer.lo" "dynamic.smem.size"
    "total.smem.size" "aggr.smem.size" "envreg0" "envreg1" "envreg2" "envreg3" "envreg4" "envreg5"
    "envreg6" "envreg7" "envreg8" "envreg9" "envreg10" "envreg11" "envreg12" "envreg13" "envreg14"
    "envreg15" "envreg16" "envreg17" "envreg18" "envreg19" "envreg20" "envreg21" "envreg22"
    "envreg23" "envreg24" "envreg25" "envreg26" "envreg27" "envreg28" "envreg29" "envreg30"
    "envreg31" "locality.domain.id" "locality.domain.supplemental.sm"
);

#[rustfmt::skip]
pub(super) const THREADS: &[Row] = &[
    row(REGISTERS, "{range?: #llvm.constant_range} -> (res: int)", "@attrs : !res"),
    row("nvvm.shfl.sync",
        "(mask: i32, value: i32 | f32, offset: i32, clamp: i32) {kind: shuffle, return_value_and_is_valid: unit}
         -> (res: i32 | f32 | record)",
        "#kind %mask , %value , %offset , %clamp @attrs : !value -> !res"),
    row("nvvm.vote.sync", "(mask: i32, value: i1) {kind: vote} -> (res: i32 | i1)", "#kind %mask , %value @attrs -> !res"),
    row("nvvm.vote.ballot.sync", "(mask: i32, value: i1) {kind: vote := ballot} -> (res: i32)", "%mask , %value @attrs : !res"),
    row("nvvm.match.sync",
        "(mask: i32, value: i32 | i64) {kind: match} -> (res: i32 | record)", "#kind %mask , %value @attrs : !value -> !res"),
    row("nvvm.redux.sync",
        "(value: i32 | f32, mask: i32) {kind: redux, abs: i1 = false, nan: i1 = false} -> (res = value)",
        "#kind %value , %mask @attrs : !value -> !res"),
    row("nvvm.elect.sync", "(mask?: i32) -> (res: i1)", "%mask @attrs -> !res"),
    row("nvvm.mapa", "(address: ptr, rank: i32) -> (res: ptr)", "%address , %rank @attrs : !address -> !res"),
    row("nvvm.exit nvvm.breakpoint", "", "@attrs"),
    row("nvvm.nanosleep", "(duration: i32)", "@attrs %duration"),
    row("nvvm.pmevent", "{maskedEventId?: i16, eventId?: i32}", "@attrs (? id = #eventId )? (? mask = #maskedEventId )?"),
    row("nvvm.setmaxregister", "{regCount: i32, action: action}", "#action #regCount @attrs"),
    row("nvvm.griddepcontrol", "{kind: dependency}", "#kind @attrs"),
    row("nvvm.griddepcontrol.wait nvvm.griddepcontrol.launch.dependents", "", "@attrs"),
    row("nvvm.inline_ptx",
        "(inputs*, updated*, predicate?: i1) {ptxCode: string, memoryClobber: i1 = false} -> (outputs*)",
        "#ptxCode (? ro ( @typed(inputs) ) )? (? rw ( @typed(updated) ) )? @predicate @attrs (? -> !outputs )?"),
];

#[rustfmt::skip]
pub(super) const BARRIERS: &[Row] = &[
    row("nvvm.barrier0 nvvm.cluster.arrive.relaxed nvvm.cluster.arrive nvvm.cluster.wait", "{aligned: unit}", "@attrs"),
    row("nvvm.barrier",
        "(id?: i32, threads?: i32, vote?: i32) {reductionOp?: reduction, aligned: i1 = true} -> (res?: i32)",
        "(? id = %id )? (? number_of_threads = %threads )? (? ?# #reductionOp %vote )? (? -> !res )? @attrs"),
    row("nvvm.barrier.reduction",
        "(id?: i32, vote: i32) {reductionOp: reduction, aligned: i1 = true} -> (res: i32)",
        "#reductionOp %vote (? id = %id )? -> !res @attrs"),
    row("nvvm.barrier.arrive", "(id?: i32, threads: i32) {aligned: i1 = true}", "(? id = %id )? number_of_threads = %threads @attrs"),
    row("nvvm.bar.warp.sync", "(mask: i32)", "%mask @attrs : !mask"),
    row("nvvm.memory.barrier", "{scope: scope}", "#scope @attrs"),
    row("nvvm.fence.sc.cluster nvvm.fence.mbarrier.init", "", "@attrs"),
    row("nvvm.fence.sync_restrict", "{order: order}", "(? ?< #order )? @attrs"),
    row("nvvm.fence.proxy", "{kind: proxy, space?: space}", "(? ?< #kind (? , space = #space )? )? @attrs"),
    row("nvvm.fence.proxy.acquire",
        "(address: !llvm.ptr, size: i32) {scope: scope, fromProxy: proxy = generic, toProxy: proxy = tensormap}",
        "#scope %address , %size @proxies"),
    row("nvvm.fence.proxy.release", "{scope: scope, fromProxy: proxy = generic, toProxy: proxy = tensormap}", "#scope @proxies"),
    row("nvvm.fence.proxy.sync_restrict", "{order: order, fromProxy: proxy = generic, toProxy: proxy = async}",
        "(? ?< #order )? @attrs"),
    row("nvvm.mbarrier.init", "(address: ptr, count: i32, predicate?: i1) {~layout: i32 = 0}",
        "%address , %count @attrs @predicate @attrs : !operands"),
    row("nvvm.mbarrier.inval", "(address: ptr)", "%address @attrs : !address"),
    row("nvvm.mbarrier.expect_tx nvvm.mbarrier.complete_tx",
        "(address: ptr, bytes: i32) {scope: scope = cta}", "%address , %bytes @attrs : !operands"),
    row("nvvm.mbarrier.arrive nvvm.mbarrier.arrive_drop",
        "(address: ptr, count?: i32) {..synchronizing} -> (res?: int)",
        "%address (? , %count )? @attrs : !address (? -> !res )?"),
    row("nvvm.mbarrier.arrive.nocomplete nvvm.mbarrier.arrive_drop.nocomplete",
        "(address: ptr, count: i32) -> (res: int)", "%address , %count @attrs : !operands -> !res"),
    row("nvvm.mbarrier.arrive.expect_tx nvvm.mbarrier.arrive_drop.expect_tx",
        "(address: ptr, bytes: i32, predicate?: i1) {..synchronizing} -> (res?: i64)",
        "%address , %bytes @predicate @attrs : !operands (? -> !res )?"),
    row("nvvm.mbarrier.test.wait nvvm.mbarrier.try_wait",
        "(address: ptr, phase: i32 | i64, ticks?: i32) {..synchronizing} -> (res: i1)",
        "%address , %phase (? , %ticks )? @attrs : !operands -> !res"),
    row("nvvm.mbarrier.try_wait.parity", "(address: ptr, phase: i32, ticks: i32)", "%address , %phase , %ticks @attrs : !operands"),
];

#[rustfmt::skip]
pub(super) const COPIES: &[Row] = &[
    row("nvvm.cp.async.shared.global",
        "(target: shared, source: !llvm.ptr<1>, read?: i32) {size: i32, modifier: cache}",
        "%target , %source , #size , cache = #modifier (? , %read )? @attrs : !operands"),
    row("nvvm.cp.async.commit.group nvvm.cp.async.bulk.commit.group", "", "@attrs"),
    row("nvvm.cp.async.wait.group", "{n: i32}", "#n @attrs"),
    row("nvvm.cp.async.mbarrier.arrive", "(address: ptr) {noinc: i1 = false}", "%address @attrs : !address"),
    row("nvvm.cp.async.bulk.wait_group", "{group: i32, read: unit}", "#group @attrs"),
    row("nvvm.cp.async.bulk.shared.cluster.global",
        "(target: ptr, source: ptr, barrier: shared, size: i32, mask?: i16, hint?: i64)",
        "%target , %source , %barrier , %size @multicast @hint @attrs : @pointer(target) , @pointer(source)"),
    row("nvvm.cp.async.bulk.shared.cluster.shared.cta",
        "(target: ptr, source: ptr, barrier: shared, size: i32)",
        "%target , %source , %barrier , %size @attrs : @pointer(target) , @pointer(source)"),
    row("nvvm.cp.async.bulk.global.shared.cta",
        "(target: ptr, source: ptr, size: i32, hint?: i64, bytes?: i16)",
        "%target , %source , %size @hint (? byte_mask = %bytes )? @attrs : @pointer(target) , @pointer(source)"),
    row("nvvm.cp.async.bulk.prefetch", "(source: ptr, size: i32, hint?: i64)", "%source , %size @hint @attrs : @pointer(source)"),
    row("nvvm.cp.async.bulk.tensor.shared.cluster.global",
        "(target: ptr, map: ptr, coordinates*: i32, barrier: shared, offsets*: i16, mask?: i16, hint?: i64, predicate?: i1)
         {mode: load_mode = tile, isCTAOnly/cta_only: i1 = false, group?: cta_group}",
        "%target , %map , %barrier , box [ %coordinates ] @im2col @multicast @hint (? predicate = %predicate )?
         @attrs : !target , !map"),
    row("nvvm.cp.async.bulk.tensor.global.shared.cta",
        "(map: ptr, source: shared, coordinates*: i32, hint?: i64, predicate?: i1) {mode: store_mode = tile}",
        "%map , %source , box [ %coordinates ] @hint (? , )? (? predicate = %predicate )? @attrs : !map , @pointer(source)"),
    row("nvvm.cp.async.bulk.tensor.reduce",
        "(map: ptr, source: shared, coordinates*: i32, hint?: i64) {redKind/reduction: tma_reduction, mode: store_mode = tile}",
        "%map , %source , box [ %coordinates ] @hint @attrs : !map , @pointer(source)"),
    row("nvvm.cp.async.bulk.tensor.prefetch",
        "(map: ptr, coordinates*: i32, offsets*: i16, hint?: i64) {mode: load_mode = tile}",
        "%map , box [ %coordinates ] @im2col @hint @attrs : !map"),
    row("nvvm.prefetch",
        "(address: ptr, predicate?: i1)
         {cacheLevel?: cache_level, evictPriority?: eviction, tensormap: unit, uniform: unit, in_param_space: unit}",
        "(? level = #cacheLevel uniform=uniform , )? (? tensormap=tensormap in_param_space=in_param_space , )?
         (? evict_priority = #evictPriority , )? %address (? , (? predicate = %predicate | evict_priority = #evictPriority )? )?
         @attrs : !operands"),
    row("nvvm.prefetch.tensormap", "(address: ptr, predicate?: i1)", "%address @predicate @attrs : !operands"),
];

#[rustfmt::skip]
pub(super) const NUMBERS: &[Row] = &[
    row("nvvm.rcp.approx.ftz.f", "(value: f32) -> (res: f32)", "%value @attrs : !res"),
    row("nvvm.addf nvvm.subf nvvm.mulf",
        "(lhs: like<float>, rhs = lhs) {rnd: rounding = none, sat: saturation = none, ..flushing} -> (res = lhs)",
        "%lhs , %rhs @attrs : !res"),
    row("nvvm.divf",
        "(lhs: float, rhs = lhs) {rnd: rounding = none, approx: i1 = false, full: i1 = false, ..flushing} -> (res = lhs)",
        "%lhs , %rhs @attrs : !res"),
    row("nvvm.fma",
        "(a: like<float>, b = a, c = a) {rnd: rounding, sat: saturation = none, relu: i1 = false, ~oob: i1 = false, ..flushing}
         -> (res = a)",
        "%a , %b , %c @attrs : !res"),
    row("nvvm.sqrt", "(value: float) {rnd: rounding, ..flushing} -> (res = value)", "%value @attrs : !res"),
    row("nvvm.sin nvvm.cos nvvm.ex2 nvvm.log2 nvvm.rsqrt nvvm.sqrt.approx",
        "(value: like<float>) {..flushing} -> (res = value)", "%value @attrs : !res"),
    row("nvvm.prmt",
        "(low: i32, high?: i32, selector: i32) {mode: permutation} -> (res: i32)",
        "#mode %selector , %low (? , %high )? @attrs : !res"),
    row("nvvm.dot.accumulate.4way",
        "(a: 'vector<4xi8>, b: 'vector<4xi8>, c: i32) {a_type: signedness, b_type: signedness} -> (res: i32)",
        "%a #a_type , %b #b_type , %c @attrs : !a , !b"),
    row("nvvm.dot.accumulate.2way",
        "(a: 'vector<2xi16>, b: 'vector<4xi8>, c: i32) {a_type: signedness, b_type: signedness, b_hi: i1} -> (res: i32)",
        "%a #a_type , %b #b_type , %c @attrs : !a , !b"),
    row("nvvm.convert.float.to.tf32", "(value: f32) {..converting} -> (res: i32)", "%value @attrs"),
    row("nvvm.convert.f32x2.to.f16x2",
        "(high: f32, low: f32, random?: i32) {..converting} -> (res: 'vector<2xf16>)", "%high , %low (? , %random )? @attrs : !res"),
    row("nvvm.convert.f32x2.to.bf16x2",
        "(high: f32, low: f32, random?: i32) {..converting} -> (res: 'vector<2xbf16>)", "%high , %low (? , %random )? @attrs : !res"),
    row("nvvm.convert.f32x2.to.f8x2 nvvm.convert.f32x2.to.f6x2 nvvm.convert.f32x2.to.f4x2",
        "(high: f32, low: f32) {..converting, dstTy: type<float>} -> (res: i8 | i16 | 'vector<2xi8>)",
        "%high , %low @attrs : !res ( #dstTy )"),
    row("nvvm.convert.f16x2.to.f8x2 nvvm.convert.f16x2.to.f6x2 nvvm.convert.f16x2.to.f4x2
         nvvm.convert.bf16x2.to.f8x2 nvvm.convert.bf16x2.to.f6x2 nvvm.convert.bf16x2.to.f4x2",
        "(value: 'vector<2xf16> | 'vector<2xbf16>) {..converting, dstTy: type<float>} -> (res: i8 | i16 | 'vector<2xi8>)",
        "%value @attrs : !value -> !res ( #dstTy )"),
    row("nvvm.convert.f8x2.to.f16x2 nvvm.convert.f8x2.to.bf16x2 nvvm.convert.f6x2.to.f16x2 nvvm.convert.f4x2.to.f16x2
         nvvm.convert.f6x2.to.bf16x2 nvvm.convert.f4x2.to.bf16x2",
        "(value: i8 | 'vector<2xi8>) {relu: i1 = false, ~sat: saturation = none, srcType: type<float>}
         -> (res: 'vector<2xf16> | 'vector<2xbf16>)",
        "%value @attrs : !value ( #srcType ) -> !res"),
];

#[rustfmt::skip]
pub(super) const MATRICES: &[Row] = &[
    row("nvvm.ldmatrix",
        "(address: ptr) {num: i32, ..matrices} -> (res: i32 | record)",
        "%address @attrs : @signature"),
    row("nvvm.stmatrix",
        "(address: ptr, values*: i32) {..matrices}", "%address , %values @attrs : !operands"),
    row("nvvm.movmatrix", "(value: i32) {layout: layout = col, shape: #nvvm.ld_st_matrix_shape, eltType/element_type: matrix_element} -> (res: i32)",
        "%value @attrs : !value"),
    row("nvvm.mma.sync",
        "(a*, b*, c*) {..multiplicands, b1Op?: bit_operation, ~kind?: any, layoutA: layout, layoutB: layout} -> (res: record)",
        "@fragments @attrs : @fragment_types -> !res"),
    row("nvvm.mma.sp.sync",
        "(a*, b*, c*, metadata: i32, selector: i32) {..multiplicands, orderedMetadata: unit, kind?: any} -> (res: record)",
        "@fragments sparseMetadata [ %metadata ] selector [ %selector ] @attrs : @fragment_types -> !res"),
    row("nvvm.wmma.load",
        "(address: ptr, stride: i32) {..mnk, layout: layout, eltype/element_type: mma_type, frag/fragment: fragment} -> (res: record | f64)",
        "%address , %stride @attrs : ( !address ) -> !res"),
    row("nvvm.wmma.store",
        "(address: ptr, values*, stride: i32) {..mnk, layout: layout, eltype/element_type: mma_type}",
        "%address , %stride , %values @attrs : !address , !values"),
    row("nvvm.wmma.mma",
        "(values*) {..mnk, layoutA: layout, layoutB: layout, eltypeA/element_type_a: mma_type, eltypeB/element_type_b: mma_type} -> (res: record)",
        "%values @attrs : @signature"),
    row("nvvm.wgmma.fence.aligned nvvm.wgmma.commit.group.sync.aligned", "", "@attrs"),
    row("nvvm.wgmma.wait.group.sync.aligned", "{group: integer}", "@attrs #group"),
    row("nvvm.wgmma.mma_async",
        "(sums: record, a: i64, b: i64)
         {shape: #nvvm.shape, typeA: wgmma_type, typeB: wgmma_type, typeD: wgmma_type, scaleD: scale_out, scaleA: scale_in,
          scaleB: scale_in, layoutA: layout, layoutB: layout, satfinite?: overflow} -> (res = sums)",
        "%a , %b , %sums , #shape , D [ #typeD , #scaleD (? , #satfinite )? ] , A [ #typeA , #scaleA , #layoutA ] ,
         B [ #typeB , #scaleB , #layoutB ] @attrs : !sums -> !res"),
];
