//! `mliri validate`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, value_parser};
use mliri_conformance::{Assumption, Compiler, Settings, Tools, validate};
use mliri_interp::{Options, Target};
use mliri_ir::MAX_SOURCE_BYTES;
use walkdir::WalkDir;

use crate::comparing::{Ticker, compiler, seconds, tool_report};
use crate::files;
use crate::report::{Conclusion, Outcome, Report};
use crate::syntax_flags::SyntaxFlags;
use crate::validation::{Known, Summary};

const EXAMPLES: &str = "\
Examples:
  mliri validate test/Transforms --opt build/bin/my-opt
  mliri validate test --known accepted.txt --report verdicts.json";

/// Check the passes that lit tests run, function by function
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Validate {
    /// Tests, or folders to search for .mlir and .ll files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The compiler that the RUN lines stand for [default: the one that each names, on PATH]
    #[arg(long, value_name = "PATH", env = "MLIRI_OPT")]
    opt: Option<PathBuf>,

    /// Mismatches that are accepted: lines of `TEST @FUNCTION`, or an earlier --report
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,

    /// Save the two sides of each new mismatch here, for `mliri diff`
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,

    /// Generate up to N inputs for each function [default: 1000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    inputs: Option<u64>,

    /// The seed of the generated inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// What is true of all callers: ordinary, disjoint, no-poison or finite
    #[arg(long, value_name = "FACT,…", value_delimiter = ',')]
    assume: Vec<Assumption>,

    /// Begin no further input of a function after this long [default: 1]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Limits")]
    search_seconds: Option<Duration>,

    /// End each run of the compiler after this long
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds, help_heading = "Limits")]
    timeout: Duration,

    #[command(flatten)]
    syntax: SyntaxFlags,
}

fn read_text(path: &Path) -> Result<String, Report> {
    Ok(mliri_ir::decode(&files::read(path, MAX_SOURCE_BYTES)?))
}

impl Validate {
    pub(super) fn execute(self) -> Conclusion {
        let known = match &self.known {
            Some(path) => Known::parse(&read_text(path)?).map_err(|line| {
                Report::invalid(format!(
                    "{}:{line}: expected `TEST @FUNCTION`",
                    path.display()
                ))
            })?,
            None => Known::default(),
        };
        let tests = self.tests()?;
        let named = self
            .opt
            .as_deref()
            .map(|path| compiler(Some(path), self.timeout));
        let named = named.transpose()?;
        if let Some(compiler) = named.clone().or_else(|| Compiler::find().ok()) {
            self.syntax.follow(&compiler);
        }
        let ticker = Ticker::new("reading the tests");
        let read = |path: &Path| {
            read_text(path).map_err(|report| {
                let message = report.field("message").and_then(|message| message.as_str());
                message.unwrap_or_default().to_owned()
            })
        };
        let tools = Tools::new(named, self.timeout);
        let reports = validate(
            &tests,
            &read,
            &tools,
            Target::default(),
            &self.settings(&ticker),
        );
        drop(ticker);
        let reports = reports.map_err(|failure| tool_report(Outcome::Invalid, &failure))?;
        Ok(Summary::new(&reports, &known).report(self.out_dir.as_deref()))
    }

    fn settings(&self, ticker: &Ticker) -> Settings {
        let mut options = Options::default();
        options.seed = self.seed;
        let mut settings = Settings::default()
            .with_options(options)
            .with_parse_options(self.syntax.options())
            .with_progress(ticker.listener());
        if let Some(count) = self.inputs {
            settings = settings.with_inputs(count);
        }
        if let Some(limit) = self.search_seconds {
            settings = settings.with_time_limit(limit);
        }
        self.assume
            .iter()
            .cloned()
            .fold(settings, Settings::assuming)
    }

    /// The files that are named, and those in the folders, in the order of their names.
    fn tests(&self) -> Result<Vec<PathBuf>, Report> {
        let mut tests = Vec::new();
        for path in &self.paths {
            for entry in WalkDir::new(path).sort_by_file_name() {
                let entry = entry.map_err(|error| Report::invalid(error.to_string()))?;
                let extension = entry.path().extension().unwrap_or_default();
                let is_test = entry.depth() == 0 || extension == "mlir" || extension == "ll";
                if is_test && !entry.path().is_dir() {
                    tests.push(entry.into_path());
                }
            }
        }
        Ok(tests)
    }
}
