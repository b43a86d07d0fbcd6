//! Having the user's compiler read what we cannot: MLIR bytecode, and custom syntax that we do not
//! know. It prints the generic form, which needs no knowledge of a dialect.

use std::collections::HashSet;

use mliri_conformance::{Compiler, Failure};
use mliri_ir::{Attr, AttrKind, Module, Op};

pub(super) const BYTECODE_MAGIC: &[u8] = b"ML\xEFR";

const FLAGS: [&str; 3] = [
    "--mlir-print-op-generic",
    "--mlir-print-debuginfo",
    "--allow-unregistered-dialect",
];

pub(super) fn generic_form_of_text(compiler: &Compiler, text: &str) -> Result<String, Failure> {
    compiler.run(text, &FLAGS)
}

pub(super) fn generic_form_of_bytecode(
    compiler: &Compiler,
    bytecode: &[u8],
) -> Result<String, Failure> {
    // The bytes may have come from a pipe, or have been compressed.
    let save = || {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytecode).map(|()| file)
    };
    let file = save().map_err(|error| Failure::unavailable(format!("cannot save it: {error}")))?;
    let mut words = FLAGS.map(std::ffi::OsStr::new).to_vec();
    words.push(file.path().as_os_str());
    compiler.run("", &words)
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
