//! The bufferization dialect.

use super::checks::group;
use super::shaped;
use crate::builder::Draft;
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::pieces::hook_arguments;
use crate::syntax::{Dialect, Parsed, Parser, Row, Word, row};
use crate::uniqued::TypeKind;

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "bufferization",
    words: &[
        Word::Hook("tensor_and_buffer", tensor_and_buffer),
        Word::Hook("conditions", conditions),
    ],
    rows: &[ROWS],
};

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("bufferization.alloc_tensor",
        "(sizes*: index, copy? = result, size_hint?: index) {memory_space?: any} -> (result: tensor)",
        "( %sizes ) (? copy ( %copy ) )? (? size_hint = %size_hint )? @attrs : !result").verify(&[alloc_tensor]),
    row("bufferization.clone", "(input: memref) -> (output: memref)", "%input @attrs : !input to !output")
        .verify(&[shaped::casts_shape]),
    row("bufferization.dealloc",
        "(memrefs*: memref, conditions*: i1, retained*: memref) -> (owned*: i1)",
        "(? ( @typed(memrefs) ) if ( %conditions ) )? (? retain ( @typed(retained) ) )? @attrs @conditions").verify(&[dealloc]),
    row("bufferization.dealloc_tensor", "(tensor: tensor)", "%tensor @attrs : !tensor"),
    row("bufferization.materialize_in_destination",
        "(source: tensor, dest: tensor | memref) {restrict: unit, writable: unit} -> (result? = dest)",
        "%source in restrict=restrict writable=writable %dest @attrs : @signature").verify(&[shaped::copies_to_second, materialize]),
    row("bufferization.to_buffer",
        "(tensor: tensor) {read_only: unit} -> (buffer: memref)",
        "%tensor read_only=read_only @attrs : @tensor_and_buffer(tensor,buffer)").verify(&[shaped::casts_shape]),
    row("bufferization.to_tensor",
        "(buffer: memref) {restrict: unit, writable: unit} -> (tensor: tensor)",
        "%buffer restrict=restrict writable=writable @attrs : @tensor_and_buffer(buffer,tensor)").verify(&[shaped::casts_shape]),
];

/// `@tensor_and_buffer(from,to)`: `type to type` of the two groups, or as in MLIR 19 the memref
/// type alone.
fn tensor_and_buffer(parser: &mut Parser<'_>, op: &mut Draft, names: &[&str]) -> Parsed<()> {
    let [from, to] = hook_arguments(names);
    let first = parser.ty()?;
    if let TypeKind::MemRef { shape, element, .. } = first.kind()
        && !parser.sees("to")
    {
        let tensor = TypeKind::Tensor {
            shape: shape.clone(),
            element: element.clone(),
            encoding: None,
        };
        op.group("tensor").types.push(parser.make().ty(tensor));
        op.group("buffer").types.push(first);
        return Ok(());
    }
    parser.expect("to")?;
    op.group(from).types.push(first);
    op.group(to).types.push(parser.ty()?);
    Ok(())
}

/// Reads nothing: there is a result for each retained memref.
fn conditions(parser: &mut Parser<'_>, op: &mut Draft, _: &[&str]) -> Parsed<()> {
    op.group("owned").types = vec![parser.make().integer_type(1); op.group("retained").len()];
    Ok(())
}

fn alloc_tensor(op: Op<'_>) -> Verdict {
    let sizes = group(op, "sizes").len();
    if group(op, "copy").is_empty() {
        return shaped::size_count(op.result(0).ty(), sizes);
    }
    ensure!(sizes == 0, "takes no sizes when it makes a copy");
    Ok(())
}

fn dealloc(op: Op<'_>) -> Verdict {
    ensure!(
        group(op, "memrefs").len() == group(op, "conditions").len(),
        "needs a condition for each memref"
    );
    ensure!(
        group(op, "retained").len() == op.results().len(),
        "needs a result for each retained memref"
    );
    Ok(())
}

fn materialize(op: Op<'_>) -> Verdict {
    let is_buffer = matches!(op.operand(1).ty().kind(), TypeKind::MemRef { .. });
    ensure!(
        op.results().len() == usize::from(!is_buffer),
        "has a result exactly if its destination is a tensor"
    );
    ensure!(
        op.has_attr("writable") == is_buffer,
        "is 'writable' exactly if its destination is a memref"
    );
    ensure!(
        is_buffer || !op.has_attr("restrict"),
        "can be 'restrict' only if its destination is a memref"
    );
    Ok(())
}
