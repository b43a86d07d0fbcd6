//! Checkpoints: dense near the present and sparse far from it, within a budget of memory.
//!
//! The clock decides where they lie, and so only how long a replay takes, never what it gives.

use std::time::{Duration, Instant};

use mliri_machine::Machine;
use mliri_machine::program::Program;

use super::edits::Edit;

/// The running time between two checkpoints, unless taking one costs more than a quarter of that.
const INTERVAL: Duration = Duration::from_millis(40);
const MAX_COUNT: usize = 256;
const MAX_BYTES: u64 = 1 << 30;
const STEPS_BETWEEN_LOOKS: u64 = 256;

struct Checkpoint<'p> {
    machine: Machine<'p>,
    weight: u64,
}

pub struct History<'p> {
    /// In order of time. The first is the machine before it ran, and stays.
    checkpoints: Vec<Checkpoint<'p>>,
    /// In order of time. None lies after the present.
    edits: Vec<Edit<'p>>,
    since: Instant,
    interval: Duration,
    last_look: u64,
}

impl<'p> History<'p> {
    /// `start` is on the stepping tier, has its entry point and has not run.
    pub fn new(start: &Machine<'p>) -> Self {
        let checkpoints = vec![Checkpoint {
            machine: start.clone(),
            weight: 0,
        }];
        Self {
            checkpoints,
            edits: Vec::new(),
            since: Instant::now(),
            interval: INTERVAL,
            last_look: 0,
        }
    }

    pub(super) fn program(&self) -> &'p Program {
        self.checkpoints[0].machine.program()
    }

    pub(super) fn edits(&self) -> &[Edit<'p>] {
        &self.edits
    }

    pub(super) fn add_edit(&mut self, edit: Edit<'p>) {
        self.drop_checkpoints_from(edit.machine.steps());
        self.edits.push(edit);
    }

    pub(super) fn undo_edits_from(&mut self, time: u64) {
        let kept = self
            .edits
            .partition_point(|edit| edit.machine.steps() < time);
        if let Some(first) = self.edits.split_off(kept).first() {
            self.drop_checkpoints_from(first.machine.steps());
        }
    }

    fn drop_checkpoints_from(&mut self, time: u64) {
        let kept = self
            .checkpoints
            .partition_point(|it| it.machine.steps() < time);
        self.checkpoints.truncate(kept.max(1));
    }

    /// To be called between the steps of a replay. It drops the output, which has been shown
    /// before, and makes the edits of this time again.
    #[inline]
    pub(super) fn prepare_for_step(&mut self, machine: &mut Machine<'p>) {
        if machine.has_output() {
            machine.take_output();
        }
        let is_due = |edit: &&Edit<'p>| edit.machine.steps() == machine.steps();
        if let Some(edit) = self
            .edits
            .iter()
            .rfind(is_due)
            .filter(|_| !machine.is_over())
        {
            *machine = edit.machine.clone();
        }
        self.pass(machine);
    }

    /// The time since the run last moved was not spent on it.
    pub(super) fn resume(&mut self) {
        self.since = Instant::now();
    }

    /// To be called with the settled machine as it moves on.
    #[inline]
    pub fn pass(&mut self, machine: &Machine<'p>) {
        if machine.steps().abs_diff(self.last_look) >= STEPS_BETWEEN_LOOKS {
            self.last_look = machine.steps();
            if self.since.elapsed() >= self.interval {
                self.keep(machine);
            }
        }
    }

    fn keep(&mut self, machine: &Machine<'p>) {
        let started = Instant::now();
        let weight = machine.weight();
        if let Err(position) = self
            .checkpoints
            .binary_search_by_key(&machine.steps(), |checkpoint| checkpoint.machine.steps())
            && weight <= MAX_BYTES
        {
            self.checkpoints.insert(
                position,
                Checkpoint {
                    machine: machine.clone(),
                    weight,
                },
            );
            self.thin(machine.steps());
            self.interval = INTERVAL.max(4 * started.elapsed());
        }
        self.resume();
    }

    /// Drops those whose loss leaves the smallest gap for its distance from now.
    fn thin(&mut self, now: u64) {
        while self.checkpoints.len() > MAX_COUNT
            || self
                .checkpoints
                .iter()
                .map(|checkpoint| checkpoint.weight)
                .sum::<u64>()
                > MAX_BYTES
        {
            let time = |index: usize| {
                self.checkpoints
                    .get(index)
                    .map(|checkpoint| checkpoint.machine.steps())
            };
            let loss = |index: usize| {
                let before = time(index - 1).unwrap_or(0);
                let taken_at = time(index).unwrap_or(0);
                (time(index + 1).unwrap_or(taken_at) - before) as f64
                    / taken_at.abs_diff(now) as f64
            };
            let Some(cheapest) =
                (1..self.checkpoints.len()).min_by(|&a, &b| loss(a).total_cmp(&loss(b)))
            else {
                return;
            };
            self.checkpoints.remove(cheapest);
        }
    }

    /// The settled machine after `time` steps, or at the end of the run, with no output waiting.
    pub fn machine_at(&mut self, time: u64) -> Machine<'p> {
        self.replay_to(time).0
    }

    /// As [`Self::machine_at`], but never later than `time`. That may lie within one op, since a
    /// matrix product counts the steps that its body would have taken.
    pub(super) fn machine_up_to(&mut self, time: u64) -> Machine<'p> {
        match self.replay_to(time) {
            (machine, _) if machine.steps() <= time => machine,
            (_, earlier) => self.machine_at(earlier),
        }
    }

    /// Also gives the last time before that at which the replay stood between two ops.
    fn replay_to(&mut self, time: u64) -> (Machine<'p>, u64) {
        let latest = self
            .checkpoints
            .partition_point(|checkpoint| checkpoint.machine.steps() <= time)
            - 1;
        let checkpoint = &self.checkpoints[latest].machine;
        let mut edited = self.edits.iter().map(|edit| &edit.machine);
        let edited = edited.rfind(|it| (checkpoint.steps()..=time).contains(&it.steps()));
        let mut machine = edited.unwrap_or(checkpoint).clone();
        self.resume();
        let mut earlier = machine.steps();
        loop {
            machine.settle();
            machine.take_output();
            if machine.is_over() || machine.steps() >= time {
                return (machine, earlier);
            }
            earlier = machine.steps();
            self.pass(&machine);
            _ = machine.run_on_this_stack(STEPS_BETWEEN_LOOKS.min(time - machine.steps()));
        }
    }
}
