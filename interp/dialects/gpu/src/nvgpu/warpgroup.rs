//! `nvgpu.warpgroup.*`: the matrix products of four warps.

use mliri_ir::{Attr, Type};
use mliri_kit::memref::view::View;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::copies::swizzle;
use super::matrices::MAX_EXTENT;
use super::{parameter, start_of};
use crate::accumulators;
use crate::attributes::amount_or;
use crate::hardware::groups::{self, Queue};
use crate::hardware::matrix::{Entry, Product};
use crate::hardware::tensor_map::Swizzle;
use crate::hardware::wgmma::{self, Descriptor, Left};

/// A matrix in shared memory, as tensor copies leave it: in panels that are as wide as the swizzle.
struct Panels {
    start: Pointer,
    swizzle: Swizzle,
}

/// One thread's entries of an accumulator.
struct Sums(Vec<Number>);

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "nvgpu.warpgroup.generate.descriptor",
        |op| Ok((op.named("tile")?, swizzle(op.type_of(op.named("map")?))?)),
        |&(tile, swizzle), cx| {
            let start = start_of(cx, tile)?;
            Flow::result(Value::from_opaque(Panels { start, swizzle }))
        },
    );
    ops.define(
        "nvgpu.warpgroup.mma.init.accumulator",
        |op| MatrixType::within(op.result_type()?, "fragmented"),
        |matrix, _| {
            let count = matrix.rows * matrix.columns / wgmma::THREADS;
            let zeros = vec![Number::zero(matrix.entry.width()); count];
            Flow::result(Value::from_opaque(Sums(zeros)))
        },
    );
    ops.define("nvgpu.warpgroup.mma", Multiply::prepare, Multiply::run)
        .monitored_by(&accumulators::MONITOR)
        .partial("layouts other than row-major, swizzled A and B");
    ops.define("nvgpu.warpgroup.mma.store", Store::prepare, Store::run);
}

struct MatrixType {
    rows: usize,
    columns: usize,
    entry: Entry,
}

impl MatrixType {
    /// The type that is the parameter `key` of `ty`.
    fn within(ty: &Type, key: &str) -> Result<Self> {
        let is_extent =
            |extent: u64| extent.is_multiple_of(8) && (8..=MAX_EXTENT).contains(&extent);
        let read = || {
            let matrix = parameter(ty, key).and_then(Attr::as_type)?;
            let entry = Entry::of(matrix.element()?)?;
            match matrix.static_shape()?[..] {
                [rows, columns] if is_extent(rows) && is_extent(columns) => Some(Self {
                    rows: rows as usize,
                    columns: columns as usize,
                    entry,
                }),
                _ => None,
            }
        };
        read().ok_or_else(|| Stop::unsupported(format!("a warpgroup's matrix of type {ty}")))
    }
}

/// `C + A × B` by `wgmma`, which the op commits as a group and then waits for.
struct Multiply {
    a: Operand,
    b: Operand,
    c: Operand,
    product: Product,
    /// So many groups may still be under way when the op ends.
    pending_groups: u64,
}

impl Multiply {
    fn unsupported_layout() -> Stop {
        Stop::unsupported(
            "`nvgpu.warpgroup.mma` other than with `transposeB` alone, and rows of A as long as \
             its swizzle",
        )
    }

    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [a, b, c] = op.all_named(["a", "b", "c"])?;
        let left = MatrixType::within(op.type_of(a), "tensor")?;
        let right = MatrixType::within(op.type_of(b), "tensor")?;
        let sums = MatrixType::within(op.type_of(c), "fragmented")?;
        let shape = [left.rows, right.columns, left.columns];
        if shape != [sums.rows, sums.columns, right.rows] {
            return Err(Stop::invalid(
                "the shapes of A, B and the accumulator do not agree",
            ));
        }
        if op.has_attr("transposeA") || !op.has_attr("transposeB") {
            return Err(Self::unsupported_layout());
        }
        let product = Product::new(
            shape,
            left.entry.as_factor(),
            right.entry.as_factor(),
            sums.entry,
        );
        Ok(Self {
            a,
            b,
            c,
            product,
            pending_groups: amount_or(op, "waitGroup", 1),
        })
    }

    fn descriptor(&self, cx: &OpContext<'_>, factor: Operand) -> Result<Descriptor> {
        let &Panels { start, swizzle } = cx.read(factor)?.opaque()?;
        Ok(Descriptor {
            start,
            leading: self.product.k as u64 * swizzle.span(),
            stride: 8 * swizzle.span(),
            swizzle,
            is_transposed: factor == self.b,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let left = self.descriptor(cx, self.a)?;
        let right = self.descriptor(cx, self.b)?;
        let row_bits = self.product.k as u64 * u64::from(self.product.a.width());
        if left.swizzle.span() * 8 != row_bits || right.swizzle == Swizzle::None {
            return Err(Self::unsupported_layout());
        }
        let accumulator = cx.read(self.c)?;
        let Sums(sums) = accumulator.opaque()?;
        let pending_groups = self.pending_groups;
        let commit_and_wait = move |cx: &mut OpContext<'_>, sums| {
            groups::commit(cx, Queue::Wgmma);
            groups::wait(cx, Queue::Wgmma, pending_groups);
            Flow::result(Value::from_opaque(Sums(sums)))
        };
        let left = Left::Shared(left);
        wgmma::fence(cx)?;
        wgmma::multiply(
            cx,
            self.product,
            left,
            right,
            Some(sums.clone()),
            commit_and_wait,
        )
    }
}

/// Each thread stores its entries of an accumulator at their places in a matrix.
struct Store {
    value: Operand,
    target: Operand,
    matrix: MatrixType,
}

impl Store {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let [value, target] = op.all_named(["value", "target"])?;
        let matrix = MatrixType::within(op.type_of(value), "fragmented")?;
        Ok(Self {
            value,
            target,
            matrix,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let target = View::of_operand(cx, self.target)?;
        if target.sizes().len() != 2 || Entry::of(target.element()) != Some(self.matrix.entry) {
            return Err(Stop::invalid(
                "an accumulator is stored to a matrix of its own entries",
            ));
        }
        let thread = cx.position()?.index as usize % wgmma::THREADS;
        let accumulator = cx.read(self.value)?;
        let Sums(sums) = accumulator.opaque()?;
        for (index, sum) in sums.iter().enumerate() {
            let (row, column) = wgmma::place(self.matrix.columns, thread, index);
            target.store(cx, &[row as i64, column as i64], &sum.clone().into())?;
        }
        Flow::done()
    }
}
