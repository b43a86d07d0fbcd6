//! Values from types and attributes.

use std::hash::Hash;

use mliri_ir::{Attr, AttrKind, DataLayout, IntegerSign, Module, Type, TypeKind};
use mliri_semantics::{Number, Poison, Signedness};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::tensor::MAX_BOXED_LANES;
use super::{MemRef, Pointer, Shape, Tensor, Value, with_lane_type};
use crate::stop::{Result, Stop};

/// What every scalar of a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    Zero,
    Undef,
    Poison(Poison),
}

/// The extents of a vector, an array, or a tensor or memref with no dynamic ones.
pub fn static_shape(ty: &Type, layout: &DataLayout) -> Option<Shape> {
    match ty.kind() {
        TypeKind::Vector {
            shape, scalable, ..
        } => {
            let factor = |scalable| {
                if scalable {
                    layout.vscale() as usize
                } else {
                    1
                }
            };
            let extents = shape.iter().zip(scalable);
            Some(
                extents
                    .map(|(&extent, &scalable)| (extent as usize).saturating_mul(factor(scalable)))
                    .collect(),
            )
        }
        TypeKind::Array { len, .. } => Some(smallvec![*len as usize]),
        TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => shape
            .as_ref()?
            .iter()
            .map(|&extent| usize::try_from(extent?).ok())
            .collect(),
        _ => None,
    }
}

fn shape_of_constant(ty: &Type, layout: &DataLayout) -> Result<Shape> {
    static_shape(ty, layout).ok_or_else(|| Stop::unsupported(format!("a constant of type {ty}")))
}

/// Aliases can describe a tree far larger than the file, which no op could walk.
fn check_tree_size<N: Eq + Hash>(root: &N, parts: fn(&N) -> &[N]) -> Result<()> {
    fn size<'a, N: Eq + Hash>(
        node: &'a N,
        parts: fn(&N) -> &[N],
        known: &mut FxHashMap<&'a N, usize>,
    ) -> usize {
        if parts(node).is_empty() {
            return 1;
        }
        known.get(node).copied().unwrap_or_else(|| {
            let total = parts(node)
                .iter()
                .map(|part| size(part, parts, known))
                .fold(0, usize::saturating_add);
            known.insert(node, total);
            total
        })
    }
    if size(root, parts, &mut FxHashMap::default()) > MAX_BOXED_LANES {
        return Err(Stop::limit(format!(
            "a constant has more fields than the size limit of {MAX_BOXED_LANES}"
        )));
    }
    Ok(())
}

impl Fill {
    fn number(self, width: u32) -> Number {
        match self {
            Self::Zero => Number::zero(width),
            Self::Undef => Number::undef(width),
            Self::Poison(poison) => Number::poison(width, poison),
        }
    }

    fn pointer(self) -> Pointer {
        match self {
            Self::Zero => Pointer::NULL,
            Self::Undef => Pointer::UNDEF,
            Self::Poison(poison) => Pointer::poison(poison),
        }
    }

    /// Equal struct types share one value.
    fn value(
        self,
        ty: &Type,
        layout: &DataLayout,
        structs: &mut FxHashMap<Type, Value>,
    ) -> Result<Value> {
        if let Some(width) = ty.bit_width() {
            return Ok(self.number(width).into());
        }
        Ok(match ty.kind() {
            TypeKind::Pointer { .. } | TypeKind::Function { .. } => self.pointer().into(),
            TypeKind::Dialect(_) if ty.is_address() => self.pointer().into(),
            TypeKind::Complex(part) => {
                Value::from_fields(vec![self.value(part, layout, structs)?; 2])
            }
            TypeKind::Vector { element, .. }
            | TypeKind::Tensor { element, .. }
            | TypeKind::Array { element, .. } => Tensor::splat(
                &shape_of_constant(ty, layout)?,
                self.value(element, layout, structs)?,
            )
            .into(),
            TypeKind::MemRef { shape, .. } => {
                let sizes: smallvec::SmallVec<_> = shape
                    .iter()
                    .flatten()
                    .map(|size| size.unwrap_or(0))
                    .collect();
                let strides = smallvec![0; sizes.len()];
                MemRef {
                    allocated: self.pointer(),
                    base: self.pointer(),
                    offset: 0,
                    sizes,
                    strides,
                }
                .into()
            }
            TypeKind::Tuple(fields)
            | TypeKind::Struct(mliri_ir::StructType {
                fields: Some(fields),
                ..
            }) => {
                if let Some(known) = structs.get(ty) {
                    return Ok(known.clone());
                }
                let fields = fields
                    .iter()
                    .map(|field| self.value(field, layout, structs))
                    .collect::<Result<_>>()?;
                structs
                    .entry(ty.clone())
                    .or_insert(Value::from_fields(fields))
                    .clone()
            }
            _ => Value::from_opaque(self),
        })
    }
}

