//! The rows of every dialect that we know; [`crate::syntax`] describes their notation.

mod affine;
mod arith;
pub(crate) mod atomic_kinds;
mod bufferization;
mod builtin;
mod cf;
mod checks;
mod complex;
pub mod dxsa;
mod func;
mod gpu;
mod index;
mod linalg;
mod llvm;
mod math;
mod memref;
mod mosaic;
mod nvgpu;
mod nvvm;
mod scf;
mod shaped;
mod tasks;
mod tensor;
mod triton;
mod ub;
pub(crate) mod upgrade;
mod vector;

use crate::syntax::{Dialect, Row};

#[rustfmt::skip]
const DIALECTS: &[&Dialect] = &[
    &affine::DIALECT,
    &arith::DIALECT,
    &bufferization::DIALECT,
    &builtin::DIALECT,
    &cf::DIALECT,
    &complex::DIALECT,
    &dxsa::DIALECT,
    &func::DIALECT,
    &gpu::DIALECT,
    &index::DIALECT,
    &linalg::DIALECT,
    &llvm::DIALECT,
    &math::DIALECT,
    &memref::DIALECT,
    &mosaic::DIALECT,
    &nvgpu::DIALECT,
    &nvvm::DIALECT,
    &scf::DIALECT,
    &tasks::DIALECT,
    &tensor::DIALECT,
    &triton::NVG,
    &triton::TT,
    &triton::TTG,
    &triton::TTNG,
    &ub::DIALECT,
    &vector::DIALECT,
];

/// The dialects whose ops may be written with no prefix.
const IMPLIED: [&str; 2] = ["builtin", "func"];

#[derive(Clone, Copy)]
pub(crate) struct Found {
    pub name: &'static str,
    pub dialect: &'static Dialect,
    pub row: &'static Row,
}

fn rows_of(dialect: &Dialect) -> impl Iterator<Item = &'static Row> + use<> {
    dialect.rows.iter().copied().flatten()
}

fn dialect_named(name: &str) -> Option<&'static Dialect> {
    DIALECTS
        .iter()
        .copied()
        .find(|dialect| dialect.name == name)
}

/// The name of every op whose syntax and rules are known.
pub fn known_ops() -> impl Iterator<Item = &'static str> {
    DIALECTS
        .iter()
        .flat_map(|dialect| known_ops_of(dialect.name))
}

/// Those of [`known_ops`] that are in this dialect.
pub fn known_ops_of(dialect: &str) -> impl Iterator<Item = &'static str> + use<> {
    dialect_named(dialect)
        .into_iter()
        .flat_map(rows_of)
        .flat_map(|row| row.names.split_ascii_whitespace())
}

/// The row of the op that some version of MLIR spells this way.
pub(crate) fn find(spelling: &str) -> Option<Found> {
    let name = upgrade::current_name(spelling);
    let Some((prefix, _)) = name.split_once('.') else {
        return IMPLIED
            .iter()
            .find_map(|dialect| find(&[dialect, ".", name].concat()));
    };
    let dialect = dialect_named(prefix)?;
    // Searching a row is far quicker than splitting it.
    rows_of(dialect)
        .filter(|row| row.names.contains(name))
        .find_map(|row| {
            Some(Found {
                name: row
                    .names
                    .split_ascii_whitespace()
                    .find(|own| *own == name)?,
                dialect,
                row,
            })
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::Parser;
    use crate::stack::SHALLOW;
    use crate::syntax::Spec;

    #[test]
    fn every_row_compiles() {
        let compile = |name| {
            Spec::compile(
                &mut Parser::new("", SHALLOW),
                name,
                Some(find(name).expect(name)),
            )
            .err()
        };
        let faults: Vec<_> = known_ops()
            .filter_map(compile)
            .map(|error| error.message)
            .collect();
        assert!(faults.is_empty(), "{faults:#?}");
    }

    #[test]
    fn no_op_has_two_rows() {
        let mut seen = std::collections::HashSet::new();
        assert_eq!(known_ops().find(|name| !seen.insert(*name)), None);
    }
}
