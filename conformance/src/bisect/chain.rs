//! Following each function through the stages of one compilation.
//!
//! Functions are followed apart, since a stage may be beyond judging for one of them only. That one
//! is then compared across the gap, while the others go on from stage to stage.

use std::sync::Arc;

use mliri_interp::{Result, Stop};
use rustc_hash::{FxHashMap, FxHashSet};

use super::loaded::Loaded;
use super::step::{Fate, Step};
use super::track::Track;
use super::{Bisection, Culprit, InputFault};
use crate::dump_log::{Author, Link, Stage};
use crate::refinement::{Definedness, Doubt, Exemption, Mismatch, Omission, Question, Settings};

pub(super) enum Advance {
    Done,
    /// The stage is taken to start another compilation.
    OtherProgram,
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
        let itself = origin.since(origin, origin);
        for name in question.functions {
            let mut track = Track::new(name, origin);
            match itself.examine(&track.name, settings)? {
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

    pub fn origin(&self) -> &Arc<Loaded> {
        &self.origin
    }

    /// The functions that are being followed.
    pub fn functions(&self) -> impl Iterator<Item = &str> {
        self.tracks.iter().map(|track| &*track.name)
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
                    if stage.link != Link::Continues {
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
            doubts.extend(question.doubts_of_shadowed(step.since(self.previous.index), before));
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
