//! Ops that make tensors or move their lanes.

use mliri_kit::lanewise::lane_width;
use mliri_kit::shape::{Indices, row_major_strides, sizes_of};
use mliri_kit::slice::{Placement, gather_box};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Shape, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use super::access::{in_lane, read_mask};
use super::divisibility;
use super::{axis, extents, positions, result_shape};
use crate::attributes::{list, setting};

pub(super) fn register(ops: &mut Ops) {
    ops.constant("tt.make_range", |op, program| {
        make_range(OpView::new(op, program))
    });
    ops.define("tt.splat", source_and_shape, |(scalar, shape), cx| {
        Flow::result(Tensor::splat(shape, cx.read(*scalar)?))
    });
    ops.define_on("tt.unsplat", ["src"], |[source], cx| {
        Flow::result(cx.read(source)?.tensor()?.get(0))
    });
    for name in ["tt.bitcast", "ttg.convert_layout", "gluon.set_auto_layout"] {
        ops.define_on(name, ["src"], |[source], cx| {
            Flow::result(cx.consume(source)?)
        });
    }
    // Where the lanes may be reordered, as in `tt.reshape` and `tt.cat`, they keep their order.
    ops.define("tt.expand_dims", source_and_shape, reshape);
    ops.define("tt.reshape", source_and_shape, reshape);
    ops.define("tt.broadcast", Rearrange::broadcast, Rearrange::run);
    ops.define("tt.trans", Rearrange::transpose, Rearrange::run);
    define_merge(ops, "tt.cat", |lhs, rhs, lane| {
        match lane.checked_sub(lhs.len()) {
            None => lhs.get(lane),
            Some(lane) => rhs.get(lane),
        }
    });
    define_merge(ops, "tt.join", |lhs, rhs, lane| {
        [lhs, rhs][lane % 2].get(lane / 2)
    });
    ops.define("tt.split", source_and_shape, split);
    ops.define(
        "tt.gather",
        |op| Ok((op.all_named(["src", "indices"])?, axis(op))),
        gather,
    );
    ops.define("tt.histogram", Histogram::prepare, Histogram::run);
}

/// Gives the integers from `start` on.
fn make_range(op: OpView<'_>) -> Result<Value> {
    let start = setting(op, "start").unwrap_or(0);
    divisibility::check_range(*op, start)?;
    let integer = |lane: usize| Ok(Value::int(32, start + lane as i64));
    Ok(Tensor::from_fn(&result_shape(op)?, integer)?.into())
}

fn source_and_shape(op: OpView<'_>) -> Result<(Operand, Shape)> {
    Ok((op.named("src")?, result_shape(op)?))
}

fn reshape((source, shape): &(Operand, Shape), cx: &mut OpContext<'_>) -> Step {
    let mut value = cx.consume(*source)?;
    value.tensor_mut()?.reshape(shape)?;
    Flow::result(value)
}

/// Gives the two halves of a tensor whose last dimension is 2.
fn split((source, shape): &(Operand, Shape), cx: &mut OpContext<'_>) -> Step {
    let pairs = cx.read(*source)?;
    let pairs = pairs.tensor()?;
    let first = pairs.gather(shape, |lane| 2 * lane)?;
    let second = pairs.gather(shape, |lane| 2 * lane + 1)?;
    Flow::results([first.into(), second.into()])
}

/// Each lane of the result is a fixed lane of the source.
struct Rearrange {
    source: Operand,
    shape: Shape,
    /// Where the lanes are, as a box in the source and one by one.
    placement: Placement,
    source_lanes: Vec<u32>,
}

impl Rearrange {
    /// The result walks the source with the strides that `restride` makes of the source's sizes and
    /// strides.
    fn prepare(op: OpView<'_>, restride: impl FnOnce(&[i64], &[i64]) -> Indices) -> Result<Self> {
        let (source, shape) = source_and_shape(op)?;
        let sizes = sizes_of(&extents(op.type_of(source)));
        let strides = restride(&sizes, &row_major_strides(&sizes));
        let lanes = positions(0, &shape, &strides).into_iter();
        let source_lanes = lanes.map(|lane| lane as u32).collect();
        Ok(Self {
            source,
            shape,
            placement: Placement { offset: 0, strides },
            source_lanes,
        })
    }

