//! A pointer that went through an integer gets the provenance of whatever allocation is at its
//! address, and keeps it. That misses an integer that strays exactly into another allocation.

use mliri_semantics::Word;

use super::Memory;
use crate::allocation::{Kind, addresses};
use crate::value::{AllocationId, Pointer, provenance};

const RECENT_LOOKUPS: usize = 1 << 10;

impl Memory {
    /// The pointer that an integer stands for. Where no allocation is at the address it has no
    /// provenance yet, but may gain one when it has moved.
    #[inline]
    pub fn pointer_from_bits(&mut self, word: Word) -> Pointer {
        if !word.is_defined() || word.bits == 0 {
            return Pointer::from_bits(word);
        }
        let id = self.allocation_at(word.bits).map_or(0, |id| id.0);
        Pointer(Word {
            bits: word.bits,
            meta: id | provenance::GUESSED,
        })
    }

    /// Guesses again for a pointer that was made from an integer and has no allocation yet. The
    /// arrays of a block's shared memory lie in one window, so a guess among them is never final.
    #[inline]
    pub fn resolve(&mut self, pointer: Pointer) -> Pointer {
        if pointer.is_guessed() {
            self.guess_again(pointer)
        } else {
            pointer
        }
    }

    fn guess_again(&mut self, pointer: Pointer) -> Pointer {
        let is_settled = match self.extent(pointer) {
            Some(extent) => extent.kind != Kind::Shared || extent.touches(pointer.address()),
            None => pointer.allocation().is_some() && pointer.address() >= addresses::SHARED_END,
        };
        if is_settled {
            return pointer;
        }
        Some(self.pointer_from_bits(pointer.to_bits()))
            .filter(|new| new.allocation().is_some())
            .unwrap_or(pointer)
    }

    /// Names the allocations that the addresses of shared memory stand for from now on.
    pub(crate) fn set_shared(&mut self, allocations: impl Iterator<Item = AllocationId>) {
        self.shared.clear();
        self.shared.extend(allocations);
    }

    fn allocation_at(&mut self, address: u64) -> Option<AllocationId> {
        self.own_allocation_at(address)
            .or_else(|| self.host_buffer_at(address))
    }

    /// Two such buffers may touch, and then the address belongs to the one that starts there.
    #[cold]
    fn host_buffer_at(&self, address: u64) -> Option<AllocationId> {
        let extent = |id: &AllocationId| self.table[id.index()].extent;
        let buffers = self.at_host_addresses.iter().copied();
        buffers
            .filter(|id| extent(id).touches(address))
            .max_by_key(|id| extent(id).base)
    }

    fn own_allocation_at(&mut self, address: u64) -> Option<AllocationId> {
        if address < addresses::SHARED_END {
            return self
                .shared
                .iter()
                .copied()
                .find(|id| self.table[id.index()].extent.touches(address));
        }
        if self.recent.is_empty() {
            self.recent = vec![AllocationId(0); RECENT_LOOKUPS];
        }
        let holds = |memory: &Self, id| {
            memory
                .entry(id)
                .is_some_and(|entry| entry.extent.touches(address))
        };
        let bucket =
            ((address >> 6).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as usize % RECENT_LOOKUPS;
        if !holds(self, self.recent[bucket]) {
            let arena = if self.narrow.covers(address) {
                &self.narrow
            } else {
                &self.wide
            };
            self.recent[bucket] = arena.candidate(address).filter(|&id| holds(self, id))?;
        }
        Some(self.recent[bucket])
    }
}
