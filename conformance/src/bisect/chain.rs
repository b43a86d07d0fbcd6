//! Following each function through the stages of one compilation.
//!
//! Functions are followed apart, since a stage may be beyond judging for one of them only. That one
//! is then compared across the gap, while the others go on from stage to stage.

use std::sync::Arc;

use mliri_interp::{Result, Stop};
use rustc_hash::{FxHashMap, FxHashSet};

use super::loaded::Loaded;
use super::{Bisection, Culprit, InputFault};
use crate::dump_log::{Author, Link, Stage};
use crate::refinement::{
    Comparison, Definedness, Doubt, Exemption, KnownRun, Mismatch, Omission, Question, Settings,
    Side, Transformation, Verdict, exemption,
};

/// What is known of one function.
struct Track {
    name: String,
    /// The last stage that is known to refine those before it.
    cleared: Arc<Loaded>,
    /// The last stage at which it runs. It is later than `cleared` only across a gap.
    latest: Arc<Loaded>,
    /// Its run at `latest`.
    known_run: Option<KnownRun>,
    /// The gaps since `cleared`, as positions among those of the bisection.
    gaps: Vec<usize>,
    /// Why it has never run to its end, if it has not.
    obstacle: Option<Stop>,
    /// Whether a pass made it, so that no caller of the input knows it.
    is_added: bool,
}

pub(super) enum Advance {
    Done,
    /// The stage is taken to start another compilation.
    OtherProgram,
}

/// How a function fared in one stage.
enum Fate {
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

pub(super) struct Chain {
    origin: Arc<Loaded>,
    /// The last stage that could be read.
    previous: Arc<Loaded>,
    tracks: Vec<Track>,
    /// The functions that have, or have had, a track.
    known_names: FxHashSet<String>,
    /// The public functions that are not compared, but must not vanish.
    beside_main: Vec<String>,
    first_undefined: Option<InputFault>,
    /// Whether any function has been seen to run to its end.
    has_run: bool,
}

impl Chain {
    /// Asks of each function whether it is defined.
    ///
    /// # Errors
    /// If the stage lacks the function, or the given arguments do not fit it.
    pub fn start(
        origin: &Arc<Loaded>,
        settings: &Settings,
        bisection: &mut Bisection,
    ) -> Result<Self> {
        let version = origin.version();
        let question = Question::about(version, settings)?;
        let mut chain = Self {
            origin: Arc::clone(origin),
            previous: Arc::clone(origin),
            tracks: Vec::new(),
            known_names: question.functions.iter().cloned().collect(),
            beside_main: question.beside_main,
            first_undefined: None,
            has_run: false,
        };
        let itself = Transformation::new(version, version, version);
        for name in question.functions {
            let mut track = Track::new(name, origin);
            match itself.examine(&track.name, settings, &mut track.known_run)? {
                Definedness::Defined => {}
                Definedness::Tainted(stop) => {
                    bisection.tainted.push(origin.fault(&track.name, stop))
                }
                Definedness::Unknown(stop) => track.obstacle = Some(stop),
                Definedness::Undefined(stop, count) => {
                    bisection.tally.undefined += count;
                    chain.drop_undefined(origin.fault(&track.name, stop), bisection);
                    continue;
                }
            }
            chain.has_run |= track.obstacle.is_none();
            chain.tracks.push(track);
        }
        chain.report_if_all_undefined(bisection);
        Ok(chain)
    }

    fn drop_undefined(&mut self, fault: InputFault, bisection: &mut Bisection) {
        omit(bisection, &fault.function, Exemption::AlwaysUndefined);
        self.first_undefined.get_or_insert(fault);
    }

    fn report_if_all_undefined(&mut self, bisection: &mut Bisection) {
        if !self.has_run && self.tracks.iter().all(|track| track.is_added) {
            bisection.undefined = self.first_undefined.take();
        }
    }

    /// Takes note of a stage that cannot be read.
    pub fn step_over(&mut self, gap: usize) {
        for track in &mut self.tracks {
            track.gaps.push(gap);
        }
    }

