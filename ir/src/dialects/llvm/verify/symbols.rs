//! Functions, and the references between top-level entities.

use super::{function_type, referent};
use crate::dialects::llvm::types::is_compatible;
use crate::module::{Op, Value};
use crate::schema::{Verdict, ensure};
use crate::uniqued::{Attr, TypeKind};

const FUNCTIONS: &[&str] = &["llvm.func", "llvm.mlir.alias"];

pub fn function(op: Op<'_>) -> Verdict {
    let ty = function_type(op, "function_type").ok_or("needs a function type")?;
    let linkage = op
        .attr("linkage")
        .and_then(Attr::keyword)
        .unwrap_or("external");
    for (name, count) in [
        ("arg_attrs", ty.parameters.len()),
        ("res_attrs", ty.result.iter().len()),
    ] {
        let given = op
            .attr(name)
            .and_then(Attr::as_array)
            .map_or(count, <[_]>::len);
        ensure!(
            given == count,
            "has {given} dictionaries in '{name}', but needs {count}"
        );
    }
    let Some(entry) = op.region(0).entry() else {
        ensure!(
            matches!(linkage, "external" | "extern_weak"),
            "cannot have {linkage} linkage without a body"
        );
        return Ok(());
    };
    ensure!(
        entry.arguments().map(Value::ty).eq(ty.parameters),
        "needs the arguments of its entry block to match its type"
    );
    for ty in ty.parameters {
        ensure!(
            is_compatible(ty),
            "has a parameter of type {ty}, which is not an LLVM type"
        );
    }
    Ok(())
}

pub fn comdat(op: Op<'_>) -> Verdict {
    if let Some(symbol) = op.attr("comdat") {
        referent(op, Some(symbol), &["llvm.comdat_selector"])?;
    }
    Ok(())
}

pub fn alias(op: Op<'_>) -> Verdict {
    let last = op
        .region(0)
        .entry()
        .and_then(|block| block.terminator())
        .filter(|last| last.name() == "llvm.return");
    let returned = last.and_then(|last| last.operands().next());
    ensure!(
        returned.is_some_and(|value| value.ty().is_pointer()),
        "needs its initializer to return a pointer"
    );
    Ok(())
}

pub fn ifunc(op: Op<'_>) -> Verdict {
    referent(op, op.attr("resolver"), FUNCTIONS).map(drop)
}

pub fn dso_local_equivalent(op: Op<'_>) -> Verdict {
    referent(op, op.attr("function_name"), FUNCTIONS).map(drop)
}

pub fn addressof(op: Op<'_>) -> Verdict {
    let kinds = [
        "llvm.mlir.global",
        "llvm.func",
        "llvm.mlir.alias",
        "llvm.mlir.ifunc",
    ];
    let target = referent(op, op.attr("global_name"), &kinds)?;
    let ty = op.result(0).ty();
    let space = target
        .attr("addr_space")
        .and_then(Attr::as_u64)
        .unwrap_or(0) as u32;
    let matches = target.name() != "llvm.mlir.global" || *ty.kind() == TypeKind::Pointer { space };
    ensure!(
        matches,
        "has the type {ty}, but its global is in address space {space}"
    );
    Ok(())
}

pub fn structors(op: Op<'_>) -> Verdict {
    let list = |name| op.attr(name).and_then(Attr::as_array);
    let functions = list("ctors").or(list("dtors")).unwrap_or_default();
    for name in ["priorities", "data"] {
        ensure!(
            list(name).is_some_and(|items| items.len() == functions.len()),
            "needs as many {name} as functions"
        );
    }
    functions
        .iter()
        .try_for_each(|symbol| referent(op, Some(symbol), &["llvm.func"]).map(drop))
}

pub fn blocktag(op: Op<'_>) -> Verdict {
    ensure!(op.attr("tag").is_some_and(has_id), "needs an id");
    Ok(())
}

fn has_id(tag: &Attr) -> bool {
    tag.get("id").and_then(Attr::as_u64).is_some()
}

/// Whether the function has that tag is left to whoever looks for it, since that takes a walk over
/// the function.
pub fn blockaddress(op: Op<'_>) -> Verdict {
    let field = |name| op.attr("block_addr")?.get(name);
    ensure!(field("tag").is_some_and(has_id), "needs a tag with an id");
    referent(op, field("function"), &["llvm.func"]).map(drop)
}
