//! Where one run fails to admit another, whatever else the first might have done.

use mliri_interp::{Reason, lane_count};
use mliri_semantics::Number;
use mliri_semantics::float;

use super::Rung;
use super::execution::{End, Observation};
use super::interface::{Interface, Place};
use super::leaves::Leaf;
use super::output::Printed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Site {
    Ending,
    Shape {
        part: usize,
    },
    Scalar {
        part: usize,
        index: usize,
    },
    /// The output, apart from its numbers.
    Text,
    Printed {
        index: usize,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Difference {
    pub rung: Rung,
    pub site: Site,
}

pub(crate) fn leaf_at(interface: &Interface<'_>, part: usize, index: usize) -> Leaf {
    let pattern = &interface.observed[part].1;
    pattern[index % pattern.len()]
}

fn is_nan(leaf: Leaf, number: &Number) -> bool {
    matches!(leaf, Leaf::Float(format) if float::to_f64(format, number).is_some_and(f64::is_nan))
}

/// Poison admits anything, an undef bit any bit, and a NaN any NaN. A wholly undef value admits
/// poison too: MLIR's passes use both for what is uninitialised.
pub(crate) fn objection(leaf: Leaf, before: &Number, after: &Number) -> Option<Rung> {
    if before == after
        || before.as_poison().is_some()
        || is_nan(leaf, before) && is_nan(leaf, after)
    {
        return None;
    }
    if before.is_defined() && after.is_defined() {
        return Some(Rung::OtherValue);
    }
    let (bits, undef) = before.to_masked();
    let (other_bits, other_undef) = after.to_masked();
    let either = &undef | &other_undef;
    match after.as_poison() {
        _ if undef.count_ones() == before.width() as usize => None,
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

/// In order of place. `before` has no undefined behaviour.
pub(crate) fn differences(
    interface: &Interface<'_>,
    before: &Observation,
    after: &Observation,
) -> Vec<Difference> {
    if !end_alike(&before.end, &after.end) {
        let rung = if after.is_undefined() {
            Rung::NewUb
        } else {
            Rung::OtherEnding
        };
        return vec![Difference {
            rung,
            site: Site::Ending,
        }];
    }
    let mut found = Vec::new();
    for (part, (expected, actual)) in before.parts.iter().zip(&after.parts).enumerate() {
        let is_result = matches!(interface.observed[part].0, Place::Result(_));
        let plain = if is_result {
            Rung::OtherValue
        } else {
            Rung::OtherMemory
        };
        if !expected.has_shape_of(actual) {
            // Nothing reads the extents of an empty result.
            let is_empty = lane_count(&expected.shape) == 0 && lane_count(&actual.shape) == 0;
            found.extend((!is_empty).then_some(Difference {
                rung: plain,
                site: Site::Shape { part },
            }));
            continue;
        }
        found.extend((0..expected.len()).filter_map(|index| {
            let rung = objection(
                leaf_at(interface, part, index),
                &expected.get(index),
                &actual.get(index),
            )?;
            let rung = if rung == Rung::OtherValue {
                plain
            } else {
                rung
            };
            Some(Difference {
                rung,
                site: Site::Scalar { part, index },
            })
        }));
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

fn spell_end(end: &End) -> String {
    match end {
        End::Returned => "returns".into(),
        End::Exited(status) => format!("exits with status {status}"),
        End::Stopped(stop) if stop.reason() == Reason::Trap => format!("traps: {stop}"),
        End::Stopped(stop) => stop.to_string(),
    }
}

/// The place of one of `all` the differences, and what each run has there.
pub(crate) fn describe(
    interface: &Interface<'_>,
    site: Site,
    all: &[Difference],
    runs: [&Observation; 2],
) -> (String, [String; 2]) {
    let in_output = |positions: [usize; 2], texts: [Printed<'_>; 2]| {
        let [(line, before), (_, after)] = [0, 1].map(|side| texts[side].excerpt(positions[side]));
        (format!("line {line} of the output"), [before, after])
    };
    match site {
        Site::Ending => ("the ending".into(), runs.map(|run| spell_end(&run.end))),
        Site::Shape { part } => {
            let shapes = runs.map(|run| format!("{:?}", &run.parts[part].shape[..]));
            (
                format!(
                    "the shape of {}",
                    interface.name_of(interface.observed[part].0)
                ),
                shapes,
            )
        }
        Site::Scalar { part, index } => {
            let (place, pattern) = &interface.observed[part];
            let expected = &runs[0].parts[part];
            let place = interface.name_of(*place);
            let values = runs.map(|run| {
                leaf_at(interface, part, index)
                    .spell(&run.parts[part].get(index), &interface.symbols)
            });
            if expected.len() == 1 && expected.shape.is_empty() {
                return (place, values);
            }
            let is_in_part =
                |site| matches!(site, Site::Scalar { part: found, .. } if found == part);
            let count = all.iter().filter(|other| is_in_part(other.site));
            let element = |axis: usize| {
                index / pattern.len() / lane_count(&expected.shape[axis + 1..])
                    % expected.shape[axis]
            };
            let inner = (pattern.len() > 1).then_some(index % pattern.len());
            let indices: Vec<_> = (0..expected.shape.len())
                .map(element)
                .chain(inner)
                .collect();
            (
                format!(
                    "{} of the {} elements of {place}, first {indices:?}",
                    count.count(),
                    expected.len()
                ),
                values,
            )
        }
        Site::Text => {
            let texts = runs.map(Printed::new);
            in_output(
                texts[0].first_other_text(&texts[1]).unwrap_or_default(),
                texts,
            )
        }
        Site::Printed { index } => {
            let texts = runs.map(Printed::new);
            in_output([0, 1].map(|side| texts[side].start_of(index)), texts)
        }
    }
}
