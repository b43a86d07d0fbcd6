//! The `index` dialect.

use super::arith::casts_an_index;
use crate::schema::Enum;
use crate::syntax::{Dialect, Row, Word, row};

const PREDICATE: Enum = Enum::attribute(
    "index.cmp_predicate",
    "eq ne slt sle sgt sge ult ule ugt uge",
);

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "index",
    rows: &[ROWS],
    words: &[Word::Enum("predicate", &PREDICATE)],
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("index.add index.sub index.mul index.divs index.divu index.ceildivs index.ceildivu index.floordivs index.rems
         index.remu index.maxs index.maxu index.mins index.minu index.shl index.shrs index.shru index.and index.or
         index.xor",
        "(lhs: index, rhs: index) -> (result: index)",
        "%lhs , %rhs @attrs"),
    row("index.cmp", "(lhs: index, rhs: index) {pred: predicate} -> (result: i1)", "#pred ( %lhs , %rhs ) @attrs"),
    row("index.casts index.castu",
        "(input: any_int | index) -> (output: any_int | index)",
        "%input @attrs : !input to !output").verify(&[casts_an_index]),
    row("index.constant", "{value: index} -> (result: index)", "@attrs #value"),
    row("index.bool.constant", "{value: i1} -> (result: i1)", "@attrs #value"),
    row("index.sizeof", "-> (result: index)", "@attrs"),
];
