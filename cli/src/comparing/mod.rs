//! What `diff`, `bisect` and `reduce` share: their flags, and putting a comparison into words.

mod descent;
mod pipeline;
mod replay;

pub(crate) mod verdicts;

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, value_parser};
use mliri_conformance::{Assumption, Compiler, Failure, Settings};

pub(crate) use self::descent::with_descent;
pub(crate) use self::pipeline::Pipeline;
pub(crate) use self::replay::{Replay, inline_argument};
use crate::arguments::Written;
use crate::diagnostic::Diagnostic;
use crate::files::Input;
use crate::syntax_flags::SyntaxFlags;

pub(crate) use crate::progress::Ticker;
use crate::report::{Outcome, Report};
use crate::run_flags::RunFlags;

#[derive(Args)]
pub(crate) struct CompareFlags {
    /// Generate up to N inputs for each function [default: 100000 for two files, else 10000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), conflicts_with = "arguments")]
    inputs: Option<u64>,

    /// Begin no further input of a function after this long [default: 20]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    search_seconds: Option<Duration>,

    /// What is true of all callers: ordinary, disjoint, no-poison, finite, a range such as
    /// %n=0..64, or a shape such as %a=4x8
    #[arg(
        long,
        value_name = "FACT,…",
        value_delimiter = ',',
        conflicts_with = "arguments"
    )]
    assume: Vec<Assumption>,

    /// Where to save what replays a mismatch [default: a new temporary folder]
    #[arg(long, value_name = "DIR")]
    pub out_dir: Option<PathBuf>,

    /// The compiler: any program that takes mlir-opt's flags, or opt's for LLVM IR [default: that
    /// name on PATH, else the newest NAME-N]
    #[arg(long, value_name = "PATH", env = "MLIRI_OPT")]
    pub opt: Option<PathBuf>,

    /// End each run of the compiler or of native code after this long
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds, help_heading = "Limits")]
    timeout: Duration,

    #[command(flatten)]
    pub run: RunFlags,
}

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("expected a positive number of seconds")
}

impl CompareFlags {
    /// Their progress goes to `ticker`.
    pub(crate) fn settings(&self, ticker: &Ticker) -> Settings {
        let options = self.run.options();
        let mut settings = Settings::default()
            .with_options(options)
            .with_parse_options(self.run.syntax.options())
            .with_progress(ticker.listener());
        if let Some(entry) = &self.run.entry {
            settings = settings.with_entry(entry);
        }
        if !self.run.arguments.is_empty() {
            settings = settings
                .with_arguments(Written::new(self.run.arguments.clone(), options.max_memory));
        }
        if let Some(count) = self.inputs {
            settings = settings.with_inputs(count);
        }
        if let Some(limit) = self.search_seconds {
            settings = settings.with_time_limit(limit);
        }
        settings = self
            .assume
            .iter()
            .cloned()
            .fold(settings, Settings::assuming);
        if let Some(count) = self.run.explore {
            settings = settings.with_schedules(count);
        }
        if self.run.is_mosaic() {
            settings = settings.with_mosaic_launcher();
        }
        self.run
            .launch()
            .into_iter()
            .fold(settings, Settings::with_launch)
    }

    /// The flags that decide which inputs are generated.
    fn search_words(&self) -> Vec<String> {
        let mut words = Vec::from_iter(self.inputs.map(|count| format!("--inputs={count}")));
        let seed = self.run.options().seed;
        words.extend((seed != 0).then(|| format!("--seed={seed}")));
        words.extend(self.assume.iter().map(|fact| format!("--assume={fact}")));
        words
    }

    /// The flags that another command needs to make the same comparisons.
    pub(crate) fn repeated(&self) -> Vec<String> {
        let mut words = self.run.words();
        words.extend(
            self.opt
                .iter()
                .map(|opt| format!("--opt={}", opt.display())),
        );
        words.extend(self.search_words());
        words.extend(
            self.run
                .entry
                .iter()
                .map(|entry| format!("--entry={entry}")),
        );
        words.extend(
            self.run
                .arguments
                .iter()
                .map(|argument| format!("--arg={argument}")),
        );
        words
    }

    /// Reads a file, with the help of the compiler that `--opt` names if it needs any.
    pub(crate) fn read(&self, path: &Path) -> Result<Input, Report> {
        Input::load(path, self.syntax())
    }

    pub(crate) fn syntax(&self) -> &SyntaxFlags {
        self.run.syntax.with_reader(self.opt.as_deref())
    }

    /// Files that are loaded and settings that are made after this read text as the compiler does.
    pub(crate) fn compiler(&self) -> Result<Compiler, Report> {
        let compiler = compiler(self.opt.as_deref(), self.timeout)?;
        self.run.syntax.follow(&compiler);
        Ok(compiler)
    }

    /// As [`Self::compiler`], but for LLVM IR the installed one is `opt`.
    pub(crate) fn compiler_for(&self, text: &str) -> Result<Compiler, Report> {
        if self.opt.is_some() || !mliri_ir::is_llvm_ir(text) {
            return self.compiler();
        }
        let opt = Compiler::find_for(text).map_err(|it| tool_report(Outcome::Invalid, &it))?;
        Ok(opt.with_time_limit(self.timeout))
    }
}

/// The one that is named, or else the one that is installed.
pub(crate) fn compiler(named: Option<&Path>, time_limit: Duration) -> Result<Compiler, Report> {
    let compiler = named.map_or_else(Compiler::find, |path| Ok(Compiler::new(path)));
    Ok(compiler
        .map_err(|failure| tool_report(Outcome::Invalid, &failure))?
        .with_time_limit(time_limit))
}

pub(crate) fn tool_report(outcome: Outcome, failure: &Failure) -> Report {
    let said = (!failure.diagnostics.is_empty())
        .then(|| Diagnostic::new(format!("it said:\n{}", failure.diagnostics)));
    Report::failure(outcome, Diagnostic::new(failure.to_string()).notes(said))
}
