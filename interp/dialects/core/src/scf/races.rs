//! Conflicts between the iterations of parallel loops: "If there are data races, the behavior is
//! undefined."
//!
//! The iterations run one after another, each under a new stamp. An earlier access is concurrent
//! with the running code if its stamp belongs to an earlier iteration of a loop that is still
//! running. As in Feng and Leiserson's SP-bags, one write and one read for each location then find
//! every race, provided that a concurrent access is never replaced.
//!
//! Atomic accesses share those two records, so one may hide a plain access. That may miss a race,
//! but invents none.

use std::collections::BTreeMap;
use std::sync::Arc;

use mliri_ir::{Attr, Op, OpId};
use mliri_machine::OpContext;
use mliri_machine::host::zeroed;
use mliri_machine::memory::{Access, Action, Watcher, WatcherId};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::AllocationId;
use smallvec::SmallVec;

use super::iterations::Schedule;

/// The widest location has 8 bytes.
const MAX_SHIFT: u32 = 3;

pub(super) fn is_atomic(op: Op<'_>) -> bool {
    matches!(
        op.name(),
        "memref.atomic_rmw" | "memref.generic_atomic_rmw" | "memref.atomic_yield" | "llvm.cmpxchg"
    ) || op.name().starts_with("llvm.")
        && op
            .attr("ordering")
            .and_then(Attr::as_u64)
            .is_some_and(|order| order != 0)
}

/// A stamp, which is 0 for no access, and an op.
type Record = [u32; 2];

/// The write and the read of each location of one allocation.
#[derive(Clone, Default)]
struct Shadow {
    allocation: Option<AllocationId>,
    /// A location has `1 << shift` bytes, and every access so far has covered whole ones.
    shift: u32,
    cells: Vec<[Record; 2]>,
}

impl Shadow {
    /// Makes this the shadow of the accessed allocation, with locations small enough for the
    /// access.
    fn fit(&mut self, access: &Access) -> Result<()> {
        let shift = (access.offset | access.size)
            .trailing_zeros()
            .min(MAX_SHIFT);
        let is_known = self.allocation == Some(access.allocation);
        if is_known && self.shift <= shift {
            return Ok(());
        }
        let mut cells = zeroed(access.extent.size.div_ceil(1 << shift) as usize)?;
        if is_known {
            let used = self
                .cells
                .iter()
                .zip(cells.chunks_mut(1 << (self.shift - shift)));
            used.filter(|(old, _)| **old != [[0; 2]; 2])
                .for_each(|(&old, parts)| parts.fill(old));
        }
        *self = Self {
            allocation: Some(access.allocation),
            shift,
            cells,
        };
        Ok(())
    }
}

/// A parallel loop that is running.
#[derive(Clone)]
struct Running {
    op: OpId,
    schedule: Schedule,
    /// The stamps from `first` up to `current` are those of its earlier iterations.
    first: u32,
    current: u32,
    /// Iterations by turn, with their first stamps. One whose stamp follows from the entry before
    /// it has none.
    turns: Vec<(u64, u32)>,
}

impl Running {
    fn has_passed(&self, stamp: u32) -> bool {
        (self.first..self.current).contains(&stamp)
    }

    fn describe(&self, stamp: u32) -> String {
        let after = self.turns.partition_point(|&(_, first)| first <= stamp);
        let (turn, first) = self.turns[after - 1];
        let last = self
            .turns
            .get(after)
            .map_or(u64::MAX, |&(next, _)| next - 1);
        self.schedule
            .describe((turn + u64::from(stamp - first)).min(last))
    }
}

/// A write over a concurrent one, which is harmless if it leaves the bytes as they were.
#[derive(Clone)]
struct Overwrite {
    access: Access,
    earlier: Record,
    bytes: SmallVec<[u8; 8]>,
}

#[derive(Clone, Default)]
struct Detector {
    loops: Vec<Running>,
    stamp: u32,
    /// By the index of the allocation. They outlive a loop, since clearing them would cost more
    /// than a short loop does.
    shadows: Vec<Shadow>,
    /// By op; `None` until the first loop runs.
    atomic: Option<Arc<[bool]>>,
    /// By allocation and offset, to be judged when the iteration ends.
    overwrites: BTreeMap<(AllocationId, usize), Overwrite>,
}

impl Detector {
    #[cold]
    fn race(&self, access: &Access, [stamp, op]: Record, earlier: Action) -> Stop {
        let Some(running) = self.loops.iter().find(|running| running.has_passed(stamp)) else {
            return Stop::ub(Ub::DataRace, "two iterations of a parallel loop conflict");
        };
        let this = running.describe(running.current);
        let other = running.describe(stamp);
        let action = access.action.noun();
        let earlier = earlier.noun();
        let offset = access.offset;
        let message =
            format!("a {action} at byte {offset} in {this} races with a {earlier} in {other}");
        let stop = Stop::ub(Ub::DataRace, message)
            .at(access.op)
            .with_note(OpId(op), format!("the {earlier} in {other} is here"))
            .with_note(
                running.op,
                "the iterations of this loop may run in parallel",
            );
        access.extent.explain(stop)
    }

    fn take_stamp(&mut self) -> Result<u32> {
        self.stamp = self
            .stamp
            .checked_add(1)
            .ok_or_else(|| Stop::limit("too many parallel iterations to check"))?;
        Ok(self.stamp)
    }
}

