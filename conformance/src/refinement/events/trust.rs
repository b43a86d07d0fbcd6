//! Which differences stand, given that a compiler may know more of an event than mliri does.

use mliri_interp::Stop;

use super::log::{Event, Familiarity};
use crate::refinement::execution::{Observation, Part, Place, Root};
use crate::refinement::interface::Rules;
use crate::refinement::ladder::{self, Difference, Site};

/// The dialects that come with MLIR, but for `test`, in which tests also make up ops.
const DIALECTS_OF_MLIR: &str = "acc affine amdgpu amx arith arm_neon arm_sme arm_sve async \
    bufferization builtin cf chlo complex dlti emitc func gpu index linalg llvm math memref mesh \
    ml_program mpi nvgpu nvvm omp ptr quant rocdl scf shape shard smt sparse_tensor spirv \
    stablehlo tensor tosa tt ttg ttng ub vector x86vector xegpu xevm";

pub(super) fn is_of_mlir(op_name: &str) -> bool {
    let dialect = op_name.split('.').next().unwrap_or_default();
    DIALECTS_OF_MLIR.split(' ').any(|known| known == dialect)
}

fn doubt(event: &Event, reason: &str) -> Stop {
    Stop::unsupported(format!(
        "the runs differ, but {reason} {:.200}",
        event.title
    ))
}

/// The doubt, if the runs have other events where no order is fixed. No rerun could settle that.
pub(crate) fn of_unordered(runs: [&Observation; 2], differences: &[Difference]) -> Option<Stop> {
    let mut events = runs.iter().flat_map(|run| &run.events);
    let unordered = events.find(|event| event.familiarity == Familiarity::Unordered)?;
    let is_of_sequence = |found: &Difference| matches!(found.site, Site::Event { .. });
    (differences.iter().any(is_of_sequence)).then(|| doubt(unordered, "no order is fixed for"))
}

/// Keeps the differences that no knowledge of the events could explain.
///
/// # Errors
/// If none is left.
pub(crate) fn standing(
    rules: Rules,
    [before, after]: [&Observation; 2],
    mut differences: Vec<Difference>,
) -> Result<Vec<Difference>, Stop> {
    let events = || before.events.iter().chain(&after.events);
    let Some(familiar) = events().find(|event| event.familiarity != Familiarity::Opaque) else {
        return Ok(differences);
    };
    if let Some(unordered) = events().find(|event| event.familiarity == Familiarity::Unordered) {
        return Err(doubt(unordered, "no order is fixed for"));
    }
    // The compiler may have replaced the op by code that needs more of its operands.
    let mut missed = before.events.iter().skip(after.events.len());
    let may_be_expanded = |event: &&Event| match event.familiarity {
        Familiarity::Movable => event.has_answered,
        familiarity => familiarity == Familiarity::Known,
    };
    if let Some(next) = missed.find(may_be_expanded) {
        return Err(doubt(next, "the compiler may know how to move or fold"));
    }
    let is_of_sequence = |found: &Difference| matches!(found.site, Site::Event { .. });
    if differences.iter().any(is_of_sequence) {
        let is_opaque = |event: &&Event| event.familiarity == Familiarity::Opaque;
        let opaque = |run: &'_ Observation| -> Vec<_> {
            let events = run.events.iter().filter(is_opaque);
            events.map(|event| event.title.clone()).collect()
        };
        // An event that has moved gets another answer, and so does each one after it.
        let is_unaffected = events().all(|event| !event.has_answered);
        if is_unaffected && opaque(before) != opaque(after) {
            return Ok(differences);
        }
        return Err(doubt(familiar, "the compiler may know how to move or fold"));
    }
    let places = differences.iter().filter_map(|found| found.site.place());
    let mut of_operands = places.filter(|place| matches!(place.root, Root::Operand { .. }));
    if let Some(place) = of_operands.next()
        && let Some(event) = place.root.event().map(|number| &before.events[number])
        && event.familiarity != Familiarity::Opaque
        && is_reordered(rules, [before, after], place, event)
    {
        return Err(doubt(event, "the compiler may know how to reorder"));
    }

    let is_known = |event: &Event| event.familiarity == Familiarity::Known;
    let first_guess = (before.events.iter()).position(|it| is_known(it) && it.has_answered);
    let stands = |found: &Difference| {
        let place = found.site.place();
        let Some((place, number)) = place.zip(place.and_then(|place| place.root.event())) else {
            return first_guess.is_none();
        };
        let is_memory = place.is_indirect()
            || before
                .part(place)
                .is_some_and(|part| !part.shape.is_empty());
        first_guess.is_none_or(|first| number <= first)
            && !(is_memory && is_known(&before.events[number]))
    };
    differences.retain(stands);
    if differences.is_empty() {
        let known = before.events.iter().find(|event| is_known(event));
        return Err(doubt(
            known.unwrap_or(familiar),
            "the compiler may know more of",
        ));
    }
    Ok(differences)
}

/// Whether what each run has at a place is what the other has at some operand of a like event.
fn is_reordered(rules: Rules, runs: [&Observation; 2], place: Place, event: &Event) -> bool {
    let [before, after] = runs;
    let (Some(expected), Some(actual)) = (before.part(place), after.part(place)) else {
        return false;
    };
    let is_alike = |run: &Observation, part: &Part| {
        let number = part.place.root.event();
        number.is_some_and(|number| run.events[number].title == event.title)
    };
    let mut earlier = before.parts.iter().filter(|part| is_alike(before, part));
    let mut later = after.parts.iter().filter(|part| is_alike(after, part));
    earlier.any(|part| ladder::admits(rules, part, actual))
        && later.any(|part| ladder::admits(rules, expected, part))
}
