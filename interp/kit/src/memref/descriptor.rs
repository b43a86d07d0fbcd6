//! A memref as the LLVM dialect holds it, by "LLVM IR Target" in MLIR's documentation:
//! `(allocated, aligned, offset, sizes, strides)`, or for an unranked one its rank and a pointer to
//! that.

use mliri_ir::{StructType, Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::stop::{Result, Stop, require};
use mliri_machine::value::{Fill, MemRef, Tensor, Value, Values};

use super::layout::Strides;
use crate::shape::Indices;

/// Larger ranks are taken for garbage.
const MAX_RANK: i64 = 1 << 10;

/// The struct that describes a memref of this rank, which is `None` for an unranked one.
pub(crate) fn descriptor_type(rank: Option<usize>) -> Type {
    let pointer = Type::new(TypeKind::Pointer { space: 0 });
    let index = Type::integer(64);
    let list = |len| {
        Type::new(TypeKind::Array {
            len: len as u64,
            element: index.clone(),
        })
    };
    let fields = match rank {
        None => vec![index.clone(), pointer],
        Some(0) => vec![pointer.clone(), pointer, index.clone()],
        Some(rank) => vec![
            pointer.clone(),
            pointer,
            index.clone(),
            list(rank),
            list(rank),
        ],
    };
    Type::new(TypeKind::Struct(StructType {
        name: None,
        fields: Some(fields),
        packed: false,
    }))
}

pub(crate) fn rank_of(ty: &Type) -> Option<usize> {
    ty.ranked_shape().map(<[_]>::len)
}

/// The width of the integers, if these are the types of the scalars in a descriptor of the memref
/// type.
pub fn descriptor_width(memref: &Type, scalars: &[&Type]) -> Option<u32> {
    let (pointers, integers) = match rank_of(memref) {
        Some(rank) if scalars.len() == 3 + 2 * rank => (&scalars[..2], &scalars[2..]),
        None if scalars.len() == 2 => (&scalars[1..], &scalars[..1]),
        _ => return None,
    };
    let integer = integers[0];
    require(pointers.iter().all(|ty| ty.is_pointer()))?;
    require(integer.float_format().is_none() && integers.iter().all(|&ty| ty == integer))?;
    integer.bit_width()
}

/// As [`descriptor_width`], for a struct.
pub(crate) fn struct_width(memref: &Type, descriptor: &Type) -> Option<u32> {
    let fields = descriptor.fields()?;
    let (head, lists) = fields.split_at(fields.len().min(3));
    let mut scalars: Vec<_> = head.iter().collect();
    if !lists.is_empty() {
        let [sizes, strides] = lists else {
            return None;
        };
        let TypeKind::Array { len, element } = sizes.kind() else {
            return None;
        };
        let rank = rank_of(memref)?;
        require(rank > 0 && *len == rank as u64 && sizes == strides)?;
        scalars.extend(vec![element; 2 * rank]);
    }
    descriptor_width(memref, &scalars)
}

/// The scalars of a descriptor, as a call passes them.
pub fn flatten(descriptor: &Value) -> Result<Values> {
    let mut scalars = Values::new();
    for field in descriptor.fields()? {
        match field {
            Value::Tensor(list) => scalars.extend(list.iter()),
            scalar => scalars.push(scalar.clone()),
        }
    }
    Ok(scalars)
}

/// The reverse of [`flatten`].
pub fn unflatten(scalars: &[Value]) -> Result<Value> {
    let (head, lists) = scalars.split_at(scalars.len().min(3));
    let mut fields = head.to_vec();
    for list in lists.chunks((lists.len() / 2).max(1)) {
        fields.push(Tensor::from_values(list)?.into());
    }
    Ok(Value::from_fields(fields))
}

/// The descriptor of a ranked memref, with integers of `width` bits.
pub fn ranked_descriptor(memref: &MemRef, width: u32) -> Result<Value> {
    let list = |list: &[i64]| {
        Tensor::from_fn(&[list.len()], |axis| Ok(Value::int(width, list[axis]))).map(Value::from)
    };
    let mut fields = vec![
        memref.allocated.into(),
        memref.base.into(),
        Value::int(width, memref.offset),
    ];
    if !memref.sizes.is_empty() {
        fields.extend([list(&memref.sizes)?, list(&memref.strides)?]);
    }
    Ok(Value::from_fields(fields))
}

/// The descriptor of a memref of the type `ty`. An unranked one points into memory that is never
/// freed.
pub(crate) fn to_descriptor(
    cx: &mut OpContext<'_>,
    memref: &MemRef,
    ty: &Type,
    width: u32,
) -> Result<Value> {
    if rank_of(ty).is_some() {
        return ranked_descriptor(memref, width);
    }
    let rank = memref.sizes.len();
    let request = Request::new(Kind::External, 8 * (3 + 2 * rank as u64), 8);
    let pointer = cx.memory.allocate(request)?;
    let ranked = ranked_descriptor(memref, 64)?;
    cx.store(pointer, &ranked, &descriptor_type(Some(rank)), None)?;
    let fields = vec![Value::int(width, rank as i64), pointer.into()];
    Ok(Value::from_fields(fields))
}

/// A memref that is poison or undef, as `not_defined` is.
fn not_defined_memref(cx: &OpContext<'_>, not_defined: &Value, ty: &Type) -> Result<MemRef> {
    let poison = match not_defined {
        Value::Pointer(pointer) => pointer.as_poison(),
        _ => not_defined.number()?.as_poison(),
    };
    let fill = poison.map_or(Fill::Undef, Fill::Poison);
    Value::filled(ty, fill, cx.layout())?.memref().cloned()
}

/// The memref of the type `ty` that a descriptor stands for. The lowering reads from a descriptor
/// only what the type does not know, and so does this; if some of that is not defined, nor is the
/// memref.
pub(crate) fn from_descriptor(
    cx: &mut OpContext<'_>,
    descriptor: &Value,
    ty: &Type,
) -> Result<MemRef> {
    if rank_of(ty).is_some() {
        return from_ranked(cx, descriptor.fields()?, ty);
    }
    let [rank, pointer] = descriptor.fields()? else {
        return Err(malformed(ty));
    };
    if let Some(not_defined) = [rank, pointer].into_iter().find(|part| !part.is_defined()) {
        return not_defined_memref(cx, not_defined, ty);
    }
    let rank = rank.to_i64("the rank")?;
    if !(0..=MAX_RANK).contains(&rank) {
        return Err(Stop::limit(format!(
            "the rank {rank} of a memref is not between 0 and {MAX_RANK}"
        )));
    }
    // The lowering of a call copies the descriptor of an unranked result into bytes with no
    // alignment.
    let ranked_type = descriptor_type(Some(rank as usize));
    let ranked = cx.load(pointer.pointer()?, &ranked_type, Some(1))?;
    from_ranked(cx, ranked.fields()?, ty)
}

fn malformed(ty: &Type) -> Stop {
    Stop::unsupported(format!("a descriptor of another form for {ty}"))
}

fn from_ranked(cx: &OpContext<'_>, fields: &[Value], ty: &Type) -> Result<MemRef> {
    let [allocated, base, offset, lists @ ..] = fields else {
        return Err(malformed(ty));
    };
    let (sizes, strides): (Vec<_>, Vec<_>) = match lists {
        [] => Default::default(),
        [sizes, strides] => (
            sizes.tensor()?.iter().collect(),
            strides.tensor()?.iter().collect(),
        ),
        _ => return Err(malformed(ty)),
    };
    let rank = sizes.len();
    if strides.len() != rank || rank_of(ty).is_some_and(|declared| declared != rank) {
        return Err(malformed(ty));
    }

    let mut first_not_defined = None;
    let mut declared_or = |declared: Option<i64>, value: &Value| {
        let number = declared.or_else(|| value.number().ok()?.to_i64());
        if number.is_none() {
            first_not_defined.get_or_insert_with(|| value.clone());
        }
        number.unwrap_or(0)
    };
    let shape = ty.ranked_shape();
    let layout = Strides::of(ty);
    let layout = layout.as_ref();
    let mut memref = MemRef {
        allocated: allocated.pointer()?,
        base: base.pointer()?,
        offset: declared_or(layout.and_then(|layout| layout.offset), offset),
        sizes: Indices::new(),
        strides: Indices::new(),
    };
    for (axis, size) in sizes.iter().enumerate() {
        let declared = shape.and_then(|shape| shape[axis]);
        memref.sizes.push(declared_or(declared, size));
    }
    for (axis, stride) in strides.iter().enumerate() {
        let declared = layout.and_then(|layout| layout.strides[axis]);
        memref.strides.push(declared_or(declared, stride));
    }
    match first_not_defined {
        Some(not_defined) => not_defined_memref(cx, &not_defined, ty),
        None => Ok(memref),
    }
}
