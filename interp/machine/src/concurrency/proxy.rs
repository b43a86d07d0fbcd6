//! The async proxy (PTX ISA, "Async proxy"). Bulk copies and `wgmma` see an ordinary store to
//! shared memory only if a proxy fence follows it.
//!
//! Any fence that the store happens before counts, even if nothing orders that fence before the
//! read. So a missing fence can be overlooked, but none is demanded in vain.

use super::clock::{Clock, FIRST_AGENT};
use super::races::Detector;
use super::shadow::Stamp;
use crate::machine::Machine;
use crate::memory::{Access, Action, Kind};
use crate::stop::{Result, Stop, Ub};

#[derive(Clone, Default)]
pub(super) struct Proxy {
    is_checked: bool,
    /// Whether the accesses now go through it.
    is_reading: bool,
    /// What happens before some proxy fence.
    pub fenced: Clock,
}

impl Detector {
    /// `stamps` are those of one location of the access, at `offset`.
    #[inline]
    pub(super) fn check_proxy(
        &self,
        access: &Access,
        stamps: [Stamp; 3],
        offset: usize,
    ) -> Result<()> {
        if !self.proxy.is_reading
            || access.action != Action::Read
            || access.extent.kind != Kind::Shared
        {
            return Ok(());
        }
        // A copy has overwritten the location, perhaps after the atomic writes that the other
        // stamps may hold.
        if stamps[0].thread >= FIRST_AGENT {
            return Ok(());
        }
        let is_unseen = |own: &Stamp| {
            own.writes()
                && own.thread < FIRST_AGENT
                && !self.proxy.fenced.covers(own.thread, own.time)
        };
        let Some(write) = stamps.into_iter().find(is_unseen) else {
            return Ok(());
        };
        let writer = self.roster.describe(write.thread);
        let read = format!("an asynchronous read at offset {offset} of shared memory");
        let message =
            format!("{read} follows a write by {writer}, with no proxy fence between them");
        let stop = Stop::ub(Ub::DataRace, message)
            .at(access.op)
            .with_note(write.op(), "the write is here");
        Err(stop.with_note(
            None,
            "bulk copies and wgmma see it only after a `fence.proxy.async`",
        ))
    }
}

impl Machine<'_> {
    /// From now on a read through the async proxy needs a fence.
    pub fn demand_proxy_fences(&mut self) {
        self.memory.races.proxy.is_checked = true;
    }

    /// `fence.proxy.async`, for shared memory.
    pub fn fence_async_proxy(&mut self) {
        if self.memory.races.proxy.is_checked {
            let past = self.release();
            self.memory.races.proxy.fenced.join(&past);
        }
    }

    /// As [`Self::asynchronously`], for the reads of a bulk copy or of `wgmma`.
    pub fn read_through_async_proxy<T>(
        &mut self,
        reads: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Clock)> {
        self.memory.races.proxy.is_reading = self.memory.races.proxy.is_checked;
        let result = self.asynchronously(reads);
        self.memory.races.proxy.is_reading = false;
        result
    }
}
