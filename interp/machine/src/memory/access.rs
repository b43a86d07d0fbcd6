//! The checks on every access, and accesses to plain bytes.

use std::ops::Range;

use mliri_semantics::{Cause, Number, Poison};

use super::{Allocation, Memory};
use crate::allocation::{Action, ShadowState, State};
use crate::checks::{Access, Accessor, Check};
use crate::meter;
use crate::stop::{AccessFault, Fault, Result, Stop, Violation};
use crate::value::{Pointer, Tag};

/// Addresses below this are taken for a field of a null pointer.
const NULL_PAGE: u64 = 0x1000;

/// A copy or fill of this many bytes counts as one element for the [`meter`].
const BYTES_PER_ELEMENT: u64 = 8;
/// A smaller copy or fill costs no more than any other step.
const LEAST_METERED_BYTES: u64 = 256;

/// Bytes that passed the checks.
pub(super) struct Place {
    pub index: usize,
    pub range: Range<usize>,
    /// What a read gives instead of the bytes, outside a stack object's lifetime or in a race.
    pub dead: Option<Poison>,
}

impl Memory {
    /// Checks an access and shows it to the checks that want it. `align` is a power of two.
    #[inline]
    pub(super) fn locate(
        &mut self,
        pointer: Pointer,
        size: u64,
        align: u64,
        action: Action,
    ) -> Result<Place> {
        let (pointer, mut place) = self.find(pointer, size, align, action)?;
        let entry = &mut self.table[place.index];
        // `key_bits` is zero exactly while a check sees all memory.
        let is_watched = entry.shadows.is_watched() || entry.shadows.are_writes_watched();
        if self.key_bits != 0 && !is_watched && pointer.tag() == Tag::NONE {
            return Ok(place);
        }
        let access = Access {
            accessor: Accessor {
                thread: self.checks.races.current.thread,
                agent: self.agent,
            },
            op: self.op,
            action,
            atomicity: self.atomicity,
            pointer,
            allocation: entry.id,
            extent: entry.extent,
            is_constant: entry.constant,
            offset: place.range.start as u64,
            size,
        };
        let poison = self
            .checks
            .check(&access, &mut entry.shadows, &entry.bytes)?;
        place.dead = place.dead.or(poison);
        Ok(place)
    }

