//! Checks that ops of several dialects share.

use crate::module::{Op, Region, Value};
use crate::schema::{Verdict, ensure};
use crate::uniqued::{Attr, Dim, Type, TypeKind};

pub(super) fn types_of<'m>(values: impl Iterator<Item = Value<'m>>) -> Vec<&'m Type> {
    values.map(Value::ty).collect()
}

/// 0 if it is absent.
pub(super) fn integer(op: Op<'_>, name: &str) -> i64 {
    op.attr(name).and_then(Attr::as_i64).unwrap_or(0)
}

pub(super) fn integers<'m>(op: Op<'m>, name: &str) -> &'m [i64] {
    op.attr(name)
        .and_then(Attr::as_dense_array)
        .unwrap_or_default()
}

/// `what` names the values whose types are `given`.
pub(super) fn same_types(what: &str, given: &[&Type], wanted: &[&Type]) -> Verdict {
    let list = |types: &[&Type]| {
        types
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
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
    region.entry().map_or(Ok(()), |entry| {
        same_types(
            "the arguments of its region",
            &types_of(entry.arguments()),
            wanted,
        )
    })
}

/// Each block that leaves the region hands back values of these types.
pub(super) fn region_yields(region: Region<'_>, terminator: &str, wanted: &[&Type]) -> Verdict {
    let mut exits = region
        .blocks()
        .filter_map(|block| block.terminator())
        .filter(|last| last.name() == terminator);
    exits.try_for_each(|exit| {
        same_types(
            &format!("the operands of '{terminator}'"),
            &types_of(exit.operands()),
            wanted,
        )
    })
}

/// The regions take nothing and yield the op's results. One with no blocks yields nothing.
pub(super) fn regions_give_results(op: Op<'_>, terminator: &str) -> Verdict {
    let results = types_of(op.results());
    op.regions().try_for_each(|region| {
        ensure!(
            results.is_empty() || region.entry().is_some(),
            "has results, so none of its regions may be empty"
        );
        region_takes(region, &[])?;
        region_yields(region, terminator, &results)
    })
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
    a.len() == b.len()
        && a.iter()
            .zip(b)
            .all(|(a, b)| a.is_none() || b.is_none() || a == b)
}

/// Whether both are scalars, or containers of one kind that can have one shape.
pub(super) fn shapes_agree(a: &Type, b: &Type) -> bool {
    match (a.kind(), b.kind()) {
        (
            TypeKind::Vector {
                shape, scalable, ..
            },
            TypeKind::Vector {
                shape: other,
                scalable: flags,
                ..
            },
        ) => shape == other && scalable == flags,
        (TypeKind::Tensor { shape: a, .. }, TypeKind::Tensor { shape: b, .. })
        | (TypeKind::MemRef { shape: a, .. }, TypeKind::MemRef { shape: b, .. }) => a
            .as_ref()
            .zip(b.as_ref())
            .is_none_or(|(a, b)| extents_agree(a, b)),
        _ => a.element().is_none() && b.element().is_none(),
    }
}

/// For an elementwise op whose operands and results may have different element types.
pub(super) fn one_shape(op: Op<'_>) -> Verdict {
    let first = op.operand(0).ty();
    match op
        .operands()
        .chain(op.results())
        .map(Value::ty)
        .find(|ty| !shapes_agree(first, ty))
    {
        Some(other) => Err(format!(
            "needs one shape for its operands and results, but has {first} and {other}"
        )),
        None => Ok(()),
    }
}
