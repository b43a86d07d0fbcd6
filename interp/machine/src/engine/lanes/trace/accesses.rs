//! Addresses, loads and stores. The tracer accepts just the accesses that would take the quick
//! path, so no check misses one that it wants to see.

use mliri_semantics::int::{Cast, Flags};

use super::{Bits, Scalar, Tracer};
use crate::allocation::Action;
use crate::engine::lanes::nest::{Buffer, BufferId, Packing, Place, Statement};
use crate::instruction::{
    Access, Content, Direction, Index, Primitive, Slot, memref_slot, starts_of_rows,
};
use crate::memory::TypeTag;
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::{AllocationId, Pointer, provenance};

impl Scalar {
    /// The allocation that it may reach, as a pointer.
    pub fn allocation(self) -> Option<AllocationId> {
        Pointer::allocation_in(self.meta)
    }
}

impl Tracer<'_, '_> {
    /// Declines if a pointer is poison or undef.
    pub fn require_pointer(&self, pointer: Scalar) -> Attempt {
        decline_unless(pointer.meta & provenance::NOT_DEFINED == 0)
    }

    /// The buffer of a pointer's allocation. The nest declines unless that has `size` bytes from
    /// the pointer on, and admits the action.
    fn reach(&mut self, pointer: Scalar, size: u8, action: Action) -> Attempt<BufferId> {
        let addresses = self
            .cx
            .memory
            .quick_span(pointer.meta, action)?
            .addresses()?;
        let allowed = addresses.start..=addresses.end - i64::from(size);
        let is_same = |buffer: &Buffer| match *buffer {
            Buffer::Memory { meta, .. } => Pointer::allocation_in(meta) == pointer.allocation(),
            Buffer::Tensor { .. } => false,
        };
        let buffers = &mut self.nest.buffers;
        let buffer = BufferId(buffers.iter().position(is_same).unwrap_or_else(|| {
            let meta = pointer.meta;
            buffers.push(Buffer::Memory { meta, addresses });
            buffers.len() - 1
        }));
        if !self.seen.uses.contains(&(buffer, pointer.meta, action)) {
            self.seen.uses.push((buffer, pointer.meta, action));
        }
        self.seen.in_bounds.push((buffer, pointer.affine(), size));
        self.confine(pointer, allowed, 1)?;
        Ok(buffer)
    }

    /// Moves a pointer by an index, and then by an offset. With `in_bounds`, each address on the
    /// way must lie in its allocation.
    pub(super) fn offset(
        &mut self,
        mut pointer: Scalar,
        index: Option<Index>,
        offset: i64,
        in_bounds: bool,
    ) -> Attempt<Scalar> {
        self.require_pointer(pointer)?;
        if in_bounds {
            self.reach(pointer, 0, Action::Read)?;
        }
        let by_index = match index {
            Some(index) => Some((i64::from(index.scale), self.count_of(index)?)),
            None => None,
        };
        let by_offset = (offset != 0).then_some((1, Scalar::index(offset)));
        for (scale, count) in by_index.into_iter().chain(by_offset) {
            pointer = self.add_multiple(pointer, scale, count)?;
            if in_bounds {
                self.reach(pointer, 0, Action::Read)?;
            }
        }
        Ok(pointer)
    }

    /// The number of elements that an index stands for, in 64 bits.
    fn count_of(&mut self, index: Index) -> Attempt<Scalar> {
        let mut count = self.frame.read(index.slot);
        if index.width < 64 {
            let extend = Primitive::IntCast {
                cast: Cast::SExt,
                from: index.width.into(),
                to: 64,
                flags: Flags::NONE,
            };
            count = self.compute(extend, &[count])?;
        }
        if !index.may_be_negative {
            self.require_within(count, 0..=i64::MAX)?;
        }
        Ok(count)
    }

    /// The address of a memref's element of `size` bytes, which must start a row of `count`
    /// adjacent ones. `descriptor` is what the memref's slots hold.
    pub fn element(
        &mut self,
        descriptor: &[Scalar],
        indices: &[Scalar],
        size: i64,
        count: u32,
    ) -> Attempt<Scalar> {
        let rank = indices.len();
        decline_unless(descriptor.len() == memref_slot::SIZES + 2 * rank)?;
        let base = descriptor[memref_slot::BASE];
        self.require_pointer(base)?;
        let mut address = self.add_multiple(base, size, descriptor[memref_slot::OFFSET])?;
        for (axis, &index) in indices.iter().enumerate() {
            let extent = self.fixed(descriptor[memref_slot::SIZES + axis])?;
            let stride = descriptor[memref_slot::SIZES + rank + axis].literal()?;
            let count = if axis + 1 == rank { count } else { 1 };
            let starts = starts_of_rows(extent as u64, stride as u64, count).ok_or(Declined)?;
            self.require_within(index, 0..=starts as i64 - 1)?;
            let bytes = stride.checked_mul(size).ok_or(Declined)?;
            address = self.add_multiple(address, bytes, index)?;
        }
        Ok(address)
    }

