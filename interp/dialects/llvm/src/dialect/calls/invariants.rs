//! The markers between which some memory does not change.

use std::ops::Range;

use mliri_ir::OpId;
use mliri_machine::memory::{Access, Action, Watcher, WatcherId};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};

pub(super) fn register(ops: &mut Ops) {
    ops.define("llvm.intr.invariant.start", Start::prepare, Start::run);
    ops.define_on("llvm.intr.invariant.end", ["start"], end);
}

#[derive(Clone, Default)]
struct Invariants {
    /// Each watcher, with the marker that its `invariant.start` gave.
    watchers: Vec<(Pointer, WatcherId)>,
    /// How many have started. The count is the address of the latest marker.
    started: u64,
}

#[derive(Clone)]
struct Invariant {
    addresses: Range<u64>,
    start_op: OpId,
}

impl Watcher for Invariant {
    fn check(&mut self, access: &Access, _contents: &[u8]) -> Result<()> {
        let address = access.pointer.address();
        let overlaps = address < self.addresses.end && address + access.size > self.addresses.start;
        if access.action == Action::Write && overlaps {
            let stop = Stop::ub(Ub::ConstantWrite, "a write to invariant memory");
            return Err(stop.with_note(self.start_op, "it is invariant from here"));
        }
        Ok(())
    }
}

/// LangRef, `llvm.invariant.start`: the bytes do not change until an `invariant.end` gets the
/// result.
struct Start {
    pointer: Operand,
    size: u64,
}

impl Start {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        Ok(Self {
            pointer: op.named("arg")?,
            size: op.required("size")?.as_u64().unwrap_or(u64::MAX),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let pointer = cx.read(self.pointer)?.pointer()?;
        let pointer = cx.memory.resolve(pointer);
        let invariants = cx.state::<Invariants>();
        invariants.started += 1;
        let marker = Pointer::NULL.with_address(invariants.started);
        let invariant = Invariant {
            addresses: pointer.address()..pointer.address().saturating_add(self.size),
            start_op: cx.op().id(),
        };
        if cx.memory.extent(pointer).is_some()
            && let Some(watcher) = cx.memory.watch_promise(pointer.allocation(), invariant)
        {
            cx.state::<Invariants>().watchers.push((marker, watcher));
        }
        Flow::result(marker)
    }
}

/// LangRef, `llvm.invariant.end`: the bytes may change again.
fn end([marker]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let marker = cx.read(marker)?.pointer()?;
    let watchers = &mut cx.state::<Invariants>().watchers;
    if let Some(position) = watchers.iter().rposition(|&(known, _)| known == marker) {
        let (_, watcher) = watchers.swap_remove(position);
        cx.memory.unwatch(watcher);
    }
    Flow::done()
}
