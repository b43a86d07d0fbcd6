//! Types as whoever passes values into a program, or reads them out of it, needs to know them.

pub use mliri_dialects_gpu::TensorMapKind;
use mliri_ir::{DataLayout, Dim, Type, TypeKind};
use mliri_kit::shape::row_major_strides;

use crate::{MemRef, Pointer, Value, static_shape};

/// Of a struct, a tuple or a complex number.
pub fn field_types(ty: &Type) -> Option<Vec<&Type>> {
    match ty.kind() {
        TypeKind::Complex(part) => Some(vec![part, part]),
        TypeKind::Tuple(parts) => Some(parts.iter().collect()),
        _ => ty.fields().map(|fields| fields.iter().collect()),
    }
}

/// Whether a value of the type can have this shape. That of a scalar is empty.
pub fn admits_shape(ty: &Type, shape: &[usize], layout: &DataLayout) -> bool {
    match ty.kind() {
        TypeKind::Tensor { shape: extents, .. } | TypeKind::MemRef { shape: extents, .. } => {
            let admits = |(extent, &size): (&Dim, &usize)| {
                extent.is_none_or(|extent| extent as usize == size)
            };
            extents.as_ref().is_none_or(|extents| {
                extents.len() == shape.len() && extents.iter().zip(shape).all(admits)
            })
        }
        _ => static_shape(ty, layout).unwrap_or_default()[..] == *shape,
    }
}

/// The type of a row-major memref. With no extents it is unranked.
pub fn memref_type(extents: Option<Vec<Dim>>, element: Type) -> Type {
    Type::new(TypeKind::MemRef {
        shape: extents,
        element,
        layout: None,
        space: None,
    })
}

/// The row-major memref that starts at `base`.
pub fn memref_at(base: Pointer, shape: &[usize]) -> Value {
    let sizes: Vec<i64> = shape.iter().map(|&extent| extent as i64).collect();
    let memref = MemRef {
        allocated: base,
        base,
        offset: 0,
        strides: row_major_strides(&sizes),
        sizes: sizes.into(),
    };
    memref.into()
}
