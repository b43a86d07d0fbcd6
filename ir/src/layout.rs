//! Sizes, alignments and field offsets, by the rules of LangRef's "Data Layout".

mod spec;
#[cfg(test)]
mod tests;

use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use self::spec::Spec;
use crate::error::Error;
use crate::module::{Module, Op, OpId};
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
    /// The modules whose layout is another.
    foreign_modules: Vec<OpId>,
    vscale: u32,
    /// Aliases make types into graphs whose trees are exponential, so each struct is laid out once.
    structs: RwLock<FxHashMap<Type, Option<StructLayout>>>,
}

impl DataLayout {
    /// That of the nearest module around `main`, or else around the first function. It reads
    /// `llvm.data_layout`, else `dlti.dl_spec`. With neither, the target is x86-64 Linux.
    pub fn of(module: &Module, vscale: u32) -> Result<Self, Error> {
        let modules = modules_in(module.root());
        let functions = modules.iter().flat_map(|it| it.children());
        let mut functions = functions.filter(|op| op.has_attr("function_type"));
        let first = functions.clone().next();
        let entry = functions
            .find(|op| op.symbol_name() == Some("main"))
            .or(first);
        let home = entry.and_then(Op::parent).or(modules.last().copied());
        let home = home.unwrap_or(module.root());
        let spec = spec_of(home)?;
        let is_foreign = |other: &&Op<'_>| spec_of(**other).ok().as_ref() != Some(&spec);
        let triple = enclosing(home).find_map(|op| op.attr("llvm.target_triple")?.as_str());
        Ok(Self {
            foreign_modules: modules
                .iter()
                .filter(is_foreign)
                .map(|it| it.id())
                .collect(),
            triple: triple.unwrap_or_default().into(),
            spec,
            vscale,
            structs: RwLock::default(),
        })
    }

    /// Whether this is the layout of the nearest module around the op.
    pub fn holds_for(&self, op: Op<'_>) -> bool {
        let nearest = enclosing(op).find(|it| it.name() == "builtin.module");
        nearest.is_none_or(|nearest| !self.foreign_modules.contains(&nearest.id()))
    }

    /// The `llvm.target_triple`. It is empty if no module gives one.
    pub fn triple(&self) -> &str {
        &self.triple
    }

    /// The bits of MLIR's type `index`.
    #[inline]
    pub fn index_type_width(&self) -> u32 {
        self.spec.index_type_width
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

/// The op, and then each op around it.
fn enclosing(op: Op<'_>) -> impl Iterator<Item = Op<'_>> {
    std::iter::successors(Some(op), |op| op.parent())
}

/// The root and the `builtin.module`s nested in it, outermost first.
fn modules_in(root: Op<'_>) -> Vec<Op<'_>> {
    let mut modules = vec![root];
    let mut next = 0;
    while let Some(&module) = modules.get(next) {
        modules.extend(module.children().filter(|op| op.name() == "builtin.module"));
        next += 1;
    }
    modules
}

/// The rules that the module declares, or else the nearest one around it.
fn spec_of(module: Op<'_>) -> Result<Spec, Error> {
    let located = |op: Op<'_>, error: Error| error.at(op.module().source(), op.span());
    let mut spec = None;
    let mut index_type_width = None;
    for op in enclosing(module) {
        if spec.is_none() {
            spec = Spec::declared_by(op).map_err(|error| located(op, error))?;
        }
        if index_type_width.is_none() {
            index_type_width = spec::index_type_width(op).map_err(|error| located(op, error))?;
        }
    }
    let mut spec = spec.unwrap_or_else(Spec::x86_64);
    spec.index_type_width = index_type_width.unwrap_or(spec.index_type_width);
    Ok(spec)
}
