//! Promises that are ops: `llvm.assume` with its operand bundles, and the invariant markers.

use mliri_ir::{Attr, OpId};
use mliri_machine::memory::{Access, Action, Watcher, WatcherId};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::promises::require_dereferenceable;

pub(super) fn register(ops: &mut Ops) {
    ops.add("llvm.intr.assume", assume);
    ops.add("llvm.intr.invariant.start", start_invariant);
    ops.add("llvm.intr.invariant.end", |cx| {
        let marker = cx.operand(0)?.pointer()?;
        let invariants = &mut cx.state::<Invariants>().watchers;
        if let Some(position) = invariants.iter().rposition(|(known, _)| *known == marker) {
            let (_, watcher) = invariants.swap_remove(position);
            cx.memory.unwatch(watcher);
        }
        Flow::done()
    });
}

fn assume(cx: &mut OpContext<'_>) -> Step {
    if !cx.operand(0)?.to_bool("the assumed condition")? {
        return Err(Stop::ub(Ub::Assume, "the assumed condition is false"));
    }
    let tags = cx
        .op()
        .attr("op_bundle_tags")
        .and_then(Attr::as_array)
        .unwrap_or_default();
    let sizes = cx
        .op()
        .attr("op_bundle_sizes")
        .and_then(Attr::as_dense_array)
        .unwrap_or_default();
    let mut next = 1;
    for (tag, &size) in tags.iter().zip(sizes) {
        let end = (size as usize)
            .saturating_add(next)
            .min(cx.op().operand_ids().len());
        let operands = cx.operands(std::mem::replace(&mut next, end)..end)?;
        check_bundle(cx, tag.as_str().unwrap_or_default(), &operands)?;
    }
    Flow::done()
}

/// LangRef, "Assume Operand Bundles".
fn check_bundle(cx: &mut OpContext<'_>, tag: &str, operands: &[Value]) -> Result<()> {
    const SUBJECT: &str = "the subject of the assumption";
    let require = |holds: bool, fault: String| {
        if holds {
            Ok(())
        } else {
            Err(Stop::ub(Ub::Assume, fault))
        }
    };
    match (tag, operands) {
        ("noundef", [value, ..]) => value.require_defined(SUBJECT),
        ("nonnull", [Value::Pointer(pointer), ..]) => require(
            !pointer.defined(SUBJECT)?.is_null(),
            "a pointer that is assumed `nonnull` is null".into(),
        ),
        ("align", [Value::Pointer(pointer), align, offset @ ..]) => {
            let offset = offset
                .first()
                .map_or(Ok(0), |offset| offset.to_i64("the assumed offset"))?;
            let address = pointer
                .defined(SUBJECT)?
                .address()
                .wrapping_sub(offset as u64);
            let align = align.to_u64("the assumed alignment")?;
            let holds = if align.is_power_of_two() {
                address % align == 0
            } else {
                address == 0
            };
            require(
                holds,
                format!("the address {address:#x} does not have the assumed alignment {align}"),
            )
        }
        ("dereferenceable_or_null", [Value::Pointer(pointer), ..]) if pointer.is_null() => Ok(()),
        ("dereferenceable" | "dereferenceable_or_null", [Value::Pointer(pointer), size]) => {
            require_dereferenceable(
                cx,
                *pointer,
                size.to_u64("the assumed size")?,
                Ub::Assume,
                || SUBJECT.into(),
            )
        }
        ("separate_storage", [Value::Pointer(a), Value::Pointer(b)]) => {
            let [a, b] = [a, b].map(|pointer| cx.memory.resolve(*pointer).allocation());
            require(
                a.is_none() || a != b,
                "pointers that are assumed `separate_storage` share an allocation".into(),
            )
        }
        _ => Ok(()),
    }
}

#[derive(Clone, Default)]
struct Invariants {
    /// By the marker that `invariant.start` gave.
    watchers: Vec<(Pointer, WatcherId)>,
    started: u64,
}

#[derive(Clone)]
struct Invariant {
    start: u64,
    end: u64,
    op: OpId,
}

impl Watcher for Invariant {
    fn check(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        let address = access.pointer.address();
        if access.action != Action::Write
            || address >= self.end
            || address + access.size <= self.start
        {
            return Ok(());
        }
        Err(Stop::ub(Ub::ConstantWrite, "a write to invariant memory")
            .with_note(self.op, "it is invariant from here"))
    }
}

fn start_invariant(cx: &mut OpContext<'_>) -> Step {
    let pointer = cx.operand(0)?.pointer()?;
    let pointer = cx.memory.resolve(pointer);
    let size = cx.attr("size")?.as_u64().unwrap_or(u64::MAX);
    let invariants = cx.state::<Invariants>();
    invariants.started += 1;
    let marker = Pointer::NULL.with_address(invariants.started);
    let invariant = Invariant {
        start: pointer.address(),
        end: pointer.address().saturating_add(size),
        op: cx.op().id(),
    };
    if cx.memory.extent(pointer).is_some()
        && let Some(watcher) = cx.memory.watch_promise(pointer.allocation(), invariant)
    {
        cx.state::<Invariants>().watchers.push((marker, watcher));
    }
    Flow::result(marker)
}
