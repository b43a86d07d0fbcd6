//! Comparing the functions of one stage with what they were in earlier ones.

use std::sync::Arc;

use mliri_interp::Stop;
use rustc_hash::FxHashMap;

use super::loaded::Loaded;
use super::track::Track;
use super::{Bisection, InputFault};
use crate::refinement::{
    Comparison, Doubt, Exemption, Mismatch, Settings, Side, Transformation, Verdict, exemption,
};

const LOST_PROMISES: &str = "its dump refers to metadata or attributes that only \
                             -print-module-scope shows";

/// How a function fared in one stage.
pub(super) enum Fate {
    Unchanged,
    Cleared,
    /// The cause lies in the stage that is given, or else in the new one.
    Unjudged(Doubt, Option<Arc<Loaded>>),
    /// It is no longer followed.
    Dropped(Exemption),
    /// It has undefined behaviour on every input, in the first stage that runs it.
    Undefined(InputFault),
    /// It differs from what it was in the stage with this index.
    Broken(Box<Mismatch>, usize),
}

/// The comparisons of one stage with earlier ones.
pub(super) struct Step<'a> {
    pub origin: &'a Loaded,
    /// The index of the last stage that could be read.
    pub previous: usize,
    pub next: &'a Arc<Loaded>,
    pub earlier_stages: &'a FxHashMap<usize, Arc<Loaded>>,
    /// By the index of the stage before.
    pub transformations: FxHashMap<usize, Transformation<'a>>,
    pub settings: &'a Settings,
}

impl<'a> Step<'a> {
    pub fn since(&mut self, earlier: usize) -> &mut Transformation<'a> {
        let before = &self.earlier_stages[&earlier];
        let transformation = self.transformations.entry(earlier);
        transformation.or_insert_with(|| self.next.since(before, self.origin))
    }

    /// Arguments that fit the first stage and not a later one are no mistake of the user's.
    fn compare(&mut self, name: &str, earlier: usize) -> Comparison {
        let settings = self.settings;
        let compared = self.since(earlier).compare(name, settings);
        compared.unwrap_or_else(|misuse| {
            Comparison::in_doubt(Doubt::new(name, None, Stop::unsupported(misuse.message())))
        })
    }

    pub fn fate_of(&mut self, track: &mut Track, bisection: &mut Bisection) -> Fate {
        let name = track.name.clone();
        if !self.since(track.cleared.index).concerns(&name) {
            (self.next.known_runs).inherit(&name, &track.cleared.known_runs);
            track.clear(self.next);
            return Fate::Unchanged;
        }
        let has_function = |stage: &Loaded| stage.version().symbols.function(&name).is_some();
        let previous = &self.earlier_stages[&self.previous];
        let is_still_gone = !has_function(previous) && !has_function(self.next);
        let is_still_unjudged =
            has_function(previous) && !self.since(self.previous).concerns(&name);
        if is_still_gone || is_still_unjudged {
            if track.latest.index == self.previous {
                track.latest = Arc::clone(self.next);
            }
            return Fate::Unchanged;
        }

        let is_across_gap = track.latest.index != track.cleared.index;
        let mut comparison = self.compare(&name, track.cleared.index);
        bisection.omissions.append(&mut comparison.omissions);
        bisection.tally.add(comparison.tally);
        if matches!(comparison.verdict, Verdict::Refines) {
            if self.next.lacks_promises {
                let doubt = Doubt::new(&name, Some(Side::After), Stop::unsupported(LOST_PROMISES));
                return Fate::Unjudged(doubt, None);
            }
            track.clear(self.next);
            track.obstacle = None;
            return Fate::Cleared;
        }
        // The last stage that runs is nearer, so it may show a fault that names fewer passes, or
        // one that cannot be seen from before the gap.
        let mut runs = runs_after(&comparison);
        if is_across_gap {
            let nearer = self.compare(&name, track.latest.index);
            bisection.tally.add(nearer.tally);
            runs = runs_after(&nearer);
            if let Verdict::Mismatch(mismatch) = nearer.verdict {
                return Fate::Broken(mismatch, track.latest.index);
            }
        }
        if runs && !self.next.lacks_promises {
            track.latest = Arc::clone(self.next);
        }
        self.fate_from(comparison, track)
    }

    /// What follows from a comparison with the cleared stage that did not come out well.
    fn fate_from(&self, comparison: Comparison, track: &Track) -> Fate {
        let cleared = &track.cleared;
        let doubt = match comparison.verdict {
            Verdict::Mismatch(mismatch) => return Fate::Broken(mismatch, cleared.index),
            _ if track.is_added => return Fate::Dropped(Exemption::ThroughCallers),
            Verdict::Undefined(stop) => return Fate::Undefined(cleared.fault(&track.name, stop)),
            _ => comparison.doubts.into_iter().next(),
        };
        if let Some(reason) = exemption(&track.name, cleared.version(), self.next.version()) {
            return Fate::Dropped(reason);
        }
        let doubt = doubt.unwrap_or_else(|| Doubt::gone(&track.name));
        let earlier = (doubt.side == Some(Side::Before)).then(|| Arc::clone(cleared));
        Fate::Unjudged(doubt, earlier)
    }
}

/// Whether the stage after is worth comparing later stages with.
fn runs_after(comparison: &Comparison) -> bool {
    let blames_after = comparison
        .doubts
        .iter()
        .any(|doubt| doubt.side == Some(Side::After));
    comparison.tally.refined > 0 || !blames_after
}
