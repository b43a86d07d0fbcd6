//! Files that are not MLIR text, so that the error can say what to do with them.

use super::Parser;
use crate::error::Error;

/// The magic numbers of binary formats, as they read once decoded as UTF-8.
const BYTECODE_MAGIC: &str = "ML\u{FFFD}R";
const BITCODE_MAGICS: [&str; 2] = ["BC\u{FFFD}", "\u{FFFD}\u{FFFD}\x17\x0B"];

const LLVM_IR_OPENINGS: [&str; 7] = [
    ";",
    "define ",
    "declare ",
    "source_filename",
    "target ",
    "attributes #",
    "@",
];

impl Parser<'_> {
    /// A better error for a file that has failed to parse, if its start shows what else it is.
    pub(super) fn name_foreign_format(&self, first_token: usize) -> Option<Box<Error>> {
        if let Some(message) = describe_binary(self.text) {
            return Some(Box::new(Error::invalid(message)));
        }
        let first_line = self.text[first_token..].lines().next()?;
        let message = "expected MLIR, but this looks like LLVM IR: \
            convert it with `mlir-translate --import-llvm FILE.ll -o FILE.mlir`";
        is_llvm_ir(first_line).then(|| self.error_at(first_token, message))
    }
}

fn describe_binary(text: &str) -> Option<&'static str> {
    if text.starts_with(BYTECODE_MAGIC) {
        Some("this is MLIR bytecode, not text; convert it with `mlir-opt FILE -o FILE.mlir`")
    } else if BITCODE_MAGICS.iter().any(|magic| text.starts_with(magic)) {
        Some(
            "this is LLVM bitcode, not MLIR; \
             convert it with `mlir-translate --import-llvm FILE -o FILE.mlir`",
        )
    } else if text.bytes().take(2).any(|byte| byte == 0) {
        Some("the file is binary, UTF-32, or UTF-16 with no byte order mark; save it as UTF-8")
    } else {
        None
    }
}

fn is_llvm_ir(line: &str) -> bool {
    let defines_type = line.starts_with('%') && line.contains(" = type ");
    defines_type || LLVM_IR_OPENINGS.iter().any(|word| line.starts_with(word))
}
