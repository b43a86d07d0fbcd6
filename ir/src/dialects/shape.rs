//! The part of the `shape` dialect that programs in StableHLO use. A shape is a tensor of indices
//! and a size is an `index`: the types `!shape.shape` and `!shape.size` have no meaning here.

use crate::builder::Draft;
use crate::syntax::Word::{Hook, Text};
use crate::syntax::{Dialect, Parsed, Parser, Row, row};
use crate::uniqued::{AttrKind, Dense, TypeKind};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "shape",
    rows: &[ROWS],
    words: &[
        Text("extents", "tensor<index> | !shape.shape"),
        Text("size", "index | !shape.size"),
        Hook("extent_list", extent_list),
    ],
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("shape.const_shape", "{shape: elements} -> (result: extents)", "@attrs @extent_list : !result"),
    row("shape.shape_of", "(arg: shaped) -> (result: extents)", "%arg @attrs : !arg -> !result"),
    row("shape.num_elements shape.rank", "(shape: extents) -> (result: size)", "%shape @attrs : !shape -> !result"),
    row("shape.get_extent",
        "(shape: extents, dim: size) -> (extent: size)",
        "%shape , %dim @attrs : !shape , !dim -> !extent"),
    row("shape.dim", "(value: shaped, dim: size) -> (extent: size)", "%value , %dim @attrs : !value , !dim -> !extent"),
    row("shape.to_extent_tensor", "(input: extents) -> (result: tensor<index>)", "%input @attrs : !input -> !result"),
    row("shape.broadcast",
        "(shapes*: extents) {error?: string} -> (result: extents)",
        "%shapes @attrs : !shapes -> !result"),
    row("shape.is_broadcastable shape.shape_eq", "(shapes*: extents) -> (result: i1)", "%shapes @attrs : !shapes"),
    row("shape.cstr_broadcastable shape.cstr_eq",
        "(shapes*: extents) -> (result: !shape.witness)",
        "%shapes @attrs : !shapes"),
    row("shape.cstr_require", "(pred: i1) {msg: string} -> (result: !shape.witness)", "%pred , #msg @attrs"),
    row("shape.const_witness", "{passing: i1} -> (result: !shape.witness)", "#passing @attrs"),
    row("shape.assuming_all", "(inputs*: !shape.witness) -> (result: !shape.witness)", "%inputs @attrs"),
    row("shape.assuming",
        "(witness: !shape.witness) -> (outputs*) &body:1 ends(shape.assuming_yield)",
        "%witness @arrow(outputs) &body @attrs")
        .verify(&[|op| super::checks::regions_give_results(op, "shape.assuming_yield")]),
    row("shape.assuming_yield", "(values*) terminator in(shape.assuming)", "@attrs @typed(values)"),
];

/// `[2, 3]`, which the generic form holds as dense elements.
fn extent_list(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let extents: Vec<i64> = parser.list("[", "]", Parser::integer)?;
    let bytes = extents.iter().flat_map(|extent| extent.to_le_bytes());
    op.set(parser.make(), "shape", |make| {
        let element = make.index_type();
        let ty = make.ty(TypeKind::Tensor {
            shape: Some(vec![Some(extents.len() as i64)]),
            element,
            encoding: None,
        });
        let dense = Dense::new(ty, bytes.collect(), size_of::<i64>());
        make.attr(AttrKind::Dense(dense))
    });
    Ok(())
}
