//! What tensors and memrefs do alike with their sizes: asking for one, and regrouping them.

use std::ops::Range;

use mliri_ir::Type;
use mliri_machine::OpContext;
use mliri_machine::plan::OpView;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Tensor, Value};

use crate::mixed_list::MixedList;
use crate::shape::{Indices, check_shape, shape_of, show_shape};

const MAX_RANK: usize = 1 << 10;

/// `dim`: "If the dimension index is out of bounds the behavior is undefined."
pub fn dimension(sizes: &[i64], axis: &Value) -> Result<Value> {
    let axis = axis.to_i64("the dimension")?;
    match usize::try_from(axis).ok().and_then(|axis| sizes.get(axis)) {
        Some(&size) => Ok(Value::index(size)),
        None => Err(Stop::ub(
            Ub::OutOfBounds,
            format!("a value of rank {} has no dimension {axis}", sizes.len()),
        )),
    }
}

/// How `collapse_shape` and `expand_shape` relate their two shapes.
pub struct Reassociation {
    /// For each dimension of the collapsed shape, those of the expanded shape that make it up.
    pub groups: Vec<Range<usize>>,
}

impl Reassociation {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let mut groups = Vec::new();
        let mut start = 0;
        for group in op.required("reassociation")?.as_array().unwrap_or_default() {
            let end = start + group.as_array().unwrap_or_default().len();
            groups.push(start..end);
            start = end;
        }
        Ok(Self { groups })
    }

    /// The sizes of the result of a `collapse_shape`, which its type must admit.
    pub fn collapsed_sizes(&self, source: &[i64], result_type: &Type) -> Result<Indices> {
        let sizes = self.collapse(source)?;
        check_shape(result_type, &sizes)?;
        Ok(sizes)
    }

    fn collapse(&self, expanded: &[i64]) -> Result<Indices> {
        // This also makes sure that no product below overflows.
        shape_of(expanded)?;
        let product = |group: &Range<usize>| expanded[group.clone()].iter().product();
        let collapsed: Indices = self.groups.iter().map(product).collect();
        check_same_count(expanded, &collapsed)?;
        Ok(collapsed)
    }
}

/// What an `expand_shape` says of its result.
pub struct Expansion {
    pub reassociation: Reassociation,
    sizes: MixedList,
}

impl Expansion {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let dynamic = op.variadic("sizes")?;
        Ok(Self {
            reassociation: Reassociation::prepare(op)?,
            sizes: MixedList::prepare(op, "static_output_shape", dynamic, "the size")?,
        })
    }

    /// The sizes of the result, which must collapse to those of the source.
    pub fn expanded_sizes(&self, cx: &OpContext<'_>, source: &[i64]) -> Result<Indices> {
        let sizes = self.sizes.read(cx)?;
        if self.reassociation.collapse(&sizes)?[..] != *source {
            let source = show_shape(source);
            let sizes = show_shape(&sizes);
            let message = format!("the shape {source} does not expand to {sizes}");
            return Err(Stop::ub(Ub::Precondition, message));
        }
        check_shape(cx.result_type(0), &sizes)?;
        Ok(sizes)
    }
}

/// The sizes of the result of a `reshape`, which are the elements of `shape`. The number of
/// elements must stay the same.
pub fn reshaped_sizes(source: &[i64], shape: &Tensor, result_type: &Type) -> Result<Indices> {
    let rank = shape.len();
    if rank > MAX_RANK {
        return Err(Stop::limit(format!(
            "the rank {rank} is over the limit of {MAX_RANK}"
        )));
    }
    let sizes = shape.iter().map(|size| size.to_i64("the size"));
    let sizes = sizes.collect::<Result<Indices>>()?;
    check_same_count(source, &sizes)?;
    check_shape(result_type, &sizes)?;
    Ok(sizes)
}

fn check_same_count(source: &[i64], result: &[i64]) -> Result<()> {
    let source_count: usize = shape_of(source)?.iter().product();
    let result_count: usize = shape_of(result)?.iter().product();
    if source_count == result_count {
        return Ok(());
    }
    let source = show_shape(source);
    let result = show_shape(result);
    let message = format!("the shapes {source} and {result} differ in their number of elements");
    Err(Stop::ub(Ub::Precondition, message))
}
