//! Checking the accesses of all threads of a block at once, for lockstep.

use mliri_ir::OpId;

use super::RaceDetector;
use super::shadow::Epoch;
use super::sync_log::{Event, Updates};
use crate::allocation::Action;
use crate::checks::atomicity::Scope;
use crate::stop::require;
use crate::value::AllocationId;

impl RaceDetector {
    /// Checks and records plain accesses of `N` bytes to an allocation of `size`, one by each of
    /// these threads of the running block. Gives how many it has recorded before one that may race.
    #[inline]
    pub(crate) fn check_together<const N: usize, const WRITES: bool>(
        &mut self,
        (id, size): (AllocationId, u64),
        (threads, offsets): (&[u16], &[u64]),
        op: OpId,
    ) -> usize {
        let action = if WRITES { Action::Write } else { Action::Read };
        let block = self.block;
        let epoch = Epoch::new(self.current.thread, self.current.time, op, action, None);
        let shadow = self.shadow(id);
        if shadow.is_of(id) && shadow.has_atomics() {
            // A plain write would end a release sequence.
            let accesses = Accesses {
                allocation: id,
                size,
                width: N,
                threads,
                offsets,
                epoch,
            };
            let is_admitted =
                !WRITES && self.admits_all(&accesses) && self.record_all(&accesses).is_some();
            return if is_admitted { threads.len() } else { 0 };
        }
        let alignment = offsets
            .iter()
            .fold(0, |all, offset| all | offset)
            .trailing_zeros();
        // A write must not be recorded in part.
        let fits = |&shift: &u32| shift <= alignment && (shift == N.ilog2() || !WRITES);
        let Some(shift) = shadow.fit_to(id, size, N).filter(fits) else {
            return 0;
        };
        for part in 0..N >> shift {
            let mut done = 0;
            loop {
                let mut planes = shadow.planes();
                let is_refused = |(&thread, &offset): (&u16, &u64)| {
                    let cell = (offset >> shift) as usize + part;
                    let epoch = epoch.by(block.first + u32::from(thread));
                    planes
                        .record(cell, epoch, action, |earlier| {
                            earlier.precedes_by_barrier(block, epoch.thread)
                        })
                        .is_none()
                };
                let Some(refused) = threads[done..]
                    .iter()
                    .zip(&offsets[done..])
                    .position(is_refused)
                else {
                    break;
                };
                done += refused;
                if shadow
                    .extend((offsets[done] >> shift) as usize + part, action)
                    .is_none()
                {
                    return done;
                }
            }
        }
        threads.len()
    }

    /// `visit` sees each access as the running thread's, with its location and the epochs there,
    /// until it declines.
    #[inline(always)]
    fn visit_all(
        &mut self,
        accesses: &Accesses<'_>,
        mut visit: impl FnMut(&mut Self, Epoch, usize, [Epoch; 3]) -> Option<()>,
    ) -> Option<()> {
        let leader = self.current.thread;
        let shift = accesses.width.ilog2();
        let outcome =
            accesses
                .threads
                .iter()
                .zip(accesses.offsets)
                .try_for_each(|(&thread, &offset)| {
                    self.current.thread = self.block.first + u32::from(thread);
                    let cell = (offset >> shift) as usize;
                    let access_epoch = accesses.epoch.by(self.current.thread);
                    visit(
                        self,
                        access_epoch,
                        cell,
                        self.shadows[accesses.allocation.index()].epochs(cell),
                    )
                });
        self.current.thread = leader;
        outcome
    }

    /// Whether each is of one whole location, and conflicts with nothing so far.
    fn admits_all(&mut self, accesses: &Accesses<'_>) -> bool {
        let &Accesses {
            allocation,
            size,
            width,
            offsets,
            ..
        } = accesses;
        let is_clear = |races: &mut Self, access_epoch, _, epochs: [Epoch; 3]| {
            require(
                !epochs
                    .into_iter()
                    .any(|earlier| races.conflicts(earlier, access_epoch)),
            )
        };
        offsets
            .iter()
            .fold(0, |all, offset| all | offset)
            .is_multiple_of(width as u64)
            && self.shadow(allocation).fit_to(allocation, size, width) == Some(width.ilog2())
            && self.visit_all(accesses, is_clear).is_some()
    }

    fn record_all(&mut self, accesses: &Accesses<'_>) -> Option<()> {
        self.visit_all(accesses, |races, access_epoch, cell, epochs| {
            let place = races.place_for(access_epoch, epochs);
            races.shadows[accesses.allocation.index()]
                .record(cell, place, access_epoch)
                .ok()
        })
    }

    /// Checks atomic updates of an allocation of `size`, has `perform` make them, and records them.
    /// It declines unless they plainly race with nothing. With a scope of a block or more, they
    /// cannot race with each other.
    pub(crate) fn update_together(
        &mut self,
        updates: Updates,
        size: u64,
        perform: impl FnOnce() -> Option<()>,
    ) -> Option<()> {
        let Updates {
            op,
            allocation,
            width,
            atomic,
            ref threads,
            ref offsets,
            ..
        } = updates;
        let epoch = Epoch::new(
            self.current.thread,
            self.current.time,
            op,
            Action::Write,
            Some(atomic.scope),
        );
        let accesses = Accesses {
            allocation,
            size,
            width,
            threads,
            offsets,
            epoch,
        };
        require(
            atomic.scope >= Scope::Block
                && self.histories.sync_log.has_room()
                && self.admits_all(&accesses),
        )?;
        // The updates must not be made twice, so nothing may fail after them.
        let last = (offsets.iter().max()? >> width.ilog2()) as usize;
        while self.shadow(allocation).extend(last, Action::Read).is_some() {}
        require(self.shadow(allocation).reaches(last))?;
        perform()?;
        self.record_all(&accesses);
        self.enter_in_sync_log(Event::Updates(updates));
        Some(())
    }

    /// The lanes of each warp in the mask meet.
    pub(crate) fn meet_by_warps(&mut self, warps: u32) -> Option<()> {
        self.histories
            .sync_log
            .has_room()
            .then(|| self.enter_in_sync_log(Event::Warps(warps)))
    }

    pub fn pass_block_barrier(&mut self) {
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

/// One of `width` bytes by each of some threads of the running block, to an allocation of `size`.
struct Accesses<'a> {
    allocation: AllocationId,
    size: u64,
    width: usize,
    threads: &'a [u16],
    offsets: &'a [u64],
    epoch: Epoch,
}
