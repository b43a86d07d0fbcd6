//! The first stage of a pipeline that does not refine the one before it.
//!
//! Every stage is checked in order. A binary search would miss a fault that a later pass happens to
//! hide.

mod chain;
mod dispatches;
mod loaded;
mod lookahead;
mod narrowing;
mod step;
mod track;
mod typical;

use std::sync::Arc;

use mliri_interp::{Reason, Result, Stop, Target};
use mliri_ir::Module;

use self::chain::{Advance, Chain};
pub use self::dispatches::bisect;
use self::loaded::Loaded;
use self::lookahead::Lookahead;
use crate::dump_log::{Author, Link, Stage};
use crate::refinement::{Mismatch, Omission, Settings, Tally, ordinary_first};

/// For each function and pass.
const DEFAULT_INPUTS: u64 = 10_000;

/// A stage that could not be judged, as a whole or for one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gap {
    /// An index into the stages.
    pub stage: usize,
    pub function: Option<String>,
    pub stop: Stop,
    /// The line of the stage's text that the cause lies on.
    pub line: Option<u32>,
    /// Whether the stages on its two sides were compared with each other, so that nothing is lost.
    pub is_bridged: bool,
}

/// Two stages that differ. Any between them could not be judged, so each pass after the first stage
/// is a suspect.
#[derive(Clone)]
#[non_exhaustive]
pub struct Culprit {
    /// An index into the stages.
    pub before: usize,
    pub after: usize,
    /// The stage whose parameters the arguments are for: the first that runs, which lowering has
    /// changed least.
    pub origin: usize,
    /// Its ops are those of the module after.
    pub mismatch: Mismatch,
    pub modules: CulpritModules,
}

/// The stages of a [`Culprit`], parsed.
#[derive(Clone)]
#[non_exhaustive]
pub struct CulpritModules {
    pub origin: Arc<Module>,
    pub before: Arc<Module>,
    pub after: Arc<Module>,
}

impl Culprit {
    /// The stages that a pass made since the one before, as indices into `stages`, which are those
    /// of the bisection.
    pub fn suspect_stages(&self, stages: &[Stage]) -> Vec<usize> {
        let since = self.before + 1..=self.after;
        since
            .filter(|&index| stages[index].author != Author::Input)
            .collect()
    }

    /// Each pass that may be guilty, in order.
    pub fn suspects<'s>(&self, stages: &'s [Stage]) -> Vec<&'s str> {
        let suspect_stages = self.suspect_stages(stages).into_iter();
        suspect_stages
            .flat_map(|index| stages[index].passes())
            .collect()
    }

    fn new([origin, before, after]: [&Loaded; 3], mismatch: Mismatch) -> Self {
        Self {
            before: before.index,
            after: after.index,
            origin: origin.index,
            mismatch,
            modules: CulpritModules {
                origin: Arc::clone(&origin.module),
                before: Arc::clone(&before.module),
                after: Arc::clone(&after.module),
            },
        }
    }
}

/// Something undefined in what went into a pipeline.
#[derive(Clone)]
#[non_exhaustive]
pub struct InputFault {
    /// The first stage that runs.
    pub stage: usize,
    pub module: Arc<Module>,
    pub function: String,
    /// Its ops are those of `module`.
    pub stop: Stop,
}

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Bisection {
    /// The stages that the indices below refer to. One that joined the dumps of several functions
    /// is split at the guilty dump.
    pub stages: Vec<Stage>,
    pub culprit: Option<Culprit>,
    /// Each function has undefined behaviour on every input tried. This is the first fault.
    pub undefined: Option<InputFault>,
    /// The functions that print or return poison or undef on every input tried.
    pub tainted: Vec<InputFault>,
    /// How many stages were found to refine the one before.
    pub cleared: usize,
    /// In the order of the stages.
    pub gaps: Vec<Gap>,
    /// The first stage of each compilation. A pass that made one of these was not judged.
    pub starts: Vec<usize>,
    pub omissions: Vec<Omission>,
    /// The inputs of all the comparisons.
    pub tally: Tally,
}

impl Bisection {
    /// The gaps that rule out `ok`.
    pub fn open_gaps(&self) -> impl Iterator<Item = &Gap> {
        self.gaps.iter().filter(|gap| !gap.is_bridged)
    }

    /// Adds a gap, and gives its position. It counts as bridged until it is [left
    /// open](Self::leave_open).
    fn add_gap(&mut self, gap: Gap) -> usize {
        self.gaps.push(gap);
        self.gaps.len() - 1
    }

    fn leave_open(&mut self, gaps: impl IntoIterator<Item = usize>) {
        for position in gaps {
            self.gaps[position].is_bridged = false;
        }
    }
}

