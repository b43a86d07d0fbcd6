//! The vector dialect, with the ops that MLIR 22 no longer has.

mod access;
mod reductions;
mod shapes;
mod syntax;

use super::checks::integer;
use crate::module::Op;
use crate::schema::{Enum, Verdict, ensure};
use crate::syntax::Word::{self, Class, Derived, Hook, Text};
use crate::syntax::{Dialect, Row, row};
use crate::uniqued::{Attr, Type, TypeKind};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "vector",
    rows: &[SHAPES, REDUCTIONS, ACCESSES],
    words: WORDS,
};

const KIND: Enum = Enum::attribute(
    "vector.kind",
    "add mul minui minsi minnumf maxui maxsi maxnumf and or xor minimumf maximumf minimumnumf
     maximumnumf",
);
const ITERATOR: Enum = Enum::attribute("vector.iterator_type", "parallel reduction");
const PUNCTUATION: Enum = Enum::attribute(
    "vector.punctuation",
    "no_punctuation newline comma open close",
);

const WORDS: &[Word] = &[
    Word::Enum("combining_kind", &KIND),
    Word::Enum("iterator_type", &ITERATOR),
    Word::Enum("punctuation_kind", &PUNCTUATION),
    Word::Enum("fastmath_flags", &super::arith::FASTMATH),
    Class("ranked", "vector of rank 1 or more", |ty| {
        !extents(ty).is_empty()
    }),
    Class("fixed", "fixed-length vector", |ty| {
        is_vector(ty) && extents(ty).iter().all(|extent| !extent.scalable)
    }),
    Class("scalable1d", "scalable 1-D vector", |ty| {
        matches!(extents(ty)[..], [Extent { scalable: true, .. }])
    }),
    Class("number", "number", |ty| ty.bit_width().is_some()),
    Text("buffer", "ranked_memref | ranked_tensor"),
    Derived("doubled", syntax::doubled),
    Derived("halved", syntax::halved),
    Derived("shuffled", syntax::shuffled),
    Hook("trait", syntax::contraction_trait),
    Hook("outer_type", syntax::outer_type),
    Hook("element_types", syntax::element_types),
    Hook("transfer_defaults", syntax::transfer_defaults),
    Hook("masked_op", syntax::masked_op),
    Hook("passthru_type", syntax::passthru_type),
    Hook("printed_value", syntax::printed_value),
];

const CAST: &str = "%source @attrs : !source to !res";

#[rustfmt::skip]
const SHAPES: &[Row] = &[
    row("vector.broadcast", "(source) -> (res: vector)", CAST).verify(&[same_elements, shapes::broadcast]),
    row("vector.splat", "(source = element(res)) -> (res: vector)", "%source @attrs : !res"),
    row("vector.shape_cast", "(source: vector) -> (res: vector)", CAST).verify(&[same_elements, shapes::shape_cast]),
    row("vector.bitcast", "(source: vector<number>) -> (res: vector<number>)", CAST).verify(&[shapes::bitcast]),
    row("vector.extract", "(source: vector, position*: index) {static_position: array<i64>} -> (res)",
        "%source @mixed(position,static_position) @attrs : !res from !source").verify(&[same_elements, shapes::extract]),
    row("vector.insert", "(value, dest: vector, position*: index) {static_position: array<i64>} -> (res = dest)",
        "%value , %dest @mixed(position,static_position) @attrs : !value into !dest").verify(&[same_elements, shapes::insert]),
    row("vector.extractelement", "(source: vector, position?: int | index) -> (res = element(source))",
        "%source [ (? %position : !position )? ] @attrs : !source").verify(&[|op| shapes::element_position(op, 0)]),
    row("vector.insertelement", "(value = element(dest), dest: vector, position?: int | index) -> (res = dest)",
        "%value , %dest [ (? %position : !position )? ] @attrs : !dest").verify(&[|op| shapes::element_position(op, 1)]),
    row("vector.scalable.extract", "(source: scalable1d) {pos: i64} -> (res: vector1d)",
        "%source [ #pos ] @attrs : !res from !source").verify(&[same_elements, |op| shapes::scalable_position(op, op.result(0).ty())]),
    row("vector.scalable.insert", "(value: vector1d, dest: scalable1d) {pos: i64} -> (res = dest)",
        "%value , %dest [ #pos ] @attrs : !value into !dest").verify(&[same_elements, |op| shapes::scalable_position(op, op.operand(0).ty())]),
    row("vector.extract_strided_slice", "(source: ranked) {offsets: [i64], sizes: [i64], strides: [i64]} -> (res: ranked)",
        "%source @attrs : !source to !res")
        .verify(&[same_elements, shapes::extract_slice]),
    row("vector.insert_strided_slice", "(value: ranked, dest: ranked) {offsets: [i64], strides: [i64]} -> (res = dest)",
        "%value , %dest @attrs : !value into !dest")
        .verify(&[same_elements, shapes::insert_slice]),
    row("vector.from_elements", "(elements* = element(res)) -> (res: fixed)", "%elements @attrs : !res")
        .verify(&[|op| shapes::lane_count(op.result(0).ty(), op.operands().len())]),
    row("vector.to_elements", "(source: fixed) -> (elements* = element(source))", "%source @attrs : !source @element_types")
        .verify(&[|op| shapes::lane_count(op.operand(0).ty(), op.results().len())]),
    row("vector.transpose", "(source: vector) {permutation: array<i64>} -> (res: vector)",
        "%source , #permutation @attrs : !source to !res").verify(&[same_elements, shapes::transpose]),
    row("vector.flat_transpose", "(source: vector1d) {rows: i32, columns: i32} -> (res = source)", "%source @attrs : !source -> !res")
        .verify(&[|op| shapes::flat_matrix(op, op.operand(0).ty(), "rows", "columns")]),
    row("vector.shuffle", "(v1: fixed, v2: fixed) {mask: array<i64>} -> (res = shuffled(v1))", "%v1 , %v2 #mask @attrs : !v1 , !v2")
        .verify(&[shapes::shuffle]),
    row("vector.interleave", "(lhs: vector, rhs = lhs) -> (res = doubled(lhs))", "%lhs , %rhs @attrs : !lhs (? -> !res )?"),
    row("vector.deinterleave", "(source: ranked) -> (even = halved(source), odd = even)", "%source @attrs : !source -> !even"),
    row("vector.step", "-> (res: vector1d<index | int>)", "@attrs : !res"),
    row("vector.vscale", "-> (res: index)", "@attrs"),
    row("vector.constant_mask", "{mask_dim_sizes: array<i64>} -> (res: vector<i1>)", "#mask_dim_sizes @attrs : !res")
        .verify(&[shapes::constant_mask]),
    row("vector.create_mask", "(sizes*: index) -> (res: vector<i1>)", "%sizes @attrs : !res").verify(&[shapes::create_mask]),
    row("vector.print", "(source?: number | vector) {punctuation: punctuation_kind := newline, stringLiteral?: string}",
        "@printed_value (? str #stringLiteral )? (? punctuation #punctuation )? (? str #stringLiteral )? @attrs")
        .verify(&[print]),
];

