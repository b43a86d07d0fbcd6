//! Judging one input.

use std::sync::atomic::Ordering;

use mliri_interp::{Options, Reason, Stop};
use mliri_semantics::{Choice, Strategy};
use smallvec::SmallVec;

use super::events::trust;
use super::execution::{Observation, Part, Runner, Subject};
use super::ladder::{self, Difference, Site};
use super::leaves::Leaf;
use super::wording::Wording;
use super::{
    Input, Mismatch, Side, dependence, freedom, leniency, undef, undef_range, unspecified,
};

/// Under how many more seeds the program after makes each kind of choice that is varied.
const CHOICE_SEEDS: u64 = 4;
/// Looking behind undef bits takes dozens of runs, so one judge does it only this often.
const UNDEF_INQUIRIES: u32 = 6;

pub(crate) enum Judgement {
    Refines {
        is_approximate: bool,
    },
    Undefined(Stop),
    Inconclusive(Option<Side>, Stop),
    /// In these ways, of which there is at least one.
    Differs(Vec<Difference>),
}

/// How many steps the runs of one input may take.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    pub before: u64,
    /// At least. One op on tensors may be lowered to millions.
    pub after: u64,
}

impl Patience {
    /// For the program after, once the program before has taken so many steps.
    pub fn after(self, steps_before: u64) -> u64 {
        self.after.max(steps_before.saturating_mul(1_000))
    }
}

/// The runs that were judged to differ.
pub(crate) struct Evidence {
    pub before: Observation,
    pub after: Observation,
    pub differences: Vec<Difference>,
    /// Those of the run after.
    pub options: Options,
}

impl Evidence {
    pub fn first(&self) -> Difference {
        *self
            .differences
            .iter()
            .min_by_key(|difference| difference.rung)
            .expect("runs that differ do so somewhere")
    }

    pub fn mismatch(&self, subject: &Subject<'_>, input: &Input) -> Mismatch {
        let interface = subject.interface;
        let Difference { rung, site } = self.first();
        let wording = Wording {
            interface,
            input,
            runs: [&self.before, &self.after],
        };
        let (place, [before, after]) = wording.describe(site, &self.differences);
        let stop = self.after.stop().filter(|_| site == Site::Ending).cloned();
        let (arguments, is_shown_by_arguments) = input.shown(interface);
        let needs = match interface.given {
            Some(_) => Vec::new(),
            None => input.needs(interface),
        };
        Mismatch {
            function: interface.name.to_owned(),
            rung,
            arguments,
            is_shown_by_arguments,
            needs,
            place,
            before,
            after,
            op: stop.as_ref().and_then(Stop::op),
            stop,
            last_op: None,
            input: input.clone(),
        }
    }
}

pub(crate) struct Trial {
    pub judgement: Judgement,
    pub evidence: Option<Box<Evidence>>,
    /// The steps of the plain runs before and after.
    pub steps: [u64; 2],
    /// The steps of all other runs.
    pub other_steps: u64,
    /// The program before ended, and the program after went on until a limit stopped it.
    pub after_runs_on: bool,
    /// The program after made choices, of which only some alternatives were run.
    pub has_untried_choices: bool,
    /// The program before was undefined, but only after an event.
    pub is_undefined_after_event: bool,
    /// The program before was undefined for an unusual caller, who may be the cause.
    pub is_undefined_with_quirks: bool,
}

impl Trial {
    pub fn is_cancelled(&self) -> bool {
        matches!(&self.judgement, Judgement::Inconclusive(_, stop) if stop.reason() == Reason::Cancelled)
    }

    pub fn new(judgement: Judgement) -> Self {
        Self {
            judgement,
            evidence: None,
            steps: [0; 2],
            other_steps: 0,
            after_runs_on: false,
            has_untried_choices: false,
            is_undefined_after_event: false,
            is_undefined_with_quirks: false,
        }
    }
}

/// The judgement, if the plain run before settles it.
pub(crate) fn dismiss(before: &Observation) -> Option<Judgement> {
    let stop = before.stop()?;
    if before.is_undefined() {
        return Some(Judgement::Undefined(stop.clone()));
    }
    before
        .obstacle()
        .map(|stop| Judgement::Inconclusive(Some(Side::Before), stop.clone()))
}

