//! `gpu.barrier`: "Either none or all work items of a workgroup need to execute this op in
//! convergence." Since MLIR 23 it may instead be for a subgroup, a cluster, or some subgroups that
//! share a named barrier.

use mliri_ir::{Attr, OpId};
use mliri_machine::instruction::Instruction;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, decline_unless};
use mliri_machine::threads::{Collective, Only, Participants, VectorClock};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use crate::attributes::keyword;
use crate::hardware::WARP_SIZE;
use crate::hardware::named_barrier::{self, Fenced, NAMED_BARRIERS, NamedBarrier};
use crate::operands::unsigned;

pub(super) fn register(ops: &mut Ops) {
    ops.define("gpu.barrier", Barrier::prepare, Barrier::run)
        .decode(|decoder, op| {
            let Barrier { members, fenced } = Barrier::prepare(OpView::new(op, decoder.program))?;
            decline_unless(matches!(members, Members::Workgroup) && fenced == Fenced::Everything)?;
            decoder.emit(Instruction::Barrier);
            Ok(())
        })
        .partial("a barrier of a cluster that fences only some memory");
    ops.define_on("gpu.initialize_named_barrier", ["members"], initialise);
    ops.require_subgroup_size("gpu.initialize_named_barrier", WARP_SIZE);
}

enum Members {
    Subgroup,
    Workgroup,
    Cluster,
    /// Those that have this [`Handle`].
    Named(Operand),
}

struct Barrier {
    members: Members,
    fenced: Fenced,
}

/// The memory whose accesses the barrier orders, as its `memfence` lists it.
fn fenced_by(op: OpView<'_>) -> Fenced {
    let Some(spaces) = op.attr("address_spaces").and_then(Attr::as_array) else {
        return Fenced::Everything;
    };
    let lists = |name| spaces.iter().any(|space| space.keyword() == Some(name));
    match (lists("workgroup"), lists("global")) {
        (true, true) => Fenced::Everything,
        (true, false) => Fenced::Only(Only::SharedMemory),
        (false, true) => Fenced::Only(Only::GlobalMemory),
        (false, false) => Fenced::Nothing,
    }
}

impl Barrier {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let fenced = fenced_by(op);
        let members = match (op.optional("named")?, keyword(op, "scope")) {
            (Some(handle), "") => Members::Named(handle),
            (Some(_), _) => return Err(Stop::invalid("a named barrier is for a workgroup")),
            (None, "subgroup") => Members::Subgroup,
            (None, "cluster") if matches!(fenced, Fenced::Only(_)) => {
                return Err(Stop::unsupported(
                    "a barrier of a cluster that fences only some memory",
                ));
            }
            (None, "cluster") => Members::Cluster,
            (None, _) => Members::Workgroup,
        };
        Ok(Self { members, fenced })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        match self.members {
            Members::Subgroup => self.meet(cx, Participants::Warps(1)),
            Members::Workgroup => self.meet(cx, Participants::Block),
            Members::Cluster => {
                cx.cluster_arrive(self.fenced == Fenced::Everything)?;
                cx.cluster_wait()
            }
            Members::Named(handle) => {
                let &Handle { id, threads } = cx.read(handle)?.opaque()?;
                let barrier = NamedBarrier {
                    id,
                    threads: Some(threads),
                    waits: true,
                    is_aligned: true,
                    vote: None,
                    fenced: self.fenced,
                };
                named_barrier::arrive(cx, barrier, |_, _| Flow::done())
            }
        }
    }

    fn meet(&self, cx: &mut OpContext<'_>, participants: Participants) -> Step {
        let barrier = Collective::new("barrier", participants).uniform();
        match self.fenced {
            Fenced::Everything => cx.barrier(barrier),
            Fenced::Nothing => cx.barrier(barrier.exchanging_only()),
            Fenced::Only(only) => order_only(cx, barrier, only),
        }
    }
}

/// Each thread brings its past, and acquires one part of everyone's.
fn order_only(cx: &mut OpContext<'_>, barrier: Collective, only: Only) -> Step {
    let past = smallvec![Value::from_opaque(cx.release())];
    cx.collective(barrier.exchanging_only(), past, move |cx, threads| {
        let ordered = threads.derive(|| {
            let mut joined = VectorClock::default();
            for (_, brought) in threads.iter() {
                joined.join(brought[0].opaque()?);
            }
            cx.restrict(joined, only)
        })?;
        cx.acquire(ordered);
        Flow::done()
    })
}

/// What a `!gpu.named_barrier` holds.
struct Handle {
    id: u32,
    threads: u32,
}

/// The ops that have made the named barriers of a block. Each op stands for one barrier.
#[derive(Clone, Default)]
struct Initialisers(Vec<OpId>);

fn initialise([members]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let subgroups = unsigned(cx, members, "the number of members")? as u32;
    let op = cx.op().id();
    let Initialisers(ops) = cx.block_state(None)?;
    let position = ops.iter().position(|&known| known == op);
    let position = position.unwrap_or_else(|| {
        ops.push(op);
        ops.len() - 1
    });
    // Barrier 0 is that of the whole block.
    let id = position as u32 + 1;
    if id >= NAMED_BARRIERS {
        return Err(Stop::limit(format!(
            "a block has more than {position} named barriers"
        )));
    }
    let threads = subgroups.saturating_mul(WARP_SIZE);
    Flow::result(Value::from_opaque(Handle { id, threads }))
}
