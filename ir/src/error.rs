//! Why a text gives no module.

use std::fmt;
use std::ops::Range;

use crate::module::Op;
use crate::source::Position;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The text is not valid MLIR.
    Invalid,
    /// The text is past one of the stated limits.
    Limit,
    /// The text may be valid, but we cannot read it.
    Unsupported,
    /// The text means different things in different releases of MLIR, and nothing tells which one
    /// printed it. To the user this is invalid input.
    UnknownRelease,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub position: Option<Position>,
    /// The offending bytes of [`Error::source_text`].
    pub span: Option<Range<usize>>,
    /// The text that `parse` was given, handed back so that the offending line can be shown.
    pub source_text: Option<String>,
    /// The parser stopped at a keyword that it did not expect, in the op that it is reading.
    pub(crate) is_at_keyword: bool,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            position: None,
            span: None,
            source_text: None,
            is_at_keyword: false,
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    /// `op` is invalid. The message follows the op's name: `'llvm.br' op <message>`.
    pub fn at_op(op: Op<'_>, message: impl fmt::Display) -> Self {
        Self::invalid(format!("'{}' op {message}", op.name())).at(op.module().source(), op.span())
    }

    /// Points the error at some bytes of a text, but does not yet look for their line.
    #[cold]
    pub(crate) fn within(mut self, span: Range<usize>) -> Box<Self> {
        self.span = Some(span);
        Box::new(self)
    }

    /// What would make the text invalid may instead be the form of a release that we do not know.
    #[cold]
    pub(crate) fn into_unknown_form(mut self: Box<Self>) -> Box<Self> {
        if self.kind == ErrorKind::Invalid {
            self.kind = ErrorKind::Unsupported;
            self.message +=
                "; unless that is a mistake, it is from a release that mliri does not know";
        }
        self
    }

    pub(crate) fn with_text(mut self, text: String) -> Self {
        self.source_text = Some(text);
        self
    }

    /// Points the error at some bytes of `source`.
    pub fn at(mut self, source: &str, span: Range<usize>) -> Self {
        self.position = Some(Position::of(source, span.start));
        self.span = Some(span);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column }) = self.position {
            write!(f, "{line}:{column}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
