//! Naming the operands of an op that is being analysed or decoded, and so has no plan at hand.

use mliri_ir::{Op, Value};
use mliri_machine::stop::{Result, Stop};

/// The operand that the op's row gives this name, if the op has it.
pub(super) fn operand_named<'m>(op: Op<'m>, name: &str) -> Option<Value<'m>> {
    let position = op.operands_named(name)?.next()?;
    op.operands().nth(position)
}

/// The first `N` operands, so that a pattern can name the arguments of an intrinsic on any route.
pub(super) fn leading_operands<const N: usize>(op: Op<'_>) -> Option<[Value<'_>; N]> {
    let ids = op.operand_ids().first_chunk::<N>()?;
    Some(ids.map(|id| op.module().value(id)))
}

/// The function, or the global with an initialiser, in whose frame the op runs.
pub(super) fn enclosing_function(op: Op<'_>) -> Result<Op<'_>> {
    let mut ancestors = std::iter::successors(op.parent(), |op| op.parent());
    ancestors
        .find(|ancestor| ancestor.symbol_name().is_some())
        .ok_or_else(|| Stop::invalid(format!("`{}` is outside any function", op.name())))
}
