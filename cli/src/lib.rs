//! The command line of mliri.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.

mod arguments;
mod commands;
mod comparing;
mod debugger;
mod diagnostic;
mod excerpt_of_change;
mod explore;
mod files;
mod findings;
#[cfg(test)]
mod frozen_flags;
mod observing;
mod progress;
mod report;
mod results;
mod run_flags;
mod runner_flags;
mod spelling;
mod stops;
mod words;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use crate::commands::Command;
use crate::report::{Outcome, Report};

const EXIT_STATUSES: &str = "\
Exit status:
  0 ok   1 mismatch   2 invalid   3 ub   4 unsupported   5 limit   6 trap   7 inconclusive";

/// A reference interpreter for MLIR: what does this IR mean, and is it undefined?
#[derive(Parser)]
#[command(name = "mliri", version, after_help = EXIT_STATUSES, args_override_self = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,

    /// Write the outcome to FILE as JSON, whatever it is
    #[arg(long, global = true, value_name = "FILE")]
    report: Option<PathBuf>,
}

/// Runs the command in the process's arguments. Large structures are leaked, since the process is
/// about to end.
pub fn main() -> ExitCode {
    let words = runner_flags::respell(std::env::args_os());
    match CommandLine::try_parse_from(&words) {
        Ok(CommandLine { command, report }) => command.execute().deliver(report.as_deref()),
        Err(error) => {
            _ = error.print();
            let report = if error.use_stderr() {
                usage_report(&error)
            } else {
                Report::new(Outcome::Ok)
            };
            report.deliver(report_path(&words).as_deref())
        }
    }
}

fn usage_report(error: &clap::Error) -> Report {
    let text = error.to_string();
    let first_paragraph = text
        .split("\n\n")
        .next()
        .unwrap_or_default()
        .trim_start_matches("error: ");
    Report::new(Outcome::Invalid).with(
        "message",
        first_paragraph
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
    )
}

/// Finds `--report` in a command line that does not parse.
fn report_path(words: &[OsString]) -> Option<PathBuf> {
    let flags = words.split(|word| word == "--").next()?;
    flags.iter().enumerate().rev().find_map(|(index, word)| {
        match word.to_str()?.strip_prefix("--report")? {
            "" => flags
                .get(index + 1)
                .filter(|path| !path.as_encoded_bytes().starts_with(b"-"))
                .map(PathBuf::from),
            rest => rest.strip_prefix('=').map(PathBuf::from),
        }
    })
}
