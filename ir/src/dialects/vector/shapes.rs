//! The rules of the ops that make and rearrange vectors.

use super::{Extent, expect_extents, extents, integer, integers, same_element, scalar_of};
use crate::dialects::checks::source_and_result;
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::pieces::DYNAMIC;
use crate::uniqued::Type;

/// As a position or in a shuffle mask.
const POISON_INDEX: i64 = -1;

/// At vscale 1, if that fits.
fn count(ty: &Type) -> Option<u64> {
    extents(ty)
        .iter()
        .try_fold(1, |count, extent| extent.len.checked_mul(count))
}

pub(super) fn lane_count(vector: &Type, values: usize) -> Verdict {
    ensure!(
        count(vector) == Some(values as u64),
        "needs a value for each element of {vector}, but has {values}"
    );
    Ok(())
}

pub(super) fn broadcast(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    let from = extents(source);
    let to = extents(result);
    let stretches = from
        .iter()
        .rev()
        .zip(to.iter().rev())
        .all(|(from, to)| from == to || *from == Extent::ONE);
    ensure!(
        from.len() <= to.len() && stretches,
        "cannot broadcast {source} to {result}"
    );
    Ok(())
}

pub(super) fn shape_cast(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    let size = |ty| {
        (
            count(ty),
            extents(ty).iter().filter(|extent| extent.scalable).count(),
        )
    };
    ensure!(
        size(source) == size(result),
        "needs {source} and {result} to have the same number of elements"
    );
    Ok(())
}

pub(super) fn bitcast(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    let rows = |ty| {
        let mut outer = extents(ty);
        let row = outer.pop();
        let lane_width = scalar_of(ty).bit_width().map_or(0, u128::from);
        let row_width = row.map_or(1, |row| row.len.into()) * lane_width;
        (outer, row.map(|row| row.scalable), row_width)
    };
    ensure!(
        rows(source) == rows(result),
        "needs {source} and {result} to have equal rows of equal bit width"
    );
    Ok(())
}

fn part_at_position(op: Op<'_>, whole: &Type, part: &Type, operands: usize) -> Verdict {
    let position = integers(op, "static_position");
    let shape = extents(whole);
    ensure!(
        position.len() <= shape.len(),
        "has {} indices for {whole}",
        position.len()
    );
    let gaps = position.iter().filter(|&&index| index == DYNAMIC).count();
    ensure!(
        gaps == operands,
        "has {operands} dynamic indices, but 'static_position' leaves room for {gaps}"
    );
    for (&index, extent) in position.iter().zip(&shape) {
        let is_valid = [DYNAMIC, POISON_INDEX].contains(&index)
            || u64::try_from(index).is_ok_and(|at| at < extent.len);
        ensure!(
            is_valid,
            "has the index {index} in a dimension of size {}",
            extent.len
        );
    }
    let rest = &shape[position.len()..];
    // MLIR lets a vector of one element stand for that element.
    if rest.is_empty() && extents(part) == [Extent::ONE] {
        Ok(())
    } else {
        expect_extents("the part", part, rest)
    }
}

pub(super) fn extract(op: Op<'_>) -> Verdict {
    part_at_position(
        op,
        op.operand(0).ty(),
        op.result(0).ty(),
        op.operands().len() - 1,
    )
}

pub(super) fn insert(op: Op<'_>) -> Verdict {
    part_at_position(
        op,
        op.operand(1).ty(),
        op.operand(0).ty(),
        op.operands().len() - 2,
    )
}

/// The position follows the operand `vector`.
pub(super) fn element_position(op: Op<'_>, vector: usize) -> Verdict {
    let rank = extents(op.operand(vector).ty()).len();
    ensure!(
        rank == op.operands().len() - vector - 1,
        "needs a 1-D vector and a position, or a 0-D vector and none"
    );
    Ok(())
}

pub(super) fn scalable_position(op: Op<'_>, part: &Type) -> Verdict {
    let position = integer(op, "pos");
    let is_aligned = count(part).is_some_and(|len| (position as u64).is_multiple_of(len));
    ensure!(
        is_aligned,
        "needs its position, {position}, to be a multiple of the length of {part}"
    );
    Ok(())
}

fn unit_strides(op: Op<'_>, count: usize) -> Verdict {
    ensure!(
        integers(op, "strides") == vec![1; count],
        "needs {count} strides of 1"
    );
    Ok(())
}

