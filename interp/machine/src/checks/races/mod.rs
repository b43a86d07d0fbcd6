//! The race detector. It is on only while two threads may be unordered.
//!
//! Each location keeps the epoch of its last plain write and of two other accesses, the first and
//! the latest that are unordered. Any further one of a CPU thread goes into a [`crowd`]. One on the
//! grid is forgotten, and [`forgetting`] tells when that may hide a race. None is invented.
//!
//! It departs from C11 in three ways. Racing plain stores of the same bytes are a warning. Lanes
//! that store to one address in one instruction do not race: one of them wins. And a racing plain
//! load of LLVM only gives an undefined value (Atomics guide, "NotAtomic"), so one that a compiler
//! may have hoisted gives poison, which is reported as the race if it is used.

pub(crate) mod clock;
pub(crate) mod columns;
mod crowd;
mod forgetting;
pub(crate) mod history;
pub(crate) mod ordering;
pub(crate) mod partial;
pub(crate) mod shadow;
pub(crate) mod sync_log;
pub(crate) mod thread_table;
mod tiles;
pub(crate) mod unused_loads;
pub(crate) mod visibility;

use std::ops::Range;
use std::sync::Arc;

use mliri_ir::OpId;
use mliri_semantics::Poison;
use rustc_hash::{FxHashMap, FxHashSet};

use super::atomicity::{Atomicity, Scope};
use super::races::clock::{FIRST_AGENT, Span};
use super::races::forgetting::Forgetting;
use super::races::history::Histories;
use super::races::ordering::ThreadClocks;
use super::races::partial::RestrictedRelease;
use super::races::shadow::{Epoch, Shadow};
use super::races::thread_table::{MAIN, ThreadTable};
use super::races::unused_loads::AllSuspects;
use super::races::visibility::Inquiry;
use super::{Access, Check, Column};
use crate::allocation::{Action, Extent, Kind};
use crate::checks::races::shadow::{FIRST, LATEST, WRITTEN};
use crate::stop::{AccessFault, Attempt, Manner, Racer, Result, Stop, Violation, decline_unless};
use crate::value::AllocationId;

/// A plain write that races with others, and is harmless if it leaves their bytes as they are.
#[derive(Clone)]
struct Overwrite {
    access: Access,
    /// The earlier write, and the offset and old value of each of its bytes.
    bytes: Vec<(Epoch, usize, u8)>,
}

/// Which races of an op's plain accesses are harmless.
#[derive(Clone, Copy, Default)]
pub(crate) struct Allowance {
    /// It is a load whose value may go unused.
    pub may_go_unused: bool,
    /// It is a store that the lanes of a warp make together, at most once between two barriers.
    pub is_one_instruction: bool,
}

pub(crate) type AllowanceRule = Arc<dyn Fn(OpId) -> Allowance + Send + Sync>;

#[derive(Clone)]
pub(crate) struct RaceDetector {
    /// Present while it is on.
    allowance_rule: Option<AllowanceRule>,
    /// Stores of the same value that race are a fault, and not a warning.
    is_strict: bool,
    pub(crate) thread_table: ThreadTable,
    /// Of the running thread.
    pub(crate) current: ThreadClocks,
    /// The last barrier of the running thread's block.
    pub(crate) block: Span,
    /// While a thread of a grid runs, stack memory from this address on is private.
    pub(crate) private_from: Option<u64>,
    /// How many asynchronous operations there have been.
    pub(crate) agents: u32,
    /// Empty but while the accesses under way see only some of the earlier ones.
    pub(crate) inquiries: Vec<Inquiry>,
    /// Those of the clusters that are running, oldest first.
    pub(crate) restricted_releases: Vec<RestrictedRelease>,

    /// What each atomic load could read, and what acquiring that would order.
    pub(crate) histories: Histories,
    /// No allocation whose index is this or more has a shadow.
    pub(crate) shadowed_entries: usize,
    /// The write that is under way, if only its bytes can tell whether it is a race.
    overwrite: Option<Overwrite>,
    /// A race whose write has happened. The op may be run again, and must fail again.
    verdict: Option<Stop>,
    /// The answers of `allowance_rule`.
    allowances: FxHashMap<OpId, Allowance>,
    /// The loads that a later store has raced with.
    pub(crate) suspects: AllSuspects,
    pub(crate) forgetting: Forgetting,
    /// The race behind the poison of each load.
    racing_loads: FxHashMap<OpId, Stop>,
    /// Each op gets one warning.
    warned: FxHashSet<OpId>,
    pub warnings: Vec<Stop>,
}

