//! What a native mismatch's way down through the compilation adds to its report.

use mliri_conformance::{Bisection, Culprit, Stage, TRANSLATION};
use mliri_interp::Stop;

use super::{Replay, verdicts};
use crate::excerpt_of_change::excerpt_of_change;
use crate::report::Report;

/// What a report calls code generation where it names a pass.
const CODE_GENERATION: &str = "codegen";

/// Names the guilty step, and saves what went into it and what came out.
pub(crate) fn with_descent(
    report: Report,
    descent: &Result<Bisection, Stop>,
    replay: &mut Replay<'_>,
) -> Report {
    let bisection = match descent {
        Ok(bisection) => bisection,
        Err(stop) => return without_culprit(report, stop),
    };
    if let Some(culprit) = &bisection.culprit {
        return with_culprit(report, culprit, &bisection.stages, replay);
    }
    let undefined = bisection.undefined.as_ref().map(|fault| &fault.stop);
    if let Some(stop) = undefined.or(bisection.open_gaps().next().map(|gap| &gap.stop)) {
        return without_culprit(report, stop);
    }
    let last = bisection.stages.last().map_or("", |last| &last.text);
    let saved = replay.save_program("before", last);
    report
        .with_note(format!(
            "on this input each stage down to the optimised LLVM IR refines the one before, which \
             leaves code generation and the native libraries; that IR is saved as {saved}"
        ))
        .with("pass", CODE_GENERATION)
        .with("before_file", saved)
}

fn without_culprit(report: Report, stop: &Stop) -> Report {
    let cause = verdicts::cause(stop);
    report.with_note(format!("cannot tell which step is at fault: {cause}"))
}

fn with_culprit(
    report: Report,
    culprit: &Culprit,
    stages: &[Stage],
    replay: &mut Replay<'_>,
) -> Report {
    let old = culprit.modules.before.source();
    let new = culprit.modules.after.source();
    let before = replay.save_program("before", old);
    let after = replay.save_program("after", new);
    let suspects = culprit.suspects(stages);
    let pass = stages[culprit.after].pass();
    let step = match suspects[..] {
        [TRANSLATION] => "the translation to LLVM IR".into(),
        [only] => format!("the pass `{only}`"),
        _ => format!("one of `{}`", suspects.join("`, `")),
    };
    let mut report = report.with_note(format!(
        "{step} is at fault: it makes {after} of {before}, and then @{} {}",
        culprit.mismatch.function,
        culprit.mismatch.rung.describe(),
    ));
    if pass != Some(TRANSLATION) {
        let op = culprit.mismatch.op.map(|op| culprit.modules.after.op(op));
        let line = op.map(|op| op.position().line as usize);
        report = report.with_note(excerpt_of_change(old, new, line));
    }
    report
        .with("pass", pass)
        .with("suspects", suspects)
        .with("before_file", before)
        .with("after_file", after)
}
