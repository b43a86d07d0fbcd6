//! The stack objects of threads in lockstep.
//!
//! Only the first thread allocates one. All threads hold its pointer, and lockstep keeps the numbers
//! that each sees there. When they leave, each gets an allocation of its own, and its pointers are
//! moved to that. No pointer reaches memory or leaves its object meanwhile, so all are in slots.

use mliri_semantics::Word;

use super::{Context, Half, Lockstep};
use crate::engine::machine::{OpContext, Owned};
use crate::host::vectorised;
use crate::instruction::{Instruction, Slot};
use crate::memory::{Action, Kind, Memory, TypeTag};
use crate::stop::{Attempt, Declined, Result, decline_unless};
use crate::value::{AllocationId, Pointer};

/// These bound what lockstep holds for each thread.
const MAX_OBJECTS: usize = 16;
const MAX_OBJECT_BYTES: u64 = 1 << 12;

/// Stands for an element that a thread has not written. A store of these very bits declines.
const UNWRITTEN: u64 = 0x7ff5_a5c3_96e1_d24b;

/// What all accesses to an object have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Element {
    /// In bytes, a power of two.
    pub size: u8,
    pub tag: TypeTag,
}

#[derive(Clone)]
pub(super) struct PrivateObject {
    /// To the start of the first thread's allocation.
    pointer: Pointer,
    size: usize,
    /// The threads of the block.
    rows: usize,
    /// Present once there has been an access.
    element: Option<Element>,
    /// A column for each element. So threads that agree on an index access adjacent numbers.
    columns: Vec<u64>,
}

impl PrivateObject {
    /// Declines an element of another size or type than the last access had.
    pub fn declare(&mut self, element: Element) -> Attempt {
        if self.element.is_none() {
            let count = self.size / usize::from(element.size);
            self.columns = vec![UNWRITTEN; count * self.rows];
        }
        decline_unless(*self.element.get_or_insert(element) == element)
    }

    /// What gives the start of the column of the element at an address, if one is there. It declines
    /// unless all these addresses are aligned to `misaligned + 1`.
    #[inline(always)]
    fn locator(
        &self,
        addresses: &[u64],
        misaligned: u8,
    ) -> Attempt<impl Fn(u64) -> Attempt<usize> + use<>> {
        let size = self.element.ok_or(Declined)?.size;
        let start = self.pointer.address();
        decline_unless(start.is_multiple_of(size.into()))?;
        if misaligned >= size {
            let is_aligned = |address: &u64| *address as u8 & misaligned == 0;
            decline_unless(addresses.iter().all(is_aligned))?;
        }
        let rows = self.rows;
        let count = self.size as u64 >> size.ilog2();
        let shift = size.ilog2();
        Ok(move |address: u64| {
            // An address between two elements gets high bits.
            let position = address.wrapping_sub(start).rotate_right(shift);
            decline_unless(position < count)?;
            Ok(position as usize * rows)
        })
    }

    /// Reads the element at each thread's address. A single address is that of all threads.
    pub fn load(
        &self,
        threads: &[u16],
        addresses: &[u64],
        misaligned: u8,
        numbers: &mut [u64],
    ) -> Attempt {
        let column_at = self.locator(addresses, misaligned)?;
        let columns = &self.columns[..];
        match *addresses {
            [address] if threads.len() == self.rows => {
                numbers.copy_from_slice(&columns[column_at(address)?..][..self.rows]);
            }
            _ if threads.len() == self.rows => {
                for (thread, (number, &address)) in numbers.iter_mut().zip(addresses).enumerate() {
                    *number = columns[column_at(address)? + thread];
                }
            }
            _ => {
                let addresses = addresses.iter().cycle();
                for ((number, &thread), &address) in numbers.iter_mut().zip(threads).zip(addresses)
                {
                    *number = columns[column_at(address)? + usize::from(thread)];
                }
            }
        }
        decline_unless(are_written(numbers))
    }

    /// The inverse of [`Self::load`].
    pub fn store(
        &mut self,
        threads: &[u16],
        addresses: &[u64],
        misaligned: u8,
        numbers: &[u64],
    ) -> Attempt {
        let column_at = self.locator(addresses, misaligned)?;
        decline_unless(are_written(numbers))?;
        if let [address] = *addresses
            && threads.len() == self.rows
        {
            self.columns[column_at(address)?..][..self.rows].copy_from_slice(numbers);
            return Ok(());
        }
        let addresses = addresses.iter().cycle();
        for ((&number, &thread), &address) in numbers.iter().zip(threads).zip(addresses) {
            self.columns[column_at(address)? + usize::from(thread)] = number;
        }
        Ok(())
    }

    /// Gives a thread's own allocation the elements that the thread has written.
    fn copy_to(&self, own: Pointer, thread: usize, memory: &mut Memory) -> Result<()> {
        let Some(Element { size, tag }) = self.element else {
            return Ok(());
        };
        let numbers = self.columns.iter().skip(thread).step_by(self.rows);
        let elements = numbers.map(|&number| (number != UNWRITTEN).then_some(number));
        memory.set_elements(own, size.into(), tag, elements)
    }

