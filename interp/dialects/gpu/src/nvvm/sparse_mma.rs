//! `nvvm.mma.sp.sync`.

use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::{OpContext, Step};

use super::matrices::{Registers, product_of_warp};
use crate::attributes::flag;
use crate::hardware::sparse_mma::{Metadata, SparseProduct};
use crate::operands::{give_entries, number, unsigned};

pub(super) fn register(ops: &mut Ops) {
    ops.define("nvvm.mma.sp.sync", SparseMma::prepare, SparseMma::run)
        .partial("floats of 4 and 6 bits");
}

/// `D = A × B + C`, where half of A is stored.
struct SparseMma {
    sparse: SparseProduct,
    registers: Registers,
    metadata: Operand,
    selector: Operand,
}

impl SparseMma {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            sparse: SparseProduct {
                product: product_of_warp(op)?,
                is_ordered: flag(op, "orderedMetadata"),
            },
            registers: Registers::named(op)?,
            metadata: op.named("metadata")?,
            selector: op.named("selector")?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let fragments = self.registers.read(cx, self.sparse.product)?;
        let metadata = Metadata {
            register: number(cx, self.metadata)?,
            selector: unsigned(cx, self.selector, "the sparsity selector")? as usize,
        };
        self.sparse.multiply(cx, fragments, metadata, give_entries)
    }
}
