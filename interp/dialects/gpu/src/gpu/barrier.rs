//! `gpu.barrier`: "Either none or all work items of a workgroup need to execute this op in
//! convergence."

use mliri_ir::Attr;
use mliri_machine::instruction::Instruction;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, decline_unless};
use mliri_machine::threads::{Collective, Only, Participants, VectorClock};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use crate::attributes::require_default;

const BARRIER: Collective = Collective::new("barrier", Participants::Block).uniform();

pub(super) fn register(ops: &mut Ops) {
    ops.define("gpu.barrier", Fenced::prepare, Fenced::run)
        .decode(|decoder, op| {
            let fenced = Fenced::prepare(OpView::new(op, decoder.program))?;
            decline_unless(fenced == Fenced::Everything)?;
            decoder.emit(Instruction::Barrier);
            Ok(())
        })
        .partial("named barriers, other scopes, and a fence of global memory alone");
}

/// The memory whose accesses the barrier orders, as its `memfence` lists it.
#[derive(PartialEq)]
enum Fenced {
    Everything,
    SharedMemory,
    Nothing,
}

impl Fenced {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        require_default(op, "scope")?;
        let Some(spaces) = op.attr("address_spaces").and_then(Attr::as_array) else {
            return Ok(Self::Everything);
        };
        let lists = |name| spaces.iter().any(|space| space.keyword() == Some(name));
        match (lists("workgroup"), lists("global")) {
            (true, true) => Ok(Self::Everything),
            (true, false) => Ok(Self::SharedMemory),
            (false, false) => Ok(Self::Nothing),
            (false, true) => Err(Stop::unsupported(
                "a barrier that fences only global memory",
            )),
        }
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        match self {
            Self::Everything => cx.barrier(BARRIER),
            Self::Nothing => cx.barrier(BARRIER.exchanging_only()),
            Self::SharedMemory => order_shared_memory(cx),
        }
    }
}

/// Each thread brings its past, and acquires the part of everyone's that is in shared memory.
fn order_shared_memory(cx: &mut OpContext<'_>) -> Step {
    let past = smallvec![Value::from_opaque(cx.release())];
    cx.collective(BARRIER.exchanging_only(), past, |cx, threads| {
        let ordered = threads.derive(|| {
            let mut joined = VectorClock::default();
            for (_, brought) in threads.iter() {
                joined.join(brought[0].opaque()?);
            }
            cx.restrict(joined, Only::SharedMemory)
        })?;
        cx.acquire(ordered);
        Flow::done()
    })
}