/// Compares a run of the program after with all that the program before may do.
pub(crate) fn weigh(
    before: &mut Runner<'_>,
    input: &Input,
    runs: [&Observation; 2],
    steps: &mut u64,
) -> Judgement {
    let judgement = weigh_observed(before, input, runs, steps);
    match (runs[1].obstacle(), &judgement) {
        (None, _) | (_, Judgement::Differs(_)) => judgement,
        (Some(stop), _) => Judgement::Inconclusive(Some(Side::After), stop.clone()),
    }
}

/// As [`weigh`], as far as the run after has got.
fn weigh_observed(
    before: &mut Runner<'_>,
    input: &Input,
    runs: [&Observation; 2],
    steps: &mut u64,
) -> Judgement {
    let rules = before.subject.interface.rules;
    let differences = ladder::differences(rules, runs[0], runs[1]);
    if differences.is_empty() {
        return Judgement::Refines {
            is_approximate: false,
        };
    }
    if let Some(doubt) = trust::of_unordered(runs, &differences) {
        return Judgement::Inconclusive(Some(Side::After), doubt);
    }
    match freedom::examine(before, input, runs, differences, steps) {
        Judgement::Differs(differences) => match trust::standing(rules, runs, differences) {
            Ok(differences) => Judgement::Differs(differences),
            Err(doubt) => Judgement::Inconclusive(Some(Side::After), doubt),
        },
        other => other,
    }
}

pub(crate) struct Judge<'p> {
    before: Runner<'p>,
    after: Runner<'p>,
    /// On how many more inputs it looks behind the undef bits of a result.
    undef_inquiries: u32,
}

impl<'p> Judge<'p> {
    pub fn new(before: &'p Subject<'p>, after: &'p Subject<'p>) -> Self {
        Self {
            before: Runner::new(before),
            after: Runner::new(after),
            undef_inquiries: UNDEF_INQUIRIES,
        }
    }

    pub fn judge(&mut self, input: &Input, patience: Patience) -> Trial {
        if let Some(trial) = self.agree_on_numbers(input) {
            return trial;
        }
        let (before, _) = self.before.observe(input, patience.before);
        if let Some(judgement) = dismiss(&before) {
            return Trial {
                steps: [before.steps, 0],
                is_undefined_after_event: before.is_undefined() && !before.events.is_empty(),
                is_undefined_with_quirks: before.is_undefined() && !input.quirks.is_empty(),
                ..Trial::new(judgement)
            };
        }
        let mut options = self.after.subject.options;
        let limit = patience.after(before.steps);
        let (mut after, chooser) = self.after.observe(input, limit);
        let freezes = chooser.count(Choice::Freeze) > 0;
        let has_untried_choices = chooser.total() > 0;
        let steps = [before.steps, after.steps];
        let mut other_steps = 0;
        let subjects = [self.before.subject, self.after.subject];
        let runs = [&before, &after];
        let mut judgement = if super::pinned::excuses(subjects, input, runs, &mut other_steps) {
            Judgement::Refines {
                is_approximate: true,
            }
        } else {
            weigh(&mut self.before, input, runs, &mut other_steps)
        };
        let subject = self.after.subject;
        let schedules = subject.schedules.saturating_sub(1);
        let frozen = freezes.then_some((Choice::Freeze, CHOICE_SEEDS));
        let gained = subject.gained_choices.iter().filter(|&&kind| {
            // Only a NaN that is observed can show another payload.
            kind != Choice::NanPayload || has_nan(&after)
        });
        let gained: SmallVec<[_; 4]> = gained.map(|&kind| (kind, CHOICE_SEEDS)).collect();
        let of_threads = [(Choice::Schedule, schedules), (Choice::WeakRead, schedules)];
        for (kind, seeds) in frozen.into_iter().chain(gained).chain(of_threads) {
            for seed in 1..=seeds {
                if !matches!(judgement, Judgement::Refines { .. }) {
                    break;
                }
                options.seed = seed;
                options.strategy = Strategy::Only(kind);
                options.counts_choices = true;
                let (other, chooser) = self.after.observe_with(options, 0, input, limit);
                after = other;
                other_steps += after.steps;
                judgement = weigh(&mut self.before, input, [&before, &after], &mut other_steps);
                if chooser.count(kind) == 0 {
                    break;
                }
            }
        }
        if matches!(judgement, Judgement::Refines { .. })
            && self.undef_inquiries > 0
            && undef_range::is_in_question(self.before.subject, &before)
        {
            self.undef_inquiries -= 1;
            let subjects = [self.before.subject, subject];
            if let Some(doubt) = undef_range::doubt(subjects, input, &before) {
                judgement = Judgement::Inconclusive(Some(Side::After), doubt);
            }
        }
        let after_runs_on =
            !matches!(judgement, Judgement::Differs(_)) && runs_on(&after, limit, &options);
        let mut evidence = None;
        if let Judgement::Differs(differences) = &mut judgement {
            if let Some(excuse) = self.excuse(input, [&before, &after], differences, limit) {
                judgement = excuse;
            } else if options
                .cancel
                .is_some_and(|flag| flag.load(Ordering::Relaxed))
            {
                // The runs that might have excused the difference were cut short.
                let stop = Stop::new(Reason::Cancelled, "the comparison was cancelled");
                judgement = Judgement::Inconclusive(None, stop);
            } else {
                evidence = Some(Box::new(Evidence {
                    before,
                    after,
                    differences: std::mem::take(differences),
                    options,
                }));
            }
        }
        Trial {
            judgement,
            evidence,
            steps,
            other_steps,
            after_runs_on,
            has_untried_choices,
            is_undefined_after_event: false,
            is_undefined_with_quirks: false,
        }
    }

