//! Ops that repeat and reorder the lanes of whole vectors.

use mliri_kit::shape::{Indices, row_major_strides, sizes_of};
use mliri_kit::slice::{Placement, copy_box, gather_box};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Cause;
use smallvec::smallvec;

use super::{integer, integers, result_shape};

pub(super) fn register(ops: &mut Ops) {
    for name in ["vector.broadcast", "vector.splat"] {
        ops.add(name, |cx| {
            Flow::result(broadcast(cx.operand(0)?, &result_shape(cx)?)?)
        });
    }
    ops.add("vector.shape_cast", |cx| {
        let mut vector = cx.take(0)?;
        vector.tensor_mut()?.reshape(&result_shape(cx)?)?;
        Flow::result(vector)
    });
    ops.add("vector.transpose", transpose);
    ops.add("vector.flat_transpose", flat_transpose);
    ops.add("vector.shuffle", shuffle);
    ops.add("vector.interleave", interleave);
    ops.add("vector.deinterleave", deinterleave);
}

/// The lanes that these steps through the source reach, one step for each dimension of `shape`.
pub(super) fn with_strides(source: &Tensor, strides: Indices, shape: &[usize]) -> Result<Tensor> {
    gather_box(source, &Placement { offset: 0, strides }, &sizes_of(shape))
}

pub(super) fn strides_of(shape: &[usize]) -> Indices {
    row_major_strides(&sizes_of(shape))
}

pub(super) fn broadcast(source: Value, shape: &[usize]) -> Result<Tensor> {
    let Value::Tensor(source) = source else {
        return Ok(Tensor::splat(shape, source));
    };
    let mut strides: Indices = smallvec![0; shape.len() - source.shape().len()];
    let source_strides = strides_of(source.shape()).into_iter().zip(source.shape());
    strides.extend(source_strides.map(|(stride, &extent)| if extent == 1 { 0 } else { stride }));
    with_strides(&source, strides, shape)
}

fn transpose(cx: &mut OpContext<'_>) -> Step {
    let source = cx.operand(0)?;
    let source_strides = strides_of(source.tensor()?.shape());
    let strides = integers(cx, "permutation")?
        .iter()
        .map(|&axis| source_strides[axis as usize])
        .collect();
    Flow::result(with_strides(source.tensor()?, strides, &result_shape(cx)?)?)
}

/// The matrix is column-major, as for `llvm.matrix.transpose`.
fn flat_transpose(cx: &mut OpContext<'_>) -> Step {
    let rows = integer(cx, "rows")?;
    let columns = integer(cx, "columns")?;
    let mut result = with_strides(
        cx.operand(0)?.tensor()?,
        smallvec![1, rows],
        &[rows as usize, columns as usize],
    )?;
    result.reshape(&result_shape(cx)?)?;
    Flow::result(result)
}

fn shuffle(cx: &mut OpContext<'_>) -> Step {
    let first = cx.operand(0)?;
    let second = cx.operand(1)?;
    let shape = result_shape(cx)?;
    let first = first.tensor()?;
    let second = second.tensor()?;
    let mask = cx.attr("mask")?.as_dense_array().unwrap_or_default();
    let row_len = shape[1..].iter().product::<usize>();
    let poison = Fill::Poison(cx.env.poison(Cause::ShuffleMask));
    let lane = |lane: usize| {
        let Ok(row) = usize::try_from(mask[lane / row_len]) else {
            return Value::filled(cx.result_type(0).lane(), poison, cx.layout());
        };
        let source = row.wrapping_mul(row_len).wrapping_add(lane % row_len);
        Ok(source
            .checked_sub(first.len())
            .map_or_else(|| first.get(source), |rest| second.get(rest)))
    };
    Flow::result(Tensor::from_fn(&shape, lane)?)
}

fn every_other(parity: usize) -> Placement {
    Placement {
        offset: parity as i64,
        strides: smallvec![2],
    }
}

fn interleave(cx: &mut OpContext<'_>) -> Step {
    let mut result = Tensor::splat(
        &result_shape(cx)?,
        Value::filled(cx.result_type(0).lane(), Fill::Zero, cx.layout())?,
    );
    let half = [result.len() as i64 / 2];
    for parity in 0..2 {
        copy_box(
            &mut result,
            &every_other(parity),
            cx.operand(parity)?.tensor()?,
            &Placement::row_major(&half),
            &half,
        )?;
    }
    Flow::result(result)
}

fn deinterleave(cx: &mut OpContext<'_>) -> Step {
    let source = cx.operand(0)?;
    let shape = result_shape(cx)?;
    let half = |parity| -> Result<Value> {
        let mut half = gather_box(
            source.tensor()?,
            &every_other(parity),
            &[shape.iter().product::<usize>() as i64],
        )?;
        half.reshape(&shape)?;
        Ok(half.into())
    };
    Flow::results([half(0)?, half(1)?])
}
