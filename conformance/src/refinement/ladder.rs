//! Where one run fails to admit another, whatever else the first might have done.

use mliri_interp::{Reason, lane_count};
use mliri_semantics::Number;
use mliri_semantics::float;

use super::Rung;
use super::execution::{End, FREED, Observation, Part, Place, Root};
use super::interface::Rules;
use super::leaves::Leaf;
use super::output::Printed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Site {
    Ending,
    /// The first position at which the sequences of events differ.
    Event {
        number: usize,
    },
    Shape {
        place: Place,
    },
    Scalar {
        place: Place,
        index: usize,
    },
    /// The output, apart from its numbers.
    Text,
    Printed {
        index: usize,
    },
}

impl Site {
    pub fn place(self) -> Option<Place> {
        match self {
            Self::Shape { place } | Self::Scalar { place, .. } => Some(place),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Difference {
    pub rung: Rung,
    pub site: Site,
}

pub(crate) fn is_nan(leaf: Leaf, number: &Number) -> bool {
    matches!(leaf, Leaf::Float(format) if float::to_f64(format, number).is_some_and(f64::is_nan))
}

/// Poison admits anything, an undef bit any bit, and mostly a NaN any NaN. Above LLVM, a wholly
/// undef value admits poison too: MLIR's passes use both for what is uninitialised.
pub(crate) fn objection(rules: Rules, leaf: Leaf, before: &Number, after: &Number) -> Option<Rung> {
    // A dangling pointer can still be compared, so it is not as bad as poison.
    let is_dangling = leaf == Leaf::Pointer && before.as_poison() == Some(FREED);
    if is_dangling && rules.is_llvm && after.as_poison().is_some_and(|poison| poison != FREED) {
        return Some(Rung::MorePoison);
    }
    if before == after
        || before.as_poison().is_some()
        || !rules.keeps_nans && is_nan(leaf, before) && is_nan(leaf, after)
    {
        return None;
    }
    if before.is_defined() && after.is_defined() {
        return Some(Rung::OtherValue);
    }
    let (bits, undef) = before.to_masked();
    let (other_bits, other_undef) = after.to_masked();
    let either = &undef | &other_undef;
    let is_wholly_undef = undef.count_ones() == before.width() as usize;
    match after.as_poison() {
        Some(_) if is_wholly_undef && !rules.is_llvm => None,
        Some(_) => Some(Rung::MorePoison),
        None if (bits ^ other_bits) | &either != either => Some(Rung::OtherValue),
        None => (either != undef).then_some(Rung::MoreUndef),
    }
}

/// As [`objection`], for numbers as they are printed.
pub(crate) fn printed_objection(before: &str, after: &str) -> Option<Rung> {
    let is_nan = |text: &str| text.trim_start_matches('-').eq_ignore_ascii_case("nan");
    match (
        before.trim_start_matches('-'),
        after.trim_start_matches('-'),
    ) {
        ("poison" | "undef", _) => None,
        (_, "poison") => Some(Rung::MorePoison),
        (_, "undef") => Some(Rung::MoreUndef),
        _ => (before != after && !(is_nan(before) && is_nan(after))).then_some(Rung::OtherOutput),
    }
}

pub(crate) fn end_alike(one: &End, other: &End) -> bool {
    match (one, other) {
        (End::Returned, End::Returned) => true,
        (End::Exited(one), End::Exited(other)) => one == other,
        (End::Stopped(one), End::Stopped(other)) => {
            one.reason() == Reason::Trap && other.reason() == Reason::Trap
        }
        _ => false,
    }
}

/// The first position at which the runs have other events. A run that is undefined, or that could
/// not go on, may end early.
pub(crate) fn first_other_event(before: &Observation, after: &Observation) -> Option<usize> {
    let pairs = before.events.iter().zip(&after.events);
    let shared = pairs
        .take_while(|(one, other)| one.title == other.title)
        .count();
    let is_cut_short = after.is_undefined() || after.obstacle().is_some();
    let is_missing = shared < before.events.len() && !is_cut_short;
    (is_missing || shared < after.events.len()).then_some(shared)
}

pub(crate) fn admits(rules: Rules, expected: &Part, actual: &Part) -> bool {
    let mut found = Vec::new();
    if expected.pattern == actual.pattern {
        compare_parts(rules, expected, actual, &mut found);
    }
    expected.pattern == actual.pattern && found.is_empty()
}

fn compare_parts(rules: Rules, expected: &Part, actual: &Part, found: &mut Vec<Difference>) {
    if expected.is_identical(actual) {
        return;
    }
    let place = expected.place;
    let plain = match place.root {
        Root::Operand { .. } | Root::Reachable { .. } => Rung::OtherEvent,
        Root::Result(_) if !place.is_indirect() => Rung::OtherValue,
        _ => Rung::OtherMemory,
    };
    if !place.is_indirect() && !expected.has_shape_of(actual) {
        // Nothing reads the extents of an empty result.
        let is_empty = lane_count(&expected.shape) == 0 && lane_count(&actual.shape) == 0;
        found.extend((!is_empty).then_some(Difference {
            rung: plain,
            site: Site::Shape { place },
        }));
        return;
    }
    found.extend((0..expected.len().min(actual.len())).filter_map(|index| {
        let leaf = expected.leaf(index);
        let rung = objection(rules, leaf, &expected.get(index), &actual.get(index))?;
        let is_plain = rung == Rung::OtherValue || actual.is_freed();
        Some(Difference {
            rung: if is_plain { plain } else { rung },
            site: Site::Scalar { place, index },
        })
    }));
}

/// In order of place. `before` has no undefined behaviour. If `after` could not go on, only the
/// events up to there are compared.
pub(crate) fn differences(
    rules: Rules,
    before: &Observation,
    after: &Observation,
) -> Vec<Difference> {
    // Past another event, the two runs have had other answers.
    if let Some(number) = first_other_event(before, after) {
        return vec![Difference {
            rung: Rung::OtherEvent,
            site: Site::Event { number },
        }];
    }
    let mut found = Vec::new();
    // Memory behind a pointer that one run lacks is no difference: the pointer is, if anything.
    for expected in &before.parts {
        if let Some(actual) = after.part(expected.place) {
            compare_parts(rules, expected, actual, &mut found);
        }
    }
    if after.obstacle().is_some() {
        return found;
    }
    if !end_alike(&before.end, &after.end) {
        let rung = if after.is_undefined() {
            Rung::NewUb
        } else {
            Rung::OtherEnding
        };
        found.push(Difference {
            rung,
            site: Site::Ending,
        });
        return found;
    }
    // A failed assertion is lowered to code that prints its message, and native code loses what it
    // had buffered.
    if before.output != after.output && before.stop().is_none() {
        let expected = Printed::new(before);
        let actual = Printed::new(after);
        if expected.first_other_text(&actual).is_none() {
            found.extend((0..expected.count()).filter_map(|index| {
                let rung = printed_objection(expected.number(index), actual.number(index))?;
                Some(Difference {
                    rung,
                    site: Site::Printed { index },
                })
            }));
        } else if !expected.admits_loosely(&actual) {
            found.push(Difference {
                rung: Rung::OtherOutput,
                site: Site::Text,
            });
        }
    }
    found
}
