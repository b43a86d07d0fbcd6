//! The rules that the tensor and memref dialects share. What only a run can tell, such as whether a
//! slice lies within its source, is left to the run also where the numbers are constants: MLIR 19
//! accepts such ops.

use super::checks::{extents_agree, integers};
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::Word;
use crate::syntax::pieces::DYNAMIC;
use crate::uniqued::{Attr, Dim, Type, TypeKind};

pub(super) const SLICE_ATTRIBUTES: Word = Word::Text(
    "slice_lists",
    "static_offsets: array<i64>, static_sizes: array<i64>, static_strides: array<i64>",
);
pub(super) const SLICE_SYNTAX: Word = Word::Text(
    "slice",
    "@mixed(offsets,static_offsets) @mixed(sizes,static_sizes) @mixed(strides,static_strides)",
);

/// `None` for an unranked type.
pub(super) fn dims(ty: &Type) -> Option<&[Dim]> {
    match ty.kind() {
        TypeKind::Tensor { shape, .. } | TypeKind::MemRef { shape, .. } => shape.as_deref(),
        _ => None,
    }
}

/// Of a type that its row requires to be ranked.
pub(super) fn ranked(ty: &Type) -> &[Dim] {
    dims(ty).unwrap_or_default()
}

/// 0 for any type but a ranked tensor or memref.
pub(super) fn rank(ty: &Type) -> usize {
    ranked(ty).len()
}

pub(super) fn known(entry: i64) -> Dim {
    (entry != DYNAMIC).then_some(entry)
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
    let agree = dims(one)
        .zip(dims(other))
        .is_none_or(|(one, other)| extents_agree(one, other));
    ensure!(agree, "needs {one} and {other} to have compatible shapes");
    Ok(())
}

pub(super) fn compatible(one: &Type, other: &Type) -> Verdict {
    same_element(one, other).and_then(|()| compatible_shapes(one, other))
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
    ensure!(
        ranked(ty).len() == count,
        "needs {} indices into {ty}, but has {count}",
        ranked(ty).len()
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
    ensure!(
        dims(op.operand(0).ty()) != Some(&[]),
        "cannot take a dimension of {}",
        op.operand(0).ty()
    );
    Ok(())
}

/// The attribute has `len` entries, and there is an operand for each dynamic one.
pub(super) fn mixed_list(op: Op<'_>, name: &str, len: usize, operands: usize) -> Verdict {
    let entries = integers(op, name);
    ensure!(
        entries.len() == len,
        "needs {len} entries in '{name}', but has {}",
        entries.len()
    );
    let dynamic = entries.iter().filter(|&&entry| entry == DYNAMIC).count();
    ensure!(
        dynamic == operands,
        "needs {dynamic} operands for the dynamic entries of '{name}', but has {operands}"
    );
    Ok(())
}

/// The operand groups after the operand at `whole` are the offsets, sizes and strides of a slice of
/// it.
fn slice(op: Op<'_>, whole: usize, part: &Type) -> Verdict {
    let ty = op.operand(whole).ty();
    for (name, group) in ["static_offsets", "static_sizes", "static_strides"]
        .into_iter()
        .zip(whole + 1..)
    {
        mixed_list(op, name, ranked(ty).len(), op.operand_group(group).len())?;
    }
    let mut unmatched = ranked(part).iter().peekable();
    let fits = integers(op, "static_sizes")
        .iter()
        .all(|&size| unmatched.next_if_eq(&&known(size)).is_some() || size == 1);
    ensure!(
        fits && unmatched.next().is_none(),
        "needs {part} to have the sizes of the slice, less any of 1"
    );
    same_element(ty, part)
}

pub(super) fn takes_slice(op: Op<'_>) -> Verdict {
    slice(op, 0, op.result(0).ty())
}

pub(super) fn inserts_slice(op: Op<'_>) -> Verdict {
    slice(op, 1, op.operand(0).ty())
}

fn reassociates(op: Op<'_>, expanded: &Type, collapsed: &Type) -> Verdict {
    let groups = op
        .attr("reassociation")
        .and_then(Attr::as_array)
        .unwrap_or_default();
    let wide = ranked(expanded);
    let narrow = ranked(collapsed);
    ensure!(
        groups.len() == narrow.len(),
        "needs a group of dimensions for each dimension of {collapsed}"
    );
    let mut next = 0;
    for (group, &size) in groups.iter().zip(narrow) {
        let axes = group.as_array().unwrap_or_default();
        let is_next = axes
            .iter()
            .zip(next as u64..)
            .all(|(axis, wanted)| axis.as_u64() == Some(wanted));
        let Some(own) = wide
            .get(next..next + axes.len())
            .filter(|own| is_next && !own.is_empty())
        else {
            return Err(format!(
                "needs its groups to list the dimensions of {expanded} in order"
            ));
        };
        ensure!(
            may_equal(product(own), size),
            "cannot make one dimension of {collapsed} from the group {group}"
        );
        next += axes.len();
    }
    let is_covered = next == wide.len() || (narrow.is_empty() && may_equal(product(wide), Some(1)));
    ensure!(
        is_covered,
        "needs each dimension of {expanded} to be in a group"
    );
    same_element(expanded, collapsed)
}

pub(super) fn collapses(op: Op<'_>) -> Verdict {
    reassociates(op, op.operand(0).ty(), op.result(0).ty())
}

pub(super) fn expands(op: Op<'_>) -> Verdict {
    mixed_list(
        op,
        "static_output_shape",
        ranked(op.result(0).ty()).len(),
        op.operands().len() - 1,
    )?;
    gives_sizes(op, "static_output_shape")?;
    reassociates(op, op.result(0).ty(), op.operand(0).ty())
}

pub(super) fn gives_sizes(op: Op<'_>, name: &str) -> Verdict {
    let (sizes, ty): (Vec<_>, _) = (
        integers(op, name).iter().copied().map(known).collect(),
        op.result(0).ty(),
    );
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
        dims(result).is_none_or(|own| len == Some(own.len() as i64)),
        "cannot give {result} a shape of {shape}"
    );
    let count = |ty| dims(ty).and_then(product);
    ensure!(
        may_equal(count(source), count(result)),
        "needs {source} and {result} to have as many elements"
    );
    same_element(source, result)
}
