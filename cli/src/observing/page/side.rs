//! One run for the page: which of its steps are kept, and where the report's links lead.

use std::collections::BTreeSet;
use std::ops::Range;

use mliri_conformance::Side;
use mliri_interp::{Ending, Landmark, Machine, Stop, Timeline};
use mliri_ir::{Module, OpId, Type};
use serde_json::{Value as Json, json};

use super::super::Profile;
use super::listing::Listing;
use super::recording::Recording;
use super::witness::Witness;
use crate::bodies::Bodies;
use crate::pairing::{Pairing, Step};
use crate::results;
use crate::spelling::{LISTED_ELEMENTS, brief};
use crate::words::clipped;

/// How many warnings get links to their steps.
const LINKED_WARNINGS: usize = 20;
/// How many ops before and after a step that a report names are kept with it.
const KEPT_BEFORE: u64 = 48;
const KEPT_AFTER: u64 = 16;
/// How many ops of a body are kept before such a step.
const KEPT_IN_BODY: u64 = 16;

/// What must be on the page, besides a fault and the two ends of the run.
#[derive(Default)]
pub(super) struct Interests<'a> {
    /// The types of the entry point's results.
    pub results: &'a [Type],
    pub warnings: &'a [Stop],
    /// Ops that the report names, without telling which of their runs it means.
    pub ops: Vec<OpId>,
    /// The step that the headline of a mismatch is about.
    pub blamed: Option<Step>,
    pub times: Vec<u64>,
    /// Present for a side of a mismatch.
    pub pairing: Option<(&'a Pairing<'a>, Side)>,
}

/// A place that the report names.
struct Link<'a> {
    /// Absent if it stands for any remark about its line.
    message: Option<&'a str>,
    op: OpId,
    landmark: Option<Landmark>,
}

/// A run of the file `name` that has got as far as `end`.
pub(super) fn record<'p>(
    name: &str,
    witness: Witness<'p>,
    profile: &Profile<'p>,
    end: &Machine<'p>,
    interests: &Interests<'_>,
) -> Json {
    let module = end.program().module();
    let ends = witness.ends();
    let mut timeline = Timeline::of_past(witness.history, end.clone());
    let fault = end.outcome().err();
    let warning_times = witness.warning_times.into_iter();
    let warning_times = warning_times.chain(std::iter::repeat(witness.last_time));
    let warnings = interests.warnings.iter().zip(warning_times);
    let faults = fault.iter().map(|stop| (stop, witness.last_time));
    let stops = faults.chain(warnings.take(LINKED_WARNINGS));
    let links = links(&mut timeline, profile, stops, interests);

    let times = links.iter().filter_map(|link| Some(link.landmark?.time()));
    let times: Vec<u64> = times.chain(interests.times.iter().copied()).collect();
    let bodies = Bodies::new(module);
    let in_bodies = times
        .iter()
        .filter(|&&time| bodies.is_inside(&timeline.machine_at(time)));
    let unfolded = in_bodies.map(|&time| time.saturating_sub(KEPT_IN_BODY)..time + 1);
    let unfolded = unfolded.collect();
    let around = |&time: &u64| time.saturating_sub(KEPT_BEFORE)..time + 1 + KEPT_AFTER;
    let named: Vec<_> = times.iter().map(around).collect();
    let mut windows: Vec<Range<u64>> = ends.chain(named.iter().cloned()).collect();
    windows.sort_by_key(|window| window.start);
    let mut recording = Recording::new(bodies, named, unfolded);
    recording.replay(&mut timeline, &windows);

    let mut changed_lines = BTreeSet::new();
    if let Some((pairing, side)) = interests.pairing {
        recording.add_partners(|time| Some(pairing.counterpart(side, time)?.time));
        changed_lines.extend(pairing.changed_lines(side));
    }
    let ops = recording.ops().chain(links.iter().map(|link| link.op));
    let listing = Listing::of_run(module, profile, ops, changed_lines);
    let mut omissions = recording.omissions();
    if !end.is_over() {
        omissions.push("The run was not followed to its end.".into());
    }
    let mut run = recording.into_json(module);
    run["total"] = end.steps().into();
    run["links"] = links.iter().map(|link| link.to_json(module)).collect();
    run["output"] = witness.output.to_string().into();
    run["ending"] = ending_of(timeline.machine(), interests.results).into();
    let mut side = listing.to_json(name, omissions);
    side["run"] = run;
    side
}

/// Each stop comes with the last step before it was reported.
fn links<'a>(
    timeline: &mut Timeline<'_>,
    profile: &Profile<'_>,
    stops: impl Iterator<Item = (&'a Stop, u64)>,
    interests: &Interests<'_>,
) -> Vec<Link<'a>> {
    let mut links = Vec::new();
    for (stop, time) in stops {
        let notes = stop
            .notes()
            .iter()
            .map(|note| (note.text.as_str(), note.op));
        let remarks = std::iter::once((stop.message(), stop.op())).chain(notes);
        let landmarks = timeline.landmarks(stop, time, &|op| profile.runs(op));
        for ((message, op), landmark) in remarks.zip(landmarks) {
            let message = Some(message);
            links.extend(op.map(|op| Link {
                message,
                op,
                landmark,
            }));
        }
    }
    links.extend(interests.blamed.iter().map(|step| Link {
        message: None,
        op: step.op,
        landmark: Some(Landmark::Exact(step.time)),
    }));
    links.extend(interests.ops.iter().map(|&op| Link {
        message: None,
        op,
        landmark: profile.runs(op).last(),
    }));
    links
}

impl Link<'_> {
    fn to_json(&self, module: &Module) -> Json {
        json!({
            "message": self.message,
            "line": module.op(self.op).position().line,
            "time": self.landmark.map(Landmark::time),
            "isExact": matches!(self.landmark, Some(Landmark::Exact(_))),
        })
    }
}

/// How a run has ended well, with a line for each result.
fn ending_of(machine: &mut Machine<'_>, types: &[Type]) -> Vec<String> {
    let values = match machine.outcome() {
        Ok(Some(Ending::Exited(status))) => return vec![format!("exited with status {status}")],
        Ok(Some(Ending::Returned(values))) => values,
        _ => return Vec::new(),
    };
    let mut lines = Vec::new();
    for (value, ty) in values.iter().zip(types) {
        let text = match value.memref() {
            Ok(_) => machine.inspect(|it| results::summary(value, ty, Some(it))),
            Err(_) => brief(value, ty, machine, 4 * LISTED_ELEMENTS),
        };
        lines.push(format!("returned {text} : {}", clipped(&ty.to_string())));
    }
    lines
}
