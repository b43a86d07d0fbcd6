//! `mliri verify`.

use std::path::PathBuf;

use clap::Args;

use crate::files::Input;
use crate::report::{Conclusion, Outcome, Report};
use crate::syntax_flags::{ReaderFlag, SyntaxFlags};

/// Parse and verify a file, and run nothing
#[derive(Args)]
#[command(after_help = "Example:\n  mlir-opt --convert-to-llvm program.mlir | mliri verify -")]
pub(crate) struct Verify {
    /// MLIR text; `-` is standard input
    file: PathBuf,

    #[command(flatten)]
    reader: ReaderFlag,

    #[command(flatten)]
    syntax: SyntaxFlags,
}

impl Verify {
    pub(super) fn execute(self) -> Conclusion {
        let syntax = self.syntax.with_reader(self.reader.opt.as_deref());
        // The end of the process frees a module far faster than its destructor would.
        let input = std::mem::ManuallyDrop::new(Input::load(&self.file, syntax)?);
        input.require_all_read()?;
        Ok(Report::new(Outcome::Ok))
    }
}
