//! Reading the attributes and types that many ops of the dialect have.

use mliri_ir::{Attr, Op, Type, TypeKind, Value};
use mliri_machine::stop::{Result, Stop};

/// The address space of a pointer, or of a vector of them.
pub(super) fn address_space(ty: &Type) -> u32 {
    match ty.lane().kind() {
        TypeKind::Pointer { space } => *space,
        _ => 0,
    }
}

/// The op's `alignment`, or `None` where it leaves that to the type.
pub(super) fn alignment(op: Op<'_>) -> Option<u64> {
    op.attr("alignment")?.as_u64().filter(|&align| align > 0)
}

pub(super) fn type_attr<'m>(op: Op<'m>, name: &str) -> Result<&'m Type> {
    op.attr(name)
        .and_then(Attr::as_type)
        .ok_or_else(|| Stop::invalid(format!("`{name}` must be a type")))
}

/// The elements of an array of attributes. An array that is absent is empty.
pub(super) fn array_attr<'m>(op: Op<'m>, name: &str) -> &'m [Attr] {
    op.attr(name).and_then(Attr::as_array).unwrap_or_default()
}

/// The elements of an array of integers. An array that is absent is empty.
pub(super) fn integers_attr<'m>(op: Op<'m>, name: &str) -> &'m [i64] {
    let array = op.attr(name).and_then(Attr::as_dense_array);
    array.unwrap_or_default()
}

/// The literal of the constant op that defines this value, if one does.
pub(super) fn constant_value(value: Value<'_>) -> Option<&Attr> {
    let source = value.defining_op()?;
    match source.name() {
        "llvm.mlir.constant" | "arith.constant" => source.attr("value"),
        _ => None,
    }
}
