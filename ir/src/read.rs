//! From a text, which is MLIR or LLVM IR, to a module.

use std::sync::Arc;

use crate::dialects::built_in_dialects;
use crate::error::Error;
use crate::llvm_ir;
use crate::module::Module;
use crate::release::Release;
use crate::source::MAX_SOURCE_BYTES;
use crate::syntax::{Dialects, with_enough_stack};

/// Parses and verifies a file, with the default [`ParseOptions`].
///
/// # Errors
/// As [`ParseOptions::parse`].
pub fn parse(text: String) -> Result<Module, Error> {
    ParseOptions::default().parse(text)
}

/// What a reader has to be told, beside the text.
#[derive(Clone)]
#[must_use]
pub struct ParseOptions {
    release: Release,
    dialects: Arc<Dialects>,
}

impl Default for ParseOptions {
    fn default() -> Self {
        Self {
            release: Release::Unknown,
            dialects: built_in_dialects(),
        }
    }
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

    /// The table of rows, which starts with the built-in dialects.
    pub fn dialects(&mut self) -> &mut Dialects {
        Arc::make_mut(&mut self.dialects)
    }

    /// Parses and verifies a file.
    ///
    /// # Errors
    /// If the text gives no valid module. The error hands the text back.
    pub fn parse(&self, text: String) -> Result<Module, Error> {
        if text.len() as u64 > MAX_SOURCE_BYTES {
            return Err(Error::limit("the file is larger than the limit of 2 GiB"));
        }
        let read = if llvm_ir::is_llvm_ir(&text) {
            llvm_ir::read(&text, &self.dialects)
        } else {
            with_enough_stack(&text, &self.dialects, |parser| parser.file(&self.release))
        };
        match read {
            Ok(module) => module.verify(text),
            Err(error) => Err(error.with_text(text)),
        }
    }
}
