//! The `linalg` dialect.

mod body;
mod maps;
mod named;
pub(super) mod syntax;
mod verify;

use self::verify::{one_element_type, structured};
use crate::schema::Enum;
use crate::syntax::Word::{self, Hook, Text};
use crate::syntax::{Dialect, Row, row};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "linalg",
    rows: &[ROWS, &named::ROWS],
    words: WORDS,
};

macro_rules! unary {
    () => {
        "exp log abs ceil floor negf reciprocal round sqrt rsqrt square tanh erf \
         sin cos tan acos acosh asin asinh atan atanh log10 log1p log2"
    };
}

macro_rules! binary {
    () => {
        "add sub mul div div_unsigned max_signed min_signed max_unsigned min_unsigned powf"
    };
}

#[rustfmt::skip]
const WORDS: &[Word] = &[
    Word::Enum("iterator", &Enum::attribute("linalg.iterator_type", "parallel reduction")),
    Word::Enum("type_fn", &Enum::attribute("linalg.type_fn", "cast_signed cast_unsigned")),
    Word::Enum("unary_fn", &Enum::attribute("linalg.unary_fn", unary!())),
    Word::Enum("binary_fn", &Enum::attribute("linalg.binary_fn", binary!())),
    Word::Enum("elementwise_kind", &Enum::attribute("linalg.elementwise_kind", concat!(unary!(), " ", binary!(), " select"))),
    Word::Enum("winograd", &Enum::integer(32, "F_2_3 F_4_3 F_2_5")),
    Text("buffer", "ranked_tensor | ranked_memref"),
    Text("cast", "cast: type_fn = cast_signed"),
    Text("tiling", "outer_dims_perm: array<i64> = [], inner_dims_pos: array<i64>, static_inner_tiles: array<i64>"),
    Text("tiles", "(? outer_dims_perm = #outer_dims_perm )? inner_dims_pos = #inner_dims_pos
                   inner_tiles = @mixed(tiles,static_inner_tiles) into %dest @attrs : !source -> !dest @result_of_dest"),
    Text("ins_outs", "ins ( %input : !input ) outs ( %init : !init )"),
    Text("winograd_syntax", "@attrs (? fmr ( #fmr ) | m ( #m ) r ( #r ) )! @ins_outs -> !result"),
    Hook("named", syntax::named),
    Hook("operands", syntax::operands),
    Hook("traits", syntax::traits),
    Hook("result_of_dest", syntax::result_of_dest),
    Hook("moves", syntax::moves),
    Hook("with_payload", syntax::with_payload),
];

const WINOGRAD_SIGNATURE: &str = "(input: ranked_tensor, init: ranked_tensor)
    {fmr: winograd, m?: i64, r?: i64} -> (result = init)";

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("linalg.yield", "(values*) terminator", "%values @attrs (? : !values )?"),
    row("linalg.index", "{dim: i64} -> (result: index)", "#dim @attrs : !result").verify(&[verify::index]),
    row("linalg.generic",
        "(inputs*, inits*: buffer)
         {indexing_maps: [affine_map], iterator_types: [iterator], doc?: string, library_call?: string}
         -> (outputs*: ranked_tensor) &body:1 ends(linalg.yield)",
        "@traits @operands(inputs,inits) (? attrs = @attrs )? &body @arrow(outputs)").verify(&[structured]),
    row("linalg.map",
        "(inputs*: buffer, init: buffer) -> (outputs*) &body:1 ends(linalg.yield)",
        "@with_payload(inputs,init)").verify(&[structured]),
    row("linalg.reduce",
        "(buffers*: buffer) {dimensions: array<i64>} -> (outputs*) &body:1 ends(linalg.yield)",
        "@with_payload(buffers,buffers)").verify(&[structured]),
    row("linalg.transpose",
        "(input: buffer, init: buffer) {permutation: array<i64>} -> (outputs*) &body:1 ends(linalg.yield)",
        "@operands(input,init) permutation = #permutation @attrs @moves").verify(&[structured]),
    row("linalg.broadcast",
        "(input: buffer, init: buffer) {dimensions: array<i64>} -> (outputs*) &body:1 ends(linalg.yield)",
        "@operands(input,init) dimensions = #dimensions @attrs @moves").verify(&[structured]),

    row("linalg.softmax",
        "(input: buffer, init: buffer) {dimension: i64} -> (outputs*)",
        "@attrs dimension ( #dimension ) @ins_outs (? -> !outputs )?").verify(&[one_element_type, verify::softmax]),
    row("linalg.pack",
        "(source: buffer, dest: buffer, padding? = element(source), tiles*: index) {..tiling}
         -> (result? = dest)",
        "%source (? padding_value ( %padding : !padding ) )? @tiles")
        .verify(&[one_element_type, |op| verify::tiling(op, "source", "dest")]),
    row("linalg.unpack",
        "(source: buffer, dest: buffer, tiles*: index) {..tiling} -> (result? = dest)",
        "%source @tiles").verify(&[one_element_type, |op| verify::tiling(op, "dest", "source")]),
    row("linalg.winograd_filter_transform", WINOGRAD_SIGNATURE, "@winograd_syntax")
        .verify(&[one_element_type, |op| verify::ranks(op, [4, 4])]),
    row("linalg.winograd_input_transform", WINOGRAD_SIGNATURE, "@winograd_syntax")
        .verify(&[one_element_type, |op| verify::ranks(op, [4, 6])]),
    row("linalg.winograd_output_transform", WINOGRAD_SIGNATURE, "@winograd_syntax")
        .verify(&[one_element_type, |op| verify::ranks(op, [6, 4])]),
];
