//! One file for each command.

mod bisect;
mod completions;
mod dap;
mod debug;
mod diff;
mod fuzz;
mod ops;
mod reduce;
mod run;
mod validate;
mod verify;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::comparing::CompareFlags;
use crate::report::Report;

const EXIT_STATUSES: &str = "\
Exit status:
  0 ok   1 mismatch   2 invalid   3 ub   4 unsupported   5 limit   6 trap   7 inconclusive";

/// A reference interpreter for MLIR: what does this IR mean, and is it undefined?
#[derive(Parser)]
#[command(name = "mliri", version, after_help = EXIT_STATUSES, args_override_self = true)]
pub(crate) struct CommandLine {
    #[command(subcommand)]
    command: Command,

    /// Write the outcome to FILE as JSON, whatever it is
    #[arg(long, global = true, value_name = "FILE")]
    report: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    Run(Box<run::Run>),
    Debug(Box<debug::Debug>),
    Dap(dap::Dap),
    Verify(verify::Verify),
    Diff(Box<diff::Diff>),
    Bisect(Box<bisect::Bisect>),
    Validate(validate::Validate),
    Reduce(Box<reduce::Reduce>),
    Fuzz(fuzz::Fuzz),
    Ops(ops::Ops),
    Completions(completions::Completions),
}

impl CommandLine {
    /// Present for `diff` and `bisect`.
    pub(crate) fn compare_flags(&mut self) -> Option<&mut CompareFlags> {
        match &mut self.command {
            Command::Diff(command) => Some(&mut command.flags),
            Command::Bisect(command) => Some(&mut command.flags),
            _ => None,
        }
    }

    pub(crate) fn execute(self) -> Report {
        let (Ok(report) | Err(report)) = match self.command {
            Command::Run(command) => command.execute(),
            Command::Debug(command) => command.execute(),
            Command::Dap(command) => command.execute(),
            Command::Verify(command) => command.execute(),
            Command::Diff(command) => command.execute(),
            Command::Bisect(command) => command.execute(),
            Command::Validate(command) => command.execute(),
            Command::Reduce(command) => command.execute(),
            Command::Fuzz(command) => command.execute(),
            Command::Ops(command) => command.execute(),
            Command::Completions(command) => command.execute(),
        };
        report
    }
}
