//! The slots as the tracer sees them: the running frame, under a log of the traced writes.
//!
//! The log lets a trace go back, and tells which slots a loop reads before it writes them.

use mliri_semantics::Word;

use super::Scalar;
use crate::instruction::Slot;

/// A point in a trace: the length of the log then. The frame's own values were written at 0.
pub(super) type Time = usize;

#[derive(Clone, Copy)]
struct Cell {
    scalar: Scalar,
    /// The length of the log just after the write.
    written_at: Time,
}

const UNWRITTEN: Cell = Cell {
    scalar: Scalar::DEAD,
    written_at: 0,
};

/// A read of what a slot held before the innermost loop began its iteration.
#[derive(Clone, Copy)]
struct EarlyRead {
    slot: usize,
    cell: Cell,
}

/// The storage of a [`Frame`]. It is kept between traces, so that a short trace costs little in a
/// large frame.
#[derive(Default)]
pub struct Slots {
    cells: Vec<Cell>,
    /// For each write, the slot and what it held before.
    log: Vec<(usize, Cell)>,
    early_reads: Vec<EarlyRead>,
}

pub(super) struct Frame<'a> {
    slots: &'a mut Slots,
    words: &'a [Word],
    /// The constants that are not in `words`, in the order of their slots.
    immediates: &'a [(Slot, Word)],
    /// The slots from `words.len()` up to here hold what the loops of hooks carry.
    pub end: usize,
    /// When the innermost loop began its iteration.
    pub iteration_start: Time,
}

impl<'a> Frame<'a> {
    pub fn new(slots: &'a mut Slots, words: &'a [Word], immediates: &'a [(Slot, Word)]) -> Self {
        let mut frame = Self {
            slots,
            words,
            immediates,
            end: 0,
            iteration_start: 0,
        };
        frame.go_back_to(0);
        frame.slots.early_reads.clear();
        frame.add_slots(words.len());
        frame
    }

    /// Gives the first of some more slots, which must be written before they are read.
    pub fn add_slots(&mut self, count: usize) -> usize {
        self.end += count;
        if self.slots.cells.len() < self.end {
            self.slots.cells.resize(self.end, UNWRITTEN);
        }
        self.end - count
    }

    pub fn now(&self) -> Time {
        self.slots.log.len()
    }

    /// What a slot holds, for a look that is no read by the program.
    pub fn peek(&self, slot: usize) -> Scalar {
        let cell = self.slots.cells[slot];
        if cell.written_at > 0 {
            return cell.scalar;
        }
        let word = self.immediate(slot).or(self.words.get(slot).copied());
        word.map_or(Scalar::DEAD, Scalar::from)
    }

    fn immediate(&self, slot: usize) -> Option<Word> {
        let position = self
            .immediates
            .binary_search_by_key(&slot, |&(slot, _)| slot.into());
        Some(self.immediates[position.ok()?].1)
    }

    #[inline]
    pub fn read(&mut self, slot: impl Into<usize>) -> Scalar {
        let slot = slot.into();
        let cell = self.slots.cells[slot];
        if cell.written_at > self.iteration_start {
            return cell.scalar;
        }
        let scalar = self.peek(slot);
        let cell = Cell { scalar, ..cell };
        self.slots.early_reads.push(EarlyRead { slot, cell });
        scalar
    }

    #[inline]
    pub fn write(&mut self, slot: impl Into<usize>, scalar: Scalar) {
        let slot = slot.into();
        let written_at = self.now() + 1;
        let old = std::mem::replace(&mut self.slots.cells[slot], Cell { scalar, written_at });
        self.slots.log.push((slot, old));
    }

    /// Undoes the writes since then.
    pub fn go_back_to(&mut self, time: Time) {
        for (slot, old) in self.slots.log.drain(time..).rev() {
            self.slots.cells[slot] = old;
        }
    }

    /// A mark for [`Self::changed_inputs`].
    pub fn reads_so_far(&self) -> usize {
        self.slots.early_reads.len()
    }

    /// The slots that the running iteration read before it wrote them, and that hold something
    /// else now, each with what it held at first.
    pub fn changed_inputs(&self, reads_before: usize) -> Vec<(usize, Scalar)> {
        let is_changed = |read: &&EarlyRead| {
            let now = self.slots.cells[read.slot];
            read.cell.written_at <= self.iteration_start
                && now.written_at > self.iteration_start
                && now.scalar != read.cell.scalar
        };
        let reads = self.slots.early_reads[reads_before..].iter();
        let mut inputs: Vec<_> = reads
            .filter(is_changed)
            .map(|read| (read.slot, read.cell.scalar))
            .collect();
        inputs.sort_unstable_by_key(|&(slot, _)| slot);
        inputs.dedup_by_key(|&mut (slot, _)| slot);
        inputs
    }

    /// Each slot that has been written since then, once, with what it holds.
    pub fn written_since(&self, time: Time) -> impl Iterator<Item = (usize, Scalar)> {
        let writes = self.slots.log[time..].iter();
        writes
            .filter(move |(_, old)| old.written_at <= time)
            .map(|&(slot, _)| (slot, self.slots.cells[slot].scalar))
    }

    /// Each slot whose word in the program's frame has been read, with that word.
    pub fn read_from_frame(&self) -> Vec<(usize, Word)> {
        let reads = self.slots.early_reads.iter();
        let unwritten = reads.filter(|read| read.cell.written_at == 0);
        let mut slots: Vec<_> = unwritten.map(|read| read.slot).collect();
        slots.sort_unstable();
        slots.dedup();
        slots.retain(|&slot| slot < self.words.len() && self.immediate(slot).is_none());
        slots
            .into_iter()
            .map(|slot| (slot, self.words[slot]))
            .collect()
    }

    /// Each slot of the program's frame that has been written, with what it holds.
    pub fn written(&self) -> impl Iterator<Item = (usize, Scalar)> {
        self.written_since(0)
            .filter(|&(slot, _)| slot < self.words.len())
    }
}
