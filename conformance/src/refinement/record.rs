//! What the inputs of one function have shown, and the verdict that follows from it.

use mliri_interp::{Reason, Stop};
use mliri_ir::OpId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::coverage::{Code, Coverage};
use super::definedness::{note_undefined, own_fault};
use super::execution::Subject;
use super::judge::{Judgement, Trial};
use super::{Comparison, Doubt, Inputs, Side, Tally, Verdict};

/// Of the unjudged inputs that seem to take one path, this many are kept.
const KEPT_OF_A_PATH: u32 = 4;

/// An input that could not be judged.
pub(crate) struct Unjudged {
    /// Its position among the inputs.
    pub position: u64,
    side: Option<Side>,
    stop: Stop,
    /// The steps of the longer of its two runs.
    steps: u64,
}

impl Unjudged {
    /// Whether more steps for the program before might settle it.
    pub fn needs_more_steps(&self) -> bool {
        self.side == Some(Side::Before) && self.stop.reason() == Reason::Limit
    }

    pub fn own_code(&self, coverage: &mut Coverage<'_>) -> Vec<Code> {
        let last = self.side.zip(self.stop.op());
        coverage.reached_only_by(self.position, self.steps, last)
    }
}

#[derive(Default)]
pub(crate) struct Record {
    tally: Tally,
    first_undefined: Option<Stop>,
    is_undefined_after_event: bool,
    /// The first cause that rules out `ok`, whatever the other inputs show.
    objection: Option<(Option<Side>, Stop)>,
    /// Runs with the same numbers of steps mostly take the same path.
    judged_paths: FxHashSet<[u64; 2]>,
    /// The first judged input of each path.
    judged_first: Vec<u64>,
    judged_later: Vec<u64>,
    unjudged_paths: FxHashMap<(Option<OpId>, [u64; 2]), u32>,
    unjudged: Vec<Unjudged>,
    /// How many inputs gave runs that differ, in a way that may or may not be allowed.
    undecided_count: u64,
    first_undecided: Option<Stop>,
    has_untried_choices: bool,
}

impl Record {
    /// Adds the trial of an input that showed no mismatch.
    pub fn add(&mut self, position: u64, trial: Trial) {
        match trial.judgement {
            Judgement::Refines { is_approximate } => {
                self.tally.refined += 1;
                self.tally.approximate += u64::from(is_approximate);
                self.has_untried_choices |= trial.has_untried_choices || is_approximate;
                match self.judged_paths.insert(trial.steps) {
                    true => self.judged_first.push(position),
                    false => self.judged_later.push(position),
                }
            }
            Judgement::Undefined(stop) => {
                self.tally.undefined += 1;
                self.is_undefined_after_event |= trial.is_undefined_after_event;
                note_undefined(
                    &mut self.first_undefined,
                    stop,
                    trial.is_undefined_with_quirks,
                );
            }
            Judgement::Inconclusive(side, stop) => {
                self.tally.inconclusive += 1;
                let is_unsupported = stop.reason() == Reason::Unsupported;
                if trial.after_runs_on || is_unsupported && side.is_some() {
                    self.objection.get_or_insert_with(|| (side, stop.clone()));
                } else if is_unsupported {
                    self.undecided_count += 1;
                    self.first_undecided.get_or_insert_with(|| stop.clone());
                }
                let kept = self
                    .unjudged_paths
                    .entry((stop.op(), trial.steps))
                    .or_default();
                if *kept < KEPT_OF_A_PATH {
                    *kept += 1;
                    let steps = trial.steps[0].max(trial.steps[1]);
                    self.unjudged.push(Unjudged {
                        position,
                        side,
                        stop,
                        steps,
                    });
                }
            }
            Judgement::Differs(_) => {}
        }
    }

