//! The shapes of the ops that combine many elements, or those of many processes.

use super::{Extents, agree, common, extents_of, known, lists_of_rank, resized, scalars, show};
use crate::dialects::checks::{group, integer};
use crate::dialects::stablehlo::attributes::{axes, axis, list, matrix, windows};
use crate::dialects::stablehlo::{Checked, Indexing};
use crate::dialects::windows::Window;
use crate::module::Op;
use crate::schema::ensure;
use crate::uniqued::{Attr, Dim};

/// The first result is like the `full` operands, and any others are like the `features`.
pub(super) fn batch_norm(
    op: Op<'_>,
    full: &[&[Dim]],
    features: &[&[Dim]],
) -> Checked<Vec<Extents>> {
    let full = common(full)?;
    let axis = axis(op, "feature_index", full.len())?;
    let features = common(&[&common(features)?, &[full[axis]]])?;
    let mut results = vec![full];
    results.resize(op.results().len(), features);
    Ok(results)
}

pub(super) fn side_of_square(matrices: &[Dim]) -> Checked<Dim> {
    let [.., rows, columns] = *matrices else {
        return Err("needs matrices".into());
    };
    agree("rows and columns", rows, columns)
}

pub(super) fn triangular_solve(op: Op<'_>, a: &[Dim], b: &[Dim]) -> Checked<Extents> {
    let side = side_of_square(a)?;
    let mut wanted = a[..a.len() - 2].to_vec();
    let is_left = op.attr("left_side").and_then(Attr::as_bool) == Some(true);
    wanted.extend(if is_left { [side, None] } else { [None, side] });
    common(&[b, &wanted])
}

pub(super) fn fft(op: Op<'_>, operand: &[Dim]) -> Checked<Extents> {
    let lengths = list(op, "fft_length");
    ensure!(
        (1..=operand.len().min(3)).contains(&lengths.len()) && lengths.iter().all(|&n| n >= 0),
        "needs one to three lengths, and no more than its rank"
    );
    let batches = &operand[..operand.len() - lengths.len()];
    let real = [batches, &known(lengths)].concat();
    let mut halved = real.clone();
    let length = lengths[lengths.len() - 1];
    halved[operand.len() - 1] = Some(if length == 0 { 0 } else { length / 2 + 1 });
    match op.attr("fft_type").and_then(Attr::keyword) {
        Some("RFFT") => common(&[operand, &real]).map(|_| halved),
        Some("IRFFT") => common(&[operand, &halved]).map(|_| real),
        _ => Ok(operand.to_vec()),
    }
}

/// The windows of a `reduce_window` or a `select_and_scatter`.
pub fn pooling(op: Op<'_>) -> Checked<Vec<Window>> {
    let names = [
        "window_dimensions",
        "window_strides",
        "base_dilations",
        "window_dilations",
    ];
    let rank = extents_of(op.operand(0)).len();
    ensure!(
        list(op, names[0]).len() == rank,
        "needs {rank} sizes as '{}'",
        names[0]
    );
    windows(
        names.map(|name| list(op, name)),
        &matrix(op, "padding")?,
        rank,
    )
}

pub(super) fn window_counts(windows: &[Window], shape: &[Dim]) -> Extents {
    let count = |(window, extent): (&Window, &Dim)| extent.map(|size| window.count(size));
    windows.iter().zip(shape).map(count).collect()
}

pub(super) fn reduce(op: Op<'_>, operands: &[&[Dim]]) -> Checked<Vec<Extents>> {
    let (inputs, inits) = operands.split_at(operands.len() / 2);
    ensure!(
        inputs.len() == inits.len(),
        "needs an initial value for each input"
    );
    scalars(inits)?;
    let input = common(inputs)?;
    let result = if op.name() == "stablehlo.reduce" {
        let reduced = axes("'dimensions'", list(op, "dimensions"), input.len())?;
        let kept = (0..input.len()).filter(|axis| !reduced.contains(axis));
        kept.map(|axis| input[axis]).collect()
    } else {
        window_counts(&pooling(op)?, &input)
    };
    Ok(vec![result; inputs.len()])
}

pub(super) fn scatter(op: Op<'_>, operands: &[&[Dim]]) -> Checked<Vec<Extents>> {
    let count = operands.len() / 2;
    ensure!(
        count > 0 && operands.len() % 2 == 1,
        "needs inputs, indices, and an update for each input"
    );
    let input = common(&operands[..count])?;
    let updates = common(&operands[count + 1..])?;
    let indexing = Indexing::of_scatter(op)?;
    let mut sizes = vec![None; input.len()];
    for &(in_updates, axis) in &indexing.within {
        sizes[axis] = updates.get(in_updates).copied().flatten();
    }
    let windows = indexing.windows_shape(&input, operands[count], &sizes)?;
    common(&[&updates, &windows])?;
    Ok(vec![input; count])
}

pub fn top_k(operand: &[Dim], k: i64) -> Checked<Vec<Extents>> {
    let (length, batches) = operand.split_last().ok_or("needs a rank of 1 or more")?;
    ensure!(
        (0..=length.unwrap_or(k)).contains(&k),
        "cannot take {k} elements from the shape {}",
        show(operand)
    );
    Ok(vec![[batches, &[Some(k)]].concat(); 2])
}

/// The outputs are as long as the inputs, and the last results are like the initial values.
pub(super) fn scan(op: Op<'_>, operands: &[&[Dim]]) -> Checked<Vec<Extents>> {
    let (inputs, inits) = operands.split_at(group(op, "inputs").len());
    let mut results: Vec<_> = op
        .results()
        .map(|result| extents_of(result).to_vec())
        .collect();
    results.truncate(results.len().saturating_sub(inits.len()));
    let mut length = op.attr("scan_dim_size").and_then(Attr::as_i64);
    for shape in inputs
        .iter()
        .copied()
        .chain(results.iter().map(Vec::as_slice))
    {
        length = agree("steps", length, shape[axis(op, "dimension", shape.len())?])?;
    }
    results.extend(inits.iter().map(|init| init.to_vec()));
    Ok(results)
}

/// How many processes a group has is known only to the run.
pub(super) fn collective(op: Op<'_>, name: &str, operands: &[&[Dim]]) -> Checked<Vec<Extents>> {
    let (inputs, roots) =
        operands.split_at(operands.len() - usize::from(op.has_attr("has_dynamic_root")));
    lists_of_rank(roots, inputs.len())?;
    let result = |input: &&[Dim]| match name {
        "all_gather" => resized(op, "all_gather_dim", input, |_| None),
        "reduce_scatter" => resized(op, "scatter_dimension", input, |_| None),
        "all_to_all" => {
            let parts = integer(op, "split_count");
            let split = input[axis(op, "split_dimension", input.len())?];
            ensure!(
                parts > 0 && split.is_none_or(|size| size % parts == 0),
                "cannot split the shape {} in {parts} equal parts",
                show(input)
            );
            let part = resized(op, "split_dimension", input, |size| Some(size / parts))?;
            resized(op, "concat_dimension", &part, |size| {
                size.checked_mul(parts)
            })
        }
        _ => Ok(input.to_vec()),
    };
    inputs.iter().map(result).collect()
}