impl Default for RaceDetector {
    fn default() -> Self {
        Self {
            allowance_rule: None,
            is_strict: false,
            thread_table: ThreadTable::default(),
            current: ThreadClocks::new(MAIN, 1, Default::default()),
            block: Span::default(),
            private_from: None,

            agents: 0,
            inquiries: Vec::new(),
            restricted_releases: Vec::new(),

            histories: Histories::default(),
            shadowed_entries: 0,
            overwrite: None,
            verdict: None,
            allowances: FxHashMap::default(),
            suspects: AllSuspects::default(),
            forgetting: Forgetting::default(),
            racing_loads: FxHashMap::default(),
            warned: FxHashSet::default(),
            warnings: Vec::new(),
        }
    }
}

impl Check for RaceDetector {
    /// Absent until two threads may be unordered and one of them accesses the allocation.
    type Shadow = Option<Box<Shadow>>;

    fn check(
        &mut self,
        access: &Access,
        shadow: &mut Self::Shadow,
        contents: &[u8],
    ) -> Result<Option<Poison>> {
        if let Some(stop) = &self.verdict {
            return Err(stop.clone());
        }
        let frees_untouched = access.action == Action::Free && shadow.is_none();
        if access.size == 0 || frees_untouched || self.exempts(access.is_constant, &access.extent) {
            return Ok(None);
        }
        let shadow = self.shadow_in(shadow, access.allocation, access.extent.size);
        let access_epoch = self.epoch(access);
        let mut poison = None;
        let keeps_crowds = self.keeps_crowds(&access.extent);
        if !self.suspects.foreseen.is_empty() {
            poison = self.foresee_race(access);
        }
        let mut cells = shadow.fit(access)?;
        while !cells.is_empty() {
            let cell = cells.start;
            let epochs = shadow.epochs(cell);
            let bytes = shadow.bytes_of(cell);
            let bytes = bytes.start..bytes.end.min(contents.len());
            let conflicts = |earlier: &Epoch| self.conflicts(*earlier, access_epoch);
            let has_conflict = epochs.iter().any(conflicts);
            // A wide access of a kernel mostly meets the same epochs throughout, and is judged
            // once.
            let is_plain = !has_conflict && !keeps_crowds && shadow.crowds.is_empty();
            let judged = if is_plain {
                shadow.run_of_like_cells(cells.clone())
            } else {
                cell..cell + 1
            };
            cells.start = judged.end;
            if has_conflict {
                poison = poison.or(self.judge(access, epochs, bytes.clone(), contents)?);
            }
            if let Some(rival) = self.rival_in_crowd(shadow, cell, access_epoch) {
                let mut epochs = [Epoch::default(); 3];
                epochs[LATEST] = rival;
                poison = poison.or(self.judge(access, epochs, bytes.clone(), contents)?);
            }
            if !has_conflict && self.is_doubtful(access_epoch, epochs) {
                self.forgetting.doubted.insert(access.extent.base);
            }
            self.note_unseen(access, epochs, bytes.start);
            if access.action != Action::Free {
                let plane = self.plane_for(access_epoch, epochs);
                if keeps_crowds || plane == WRITTEN {
                    self.update_crowd(shadow, cell, plane, access_epoch);
                }
                shadow.record(judged, plane, access_epoch)?;
            }
        }
        // A plain write ends the histories of the atomic locations that it covers.
        if access.action.writes() && access.atomicity == Atomicity::Plain && shadow.has_atomics() {
            self.histories
                .remove(access.allocation, access.offset, access.size);
        }
        Ok(poison)
    }