    pub(super) fn access(&mut self, access: &Access, tag: TypeTag) -> Attempt {
        let Access {
            direction,
            content,
            value,
            base,
            index,
            offset,
            misaligned,
            // The quick path wants every address on the way in bounds, whatever this says.
            in_bounds: _,
        } = *access;
        let (lanes, size) = match content {
            Content::Number {
                width: width @ (8 | 16 | 32 | 64),
            } => (1, width / 8),
            Content::Lanes { lanes, size } => (lanes, size),
            Content::Number { .. } | Content::Pointer => return Err(Declined),
        };
        let mut first = self.frame.read(base);
        if index.is_some() || offset != 0 {
            first = self.offset(first, index, offset.into(), true)?;
        }
        self.require_aligned(first, i64::from(misaligned) + 1)?;
        for lane in 0..lanes {
            let address = match lane {
                0 => first,
                _ => self.add_multiple(first, size.into(), Scalar::index(lane.into()))?,
            };
            let slot = value + Slot::from(lane);
            match direction {
                Direction::Load => {
                    let loaded = self.load_as(address, size, tag)?;
                    self.frame.write(slot, loaded);
                }
                Direction::Store => {
                    let stored = self.frame.read(slot);
                    self.store_as(address, size, stored, tag)?;
                }
            }
        }
        Ok(())
    }

    /// The nest declines unless an address is a multiple of a power of two.
    fn require_aligned(&mut self, address: Scalar, align: i64) -> Attempt {
        self.seen.misaligned |= align - 1;
        match align {
            1 => Ok(()),
            _ => self.confine(address, i64::MIN..=i64::MAX, align),
        }
    }

    /// Loads a number of 1, 2, 4 or 8 bytes from memory.
    pub fn load(&mut self, address: Scalar, size: u8) -> Attempt<Scalar> {
        self.load_as(address, size, TypeTag::UNTYPED)
    }

    fn load_as(&mut self, address: Scalar, size: u8, tag: TypeTag) -> Attempt<Scalar> {
        let buffer = self.reach(address, size, Action::Read)?;
        let loaded = self.load_from(buffer, address, size)?;
        if tag != TypeTag::UNTYPED
            && let Bits::Node(node) = loaded.bits
        {
            // The types of its bytes are checked only if the load stays.
            self.nest.required.push(node);
            self.seen.types.entry(buffer).or_default().add_reader(tag);
        }
        Ok(loaded)
    }

    /// Stores a number of 1, 2, 4 or 8 bytes to memory.
    pub fn store(&mut self, address: Scalar, size: u8, value: Scalar) -> Attempt {
        self.store_as(address, size, value, TypeTag::UNTYPED)
    }

    fn store_as(&mut self, address: Scalar, size: u8, value: Scalar, tag: TypeTag) -> Attempt {
        let buffer = self.reach(address, size, Action::Write)?;
        self.seen.types.entry(buffer).or_default().add_writer(tag)?;
        self.store_to(buffer, address, size, value)
    }

    /// The address must have been confined to the buffer.
    pub(super) fn load_from(
        &mut self,
        buffer: BufferId,
        address: Scalar,
        size: u8,
    ) -> Attempt<Scalar> {
        let to = self.nest.add_node(Packing::of_width(8 * u32::from(size)));
        let statement = match address.affine() {
            Some(address) => {
                let place = Place {
                    buffer,
                    address,
                    size,
                };
                Statement::Load { to, place }
            }
            None => Statement::Gather {
                to,
                address: self.node_of(address, Packing::U64)?,
                buffer,
                size,
            },
        };
        self.emit(statement)?;
        Ok(Scalar::number(Bits::Node(to)))
    }

    /// The address must have been confined to the buffer. One that depends on data declines, since
    /// nothing tells which iterations it makes depend on each other.
    pub(super) fn store_to(
        &mut self,
        buffer: BufferId,
        address: Scalar,
        size: u8,
        value: Scalar,
    ) -> Attempt {
        decline_unless(value.meta == 0)?;
        let place = Place {
            buffer,
            address: address.affine().ok_or(Declined)?,
            size,
        };
        let from = self.node_of(value, Packing::of_width(8 * u32::from(size)))?;
        self.emit(Statement::Store { from, place })
    }
}
