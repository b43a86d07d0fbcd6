//! Types and attributes: immutable values that contain each other, of which a module holds each
//! once.

mod affine;
mod attributes;
mod interner;
mod quantized;
mod shared;
mod types;

pub use self::affine::{AffineExpr, AffineMap, AffineOperator, IntegerSet};
pub use self::attributes::{Attr, AttrKind, Dense, DialectItem, Location, Name, Parameter};
pub(crate) use self::attributes::{Entries, entry, sort_entries};
pub use self::interner::Interner;
pub use self::quantized::{Granularity, QuantizedType, Scaling};
pub use self::types::{Dim, IntegerSign, StructType, Type, TypeKind};
