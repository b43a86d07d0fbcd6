//! LangRef, "`invariant.group` Metadata": all such loads and stores through one pointer have one
//! value. It is one pointer if it is one SSA value, but for casts and offsets of zero.

use mliri_ir::{Definition, Op, Value as SsaValue};
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Value;
use rustc_hash::FxHashMap;

use super::control_flow::ControlFlow;
use super::rules::{Reset, Rules};
use crate::dialect::attributes::integers_attr;
use crate::dialect::operands::operand_named;

/// The first of the SSA values that count as this pointer.
fn representative(mut pointer: SsaValue<'_>) -> SsaValue<'_> {
    let keeps_it = |op: &Op<'_>| match op.name() {
        "llvm.bitcast" => true,
        "llvm.getelementptr" => integers_attr(*op, "rawConstantIndices")
            .iter()
            .all(|&it| it == 0),
        _ => false,
    };
    // Unreachable code may define a pointer in terms of itself.
    for _ in 0..u8::MAX {
        match pointer.defining_op().filter(keeps_it) {
            Some(op) => pointer = op.operand(0),
            None => break,
        }
    }
    pointer
}

pub(super) fn add_rules<'m>(rules: &mut Rules, bound: &[Op<'m>], flow: &ControlFlow<'m>) {
    let mut numbers = FxHashMap::default();
    for &op in bound.iter().filter(|op| op.has_attr("invariantGroup")) {
        let Some(pointer) = operand_named(op, "addr").map(representative) else {
            continue;
        };
        let home = match pointer.definition() {
            Definition::Argument { block, .. } => Some(op.module().block(block)),
            _ => pointer.defining_op().and_then(Op::block),
        };
        // Nothing marks where a pointer is defined anew inside a region.
        let Some(home) =
            home.filter(|home| home.terminator().and_then(|it| flow.block_of(it)) == Some(*home))
        else {
            continue;
        };
        let next = numbers.len() as u32;
        let number = *numbers.entry(pointer.id()).or_insert(next);
        rules.groups.insert(op.id(), number);
        if number == next {
            for edge in flow.edges_into(home) {
                rules.reset_on(edge, Reset::ForgetValue(number));
            }
        }
    }
}

/// Compares the value of the running load or store with that of its group.
pub(super) fn check(cx: &mut OpContext<'_>, group: u32, value: &Value) -> Result<()> {
    if !value.is_defined() {
        return Ok(());
    }
    let op = cx.op().id();
    let ledger = cx.ledger();
    let known = cx.memory.ledger(ledger).value_mut(group);
    let (first, expected) = known.get_or_insert_with(|| (op, value.clone()));
    let differs = match (value, &*expected) {
        (Value::Pointer(one), Value::Pointer(other)) => one.address() != other.address(),
        (Value::Number(one), Value::Number(other)) => one.width() == other.width() && one != other,
        (Value::Tensor(one), Value::Tensor(other)) if one.packed_width().is_some() => {
            one.shape() == other.shape()
                && one.packed_width() == other.packed_width()
                && one != other
        }
        _ => false,
    };
    if differs {
        let message = "the value differs from an earlier one in its invariant group";
        return Err(
            Stop::ub(Ub::Attribute, message).with_note(*first, "the earlier access is here")
        );
    }
    Ok(())
}
