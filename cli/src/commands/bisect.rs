//! `mliri bisect`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use mliri_conformance::{
    Bisection, Culprit, Failure, FailureKind, Gap, Settings, Stage, bisect, read_log,
};
use mliri_interp::{BuiltIn, Program};
use mliri_ir::{MAX_SOURCE_BYTES, Module};
use serde_json::{Value as Json, json};

use crate::comparing::verdicts::{self, Finding};
use crate::comparing::{CompareFlags, Replay, Ticker, tool_report};
use crate::diagnostic::Diagnostic;
use crate::excerpt_of_change::excerpt_of_change;
use crate::files::{self, Input};
use crate::observing::Page;
use crate::report::{Conclusion, Outcome, Report};
use crate::words::counted;

const EXAMPLES: &str = "\
Examples:
  mliri bisect a.mlir -- --canonicalize --cse --convert-to-llvm
  mliri bisect a.mlir --opt build/bin/my-opt -- --pass-pipeline='builtin.module(func.func(my-pass),cse)'
  mlir-opt a.mlir --my-pipeline --mlir-print-ir-after-all --mlir-disable-threading 2>dump.log
  mliri bisect --dump dump.log --input a.mlir";

/// How many stages that cannot be judged get a warning each.
const SHOWN_GAPS: usize = 5;

/// Name the first pass of a pipeline whose output does not refine its input
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Bisect {
    /// The input of the pipeline; `-` is standard input
    #[arg(
        required_unless_present = "dump",
        conflicts_with = "dump",
        requires = "pipeline"
    )]
    file: Option<PathBuf>,

    /// The pipeline: pass flags, or --pass-pipeline=…
    #[arg(last = true, value_name = "MLIR-OPT-FLAG", conflicts_with = "dump")]
    pipeline: Vec<String>,

    /// Run no compiler, and read what --mlir-print-ir-after-all or --mlir-print-ir-before-all wrote
    #[arg(long, value_name = "LOG")]
    dump: Option<PathBuf>,

    /// With --dump, what went into the first pass
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,

    /// Write one page that steps through both sides of a mismatch
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    flags: CompareFlags,
}

fn read_text(path: &Path) -> Result<String, Report> {
    Ok(mliri_ir::decode(&files::read(path, MAX_SOURCE_BYTES)?))
}

impl Bisect {
    pub(super) fn execute(self) -> Conclusion {
        Page::around(self.html.as_deref(), |page| self.search(page))
    }

    fn search(&self, page: &mut Page) -> Conclusion {
        let source = self.file.as_deref().or(self.input.as_deref());
        let text = source.map(read_text).transpose()?;
        let ticker = Ticker::new("collecting the stages");
        let (stages, failure) = match &self.dump {
            Some(log) => (self.logged_stages(log, text.as_deref())?, None),
            None => self
                .flags
                .compiler()?
                .stages(text.as_deref().unwrap_or_default(), &self.pipeline),
        };
        if let Some(failure) = failure.as_ref().filter(|failure| failure.pass.is_none()) {
            return Err(tool_report(
                if failure.kind == FailureKind::Hang {
                    Outcome::Limit
                } else {
                    Outcome::Invalid
                },
                failure,
            ));
        }
        let settings = self.flags.settings(&ticker);
        let bisection = bisect(&stages, self.flags.run.target(), &settings);
        drop(ticker);
        let bisection = bisection.map_err(|stop| Report::invalid(stop.message()))?;
        let pipeline = Pipeline {
            command: self,
            stages: &stages,
            settings: &settings,
            source: source.map(files::display_name),
        };
        let gaps: Json = bisection
            .gaps
            .iter()
            .map(|gap| pipeline.gap_json(gap))
            .collect();
        let report = pipeline
            .conclude(&bisection, failure, page)?
            .with("inputs", verdicts::tally(bisection.tally));
        Ok(report.with("cleared", bisection.cleared).with("gaps", gaps))
    }

    fn logged_stages(&self, path: &Path, input: Option<&str>) -> Result<Vec<Stage>, Report> {
        let log = read_text(path)?;
        if !log.contains(" IR Dump ") {
            let name = files::display_name(path);
            return Err(Report::invalid(format!(
                "{name} has no `IR Dump` header; make it from the standard error of a compiler that is given \
                 --mlir-print-ir-after-all --mlir-print-ir-module-scope --mlir-disable-threading"
            )));
        }
        Ok(read_log(&log, input))
    }
}

