//! The constraints of each op on the shapes of its operands, and the shapes of its results.

mod computing;

use self::computing::{
    batch_norm, collective, fft, reduce, scan, scatter, side_of_square, triangular_solve,
    window_counts,
};
pub use self::computing::{pooling, top_k};
use super::attributes::{axes, axis, list, paddings};
use super::{Checked, Contraction, Convolution, Indexing, Ragged};
use crate::dialects::checks::{extents_agree, integer};
use crate::dialects::windows::Padding;
use crate::module::{Op, Value};
use crate::schema::{Verdict, ensure};
use crate::uniqued::{Dim, Type, TypeKind};

pub type Extents = Vec<Dim>;

fn extents_of(value: Value<'_>) -> &[Dim] {
    value.ty().ranked_shape().unwrap_or_default()
}

/// As in a type: `[2x?]`.
fn show(extents: &[Dim]) -> String {
    let show_extent = |extent: &Dim| extent.map_or("?".into(), |extent| extent.to_string());
    let extents: Vec<_> = extents.iter().map(show_extent).collect();
    format!("[{}]", extents.join("x"))
}

/// The check of a row: the types of the operands meet the constraints, and give those of the
/// results.
pub(super) fn verify(op: Op<'_>) -> Verdict {
    let operands: Vec<_> = op.operands().map(extents_of).collect();
    let inferred = of_results(op, &operands)?;
    let count = inferred.len();
    ensure!(op.results().len() == count, "needs {count} results");
    for (inferred, result) in inferred.iter().zip(op.results()) {
        ensure!(
            extents_agree(inferred, extents_of(result)),
            "gives the shape {}, which is not that of {}",
            show(inferred),
            result.ty()
        );
    }
    Ok(())
}

