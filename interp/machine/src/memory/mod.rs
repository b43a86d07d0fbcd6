//! Memory: allocations with provenance, alignment and lifetimes, after LangRef's "Pointer Aliasing
//! Rules" and "Object Lifetime".

mod access;
mod admitted;
mod concurrent;
mod guesses;
mod invariants;
mod ledgers;
mod private;
mod promises;
mod quick;
mod scalars;
mod span;
mod surroundings;
mod tiles;
mod typed;
mod types;
mod watch;

use std::collections::VecDeque;

use mliri_ir::{DataLayout, OpId};

use crate::allocation::State;
use crate::allocation::addresses::Arena;
pub use crate::allocation::ranges::{ByteSet, Run};
pub use crate::allocation::{Action, Extent, Kind};
pub use crate::checks::atomicity::Atomicity;
pub use crate::checks::invariants::InvariantId;
pub use crate::checks::promises::{Aftermath, Exclusion, Exit, Promise, Route};
pub use crate::checks::watchers::{Effect, Sight, Watcher, WatcherId};
pub use crate::checks::{Access, Accessor};
use crate::checks::{Checks, Shadows};
use crate::host::zeroed;
use crate::stop::{Attempt, Declined, Fault, InvalidFree, Result, Stop};
use crate::value::{AllocationId, Pointer, provenance};
pub use admitted::BlockAccess;
pub(crate) use concurrent::Fingerprint;
pub use ledgers::{Claim, Clash, Ledger, LedgerId};
pub use quick::Address;
pub(crate) use span::DeclaredTypes;
pub use tiles::Span;
pub use typed::layout_of;
pub use types::TypeTag;
pub use watch::Moment;

type Allocation = crate::allocation::Allocation<Shadows>;

/// How many freed allocations keep their history: from the stack, and others.
const STACK_HISTORY: usize = 1 << 10;
const HEAP_HISTORY: usize = 1 << 16;
/// Buffers up to this size stay with their table entry, for the next allocation.
const POOLED_BYTES: usize = 1 << 10;
const SMALL_BYTES: usize = 16;
/// What an allocation costs the host besides its bytes, and counts against the limit.
const OVERHEAD: u64 = 256;

/// What to allocate. The bytes are undef unless `zeroed`.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    kind: Kind,
    size: u64,
    align: u64,
    zeroed: bool,
    narrow: bool,
    address: Option<u64>,
}

impl Request {
    pub fn new(kind: Kind, size: u64, align: u64) -> Self {
        Self {
            kind,
            size,
            align: align.clamp(1, 1 << 48).next_power_of_two(),
            zeroed: false,
            narrow: false,
            address: None,
        }
    }

    pub fn zeroed(self) -> Self {
        Self {
            zeroed: true,
            ..self
        }
    }

    pub fn size_and_alignment(&self) -> (u64, u64) {
        (self.size, self.align)
    }

    /// For shared memory, whose addresses each cluster uses again.
    pub fn at(self, address: u64) -> Self {
        Self {
            address: Some(address),
            ..self
        }
    }

