//! The rows of `tt`.

use super::verify::{self as is, same_lanes};
use crate::dialects::checks::one_shape;
use crate::dialects::func;
use crate::syntax::{GENERIC, Row, row};

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row("tt.func",
        "{sym_name: name, function_type: type<function>, sym_visibility?: string, ..call_attributes} &body isolated",
        "@visibility #sym_name @function @attributes @body").verify(&[func::function]),
    row("tt.return", "(values*) terminator in(tt.func)", "@attrs @typed(values)").verify(&[func::returns]),
    row("tt.call", "(arguments*) {callee: symbol, ..call_attributes} -> (outputs*)",
        "#callee ( %arguments ) @attrs : @signature").verify(&[is::call]),
    row("tt.get_program_id tt.get_num_programs", "{axis: program_axis} -> (result: i32)", "#axis @attrs : !result"),
    row("tt.grid_dependency_wait tt.grid_dependency_launch_dependents", "", "@attrs"),
    row("tt.assert", "(condition: bools) {message: string}", "%condition , #message @attrs : !condition"),
    row("tt.print", "(args*: data) {prefix: string, hex: i1, isSigned: array<i32>}",
        "#prefix @attrs (? : %args : !args )?"),

    row("tt.int_to_ptr", "(src: like<i64>) -> (result: pointers)", "@cast").verify(&[one_shape]),
    row("tt.ptr_to_int", "(src: pointers) -> (result: like<i64>)", "@cast").verify(&[one_shape]),
    row("tt.bitcast", "(src: data) -> (result: data)", "@cast").verify(&[one_shape, is::bitcast]),
    row("tt.fp_to_fp", "(src: floats) {rounding?: rounding_mode} -> (result: floats)",
        "%src @attrs (? , rounding = #rounding )? : !src -> !result").verify(&[one_shape]),
    row("tt.clampf", "(x: floats, min = x, max = x) {propagateNan: nan_rule} -> (result = x)",
        "%x , %min , %max , propagateNan = #propagateNan @attrs : !result"),
    row("tt.precise_sqrt", "(x: floats) -> (result = x)", "%x @attrs : !x"),
    row("tt.precise_divf tt.approx_divf", "(x: floats, y = x) -> (result = x)", "%x , %y @attrs : !x"),
    row("tt.mulhiui", "(x: ints, y = x) -> (result = x)", "%x , %y @attrs : !x"),
    row("tt.extern_elementwise",
        "(srcs*: data) {libname: string, libpath: string, symbol: string, pure: i1} -> (result: data)",
        "%srcs @attrs : @signature").verify(&[is::elementwise]),
    row("tt.elementwise_inline_asm",
        "(args*: data) {asm_string: string, constraints: string, pure: i1, packed_element: i32} -> (result*: data)",
        "#asm_string @attrs @typed(args) -> !result").verify(&[is::elementwise]),
    row("tt.map_elementwise", "(srcs*: tile) {pack: i32} -> (result*: tile) &scalarOp", GENERIC)
        .verify(&[is::elementwise, is::map]),
    row("tt.map_elementwise.return", "(values*) terminator in(tt.map_elementwise)", "@attrs @typed(values)"),

    row("tt.addptr", "(ptr: pointers, offset: ints) -> (result = ptr)", "%ptr , %offset @attrs : !result , !offset")
        .verify(&[one_shape]),
    row("tt.load",
        "(ptr: pointers | block_pointer, mask? = mask(ptr), other? = pointee(ptr))
         {boundaryCheck: array<i32> = [], padding?: padding_option, ..caching, isVolatile: i1 = false}
         -> (result = pointee(ptr))",
        "%ptr (? , %mask (? , %other )? )? @hints : !ptr"),
    row("tt.store",
        "(ptr: pointers | block_pointer, value = pointee(ptr), mask? = mask(ptr))
         {boundaryCheck: array<i32> = [], ..caching, ignore_cta: unit}",
        "%ptr , %value (? , %mask )? @hints : !ptr"),
    row("tt.atomic_load",
        "(ptr: pointers, mask? = mask(ptr)) {sem: semantic, scope: sync_scope} -> (result = pointee(ptr))",
        "#sem , #scope , %ptr (? , %mask )? @attrs : @signature"),
    row("tt.atomic_store",
        "(ptr: pointers, value = pointee(ptr), mask? = mask(ptr)) {sem: semantic, scope: sync_scope}",
        "#sem , #scope , %ptr , %value (? , %mask )? @attrs : !ptr"),
    row("tt.atomic_poll",
        "(ptr: pointers, expected: ints = pointee(ptr), timeout?: i64) {sem: semantic, scope: sync_scope} -> (result = mask(ptr))",
        "#sem , #scope , %ptr , %expected (? timeout %timeout )? @attrs : !ptr , !expected -> !result"),
    row("tt.atomic_rmw",
        "(ptr: pointers, val = pointee(ptr), mask? = mask(ptr)) {atomic_rmw_op: rmw, sem: semantic, scope: sync_scope}
         -> (result = val)",
        "#atomic_rmw_op , #sem , #scope , %ptr , %val (? , %mask )? @attrs : @signature"),
    row("tt.atomic_cas",
        "(ptr: pointers, cmp = pointee(ptr), val = cmp) {sem: semantic, scope: sync_scope} -> (result = val)",
        "#sem , #scope , %ptr , %cmp , %val @attrs : @signature"),

    row("tt.make_tensor_ptr", "(base: pointer, lists*: int) {order: array<i32>} -> (result: block_pointer)",
        "%base @lists(i64,i64,i32) @attrs : @type(result,tt.ptr) @base_type").verify(&[|op| is::indexes(op, 3, 1)]),
    row("tt.advance", "(ptr: block_pointer, offsets*: i32) -> (result = ptr)",
        "%ptr , [ %offsets ] @attrs : @type(result,tt.ptr)").verify(&[|op| is::indexes(op, 1, 1)]),
    row("tt.make_tensor_descriptor",
        "(base: pointer, lists*: int) {padding: padding_option = zero} -> (result: descriptor)",
        "%base @lists(i32,i64) @attrs : @type(base,tt.ptr) , @type(result,tt.tensordesc)")
        .verify(&[|op| is::indexes(op, 2, 1)]),
    row("tt.descriptor_load", "(desc: descriptor, indices*: i32) {..caching} -> (result: tile)",
        "%desc [ %indices ] @hints : !desc -> !result").verify(&[|op| is::indexes(op, 1, 1), is::moves_block]),
    row("tt.descriptor_store", "(desc: descriptor, src: tile, indices*: i32)",
        "%desc [ %indices ] , %src @attrs : !desc , !src").verify(&[|op| is::indexes(op, 1, 2), is::moves_block]),
    row("tt.descriptor_reduce", "(desc: descriptor, src: tile, indices*: i32) {kind: reduce_kind}",
        "#kind , %desc [ %indices ] , %src @attrs : !desc , !src")
        .verify(&[|op| is::indexes(op, 1, 2), is::moves_block]),
    row("tt.descriptor_gather", "(desc: descriptor, x_offsets: tile<i16 | i32>, y_offset: i32) -> (result: tile)",
        "%desc [ %x_offsets , %y_offset ] @attrs : @signature").verify(&[is::moves_rows]),
    row("tt.descriptor_scatter", "(desc: descriptor, x_offsets: tile<i16 | i32>, y_offset: i32, src: tile)",
        "%desc [ %x_offsets , %y_offset ] , %src @attrs : !operands").verify(&[is::moves_rows]),

    row("tt.make_range", "{start: i32, end: i32} -> (result: tile<i32>)", "@attrs : !result").verify(&[is::range]),
    row("tt.splat", "(src = element(result)) -> (result: tile)", "@cast"),
    row("tt.unsplat", "(src: tile) -> (result = element(src))", "%src @attrs : !src").verify(&[is::reshape]),
    row("tt.expand_dims", "(src: tile) {axis: i32} -> (result: tile)", "@cast").verify(&[same_lanes, is::reshape]),
    row("tt.reshape", "(src: tile) {allow_reorder: unit, efficient_layout: unit} -> (result: tile)",
        "%src allow_reorder=allow_reorder efficient_layout=efficient_layout @attrs : !src -> !result")
        .verify(&[same_lanes, is::reshape]),
    row("tt.broadcast", "(src: tile) -> (result: tile)", "@cast").verify(&[same_lanes, is::broadcast]),
    row("tt.trans", "(src: tile) {order: array<i32>} -> (result: tile)", "@cast").verify(&[same_lanes, is::transpose]),
    row("tt.cat", "(lhs: tile, rhs = lhs) -> (result: tile)", "%lhs , %rhs @attrs : !lhs -> !result")
        .verify(&[same_lanes, is::cat]),
    row("tt.join", "(lhs: tile, rhs = lhs) -> (result: tile)", "%lhs , %rhs @attrs : !lhs -> !result")
        .verify(&[same_lanes, |op| is::pairs(op.operand(0), op.result(0))]),
    row("tt.split", "(src: tile) -> (outLHS: tile, outRHS = outLHS)", "%src @attrs : !src -> !outLHS")
        .verify(&[same_lanes, |op| is::pairs(op.result(0), op.operand(0))]),
    row("tt.gather", "(src: tile, indices: tile<int>) {axis: i32, efficient_layout: unit} -> (result: tile)",
        "%src [ %indices ] @attrs : @signature").verify(&[same_lanes, is::gather]),
    row("tt.histogram", "(src: tile<int>, mask? = bool(src)) -> (result: tile<int>)",
        "%src (? , %mask )? @attrs : !src -> !result"),

    row("tt.reduce", "(srcs*: tile) {axis: i32} -> (result*: data) &combineOp:1", GENERIC).verify(&[is::combines]),
    row("tt.scan", "(srcs*: tile) {axis: i32, reverse: i1} -> (result*: tile) &combineOp:1", GENERIC)
        .verify(&[is::combines]),
    row("tt.reduce.return", "(values*) terminator in(tt.reduce)", "%values @attrs : !values"),
    row("tt.scan.return", "(values*) terminator in(tt.scan)", "%values @attrs : !values"),
    row("tt.dot", "(a: tile<int | float>, b: tile<int | float>, c: tile<int | float>) {..product} -> (d = c)",
        "%a , %b , %c (? , inputPrecision = #inputPrecision )? @attrs : !a * !b -> !d").verify(&[is::dot]),
    row("tt.dot_scaled",
        "(a: tile<i8 | float>, b: tile<i8 | float>, c: tile<float>, a_scale?: tile<i8 | float>, b_scale?: tile<i8 | float>)
         {a_elem_type: scaled_type, b_elem_type: scaled_type, fastMath: i1, lhs_k_pack: i1 = true, rhs_k_pack: i1 = true}
         -> (d = c)",
        "%a (? scale %a_scale )? , %b (? scale %b_scale )? , %c lhs = #a_elem_type rhs = #b_elem_type @attrs
         : !a (? , !a_scale )? * !b (? , !b_scale )? -> !d"),
];
