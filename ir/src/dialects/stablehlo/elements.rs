//! The constraints of ops on the types of their elements.

use mliri_semantics::float::Format;

use super::attributes::list;
use crate::dialects::checks::{extents_agree, integer, items, source_and_result};
use crate::module::{Op, Value};
use crate::schema::{Verdict, ensure};
use crate::uniqued::{Attr, Granularity, Type, TypeKind};

/// Whether two element types are the same but for their scales and zero points.
pub(super) fn same_baseline(first: &Type, second: &Type) -> bool {
    match first.as_quantized().zip(second.as_quantized()) {
        Some((first, second)) => {
            (first.width, first.is_signed, first.expressed)
                == (second.width, second.is_signed, second.expressed)
        }
        None => first == second,
    }
}

/// Whether one value can have both types.
pub(super) fn compatible(first: &Type, second: &Type) -> bool {
    match (first.kind(), second.kind()) {
        (TypeKind::Tensor { shape: Some(a), .. }, TypeKind::Tensor { shape: Some(b), .. }) => {
            first.lane() == second.lane() && extents_agree(a, b)
        }
        _ => first == second,
    }
}

fn all_alike<'m>(
    values: impl IntoIterator<Item = Value<'m>>,
    are_alike: fn(&Type, &Type) -> bool,
) -> Verdict {
    let elements: Vec<_> = values.into_iter().map(|value| value.ty().lane()).collect();
    match elements
        .windows(2)
        .find(|pair| !are_alike(pair[0], pair[1]))
    {
        Some([first, second]) => Err(format!(
            "needs one element type, but has {first} and {second}"
        )),
        _ => Ok(()),
    }
}

/// All operands and results have one element type, though their quantization may differ.
pub(super) fn computes(op: Op<'_>) -> Verdict {
    all_alike(op.operands().chain(op.results()), same_baseline)
}

pub(super) fn operands_agree(op: Op<'_>) -> Verdict {
    all_alike(op.operands(), same_baseline)
}

pub(super) fn select(op: Op<'_>) -> Verdict {
    all_alike(op.operands().skip(1).chain(op.results()), same_baseline)
}

/// The elements of the first result are copies from the first `count` operands.
fn moves(op: Op<'_>, count: usize) -> Verdict {
    all_alike(op.operands().take(count).chain([op.result(0)]), Type::eq)
}

pub(super) fn moves_first(op: Op<'_>) -> Verdict {
    moves(op, 1)
}

pub(super) fn moves_first_two(op: Op<'_>) -> Verdict {
    moves(op, 2)
}

pub(super) fn moves_all(op: Op<'_>) -> Verdict {
    moves(op, usize::MAX)
}

/// As [`moves_first`], for a `reshape`, a broadcast or a `transpose`. If the scales go by an axis,
/// each moves with its slice.
pub(super) fn moves_with_scales(op: Op<'_>) -> Verdict {
    let (operand, result) = source_and_result(op);
    let quantized = operand
        .lane()
        .as_quantized()
        .zip(result.lane().as_quantized());
    let Some((from, to)) = quantized else {
        return moves_first(op);
    };
    let (&Granularity::Axis(source), &Granularity::Axis(target)) =
        (&from.granularity, &to.granularity)
    else {
        return moves_first(op);
    };
    let follows = |name, from: usize, to: usize| list(op, name).get(from) == Some(&(to as i64));
    let slices_before = |ty: &Type, axis: usize| {
        let leading = ty.ranked_shape()?.get(..axis)?;
        leading
            .iter()
            .try_fold(1_i64, |count, &extent| count.checked_mul(extent?))
    };
    let axis_moves_along = if op.has_attr("permutation") {
        follows("permutation", target, source)
    } else if op.has_attr("broadcast_dimensions") {
        follows("broadcast_dimensions", source, target)
    } else {
        let counts = slices_before(operand, source).zip(slices_before(result, target));
        counts.is_none_or(|(before, after)| before == after)
    };
    let keeps_scales = match from.scalings[..] {
        [only] => to.scalings.iter().all(|&scaling| scaling == only),
        _ => from.scalings == to.scalings,
    };
    ensure!(
        axis_moves_along && keeps_scales && same_baseline(operand.lane(), result.lane()),
        "needs each scale of {operand} to stay with its slice, which {result} does not say"
    );
    Ok(())
}

