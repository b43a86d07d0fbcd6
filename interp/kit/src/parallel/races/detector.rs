//! The rule for a race between iterations, applied to each access.

use std::collections::BTreeMap;
use std::sync::Arc;

use mliri_ir::{Attr, Module, Op, OpId};
use mliri_machine::memory::{Access, Action, Atomicity, Kind, Watcher};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::AllocationId;
use smallvec::SmallVec;

use super::shadow::{Class, Epoch, Shadow};
use crate::parallel::{Schedule, Workers};

pub(in crate::parallel) fn is_atomic(op: Op<'_>) -> bool {
    match op.name() {
        "memref.atomic_rmw"
        | "memref.generic_atomic_rmw"
        | "memref.atomic_yield"
        | "llvm.cmpxchg" => true,
        name if name.starts_with("llvm.") => {
            let ordering = op.attr("ordering").and_then(Attr::as_u64);
            ordering.is_some_and(|ordering| ordering != 0)
        }
        _ => false,
    }
}

/// When an iteration began.
#[derive(Clone, Copy)]
struct Start {
    /// How many iterations of its loop ran before it.
    turn: u64,
    time: u32,
}

/// A parallel loop that is running.
#[derive(Clone)]
struct RunningLoop {
    op: OpId,
    schedule: Schedule,
    /// The times from `first_time` up to `current_time` are those of its earlier iterations.
    first_time: u32,
    current_time: u32,
    /// These let a report name the iteration of a time. One that began at the very next time after
    /// the iteration before it has no entry.
    starts: Vec<Start>,
}

impl RunningLoop {
    /// Whether the time belongs to an earlier iteration of this loop.
    fn has_passed(&self, time: u32) -> bool {
        (self.first_time..self.current_time).contains(&time)
    }

    /// Whether its iterations see each other's accesses to this kind of memory.
    fn shares(&self, kind: Kind) -> bool {
        kind != Kind::Stack || self.schedule.workers == Workers::Threads
    }

    fn begin_iteration(&mut self, start: Start) {
        if self.starts.is_empty() {
            self.first_time = start.time;
        }
        if self.starts.is_empty() || start.time != self.current_time + 1 {
            self.starts.push(start);
        }
        self.current_time = start.time;
    }

    /// How a report names the iteration that ran at this time.
    fn describe(&self, time: u32) -> String {
        let next = self.starts.partition_point(|start| start.time <= time);
        let start = self.starts[next - 1];
        let mut turn = start.turn + u64::from(time - start.time);
        // An iteration with parallel loops in it lasts for several times.
        if let Some(next) = self.starts.get(next) {
            turn = turn.min(next.turn - 1);
        }
        self.schedule.describe(turn)
    }
}

/// A write over a concurrent one, which is harmless if it leaves the bytes as they were.
#[derive(Clone)]
pub(super) struct Overwrite {
    pub access: Access,
    pub earlier: Epoch,
    pub old_bytes: SmallVec<[u8; 8]>,
}

/// The overwrites of an iteration, by allocation and offset.
pub(super) type Overwrites = BTreeMap<(AllocationId, usize), Overwrite>;

#[derive(Clone, Default)]
pub(super) struct Detector {
    /// The outermost loop comes first.
    loops: Vec<RunningLoop>,
    /// It goes up by one whenever an iteration begins.
    time: u32,
    /// There is one for each index of an allocation. They outlive a loop, since clearing them would
    /// cost more than a short loop does.
    shadows: Vec<Shadow>,
    /// Whether each op of the module is atomic. It is `None` until the first loop runs.
    atomic_ops: Option<Arc<[bool]>>,
    /// These are judged when the iteration ends.
    overwrites: Overwrites,
}

impl Detector {
    /// Readies an idle detector for an outermost loop. It starts afresh long before its times run
    /// out.
    pub fn wake(&mut self, module: &Module) {
        if self.time > u32::MAX / 8 {
            *self = Self::default();
        }
        self.atomic_ops
            .get_or_insert_with(|| module.ops().map(is_atomic).collect());
    }

