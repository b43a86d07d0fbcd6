//! The ops of `iree_linalg_ext` that a sort, a scatter, a gather and a running sum become.

use crate::dialects::checks::{group, integer, integers};
use crate::module::{Op, Value};
use crate::schema::{Verdict, ensure};
use crate::syntax::{Row, row};
use crate::uniqued::TypeKind;

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    row("iree_linalg_ext.sort",
        "(inputs*: shaped, inits*: shaped) {dimension: i64} -> (outputs*: ranked_tensor) &body:1",
        "@attrs dimension ( #dimension ) (? ins ( @typed(inputs) ) )? outs ( @typed(inits) ) &body
         (? -> !outputs )?").verify(&[sort]),
    row("iree_linalg_ext.scatter",
        "(updates: shaped, indices: shaped, mask?: shaped, original: shaped)
         {dimension_map: array<i64>, unique_indices: i1 = true} -> (result?: ranked_tensor) &body:1",
        "@attrs dimension_map = #dimension_map unique_indices ( #unique_indices )
         ins ( %updates , %indices (? , %mask )? : !updates , !indices (? , !mask )? )
         outs ( %original : !original ) &body (? -> !result )?").verify(&[scatter]),
    row("iree_linalg_ext.gather",
        "(source: shaped, indices: shaped, mask?: shaped, output: shaped)
         {dimension_map: array<i64>} -> (result?: ranked_tensor)",
        "@attrs dimension_map = #dimension_map
         ins ( %source , %indices (? , %mask )? : !source , !indices (? , !mask )? )
         outs ( %output : !output ) (? -> !result )?").verify(&[gather]),
    row("iree_linalg_ext.scan",
        "(input: shaped, output: shaped, accumulator: shaped) {dimension: i64, inclusive: i1}
         -> (outputs*: ranked_tensor) &body:1",
        "@attrs dimension ( #dimension ) inclusive ( #inclusive ) ins ( %input : !input )
         outs ( %output , %accumulator : !output , !accumulator ) &body (? -> !outputs )?").verify(&[scan]),
];

fn rank(value: Value<'_>) -> usize {
    value.ty().ranked_shape().map_or(0, <[_]>::len)
}

fn has_dimension(op: Op<'_>) -> Verdict {
    let rank = rank(op.operand(0));
    ensure!(
        (0..rank as i64).contains(&integer(op, "dimension")),
        "needs a dimension below {rank}"
    );
    Ok(())
}

/// The last `count` operands are the outputs, and each tensor among them has a result.
fn returns_outputs(op: Op<'_>, count: usize) -> Verdict {
    let outputs = op
        .operands()
        .skip(op.operands().len() - count)
        .map(Value::ty);
    let tensors = outputs.filter(|ty| matches!(ty.kind(), TypeKind::Tensor { .. }));
    ensure!(
        tensors.eq(op.results().map(Value::ty)),
        "needs a result of the type of each output tensor"
    );
    Ok(())
}

/// The region takes two elements of each of the first `count` operands, and yields one value.
fn combines(op: Op<'_>, count: usize) -> Verdict {
    let body = op.region(0).entry().ok_or("needs a body")?;
    let elements = op
        .operands()
        .take(count)
        .flat_map(|operand| [operand.ty().element(); 2]);
    ensure!(
        elements.eq(body.arguments().map(|argument| Some(argument.ty()))),
        "needs a region that takes two elements of each array"
    );
    ensure!(
        body.terminator()
            .is_some_and(|end| end.operands().len() == 1),
        "needs a region that yields one value"
    );
    Ok(())
}

fn sort(op: Op<'_>) -> Verdict {
    let count = group(op, "inits").len();
    ensure!(
        count > 0 && [0, count].contains(&group(op, "inputs").len()),
        "needs outputs, and an input for each or for none"
    );
    has_dimension(op)?;
    combines(op, count)?;
    returns_outputs(op, count)
}

fn places(op: Op<'_>, slices: Value<'_>, whole: Value<'_>) -> Verdict {
    let map = integers(op, "dimension_map");
    ensure!(
        !map.is_empty() && (0..map.len() as i64).all(|axis| map.contains(&axis)),
        "needs a permutation as 'dimension_map'"
    );
    ensure!(
        (map.len()..=rank(slices) + map.len()).contains(&rank(whole)),
        "needs slices with each dimension that is not indexed"
    );
    returns_outputs(op, 1)
}

fn last_operand(op: Op<'_>) -> Value<'_> {
    op.operand(op.operands().len() - 1)
}

fn scatter(op: Op<'_>) -> Verdict {
    combines(op, 1)?;
    places(op, op.operand(0), last_operand(op))
}

fn gather(op: Op<'_>) -> Verdict {
    places(op, last_operand(op), op.operand(0))
}

fn scan(op: Op<'_>) -> Verdict {
    has_dimension(op)?;
    combines(op, 1)?;
    returns_outputs(op, 2)
}