/// Either all tensors of a product are quantized, or none, or just the right operand.
pub(super) fn product(op: Op<'_>) -> Verdict {
    let types = [op.operand(0), op.operand(1), op.result(0)].map(Value::ty);
    let [lhs, rhs, result] = types.map(|ty| ty.lane().as_quantized().is_some());
    ensure!(
        lhs == result && (rhs || !lhs),
        "needs all its tensors quantized, or none, or just its right operand"
    );
    ensure!(
        !rhs || types.iter().all(|ty| expressed(ty) == expressed(types[1])),
        "needs its operands and its result to express one float type"
    );
    ensure!(
        items(op, "precision_config").len() <= 2,
        "has more precisions than operands"
    );
    Ok(())
}

/// The elements of each result are copies from the operand in its place.
pub(super) fn moves_each(op: Op<'_>) -> Verdict {
    let mut pairs = op.operands().zip(op.results());
    pairs.try_for_each(|(operand, result)| all_alike([operand, result], Type::eq))
}

/// The type of a complex element's parts, and any other element itself.
fn real_part(ty: &Type) -> &Type {
    match ty.lane().kind() {
        TypeKind::Complex(part) => part,
        _ => ty.lane(),
    }
}

pub(super) fn gives_real_part(op: Op<'_>) -> Verdict {
    let (operand, result) = source_and_result(op);
    let part = real_part(operand);
    ensure!(
        same_baseline(part, result.lane()),
        "needs a result of {part}"
    );
    Ok(())
}

pub(super) fn complex(op: Op<'_>) -> Verdict {
    let part = real_part(op.result(0).ty());
    ensure!(
        op.operands().all(|operand| operand.ty().lane() == part),
        "needs operands of {part}"
    );
    Ok(())
}

pub(super) fn fft(op: Op<'_>) -> Verdict {
    let (operand, result) = source_and_result(op);
    let wanted = match op.attr("fft_type").and_then(Attr::keyword) {
        Some("RFFT") => [false, true],
        Some("IRFFT") => [true, false],
        _ => [true, true],
    };
    let are_complex = [operand, result].map(|ty| real_part(ty) != ty.lane());
    ensure!(
        are_complex == wanted && real_part(operand) == real_part(result),
        "cannot transform {operand} into {result}"
    );
    Ok(())
}

pub(super) fn reduce_precision(op: Op<'_>) -> Verdict {
    ensure!(
        integer(op, "exponent_bits") >= 1 && integer(op, "mantissa_bits") >= 0,
        "needs at least one bit of exponent"
    );
    Ok(())
}

/// The format of a float, or of the float that a quantized integer stands for.
fn expressed(ty: &Type) -> Option<Format> {
    match ty.lane().as_quantized() {
        Some(quantized) => Some(quantized.expressed),
        None => ty.lane().float_format(),
    }
}

pub(super) fn keeps_expressed_type(op: Op<'_>) -> Verdict {
    let (operand, result) = source_and_result(op);
    ensure!(
        expressed(operand) == expressed(result),
        "needs {operand} and {result} to express one float type"
    );
    Ok(())
}

/// A quantized constant is written as its stored integers.
pub(super) fn constant(op: Op<'_>) -> Verdict {
    let ty = op.result(0).ty();
    let fits = |written: &Type| match ty.lane().as_quantized() {
        Some(quantized) => {
            written.ranked_shape() == ty.ranked_shape()
                && written.lane().bit_width() == Some(quantized.width)
        }
        None => written == ty,
    };
    ensure!(
        op.attr("value").and_then(Attr::ty).is_some_and(fits),
        "needs a value of its result's type, {ty}"
    );
    Ok(())
}

pub(super) fn tuple(op: Op<'_>) -> Verdict {
    let parts = op.operands().map(|operand| operand.ty().clone()).collect();
    let wanted = Type::new(TypeKind::Tuple(parts));
    ensure!(*op.result(0).ty() == wanted, "needs the result {wanted}");
    Ok(())
}

pub(super) fn get_tuple_element(op: Op<'_>) -> Verdict {
    let (operand, result) = source_and_result(op);
    let index = integer(op, "index");
    let part = match operand.kind() {
        TypeKind::Tuple(parts) => parts.get(index as usize),
        _ => None,
    };
    ensure!(
        part == Some(result),
        "needs a tuple whose element {index} is {result}"
    );
    Ok(())
}
