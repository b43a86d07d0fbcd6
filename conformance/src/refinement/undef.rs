//! Whether a difference that rests on undef is real. The masks of the machine may call more bits
//! undef than can vary, so such a difference counts only if definite values show it too.

use mliri_interp::{Machine, Stop};
use mliri_semantics::{Choice, Strategy};

use super::execution::{Observation, Runner};
use super::inputs::resolve_undef;
use super::judge::Judgement;
use super::ladder::{self, Difference};
use super::{Input, Rung};

const FILLINGS: [u8; 3] = [0x00, 0xFF, 0x5A];
/// So many runs of each side pick a value at each use of undef.
const RESOLUTIONS: u64 = 24;

/// The judgement, if the `differences` from the run `plain` of the program before are not real.
pub(super) fn excuse(
    [before, after]: [&mut Runner<'_>; 2],
    input: &Input,
    plain: &Observation,
    differences: &[Difference],
    steps: u64,
) -> Option<Judgement> {
    let is_rung = |rung| move |difference: &Difference| difference.rung == rung;
    if input.has_undef() && !differences.iter().any(is_rung(Rung::NewUb)) {
        let refines = Judgement::Refines {
            is_approximate: false,
        };
        return (!shows_when_resolved([before, after], input, plain, steps)).then_some(refines);
    }
    if differences.iter().all(is_rung(Rung::MoreUndef))
        && !shows_when_filled(after, input, plain, steps)
    {
        let message =
            "more bits count as undef, but no contents of uninitialised memory change them";
        return Some(Judgement::Inconclusive(None, Stop::unsupported(message)));
    }
    None
}

fn shows_when_filled(
    after: &mut Runner<'_>,
    input: &Input,
    plain: &Observation,
    steps: u64,
) -> bool {
    FILLINGS.into_iter().any(|byte| {
        let mut options = after.subject.options;
        options.filling = Some(byte);
        let (filled, _) = after.observe_with(options, 0, input, steps);
        !ladder::differences(after.subject.interface.rules, plain, &filled).is_empty()
    })
}

fn shows_when_resolved(
    [before, after]: [&mut Runner<'_>; 2],
    input: &Input,
    plain: &Observation,
    steps: u64,
) -> bool {
    let rules = before.subject.interface.rules;
    // Only a general function sees each use.
    let resolved = |runner: &Runner<'_>, seed| {
        let subject = runner.subject;
        let mut options = subject.options;
        options.seed = seed;
        options.strategy = Strategy::Only(Choice::Freeze);
        options.resolve_undef = Some(resolve_undef);
        let mut machine = Machine::new(subject.stepping().unwrap_or(subject.program), options);
        subject.observe(&mut machine, input, steps)
    };
    let admits = |source: &Observation, target: &Observation| {
        source.is_undefined() || ladder::differences(rules, source, target).is_empty()
    };
    let mut witnesses = Vec::new();
    (1..=RESOLUTIONS).any(|seed| {
        let run = resolved(after, seed);
        if run.obstacle().is_some() || admits(plain, &run) {
            return false;
        }
        if witnesses.is_empty() {
            witnesses.extend((1..=RESOLUTIONS).map(|seed| resolved(before, seed)));
        }
        !witnesses.iter().any(|witness| admits(witness, &run))
    })
}
