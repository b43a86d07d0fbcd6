//! The parts of the `nvvm` dialect's syntax that rows cannot say, and its older spellings.

use crate::builder::{Builder, Draft};
use crate::schema::SEGMENTS;
use crate::syntax::pieces::hook_arguments;
use crate::syntax::{Parsed, Parser};
use crate::uniqued::{Attr, TypeKind};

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

/// `@pointer(group)`: the type of a pointer, which after MLIR 22 may be cut down to `<3>`.
pub(super) fn pointer_type(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [group] = hook_arguments(names);
    let ty = if parser.sees("<") {
        let space = parser.between("<", ">", Parser::integer)?;
        parser.make().ty(TypeKind::Pointer { space })
    } else {
        parser.ty()?
    };
    op.group(group).types.push(ty);
    Ok(())
}

/// After MLIR 22, the third group of an arrival is a multicast mask. Without one, the sizes of the
/// groups say nothing that the operands do not.
pub(in crate::dialects) fn drop_multicast_group(_: &mut Builder<'_>, op: &mut Draft) {
    const MASK: usize = 2;
    let sizes = op.attr(SEGMENTS).and_then(Attr::as_dense_array);
    if sizes.is_some_and(|sizes| sizes.get(MASK) == Some(&0)) {
        op.take(SEGMENTS);
    }
}

/// After MLIR 22, `#nvvm.redux_kind` is `#nvvm.reduction_kind`.
pub(in crate::dialects) fn reduction_kind(builder: &mut Builder<'_>, op: &mut Draft) {
    let Some(kind) = op.attr("kind").and_then(Attr::keyword) else {
        return;
    };
    let bare = builder.make.keyword(kind);
    op.take("kind");
    op.set(&mut builder.make, "kind", |_| bare);
}

/// Before MLIR 22, each mbarrier op had a twin for pointers to shared memory.
pub(in crate::dialects) fn current_name(spelling: &str) -> &str {
    match spelling {
        "nvvm.cvt.float.to.tf32" => "nvvm.convert.float.to.tf32",
        _ if spelling.contains("mbarrier.") => spelling.strip_suffix(".shared").unwrap_or(spelling),
        _ => spelling,
    }
}
