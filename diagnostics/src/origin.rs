//! Where an op came from: the places that its `loc(…)` names, and their lines.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use mliri_ir::{Attr, AttrKind, Location, Op, Position};

use crate::printable::printable;

/// How many nodes of a `loc(…)` are searched for file names.
const LOCATION_SEARCH_LIMIT: usize = 1000;
/// Only so much of a source file is read.
const MAX_SOURCE_BYTES: u64 = 1 << 24;
/// A location may name any file, and only those with these endings are quoted.
const SOURCE_EXTENSIONS: [&str; 11] = [
    "py", "cu", "cuh", "hip", "c", "cc", "cpp", "cxx", "h", "hpp", "rs",
];

/// A place in the source that an op was made from.
pub struct SourcePlace {
    pub file: String,
    pub position: Position,
}

impl SourcePlace {
    /// The op's own place, and then each call that it was inlined from, innermost first.
    pub fn chain_of(op: Op<'_>) -> Vec<Self> {
        let mut chain = Vec::new();
        let mut pending: Vec<&Attr> = op.location().into_iter().collect();
        for _ in 0..LOCATION_SEARCH_LIMIT {
            let Some(attr) = pending.pop() else { break };
            match attr.kind() {
                &AttrKind::Location(Location::File {
                    ref file,
                    line,
                    column,
                }) => chain.push(Self {
                    file: file.to_string(),
                    position: Position { line, column },
                }),
                AttrKind::Location(Location::Named { inner, .. }) => pending.extend(inner),
                AttrKind::Location(Location::CallSite { callee, caller }) => {
                    pending.extend([caller, callee])
                }
                // The parts are alternatives, so the first that says anything stands for all.
                AttrKind::Location(Location::Fused(parts)) => {
                    pending.extend(parts.iter().find(|part| is_known(part)))
                }
                _ => {}
            }
        }
        chain
    }

    /// The text of its line, if the file is source code and is there.
    pub fn line(&self) -> Option<String> {
        let path = Path::new(&self.file);
        let extension = path.extension()?.to_str()?;
        if !SOURCE_EXTENSIONS.contains(&extension) || !path.is_file() {
            return None;
        }
        let reader = BufReader::new(File::open(path).ok()?.take(MAX_SOURCE_BYTES));
        let index = self.position.line.checked_sub(1)?;
        let bytes = reader.split(b'\n').nth(index as usize)?.ok()?;
        Some(String::from_utf8_lossy(&bytes).trim_end().to_owned())
    }
}

fn is_known(location: &Attr) -> bool {
    !matches!(
        location.kind(),
        AttrKind::Location(Location::Unknown | Location::Named { inner: None, .. })
    )
}

impl fmt::Display for SourcePlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { line, column } = self.position;
        write!(f, "{}:{line}:{column}", printable(&self.file))
    }
}

/// `file:line:column` of the source that `op` was made from. Of a call site, that is the callee.
pub fn origin(op: Op<'_>) -> Option<String> {
    SourcePlace::chain_of(op)
        .first()
        .map(SourcePlace::to_string)
}

#[cfg(test)]
mod tests {
    use crate::SourceFile;

    /// The report of an op that comes from the first line of a file, by way of a call.
    fn report(file: &str) -> String {
        let text =
            format!("func.func private @f() loc(callsite(\"{file}\":1:3 at \"main.py\":7:2))");
        let module = mliri_ir::parse(text).unwrap();
        let function = module.ops().find(|op| op.name() == "func.func").unwrap();
        let source = SourceFile {
            name: "a.mlir",
            module: &module,
        };
        source
            .remark("a fault", Some(function.id()))
            .plain_error("")
    }

    #[test]
    fn a_line_of_source_code_is_quoted_first() {
        let report = report("src/origin.rs");
        let quotation = report.find("Where an op came from").unwrap();
        assert!(quotation < report.find("a.mlir").unwrap(), "{report}");
        assert!(report.contains("called from main.py:7:2"), "{report}");
    }

    #[test]
    fn any_other_file_is_only_named() {
        let report = report("Cargo.toml");
        assert!(report.contains("from Cargo.toml:1:3"), "{report}");
        assert!(!report.contains("[package]"), "{report}");
    }
}
