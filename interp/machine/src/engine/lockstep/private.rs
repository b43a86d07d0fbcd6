//! The stack objects of threads in lockstep.
//!
//! Only the first thread allocates one. All threads hold its pointer, and lockstep keeps the bytes
//! that each sees there. When they leave, each gets an allocation of its own, and its pointers are
//! moved to that. No pointer reaches memory or leaves its object meanwhile, so all are in slots.

use mliri_semantics::Word;

use super::{Context, Half, Lockstep};
use crate::allocation::bytes::{bytes_of, chunk, chunk_mut, word_of};
use crate::engine::machine::{OpContext, Owned};
use crate::instruction::{Instruction, Slot};
use crate::memory::{Action, Kind, Memory, TypeTag};
use crate::stop::{Attempt, Declined, Result, decline_unless};
use crate::value::{AllocationId, Pointer};

/// These bound what lockstep holds for each thread.
const MAX_OBJECTS: usize = 16;
const MAX_OBJECT_BYTES: u64 = 1 << 12;

#[derive(Clone)]
pub(super) struct PrivateObject {
    /// To the start of the first thread's allocation.
    pointer: Pointer,
    size: usize,
    /// Those of each thread in turn.
    bytes: Vec<u8>,
    /// A mask beside `bytes`.
    defined: Vec<u8>,
    /// The type that all its accesses declare, once there has been one.
    tag: Option<TypeTag>,
}

impl PrivateObject {
    /// Declines a second type, since it keeps none for each byte.
    pub fn declare(&mut self, tag: TypeTag) -> Attempt {
        decline_unless(*self.tag.get_or_insert(tag) == tag)
    }

    /// Replaces each thread's offset by the number there. The offsets are in bounds.
    pub fn load<const N: usize>(&mut self, threads: &[u16], offsets: &mut [u64]) -> Attempt {
        for (&thread, offset) in threads.iter().zip(offsets) {
            let at = usize::from(thread) * self.size + *offset as usize;
            decline_unless(chunk(&self.defined, at) == Some(&[!0; N]))?;
            *offset = word_of::<N>(chunk(&self.bytes, at).ok_or(Declined)?);
        }
        Ok(())
    }

    pub fn store<const N: usize>(
        &mut self,
        threads: &[u16],
        offsets: &[u64],
        numbers: &[u64],
    ) -> Attempt {
        for ((&thread, &offset), &bits) in threads.iter().zip(offsets).zip(numbers) {
            let at = usize::from(thread) * self.size + offset as usize;
            *chunk_mut(&mut self.bytes, at).ok_or(Declined)? = bytes_of::<N>(bits);
            *chunk_mut(&mut self.defined, at).ok_or(Declined)? = [!0; N];
        }
        Ok(())
    }

    /// Whether a slot holds a pointer into it. The undef mask of a number may look like any
    /// provenance, so the address counts too.
    fn is_target_of(&self, word: Word) -> bool {
        let offset = word.bits.wrapping_sub(self.pointer.address());
        word.meta == self.pointer.0.meta && offset <= self.size as u64
    }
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
        let size = extent.size as usize;
        self.0.push(PrivateObject {
            pointer,
            size,
            bytes: vec![0; rows * size],
            defined: vec![0; rows * size],
            tag: None,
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
                let row = number * object.size..(number + 1) * object.size;
                let tag = object.tag.unwrap_or(TypeTag::UNTYPED);
                cx.memory.set_contents(
                    own,
                    &object.bytes[row.clone()],
                    &object.defined[row],
                    tag,
                )?;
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
                object.defined.fill(0);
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
