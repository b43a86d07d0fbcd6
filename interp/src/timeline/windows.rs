//! The past in pieces, the latest first. They grow, since what is sought is mostly near.

use mliri_machine::Machine;

use super::History;

const FIRST_LENGTH: u64 = 1 << 10;

pub(super) struct Windows {
    /// Of the next window.
    end: u64,
    length: u64,
    longest: u64,
    /// The lengths so far. An op that counts as more steps than its window has adds no more.
    covered: u64,
}

/// A stretch of the run, with the machine at its start.
pub(super) struct Window<'p> {
    pub machine: Machine<'p>,
    pub end: u64,
}

impl Windows {
    pub fn before(end: u64, longest: u64) -> Self {
        Self {
            end,
            length: FIRST_LENGTH,
            longest,
            covered: 0,
        }
    }

    pub fn covered(&self) -> u64 {
        self.covered
    }

    /// Makes the next window end at this time, within the last one.
    pub fn resume_at(&mut self, end: u64) {
        self.end = end;
    }

    pub fn next<'p>(&mut self, history: &mut History<'p>) -> Option<Window<'p>> {
        let end = Some(self.end).filter(|&end| end > 0)?;
        let machine = history.machine_up_to(end.saturating_sub(self.length));
        self.end = machine.steps();
        self.covered += self.length;
        self.length = self.longest.min(8 * self.length);
        Some(Window { machine, end })
    }
}
