//! The markers between which some memory does not change.

use mliri_machine::memory::InvariantId;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};

pub(super) fn register(ops: &mut Ops) {
    ops.define("llvm.intr.invariant.start", Start::prepare, Start::run);
    ops.define_on("llvm.intr.invariant.end", ["start", "arg"], end);
}

/// LangRef, `llvm.invariant.start`: the bytes do not change until an `invariant.end` gets the
/// result. Its address is the id of the invariant.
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
        let id = cx.memory.new_invariant();
        cx.memory.make_invariant(id, pointer, self.size);
        Flow::result(Pointer::NULL.with_address(id.0))
    }
}

/// LangRef, `llvm.invariant.end`: the bytes may change again.
fn end([marker, pointer]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let marker = cx.read(marker)?.pointer()?;
    let pointer = cx.read(pointer)?.pointer()?;
    if let Some(allocation) = cx.memory.resolve(pointer).allocation()
        && marker.is_defined()
        && !marker.is_null()
    {
        cx.memory
            .end_invariant(InvariantId(marker.address()), allocation);
    }
    Flow::done()
}
