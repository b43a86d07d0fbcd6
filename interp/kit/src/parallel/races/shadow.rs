//! The latest accesses to each location of an allocation.

use std::ops::Range;

use mliri_ir::OpId;
use mliri_machine::host::zeroed;
use mliri_machine::memory::{Access, Action};
use mliri_machine::stop::Result;
use mliri_machine::value::AllocationId;

/// The widest location has 8 bytes.
const MAX_SHIFT: u32 = 3;

/// One access, as the detector remembers it.
#[derive(Clone, Copy)]
pub(super) struct Epoch {
    /// The time of its iteration. It is 0 if there has been no access.
    pub time: u32,
    pub op: OpId,
}

/// The time and op of a write, and then those of a read. They are plain numbers so that the host's
/// zeroed pages, which cost nothing until they are touched, are a valid shadow.
type Cell = [[u32; 2]; 2];

const UNTOUCHED: Cell = [[0; 2]; 2];

/// Which of a location's two cells an access belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Plain,
    Atomic,
}

/// One write and one read of each class, for each location of an allocation.
#[derive(Clone, Default)]
pub(super) struct Shadow {
    allocation: Option<AllocationId>,
    /// A location has `1 << shift` bytes, and every access so far has covered whole ones.
    shift: u32,
    /// By class. Those for atomic accesses are absent until there is one.
    cells: [Vec<Cell>; 2],
}

impl Shadow {
    pub fn is_of(&self, allocation: AllocationId) -> bool {
        self.allocation == Some(allocation)
    }

    /// Makes this the shadow of the accessed allocation, with locations small enough for the
    /// access.
    #[inline]
    pub fn fit(&mut self, access: &Access) -> Result<()> {
        let shift = (access.offset | access.size)
            .trailing_zeros()
            .min(MAX_SHIFT);
        if self.is_of(access.allocation) && self.shift <= shift {
            return Ok(());
        }
        self.rebuild(access, shift)
    }

    /// Gives the shadow locations of `1 << shift` bytes, and keeps what it knows of this
    /// allocation.
    #[cold]
    fn rebuild(&mut self, access: &Access, shift: u32) -> Result<()> {
        let old = std::mem::take(self);
        self.allocation = Some(access.allocation);
        self.shift = shift;
        let count = access.extent.size.div_ceil(1 << shift) as usize;
        self.cells[Class::Plain as usize] = zeroed(count)?;
        if !old.is_of(access.allocation) {
            return Ok(());
        }
        if old.has_atomics() {
            self.add_atomic_cells()?;
        }
        for (old_cells, cells) in old.cells.iter().zip(&mut self.cells) {
            let parts_of_each = cells.chunks_mut(1 << (old.shift - shift));
            for (&cell, parts) in old_cells.iter().zip(parts_of_each) {
                if cell != UNTOUCHED {
                    parts.fill(cell);
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub fn has_atomics(&self) -> bool {
        !self.cells[Class::Atomic as usize].is_empty()
    }

    pub fn add_atomic_cells(&mut self) -> Result<()> {
        self.cells[Class::Atomic as usize] = zeroed(self.cells[Class::Plain as usize].len())?;
        Ok(())
    }

    /// The locations that an access covers, once the shadow has been fitted to it.
    #[inline]
    pub fn locations(&self, access: &Access) -> Range<usize> {
        let first = access.offset >> self.shift;
        let end = (access.offset + access.size) >> self.shift;
        first as usize..end as usize
    }

    /// The offsets of a location's bytes.
    pub fn bytes(&self, location: usize) -> Range<usize> {
        location << self.shift..(location + 1) << self.shift
    }

    /// The read that a location remembers, or for any other action the write.
    #[inline]
    pub fn epoch(&self, location: usize, class: Class, action: Action) -> Epoch {
        let [time, op] = self.cells[class as usize][location][usize::from(action == Action::Read)];
        Epoch { time, op: OpId(op) }
    }

    #[inline]
    pub fn set_epoch(&mut self, location: usize, class: Class, action: Action, epoch: Epoch) {
        self.cells[class as usize][location][usize::from(action == Action::Read)] =
            [epoch.time, epoch.op.0];
    }
}
