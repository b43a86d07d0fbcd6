//! Matrix products of a warp and of a warpgroup.

use mliri_ir::{Attr, Type};
use mliri_kit::memref::view::View;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::copies::swizzle;
use super::{element, parameter, start_of};
use crate::hardware::groups::{self, Queue};
use crate::hardware::matrix::{Entry, Product, unpack};
use crate::hardware::mma;
use crate::hardware::tensor_map::Swizzle;
use crate::hardware::wgmma::{self, Descriptor, Left};
use crate::operands::{amount, flag, give};

const MAX_EXTENT: u64 = 512;

/// A matrix in shared memory, as tensor copies leave it: in panels that are as wide as the swizzle.
struct Panels(Pointer, Swizzle);

/// One thread's entries of an accumulator.
struct Sums(Vec<Number>);

pub(super) fn register(ops: &mut Ops) {
    ops.add("nvgpu.ldmatrix", |cx| {
        let count = amount(cx.op(), "numTiles") as usize;
        let is_transposed = flag(cx.op(), "transpose");
        // The other lanes' indices are ignored.
        let row = if (cx.position()?.lane() as usize) < count.saturating_mul(8) {
            element(cx, 0)?
        } else {
            Pointer::NULL
        };
        mma::load_tiles(
            cx,
            row,
            count,
            is_transposed,
            |cx: &mut OpContext<'_>, entries: Vec<Number>| give(cx, &entries),
        )
    });
    ops.add("nvgpu.mma.sync", multiply);
    ops.add("nvgpu.warpgroup.generate.descriptor", |cx| {
        Flow::result(Value::from_opaque(Panels(
            start_of(&View::of_operand(cx, 0)?),
            swizzle(cx.operand_type(1))?,
        )))
    });
    ops.add("nvgpu.warpgroup.mma.init.accumulator", |cx| {
        let ([rows, columns], entry) = matrix(cx.result_type(0), "fragmented")?;
        Flow::result(Value::from_opaque(Sums(vec![
            Number::zero(entry.width());
            rows * columns
                / wgmma::THREADS
        ])))
    });
    ops.add("nvgpu.warpgroup.mma", multiply_in_warpgroup)
        .partial("layouts other than row-major, swizzled A and B");
    ops.add("nvgpu.warpgroup.mma.store", store);
}

fn multiply(cx: &mut OpContext<'_>) -> Step {
    let product = *cx.cached(|op| {
        let extents = op
            .attr("mmaShape")
            .and_then(Attr::as_array)
            .unwrap_or_default()
            .iter();
        let shape: Vec<_> = extents
            .map(|extent| extent.as_u64().unwrap_or(0).min(MAX_EXTENT) as usize)
            .collect();
        let [a, b, c] = [0, 1, 2].map(|index| Entry::of(op.operand(index).ty().lane()));
        let (Ok(shape), Some(a), Some(b), Some(c)) = (shape.try_into(), a, b, c) else {
            return Err(Stop::invalid(
                "`nvgpu.mma.sync` needs three extents, and vectors of numbers",
            ));
        };
        if a.as_factor() != a && !op.has_attr("tf32Enabled") {
            return Err(Stop::unsupported(
                "`nvgpu.mma.sync` on f32 without `tf32Enabled`",
            ));
        }
        // Its lowering asks for `satfinite`.
        Ok(Product {
            saturates: true,
            ..Product::new(shape, a.as_factor(), b.as_factor(), c)
        })
    })?;
    let part = |index, ty: Entry| unpack(&[cx.operand(index)?], ty.width());
    let held_parts = [
        part(0, product.a)?,
        part(1, product.b)?,
        part(2, product.c)?,
    ];
    mma::multiply(
        cx,
        product,
        [false; 2],
        held_parts,
        |cx: &mut OpContext<'_>, entries: Vec<Number>| give(cx, &entries),
    )
}

/// The shape and the entries of the matrix type that is a parameter of `ty`.
fn matrix(ty: &Type, key: &str) -> Result<([usize; 2], Entry)> {
    let found = parameter(ty, key)
        .and_then(Attr::as_type)
        .and_then(|matrix| {
            let shape: [u64; 2] = matrix.static_shape()?.try_into().ok()?;
            let is_extent =
                |extent: &u64| extent.is_multiple_of(8) && (8..=MAX_EXTENT).contains(extent);
            shape.iter().all(is_extent).then_some((
                shape.map(|extent| extent as usize),
                Entry::of(matrix.element()?)?,
            ))
        });
    found.ok_or_else(|| Stop::unsupported(format!("a warpgroup's matrix of type {ty}")))
}

fn multiply_in_warpgroup(cx: &mut OpContext<'_>) -> Step {
    let ([rows, k], a) = matrix(cx.operand_type(0), "tensor")?;
    let ([depth, n], b) = matrix(cx.operand_type(1), "tensor")?;
    let op = cx.op();
    let (shape, c) = matrix(cx.operand_type(2), "fragmented")?;
    if (shape, depth) != ([rows, n], k) {
        return Err(Stop::invalid(
            "the shapes of A, B and the accumulator do not agree",
        ));
    }
    let descriptor = |index, is_transposed| {
        let &Panels(start, swizzle) = cx.operand(index)?.opaque()?;
        Ok::<_, Stop>(Descriptor {
            start,
            leading: k as u64 * swizzle.span(),
            stride: 8 * swizzle.span(),
            swizzle,
            is_transposed,
        })
    };
    let left = descriptor(0, false)?;
    let right = descriptor(1, true)?;
    let is_one_panel = left.swizzle.span() * 8 == k as u64 * u64::from(a.width());
    if !is_one_panel
        || right.swizzle == Swizzle::None
        || op.has_attr("transposeA")
        || !op.has_attr("transposeB")
    {
        return Err(Stop::unsupported(
            "`nvgpu.warpgroup.mma` other than with `transposeB` alone, and rows of A as long as its swizzle",
        ));
    }
    let sums = cx.operand(2)?.opaque::<Sums>()?.0.clone();
    let pending = op.attr("waitGroup").and_then(Attr::as_u64).unwrap_or(1);
    let product = Product::new([rows, n, k], a.as_factor(), b.as_factor(), c);
    wgmma::multiply(
        cx,
        product,
        Left::Shared(left),
        right,
        Some(sums),
        move |cx: &mut OpContext<'_>, sums| {
            groups::commit(cx, Queue::Wgmma);
            groups::wait(cx, Queue::Wgmma, pending);
            Flow::result(Value::from_opaque(Sums(sums)))
        },
    )
}

fn store(cx: &mut OpContext<'_>) -> Step {
    let ([_, columns], entry) = matrix(cx.operand_type(0), "fragmented")?;
    let sums = cx.operand(0)?;
    let target = View::of_operand(cx, 1)?;
    if target.sizes().len() != 2 || Entry::of(target.element()) != Some(entry) {
        return Err(Stop::invalid(
            "an accumulator is stored to a matrix of its own entries",
        ));
    }
    let thread = cx.position()?.index as usize % wgmma::THREADS;
    for (index, sum) in sums.opaque::<Sums>()?.0.iter().enumerate() {
        let (row, column) = wgmma::place(columns, thread, index);
        target.store(cx, &[row as i64, column as i64], &sum.clone().into())?;
    }
    Flow::done()
}