    #[inline(always)]
    fn admit(&mut self, access: &Access, shadow: &mut Self::Shadow) -> Attempt {
        decline_unless(access.atomicity == Atomicity::Plain && access.accessor.agent.is_none())?;
        decline_unless(!self.is_second_run())?;
        let Some(shadow) = shadow else {
            return decline_unless(self.exempts(access.is_constant, &access.extent));
        };
        let offset = access.offset as usize;
        let size = access.size as usize;
        let knows_only_barriers = self.private_from.is_some() && self.current.clock.is_empty();
        if !(shadow.is_one_plain_cell(offset, size) && knows_only_barriers) {
            return self.record_cells(shadow, offset..offset + size, access.action, access.op);
        }
        // Most accesses are of one location, by a thread of a grid that has acquired nothing but
        // barriers.
        let epoch = self.epoch(access);
        let block = self.block;
        let is_ordered = |earlier: &Epoch| earlier.precedes_by_barrier(block, epoch.thread);
        shadow
            .planes()
            .record(offset / size, epoch, access.action, is_ordered)
    }

    #[inline(always)]
    fn admit_column(&mut self, column: &Column<'_>, shadow: &mut Self::Shadow) -> usize {
        if self.exempts(column.is_constant, &column.extent) {
            return column.threads.len();
        }
        if self.is_second_run() {
            return 0;
        }
        let shadow = self.shadow_in(shadow, column.allocation, column.extent.size);
        self.record_column(column, shadow)
    }
}

