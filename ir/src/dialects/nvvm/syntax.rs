//! The parts of the `nvvm` dialect's syntax that rows cannot say, and its older spellings.

use crate::builder::Draft;
use crate::syntax::{Parsed, Parser};

/// `(type, type, type)`: one for all registers of each of A, B and C. Float registers imply the
/// type of the entries.
pub(super) fn fragment_types(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    let mut types = Vec::new();
    parser.between("(", ")", |parser| parser.counted_types(3, &mut types))?;
    for (name, ty) in ["a", "b", "c"].into_iter().zip(&types) {
        let group = op.group(name);
        group.types = vec![ty.clone(); group.len()];
    }
    for (name, ty) in ["multiplicandAPtxType", "multiplicandBPtxType"]
        .into_iter()
        .zip(&types)
    {
        let implied = match ty.to_string().as_str() {
            "f16" | "vector<2xf16>" => "f16",
            "f32" => "tf32",
            "f64" => "f64",
            _ => continue,
        };
        if op.attr(name).is_none() {
            op.set(parser.make(), name, |make| make.keyword(implied));
        }
    }
    Ok(())
}

/// The type of a source in shared memory, which after MLIR 22 is cut down to `<3>`.
pub(super) fn source_type(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    if parser.sees("<") {
        return parser.between("<", ">", |parser| parser.expect("3"));
    }
    parser.ty().map(|ty| op.group("source").types.push(ty))
}

/// Before MLIR 22, each mbarrier op had a twin for pointers to shared memory.
pub(in crate::dialects) fn current_name(spelling: &str) -> &str {
    match spelling {
        "nvvm.cvt.float.to.tf32" => "nvvm.convert.float.to.tf32",
        _ if spelling.contains("mbarrier.") => spelling.strip_suffix(".shared").unwrap_or(spelling),
        _ => spelling,
    }
}