#[rustfmt::skip]
const REDUCTIONS: &[Row] = &[
    row("vector.fma", "(lhs: vector<float>, rhs = lhs, acc = lhs) -> (res = lhs)", "%lhs , %rhs , %acc @attrs : !lhs"),
    row("vector.reduction", "(source: vector, acc? = res) {kind: combining_kind, fastmath: fastmath_flags = none} -> (res = element(source))",
        "#kind , %source (? , %acc )? @attrs : !source into !res")
        .verify(&[reductions::kind, reductions::reduction]),
    row("vector.multi_reduction",
        "(source: ranked, acc) {kind: combining_kind, reduction_dims: array<i64>, fastmath: fastmath_flags = none} -> (res = acc)",
        "#kind , %source , %acc @attrs #reduction_dims : !source to !res")
        .verify(&[same_elements, reductions::kind, reductions::multi_reduction]),
    row("vector.scan", "(source: ranked, initial: vector) {kind: combining_kind, reduction_dim: i64, inclusive: i1} -> (res = source, last = initial)",
        "#kind , %source , %initial @attrs : !source , !initial").verify(&[reductions::kind, reductions::scan]),
    row("vector.contract",
        "(lhs: ranked<number>, rhs: ranked<number>, acc: number | vector<number>)
         {indexing_maps: [affine_map], iterator_types: [iterator_type], kind: combining_kind := add,
          fastmath: fastmath_flags = none} -> (res = acc)",
        "@trait %lhs , %rhs , %acc @attrs : !lhs , !rhs (? , !acc )? into !res").verify(&[reductions::kind, reductions::contract]),
    row("vector.outerproduct", "(lhs: vector1d, rhs: number | vector1d, acc? = res) {kind: combining_kind := add} -> (res: ranked)",
        "%lhs , %rhs (? , %acc )? @attrs : !lhs , !rhs @outer_type").verify(&[same_elements, reductions::kind, reductions::outerproduct]),
    row("vector.matrix_multiply", "(lhs: vector1d<number>, rhs: vector1d) {lhs_rows: i32, lhs_columns: i32, rhs_columns: i32} -> (res: vector1d)",
        "%lhs , %rhs @attrs : @signature").verify(&[same_elements, reductions::matrix_multiply]),
    row("vector.mask", "(mask: vector<i1>, passthru?) -> (values*) &body:1 ends(vector.yield)",
        "%mask (? , %passthru )? @masked_op @attrs : !mask @arrow(values) @passthru_type").verify(&[reductions::mask]),
    row("vector.yield", "(values*) terminator", "@attrs @typed(values)"),
];

