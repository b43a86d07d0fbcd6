//! Whether the undef bits of a result admit more than the program before can give.
//!
//! `urem undef, 3` has two undef bits, but is never 3. So where the masks say that one run refines
//! another, both programs run again, with a value picked at each use of undef. Samples prove
//! nothing, so a value that only the program after gives is a doubt, and no mismatch.

use mliri_interp::Stop;
use mliri_semantics::Number;
use rustc_hash::FxHashSet;

use super::Input;
use super::execution::{Observation, Place, Subject};
use super::ladder;
use super::leaves::Leaf;
use super::undef::{Picks, resolved};

/// Longer runs are not looked into.
const MAX_STEPS: u64 = 1 << 8;
/// So many scalars of a run are looked at.
const MAX_SCALARS: usize = 16;
const RUNS_AFTER: u64 = 16;
/// The program before runs until it has given all that the program after has, or this often.
const RUNS_BEFORE: u64 = 512;
/// Fewer strange values than this may be rare ones that the samples have missed.
const LEAST_STRANGERS: usize = 3;
/// A scalar that takes more values than this is described by the bits that they share.
const FEW_VALUES: usize = 32;

/// The values that one scalar has had in the runs of the program before.
#[derive(Default)]
struct Range {
    values: FxHashSet<u128>,
    /// The bits that some value has set, and those that some value has clear.
    set: u128,
    clear: u128,
    /// Some run has left it poison or undef, or was undefined.
    admits_anything: bool,
}

impl Range {
    fn add(&mut self, scalar: Option<(Leaf, Number)>) {
        let Some(bits) = scalar.and_then(|(leaf, number)| bits_of(leaf, &number)) else {
            self.admits_anything = true;
            return;
        };
        self.values.insert(bits);
        self.set |= bits;
        self.clear |= !bits;
    }

    /// `bits` is `None` for a pointer that is undef.
    fn admits(&self, bits: Option<u128>) -> bool {
        let has = |bits: u128| match self.values.len() > FEW_VALUES {
            true => bits & !self.set == 0 && !bits & !self.clear == 0,
            false => self.values.contains(&bits),
        };
        self.admits_anything || bits.is_some_and(has)
    }
}

/// All NaNs count as one value.
fn bits_of(leaf: Leaf, number: &Number) -> Option<u128> {
    match ladder::is_nan(leaf, number) {
        true => Some(u128::MAX),
        false => number.to_u128(),
    }
}

/// The first few scalars of a run that have undef bits.
fn undef_scalars(run: &Observation) -> impl Iterator<Item = (Place, usize)> {
    let parts = run.parts.iter().filter(|part| !part.place.is_indirect());
    let scalars = parts.flat_map(|part| {
        let is_undef = |&index: &usize| {
            let number = part.get(index);
            !number.is_defined() && number.as_poison().is_none()
        };
        let first = 0..part.len().min(MAX_SCALARS);
        first.filter(is_undef).map(|index| (part.place, index))
    });
    scalars.take(MAX_SCALARS)
}

/// Whether the plain run of the program before has undef bits that may admit too much.
pub(super) fn is_in_question(before: &Subject<'_>, plain: &Observation) -> bool {
    before.interface.rules.blurs_undef
        && plain.steps <= MAX_STEPS
        && undef_scalars(plain).next().is_some()
}

/// The doubt, if the program after often gives a value that the program before was never seen to.
pub(super) fn doubt(
    [before, after]: [&Subject<'_>; 2],
    input: &Input,
    plain: &Observation,
) -> Option<Stop> {
    let run = |subject, picks| resolved(subject, input, picks, 16 * MAX_STEPS);
    let runs_after: Vec<_> = (1..=RUNS_AFTER)
        .map(|seed| run(after, Picks::AtEachUse(seed)))
        .collect();
    let values_after = |place, index| {
        let scalars = runs_after.iter().filter_map(|run| run.scalar(place, index));
        // A store of undef may be dropped, which leaves undef in memory that no op has used.
        let picked = scalars.filter(|(leaf, number)| number.is_defined() || *leaf == Leaf::Pointer);
        picked
            .map(|(leaf, number)| bits_of(leaf, &number))
            .collect::<Vec<_>>()
    };
    let suspect = |(place, index)| (place, index, values_after(place, index), Range::default());
    let mut suspects: Vec<_> = undef_scalars(plain).map(suspect).collect();
    for seed in 1..=RUNS_BEFORE {
        // Some values come only where several uses agree, which separate picks seldom do.
        let picks = match seed % 2 {
            0 => Picks::Once(seed),
            _ => Picks::AtEachUse(seed),
        };
        let witness = run(before, picks);
        suspects.retain_mut(|(place, index, values, range)| {
            range.add(witness.scalar(*place, *index));
            let strangers = values.iter().filter(|&&bits| !range.admits(bits));
            strangers.count() >= LEAST_STRANGERS
        });
        if suspects.is_empty() {
            return None;
        }
    }
    let message = "of undef it makes values that no sample of the program before has made";
    Some(Stop::unsupported(message))
}
