//! The rows of every dialect that we know; [`crate::syntax`] describes their notation.

mod affine;
mod arith;
mod bufferization;
mod builtin;
mod cf;
mod checks;
mod complex;
pub mod dxsa;
mod func;
mod gpu;
mod index;
pub(crate) mod linalg;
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

fn ops_of(dialect: &'static Dialect) -> impl Iterator<Item = Found> {
    let rows = dialect.rows.iter().copied().flatten();
    rows.flat_map(move |row| row.names.split_ascii_whitespace().map(move |name| Found { name, dialect, row }))
}

/// The name of every op whose syntax and rules are known.
pub fn known_ops() -> impl Iterator<Item = &'static str> {
    DIALECTS.iter().copied().flat_map(ops_of).map(|found| found.name)
}

/// The row of the op that some version of MLIR spells this way.
pub(crate) fn find(spelling: &str) -> Option<Found> {
    let name = upgrade::current_name(spelling);
    let Some((prefix, _)) = name.split_once('.') else {
        return IMPLIED.iter().find_map(|dialect| find(&format!("{dialect}.{name}")));
    };
    let dialects = DIALECTS.iter().copied().filter(|dialect| dialect.name == prefix);
    dialects.flat_map(ops_of).find(|found| found.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse::Parser;
    use crate::stack::SHALLOW;
    use crate::syntax::Spec;

    #[test]
    fn every_row_compiles() {
        let compile = |name| Spec::compile(&mut Parser::new("", SHALLOW), name, Some(find(name).expect(name))).err();
        let faults: Vec<_> = known_ops().filter_map(compile).map(|error| error.message).collect();
        assert!(faults.is_empty(), "{faults:#?}");
    }

    #[test]
    fn no_op_has_two_rows() {
        let mut seen = std::collections::HashSet::new();
        assert_eq!(known_ops().find(|name| !seen.insert(*name)), None);
    }
}
