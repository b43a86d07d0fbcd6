//! Races between the threads of one program, once layouts say which thread accesses each lane.
//!
//! A program remembers its loads and stores since the last barrier. The lowering adds barriers of
//! its own, so every op that may get one counts as one: a race can be missed, but a kernel that is
//! right as compiled is not blamed. Where the answer depends on a layout that is not known, the
//! kernel is unsupported.

use std::sync::Arc;

use mliri_ir::Op;
use mliri_kit::shape::indices_at;
use mliri_machine::memory::Action;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::Ordering;
use mliri_machine::value::Tensor;
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;
use rustc_hash::FxHashSet;

use super::access::Places;
use super::access_log::{AccessLog, Accessor, Conflict, Witness};
use super::atomics::atomic;
use super::layouts::{self, Owners};
use super::{axis, extents};

/// The ops that are barriers, or whose lowering may have one, by the start of their names.
const BARRIERS: [&str; 17] = [
    "ttng.",
    "ttg.barrier",
    "ttg.local_",
    "ttg.async_",
    "ttg.warp_",
    "tt.atomic_load",
    "tt.atomic_poll",
    "tt.atomic_store",
    "tt.descriptor_",
    "tt.make_tensor_descriptor",
    "tt.assert",
    "tt.call",
    "tt.return",
    "tt.cat",
    "tt.gather",
    "tt.histogram",
    "tt.scan",
];

/// To be called when all of Triton's ops are defined.
pub(super) fn register(ops: &mut Ops) {
    for prefix in BARRIERS {
        ops.intercept_all(prefix, |cx| synchronise(cx, Ok(&Orders::Everything)));
    }
    ops.def("ttg.convert_layout")
        .intercept(|cx| synchronise(cx, cx.prepared(Orders::of_conversion)));
    ops.def("tt.reduce")
        .intercept(|cx| synchronise(cx, cx.prepared(Orders::of_reduction)));
    for name in ["tt.atomic_rmw", "tt.atomic_cas"] {
        ops.def(name)
            .intercept(|cx| synchronise(cx, cx.prepared(Orders::of_update)));
    }
}

/// Which earlier accesses an op orders before the later ones.
#[derive(PartialEq, Eq)]
enum Orders {
    Nothing,
    /// Shuffles order no store.
    Loads,
    Everything,
}

impl Orders {
    fn of_conversion(op: OpView<'_>) -> Result<Self> {
        let from = Owners::of(*op, op.type_of(op.named("src")?));
        let stays_in_thread = from.is_some() && from == Owners::of(*op, op.result_type()?);
        Ok(if stays_in_thread {
            Self::Nothing
        } else {
            Self::Everything
        })
    }

    /// An atomic update gets a barrier for its ordering, or to pass its result to other threads.
    fn of_update(op: OpView<'_>) -> Result<Self> {
        let result = op.result(0);
        let is_result_shared = || {
            let has_copies = Owners::of(*op, result.ty()).is_none_or(|owners| owners.copies != 0);
            let neighbours = op.parent().map(Op::descendants).unwrap_or_default();
            let is_user = |user: &Op<'_>| user.operand_ids().contains(&result.id());
            has_copies && neighbours.iter().any(is_user)
        };
        let has_barrier = atomic(op)?.ordering != Ordering::Relaxed || is_result_shared();
        Ok(if has_barrier {
            Self::Everything
        } else {
            Self::Nothing
        })
    }

    fn of_reduction(op: OpView<'_>) -> Result<Self> {
        let [source] = op.all_operands().first()?;
        let ty = op.type_of(source);
        let stays_in_warp = Owners::of(*op, ty)
            .is_some_and(|owners| owners.keeps_axis_in_warp(&extents(ty), axis(op)));
        Ok(if stays_in_warp {
            Self::Loads
        } else {
            Self::Everything
        })
    }
}

/// Forgets the accesses that the running op orders, and leaves the op to its general function.
fn synchronise(cx: &mut OpContext<'_>, orders: Result<&Orders>) -> Option<Step> {
    let unordered = cx.thread_state::<Unordered>();
    match orders {
        Ok(Orders::Nothing) => {}
        Ok(Orders::Loads) => unordered.loads.clear(),
        Ok(Orders::Everything) => unordered.clear(),
        Err(stop) => return Some(Err(stop)),
    }
    None
}

/// The accesses of a program, or of one of its partitions, that no barrier has followed.
#[derive(Clone, Default)]
struct Unordered {
    /// Tells whether a barrier of another dialect has been passed since.
    barrier_time: u32,
    loads: AccessLog,
    stores: AccessLog,
    /// Atomic updates, which do not race with each other.
    updates: AccessLog,
}

impl Unordered {
    fn clear(&mut self) {
        self.loads.clear();
        self.stores.clear();
        self.updates.clear();
    }

    /// Those of the running thread.
    fn current<'c>(cx: &'c mut OpContext<'_>) -> &'c mut Self {
        let barrier_time = cx.barrier_time();
        let unordered = cx.thread_state::<Self>();
        if std::mem::replace(&mut unordered.barrier_time, barrier_time) != barrier_time {
            unordered.clear();
        }
        unordered
    }
}

/// The threads of an access, once layouts have been chosen. `value` is what it moves.
pub(super) fn accessor(op: Op<'_>, value: mliri_ir::Value<'_>) -> Option<Arc<Accessor>> {
    if !layouts::is_chosen(op, value.ty()) {
        return None;
    }
    let owners = Owners::of(op, value.ty());
    let copies = owners.as_ref().map_or(0, |owners| owners.copies);
    // Every thread that holds a copy of a lane loads it, which matters only if the copies are used.
    let has_copies_in_use = op.name() == "tt.load" && copies != 0 && is_broadcast(op);
    Some(Arc::new(Accessor {
        op: op.id(),
        copy: has_copies_in_use.then(|| 1 << copies.trailing_zeros()),
        owners,
    }))
}