    /// Whether the trial was judged, and seems to take a path that no earlier one has.
    pub fn is_novel(&self, trial: &Trial) -> bool {
        matches!(trial.judgement, Judgement::Refines { .. })
            && !self.judged_paths.contains(&trial.steps)
    }

    pub fn has_objection(&self) -> bool {
        self.objection.is_some()
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }

    /// Gives the verdict. `subjects` are as [`Coverage::new`] takes them. `retry` may judge again,
    /// with more steps, an input on whose judgement the verdict hangs.
    pub fn conclude<'p>(
        mut self,
        subjects: &[&'p Subject<'p>],
        inputs: &'p Inputs<'p>,
        retry: impl FnMut(&Unjudged) -> Option<Judgement>,
    ) -> Comparison {
        let name = subjects[0].interface.name;
        let unjudged = std::mem::take(&mut self.unjudged);
        let first_unjudged = unjudged
            .first()
            .map(|input| (input.side, input.stop.clone()));
        let objection = match self.objection.take() {
            Some(objection) => Some(objection),
            None if self.tally.refined == 0 => first_unjudged.clone(),
            None if 3 * self.undecided_count >= self.tally.refined => {
                let place = |stop: Stop| Stop::unsupported(format!("on many inputs {stop}"));
                self.first_undecided.take().map(|stop| (None, place(stop)))
            }
            None if unjudged.is_empty() => None,
            None => {
                let mut judged = std::mem::take(&mut self.judged_first);
                judged.append(&mut self.judged_later);
                let coverage = Coverage::new(subjects, inputs, judged);
                self.find_unjudged_code(&unjudged, coverage, retry)
            }
        };
        let doubt = |(side, stop)| Doubt::new(name, side, stop);
        let mut comparison = Comparison::of(name, self.tally);
        match (objection, self.first_undefined) {
            (Some(objection), _) => comparison.add_doubt(doubt(objection)),
            (None, Some(stop)) if self.tally.refined == 0 => {
                let interface = subjects[0].interface;
                match own_fault(interface, inputs, &stop, self.is_undefined_after_event) {
                    Some(stop) => comparison.add_doubt(doubt((Some(Side::Before), stop))),
                    None => comparison.verdict = Verdict::Undefined(stop),
                }
            }
            (None, _) => {
                let tried = self.tally.refined + self.tally.undefined;
                comparison.verdict = Verdict::Refines;
                comparison.is_exhaustive =
                    inputs.is_exhaustive() && tried == inputs.len() && !self.has_untried_choices;
                comparison.excused = first_unjudged
                    .filter(|_| self.tally.inconclusive > 0)
                    .map(doubt);
            }
        }
        comparison
    }

    /// Describes an op that only unjudged inputs reached, if there is one.
    fn find_unjudged_code(
        &mut self,
        unjudged: &[Unjudged],
        mut coverage: Coverage<'_>,
        mut retry: impl FnMut(&Unjudged) -> Option<Judgement>,
    ) -> Option<(Option<Side>, Stop)> {
        let mut unsettled = Vec::new();
        for input in unjudged {
            let code = input.own_code(&mut coverage);
            if code.is_empty() {
                continue;
            }
            match retry(input) {
                Some(Judgement::Refines { is_approximate }) => {
                    self.tally.inconclusive -= 1;
                    self.tally.refined += 1;
                    self.tally.approximate += u64::from(is_approximate);
                    self.has_untried_choices = true;
                    coverage.cover(code);
                }
                Some(Judgement::Undefined(_)) => {
                    self.tally.inconclusive -= 1;
                    self.tally.undefined += 1;
                }
                _ => unsettled.push((input, code)),
            }
        }
        unsettled.into_iter().find_map(|(input, mut code)| {
            coverage.drop_covered(&mut code);
            let &(side, op) = code.first()?;
            let message = format!(
                "only inputs that could not be judged reach this code: {}",
                input.stop
            );
            Some((Some(side), Stop::new(input.stop.reason(), message).at(op)))
        })
    }
}
