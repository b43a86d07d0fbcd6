//! The rules of memref ops that their rows cannot say. The offset and strides of a result are
//! checked when it is made.

use crate::dialects::atomic_kinds::{kind_name, suits};
use crate::dialects::checks::{group, source_and_result};
use crate::dialects::shaped::{self, ranked};
use crate::module::{Op, Value};
use crate::schema::{Verdict, ensure};
use crate::uniqued::{AffineExpr, Attr, AttrKind, Dense, Type, TypeKind};

fn layout(ty: &Type) -> Option<&Attr> {
    if let TypeKind::MemRef { layout, .. } = ty.kind() {
        layout.as_ref()
    } else {
        None
    }
}

fn space(ty: &Type) -> Option<&Attr> {
    if let TypeKind::MemRef { space, .. } = ty.kind() {
        space.as_ref()
    } else {
        None
    }
}

pub(super) fn keeps_space(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    ensure!(
        space(source) == space(result),
        "needs {source} and {result} to be in the same memory space"
    );
    Ok(())
}

pub(super) fn has_no_layouts(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    ensure!(
        layout(source).or(layout(result)).is_none(),
        "needs {source} and {result} to have the identity layout"
    );
    Ok(())
}

pub(in crate::dialects) fn alignment(op: Op<'_>) -> Verdict {
    let align = op.attr("alignment").and_then(Attr::as_i64).unwrap_or(0);
    // MLIR 19 lets 0 stand for none.
    ensure!(
        align >= 0 && align.count_ones() <= 1,
        "needs its alignment to be a power of two, not {align}"
    );
    Ok(())
}

pub(super) fn alloc(op: Op<'_>) -> Verdict {
    let ty = op.result(0).ty();
    let given = group(op, "symbols").len();
    let symbols = match layout(ty).map(Attr::kind) {
        Some(AttrKind::AffineMap(map)) => map.symbols as usize,
        Some(AttrKind::Strided { strides, offset }) => {
            let entries = strides.iter().chain([offset]);
            entries.filter(|entry| entry.is_none()).count()
        }
        Some(_) => given,
        None => 0,
    };
    ensure!(
        symbols == given,
        "needs {symbols} operands for the symbols of {ty}, but has {given}"
    );
    shaped::size_count(ty, group(op, "sizes").len())
}

pub(super) fn yields_results(op: Op<'_>) -> Verdict {
    let results = op.parent().into_iter().flat_map(Op::results);
    ensure!(
        op.operands().map(Value::ty).eq(results.map(Value::ty)),
        "needs the result types of the op around it"
    );
    Ok(())
}

pub(super) fn atomic_kind(op: Op<'_>) -> Verdict {
    let kind = op.attr("kind").map_or("", kind_name);
    let ty = op.result(0).ty();
    ensure!(suits(kind, ty), "cannot apply '{kind}' to {ty}");
    Ok(())
}

pub(super) fn atomic_body(op: Op<'_>) -> Verdict {
    let ty = op.result(0).ty();
    for body in op.region(0).blocks() {
        ensure!(
            body.arguments().map(Value::ty).eq([ty]),
            "needs its body to take one {ty}"
        );
        let last = body.terminator().map(Op::name);
        ensure!(
            last == Some("memref.atomic_yield"),
            "needs its body to end in 'memref.atomic_yield'"
        );
    }
    Ok(())
}

pub(super) fn dma_start(op: Op<'_>) -> Verdict {
    let mut types = op.operands().map(Value::ty).peekable();
    let mut memrefs = Vec::new();
    // After its indices, the target has the count, and the tag may have a stride and the elements
    // for each.
    for (role, others) in [("source", [0, 0]), ("target", [1, 1]), ("tag", [0, 2])] {
        let is_ranked = |ty: &&Type| matches!(ty.kind(), TypeKind::MemRef { shape: Some(_), .. });
        let memref = types
            .next_if(is_ranked)
            .ok_or_else(|| format!("needs a ranked memref as its {role}"))?;
        let indices =
            std::iter::from_fn(|| types.next_if(|ty| *ty.kind() == TypeKind::Index)).count();
        let fits = others
            .iter()
            .any(|others| ranked(memref).len() + others == indices);
        ensure!(
            fits,
            "has the wrong number of index operands after its {role}"
        );
        memrefs.push(memref);
    }
    ensure!(types.next().is_none(), "has too many operands");
    shaped::same_element(memrefs[0], memrefs[1])
}

