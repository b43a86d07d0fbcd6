//! Sizes, alignments and field offsets, by the rules of LangRef's "Data Layout".

mod modules;
mod spec;
#[cfg(test)]
mod tests;

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use self::spec::Spec;
use crate::module::OpId;
use crate::uniqued::{StructType, Type, TypeKind};

/// How a type lies in memory, in bytes. Sizes saturate at `u64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// What a store overwrites.
    pub size: u64,
    /// The distance between the elements of an array.
    pub stride: u64,
    /// The ABI alignment.
    pub align: u64,
}

impl Layout {
    fn new(size: u64, align: u64) -> Self {
        Self {
            size,
            stride: align_up(size, align),
            align,
        }
    }

    fn array(self, len: u64) -> Self {
        let size = self.stride.saturating_mul(len);
        Self {
            size,
            stride: size,
            align: self.align,
        }
    }
}

fn align_up(size: u64, align: u64) -> u64 {
    size.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}

#[derive(Clone)]
struct StructLayout {
    layout: Layout,
    offsets: Arc<[u64]>,
}

/// The layout of every type on a module's target.
pub struct DataLayout {
    spec: Spec,
    triple: Box<str>,
    /// The modules in which some type would lie otherwise.
    foreign_modules: Vec<OpId>,
    /// The modules whose `index` has 32 bits.
    narrow_modules: Vec<OpId>,
    vscale: u32,
    /// Aliases make types into graphs whose trees are exponential, so each struct is laid out once.
    structs: RwLock<FxHashMap<Type, Option<StructLayout>>>,
}

impl DataLayout {
    /// The `llvm.target_triple`. It is empty if no module gives one.
    pub fn triple(&self) -> &str {
        &self.triple
    }

    pub fn vscale(&self) -> u32 {
        self.vscale
    }

    pub fn is_big_endian(&self) -> bool {
        self.spec.is_big_endian
    }

    /// In bits.
    pub fn pointer_width(&self, space: u32) -> u32 {
        self.spec.pointer(space).width
    }

    /// The width in bits at which `getelementptr` computes offsets.
    pub fn index_width(&self, space: u32) -> u32 {
        self.spec.pointer(space).index_width
    }

    /// `None` for a type that has no size.
    pub fn layout(&self, ty: &Type) -> Option<Layout> {
        let scalar = |align| {
            let size = self.scalar_width(ty)?.div_ceil(8);
            Some(Layout::new(size.into(), align))
        };
        match ty.kind() {
            TypeKind::Integer { .. } | TypeKind::Index => {
                scalar(self.spec.integer_align(ty.bit_width()?))
            }
            TypeKind::Pointer { space } => scalar(self.spec.pointer(*space).align),
            TypeKind::Complex(part) => Some(self.layout(part)?.array(2)),
            TypeKind::Array { len, element } => Some(self.layout(element)?.array(*len)),
            TypeKind::Vector {
                shape,
                scalable,
                element,
            } => self.vector(shape, scalable, element),
            TypeKind::Struct(_) => Some(self.structure(ty)?.layout),
            _ => scalar(self.spec.float_align(self.scalar_width(ty)?)),
        }
    }

    /// `None` unless `ty` is a struct that has a size.
    pub fn field_offsets(&self, ty: &Type) -> Option<Arc<[u64]>> {
        Some(self.structure(ty)?.offsets)
    }

    fn scalar_width(&self, ty: &Type) -> Option<u32> {
        match ty.kind() {
            TypeKind::Pointer { space } => Some(self.pointer_width(*space)),
            TypeKind::Dialect(item) if &*item.name == "llvm.ppc_fp128" => Some(128),
            TypeKind::Dialect(item) if &*item.name == "mosaic_gpu.barrier" => Some(64),
            _ => ty.bit_width(),
        }
    }

    /// The lanes of the last dimension are packed bit by bit; the other dimensions are arrays.
    fn vector(&self, shape: &[u64], scalable: &[bool], element: &Type) -> Option<Layout> {
        let scale = |dim: usize| {
            if scalable.get(dim) == Some(&true) {
                u64::from(self.vscale)
            } else {
                1
            }
        };
        let (&lanes, outer) = shape.split_last().unwrap_or((&1, &[]));
        let bits = u128::from(lanes) * u128::from(self.scalar_width(element)?);
        let size = u64::try_from(bits.div_ceil(8)).unwrap_or(u64::MAX);
        // LLVM rounds and aligns the size at vscale 1, and only then scales it.
        let unit = Layout::new(size, self.spec.vector_align(bits));
        let vscale = scale(outer.len());
        let row = Layout {
            size: size.saturating_mul(vscale),
            stride: unit.stride.saturating_mul(vscale),
            ..unit
        };
        Some(outer.iter().enumerate().fold(row, |inner, (dim, &len)| {
            inner.array(len.saturating_mul(scale(dim)))
        }))
    }

    fn structure(&self, ty: &Type) -> Option<StructLayout> {
        let TypeKind::Struct(body) = ty.kind() else {
            return None;
        };
        let structs = self.structs.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = structs.get(ty) {
            return known.clone();
        }
        // A field may be a struct too, so no lock is held while the fields are placed.
        drop(structs);
        let computed = self.place_fields(body);
        let mut structs = self.structs.write().unwrap_or_else(PoisonError::into_inner);
        structs.insert(ty.clone(), computed.clone());
        computed
    }

    fn place_fields(&self, body: &StructType) -> Option<StructLayout> {
        let fields = body.fields.as_deref()?;
        let mut end = 0;
        let mut align = 1;
        let mut offsets = Vec::with_capacity(fields.len());
        for field in fields {
            let field = self.layout(field)?;
            let field_align = if body.packed { 1 } else { field.align };
            let offset = align_up(end, field_align);
            offsets.push(offset);
            end = offset.saturating_add(field.stride);
            align = align.max(field_align);
        }
        let least_align = if body.packed {
            1
        } else {
            self.spec.aggregate_align
        };
        Some(StructLayout {
            layout: Layout::new(align_up(end, align), align.max(least_align)),
            offsets: offsets.into(),
        })
    }
}
