//! The `stablehlo` dialect.

use super::arith;
use crate::syntax::{Dialect, Row, row};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "stablehlo",
    rows: &[ROWS],
    words: arith::WORDS,
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("stablehlo.constant", "{value: elements} -> (result: tensor)", "@attrs #value @typed_value"),
];
