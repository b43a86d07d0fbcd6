//! The fast paths for memory that some check sees, as the race detector does in a kernel. An access
//! is made only if every check admits it as plainly fine.

use mliri_ir::OpId;
use mliri_semantics::Word;

use super::quick::KEY_BITS;
use super::types::Compatibility;
use super::{Address, Allocation, Memory, TypeTag};
use crate::allocation::Action;
use crate::checks::atomicity::{Atomic, Atomicity};
use crate::checks::{Access, Accessor, Check, Checks, Column, Reader};
use crate::stop::{Attempt, Declined, Result, decline_unless};
use crate::value::{AllocationId, Pointer};

/// One allocation, as the threads of a block in lockstep access defined numbers in it. Each thread
/// is given by its number in the block, and has its own offset.
pub struct BlockAccess<'m> {
    entry: &'m mut Allocation,
    checks: &'m mut Checks,
    op: OpId,
    compatibility: &'m Compatibility,
    /// The type that the accesses declare.
    tag: TypeTag,
}

impl BlockAccess<'_> {
    pub fn typed(self, tag: TypeTag) -> Self {
        Self { tag, ..self }
    }

    /// What gives the offset of an access of `size` bytes, if it is in bounds and aligned.
    #[inline(always)]
    pub fn locator(&self, size: usize) -> impl Fn(Address) -> Option<u64> + use<> {
        let base = self.entry.extent.base;
        let len = self.entry.bytes.len();
        move |address| {
            let at = address.position_within(base, len).ok()?;
            (at + size <= len).then_some(at as u64)
        }
    }

    /// Of plain accesses.
    #[inline(always)]
    fn column<'a>(
        &self,
        action: Action,
        size: usize,
        threads: &'a [u16],
        offsets: &'a [u64],
    ) -> Column<'a> {
        Column {
            op: self.op,
            action,
            atomicity: Atomicity::Plain,
            allocation: self.entry.id,
            extent: self.entry.extent,
            is_constant: self.entry.constant,
            size,
            threads,
            offsets,
        }
    }

    /// Replaces each offset by the number there. A single offset is that of all threads.
    pub fn load<const N: usize>(&mut self, threads: &[u16], offsets: &mut [u64]) -> Attempt {
        // Of many threads that read one location, the race detector keeps only the first and the
        // last.
        let ends;
        let (threads, checked_offsets) = match (threads, &*offsets) {
            (&[first, .., last], &[offset]) => {
                ends = ([first, last], [offset; 2]);
                (&ends.0[..], &ends.1[..])
            }
            all => all,
        };
        let column = self.column(Action::Read, N, threads, checked_offsets);
        let admitted = self.checks.admit_column(&column, &mut self.entry.shadows);
        decline_unless(admitted == column.threads.len())?;
        if self.tag != TypeTag::UNTYPED && !self.entry.types.is_empty() {
            for &at in &*offsets {
                self.compatibility
                    .admit::<N>(self.entry, at as usize, self.tag)?;
            }
        }
        load_each::<N>(self.entry, offsets)
    }

    /// If it declines, the stores that the race detector has seen are made, since it judges a race
    /// by their bytes.
    pub fn store<const N: usize>(
        &mut self,
        threads: &[u16],
        offsets: &[u64],
        numbers: &[u64],
    ) -> Attempt {
        let column = self.column(Action::Write, N, threads, offsets);
        let admitted = self.checks.admit_column(&column, &mut self.entry.shadows);
        store_each::<N>(self.entry, &offsets[..admitted], numbers)?;
        if self.tag != TypeTag::UNTYPED {
            self.entry.prepare_types()?;
            for &at in &offsets[..admitted] {
                self.entry.quick_set_type::<N>(at as usize, self.tag.0)?;
            }
        }
        decline_unless(admitted == threads.len())
    }

    /// Each thread in turn replaces its number by the one in memory, and that by what `combine`
    /// makes of the two. If it declines, memory is as it was.
    pub(crate) fn update<const N: usize>(
        &mut self,
        (threads, offsets): (&[u16], &[u64]),
        numbers: &mut [u64],
        atomic: Atomic,
        combine: &dyn Fn(u64, u64) -> Option<u64>,
    ) -> Attempt {
        decline_unless(self.checks.leave_to_race_detector(&self.entry.shadows))?;
        let column = Column {
            atomicity: Atomicity::Atomic(atomic.scope),
            ..self.column(Action::Write, N, threads, offsets)
        };
        // The detector holds the shadow while the updates change the bytes.
        let mut shadow = self.entry.shadows.races.take();
        let perform = || update_each::<N>(self.entry, offsets, numbers, combine);
        let outcome = self
            .checks
            .races
            .update_together(&column, atomic, &mut shadow, perform);
        self.entry.shadows.races = shadow;
        outcome
    }
}

/// As a parameter, the allocation is known not to change meanwhile.
#[inline(never)]
fn load_each<const N: usize>(entry: &Allocation, offsets: &mut [u64]) -> Attempt {
    for offset in offsets {
        let word = entry.quick_load::<N>(*offset as usize)?;
        decline_unless(word.is_defined())?;
        *offset = word.bits;
    }
    Ok(())
}

#[inline(never)]
fn store_each<const N: usize>(entry: &mut Allocation, offsets: &[u64], numbers: &[u64]) -> Attempt {
    offsets
        .iter()
        .zip(numbers)
        .try_for_each(|(&at, &bits)| entry.quick_store::<N>(at as usize, bits))
}

