//! The rules of the ops that move vectors to and from memrefs and tensors.

use super::{Extent, expect_extents, extents, is_vector, scalar_of};
use crate::dialects::checks::{group, items, source_and_result, type_in_group};
use crate::dialects::shaped::index_count;
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::uniqued::{AffineExpr, AffineMap, Attr, Type, TypeKind};

fn element_of(base: &Type) -> &Type {
    base.element().unwrap_or(base)
}

/// The mask of a transfer has the dimensions that are not broadcast, in the order of the base; or
/// else one lane.
pub(super) fn mask_extents(map: &AffineMap, vector: &Type) -> Vec<Extent> {
    let axes = map.results.iter().map(AffineExpr::as_dim);
    let mut by_axis: Vec<_> = axes
        .zip(extents(vector))
        .filter(|(axis, _)| axis.is_some())
        .collect();
    by_axis.sort_by_key(|&(axis, _)| axis);
    if by_axis.is_empty() {
        vec![Extent::ONE]
    } else {
        by_axis.into_iter().map(|(_, extent)| extent).collect()
    }
}

/// Only a read may broadcast.
#[derive(Clone, Copy, PartialEq)]
enum Transfer {
    Read,
    Write,
}

/// MLIR 19 gives a mask of one lane the rank 0.
pub(super) fn expect_mask(mask: &Type, wanted: &[Extent]) -> Verdict {
    if extents(mask).is_empty() && wanted == [Extent::ONE] {
        Ok(())
    } else {
        expect_extents("its mask", mask, wanted)
    }
}

fn alignment(op: Op<'_>) -> Verdict {
    let is_valid = |alignment: i64| alignment > 0 && alignment.count_ones() == 1;
    ensure!(
        op.attr("alignment")
            .and_then(Attr::as_i64)
            .is_none_or(is_valid),
        "needs an alignment that is a power of 2"
    );
    Ok(())
}

/// `vector` is the type that is read or written.
fn transfer(op: Op<'_>, transfer: Transfer, vector: &Type) -> Verdict {
    let indices = group(op, "indices").len();
    let base = op.operand(group(op, "base").start).ty();
    index_count(base, indices)?;
    let Some(map) = op.attr("permutation_map").and_then(Attr::as_affine_map) else {
        return Ok(());
    };
    let shape = extents(vector);
    let element = element_of(base);
    let rank = map.results.len();
    let is_counted = map.dims as usize == indices && rank + extents(element).len() == shape.len();
    ensure!(
        is_counted && map.symbols == 0,
        "needs a 'permutation_map' from the dimensions of {base} to those of {vector}"
    );
    for (place, result) in map.results.iter().enumerate() {
        if *result == AffineExpr::Constant(0) {
            let is_only_element = indices == 0 && shape[place] == Extent::ONE;
            ensure!(
                transfer == Transfer::Read || is_only_element,
                "cannot broadcast"
            );
        } else {
            ensure!(
                result.as_dim().is_some() && !map.results[..place].contains(result),
                "needs each result of its 'permutation_map' to be 0, \
             or a dimension that no other is"
            );
        }
    }
    ensure!(
        items(op, "in_bounds").len() == rank,
        "needs 'in_bounds' to have {rank} entries"
    );
    let Some(mask) = type_in_group(op, "mask") else {
        return Ok(());
    };
    ensure!(!is_vector(element), "cannot mask elements that are vectors");
    expect_mask(mask, &mask_extents(map, vector))
}

pub(super) fn transfer_read(op: Op<'_>) -> Verdict {
    transfer(op, Transfer::Read, op.result(0).ty())
}

pub(super) fn transfer_write(op: Op<'_>) -> Verdict {
    result_of_write(op, 1)?;
    transfer(op, Transfer::Write, op.operand(0).ty())
}

pub(super) fn result_of_write(op: Op<'_>, base: usize) -> Verdict {
    let is_tensor = matches!(op.operand(base).ty().kind(), TypeKind::Tensor { .. });
    ensure!(
        is_tensor == (op.results().len() == 1),
        "has a result exactly if it writes to a tensor"
    );
    Ok(())
}

fn holds_elements_of(base: &Type, vector: &Type) -> Verdict {
    ensure!(
        element_of(base) == scalar_of(vector),
        "needs {base} and {vector} to have the same element type"
    );
    Ok(())
}

/// The indices follow the operand `base`. The vector is a slice of the memref, or one element of
/// it.
fn plain(op: Op<'_>, base: usize, vector: &Type) -> Verdict {
    let indices = op.operands().len() - base - 1;
    let base = op.operand(base).ty();
    index_count(base, indices)?;
    alignment(op)?;
    if element_of(base) == vector {
        Ok(())
    } else {
        holds_elements_of(base, vector)
    }
}

pub(super) fn load(op: Op<'_>) -> Verdict {
    plain(op, 0, op.result(0).ty())
}

pub(super) fn store(op: Op<'_>) -> Verdict {
    plain(op, 1, op.operand(0).ty())
}

/// The base and its indices are followed by `vectors` operands, of which the last has the lanes.
fn followed_by(op: Op<'_>, vectors: usize) -> Verdict {
    let base = op.operand(0).ty();
    let count = op.operands().len();
    index_count(base, count - vectors - 1)?;
    alignment(op)?;
    holds_elements_of(base, op.operand(count - 1).ty())
}

pub(super) fn masked(op: Op<'_>) -> Verdict {
    followed_by(op, 2)
}

pub(super) fn indexed(op: Op<'_>) -> Verdict {
    followed_by(op, 3)?;
    let count = op.operands().len();
    expect_extents(
        "its indices",
        op.operand(count - 3).ty(),
        &extents(op.operand(count - 1).ty()),
    )
}

pub(super) fn type_cast(op: Op<'_>) -> Verdict {
    let all_extents = |memref: &Type| -> Option<Vec<Extent>> {
        let outer = memref.static_shape()?.into_iter().map(Extent::fixed);
        Some(outer.chain(extents(element_of(memref))).collect())
    };
    let (source, result) = source_and_result(op);
    let has_same_extents =
        all_extents(source).is_some() && all_extents(source) == all_extents(result);
    ensure!(
        has_same_extents && source.lane() == result.lane(),
        "needs {source} and {result} to have the same static dimensions and scalars"
    );
    Ok(())
}
