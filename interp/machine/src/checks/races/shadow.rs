//! What the race detector remembers of one allocation.

use std::ops::Range;

use bytemuck::Zeroable;
use mliri_ir::OpId;
use rustc_hash::FxHashMap;

use super::clock::{FIRST_AGENT, Span};
use super::crowd::Crowd;
use crate::allocation::Action;
use crate::checks::Access;
use crate::checks::atomicity::{Atomicity, Scope};
use crate::host::zeroed;
use crate::stop::{Attempt, Declined, Result, decline_unless};
use crate::value::AllocationId;

/// The widest location has 64 bytes.
const MAX_SHIFT: u32 = 6;
const SCOPE: u32 = 0b111;
const WRITES: u32 = 0b1000;
const OP_SHIFT: u32 = 4;
/// How many locations a plane grows by.
const GROWTH: usize = 1 << 10;

/// One access, by the thread and the time at which it was made, as in FastTrack. All zeros is none,
/// and happens before everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Zeroable)]
pub(crate) struct Epoch {
    pub thread: u32,
    /// For an asynchronous operation, which has no times, the thread that issued it.
    pub time: u32,
    /// The op, whether it writes, and its scope if it is atomic.
    what: u32,
}

impl Epoch {
    #[inline(always)]
    pub fn new(thread: u32, time: u32, op: OpId, action: Action, atomicity: Atomicity) -> Self {
        let writes = if action.writes() { WRITES } else { 0 };
        let scope = match atomicity {
            Atomicity::Plain => 0,
            Atomicity::Atomic(scope) => scope as u32,
        };
        Self {
            thread,
            time,
            what: op.0 << OP_SHIFT | writes | scope,
        }
    }

    #[inline(always)]
    pub fn by(self, thread: u32) -> Self {
        Self { thread, ..self }
    }

    /// Whether it happens before what a thread does that has acquired nothing but this barrier of
    /// its block.
    #[inline(always)]
    pub fn precedes_by_barrier(self, block: Span, thread: u32) -> bool {
        block.covers(self.thread, self.time) || self.time == 0 || self.thread == thread
    }

    pub fn op(self) -> OpId {
        OpId(self.what >> OP_SHIFT)
    }

    #[inline]
    pub fn writes(self) -> bool {
        self.what & WRITES != 0
    }

    /// Present if the access is atomic.
    #[inline]
    pub fn scope(self) -> Option<Scope> {
        Scope::ALL
            .get(((self.what & SCOPE) as usize).wrapping_sub(1))
            .copied()
    }

    #[inline]
    pub fn is_like(self, other: Self) -> bool {
        (self.what ^ other.what) & (WRITES | SCOPE) == 0
    }

    /// Whether the two race if they are unordered and made by different CPU threads.
    pub fn may_conflict_with(self, other: Self) -> bool {
        let is_atomic = |epoch: Self| epoch.scope() > Some(Scope::Thread);
        (self.writes() || other.writes()) && !(is_atomic(self) && is_atomic(other))
    }

    pub fn issuer(self) -> u32 {
        if self.thread >= FIRST_AGENT {
            self.time
        } else {
            self.thread
        }
    }
}

/// The planes of a [`Shadow`]: the last plain write, and the first and the latest of the other
/// accesses that are not ordered with each other.
pub(crate) const WRITTEN: usize = 0;
pub(crate) const FIRST: usize = 1;
pub(crate) const LATEST: usize = 2;

/// Three epochs for each location: the last plain write, and two other accesses. They lie in three
/// planes, each of which reaches only as far as it has been used.
#[derive(Clone)]
pub(crate) struct Shadow {
    /// A location has `1 << shift` bytes, and every access so far has covered whole ones.
    shift: u32,
    /// Of the allocation, in bytes.
    size: u64,
    /// How many locations that makes.
    cells: usize,
    planes: [Vec<Epoch>; 3],
    /// By location, the accesses of CPU threads that have been pushed out of the planes.
    pub(super) crowds: FxHashMap<usize, Crowd>,
    /// Once an access has been atomic, [`Planes`] can judge none.
    has_atomics: bool,
}

impl Shadow {
    /// Of an allocation of `size` bytes that has seen no access.
    pub fn new(size: u64) -> Self {
        Self::with_shift(size, MAX_SHIFT)
    }

    fn with_shift(size: u64, shift: u32) -> Self {
        Self {
            shift,
            size,
            cells: size.div_ceil(1 << shift) as usize,
            planes: Default::default(),
            crowds: FxHashMap::default(),
            has_atomics: false,
        }
    }

    pub fn has_atomics(&self) -> bool {
        self.has_atomics
    }

    /// Makes the locations small enough for an access. Gives those accessed.
    #[inline]
    pub fn fit(&mut self, access: &Access) -> Result<Range<usize>> {
        let end = access.offset + access.size;
        let bounds = access.offset | if end == access.extent.size { 0 } else { end };
        self.fit_to_bounds(bounds)?;
        Ok((access.offset >> self.shift) as usize..end.div_ceil(1 << self.shift) as usize)
    }

