//! Making bytes invariant, and letting them change again.

use super::Memory;
use crate::allocation::ranges::ByteSet;
use crate::checks::invariants::InvariantId;
use crate::value::{AllocationId, Pointer};

impl Memory {
    pub fn new_invariant(&mut self) -> InvariantId {
        self.checks.invariants.issued += 1;
        InvariantId(self.checks.invariants.issued)
    }

    /// From now on it is undefined to change these bytes. Gives their allocation, unless it has
    /// ended or is constant anyway.
    pub fn make_invariant(
        &mut self,
        id: InvariantId,
        pointer: Pointer,
        size: u64,
    ) -> Option<AllocationId> {
        let op = self.op;
        let allocation = self.resolve(pointer).allocation()?;
        let entry = self.entry_mut(allocation).filter(|entry| !entry.constant)?;
        let start = pointer.address().checked_sub(entry.extent.base)?;
        let end = start.saturating_add(size).min(entry.extent.size);
        let sets = &mut entry.shadows.invariant;
        let known = sets.iter().rposition(|(other, _)| *other == id);
        let position = known.unwrap_or_else(|| {
            sets.push((id, ByteSet::default()));
            sets.len() - 1
        });
        let (_, set) = &mut sets[position];
        if !set.covers(&(start..end)) {
            set.insert(start..end, op);
        }
        entry.refresh_keys();
        Some(allocation)
    }

    pub fn end_invariant(&mut self, id: InvariantId, allocation: AllocationId) {
        self.alter(allocation, |entry| {
            entry.shadows.invariant.retain(|(other, _)| *other != id);
        });
    }
}
