//! The rules that the tensor and memref dialects share. What only a run can tell, such as whether a
//! slice lies within its source, is left to the run also where the numbers are constants: MLIR 19
//! accepts such ops.

use super::checks::{extents_agree, group, integers, items, source_and_result};
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::Word;
use crate::syntax::pieces::DYNAMIC;
use crate::uniqued::{Attr, Dim, Type};

pub(super) const SLICE_ATTRIBUTES: Word = Word::Text(
    "slice_lists",
    "static_offsets: array<i64>, static_sizes: array<i64>, static_strides: array<i64>",
);
pub(super) const SLICE_SYNTAX: Word = Word::Text(
    "slice",
    "@mixed(offsets,static_offsets) @mixed(sizes,static_sizes) @mixed(strides,static_strides)",
);

/// Of a type that its row requires to be ranked.
pub(super) fn ranked(ty: &Type) -> &[Dim] {
    ty.ranked_shape().unwrap_or_default()
}

/// 0 for any type but a ranked tensor or memref.
pub(super) fn rank(ty: &Type) -> usize {
    ranked(ty).len()
}

/// An entry of a static list of sizes or offsets, unless it marks the place of an operand.
pub(super) fn known(entry: i64) -> Dim {
    (entry != DYNAMIC).then_some(entry)
}

/// How many entries of a static list mark the place of an operand.
pub(super) fn dynamic_count(entries: &[i64]) -> usize {
    entries.iter().filter(|&&entry| entry == DYNAMIC).count()
}

pub(super) fn may_equal(one: Dim, other: Dim) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

pub(super) fn product(dims: &[Dim]) -> Dim {
    dims.iter()
        .try_fold(1i64, |product, &dim| product.checked_mul(dim?))
}

pub(super) fn same_element(one: &Type, other: &Type) -> Verdict {
    ensure!(
        one.element() == other.element(),
        "needs {one} and {other} to have the same element type"
    );
    Ok(())
}

pub(super) fn compatible_shapes(one: &Type, other: &Type) -> Verdict {
    if let (Some(extents), Some(other_extents)) = (one.ranked_shape(), other.ranked_shape()) {
        ensure!(
            extents_agree(extents, other_extents),
            "needs {one} and {other} to have compatible shapes"
        );
    }
    Ok(())
}

pub(super) fn compatible(one: &Type, other: &Type) -> Verdict {
    same_element(one, other)?;
    compatible_shapes(one, other)
}

pub(super) fn keeps_element(op: Op<'_>) -> Verdict {
    same_element(op.operand(0).ty(), op.result(0).ty())
}

pub(super) fn casts_shape(op: Op<'_>) -> Verdict {
    compatible(op.operand(0).ty(), op.result(0).ty())
}

pub(super) fn copies_to_second(op: Op<'_>) -> Verdict {
    compatible(op.operand(0).ty(), op.operand(1).ty())
}

pub(super) fn index_count(ty: &Type, count: usize) -> Verdict {
    let rank = rank(ty);
    ensure!(
        rank == count,
        "needs {rank} indices into {ty}, but has {count}"
    );
    Ok(())
}

/// The operands after the one at `AT` index it.
pub(super) fn indexes<const AT: usize>(op: Op<'_>) -> Verdict {
    index_count(op.operand(AT).ty(), op.operands().len() - AT - 1)
}

pub(super) fn size_count(ty: &Type, count: usize) -> Verdict {
    let dynamic = ranked(ty).iter().filter(|dim| dim.is_none()).count();
    ensure!(
        dynamic == count,
        "needs {dynamic} operands for the dynamic sizes of {ty}, but has {count}"
    );
    Ok(())
}

/// The operands from `FIRST` on are the result's dynamic sizes.
pub(super) fn sizes_result<const FIRST: usize>(op: Op<'_>) -> Verdict {
    size_count(op.result(0).ty(), op.operands().len() - FIRST)
}

pub(super) fn has_dimensions(op: Op<'_>) -> Verdict {
    let ty = op.operand(0).ty();
    ensure!(
        ty.ranked_shape() != Some(&[]),
        "cannot take a dimension of {ty}"
    );
    Ok(())
}

