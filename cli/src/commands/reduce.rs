//! `mliri reduce`.

use std::cell::RefCell;
use std::path::PathBuf;

use clap::Args;
use mliri_conformance::InputFault;
use mliri_hunt::{Acquittal, Fault, Reducer};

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
        let compiler = self.flags.compiler()?;
        let input = Input::load(&self.file, &self.flags.run.syntax)?;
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
                let verdict = format!("the pass at fault is `{}` ({})", best.pass, best.kind());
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
        let original = fault.op_count();
        let best = reducer
            .with_stop(&should_stop)
            .with_listener(&keep)
            .reduce(fault);
        drop(ticker);
        unwritten.take().map_or(Ok(()), Err)?;
        save(&best)?;
        self.conclude(original, &best, wind_up.is_due())
    }

    fn conclude(&self, original: usize, best: &Fault, is_interrupted: bool) -> Conclusion {
        let output = self.output.display().to_string();
        let count = best.op_count();
        let mut words = vec!["mliri".to_owned(), "bisect".to_owned(), output.clone()];
        words.extend(self.flags.repeated());
        words.extend(["--".to_owned()].into_iter().chain(best.flags.clone()));
        let replay = shell_line(words);
        let mut summary = format!("{output} has {count} of the {}", counted(original, "op"));
        let mut replay_files = Replay::new(&self.flags, [&self.file]);
        summary += &match best.mismatch() {
            Some(found) => {
                let types: Vec<_> = found
                    .arguments
                    .iter()
                    .map(|argument| argument.ty.clone())
                    .collect();
                let arguments = replay_files.arguments(found, &types);
                let call = format!("@{}({})", found.function, clipped(&arguments.join(", ")));
                format!(
                    "\nafter `{}`, {call} {}\nbefore: {}\nafter:  {}",
                    best.pass,
                    found.rung.describe(),
                    found.before,
                    found.after
                )
            }
            None => format!("\n`{}` still ends in a {}", best.pass, best.kind()),
        };
        summary += &format!("\nto see it again: {replay}");
        let report = match is_interrupted {
            true => interrupt::report(Diagnostic::new("interrupted; the best so far is kept"))
                .with_note(summary),
            false => Report::new(Outcome::Ok).with_note(format!("ok: {summary}")),
        };
        let report = report
            .with("pass", best.pass.as_str())
            .with("kind", best.kind())
            .with("pipeline", best.flags.clone());
        Ok(report
            .with("original_ops", original)
            .with("ops", count)
            .with("replay", replay)
            .after_writing(replay_files.finish()))
    }
}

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
