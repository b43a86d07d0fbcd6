//! Checking the accesses of all threads of a block at once, for lockstep.

use super::RaceDetector;
use super::clock::Span;
use super::shadow::{Epoch, Planes, Shadow};
use super::sync_log::{Event, Updates};
use crate::allocation::{Action, Kind};
use crate::checks::Column;
use crate::checks::atomicity::{Atomic, Scope};
use crate::stop::{Attempt, Declined, decline_unless};

impl RaceDetector {
    /// Of the column's accesses, but for their thread.
    #[inline(always)]
    fn epoch_of_column(&self, column: &Column<'_>) -> Epoch {
        let Column {
            op,
            action,
            atomicity,
            ..
        } = *column;
        Epoch::new(
            self.current.thread,
            self.current.time,
            op,
            action,
            atomicity,
        )
    }

    /// Records plain accesses. Gives how many it has recorded before one that may race.
    #[inline(always)]
    pub(super) fn record_column(&mut self, column: &Column<'_>, shadow: &mut Shadow) -> usize {
        let Column {
            action,
            size,
            threads,
            offsets,
            ..
        } = *column;
        if shadow.has_atomics() {
            // A plain write would end a release sequence.
            let is_admitted = !action.writes()
                && self.require_no_conflict(column, shadow).is_ok()
                && self.record_all(column, shadow).is_ok();
            return if is_admitted { threads.len() } else { 0 };
        }
        let Ok(shift) = shadow.fit_to(size) else {
            return 0;
        };
        // A write must not be recorded in part.
        if shift > column.alignment_shift() || (action.writes() && shift != size.ilog2()) {
            return 0;
        }
        let record = if action.writes() {
            record_writes
        } else {
            record_reads
        };
        for part in 0..size >> shift {
            let sweep = Sweep {
                epoch: self.epoch_of_column(column),
                block: self.block,
                shift,
                part,
            };
            let mut done = 0;
            loop {
                done += record(sweep, shadow.planes(), &threads[done..], &offsets[done..]);
                if done == threads.len() {
                    break;
                }
                if shadow.extend(sweep.cell_at(offsets[done]), action).is_err() {
                    return done;
                }
            }
        }
        threads.len()
    }

    /// `visit` sees each access as the running thread's, with its epoch and its location, until it
    /// declines.
    #[inline(always)]
    fn visit_all(
        &mut self,
        column: &Column<'_>,
        mut visit: impl FnMut(&Self, Epoch, usize) -> Attempt,
    ) -> Attempt {
        let leader = self.current.thread;
        let epoch = self.epoch_of_column(column);
        let shift = column.size.ilog2();
        let mut accesses = column.threads.iter().zip(column.offsets);
        let outcome = accesses.try_for_each(|(&thread, &offset)| {
            self.current.thread = self.block.first + u32::from(thread);
            visit(
                self,
                epoch.by(self.current.thread),
                (offset >> shift) as usize,
            )
        });
        self.current.thread = leader;
        outcome
    }

    /// Declines unless each access is of one whole location, and conflicts with nothing so far.
    fn require_no_conflict(&mut self, column: &Column<'_>, shadow: &mut Shadow) -> Attempt {
        let shift = column.size.ilog2();
        decline_unless(column.alignment_shift() >= shift)?;
        decline_unless(shadow.fit_to(column.size)? == shift)?;
        self.visit_all(column, |races, access_epoch, cell| {
            let conflicts = |earlier| races.conflicts(earlier, access_epoch);
            decline_unless(!shadow.epochs(cell).into_iter().any(conflicts))
        })
    }

    fn record_all(&mut self, column: &Column<'_>, shadow: &mut Shadow) -> Attempt {
        self.visit_all(column, |races, access_epoch, cell| {
            let plane = races.plane_for(access_epoch, shadow.epochs(cell));
            Ok(shadow.record(cell..cell + 1, plane, access_epoch)?)
        })
    }

