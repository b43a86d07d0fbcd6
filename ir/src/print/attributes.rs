//! Attributes and locations.

use super::Text;
use crate::uniqued::{Attr, AttrKind, DialectItem, Location, Name, Parameter, Type};

/// The enums that MLIR reads only as `#dialect<mnemonic value>`, since their format has no
/// brackets.
const BARE_ENUMS: &[&str] = &[
    "chlo.comparison_direction",
    "chlo.comparison_type",
    "chlo.precision",
    "gpu.all_reduce_op",
    "gpu.broadcast",
    "gpu.dim",
    "gpu.mat_transpose_mode",
    "gpu.mma_element_wise",
    "gpu.prune_2to4_spmat_flag",
    "gpu.shuffle_mode",
    "nvgpu.interleave",
    "nvgpu.l2promo",
    "nvgpu.oob",
    "nvgpu.rcp_rounding_mode",
    "nvgpu.swizzle",
    "nvvm.action",
    "nvvm.cache_eviction_priority",
    "nvvm.cluster_launch_control_query_type",
    "nvvm.grid_dep_action",
    "nvvm.load_cache_modifier",
    "nvvm.match_sync_kind",
    "nvvm.prefetch_cache_level",
    "nvvm.redux_kind",
    "nvvm.shfl_kind",
    "nvvm.vote_sync_kind",
    "stablehlo.comparison_direction",
    "stablehlo.comparison_type",
    "stablehlo.fft_type",
    "stablehlo.precision",
    "stablehlo.rng_algorithm",
    "stablehlo.rng_distribution",
    "stablehlo.transpose",
];

impl Text {
    pub(super) fn attr(&mut self, attr: &Attr) {
        match attr.kind() {
            // Neither is an attribute in MLIR's grammar, so neither can have an alias.
            AttrKind::Keyword(_) | AttrKind::Raw(_) => self.spell_attr(attr),
            AttrKind::Dialect(item) if item.is_nameless() => self.spell_attr(attr),
            _ => self.shared(
                attr,
                "#attr",
                |aliases| &mut aliases.attributes,
                Self::spell_attr,
            ),
        }
    }

    /// Inside a type or a dialect's attribute, where a plain `i64` goes without its type.
    pub(super) fn nested_attr(&mut self, attr: &Attr) {
        match attr.kind() {
            AttrKind::Number { value, ty } if *ty == Type::integer(64) => {
                self.number(&value.to_masked().0, ty)
            }
            _ => self.attr(attr),
        }
    }

    fn spell_attr(&mut self, attr: &Attr) {
        match attr.kind() {
            AttrKind::Unit => self.put("unit"),
            AttrKind::Number { value, ty } => {
                self.number(&value.to_masked().0, ty);
                if *ty != Type::integer(1) {
                    self.type_suffix(ty);
                }
            }
            AttrKind::String(bytes) => self.quoted(bytes),
            AttrKind::Type(ty) => self.ty(ty),
            AttrKind::Array(items) => self.list("[", items, "]", Self::attr),
            AttrKind::Dictionary(entries) => self.dictionary(entries),
            AttrKind::Symbol(path) => self.separated("::", path, |text, name| {
                text.put("@");
                text.name(name)
            }),
            AttrKind::DenseArray { element, values } => self.dense_array(element, values),
            AttrKind::Dense(dense) => {
                self.between("dense<", dense, ">", Self::dense_elements);
                self.type_suffix(&dense.ty);
            }
            AttrKind::Resource { ty, name } => {
                self.between("dense_resource<", &**name, ">", Self::name);
                self.type_suffix(ty);
            }
            AttrKind::AffineMap(map) => self.between("affine_map<", map, ">", Self::affine_map),
            AttrKind::IntegerSet(set) => self.between("affine_set<", set, ">", Self::integer_set),
            AttrKind::Strided { strides, offset } => {
                self.list("strided<[", strides, "]", Self::dim);
                if *offset != Some(0) {
                    self.put(", offset: ");
                    self.dim(offset);
                }
                self.put('>');
            }
            AttrKind::Location(location) => self.between("loc(", location, ")", Self::location),
            AttrKind::Distinct { id, inner } => {
                self.between(&format!("distinct[{id}]<"), inner, ">", Self::attr)
            }
            AttrKind::Dialect(item) => self.dialect_item('#', item),
            AttrKind::Keyword(text) | AttrKind::Raw(text) => self.put(text),
        }
    }

    fn type_suffix(&mut self, ty: &Type) {
        self.put(" : ");
        self.ty(ty);
    }

    pub(super) fn dictionary<'a>(&mut self, entries: impl IntoIterator<Item = &'a (Name, Attr)>) {
        self.list("{", entries, "}", |text, (name, value)| {
            text.name(name);
            if !matches!(value.kind(), AttrKind::Unit) {
                text.put(" = ");
                text.attr(value);
            }
        });
    }

    pub(super) fn dialect_item(&mut self, sigil: char, item: &DialectItem) {
        let (ty, parameters) = match item.parameters.split_last() {
            Some((last, rest)) if last.key.as_deref() == Some(DialectItem::TYPE_KEY) => {
                (last.value.as_type(), rest)
            }
            _ => (None, &item.parameters[..]),
        };
        if let [Parameter { key: None, value }] = parameters
            && BARE_ENUMS.contains(&&*item.name)
        {
            self.put(format_args!("{sigil}{} ", item.name.replacen('.', "<", 1)));
            self.nested_attr(value);
            return self.put('>');
        }
        if !item.is_nameless() {
            self.put(format_args!("{sigil}{}", item.name));
        }
        if item.is_nameless() || !parameters.is_empty() {
            let (open, close) = if *item.name == *DialectItem::BRACED {
                ("{", "}")
            } else {
                ("<", ">")
            };
            self.list(open, parameters, close, |text, parameter| {
                if let Some(key) = &parameter.key {
                    text.put(format_args!("{key} = "));
                }
                text.nested_attr(&parameter.value);
            });
        }
        if let Some(ty) = ty {
            self.type_suffix(ty);
        }
    }

    fn location(&mut self, location: &Location) {
        match location {
            Location::Unknown => self.put("unknown"),
            Location::File { file, line, column } => {
                self.quoted(file.as_bytes());
                self.put(format_args!(":{line}:{column}"));
            }
            Location::Named { name, inner } => {
                self.quoted(name.as_bytes());
                if let Some(inner) = inner {
                    self.between("(", inner, ")", Self::inner_location);
                }
            }
            Location::CallSite { callee, caller } => {
                self.between("callsite(", callee, " at ", Self::inner_location);
                self.inner_location(caller);
                self.put(")");
            }
            // Without metadata MLIR would unwrap it, and some attributes take only a fused
            // location.
            Location::Fused(parts) if parts.len() == 1 => {
                self.list("fused<unit>[", parts, "]", Self::inner_location)
            }
            Location::Fused(parts) => self.list("fused[", parts, "]", Self::inner_location),
        }
    }

    /// A location without its `loc(…)`, or its alias.
    pub(super) fn inner_location(&mut self, location: &Attr) {
        let start = self.out.len();
        self.attr(location);
        if self.out[start..].starts_with("loc(") {
            self.out.pop();
            self.out.replace_range(start..start + "loc(".len(), "");
        }
    }
}
