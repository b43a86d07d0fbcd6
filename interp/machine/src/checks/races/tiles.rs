//! Checking all rows of a tile at once.

use std::ops::Range;

use super::RaceDetector;
use super::shadow::{Epoch, Shadow};
use crate::checks::Access;
use crate::stop::{Attempt, decline_unless};

impl RaceDetector {
    /// Records that a thread of a grid reads each of the ranges, as it does the first in `access`.
    /// `bounds` has every bit that is set in an offset at which one starts or ends within the
    /// allocation. It declines at the first location where there is more to do than to record.
    pub(crate) fn admit_reads(
        &mut self,
        access: &Access,
        bounds: usize,
        ranges: impl Iterator<Item = Range<usize>>,
        shadow: &mut Option<Box<Shadow>>,
    ) -> Attempt {
        decline_unless(self.verdict.is_none())?;
        if self.exempts(access.is_constant, &access.extent) {
            return Ok(());
        }
        let is_on_grid = self.private_from.is_some();
        decline_unless(is_on_grid && !self.is_second_run() && self.inquiries.is_empty())?;
        let shadow = self.shadow_in(shadow, access.allocation, access.extent.size);
        decline_unless(shadow.crowds.is_empty() && !shadow.has_atomics())?;
        let shift = shadow.fit_to_bounds(bounds as u64)?;
        let access_epoch = self.epoch(access);
        // The rows of a tile have mostly met the same accesses, and are judged once.
        let mut judged: Option<([Epoch; 3], usize)> = None;
        for bytes in ranges {
            for cell in bytes.start >> shift..bytes.end.div_ceil(1 << shift) {
                let epochs = shadow.epochs(cell);
                let plane = match judged {
                    Some((known, plane)) if known == epochs => plane,
                    _ => {
                        let conflicts = |earlier| self.conflicts(earlier, access_epoch);
                        decline_unless(!epochs.into_iter().any(conflicts))?;
                        let plane = self.plane_for(access_epoch, epochs);
                        judged = Some((epochs, plane));
                        plane
                    }
                };
                shadow.record(cell..cell + 1, plane, access_epoch)?;
            }
        }
        Ok(())
    }
}