/// [`bisect`] for the stages of one program, or of one dispatch.
fn bisect_program(stages: Vec<Stage>, target: Target, settings: &Settings) -> Result<Bisection> {
    let walk = |settings: &Settings| walk_stages(&stages, target, settings);
    let mut bisection = ordinary_first(settings, walk, |found| {
        Some(&found.culprit.as_ref()?.mismatch)
    })?;
    let mut settings = settings.within("narrowing".into(), DEFAULT_INPUTS);
    if (bisection.culprit.iter()).all(|culprit| culprit.mismatch.needs.is_empty()) {
        settings = settings.with_ordinary_callers();
    }
    bisection.stages = stages;
    narrowing::narrow(&mut bisection, target, &settings);
    Ok(bisection)
}

fn walk_stages(stages: &[Stage], target: Target, settings: &Settings) -> Result<Bisection> {
    let mut walk = Walk::default();
    std::thread::scope(|scope| {
        let lookahead = Lookahead::new(scope, stages, target, settings);
        walk.take_all(stages, lookahead, settings)
    })?;
    walk.end_compilation();
    let mut bisection = walk.bisection;
    if let Some(misuse) = walk.misuse.filter(|_| !walk.has_started) {
        return Err(misuse);
    }
    bisection.gaps.sort_by_key(|gap| gap.stage);
    bisection
        .omissions
        .sort_by(|a, b| (a.reason, &a.symbol).cmp(&(b.reason, &b.symbol)));
    bisection.omissions.dedup();
    Ok(bisection)
}

/// The state of a bisection between two stages.
#[derive(Default)]
struct Walk {
    bisection: Bisection,
    /// The functions that are being followed, from the first stage of this compilation that runs.
    chain: Option<Chain>,
    /// The gaps of this compilation before that stage.
    leading_gaps: Vec<usize>,
    /// Whether any stage has had the function, with parameters that fit the arguments.
    has_started: bool,
    /// The first reason why a stage did not.
    misuse: Option<Stop>,
}

impl Walk {
    /// Goes on until something is found.
    fn take_all(
        &mut self,
        stages: &[Stage],
        mut lookahead: Lookahead<'_, '_>,
        settings: &Settings,
    ) -> Result<()> {
        for (index, stage) in stages.iter().enumerate() {
            let pass = stage.pass().unwrap_or("no pass");
            let context = format!("stage {index} of {}, {pass}", stages.len() - 1);
            let settings = settings.within(context, DEFAULT_INPUTS);
            let loaded = match lookahead.load(index, self.chain.as_ref()) {
                Err(gap) if gap.stop.reason() == Reason::Invalid => return Err(gap.stop),
                loaded => loaded,
            };
            self.take(index, stage, loaded, &settings);
            if self.bisection.culprit.is_some() || self.bisection.undefined.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn take(
        &mut self,
        index: usize,
        stage: &Stage,
        loaded: Result<Arc<Loaded>, Gap>,
        settings: &Settings,
    ) {
        if index == 0 || stage.link == Link::Restarts {
            self.start_compilation(index);
        } else if stage.author != Author::Input {
            // A pass has run on a stage that could not be read.
            self.bisection.leave_open(self.leading_gaps.drain(..));
        }
        let loaded = match loaded {
            Ok(loaded) => loaded,
            Err(gap) => return self.step_over(gap),
        };
        if let Some(chain) = &mut self.chain {
            match chain.advance(&loaded, stage, settings, &mut self.bisection) {
                Advance::Done => return,
                Advance::OtherProgram => self.start_compilation(index),
            }
        }
        match Chain::start(&loaded, settings, &mut self.bisection) {
            Ok(chain) => {
                self.chain = Some(chain);
                self.has_started = true;
                self.leading_gaps.clear();
            }
            Err(stop) => {
                // A later stage may have the function, or the parameters that the arguments were
                // written for.
                self.misuse
                    .get_or_insert_with(|| Stop::invalid(stop.message()));
                self.step_over(loaded.gap(None, Stop::unsupported(stop.message())));
            }
        }
    }

    fn step_over(&mut self, gap: Gap) {
        let position = self.bisection.add_gap(gap);
        match &mut self.chain {
            Some(chain) => chain.step_over(position),
            None => self.leading_gaps.push(position),
        }
    }

    fn start_compilation(&mut self, index: usize) {
        self.end_compilation();
        self.bisection.starts.push(index);
    }

    fn end_compilation(&mut self) {
        self.bisection.leave_open(self.leading_gaps.drain(..));
        if let Some(chain) = self.chain.take() {
            chain.finish(&mut self.bisection);
        }
    }
}
