//! The matrix ops of a warp.

use mliri_ir::Attr;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::Pointer;
use mliri_machine::{OpContext, Step};

use super::Subscript;
use crate::attributes::{amount, flag};
use crate::hardware::matrix::{Entry, Product, unpack};
use crate::hardware::mma::{self, Fragments, Layouts};
use crate::hardware::register_bits;
use crate::hardware::sparse_mma::{Metadata, SparseProduct};
use crate::hardware::tiles::{self, Orientation};
use crate::operands::give_entries;

/// No instruction has a matrix this large, and products of such extents cannot overflow.
pub(super) const MAX_EXTENT: u64 = 512;

pub(super) fn register(ops: &mut Ops) {
    ops.define("nvgpu.ldmatrix", LoadTiles::prepare, LoadTiles::run);
    ops.define("nvgpu.mma.sync", Multiply::prepare, Multiply::run);
    ops.define(
        "nvgpu.mma.sp.sync",
        MultiplySparse::prepare,
        MultiplySparse::run,
    );
}

/// `ldmatrix`: eight lanes for each tile name its rows. The indices of the others are ignored.
struct LoadTiles {
    row: Subscript,
    count: usize,
    orientation: Orientation,
}

impl LoadTiles {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            row: Subscript::prepare(op, "source", "indices")?,
            count: amount(op, "numTiles") as usize,
            orientation: Orientation::transposed_if(flag(op, "transpose")),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let names_a_row = (cx.position()?.lane() as usize) < self.count.saturating_mul(8);
        let row = if names_a_row {
            self.row.address(cx)?
        } else {
            Pointer::NULL
        };
        tiles::load(cx, row, self.count, self.orientation, give_entries)
    }
}

/// `mma.sync`: `C + A × B`, with A by rows and B by columns.
struct Multiply {
    a: Operand,
    b: Operand,
    c: Operand,
    product: Product,
}

impl Multiply {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [a, b, c] = op.all_named(["a", "b", "c"])?;
        let extents = op
            .attr("mmaShape")
            .and_then(Attr::as_array)
            .unwrap_or_default();
        let extent = |extent: &Attr| extent.as_u64().unwrap_or(0).min(MAX_EXTENT) as usize;
        let entries = [a, b, c].map(|operand| Entry::of(op.type_of(operand).lane()));
        let ([m, n, k], [Some(left), Some(right), Some(sum)]) = (extents, entries) else {
            return Err(Stop::invalid(
                "a product needs three extents, and vectors of numbers",
            ));
        };
        if left.as_factor() != left && !op.has_attr("tf32Enabled") {
            return Err(Stop::unsupported(
                "`nvgpu.mma.sync` on f32 without `tf32Enabled`",
            ));
        }
        let shape = [m, n, k].map(extent);
        let mut product = Product::new(shape, left.as_factor(), right.as_factor(), sum);
        // The op's lowering asks for `satfinite`.
        product.saturates = true;
        Ok(Self { a, b, c, product })
    }

    fn fragments(&self, cx: &OpContext<'_>) -> Result<Fragments> {
        let fragment = |operand, entry: Entry| unpack(&[cx.read(operand)?], entry.width());
        Ok(Fragments {
            a: fragment(self.a, self.product.a)?,
            b: fragment(self.b, self.product.b)?,
            c: fragment(self.c, self.product.c)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let fragments = self.fragments(cx)?;
        mma::multiply(cx, self.product, Layouts::ROW_COL, fragments, give_entries)
    }
}

/// `mma.sp.sync`: the same, where half of A is stored.
struct MultiplySparse {
    matrices: Multiply,
    metadata: Operand,
    selector: usize,
}

impl MultiplySparse {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            matrices: Multiply::prepare(op)?,
            metadata: op.named("metadata")?,
            selector: amount(op, "sparsitySelector") as usize,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let fragments = self.matrices.fragments(cx)?;
        let metadata = Metadata {
            register: register_bits(&cx.read(self.metadata)?)?,
            selector: self.selector,
        };
        let sparse = SparseProduct {
            product: self.matrices.product,
            is_ordered: false,
        };
        sparse.multiply(cx, fragments, metadata, give_entries)
    }
}
