//! On the grid a location remembers only two accesses besides its last write.
//!
//! That loses no race while blocks run one after another and have only their barriers: a barrier
//! orders all of a block's earlier accesses or none. Any other order may cover the two that are
//! remembered, and not one that was forgotten. The allocation is then *doubted*, and the kernel runs
//! again with a [`crowd`](super::crowd) for each of its locations.

use rustc_hash::FxHashSet;

use super::RaceDetector;
use super::clock::FIRST_AGENT;
use super::shadow::{Epoch, FIRST, LATEST};
use crate::allocation::Extent;

/// Allocations go by their addresses, which are the same in each run and each cluster.
#[derive(Clone, Default)]
pub(crate) struct Forgetting {
    /// Those of the running kernel that are doubted.
    pub doubted: FxHashSet<u64>,
    /// In a second run, those of which nothing is forgotten.
    pub exact: FxHashSet<u64>,
}

impl RaceDetector {
    /// Whether the accesses that a location has no room for go to its crowd.
    #[inline]
    pub(super) fn keeps_crowds(&self, extent: &Extent) -> bool {
        self.private_from.is_none() || self.forgetting.exact.contains(&extent.base)
    }

    /// Whether an access of the grid, which follows the epochs of its location, may still race with
    /// one that is forgotten.
    #[inline]
    pub(super) fn is_doubtful(&self, access_epoch: Epoch, epochs: [Epoch; 3]) -> bool {
        let is_ordered_otherwise = |earlier: Epoch| {
            earlier.thread < FIRST_AGENT
                && earlier.may_conflict_with(access_epoch)
                && !earlier.precedes_by_barrier(self.block, self.current.thread)
        };
        let has_been_full = epochs[LATEST].time != 0;
        has_been_full
            && self.private_from.is_some()
            && (is_ordered_otherwise(epochs[FIRST]) || is_ordered_otherwise(epochs[LATEST]))
    }
}
