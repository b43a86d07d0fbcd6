//! Whether a function is defined, apart from any transformation.

use mliri_interp::{Fault, Kind, Program, Reason, Stop, Ub, Violation};
use mliri_semantics::Cause;

use super::execution::{Observation, Root, Runner, Subject};
use super::interface::Interface;
use super::judge::{self, Judgement, Trial};
use super::leaves::is_pointer;
use super::pace::{Pace, weight};
use super::symbols::{Symbols, Version};
use super::{Inputs, Question, Settings};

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

/// Runs the function until an input shows that it is defined.
pub(super) fn examine<'p>(subject: &'p Subject<'p>, inputs: &Inputs<'_>) -> Definedness {
    let mut runner = Runner::new(subject);
    let mut pace = Pace::new(inputs, subject.program);
    let mut first_undefined = None;
    let mut follows_event = false;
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
                Some(Judgement::Undefined(stop)) => {
                    note_undefined(&mut first_undefined, stop.clone(), !input.quirks.is_empty());
                    follows_event |= !run.events.is_empty();
                }
                Some(Judgement::Inconclusive(_, stop)) => {
                    first_obstacle.get_or_insert(stop.clone());
                }
                _ => {
                    let Some(taint) = taint(subject, &run) else {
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
        .or(first_undefined.map(|stop| {
            match own_fault(subject.interface, inputs, &stop, follows_event) {
                Some(doubt) => Definedness::Unknown(doubt),
                None => Definedness::Undefined(stop, pace.done()),
            }
        }))
        .unwrap_or(Definedness::Defined)
}

fn is_on_stack(stop: &Stop) -> bool {
    stop.access_fault().is_some_and(|fault| {
        matches!(fault.violation, Violation::OutOfBounds { allocation, .. }
            if allocation == Kind::Stack.noun())
    })
}

/// Whether a buffer of another size or shape might cure the fault.
fn is_of_size(stop: &Stop) -> bool {
    let is_outside = matches!(
        stop.reason(),
        Reason::Undefined(Ub::OutOfBounds | Ub::Precondition)
    );
    is_outside && !is_on_stack(stop)
        || stop
            .origin()
            .is_some_and(|poison| poison.cause == Cause::GepInbounds)
        || matches!(stop.fault(), Some(Fault::NoFunction { .. }))
}

/// Keeps the first undefined behaviour of a function, or the first of an ordinary caller that
/// another size might cure.
pub(super) fn note_undefined(kept: &mut Option<Stop>, stop: Stop, has_quirks: bool) {
    let is_curable = !has_quirks && is_of_size(&stop);
    if kept
        .as_ref()
        .is_none_or(|kept| is_curable && !is_of_size(kept))
    {
        *kept = Some(stop);
    }
}

/// Of a function that is undefined on every input tried, where `stop` is the one kept: the doubt to
/// report in its place, if other sizes, shapes or answers than those that we made might cure it.
/// `follows_event` says whether any of the runs had an event first.
pub(super) fn own_fault(
    interface: &Interface<'_>,
    inputs: &Inputs<'_>,
    stop: &Stop,
    follows_event: bool,
) -> Option<Stop> {
    let Reason::Undefined(kind) = stop.reason() else {
        return None;
    };
    let is_on_stack = is_on_stack(stop);
    let surroundings = interface.surroundings.as_ref();
    let has_answers = surroundings.is_some_and(|it| !it.answered.is_empty())
        || interface.globals.iter().any(|global| global.is_external);
    let is_of_value = match (kind, stop.origin()) {
        // A callee may be meant to initialise more of what it is given than ours does.
        (Ub::PoisonUse, None) => follows_event && surroundings.is_some_and(|it| it.takes_memory),
        (Ub::PoisonUse, Some(poison)) => has_answers && poison.cause != Cause::Constant,
        (Ub::UseAfterFree | Ub::InvalidFree | Ub::ConstantWrite, _) => false,
        (Ub::Attribute | Ub::CallMismatch, _) => false,
        _ => has_answers && !is_on_stack,
    };
    let may_be_ours = inputs.are_guesses() && is_of_size(stop) || is_of_value;
    let doubt = Stop::limit(format!("no input was found on which it is defined: {stop}"));
    may_be_ours.then(|| stop.op().into_iter().fold(doubt, Stop::at))
}

/// Whether some function that [`refines`](crate::refines) would compare returns within `max_steps`,
/// and leaves no poison or undef, on at least half of the generated inputs at these positions.
pub fn is_defined_on_half(program: &Program, positions: &[u64], max_steps: u64) -> bool {
    let count = positions.iter().max().map_or(0, |last| last + 1);
    let settings = Settings::default()
        .with_inputs(count)
        .with_ordinary_callers();
    let symbols = Symbols::of(program);
    let version = Version {
        program,
        symbols: &symbols,
    };
    let Ok(question) = Question::about(version, &settings) else {
        return false;
    };
    let is_defined_enough = |name: &String| {
        let function = version.op(symbols.function(name)?);
        let interface = Interface::new(program, function, &settings).ok()?;
        let subject = Subject::new(program, function, &interface, &settings).ok()?;
        let mut inputs = Inputs::new(&interface, &[program], &settings).ok()?;
        if interface.parameters.iter().any(|it| is_pointer(&it.ty)) {
            inputs.fit_to(&subject);
        }
        let mut runner = Runner::new(&subject);
        let sample = positions
            .iter()
            .filter_map(|position| inputs.get(position % inputs.len()).ok());
        let defined = sample.filter(|input| is_wholly_defined(&runner.observe(input, max_steps).0));
        let needed = positions.len().div_ceil(2);
        Some(defined.take(needed).count() == needed)
    };
    question
        .functions
        .iter()
        .any(|name| is_defined_enough(name) == Some(true))
}

fn is_wholly_defined(run: &Observation) -> bool {
    let mut scalars = run
        .parts
        .iter()
        .flat_map(|part| (0..part.len()).map(|index| part.get(index)));
    run.stop().is_none() && scalars.all(|scalar| scalar.is_defined())
}

/// The first poison or undef that the run printed or returned.
fn taint(subject: &Subject<'_>, run: &Observation) -> Option<Stop> {
    let is_of_poison = |warning: &&Stop| warning.reason() == Reason::Undefined(Ub::PoisonUse);
    if let Some(printed) = run.warnings.iter().find(is_of_poison) {
        return Some(printed.clone());
    }
    run.parts.iter().find_map(|part| {
        let (Root::Result(position), false) = (part.place.root, part.place.is_indirect()) else {
            return None;
        };
        let mut scalars = (0..part.len()).map(|index| part.get(index));
        let scalar = scalars.find(|scalar| !scalar.is_defined())?;
        let result = format!("result {position}");
        let what = match part.len() {
            1 => result,
            _ => format!("an element of {result}"),
        };
        Some(Stop::not_defined(&what, scalar.as_poison()).at(subject.function.id()))
    })
}
