//! One file for each command.

mod bisect;
mod completions;
mod debug;
mod diff;
mod fuzz;
mod ops;
mod reduce;
mod run;
mod verify;

use clap::Subcommand;

use crate::report::Report;

#[derive(Subcommand)]
pub(crate) enum Command {
    Run(Box<run::Run>),
    Debug(Box<debug::Debug>),
    Verify(verify::Verify),
    Diff(Box<diff::Diff>),
    Bisect(Box<bisect::Bisect>),
    Reduce(Box<reduce::Reduce>),
    Fuzz(fuzz::Fuzz),
    Ops(ops::Ops),
    Completions(completions::Completions),
}

impl Command {
    pub(crate) fn execute(self) -> Report {
        let (Ok(report) | Err(report)) = match self {
            Self::Run(command) => command.execute(),
            Self::Debug(command) => command.execute(),
            Self::Verify(command) => command.execute(),
            Self::Diff(command) => command.execute(),
            Self::Bisect(command) => command.execute(),
            Self::Reduce(command) => command.execute(),
            Self::Fuzz(command) => command.execute(),
            Self::Ops(command) => command.execute(),
            Self::Completions(command) => command.execute(),
        };
        report
    }
}
