//! Checks that ops of several dialects share.

use std::ops::Range;

use crate::module::{Block, Op, Region, Value};
use crate::schema::{Verdict, ensure};
use crate::uniqued::{Attr, Dim, Type, TypeKind};

pub(super) fn types_of<'m>(values: impl Iterator<Item = Value<'m>>) -> Vec<&'m Type> {
    values.map(Value::ty).collect()
}

/// An integer attribute, or 0 if it is absent.
pub(super) fn integer(op: Op<'_>, name: &str) -> i64 {
    op.attr(name).and_then(Attr::as_i64).unwrap_or(0)
}

/// The items of an array attribute, or none if it is absent.
pub(super) fn items<'m>(op: Op<'m>, name: &str) -> &'m [Attr] {
    op.attr(name).and_then(Attr::as_array).unwrap_or_default()
}

/// The positions of the operands that the op's row gives this name.
pub(super) fn group(op: Op<'_>, name: &str) -> Range<usize> {
    op.operands_named(name)
        .expect("checks name only the groups of their row")
}

/// The type of the first operand of a group, if it has one.
pub(super) fn type_in_group<'m>(op: Op<'m>, name: &str) -> Option<&'m Type> {
    let position = group(op, name).next()?;
    Some(op.operand(position).ty())
}

/// The types of the first operand and of the first result.
pub(super) fn source_and_result(op: Op<'_>) -> (&Type, &Type) {
    (op.operand(0).ty(), op.result(0).ty())
}

pub(super) fn integers<'m>(op: Op<'m>, name: &str) -> &'m [i64] {
    op.attr(name)
        .and_then(Attr::as_dense_array)
        .unwrap_or_default()
}

/// `what` names the values whose types are `given`.
pub(super) fn same_types(what: &str, given: &[&Type], wanted: &[&Type]) -> Verdict {
    let list = |types: &[&Type]| {
        let spellings: Vec<_> = types.iter().map(ToString::to_string).collect();
        spellings.join(", ")
    };
    ensure!(
        given == wanted,
        "needs {what} to have the types ({}), not ({})",
        list(wanted),
        list(given)
    );
    Ok(())
}

/// The entry block, if there is one, takes arguments of these types.
pub(super) fn region_takes(region: Region<'_>, wanted: &[&Type]) -> Verdict {
    let Some(entry) = region.entry() else {
        return Ok(());
    };
    same_types(
        "the arguments of its region",
        &types_of(entry.arguments()),
        wanted,
    )
}

/// Each block that leaves the region hands back values of these types.
pub(super) fn region_yields(region: Region<'_>, terminator: &str, wanted: &[&Type]) -> Verdict {
    for last in region.blocks().filter_map(Block::terminator) {
        if last.name() == terminator {
            let what = format!("the operands of '{terminator}'");
            same_types(&what, &types_of(last.operands()), wanted)?;
        }
    }
    Ok(())
}

/// The regions take nothing and yield the op's results. One with no blocks yields nothing.
pub(super) fn regions_give_results(op: Op<'_>, terminator: &str) -> Verdict {
    let results = types_of(op.results());
    for region in op.regions() {
        ensure!(
            results.is_empty() || region.entry().is_some(),
            "has results, so none of its regions may be empty"
        );
        region_takes(region, &[])?;
        region_yields(region, terminator, &results)?;
    }
    Ok(())
}

/// The body takes `counters` and then the `carried` values, which are also the op's results.
pub(super) fn loop_carries(op: Op<'_>, counters: &[&Type], carried: &[&Type]) -> Verdict {
    same_types("its results", &types_of(op.results()), carried)?;
    region_takes(op.region(0), &[counters, carried].concat())
}

/// The op that `symbol` names, which must be one of `kinds`.
pub(super) fn referent<'m>(
    op: Op<'m>,
    symbol: Option<&Attr>,
    kinds: &[&str],
) -> Result<Op<'m>, String> {
    let symbol = symbol.ok_or("needs a symbol reference")?;
    let found = symbol.as_symbol().and_then(|path| op.resolve(path));
    let found = found.ok_or_else(|| format!("refers to the undefined symbol {symbol}"))?;
    let name = found.name();
    ensure!(
        kinds.contains(&name),
        "refers to the symbol {symbol}, which is a '{name}', not a '{}'",
        kinds.join("' or '")
    );
    Ok(found)
}

/// Whether two lists of extents can be the same at run time.
pub(super) fn extents_agree(a: &[Dim], b: &[Dim]) -> bool {
    let may_equal = |(a, b): (&Dim, &Dim)| a.is_none() || b.is_none() || a == b;
    a.len() == b.len() && a.iter().zip(b).all(may_equal)
}

/// Whether both are scalars, or containers of one kind that can have one shape.
pub(super) fn shapes_agree(a: &Type, b: &Type) -> bool {
    match (a.kind(), b.kind()) {
        (
            TypeKind::Vector {
                scalable: a_flags,
                shape: a,
                ..
            },
            TypeKind::Vector {
                scalable: b_flags,
                shape: b,
                ..
            },
        ) => a == b && a_flags == b_flags,
        (TypeKind::Tensor { shape: a, .. }, TypeKind::Tensor { shape: b, .. })
        | (TypeKind::MemRef { shape: a, .. }, TypeKind::MemRef { shape: b, .. }) => match (a, b) {
            (Some(a), Some(b)) => extents_agree(a, b),
            // An unranked type can have any shape.
            _ => true,
        },
        _ => a.element().is_none() && b.element().is_none(),
    }
}

/// For an elementwise op whose operands and results may have different element types.
pub(super) fn one_shape(op: Op<'_>) -> Verdict {
    let first = op.operand(0).ty();
    for other in op.operands().chain(op.results()).map(Value::ty) {
        ensure!(
            shapes_agree(first, other),
            "needs one shape for its operands and results, but has {first} and {other}"
        );
    }
    Ok(())
}
