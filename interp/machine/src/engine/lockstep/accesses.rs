//! Addresses, loads and stores, for an active set whose pointers are all into one allocation.
//!
//! An access may decline when some threads have made it. Each then makes it again, which changes
//! nothing.

use mliri_semantics::Word;
use smallvec::SmallVec;

use super::Context;
use super::active_set::{Half, Numbers, View};
use super::private::{Element, PrivateObject, PrivateObjects};
use crate::instruction::{
    Access, Content, Direction, Index, Instruction, Slot, memref_slot, scaled, starts_of_rows,
};
use crate::memory::{Address, BlockAccess, TypeTag};
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::Pointer;

/// What the addresses of all threads have in common.
#[derive(Clone, Copy)]
struct Addressing {
    /// The base and the index.
    operands: [Half; 2],
    meta: u64,
    index: Option<Index>,
}

impl Addressing {
    #[inline(always)]
    fn address(self, [bits, index]: [u64; 2], offset: u32, misaligned: u8) -> Option<Address> {
        let delta = self.index.map_or(Some(0), |scaling| {
            scaled(scaling.width.into(), index, scaling.scale, scaling.least())
        })?;
        Some(Address {
            base: Word {
                bits,
                meta: self.meta,
            },
            delta,
            offset,
            misaligned,
        })
    }
}

/// The access of one number, or of one lane of a vector.
#[derive(Clone, Copy)]
struct Part {
    addressing: Addressing,
    offset: u32,
    /// The alignment less one.
    misaligned: u8,
    size: u8,
}

impl Part {
    #[inline(always)]
    fn address(self, operands: [u64; 2]) -> Option<Address> {
        self.addressing
            .address(operands, self.offset, self.misaligned)
    }

    /// The half that holds the address itself, if nothing is added to that.
    fn plain_pointer(self) -> Option<Half> {
        let [base, _] = self.addressing.operands;
        (self.addressing.index.is_none() && self.offset == 0).then_some(base)
    }
}

