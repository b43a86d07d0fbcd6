//! The builtin dialect.

use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::{Dialect, Row, row};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "builtin",
    words: &[],
    rows: &[ROWS],
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("builtin.module",
        "{sym_name?: name, sym_visibility?: string} &body:1 isolated no_terminator graph symbol_table",
        "(? #sym_name )? @attributes &body").verify(&[takes_no_arguments]),
    row("builtin.unrealized_conversion_cast", "(inputs*) -> (outputs*)", "@typed(inputs) to !outputs @attrs"),
];

/// For an op whose one region is a container, or is entered with nothing.
pub(super) fn takes_no_arguments(op: Op<'_>) -> Verdict {
    let arguments = op
        .region(0)
        .entry()
        .map_or(0, |entry| entry.arguments().len());
    ensure!(arguments == 0, "cannot have arguments in its region");
    Ok(())
}