    /// The trial, if both sides are functions of numbers, and plainly return the same.
    fn agree_on_numbers(&mut self, input: &Input) -> Option<Trial> {
        let subject = self.after.subject;
        let mut gained = subject.gained_choices.iter();
        if gained.any(|&kind| kind != Choice::NanPayload) {
            return None;
        }
        let before = self.before.call_on_numbers(input)?;
        let after = self.after.call_on_numbers(input)?;
        let patterns = &subject.interface.result_patterns;
        if before.results.len() != patterns.len() || after.results.len() != patterns.len() {
            return None;
        }
        for ((old, new), pattern) in before.results.iter().zip(&after.results).zip(patterns) {
            let [old, new] = [old.number().ok()?, new.number().ok()?];
            let is_admitted = old.as_poison().is_some() || old == new && old.is_defined();
            // Another run may give a NaN another payload.
            if !is_admitted || ladder::is_nan(pattern[0], new) {
                return None;
            }
        }
        let refines = Judgement::Refines {
            is_approximate: false,
        };
        Some(Trial {
            steps: [before.steps, after.steps],
            ..Trial::new(refines)
        })
    }

    /// The judgement of an input on which the runs differ, if that is no fault after all.
    fn excuse(
        &mut self,
        input: &Input,
        runs: [&Observation; 2],
        differences: &[Difference],
        limit: u64,
    ) -> Option<Judgement> {
        if let Some(reason) = dependence::find(self.before.subject, input, runs[1]) {
            return Some(Judgement::Undefined(reason));
        }
        if let Some(excuse) = leniency::excuse(self.before.subject, input, runs, differences) {
            return Some(excuse);
        }
        let subjects = [self.before.subject, self.after.subject];
        if let Some(excuse) = unspecified::excuse(subjects, input, runs, differences) {
            return Some(excuse);
        }
        let runners = [&mut self.before, &mut self.after];
        undef::excuse(runners, input, runs[0], differences, limit)
    }
}

fn has_nan(run: &Observation) -> bool {
    let is_nan = |part: &Part, index| ladder::is_nan(part.leaf(index), &part.get(index));
    let has_floats = |part: &&Part| part.pattern.iter().any(|it| matches!(it, Leaf::Float(_)));
    let mut parts = run.parts.iter().filter(has_floats);
    parts.any(|part| (0..part.len()).any(|index| is_nan(part, index)))
}

/// Whether a limit on its length stopped the run, rather than one on the size of something.
fn runs_on(run: &Observation, limit: u64, options: &Options) -> bool {
    let least_limit = limit.min(options.max_steps).min(options.max_depth as u64);
    run.stop()
        .is_some_and(|stop| stop.reason() == Reason::Limit)
        && run.steps >= least_limit
}