/// Whether a value that depends on the load is spread over more lanes, which other threads hold.
fn is_broadcast(load: Op<'_>) -> bool {
    let mut derived: FxHashSet<_> = load.result_ids().iter().copied().collect();
    let block = load.block().into_iter().flat_map(|block| block.ops());
    let mut pending: Vec<_> = block.rev().take_while(|&op| op != load).collect();
    while let Some(op) = pending.pop() {
        if op.operand_ids().iter().any(|id| derived.contains(id)) {
            match op.name() {
                "tt.splat" | "tt.broadcast" | "tt.dot" => return true,
                "tt.reduce" | "ttg.convert_layout" => {}
                _ => derived.extend(op.result_ids()),
            }
        }
        let blocks = op.regions().flat_map(|region| region.blocks());
        let inner: Vec<_> = blocks.flat_map(|block| block.ops()).collect();
        pending.extend(inner.into_iter().rev());
    }
    false
}

/// Gives what the access does, and a phrase for the part of it that one thread makes.
fn describe(cx: &OpContext<'_>, witness: Witness) -> Result<(Action, String)> {
    let op = cx.program().module().op(witness.op);
    let value = op.results().next().unwrap_or_else(|| op.operand(1));
    let action = match op.name() {
        "tt.load" => Action::Read,
        _ => Action::Write,
    };
    let Some(thread) = witness.thread else {
        let message = format!(
            "the layout of {}, on which it depends whether two accesses of one program race",
            value.ty()
        );
        return Err(Stop::unsupported(message).at(witness.op));
    };
    let noun = action.noun();
    let shape = extents(value.ty());
    if shape.is_empty() {
        return Ok((action, format!("a {noun} by thread {thread}")));
    }
    let lane = indices_at(&shape, witness.lane as usize);
    let phrase = format!("a {noun} of lane {lane:?} by thread {thread}");
    Ok((action, phrase))
}

fn race(cx: &OpContext<'_>, conflict: &Conflict) -> Result<Stop> {
    let (_, later) = describe(cx, conflict.later)?;
    let (action, earlier) = describe(cx, conflict.earlier)?;
    let [x, y, z] = cx.position()?.block;
    let message = format!("{later} races with {earlier}, both of block ({x}, {y}, {z})");
    let note = format!("the earlier {} is here", action.noun());
    let advice = "the layouts give these lanes to different threads; `tl.debug_barrier()` between \
                  the two orders them";
    Ok(Stop::ub(Ub::DataRace, message)
        .with_note(conflict.earlier.op, note)
        .with_note(None, advice))
}

/// The lanes of a load that race with a store become poison.
pub(super) fn check_load(
    cx: &mut OpContext<'_>,
    accessor: &Arc<Accessor>,
    places: &Places<'_>,
    loaded: &mut Tensor,
) -> Result<()> {
    let footprint = places.footprint();
    let unordered = Unordered::current(cx);
    let mut conflicts = unordered.stores.conflicts_with(accessor, &footprint);
    conflicts.extend(unordered.updates.conflicts_with(accessor, &footprint));
    unordered.loads.add(accessor, footprint);
    let Some(first) = conflicts.first() else {
        return Ok(());
    };
    let race = race(cx, first)?;
    let Some(width) = cx.result_type(0).lane().bit_width() else {
        return Err(race);
    };
    let poison = Number::poison(width, cx.racing_value(race));
    for conflict in conflicts {
        loaded.set(conflict.later.lane as usize, poison.clone().into())?;
    }
    Ok(())
}

/// To be called before the store. A lane that leaves its bytes as another store left them is
/// harmless.
pub(super) fn check_store(
    cx: &mut OpContext<'_>,
    accessor: &Arc<Accessor>,
    places: &Places<'_>,
    values: &Tensor,
) -> Result<()> {
    let footprint = places.footprint();
    let unordered = Unordered::current(cx);
    let mut with_others = unordered.loads.conflicts_with(accessor, &footprint);
    with_others.extend(unordered.updates.conflicts_with(accessor, &footprint));
    let mut with_stores = unordered.stores.conflicts_with(accessor, &footprint);
    unordered.stores.add(accessor, footprint);
    with_stores.retain(|conflict| {
        let lane = conflict.later.lane as usize;
        !places.holds(cx, lane, &values.get(lane))
    });
    match with_others.first().or(with_stores.first()) {
        Some(conflict) => Err(race(cx, conflict)?),
        None => Ok(()),
    }
}

/// The threads of an atomic update, unless a barrier orders it.
pub(super) fn updater(op: OpView<'_>) -> Result<Option<Arc<Accessor>>> {
    let is_unordered = Orders::of_update(op)? == Orders::Nothing;
    Ok(accessor(*op, op.result(0)).filter(|_| is_unordered))
}

pub(super) fn check_update(
    cx: &mut OpContext<'_>,
    accessor: &Arc<Accessor>,
    places: &Places<'_>,
) -> Result<()> {
    let footprint = places.footprint();
    let unordered = Unordered::current(cx);
    let mut conflicts = unordered.stores.conflicts_with(accessor, &footprint);
    conflicts.extend(unordered.loads.conflicts_with(accessor, &footprint));
    unordered.updates.add(accessor, footprint);
    match conflicts.first() {
        Some(conflict) => Err(race(cx, conflict)?),
        None => Ok(()),
    }
}
