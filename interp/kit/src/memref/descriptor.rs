//! A memref as the LLVM dialect holds it, by "LLVM IR Target" in MLIR's documentation:
//! `(allocated, aligned, offset, sizes, strides)`, or for an unranked one its rank and a pointer to
//! that.

use mliri_ir::{StructType, Type, TypeKind};
use mliri_machine::OpContext;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Fill, MemRef, Pointer, Tensor, Value, Values};

use crate::shape::{Indices, declared_shape};

/// Larger ranks are taken for garbage.
const MAX_RANK: i64 = 1 << 10;

/// `rank` is `None` for an unranked memref.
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
    declared_shape(ty).map(<[_]>::len)
}

/// The width of the integers, if these are the types of the scalars in a descriptor of the memref
/// type.
pub fn descriptor_width(memref: &Type, scalars: &[&Type]) -> Option<u32> {
    let (pointers, integers) = match rank_of(memref) {
        Some(rank) => scalars
            .split_at_checked(2)
            .filter(|(_, integers)| integers.len() == 1 + 2 * rank)?,
        None => scalars
            .split_at_checked(1)
            .filter(|_| scalars.len() == 2)
            .map(|(rank, pointer)| (pointer, rank))?,
    };
    let is_uniform = integers
        .iter()
        .all(|ty| ty.float_format().is_none() && *ty == integers[0]);
    integers[0]
        .bit_width()
        .filter(|_| is_uniform && pointers.iter().all(|ty| ty.is_pointer()))
}

/// As [`descriptor_width`], for a struct.
pub(crate) fn struct_width(memref: &Type, descriptor: &Type) -> Option<u32> {
    let (head, lists) = descriptor
        .fields()
        .map(|fields| fields.split_at(fields.len().min(3)))?;
    let mut scalars: Vec<_> = head.iter().collect();
    match (lists, rank_of(memref)) {
        ([], _) => {}
        ([sizes, strides], Some(rank @ 1..)) if sizes == strides => match sizes.kind() {
            TypeKind::Array { len, element } if *len == rank as u64 => {
                scalars.extend(vec![element; 2 * rank])
            }
            _ => return None,
        },
        _ => return None,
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

pub fn unflatten(scalars: &[Value]) -> Result<Value> {
    let (head, lists) = scalars.split_at(scalars.len().min(3));
    let mut fields = head.to_vec();
    for list in lists.chunks((lists.len() / 2).max(1)) {
        fields.push(Tensor::from_values(list)?.into());
    }
    Ok(Value::from_fields(fields))
}

/// With integers of `width` bits.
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
    let pointer = cx
        .memory
        .allocate(Request::new(Kind::External, 8 * (3 + 2 * rank as u64), 8))?;
    cx.store(
        pointer,
        &ranked_descriptor(memref, 64)?,
        &descriptor_type(Some(rank)),
        None,
    )?;
    Ok(Value::from_fields(vec![
        Value::int(width, rank as i64),
        pointer.into(),
    ]))
}

/// A memref that is poison or undef, as `not_defined` is.
fn not_defined_memref(cx: &OpContext<'_>, not_defined: &Value, ty: &Type) -> Result<MemRef> {
    let poison = match not_defined {
        Value::Pointer(pointer) => pointer.as_poison(),
        _ => not_defined.number()?.as_poison(),
    };
    Value::filled(ty, poison.map_or(Fill::Undef, Fill::Poison), cx.layout())?
        .memref()
        .cloned()
}

/// The memref of the type `ty` that a descriptor stands for. The lowering reads from a descriptor
/// only what the type does not know, and so does this; if some of that is not defined, nor is the
/// memref.
pub(crate) fn from_descriptor(
    cx: &mut OpContext<'_>,
    descriptor: &Value,
    ty: &Type,
) -> Result<MemRef> {
    let malformed = || Stop::unsupported(format!("a descriptor of another form for {ty}"));
    if rank_of(ty).is_some() {
        return from_ranked(cx, descriptor.fields()?, ty)?.ok_or_else(malformed);
    }
    let [rank, pointer] = descriptor.fields()? else {
        return Err(malformed());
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
    let ranked = cx.load(
        pointer.pointer()?,
        &descriptor_type(Some(rank as usize)),
        Some(1),
    )?;
    from_ranked(cx, ranked.fields()?, ty)?.ok_or_else(malformed)
}

fn from_ranked(cx: &OpContext<'_>, fields: &[Value], ty: &Type) -> Result<Option<MemRef>> {
    let lanes = |list: &Value| Ok::<Vec<_>, Stop>(list.tensor()?.iter().collect());
    let (allocated, base, offset, sizes, strides) = match fields {
        [allocated, base, offset] => (allocated, base, offset, Vec::new(), Vec::new()),
        [allocated, base, offset, sizes, strides] => {
            (allocated, base, offset, lanes(sizes)?, lanes(strides)?)
        }
        _ => return Ok(None),
    };
    if sizes.len() != strides.len() || rank_of(ty).is_some_and(|rank| rank != sizes.len()) {
        return Ok(None);
    }
    let shape = declared_shape(ty);
    let declared = super::layout::Strides::of(ty);
    let mut not_defined = None;
    let mut number = |value: &Value, known: Option<i64>| {
        known
            .or_else(|| value.number().ok()?.to_i64())
            .unwrap_or_else(|| {
                not_defined.get_or_insert_with(|| value.clone());
                0
            })
    };
    let offset = number(
        offset,
        declared.as_ref().and_then(|declared| declared.offset),
    );
    let sizes: Indices = (0..sizes.len())
        .map(|axis| number(&sizes[axis], shape.and_then(|declared| declared[axis])))
        .collect();
    let stride = |axis: usize| {
        number(
            &strides[axis],
            declared
                .as_ref()
                .and_then(|declared| declared.strides[axis]),
        )
    };
    let strides = (0..sizes.len()).map(stride).collect();
    let (allocated, base): (Pointer, Pointer) = (allocated.pointer()?, base.pointer()?);
    match not_defined {
        Some(not_defined) => not_defined_memref(cx, &not_defined, ty).map(Some),
        None => Ok(Some(MemRef {
            allocated,
            base,
            offset,
            sizes,
            strides,
        })),
    }
}