    /// For an address space whose pointers have this many bits.
    pub fn pointer_width(self, width: u32) -> Self {
        Self {
            narrow: width < 64,
            ..self
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Freed {
    id: AllocationId,
    extent: Extent,
    by: OpId,
}

#[derive(Clone)]
pub struct Memory {
    /// Entry 0 stays vacant, so that no provenance is zero.
    table: Vec<Allocation>,
    vacant: Vec<u32>,
    narrow: Arena,
    wide: Arena,
    /// Answers of `allocation_at`, by a hash of the address; empty until it is asked.
    recent: Vec<AllocationId>,
    freed_stack: VecDeque<Freed>,
    freed_heap: VecDeque<Freed>,
    pub(crate) checks: Checks,
    compatibility: types::Compatibility,
    ledgers: ledgers::Ledgers,
    /// How the calls end whose frames are being released.
    exit: Exit,
    /// Of the default address space, in bits.
    pointer_width: u32,
    is_big_endian: bool,
    /// How atomic the accesses are that are under way.
    pub(crate) atomicity: Atomicity,
    /// The asynchronous operation that makes them, if one does.
    pub(crate) agent: Option<u32>,
    /// The shared memory of the running cluster.
    shared: Vec<AllocationId>,
    /// The buffers that lie where their owner has them, which no arena knows.
    at_host_addresses: Vec<AllocationId>,
    /// [`quick::KEY_BITS`], or none while a check sees all memory, so that no key matches.
    key_bits: u64,
    used: u64,
    pub limit: u64,
    /// `malloc` and its kin return null. A comparison sets this to stand in for an unusual caller.
    pub is_heap_exhausted: bool,
    /// See `Options::filling`.
    pub filling: Option<u8>,
    /// The op that is running, for histories.
    pub op: OpId,
}

impl Memory {
    pub fn new(op: OpId) -> Self {
        Self {
            table: vec![Allocation::vacant(AllocationId(0))],
            vacant: Vec::new(),
            narrow: Arena::narrow(),
            wide: Arena::wide(),
            recent: Vec::new(),
            freed_stack: VecDeque::new(),
            freed_heap: VecDeque::new(),
            checks: Checks::default(),
            compatibility: types::Compatibility::default(),
            ledgers: ledgers::Ledgers::default(),
            exit: Exit::Return,
            pointer_width: u64::BITS,
            is_big_endian: false,
            atomicity: Atomicity::Plain,
            agent: None,
            shared: Vec::new(),
            at_host_addresses: Vec::new(),
            key_bits: quick::KEY_BITS,
            used: 0,
            limit: 0,
            is_heap_exhausted: false,
            filling: None,
            op,
        }
    }

    /// With the pointers and the byte order of a target. Nothing has been allocated yet.
    pub fn for_target(self, layout: &DataLayout) -> Self {
        Self {
            pointer_width: layout.pointer_width(0).min(u64::BITS),
            is_big_endian: layout.is_big_endian(),
            ..self
        }
    }

    /// The bytes of a pointer in the default address space.
    pub fn pointer_size(&self) -> u64 {
        self.pointer_width.div_ceil(8).into()
    }

    pub fn allocate(&mut self, request: Request) -> Result<Pointer> {
        self.allocate_inline(request)
    }

    /// Allocates a buffer that is never freed, at the address which its owner has for it.
    pub fn allocate_at_host_address(&mut self, request: Request, address: u64) -> Result<Pointer> {
        let pointer = self.allocate(request.at(address))?;
        self.at_host_addresses.extend(pointer.allocation());
        Ok(pointer)
    }

    /// True for each byte of an allocation that has a poison or undef bit. It is empty if none has.
    pub fn undefined_bytes(&self, id: AllocationId) -> Vec<bool> {
        match self.entry(id) {
            Some(entry) if !entry.is_defined(&(0..entry.bytes.len())) => {
                entry.defined.iter().map(|&mask| mask != !0).collect()
            }
            _ => Vec::new(),
        }
    }

    /// For the one caller whose speed rests on it.
    #[inline(always)]
    pub(crate) fn allocate_inline(&mut self, request: Request) -> Result<Pointer> {
        self.check_room(request.size)?;
        let pointer = self.reserve(request)?;
        self.back(pointer.0.meta, request.zeroed)?;
        Ok(pointer)
    }

    /// Gives an allocation its address but no bytes yet, so that globals can refer to each other.
    #[inline(always)]
    pub fn reserve(&mut self, request: Request) -> Result<Pointer> {
        let index = self.vacant.pop().map_or_else(|| self.add_entry(), Ok)? as usize;
        let entry = &mut self.table[index];
        let arena = if request.narrow || self.pointer_width < u64::BITS {
            &mut self.narrow
        } else {
            &mut self.wide
        };
        let base = request
            .address
            .map_or_else(|| arena.reserve(request.size, request.align, entry.id), Ok)?;
        entry.extent = Extent {
            base,
            size: request.size,
            kind: request.kind,
            origin: Some(self.op),
        };
        entry.state = State::Live;
        entry.is_big_endian = self.is_big_endian;
        self.used += OVERHEAD;
        Ok(Pointer::new(base, entry.id))
    }

    #[cold]
    fn add_entry(&mut self) -> Result<u32> {
        let index = self.table.len() as u64;
        if index > provenance::INDEX {
            return Err(Stop::limit("too many live allocations"));
        }
        self.table.push(Allocation::vacant(AllocationId(index)));
        Ok(index as u32)
    }

    /// Uses up the addresses that an allocation with 64-bit pointers would have. `align` is a power
    /// of two.
    #[inline]
    pub fn skip(&mut self, size: u64, align: u64) -> Attempt {
        self.wide.advance(size, align).ok_or(Declined)?;
        Ok(())
    }

    /// Gives bytes to a reserved allocation.
    pub fn commit(&mut self, pointer: Pointer, zeroed: bool) -> Result<()> {
        self.check_room(self.extent(pointer).map_or(0, |extent| extent.size))?;
        self.back(pointer.0.meta, zeroed)
    }

    #[inline(always)]
    fn check_room(&self, size: u64) -> Result<()> {
        if size.saturating_add(self.used + OVERHEAD) <= self.limit {
            Ok(())
        } else {
            Err(self.refuse(size))
        }
    }

    #[cold]
    fn refuse(&self, size: u64) -> Stop {
        let used = self.used;
        let limit = self.limit;
        Stop::limit(format!(
            "allocating {size} bytes, with {used} in use, exceeds the memory limit of {limit}"
        ))
    }

    #[inline(always)]
    fn back(&mut self, meta: u64, is_zeroed: bool) -> Result<()> {
        /// The buffer is empty. One as small as most stack objects is cleared with no call.
        #[inline(always)]
        fn refill(buffer: &mut Vec<u8>, size: usize) -> Result<()> {
            if size <= SMALL_BYTES && buffer.capacity() >= SMALL_BYTES {
                buffer.clear();
                buffer.extend_from_slice(&[0; SMALL_BYTES]);
                buffer.truncate(size);
                return Ok(());
            }
            refill_any(buffer, size)
        }
        #[inline(never)]
        fn refill_any(buffer: &mut Vec<u8>, size: usize) -> Result<()> {
            match size {
                0 => {}
                1..=POOLED_BYTES => {
                    buffer.reserve(size.max(SMALL_BYTES));
                    buffer.resize(size, 0);
                }
                _ => *buffer = zeroed(size)?,
            }
            Ok(())
        }
        let entry = &mut self.table[AllocationId(meta).index()];
        let size = entry.extent.size as usize;
        refill(&mut entry.bytes, size)?;
        let filling = self.filling.filter(|_| !is_zeroed);
        refill(
            &mut entry.defined,
            if is_zeroed || filling.is_some() {
                0
            } else {
                size
            },
        )?;
        filling.into_iter().for_each(|byte| entry.bytes.fill(byte));
        entry.refresh_keys();
        self.used += entry.extent.size;
        Ok(())
    }

    /// Frees what the program asks to: the start of a live allocation of this kind.
    pub fn free(&mut self, pointer: Pointer, kind: Kind) -> Result<()> {
        let id = self.check_free(pointer, kind)?;
        let extent = self.table[id.index()].extent;
        self.locate(pointer, extent.size, 1, Action::Free)?;
        self.note_effect(Effect::Free(extent))?;
        self.release(id);
        Ok(())
    }

    /// The allocation that [`Self::free`] would free.
    pub fn check_free(&mut self, pointer: Pointer, kind: Kind) -> Result<AllocationId> {
        let pointer = self.resolve(pointer.defined("the pointer to free")?);
        let invalid = |fault| Stop::from(Fault::InvalidFree(fault));
        let Some(entry) = pointer.allocation().and_then(|id| self.entry(id)) else {
            return Err(match self.freed(pointer) {
                Some(freed) => freed.explain(invalid(InvalidFree::AlreadyFreed)),
                None => invalid(InvalidFree::Unallocated {
                    address: pointer.address(),
                }),
            });
        };
        let offset = pointer.address().wrapping_sub(entry.extent.base) as i64;
        let fault = match entry.extent.kind {
            actual if actual == kind && offset == 0 => return Ok(entry.id),
            actual if actual == kind => InvalidFree::Interior { offset },
            Kind::Heap | Kind::New => InvalidFree::OtherAllocator,
            actual => InvalidFree::NotOnHeap {
                allocation: actual.noun(),
            },
        };
        Err(entry.extent.explain(invalid(fault)))
    }

    /// Ends an allocation, whatever its kind. Does nothing if it has ended already.
    pub fn release(&mut self, id: AllocationId) {
        let Some(entry) = self.table.get_mut(id.index()).filter(|entry| entry.is(id)) else {
            return;
        };
        let extent = entry.extent;
        self.used -= entry.bytes.len() as u64 + OVERHEAD;
        if entry.bytes.len() > POOLED_BYTES {
            *entry = Allocation::vacant(id);
        }
        entry.bytes.clear();
        entry.defined.clear();
        entry.provenance.clear();
        entry.types.clear();
        if !entry.poison.is_empty() || !entry.irregular_pointers.is_empty() {
            entry.poison.clear();
            entry.irregular_pointers.clear();
        }
        entry.state = State::Vacant;
        entry.constant = false;
        if !entry.shadows.is_empty() {
            entry.shadows = Shadows::default();
        }
        entry.refresh_keys();
        // An entry that has run out of generations is retired, so that no id is used twice.
        entry.id.0 += provenance::GENERATION_STEP;
        if entry.id.0 <= provenance::ALLOCATION {
            self.vacant.push(id.index() as u32);
        }

        if extent.kind == Kind::Shared {
            return;
        }
        let table = &self.table;
        let arena = if self.narrow.covers(extent.base) {
            &mut self.narrow
        } else {
            &mut self.wide
        };
        arena.release(id, |id| table[id.index()].is(id));
        let (history, kept) = match extent.kind {
            Kind::Stack => (&mut self.freed_stack, STACK_HISTORY),
            _ => (&mut self.freed_heap, HEAP_HISTORY),
        };
        if history.len() == kept {
            history.pop_front();
        }
        history.push_back(Freed {
            id,
            extent,
            by: self.op,
        });
    }

    /// From now on a write is undefined.
    pub fn make_constant(&mut self, id: AllocationId) {
        self.alter(id, |entry| entry.constant = true);
    }

    pub fn is_constant(&self, pointer: Pointer) -> bool {
        let entry = pointer.allocation().and_then(|id| self.entry(id));
        entry.is_some_and(|entry| entry.constant)
    }

    /// Makes each access end the run with `stop`.
    pub fn make_unavailable(&mut self, id: AllocationId, stop: Stop) {
        self.alter(id, |entry| entry.state = State::Unavailable(stop));
    }

    /// Undoes [`Self::make_unavailable`].
    pub fn make_available(&mut self, id: AllocationId) {
        self.alter(id, |entry| entry.state = State::Live);
    }

    /// Starts the lifetime of a stack object, with undef contents.
    #[inline]
    pub fn start_lifetime(&mut self, pointer: Pointer) -> Result<()> {
        let is_filled = self.filling.is_some();
        let Some(entry) = self.stack_object(pointer) else {
            return Ok(());
        };
        let is_fresh = !is_filled
            && matches!(entry.state, State::Dormant(since) if Some(since) == entry.extent.origin);
        entry.state = State::Live;
        entry.refresh_keys();
        if is_fresh {
            Ok(())
        } else {
            entry.spoil(0..entry.bytes.len(), None)
        }
    }

    /// Until its lifetime starts again, the stack object reads as poison and must not be written.
    #[inline]
    pub fn end_lifetime(&mut self, pointer: Pointer) {
        let op = self.op;
        if let Some(entry) = self.stack_object(pointer) {
            entry.state = State::Dormant(op);
            if !entry.shadows.invariant.is_empty() {
                entry.shadows.invariant.clear();
            }
            entry.refresh_keys();
        }
    }

    /// The stack object that a lifetime marker is about. On poison, or any other memory, the marker
    /// has no effect.
    #[inline(always)]
    fn stack_object(&mut self, pointer: Pointer) -> Option<&mut Allocation> {
        let entry = self.entry_mut(pointer.allocation()?)?;
        (entry.extent.kind == Kind::Stack && entry.extent.base == pointer.address())
            .then_some(entry)
    }

    /// To be called after a check has begun or ceased to see all memory.
    fn refresh_key_bits(&mut self) {
        self.key_bits = if self.checks.see_all_memory() {
            0
        } else {
            quick::KEY_BITS
        };
    }

    /// What counts against the limit.
    pub fn used(&self) -> u64 {
        self.used
    }

    fn alter(&mut self, id: AllocationId, change: impl FnOnce(&mut Allocation)) {
        if let Some(entry) = self.entry_mut(id) {
            change(entry);
            entry.refresh_keys();
        }
    }

    pub(crate) fn is_live(&self, id: AllocationId) -> bool {
        self.entry(id).is_some()
    }

    fn entry(&self, id: AllocationId) -> Option<&Allocation> {
        self.table.get(id.index()).filter(|entry| entry.is(id))
    }

    fn entry_mut(&mut self, id: AllocationId) -> Option<&mut Allocation> {
        self.table.get_mut(id.index()).filter(|entry| entry.is(id))
    }

    /// The live allocation that the pointer is based on.
    #[inline]
    pub fn extent(&self, pointer: Pointer) -> Option<Extent> {
        self.entry(pointer.allocation()?).map(|entry| entry.extent)
    }

    /// As [`Self::extent`], or a freed allocation that still has its history.
    pub fn past_extent(&self, pointer: Pointer) -> Option<Extent> {
        self.extent(pointer)
            .or_else(|| self.freed(pointer).map(|freed| freed.extent))
    }

    pub fn live_allocations(&self) -> impl Iterator<Item = (AllocationId, Extent)> {
        self.table
            .iter()
            .filter(|entry| entry.is(entry.id))
            .map(|entry| (entry.id, entry.extent))
    }

    fn freed(&self, pointer: Pointer) -> Option<&Freed> {
        let is_it = |freed: &&Freed| match pointer.allocation() {
            Some(id) => freed.id == id,
            None => freed.extent.touches(pointer.address()),
        };
        self.freed_stack
            .iter()
            .rfind(is_it)
            .or_else(|| self.freed_heap.iter().rfind(is_it))
    }

    /// Every later allocation with 64-bit pointers lies above this.
    pub(crate) fn next_address(&self) -> u64 {
        self.wide.unused().start
    }
}

impl Freed {
    fn explain(&self, stop: Stop) -> Stop {
        let event = if self.extent.kind == Kind::Stack {
            "it was released here"
        } else {
            "it was freed here"
        };
        self.extent.explain(stop).with_note(self.by, event)
    }
}
