//! The memref dialect.

pub(super) mod syntax;
pub(super) mod verify;

use super::atomic_kinds::ATOMIC_KIND;
use super::builtin::takes_no_arguments;
use super::shaped;
use crate::syntax::{Dialect, Row, Word, row};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "memref",
    words: &[
        shaped::SLICE_ATTRIBUTES,
        shaped::SLICE_SYNTAX,
        Word::Enum("atomic_kind", &ATOMIC_KIND),
        Word::Text("access", "nontemporal: i1 = false, alignment?: i64"),
        Word::Hook("initial_value", syntax::initial_value),
        Word::Hook("permutation", syntax::permutation),
        Word::Hook("transfer", syntax::transfer),
    ],
    rows: &[ROWS],
};

const CAST: &str = "%source @attrs : !source to !result";

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("memref.alloc memref.alloca",
        "(sizes*: index, symbols*: index) {alignment?: i64} -> (result: ranked_memref)",
        "( %sizes ) (? [ %symbols ] )? @attrs : !result").verify(&[verify::alloc, verify::alignment]),
    row("memref.alloca_scope", "-> (values*) &body:1 ends(memref.alloca_scope.return)", "@arrow(values) &body @attrs")
        .verify(&[takes_no_arguments]),
    row("memref.alloca_scope.return", "(values*) terminator in(memref.alloca_scope)", "@attrs @typed(values)")
        .verify(&[verify::yields_results]),
    row("memref.assume_alignment", "(memref: ranked_memref) {alignment: i32} -> (result? = memref)", "%memref , #alignment @attrs : !memref")
        .verify(&[verify::alignment]),
    row("memref.atomic_rmw",
        "(value: int | float = element(memref), memref: ranked_memref, indices*: index) {kind: atomic_kind} -> (result = value)",
        "#kind %value , %memref [ %indices ] @attrs : ( !value , !memref ) -> !result").verify(&[shaped::indexes::<1>, verify::atomic_kind]),
    row("memref.atomic_yield", "(value) terminator in(memref.generic_atomic_rmw)", "%value @attrs : !value")
        .verify(&[verify::yields_results]),
    row("memref.cast", "(source: memref) -> (result: memref)", CAST).verify(&[shaped::casts_shape, verify::keeps_space]),
    row("memref.collapse_shape",
        "(src: ranked_memref) {reassociation: [[i64]]} -> (result: ranked_memref)",
        "%src #reassociation @attrs : !src into !result").verify(&[shaped::collapses, verify::keeps_space]),
    row("memref.copy", "(source: memref, target: memref)", "%source , %target @attrs : !source to !target")
        .verify(&[shaped::copies_to_second]),
    row("memref.dealloc", "(memref: memref)", "%memref @attrs : !memref"),
    row("memref.dim", "(source: memref, index: index) -> (result: index)", "@attrs %source , %index : !source")
        .verify(&[shaped::has_dimensions]),
    row("memref.distinct_objects", "(memrefs*: ranked_memref) -> (distinct* = memrefs)", "%memrefs @attrs : !memrefs"),
    row("memref.dma_start", "(values*)", "@transfer").verify(&[verify::dma_start]),
    row("memref.dma_wait", "(tag: ranked_memref, indices*: index, count: index)", "%tag [ %indices ] , %count @attrs : !tag")
        .verify(&[|op| shaped::index_count(op.operand(0).ty(), op.operands().len() - 2)]),
    row("memref.expand_shape",
        "(src: ranked_memref, sizes*: index) {reassociation: [[i64]], static_output_shape: array<i64>} -> (result: ranked_memref)",
        "%src #reassociation output_shape @mixed(sizes,static_output_shape) @attrs : !src into !result")
        .verify(&[shaped::expands, verify::keeps_space]),
    row("memref.extract_aligned_pointer_as_index", "(source: memref) -> (result: index)", "%source : !source -> !result @attrs"),
    row("memref.extract_strided_metadata",
        "(source: ranked_memref) -> (base: ranked_memref, offset: index, sizes_and_strides*: index)",
        "%source : !source -> !results @attrs").verify(&[shaped::keeps_element, verify::keeps_space, verify::metadata]),
    row("memref.generic_atomic_rmw",
        "(memref: ranked_memref<int | float>, indices*: index) -> (result = element(memref)) &body:1",
        "%memref [ %indices ] : !memref &body @attrs").verify(&[shaped::indexes::<0>, verify::atomic_body]),
    row("memref.get_global", "{name: symbol} -> (result: ranked_memref)", "#name : !result @attrs").verify(&[verify::get_global]),
    row("memref.global",
        "{sym_name: name, sym_visibility?: string, type: type<ranked_memref>, initial_value?: any, constant: unit, alignment?: i64}",
        "(? #sym_visibility )? constant=constant #sym_name : #type (? = @initial_value )? @attrs").verify(&[verify::global, verify::alignment]),
    row("memref.load",
        "(memref: ranked_memref, indices*: index) {..access, invariant: i1 = false} -> (result = element(memref))",
        "%memref [ %indices ] @attrs : !memref").verify(&[shaped::indexes::<0>, verify::alignment]),
    row("memref.memory_space_cast", "(source: memref) -> (result: memref)", CAST).verify(&[verify::memory_space_cast]),
    row("memref.prefetch",
        "(memref: ranked_memref, indices*: index) {isWrite: i1, localityHint: i32, isDataCache: i1}",
        "%memref [ %indices ] , @either(isWrite,read,write) , locality < #localityHint > , @either(isDataCache,instr,data) @attrs : !memref")
        .verify(&[shaped::indexes::<0>]),
    row("memref.rank", "(memref: memref) -> (result: index)", "%memref @attrs : !memref"),
    row("memref.realloc",
        "(source: ranked_memref, size?: index) {alignment?: i64} -> (result: ranked_memref)",
        "%source (? ( %size ) )? @attrs : !source to !result")
        .verify(&[shaped::keeps_element, shaped::sizes_result::<1>, verify::keeps_space, verify::has_no_layouts, verify::realloc, verify::alignment]),
    row("memref.reinterpret_cast",
        "(source: memref, offsets*: index, sizes*: index, strides*: index) {..slice_lists} -> (result: ranked_memref)",
        "%source to offset : @mixed(offsets,static_offsets) , sizes : @mixed(sizes,static_sizes) ,
            strides : @mixed(strides,static_strides) @attrs : !source to !result")
        .verify(&[shaped::keeps_element, verify::keeps_space, verify::reinterpret_cast]),
    row("memref.reshape",
        "(source: memref, shape: ranked_memref<int | index>) -> (result: memref)",
        "%source ( %shape ) @attrs : @signature").verify(&[shaped::reshapes, verify::has_no_layouts]),
    row("memref.store",
        "(value = element(memref), memref: ranked_memref, indices*: index) {..access}",
        "%value , %memref [ %indices ] @attrs : !memref").verify(&[shaped::indexes::<1>, verify::alignment]),
    row("memref.subview",
        "(source: ranked_memref, offsets*: index, sizes*: index, strides*: index) {..slice_lists} -> (result: ranked_memref)",
        "%source @slice @attrs : !source to !result").verify(&[shaped::takes_slice, verify::keeps_space]),
    row("memref.transpose",
        "(source: ranked_memref) {permutation: affine_map} -> (result: ranked_memref)",
        "%source @permutation @attrs : !source to !result").verify(&[shaped::keeps_element, verify::keeps_space, verify::transpose]),
    row("memref.view",
        "(source: ranked_memref<i8>, shift: index, sizes*: index) -> (result: ranked_memref)",
        "%source [ %shift ] [ %sizes ] @attrs : !source to !result")
        .verify(&[shaped::sizes_result::<2>, verify::keeps_space, verify::has_no_layouts, verify::view]),
];
