//! Reading the operands of a running op, and giving its result.

use mliri_machine::plan::Operand;
use mliri_machine::stop::Result;
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::Number;

use crate::hardware::matrix::pack;

pub(crate) fn number(cx: &OpContext<'_>, operand: Operand) -> Result<Number> {
    cx.read(operand)?.number().cloned()
}

pub(crate) fn pointer(cx: &OpContext<'_>, operand: Operand) -> Result<Pointer> {
    cx.read(operand)?.pointer()
}

pub(crate) fn optional(cx: &OpContext<'_>, operand: Option<Operand>) -> Result<Option<Value>> {
    operand.map(|operand| cx.read(operand)).transpose()
}

/// An operand on which the op acts, so that it must be defined. A report calls it `what`.
pub(crate) fn unsigned(cx: &OpContext<'_>, operand: Operand, what: &str) -> Result<u64> {
    cx.read(operand)?.to_u64(what)
}

/// As [`unsigned`], for an operand that the op may lack.
pub(crate) fn optional_unsigned(
    cx: &OpContext<'_>,
    operand: Option<Operand>,
    what: &str,
) -> Result<Option<u64>> {
    operand
        .map(|operand| unsigned(cx, operand, what))
        .transpose()
}

/// The ranks of the blocks that a copy is multicast to, with one bit for each.
pub(crate) fn multicast_mask(cx: &OpContext<'_>, mask: Option<Operand>) -> Result<Option<u32>> {
    let mask = optional_unsigned(cx, mask, "the multicast mask")?;
    Ok(mask.map(|mask| mask as u32))
}

/// Whether an op with this predicate runs. One that has no predicate always does.
pub(crate) fn is_enabled(cx: &OpContext<'_>, predicate: Option<Operand>) -> Result<bool> {
    Ok(optional_unsigned(cx, predicate, "the predicate")? != Some(0))
}

/// Gives the op's result, if it has one, from the bits of its parts in order.
pub(crate) fn give(cx: &mut OpContext<'_>, parts: &[Number]) -> Step {
    let Some(result) = cx.op().results().next() else {
        return Flow::done();
    };
    match parts {
        // Triton 3.6 gives a call of an intrinsic that returns nothing such a result.
        _ if result.ty().is_dialect("llvm.void") => Flow::result(token()),
        [only] if result.ty().bit_width() == Some(only.width()) => Flow::result(only.clone()),
        _ => Flow::result(pack(parts, result.ty())?),
    }
}

/// As [`give`], in the form of a continuation that gets the entries of a matrix.
pub(crate) fn give_entries(cx: &mut OpContext<'_>, entries: Vec<Number>) -> Step {
    give(cx, &entries)
}

/// Gives an integer result of whatever width the op has for it.
pub(crate) fn give_integer(cx: &mut OpContext<'_>, value: u64) -> Step {
    let result = cx.op().results().next();
    let width = result.and_then(|result| result.ty().bit_width());
    give(cx, &[Number::from_u64(width.unwrap_or(64), value)])
}

/// A token carries no data: the model of the hardware keeps the order that it stands for.
pub(crate) fn token() -> Value {
    Value::from_opaque(())
}