/// The shape of each result, for operands of these shapes, whose ranks are those of their types.
/// It is as the result's type says where it depends on the values of operands.
pub fn of_results(op: Op<'_>, operands: &[&[Dim]]) -> Checked<Vec<Extents>> {
    let (_, name) = op.name().split_once('.').unwrap_or_default();
    let declared = op.results().next().map(extents_of).unwrap_or_default();
    let one = |shape: Checked<Extents>| Ok(vec![shape?]);
    match (name, operands) {
        ("iota" | "dynamic_iota", _) => {
            axis(op, "iota_dimension", declared.len())?;
            one(lists_of_rank(operands, declared.len()).map(|()| declared.to_vec()))
        }
        (_, []) => Err("needs an operand".into()),
        ("select", &[pred, on_true, on_false]) => one(with_scalars(&[pred], &[on_true, on_false])),
        ("clamp", &[min, operand, max]) => one(with_scalars(&[min, max], &[operand])),
        ("bitcast_convert", &[operand]) => one(bitcast(op, operand)),
        ("reshape", &[operand]) => one(reshape(operand, declared)),
        ("dynamic_reshape", &[operand, sizes]) => {
            lists_of_rank(&[sizes], declared.len())?;
            one(reshape(operand, declared))
        }
        ("broadcast", &[operand]) => {
            let leading = list(op, "broadcast_sizes").iter().copied().map(Some);
            one(Ok(leading.chain(operand.iter().copied()).collect()))
        }
        ("broadcast_in_dim", &[operand]) => {
            let mut result = broadcast(op, operand, declared)?;
            // Nothing says to what a dimension should expand whose result is only bounded.
            for (&axis, &extent) in list(op, "broadcast_dimensions").iter().zip(operand) {
                result[axis as usize] = result[axis as usize].or(extent);
            }
            one(Ok(result))
        }
        ("dynamic_broadcast_in_dim", &[operand, sizes]) => {
            lists_of_rank(&[sizes], declared.len())?;
            one(broadcast(op, operand, declared))
        }
        ("transpose", &[operand]) => {
            let permutation = axes("'permutation'", list(op, "permutation"), operand.len())?;
            ensure!(permutation.len() == operand.len(), "needs a permutation");
            one(Ok(permutation.iter().map(|&axis| operand[axis]).collect()))
        }
        ("reverse", &[operand]) => {
            axes("'dimensions'", list(op, "dimensions"), operand.len())?;
            one(Ok(operand.to_vec()))
        }
        ("concatenate", inputs) => one(concatenate(op, inputs)),
        ("slice", &[operand]) => {
            let names = ["start_indices", "limit_indices", "strides"];
            one(slice(operand, names.map(|name| list(op, name))))
        }
        ("real_dynamic_slice", [operand, lists @ ..]) => {
            one(lists_of_rank(lists, operand.len()).map(|()| vec![None; operand.len()]))
        }
        ("dynamic_slice", [operand, starts @ ..]) => {
            let sizes = known(list(op, "slice_sizes"));
            one(box_fits(operand, &sizes, starts).map(|()| sizes))
        }
        ("dynamic_update_slice", [operand, update, starts @ ..]) => {
            one(box_fits(operand, update, starts).map(|()| operand.to_vec()))
        }
        ("pad", &[operand, filler]) => {
            scalars(&[filler])?;
            let names = ["edge_padding_low", "edge_padding_high", "interior_padding"];
            let paddings = paddings(names.map(|name| list(op, name)), operand.len())?;
            one(pad(operand, &paddings))
        }
        ("dynamic_pad", [operand, filler, lists @ ..]) => {
            scalars(&[filler])?;
            one(lists_of_rank(lists, operand.len()).map(|()| vec![None; operand.len()]))
        }
        ("gather", &[operand, indices]) => {
            let sizes = known(list(op, "slice_sizes"));
            one(Indexing::of_gather(op)?.windows_shape(operand, indices, &sizes))
        }
        ("dynamic_gather", &[operand, indices, sizes]) => {
            lists_of_rank(&[sizes], operand.len())?;
            let sizes = vec![None; operand.len()];
            one(Indexing::of_gather(op)?.windows_shape(operand, indices, &sizes))
        }
        ("torch_index_select", &[operand, indices]) => {
            let indexing = Indexing::of_index_select(op)?;
            let mut sizes = vec![None; operand.len()];
            for &(_, axis) in &indexing.within {
                sizes[axis] = operand[axis];
            }
            one(indexing.windows_shape(operand, indices, &sizes))
        }
        ("get_dimension_size", &[operand]) => {
            one(axis(op, "dimension", operand.len()).map(|_| Vec::new()))
        }
        ("set_dimension_size", &[operand, _]) => one(resized(op, "dimension", operand, |_| None)),
        ("dot_general" | "dot" | "einsum" | "unary_einsum", _) => {
            let rhs = operands.get(1).copied().unwrap_or_default();
            one(Contraction::read(op)?.result_shape(operands[0], rhs))
        }
        ("ragged_dot", &[lhs, rhs, sizes]) => one(Ragged::read(op)?.result_shape(lhs, rhs, sizes)),
        ("convolution", &[lhs, rhs]) => one(Convolution::read(op)?.result_shape(lhs, rhs)),
        ("dynamic_conv", &[lhs, rhs, padding]) => {
            let convolution = Convolution::read(op)?;
            common(&[padding, &known(&[convolution.windows.len() as i64, 2])])?;
            let mut result = convolution.result_shape(lhs, rhs)?;
            for &axis in &convolution.output.spatial {
                result[axis] = None;
            }
            one(Ok(result))
        }
        ("batch_norm_inference" | "batch_norm_training", [operand, features @ ..]) => {
            batch_norm(op, &[operand], features)
        }
        ("batch_norm_grad", [operand, features @ .., gradient]) => {
            batch_norm(op, &[operand, gradient], features)
        }
        ("cholesky", &[a]) => one(side_of_square(a).map(|_| a.to_vec())),
        ("triangular_solve", &[a, b]) => one(triangular_solve(op, a, b)),
        ("fft", &[operand]) => one(fft(op, operand)),
        ("rng", &[a, b, sizes]) => {
            scalars(&[a, b])?;
            one(lists_of_rank(&[sizes], declared.len()).map(|()| declared.to_vec()))
        }
        ("reduce" | "reduce_window", _) => reduce(op, operands),
        ("select_and_scatter", &[operand, source, init]) => {
            scalars(&[init])?;
            common(&[source, &window_counts(&pooling(op)?, operand)])?;
            one(Ok(operand.to_vec()))
        }
        ("map", inputs) => {
            let shape = common(inputs)?;
            let is_all = list(op, "dimensions")
                .iter()
                .copied()
                .eq(0..shape.len() as i64);
            ensure!(
                is_all,
                "needs all its dimensions, in order, as 'dimensions'"
            );
            one(Ok(shape))
        }
        ("scatter", _) => scatter(op, operands),
        ("sort", inputs) => {
            let shape = common(inputs)?;
            let rank = shape.len() as i64;
            ensure!(
                (-rank..rank).contains(&integer(op, "dimension")),
                "needs a 'dimension' within the rank {rank}"
            );
            Ok(vec![shape; inputs.len()])
        }
        ("top_k", &[operand]) => top_k(operand, integer(op, "k")),
        ("scan", _) => scan(op, operands),
        ("all_gather" | "all_to_all" | "all_reduce" | "reduce_scatter", _)
        | ("collective_broadcast" | "collective_reduce", _) => collective(op, name, operands),
        _ if name.starts_with("broadcast_") => one(implicit_broadcast(op, operands)),
        _ => one(common(operands)),
    }
}

