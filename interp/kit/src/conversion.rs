//! Values across a type conversion. `unrealized_conversion_cast` has no meaning of its own: it
//! stands between the type that a value had and the one that a conversion gave it, so it runs as
//! that conversion is documented in "LLVM IR Target".

use mliri_ir::{IntegerSign, Op, Type, TypeKind};
use mliri_machine::program::Signature;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, MemRef, Tensor, Value, Values, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::int::{self, Cast, Flags};
use mliri_semantics::{Env, Number};
use smallvec::smallvec;

use crate::memref::buffers::{buffer_of, cast, tensor_of};
use crate::memref::descriptor::{
    descriptor_width, flatten, from_descriptor, rank_of, struct_width, to_descriptor, unflatten,
};
use crate::memref::layout::lay_out;
use crate::memref::view::{View, element_size, is_memref};
use crate::shape::{check_shape, element_type, sizes_of};

fn types<'m>(values: impl Iterator<Item = mliri_ir::Value<'m>>) -> Vec<&'m Type> {
    values.map(mliri_ir::Value::ty).collect()
}

fn show_types(types: &[&Type]) -> String {
    types
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ")
}

/// The general function of the cast.
pub fn unrealized_conversion_cast(cx: &mut OpContext<'_>) -> Step {
    let from = types(cx.op().operands());
    let to = types(cx.op().results());
    let values = cx.take_all()?;
    let unknown = || {
        Stop::unsupported(format!(
            "a conversion from ({}) to ({})",
            show_types(&from),
            show_types(&to)
        ))
    };
    convert_list(cx, &values, &from, &to)?
        .map(Flow::Next)
        .ok_or_else(unknown)
}

/// Fits the running call, whose arguments have the types `given`, to a function of the other
/// convention: a `func.func` that lowered code calls through its address, or the reverse.
pub fn cross_conventions(
    cx: &mut OpContext<'_>,
    function: Op<'_>,
    given: &[&Type],
    arguments: &mut Values,
) -> Result<()> {
    let Some(Signature {
        parameters,
        results,
    }) = Signature::of(function)
    else {
        return Ok(());
    };
    let function = function.id();
    let fit = move |cx: &mut OpContext<'_>, values: &[Value], from: &[&Type], to: &[&Type]| {
        let mismatch = || {
            Stop::ub(
                Ub::CallMismatch,
                format!(
                    "the call passes ({}) as ({})",
                    show_types(from),
                    show_types(to)
                ),
            )
        };
        convert_list(cx, values, from, to)?
            .ok_or_else(|| mismatch().with_note(function, "the function is defined here"))
    };
    *arguments = fit(cx, arguments, given, &parameters.iter().collect::<Vec<_>>())?;
    cx.then(move |cx, values| match types(cx.op().results()) {
        ignored if ignored.is_empty() => Flow::done(),
        expected => {
            fit(cx, &values, &results.iter().collect::<Vec<_>>(), &expected).map(Flow::Next)
        }
    });
    Ok(())
}

/// One by one, except that a memref may stand for the scalars of its descriptor, and a lone value
/// for its parts.
fn convert_list(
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
        let (taken, given) = if let Some((count, width)) = leading_descriptor(source, to) {
            results.extend(flatten(&to_descriptor(
                cx,
                values[0].memref()?,
                source,
                width,
            )?)?);
            (1, count)
        } else if let Some((count, _)) = leading_descriptor(wanted, from) {
            results.push(from_descriptor(cx, &unflatten(&values[..count])?, wanted)?.into());
            (count, 1)
        } else {
            let Some(result) = convert(cx, &values[0], source, wanted)? else {
                return Ok(None);
            };
            results.push(result);
            (1, 1)
        };
        values = &values[taken..];
        from = &from[taken..];
        to = &to[given..];
    }
    Ok((from.is_empty() && to.is_empty()).then_some(results))
}

/// If `ty` is a memref and the list starts with the scalars of its descriptor: how many, and the
/// width of the integers.
fn leading_descriptor(ty: &Type, list: &[&Type]) -> Option<(usize, u32)> {
    let count = is_memref(ty).then(|| rank_of(ty).map_or(2, |rank| 3 + 2 * rank))?;
    Some((count, descriptor_width(ty, list.get(..count)?)?))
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
        _ if (from.is_address() && to.is_address()) || (is_token(from) && is_token(to)) => {
            Some(value.clone())
        }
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
        (MemRef { .. }, Pointer { .. }) => {
            let memref = value.memref()?;
            Some(
                memref
                    .base
                    .offset(
                        memref
                            .offset
                            .wrapping_mul(element_size(from, cx.layout())? as i64),
                    )
                    .into(),
            )
        }
        (Pointer { .. }, MemRef { .. }) => from_bare_pointer(cx, value, to)?,
        (MemRef { .. }, Tensor { .. }) if holds_same_bits(cx, from, to)? => {
            let buffer = View::new(value, from, cx.layout())?;
            Some(tensor_of(cx, &buffer, to)?)
        }
        (Tensor { .. }, MemRef { .. }) if holds_same_bits(cx, from, to)? => {
            Some(buffer_of(cx, value.tensor()?, to)?.into())
        }
        (Tensor { .. }, Tensor { .. }) => {
            check_shape(to, &sizes_of(value.tensor()?.shape()))?;
            convert_lanes(
                cx,
                value.tensor()?.clone(),
                element_type(from)?,
                element_type(to)?,
            )?
            .map(Value::from)
        }
        (Vector { .. } | Array { .. }, _) | (_, Vector { .. } | Array { .. }) => {
            convert_vector(cx, value, from, to)?
        }
        _ => match parts(from)
            .zip(parts(to))
            .filter(|(from, to)| from.len() == to.len())
        {
            Some((from, to)) => convert_list(cx, value.fields()?, &from, &to)?
                .map(|all| Value::from_fields(all.into_vec())),
            None => None,
        },
    })
}