    /// Checks a write, and has `write` change the bytes.
    #[inline]
    pub(super) fn modify(
        &mut self,
        pointer: Pointer,
        (size, align): (u64, u64),
        write: impl FnOnce(&mut Allocation, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let place = self.locate(pointer, size, align, Action::Write)?;
        write(&mut self.table[place.index], place.range.clone())?;
        self.settle(place.index, place.range)
    }

    /// Whether a write races, or breaks an invariant, can depend on what it has written.
    #[inline]
    fn settle(&mut self, index: usize, written: Range<usize>) -> Result<()> {
        if self.checks.races.has_racing_loads() {
            let entry = &self.table[index];
            let poison = entry.first_poison(written);
            self.checks.races.check_stored(poison, &entry.extent)?;
        }
        if self.checks.invariants.has_write_to_judge() {
            self.checks
                .invariants
                .settle(&mut self.table[index].bytes)?;
        }
        if self.checks.races.has_overwrite() {
            self.checks.races.settle(&self.table[index].bytes)
        } else {
            Ok(())
        }
    }

    #[inline]
    fn find(
        &mut self,
        pointer: Pointer,
        size: u64,
        align: u64,
        action: Action,
    ) -> Result<(Pointer, Place)> {
        let pointer = self.resolve(pointer.defined("the address")?);
        let Some(entry) = pointer.allocation().and_then(|id| self.entry(id)) else {
            return Err(self.dangling(pointer, size, action));
        };
        let offset = pointer.address().wrapping_sub(entry.extent.base);
        let in_bounds = offset
            .checked_add(size)
            .is_some_and(|end| end <= entry.extent.size);
        let permitted = action == Action::Read || !entry.constant;
        let usable = in_bounds && permitted && pointer.address() & (align - 1) == 0;
        let dead = match entry.state {
            State::Live if usable => None,
            State::Dormant(since) if usable && action == Action::Read => Some(Poison {
                cause: Cause::DeadStackObject,
                op: since.0,
            }),
            _ => return Err(refusal(entry, pointer, size, align, action)),
        };
        Ok((
            pointer,
            Place {
                index: entry.id.index(),
                range: offset as usize..(offset + size) as usize,
                dead,
            },
        ))
    }

    #[cold]
    fn dangling(&self, pointer: Pointer, size: u64, action: Action) -> Stop {
        let address = pointer.address();
        let stop = |violation| {
            Stop::from(AccessFault {
                action,
                address,
                size,
                violation,
            })
        };
        match self.freed(pointer) {
            Some(freed) if pointer.allocation().is_some() || pointer.is_guessed() => {
                freed.explain(stop(Violation::Freed))
            }
            _ if pointer.allocation().is_some() => stop(Violation::Freed),
            _ if address < NULL_PAGE || !pointer.is_guessed() => stop(Violation::Null),
            _ => stop(Violation::Unallocated),
        }
    }

    /// Whether an access would pass the checks of bounds, lifetime and alignment. No watcher sees
    /// it.
    pub fn probe(&mut self, pointer: Pointer, size: u64, align: u64, action: Action) -> Result<()> {
        self.find(pointer, size, align, action).map(|_| ())
    }

    /// Bytes that must all be defined, since the caller acts on them; it calls them `what`.
    pub fn read_bytes(&mut self, pointer: Pointer, size: u64, what: &str) -> Result<&[u8]> {
        if size == 0 {
            return Ok(&[]);
        }
        let place = self.locate(pointer, size, 1, Action::Read)?;
        let entry = &self.table[place.index];
        if place.dead.is_some() || !entry.is_defined(&place.range) {
            let poison = place.dead.or_else(|| entry.first_poison(place.range));
            return Err(entry.extent.explain(Stop::not_defined(what, poison)));
        }
        Ok(&entry.bytes[place.range])
    }

    /// The bytes before the first for which `is_end` holds, and at most `limit`. Whether that byte
    /// was found is the second result. The bytes looked at are read, as by [`Self::read_bytes`].
    pub fn read_until(
        &mut self,
        pointer: Pointer,
        limit: u64,
        what: &str,
        is_end: impl Fn(u8) -> bool,
    ) -> Result<(&[u8], bool)> {
        if limit == 0 {
            return Ok((&[], false));
        }
        let (_, place) = self.find(pointer, 1, 1, Action::Read)?;
        let rest = &self.table[place.index].bytes[place.range.start..];
        let found = rest
            .iter()
            .take(limit as usize)
            .position(|&byte| is_end(byte));
        // With no end inside the allocation, the read goes one byte past it and is reported.
        let size = found.map_or(limit.min(rest.len() as u64 + 1), |at| at as u64 + 1);
        let bytes = self.read_bytes(pointer, size, what)?;
        Ok((&bytes[..found.unwrap_or(bytes.len())], found.is_some()))
    }

    /// The rest of the allocation, unchecked and unseen by watchers. The caller then reads what it
    /// has acted on.
    pub fn peek(&mut self, pointer: Pointer) -> Result<&[u8]> {
        let (_, place) = self.find(pointer, 1, 1, Action::Read)?;
        Ok(&self.table[place.index].bytes[place.range.start..])
    }

    /// Reads two ranges in step, for at most `limit` bytes, and gives the first two bytes for which
    /// `is_end` holds.
    pub fn read_pair_until(
        &mut self,
        pointers: [Pointer; 2],
        limit: u64,
        what: &str,
        is_end: impl Fn(u8, u8) -> bool,
    ) -> Result<Option<[u8; 2]>> {
        if limit == 0 {
            return Ok(None);
        }
        let places = [
            self.find(pointers[0], 1, 1, Action::Read)?,
            self.find(pointers[1], 1, 1, Action::Read)?,
        ];
        let [a, b] = places.map(|(_, place)| &self.table[place.index].bytes[place.range.start..]);
        let found = a
            .iter()
            .zip(b)
            .take(limit as usize)
            .position(|(&a, &b)| is_end(a, b));
        let size = found.map_or(limit.min(a.len().min(b.len()) as u64 + 1), |at| {
            at as u64 + 1
        });
        let last = found.map(|at| [a[at], b[at]]);
        for pointer in pointers {
            self.read_bytes(pointer, size, what)?;
        }
        Ok(last)
    }

    /// A C string, without its terminator.
    pub fn read_c_string(&mut self, pointer: Pointer) -> Result<&[u8]> {
        Ok(self
            .read_until(pointer, u64::MAX, "a character of the string", |byte| {
                byte == 0
            })?
            .0)
    }

    pub fn write_bytes(&mut self, pointer: Pointer, bytes: &[u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.modify(pointer, (bytes.len() as u64, 1), |entry, range| {
            entry.overwrite(range).copy_from_slice(bytes);
            Ok(())
        })
    }

    /// Sets every byte to an 8-bit number, which may be poison or undef. No bytes need no valid
    /// pointer.
    pub fn fill(&mut self, pointer: Pointer, size: u64, byte: &Number) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        self.count_bytes([pointer], size)?;
        let word = byte.word().unwrap_or_default();
        self.modify(pointer, (size, 1), |entry, range| {
            if let Some(poison) = word.as_poison() {
                return entry.spoil(range, Some(poison));
            }
            entry.overwrite(range.clone()).fill(word.bits as u8);
            if !word.is_defined() {
                entry.defined_mut()?[range].fill(!word.meta as u8);
            } else if range.len() == entry.bytes.len() {
                entry.defined.clear();
            }
            Ok(())
        })
    }

    /// Copies bytes with their undef bits, poison and provenance. The two ranges may overlap.
    pub fn copy(&mut self, target: Pointer, source: Pointer, size: u64) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        self.count_bytes([source, target], size)?;
        let from = self.locate(source, size, 1, Action::Read)?;
        let to = self.locate(target, size, 1, Action::Write)?;
        let index = to.index;
        let written = to.range.clone();
        self.transfer(to, from)?;
        self.settle(index, written)
    }