pub fn known(sizes: &[i64]) -> Extents {
    sizes.iter().copied().map(Some).collect()
}

/// The one size that both must be. An error says that it counts `what`.
pub(super) fn agree(what: &str, first: Dim, second: Dim) -> Checked<Dim> {
    if let Some((first, second)) = first.zip(second) {
        ensure!(
            first == second,
            "needs one size for its {what}, but has {first} and {second}"
        );
    }
    Ok(first.or(second))
}

/// The one shape that all must have.
fn common(shapes: &[&[Dim]]) -> Checked<Extents> {
    let mut merged = shapes.first().copied().unwrap_or_default().to_vec();
    for shape in shapes {
        ensure!(
            extents_agree(&merged, shape),
            "needs one shape, but has {} and {}",
            show(&merged),
            show(shape)
        );
        for (extent, &other) in merged.iter_mut().zip(*shape) {
            *extent = extent.or(other);
        }
    }
    Ok(merged)
}

fn scalars(shapes: &[&[Dim]]) -> Verdict {
    match shapes.iter().find(|shape| !shape.is_empty()) {
        Some(shape) => Err(format!("needs a scalar, not the shape {}", show(shape))),
        None => Ok(()),
    }
}

/// Each of these operands has one number for each of `rank` dimensions.
fn lists_of_rank(lists: &[&[Dim]], rank: usize) -> Verdict {
    let wanted = [Some(rank as i64)];
    let check = |list: &&[Dim]| common(&[list, &wanted]).map(drop);
    lists.iter().try_for_each(check)
}

/// The shape of the `full` operands, which each of the others has unless it is a scalar.
fn with_scalars(others: &[&[Dim]], full: &[&[Dim]]) -> Checked<Extents> {
    let others = others.iter().filter(|shape| !shape.is_empty());
    common(&full.iter().chain(others).copied().collect::<Vec<_>>())
}

/// The shape with another size in the dimension that the attribute `name` gives.
fn resized(op: Op<'_>, name: &str, shape: &[Dim], size: impl Fn(i64) -> Dim) -> Checked<Extents> {
    let axis = axis(op, name, shape.len())?;
    let mut shape = shape.to_vec();
    shape[axis] = shape[axis].and_then(size);
    Ok(shape)
}

fn bitcast(op: Op<'_>, operand: &[Dim]) -> Checked<Extents> {
    let bits = |ty: &Type| match ty.lane().kind() {
        TypeKind::Complex(part) => (true, part.bit_width().map(|width| 2 * width)),
        _ => (false, ty.lane().bit_width()),
    };
    let (from_complex, from) = bits(op.operand(0).ty());
    let (to_complex, to) = bits(op.result(0).ty());
    let [from, to] = [from, to].map(|width| i64::from(width.unwrap_or(0)));
    ensure!(
        from_complex == to_complex && from.min(to) > 0 && from.max(to) % from.min(to) == 0,
        "cannot regroup the bits of its operand as those of its result"
    );
    let mut result = operand.to_vec();
    if from > to {
        result.push(Some(from / to));
    } else if from < to {
        let last = result.pop().unwrap_or(Some(1));
        agree("last dimension", last, Some(to / from))?;
    }
    Ok(result)
}

fn count(shape: &[Dim]) -> Dim {
    let multiply = |count: i64, extent: &Dim| Some(count.saturating_mul((*extent)?));
    shape.iter().try_fold(1, multiply)
}

pub fn reshape(operand: &[Dim], result: &[Dim]) -> Checked<Extents> {
    agree("elements", count(operand), count(result))?;
    Ok(result.to_vec())
}

