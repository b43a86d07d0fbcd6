//! Iterations as lanes: a whole loop nest runs with each statement as one loop over a column.
//!
//! | module | job |
//! | --- | --- |
//! | `trace` | runs the nest once with unknown counters, and records a `nest` |
//! | `dependence` | tells whether the iterations of a loop are independent |
//! | `simplify`, `reroll` | remove loads and stores, and make the lanes of short vectors a loop |
//! | `widths` | chooses how many iterations of each independent loop run at a time |
//! | `schedule`, `registers`, `pattern` | turn the nest into steps on columns |
//! | `staging`, `execute` | run those on copies of what they store to |
//! | `recording`, `inputs` | join those parts, and tell when a trace can serve again |
//!
//! A loop that is not independent runs its iterations in order, so each sum rounds as it would
//! have. Lanes find no fault: at anything but the plain case they decline with nothing changed, and
//! the iterations run one by one. The loops within then get their own chances.

mod dependence;
mod execute;
mod inputs;
mod nest;
mod pattern;
mod recording;
mod registers;
mod reroll;
mod schedule;
mod simplify;
mod staging;
mod trace;
mod widths;

use std::sync::atomic::{AtomicBool, Ordering};

use mliri_ir::OpId;
use rustc_hash::FxHashMap;

use self::execute::Column;
use self::recording::{Recording, Sequel};
use self::trace::{Guesses, Slots};
pub use self::trace::{Iterations, MAX_TILE, Order, Scalar, Tile, Traced, TracedValues, Tracer};
use crate::engine::code::LoopIndex;
use crate::engine::machine::OpContext;
use crate::engine::program::Tier;
use crate::instruction::{Instruction, Target};
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::Values;

// Rough costs, in nanoseconds.
const TIME_OF_A_TRACE: u64 = 1500;
const TIME_TO_TRACE_ONE: u64 = 60;

/// After a failure, a run takes this many steps for each nanosecond that was lost before it tries a
/// loop again that has failed.
const PATIENCE: u64 = 64;
const MAX_RECORDINGS: usize = 64;

/// What a run keeps between nests.
pub(crate) struct Lanes {
    /// The count of steps from which loops that have failed are tried again.
    pub next_retry: u64,
    /// How many of the run's steps were taken as lanes.
    steps: u64,
    workspace: Option<Box<Workspace>>,
}

impl Default for Lanes {
    fn default() -> Self {
        Self {
            next_retry: TIME_OF_A_TRACE * PATIENCE,
            steps: 0,
            workspace: None,
        }
    }
}

impl Clone for Lanes {
    fn clone(&self) -> Self {
        Self {
            workspace: None,
            ..*self
        }
    }
}

/// Whether the last attempt to run an op as lanes failed, in any run of the program.
#[derive(Default)]
struct HasFailed(AtomicBool);

impl OpContext<'_> {
    /// Does all the work of the running op, which is a loop with a `trace` hook, and gives its
    /// results.
    pub fn run_as_lanes(&mut self) -> Attempt<Values> {
        // An op whose own instruction has declined is about to stop the run.
        let frame = &self.thread.frame;
        let is_general = matches!(
            frame.code.instructions[frame.pc as usize],
            Instruction::General
        );
        decline_unless(self.program().tier == Tier::Block && is_general)?;
        let HasFailed(has_failed) = self.prepared(|_| Ok(HasFailed::default()))?;
        match self.attempt_lanes(has_failed)? {
            Sequel::Results(results) => Ok(results),
            Sequel::Instruction(_) => unreachable!("an op was traced"),
        }
    }

    /// Runs the loop that the running frame is about to enter, as lanes if it can. Otherwise the
    /// frame goes on at the loop's header.
    pub(crate) fn enter_loop(&mut self, index: LoopIndex) {
        let loops = &self.thread.frame.code.loops;
        self.thread.frame.pc = match self.attempt_lanes(loops.has_failed(index)) {
            Ok(Sequel::Instruction(exit)) => exit,
            _ => loops.header(index),
        };
    }

    /// An attempt fails if it takes longer than the iterations would have.
    fn attempt_lanes(&mut self, has_failed: &AtomicBool) -> Attempt<Sequel<Values>> {
        let had_failed = has_failed.load(Ordering::Relaxed);
        decline_unless(!had_failed || self.steps() >= self.lanes.next_retry)?;
        let mut ledger = Ledger::default();
        let mut workspace = self.lanes.workspace.take().unwrap_or_default();
        let outcome = workspace.run(self, &mut ledger);
        self.lanes.workspace = Some(workspace);

        let loss = ledger.spent.saturating_sub(ledger.saved);
        if loss > 0 {
            let wait = if ledger.may_pay_back {
                0
            } else {
                loss.saturating_mul(PATIENCE)
            };
            self.lanes.next_retry = self.steps().saturating_add(wait);
        }
        if had_failed != (loss > 0) {
            has_failed.store(loss > 0, Ordering::Relaxed);
        }
        outcome
    }
}