    /// Compares each function with what it was.
    pub fn advance(
        &mut self,
        next: &Arc<Loaded>,
        stage: &Stage,
        settings: &Settings,
        bisection: &mut Bisection,
    ) -> Advance {
        let may_restart = stage.link == Link::MayRestart;
        let has_function = |track: &Track| next.version().symbols.function(&track.name).is_some();
        if may_restart && stage.author != Author::Input && !self.tracks.iter().any(has_function) {
            return Advance::OtherProgram;
        }
        let earlier_stages = self.stages_in_use();
        let origin = Arc::clone(&self.origin);
        let mut step = Step {
            origin: &origin,
            previous: self.previous.index,
            next,
            earlier_stages: &earlier_stages,
            transformations: FxHashMap::default(),
            settings,
        };
        let mut is_cleared = true;
        let mut kept = Vec::with_capacity(self.tracks.len());
        let mut tracks = std::mem::take(&mut self.tracks).into_iter();
        while let Some(mut track) = tracks.next() {
            match step.fate_of(&mut track, bisection) {
                Fate::Unchanged => {}
                Fate::Cleared => self.has_run = true,
                Fate::Broken(mismatch, before) => {
                    self.tracks = kept.into_iter().chain([track]).chain(tracks).collect();
                    if may_restart {
                        let gap =
                            bisection.add_gap(next.gap(None, other_program(stage, &mismatch)));
                        bisection.leave_open([gap]);
                        return Advance::OtherProgram;
                    }
                    let stages = [&*origin, &earlier_stages[&before], next];
                    bisection.culprit = Some(Culprit::new(stages, *mismatch));
                    return Advance::Done;
                }
                Fate::Unjudged(doubt, earlier) => {
                    is_cleared = false;
                    track.fall_behind(doubt, earlier, next, bisection);
                }
                Fate::Dropped(reason) => {
                    omit(bisection, &track.name, reason);
                    continue;
                }
                Fate::Undefined(fault) => {
                    is_cleared = false;
                    bisection.leave_open(track.gaps);
                    self.drop_undefined(fault, bisection);
                    continue;
                }
            }
            kept.push(track);
        }
        self.tracks = kept;
        is_cleared &= self.watch_the_rest(&mut step, bisection);
        bisection.cleared += usize::from(is_cleared && stage.author != Author::Input);
        self.previous = Arc::clone(next);
        self.add_new_functions(settings);
        self.report_if_all_undefined(bisection);
        Advance::Done
    }

    fn stages_in_use(&self) -> FxHashMap<usize, Arc<Loaded>> {
        let of_tracks = self
            .tracks
            .iter()
            .flat_map(|track| [&track.cleared, &track.latest]);
        let stages = of_tracks.chain([&self.previous]);
        stages
            .map(|stage| (stage.index, Arc::clone(stage)))
            .collect()
    }

    /// Looks at the public functions that are not compared. Gives whether nothing is amiss.
    fn watch_the_rest(&mut self, step: &mut Step<'_>, bisection: &mut Bisection) -> bool {
        let next = step.next;
        let is_gone = |name: &mut String| next.version().symbols.function(name).is_none();
        let gone = self.beside_main.extract_if(.., is_gone);
        let mut doubts: Vec<_> = gone.map(|name| Doubt::gone(&name)).collect();
        let before = self.previous.version();
        if let Ok(question) = Question::about(before, step.settings) {
            doubts.extend(question.doubts_of_shadowed(step.from(self.previous.index), before));
        }
        let is_fine = doubts.is_empty();
        for doubt in doubts {
            let gap = bisection.add_gap(next.gap(Some(&doubt.function), doubt.stop));
            bisection.leave_open([gap]);
        }
        is_fine
    }

    fn add_new_functions(&mut self, settings: &Settings) {
        let Ok(question) = Question::about(self.previous.version(), settings) else {
            return;
        };
        for name in question.functions {
            if self.known_names.insert(name.clone()) {
                // A log of single functions may show `main` only when it first shows the module.
                let is_added = name != "main";
                self.tracks.push(Track {
                    is_added,
                    ..Track::new(name, &self.previous)
                });
            }
        }
    }

    /// Leaves open each gap that no later stage has bridged.
    pub fn finish(self, bisection: &mut Bisection) {
        for name in &self.beside_main {
            omit(bisection, name, Exemption::BesideMain);
        }
        for track in self.tracks.into_iter().filter(|track| !track.is_added) {
            match track.obstacle {
                _ if !track.gaps.is_empty() => bisection.leave_open(track.gaps),
                Some(_) if self.has_run => omit(bisection, &track.name, Exemption::Unchanged),
                // Nothing was run, so nothing says that the input is defined.
                Some(stop) => {
                    let gap = bisection.add_gap(self.origin.gap(Some(&track.name), stop));
                    bisection.leave_open([gap]);
                }
                None => {}
            }
        }
    }
}

fn omit(bisection: &mut Bisection, function: &str, reason: Exemption) {
    bisection.omissions.push(Omission {
        symbol: function.to_owned(),
        reason,
    });
}

/// Why a difference at the place where another compilation may begin blames no pass.
fn other_program(stage: &Stage, mismatch: &Mismatch) -> Stop {
    let Mismatch {
        function,
        rung,
        before,
        after,
        ..
    } = mismatch;
    let advice = match stage.author {
        Author::Input => "no pass of the log lies in between, so these seem to be two programs",
        _ => "another compilation may begin here, and if none does, this pass is at fault",
    };
    let rung = rung.describe();
    Stop::unsupported(format!(
        "@{function} {rung} ({before} before, {after} after); {advice}"
    ))
}

impl Track {
    fn new(name: String, stage: &Arc<Loaded>) -> Self {
        Self {
            name,
            cleared: Arc::clone(stage),
            latest: Arc::clone(stage),
            known_run: None,
            gaps: Vec::new(),
            obstacle: None,
            is_added: false,
        }
    }

