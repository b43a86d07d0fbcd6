//! A pipeline that goes on in parts: after the whole program, each of its dispatches is a kernel
//! with stages of its own.

use mliri_interp::{BuiltIn, Program, Result, Stop, Target};

use super::{Bisection, Gap, bisect_program, typical};
use crate::dump_log::{Stage, launcher_of};
use crate::refinement::Settings;

/// Checks each stage against the last one before it that runs, up to the first mismatch. Functions
/// and arguments are chosen as by [`refines`](crate::refines), with 10,000 inputs unless the
/// settings say otherwise. A [dispatch](Stage::dispatch) gets one typical input, unless they give a
/// number.
///
/// # Errors
/// If no stage has the function, or the given arguments do not fit it, or the meaning of a stage
/// depends on a release that is not known.
pub fn bisect(stages: Vec<Stage>, target: Target, settings: &Settings) -> Result<Bisection> {
    let mut whole = Bisection::default();
    let mut stages = stages.into_iter().peekable();
    while let Some(dispatch) = stages.peek().map(|stage| stage.dispatch.clone()) {
        let own: Vec<_> =
            std::iter::from_fn(|| stages.next_if(|stage| stage.dispatch == dispatch)).collect();
        whole.append(match &dispatch {
            Some(name) => bisect_dispatch(&own, name, target, settings)?,
            None => bisect_program(own, target, settings)?,
        });
        if whole.culprit.is_some() || whole.undefined.is_some() {
            break;
        }
    }
    Ok(whole)
}

/// A stage is at fault only if it also fails to refine the first. Code generation takes liberties
/// that the first stage allows and the ones in between have lost the record of: it makes a
/// `vector.fma` of a matrix product, and then lets LLVM split that again.
fn bisect_dispatch(
    stages: &[Stage],
    name: &str,
    target: Target,
    outer: &Settings,
) -> Result<Bisection> {
    let first = stages
        .iter()
        .position(|stage| stage.defect.is_none())
        .unwrap_or(0);
    let settings = &settings_for(name, &stages[first], target, outer);
    let mut whole = Bisection::default();
    let mut start = 0;
    loop {
        let mut part = bisect_kernel(stages[start..].to_vec(), target, settings)?;
        let Some(culprit) = part.culprit.clone().filter(|it| start + it.before > first) else {
            whole.append(part);
            return Ok(whole);
        };
        start += culprit.after;
        let ends = || vec![stages[first].clone(), stages[start].clone()];
        let on_that_input = settings.clone().on_input_of(&culprit.mismatch);
        let is_guilty = bisect_kernel(ends(), target, &on_that_input)?
            .culprit
            .is_some();
        let across = (!is_guilty)
            .then(|| bisect_kernel(ends(), target, settings))
            .transpose()?;
        let Some(across) = across.filter(|across| across.culprit.is_none()) else {
            whole.append(part);
            return Ok(whole);
        };
        part.culprit = None;
        whole.append(part);
        whole.append(across);
    }
}

fn settings_for(dispatch: &str, first: &Stage, target: Target, outer: &Settings) -> Settings {
    let launcher = launcher_of(dispatch);
    let teller = outer.clone();
    let context = format!("@{dispatch}");
    let settings = Settings::default()
        .with_entry(&launcher)
        .with_options(outer.options())
        .with_parse_options(outer.parse_options().clone())
        .with_progress(move |status| teller.tell(|| format!("{context}, {status}")));
    if let Some(count) = outer.inputs {
        return settings.with_inputs(count);
    }
    let typical_input = || {
        let program = Program::new(outer.parse(&first.text).ok()?, target).ok()?;
        typical::input(
            &program,
            program.entry(Some(&launcher)).ok()?,
            outer.options(),
        )
    };
    match typical_input() {
        Some(input) => settings.with_arguments(input),
        // The bisection says why the stage cannot be run.
        None => settings.with_inputs(1),
    }
}

/// The inputs of a dispatch are not the user's, so what is undefined on them is no fault of the
/// program.
fn bisect_kernel(stages: Vec<Stage>, target: Target, settings: &Settings) -> Result<Bisection> {
    let mut bisection = bisect_program(stages, target, settings)?;
    bisection.tainted.clear();
    bisection.starts.clear();
    if let Some(fault) = bisection.undefined.take() {
        let message = format!(
            "it is undefined on the input that was made up for it: {}",
            fault.stop.message()
        );
        bisection.gaps.push(Gap {
            stage: fault.stage,
            function: Some(fault.function),
            stop: Stop::unsupported(message),
            line: fault
                .stop
                .op()
                .map(|op| fault.module.op(op).position().line),
            is_bridged: false,
        });
    }
    Ok(bisection)
}

impl Bisection {
    /// Adds what was found of the stages that follow.
    fn append(&mut self, mut later: Self) {
        let first = self.stages.len();
        if let Some(culprit) = &mut later.culprit {
            culprit.origin += first;
            culprit.before += first;
            culprit.after += first;
        }
        for fault in later.undefined.iter_mut().chain(&mut later.tainted) {
            fault.stage += first;
        }
        for gap in &mut later.gaps {
            gap.stage += first;
        }
        self.culprit = later.culprit;
        self.undefined = later.undefined;
        self.cleared += later.cleared;
        self.tally.add(later.tally);
        self.stages.extend(later.stages);
        self.tainted.extend(later.tainted);
        self.gaps.extend(later.gaps);
        self.omissions.extend(later.omissions);
        self.starts
            .extend(later.starts.iter().map(|start| start + first));
    }
}