/// If one update declines, those before it are undone.
fn update_each<const N: usize>(
    entry: &mut Allocation,
    offsets: &[u64],
    numbers: &mut [u64],
    combine: &dyn Fn(u64, u64) -> Option<u64>,
) -> Attempt {
    let mut update = |at: u64, number: &mut u64| -> Attempt {
        let old = entry.quick_load::<N>(at as usize)?;
        decline_unless(old.is_defined())?;
        let new = combine(old.bits, *number).ok_or(Declined)?;
        *number = old.bits;
        entry.quick_store::<N>(at as usize, new)
    };
    let mut updates = offsets.iter().zip(&mut *numbers);
    let Some(done) = updates.position(|(&at, number)| update(at, number).is_err()) else {
        return Ok(());
    };
    for (&at, &old) in offsets[..done].iter().zip(&numbers[..done]).rev() {
        entry.quick_store::<N>(at as usize, old)?;
    }
    Err(Declined)
}

/// The live allocation of the pointers with this `meta`, if it allows the action and has no watcher
/// of its own.
#[inline(always)]
pub(super) fn keyed(
    table: &mut [Allocation],
    meta: u64,
    action: Action,
) -> Attempt<&mut Allocation> {
    let entry = table.get_mut(AllocationId(meta).index()).ok_or(Declined)?;
    let key = if action.writes() {
        entry.write_key
    } else {
        entry.read_key
    };
    decline_unless(key == meta & KEY_BITS)?;
    Ok(entry)
}

impl Memory {
    /// Has the checks admit a plain access by the running thread itself. Gives its allocation and
    /// offset.
    #[inline(always)]
    fn admit(
        &mut self,
        address: Address,
        size: usize,
        action: Action,
        op: OpId,
    ) -> Attempt<(&mut Allocation, usize)> {
        let entry = keyed(&mut self.table, address.base.meta, action)?;
        let at = address.position_in(entry)?;
        decline_unless(at + size <= entry.bytes.len())?;
        let access = Access {
            accessor: Accessor {
                thread: self.checks.races.current.thread,
                agent: None,
            },
            op,
            action,
            atomicity: Atomicity::Plain,
            pointer: Pointer(address.base).with_address(address.bits()),
            allocation: entry.id,
            extent: entry.extent,
            is_constant: entry.constant,
            offset: at as u64,
            size: size as u64,
        };
        self.checks.admit(&access, &mut entry.shadows)?;
        Ok((entry, at))
    }

    /// As [`Self::quick_load`], if the checks admit the access.
    #[inline(always)]
    pub(crate) fn admitted_load<const N: usize>(
        &mut self,
        address: Address,
        op: OpId,
    ) -> Attempt<Word> {
        let (entry, at) = self.admit(address, N, Action::Read, op)?;
        entry.quick_load::<N>(at)
    }

    /// As [`Self::quick_store`], if the checks admit the access.
    #[inline(always)]
    pub(crate) fn admitted_store<const N: usize>(
        &mut self,
        address: Address,
        bits: u64,
        op: OpId,
    ) -> Attempt {
        let (entry, at) = self.admit(address, N, Action::Write, op)?;
        entry.quick_store::<N>(at, bits)
    }

    /// Makes any quick access, if the checks admit it. They may record it although `access` then
    /// declines.
    #[inline(always)]
    pub(crate) fn admitted<T>(
        &mut self,
        address: Address,
        size: usize,
        action: Action,
        access: impl FnOnce(&mut Self) -> Attempt<T>,
    ) -> Attempt<T> {
        self.admit(address, size, action, self.op)?;
        let key_bits = std::mem::replace(&mut self.key_bits, KEY_BITS);
        let outcome = access(self);
        self.key_bits = key_bits;
        outcome
    }

    /// Whether the accesses that are under way are the plain ones of the running thread, as those
    /// of an instruction always are.
    #[inline(always)]
    fn is_accessed_plainly(&self) -> bool {
        self.atomicity == Atomicity::Plain
            && self.agent.is_none()
            && self.checks.reader == Reader::Program
    }

    /// [`Self::load_word`] of 32 bits at any alignment, for a general function that mostly runs on
    /// the grid.
    #[inline(always)]
    pub fn load_tracked_word(&mut self, pointer: Pointer) -> Result<Word> {
        if self.is_accessed_plainly()
            && let Ok(word) = self.admitted_load::<4>(Address::unaligned(pointer), self.op)
        {
            return Ok(word);
        }
        self.load_word(pointer, 32, 1)
    }

    /// The inverse of [`Self::load_tracked_word`].
    #[inline(always)]
    pub fn store_tracked_word(&mut self, pointer: Pointer, word: Word) -> Result<()> {
        if word.is_defined()
            && self.is_accessed_plainly()
            && self
                .admitted_store::<4>(Address::unaligned(pointer), word.bits, self.op)
                .is_ok()
        {
            return Ok(());
        }
        self.store_word(pointer, 32, 1, word)
    }

    /// The allocation of the pointers with this `meta`.
    pub fn for_block(&mut self, meta: u64, action: Action, op: OpId) -> Attempt<BlockAccess<'_>> {
        Ok(BlockAccess {
            entry: keyed(&mut self.table, meta, action)?,
            checks: &mut self.checks,
            op,
            compatibility: &self.compatibility,
            tag: TypeTag::UNTYPED,
        })
    }

    /// All threads of the block in lockstep pass a barrier.
    pub fn pass_block_barrier(&mut self) {
        self.checks.races.pass_block_barrier();
    }
}