/// `index` becomes an integer of any width. Otherwise only the reading of the bits changes:
/// signedness is dropped, and a float that LLVM lacks is held in an integer.
fn convert_number(number: &Number, from: &Type, to: &Type, env: &mut Env) -> Option<Number> {
    let source_width = number.width();
    let width = to.bit_width()?;
    if source_width == width {
        return (from.float_format().is_none() || to.float_format().is_none())
            .then(|| number.clone());
    }
    if !(is_integer(from)
        && is_integer(to)
        && [from, to].iter().any(|ty| *ty.kind() == TypeKind::Index))
    {
        return None;
    }
    let is_unsigned = matches!(
        from.kind(),
        TypeKind::Integer {
            sign: IntegerSign::Unsigned,
            ..
        }
    );
    let cast = match (width < source_width, is_unsigned) {
        (true, _) => Cast::Trunc,
        (false, true) => Cast::ZExt,
        (false, false) => Cast::SExt,
    };
    Some(int::cast(cast, width, Flags::NONE, number, env))
}

/// Whether the elements of two shaped types are the same in memory.
fn holds_same_bits(cx: &OpContext<'_>, from: &Type, to: &Type) -> Result<bool> {
    let one = element_type(from)?;
    let other = element_type(to)?;
    let is_same = |one: &Type, other: &Type| {
        one.bit_width().is_some() && one.bit_width() == other.bit_width()
    };
    Ok(one == other
        || (is_same(one.lane(), other.lane())
            && static_shape(one, cx.layout()) == static_shape(other, cx.layout())))
}

/// The bare pointer convention passes the address of the first element of a memref whose shape is
/// static.
fn from_bare_pointer(cx: &OpContext<'_>, pointer: &Value, ty: &Type) -> Result<Option<Value>> {
    let Some(shape) = static_shape(ty, cx.layout()) else {
        return Ok(None);
    };
    let memref = lay_out(ty, &sizes_of(&shape), &[])?;
    let first = pointer.pointer()?;
    let base = first.offset(
        memref
            .offset
            .wrapping_mul(element_size(ty, cx.layout())? as i64)
            .wrapping_neg(),
    );
    Ok(Some(
        MemRef {
            allocated: base,
            base,
            ..memref
        }
        .into(),
    ))
}

fn convert_lanes(
    cx: &mut OpContext<'_>,
    lanes: Tensor,
    from: &Type,
    to: &Type,
) -> Result<Option<Tensor>> {
    let Some(sample) = convert(cx, &Value::filled(from, Fill::Zero, cx.layout())?, from, to)?
    else {
        return Ok(None);
    };
    if from == to || (from.bit_width().is_some() && from.bit_width() == to.bit_width()) {
        return Ok(Some(lanes));
    }
    Tensor::from_fn(lanes.shape(), |index| {
        Ok(convert(cx, &lanes.get(index), from, to)?.unwrap_or(sample.clone()))
    })
    .map(Some)
}

fn is_list(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Vector { .. } | TypeKind::Array { .. })
}

/// The scalar in nested arrays and vectors, and how many there are of it.
fn scalars<'t>(cx: &OpContext<'_>, mut ty: &'t Type) -> (&'t Type, usize) {
    let mut count = 1usize;
    while let (true, Some(element), Some(shape)) =
        (is_list(ty), ty.element(), static_shape(ty, cx.layout()))
    {
        ty = element;
        count = shape
            .iter()
            .fold(count, |count, &extent| count.saturating_mul(extent));
    }
    (ty, count)
}

/// An n-D vector is arrays of 1-D vectors, and one of rank 0 or of one lane may be its scalar: the
/// same scalars in the same order.
fn convert_vector(
    cx: &mut OpContext<'_>,
    value: &Value,
    from: &Type,
    to: &Type,
) -> Result<Option<Value>> {
    let (scalar_type, count) = scalars(cx, from);
    let (wanted, wanted_count) = scalars(cx, to);
    if count != wanted_count {
        return Ok(None);
    }
    let scalar = |mut position: usize| {
        let mut value = value.clone();
        let mut ty = from;
        let mut count = count;
        while let Some(element) = ty.element().filter(|_| is_list(ty)) {
            count /= value.tensor()?.len();
            value = value.tensor()?.get(position / count);
            ty = element;
            position %= count;
        }
        Ok(value)
    };
    let Some(flat) = convert_lanes(cx, Tensor::from_fn(&[count], scalar)?, scalar_type, wanted)?
    else {
        return Ok(None);
    };
    nest(cx, &flat, 0, count, to).map(Some)
}

/// A value of this type from `count` of the scalars.
fn nest(cx: &OpContext<'_>, flat: &Tensor, first: usize, count: usize, ty: &Type) -> Result<Value> {
    let (true, Some(element), Some(shape)) =
        (is_list(ty), ty.element(), static_shape(ty, cx.layout()))
    else {
        return Ok(flat.get(first));
    };
    if !is_list(element) {
        return Ok(flat.gather(&shape, |lane| first + lane)?.into());
    }
    let each = count / shape.iter().product::<usize>().max(1);
    Ok(Tensor::from_fn(&shape, |row| {
        nest(cx, flat, first + row * each, each, element)
    })?
    .into())
}
