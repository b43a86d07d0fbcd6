//! LLVM bitcode, which `llvm-dis` turns into text.

use mliri_conformance::Compiler;

use super::converting::{refuse_binary, text_of_binary};
use crate::report::Report;

/// That of plain bitcode, and that of the wrapper in which Apple's tools put it.
const MAGICS: [&[u8]; 2] = [b"BC\xC0\xDE", b"\xDE\xC0\x17\x0B"];

pub(crate) fn is_bitcode(bytes: &[u8]) -> bool {
    MAGICS.iter().any(|magic| bytes.starts_with(magic))
}

/// The LLVM IR of the file `name`.
pub(crate) fn disassemble(name: &str, bitcode: &[u8]) -> Result<String, Report> {
    let text =
        Compiler::of_llvm("llvm-dis").and_then(|tool| text_of_binary(&tool, &["-o=-"], bitcode));
    text.map_err(|failure| {
        let task = format!("{name} is LLVM bitcode, which `llvm-dis` must turn into text");
        refuse_binary(&task, &failure)
    })
}
