//! The kinds of attribute that a row can declare.

use std::fmt;

use super::{Cases, Constraint};
use crate::uniqued::{Attr, AttrKind, Interner, Type};

pub(crate) enum Kind {
    Unit,
    String,
    /// A string that the custom form writes as `@name`.
    Name,
    Symbol,
    Number(Type),
    Type(Constraint),
    Array(Box<Kind>),
    DenseArray(Type),
    Dialect(&'static str),
    Enum(Cases),
    /// The attributes that pass a test, with their description for a message.
    Plain(&'static str, fn(&AttrKind) -> bool),
}

impl Kind {
    /// Respells `attr` as a module holds it. False if it is of another kind.
    pub fn normalize(&self, make: &mut Interner, attr: &mut Attr) -> bool {
        let normal = match self {
            Self::Enum(cases) => cases.normalize(make, attr),
            Self::Array(item)
                if let (Self::Enum(cases), Some(items)) = (&**item, attr.as_array()) =>
            {
                let items: Option<_> = items
                    .iter()
                    .map(|item| cases.normalize(make, item))
                    .collect();
                items.map(|items| make.array(items))
            }
            _ => return self.admits(attr),
        };
        let Some(normal) = normal else {
            return false;
        };
        *attr = normal;
        true
    }

    fn admits(&self, attr: &Attr) -> bool {
        match (self, attr.kind()) {
            (Self::Array(item), AttrKind::Array(items)) => {
                items.iter().all(|attr| item.admits(attr))
            }
            (Self::Unit, AttrKind::Unit) | (Self::Symbol, AttrKind::Symbol(_)) => true,
            (Self::String, AttrKind::String(_)) => true,
            (Self::Name, _) => attr.as_str().is_some(),
            (Self::Number(wanted), AttrKind::Number { ty, .. }) => ty == wanted,
            (Self::Type(constraint), AttrKind::Type(ty)) => constraint.admits(ty),
            (Self::DenseArray(wanted), AttrKind::DenseArray { element, .. }) => element == wanted,
            (Self::Dialect(name), AttrKind::Dialect(item)) => *item.name == **name,
            (Self::Plain(_, test), kind) => test(kind),
            _ => false,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unit => f.write_str("a unit attribute"),
            Self::String | Self::Name => f.write_str("a string"),
            Self::Symbol => f.write_str("a symbol reference"),
            Self::Number(ty) => write!(f, "a number of type {ty}"),
            Self::Type(constraint) => write!(f, "a type attribute ({constraint})"),
            Self::Array(item) => write!(f, "an array, each item {item}"),
            Self::DenseArray(element) => write!(f, "an array<{element}>"),
            Self::Dialect(name) => write!(f, "a #{name}"),
            Self::Enum(cases) => cases.fmt(f),
            Self::Plain(description, _) => f.write_str(description),
        }
    }
}
