//! Whether a difference that rests on undef is real. The masks of the machine may call more bits
//! undef than can vary, so such a difference counts only if definite values show it too.

use mliri_interp::{Machine, Stop};
use mliri_semantics::{Choice, Strategy};

use super::execution::{Observation, Runner, Subject};
use super::inputs::resolve_undef;
use super::judge::Judgement;
use super::ladder::{self, Difference, Site};
use super::symbols::descendants;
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
        let is_real = loses_freeze([before.subject, after.subject], input, differences, steps)
            || shows_when_resolved([before, after], input, plain, steps);
        return (!is_real).then_some(refines);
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
    let admits = |source: &Observation, target: &Observation| {
        source.is_undefined() || ladder::differences(rules, source, target).is_empty()
    };
    let mut witnesses = Vec::new();
    (1..=RESOLUTIONS).any(|seed| {
        let run = resolved(after.subject, input, Picks::AtEachUse(seed), steps);
        if run.obstacle().is_some() || admits(plain, &run) {
            return false;
        }
        if witnesses.is_empty() {
            witnesses.extend(
                (1..=RESOLUTIONS)
                    .map(|seed| resolved(before.subject, input, Picks::AtEachUse(seed), steps)),
            );
        }
        !witnesses.iter().any(|witness| admits(witness, &run))
    })
}

/// Whether a scalar that the program before has frozen now depends on what the uses of undef pick.
/// No frozen value makes up for that, since the caller's uses may then disagree.
fn loses_freeze(
    [before, after]: [&Subject<'_>; 2],
    input: &Input,
    differences: &[Difference],
    steps: u64,
) -> bool {
    // The operand of a freeze is picked too, so one that remains would seem to vary.
    if !has_freeze(before) || has_freeze(after) {
        return false;
    }
    let sample = |subject| {
        let run = |seed| resolved(subject, input, Picks::AtEachUse(seed), steps);
        Vec::from_iter((1..=RESOLUTIONS).map(run))
    };
    let witnesses = sample(before);
    let runs = sample(after);
    differences.iter().any(|difference| {
        let (Rung::MoreUndef, Site::Scalar { place, index }) = (difference.rung, difference.site)
        else {
            return false;
        };
        let at_site = |run: &Observation| run.scalar(place, index).map(|(_, number)| number);
        let is_defined = |run| at_site(run).is_some_and(|number| number.is_defined());
        let varies = runs.iter().any(|run| at_site(run) != at_site(&runs[0]));
        varies && witnesses.iter().all(is_defined)
    })
}

fn has_freeze(subject: &Subject<'_>) -> bool {
    let mut ops = subject.program.functions().flat_map(descendants);
    ops.any(|op| op.name() == "llvm.freeze")
}

/// How a run picks values for undef, with a seed.
#[derive(Clone, Copy)]
pub(super) enum Picks {
    AtEachUse(u64),
    /// All uses see the same bits.
    Once(u64),
}

/// A run in which no op sees undef bits.
pub(super) fn resolved(
    subject: &Subject<'_>,
    input: &Input,
    picks: Picks,
    steps: u64,
) -> Observation {
    let mut options = subject.options;
    options.strategy = Strategy::Only(Choice::Freeze);
    match picks {
        Picks::AtEachUse(seed) => {
            options.seed = seed;
            options.resolve_undef = Some(resolve_undef);
        }
        Picks::Once(seed) => {
            options.seed = seed;
            // The number of a use has the seed in its highest 16 bits.
            options.resolve_undef = Some(|value, number| resolve_undef(value, number >> 48));
        }
    }
    // Only a general function sees each use.
    let mut machine = Machine::new(subject.stepping().unwrap_or(subject.program), options);
    subject.observe(&mut machine, input, steps)
}
