//! Making vectors, and taking out or putting in lanes and parts of them.

use mliri_kit::shape::{DYNAMIC, Indices, sizes_of};
use mliri_kit::slice::{Placement, Slice, copy_box, gather_box};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Tensor, Value};
use mliri_machine::{Flow, Machine, Step};
use mliri_semantics::{Cause, Poison};
use smallvec::smallvec;

use super::{integer, integers, result_shape};

pub(super) fn register(ops: &mut Ops) {
    ops.add("vector.extract", |m| extract(m, "static_position"));
    ops.add("vector.insert", |m| insert(m, "static_position"));
    ops.add("vector.extractelement", |m| extract(m, ""));
    ops.add("vector.insertelement", |m| insert(m, ""));
    ops.add("vector.scalable.extract", scalable_extract);
    ops.add("vector.scalable.insert", scalable_insert);
    ops.add("vector.extract_strided_slice", extract_strided_slice);
    ops.add("vector.insert_strided_slice", insert_strided_slice);
    ops.add("vector.to_elements", |m| {
        Flow::results(m.operand(0)?.tensor()?.iter())
    });
    ops.add("vector.from_elements", |m| {
        Flow::result(Tensor::from_fn(&result_shape(m)?, |lane| m.operand(lane))?)
    });
    ops.add("vector.step", |m| {
        Flow::result(Tensor::from_fn(&result_shape(m)?, |lane| {
            Ok(Value::index(lane as i64))
        })?)
    });
    ops.add("vector.vscale", |m| {
        Flow::result(Value::index(m.layout().vscale() as i64))
    });
}

fn poison_result(m: &Machine<'_>, poison: Poison) -> Step {
    Flow::result(Value::filled(
        m.result_type(0),
        Fill::Poison(poison),
        m.layout(),
    )?)
}

/// The first lane of the part of a vector that the op names, or the poison that its result is. The
/// operands from `first` on fill the gaps in the attribute `known`, or are the whole position if
/// there is no such attribute.
fn position(
    m: &Machine<'_>,
    shape: &[usize],
    known: &str,
    first: usize,
) -> Result<Result<usize, Poison>> {
    let mut operands = first..m.op().operand_ids().len();
    let known = m.op().attr(known).and_then(|known| known.as_dense_array());
    let known = known.unwrap_or(if operands.is_empty() { &[] } else { &[DYNAMIC] });
    let mut position = 0usize;
    for (axis, &extent) in shape.iter().enumerate() {
        let index = match known.get(axis) {
            Some(&DYNAMIC) => {
                let operand = m.operand(operands.next().unwrap_or(first))?;
                if let Some(poison) = operand.number()?.as_poison() {
                    return Ok(Err(poison));
                }
                operand.number()?.to_u64()
            }
            index => u64::try_from(*index.unwrap_or(&0)).ok(),
        };
        let Some(index) = index.filter(|&index| index < extent as u64) else {
            return Ok(Err(m.env.poison(Cause::LaneOutOfRange)));
        };
        position = position.wrapping_mul(extent).wrapping_add(index as usize);
    }
    Ok(Ok(position))
}

/// The adjacent lanes from `first` on, in the shape of the result.
fn part_at(m: &Machine<'_>, source: &Tensor, first: usize) -> Step {
    let sizes = sizes_of(&result_shape(m)?);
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

fn extract(m: &mut Machine<'_>, known: &str) -> Step {
    let source = m.operand(0)?;
    let source = source.tensor()?;
    match position(m, source.shape(), known, 1)? {
        Ok(first) if m.result_type(0).element().is_some() => part_at(m, source, first),
        Ok(lane) => Flow::result(source.get(lane)),
        Err(poison) => poison_result(m, poison),
    }
}

fn insert(m: &mut Machine<'_>, known: &str) -> Step {
    let part = m.operand(0)?;
    let mut target = m.take(1)?;
    match (position(m, target.tensor()?.shape(), known, 2)?, part) {
        (Ok(first), Value::Tensor(part)) => set_part_at(target.tensor_mut()?, first, &part)?,
        (Ok(lane), scalar) => target.tensor_mut()?.set(lane, scalar)?,
        (Err(poison), _) => return poison_result(m, poison),
    }
    Flow::result(target)
}

/// As for `llvm.vector.extract`: the position of a scalable part is scaled too, and the part must
/// fit.
fn scalable_position(
    m: &Machine<'_>,
    part: &mliri_ir::Type,
    part_len: usize,
    len: usize,
) -> Result<Option<usize>> {
    let least_len = part
        .static_shape()
        .and_then(|shape| shape.first().copied())
        .unwrap_or(1)
        .max(1);
    let first = (integer(m, "pos")? as usize).saturating_mul(part_len / least_len as usize);
    Ok(Some(first).filter(|first| first.saturating_add(part_len) <= len))
}

fn scalable_extract(m: &mut Machine<'_>) -> Step {
    let source = m.operand(0)?;
    match scalable_position(
        m,
        m.result_type(0),
        result_shape(m)?.iter().product(),
        source.tensor()?.len(),
    )? {
        Some(first) => part_at(m, source.tensor()?, first),
        None => poison_result(m, m.env.poison(Cause::LaneOutOfRange)),
    }
}

fn scalable_insert(m: &mut Machine<'_>) -> Step {
    let part = m.operand(0)?;
    let mut target = m.take(1)?;
    let Some(first) = scalable_position(
        m,
        m.operand_type(0),
        part.tensor()?.len(),
        target.tensor()?.len(),
    )?
    else {
        return poison_result(m, m.env.poison(Cause::LaneOutOfRange));
    };
    set_part_at(target.tensor_mut()?, first, part.tensor()?)?;
    Flow::result(target)
}

fn extract_strided_slice(m: &mut Machine<'_>) -> Step {
    let mut offsets = integers(m, "offsets")?;
    let sizes = sizes_of(&result_shape(m)?);
    offsets.resize(sizes.len(), 0);
    Flow::result(Slice::dense(offsets, sizes).extract(m.operand(0)?.tensor()?)?)
}

fn insert_strided_slice(m: &mut Machine<'_>) -> Step {
    let offsets = integers(m, "offsets")?;
    let part = m.operand(0)?;
    let mut target = m.take(1)?;
    let part = part.tensor()?;
    let mut sizes: Indices = smallvec![1; offsets.len() - part.shape().len()];
    sizes.extend(sizes_of(part.shape()));
    Slice::dense(offsets, sizes).insert(part, target.tensor_mut()?)?;
    Flow::result(target)
}