    fn clear(&mut self, stage: &Arc<Loaded>) {
        self.cleared = Arc::clone(stage);
        self.latest = Arc::clone(stage);
        self.gaps.clear();
    }

    /// Takes note of a doubt, which lies in the stage `earlier` if that is given.
    fn fall_behind(
        &mut self,
        doubt: Doubt,
        earlier: Option<Arc<Loaded>>,
        next: &Arc<Loaded>,
        bisection: &mut Bisection,
    ) {
        let at_fault = earlier.as_ref().unwrap_or(next);
        let stop = match doubt.side {
            Some(_) => doubt.stop,
            // Its op could be one of either stage.
            None => Stop::new(doubt.stop.reason(), doubt.stop.message()),
        };
        let gap = at_fault.gap(Some(&self.name), stop);
        let is_known = self
            .gaps
            .iter()
            .any(|&known| bisection.gaps[known].stage == gap.stage);
        if !is_known {
            self.gaps.push(bisection.add_gap(gap));
        }
        // No later stage can be compared with one that does not run.
        if earlier.is_some_and(|earlier| earlier.index == self.cleared.index) {
            bisection.leave_open(self.gaps.drain(..));
            self.clear(next);
            self.obstacle = None;
        }
    }
}

/// The comparisons of one stage with earlier ones.
struct Step<'a> {
    origin: &'a Loaded,
    /// The index of the last stage that could be read.
    previous: usize,
    next: &'a Arc<Loaded>,
    earlier_stages: &'a FxHashMap<usize, Arc<Loaded>>,
    /// By the index of the stage before.
    transformations: FxHashMap<usize, Transformation<'a>>,
    settings: &'a Settings,
}

impl<'a> Step<'a> {
    fn from(&mut self, earlier: usize) -> &mut Transformation<'a> {
        let origin = self.origin.version();
        let before = self.earlier_stages[&earlier].version();
        let after = self.next.version();
        let transformation = self.transformations.entry(earlier);
        transformation.or_insert_with(|| Transformation::new(origin, before, after))
    }

    /// Arguments that fit the first stage and not a later one are no mistake of the user's.
    fn compare(&mut self, name: &str, earlier: usize, known: &mut Option<KnownRun>) -> Comparison {
        let settings = self.settings;
        let compared = self.from(earlier).compare(name, settings, known);
        compared.unwrap_or_else(|misuse| {
            Comparison::in_doubt(Doubt::new(name, None, Stop::unsupported(misuse.message())))
        })
    }

    fn fate_of(&mut self, track: &mut Track, bisection: &mut Bisection) -> Fate {
        let name = track.name.clone();
        if !self.from(track.cleared.index).concerns(&name) {
            if track.latest.index != track.cleared.index {
                track.known_run = None;
            }
            track.clear(self.next);
            return Fate::Unchanged;
        }
        let has_function = |stage: &Loaded| stage.version().symbols.function(&name).is_some();
        let previous = &self.earlier_stages[&self.previous];
        let is_still_gone = !has_function(previous) && !has_function(self.next);
        let is_still_unjudged = has_function(previous) && !self.from(self.previous).concerns(&name);
        if is_still_gone || is_still_unjudged {
            if track.latest.index == self.previous {
                track.latest = Arc::clone(self.next);
            }
            return Fate::Unchanged;
        }

        let is_across_gap = track.latest.index != track.cleared.index;
        let mut known_run = if is_across_gap {
            None
        } else {
            track.known_run.take()
        };
        let mut comparison = self.compare(&name, track.cleared.index, &mut known_run);
        bisection.omissions.append(&mut comparison.omissions);
        bisection.tally.add(comparison.tally);
        if matches!(comparison.verdict, Verdict::Refines) {
            track.clear(self.next);
            track.known_run = known_run;
            track.obstacle = None;
            return Fate::Cleared;
        }
        // The last stage that runs is nearer, so it may show a fault that names fewer passes, or
        // one that cannot be seen from before the gap.
        let mut runs = runs_after(&comparison);
        if is_across_gap {
            let nearer = self.compare(&name, track.latest.index, &mut track.known_run);
            bisection.tally.add(nearer.tally);
            runs = runs_after(&nearer);
            if let Verdict::Mismatch(mismatch) = nearer.verdict {
                return Fate::Broken(mismatch, track.latest.index);
            }
        }
        if runs {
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