impl crate::Machine<'_> {
    /// How many of the run's steps it has taken as lanes.
    pub fn steps_as_lanes(&self) -> u64 {
        self.lanes.steps
    }
}

/// Roughly the nanoseconds that an attempt has taken, and that its iterations would have.
#[derive(Default)]
struct Ledger {
    spent: u64,
    saved: u64,
    /// Whether the nest has left its first recording, which the next attempt may well use.
    may_pay_back: bool,
}

/// What only saves time.
#[derive(Default)]
struct Workspace {
    slots: Slots,
    guesses: Guesses,
    columns: Vec<Column>,
    /// The latest of each nest, by its function and its instruction.
    recordings: FxHashMap<(OpId, Target), Box<Recording>>,
    /// Whether there have been too many recordings to keep.
    has_forgotten: bool,
}

impl Workspace {
    /// Runs the nest at the running frame's instruction.
    fn run(&mut self, cx: &mut OpContext<'_>, ledger: &mut Ledger) -> Attempt<Sequel<Values>> {
        let key = (cx.thread.frame.code.function, cx.thread.frame.pc);
        let known = self.recordings.remove(&key);
        let is_first = known.is_none() && !self.has_forgotten;
        let (binding, recording) = match known.map(|known| (known.inputs.bind(cx), known)) {
            Some((Ok(binding), known)) => (binding, known),
            _ => {
                let recording = Box::new(self.record(cx, ledger)?);
                (recording.inputs.bind(cx)?, recording)
            }
        };
        ledger.spent += TIME_TO_TRACE_ONE;
        recording.check_limits(cx)?;
        ledger.spent += recording.time;
        let sequel = recording.run(cx, &binding, &mut self.columns)?;
        ledger.saved = recording.cost.time;
        cx.lanes.steps += recording.cost.steps;
        if self.recordings.len() == MAX_RECORDINGS {
            self.recordings.clear();
            self.has_forgotten = true;
        }
        if recording.inputs.are_worth_keeping {
            self.recordings.insert(key, recording);
            ledger.may_pay_back = is_first;
        }
        Ok(sequel)
    }

    fn record(&mut self, cx: &OpContext<'_>, ledger: &mut Ledger) -> Attempt<Recording> {
        ledger.spent += TIME_OF_A_TRACE;
        if cx.threads.has_grid() {
            return Err(Declined);
        }
        let frame = &cx.thread.frame;
        let mut tracer = Tracer::new(cx, &mut self.slots, &mut self.guesses);
        let sequel = match frame.code.instructions[frame.pc as usize] {
            Instruction::EnterLoop(index) => tracer.natural_loop(index).map(Sequel::Instruction),
            _ => tracer.general().map(Sequel::Results),
        };
        ledger.spent += tracer.work() * TIME_TO_TRACE_ONE;
        let sequel = sequel?;
        Recording::new(tracer.finish(), sequel)
    }
}
