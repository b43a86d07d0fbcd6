//! `mliri bisect`.

use std::path::{Path, PathBuf};

use clap::Args;
use mliri_conformance::{FailureKind, Log, bisect, read_log};
use mliri_ir::MAX_SOURCE_BYTES;

use crate::comparing::{CompareFlags, Pipeline, Replay, Ticker, tool_report};
use crate::files;
use crate::observing::Page;
use crate::report::{Conclusion, Outcome, Report};

const EXAMPLES: &str = "\
Examples:
  mliri bisect a.mlir -- --canonicalize --cse --convert-to-llvm
  mliri bisect a.mlir --opt build/bin/my-opt -- --pass-pipeline='builtin.module(func.func(my-pass),cse)'
  mlir-opt a.mlir --my-pipeline --mlir-print-ir-after-all --mlir-disable-threading 2>dump.log
  mliri bisect --dump dump.log --input a.mlir";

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

    /// Run no compiler, and read what --mlir-print-ir-after-all or --mlir-print-ir-before-all
    /// wrote, or LLVM's -print-after-all or -print-changed
    #[arg(long, value_name = "LOG")]
    dump: Option<PathBuf>,

    /// With --dump, what went into the first pass
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,

    /// Write one page that steps through both sides of a mismatch
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    #[command(flatten)]
    pub(super) flags: CompareFlags,
}

impl Bisect {
    pub(super) fn execute(self) -> Conclusion {
        Page::around(self.html.as_deref(), |page| self.search(page))
    }

    fn search(&self, page: &mut Page) -> Conclusion {
        let source = self.file.as_deref().or(self.input.as_deref());
        let syntax = self.flags.syntax();
        let text = source
            .map(|path| files::read_text(path, syntax))
            .transpose()?;
        let ticker = Ticker::new("collecting the stages");
        let (log, failure) = match &self.dump {
            Some(path) => (read_dumps(path, text.as_deref())?, None),
            None => self
                .flags
                .compiler_for(text.as_deref().unwrap_or_default())?
                .stages(text.as_deref().unwrap_or_default(), &self.pipeline),
        };
        if let Some(failure) = failure.as_ref().filter(|failure| failure.pass.is_none()) {
            let outcome = match failure.kind {
                FailureKind::Hang => Outcome::Limit,
                _ => Outcome::Invalid,
            };
            return Err(tool_report(outcome, failure));
        }
        let settings = self.flags.settings(&ticker);
        let bisection = bisect(log.stages, self.flags.run.target(), &settings);
        drop(ticker);
        let pipeline = Pipeline {
            bisection: &bisection.map_err(|stop| Report::invalid(stop.message()))?,
            flags: &self.flags,
            settings: &settings,
            input_name: source.map(files::display_name),
            log_name: self.dump.as_deref().map(files::display_name),
            has_host_stages: log.has_host_stages,
            idle_dumps: log.idle_dumps,
            last_passes: &log.last_passes,
            breakdown: log.breakdown.as_ref(),
            failure: failure.as_ref(),
        };
        Ok(pipeline.report(Replay::new(&self.flags), page))
    }
}

fn read_dumps(path: &Path, input: Option<&str>) -> Result<Log, Report> {
    let log = mliri_ir::decode(&files::read(path, MAX_SOURCE_BYTES)?);
    read_log(&log, input).ok_or_else(|| {
        let name = files::display_name(path);
        Report::invalid(format!(
            "{name} has no `IR Dump` header; make it from the standard error of a compiler that \
             is given --mlir-print-ir-after-all --mlir-print-ir-module-scope \
             --mlir-disable-threading, or for LLVM -print-changed -print-module-scope"
        ))
    })
}
