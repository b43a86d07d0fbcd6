//! Whether a function is defined, apart from any transformation.

use mliri_interp::{Reason, Stop, Ub};

use super::Inputs;
use super::execution::{Observation, Runner, Subject};
use super::interface::Place;
use super::judge::{self, Judgement, Trial};
use super::pace::{Pace, weight};

/// A function that gives poison on this many inputs, and on no others, is taken to always give it.
const TAINTED_INPUTS: u32 = 64;

#[derive(Clone, Debug)]
pub(crate) enum Definedness {
    /// On some input it is defined, and so is all that it prints and returns.
    Defined,
    /// On each input on which it is defined, it prints or returns poison or undef.
    Tainted(Stop),
    /// It has undefined behaviour on every input tried, of which there were this many.
    Undefined(Stop, u64),
    /// It could not be run to its end.
    Unknown(Stop),
}

/// Runs the function until an input shows that it is defined. A run on the given input is left as
/// the subject's known run.
pub(super) fn examine<'p>(subject: &'p Subject<'p>, inputs: &Inputs<'_>) -> Definedness {
    let mut runner = Runner::new(subject);
    let mut pace = Pace::new(inputs, subject.program);
    let mut first_undefined = None;
    let mut first_obstacle = None;
    let mut first_taint = None;
    let mut tainted_count = 0;
    'search: while let Some(batch) = pace.next_batch() {
        for position in batch {
            let input = match inputs.get(position) {
                Ok(input) => input,
                Err(stop) => return Definedness::Unknown(stop),
            };
            let (run, _) = runner.observe(&input, pace.patience().before);
            let steps = [run.steps, 0];
            let judgement = judge::dismiss(&run);
            match &judgement {
                Some(Judgement::Undefined(stop)) => _ = first_undefined.get_or_insert(stop.clone()),
                Some(Judgement::Inconclusive(_, stop)) => {
                    first_obstacle.get_or_insert(stop.clone());
                }
                _ => {
                    let taint = taint(subject, &run);
                    if inputs.is_given() {
                        subject.swap_known_run(Some(run));
                    }
                    let Some(taint) = taint else {
                        return Definedness::Defined;
                    };
                    first_taint.get_or_insert(taint);
                    tainted_count += 1;
                    if tainted_count == TAINTED_INPUTS {
                        break 'search;
                    }
                }
            }
            let judgement = judgement.unwrap_or(Judgement::Refines {
                is_approximate: false,
            });
            let trial = Trial {
                steps,
                ..Trial::new(judgement)
            };
            pace.charge(&trial, weight(subject.interface, &input));
        }
    }
    first_taint
        .map(Definedness::Tainted)
        .or(first_obstacle.map(Definedness::Unknown))
        .or(first_undefined.map(|stop| Definedness::Undefined(stop, pace.done())))
        .unwrap_or(Definedness::Defined)
}

/// The first poison or undef that the run printed or returned.
fn taint(subject: &Subject<'_>, run: &Observation) -> Option<Stop> {
    let is_of_poison = |warning: &&Stop| warning.reason() == Reason::Undefined(Ub::PoisonUse);
    if let Some(printed) = run.warnings.iter().find(is_of_poison) {
        return Some(printed.clone());
    }
    let places = subject.interface.observed.iter().map(|(place, _)| *place);
    let mut results = places
        .zip(&run.parts)
        .filter(|(place, _)| matches!(place, Place::Result(_)));
    results.find_map(|(place, part)| {
        let mut scalars = (0..part.len()).map(|index| part.get(index));
        let scalar = scalars.find(|scalar| !scalar.is_defined())?;
        let result = subject.interface.name_of(place);
        let what = match part.len() {
            1 => result,
            _ => format!("an element of {result}"),
        };
        Some(Stop::not_defined(&what, scalar.as_poison()).at(subject.function.id()))
    })
}