pub(super) fn metadata(op: Op<'_>) -> Verdict {
    let (source, base) = source_and_result(op);
    let fits = ranked(base).is_empty() && op.results().len() == 2 + 2 * ranked(source).len();
    ensure!(
        fits,
        "needs as results a memref of rank 0, an offset, and the sizes and strides of {source}"
    );
    Ok(())
}

pub(super) fn get_global(op: Op<'_>) -> Verdict {
    let global = op
        .resolve_attr("name")
        .filter(|global| global.name() == "memref.global");
    let Some(declared) = global.and_then(|global| global.attr("type")?.as_type()) else {
        return Err("needs the name of a 'memref.global'".into());
    };
    let ty = op.result(0).ty();
    ensure!(
        ty == declared,
        "needs the global's type {declared}, not {ty}"
    );
    Ok(())
}

pub(super) fn global(op: Op<'_>) -> Verdict {
    let ty = op
        .attr("type")
        .and_then(Attr::as_type)
        .ok_or("needs a type")?;
    ensure!(
        ty.static_shape().is_some(),
        "needs a static shape, not {ty}"
    );
    let elements = match op.attr("initial_value").map(Attr::kind) {
        None | Some(AttrKind::Unit) => return Ok(()),
        Some(AttrKind::Dense(Dense { ty, .. }) | AttrKind::Resource { ty, .. }) => ty,
        Some(_) => return Err("needs its initial value to be elements, or 'uninitialized'".into()),
    };
    ensure!(
        elements.static_shape() == ty.static_shape(),
        "cannot initialise {ty} from {elements}"
    );
    shaped::same_element(elements, ty)
}

pub(super) fn memory_space_cast(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    let agree = source.ranked_shape() == result.ranked_shape() && layout(source) == layout(result);
    ensure!(
        agree,
        "needs {source} and {result} to differ only in memory space"
    );
    shaped::same_element(source, result)
}

pub(super) fn realloc(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    ensure!(
        ranked(source).len() == 1 && ranked(result).len() == 1,
        "needs {source} and {result} to have rank 1"
    );
    Ok(())
}

pub(super) fn reinterpret_cast(op: Op<'_>) -> Verdict {
    let rank = shaped::rank(op.result(0).ty());
    shaped::mixed_list(op, "static_offsets", "offsets", 1)?;
    shaped::mixed_list(op, "static_sizes", "sizes", rank)?;
    shaped::mixed_list(op, "static_strides", "strides", rank)?;
    shaped::gives_sizes(op, "static_sizes")
}

pub(super) fn transpose(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    let map = op.attr("permutation").and_then(Attr::as_affine_map);
    let results = &map.ok_or("needs a permutation")?.results;
    let axes: Vec<_> = results.iter().filter_map(AffineExpr::as_dim).collect();
    let mut sorted = axes.clone();
    sorted.sort_unstable();
    ensure!(
        axes.len() == results.len() && sorted.into_iter().eq(0..shaped::rank(source)),
        "needs a permutation of the dimensions of {source}"
    );
    let permuted = axes.iter().map(|&axis| &ranked(source)[axis]);
    ensure!(
        permuted.eq(ranked(result)),
        "does not permute {source} into {result}"
    );
    Ok(())
}

pub(super) fn view(op: Op<'_>) -> Verdict {
    ensure!(
        ranked(op.operand(0).ty()).len() == 1,
        "needs a source of rank 1, not {}",
        op.operand(0).ty()
    );
    Ok(())
}
