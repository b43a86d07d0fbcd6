//! Having the user's compiler read what we cannot: MLIR bytecode, and custom syntax that we do not
//! know. It prints the generic form, which needs no knowledge of a dialect.

use std::collections::HashSet;
use std::ffi::OsStr;

use std::path::Path;

use mliri_conformance::{Compiler, Failure, FailureKind};
use mliri_ir::{Attr, AttrKind, MAX_SOURCE_BYTES, Module, Op};

use super::bitcode::{disassemble, is_bitcode};
use super::{display_name, read};
use crate::diagnostic::Diagnostic;
use crate::report::{Outcome, Report};
use crate::syntax_flags::SyntaxFlags;

pub(super) const BYTECODE_MAGIC: &[u8] = b"ML\xEFR";

const FLAGS: [&str; 3] = [
    "--mlir-print-op-generic",
    "--mlir-print-debuginfo",
    "--allow-unregistered-dialect",
];

pub(super) fn generic_form_of_text(compiler: &Compiler, text: &str) -> Result<String, Failure> {
    compiler.run(text, &FLAGS)
}

/// The text of a program, which may be stored as bytecode or bitcode.
pub(crate) fn read_text(path: &Path, syntax: &SyntaxFlags) -> Result<String, Report> {
    let name = display_name(path);
    let bytes = read(path, MAX_SOURCE_BYTES)?;
    if bytes.starts_with(BYTECODE_MAGIC) {
        text_of_bytecode(&name, &bytes, syntax)
    } else if is_bitcode(&bytes) {
        disassemble(&name, &bytes)
    } else {
        Ok(mliri_ir::decode(&bytes))
    }
}

/// The generic form of the bytecode in the file `name`.
pub(super) fn text_of_bytecode(
    name: &str,
    bytecode: &[u8],
    syntax: &SyntaxFlags,
) -> Result<String, Report> {
    let text = syntax
        .compiler()
        .and_then(|compiler| text_of_binary(&compiler, &FLAGS, bytecode));
    text.map_err(|failure| {
        let task = format!("{name} is MLIR bytecode, which a compiler (--opt) must turn into text");
        refuse_binary(&task, &failure)
    })
}

/// What `tool` prints for a file of these bytes.
pub(super) fn text_of_binary(
    tool: &Compiler,
    flags: &[&str],
    bytes: &[u8],
) -> Result<String, Failure> {
    // The bytes may have come from a pipe, or have been compressed.
    let save = || {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes).map(|()| file)
    };
    let file = save().map_err(|error| Failure::unavailable(format!("cannot save it: {error}")))?;
    let mut words: Vec<_> = flags.iter().map(OsStr::new).collect();
    words.push(file.path().as_os_str());
    tool.run("", &words)
}

/// A tool that refuses a binary file may only be too old for it, so the file is not `invalid`.
pub(super) fn refuse_binary(task: &str, failure: &Failure) -> Report {
    let outcome = match failure.kind {
        FailureKind::Hang => Outcome::Limit,
        _ => Outcome::Unsupported,
    };
    let said = (!failure.diagnostics.is_empty())
        .then(|| Diagnostic::new(format!("it said:\n{}", failure.diagnostics)));
    Report::failure(
        outcome,
        Diagnostic::new(format!("{task}, but {failure}")).notes(said),
    )
}

/// Whether a run that starts at `entry` may reach a part of the module that could not be read.
/// With no entry, all of it is needed.
pub(super) fn needs_unreadable_part(module: &Module, entry: Option<&str>) -> bool {
    let is_defined = |name: &&str| module.ops().any(|op| op.symbol_name() == Some(name));
    let mut unreadable = module.unreadable_ops().peekable();
    if unreadable.peek().is_none() {
        return false;
    }
    let Some(entry) = entry.filter(is_defined) else {
        return true;
    };
    let mut used = HashSet::from([entry]);
    for (_, attr) in module.ops().flat_map(Op::attributes) {
        collect_symbols(attr, &mut used);
    }
    unreadable.any(|op| {
        let symbol = op.symbol_name().or_else(|| op.parent()?.symbol_name());
        symbol.is_none_or(|symbol| used.contains(symbol))
    })
}

fn collect_symbols<'m>(attr: &'m Attr, symbols: &mut HashSet<&'m str>) {
    // Only lists of constructors and the like hold symbols, and they are not nested.
    for item in attr.as_array().unwrap_or(std::slice::from_ref(attr)) {
        if let AttrKind::Symbol(path) = item.kind() {
            symbols.extend(path.iter().map(|name| &**name));
        }
    }
}
