//! A short way to excuse a long run whose sums were regrouped.
//!
//! The plain order of a `vector.contract` is that of its lowering, so vectorizing a model changes the
//! last bits of its results. The reruns that [map out such freedom](super::freedom) cannot run loops
//! as lanes, and would take hours. But if the programs agree to the bit once all sums are taken in
//! order, that shows as much as plain runs that agree.

use super::Input;
use super::execution::{Observation, Runner};
use super::ladder;

/// A shorter run can afford the reruns.
const LEAST_STEPS: u64 = 1 << 24;

/// Whether the plain runs differ, and runs with their sums in order do not. Adds the steps of those
/// to `steps`.
pub(super) fn excuses(
    runners: [&mut Runner<'_>; 2],
    input: &Input,
    [before, after]: [&Observation; 2],
    steps: &mut u64,
) -> bool {
    let rules = runners[0].subject.interface.rules;
    let agree = |before, after| ladder::differences(rules, before, after).is_empty();
    if before.steps < LEAST_STEPS || after.stop().is_some() || agree(before, after) {
        return false;
    }
    let limit = before.steps.max(after.steps).saturating_mul(2);
    let [before, after] = runners.map(|runner| {
        let mut options = runner.subject.options;
        options.sums_in_order = true;
        runner.observe_with(options, 0, input, limit).0
    });
    *steps += before.steps + after.steps;
    let have_ended = before.stop().is_none() && after.stop().is_none();
    have_ended && ladder::differences(rules, &before, &after).is_empty()
}
