//! Making vectors, and taking out or putting in lanes and parts of them.

use mliri_kit::shape::{DYNAMIC, Indices, sizes_of};
use mliri_kit::slice::{Placement, Slice, copy_box, gather_box};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Cause, Poison};
use smallvec::smallvec;

use super::{integer, integers, result_shape};

pub(super) fn register(ops: &mut Ops) {
    ops.add("vector.extract", |cx| extract(cx, "static_position"));
    ops.add("vector.insert", |cx| insert(cx, "static_position"));
    ops.add("vector.extractelement", |cx| extract(cx, ""));
    ops.add("vector.insertelement", |cx| insert(cx, ""));
    ops.add("vector.scalable.extract", scalable_extract);
    ops.add("vector.scalable.insert", scalable_insert);
    ops.add("vector.extract_strided_slice", extract_strided_slice);
    ops.add("vector.insert_strided_slice", insert_strided_slice);
    ops.add("vector.to_elements", |cx| {
        Flow::results(cx.operand(0)?.tensor()?.iter())
    });
    ops.add("vector.from_elements", |cx| {
        Flow::result(Tensor::from_fn(&result_shape(cx)?, |lane| {
            cx.operand(lane)
        })?)
    });
    ops.add("vector.step", |cx| {
        Flow::result(Tensor::from_fn(&result_shape(cx)?, |lane| {
            Ok(Value::index(lane as i64))
        })?)
    });
    ops.add("vector.vscale", |cx| {
        Flow::result(Value::index(cx.layout().vscale() as i64))
    });
}

fn poison_result(cx: &OpContext<'_>, poison: Poison) -> Step {
    Flow::result(Value::filled(
        cx.result_type(0),
        Fill::Poison(poison),
        cx.layout(),
    )?)
}

/// The first lane of the part of a vector that the op names, or the poison that its result is. The
/// operands from `first` on fill the gaps in the attribute `known`, or are the whole position if
/// there is no such attribute.
fn position(
    cx: &OpContext<'_>,
    shape: &[usize],
    known: &str,
    first: usize,
) -> Result<Result<usize, Poison>> {
    let mut operands = first..cx.op().operand_ids().len();
    let known = cx.op().attr(known).and_then(|known| known.as_dense_array());
    let known = known.unwrap_or(if operands.is_empty() { &[] } else { &[DYNAMIC] });
    let mut position = 0usize;
    for (axis, &extent) in shape.iter().enumerate() {
        let index = match known.get(axis) {
            Some(&DYNAMIC) => {
                let operand = cx.operand(operands.next().unwrap_or(first))?;
                if let Some(poison) = operand.number()?.as_poison() {
                    return Ok(Err(poison));
                }
                operand.number()?.to_u64()
            }
            index => u64::try_from(*index.unwrap_or(&0)).ok(),
        };
        let Some(index) = index.filter(|&index| index < extent as u64) else {
            return Ok(Err(cx.env.poison(Cause::LaneOutOfRange)));
        };
        position = position.wrapping_mul(extent).wrapping_add(index as usize);
    }
    Ok(Ok(position))
}

/// The adjacent lanes from `first` on, in the shape of the result.
fn part_at(cx: &OpContext<'_>, source: &Tensor, first: usize) -> Step {
    let sizes = sizes_of(&result_shape(cx)?);
    Flow::result(gather_box(
        source,
        &Placement {
            offset: first as i64,
            ..Placement::row_major(&sizes)
        },
        &sizes,
    )?)
}

fn set_part_at(target: &mut Tensor, first: usize, part: &Tensor) -> Result<()> {
    let to = Placement {
        offset: first as i64,
        strides: smallvec![1],
    };
    let len = [part.len() as i64];
    copy_box(target, &to, part, &Placement::row_major(&len), &len)
}

fn extract(cx: &mut OpContext<'_>, known: &str) -> Step {
    let source = cx.operand(0)?;
    let source = source.tensor()?;
    match position(cx, source.shape(), known, 1)? {
        Ok(first) if cx.result_type(0).element().is_some() => part_at(cx, source, first),
        Ok(lane) => Flow::result(source.get(lane)),
        Err(poison) => poison_result(cx, poison),
    }
}

fn insert(cx: &mut OpContext<'_>, known: &str) -> Step {
    let part = cx.operand(0)?;
    let mut target = cx.take(1)?;
    match (position(cx, target.tensor()?.shape(), known, 2)?, part) {
        (Ok(first), Value::Tensor(part)) => set_part_at(target.tensor_mut()?, first, &part)?,
        (Ok(lane), scalar) => target.tensor_mut()?.set(lane, scalar)?,
        (Err(poison), _) => return poison_result(cx, poison),
    }
    Flow::result(target)
}

/// As for `llvm.vector.extract`: the position of a scalable part is scaled too, and the part must
/// fit.
fn scalable_position(
    cx: &OpContext<'_>,
    part: &mliri_ir::Type,
    part_len: usize,
    len: usize,
) -> Result<Option<usize>> {
    let least_len = part
        .static_shape()
        .and_then(|shape| shape.first().copied())
        .unwrap_or(1)
        .max(1);
    let first = (integer(cx, "pos")? as usize).saturating_mul(part_len / least_len as usize);
    Ok(Some(first).filter(|first| first.saturating_add(part_len) <= len))
}

fn scalable_extract(cx: &mut OpContext<'_>) -> Step {
    let source = cx.operand(0)?;
    match scalable_position(
        cx,
        cx.result_type(0),
        result_shape(cx)?.iter().product(),
        source.tensor()?.len(),
    )? {
        Some(first) => part_at(cx, source.tensor()?, first),
        None => poison_result(cx, cx.env.poison(Cause::LaneOutOfRange)),
    }
}

fn scalable_insert(cx: &mut OpContext<'_>) -> Step {
    let part = cx.operand(0)?;
    let mut target = cx.take(1)?;
    let Some(first) = scalable_position(
        cx,
        cx.operand_type(0),
        part.tensor()?.len(),
        target.tensor()?.len(),
    )?
    else {
        return poison_result(cx, cx.env.poison(Cause::LaneOutOfRange));
    };
    set_part_at(target.tensor_mut()?, first, part.tensor()?)?;
    Flow::result(target)
}

fn extract_strided_slice(cx: &mut OpContext<'_>) -> Step {
    let mut offsets = integers(cx, "offsets")?;
    let sizes = sizes_of(&result_shape(cx)?);
    offsets.resize(sizes.len(), 0);
    Flow::result(Slice::dense(offsets, sizes).extract(cx.operand(0)?.tensor()?)?)
}

fn insert_strided_slice(cx: &mut OpContext<'_>) -> Step {
    let offsets = integers(cx, "offsets")?;
    let part = cx.operand(0)?;
    let mut target = cx.take(1)?;
    let part = part.tensor()?;
    let mut sizes: Indices = smallvec![1; offsets.len() - part.shape().len()];
    sizes.extend(sizes_of(part.shape()));
    Slice::dense(offsets, sizes).insert(part, target.tensor_mut()?)?;
    Flow::result(target)
}
