//! A short way to excuse a long run whose last bits a lowering has changed.
//!
//! Vectorizing a model regroups its sums, and lowering `math.rsqrt` rounds twice. The reruns that
//! [map out such freedom](super::freedom) cannot run loops as lanes, and would take hours. But if the
//! programs agree to the bit once both choices are pinned, that shows as much as plain runs that
//! agree.

use mliri_interp::Machine;

use super::Input;
use super::execution::{Observation, Subject};
use super::ladder;

/// A shorter run can afford the reruns.
const LEAST_STEPS: u64 = 1 << 24;

/// Whether the plain runs differ, and pinned runs do not. Adds the steps of those to `steps`.
pub(super) fn excuses(
    subjects: [&Subject<'_>; 2],
    input: &Input,
    [before, after]: [&Observation; 2],
    steps: &mut u64,
) -> bool {
    let rules = subjects[0].interface.rules;
    let agree = |before: &_, after: &_| ladder::differences(rules, before, after).is_empty();
    if before.steps < LEAST_STEPS || after.stop().is_some() || agree(before, after) {
        return false;
    }
    let limit = before.steps.max(after.steps).saturating_mul(2);
    let runs = subjects.map(|subject| run_pinned(subject, input, limit));
    let [Some(before), Some(after)] = runs else {
        return false;
    };
    *steps += before.steps + after.steps;
    let have_ended = before.stop().is_none() && after.stop().is_none();
    have_ended && agree(&before, &after)
}

fn run_pinned(subject: &Subject<'_>, input: &Input, limit: u64) -> Option<Observation> {
    let program = subject.program.dividing_for_rsqrt().ok()?;
    let mut options = subject.options;
    options.sums_in_order = true;
    let mut machine = Machine::new(&program, options);
    Some(subject.observe(&mut machine, input, limit))
}
