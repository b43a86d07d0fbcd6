//! What a reader has to be told, beside the text.

use std::sync::Arc;

use crate::error::Error;
use crate::module::Module;
use crate::release::Release;

/// The options of [`parse`](crate::parse).
#[derive(Clone, Default)]
#[must_use]
pub struct ParseOptions {
    pub(super) release: Release,
}

impl ParseOptions {
    /// The major version of the MLIR that printed the text, unless its first line states another.
    pub fn with_release(mut self, release: u32) -> Self {
        self.release = Release::Stated(release);
        self
    }

    /// Reads the text as a compiler does, whatever its first line states. `ask` gives the
    /// compiler's major version, and is called only for a text whose meaning may depend on that.
    pub fn with_release_of_compiler(
        mut self,
        ask: impl Fn() -> Option<u32> + Send + Sync + 'static,
    ) -> Self {
        self.release = Release::OfCompiler(Arc::new(ask));
        self
    }

    /// For a caller that looks at the module's structure and reports nothing of its meaning: where
    /// the release would decide, any reading will do.
    pub fn with_any_release(mut self) -> Self {
        self.release = Release::Any;
        self
    }

    /// Parses and verifies a file. An error hands the text back.
    pub fn parse(&self, text: String) -> Result<Module, Error> {
        super::parse_with(text, self)
    }
}