    /// Makes the locations so small that none spans an offset with only the bits of `bounds`. Gives
    /// the logarithm of their size.
    #[inline]
    pub fn fit_to_bounds(&mut self, bounds: u64) -> Result<u32> {
        self.refine(bounds.trailing_zeros().min(MAX_SHIFT))?;
        Ok(self.shift)
    }

    /// The locations of a plain access that needs no [`Self::fit`], in an allocation that has seen
    /// only plain ones.
    #[inline(always)]
    pub fn plain_cells(&self, bytes: Range<usize>) -> Attempt<Range<usize>> {
        let is_of_whole_cells = (bytes.start | bytes.end) & ((1 << self.shift) - 1) == 0;
        decline_unless(is_of_whole_cells && !self.has_atomics)?;
        Ok(bytes.start >> self.shift..bytes.end >> self.shift)
    }

    /// Whether the bytes are exactly one location, in an allocation that has seen only plain
    /// accesses.
    #[inline(always)]
    pub fn is_one_plain_cell(&self, offset: usize, size: usize) -> bool {
        size.is_power_of_two()
            && self.shift == size.ilog2()
            && offset.is_multiple_of(size)
            && !self.has_atomics
    }

    #[inline(always)]
    pub fn planes(&mut self) -> Planes<'_> {
        let [written, first, latest] = &mut self.planes;
        Planes {
            written,
            first,
            latest,
        }
    }

    /// Makes the locations at most `width` bytes wide. Gives the logarithm of their size.
    pub fn fit_to(&mut self, width: usize) -> Result<u32> {
        self.refine(width.ilog2())?;
        Ok(self.shift)
    }

    /// Extends the plane that [`Planes::record`] may find too short. It declines if there is none.
    #[cold]
    pub fn extend(&mut self, cell: usize, action: Action) -> Attempt {
        let mut planes = if action.writes() {
            WRITTEN..=WRITTEN
        } else {
            FIRST..=LATEST
        };
        let plane = planes
            .find(|&plane| self.planes[plane].len() <= cell)
            .ok_or(Declined)?;
        Ok(self.provide(plane, cell)?)
    }

    /// Whether any access but a plain write can be recorded up to this location without failing.
    pub fn reaches(&self, cell: usize) -> bool {
        self.planes[FIRST..].iter().all(|plane| cell < plane.len())
    }

    #[inline]
    fn refine(&mut self, shift: u32) -> Result<()> {
        if self.shift <= shift {
            Ok(())
        } else {
            self.rebuild(shift)
        }
    }

    /// Splits each location into smaller ones with the same epochs.
    #[cold]
    fn rebuild(&mut self, shift: u32) -> Result<()> {
        let mut new = Self::with_shift(self.size, shift);
        new.has_atomics = self.has_atomics;
        for (coarse, fine) in self.planes.iter().zip(&mut new.planes) {
            if coarse.is_empty() {
                continue;
            }
            *fine = zeroed(new.cells)?;
            let parts = coarse
                .iter()
                .zip(fine.chunks_mut(1 << (self.shift - shift)));
            parts
                .filter(|(epoch, _)| epoch.time != 0)
                .for_each(|(&epoch, parts)| parts.fill(epoch));
        }
        let parts = 1 << (self.shift - shift);
        for (cell, crowd) in &self.crowds {
            let fine_cells = cell * parts..(cell + 1) * parts;
            new.crowds
                .extend(fine_cells.map(|fine_cell| (fine_cell, crowd.clone())));
        }
        *self = new;
        Ok(())
    }

    pub fn all_epochs(&self) -> impl Iterator<Item = Epoch> {
        let epochs = self.planes.iter().flatten().copied();
        epochs.filter(|epoch| epoch.time != 0)
    }

    pub fn bytes_of(&self, cell: usize) -> Range<usize> {
        cell << self.shift..(cell + 1) << self.shift
    }

    #[inline(always)]
    fn epoch(&self, cell: usize, plane: usize) -> Epoch {
        self.planes[plane].get(cell).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub(crate) fn epochs(&self, cell: usize) -> [Epoch; 3] {
        [
            self.epoch(cell, WRITTEN),
            self.epoch(cell, FIRST),
            self.epoch(cell, LATEST),
        ]
    }

    /// An epoch is read before it is written, and that costs the host two faults on a page that it
    /// has yet to map. So a plane that is used from its start on is cleared ahead, and only any
    /// other is left to the host.
    #[cold]
    fn provide(&mut self, plane: usize, cell: usize) -> Result<()> {
        let epochs = &mut self.planes[plane];
        let cells = self.cells;
        if cell < epochs.len() + GROWTH && epochs.try_reserve_exact(cells - epochs.len()).is_ok() {
            epochs.resize((cell + GROWTH).clamp(epochs.len(), cells), Epoch::default());
        } else {
            let used = std::mem::replace(epochs, zeroed(cells)?);
            epochs[..used.len()].copy_from_slice(&used);
        }
        Ok(())
    }

    #[inline]
    pub fn record(&mut self, cells: Range<usize>, plane: usize, epoch: Epoch) -> Result<()> {
        while cells.end > self.planes[plane].len() {
            self.provide(plane, cells.start.max(self.planes[plane].len()))?;
        }
        self.planes[plane][cells].fill(epoch);
        self.has_atomics |= epoch.what & SCOPE != 0;
        Ok(())
    }

    /// The first of these locations, and those after it that have the same epochs.
    #[inline]
    pub fn run_of_like_cells(&self, cells: Range<usize>) -> Range<usize> {
        let mut end = cells.end;
        for (plane, epoch) in self.planes.iter().zip(self.epochs(cells.start)) {
            let stored = plane
                .get(cells.start..end.min(plane.len()))
                .unwrap_or_default();
            let alike = stored.iter().take_while(|&&other| other == epoch).count();
            // Past its end a plane holds no access.
            if alike < stored.len() || epoch != Epoch::default() {
                end = cells.start + alike;
            }
        }
        cells.start..end
    }
}

