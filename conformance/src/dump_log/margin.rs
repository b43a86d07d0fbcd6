//! Taking away what a CI system or a test runner has put around each line of a log.
//!
//! Whatever stands before the header of a dump is the margin. The lines of that dump have the same
//! margin, but for its numbers, which may be a time.

use std::borrow::Cow;

use super::{dumps, llvm};

/// The log without colour codes and margins.
pub(super) fn removed_from(log: &str) -> Cow<'_, str> {
    let mut log = Cow::Borrowed(log);
    if log.contains('\x1b') {
        log = Cow::Owned(anstream::adapter::strip_str(&log).to_string());
    }
    // MLIR prints only ASCII, so these come from a log that was copied out of a web page.
    if log.contains('\u{A0}') {
        log = Cow::Owned(log.replace('\u{A0}', " "));
    }
    let mut margins = log.lines().filter_map(margin_of_header).peekable();
    let mut margin = margins.peek().copied().unwrap_or_default();
    if margins.all(str::is_empty) {
        return log;
    }
    let mut clean = String::with_capacity(log.len());
    for line in log.split_inclusive('\n') {
        margin = margin_of_header(line).unwrap_or(margin);
        clean += after_margin(line, margin).unwrap_or(line);
    }
    Cow::Owned(clean)
}

fn margin_of_header(line: &str) -> Option<&str> {
    let start = dumps::start_of_header(line).or_else(|| llvm::start_of_header(line))?;
    Some(&line[..start])
}

/// The rest of the line, if it starts with a margin like this one.
fn after_margin<'l>(mut line: &'l str, mut margin: &str) -> Option<&'l str> {
    while let Some(expected) = margin.chars().next() {
        if let Some(rest) = after_number(margin) {
            margin = rest;
            line = after_number(line)?;
        } else if let Some(rest) = line.strip_prefix(expected) {
            margin = &margin[expected.len_utf8()..];
            line = rest;
        } else {
            // An empty line may have lost the spaces at the end of its margin.
            return (line.trim().is_empty() && margin.trim().is_empty()).then_some(line);
        }
    }
    Some(line)
}

/// The rest of a text that starts with a number, which spaces may pad to a width.
fn after_number(text: &str) -> Option<&str> {
    let digits = text.trim_start_matches(' ');
    let rest = digits.trim_start_matches(|next: char| next.is_ascii_digit());
    (rest.len() < digits.len()).then_some(rest)
}