    /// A dimension of size 1 is repeated.
    fn broadcast(op: OpView<'_>) -> Result<Self> {
        let stride = |(&size, &stride): (&i64, &i64)| if size > 1 { stride } else { 0 };
        Self::prepare(op, |sizes, strides| {
            sizes.iter().zip(strides).map(stride).collect()
        })
    }

    /// Dimension `i` of the result is dimension `order[i]` of the source.
    fn transpose(op: OpView<'_>) -> Result<Self> {
        let order = list(op, "order");
        Self::prepare(op, |_, strides| {
            order.iter().map(|&axis| strides[axis as usize]).collect()
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = cx.read(self.source)?;
        let source = source.tensor()?;
        // Most masks are true throughout, and a splat says so to the accesses at once.
        if let Some([first, rest @ ..]) = source.packed::<u8>()
            && rest.iter().all(|lane| lane == first)
        {
            return Flow::result(Tensor::splat(&self.shape, source.get(0)));
        }
        if source.is_packed() {
            return Flow::result(gather_box(source, &self.placement, &sizes_of(&self.shape))?);
        }
        let source_lane = |lane: usize| self.source_lanes[lane] as usize;
        Flow::result(source.gather(&self.shape, source_lane)?)
    }
}

/// `pick` takes the two operands and a lane of the result, and gives its value.
fn define_merge(ops: &mut Ops, name: &str, pick: fn(&Tensor, &Tensor, usize) -> Value) {
    ops.define(
        name,
        |op| Ok((op.all_named(["lhs", "rhs"])?, result_shape(op)?)),
        move |([lhs, rhs], shape), cx| {
            let lhs = cx.read(*lhs)?;
            let rhs = cx.read(*rhs)?;
            let [lhs, rhs] = [lhs.tensor()?, rhs.tensor()?];
            Flow::result(Tensor::from_fn(shape, |lane| Ok(pick(lhs, rhs, lane)))?)
        },
    );
}

/// Each lane comes from its own place in the source, but for its index along the axis. An undefined
/// index, such as a masked-off load gives, selects an undefined lane.
fn gather(&([source, indices], axis): &([Operand; 2], usize), cx: &mut OpContext<'_>) -> Step {
    let source = cx.read(source)?;
    let indices = cx.read(indices)?;
    let source = source.tensor()?;
    let indices = indices.tensor()?;
    let extent = source.shape()[axis] as i64;
    let mut other_strides = row_major_strides(&sizes_of(source.shape()));
    let stride = std::mem::take(&mut other_strides[axis]);
    let starts = positions(0, indices.shape(), &other_strides);
    let gathered = Tensor::from_fn(indices.shape(), |lane| {
        let index = indices.get(lane);
        let Some(index) = index.number()?.to_i64() else {
            let fill = index
                .number()?
                .as_poison()
                .map_or(Fill::Undef, Fill::Poison);
            return Value::filled(cx.result_type(0).lane(), fill, cx.layout());
        };
        if !(0..extent).contains(&index) {
            let message = format!("the index {index} is outside an axis of size {extent}");
            return Err(in_lane(
                Stop::ub(Ub::OutOfBounds, message),
                indices.shape(),
                lane,
            ));
        }
        Ok(source.get((starts[lane] + index * stride) as usize))
    })?;
    Flow::result(gathered)
}

/// Counts how often each value occurs among the enabled lanes. A value that has no bin is not
/// counted, and an undefined one may fall in any.
struct Histogram {
    source: Operand,
    mask: Option<Operand>,
    shape: Shape,
    count_width: u32,
}

impl Histogram {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            source: op.named("src")?,
            mask: op.optional("mask")?,
            shape: result_shape(op)?,
            count_width: lane_width(op.result_type()?)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let source = cx.read(self.source)?;
        let mask = read_mask(cx, self.mask)?;
        let mut counts = vec![0; self.shape.iter().product()];
        for (lane, value) in source.tensor()?.iter().enumerate() {
            if mask.as_ref().is_some_and(|mask| mask[lane] == 0) {
                continue;
            }
            let Some(bin) = value.number()?.to_u64() else {
                let unknown = Number::indeterminate(self.count_width, &[value.number()?]);
                return Flow::result(Tensor::splat(&self.shape, unknown.into()));
            };
            if let Some(count) = counts.get_mut(bin as usize) {
                *count += 1;
            }
        }
        let count = |bin: usize| Ok(Value::int(self.count_width, counts[bin]));
        Flow::result(Tensor::from_fn(&self.shape, count)?)
    }
}