impl Value {
    pub fn filled(ty: &Type, fill: Fill, layout: &DataLayout) -> Result<Self> {
        // The lanes of an array count once, since it is a splat.
        check_tree_size(ty, |ty| match ty.kind() {
            TypeKind::Tuple(fields) => fields,
            _ => ty
                .fields()
                .or(ty.element().map(std::slice::from_ref))
                .unwrap_or_default(),
        })?;
        fill.value(ty, layout, &mut FxHashMap::default())
    }

    /// The value of type `ty` that a constant attribute gives. Nested arrays take their elements in
    /// row-major order.
    pub fn from_attr(attr: &Attr, ty: &Type, module: &Module, layout: &DataLayout) -> Result<Self> {
        check_tree_size(attr, |attr| attr.as_array().unwrap_or_default())?;
        Self::from_part(attr, ty, module, layout)
    }

    fn from_part(attr: &Attr, ty: &Type, module: &Module, layout: &DataLayout) -> Result<Self> {
        let mismatch = || Stop::invalid(format!("the constant {attr} does not have the type {ty}"));
        let of_part = |(part, ty): (&Attr, &Type)| Self::from_part(part, ty, module, layout);
        match (attr.kind(), ty.kind()) {
            (
                AttrKind::Number {
                    value,
                    ty: written_type,
                },
                _,
            ) if ty.element().is_none() => Ok(convert_literal(value, written_type, ty)
                .ok_or_else(mismatch)?
                .into()),
            (AttrKind::Number { .. }, _) => {
                let lane = of_part((attr, ty.element().ok_or_else(mismatch)?))?;
                Ok(Tensor::splat(&shape_of_constant(ty, layout)?, lane).into())
            }
            (AttrKind::String(bytes), _) => Elements {
                bytes,
                splat: false,
                ty: &Type::integer(8),
            }
            .all(ty, layout),
            (AttrKind::Dense(dense), _) => Elements {
                bytes: &dense.bytes,
                splat: dense.splat,
                ty: dense.ty.lane(),
            }
            .all(ty, layout),
            (
                AttrKind::Resource {
                    name,
                    ty: written_type,
                },
                _,
            ) => {
                let missing = || {
                    Stop::invalid(format!(
                        "the constant's data was elided: the file has no `{name}`"
                    ))
                };
                let bytes = module.resource(name).ok_or_else(missing)?;
                Elements {
                    bytes,
                    splat: false,
                    ty: written_type.lane(),
                }
                .all(ty, layout)
            }
            (AttrKind::Array(parts), TypeKind::Complex(part)) if parts.len() == 2 => {
                Ok(Self::from_fields(
                    parts
                        .iter()
                        .zip([part, part])
                        .map(of_part)
                        .collect::<Result<_>>()?,
                ))
            }
            (AttrKind::Array(parts), TypeKind::Array { len, element })
                if parts.len() as u64 == *len =>
            {
                Ok(
                    Tensor::from_fn(&[parts.len()], |index| of_part((&parts[index], element)))?
                        .into(),
                )
            }
            (AttrKind::Array(parts), _) => {
                let fields = ty
                    .fields()
                    .filter(|fields| fields.len() == parts.len())
                    .ok_or_else(mismatch)?;
                Ok(Self::from_fields(
                    parts
                        .iter()
                        .zip(fields)
                        .map(of_part)
                        .collect::<Result<_>>()?,
                ))
            }
            (AttrKind::Dialect(item), _) if &*item.name == "llvm.zero" => {
                Self::filled(ty, Fill::Zero, layout)
            }
            (AttrKind::Dialect(item), _) if &*item.name == "llvm.undef" => {
                Self::filled(ty, Fill::Undef, layout)
            }
            _ => Err(Stop::unsupported(format!(
                "the constant {attr} as a value of type {ty}"
            ))),
        }
    }
}

