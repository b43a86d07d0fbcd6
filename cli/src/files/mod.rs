//! Reading inputs and writing outputs.

mod bitcode;
mod held;
mod identity;
mod reading;
mod streams;
mod writing;

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;

use mliri_ir::{MAX_SOURCE_BYTES, Module};

pub(crate) use self::bitcode::{disassemble, is_bitcode};
pub(crate) use self::held::HeldFiles;
pub(crate) use self::identity::is_output_stream;
pub(crate) use self::reading::{read, read_within};
pub(crate) use self::streams::{print, print_aside, print_news, stream_failure};
pub(crate) use self::writing::{
    Output, check_is_free, check_is_no_input, reserve, without_interruption, write, write_failure,
};
use crate::diagnostic::{Diagnostic, Excerpt};
use crate::report::{Outcome, Report};
use crate::syntax_flags::SyntaxFlags;

/// A parsed file.
pub(crate) struct Input {
    /// What diagnostics call it.
    pub name: String,
    pub module: Arc<Module>,
}

impl Input {
    /// Reads, parses and verifies a file; `-` is standard input.
    pub(crate) fn load(path: &Path, syntax: &SyntaxFlags) -> Result<Self, Report> {
        let mut name = display_name(path);
        let bytes = read(path, MAX_SOURCE_BYTES)?;
        let text = if is_bitcode(&bytes) {
            let text = disassemble(&name, &bytes)?;
            name += " (disassembled)";
            text
        } else {
            mliri_ir::decode(&bytes)
        };
        drop(bytes);
        let parsed = syntax.options().parse(text);
        let module = Arc::new(parsed.map_err(|error| refusal(&name, &error))?);

        Ok(Self { name, module })
    }

    /// Refuses a file of which some part was skipped.
    pub(crate) fn require_all_read(&self) -> Result<(), Report> {
        let Some(op) = self.module.unreadable_ops().next() else {
            return Ok(());
        };
        let reason = Diagnostic::new(op.why_unreadable().unwrap_or_default());
        let place = Excerpt::new(&self.name, self.module.source(), op.span());
        Err(Report::failure(Outcome::Unsupported, reason.at(place)))
    }
}

pub(crate) fn refusal(name: &str, error: &mliri_ir::Error) -> Report {
    let outcome = match error.kind {
        mliri_ir::ErrorKind::Invalid | mliri_ir::ErrorKind::UnknownRelease => Outcome::Invalid,
        mliri_ir::ErrorKind::Limit => Outcome::Limit,
        mliri_ir::ErrorKind::Unsupported => Outcome::Unsupported,
    };
    Report::failure(outcome, Diagnostic::of_parser(name, error))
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
