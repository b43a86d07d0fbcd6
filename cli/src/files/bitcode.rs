//! LLVM bitcode, which `llvm-dis` turns into text.

use std::ffi::OsStr;

use mliri_conformance::{Compiler, Failure, FailureKind};

use crate::diagnostic::Diagnostic;
use crate::report::{Outcome, Report};

/// That of plain bitcode, and that of the wrapper in which Apple's tools put it.
const MAGICS: [&[u8]; 2] = [b"BC\xC0\xDE", b"\xDE\xC0\x17\x0B"];

pub(crate) fn is_bitcode(bytes: &[u8]) -> bool {
    MAGICS.iter().any(|magic| bytes.starts_with(magic))
}

/// The LLVM IR of the file `name`. A tool that refuses it may only be too old.
pub(crate) fn disassemble(name: &str, bitcode: &[u8]) -> Result<String, Report> {
    run_disassembler(bitcode).map_err(|failure| {
        let outcome = match failure.kind {
            FailureKind::Hang => Outcome::Limit,
            _ => Outcome::Unsupported,
        };
        let message =
            format!("{name} is LLVM bitcode, which `llvm-dis` must turn into text, but {failure}");
        let said = (!failure.diagnostics.is_empty())
            .then(|| Diagnostic::new(format!("it said:\n{}", failure.diagnostics)));
        Report::failure(outcome, Diagnostic::new(message).notes(said))
    })
}

fn run_disassembler(bitcode: &[u8]) -> Result<String, Failure> {
    let disassembler = Compiler::of_llvm("llvm-dis")?;
    // The bytes may have come from a pipe, or have been compressed.
    let save = || {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bitcode).map(|()| file)
    };
    let file = save().map_err(|error| Failure::unavailable(format!("cannot save it: {error}")))?;
    disassembler.run("", &[file.path().as_os_str(), OsStr::new("-o=-")])
}