/// The LLVM dialect holds floats that LLVM lacks in integers of their width, and lets an integer
/// literal have another width than its result. As in MLIR 22, an `i1` or unsigned one is then
/// zero-extended, and any other sign-extended.
fn convert_literal(value: &Number, written_type: &Type, ty: &Type) -> Option<Number> {
    let width = ty.bit_width()?;
    if written_type.float_format().is_some()
        && ty
            .float_format()
            .is_some_and(|format| Some(format) != written_type.float_format())
    {
        return None;
    }
    if value.width() == width {
        return Some(value.clone());
    }
    let is_integer = written_type.float_format().is_none() && ty.float_format().is_none();
    let is_unsigned = value.width() == 1
        || matches!(
            written_type.kind(),
            TypeKind::Integer {
                sign: IntegerSign::Unsigned,
                ..
            }
        );
    let signedness = if is_unsigned {
        Signedness::Unsigned
    } else {
        Signedness::Signed
    };
    value
        .to_integer(signedness)
        .filter(|_| is_integer)
        .map(|value| Number::from_bigint(width, &value))
}

/// The unread elements of a dense attribute.
struct Elements<'a> {
    bytes: &'a [u8],
    splat: bool,
    ty: &'a Type,
}

impl<'a> Elements<'a> {
    fn all(mut self, ty: &Type, layout: &DataLayout) -> Result<Value> {
        let value = self.next(ty, layout)?;
        if self.splat || self.bytes.is_empty() {
            Ok(value)
        } else {
            Err(Self::wrong_count())
        }
    }

    fn wrong_count() -> Stop {
        Stop::invalid("the number of elements in the constant does not match its type")
    }

    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let (taken, rest) = self
            .bytes
            .split_at_checked(count)
            .ok_or_else(Self::wrong_count)?;
        self.bytes = rest;
        Ok(taken)
    }

    fn number(&mut self, written_type: &Type, ty: &Type) -> Result<Value> {
        let mismatch = || {
            Stop::invalid(format!(
                "elements of type {written_type} do not make a constant of type {ty}"
            ))
        };
        let width = written_type.bit_width().ok_or_else(mismatch)?;
        let bytes = self.take(width.div_ceil(8) as usize)?;
        Ok(
            convert_literal(&Number::from_le_bytes(width, bytes, &[]), written_type, ty)
                .ok_or_else(mismatch)?
                .into(),
        )
    }

    fn next(&mut self, ty: &Type, layout: &DataLayout) -> Result<Value> {
        let Some(element) = ty.element() else {
            let TypeKind::Complex(written_type) = self.ty.kind() else {
                return self.number(self.ty, ty);
            };
            let part = if let TypeKind::Complex(part) = ty.kind() {
                Some(part)
            } else {
                ty.fields().and_then(<[_]>::first)
            };
            let part = part.unwrap_or(ty);
            return Ok(Value::from_fields(vec![
                self.number(written_type, part)?,
                self.number(written_type, part)?,
            ]));
        };
        let shape = shape_of_constant(ty, layout)?;
        if self.splat {
            return Ok(Tensor::splat(&shape, self.next(element, layout)?).into());
        }
        match element
            .bit_width()
            .filter(|&width| self.ty.bit_width() == Some(width))
        {
            Some(width @ (8 | 16 | 32 | 64)) => with_lane_type!(width, L => {
                let mut tensor = Tensor::zeros(&shape, width)?;
                let lanes = tensor.packed_mut::<L>().unwrap_or_default();
                let bytes = self.take(size_of_val(lanes))?;
                bytemuck::cast_slice_mut(lanes).copy_from_slice(bytes);
                Ok(tensor.into())
            }),
            _ => Ok(Tensor::from_fn(&shape, |_| self.next(element, layout))?.into()),
        }
    }
}