    /// Reports a copy or fill to the meter, before the checks spend time on its bytes. One that is
    /// out of bounds is not counted, so that its fault is reported and not the limit.
    #[inline(always)]
    fn count_bytes<const N: usize>(&mut self, pointers: [Pointer; N], size: u64) -> Result<()> {
        let is_in_bounds = |pointer| self.probe(pointer, size, 1, Action::Read).is_ok();
        if size >= LEAST_METERED_BYTES && pointers.into_iter().all(is_in_bounds) {
            meter::spend((size / BYTES_PER_ELEMENT) as usize)?;
        }
        Ok(())
    }

    fn transfer(&mut self, to: Place, from: Place) -> Result<()> {
        if from.dead.is_some() {
            return self.table[to.index].spoil(to.range, from.dead);
        }
        if let Ok([target, source]) = self.table.get_disjoint_mut([to.index, from.index]) {
            return target.copy_from(to.range.start, source, from.range);
        }
        let entry = &mut self.table[to.index];
        let lead = from.range.start % 8;
        let excerpt = entry.excerpt(from.range)?;
        entry.copy_from(to.range.start, &excerpt, lead..excerpt.bytes.len())
    }

    /// As [`Self::copy`], for an op whose two ranges must be the same or apart.
    pub fn copy_disjoint(&mut self, target: Pointer, source: Pointer, size: u64) -> Result<()> {
        let distance = target.address().abs_diff(source.address());
        if distance == 0 || distance >= size {
            return self.copy(target, source, size);
        }
        self.probe(source, size, 1, Action::Read)?;
        self.probe(target, size, 1, Action::Write)?;
        Err(Fault::Overlap { size, distance }.into())
    }
}

#[cold]
fn refusal(entry: &Allocation, pointer: Pointer, size: u64, align: u64, action: Action) -> Stop {
    let extent = &entry.extent;
    let address = pointer.address();
    let offset = address.wrapping_sub(extent.base);
    let stop = |violation| {
        extent.explain(Stop::from(AccessFault {
            action,
            address,
            size,
            violation,
        }))
    };
    match &entry.state {
        State::Unavailable(reason) => reason.clone(),
        _ if offset.checked_add(size).is_none_or(|end| end > extent.size) => {
            stop(Violation::OutOfBounds {
                offset: offset as i64,
                allocation: extent.kind.noun(),
                allocation_size: extent.size,
            })
        }
        State::Dormant(since) if action.writes() => {
            stop(Violation::Dormant).with_note(*since, "it has been dead since here")
        }
        _ if entry.constant && action.writes() => stop(Violation::Constant),
        _ => stop(Violation::Misaligned { required: align }),
    }
}
