//! What a dialect is written against: the notation of rows, the table that holds them, and the
//! [`Parser`] that reads an op by its row. `docs/syntax.md` describes the notation.
//!
//! One [`Row`] for each op gives both its custom syntax and its [`Schema`](crate::schema::Schema),
//! so that a parsed op always has the operands, results, attributes, regions and successors that
//! its row declares. A [`Dialect`] is tables of rows, and the [`Word`]s that they use beside those
//! of [`vocabulary`].
//!
//! A hook gets the parser and the op's [`Draft`](crate::Draft). It fills groups and sets attributes
//! by name, and the builder's inference and checks follow as for any op. [`Parser::region`] reads a
//! region, and the builder adds the ops that are not written. What a signature cannot say goes in
//! [`Row::verify`], which runs once every op has passed its row and symbols resolve. An older
//! generic form needs an upgrade, and an older custom form is a choice in the row.

mod notation;
mod parser;
mod row;
mod table;

pub(crate) use self::notation::{pieces, vocabulary};
pub(crate) use self::parser::{
    AffineOperands, Argument, EmptyRegion, Parsed, Parser, with_enough_stack,
};
pub use self::parser::{MAX_INTEGER_WIDTH, MAX_NESTING, parse_type};
pub(crate) use self::row::{Dialect, GENERIC, Row, Word, row};
pub use self::table::Dialects;
pub(crate) use self::table::Upgrades;
