//! Races between the threads of one program, once layouts say which thread accesses each lane.
//!
//! A program remembers its loads and stores since the last barrier. The lowering adds barriers of
//! its own, so every op that may get one counts as one: a race can be missed, but a kernel that is
//! right as compiled is not blamed.

use std::sync::Arc;

use mliri_ir::{Op, OpId};
use mliri_kit::shape::indices_at;
use mliri_machine::memory::Action;
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Shape, Tensor};
use mliri_machine::{OpContext, Step};
use mliri_semantics::Number;
use rustc_hash::FxHashSet;

use super::access::{Footprint, Places};
use super::layouts::Owners;
use super::{axis, extents};

/// Older accesses are forgotten, so that a long loop takes linear time.
const REMEMBERED: usize = 64;

/// The ops that are barriers, or whose lowering may have one, by the start of their names.
const BARRIERS: [&str; 15] = [
    "ttng.",
    "ttg.barrier",
    "ttg.local_",
    "ttg.async_",
    "ttg.warp_",
    "tt.atomic_",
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
}

/// Which earlier accesses an op orders before the later ones.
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
    let accesses = &mut cx.thread_state::<Unordered>().accesses;
    match orders {
        Ok(Orders::Nothing) => {}
        Ok(Orders::Loads) => accesses.retain(|access| access.action.writes()),
        Ok(Orders::Everything) => accesses.clear(),
        Err(stop) => return Some(Err(stop)),
    }
    None
}

#[derive(Clone)]
struct Access {
    op: OpId,
    action: Action,
    owners: Arc<Owners>,
    shape: Shape,
    footprint: Footprint,
}

/// The accesses of a program, or of one of its partitions, that no barrier has followed.
#[derive(Clone, Default)]
struct Unordered {
    /// Tells whether a barrier of another dialect has been passed since.
    barrier_time: u32,
    accesses: Vec<Access>,
}

impl Access {
    /// Whether threads that hold copies of a lane load it and use what they get.
    fn has_copies_in_use(&self, cx: &OpContext<'_>) -> bool {
        !self.action.writes()
            && self.owners.copies != 0
            && is_broadcast(cx.program().module().op(self.op))
    }

    /// Each lane of this access that races with an earlier one, the other lane, and their threads.
    fn conflicts_with(&self, earlier: &Self, cx: &OpContext<'_>) -> Vec<(usize, usize, [u32; 2])> {
        let pairs = self.footprint.overlaps(&earlier.footprint);
        if pairs.is_empty() {
            return Vec::new();
        }
        let [other_copy, earlier_copy] = [self, earlier].map(|access| {
            let copies = access.owners.copies;
            let lowest_bit = copies & copies.wrapping_neg();
            if access.has_copies_in_use(cx) {
                lowest_bit
            } else {
                0
            }
        });
        let racing = pairs.into_iter().map(|(lane, earlier_lane)| {
            let mut threads = [
                self.owners.thread(lane),
                earlier.owners.thread(earlier_lane),
            ];
            if threads[0] == threads[1] {
                threads = [threads[0] | other_copy, threads[1] | earlier_copy];
            }
            (lane, earlier_lane, threads)
        });
        racing.filter(|(_, _, [one, other])| one != other).collect()
    }

    fn describe(&self, lane: usize, thread: u32) -> String {
        let noun = self.action.noun();
        if self.shape.is_empty() {
            return format!("a {noun} by thread {thread}");
        }
        let lane = indices_at(&self.shape, lane);
        format!("a {noun} of lane {lane:?} by thread {thread}")
    }
}

/// Whether a value that depends on the load is spread over more lanes, which other threads hold.
fn is_broadcast(load: Op<'_>) -> bool {
    let mut derived: FxHashSet<_> = load.result_ids().iter().copied().collect();
    let block = load.block().into_iter().flat_map(|block| block.ops());
    let mut pending: Vec<_> = block.rev().take_while(|&op| op != load).collect();
    while let Some(op) = pending.pop() {
        if op.operand_ids().iter().any(|id| derived.contains(id)) {
            match op.name() {
                "tt.splat" | "tt.broadcast" => return true,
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

/// Checks the running op's access against those that are unordered, and remembers it. Gives its
/// first race, and all its lanes that race.
fn enter(
    cx: &mut OpContext<'_>,
    action: Action,
    owners: &Arc<Owners>,
    places: &Places<'_>,
    mut is_harmless: impl FnMut(&mut OpContext<'_>, Action, usize) -> bool,
) -> Result<Option<(Stop, Vec<usize>)>> {
    let access = Access {
        op: cx.op().id(),
        action,
        owners: owners.clone(),
        shape: places.shape().into(),
        footprint: places.footprint(),
    };
    let barrier_time = cx.barrier_time();
    let mut unordered = std::mem::take(cx.thread_state::<Unordered>());
    if std::mem::replace(&mut unordered.barrier_time, barrier_time) != barrier_time {
        unordered.accesses.clear();
    }
    let mut first_race = None;
    let mut lanes = Vec::new();
    for earlier in &unordered.accesses {
        if !(action.writes() || earlier.action.writes()) {
            continue;
        }
        for (lane, earlier_lane, [thread, earlier_thread]) in access.conflicts_with(earlier, cx) {
            if is_harmless(cx, earlier.action, lane) {
                continue;
            }
            lanes.push(lane);
            if first_race.is_none() {
                let racers = [
                    access.describe(lane, thread),
                    earlier.describe(earlier_lane, earlier_thread),
                ];
                first_race = Some(race(cx, racers, earlier)?);
            }
        }
    }
    if unordered.accesses.len() == REMEMBERED {
        unordered.accesses.remove(0);
    }
    unordered.accesses.push(access);
    *cx.thread_state() = unordered;
    Ok(first_race.map(|race| (race, lanes)))
}

fn race(cx: &OpContext<'_>, [later, first]: [String; 2], earlier: &Access) -> Result<Stop> {
    let [x, y, z] = cx.position()?.block;
    let message = format!("{later} races with {first}, both of block ({x}, {y}, {z})");
    let advice = "the layouts give these lanes to different threads; `tl.debug_barrier()` between \
                  the two orders them";
    Ok(Stop::ub(Ub::DataRace, message)
        .with_note(
            earlier.op,
            format!("the earlier {} is here", earlier.action.noun()),
        )
        .with_note(None, advice))
}

/// The lanes of a load that race with a store become poison.
pub(super) fn check_load(
    cx: &mut OpContext<'_>,
    owners: &Arc<Owners>,
    places: &Places<'_>,
    loaded: &mut Tensor,
) -> Result<()> {
    let Some((race, lanes)) = enter(cx, Action::Read, owners, places, |_, _, _| false)? else {
        return Ok(());
    };
    let Some(width) = cx.result_type(0).lane().bit_width() else {
        return Err(race);
    };
    let poison = Number::poison(width, cx.racing_value(race));
    lanes
        .into_iter()
        .try_for_each(|lane| loaded.set(lane, poison.clone().into()))
}

/// To be called before the store. A lane that leaves its bytes as another store left them is
/// harmless.
pub(super) fn check_store(
    cx: &mut OpContext<'_>,
    owners: &Arc<Owners>,
    places: &Places<'_>,
    values: &Tensor,
) -> Result<()> {
    let repeats_store = |cx: &mut OpContext<'_>, earlier: Action, lane| {
        earlier.writes() && places.holds(cx, lane, &values.get(lane))
    };
    match enter(cx, Action::Write, owners, places, repeats_store)? {
        Some((race, _)) => Err(race),
        None => Ok(()),
    }
}
