//! The promises of the bufferization dialect about aliasing: `restrict` and `read_only`.

use mliri_ir::{Op, OpId};
use mliri_kit::memref::view::View;
use mliri_machine::OpContext;
use mliri_machine::memory::{Access, Action, ByteSet, Promise, Route};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{MemRef, Value};
use mliri_semantics::Poison;

use crate::memref::address_ranges;

/// `to_buffer`: under `read_only` "the buffer returned by this op (or an alias created from the
/// returned buffer) will not be written to".
#[derive(Clone)]
struct ReadOnly {
    promiser: OpId,
}

impl Promise for ReadOnly {
    fn check(&mut self, access: &Access, _: Route) -> Result<Option<Poison>> {
        if access.action != Action::Write {
            return Ok(None);
        }
        let stop = Stop::ub(Ub::ConstantWrite, "a write to a `read_only` buffer");
        Err(stop.with_note(self.promiser, "it is `read_only` here"))
    }
}

/// The memref, with the running op's promise that it is not written.
pub(crate) fn read_only(cx: &mut OpContext<'_>, buffer: Value) -> Result<Value> {
    cx.collect_tags(std::slice::from_ref(&buffer));
    let memref = buffer.memref()?;
    let promiser = cx.op().id();
    let base = cx.memory.restrict(memref.base, ReadOnly { promiser })?;
    Ok(MemRef {
        base,
        ..memref.clone()
    }
    .into())
}

/// The addresses that the `restrict` ops of one call have taken.
#[derive(Clone, Default)]
struct Taken {
    /// Tells the call from earlier ones at its depth.
    serial: u32,
    by_op: Vec<(OpId, ByteSet)>,
}

/// By the depth of the call.
#[derive(Clone, Default)]
struct TakenInCalls(Vec<Taken>);

/// Whether the op is `restrict`, and so is another of its function.
pub(crate) fn has_rival(op: Op<'_>) -> bool {
    let is_restrict =
        |op: Op<'_>| op.name().starts_with("bufferization.") && op.has_attr("restrict");
    let mut ancestors = std::iter::successors(op.parent(), |op| op.parent());
    let function = ancestors.find(|ancestor| ancestor.has_attr("function_type"));
    let others = function.filter(|_| is_restrict(op)).map(Op::descendants);
    others
        .into_iter()
        .flatten()
        .any(|other| other != op && is_restrict(other))
}

/// `to_tensor`: under `restrict` "there must be no other `to_tensor` op with the same or with an
/// aliasing `memref` operand". One-Shot Bufferize relies on that within a function.
pub(crate) fn take(cx: &mut OpContext<'_>, buffer: &View) -> Result<()> {
    let ranges = address_ranges(cx, buffer)?;
    let op = cx.op().id();
    let depth = cx.call_depth();
    let serial = cx.call_serial();
    let TakenInCalls(calls) = cx.thread_state();
    calls.resize_with(depth + 1, Taken::default);
    let taken = &mut calls[depth];
    if std::mem::replace(&mut taken.serial, serial) != serial {
        taken.by_op.clear();
    }
    for (other, addresses) in taken.by_op.iter().filter(|(other, _)| *other != op) {
        if ranges
            .iter()
            .any(|range| addresses.overlapping(range).is_some())
        {
            let stop = Stop::ub(Ub::Noalias, "two `restrict` ops take the same memory");
            return Err(stop.with_note(*other, "the other is here"));
        }
    }
    let known = taken.by_op.iter().position(|(other, _)| *other == op);
    let position = known.unwrap_or_else(|| {
        taken.by_op.push((op, ByteSet::default()));
        taken.by_op.len() - 1
    });
    let (_, addresses) = &mut taken.by_op[position];
    for range in ranges {
        addresses.insert(range, op);
    }
    Ok(())
}
