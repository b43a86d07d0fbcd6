//! LLVM's intrinsics. Their types follow LangRef, which is stricter than MLIR about results and
//! masks.

use super::ops::NULLARY;
use super::verify::{casts, memory, vectors};
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::{GENERIC, Row, row};

const CALL: &str = "( %operands ) @attrs : @signature";
const BARE_CALL: &str = "%operands @attrs : @signature";
const UNARY: &str = "%arg @attrs : !arg";

#[rustfmt::skip]
pub(super) const SCALAR: &[Row] = &[
    row("llvm.intr.fabs llvm.intr.sqrt llvm.intr.ceil llvm.intr.floor llvm.intr.trunc llvm.intr.rint llvm.intr.nearbyint
         llvm.intr.round llvm.intr.roundeven llvm.intr.exp llvm.intr.exp2 llvm.intr.exp10 llvm.intr.log llvm.intr.log2
         llvm.intr.log10 llvm.intr.sin llvm.intr.cos llvm.intr.tan llvm.intr.asin llvm.intr.acos llvm.intr.atan
         llvm.intr.sinh llvm.intr.cosh llvm.intr.tanh",
        "(a: floats) {..fastmath} -> (res = a)", CALL),
    row("llvm.intr.atan2 llvm.intr.pow llvm.intr.copysign llvm.intr.maxnum llvm.intr.minnum llvm.intr.maximum
         llvm.intr.minimum llvm.intr.maximumnum llvm.intr.minimumnum",
        "(a: floats, b = a) {..fastmath} -> (res = a)", CALL),
    row("llvm.intr.fma llvm.intr.fmuladd", "(a: floats, b = a, c = a) {..fastmath} -> (res = a)", CALL),
    row("llvm.intr.powi", "(a: floats, power: int) {..fastmath} -> (res = a)", CALL),
    row("llvm.intr.ldexp", "(a: floats, power: ints) {..fastmath} -> (res = a)", CALL).verify(&[casts::ldexp]),
    row("llvm.intr.frexp", "(a: floats) {..fastmath} -> (res: aggregate)", CALL).verify(&[casts::frexp]),
    row("llvm.intr.arithmetic.fence", "(a: floats) -> (res = a)", CALL),
    row("llvm.intr.sincos llvm.intr.modf", "(a: floats) {..fastmath} -> (res = twice(a))", CALL),
    row("llvm.intr.lrint llvm.intr.llrint llvm.intr.lround llvm.intr.llround", "(a: floats) -> (res: ints)", CALL)
        .verify(&[casts::keeps_lanes]),
    row("llvm.intr.is.fpclass", "(a: floats) {bit: i32} -> (res = bool(a))", GENERIC),

    row("llvm.intr.bitreverse llvm.intr.ctpop", "(a: ints) -> (res = a)", CALL),
    row("llvm.intr.bswap", "(a: ints) -> (res = a)", CALL).verify(&[casts::bswap]),
    row("llvm.intr.abs", "(a: ints) {is_int_min_poison: i1} -> (res = a)", GENERIC),
    row("llvm.intr.ctlz llvm.intr.cttz", "(a: ints) {is_zero_poison: i1} -> (res = a)", GENERIC),
    row("llvm.intr.smax llvm.intr.smin llvm.intr.umax llvm.intr.umin llvm.intr.sadd.sat llvm.intr.uadd.sat
         llvm.intr.ssub.sat llvm.intr.usub.sat llvm.intr.sshl.sat llvm.intr.ushl.sat llvm.intr.clmul llvm.intr.pdep
         llvm.intr.pext llvm.intr.smulh llvm.intr.umulh",
        "(a: ints, b = a) -> (res = a)", CALL),
    row("llvm.intr.sadd.with.overflow llvm.intr.uadd.with.overflow llvm.intr.ssub.with.overflow
         llvm.intr.usub.with.overflow llvm.intr.smul.with.overflow llvm.intr.umul.with.overflow",
        "(a: ints, b = a) -> (res = with_flags(a))", GENERIC),
    row("llvm.intr.scmp llvm.intr.ucmp", "(a: ints, b = a) -> (res: ints)", CALL).verify(&[casts::keeps_lanes]),
    row("llvm.intr.fshl llvm.intr.fshr", "(a: ints, b = a, c = a) -> (res = a)", CALL),
    row("llvm.intr.ptrmask", "(a: ptrs, mask: ints) -> (res = a)", BARE_CALL).verify(&[casts::all_keep_lanes]),

    row("llvm.intr.expect", "(a: int, expected = a) -> (res = a)", "%a , %expected @attrs : !a"),
    row("llvm.intr.expect.with.probability",
        "(a: int, expected = a) {prob: f64} -> (res = a)",
        "%a , %expected , #prob @attrs : !a"),
    row("llvm.intr.is.constant", "(a: value) -> (res: i1)", GENERIC),
    row("llvm.intr.ssa.copy", "(arg) -> (res = arg)", UNARY),
    row("llvm.intr.launder.invariant.group llvm.intr.strip.invariant.group", "(arg: ptr) -> (res = arg)", UNARY),
    row("llvm.intr.annotation", "(a: int, text: ptr, file = text, line: i32) -> (res = a)", GENERIC),
    row("llvm.intr.ptr.annotation", "(a: ptr, text: ptr, file = text, line: i32, extra = text) -> (res = a)", GENERIC),
    row("llvm.intr.threadlocal.address", "(global: ptr) -> (res: ptr)", GENERIC),
    row("llvm.intr.eh.typeid.for", "(type_info: ptr) -> (res: int)", BARE_CALL),
];

