//! The command line of mliri.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.
//!
//! [`main`] parses the command line, and a command turns it into one `Report`.
//!
//! | job | modules |
//! | --- | --- |
//! | the commands, one file each | `commands` |
//! | flags that several commands take | `run_flags`, `runner_flags`, `syntax_flags`, `flag_values` |
//! | from `--arg` to an invocation, and back to files | `arguments`, `out_dir` |
//! | running and watching a program | `console`, `explore`, `observing`, `debugger`, `bodies`, `pairing` |
//! | comparisons and campaigns | `comparing`, `excerpt_of_change`, `findings`, `validation` |
//! | the same for callers that have no files | `embedding` |
//! | how a command ends | `report`, `stops`, `delivery`, `interrupt` |
//! | reading and writing, without harm to an input | `files`, `named_files` |
//! | values, ops and progress in words | `results`, `spelling`, `summary`, `words`, `progress` |

mod arguments;
mod bodies;
mod commands;
mod comparing;
mod console;
mod debugger;
mod delivery;
mod embedding;
mod excerpt_of_change;
mod explore;
mod files;
mod findings;
mod flag_values;
mod interrupt;
mod named_files;
mod observing;
mod out_dir;
mod pairing;
mod progress;
mod report;
mod results;
mod run_flags;
mod runner_flags;
mod spelling;
mod stops;
mod summary;
mod syntax_flags;
mod validation;
mod words;

use std::ffi::OsString;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches};
use mliri_diagnostics as diagnostic;

use crate::commands::CommandLine;
use crate::delivery::Delivery;
pub use crate::embedding::{Verdict, compare, page_of_run};
use crate::named_files::NamedFiles;
use crate::report::{Outcome, Report};

/// Runs a command line, which starts with the program's name, and gives its exit status. Large
/// structures are leaked, since the process is about to end.
pub fn main(words: impl Iterator<Item = OsString>) -> u8 {
    interrupt::catch_signals();
    let words = runner_flags::respell(words);
    let matches = CommandLine::command().try_get_matches_from(&words);
    let named_files = match &matches {
        Ok(matches) => NamedFiles::reserve(matches),
        Err(_) => NamedFiles::reserve_unparsed(&words),
    };
    let delivery = Arc::new(Delivery::prepare(named_files.report_path()));
    interrupt::watch(Arc::clone(&delivery));

    let command_line = matches.and_then(|matches| CommandLine::from_arg_matches(&matches));
    let report = match (command_line, named_files.check()) {
        (Ok(command_line), Ok(())) => command_line.execute(),
        (Ok(_), Err(refusal)) => refusal,
        (Err(error), check) => {
            let usage = tell_usage(&error);
            check.err().unwrap_or(usage)
        }
    };
    delivery.deliver(interrupt::overrule(report))
}

/// Prints a usage error, or the help or version that was asked for.
fn tell_usage(error: &clap::Error) -> Report {
    _ = error.print();
    if !error.use_stderr() {
        return Report::new(Outcome::Ok);
    }
    Report::new(Outcome::Invalid).with("message", words::complaint(error))
}
