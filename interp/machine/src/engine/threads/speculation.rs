//! Clusters on several cores. Their serial order defines the result, and the cores only guess at
//! it.
//!
//! In a wave each core runs some consecutive clusters on a copy of the machine. The copies are then
//! taken over in order, as long as each did nothing but access bytes that no earlier one wrote, and
//! write bytes that none accessed. From the first that did anything else, or stopped, the kernel
//! goes on serially. So timing decides only how fast a run is.

use std::ops::Range;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::checks::races::shadow::Excerpt;
use crate::engine::machine::{Machine, OpContext};
use crate::memory::Fingerprint;
use crate::meter;
use crate::stop::require;

/// What a wave must have to do, besides copying memory, and how long one should last.
const LEAST_WORK: Duration = Duration::from_millis(60);
const WAVE: Duration = Duration::from_millis(400);
/// To copy it, and to take its epochs over.
const NANOSECONDS_FOR_A_BYTE: u64 = 30;
const MEASURED_CLUSTERS: u32 = 4;
const LEAST_CLUSTERS: u32 = 8;
/// The copies together hold at most this many bytes of the program's memory.
const MAX_COPIED: u64 = 1 << 30;
/// A copy that reads stale memory may never end. It gets this many times the steps that are
/// expected.
const PATIENCE: u64 = 16;

/// How fast a kernel's clusters have run.
#[derive(Clone)]
pub(super) struct Pace {
    /// At the last look.
    mark: Mark,
    /// The least time that one has taken between two looks, since the host may be busy, and the
    /// most steps.
    time: Duration,
    steps: u64,
    /// No wave can be taken over once this has changed.
    fingerprint: SideEffects,
    next_look: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct SideEffects {
    memory: Fingerprint,
    state_uses: u64,
    threads: u32,
}

/// How far a kernel had got at some moment.
#[derive(Clone, Copy)]
struct Mark {
    time: Instant,
    steps: u64,
    clusters: u32,
}

/// What a copy has done.
struct Guess<'p> {
    machine: OpContext<'p>,
    clusters: u32,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    accesses: Vec<Excerpt>,
}

impl<'p> OpContext<'p> {
    /// To be called as a kernel starts. `None` if it must run serially.
    pub(super) fn pace(&self, is_alone: bool) -> Option<Pace> {
        let fingerprint = self
            .fingerprint()
            .filter(|_| is_alone && self.options().seed == 0)?;
        Some(Pace {
            mark: Mark {
                time: Instant::now(),
                steps: self.steps(),
                clusters: 0,
            },
            time: Duration::MAX,
            steps: 0,
            fingerprint,
            next_look: 1,
        })
    }

    /// Changes with whatever a kernel can do that is not an access or a line of output.
    fn fingerprint(&self) -> Option<SideEffects> {
        Some(SideEffects {
            memory: self.memory.fingerprint()?,
            state_uses: self.state_uses,
            threads: self.memory.checks.races.thread_table.count(),
        })
    }

    /// Called when no cluster is running. May run any number of those that come next.
    pub(super) fn speculate(&mut self) {
        let Some(grid) = self
            .threads
            .grid
            .as_mut()
            .filter(|_| self.threads.has_long_budget)
        else {
            return;
        };
        let done = grid.admitted;
        let left = grid.end - grid.admitted;
        let Some(mut pace) = grid.pace.take_if(|pace| done >= pace.next_look && left > 1) else {
            return;
        };
        // A copy hands over no crowds.
        let has_crowds = !self.memory.checks.races.forgetting.exact.is_empty();
        if self.fingerprint() != Some(pace.fingerprint) || self.memory.has_atomics() || has_crowds {
            return;
        }
        let mark = pace.mark;
        pace.time = pace.time.min(mark.time.elapsed() / (done - mark.clusters));
        pace.steps = pace
            .steps
            .max((self.steps() - mark.steps) / u64::from(done - mark.clusters));
        let bytes = self.memory.used();
        let overhead = Duration::from_nanos(bytes.saturating_mul(NANOSECONDS_FOR_A_BYTE));
        // The first cluster also pays for decoding.
        let is_measured = done >= MEASURED_CLUSTERS || pace.time * done >= LEAST_WORK;
        let mut count = 0;
        if is_measured && pace.time.saturating_mul(left) >= LEAST_WORK + overhead * 4 {
            let cores = rayon::current_num_threads()
                .min((MAX_COPIED / bytes.max(1)) as usize)
                .min(left as usize) as u32;
            let wanted = WAVE.max(overhead * 4).div_duration_f64(pace.time) as u32;
            count = wanted.max(LEAST_CLUSTERS).saturating_mul(cores).min(left);
            if cores < 2
                || !self.run_wave(
                    done..done + count,
                    cores,
                    pace.steps.saturating_mul(PATIENCE),
                )
            {
                return;
            }
        }
        pace.mark = Mark {
            time: Instant::now(),
            steps: self.steps(),
            clusters: done + count,
        };
        pace.next_look = if count > 0 {
            done + count + 1
        } else {
            2 * done
        };
        self.threads
            .grid
            .iter_mut()
            .for_each(|grid| grid.pace = Some(pace.clone()));
    }

