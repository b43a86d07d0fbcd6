//! The rules of reductions and products, and of the op that masks them.

use super::access::mask_extents;
use super::shapes::flat_matrix;
use super::{Extent, expect_extents, extents, integer, integers, same_element, scalar_of};
use crate::dialects::checks::items;
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::uniqued::{AffineExpr, Attr};

/// The kind must suit the elements of the result.
pub(super) fn kind(op: Op<'_>) -> Verdict {
    let kind = op.attr("kind").and_then(Attr::keyword).unwrap_or_default();
    let element = scalar_of(op.result(0).ty());
    let suits =
        matches!(kind, "add" | "mul") || kind.ends_with('f') == element.float_format().is_some();
    ensure!(
        suits && element.bit_width().is_some(),
        "cannot combine elements of type {element} with '{kind}'"
    );
    Ok(())
}

pub(super) fn reduction(op: Op<'_>) -> Verdict {
    let source = op.operand(0).ty();
    ensure!(
        extents(source).len() <= 1,
        "cannot reduce {source}, which has several dimensions"
    );
    Ok(())
}

/// The second operand has the dimensions of the first, less these.
fn without_axes(op: Op<'_>, axes: &[i64]) -> Verdict {
    let source = op.operand(0).ty();
    let rest = op.operand(1).ty();
    let shape = extents(source);
    ensure!(
        axes.iter()
            .all(|axis| (0..shape.len() as i64).contains(axis)),
        "reduces a dimension that {source} lacks"
    );
    let kept = shape
        .into_iter()
        .zip(0..)
        .filter(|(_, axis)| !axes.contains(axis))
        .map(|(extent, _)| extent);
    same_element(source, rest)?;
    expect_extents("its initial value", rest, &kept.collect::<Vec<_>>())
}

pub(super) fn multi_reduction(op: Op<'_>) -> Verdict {
    without_axes(op, &integers(op, "reduction_dims"))
}

pub(super) fn scan(op: Op<'_>) -> Verdict {
    without_axes(op, &[integer(op, "reduction_dim")])
}

/// The extent of each iterator of a `vector.contract`, on which its operands must agree.
fn iteration_space(op: Op<'_>) -> Result<Vec<Extent>, String> {
    const ACCUMULATOR: usize = 2;
    let maps: Vec<_> = items(op, "indexing_maps")
        .iter()
        .filter_map(Attr::as_affine_map)
        .collect();
    let iterators = items(op, "iterator_types");
    ensure!(
        maps.len() == 3,
        "needs an indexing map for each of its three operands"
    );
    let mut space = vec![None; iterators.len()];
    for (index, map) in maps.iter().enumerate() {
        let ty = op.operand(index).ty();
        let shape = extents(ty);
        ensure!(
            map.dims as usize == iterators.len()
                && map.symbols == 0
                && map.results.len() == shape.len(),
            "needs map {index} to go from its iterators to the dimensions of {ty}"
        );
        for (place, (result, extent)) in map.results.iter().zip(shape).enumerate() {
            let is_repeated = map.results[..place].contains(result);
            let Some(axis) = result.as_dim().filter(|_| !is_repeated) else {
                return Err(format!("needs map {index} to be a projected permutation"));
            };
            ensure!(
                index != ACCUMULATOR || space[axis].is_some(),
                "has iterator {axis} only in its accumulator"
            );
            ensure!(
                *space[axis].get_or_insert(extent) == extent,
                "has operands that disagree on the size of iterator {axis}"
            );
        }
    }
    for (axis, iterator) in iterators.iter().enumerate() {
        let is_parallel = iterator.keyword() == Some("parallel");
        let is_kept = maps[ACCUMULATOR]
            .results
            .contains(&AffineExpr::Dim(axis as u32));
        // Passes leave reductions of size 1 in the accumulator.
        ensure!(
            is_parallel == is_kept || space[axis] == Some(Extent::ONE),
            "needs iterator {axis} to be in its accumulator exactly if it is parallel"
        );
    }
    let space: Option<Vec<_>> = space.into_iter().collect();
    space.ok_or_else(|| "has an iterator that no operand uses".into())
}

pub(super) fn contract(op: Op<'_>) -> Verdict {
    same_element(op.operand(0).ty(), op.operand(1).ty())?;
    iteration_space(op).map(drop)
}

pub(super) fn outerproduct(op: Op<'_>) -> Verdict {
    let lhs = op.operand(0).ty();
    let rhs = op.operand(1).ty();
    same_element(lhs, rhs)?;
    expect_extents(
        "its result",
        op.result(0).ty(),
        &[extents(lhs), extents(rhs)].concat(),
    )
}

pub(super) fn matrix_multiply(op: Op<'_>) -> Verdict {
    same_element(op.operand(0).ty(), op.operand(1).ty())?;
    flat_matrix(op, op.operand(0).ty(), "lhs_rows", "lhs_columns")?;
    flat_matrix(op, op.operand(1).ty(), "lhs_columns", "rhs_columns")?;
    flat_matrix(op, op.result(0).ty(), "lhs_rows", "rhs_columns")
}

/// The extents of the mask that `masked` takes.
fn expected_mask(masked: Op<'_>) -> Result<Vec<Extent>, String> {
    let of_transfer = |vector| {
        let map = masked.attr("permutation_map").and_then(Attr::as_affine_map);
        map.map(|map| mask_extents(map, vector)).unwrap_or_default()
    };
    Ok(match masked.name() {
        "vector.reduction" | "vector.multi_reduction" => extents(masked.operand(0).ty()),
        "vector.outerproduct" | "vector.gather" => extents(masked.result(0).ty()),
        "vector.contract" => {
            iteration_space(masked).map_err(|fault| format!("masks an op that {fault}"))?
        }
        "vector.transfer_read" => of_transfer(masked.result(0).ty()),
        "vector.transfer_write" => of_transfer(masked.operand(0).ty()),
        name => return Err(format!("cannot mask '{name}'")),
    })
}

pub(super) fn mask(op: Op<'_>) -> Verdict {
    let Some(block) = op.region(0).entry() else {
        return Ok(());
    };
    let ops: Vec<_> = block.ops().collect();
    let ([terminator] | [_, terminator], 0) = (&ops[..], block.arguments().len()) else {
        return Err("needs its region to hold at most one op, and to have no arguments".into());
    };
    let results = || op.results().map(|result| result.ty());
    ensure!(
        results().eq(terminator.operands().map(|value| value.ty())),
        "must have the types that its region yields"
    );
    let mask = op.operand(0).ty();
    let passthru = op.operands().nth(1).map(|value| value.ty());
    ensure!(
        passthru.is_none() || results().eq(passthru),
        "needs one result, of the type of its passthru"
    );
    let [masked, _] = ops[..] else {
        return passthru.map_or(Ok(()), |passthru| {
            expect_extents("its passthru", passthru, &extents(mask))
        });
    };
    ensure!(
        masked.result_ids() == terminator.operand_ids(),
        "must yield the results of the op that it masks"
    );
    let takes_passthru = matches!(masked.name(), "vector.transfer_read" | "vector.gather");
    ensure!(
        passthru.is_none() || takes_passthru,
        "cannot have a passthru for '{}'",
        masked.name()
    );
    // An op that we do not know may be maskable. It is unsupported when it is reached.
    if !masked.schema().is_known {
        return Ok(());
    }
    super::access::expect_mask(mask, &expected_mask(masked)?)
}
