//! Classes of LLVM types, and the types that ops derive from others.

use mliri_semantics::float::Format;

use crate::schema::ensure;
use crate::syntax::vocabulary::is_signless;
use crate::uniqued::{Attr, Entries, Interner, StructType, Type, TypeKind, entry};

type Derived = Result<Type, String>;

pub(super) fn is_float(ty: &Type) -> bool {
    use Format::*;
    matches!(ty.float_format(), Some(BF16 | F16 | F32 | F64 | F80 | F128))
        || ty.is_dialect("llvm.ppc_fp128")
}

pub(super) fn is_aggregate(ty: &Type) -> bool {
    matches!(ty.kind(), TypeKind::Struct(_) | TypeKind::Array { .. })
}

/// Does not look inside aggregates, which can be vast.
pub(super) fn is_compatible(ty: &Type) -> bool {
    match ty.kind() {
        TypeKind::Vector { shape, element, .. } => shape.len() == 1 && is_compatible(element),
        TypeKind::Pointer { .. } | TypeKind::LlvmFunction { .. } | TypeKind::Dialect(_) => true,
        _ => is_signless(ty) || is_float(ty) || is_aggregate(ty),
    }
}

pub(super) fn is_sized(ty: &Type) -> bool {
    match ty.kind() {
        TypeKind::Struct(body) => body.fields.is_some(),
        TypeKind::LlvmFunction { .. } => false,
        _ => is_compatible(ty) && !ty.is_dialect("llvm.void"),
    }
}

/// The length of a 1-D vector, and whether it is scalable.
pub(super) fn lanes(ty: &Type) -> Option<(u64, bool)> {
    match ty.kind() {
        TypeKind::Vector {
            shape, scalable, ..
        } if shape.len() == 1 => Some((shape[0], scalable[0])),
        _ => None,
    }
}

fn vector_parts(ty: &Type) -> Result<(u64, bool, Type), String> {
    let (len, scalable) =
        lanes(ty).ok_or_else(|| format!("needs a 1-D vector, not the type {ty}"))?;
    Ok((len, scalable, ty.lane().clone()))
}

fn integers<'a>(attributes: &'a Entries, name: &str) -> &'a [i64] {
    entry(attributes, name)
        .and_then(Attr::as_dense_array)
        .unwrap_or_default()
}

/// The type at the op's `position` in an aggregate.
pub(super) fn member(_: &mut Interner, aggregate: &Type, attributes: &Entries) -> Derived {
    let mut ty = aggregate;
    for &index in integers(attributes, "position") {
        let member = match (ty.kind(), u64::try_from(index)) {
            (_, Err(_)) => None,
            (TypeKind::Array { len, element }, Ok(index)) => (index < *len).then_some(element),
            (_, Ok(index)) => ty.fields().and_then(|fields| fields.get(index as usize)),
        };
        ty = member
            .ok_or_else(|| format!("has the position {index}, which is out of bounds for {ty}"))?;
    }
    Ok(ty.clone())
}

pub(super) fn shuffled(make: &mut Interner, vector: &Type, attributes: &Entries) -> Derived {
    const POISON_LANE: i64 = -1;
    let (len, scalable, element) = vector_parts(vector)?;
    let mask = integers(attributes, "mask");
    ensure!(!mask.is_empty(), "needs a mask with at least one element");
    ensure!(
        !scalable || mask.iter().all(|&lane| lane == 0),
        "can only splat a scalable vector"
    );
    for &lane in mask {
        ensure!(
            lane == POISON_LANE || (lane >= 0 && lane as u64 / 2 < len),
            "has the mask element {lane}, which is out of range for two {vector}"
        );
    }
    Ok(make.vector_type(mask.len() as u64, scalable, element))
}

fn pair(make: &mut Interner, first: &Type, second: Type) -> Derived {
    Ok(make.ty(TypeKind::Struct(StructType {
        name: None,
        fields: Some(vec![first.clone(), second]),
        packed: false,
    })))
}

/// `ty` and an `i1` for each of its lanes.
pub(super) fn with_flags(make: &mut Interner, ty: &Type, _: &Entries) -> Derived {
    let bit = make.integer_type(1);
    let flags = make.with_element(ty, bit);
    pair(make, ty, flags)
}

/// `{ty, ty}`.
pub(super) fn twice(make: &mut Interner, ty: &Type, _: &Entries) -> Derived {
    pair(make, ty, ty.clone())
}

pub(super) fn doubled(make: &mut Interner, vector: &Type, _: &Entries) -> Derived {
    let (len, scalable, element) = vector_parts(vector)?;
    Ok(make.vector_type(len * 2, scalable, element))
}

pub(super) fn halves(make: &mut Interner, vector: &Type, attributes: &Entries) -> Derived {
    let (len, scalable, element) = vector_parts(vector)?;
    ensure!(len % 2 == 0, "needs a vector of even length, not {vector}");
    let half = make.vector_type(len / 2, scalable, element);
    twice(make, &half, attributes)
}
