//! Ops that make tensors or move their lanes.

use mliri_kit::lanewise::{self, lane_width};
use mliri_kit::shape::{Indices, row_major_strides, sizes_of};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::access::{enabled_lanes, in_lane};
use super::functions::promised_operand;
use super::{extents, optional_operand, positions, result_shape};
use crate::operands::setting;

pub(super) fn register(ops: &mut Ops) {
    ops.constant("tt.make_range", |op, _| {
        let start = setting(op, "start").unwrap_or(0);
        Ok(Tensor::from_fn(&extents(op.result(0).ty()), |lane| {
            Ok(Value::int(32, start + lane as i64))
        })?
        .into())
    });
    ops.add("tt.splat", |cx| {
        Flow::result(Tensor::splat(result_shape(cx)?, promised_operand(cx, 0)?))
    });
    ops.add("tt.unsplat", |cx| {
        Flow::result(cx.operand(0)?.tensor()?.get(0))
    });
    for name in ["tt.bitcast", "ttg.convert_layout"] {
        ops.add(name, |cx| Flow::result(cx.take(0)?));
    }
    // Where the lanes may be reordered, as in `tt.cat`, they keep their order.
    for name in ["tt.expand_dims", "tt.reshape"] {
        ops.add(name, |cx| {
            let mut value = cx.take(0)?;
            value.tensor_mut()?.reshape(result_shape(cx)?)?;
            Flow::result(value)
        });
    }
    ops.add("tt.broadcast", |cx| {
        restride(cx, |shape, strides| {
            shape
                .iter()
                .zip(strides)
                .map(|(&extent, &stride)| stride * i64::from(extent > 1))
                .collect()
        })
    });
    ops.add("tt.trans", |cx| {
        let order = cx.attr("order")?.as_dense_array().unwrap_or_default();
        restride(cx, |_, strides| {
            order.iter().map(|&axis| strides[axis as usize]).collect()
        })
    });
    ops.add("tt.cat", |cx| {
        merge(cx, |lane, len| (lane / len, lane % len))
    });
    ops.add("tt.join", |cx| merge(cx, |lane, _| (lane % 2, lane / 2)));
    ops.add("tt.split", |cx| {
        let pairs = cx.operand(0)?;
        let shape = result_shape(cx)?;
        let half = |side| {
            pairs
                .tensor()?
                .gather(shape, |lane| 2 * lane + side)
                .map(Value::from)
        };
        Flow::results([half(0)?, half(1)?])
    });
    ops.add("tt.gather", gather);
    ops.add("tt.histogram", histogram);
}

/// The result walks the operand with the strides that `change` makes of its shape and its own
/// strides.
fn restride(cx: &mut OpContext<'_>, change: impl FnOnce(&[usize], &[i64]) -> Indices) -> Step {
    let source = cx.operand(0)?;
    let shape = result_shape(cx)?;
    let source = source.tensor()?;
    let lanes = cx.cached(|_| {
        let strides = change(
            source.shape(),
            &row_major_strides(&sizes_of(source.shape())),
        );
        Ok(positions(0, shape, &strides)
            .into_iter()
            .map(|lane| lane as u32)
            .collect::<Vec<_>>())
    })?;
    Flow::result(source.gather(shape, |lane| lanes[lane] as usize)?)
}

/// `origin` takes a lane of the result and the length of an operand, and gives an operand and its
/// lane.
fn merge(cx: &mut OpContext<'_>, origin: fn(usize, usize) -> (usize, usize)) -> Step {
    let [left, right] = lanewise::operands(cx)?;
    let sides = [left.tensor()?, right.tensor()?];
    Flow::result(Tensor::from_fn(result_shape(cx)?, |lane| {
        let (side, lane) = origin(lane, sides[0].len());
        Ok(sides[side].get(lane))
    })?)
}

/// An undefined index, such as a masked-off load gives, selects an undefined lane.
fn gather(cx: &mut OpContext<'_>) -> Step {
    let [source, indices] = lanewise::operands(cx)?;
    let axis = setting(cx.op(), "axis").unwrap_or(0) as usize;
    let source = source.tensor()?;
    let indices = indices.tensor()?;
    let mut strides = row_major_strides(&sizes_of(source.shape()));
    let stride = std::mem::take(&mut strides[axis]);
    let extent = source.shape()[axis] as i64;
    let starts = positions(0, indices.shape(), &strides);
    Flow::result(Tensor::from_fn(indices.shape(), |lane| {
        let index = indices.get(lane);
        match index.number()?.to_i64() {
            Some(index) if (0..extent).contains(&index) => {
                Ok(source.get((starts[lane] + index * stride) as usize))
            }
            Some(index) => {
                let stop = Stop::ub(
                    Ub::OutOfBounds,
                    format!("the index {index} is outside an axis of size {extent}"),
                );
                Err(in_lane(stop, indices.shape(), lane))
            }
            None => {
                let fill = index
                    .number()?
                    .as_poison()
                    .map_or(Fill::Undef, Fill::Poison);
                Value::filled(cx.result_type(0).lane(), fill, cx.layout())
            }
        }
    })?)
}

/// A value that has no bin is not counted. An undefined one may fall in any.
fn histogram(cx: &mut OpContext<'_>) -> Step {
    let source = cx.operand(0)?;
    let shape = result_shape(cx)?;
    let width = lane_width(cx.result_type(0))?;
    let mask = optional_operand(cx, 1)?
        .map(|mask| enabled_lanes(&mask, "the mask"))
        .transpose()?;
    let mut counts = vec![0; shape.iter().product()];
    for (lane, value) in source.tensor()?.iter().enumerate() {
        if mask.as_ref().is_some_and(|mask| mask[lane] == 0) {
            continue;
        }
        let Some(bin) = value.number()?.to_u64() else {
            return Flow::result(Tensor::splat(
                shape,
                Number::indeterminate(width, &[value.number()?]).into(),
            ));
        };
        counts
            .get_mut(bin as usize)
            .into_iter()
            .for_each(|count| *count += 1);
    }
    let count = |bin: usize| -> Result<Value> { Ok(Value::int(width, counts[bin])) };
    Flow::result(Tensor::from_fn(shape, count)?)
}
