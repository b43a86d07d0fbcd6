//! Reading inputs and writing outputs.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::path::Path;
use std::sync::Arc;

use mliri_ir::{MAX_SOURCE_BYTES, Module};

use crate::diagnostic::{Diagnostic, Excerpt};
use crate::report::{Outcome, Report};

/// A parsed file.
pub(crate) struct Input {
    /// What diagnostics call it.
    pub name: String,
    pub module: Arc<Module>,
}

impl Input {
    /// Reads, parses and verifies a file; `-` is standard input.
    pub(crate) fn load(path: &Path) -> Result<Self, Report> {
        let name = display_name(path);
        let text = mliri_ir::decode(&read(path, MAX_SOURCE_BYTES)?);
        let parsed = mliri_ir::parse(text);
        let module = Arc::new(parsed.map_err(|error| refusal(&name, &error))?);
        // The end of the process frees a module far faster than its destructor would.
        std::mem::forget(Arc::clone(&module));
        let input = Self { name, module };
        input.doubt().iter().for_each(Diagnostic::print_warning);
        Ok(input)
    }

    /// The warning that the file may have been misread.
    pub(crate) fn doubt(&self) -> Option<Diagnostic> {
        let mliri_ir::Error { message, span, .. } = self.module.doubt()?;
        Some(
            Diagnostic::new(message).at(span
                .clone()
                .map(|span| Excerpt::new(&self.name, self.module.source(), span))),
        )
    }
}

pub(crate) fn refusal(name: &str, error: &mliri_ir::Error) -> Report {
    let outcome = match error.kind {
        mliri_ir::ErrorKind::Invalid => Outcome::Invalid,
        mliri_ir::ErrorKind::Limit => Outcome::Limit,
        mliri_ir::ErrorKind::Unsupported => Outcome::Unsupported,
    };
    let diagnostic = match (&error.source_text, &error.span, error.position) {
        (Some(source), Some(span), _) => {
            Diagnostic::new(&error.message).at(Excerpt::new(name, source, span.clone()))
        }
        (_, _, Some(position)) => {
            Diagnostic::new(&error.message).at(Excerpt::without_text(name, position))
        }
        _ => Diagnostic::new(format!("{name}: {}", error.message)),
    };
    Report::failure(outcome, diagnostic)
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

pub(crate) fn are_same(one: &Path, other: &Path) -> bool {
    one.canonicalize()
        .is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

/// The bytes of a file, of which there may be `limit`; `-` is standard input.
pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Report> {
    let name = display_name(path);
    let too_large = || {
        Report::failure(
            Outcome::Limit,
            Diagnostic::new(format!("{name} has more than {limit} bytes")),
        )
    };
    match read_within(path, limit) {
        Ok(bytes) => bytes.ok_or_else(too_large),
        Err(error) => {
            let outcome = if error.kind() == ErrorKind::OutOfMemory {
                Outcome::Limit
            } else {
                Outcome::Invalid
            };
            Err(Report::failure(
                outcome,
                Diagnostic::new(format!("cannot read {name}: {error}")),
            ))
        }
    }
}

pub(crate) fn read_within(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let (reader, expected): (Box<dyn Read>, u64) = if path == "-" {
        (Box::new(io::stdin()), 0)
    } else {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        (Box::new(file), size)
    };
    if expected > limit {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(expected as usize)?;
    let mut within_limit = reader.take(limit);
    within_limit.read_to_end(&mut bytes)?;
    let has_more = within_limit.limit() == 0 && within_limit.into_inner().read(&mut [0])? > 0;
    Ok((!has_more).then_some(bytes))
}

/// Replaces a file as a whole, so that nobody sees it half written, and makes its folder if need
/// be.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Report> {
    replace(path, bytes)
        .map_err(|error| Report::invalid(format!("cannot write {}: {error}", path.display())))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming onto a link, a pipe or a device would destroy it.
    if fs::symlink_metadata(path).is_ok_and(|found| !found.is_file()) {
        return fs::write(path, bytes);
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = path.with_file_name(format!(".mliri-{}.tmp", std::process::id()));
    let written = File::create_new(&draft)?
        .write_all(bytes)
        .and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| _ = fs::remove_file(&draft))
}

/// When the reader has left, as `head` does, the command ends without a word.
pub(crate) fn stream_failure(stream: &str, error: &io::Error) -> Report {
    match error.kind() {
        ErrorKind::BrokenPipe => {
            Report::new(Outcome::OutputClosed).with("message", format!("{stream} was closed"))
        }
        _ => Report::invalid(format!("cannot write to {stream}: {error}")),
    }
}

pub(crate) fn print(bytes: &[u8]) -> Result<(), Report> {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(bytes)
        .and_then(|()| stdout.flush())
        .map_err(|error| stream_failure("standard output", &error))
}

/// On standard error, for work that might otherwise go on for ever with nobody to read it.
pub(crate) fn print_news(bytes: impl AsRef<[u8]>) -> Result<(), Report> {
    io::stderr()
        .write_all(bytes.as_ref())
        .map_err(|error| stream_failure("standard error", &error))
}

/// On standard error, where a failure has nowhere to be told.
pub(crate) fn print_aside(bytes: impl AsRef<[u8]>) {
    _ = print_news(bytes);
}
