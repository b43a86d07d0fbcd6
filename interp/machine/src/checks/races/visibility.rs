//! Reads that see only some of the writes that happen before them, as when a copy engine bypasses a
//! cache. The dialect says which writes those are.

use mliri_ir::OpId;

use super::RaceDetector;
use super::clock::{FIRST_AGENT, VectorClock};
use super::shadow::{Epoch, WRITTEN};
use crate::allocation::{Action, Kind};
use crate::checks::Access;
use crate::stop::{Result, Stop, ThreadName};

/// What the reads that are under way can see.
#[derive(Clone)]
pub struct Visibility {
    /// A thread's write is visible if this covers it. That of an asynchronous operation always is.
    pub visible: VectorClock,
    /// The kinds of memory that this holds for.
    pub concerns: fn(Kind) -> bool,
    pub report: fn(&UnseenWrite) -> Stop,
}

/// A write that a read depends on and cannot see.
pub struct UnseenWrite {
    pub op: OpId,
    pub writer: ThreadName,
    pub offset: usize,
}

impl RaceDetector {
    /// `epochs` are those of one location of the access, at `offset`.
    #[inline]
    pub(crate) fn check_visibility(
        &self,
        access: &Access,
        epochs: [Epoch; 3],
        offset: usize,
    ) -> Result<()> {
        let Some(Visibility {
            visible,
            concerns,
            report,
        }) = &self.visibility
        else {
            return Ok(());
        };
        if access.action != Action::Read || !concerns(access.extent.kind) {
            return Ok(());
        }
        // A copy has overwritten the location, perhaps after the atomic writes that the other
        // epochs may hold.
        if epochs[WRITTEN].thread >= FIRST_AGENT {
            return Ok(());
        }
        let is_unseen = |earlier: &Epoch| {
            earlier.writes()
                && earlier.thread < FIRST_AGENT
                && !visible.covers(earlier.thread, earlier.time)
        };
        let Some(write) = epochs.into_iter().find(is_unseen) else {
            return Ok(());
        };
        let unseen = UnseenWrite {
            op: write.op(),
            writer: self.thread_table.name(write.thread),
            offset,
        };
        Err(report(&unseen).at(access.op))
    }
}
