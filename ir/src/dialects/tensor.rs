//! The tensor dialect.

use super::checks::{extents_agree, integers, source_and_result};
use super::shaped::{self, known, ranked, same_element};
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::syntax::{Dialect, Row, row};
use crate::uniqued::{Attr, Type, TypeKind};

pub(super) const DIALECT: Dialect<'_> = Dialect {
    name: "tensor",
    words: &[shaped::SLICE_ATTRIBUTES, shaped::SLICE_SYNTAX],
    rows: &[ROWS],
};

const CAST: &str = "%source @attrs : !source to !result";
const INSERT_SLICE: &str = "%source into %dest @slice @attrs : !source into !dest";

#[rustfmt::skip]
const ROWS: &[Row] = &[
    row("tensor.bitcast", "(source: tensor<any_int | float>) -> (result: tensor<any_int | float>)", CAST).verify(&[bitcast]),
    row("tensor.cast", "(source: tensor) -> (result: tensor)", CAST).verify(&[shaped::casts_shape]),
    row("tensor.collapse_shape",
        "(src: ranked_tensor) {reassociation: [[i64]]} -> (result: ranked_tensor)",
        "%src #reassociation @attrs : !src into !result").verify(&[shaped::collapses]),
    row("tensor.concat",
        "(inputs*: ranked_tensor) {dim: i64} -> (result: ranked_tensor)",
        "dim ( #dim ) %inputs @attrs : @signature").verify(&[concat]),
    row("tensor.dim", "(source: tensor, index: index) -> (result: index)", "@attrs %source , %index : !source")
        .verify(&[shaped::has_dimensions]),
    row("tensor.empty", "(sizes*: index) -> (result: ranked_tensor)", "( %sizes ) @attrs : !result")
        .verify(&[shaped::sizes_result::<0>]),
    row("tensor.expand_shape",
        "(src: ranked_tensor, sizes*: index) {reassociation: [[i64]], static_output_shape: array<i64>} -> (result: ranked_tensor)",
        "%src #reassociation output_shape @mixed(sizes,static_output_shape) @attrs : !src into !result")
        .verify(&[shaped::expands]),
    row("tensor.extract",
        "(tensor: ranked_tensor, indices*: index) -> (result = element(tensor))",
        "%tensor [ %indices ] @attrs : !tensor").verify(&[shaped::indexes::<0>]),
    row("tensor.extract_slice",
        "(source: ranked_tensor, offsets*: index, sizes*: index, strides*: index) {..slice_lists} -> (result: ranked_tensor)",
        "%source @slice @attrs : !source to !result").verify(&[shaped::takes_slice]),
    row("tensor.from_elements", "(elements* = element(result)) -> (result: ranked_tensor)", "%elements @attrs : !result")
        .verify(&[from_elements]),
    row("tensor.gather",
        "(source: ranked_tensor, indices: ranked_tensor<int | index>) {gather_dims: array<i64>, unique: unit} -> (result: ranked_tensor)",
        "%source [ %indices ] gather_dims ( #gather_dims ) unique=unique @attrs : @signature").verify(&[gather]),
    row("tensor.generate", "(sizes*: index) -> (result: ranked_tensor) &body:1 ends(tensor.yield)", "%sizes &body @attrs : !result")
        .verify(&[shaped::sizes_result::<0>, yields_elements]),
    row("tensor.insert",
        "(scalar = element(dest), dest: ranked_tensor, indices*: index) -> (result = dest)",
        "%scalar into %dest [ %indices ] @attrs : !dest").verify(&[shaped::indexes::<1>]),
    row("tensor.insert_slice",
        "(source: ranked_tensor, dest: ranked_tensor, offsets*: index, sizes*: index, strides*: index) {..slice_lists} -> (result = dest)",
        INSERT_SLICE).verify(&[shaped::inserts_slice]),
    row("tensor.pad",
        "(source: ranked_tensor, low*: index, high*: index) {static_low: array<i64>, static_high: array<i64>, nofold: unit}
            -> (result: ranked_tensor) &body:1 ends(tensor.yield)",
        "%source nofold=nofold low @mixed(low,static_low) high @mixed(high,static_high) &body @attrs : !source to !result")
        .verify(&[pad, yields_elements]),
    row("tensor.parallel_insert_slice",
        "(source: ranked_tensor, dest: ranked_tensor, offsets*: index, sizes*: index, strides*: index) {..slice_lists}",
        INSERT_SLICE).verify(&[shaped::inserts_slice]),
    row("tensor.rank", "(tensor: tensor) -> (result: index)", "%tensor @attrs : !tensor"),
    row("tensor.reshape",
        "(source: tensor, shape: ranked_tensor<int | index>) -> (result: tensor)",
        "%source ( %shape ) @attrs : @signature").verify(&[shaped::reshapes]),
    row("tensor.scatter",
        "(source: ranked_tensor, dest: ranked_tensor, indices: ranked_tensor<int | index>) {scatter_dims: array<i64>, unique: unit}
            -> (result = dest)",
        "%source into %dest [ %indices ] scatter_dims ( #scatter_dims ) unique=unique @attrs : @signature").verify(&[scatter]),
    row("tensor.splat",
        "(input = element(result), sizes*: index) -> (result: ranked_tensor)",
        "%input (? [ %sizes ] )? @attrs : !result").verify(&[shaped::sizes_result::<1>]),
    row("tensor.yield", "(value) terminator in(tensor.generate, tensor.pad)", "%value @attrs : !value"),
];