macro_rules! constrained {
    ($($name:literal)*) => { concat!($("llvm.intr.experimental.constrained.", $name, " "),*) };
}

#[rustfmt::skip]
pub(super) const CONSTRAINED: &[Row] = &[
    row(constrained!("sqrt" "rint" "nearbyint" "exp" "exp2" "log" "log2" "log10" "sin" "cos" "tan" "asin" "acos" "atan"
                     "sinh" "cosh" "tanh"),
        "(a: floats) {..rounded} -> (res = a)", "%a #roundingmode @exceptions : !a"),
    row(constrained!("fadd" "fsub" "fmul" "fdiv" "frem" "pow" "atan2"),
        "(a: floats, b = a) {..rounded} -> (res = a)", "%a , %b #roundingmode @exceptions : !a"),
    row(constrained!("fma" "fmuladd"), "(a: floats, b = a, c = a) {..rounded} -> (res = a)", "%a , %b , %c #roundingmode @exceptions : !a"),
    row(constrained!("powi" "ldexp"), "(a: floats, power: ints) {..rounded} -> (res = a)", "%a , %power #roundingmode @exceptions : @signature"),
    row(constrained!("ceil" "floor" "round" "roundeven" "trunc"), "(a: floats) {..strict} -> (res = a)", "%a @exceptions : !a"),
    row(constrained!("maxnum" "minnum" "maximum" "minimum"), "(a: floats, b = a) {..strict} -> (res = a)", "%a , %b @exceptions : !a"),
    row(constrained!("fcmp" "fcmps"),
        "(a: floats, b = a) {predicate: fcmp, ..strict} -> (res = bool(a))", "#predicate %a , %b @exceptions : !a"),
    row(constrained!("fpext"), "(arg: floats) {..strict} -> (res: floats)", "%arg @exceptions : !arg to !res").verify(&[casts::widens]),
    row(constrained!("fptrunc"), "(arg: floats) {..rounded} -> (res: floats)", "%arg #roundingmode @exceptions : !arg to !res")
        .verify(&[casts::narrows]),
    row(constrained!("sitofp" "uitofp"), "(arg: ints) {..rounded} -> (res: floats)", "%arg #roundingmode @exceptions : !arg to !res")
        .verify(&[casts::keeps_lanes]),
    row(constrained!("fptosi" "fptoui" "lround" "llround"), "(arg: floats) {..strict} -> (res: ints)", "%arg @exceptions : !arg to !res")
        .verify(&[casts::keeps_lanes]),
    row(constrained!("lrint" "llrint"), "(arg: floats) {..rounded} -> (res: ints)", "%arg #roundingmode @exceptions : !arg to !res")
        .verify(&[casts::keeps_lanes]),
];

