//! Ops that tell a thread where it is.

use std::ops::Range;

use mliri_ir::{Attr, Op};
use mliri_machine::Flow;
use mliri_machine::instruction::Instruction;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Stop, Ub};
use mliri_machine::threads::Coordinate;
use mliri_machine::value::Value;
use mliri_semantics::{Cause, Number};

use crate::lanewise::lane_width;

/// An op whose one result is a coordinate along the axis that `axis` reads from it.
pub fn define_coordinate(
    ops: &mut Ops,
    name: &str,
    coordinate: Coordinate,
    axis: impl Fn(Op<'_>) -> Option<usize> + Copy + Send + Sync + 'static,
) {
    ops.add(name, move |cx| {
        let (axis, width, promise) = cx.cached(|op| {
            let malformed = || {
                Stop::invalid(format!(
                    "`{}` needs one result and an axis x, y or z",
                    op.name()
                ))
            };
            let (axis, result) = axis(op).zip(op.results().next()).ok_or_else(malformed)?;
            Ok((axis, lane_width(result.ty())?, promise(op, coordinate)))
        })?;
        let value = cx.position()?.coordinate(coordinate, *axis).into();
        match promise {
            Some(range) if !range.contains(&value) && cx.op().has_attr("range") => {
                Flow::result(Number::poison(*width, cx.env.poison(Cause::Range)))
            }
            Some(range) if !range.contains(&value) => Err(Stop::ub(
                Ub::Attribute,
                format!("the result is {value}, which its `upper_bound` rules out"),
            )),
            _ => Flow::result(Value::int(*width, value)),
        }
    })
    .decode(move |d, op| {
        let result = op
            .results()
            .next()
            .filter(|result| matches!(result.ty().bit_width(), Some(32 | 64)))?;
        let to = d.slot(result)?;
        let axis = axis(op)? as u8;
        let promised = promise(op, coordinate).unwrap_or(0..i64::MAX);
        let bounds =
            [promised.start, promised.end].map(|bound| bound.clamp(0, u32::MAX.into()) as u32);
        d.emit(Instruction::Coordinate {
            to,
            coordinate,
            axis,
            bounds,
        });
        Some(())
    });
}

/// What the op's `range` or `upper_bound` says of its result. A bound is on a size, which ids stay
/// below.
fn promise(op: Op<'_>, coordinate: Coordinate) -> Option<Range<i64>> {
    use Coordinate::*;
    if let Some([_, low, high]) = op
        .attr("range")
        .and_then(Attr::as_dialect)
        .map(|range| &range.parameters[..])
    {
        return Some(low.value.as_i64()?..high.value.as_i64()?).filter(|range| !range.is_empty());
    }
    let is_size = matches!(
        coordinate,
        BlockSize | GridSize | ClusterCount | ClusterSize | WarpSize | WarpCount
    );
    Some(
        0..op
            .attr("upper_bound")?
            .as_i64()?
            .saturating_add(is_size.into()),
    )
}
