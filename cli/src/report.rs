//! How a command ends: its exit status, its diagnostic and its JSON report.

use std::io::Write;

use serde_json::{Map, Value as Json};

use crate::diagnostic::Diagnostic;
use crate::words::clipped;

const FORMAT_VERSION: u32 = 1;
const UNREAD_LINES: usize = 400;

/// The discriminant is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Ok = 0,
    Mismatch = 1,
    Invalid = 2,
    Ub = 3,
    Unsupported = 4,
    Limit = 5,
    Trap = 6,
    Inconclusive = 7,
    /// The last three are what a shell gives a command that SIGINT, SIGPIPE or SIGTERM ended.
    Interrupted = 130,
    OutputClosed = 141,
    Terminated = 143,
}

impl Outcome {
    /// Its name in the report, and the words that open its diagnostic.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Ok => ("ok", ""),
            Self::Mismatch => ("mismatch", "mismatch: "),
            Self::Inconclusive => ("inconclusive", "inconclusive: "),
            Self::Invalid => ("invalid", ""),
            Self::Ub => ("ub", "undefined behaviour: "),
            Self::Unsupported => ("unsupported", "unsupported: "),
            Self::Limit => ("limit", "limit reached: "),
            Self::Trap => ("trap", "trap: "),
            Self::Interrupted | Self::OutputClosed | Self::Terminated => ("interrupted", ""),
        }
    }
}

/// What a command gives back. `Err` is an early end, so that `?` can leave with it.
pub(crate) type Conclusion = Result<Report, Report>;

/// The part of a file around the place at which it could not be read, for a page to show.
pub(crate) struct UnreadText {
    pub name: String,
    /// The number of the first of `lines`.
    pub first_line: u32,
    pub lines: Vec<String>,
    /// Of the whole file.
    pub line_count: usize,
}

#[must_use]
pub(crate) struct Report {
    outcome: Outcome,
    diagnostic: Option<Box<Diagnostic>>,
    /// The lines that standard error gets in place of a diagnostic.
    summary: String,
    fields: Map<String, Json>,
    unread_text: Option<Box<UnreadText>>,
}

impl Report {
    pub(crate) fn new(outcome: Outcome) -> Self {
        let fields = [
            ("version", FORMAT_VERSION.into()),
            ("outcome", outcome.words().0.into()),
        ];
        Self {
            outcome,
            diagnostic: None,
            summary: String::new(),
            unread_text: None,
            fields: fields
                .into_iter()
                .map(|(key, value)| (key.into(), value))
                .collect(),
        }
    }

    /// An outcome that standard error explains.
    pub(crate) fn failure(outcome: Outcome, diagnostic: Diagnostic) -> Self {
        let mut report = Self::new(outcome);
        report.fields.extend(diagnostic.to_json());
        report.diagnostic = Some(Box::new(diagnostic));
        report
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::failure(Outcome::Invalid, Diagnostic::new(message))
    }

    /// Adds a field to the JSON report.
    pub(crate) fn with(mut self, key: &str, value: impl Into<Json>) -> Self {
        self.fields.insert(key.into(), value.into());
        self
    }

    /// They have been printed already.
    pub(crate) fn with_warnings(self, warnings: impl IntoIterator<Item = Diagnostic>) -> Self {
        let warnings: Vec<_> = warnings
            .into_iter()
            .map(|warning| warning.to_json())
            .collect();
        if warnings.is_empty() {
            self
        } else {
            self.with("warnings", warnings)
        }
    }

    /// Ends the diagnostic with a note, or else the summary with a line.
    pub(crate) fn with_note(mut self, text: String) -> Self {
        match self.diagnostic.take() {
            Some(diagnostic) => {
                self.diagnostic = Some(Box::new(diagnostic.notes([Diagnostic::new(text)])))
            }
            None => self.summary += &(text + "\n"),
        }
        self
    }

    /// Keeps the lines of `text` around the one that the diagnostic is about.
    pub(crate) fn with_unread_text(mut self, name: &str, text: &str) -> Self {
        let line = self.field("line").and_then(Json::as_u64).unwrap_or(1);
        let skipped = (line as usize).saturating_sub(UNREAD_LINES / 2);
        let lines = text.lines().skip(skipped).take(UNREAD_LINES);
        self.unread_text = Some(Box::new(UnreadText {
            name: name.into(),
            first_line: skipped as u32 + 1,
            lines: lines.map(clipped).collect(),
            line_count: text.lines().count(),
        }));
        self
    }

    pub(crate) fn unread_text(&self) -> Option<&UnreadText> {
        self.unread_text.as_deref()
    }

    pub(crate) fn field(&self, key: &str) -> Option<&Json> {
        self.fields.get(key)
    }

    pub(crate) fn plain_diagnostic(&self) -> String {
        self.diagnostic
            .as_ref()
            .map(|diagnostic| diagnostic.plain_error(self.outcome.words().1))
            .unwrap_or_default()
    }

    pub(crate) fn print_diagnostic(&self) {
        _ = std::io::stderr().write_all(self.summary.as_bytes());
        if let Some(diagnostic) = &self.diagnostic {
            diagnostic.print_error(self.outcome.words().1);
        }
    }

    pub(crate) fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// The contents of the file that `--report` names.
    pub(crate) fn json_line(&self) -> String {
        serde_json::to_string(&self.fields).unwrap_or_default() + "\n"
    }

    /// Takes account of an attempt to write a file that the user asked for. If that failed, an `ok`
    /// becomes the failure, and any other verdict stands and mentions it.
    pub(crate) fn after_writing(mut self, written: Result<(), Self>) -> Self {
        let Err(mut failure) = written else {
            return self;
        };
        let message = failure.field("message").cloned().unwrap_or_default();
        if self.outcome == Outcome::Ok {
            for (key, value) in self.fields {
                failure.fields.entry(key).or_insert(value);
            }
            self = failure.with_note("apart from that, the outcome is `ok`".into());
        } else if let Some(diagnostic) = &failure.diagnostic {
            diagnostic.print_warning();
        }
        let unwritten = self.fields.entry("unwritten");
        if let Json::Array(messages) = unwritten.or_insert(Json::Array(Vec::new())) {
            messages.push(message);
        }
        self
    }
}
