//! What a value of one type becomes in another. Each function gives `None` if no conversion that we
//! know relates the types.

use mliri_ir::{IntegerSign, Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, require};
use mliri_machine::value::{Value, Values, static_shape};
use mliri_semantics::int::{self, Cast, Flags};
use mliri_semantics::{Env, Number};
use smallvec::smallvec;

use super::vectors::{convert_lanes, convert_vector};
use crate::memref::buffers::{buffer_of, cast, tensor_of};
use crate::memref::descriptor::{
    descriptor_width, flatten, from_descriptor, rank_of, struct_width, to_descriptor, unflatten,
};
use crate::memref::layout::lay_out;
use crate::memref::view::{View, element_size, is_memref};
use crate::shape::{check_shape, element_type, sizes_of};

/// Converts values one by one, except that a memref may stand for the scalars of its descriptor,
/// and a lone value for its parts.
pub(super) fn convert_list(
    cx: &mut OpContext<'_>,
    mut values: &[Value],
    mut from: &[&Type],
    mut to: &[&Type],
) -> Result<Option<Values>> {
    match (from, to) {
        ([whole], [_, _, ..]) if let Some(part_types) = parts(whole) => {
            return convert_list(cx, values[0].fields()?, &part_types, to);
        }
        ([_, _, ..], [whole]) if let Some(part_types) = parts(whole) => {
            let fields = convert_list(cx, values, from, &part_types)?;
            return Ok(fields.map(|fields| smallvec![Value::from_fields(fields.into_vec())]));
        }
        _ => {}
    }
    let mut results = Values::new();
    while let (Some(source), Some(wanted)) = (from.first(), to.first()) {
        let mut taken_count = 1;
        let mut given_count = 1;
        if let Some(scalars) = leading_descriptor(source, to) {
            let descriptor = to_descriptor(cx, values[0].memref()?, source, scalars.width)?;
            results.extend(flatten(&descriptor)?);
            given_count = scalars.count;
        } else if let Some(scalars) = leading_descriptor(wanted, from) {
            let descriptor = unflatten(&values[..scalars.count])?;
            results.push(from_descriptor(cx, &descriptor, wanted)?.into());
            taken_count = scalars.count;
        } else if let Some(result) = convert(cx, &values[0], source, wanted)? {
            results.push(result);
        } else {
            return Ok(None);
        }
        values = &values[taken_count..];
        from = &from[taken_count..];
        to = &to[given_count..];
    }
    Ok((from.is_empty() && to.is_empty()).then_some(results))
}

/// The scalars of a memref's descriptor, in a list of types.
struct DescriptorScalars {
    count: usize,
    /// The width of those that are integers.
    width: u32,
}

/// `None` unless `ty` is a memref and the list starts with the scalars of its descriptor.
fn leading_descriptor(ty: &Type, list: &[&Type]) -> Option<DescriptorScalars> {
    require(is_memref(ty))?;
    let count = rank_of(ty).map_or(2, |rank| 3 + 2 * rank);
    let width = descriptor_width(ty, list.get(..count)?)?;
    Some(DescriptorScalars { count, width })
}

/// The types of the parts of a struct, tuple or complex number.
fn parts(ty: &Type) -> Option<Vec<&Type>> {
    match ty.kind() {
        TypeKind::Complex(part) => Some(vec![part; 2]),
        TypeKind::Tuple(parts) => Some(parts.iter().collect()),
        _ => Some(ty.fields()?.iter().collect()),
    }
}

fn is_integer(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Integer { .. } | TypeKind::Index)
}

fn is_token(ty: &Type) -> bool {
    ["llvm.token", "async.coro.id", "async.coro.state"]
        .iter()
        .any(|name| ty.is_dialect(name))
}

