//! Looking for an input on which two functions differ.
//!
//! Inputs are judged in batches, whose sizes and limits follow from the steps taken so far and
//! never from the clock.

use mliri_interp::{Result, Value};
use rayon::prelude::*;

use super::execution::Subject;
use super::interface::Interface;
use super::judge::{Judge, Judgement, Patience, Trial};
use super::{Comparison, Inputs, Settings, Verdict, blame, leaves, shrink};

/// The steps to spend for each input that was asked for, and at least.
const STEPS_PER_INPUT: u64 = 400;
const LEAST_BUDGET: u64 = 1 << 22;
/// What it costs to set up a run, in steps.
const SETUP_STEPS: u64 = 16;
/// So many inputs may take long, until one shows how long the function takes.
const PROBES: u64 = 4;
const PROBING: Patience = Patience {
    before: 1 << 26,
    after: 1 << 30,
};
const LEAST: Patience = Patience {
    before: 1 << 14,
    after: 1 << 18,
};
/// The one input of a whole program. The limit after only catches a new endless loop.
const WHOLE: Patience = Patience {
    before: u64::MAX,
    after: 1 << 32,
};
const MAX_BATCH: u64 = 1 << 14;
/// About how many steps share one pair of machines, whose making costs as much as a few thousand.
const CHUNK_STEPS: u64 = 1 << 15;

/// Decides how many inputs come next, and how long each may run.
pub(crate) struct Pace {
    budget: u64,
    spent: u64,
    done: u64,
    count: u64,
    patience: Option<Patience>,
}

impl Pace {
    pub fn new(inputs: &Inputs<'_>) -> Self {
        let budget = inputs
            .asked()
            .saturating_mul(STEPS_PER_INPUT)
            .max(LEAST_BUDGET);
        Self {
            budget,
            spent: 0,
            done: 0,
            count: inputs.len(),
            patience: inputs.is_given().then_some(WHOLE),
        }
    }

    pub fn patience(&self) -> Patience {
        self.patience
            .unwrap_or(if self.done < PROBES { PROBING } else { LEAST })
    }

    fn usual_cost(&self) -> u64 {
        (self.spent / self.done.max(1)).max(1)
    }

    pub fn next_batch(&self) -> Option<std::ops::Range<u64>> {
        let affordable = self.budget.saturating_sub(self.spent) / self.usual_cost();
        let size = if self.done < PROBES {
            1
        } else {
            affordable.min(self.done).min(MAX_BATCH)
        };
        Some(self.done..self.count.min(self.done + size)).filter(|batch| !batch.is_empty())
    }

    pub fn charge(&mut self, trial: &Trial, elements: u64) {
        let [before, after] = trial.steps;
        let has_ended = matches!(trial.judgement, Judgement::Refines { .. });
        if has_ended && self.patience.is_none() {
            let scaled = |steps: u64, least: u64| steps.saturating_mul(16).max(least);
            self.patience = Some(Patience {
                before: scaled(before, LEAST.before),
                after: scaled(after, LEAST.after),
            });
        }
        // An endless loop on an early input must not use up the budget.
        let most = if has_ended {
            u64::MAX
        } else {
            self.budget / 64
        };
        self.spent = self.spent.saturating_add(
            (before + after + trial.other_steps).min(most) + elements + SETUP_STEPS,
        );
        self.done += 1;
    }

    pub fn done(&self) -> u64 {
        self.done
    }
}

/// An op on tensors is one step, so their sizes count too, as do those of the globals that are
/// compared.
pub(crate) fn weight(interface: &Interface<'_>, input: &[Value]) -> u64 {
    let size = |value: &Value| {
        if let Value::Tensor(tensor) = value {
            leaves::count(tensor.shape()) as u64
        } else {
            0
        }
    };
    8 * input.iter().map(size).sum::<u64>()
        + interface
            .globals
            .iter()
            .map(|own| own.scalar_count() as u64)
            .sum::<u64>()
}

pub(super) fn run(
    interface: &Interface<'_>,
    inputs: &Inputs<'_>,
    before: &Subject<'_>,
    after: &Subject<'_>,
    settings: &Settings,
) -> Comparison {
    let mut comparison = Comparison::of(interface.name);
    let mut pace = Pace::new(inputs);
    let depth = before
        .program
        .module()
        .depth()
        .max(after.program.module().depth());
    while let Some(batch) = pace.next_batch() {
        settings.tell(|| {
            format!(
                "@{}, input {} of {}",
                interface.name,
                batch.start + 1,
                inputs.len()
            )
        });
        let patience = pace.patience();
        let size = CHUNK_STEPS.div_ceil(pace.usual_cost());
        let judge_chunk = |first: u64| {
            let mut judge = Judge::new(before, after);
            let mut trials = Vec::new();
            for index in first..batch.end.min(first + size) {
                let input: Result<Vec<Value>> = inputs.get(index);
                let trial = match &input {
                    Ok(input) => judge.judge(input, patience),
                    Err(stop) => Trial::new(Judgement::Inconclusive(None, stop.clone())),
                };
                let is_last = trial.evidence.is_some();
                trials.push((trial, input.map_or(0, |input| weight(interface, &input))));
                if is_last {
                    break;
                }
            }
            trials
        };
        let chunks: Vec<_> = match &batch.clone().step_by(size as usize).collect::<Vec<_>>()[..] {
            &[only] => vec![judge_chunk(only)],
            firsts => firsts
                .par_iter()
                .map(|&first| mliri_ir::with_stack_for(depth, || judge_chunk(first)))
                .collect(),
        };
        for (trial, elements) in chunks.into_iter().flatten() {
            let index = pace.done();
            pace.charge(&trial, elements);
            let Some(evidence) = trial.record(interface.name, &mut comparison) else {
                continue;
            };
            let mut found = (inputs.get(index).unwrap_or_default(), evidence);
            if !inputs.is_given() {
                settings.tell(|| format!("@{}, shrinking the arguments", interface.name));
                found = shrink::shrink(&mut Judge::new(before, after), interface, found, patience);
            }
            let (input, evidence) = found;
            let mut mismatch = evidence.mismatch(before, &input);
            mismatch.op = mismatch
                .op
                .or_else(|| blame::culprit(after, &input, &evidence));
            comparison.verdict = Verdict::Mismatch(Box::new(mismatch));
            return comparison;
        }
    }
    comparison.is_exhaustive =
        inputs.is_exhaustive() && pace.done() == inputs.len() && comparison.doubt.is_none();
    comparison
}