impl View<'_> {
    pub(super) fn address_or_access(
        &mut self,
        instruction: &Instruction,
        private: &mut PrivateObjects,
        c: &mut Context<'_, '_>,
    ) -> Attempt {
        match *instruction {
            Instruction::Offset {
                slots,
                index,
                offset,
                in_bounds,
            } => {
                let addressing = self.addressing(slots.a, index)?;
                // A pointer to a stack object is found again by its address.
                let in_bounds = in_bounds || private.find(addressing.meta).is_some();
                let (delta, offset) = if index.is_none() {
                    (offset, 0)
                } else {
                    (0, offset.try_into().map_err(|_| Declined)?)
                };
                let bits = self.map(addressing.operands, |operands| {
                    let address = addressing.address(operands, offset, 0)?;
                    let address = Address {
                        delta: address.delta + delta,
                        ..address
                    };
                    (!in_bounds || c.memory.contains(address)).then(|| address.bits())
                })?;
                self.set(slots.to, bits, addressing.meta);
                Ok(())
            }
            Instruction::Element {
                to,
                memref,
                indices,
                rank,
                size,
                count,
            } => self.element(
                [to, memref],
                &indices[..rank.into()],
                size.into(),
                count.into(),
            ),
            Instruction::Access(ref access) => self.access(access, TypeTag::UNTYPED, private, c),
            Instruction::Typed(ref access, tag) => self.access(access, tag, private, c),
            _ => Err(Declined),
        }
    }

    /// Declines unless all threads have defined pointers of one provenance.
    pub fn pointer_meta(&mut self, slot: Slot) -> Attempt<u64> {
        let meta = self.uniform(Half::meta(slot))?;
        decline_unless(Pointer(Word { bits: 0, meta }).is_defined())?;
        Ok(meta)
    }

    fn addressing(&mut self, base: Slot, index: Option<Index>) -> Attempt<Addressing> {
        let meta = self.pointer_meta(base)?;
        if let Some(index) = index {
            self.require_defined(index.slot)?;
        }
        Ok(Addressing {
            operands: [base, index.map_or(base, |index| index.slot)].map(Half::bits),
            meta,
            index,
        })
    }

    /// Declines if the offset of any element of the memref could overflow. `to` is a scratch slot.
    fn element(
        &mut self,
        [to, memref]: [Slot; 2],
        indices: &[Slot],
        size: u64,
        count: u32,
    ) -> Attempt {
        let field =
            |view: &mut Self, position: usize| view.uniform(Half::bits(memref + position as Slot));
        let meta = self.pointer_meta(memref + memref_slot::BASE as Slot)?;
        self.require_defined(memref + memref_slot::OFFSET as Slot)?;
        let offset = field(self, memref_slot::OFFSET)?.wrapping_mul(size);
        let start = field(self, memref_slot::BASE)?.wrapping_add(offset);
        self.set_uniform(to, Word { bits: start, meta });
        for (axis, &index) in indices.iter().enumerate() {
            self.require_defined(index)?;
            let [extent, stride] =
                [axis, indices.len() + axis].map(|at| field(self, memref_slot::SIZES + at));
            let stride = stride?;
            let extent = starts_of_rows(
                extent?,
                stride,
                if axis + 1 == indices.len() { count } else { 1 },
            )
            .ok_or(Declined)?;
            let stride = stride.wrapping_mul(size);
            let bits = match self.known(Half::bits(index)) {
                Some(index) => {
                    decline_unless(index < extent)?;
                    let step = index.wrapping_mul(stride);
                    self.map([Half::bits(to)], |[address]| {
                        Some(address.wrapping_add(step))
                    })
                }
                None => self.map([to, index].map(Half::bits), |[address, index]| {
                    (index < extent).then_some(address.wrapping_add(index.wrapping_mul(stride)))
                }),
            };
            self.set(to, bits?, meta);
        }
        Ok(())
    }

    fn access(
        &mut self,
        access: &Access,
        tag: TypeTag,
        private: &mut PrivateObjects,
        c: &mut Context<'_, '_>,
    ) -> Attempt {
        let (lanes, size) = match access.content {
            Content::Number {
                width: width @ (8 | 16 | 32 | 64),
            } => (1, width / 8),
            Content::Lanes { lanes, size } => (lanes, size),
            Content::Number { .. } | Content::Pointer => return Err(Declined),
        };
        let addressing = self.addressing(access.base, access.index)?;
        let action = access.direction.action();
        let op = c.code.site_at(self.active.pc).op;
        let mut memory = c.memory.for_block(addressing.meta, action, op)?.typed(tag);
        let mut object = private.find(addressing.meta);
        if let Some(object) = &mut object {
            object.declare(Element { size, tag })?;
        }
        let mut loaded = SmallVec::<[Numbers; 1]>::new();
        for lane in 0..lanes {
            let offset = u32::from(lane) * u32::from(size);
            let part = Part {
                addressing,
                offset: offset.checked_add(access.offset).ok_or(Declined)?,
                // Only the first lane has to be aligned.
                misaligned: if lane == 0 { access.misaligned } else { 0 },
                size,
            };
            let value = access.value + Slot::from(lane);
            match (&mut object, access.direction) {
                (None, Direction::Load) => loaded.push(self.load(part, &mut memory)?),
                (None, Direction::Store) => self.store(part, value, &mut memory)?,
                (Some(object), Direction::Load) => {
                    loaded.push(self.load_privately(part, object, &memory)?)
                }
                (Some(object), Direction::Store) => {
                    self.store_privately(part, value, object, &memory)?
                }
            }
        }
        for (bits, to) in loaded.into_iter().zip(access.value..) {
            self.set(to, bits, 0);
        }
        Ok(())
    }

    /// Where in the allocation each thread accesses it. Declines unless all are in bounds and
    /// aligned.
    fn offsets(&mut self, part: Part, memory: &BlockAccess<'_>) -> Attempt<Numbers> {
        let locate = memory.locator(part.size.into());
        match part.plain_pointer() {
            Some(pointer) => self.map([pointer], |[bits]| {
                locate(Address::of(bits, part.misaligned))
            }),
            None => self.map(part.addressing.operands, |operands| {
                locate(part.address(operands)?)
            }),
        }
    }

    fn load(&mut self, part: Part, memory: &mut BlockAccess<'_>) -> Attempt<Numbers> {
        let mut numbers = self.offsets(part, memory)?;
        let by_size = [
            BlockAccess::load::<1>,
            BlockAccess::load::<2>,
            BlockAccess::load::<4>,
            BlockAccess::load::<8>,
        ];
        by_size[part.size.ilog2() as usize](memory, &self.active.threads, &mut numbers)?;
        Ok(numbers)
    }

    fn store(&mut self, part: Part, value: Slot, memory: &mut BlockAccess<'_>) -> Attempt {
        let offsets = self.offsets(part, memory)?;
        // Threads that all store to one address race.
        decline_unless(offsets.len() == self.active.threads.len())?;
        self.require_defined(value)?;
        let (threads, [numbers, ..]) = self.operands(&[Half::bits(value)], offsets.len());
        let by_size = [
            BlockAccess::store::<1>,
            BlockAccess::store::<2>,
            BlockAccess::store::<4>,
            BlockAccess::store::<8>,
        ];
        by_size[part.size.ilog2() as usize](memory, threads, &offsets, numbers)?;
        self.columns.recycle(offsets);
        Ok(())
    }

    /// The address that each thread accesses. Declines unless the way there is in bounds.
    fn addresses(&mut self, part: Part, memory: &BlockAccess<'_>) -> Attempt<Numbers> {
        let locate = memory.locator(part.size.into());
        self.map(part.addressing.operands, |operands| {
            let address = part.address(operands)?;
            locate(address).map(|_| address.bits())
        })
    }

    fn load_privately(
        &mut self,
        part: Part,
        object: &PrivateObject,
        memory: &BlockAccess<'_>,
    ) -> Attempt<Numbers> {
        let mut numbers = self.columns.numbers(self.active.threads.len());
        if let Some(pointer) = part.plain_pointer() {
            let count = self.count_for(&[pointer]);
            let (threads, [addresses, ..]) = self.operands(&[pointer], count);
            object.load(threads, addresses, part.misaligned, &mut numbers)?;
        } else {
            let addresses = self.addresses(part, memory)?;
            object.load(
                &self.active.threads,
                &addresses,
                part.misaligned,
                &mut numbers,
            )?;
            self.columns.recycle(addresses);
        }
        Ok(numbers)
    }

    fn store_privately(
        &mut self,
        part: Part,
        value: Slot,
        object: &mut PrivateObject,
        memory: &BlockAccess<'_>,
    ) -> Attempt {
        self.require_defined(value)?;
        let addresses = self.addresses(part, memory)?;
        let count = self.active.threads.len();
        let (threads, [numbers, ..]) = self.operands(&[Half::bits(value)], count);
        object.store(threads, &addresses, part.misaligned, numbers)?;
        self.columns.recycle(addresses);
        Ok(())
    }
}
