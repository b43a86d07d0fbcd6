//! `mliri diff`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use mliri_conformance::{Bisection, Comparison, Mismatch, Pairs, Toolchain, Verdict, refines};
use mliri_interp::{BuiltIn, Program, Stop};

use crate::arguments::{in_order, miscount};
use crate::comparing::verdicts::{self, Finding};
use crate::comparing::{CompareFlags, Replay, Ticker, tool_report, with_descent};
use crate::files::{Input, refusal};
use crate::observing::Page;
use crate::report::{Conclusion, Outcome, Report};
use crate::words::{counted, shell_line};

const EXAMPLES: &str = "\
Examples:
  mlir-opt --canonicalize a.mlir | mliri diff a.mlir -
  mliri diff before.mlir after.mlir -e saxpy --block 32 --arg 2.0 --arg @x.npy --arg @y.npy
  mliri diff examples/src-tgt.ll
  mliri diff a.mlir --native";

/// Check that one program refines another, or that native code refines a program
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Diff {
    /// The program as it was; `-` is standard input
    before: PathBuf,

    /// The program after a transformation; `-` is standard input [default: compare `@src` with
    /// `@tgt` in BEFORE]
    #[arg(conflicts_with = "native")]
    after: Option<PathBuf>,

    /// Compile BEFORE with the installed MLIR and LLVM at -O0 and -O3, and run that code on this
    /// machine
    #[arg(long)]
    native: bool,

    /// With --native, the flags that lower BEFORE to the LLVM dialect [default: the usual passes]
    #[arg(
        last = true,
        value_name = "MLIR-OPT-FLAG",
        requires = "native",
        conflicts_with = "after"
    )]
    lowering: Vec<String>,

    /// Write one page that steps through both sides of a mismatch
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    pub(super) flags: CompareFlags,
}

impl Diff {
    pub(super) fn execute(mut self) -> Conclusion {
        Page::around(self.html.clone().as_deref(), |page| self.compare(page))
    }

    fn compare(&mut self, page: &mut Page) -> Conclusion {
        if self.before == *"-" && self.after.as_ref() == Some(&self.before) {
            return Err(Report::invalid(
                "only one of the two programs can be standard input",
            ));
        }
        if self.native {
            // Native code is made from the file as the compiler reads it. A compiler that is
            // missing is reported later, since the file's language says which one is needed.
            _ = self.flags.compiler();
        }
        let load = |path| self.flags.read(path);
        let before = load(&self.before)?;
        let program = self.flags.run.load(&before)?;
        let refuse = |stop: Stop| before.report(&stop);
        let mut after = self.after.as_deref().map(load).transpose()?;
        let mut pairs = None;
        if after.is_none() && !self.native {
            let found = Pairs::of(&program, self.flags.run.entry.as_deref()).map_err(refuse)?;
            after = Some(self.with_targets(&before, &found)?);
            self.flags.run.entry = Some(found.first_name().to_owned());
            pairs = Some(found);
        }
        if !self.flags.run.arguments.is_empty() {
            let entry = program
                .entry(self.flags.run.entry.as_deref())
                .map_err(refuse)?;
            self.flags.run.arguments =
                in_order(entry, &self.flags.run.arguments).map_err(refuse)?;
            self.check_count(&program).map_err(refuse)?;
        }
        let ticker = Ticker::new("comparing");
        let settings = self.flags.settings(&ticker);
        let mut descent = None;
        let comparison = match &after {
            Some(after) => {
                let transformed = self.flags.run.load(after)?;
                match &pairs {
                    Some(pairs) => pairs.compare(&program, &transformed, &settings),
                    None => refines(&program, &transformed, &settings),
                }
            }
            None => {
                let toolchain = self.toolchain(&before)?;
                let comparison = toolchain.check(&program, &settings);
                if let Ok(Verdict::Mismatch(found)) = comparison.as_ref().map(|it| &it.verdict) {
                    descent = Some(toolchain.descend(&program, found, &settings));
                }
                comparison
            }
        };
        drop(ticker);
        let comparison = comparison.map_err(refuse)?;
        let sides: Vec<_> = [&before].into_iter().chain(&after).collect();
        match &comparison.verdict {
            Verdict::Mismatch(mismatch) => {
                page.add_mismatch(mismatch, &before, &sides, &self.flags.run, &settings)
            }
            _ => sides.iter().for_each(|side| page.add_source(side)),
        }
        let report = self.conclude(&comparison, &program, &before, after.as_ref(), descent);
        let left_out: Vec<_> = verdicts::omissions_json(&comparison.omissions).collect();
        Ok(report
            .with("left_out", left_out)
            .with("functions", comparison.functions)
            .with("inputs", verdicts::tally(comparison.tally)))
    }