#[rustfmt::skip]
const ACCESSES: &[Row] = &[
    row("vector.transfer_read",
        "(base: buffer, indices*: index, padding = element(base), mask?: vector<i1>) {permutation_map: affine_map, in_bounds: [i1]} -> (res: vector)",
        "%base [ %indices ] , %padding (? , %mask )? @attrs : !base , !res @transfer_defaults(res)").verify(&[access::transfer_read]),
    row("vector.transfer_write",
        "(value: vector, base: buffer, indices*: index, mask?: vector<i1>) {permutation_map: affine_map, in_bounds: [i1]} -> (res?: ranked_tensor = base)",
        "%value , %base [ %indices ] (? , %mask )? @attrs : !value , !base @transfer_defaults(value)").verify(&[access::transfer_write]),
    row("vector.load", "(base: ranked_memref, indices*: index) {nontemporal: i1 = false, alignment?: i64} -> (res: vector)",
        "%base [ %indices ] @attrs : !base , !res").verify(&[access::load]),
    row("vector.store", "(value: vector, base: ranked_memref, indices*: index) {nontemporal: i1 = false, alignment?: i64}",
        "%value , %base [ %indices ] @attrs : !base , !value").verify(&[access::store]),
    row("vector.maskedload vector.expandload",
        "(base: ranked_memref, indices*: index, mask = bool(res), pass_thru = res) {alignment?: i64} -> (res: ranked)",
        "%base [ %indices ] , %mask , %pass_thru @attrs : !base , !mask , !pass_thru into !res").verify(&[access::masked]),
    row("vector.maskedstore vector.compressstore", "(base: ranked_memref, indices*: index, mask = bool(value), value: ranked) {alignment?: i64}",
        "%base [ %indices ] , %mask , %value @attrs : !base , !mask , !value").verify(&[access::masked]),
    row("vector.gather",
        "(base: buffer, offsets*: index, indices: ranked<any_int | index>, mask = bool(res), pass_thru = res) {alignment?: i64} -> (res: ranked)",
        "%base [ %offsets ] [ %indices ] , %mask , %pass_thru @attrs : !base , !indices , !mask , !pass_thru into !res").verify(&[access::indexed]),
    row("vector.scatter",
        "(base: buffer, offsets*: index, indices: ranked<any_int | index>, mask = bool(value), value: ranked) {alignment?: i64} -> (res?: ranked_tensor = base)",
        "%base [ %offsets ] [ %indices ] , %mask , %value @attrs : !base , !indices , !mask , !value (? -> !res )?")
        .verify(&[access::indexed, |op| access::result_of_write(op, 0)]),
    row("vector.type_cast", "(source: ranked_memref) -> (res: ranked_memref)", CAST).verify(&[access::type_cast]),
];

/// One dimension of a vector type.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Extent {
    len: u64,
    scalable: bool,
}

impl Extent {
    const ONE: Self = Self::fixed(1);

    const fn fixed(len: u64) -> Self {
        Self {
            len,
            scalable: false,
        }
    }
}

fn is_vector(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Vector { .. })
}

/// None for any other type.
fn extents(ty: &Type) -> Vec<Extent> {
    let TypeKind::Vector {
        shape, scalable, ..
    } = ty.kind()
    else {
        return Vec::new();
    };
    shape
        .iter()
        .zip(scalable)
        .map(|(&len, &scalable)| Extent { len, scalable })
        .collect()
}

fn vector_of(extents: &[Extent], element: &Type) -> TypeKind {
    let (shape, scalable) = extents
        .iter()
        .map(|extent| (extent.len, extent.scalable))
        .unzip();
    TypeKind::Vector {
        shape,
        scalable,
        element: element.clone(),
    }
}

/// The element type of a vector, or any other type itself.
fn scalar_of(ty: &Type) -> &Type {
    ty.element().filter(|_| is_vector(ty)).unwrap_or(ty)
}

/// The type must be a vector of these extents, or may be its element if there are none.
fn expect_extents(what: &str, ty: &Type, wanted: &[Extent]) -> Verdict {
    ensure!(
        extents(ty) == wanted,
        "needs {what} to be {}, not {ty}",
        Type::new(vector_of(wanted, scalar_of(ty)))
    );
    Ok(())
}

/// An attribute that is an array of integers, dense or not.
fn integers(op: Op<'_>, name: &str) -> Vec<i64> {
    let Some(attr) = op.attr(name) else {
        return Vec::new();
    };
    let items = || {
        attr.as_array()
            .unwrap_or_default()
            .iter()
            .filter_map(Attr::as_i64)
            .collect()
    };
    attr.as_dense_array().map_or_else(items, <[_]>::to_vec)
}

fn same_element(one: &Type, other: &Type) -> Verdict {
    ensure!(
        scalar_of(one) == scalar_of(other),
        "needs {one} and {other} to have the same element type"
    );
    Ok(())
}

/// Of the first operand and the first result.
fn same_elements(op: Op<'_>) -> Verdict {
    same_element(op.operand(0).ty(), op.result(0).ty())
}

fn print(op: Op<'_>) -> Verdict {
    let is_plain = op.operands().len() == 0
        && op.attr("punctuation").and_then(Attr::keyword) == Some("newline");
    ensure!(
        is_plain || !op.has_attr("stringLiteral"),
        "cannot print a value or punctuation with a string"
    );
    Ok(())
}
