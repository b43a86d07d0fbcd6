//! Looking for an input on which two functions differ.

use std::ops::Range;

use mliri_interp::Result;
use rayon::prelude::*;

use super::coverage::Survey;
use super::execution::Subject;
use super::judge::{Evidence, Judge, Judgement, Patience, Trial};
use super::pace::{BRIEF_STEPS, Pace, weight};
use super::record::{Record, Unjudged};
use super::{Comparison, Input, Inputs, Mismatch, Rung, Settings, blame, divergence, shrink};

/// About how many steps share one pair of machines, whose making costs as much as a few thousand.
const CHUNK_STEPS: u64 = 1 << 15;
/// So many inputs get a second run with more steps, when the verdict hangs on them.
const MAX_RETRIES: u32 = 8;
const RETRY_STEPS: u64 = 1 << 23;

pub(super) struct Search<'p> {
    pub before: &'p Subject<'p>,
    pub after: &'p Subject<'p>,
    pub inputs: Inputs<'p>,
    pub settings: &'p Settings,
}

impl Search<'_> {
    pub fn run(mut self) -> Comparison {
        let name = self.before.interface.name;
        let mut record = Record::default();
        let mut pace = Pace::new(&self.inputs, self.before.program);
        let mut survey = Survey::new([self.before, self.after]);
        'search: while let Some(batch) = pace.next_batch() {
            let count = self.inputs.len();
            self.settings
                .tell(|| format!("@{name}, input {} of {count}", batch.start + 1));
            let patience = pace.patience();
            let batch_end = batch.end;
            for (mut trial, weight) in self.judge_batch(batch, &pace) {
                let position = pace.done();
                // Among many functions, a run that is ended for its time ends only the search.
                if self.settings.is_one_of_many
                    && trial.is_cancelled()
                    && record.tally().refined > 0
                {
                    break 'search;
                }
                if trial.after_runs_on && pace.affords_retry(patience) && !record.has_objection() {
                    // Only the utmost patience tells a slow program from an endless one.
                    trial = self.judge_one(position, pace.utmost_patience());
                    if !trial.after_runs_on {
                        pace.allow_after(trial.steps[1]);
                    }
                }
                if trial.after_runs_on {
                    pace.stop_waiting_for_after();
                }
                pace.charge(&trial, weight);
                if let Some(evidence) = trial.evidence.take() {
                    let mismatch = self.explain(position, evidence, pace.patience());
                    return Comparison::of(name, record.tally()).with_mismatch(mismatch);
                }
                if record.is_novel(&trial)
                    && survey.wants(trial.steps)
                    && let Ok(input) = self.inputs.get(position)
                    && survey.follow(&input)
                    && position > 0
                {
                    self.inputs.keep(batch_end, input);
                }
                record.add(position, trial);
            }
        }
        Comparison {
            reach: survey.reach(),
            ..self.conclude(record, &pace)
        }
    }

    fn conclude(&self, record: Record, pace: &Pace) -> Comparison {
        let patience = Patience {
            before: if self.settings.is_one_of_many {
                BRIEF_STEPS
            } else {
                RETRY_STEPS
            },
            ..pace.utmost_patience()
        };
        let mut retries = 0;
        let mut mismatch = None;
        let retry = |input: &Unjudged| {
            if !input.needs_more_steps() || retries == MAX_RETRIES || mismatch.is_some() {
                return None;
            }
            retries += 1;
            let trial = self.judge_one(input.position, patience);
            mismatch = trial
                .evidence
                .map(|found| self.explain(input.position, found, patience));
            Some(trial.judgement)
        };
        let comparison = record.conclude(&[self.before, self.after], &self.inputs, retry);
        match mismatch {
            Some(mismatch) => comparison.with_mismatch(mismatch),
            None => comparison,
        }
    }

    /// Gives the trial and the weight of each input, in order.
    fn judge_batch(
        &self,
        batch: Range<u64>,
        pace: &Pace,
    ) -> impl Iterator<Item = (Trial, u64)> + use<> {
        let patience = pace.patience();
        let size = CHUNK_STEPS.div_ceil(pace.usual_cost());
        let judge_from =
            |first: u64| self.judge_chunk(first..batch.end.min(first + size), patience);
        let firsts: Vec<_> = batch.clone().step_by(size as usize).collect();
        let chunks: Vec<_> = match firsts[..] {
            [only] => vec![judge_from(only)],
            _ => {
                let depth = self.before.program.module().depth();
                let depth = depth.max(self.after.program.module().depth());
                let judge = |&first| mliri_ir::with_stack_for(depth, || judge_from(first));
                firsts.par_iter().map(judge).collect()
            }
        };
        chunks.into_iter().flatten()
    }

    /// It ends at a mismatch.
    fn judge_chunk(&self, positions: Range<u64>, patience: Patience) -> Vec<(Trial, u64)> {
        let mut judge = Judge::new(self.before, self.after);
        let mut trials = Vec::new();
        for position in positions {
            let input = self.inputs.get(position);
            let trial = try_input(&mut judge, &input, patience);
            let is_mismatch = trial.evidence.is_some();
            let weight = input.map_or(0, |input| weight(self.before.interface, &input));
            trials.push((trial, weight));
            if is_mismatch {
                break;
            }
        }
        trials
    }

    fn judge_one(&self, position: u64, patience: Patience) -> Trial {
        let mut judge = Judge::new(self.before, self.after);
        try_input(&mut judge, &self.inputs.get(position), patience)
    }

    /// Shrinks the input, and finds the op that made the wrong value.
    fn explain(&self, position: u64, evidence: Box<Evidence>, patience: Patience) -> Mismatch {
        let interface = self.before.interface;
        let mut found = (self.inputs.get(position).unwrap_or_default(), evidence);
        found.0.is_early = false;
        // Shrinking leaves mostly zeros, among which unrelated values look alike.
        let original = found.0.clone();
        let original_options = found.1.options;
        if !self.inputs.is_given() {
            self.settings
                .tell(|| format!("@{}, shrinking the arguments", interface.name));
            let mut judge = Judge::new(self.before, self.after);
            found = shrink::shrink(
                &mut judge,
                interface,
                found,
                patience,
                self.settings.time_limit() / 4,
            );
        }
        let (input, evidence) = found;
        let mut mismatch = evidence.mismatch(self.before, &input);
        mismatch.op = mismatch
            .op
            .or_else(|| blame::culprit(self.after, &input, &evidence));
        let last = mismatch.op.filter(|_| mismatch.rung == Rung::OtherValue);
        let first = last.and_then(|last| {
            let last = self.after.program.module().op(last);
            divergence::first([self.before, self.after], &original, original_options, last)
        });
        if first.is_some() && first != last {
            mismatch.op = first;
            mismatch.last_op = last;
        }
        mismatch
    }
}

fn try_input(judge: &mut Judge<'_>, input: &Result<Input>, patience: Patience) -> Trial {
    match input {
        Ok(input) => judge.judge(input, patience),
        Err(stop) => Trial::new(Judgement::Inconclusive(None, stop.clone())),
    }
}