    /// The file again, with each `@tgt` in the place of its `@src`.
    fn with_targets(&self, file: &Input, pairs: &Pairs) -> Result<Input, Report> {
        let text = file.module.source().to_owned();
        let parsed = self.flags.run.syntax.options().parse(text);
        let mut module = parsed.map_err(|error| refusal(&file.name, &error))?;
        pairs.exchange(&mut module);
        Ok(Input {
            name: file.name.clone(),
            module: Arc::new(module),
        })
    }

    /// Arguments that no parameter takes are a mistake, unless the program after may have more
    /// parameters.
    fn check_count(&self, program: &Program) -> Result<(), Stop> {
        let entry = program.entry(self.flags.run.entry.as_deref())?;
        let needed = Program::signature(entry).map_or(0, |signature| signature.parameters.len());
        let count = self.flags.run.arguments.len();
        if self.flags.run.is_mosaic()
            || count == needed
            || count > needed && self.flags.run.launch().is_some()
        {
            return Ok(());
        }
        Err(miscount(entry, needed, count))
    }

    fn toolchain(&self, file: &Input) -> Result<Toolchain, Report> {
        let toolchain = Toolchain::find(self.flags.compiler_for(file.module.source())?)
            .map_err(|failure| tool_report(Outcome::Invalid, &failure))?;
        Ok(if self.lowering.is_empty() {
            toolchain
        } else {
            toolchain.with_lowering(self.lowering.clone())
        })
    }

    fn conclude(
        &self,
        comparison: &Comparison,
        program: &Program,
        before: &Input,
        after: Option<&Input>,
        descent: Option<Result<Bisection, Stop>>,
    ) -> Report {
        let inputs = [before, after.unwrap_or(before)];
        match &comparison.verdict {
            Verdict::Refines => {
                let name = &before.name;
                let claim = match after {
                    None => format!("native code refines {name}"),
                    Some(_) if self.after.is_none() => format!("`@tgt` refines `@src` in {name}"),
                    Some(after) => format!("{} refines {name}", after.name),
                };
                verdicts::success(&claim, comparison, inputs)
            }
            Verdict::Mismatch(mismatch) => self.accuse(mismatch, program, before, after, descent),
            Verdict::Undefined(stop) => {
                let tried = counted(comparison.tally.undefined, "input");
                before.report(stop).with_note(format!(
            "the program is undefined on all that was tried ({tried}), so any code refines it"
        ))
            }
            _ => verdicts::inconclusive(comparison, inputs),
        }
    }

    fn accuse(
        &self,
        mismatch: &Mismatch,
        program: &Program,
        before: &Input,
        after: Option<&Input>,
        descent: Option<Result<Bisection, Stop>>,
    ) -> Report {
        let mut replay = Replay::new(&self.flags);
        let function = program.entry(Some(&mismatch.function)).ok();
        let parameters = function
            .and_then(Program::signature)
            .map(|signature| signature.parameters);
        let arguments = replay.arguments(mismatch, &parameters.unwrap_or_default());

        // What came from a pipe must be saved, or the command could not be run again.
        let mut lasting_name = |input: &Input, path: &PathBuf, name: &str| match path.is_file() {
            true => input.name.clone(),
            false => replay.save_program(name, input.module.source()),
        };
        let mut words = vec![lasting_name(before, &self.before, "before")];
        if let Some((after, path)) = after.zip(self.after.as_ref()) {
            words.push(lasting_name(after, path, "after"));
        }
        words.extend(self.native.then(|| "--native".into()));
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let mut command = replay.command(&words, &mismatch.function, &arguments);
        if !self.lowering.is_empty() {
            command += &format!(" -- {}", shell_line(&self.lowering));
        }

        let headline = if after.is_some() {
            ""
        } else {
            "as native code, "
        };
        let finding = Finding {
            mismatch,
            after,
            arguments,
            replay: command,
        };
        let mut report = finding.report(headline, Vec::new());
        if let Some(descent) = &descent {
            report = with_descent(report, descent, &mut replay);
        }
        report.after_writing(replay.finish())
    }
}