    /// Checks a column of atomic updates, has `perform` make them, and records them. It declines
    /// unless they plainly race with nothing. With a scope of a block or more, they cannot race
    /// with each other.
    pub(crate) fn update_together(
        &mut self,
        column: &Column<'_>,
        atomic: Atomic,
        shadow: &mut Option<Box<Shadow>>,
        perform: impl FnOnce() -> Attempt,
    ) -> Attempt {
        decline_unless(!self.exempts(column.is_constant, &column.extent))?;
        decline_unless(atomic.scope >= Scope::Block && self.histories.sync_log.has_room())?;
        let shadow = self.shadow_in(shadow, column.allocation, column.extent.size);
        self.require_no_conflict(column, shadow)?;
        // The updates must not be made twice, so nothing may fail after them.
        let last_offset = column.offsets.iter().max().ok_or(Declined)?;
        let last = (last_offset >> column.size.ilog2()) as usize;
        while shadow.extend(last, Action::Read).is_ok() {}
        decline_unless(shadow.reaches(last))?;
        perform()?;
        let recorded = self.record_all(column, shadow);
        debug_assert!(recorded.is_ok(), "the planes reach every location");
        self.enter_in_sync_log(Event::Updates(Updates {
            op: column.op,
            atomic,
            allocation: column.allocation,
            is_shared: column.extent.kind == Kind::Shared,
            width: column.size,
            threads: column.threads.into(),
            offsets: column.offsets.into(),
        }));
        Ok(())
    }

    /// The lanes of each warp in the mask exchange values.
    pub(crate) fn meet_by_warps(&mut self, warps: u32) -> Attempt {
        decline_unless(self.histories.sync_log.has_room())?;
        self.enter_in_sync_log(Event::Warps(warps));
        Ok(())
    }

    pub(crate) fn pass_block_barrier(&mut self) {
        self.block.time = self.current.time;
        self.enter_in_sync_log(Event::Barrier);
    }

    /// Threads that take no part move on in time too, which changes no order.
    fn enter_in_sync_log(&mut self, event: Event) {
        self.histories
            .sync_log
            .enter(event, self.block, self.current.time);
        self.current.time = self.current.time.saturating_add(1);
    }
}

/// One pass over a column of plain accesses, which records one location of each.
#[derive(Clone, Copy)]
struct Sweep {
    /// Of the accesses, but for their thread.
    epoch: Epoch,
    /// The block's threads, and their last barrier.
    block: Span,
    /// A location has `1 << shift` bytes.
    shift: u32,
    /// Which of an access's locations this pass is about.
    part: usize,
}

impl Sweep {
    #[inline(always)]
    fn cell_at(self, offset: u64) -> usize {
        (offset >> self.shift) as usize + self.part
    }

    /// Gives how many accesses it has recorded before one that declines.
    #[inline(always)]
    fn record(
        self,
        action: Action,
        mut planes: Planes<'_>,
        threads: &[u16],
        offsets: &[u64],
    ) -> usize {
        let offsets = &offsets[..threads.len()];
        for row in 0..threads.len() {
            let thread = self.block.first + u32::from(threads[row]);
            let is_ordered = move |earlier: &Epoch| earlier.precedes_by_barrier(self.block, thread);
            let cell = self.cell_at(offsets[row]);
            if planes
                .record(cell, self.epoch.by(thread), action, is_ordered)
                .is_err()
            {
                return row;
            }
        }
        threads.len()
    }
}

/// A kernel spends much of its time in this loop, so it is compiled apart for reads and for writes,
/// with everything that it needs passed by value.
#[inline(never)]
fn record_reads(sweep: Sweep, planes: Planes<'_>, threads: &[u16], offsets: &[u64]) -> usize {
    sweep.record(Action::Read, planes, threads, offsets)
}

/// As [`record_reads`].
#[inline(never)]
fn record_writes(sweep: Sweep, planes: Planes<'_>, threads: &[u16], offsets: &[u64]) -> usize {
    sweep.record(Action::Write, planes, threads, offsets)
}