impl Watcher for Detector {
    fn check(&mut self, access: &Access, contents: &[u8]) -> Result<()> {
        let index = access.allocation.index();
        if self.shadows.len() <= index {
            self.shadows.resize_with(index + 1, Shadow::default);
        }
        let shadow = &mut self.shadows[index];
        let is_free = access.action == Action::Free;
        if access.is_constant
            || access.size == 0
            || is_free && shadow.allocation != Some(access.allocation)
        {
            return Ok(());
        }
        shadow.fit(access)?;
        let is_atomic = |op: u32| {
            self.atomic
                .as_ref()
                .is_some_and(|atomic| atomic.get(op as usize) == Some(&true))
        };
        let is_concurrent =
            |[stamp, _]: Record| self.loops.iter().any(|running| running.has_passed(stamp));
        let conflicts = |record: Record| {
            is_concurrent(record) && !(is_atomic(record[1]) && is_atomic(access.op.0))
        };
        let latest = [self.stamp, access.op.0];
        let shift = shadow.shift;
        for location in
            (access.offset >> shift) as usize..((access.offset + access.size) >> shift) as usize
        {
            let [write, read] = shadow.cells[location];
            if access.action != Action::Read && conflicts(read) {
                return Err(self.race(access, read, Action::Read));
            }
            if conflicts(write) {
                let offset = location << shift;
                let Some(bytes) = contents
                    .get(offset..offset + (1 << shift))
                    .filter(|_| access.action == Action::Write)
                else {
                    return Err(self.race(access, write, Action::Write));
                };
                let overwrite = || Overwrite {
                    access: *access,
                    earlier: write,
                    bytes: bytes.into(),
                };
                self.overwrites
                    .entry((access.allocation, offset))
                    .or_insert_with(overwrite);
            }
            let record = &mut shadow.cells[location][usize::from(access.action == Action::Read)];
            if !is_concurrent(*record) {
                *record = latest;
            }
        }
        if is_free {
            *shadow = Shadow::default();
        }
        Ok(())
    }
}

/// The detector, which watches memory only while a parallel loop runs.
#[derive(Clone, Default)]
struct Watch {
    active: Option<WatcherId>,
    idle: Detector,
}

/// A running loop's place in the detector.
#[derive(Clone, Copy)]
pub(super) struct Level {
    watcher: WatcherId,
    depth: usize,
}

impl Level {
    /// For the running op.
    pub fn open(cx: &mut OpContext<'_>, schedule: Schedule) -> Self {
        let op = cx.op();
        let watch = cx.thread_state::<Watch>();
        let watcher = match watch.active {
            Some(watcher) => watcher,
            None => {
                let mut detector = std::mem::take(&mut watch.idle);
                if detector.stamp > u32::MAX / 8 {
                    detector = Detector::default();
                }
                detector
                    .atomic
                    .get_or_insert_with(|| op.module().ops().map(is_atomic).collect());
                let watcher = cx.memory.watch_own_accesses(detector);
                *cx.thread_state::<Watch>().active.insert(watcher)
            }
        };
        let depth = cx
            .memory
            .watcher_mut::<Detector>(watcher)
            .map_or(0, |detector| {
                detector.loops.push(Running {
                    op: op.id(),
                    schedule,
                    first: 0,
                    current: 0,
                    turns: Vec::new(),
                });
                detector.loops.len() - 1
            });
        Self { watcher, depth }
    }

    /// Begins the iteration that runs after `turn` others.
    pub fn begin_iteration(self, cx: &mut OpContext<'_>, turn: u64) -> Result<()> {
        self.judge_overwrites(cx)?;
        let Some(detector) = cx.memory.watcher_mut::<Detector>(self.watcher) else {
            return Ok(());
        };
        detector.loops.truncate(self.depth + 1);
        let stamp = detector.take_stamp()?;
        let Some(running) = detector.loops.get_mut(self.depth) else {
            return Ok(());
        };
        if running.turns.is_empty() {
            running.first = stamp;
        }
        if running.turns.is_empty() || stamp != running.current + 1 {
            running.turns.push((turn, stamp));
        }
        running.current = stamp;
        Ok(())
    }

    pub fn close(self, cx: &mut OpContext<'_>) -> Result<()> {
        self.judge_overwrites(cx)?;
        let Some(detector) = cx.memory.watcher_mut::<Detector>(self.watcher) else {
            return Ok(());
        };
        detector.loops.truncate(self.depth);
        if self.depth == 0 {
            let idle = std::mem::take(detector);
            cx.memory.unwatch(self.watcher);
            *cx.thread_state() = Watch { active: None, idle };
        }
        Ok(())
    }

    fn judge_overwrites(self, cx: &mut OpContext<'_>) -> Result<()> {
        let detector = cx.memory.watcher_mut::<Detector>(self.watcher);
        let overwrites = detector
            .map(|detector| std::mem::take(&mut detector.overwrites))
            .unwrap_or_default();
        let is_harmless =
            |(&(allocation, offset), overwrite): (&(AllocationId, usize), &Overwrite)| {
                cx.memory
                    .contents(allocation)
                    .get(offset..)
                    .is_some_and(|now| now.starts_with(&overwrite.bytes))
            };
        let harmful = overwrites.iter().find(|&entry| !is_harmless(entry));
        let Some((_, overwrite)) = harmful.or(overwrites.first_key_value()) else {
            return Ok(());
        };
        let Some(detector) = cx.memory.watcher_mut::<Detector>(self.watcher) else {
            return Ok(());
        };
        let race = detector.race(&overwrite.access, overwrite.earlier, Action::Write);
        if harmful.is_some() {
            Err(race)
        } else {
            cx.warn(race.with_note(None, "both write the same value"))
        }
    }
}