    /// Whether all of it could be taken over.
    fn run_wave(&mut self, clusters: Range<u32>, cores: u32, steps_each: u64) -> bool {
        let boundary = |part: u32| {
            clusters.start + (clusters.len() as u64 * u64::from(part) / u64::from(cores)) as u32
        };
        let shadows = self.memory.take_race_shadows();
        let guess =
            |part| Machine(self.clone()).guess(boundary(part)..boundary(part + 1), steps_each);
        let guesses: Vec<_> = (0..cores).into_par_iter().map(guess).collect();
        self.memory.restore_race_shadows(shadows);
        let steps = self.steps();
        let agents = self.memory.checks.races.agents;
        let chooser = self.env.chooser.clone();
        guesses.into_iter().all(|guess| {
            let Some(Guess {
                machine,
                clusters,
                stdout,
                stderr,
                accesses,
            }) = guess
            else {
                return false;
            };
            let spent = machine.steps() - steps;
            let shift = self.memory.checks.races.agents - agents;
            let fits = self.steps().saturating_add(spent) < self.options().max_steps
                && machine
                    .memory
                    .checks
                    .races
                    .agents
                    .checked_add(shift)
                    .is_some_and(|agents| agents < u32::MAX / 2);
            let elements = machine.meter.elements - self.meter.elements;
            let fits = fits && meter::spend(elements as usize).is_ok();
            if !fits
                || self
                    .memory
                    .take_over(&machine.memory, &accesses, shift)
                    .is_err()
            {
                return false;
            }
            self.count_steps(spent);
            self.memory.checks.races.agents = machine.memory.checks.races.agents + shift;
            self.env.chooser.add_counts(&chooser, &machine.env.chooser);
            self.threads.latest = self.threads.latest.max(machine.threads.latest);
            self.threads
                .grid
                .iter_mut()
                .for_each(|grid| grid.admitted += clusters);
            self.print(&stdout);
            self.print_error(&stderr);
            true
        })
    }
}

impl<'p> Machine<'p> {
    fn guess(mut self, clusters: Range<u32>, steps_each: u64) -> Option<Guess<'p>> {
        let fingerprint = self.fingerprint();
        let doubts = self.memory.checks.races.count_doubts();
        let last_step = self
            .steps()
            .saturating_add(steps_each.saturating_mul(clusters.len() as u64));
        let grid = self.threads.grid.as_mut()?;
        grid.admitted = clusters.start;
        grid.end = clusters.end;
        grid.is_copy = true;
        grid.has_overlapped = false;
        self.take_output();
        self.admit_cluster();
        let first = self.resume_next().ok()?;
        first.map_or(Ok(()), |flow| self.follow(flow)).ok()?;
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        loop {
            let ending = self
                .run(
                    last_step
                        .checked_sub(self.steps())
                        .filter(|&left| left > 0)?,
                )
                .ok()?;
            let mut printed =
                Some(self.take_output()).filter(|printed| printed.warnings.is_empty())?;
            stdout.append(&mut printed.stdout);
            stderr.append(&mut printed.stderr);
            if ending.is_some() {
                break;
            }
        }
        let is_plain = self.threads.grid.as_ref()?.has_run_serially() && !self.memory.has_atomics();
        require(self.memory.checks.races.count_doubts() == doubts)?;
        require(is_plain && self.fingerprint() == fingerprint)?;
        let accesses = self.memory.take_race_shadows().excerpts();
        Some(Guess {
            machine: self.0,
            clusters: clusters.len() as u32,
            stdout,
            stderr,
            accesses,
        })
    }
}
