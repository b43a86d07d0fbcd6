//! Reading inputs and writing outputs.

mod bitcode;
mod converting;
mod held;
mod identity;
mod input;
mod original_lines;
mod reading;
mod streams;
mod writing;

use std::io::{self, IsTerminal};
use std::path::Path;

pub(crate) use self::converting::read_text;
pub(crate) use self::held::HeldFiles;
pub(crate) use self::identity::is_output_stream;
pub(crate) use self::input::Input;
pub(crate) use self::reading::{read, read_within};
pub(crate) use self::streams::{print, print_aside, print_news, stream_failure};
pub(crate) use self::writing::{
    Output, check_is_free, check_is_no_input, reserve, reserve_inputs, without_interruption, write,
    write_failure,
};
use crate::diagnostic::Diagnostic;
use crate::report::{Outcome, Report};

pub(crate) fn refusal(name: &str, error: &mliri_ir::Error) -> Report {
    let outcome = match error.kind {
        mliri_ir::ErrorKind::Invalid | mliri_ir::ErrorKind::UnknownRelease => Outcome::Invalid,
        mliri_ir::ErrorKind::Limit => Outcome::Limit,
        mliri_ir::ErrorKind::Unsupported => Outcome::Unsupported,
    };
    let report = Report::failure(outcome, Diagnostic::of_parser(name, error));
    match &error.source_text {
        Some(text) => report.with_unread_text(name, text),
        None => report,
    }
}

/// As with `mlir-runner`, a pipeline need not name its file.
pub(crate) fn named_or_piped(file: Option<&Path>) -> Result<&Path, Report> {
    let piped = || (!io::stdin().is_terminal()).then_some(Path::new("-"));
    file.or_else(piped)
        .ok_or_else(|| Report::invalid("name an MLIR file, or `-` for standard input"))
}

pub(crate) fn display_name(path: &Path) -> String {
    if path == "-" {
        "<stdin>".into()
    } else {
        path.display().to_string()
    }
}