#[rustfmt::skip]
pub(super) const EFFECTS: &[Row] = &[
    row("llvm.intr.memcpy llvm.intr.memmove",
        "(to: ptr, from: ptr, len: int) {isVolatile: i1, tbaa_struct?: any, ..aliasing, ..call_attributes}", GENERIC),
    // The length of the two inline ops is an attribute, and after MLIR 22 an operand.
    row("llvm.intr.memcpy.inline",
        "(to: ptr, from: ptr, length?: int) {len?: integer, isVolatile: i1, tbaa_struct?: any, ..aliasing, ..call_attributes}", GENERIC)
        .verify(&[has_one_length]),
    row("llvm.intr.memset", "(to: ptr, byte: i8, len: int) {isVolatile: i1, ..aliasing, ..call_attributes}", GENERIC),
    row("llvm.intr.memset.inline",
        "(to: ptr, byte: i8, length?: int) {len?: integer, isVolatile: i1, ..aliasing, ..call_attributes}", GENERIC)
        .verify(&[has_one_length]),
    row("llvm.intr.prefetch", "(addr: ptr) {rw: i32, hint: i32, cache: i32}", GENERIC),
    // The size ended with MLIR 21.
    row("llvm.intr.lifetime.start llvm.intr.lifetime.end", "(arg: ptr) {size?: i64}", "(? #size , )? %arg @attrs : !arg"),
    row("llvm.intr.invariant.start", "(arg: ptr) {size: i64} -> (res: !llvm.ptr)", "#size , %arg @attrs : !arg"),
    row("llvm.intr.invariant.end", "(start: !llvm.ptr, arg: ptr) {size: i64}", "%start , #size , %arg @attrs : !arg"),
    row("llvm.intr.stacksave", "-> (res: ptr)", NULLARY),
    row("llvm.intr.stackrestore llvm.intr.vastart llvm.intr.vaend llvm.intr.coro.resume llvm.intr.coro.destroy
         llvm.intr.coro.dead", "(arg: ptr)", UNARY),
    row("llvm.intr.vacopy", "(to: ptr, from: ptr)", "%from to %to @attrs : !operands"),
    row("llvm.intr.assume", "(condition: i1, bundled*) {..bundles}", "%condition @operand_bundles : !condition @attrs")
        .verify(&[super::verify::calls::bundles]),
    row("llvm.intr.fake.use", "(values*: value)", "%values @attrs (? : !values )?"),
    row("llvm.intr.trap llvm.intr.debugtrap", "", "@attrs"),
    row("llvm.intr.ubsantrap", "{failureKind: i8}", "@attrs"),
    row("llvm.intr.var.annotation", "(a: ptr, text: ptr, file = text, line: i32, extra = text)", GENERIC),
    row("llvm.intr.experimental.noalias.scope.decl", "{scope: #llvm.alias_scope}", "#scope @attrs"),
    row("llvm.intr.dbg.declare llvm.intr.dbg.value",
        "(arg: value) {varInfo: #llvm.di_local_variable, locationExpr: #llvm.di_expression = <>}",
        "#varInfo (? #locationExpr )? = %arg : !arg @attrs"),
    row("llvm.intr.dbg.label", "{label: #llvm.di_label}", "#label @attrs"),

    row("llvm.intr.coro.id", "(align: i32, promise: ptr, coroutine: ptr, functions: ptr) -> (res: token)", BARE_CALL),
    row("llvm.intr.coro.begin llvm.intr.coro.free", "(id: token, memory: ptr) -> (res: ptr)", BARE_CALL),
    row("llvm.intr.coro.size llvm.intr.coro.align", "-> (res: int)", NULLARY),
    row("llvm.intr.coro.alloc", "(id: token) -> (res: int)", BARE_CALL),
    row("llvm.intr.coro.done", "(handle: ptr) -> (res: int)", BARE_CALL),
    row("llvm.intr.coro.frame llvm.intr.coro.noop", "-> (res: ptr)", NULLARY),
    row("llvm.intr.coro.save", "(handle: ptr) -> (res: token)", BARE_CALL),
    row("llvm.intr.coro.suspend", "(save: token, final: i1) -> (res: int)", "%save , %final @attrs : !res"),
    row("llvm.intr.coro.end", "(handle: ptr, unwind: i1, values: token) -> (res: value)", BARE_CALL),
    row("llvm.intr.coro.promise", "(handle: ptr, align: i32, from: i1) -> (res: ptr)", BARE_CALL),
];

#[rustfmt::skip]
pub(super) const VECTOR: &[Row] = &[
    row("llvm.intr.vscale", "-> (res: int)", GENERIC),
    row("llvm.intr.stepvector", "-> (res: vector1d<int>)", NULLARY),
    row("llvm.intr.get.active.lane.mask",
        "(base: int, n = base) -> (res: vector1d<i1>)",
        "%base , %n @attrs : !base , !n to !res"),
    row("llvm.intr.vector.reduce.add llvm.intr.vector.reduce.mul llvm.intr.vector.reduce.and llvm.intr.vector.reduce.or
         llvm.intr.vector.reduce.xor llvm.intr.vector.reduce.smax llvm.intr.vector.reduce.smin
         llvm.intr.vector.reduce.umax llvm.intr.vector.reduce.umin",
        "(v: vector1d<int>) -> (res = element(v))", GENERIC),
    row("llvm.intr.vector.reduce.fmax llvm.intr.vector.reduce.fmin llvm.intr.vector.reduce.fmaximum
         llvm.intr.vector.reduce.fminimum llvm.intr.vector.reduce.fmaximumnum llvm.intr.vector.reduce.fminimumnum",
        "(v: vector1d<real>) {..fastmath} -> (res = element(v))", CALL),
    row("llvm.intr.vector.reduce.fadd llvm.intr.vector.reduce.fmul",
        "(start = element(v), v: vector1d<real>) {..fastmath} -> (res = start)", CALL),
    row("llvm.intr.vector.extract", "(v: lanes) {pos: i64} -> (res: lanes)", "%v [ #pos ] @attrs : !res from !v")
        .verify(&[vectors::extract]),
    row("llvm.intr.vector.insert",
        "(v: lanes, part: lanes) {pos: i64} -> (res = v)",
        "%part , %v [ #pos ] @attrs : !part into !res").verify(&[vectors::insert]),
    row("llvm.intr.vector.repeat", "(v: lanes) -> (res: lanes)", CALL),
    row("llvm.intr.vector.interleave2", "(a: lanes, b = a) -> (res = doubled(a))", GENERIC),
    row("llvm.intr.vector.deinterleave2", "(v: lanes) -> (res = halves(v))", GENERIC),

    row("llvm.intr.masked.load",
        "(addr: ptr, mask = bool(res), otherwise? = res) {..masked} -> (res: lanes)", "@masked_operands : @signature")
        .verify(&[memory::alignment]),
    row("llvm.intr.masked.store",
        "(v: lanes, addr: ptr, mask = bool(v)) {..masked}",
        "@masked_operands : !v , !mask into !addr").verify(&[memory::alignment]),
    row("llvm.intr.masked.gather",
        "(addrs: vector1d<ptr>, mask = bool(res), otherwise? = res) {..masked} -> (res: lanes)", "@masked_operands : @signature")
        .verify(&[memory::alignment, casts::all_keep_lanes]),
    row("llvm.intr.masked.scatter",
        "(v: lanes, addrs: vector1d<ptr>, mask = bool(v)) {..masked}",
        "@masked_operands : !v , !mask into !addrs").verify(&[memory::alignment, casts::all_keep_lanes]),
    row("llvm.intr.masked.expandload",
        "(addr: ptr, mask = bool(res), otherwise = res) {..call_attributes} -> (res: lanes)", GENERIC),
    row("llvm.intr.masked.compressstore", "(v: lanes, addr: ptr, mask = bool(v)) {..call_attributes}", GENERIC),

    row("llvm.intr.matrix.column.major.load",
        "(addr: ptr, stride: int) {isVolatile: i1, rows: i32, columns: i32} -> (res: lanes)",
        "%addr , < stride = %stride > @attrs : !res from !addr stride !stride").verify(&[vectors::matrix]),
    row("llvm.intr.matrix.column.major.store",
        "(matrix: lanes, addr: ptr, stride: int) {isVolatile: i1, rows: i32, columns: i32}",
        "%matrix , %addr , < stride = %stride > @attrs : !matrix to !addr stride !stride").verify(&[vectors::matrix]),
    row("llvm.intr.matrix.transpose",
        "(matrix: lanes) {rows: i32, columns: i32} -> (res = matrix)",
        "%matrix @attrs : !matrix into !res").verify(&[vectors::matrix]),
    row("llvm.intr.matrix.multiply",
        "(lhs: lanes, rhs: lanes) {lhs_rows: i32, lhs_columns: i32, rhs_columns: i32} -> (res: lanes)", BARE_CALL)
        .verify(&[vectors::matrix_product]),
];

/// The vector-predicated intrinsics, which end in a mask and an explicit vector length.
#[rustfmt::skip]
pub(super) const PREDICATED: &[Row] = &[
    row("llvm.intr.vp.add llvm.intr.vp.sub llvm.intr.vp.mul llvm.intr.vp.sdiv llvm.intr.vp.udiv llvm.intr.vp.srem
         llvm.intr.vp.urem llvm.intr.vp.shl llvm.intr.vp.lshr llvm.intr.vp.ashr llvm.intr.vp.and llvm.intr.vp.or
         llvm.intr.vp.xor llvm.intr.vp.smax llvm.intr.vp.smin llvm.intr.vp.umax llvm.intr.vp.umin",
        "(a: vector1d<int>, b = a, mask = bool(a), evl: i32) -> (res = a)", GENERIC),
    row("llvm.intr.vp.fadd llvm.intr.vp.fsub llvm.intr.vp.fmul llvm.intr.vp.fdiv llvm.intr.vp.frem",
        "(a: vector1d<real>, b = a, mask = bool(a), evl: i32) -> (res = a)", GENERIC),
    row("llvm.intr.vp.fneg", "(a: vector1d<real>, mask = bool(a), evl: i32) -> (res = a)", GENERIC),
    row("llvm.intr.vp.fma llvm.intr.vp.fmuladd",
        "(a: vector1d<real>, b = a, c = a, mask = bool(a), evl: i32) -> (res = a)", GENERIC),
    row("llvm.intr.vp.select llvm.intr.vp.merge", "(mask = bool(a), a: lanes, b = a, evl: i32) -> (res = a)", GENERIC),
    row("llvm.intr.vp.reduce.add llvm.intr.vp.reduce.mul llvm.intr.vp.reduce.and llvm.intr.vp.reduce.or
         llvm.intr.vp.reduce.xor llvm.intr.vp.reduce.smax llvm.intr.vp.reduce.smin llvm.intr.vp.reduce.umax
         llvm.intr.vp.reduce.umin",
        "(start = element(v), v: vector1d<int>, mask = bool(v), evl: i32) -> (res = start)", GENERIC),
    row("llvm.intr.vp.reduce.fadd llvm.intr.vp.reduce.fmul llvm.intr.vp.reduce.fmax llvm.intr.vp.reduce.fmin
         llvm.intr.vp.reduce.fmaximum llvm.intr.vp.reduce.fminimum",
        "(start = element(v), v: vector1d<real>, mask = bool(v), evl: i32) -> (res = start)", GENERIC),
    row("llvm.intr.vp.load", "(addr: ptr, mask = bool(res), evl: i32) -> (res: lanes)", GENERIC),
    row("llvm.intr.vp.store", "(v: lanes, addr: ptr, mask = bool(v), evl: i32)", GENERIC),
    row("llvm.intr.experimental.vp.strided.load", "(addr: ptr, stride: int, mask = bool(res), evl: i32) -> (res: lanes)", GENERIC),
    row("llvm.intr.experimental.vp.strided.store", "(v: lanes, addr: ptr, stride: int, mask = bool(v), evl: i32)", GENERIC),

    row("llvm.intr.vp.trunc", "(a: vector1d<int>, mask = bool(a), evl: i32) -> (res: ints)", GENERIC).verify(&[casts::narrows]),
    row("llvm.intr.vp.sext llvm.intr.vp.zext", "(a: vector1d<int>, mask = bool(a), evl: i32) -> (res: ints)", GENERIC)
        .verify(&[casts::widens]),
    row("llvm.intr.vp.fptrunc", "(a: vector1d<real>, mask = bool(a), evl: i32) -> (res: floats)", GENERIC)
        .verify(&[casts::narrows]),
    row("llvm.intr.vp.fpext", "(a: vector1d<real>, mask = bool(a), evl: i32) -> (res: floats)", GENERIC)
        .verify(&[casts::widens]),
    row("llvm.intr.vp.fptosi llvm.intr.vp.fptoui", "(a: vector1d<real>, mask = bool(a), evl: i32) -> (res: ints)", GENERIC)
        .verify(&[casts::keeps_lanes]),
    row("llvm.intr.vp.sitofp llvm.intr.vp.uitofp", "(a: vector1d<int>, mask = bool(a), evl: i32) -> (res: floats)", GENERIC)
        .verify(&[casts::keeps_lanes]),
    row("llvm.intr.vp.ptrtoint", "(a: vector1d<ptr>, mask = bool(a), evl: i32) -> (res: ints)", GENERIC)
        .verify(&[casts::keeps_lanes]),
    row("llvm.intr.vp.inttoptr", "(a: vector1d<int>, mask = bool(a), evl: i32) -> (res: ptrs)", GENERIC)
        .verify(&[casts::keeps_lanes]),
];

fn has_one_length(op: Op<'_>) -> Verdict {
    ensure!(
        op.has_attr("len") != (op.operands().len() == 3),
        "needs its length as either the attribute 'len' or an operand"
    );
    Ok(())
}