/// The attribute `name` has `len` entries, and the group `operands` has a value for each dynamic
/// one.
pub(super) fn mixed_list(op: Op<'_>, name: &str, operands: &str, len: usize) -> Verdict {
    let entries = integers(op, name);
    ensure!(
        entries.len() == len,
        "needs {len} entries in '{name}', but has {}",
        entries.len()
    );
    let dynamic = dynamic_count(entries);
    let given = group(op, operands).len();
    ensure!(
        dynamic == given,
        "needs {dynamic} operands for the dynamic entries of '{name}', but has {given}"
    );
    Ok(())
}

/// The op's offsets, sizes and strides pick `part` out of `whole`. It may lack dimensions of size
/// 1.
fn slice(op: Op<'_>, whole: &Type, part: &Type) -> Verdict {
    mixed_list(op, "static_offsets", "offsets", rank(whole))?;
    mixed_list(op, "static_sizes", "sizes", rank(whole))?;
    mixed_list(op, "static_strides", "strides", rank(whole))?;
    let mut unmatched = ranked(part).iter().peekable();
    let is_kept_or_dropped =
        |&size: &i64| unmatched.next_if_eq(&&known(size)).is_some() || size == 1;
    let fits = integers(op, "static_sizes").iter().all(is_kept_or_dropped);
    ensure!(
        fits && unmatched.next().is_none(),
        "needs {part} to have the sizes of the slice, less any of 1"
    );
    same_element(whole, part)
}

pub(super) fn takes_slice(op: Op<'_>) -> Verdict {
    slice(op, op.operand(0).ty(), op.result(0).ty())
}

pub(super) fn inserts_slice(op: Op<'_>) -> Verdict {
    slice(op, op.operand(1).ty(), op.operand(0).ty())
}

/// Each dimension of `collapsed` is a group of consecutive dimensions of `expanded`.
fn reassociates(op: Op<'_>, expanded: &Type, collapsed: &Type) -> Verdict {
    let groups = items(op, "reassociation");
    let expanded_sizes = ranked(expanded);
    let collapsed_sizes = ranked(collapsed);
    ensure!(
        groups.len() == collapsed_sizes.len(),
        "needs a group of dimensions for each dimension of {collapsed}"
    );
    let mut next = 0;
    for (group, &size) in groups.iter().zip(collapsed_sizes) {
        let axes = group.as_array().unwrap_or_default();
        let end = next + axes.len();
        let is_next = axes
            .iter()
            .map(Attr::as_u64)
            .eq((next as u64..end as u64).map(Some));
        ensure!(
            is_next && next < end && end <= expanded_sizes.len(),
            "needs its groups to list the dimensions of {expanded} in order"
        );
        ensure!(
            may_equal(product(&expanded_sizes[next..end]), size),
            "cannot make one dimension of {collapsed} from the group {group}"
        );
        next = end;
    }
    let collapses_to_scalar =
        collapsed_sizes.is_empty() && may_equal(product(expanded_sizes), Some(1));
    ensure!(
        next == expanded_sizes.len() || collapses_to_scalar,
        "needs each dimension of {expanded} to be in a group"
    );
    same_element(expanded, collapsed)
}

pub(super) fn collapses(op: Op<'_>) -> Verdict {
    reassociates(op, op.operand(0).ty(), op.result(0).ty())
}

pub(super) fn expands(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    mixed_list(op, "static_output_shape", "sizes", rank(result))?;
    gives_sizes(op, "static_output_shape")?;
    reassociates(op, result, source)
}

/// The attribute `name` lists the sizes of the result.
pub(super) fn gives_sizes(op: Op<'_>, name: &str) -> Verdict {
    let sizes: Vec<_> = integers(op, name).iter().copied().map(known).collect();
    let ty = op.result(0).ty();
    ensure!(
        extents_agree(&sizes, ranked(ty)),
        "needs '{name}' to agree with {ty}"
    );
    Ok(())
}

/// The second operand holds the result's sizes.
pub(super) fn reshapes(op: Op<'_>) -> Verdict {
    let source = op.operand(0).ty();
    let shape = op.operand(1).ty();
    let result = op.result(0).ty();
    let &[len] = ranked(shape) else {
        return Err(format!("needs a shape of rank 1, not {shape}"));
    };
    ensure!(
        result
            .ranked_shape()
            .is_none_or(|sizes| len == Some(sizes.len() as i64)),
        "cannot give {result} a shape of {shape}"
    );
    let count = |ty: &Type| ty.ranked_shape().and_then(product);
    ensure!(
        may_equal(count(source), count(result)),
        "needs {source} and {result} to have as many elements"
    );
    same_element(source, result)
}