/// Each dimension of the operand has the size 1, or that of the result's to which it goes.
pub fn broadcast(op: Op<'_>, operand: &[Dim], result: &[Dim]) -> Checked<Extents> {
    let targets = list(op, "broadcast_dimensions");
    let targets = axes("'broadcast_dimensions'", targets, result.len())?;
    let rank = operand.len();
    ensure!(targets.len() == rank, "needs {rank} broadcast dimensions");
    let mut result = result.to_vec();
    for (&extent, axis) in operand.iter().zip(targets) {
        if extent != Some(1) {
            result[axis] = agree("broadcast dimension", extent, result[axis])?;
        }
    }
    Ok(result)
}

/// For each operand of a `chlo.broadcast_…`, the dimensions of the result that its own become.
pub fn implicit_axes(op: Op<'_>) -> Checked<Vec<Vec<usize>>> {
    let ranks = op.operands().map(|operand| extents_of(operand).len());
    let greatest = ranks.clone().max().unwrap_or(0);
    let given = list(op, "broadcast_dimensions");
    let axes_of = |rank: usize| {
        if given.is_empty() || rank == greatest {
            return Ok((greatest - rank..greatest).collect());
        }
        ensure!(given.len() == rank, "needs {rank} broadcast dimensions");
        axes("'broadcast_dimensions'", given, greatest)
    };
    ranks.map(axes_of).collect()
}

fn implicit_broadcast(op: Op<'_>, operands: &[&[Dim]]) -> Checked<Extents> {
    let rank = operands.iter().map(|shape| shape.len()).max();
    let mut result = vec![Some(1); rank.unwrap_or(0)];
    for (shape, axes) in operands.iter().zip(implicit_axes(op)?) {
        for (&extent, axis) in shape.iter().zip(axes) {
            result[axis] = match (result[axis], extent) {
                (Some(1), other) | (other, Some(1)) => other,
                (first, second) => agree("broadcast dimension", first, second)?,
            };
        }
    }
    Ok(result)
}

fn concatenate(op: Op<'_>, inputs: &[&[Dim]]) -> Checked<Extents> {
    let axis = axis(op, "dimension", inputs[0].len())?;
    let mut result = resized(op, "dimension", inputs[0], |_| None)?;
    let mut total = Some(0_i64);
    for input in inputs {
        result = common(&[&result, &resized(op, "dimension", input, |_| None)?])?;
        total = total.zip(input[axis]).map(|(a, b)| a.saturating_add(b));
    }
    result[axis] = total;
    Ok(result)
}

pub fn slice(operand: &[Dim], [starts, limits, strides]: [&[i64]; 3]) -> Checked<Extents> {
    let rank = operand.len();
    ensure!(
        [starts.len(), limits.len(), strides.len()] == [rank; 3],
        "needs {rank} ranges"
    );
    let size = |axis: usize| {
        let [start, limit, stride] = [starts, limits, strides].map(|list| list[axis]);
        ensure!(
            0 <= start && start <= limit && operand[axis].is_none_or(|extent| limit <= extent),
            "has the range {start}:{limit} in dimension {axis} of the shape {}",
            show(operand)
        );
        ensure!(stride > 0, "needs positive strides");
        Ok(Some(((limit - start) as u64).div_ceil(stride as u64) as i64))
    };
    (0..rank).map(size).collect()
}

/// A box of these sizes fits in the operand, and there is a start for each dimension.
fn box_fits(operand: &[Dim], sizes: &[Dim], starts: &[&[Dim]]) -> Verdict {
    let rank = operand.len();
    ensure!(starts.len() == rank, "needs {rank} start indices");
    let fits = |(size, extent): (&Dim, &Dim)| {
        size.is_none_or(|size| (0..=extent.unwrap_or(size)).contains(&size))
    };
    ensure!(
        sizes.len() == rank && sizes.iter().zip(operand).all(fits),
        "cannot fit the shape {} in the shape {}",
        show(sizes),
        show(operand)
    );
    scalars(starts)
}

pub fn pad(operand: &[Dim], paddings: &[Padding]) -> Checked<Extents> {
    let padded = |(extent, padding): (&Dim, &Padding)| extent.map(|size| padding.padded(size));
    let result: Extents = operand.iter().zip(paddings).map(padded).collect();
    ensure!(
        result.iter().flatten().all(|&size| size >= 0),
        "removes more elements than there are"
    );
    Ok(result)
}
