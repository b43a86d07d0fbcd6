//! MLIR text to a [`Module`] and back. Nothing here runs a program.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.
//!
//! Whatever version and syntax a file uses, its module holds MLIR 22's generic form: the op names,
//! operand order, attribute names and attribute kinds that `mlir-opt --mlir-print-op-generic`
//! shows. An attribute that has its default value may be absent.

mod builder;
mod compare;
mod dialects;
mod error;
mod layout;
mod llvm_ir;
mod module;
mod print;
mod read;
mod release;
mod schema;
mod source;
mod spelling;
mod stack;
mod syntax;
mod uniqued;
mod verify;

pub use builder::{Builder, Built, Draft, Unverified};
pub use compare::{OpMatcher, first_difference};
pub use dialects::upgrade::RENAMED_OPS;
pub use dialects::{built_in_dialects, dxsa, known_ops, known_ops_of, stablehlo, windows};
pub use error::{Error, ErrorKind};
pub use layout::{DataLayout, Layout};
pub use llvm_ir::is_llvm_ir;
pub use module::{Block, BlockId, Definition, Module, Op, OpId, Region, RegionId, Value, ValueId};
pub use print::{Edit, print, print_edited};
pub use read::{ParseOptions, parse};
pub use release::Release;
pub use source::{MAX_SOURCE_BYTES, Position, decode};
pub use stack::with_stack_for;
pub use syntax::{Dialects, MAX_INTEGER_WIDTH, MAX_NESTING, parse_type};
pub use uniqued::{
    AffineExpr, AffineMap, AffineOperator, Attr, AttrKind, Dense, DialectItem, Dim, Granularity,
    IntegerSet, IntegerSign, Interner, Location, Name, Parameter, QuantizedType, Scaling,
    StructType, Type, TypeKind,
};
pub use verify::Dominance;
