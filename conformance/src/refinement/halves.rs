//! Integers as `arith-emulate-wide-int` passes them: an `i64` becomes a `vector<2xi32>`, with the
//! low half first, and a vector gains a last dimension of 2.

use mliri_interp::{Result, Stop, Value};
use mliri_ir::{DataLayout, Type, TypeKind};

use super::leaves;

/// The shape of a vector of integers, which is empty for a scalar, and the width of a lane.
fn integers(ty: &Type) -> Option<(Vec<usize>, u32)> {
    let &TypeKind::Integer { width, .. } = ty.lane().kind() else {
        return None;
    };
    match ty.kind() {
        TypeKind::Integer { .. } => Some((Vec::new(), width)),
        TypeKind::Vector { .. } => Some((
            ty.static_shape()?.iter().map(|&it| it as usize).collect(),
            width,
        )),
        _ => None,
    }
}

/// Whether `halved` is the type of the halves of `whole`.
pub(super) fn are_halves(whole: &Type, halved: &Type) -> bool {
    let (Some((shape, width)), Some((halved_shape, half))) = (integers(whole), integers(halved))
    else {
        return false;
    };
    width == 2 * half && halved_shape.split_last() == Some((&2, &shape[..]))
}

pub(super) fn split(whole: &Value, halved: &Type, layout: &DataLayout) -> Result<Value> {
    let mut halves = Vec::new();
    for lane in lanes(whole) {
        let number = lane.number()?;
        let width = number.width() / 2;
        halves.extend([0, width].map(|offset| Value::from(number.extract(offset, width))));
    }
    leaves::from_list(halves, whole, halved, layout)
}

pub(super) fn join(halves: &Value, whole: &Type, layout: &DataLayout) -> Result<Value> {
    let join_pair = |pair: &[Value]| match pair {
        [low, high] => Ok(low.number()?.concat(high.number()?).into()),
        _ => Err(Stop::unsupported(
            "a result of another type than the function declares",
        )),
    };
    let joined = lanes(halves)
        .chunks(2)
        .map(join_pair)
        .collect::<Result<_>>()?;
    leaves::from_list(joined, halves, whole, layout)
}

fn lanes(value: &Value) -> Vec<Value> {
    let mut lanes = Vec::new();
    leaves::flatten(value, &mut |lane| lanes.push(lane.clone()));
    lanes
}