impl RaceDetector {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.allowance_rule.is_some()
    }

    /// Whether this is a second run, whose accesses all take the exact path.
    #[inline(always)]
    fn is_second_run(&self) -> bool {
        !self.suspects.foreseen.is_empty() || !self.forgetting.exact.is_empty()
    }

    pub(crate) fn turn_on(&mut self, rule: AllowanceRule, is_strict: bool) {
        self.allowance_rule = Some(rule);
        self.is_strict = is_strict;
    }

    /// Everything so far happens before the running thread, which is the only one. `time` is later
    /// than any so far.
    pub(crate) fn turn_off(&mut self, time: u32) {
        self.thread_table.truncate(self.current.thread);
        self.current = ThreadClocks::new(self.current.thread, time, Default::default());
        self.allowance_rule = None;
        self.agents = 0;
        self.histories = Histories::default();
        self.shadowed_entries = 0;
    }

    #[inline(always)]
    fn epoch(&self, access: &Access) -> Epoch {
        let (thread, time) = match access.accessor.agent {
            Some(agent) => (agent, access.accessor.thread),
            None => (access.accessor.thread, self.current.time),
        };
        Epoch::new(thread, time, access.op, access.action, access.atomicity)
    }

    /// Whether `earlier` happens before an access by the running thread, or by an agent of it.
    #[inline]
    fn is_ordered(&self, earlier: Epoch, access_epoch: Epoch) -> bool {
        self.follows(earlier.thread, earlier.time) || earlier.thread == access_epoch.thread
    }

    /// Atomic accesses conflict only if one is outside the other's scope.
    #[inline]
    pub(crate) fn conflicts(&self, earlier: Epoch, access_epoch: Epoch) -> bool {
        let reaches = |from: Epoch, to: Epoch| {
            let domain = |scope| self.thread_table.domain(from.issuer(), scope);
            from.scope().is_some_and(|scope| {
                scope >= Scope::Device
                    || domain(scope).contains(&self.thread_table.home(to.issuer()))
            })
        };
        (earlier.writes() || access_epoch.writes())
            && !self.is_ordered(earlier, access_epoch)
            && !(reaches(earlier, access_epoch) && reaches(access_epoch, earlier))
    }

    /// Whether threads cannot race on some memory: it is constant or private, or there are no
    /// unordered threads.
    #[inline(always)]
    fn exempts(&self, is_constant: bool, extent: &Extent) -> bool {
        let is_private =
            extent.kind == Kind::Stack && self.private_from.is_some_and(|from| extent.base >= from);
        is_constant || is_private || !self.is_on()
    }

    /// The shadow that an allocation of `size` bytes holds, which is made on first use.
    #[inline]
    pub(crate) fn shadow_in<'s>(
        &mut self,
        shadow: &'s mut Option<Box<Shadow>>,
        allocation: AllocationId,
        size: u64,
    ) -> &'s mut Shadow {
        shadow.get_or_insert_with(|| {
            self.shadowed_entries = self.shadowed_entries.max(allocation.index() + 1);
            Box::new(Shadow::new(size))
        })
    }

    /// Records a plain access to whole locations, unless it may race or the shadow must change its
    /// shape.
    #[inline(never)]
    fn record_cells(
        &self,
        shadow: &mut Shadow,
        bytes: Range<usize>,
        action: Action,
        op: OpId,
    ) -> Attempt {
        let current = &self.current;
        let epoch = Epoch::new(current.thread, current.time, op, action, Atomicity::Plain);
        let is_ordered = |earlier: &Epoch| self.follows(earlier.thread, earlier.time);
        let mut cells = shadow.plain_cells(bytes)?;
        let is_on_cpu = self.private_from.is_none();
        cells.try_for_each(|cell| {
            if action.writes() {
                decline_unless(shadow.crowds.is_empty() || !shadow.crowds.contains_key(&cell))?;
                decline_unless(!self.is_doubtful(epoch, shadow.epochs(cell)))?;
            } else if is_on_cpu {
                let [_, first, latest] = shadow.epochs(cell);
                decline_unless(is_ordered(&latest) || is_ordered(&first))?;
            }
            shadow.planes().record(cell, epoch, action, is_ordered)
        })
    }

    #[inline]
    fn rival_in_crowd(
        &self,
        shadow: &mut Shadow,
        cell: usize,
        access_epoch: Epoch,
    ) -> Option<Epoch> {
        if shadow.crowds.is_empty() {
            return None;
        }
        let is_ordered = |earlier| self.is_ordered(earlier, access_epoch);
        shadow
            .crowds
            .get_mut(&cell)?
            .rival_of(access_epoch, is_ordered)
    }

    /// To be called before an access replaces the epoch that a location has in this plane.
    #[inline]
    fn update_crowd(&self, shadow: &mut Shadow, cell: usize, plane: usize, access_epoch: Epoch) {
        if plane == WRITTEN {
            if !shadow.crowds.is_empty() {
                shadow.crowds.remove(&cell);
            }
        } else {
            let displaced = shadow.epochs(cell)[plane];
            if !self.is_redundant(displaced, access_epoch) && displaced.thread < FIRST_AGENT {
                shadow.crowds.entry(cell).or_default().add(displaced);
            }
        }
    }

    /// Whether whatever races with `earlier` races with the new access too.
    #[inline]
    fn is_redundant(&self, earlier: Epoch, access_epoch: Epoch) -> bool {
        let is_weaker = earlier.time == 0
            || earlier.is_like(access_epoch)
            || (earlier.scope().is_some() && !earlier.writes());
        is_weaker && self.is_ordered(earlier, access_epoch)
    }

    /// Which of a location's epochs a new one replaces.
    #[inline]
    fn plane_for(&self, access_epoch: Epoch, epochs: [Epoch; 3]) -> usize {
        if access_epoch.writes() && access_epoch.scope().is_none() {
            return WRITTEN;
        }
        let is_ordered = |earlier| self.is_ordered(earlier, access_epoch);
        let is_redundant = |earlier| self.is_redundant(earlier, access_epoch);
        if is_redundant(epochs[FIRST])
            || (!is_redundant(epochs[LATEST])
                && is_ordered(epochs[FIRST])
                && !is_ordered(epochs[LATEST]))
        {
            FIRST
        } else {
            LATEST
        }
    }

    /// Decides what the conflicts at one location mean.
    #[cold]
    fn judge(
        &mut self,
        access: &Access,
        epochs: [Epoch; 3],
        bytes: Range<usize>,
        contents: &[u8],
    ) -> Result<Option<Poison>> {
        let access_epoch = self.epoch(access);
        let epochs = epochs.map(|earlier| {
            if self.is_excused(earlier, access) {
                Epoch::default()
            } else {
                earlier
            }
        });
        let write = epochs[WRITTEN];
        let is_plain_store = access.action == Action::Write && access_epoch.scope().is_none();
        if is_plain_store && self.conflicts(write, access_epoch) {
            let overwrite = self.overwrite.get_or_insert_with(|| Overwrite {
                access: *access,
                bytes: Vec::new(),
            });
            overwrite
                .bytes
                .extend(bytes.map(|offset| (write, offset, contents[offset])));
            return Ok(None);
        }
        for earlier in epochs {
            if !self.conflicts(earlier, access_epoch) {
                continue;
            }
            let load = if access_epoch.writes() {
                earlier
            } else {
                access_epoch
            };
            if load.writes()
                || load.scope().is_some()
                || earlier.thread.max(access_epoch.thread) >= FIRST_AGENT
                || access.action == Action::Free
                || !self.allowance(load.op()).may_go_unused
            {
                return Err(self.race(access, earlier, bytes.start));
            }
            if !access_epoch.writes() {
                let race = self.race(access, earlier, bytes.start);
                return Ok(Some(self.poison_for(access.op, race)));
            }
            self.suspect(load, access, bytes.start);
        }
        Ok(None)
    }

    fn allowance(&mut self, op: OpId) -> Allowance {
        let Some(rule) = &self.allowance_rule else {
            return Allowance::default();
        };
        *self.allowances.entry(op).or_insert_with(|| rule(op))
    }

    /// Whether an earlier access of a kernel is harmless to this one, although it may not happen
    /// before it.
    fn is_excused(&mut self, earlier: Epoch, access: &Access) -> bool {
        self.private_from.is_some()
            && self.conflicts(earlier, self.epoch(access))
            && (self.precedes_exchange(earlier)
                || self.is_same_store(earlier, access, Scope::Warp)
                || self.orders_in_part(&self.current.clock, earlier, access.extent.kind))
    }

    /// Whether two threads of one warp or block make these writes in the same instruction.
    fn is_same_store(&mut self, earlier: Epoch, access: &Access, scope: Scope) -> bool {
        let group = self.thread_table.domain(self.current.thread, scope);
        self.private_from.is_some()
            && earlier.op() == access.op
            && earlier.writes()
            && self.epoch(access).is_like(earlier)
            && group.contains(&earlier.thread)
            && self.allowance(access.op).is_one_instruction
    }

    #[inline]
    pub(crate) fn has_overwrite(&self) -> bool {
        self.overwrite.is_some()
    }

    /// To be called after a write, with the new contents of its allocation.
    #[cold]
    pub fn settle(&mut self, contents: &[u8]) -> Result<()> {
        let Some(Overwrite { access, bytes }) = self.overwrite.take() else {
            return Ok(());
        };
        let changed = bytes
            .iter()
            .find(|&&(_, offset, old)| contents.get(offset) != Some(&old));
        let Some(&(earlier, offset, _)) = changed.or(bytes.first()) else {
            return Ok(());
        };
        // Compilers let every warp that holds a copy of a value write it to shared memory.
        if changed.is_none()
            && access.extent.kind == Kind::Shared
            && self.is_same_store(earlier, &access, Scope::Block)
        {
            return Ok(());
        }
        let benign = || {
            self.race(&access, earlier, offset)
                .with_note(None, "both store the same value")
        };
        if changed.is_some() || self.is_strict {
            let stop = if changed.is_some() {
                self.race(&access, earlier, offset)
            } else {
                benign()
            };
            return Err(self.verdict.insert(stop).clone());
        }
        if !self.warned.contains(&access.op) {
            self.warnings.push(benign());
            self.warned.insert(access.op);
        }
        Ok(())
    }

    fn racer(&self, epoch: Epoch, action: Action) -> Racer {
        let manner = match epoch.scope() {
            _ if epoch.thread >= FIRST_AGENT => Manner::Asynchronous,
            Some(_) => Manner::Atomic,
            None => Manner::Plain,
        };
        Racer {
            thread: self.thread_table.name(epoch.issuer()),
            action,
            manner,
        }
    }

    #[cold]
    fn race(&self, access: &Access, earlier_epoch: Epoch, offset: usize) -> Stop {
        let later = self.racer(self.epoch(access), access.action);
        let earlier_action = if earlier_epoch.writes() {
            Action::Write
        } else {
            Action::Read
        };
        let earlier = self.racer(earlier_epoch, earlier_action);
        let fault = AccessFault {
            action: access.action,
            address: access.pointer.address(),
            size: access.size,
            violation: Violation::Race {
                offset: offset as u64,
                allocation: access.extent.kind.noun(),
                later,
                earlier,
            },
        };
        let note = format!("the earlier {} is here", earlier_action.noun());
        let mut stop = Stop::from(fault)
            .at(access.op)
            .with_note(earlier_epoch.op(), note);
        if earlier.manner == Manner::Asynchronous {
            stop = stop.with_note(None, "nothing has waited for it to complete");
        } else if earlier_epoch.scope().is_some() && access.atomicity != Atomicity::Plain {
            stop = stop.with_note(None, "the scope of one does not include the other thread");
        }
        access.extent.explain(stop)
    }
}
