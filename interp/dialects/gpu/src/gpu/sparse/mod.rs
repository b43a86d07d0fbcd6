//! The ops that call cuSPARSE. A handle describes buffers that it does not own, and no product
//! needs a workspace.

mod handles;
mod products;
mod storage;

use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_machine::{OpContext, Step};

use self::handles::{matrices, matrix, product};
use self::products::Multiplication;
use super::finish;
use crate::attributes::keyword;
use crate::hardware::broken;

pub(super) fn register(ops: &mut Ops) {
    handles::register(ops);
    define_accumulation(ops, "gpu.spmv", ["a", "x", "y"]);
    define_accumulation(ops, "gpu.spmm", ["a", "b", "c"]);
    define_accumulation(ops, "gpu.sddmm", ["a", "b", "c"]);
    ops.define(
        "gpu.spgemm_work_estimation_or_compute",
        SpGemm::prepare,
        SpGemm::compute,
    );
    ops.define("gpu.spgemm_copy", SpGemm::prepare, SpGemm::copy);
}

/// Defines an op that adds `op(A) × op(B)` to C, and the op that asks for the size of its
/// workspace. `names` are those of A, B and C in their rows.
fn define_accumulation(ops: &mut Ops, name: &str, names: [&'static str; 3]) {
    ops.define(
        name,
        move |op| Ok((op.all_named(names)?, Multiplication::prepare(op)?)),
        |(handles, multiplication), cx| {
            let matrices = matrices(cx, *handles)?;
            multiplication.accumulate(cx, &matrices)?;
            finish(cx, [])
        },
    );
    ops.define(
        &format!("{name}_buffer_size"),
        move |op| {
            let sizes = op
                .results()
                .filter(|result| !result.ty().is_dialect("gpu.async.token"));
            Ok((op.all_named(names)?, sizes.count()))
        },
        |&(handles, size_count), cx| {
            matrices(cx, handles)?;
            finish(cx, vec![Value::index(0); size_count])
        },
    );
}

/// A step of the product of two sparse matrices.
struct SpGemm {
    descriptor: Operand,
    /// The handles of A, B and C.
    matrices: [Operand; 3],
    multiplication: Multiplication,
    is_compute_step: bool,
}

impl SpGemm {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            descriptor: op.named("handle")?,
            matrices: op.all_named(["a", "b", "c"])?,
            multiplication: Multiplication::prepare(op)?,
            is_compute_step: keyword(op, "kind") == "COMPUTE",
        })
    }

    /// The descriptor keeps the product, and C learns how many entries it will have. The step that
    /// estimates the work only checks its handles.
    fn compute(&self, cx: &mut OpContext<'_>) -> Step {
        let matrices = matrices(cx, self.matrices)?;
        product(cx, self.descriptor)?;
        if self.is_compute_step {
            let terms = self.multiplication.multiply(cx, &matrices, |_| true)?;
            let [_, _, c] = self.matrices;
            matrix(cx, c)?.count = terms.len() as u64;
            *product(cx, self.descriptor)? = Some(terms);
        }
        finish(cx, [Value::index(0)])
    }

    /// C becomes the product that the descriptor has kept.
    fn copy(&self, cx: &mut OpContext<'_>) -> Step {
        let Some(terms) = product(cx, self.descriptor)?.clone() else {
            return Err(broken("the product is copied before it is computed"));
        };
        let [_, _, c] = matrices(cx, self.matrices)?;
        self.multiplication.copy_out(cx, &c, terms)?;
        finish(cx, [])
    }
}