struct Pipeline<'a> {
    command: &'a Bisect,
    stages: &'a [Stage],
    settings: &'a Settings,
    /// The name of the file that the first stage is.
    source: Option<String>,
}

impl Pipeline<'_> {
    fn name(&self, index: usize) -> String {
        let Stage {
            pass, target, dump, ..
        } = &self.stages[index];
        let target = target
            .as_ref()
            .map(|target| format!(" on @{target}"))
            .unwrap_or_default();
        let dump = dump
            .filter(|_| self.command.dump.is_some())
            .map(|dump| format!(" (dump {dump})"))
            .unwrap_or_default();
        pass.as_ref().map_or_else(
            || format!("the input{dump}"),
            |pass| format!("`{pass}`{target}{dump}"),
        )
    }

    fn gap_message(
        &self,
        Gap {
            stage, stop, line, ..
        }: &Gap,
    ) -> String {
        let after = if self.stages[*stage].pass.is_some() {
            "the IR after "
        } else {
            ""
        };
        let line = line
            .map(|line| format!(", at its line {line}"))
            .unwrap_or_default();
        format!(
            "cannot judge {after}{}{line}: {}",
            self.name(*stage),
            verdicts::cause(stop)
        )
    }

    fn gap_json(&self, gap: &Gap) -> Json {
        let Stage { pass, dump, .. } = &self.stages[gap.stage];
        json!({ "pass": pass, "dump": dump, "message": self.gap_message(gap) })
    }

    /// A stage as a file, which is saved unless it is the user's own.
    fn input(
        &self,
        index: usize,
        module: &Arc<Module>,
        name: &str,
        replay: &mut Replay<'_>,
    ) -> Result<Input, Report> {
        let own = self.source.clone().filter(|_| index == 0);
        let name = own.map_or_else(|| replay.save(name, module.source().as_bytes()), Ok)?;
        Ok(Input {
            name,
            module: Arc::clone(module),
        })
    }

    fn conclude(
        &self,
        bisection: &Bisection,
        failure: Option<Failure>,
        page: &mut Page,
    ) -> Conclusion {
        let Bisection {
            culprit,
            undefined,
            cleared,
            gaps,
            tally,
            ..
        } = bisection;
        let is_inconclusive =
            *cleared == 0 && culprit.is_none() && undefined.is_none() && failure.is_none();
        for gap in gaps
            .iter()
            .take(SHOWN_GAPS)
            .skip(usize::from(is_inconclusive))
        {
            Diagnostic::new(self.gap_message(gap)).print_warning();
        }
        if gaps.len() > SHOWN_GAPS {
            Diagnostic::new(format!(
                "cannot judge {}",
                counted(gaps.len() - SHOWN_GAPS, "more stage")
            ))
            .print_warning();
        }
        let Bisect {
            flags,
            file,
            dump,
            input,
            ..
        } = self.command;
        let mut replay = Replay::new(flags, [file, dump, input].into_iter().flatten());
        if let Some(culprit) = culprit {
            return self.accuse(culprit, &mut replay, page);
        }
        if let Some((index, module, stop)) = undefined {
            let note = format!(
                "{} is undefined on all that was tried, so no later pass is at fault",
                self.name(*index)
            );
            return Ok(self
                .input(*index, module, "before.mlir", &mut replay)?
                .report(stop)
                .with_note(note));
        }
        if let Some(failure) = failure {
            let (outcome, kind) = match failure.kind {
                FailureKind::Crash => (Outcome::Mismatch, "crash"),
                FailureKind::Hang => (Outcome::Mismatch, "hang"),
                _ => (Outcome::Invalid, "refusal"),
            };
            let saved = replay.save(
                "before.mlir",
                self.stages
                    .last()
                    .map_or("", |stage| &stage.text)
                    .as_bytes(),
            )?;
            let report = tool_report(outcome, &failure)
                .with_note(format!("what went into that pass is saved as {saved}"));
            return Ok(report
                .with("kind", kind)
                .with("pass", failure.pass)
                .with("before_file", saved));
        }
        if is_inconclusive {
            let message = gaps.first().map_or_else(
                || "the log holds no whole stage".into(),
                |gap| self.gap_message(gap),
            );
            return Ok(Report::failure(
                Outcome::Inconclusive,
                Diagnostic::new(message),
            ));
        }
        if self
            .stages
            .first()
            .is_some_and(|first| first.pass.is_some())
        {
            Diagnostic::new(format!(
                "cannot judge {} without its input; name that with --input",
                self.name(0)
            ))
            .print_warning();
        }
        if tally.inconclusive > 0 {
            let runs = tally.refined + tally.undefined + tally.inconclusive;
            Diagnostic::new(format!(
                "{} of the {runs} comparisons were inconclusive",
                tally.inconclusive
            ))
            .print_warning();
        }
        files::print_aside(match (self.stages.len(), gaps.len()) {
            (1, _) => "ok: no pass changed the program\n".into(),
            (_, 0) => format!(
                "ok: {} checked, and each refines the one before\n",
                counted(*cleared, "stage")
            ),
            (_, gaps) => {
                format!(
                    "ok: no fault in the {} checked; {gaps} could not be judged\n",
                    counted(*cleared, "stage")
                )
            }
        });
        Ok(Report::new(Outcome::Ok))
    }

    fn accuse(&self, culprit: &Culprit, replay: &mut Replay<'_>, page: &mut Page) -> Conclusion {
        let Culprit {
            before,
            after,
            origin,
            mismatch,
            module,
            ..
        } = culprit;
        let old = &self.stages[*before].text;
        let stage = &self.stages[*after];
        let first = replay.save("before.mlir", old.as_bytes())?;
        let input = self.input(*after, module, "after.mlir", replay)?;
        let parse = |index: usize| {
            Some(Input {
                name: first.clone(),
                module: Arc::new(self.settings.parse(&self.stages[index].text).ok()?),
            })
        };
        if page.is_wanted()
            && let (Some(origin), Some(old)) = (parse(*origin), parse(*before))
        {
            page.add_mismatch(
                mismatch,
                &origin,
                &[&old, &input],
                &self.command.flags.run,
                self.settings,
            );
        }
        let parameters = |index: usize| {
            let module = parse(index)?.module;
            let function = module
                .ops()
                .find(|op| op.symbol_name() == Some(&mismatch.function))?;
            Some(Program::signature(function)?.parameters)
        };
        // The arguments fit a lowered function only through the stage that they were made for.
        let (start, declared) = match (parameters(*before), parameters(*origin)) {
            (own, Some(declared)) if own.as_ref() != Some(&declared) => (
                replay.save("input.mlir", self.stages[*origin].text.as_bytes())?,
                declared,
            ),
            (own, _) => (first.clone(), own.unwrap_or_default()),
        };
        let arguments = replay.arguments(mismatch, &declared)?;
        let command = replay.command(&[&start, &input.name], &mismatch.function, &arguments);
        let headline = match after - before {
            1 => format!("after {}, ", self.name(*after)),
            _ => format!(
                "after one of the passes from {} to {}, ",
                self.name(before + 1),
                self.name(*after)
            ),
        };
        let line = mismatch.op.map(|op| module.op(op).position().line as usize);
        let mut more = vec![Diagnostic::new(excerpt_of_change(old, &stage.text, line))];
        more.extend(stage.within.iter().map(|outer| {
            Diagnostic::new(format!("it ran inside `{outer}`, whose own changes this dump includes; dumps before each pass would tell them apart"))
        }));
        let suspects: Vec<_> = self.stages[before + 1..=*after]
            .iter()
            .filter_map(|stage| stage.pass.clone())
            .collect();
        let report = Finding {
            mismatch,
            after: Some(&input),
            arguments,
            replay: command,
        }
        .report(&headline, more);
        Ok(report
            .with("pass", stage.pass.clone())
            .with("suspects", suspects)
            .with("dump", stage.dump.filter(|_| self.command.dump.is_some()))
            .with("before_file", first)
            .with("after_file", input.name.as_str()))
    }
}
