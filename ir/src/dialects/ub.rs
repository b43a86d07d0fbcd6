//! The `ub` dialect.

use crate::syntax::{Dialect, row};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "ub",
    words: &[],
    rows: &[&[
        row(
            "ub.poison",
            "{value: any = #ub.poison} -> (result)",
            "@attrs (? < #value > )? : !result",
        ),
        row("ub.unreachable", "terminator", "@attrs"),
    ]],
};