    /// Gives the loop's depth, which is the number of loops around it.
    pub fn enter_loop(&mut self, op: OpId, schedule: Schedule) -> usize {
        self.loops.push(RunningLoop {
            op,
            schedule,
            first_time: 0,
            current_time: 0,
            starts: Vec::new(),
        });
        self.loops.len() - 1
    }

    /// Ends the loop at this depth, and any within it.
    pub fn leave_loop(&mut self, depth: usize) {
        self.loops.truncate(depth);
    }

    pub fn begin_iteration(&mut self, depth: usize, turn: u64) -> Result<()> {
        self.leave_loop(depth + 1);
        let Some(time) = self.time.checked_add(1) else {
            return Err(Stop::limit("too many parallel iterations to check"));
        };
        self.time = time;
        if let Some(running) = self.loops.get_mut(depth) {
            running.begin_iteration(Start { turn, time });
        }
        Ok(())
    }

    pub fn take_overwrites(&mut self) -> Overwrites {
        std::mem::take(&mut self.overwrites)
    }

    #[cold]
    pub fn race(&self, access: &Access, earlier: Epoch, earlier_action: Action) -> Stop {
        let mut loops = self.loops.iter();
        let Some(running) = loops.find(|running| running.has_passed(earlier.time)) else {
            return Stop::ub(Ub::DataRace, "two iterations of a parallel loop conflict");
        };
        let this = running.describe(running.current_time);
        let other = running.describe(earlier.time);
        let action = access.action.noun();
        let other_action = earlier_action.noun();
        let offset = access.offset;
        let message =
            format!("a {action} at byte {offset} in {this} races with a {other_action} in {other}");
        let why = match running.schedule.workers {
            Workers::Threads => "the iterations of this loop may run in parallel",
            Workers::Workgroups => "these workgroups may run in parallel",
        };
        let stop = Stop::ub(Ub::DataRace, message)
            .at(access.op)
            .with_note(earlier.op, format!("the {other_action} in {other} is here"))
            .with_note(running.op, why);
        access.extent.explain(stop)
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
        let frees_untouched = is_free && !shadow.is_of(access.allocation);
        if access.is_constant || access.size == 0 || frees_untouched {
            return Ok(());
        }
        shadow.fit(access)?;

        let atomic_ops = self.atomic_ops.as_deref().unwrap_or_default();
        let is_atomic = access.atomicity != Atomicity::Plain
            || atomic_ops.get(access.op.0 as usize) == Some(&true);
        if is_atomic && !shadow.has_atomics() {
            shadow.add_atomic_cells()?;
        }
        let (class, rivals): (_, &[_]) = match is_atomic {
            true => (Class::Atomic, &[Class::Plain]),
            false if shadow.has_atomics() => (Class::Plain, &[Class::Plain, Class::Atomic]),
            false => (Class::Plain, &[Class::Plain]),
        };
        let is_concurrent = |epoch: Epoch| {
            self.loops
                .iter()
                .any(|running| running.has_passed(epoch.time) && running.shares(access.extent.kind))
        };
        let now = Epoch {
            time: self.time,
            op: access.op,
        };
        for location in shadow.locations(access) {
            for &rival in rivals {
                let read = shadow.epoch(location, rival, Action::Read);
                if access.action != Action::Read && is_concurrent(read) {
                    return Err(self.race(access, read, Action::Read));
                }
                let write = shadow.epoch(location, rival, Action::Write);
                if !is_concurrent(write) {
                    continue;
                }
                // Only two plain writes are harmless if they are of the same bytes.
                let bytes = shadow.bytes(location);
                let may_be_harmless = access.action == Action::Write && rival == class;
                let Some(old_bytes) = contents.get(bytes.clone()).filter(|_| may_be_harmless)
                else {
                    return Err(self.race(access, write, Action::Write));
                };
                let entry = self.overwrites.entry((access.allocation, bytes.start));
                entry.or_insert_with(|| Overwrite {
                    access: *access,
                    earlier: write,
                    old_bytes: old_bytes.into(),
                });
            }
            if !is_concurrent(shadow.epoch(location, class, access.action)) {
                shadow.set_epoch(location, class, access.action, now);
            }
        }
        if is_free {
            *shadow = Shadow::default();
        }
        Ok(())
    }
}
