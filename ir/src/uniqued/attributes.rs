//! Attributes and locations. They compare by structure, also between modules.

use std::sync::Arc;

use mliri_semantics::Number;

use super::affine::{AffineExpr, AffineMap, IntegerSet};
use super::shared::{Hashed, Kind, Shared};
use super::types::{Dim, Type};

pub type Name = Arc<str>;

/// The attributes of an op, or the entries of a dictionary.
pub(crate) type Entries = [(Name, Attr)];

pub(crate) fn entry<'a>(entries: &'a Entries, name: &str) -> Option<&'a Attr> {
    let (_, value) = entries.iter().find(|(key, _)| **key == *name)?;
    Some(value)
}

/// Sorts by name. The error is the message for a name that comes twice.
#[inline]
pub(crate) fn sort_entries(entries: &mut Entries) -> Result<(), String> {
    // Names mostly differ in their first byte, which spares a call to compare them.
    if entries.is_sorted_by(|a, b| a.0.bytes().lt(b.0.bytes())) {
        return Ok(());
    }
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(format!("duplicate attribute '{}'", pair[0].0)),
        None => Ok(()),
    }
}

/// One entry between the angle brackets of a dialect's attribute or type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parameter {
    pub key: Option<Name>,
    pub value: Attr,
}

/// `#dialect.mnemonic<parameters>` or `!dialect.mnemonic<parameters>`. The spelling `#gpu<dim x>`
/// has the name `gpu.dim` and the one keyword `x`. Flags joined by `|` are separate parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DialectItem {
    pub name: Name,
    pub parameters: Vec<Parameter>,
}

impl DialectItem {
    /// The name of a parameter that is written `<parameters>`, with no name of its own.
    pub const ANGLED: &str = "<>";
    /// The name of a parameter that is written `{<…>, <…>}`.
    pub const BRACED: &str = "{}";
    /// The key of the last parameter of `#dialect.mnemonic<…> : type`, which holds that type.
    pub const TYPE_KEY: &str = ":";

    pub fn get(&self, key: &str) -> Option<&Attr> {
        self.parameters
            .iter()
            .find(|parameter| parameter.key.as_deref() == Some(key))
            .map(|found| &found.value)
    }

    /// What its name has before the first dot.
    pub(crate) fn dialect(&self) -> &str {
        self.name.split('.').next().unwrap_or_default()
    }

    pub(crate) fn is_nameless(&self) -> bool {
        [Self::ANGLED, Self::BRACED].contains(&&*self.name)
    }

    pub(crate) fn deepest_part(&self) -> u32 {
        self.parameters
            .iter()
            .map(|parameter| parameter.value.depth())
            .max()
            .unwrap_or(0)
    }
}

/// The elements of a vector or tensor in row-major order. A number takes its width rounded up to
/// whole bytes (`i1` too), little-endian, with zeros above its width; a complex number is two of
/// those.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dense {
    pub ty: Type,
    pub bytes: Arc<[u8]>,
    /// `bytes` holds one element, which stands for all.
    pub splat: bool,
}

