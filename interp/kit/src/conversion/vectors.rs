//! Conversions of vectors and arrays. An n-D vector becomes arrays of 1-D vectors, and one of rank
//! 0 or of one lane may become its scalar. All of these have the same scalars in the same order.

use mliri_ir::{DataLayout, Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::stop::Result;
use mliri_machine::value::{Fill, Shape, Tensor, Value, static_shape};

use super::values::convert;

/// Converts each lane from one type to the other.
pub(super) fn convert_lanes(
    cx: &mut OpContext<'_>,
    lanes: Tensor,
    from: &Type,
    to: &Type,
) -> Result<Option<Tensor>> {
    // Only the types decide whether there is a conversion, so any lane can stand for all.
    let zero = Value::filled(from, Fill::Zero, cx.layout())?;
    let Some(converted_zero) = convert(cx, &zero, from, to)? else {
        return Ok(None);
    };
    let has_same_width = from.bit_width().is_some() && from.bit_width() == to.bit_width();
    if from == to || has_same_width {
        return Ok(Some(lanes));
    }
    let convert_lane = |index| {
        let converted = convert(cx, &lanes.get(index), from, to)?;
        Ok(converted.unwrap_or_else(|| converted_zero.clone()))
    };
    Tensor::from_fn(lanes.shape(), convert_lane).map(Some)
}

pub(super) fn convert_vector(
    cx: &mut OpContext<'_>,
    value: &Value,
    from: &Type,
    to: &Type,
) -> Result<Option<Value>> {
    let source = Scalars::of(from, cx.layout());
    let target = Scalars::of(to, cx.layout());
    let count = source.count;
    if count != target.count {
        return Ok(None);
    }
    let flat = Tensor::from_fn(&[count], |position| scalar_at(value, from, count, position))?;
    match convert_lanes(cx, flat, source.ty, target.ty)? {
        Some(flat) => nest(cx, &flat, 0, count, to).map(Some),
        None => Ok(None),
    }
}

fn is_list(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Vector { .. } | TypeKind::Array { .. })
}

/// The shape and element type of a vector or array.
fn as_list<'t>(ty: &'t Type, layout: &DataLayout) -> Option<(Shape, &'t Type)> {
    let element = ty.element().filter(|_| is_list(ty))?;
    Some((static_shape(ty, layout)?, element))
}

/// What nested arrays and vectors hold at the bottom.
pub struct Scalars<'t> {
    pub ty: &'t Type,
    pub count: usize,
}

impl<'t> Scalars<'t> {
    pub fn of(mut ty: &'t Type, layout: &DataLayout) -> Self {
        let mut count = 1;
        while let Some((shape, element)) = as_list(ty, layout) {
            ty = element;
            count = shape.into_iter().fold(count, usize::saturating_mul);
        }
        Self { ty, count }
    }
}

/// One of the `count` scalars in a value.
fn scalar_at(value: &Value, ty: &Type, count: usize, position: usize) -> Result<Value> {
    let Some(element) = ty.element().filter(|_| is_list(ty)) else {
        return Ok(value.clone());
    };
    let list = value.tensor()?;
    let count_in_each = count / list.len();
    let inner = list.get(position / count_in_each);
    scalar_at(&inner, element, count_in_each, position % count_in_each)
}

/// A value of this type, from `count` of the scalars.
fn nest(cx: &OpContext<'_>, flat: &Tensor, first: usize, count: usize, ty: &Type) -> Result<Value> {
    let Some((shape, element)) = as_list(ty, cx.layout()) else {
        return Ok(flat.get(first));
    };
    if !is_list(element) {
        return Ok(flat.gather(&shape, |lane| first + lane)?.into());
    }
    let count_in_each = count / shape.iter().product::<usize>().max(1);
    let row = |row| {
        nest(
            cx,
            flat,
            first + row * count_in_each,
            count_in_each,
            element,
        )
    };
    Ok(Tensor::from_fn(&shape, row)?.into())
}