/// `None` if no conversion that we know relates the two types.
pub fn convert(
    cx: &mut OpContext<'_>,
    value: &Value,
    from: &Type,
    to: &Type,
) -> Result<Option<Value>> {
    use TypeKind::{Array, Function, MemRef, Pointer, Struct, Tensor, Vector};
    Ok(match (from.kind(), to.kind()) {
        _ if from == to => Some(value.clone()),
        _ if from.bit_width().is_some() && to.bit_width().is_some() => {
            convert_number(value.number()?, from, to, &mut cx.env).map(Value::from)
        }
        (Pointer { .. } | Function { .. }, Pointer { .. } | Function { .. }) => Some(value.clone()),
        _ if from.is_address() && to.is_address() => Some(value.clone()),
        _ if is_token(from) && is_token(to) => Some(value.clone()),
        (MemRef { .. }, MemRef { .. }) if holds_same_bits(cx, from, to)? => {
            Some(cast(cx, value, from, to)?)
        }
        (MemRef { .. }, Struct(_)) => match struct_width(from, to) {
            Some(width) => Some(to_descriptor(cx, value.memref()?, from, width)?),
            None => None,
        },
        (Struct(_), MemRef { .. }) if struct_width(to, from).is_some() => {
            Some(from_descriptor(cx, value, to)?.into())
        }
        (MemRef { .. }, Pointer { .. }) => Some(to_bare_pointer(cx, value, from)?),
        (Pointer { .. }, MemRef { .. }) => from_bare_pointer(cx, value, to)?,
        (MemRef { .. }, Tensor { .. }) if holds_same_bits(cx, from, to)? => {
            let buffer = View::new(value, from, cx.layout())?;
            Some(tensor_of(cx, &buffer, to)?)
        }
        (Tensor { .. }, MemRef { .. }) if holds_same_bits(cx, from, to)? => {
            Some(buffer_of(cx, value.tensor()?, to)?.into())
        }
        (Tensor { .. }, Tensor { .. }) => {
            let tensor = value.tensor()?.clone();
            check_shape(to, &sizes_of(tensor.shape()))?;
            convert_lanes(cx, tensor, element_type(from)?, element_type(to)?)?.map(Value::from)
        }
        (Vector { .. } | Array { .. }, _) | (_, Vector { .. } | Array { .. }) => {
            convert_vector(cx, value, from, to)?
        }
        _ => convert_parts(cx, value, from, to)?,
    })
}

fn convert_parts(
    cx: &mut OpContext<'_>,
    value: &Value,
    from: &Type,
    to: &Type,
) -> Result<Option<Value>> {
    let (Some(from), Some(to)) = (parts(from), parts(to)) else {
        return Ok(None);
    };
    if from.len() != to.len() {
        return Ok(None);
    }
    let fields = convert_list(cx, value.fields()?, &from, &to)?;
    Ok(fields.map(|fields| Value::from_fields(fields.into_vec())))
}

/// `index` becomes an integer of any width. Otherwise only the reading of the bits changes:
/// signedness is dropped, and a float that LLVM lacks is held in an integer.
fn convert_number(number: &Number, from: &Type, to: &Type, env: &mut Env) -> Option<Number> {
    let width = to.bit_width()?;
    if number.width() == width {
        require(from.float_format().is_none() || to.float_format().is_none())?;
        return Some(number.clone());
    }
    let has_index = *from.kind() == TypeKind::Index || *to.kind() == TypeKind::Index;
    require(has_index && is_integer(from) && is_integer(to))?;
    let cast = match from.kind() {
        _ if width < number.width() => Cast::Trunc,
        TypeKind::Integer {
            sign: IntegerSign::Unsigned,
            ..
        } => Cast::ZExt,
        _ => Cast::SExt,
    };
    Some(int::cast(cast, width, Flags::NONE, number, env))
}

/// Whether the elements of two shaped types are the same in memory.
fn holds_same_bits(cx: &OpContext<'_>, from: &Type, to: &Type) -> Result<bool> {
    let from = element_type(from)?;
    let to = element_type(to)?;
    if from == to {
        return Ok(true);
    }
    let width = from.lane().bit_width();
    let has_same_width = width.is_some() && width == to.lane().bit_width();
    Ok(has_same_width && static_shape(from, cx.layout()) == static_shape(to, cx.layout()))
}

/// The bare pointer convention passes the address of a memref's first element.
fn to_bare_pointer(cx: &OpContext<'_>, memref: &Value, ty: &Type) -> Result<Value> {
    let memref = memref.memref()?;
    let element_size = element_size(ty, cx.layout())? as i64;
    let offset_bytes = memref.offset.wrapping_mul(element_size);
    Ok(memref.base.offset(offset_bytes).into())
}

/// The reverse of [`to_bare_pointer`], for a memref whose shape is static.
fn from_bare_pointer(cx: &OpContext<'_>, pointer: &Value, ty: &Type) -> Result<Option<Value>> {
    let Some(shape) = static_shape(ty, cx.layout()) else {
        return Ok(None);
    };
    let mut memref = lay_out(ty, &sizes_of(&shape), &[])?;
    let element_size = element_size(ty, cx.layout())? as i64;
    let offset_bytes = memref.offset.wrapping_mul(element_size);
    memref.base = pointer.pointer()?.offset(offset_bytes.wrapping_neg());
    memref.allocated = memref.base;
    Ok(Some(memref.into()))
}
