//! Ops that tell a thread where it is.

use mliri_ir::Op;

use super::lanewise::lane_width;
use crate::concurrency::Coordinate;
use crate::machine::Flow;
use crate::registry::Ops;
use crate::stop::Stop;
use crate::value::Value;

/// An op whose one result is a coordinate along the axis that `axis` reads from it.
pub(crate) fn define_coordinate(
    ops: &mut Ops,
    name: &str,
    coordinate: Coordinate,
    axis: impl Fn(Op<'_>) -> Option<usize> + Copy + Send + Sync + 'static,
) {
    ops.add(name, move |m| {
        let &(axis, width) = m.cached(|op| {
            let malformed = || Stop::invalid(format!("`{}` needs one result and an axis x, y or z", op.name()));
            let (axis, result) = axis(op).zip(op.results().next()).ok_or_else(malformed)?;
            Ok((axis, lane_width(result.ty())?))
        })?;
        Flow::result(Value::int(width, m.position()?.coordinate(coordinate, axis).into()))
    });
}