    /// Whether a slot holds a pointer into it. The undef mask of a number may look like any
    /// provenance, so the address counts too.
    fn is_target_of(&self, word: Word) -> bool {
        let offset = word.bits.wrapping_sub(self.pointer.address());
        word.meta == self.pointer.0.meta && offset <= self.size as u64
    }
}

/// It looks at every number, so that the host can take several at a time.
fn are_written(numbers: &[u64]) -> bool {
    let count_unwritten = |count: u64, &it: &u64| count + u64::from(it == UNWRITTEN);
    vectorised(
        #[inline(always)]
        || numbers.iter().fold(0, count_unwritten) == 0,
    )
}

#[derive(Clone, Default)]
pub(super) struct PrivateObjects(Vec<PrivateObject>);

impl PrivateObjects {
    /// The object that pointers with this `meta` lead to.
    pub fn find(&mut self, meta: u64) -> Option<&mut PrivateObject> {
        self.0.iter_mut().find(|it| it.pointer.0.meta == meta)
    }

    /// Declines unless the allocation is a small stack object that nothing has written or watches.
    fn add(&mut self, id: AllocationId, rows: usize, memory: &mut Memory) -> Attempt {
        let extent = memory.extent(Pointer::new(0, id)).ok_or(Declined)?;
        decline_unless(extent.kind == Kind::Stack && extent.size <= MAX_OBJECT_BYTES)?;
        decline_unless(self.0.len() < MAX_OBJECTS && memory.is_fresh(id))?;
        let pointer = Pointer::new(extent.base, id);
        memory.for_block(pointer.0.meta, Action::Write, memory.op)?;
        self.0.push(PrivateObject {
            pointer,
            size: extent.size as usize,
            rows,
            element: None,
            columns: Vec::new(),
        });
        Ok(())
    }

    /// Starts with what the first thread owns, of which each other would get the like.
    pub fn adopt(&mut self, cx: &mut OpContext<'_>, rows: usize) -> Attempt {
        self.0.clear();
        let adopted = cx.thread.owned.iter().try_for_each(|owned| match *owned {
            Owned::Allocation(id) => self.add(id, rows, &mut cx.memory),
            _ => Err(Declined),
        });
        adopted.inspect_err(|Declined| self.0.clear())
    }

    /// Gives each thread up to the `last` its own allocations. Their frames are in place.
    pub fn leave(&mut self, cx: &mut OpContext<'_>, last: usize) -> Result<()> {
        for object in self.0.drain(..) {
            for number in 0..=last {
                let own = match number {
                    0 => object.pointer,
                    _ => cx.memory.allocate_like(object.pointer)?,
                };
                object.copy_to(own, number, &mut cx.memory)?;
                let thread = cx.thread_of_block(number);
                for owned in &mut thread.owned {
                    if let (Owned::Allocation(id), Some(own)) = (owned, own.allocation())
                        && Some(*id) == object.pointer.allocation()
                    {
                        *id = own;
                    }
                }
                let used = thread.slots_used();
                for word in thread.slots[..used]
                    .iter_mut()
                    .filter(|word| object.is_target_of(**word))
                {
                    *word = own.offset((word.bits - object.pointer.address()) as i64).0;
                }
            }
        }
        Ok(())
    }
}

impl Lockstep {
    /// Makes a stack object, or starts or ends its lifetime. All threads must do so together, in
    /// the kernel's own frame.
    pub(super) fn manage_stack(
        &mut self,
        instruction: &Instruction,
        c: &mut Context<'_, '_>,
    ) -> Attempt {
        decline_unless(c.may_allocate && self.is_whole_block() && self.callers.is_empty())?;
        c.memory.op = c.code.site_at(self.running.pc).op;
        match *instruction {
            Instruction::Allocate {
                to,
                request,
                dormant,
            } => {
                let pointer = c
                    .memory
                    .allocate(c.code.tables.requests[request as usize])?;
                let id = pointer.allocation().ok_or(Declined)?;
                let added = self.private.add(id, self.columns.rows, c.memory);
                added.inspect_err(|Declined| c.memory.release(id))?;
                c.owned.push(Owned::Allocation(id));
                if dormant {
                    c.memory.end_lifetime(pointer);
                }
                self.view().set_uniform(to, pointer.0);
            }
            Instruction::StartLifetime(slot) => {
                let object = self.object_at(slot)?;
                c.memory.start_lifetime(object.pointer)?;
                object.columns.fill(UNWRITTEN);
            }
            Instruction::EndLifetime(slot) => c.memory.end_lifetime(self.object_at(slot)?.pointer),
            _ => return Err(Declined),
        }
        Ok(())
    }

    /// The object at whose start the slot points in all threads.
    fn object_at(&mut self, slot: Slot) -> Attempt<&mut PrivateObject> {
        let mut view = self.view();
        let meta = view.uniform(Half::meta(slot))?;
        let address = view.uniform(Half::bits(slot))?;
        let object = self.private.find(meta);
        object
            .filter(|it| it.pointer.address() == address)
            .ok_or(Declined)
    }
}
