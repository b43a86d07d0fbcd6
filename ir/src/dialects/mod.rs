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
mod iree;
mod linalg;
mod llvm;
mod math;
mod memref;
mod mosaic;
mod nvgpu;
mod nvvm;
mod quant;
mod scf;
mod shape;
mod shaped;
pub mod stablehlo;
mod tasks;
mod tensor;
mod tosa;
mod triton;
mod ub;
pub(crate) mod upgrade;
mod vector;
pub mod windows;

use std::sync::{Arc, LazyLock};

use crate::syntax::{Dialect, Dialects};

#[rustfmt::skip]
const DIALECTS: &[&Dialect<'_>] = &[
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
    &iree::CODEGEN,
    &iree::FLOW,
    &iree::HAL,
    &iree::LINALG_EXT,
    &iree::MLIRI,
    &iree::TENSOR_EXT,
    &iree::UTIL,
    &linalg::DIALECT,
    &llvm::DIALECT,
    &math::DIALECT,
    &memref::DIALECT,
    &mosaic::DIALECT,
    &nvgpu::DIALECT,
    &nvvm::DIALECT,
    &quant::DIALECT,
    &scf::DIALECT,
    &shape::DIALECT,
    &stablehlo::CHECK,
    &stablehlo::CHLO,
    &stablehlo::DIALECT,
    &stablehlo::INTERPRETER,
    &tasks::DIALECT,
    &tensor::DIALECT,
    &tosa::DIALECT,
    &triton::GLUON,
    &triton::NVG,
    &triton::TT,
    &triton::TTG,
    &triton::TTNG,
    &ub::DIALECT,
    &vector::DIALECT,
];

/// The table that a reader starts from.
pub fn built_in_dialects() -> Arc<Dialects> {
    static TABLE: LazyLock<Arc<Dialects>> = LazyLock::new(|| {
        let mut table = Dialects::with_upgrades(upgrade::UPGRADES);
        for dialect in DIALECTS {
            table.add(dialect);
        }
        Arc::new(table)
    });
    Arc::clone(&TABLE)
}

/// The name of every op whose syntax and rules are built in.
pub fn known_ops() -> impl Iterator<Item = &'static str> {
    DIALECTS.iter().flat_map(|dialect| dialect.op_names())
}

/// Those of [`known_ops`] that are in this dialect.
pub fn known_ops_of(name: &str) -> impl Iterator<Item = &'static str> + use<> {
    let dialect = DIALECTS.iter().find(|dialect| dialect.name == name);
    dialect.into_iter().flat_map(|dialect| dialect.op_names())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_found_and_compiles() {
        let table = built_in_dialects();
        assert_eq!(known_ops().find(|name| !table.has_op(name)), None);
        let faults: Vec<_> = known_ops()
            .filter_map(|name| table.check_row(name).err())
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
