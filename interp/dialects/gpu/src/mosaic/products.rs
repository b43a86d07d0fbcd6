//! Matrix products of a warpgroup.

use mliri_ir::Type;
use mliri_kit::shape::element_type;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext};
use mliri_semantics::Number;

use super::reference::{MAX_ELEMENTS, Reference};
use super::warpgroup::once;
use crate::hardware::groups::{self, Accesses, Queue};
use crate::hardware::matrix::{Entry, Product};
use crate::hardware::{proxy, require_shared};

/// One instruction takes this many bits of each row of A, and rounds its sums.
const STEP_BITS: u32 = 256;
/// A matrix descriptor drops the low four bits of an address.
const DESCRIPTOR_ALIGNMENT: u64 = 16;

pub(super) fn register(ops: &mut Ops) {
    ops.add("mosaic_gpu.wgmma", |cx| {
        once(cx, wgmma, |cx, (sums, accesses)| {
            groups::add(cx, Queue::Wgmma, accesses);
            Flow::result(sums.clone())
        })
    });
    ops.add("mosaic_gpu.mma", |cx| {
        let mma = |cx: &mut OpContext<'_>, all: &[Value]| {
            multiply(cx, all[0].tensor()?, all[1].tensor()?, all[2].tensor()?)
        };
        once(cx, mma, |_, sums| Flow::result(sums.clone()))
    });
}

fn wgmma(cx: &mut OpContext<'_>, operands: &[Value]) -> Result<(Value, Accesses)> {
    let factor = |cx: &mut OpContext<'_>, index: usize| {
        if let Ok(registers) = operands[index].tensor() {
            return Ok(registers.clone());
        }
        let matrix = Reference::of_operand(cx, index, &operands[index])?;
        let start = matrix.byte_at(matrix.place(matrix.memref.offset));
        require_shared(cx, start, DESCRIPTOR_ALIGNMENT, "the address of a factor")?;
        matrix.read(cx)
    };
    let ((a, b), reads) = proxy::read(cx, |cx| Ok((factor(cx, 1)?, factor(cx, 2)?)))?;
    Ok((
        multiply(cx, operands[0].tensor()?, &a, &b)?,
        Accesses {
            reads,
            ..Accesses::default()
        },
    ))
}

fn entry(matrix: &Type) -> Result<Entry> {
    let entry = Entry::of(element_type(matrix)?).filter(|entry| entry.width().is_power_of_two());
    entry.ok_or_else(|| Stop::unsupported(format!("a product of a {matrix}")))
}

fn multiply(cx: &mut OpContext<'_>, sums: &Tensor, a: &Tensor, b: &Tensor) -> Result<Value> {
    if [sums, a, b]
        .iter()
        .any(|matrix| matrix.len() > MAX_ELEMENTS as usize)
    {
        return Err(Stop::limit(format!(
            "a matrix of more than {MAX_ELEMENTS} elements"
        )));
    }
    let factor = |index| entry(cx.operand_type(index)).map(Entry::as_factor);
    let left = factor(1)?;
    let right = factor(2)?;
    let total = entry(cx.operand_type(0))?;
    let rows = a.shape()[0];
    let depth = a.shape()[1];
    let columns = b.shape()[1];
    let mut entries = numbers(sums, 0..sums.len())?;
    let step = (STEP_BITS / left.width()) as usize;
    for first in (0..depth).step_by(step) {
        let steps = first..depth.min(first + step);
        let by_row = numbers(
            a,
            (0..rows).flat_map(|row| steps.clone().map(move |k| row * depth + k)),
        )?;
        let by_column = numbers(
            b,
            (0..columns).flat_map(|column| steps.clone().map(move |k| k * columns + column)),
        )?;
        let product = Product::new([rows, columns, steps.len()], left, right, total);
        entries = product.compute(&by_row, &by_column, Some(&entries), &mut cx.env);
    }
    Ok(Tensor::from_fn(sums.shape(), |position| {
        Ok(entries[position].clone().into())
    })?
    .into())
}

fn numbers(matrix: &Tensor, positions: impl Iterator<Item = usize>) -> Result<Vec<Number>> {
    positions
        .map(|position| matrix.get(position).number().cloned())
        .collect()
}
