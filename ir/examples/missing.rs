//! Lists the ops and properties that an installed release has and our rows lack.
//!
//! ```sh
//! cargo run -p mliri-ir --example missing -- FOLDER...
//! ```
//!
//! It reads what TableGen generated for the release: the C++ headers (`*.h.inc`) that come with
//! MLIR's development package and with Triton, and the Python bindings (`*_ops_gen.py`) that come
//! with JAX and IREE. Dialects of which we know no op are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{env, fs, io};

use mliri_ir::{built_in_dialects, known_ops_of};

/// The names of the properties of each op.
type Ops = BTreeMap<String, BTreeSet<String>>;

/// How one of TableGen's outputs spells what we look for.
struct Generated {
    file_suffixes: &'static [&'static str],
    /// The op's name is the first string after this.
    before_name: &'static str,
    properties: fn(&str) -> Vec<&str>,
}

const OUTPUTS: [Generated; 2] = [
    Generated {
        file_suffixes: &[".h.inc"],
        before_name: "StringLiteral getOperationName()",
        properties: |class| {
            let list = between(class, "attrNames[] = {", "}").next();
            between(list.unwrap_or_default(), "(\"", "\")").collect()
        },
    },
    Generated {
        file_suffixes: &["_ops_gen.py", "_gen_ops.py"],
        before_name: "OPERATION_NAME =",
        properties: |class| between(class, "attributes[\"", "\"").collect(),
    },
];

fn main() -> io::Result<()> {
    let mut ops = Ops::new();
    for folder in env::args_os().skip(1) {
        collect(Path::new(&folder), &mut ops)?;
    }
    if ops.is_empty() {
        return Err(io::Error::other("these folders hold no generated ops"));
    }
    let dialects = built_in_dialects();
    for (op, properties) in &ops {
        let dialect = op.split('.').next().unwrap_or_default();
        if known_ops_of(dialect).next().is_none() {
            continue;
        }
        if !dialects.has_op(op) {
            println!("{op}");
            continue;
        }
        for property in properties {
            if !dialects.has_property(op, property) {
                println!("{op}\t{property}");
            }
        }
    }
    Ok(())
}

fn collect(path: &Path, ops: &mut Ops) -> io::Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| collect(&entry?.path(), ops));
    }
    let file = path.to_string_lossy();
    let wrote_it = |output: &&Generated| output.file_suffixes.iter().any(|end| file.ends_with(end));
    let Some(output) = OUTPUTS.iter().find(wrote_it) else {
        return Ok(());
    };
    for class in fs::read_to_string(path)?.split("\nclass ") {
        let after = class.split_once(output.before_name).map(|(_, after)| after);
        if let Some(name) = after.and_then(|after| between(after, "\"", "\"").next()) {
            let properties = (output.properties)(class).into_iter().map(String::from);
            ops.entry(name.into()).or_default().extend(properties);
        }
    }
    Ok(())
}

/// Each piece of `text` that follows `open`, up to `close` or the next `open`.
fn between<'t>(text: &'t str, open: &'t str, close: &'t str) -> impl Iterator<Item = &'t str> {
    let pieces = text.split(open).skip(1);
    pieces.filter_map(move |piece| piece.split(close).next())
}
