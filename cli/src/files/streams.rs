//! Standard output and standard error.

use std::io::{self, ErrorKind, Write};

use crate::report::{Outcome, Report};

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
