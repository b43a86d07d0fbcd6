//! What is noted of a run as it goes, so that a page can replay the parts that it shows.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;

use mliri_interp::{History, Machine, Output};

use crate::bodies::Bodies;
use crate::words::counted;

/// How many steps are kept from each end of the run. The steps of a body do not count.
const KEPT_STEPS: usize = 1000;
/// How many bytes of the program's output are kept.
const KEPT_OUTPUT: usize = 1 << 14;

/// The start of what a program has printed.
#[derive(Default)]
pub(super) struct Printed {
    kept: Vec<u8>,
    /// Of all of it.
    length: usize,
}

impl fmt::Display for Printed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.kept))?;
        match self.length - self.kept.len() {
            0 => Ok(()),
            rest => write!(f, "\n... and {} more", counted(rest, "byte")),
        }
    }
}

pub(crate) struct Witness<'p> {
    pub(super) history: History<'p>,
    bodies: Bodies<'p>,
    /// The times of the first steps that count, and of the latest ones after those.
    first_times: Vec<u64>,
    latest_times: VecDeque<u64>,
    /// How many steps of any kind were taken. A matrix product is one, but takes much time.
    pub(super) step_count: u64,
    /// The time of the last step of any kind.
    pub(super) last_time: u64,
    pub(super) output: Printed,
    /// For each warning so far, the last step before it was given.
    pub(super) warning_times: Vec<u64>,
}

impl<'p> Witness<'p> {
    /// `start` has not run.
    pub fn new(start: &Machine<'p>) -> Self {
        Self {
            history: History::new(start),
            bodies: Bodies::new(start.program().module()),
            first_times: Vec::new(),
            latest_times: VecDeque::new(),
            step_count: 0,
            last_time: 0,
            output: Printed::default(),
            warning_times: Vec::new(),
        }
    }

    /// To be called before each step.
    #[inline]
    pub fn note_step(&mut self, machine: &Machine<'p>) {
        self.history.pass(machine);
        self.step_count += 1;
        self.last_time = machine.steps();
        if self.bodies.is_inside(machine) {
            return;
        }
        if self.first_times.len() < KEPT_STEPS {
            return self.first_times.push(self.last_time);
        }
        if self.latest_times.len() == KEPT_STEPS {
            self.latest_times.pop_front();
        }
        self.latest_times.push_back(self.last_time);
    }

    pub fn note_output(&mut self, output: &Output) {
        for bytes in [&output.stdout, &output.stderr] {
            let room = KEPT_OUTPUT - self.output.kept.len();
            self.output.kept.extend(bytes.iter().take(room));
            self.output.length += bytes.len();
        }
        let times = output.warnings.iter().map(|_| self.last_time);
        self.warning_times.extend(times);
    }

    /// The times of the steps that are kept from the two ends.
    pub(super) fn ends(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let opening = self.first_times.last().map(|last| 0..last + 1);
        let closing = self
            .latest_times
            .front()
            .map(|&first| first..self.last_time + 1);
        opening.into_iter().chain(closing)
    }
}