/// Of an allocation that has seen only plain accesses.
pub(crate) struct Planes<'s> {
    written: &'s mut [Epoch],
    first: &'s mut [Epoch],
    latest: &'s mut [Epoch],
}

impl Planes<'_> {
    /// Records a plain access, unless it conflicts with one or needs a longer plane.
    #[inline(always)]
    pub fn record(
        &mut self,
        cell: usize,
        epoch: Epoch,
        action: Action,
        is_ordered: impl Fn(&Epoch) -> bool,
    ) -> Attempt {
        let admits = |plane: &[Epoch]| cell >= plane.len() || is_ordered(&plane[cell]);
        decline_unless(admits(self.written))?;
        let place = if action.writes() {
            decline_unless(admits(self.first) && admits(self.latest))?;
            self.written.get_mut(cell).ok_or(Declined)?
        } else {
            let first = self.first.get_mut(cell).ok_or(Declined)?;
            if is_ordered(first) {
                first
            } else {
                self.latest.get_mut(cell).ok_or(Declined)?
            }
        };
        *place = epoch;
        Ok(())
    }
}

/// The locations of an allocation that a copy of the machine has accessed, all plainly.
pub(crate) struct Excerpt {
    pub allocation: AllocationId,
    size: u64,
    shift: u32,
    cells: Vec<(usize, [Epoch; 3])>,
}

impl Excerpt {
    fn bytes_of(&self, cell: usize) -> Range<usize> {
        cell << self.shift..((cell + 1) << self.shift).min(self.size as usize)
    }

    pub fn written(&self) -> impl Iterator<Item = Range<usize>> {
        let runs = self.cells.chunk_by(|(cell, epochs), (next, others)| {
            cell + 1 == *next && epochs[WRITTEN].writes() == others[WRITTEN].writes()
        });
        runs.filter(|run| run[0].1[WRITTEN].writes())
            .map(|run| self.bytes_of(run[0].0).start..self.bytes_of(run[run.len() - 1].0).end)
    }
}

impl Shadow {
    pub fn excerpt(&self, allocation: AllocationId) -> Excerpt {
        let is_used = |plane: usize, cell: usize| {
            self.planes[plane]
                .get(cell)
                .is_some_and(|epoch| epoch.time != 0)
        };
        let mut cells = Vec::new();
        for cell in (0..self.cells).filter(|&cell| is_used(WRITTEN, cell) || is_used(FIRST, cell)) {
            cells.push((cell, self.epochs(cell)));
        }
        Excerpt {
            allocation,
            size: self.size,
            shift: self.shift,
            cells,
        }
    }

    fn cells_of(&self, bytes: Range<usize>) -> Range<usize> {
        bytes.start >> self.shift..bytes.end.div_ceil(1 << self.shift)
    }

    /// Whether accesses that are ordered with none so far would race with none.
    pub fn admits(&mut self, excerpt: &Excerpt) -> bool {
        self.refine(excerpt.shift).is_ok()
            && (0..3).all(|plane| self.provide(plane, self.cells).is_ok())
            && excerpt.cells.iter().all(|(cell, [write, ..])| {
                let is_free = |fine_cell| {
                    self.epoch(fine_cell, WRITTEN).time == 0
                        && (!write.writes() || self.epoch(fine_cell, FIRST).time == 0)
                };
                self.cells_of(excerpt.bytes_of(*cell)).all(is_free)
            })
    }

    /// Records accesses that [`Self::admits`]. The numbers of their agents go up by `agents`.
    pub fn absorb(&mut self, excerpt: &Excerpt, agents: u32) {
        let renumber = |epoch: Epoch| Epoch {
            thread: epoch.thread
                + if epoch.thread >= FIRST_AGENT {
                    agents
                } else {
                    0
                },
            ..epoch
        };
        for &(cell, epochs) in &excerpt.cells {
            for fine_cell in self.cells_of(excerpt.bytes_of(cell)) {
                let was_read = self.epoch(fine_cell, FIRST).time != 0;
                for (plane, epoch) in epochs
                    .into_iter()
                    .enumerate()
                    .filter(|(_, epoch)| epoch.time != 0)
                {
                    self.planes[if was_read { LATEST } else { plane }][fine_cell] = renumber(epoch);
                }
            }
        }
    }
}