impl Dense {
    /// From elements of `size` bytes each. As in MLIR, equal elements are a splat however they were
    /// written.
    pub(crate) fn new(ty: Type, bytes: Arc<[u8]>, size: usize) -> Self {
        let splat = bytes.len() >= size && bytes[size..] == bytes[..bytes.len() - size];
        Self {
            ty,
            bytes: if splat { bytes[..size].into() } else { bytes },
            splat,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Unknown,
    File { file: Name, line: u32, column: u32 },
    Named { name: Name, inner: Option<Attr> },
    CallSite { callee: Attr, caller: Attr },
    Fused(Vec<Attr>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AttrKind {
    Unit,
    /// An integer, index, boolean (`i1`) or float: its bit pattern at the width of `ty`.
    Number {
        value: Number,
        ty: Type,
    },
    String(Arc<[u8]>),
    Type(Type),
    Array(Vec<Attr>),
    /// Sorted by name.
    Dictionary(Vec<(Name, Attr)>),
    /// `@a::@b`.
    Symbol(Vec<Name>),
    /// `array<i32: 1, 2>`. Integers are sign-extended (`true` is 1), and floats are bit patterns.
    DenseArray {
        element: Type,
        values: Vec<i64>,
    },
    /// `dense<…>`, and `sparse<…>` with its zeros filled in.
    Dense(Dense),
    /// `dense_resource<name>`; see `Module::resource`.
    Resource {
        ty: Type,
        name: Name,
    },
    AffineMap(AffineMap),
    IntegerSet(IntegerSet),
    Strided {
        strides: Vec<Dim>,
        offset: Dim,
    },
    Location(Location),
    /// `distinct[id]<inner>`.
    Distinct {
        id: u64,
        inner: Attr,
    },
    Dialect(DialectItem),
    /// A bare word among a dialect item's parameters.
    Keyword(Name),
    /// Text that has no structure known to us, as written.
    Raw(Name),
}

impl Kind for AttrKind {
    const LEAF: Self = Self::Unit;

    fn dismantle(self) {
        match self {
            Self::AffineMap(map) => AffineExpr::dismantle(map.results),
            Self::IntegerSet(set) => [set.equalities, set.inequalities]
                .into_iter()
                .for_each(AffineExpr::dismantle),
            _ => {}
        }
    }
}

impl AttrKind {
    fn deepest_part(&self) -> u32 {
        fn deepest<'a>(attrs: impl IntoIterator<Item = &'a Attr>) -> u32 {
            attrs.into_iter().map(Attr::depth).max().unwrap_or(0)
        }
        match self {
            Self::Type(ty) | Self::Resource { ty, .. } | Self::Dense(Dense { ty, .. }) => {
                ty.depth()
            }
            Self::Array(items) | Self::Location(Location::Fused(items)) => deepest(items),
            Self::Dictionary(entries) => deepest(entries.iter().map(|(_, value)| value)),
            Self::Location(Location::Named { inner, .. }) => deepest(inner),
            Self::Location(Location::CallSite { callee, caller }) => deepest([callee, caller]),
            Self::Distinct { inner, .. } => inner.depth(),
            Self::Dialect(item) => item.deepest_part(),
            Self::AffineMap(map) => map.results.iter().map(AffineExpr::depth).max().unwrap_or(0),
            Self::IntegerSet(set) => set
                .equalities
                .iter()
                .chain(&set.inequalities)
                .map(AffineExpr::depth)
                .max()
                .unwrap_or(0),
            _ => 0,
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Attr(Shared<AttrKind>);

impl Attr {
    pub fn new(kind: AttrKind) -> Self {
        Self::of_hashed(Hashed::new(kind))
    }

    pub(crate) fn of_hashed(hashed: Hashed<AttrKind>) -> Self {
        let depth = hashed.kind.deepest_part() + 1;
        Self(Shared::new(hashed, depth))
    }

    pub fn kind(&self) -> &AttrKind {
        self.0.kind()
    }

    /// How deeply types and attributes nest in this one, through aliases too.
    pub fn depth(&self) -> u32 {
        self.0.depth()
    }

    /// The type of a number, of dense elements or of a resource.
    pub fn ty(&self) -> Option<&Type> {
        match self.kind() {
            AttrKind::Number { ty, .. }
            | AttrKind::Dense(Dense { ty, .. })
            | AttrKind::Resource { ty, .. } => Some(ty),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<&Number> {
        match self.kind() {
            AttrKind::Number { value, .. } => Some(value),
            _ => None,
        }
    }

    /// An integer, read as signed.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.to_i64()
    }

    /// An integer, read as unsigned.
    pub fn as_u64(&self) -> Option<u64> {
        self.as_number()?.to_u64()
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.as_u64().map(|value| value != 0)
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self.kind() {
            AttrKind::String(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        std::str::from_utf8(self.as_bytes()?).ok()
    }

    pub fn as_type(&self) -> Option<&Type> {
        match self.kind() {
            AttrKind::Type(ty) => Some(ty),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&[Attr]> {
        match self.kind() {
            AttrKind::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_dense_array(&self) -> Option<&[i64]> {
        match self.kind() {
            AttrKind::DenseArray { values, .. } => Some(values),
            _ => None,
        }
    }

    /// The values of dense elements of the shape `[len]`, which are integers of 32 or 64 bits.
    pub(crate) fn as_integer_list(&self, width: u32, len: usize) -> Option<Vec<i64>> {
        let AttrKind::Dense(dense) = self.kind() else {
            return None;
        };
        if *dense.ty.lane() != Type::integer(width) || dense.ty.static_shape()? != [len as u64] {
            return None;
        }
        // A splat holds one element, and the cycle repeats it.
        let elements = dense.bytes.chunks(width as usize / 8).cycle().take(len);
        elements
            .map(|bytes| Number::from_le_bytes(width, bytes, &[]).to_i64())
            .collect()
    }

    pub fn as_symbol(&self) -> Option<&[Name]> {
        match self.kind() {
            AttrKind::Symbol(path) => Some(path),
            _ => None,
        }
    }

    pub fn as_affine_map(&self) -> Option<&AffineMap> {
        match self.kind() {
            AttrKind::AffineMap(map) => Some(map),
            _ => None,
        }
    }

    pub fn as_dialect(&self) -> Option<&DialectItem> {
        match self.kind() {
            AttrKind::Dialect(item) => Some(item),
            _ => None,
        }
    }

    /// The entries of a dictionary. Any other attribute has none.
    pub(crate) fn entries(&self) -> &[(Name, Attr)] {
        if let AttrKind::Dictionary(entries) = self.kind() {
            entries
        } else {
            &[]
        }
    }

    /// An entry of a dictionary, or a named parameter of a dialect attribute.
    pub fn get(&self, key: &str) -> Option<&Attr> {
        match self.kind() {
            AttrKind::Dictionary(entries) => entry(entries, key),
            AttrKind::Dialect(item) => item.get(key),
            _ => None,
        }
    }

    /// The bare words of an enum or flag attribute: `nnan` and `ninf` in
    /// `#llvm.fastmath<nnan, ninf>`.
    pub fn keywords(&self) -> impl Iterator<Item = &str> {
        let parameters = self.as_dialect().map_or(&[][..], |item| &item.parameters);
        let values =
            std::iter::once(self).chain(parameters.iter().map(|parameter| &parameter.value));
        values.filter_map(|value| match value.kind() {
            AttrKind::Keyword(word) => Some(&**word),
            _ => None,
        })
    }

    pub fn keyword(&self) -> Option<&str> {
        self.keywords().next()
    }
}
