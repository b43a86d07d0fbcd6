//! What tensors and memrefs do alike with their sizes: asking for one, and regrouping them.

use std::ops::Range;

use mliri_ir::{Attr, Op};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};

use crate::shape::{Indices, check_shape, mixed_list, shape_of, show_shape};

/// `dim`: "If the dimension index is out of bounds the behavior is undefined."
pub fn dimension(cx: &OpContext<'_>, sizes: &[i64]) -> Step {
    let axis = cx.operand(1)?.to_i64("the dimension")?;
    match usize::try_from(axis).ok().and_then(|axis| sizes.get(axis)) {
        Some(&size) => Flow::result(Value::index(size)),
        None => Err(Stop::ub(
            Ub::OutOfBounds,
            format!("a value of rank {} has no dimension {axis}", sizes.len()),
        )),
    }
}

/// For each dimension of the collapsed shape, the dimensions of the expanded one that make it up.
pub fn groups(op: Op<'_>) -> impl Iterator<Item = Range<usize>> {
    let groups = op
        .attr("reassociation")
        .and_then(Attr::as_array)
        .unwrap_or_default();
    groups.iter().scan(0, |next, group| {
        let start = std::mem::replace(next, *next + group.as_array().map_or(0, <[_]>::len));
        Some(start..*next)
    })
}

fn collapse(op: Op<'_>, expanded: &[i64]) -> Result<Indices> {
    shape_of(expanded)?;
    let collapsed: Indices = groups(op)
        .map(|group| expanded[group].iter().product())
        .collect();
    check_same_count(expanded, &collapsed).map(|()| collapsed)
}

/// The sizes of the result of the running `collapse_shape`.
pub fn collapsed_sizes(cx: &OpContext<'_>, source: &[i64]) -> Result<Indices> {
    let sizes = collapse(cx.op(), source)?;
    check_shape(cx.result_type(0), &sizes).map(|()| sizes)
}

/// The sizes of the result of the running `expand_shape`, which must collapse to the source's.
pub fn expanded_sizes(cx: &OpContext<'_>, source: &[i64]) -> Result<Indices> {
    let sizes = mixed_list(
        cx,
        "static_output_shape",
        1..cx.op().operand_ids().len(),
        "the size",
    )?;
    if collapse(cx.op(), &sizes)?[..] != *source {
        let source = show_shape(source);
        let sizes = show_shape(&sizes);
        return Err(Stop::ub(
            Ub::Precondition,
            format!("the shape {source} does not expand to {sizes}"),
        ));
    }
    check_shape(cx.result_type(0), &sizes).map(|()| sizes)
}

/// The sizes of the result of the running `reshape`, which `shape` holds.
pub fn reshaped_sizes(cx: &OpContext<'_>, source: &[i64], shape: &Tensor) -> Result<Indices> {
    const MAX_RANK: usize = 1 << 10;
    if shape.len() > MAX_RANK {
        return Err(Stop::limit(format!(
            "the rank {} is over the limit of {MAX_RANK}",
            shape.len()
        )));
    }
    let sizes = shape
        .iter()
        .map(|size| size.to_i64("the size"))
        .collect::<Result<Indices>>()?;
    check_same_count(source, &sizes)?;
    check_shape(cx.result_type(0), &sizes).map(|()| sizes)
}

fn check_same_count(source: &[i64], result: &[i64]) -> Result<()> {
    let count = |sizes| Ok::<usize, Stop>(shape_of(sizes)?.iter().product());
    if count(source)? == count(result)? {
        return Ok(());
    }
    let source = show_shape(source);
    let result = show_shape(result);
    Err(Stop::ub(
        Ub::Precondition,
        format!("the shapes {source} and {result} differ in their number of elements"),
    ))
}
