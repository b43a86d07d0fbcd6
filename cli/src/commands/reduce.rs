//! `mliri reduce`.

use std::cell::RefCell;
use std::path::PathBuf;

use clap::Args;
use mliri_conformance::InputFault;
use mliri_hunt::{Acquittal, Fault, Language, Reducer};

use crate::comparing::{CompareFlags, Replay, Ticker, tool_report, verdicts};
use crate::diagnostic::Diagnostic;
use crate::files::{self, Input};
use crate::interrupt::{self, WindUp};
use crate::report::{Conclusion, Outcome, Report};
use crate::words::{clipped, counted, shell_line};

const EXAMPLES: &str = "\
Examples:
  mliri reduce wrong.mlir -o small.mlir -- --cse --scf-for-loop-peeling
  mliri reduce kernel.mlir -o small.mlir --opt build/bin/my-opt -e kernel --arg @x.npy -- --my-pass";

/// Shrink a program while it stays defined and the same pass still breaks it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Reduce {
    /// A program that the pipeline miscompiles, or crashes on; `-` is standard input
    file: PathBuf,

    /// Where to write the smallest program so far
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// The pipeline: pass flags, or --pass-pipeline=…
    #[arg(last = true, required = true, value_name = "MLIR-OPT-FLAG")]
    pipeline: Vec<String>,

    #[command(flatten)]
    flags: CompareFlags,
}

impl Reduce {
    pub(super) fn execute(self) -> Conclusion {
        // How MLIR is read depends on the release of its compiler, so that is found first.
        let of_mlir = self.flags.compiler();
        let input = Input::load(&self.file, &self.flags.run.syntax)?;
        let compiler = match Language::of(input.module.source()) {
            Language::LlvmIr => self.flags.compiler_for(input.module.source())?,
            _ => of_mlir?,
        };
        let ticker = Ticker::new("finding the guilty pass");
        let reducer = Reducer::new(
            &compiler,
            self.flags.run.target(),
            self.flags.settings(&ticker).with_progress(|_| {}),
        );
        let fault = reducer
            .diagnose(input.module.source(), &self.pipeline)
            .map_err(|why| acquittal(why, &input))?;
        let save = |best: &Fault| {
            files::write(&self.output, best.program.as_bytes()).map_err(|failure| {
                let verdict = format!("the pass at fault is {} ({})", best.accused(), best.kind());
                failure.with_note(verdict).with("pass", best.pass.as_str())
            })
        };
        save(&fault)?;

        let wind_up = WindUp::promise();
        let tell = ticker.listener();
        let unwritten = RefCell::new(None);
        let should_stop = || wind_up.is_due() || unwritten.borrow().is_some();
        let keep = |best: &Fault| {
            tell(&format!("down to {}", counted(best.op_count(), "op")));
            *unwritten.borrow_mut() = save(best).err();
        };
        let original_ops = fault.op_count();
        let best = reducer
            .with_stop(&should_stop)
            .with_listener(&keep)
            .reduce(fault);
        drop(ticker);
        unwritten.take().map_or(Ok(()), Err)?;
        save(&best)?;
        Ok(self.conclude(original_ops, &best, &wind_up))
    }

    fn conclude(&self, original_ops: usize, best: &Fault, wind_up: &WindUp) -> Report {
        let output = self.output.display().to_string();
        let mut words = vec!["mliri".to_owned(), "bisect".to_owned(), output.clone()];
        words.extend(self.flags.repeated());
        words.push("--".to_owned());
        words.extend(best.flags.iter().cloned());
        let command = shell_line(words);

        let mut replay = Replay::new(&self.flags);
        let summary = format!(
            "{output} has {} of the {}\n{}\nto see it again: {command}",
            best.op_count(),
            counted(original_ops, "op"),
            symptom_text(best, &mut replay)
        );
        let report = if wind_up.is_due() {
            interrupt::report(Diagnostic::new("interrupted; the best so far is kept"))
                .with_note(summary)
        } else {
            Report::new(Outcome::Ok).with_note(format!("ok: {summary}"))
        };
        report
            .with("pass", best.pass.as_str())
            .with("kind", best.kind())
            .with("pipeline", best.flags.clone())
            .with("original_ops", original_ops)
            .with("ops", best.op_count())
            .with("replay", command)
            .after_writing(replay.finish())
    }
}

/// What the guilty pass does to the program. Long arguments are saved through `replay`.
fn symptom_text(fault: &Fault, replay: &mut Replay<'_>) -> String {
    let accused = fault.accused();
    let Some(mismatch) = fault.mismatch() else {
        return format!("{accused} still ends in a {}", fault.kind());
    };
    let types: Vec<_> = mismatch
        .arguments
        .iter()
        .map(|argument| argument.ty.clone())
        .collect();
    let arguments = clipped(&replay.arguments(mismatch, &types).join(", "));
    format!(
        "after {accused}, @{}({arguments}) {}\nbefore: {}\nafter:  {}",
        mismatch.function,
        mismatch.rung.describe(),
        mismatch.before,
        mismatch.after
    )
}

/// The report of a program that no pass was found to break.
fn acquittal(why: Acquittal, input: &Input) -> Report {
    match why {
        Acquittal::Refused(failure) => tool_report(Outcome::Invalid, &failure),
        Acquittal::Misuse(stop) => Report::invalid(stop.message()),
        Acquittal::Judged(bisection) => {
            match (&bisection.undefined, bisection.open_gaps().next()) {
                (Some(InputFault { module, stop, .. }), _) => Input {
                    name: input.name.clone(),
                    module: module.clone(),
                }
                .report(stop)
                .with_note(
                    "the program is undefined on all that was tried, so no pass is at fault".into(),
                ),
                (None, Some(gap)) => Report::failure(
                    Outcome::Inconclusive,
                    Diagnostic::new(verdicts::cause(&gap.stop)),
                ),
                _ => Report::invalid(format!(
                    "no pass was found to break {}, so there is nothing to reduce",
                    input.name
                )),
            }
        }
    }
}