/// A scalable dimension can only be taken whole.
fn slice_within(whole: &Type, offsets: &[i64], sizes: &[Extent]) -> Verdict {
    for (axis, ((extent, &offset), size)) in
        extents(whole).iter().zip(offsets).zip(sizes).enumerate()
    {
        let end = u64::try_from(offset)
            .ok()
            .and_then(|offset| offset.checked_add(size.len));
        let is_within =
            end.is_some_and(|end| end <= extent.len) && (!size.scalable || size == extent);
        ensure!(
            is_within,
            "has a slice that does not fit dimension {axis} of {whole}"
        );
    }
    Ok(())
}

pub(super) fn extract_slice(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    let offsets = integers(op, "offsets");
    let sizes = integers(op, "sizes");
    let mut wanted = extents(source);
    let is_counted = offsets.len() == sizes.len() && sizes.len() <= wanted.len();
    ensure!(
        is_counted,
        "needs as many offsets as sizes, and no more than {source} has dimensions"
    );
    unit_strides(op, sizes.len())?;
    wanted
        .iter_mut()
        .zip(sizes)
        .for_each(|(extent, size)| extent.len = size as u64);
    slice_within(source, &offsets, &wanted)?;
    expect_extents("its result", result, &wanted)
}

pub(super) fn insert_slice(op: Op<'_>) -> Verdict {
    let (part, whole) = source_and_result(op);
    let offsets = integers(op, "offsets");
    let part_shape = extents(part);
    let rank = extents(whole).len();
    ensure!(
        offsets.len() == rank,
        "needs an offset for each dimension of {whole}"
    );
    ensure!(
        part_shape.len() <= rank,
        "cannot insert {part} into {whole}"
    );
    unit_strides(op, part_shape.len())?;
    slice_within(
        whole,
        &offsets,
        &[vec![Extent::ONE; rank - part_shape.len()], part_shape].concat(),
    )
}

pub(super) fn transpose(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    let permutation = integers(op, "permutation");
    let shape = extents(source);
    let mut sorted = permutation.clone();
    sorted.sort_unstable();
    ensure!(
        sorted.into_iter().eq(0..shape.len() as i64),
        "needs a permutation of the dimensions of {source}"
    );
    expect_extents(
        "its result",
        result,
        &permutation
            .iter()
            .map(|&axis| shape[axis as usize])
            .collect::<Vec<_>>(),
    )
}

/// The two attributes give the size of a matrix.
pub(super) fn flat_matrix(op: Op<'_>, matrix: &Type, rows: &str, columns: &str) -> Verdict {
    let rows = integer(op, rows);
    let columns = integer(op, columns);
    ensure!(
        rows > 0 && columns > 0,
        "cannot have a matrix of {rows} by {columns}"
    );
    expect_extents(
        "a matrix",
        matrix,
        &[Extent::fixed((rows * columns) as u64)],
    )
}

pub(super) fn shuffle(op: Op<'_>) -> Verdict {
    let first = op.operand(0).ty();
    let second = op.operand(1).ty();
    same_element(first, second)?;
    ensure!(
        extents(first).get(1..) == extents(second).get(1..),
        "needs {first} and {second} to differ only in their first dimension"
    );
    let row_count = |ty| extents(ty).first().map_or(1, |rows| i128::from(rows.len));
    let rows = row_count(first) + row_count(second);
    for row in integers(op, "mask") {
        ensure!(
            (POISON_INDEX.into()..rows).contains(&i128::from(row)),
            "has the mask index {row}, but its operands have {rows} rows"
        );
    }
    Ok(())
}

/// The extents of the op's mask, for each of which it must have one of `sizes`. A mask of rank 0
/// counts as one lane.
fn mask_dimensions(op: Op<'_>, sizes: usize) -> Result<Vec<Extent>, String> {
    let mask = op.result(0).ty();
    let mut shape = extents(mask);
    if shape.is_empty() {
        shape.push(Extent::ONE);
    }
    ensure!(
        sizes == shape.len(),
        "needs {} sizes for {mask}, but has {sizes}",
        shape.len()
    );
    Ok(shape)
}

pub(super) fn create_mask(op: Op<'_>) -> Verdict {
    mask_dimensions(op, op.operands().len()).map(drop)
}

pub(super) fn constant_mask(op: Op<'_>) -> Verdict {
    let sizes = integers(op, "mask_dim_sizes");
    for (extent, &size) in mask_dimensions(op, sizes.len())?.iter().zip(&sizes) {
        let is_within = u64::try_from(size).is_ok_and(|size| size <= extent.len);
        ensure!(
            is_within,
            "has the size {size} in a dimension of size {}",
            extent.len
        );
        let is_whole = size == 0 || size as u64 == extent.len;
        ensure!(
            is_whole || !extent.scalable,
            "must set all of a scalable dimension, or none of it"
        );
    }
    Ok(())
}
