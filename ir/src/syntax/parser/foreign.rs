//! Files that are not MLIR text, so that the error can say what to do with them.

use super::Parser;
use crate::error::Error;

/// The magic numbers of binary formats, as they read once decoded as UTF-8.
const BYTECODE_MAGIC: &str = "ML\u{FFFD}R";
const BITCODE_MAGICS: [&str; 2] = ["BC\u{FFFD}", "\u{FFFD}\u{FFFD}\x17\x0B"];

const PTX: &str = "this is a PTX file, and mliri runs PTX only as inline assembly; \
    give it the MLIR or the LLVM IR that the file was compiled from";

impl Parser<'_> {
    /// A better error for a file that has failed to parse, if its start shows what else it is.
    pub(super) fn name_foreign_format(&self) -> Option<Box<Error>> {
        let mut lines = self.text.lines().map(str::trim_start);
        let first_code = lines.find(|line| !line.is_empty() && !line.starts_with("//"));
        if first_code.is_some_and(|line| line.starts_with(".version")) {
            return Some(Box::new(Error::unsupported(PTX)));
        }
        describe_binary(self.text).map(|message| Box::new(Error::invalid(message)))
    }
}

fn describe_binary(text: &str) -> Option<&'static str> {
    if text.starts_with(BYTECODE_MAGIC) {
        Some("this is MLIR bytecode, not text; convert it with `mlir-opt FILE -o FILE.mlir`")
    } else if BITCODE_MAGICS.iter().any(|magic| text.starts_with(magic)) {
        Some("this is LLVM bitcode, not text; convert it with `llvm-dis FILE -o FILE.ll`")
    } else if text.bytes().take(2).any(|byte| byte == 0) {
        Some("the file is binary, UTF-32, or UTF-16 with no byte order mark; save it as UTF-8")
    } else {
        None
    }
}
