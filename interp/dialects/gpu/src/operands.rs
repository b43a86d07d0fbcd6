//! Reading the operands and attributes of a GPU op, and giving its result.

use mliri_ir::{Attr, Op};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use crate::hardware::matrix::pack;

/// The case of an enum attribute. It is empty where the op has the default.
pub(crate) fn keyword<'m>(op: Op<'m>, name: &str) -> &'m str {
    op.attr(name).and_then(Attr::keyword).unwrap_or_default()
}

pub(crate) fn flag(op: Op<'_>, name: &str) -> bool {
    op.attr(name)
        .is_some_and(|attr| attr.as_bool() != Some(false))
}

/// For a flag whose default is true.
pub(crate) fn is_off(op: Op<'_>, name: &str) -> bool {
    op.attr(name).and_then(Attr::as_bool) == Some(false)
}

/// An integer or an enum. One that has its default value is absent.
pub(crate) fn setting(op: Op<'_>, name: &str) -> Option<i64> {
    op.attr(name).and_then(Attr::as_i64)
}

/// A count that is an attribute, or 0.
pub(crate) fn amount(op: Op<'_>, name: &str) -> u64 {
    op.attr(name).and_then(Attr::as_u64).unwrap_or(0)
}

/// The meaning of an enum attribute, where `read` knows it.
pub(crate) fn case<T>(op: Op<'_>, name: &str, read: impl FnOnce(&str) -> Option<T>) -> Result<T> {
    read(keyword(op, name)).ok_or_else(|| {
        Stop::unsupported(format!(
            "`{}` with `{name}` = `{}`",
            op.name(),
            keyword(op, name)
        ))
    })
}

/// An intrinsic may be called with too few.
pub(crate) fn operand(cx: &OpContext<'_>, index: usize) -> Result<Value> {
    if index >= cx.op().operand_ids().len() {
        return Err(Stop::invalid(format!(
            "this `{}` needs at least {} operands",
            cx.op().name(),
            index + 1
        )));
    }
    cx.operand(index)
}

pub(crate) fn number(cx: &OpContext<'_>, index: usize) -> Result<Number> {
    operand(cx, index)?.number().cloned()
}

pub(crate) fn pointer(cx: &OpContext<'_>, index: usize) -> Result<Pointer> {
    operand(cx, index)?.pointer()
}

/// An operand on which the op acts, so that it must be defined. A report calls it `what`.
pub(crate) fn unsigned(cx: &OpContext<'_>, index: usize, what: &str) -> Result<u64> {
    operand(cx, index)?.to_u64(what)
}

/// As [`unsigned`], for a group that has at most one operand.
pub(crate) fn optional(cx: &OpContext<'_>, group: usize, what: &str) -> Result<Option<u64>> {
    cx.op()
        .declared_group(group)
        .next()
        .map(|index| unsigned(cx, index, what))
        .transpose()
}

/// The position of the one operand of a group.
pub(crate) fn only(cx: &OpContext<'_>, group: usize) -> usize {
    cx.op().declared_group(group).start
}

/// Does `action` unless the predicate in this group is false. The op has no result.
pub(crate) fn predicated(
    cx: &mut OpContext<'_>,
    group: usize,
    action: impl FnOnce(&mut OpContext<'_>) -> Result<()>,
) -> Step {
    if optional(cx, group, "the predicate")? != Some(0) {
        action(cx)?;
    }
    Flow::done()
}

/// Gives the op's result, if it has one, from the bits of its parts in order.
pub(crate) fn give(cx: &mut OpContext<'_>, parts: &[Number]) -> Step {
    match (cx.op().results().next().map(|result| result.ty()), parts) {
        (None, _) => Flow::done(),
        (Some(ty), [only]) if ty.bit_width() == Some(only.width()) => Flow::result(only.clone()),
        (Some(ty), _) => Flow::result(pack(parts, ty)?),
    }
}

/// Gives an integer result of whatever width the op has for it.
pub(crate) fn give_integer(cx: &mut OpContext<'_>, value: u64) -> Step {
    let width = cx
        .op()
        .results()
        .next()
        .and_then(|result| result.ty().bit_width());
    give(cx, &[Number::from_u64(width.unwrap_or(64), value)])
}
