//! Which release of MLIR printed a file.

use std::sync::Arc;

/// A file may open with this and a number.
pub(crate) const VERSION_LINE: &str = "// mlir-version:";

/// What is known of the release from outside the file.
#[derive(Clone, Default)]
pub enum Release {
    #[default]
    Unknown,
    /// The major version, unless the first line of the file states another.
    Stated(u32),
    /// Asks the compiler that reads the file, for which the first line is a mere comment.
    OfCompiler(Arc<dyn Fn() -> Option<u32> + Send + Sync>),
    /// The caller does not depend on it.
    Any,
}

impl Release {
    /// The major version by which `text` is to be read.
    pub(crate) fn of(&self, text: &str) -> Option<u32> {
        let in_first_line = stated_in_first_line(text);
        match self {
            Self::Unknown | Self::Any => in_first_line,
            Self::Stated(release) => in_first_line.or(Some(*release)),
            Self::OfCompiler(ask) => ask().or(in_first_line),
        }
    }
}

fn stated_in_first_line(text: &str) -> Option<u32> {
    let rest = text.strip_prefix(VERSION_LINE)?;
    rest.lines().next()?.trim().parse().ok()
}
