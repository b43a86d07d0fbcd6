//! How many inputs to try, and how long each may run. Both follow from the steps taken so far. The
//! clock only ends a search that has reached its time limit.

use std::ops::Range;
use std::time::Instant;

use mliri_interp::Program;
use mliri_ir::{Op, TypeKind};

use super::interface::Interface;
use super::judge::{Judgement, Patience, Trial};
use super::symbols::descendants;
use super::{Input, Inputs};

/// What it costs to set up a run, in steps.
const SETUP_STEPS: u64 = 16;
/// What it costs to start and end a thread that does not run in lockstep.
const THREAD_STEPS: u64 = 64;
/// Inputs that run again with more steps may overdraw the budget this many times.
const RETRY_BUDGETS: u64 = 16;
const MAX_BATCH: u64 = 1 << 14;

/// So many inputs may take long, until one shows how long the function takes.
const PROBES: u64 = 4;
const PROBE_STEPS: u64 = 1 << 26;
/// For one of thousands of functions, only the first input gets more than this.
pub(super) const BRIEF_STEPS: u64 = 1 << 20;
/// An input may take this many times the steps of the first that was judged.
const SLOWDOWN: u64 = 16;
const LEAST_STEPS_BEFORE: u64 = 1 << 14;
const LEAST_STEPS_AFTER: u64 = 1 << 18;
/// On the one input of a whole program, the limit after only serves to catch a new endless loop.
const WHOLE_STEPS_AFTER: u64 = 1 << 28;
/// One op on a tensor may be lowered to millions, so the program after then gets this many times
/// the steps.
const BULK_FACTOR: u64 = 16;

pub(crate) struct Pace {
    budget: u64,
    spent: u64,
    done: u64,
    count: u64,
    /// So many inputs are tried whatever they cost.
    least_count: u64,
    /// Known once an input has been judged.
    patience: Option<Patience>,
    utmost: Patience,
    started: Instant,
    deadline: Option<Instant>,
    is_one_of_many: bool,
}

impl Pace {
    pub fn new(inputs: &Inputs<'_>, before: &Program) -> Self {
        let has_bulk_ops = before.functions().flat_map(descendants).any(is_bulk);
        let factor = if has_bulk_ops { BULK_FACTOR } else { 1 };
        let utmost = match inputs.is_whole_program() {
            true => Patience {
                before: u64::MAX,
                after: WHOLE_STEPS_AFTER * factor,
            },
            false => Patience {
                before: PROBE_STEPS,
                after: PROBE_STEPS * factor,
            },
        };
        Self {
            budget: inputs.budget(),
            spent: 0,
            done: 0,
            count: inputs.len(),
            least_count: inputs.essential_count().max(PROBES),
            patience: None,
            utmost,
            started: Instant::now(),
            deadline: inputs.deadline(),
            is_one_of_many: inputs.is_one_of_many(),
        }
    }

    pub fn patience(&self) -> Patience {
        match self.patience {
            Some(patience) => patience,
            None if self.done == 0 => self.utmost,
            None if self.done < PROBES => Patience {
                before: if self.is_one_of_many {
                    BRIEF_STEPS
                } else {
                    PROBE_STEPS
                },
                ..self.utmost
            },
            None => Patience {
                before: LEAST_STEPS_BEFORE,
                after: LEAST_STEPS_AFTER,
            },
        }
    }

    /// The most that any input is given.
    pub fn utmost_patience(&self) -> Patience {
        self.utmost
    }

    /// The program after has needed this many steps, so others may too.
    pub fn allow_after(&mut self, steps: u64) {
        let mut patience = self.patience();
        patience.after = patience.after.max(steps.saturating_mul(SLOWDOWN));
        self.patience = Some(patience);
    }

    /// The program after has been found not to end, so waiting long for it again would show
    /// nothing.
    pub fn stop_waiting_for_after(&mut self) {
        self.utmost.after = LEAST_STEPS_AFTER;
    }

    pub fn usual_cost(&self) -> u64 {
        (self.spent / self.done.max(1)).max(1)
    }

    /// Whether an input may run again with the utmost patience, after it ran out of `patience`.
    pub fn affords_retry(&self, patience: Patience) -> bool {
        patience.after < self.utmost.after && self.spent / RETRY_BUDGETS < self.budget
    }

    pub fn next_batch(&self) -> Option<Range<u64>> {
        let affordable = self.budget.saturating_sub(self.spent) / self.usual_cost();
        let size = match self.done {
            ..PROBES => 1,
            done => affordable
                .min(done)
                .min(MAX_BATCH)
                .max(self.least_count.saturating_sub(done)),
        };
        let batch = self.done..self.count.min(self.done + size.min(self.timely_count()));
        (!batch.is_empty()).then_some(batch)
    }

    /// How many more inputs there is time for, at the speed so far.
    fn timely_count(&self) -> u64 {
        let untimed = if self.is_one_of_many { 1 } else { PROBES };
        let Some(deadline) = self.deadline.filter(|_| self.done >= untimed) else {
            return u64::MAX;
        };
        let now = Instant::now();
        let left = deadline.saturating_duration_since(now).as_secs_f64();
        let spent = now.duration_since(self.started).as_secs_f64();
        (left / spent * self.done as f64).ceil() as u64
    }

    /// `weight` is what [`weight`] gives for the input.
    pub fn charge(&mut self, trial: &Trial, weight: u64) {
        let [before, after] = trial.steps;
        let is_judged = matches!(trial.judgement, Judgement::Refines { .. });
        if is_judged && self.patience.is_none() {
            self.patience = Some(Patience {
                before: before.saturating_mul(SLOWDOWN).max(LEAST_STEPS_BEFORE),
                after: after.saturating_mul(SLOWDOWN).max(LEAST_STEPS_AFTER),
            });
        }
        // An endless loop on an early input must not use up the budget.
        let most = if is_judged {
            u64::MAX
        } else {
            self.budget / 64
        };
        let steps = (before + after + trial.other_steps).min(most);
        self.spent = self.spent.saturating_add(steps + weight + SETUP_STEPS);
        self.done += 1;
    }

    pub fn done(&self) -> u64 {
        self.done
    }
}

/// Whether the op may do the work of many.
fn is_bulk(op: Op<'_>) -> bool {
    let mut types = op
        .operands()
        .chain(op.results())
        .map(|value| value.ty().kind());
    types.any(|ty| matches!(ty, TypeKind::Tensor { .. } | TypeKind::Vector { .. }))
        || op.name().starts_with("linalg.")
        || op.name().ends_with(".copy")
}

/// What an input costs beside its steps: making its tensors, starting its threads, and reading the
/// globals afterwards.
pub(crate) fn weight(interface: &Interface<'_>, input: &Input) -> u64 {
    let globals = interface.globals.iter().map(|global| global.scalar_count());
    let global_scalars = globals.fold(0, usize::saturating_add) as u64;
    8 * input.element_count() as u64 + THREAD_STEPS * lone_threads(interface) + global_scalars
}

/// The threads of a launch in which each has arguments or results of its own.
fn lone_threads(interface: &Interface<'_>) -> u64 {
    let are_apart = interface.lane_parameter.is_some() || !interface.results.is_empty();
    let launch = interface.launch.filter(|_| are_apart);
    launch.map_or(0, |launch| {
        let sizes = launch.grid.into_iter().chain(launch.block);
        sizes.fold(1u32, u32::saturating_mul).into()
    })
}
