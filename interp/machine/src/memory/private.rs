//! Stack objects whose contents lockstep has kept for the threads of a block.

use super::{Memory, Request, TypeTag};
use crate::allocation::State;
use crate::stop::{Result, Stop};
use crate::value::{AllocationId, Pointer};

impl Memory {
    /// Whether every bit of a live allocation is undef.
    pub(crate) fn is_fresh(&self, id: AllocationId) -> bool {
        self.entry(id).is_some_and(|entry| {
            let mut bytes_and_mask = entry.bytes.iter().chain(&entry.defined);
            entry.defined.len() == entry.bytes.len() && bytes_and_mask.all(|&byte| byte == 0)
        })
    }

    /// Another allocation of the same op, with the same size, alignment and lifetime.
    pub(crate) fn allocate_like(&mut self, model: Pointer) -> Result<Pointer> {
        let entry = model.allocation().and_then(|id| self.entry(id));
        let entry = entry.ok_or_else(|| Stop::invalid("a thread's stack object has ended"))?;
        let (extent, state) = (entry.extent, entry.state.clone());
        // An allocation is aligned as asked and no better, so its address tells what was asked.
        let request = Request {
            narrow: self.narrow.covers(extent.base),
            ..Request::new(extent.kind, extent.size, 1 << extent.base.trailing_zeros())
        };
        let running = self.op;
        self.op = extent.origin.unwrap_or(running);
        let pointer = self.allocate(request)?;
        if let State::Dormant(since) = state {
            self.op = since;
            self.end_lifetime(pointer);
        }
        self.op = running;
        Ok(pointer)
    }

    /// Fills a fresh allocation with elements of `size` bytes, which were written as this type. An
    /// element that is absent stays undef.
    pub(crate) fn set_elements(
        &mut self,
        pointer: Pointer,
        size: usize,
        tag: TypeTag,
        elements: impl Iterator<Item = Option<u64>>,
    ) -> Result<()> {
        let Some(entry) = pointer.allocation().and_then(|id| self.entry_mut(id)) else {
            return Ok(());
        };
        let is_typed = tag != TypeTag::UNTYPED;
        if is_typed {
            entry.prepare_types()?;
        }
        for (position, element) in elements.enumerate() {
            let Some(bits) = element else { continue };
            let bytes = position * size..(position + 1) * size;
            entry.bytes[bytes.clone()].copy_from_slice(&bits.to_le_bytes()[..size]);
            entry.defined[bytes.clone()].fill(!0);
            if is_typed {
                entry.types[bytes].fill(tag.0);
            }
        }
        Ok(())
    }
}
