//! The first stage of a pipeline that does not refine the one before it.
//!
//! Every stage is checked in order. A binary search would miss a fault that a later pass happens to
//! hide.

use std::sync::Arc;

use mliri_interp::{BuiltIn, Program, Reason, Result, Stop, Target};
use mliri_ir::{ErrorKind, Module};

use crate::dump_log::Stage;
use crate::refinement::{Comparison, Mismatch, Settings, Side, Tally, Verdict, refines_from};

/// For each function and pass.
const DEFAULT_INPUTS: u64 = 10_000;

/// A stage that could not be judged.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gap {
    /// An index into the stages.
    pub stage: usize,
    pub stop: Stop,
    /// The line of the stage's text that the cause lies on.
    pub line: Option<u32>,
}

/// Two stages that differ. Any between them could not run, so each pass after the first stage is a
/// suspect.
#[derive(Clone)]
#[non_exhaustive]
pub struct Culprit {
    /// An index into the stages.
    pub before: usize,
    pub after: usize,
    /// The stage whose parameters the arguments are for: the first that runs, which lowering has
    /// changed least.
    pub origin: usize,
    /// Its ops are those of `module`.
    pub mismatch: Mismatch,
    /// The stage after.
    pub module: Arc<Module>,
}

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Bisection {
    pub culprit: Option<Culprit>,
    /// The first stage that runs, if it has undefined behaviour on every input tried.
    pub undefined: Option<(usize, Arc<Module>, Stop)>,
    /// How many stages were found to refine the one before.
    pub cleared: usize,
    pub gaps: Vec<Gap>,
    /// The inputs of the cleared stages.
    pub tally: Tally,
}

#[derive(Clone)]
struct Loaded {
    index: usize,
    module: Arc<Module>,
    program: Arc<Program>,
}

fn load(
    parsed: Result<Module, mliri_ir::Error>,
    index: usize,
    target: Target,
) -> Result<Loaded, Gap> {
    let module = Arc::new(parsed.map_err(|error| {
        let reason = if error.kind == ErrorKind::Limit {
            Reason::Limit
        } else {
            Reason::Unsupported
        };
        Gap {
            stage: index,
            stop: Stop::new(reason, error.message),
            line: error.position.map(|at| at.line),
        }
    })?);
    let program = Program::new(Arc::clone(&module), target).map_err(|stop| Gap {
        stage: index,
        stop,
        line: None,
    })?;
    Ok(Loaded {
        index,
        module,
        program: Arc::new(program),
    })
}

impl Loaded {
    fn gap(&self, stop: Stop) -> Gap {
        Gap {
            stage: self.index,
            line: stop.op().map(|op| self.module.op(op).position().line),
            stop,
        }
    }
}

/// Checks each stage against the last one before it that runs, up to the first mismatch. Functions
/// and arguments are chosen as by [`refines`](crate::refines), with 10,000 inputs unless the
/// settings say otherwise.
///
/// # Errors
/// If no stage has the function, or the given arguments do not fit it.
pub fn bisect(stages: &[Stage], target: Target, settings: &Settings) -> Result<Bisection> {
    let mut bisection = Bisection::default();
    let mut origin = None::<Loaded>;
    let mut before = None::<Loaded>;
    let mut misuse = None;
    let mut known_run = None;
    for (index, stage) in stages.iter().enumerate() {
        let pass = stage.pass.as_deref().unwrap_or("the input");
        let settings = settings.within(
            format!("stage {index} of {}, {pass}", stages.len() - 1),
            DEFAULT_INPUTS,
        );
        let parsed = settings.parse(&stage.text);
        if let Err(error) = &parsed
            && error.kind == ErrorKind::UnknownRelease
        {
            return Err(Stop::invalid(&error.message));
        }
        let after = match load(parsed, index, target) {
            Ok(after) => after,
            Err(gap) => {
                bisection.gaps.push(gap);
                continue;
            }
        };
        // A pipeline that changes nothing must still say whether its input is defined.
        let is_alone = before.is_none() && index + 1 == stages.len();
        let Some(previous) = before.clone().or_else(|| is_alone.then(|| after.clone())) else {
            before = Some(after);
            continue;
        };
        let first = origin.get_or_insert_with(|| previous.clone());
        let Comparison {
            verdict,
            doubt,
            tally,
            ..
        } = match refines_from(
            &first.program,
            &previous.program,
            &after.program,
            &settings,
            &mut known_run,
        ) {
            Ok(comparison) => comparison,
            Err(stop) => {
                // A later stage may have the function, or the parameters that the arguments were
                // written for.
                misuse.get_or_insert_with(|| Stop::invalid(stop.message()));
                bisection
                    .gaps
                    .push(previous.gap(Stop::unsupported(stop.message())));
                origin = None;
                before = Some(after);
                continue;
            }
        };
        match (verdict, doubt) {
            (Verdict::Refines, _) => {
                bisection.cleared += 1;
                bisection.tally.add(tally);
            }
            (Verdict::Mismatch(mismatch), _) => {
                let before = previous.index;
                let origin = first.index;
                let module = after.module;
                bisection.culprit = Some(Culprit {
                    before,
                    after: index,
                    origin,
                    mismatch: *mismatch,
                    module,
                });
                return Ok(bisection);
            }
            (Verdict::Undefined(stop), _) if bisection.cleared == 0 => {
                bisection.undefined = Some((previous.index, previous.module, stop));
                return Ok(bisection);
            }
            (Verdict::Undefined(stop), _) => bisection.gaps.push(previous.gap(stop)),
            (_, Some(doubt)) if doubt.side == Some(Side::Before) => {
                bisection.gaps.push(previous.gap(doubt.stop))
            }
            (_, Some(doubt)) => {
                bisection.gaps.push(after.gap(doubt.stop));
                if doubt.side == Some(Side::After) {
                    continue;
                }
            }
            (_, None) => bisection.gaps.push(after.gap(Stop::unsupported(
                "it shares no function with the stage before",
            ))),
        }
        before = Some(after);
    }
    bisection.gaps.sort_by_key(|gap| gap.stage);
    bisection.gaps.dedup_by_key(|gap| gap.stage);
    misuse
        .filter(|_| bisection.cleared == 0)
        .map_or(Ok(bisection), Err)
}
