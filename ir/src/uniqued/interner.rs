//! One node for each distinct name, type and attribute of a module.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use mliri_semantics::Number;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::attributes::{Attr, AttrKind, DialectItem, Name, Parameter};
use super::shared::Hashed;
use super::types::{IntegerSign, Type, TypeKind};

#[derive(Default)]
pub struct Interner {
    names: FxHashSet<Name>,
    types: FxHashMap<u64, Type>,
    attributes: FxHashMap<u64, Attr>,
    /// `i0` to `i64`, which many attributes have without spelling them.
    integer_types: Vec<Option<Type>>,
    /// The attributes of integers, by their width and value.
    integers: FxHashMap<(u32, i64), Attr>,
    /// The attribute that holds each type.
    type_attributes: FxHashMap<Type, Attr>,
    /// The dense arrays of `i32`, and those of `i64`, by their values.
    dense_arrays: [FxHashMap<SmallVec<[i64; 4]>, Attr>; 2],
    /// The depth of the deepest node so far.
    pub(crate) depth: u32,
}

/// The table is keyed by hash, so that growing it never hashes a large constant again.
#[inline(always)]
fn find_or_add<K: Hash + Eq, N: Clone>(
    table: &mut FxHashMap<u64, N>,
    kind: K,
    kind_of: fn(&N) -> &K,
    new: fn(Hashed<K>) -> N,
) -> N {
    let hashed = Hashed::new(kind);
    let mut key = hashed.hash;
    loop {
        match table.entry(key) {
            Entry::Occupied(found) if *kind_of(found.get()) == hashed.kind => {
                return found.get().clone();
            }
            Entry::Occupied(_) => key = key.wrapping_add(1),
            Entry::Vacant(place) => return place.insert(new(hashed)).clone(),
        }
    }
}

impl Interner {
    pub fn reserve_attributes(&mut self, count: usize) {
        self.attributes.reserve(count);
    }

    pub fn name(&mut self, text: &str) -> Name {
        if let Some(name) = self.names.get(text) {
            return name.clone();
        }
        let name = Name::from(text);
        self.names.insert(name.clone());
        name
    }

    pub fn ty(&mut self, kind: TypeKind) -> Type {
        let ty = find_or_add(&mut self.types, kind, Type::kind, Type::of_hashed);
        self.depth = self.depth.max(ty.depth());
        ty
    }

    pub fn attr(&mut self, kind: AttrKind) -> Attr {
        let attr = find_or_add(&mut self.attributes, kind, Attr::kind, Attr::of_hashed);
        self.depth = self.depth.max(attr.depth());
        attr
    }

    pub fn integer_type(&mut self, width: u32) -> Type {
        if let Some(Some(known)) = self.integer_types.get(width as usize) {
            return known.clone();
        }
        let ty = self.ty(TypeKind::Integer {
            width,
            sign: IntegerSign::Signless,
        });
        if width <= 64 {
            self.integer_types.resize(65, None);
            self.integer_types[width as usize] = Some(ty.clone());
        }
        ty
    }

    pub fn index_type(&mut self) -> Type {
        self.ty(TypeKind::Index)
    }

    /// `vector<{len}x{element}>`.
    pub fn vector_type(&mut self, len: u64, scalable: bool, element: Type) -> Type {
        self.ty(TypeKind::Vector {
            shape: vec![len],
            scalable: vec![scalable],
            element,
        })
    }

    /// The vector, tensor or memref `shaped` with another element type; `element` itself if
    /// `shaped` is a scalar.
    pub fn with_element(&mut self, shaped: &Type, element: Type) -> Type {
        let mut kind = shaped.kind().clone();
        match &mut kind {
            TypeKind::Vector { element: old, .. }
            | TypeKind::Tensor { element: old, .. }
            | TypeKind::MemRef { element: old, .. } => *old = element,
            _ => return element,
        }
        self.ty(kind)
    }

    pub fn unit(&mut self) -> Attr {
        self.attr(AttrKind::Unit)
    }

    /// `value : i{width}`.
    pub fn integer(&mut self, width: u32, value: i64) -> Attr {
        if let Some(known) = self.integers.get(&(width, value)) {
            return known.clone();
        }
        let ty = self.integer_type(width);
        let attr = self.attr(AttrKind::Number {
            value: Number::from_i64(width, value),
            ty,
        });
        self.integers.insert((width, value), attr.clone());
        attr
    }

    /// `value : index`.
    pub fn index(&mut self, value: i64) -> Attr {
        let ty = self.index_type();
        self.attr(AttrKind::Number {
            value: Number::from_i64(64, value),
            ty,
        })
    }

    pub fn string(&mut self, bytes: impl AsRef<[u8]>) -> Attr {
        self.attr(AttrKind::String(bytes.as_ref().into()))
    }

    pub fn keyword(&mut self, word: &str) -> Attr {
        let word = self.name(word);
        self.attr(AttrKind::Keyword(word))
    }

    pub fn type_attr(&mut self, ty: Type) -> Attr {
        if let Some(known) = self.type_attributes.get(&ty) {
            return known.clone();
        }
        let attr = self.attr(AttrKind::Type(ty.clone()));
        self.type_attributes.insert(ty, attr.clone());
        attr
    }

    pub fn array(&mut self, items: Vec<Attr>) -> Attr {
        self.attr(AttrKind::Array(items))
    }

    /// `array<i{width}: values>`.
    pub fn dense_array(&mut self, width: u32, values: &[i64]) -> Attr {
        // Most branches, calls and uses of aggregates have one of these, and few distinct ones.
        let table = [32, 64].iter().position(|&cached| cached == width);
        if let Some(known) = table.and_then(|table| self.dense_arrays[table].get(values)) {
            return known.clone();
        }
        let element = self.integer_type(width);
        let attr = self.attr(AttrKind::DenseArray {
            element,
            values: values.to_vec(),
        });
        if let Some(table) = table {
            self.dense_arrays[table].insert(values.into(), attr.clone());
        }
        attr
    }

    /// `#name<values>`.
    pub fn dialect_attr(&mut self, name: &str, values: impl IntoIterator<Item = Attr>) -> Attr {
        let parameters = values
            .into_iter()
            .map(|value| Parameter { key: None, value })
            .collect();
        let name = self.name(name);
        self.attr(AttrKind::Dialect(DialectItem { name, parameters }))
    }
}
