//! MLIR text to a [`Module`] and back. Nothing here runs a program.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.
//!
//! Whatever version and syntax a file uses, its module holds MLIR 22's generic form: the op names,
//! operand order, attribute names and attribute kinds that `mlir-opt --mlir-print-op-generic`
//! shows. An attribute that has its default value may be absent.

mod affine;
mod attributes;
mod compare;
mod dialects;
mod error;
mod intern;
mod layout;
mod module;
mod parse;
mod print;
mod release;
mod shared;
mod source;
mod stack;
mod syntax;
mod types;
mod verify;

pub use affine::{AffineExpr, AffineMap, AffineOperator, IntegerSet};
pub use attributes::{Attr, AttrKind, Dense, DialectItem, Location, Name, Parameter};
pub use compare::{OpMatcher, first_difference};
pub use dialects::upgrade::RENAMED_OPS;
pub use dialects::{dxsa, known_ops, known_ops_of};
pub use error::{Error, ErrorKind};
pub use layout::{DataLayout, Layout};
pub use module::{Block, BlockId, Definition, Module, Op, OpId, Region, RegionId, Value, ValueId};
pub use parse::{MAX_INTEGER_WIDTH, MAX_NESTING, ParseOptions, parse, parse_type};
pub use print::{Edit, print, print_edited};
pub use source::{MAX_SOURCE_BYTES, Position, decode};
pub use stack::with_stack_for;
pub use types::{Dim, IntegerSign, StructType, Type, TypeKind};
