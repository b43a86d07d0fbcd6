//! The text of a file, and places in it.

use std::sync::OnceLock;

/// The size in bytes of the largest file that is read.
pub const MAX_SOURCE_BYTES: u64 = 2 << 30;

/// Decodes UTF-8, or UTF-16 that opens with a byte order mark.
///
/// Each malformed sequence becomes U+FFFD. The parser skips that character in a comment and
/// refuses it in a string, where it would be other data than the file has.
pub fn decode(bytes: &[u8]) -> String {
    let (text, _encoding, _had_errors) = encoding_rs::UTF_8.decode(bytes);
    text.into_owned()
}

/// A line and column of the source, both from 1. Columns count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

impl Position {
    /// Reads `text` up to `offset`. [`Module::position`](crate::Module::position) does not, and so
    /// suits a caller that asks more than once.
    pub fn of(text: &str, offset: usize) -> Self {
        let before = &text.as_bytes()[..offset.min(text.len())];
        LineStarts::of(before).position(before.len())
    }
}

/// The offset at which each line of a text starts, in order.
struct LineStarts(Vec<u32>);

impl LineStarts {
    fn of(text: &[u8]) -> Self {
        let after_newlines = memchr::memchr_iter(b'\n', text).map(|newline| newline as u32 + 1);
        Self(std::iter::once(0).chain(after_newlines).collect())
    }

    fn position(&self, offset: usize) -> Position {
        let offset = offset as u32;
        let line = self.0.partition_point(|&start| start <= offset);
        Position {
            line: line as u32,
            column: offset - self.0[line - 1] + 1,
        }
    }
}

/// The text that a module was read from.
#[derive(Default)]
pub(crate) struct Source {
    pub text: String,
    /// Built when first needed, since a run that finds no fault asks for no position.
    line_starts: OnceLock<LineStarts>,
}

impl Source {
    pub fn new(text: String) -> Self {
        Self {
            text,
            line_starts: OnceLock::new(),
        }
    }

    pub fn position(&self, offset: usize) -> Position {
        self.line_starts
            .get_or_init(|| LineStarts::of(self.text.as_bytes()))
            .position(offset.min(self.text.len()))
    }
}