fn bitcast(op: Op<'_>) -> Verdict {
    let from = op.operand(0).ty();
    let to = op.result(0).ty();
    ensure!(
        from.lane().bit_width() == to.lane().bit_width(),
        "needs the elements of {from} and {to} to be as wide"
    );
    shaped::compatible_shapes(from, to)
}

fn concat(op: Op<'_>) -> Verdict {
    let result = op.result(0).ty();
    ensure!(op.operands().len() > 0, "needs at least one input");
    let axis = op.attr("dim").and_then(Attr::as_u64).unwrap_or(u64::MAX) as usize;
    ensure!(
        axis < ranked(result).len(),
        "needs 'dim' to be a dimension of {result}"
    );
    let mut across = ranked(result).to_vec();
    let mut total = Some(0i64);
    across[axis] = None;
    for input in op.operands().map(|input| input.ty()) {
        same_element(input, result)?;
        ensure!(
            extents_agree(ranked(input), &across),
            "needs {input} and {result} to differ only in dimension {axis}"
        );
        total = total
            .zip(ranked(input)[axis])
            .map(|(total, extent)| total.saturating_add(extent));
    }
    ensure!(
        shaped::may_equal(total, ranked(result)[axis]),
        "needs its inputs to add up to {result}"
    );
    Ok(())
}

fn from_elements(op: Op<'_>) -> Verdict {
    let ty = op.result(0).ty();
    let count = op.operands().len();
    ensure!(
        shaped::product(ranked(ty)) == Some(count as i64),
        "cannot make {ty} from {count} elements"
    );
    Ok(())
}

fn gather(op: Op<'_>) -> Verdict {
    let (source, slices) = source_and_result(op);
    picks_slices(op, "gather_dims", source, op.operand(1).ty(), slices)
}

fn scatter(op: Op<'_>) -> Verdict {
    ensure!(op.has_attr("unique"), "needs the attribute 'unique'");
    let [slices, destination, indices] = [0, 1, 2].map(|position| op.operand(position).ty());
    picks_slices(op, "scatter_dims", destination, indices, slices)
}

/// `slices` has a slice of `whole` for each tuple of `indices`, with the indexed dimensions of size
/// 1 or dropped.
fn picks_slices(op: Op<'_>, name: &str, whole: &Type, indices: &Type, slices: &Type) -> Verdict {
    let axes = integers(op, name);
    let rank = ranked(whole).len() as i64;
    let is_valid =
        axes.is_sorted_by(|a, b| a < b) && axes.iter().all(|axis| (0..rank).contains(axis));
    ensure!(
        is_valid && !axes.is_empty(),
        "needs '{name}' to list dimensions of {whole} in increasing order"
    );
    let batch = match ranked(indices) {
        [batch @ .., last] if *last == Some(axes.len() as i64) => batch,
        _ => {
            return Err(format!(
                "needs the last dimension of {indices} to have the length of '{name}'"
            ));
        }
    };
    let mut with_ones = batch.to_vec();
    let mut rank_reduced = batch.to_vec();
    for (axis, &size) in (0..).zip(ranked(whole)) {
        if axes.binary_search(&axis).is_ok() {
            with_ones.push(Some(1));
        } else {
            with_ones.push(size);
            rank_reduced.push(size);
        }
    }
    ensure!(
        ranked(slices) == with_ones || ranked(slices) == rank_reduced,
        "needs {slices} to hold a slice of {whole} for each index"
    );
    same_element(whole, slices)
}

fn pad(op: Op<'_>) -> Verdict {
    let (source, result) = source_and_result(op);
    let rank = shaped::rank(source);
    shaped::mixed_list(op, "static_low", "low", rank)?;
    shaped::mixed_list(op, "static_high", "high", rank)?;
    let padded_size = |axis: usize| {
        let low = known(integers(op, "static_low")[axis])?;
        let high = known(integers(op, "static_high")[axis])?;
        Some(
            ranked(source)[axis]?
                .saturating_add(low)
                .saturating_add(high),
        )
    };
    let sizes: Vec<_> = (0..rank).map(padded_size).collect();
    ensure!(
        extents_agree(&sizes, ranked(result)),
        "does not pad {source} to {result}"
    );
    same_element(source, result)
}

/// The body takes the indices of an element of the result, and yields that element.
fn yields_elements(op: Op<'_>) -> Verdict {
    let result = op.result(0).ty();
    for body in op.region(0).blocks() {
        let takes_indices = body
            .arguments()
            .all(|argument| *argument.ty().kind() == TypeKind::Index);
        let is_one_each = body.arguments().len() == ranked(result).len();
        ensure!(
            takes_indices && is_one_each,
            "needs its body to take an index for each dimension of {result}"
        );
        let yielded = body
            .terminator()
            .and_then(|last| last.operands().next())
            .map(|value| value.ty());
        ensure!(
            yielded == result.element(),
            "needs its body to yield an element of {result}"
        );
    }
    Ok(())
}
