//! Where the machine gives an op of MLIR a meaning that its documentation does not promise. A pass
//! need not keep that meaning, so a difference that may rest on it is no mismatch.
//!
//! It errs toward excusing a difference. Other inputs mostly show a real fault as well.

use mliri_interp::{Reason, Stop, Ub, Value};
use mliri_ir::{Attr, Op, TypeKind};
use mliri_semantics::{Cause, Number, float};

use super::execution::{Observation, Subject};
use super::judge::Judgement;
use super::ladder::{Difference, Site};
use super::leaves::Leaf;
use super::symbols::descendants;
use super::watching::{Execution, Watched, extents, watch};
use super::{Input, Side};

/// The ops of `complex` that work on each part by itself, so that IEEE 754 says what they give.
const PARTWISE_COMPLEX_OPS: [&str; 11] = [
    "add", "sub", "neg", "conj", "create", "constant", "re", "im", "eq", "neq", "bitcast",
];
/// What terms of about 1 may leave when they cancel, in units in their last place.
const CANCELLED_UNITS: f64 = 2.0;
/// The ops of `math` on floats that have one right result.
const EXACT_MATH_OPS: [&str; 10] = [
    "absf",
    "ceil",
    "floor",
    "round",
    "roundeven",
    "trunc",
    "copysign",
    "fma",
    "sqrt",
    "clampf",
];

/// The judgement, if the `differences` between the runs may rest on such a meaning.
pub(super) fn excuse(
    [before, after]: [&Subject<'_>; 2],
    input: &Input,
    runs: [&Observation; 2],
    differences: &[Difference],
) -> Option<Judgement> {
    if before.interface.rules.is_llvm {
        return None;
    }
    if has_op(after, |op| op.name() == "spirv.module") {
        let message = "the runs differ, but a pass has left a stub for code that is now SPIR-V";
        return Some(Judgement::Inconclusive(
            Some(Side::After),
            Stop::unsupported(message),
        ));
    }
    if is_affine_overflow(runs[1], differences) {
        // Passes regroup affine expressions freely, and the dialect has no rule for overflow.
        let message = "an affine expression overflows only after the pass";
        return Some(Judgement::Inconclusive(None, Stop::limit(message)));
    }
    let are_within = |units| {
        differences
            .iter()
            .all(|it| is_near_zero(runs, it.site, units))
    };
    let is_replaced = before.interface.rules.replaces_approximations;
    if is_replaced && are_within(0.0) && has_op(before, is_approximate_math) {
        return Some(open(
            "the sign of a zero that an approximate function gives",
        ));
    }
    if are_within(CANCELLED_UNITS) && has_op(before, is_complex_function) {
        return Some(open("the part of a complex result in which terms cancel"));
    }
    let of_new_fault = runs[1]
        .is_undefined()
        .then(|| of_new_fault(before, after, input, runs));
    of_new_fault
        .flatten()
        .or_else(|| find(before, input, has_open_values, open_value))
}

/// The judgement of an input on which only the program after is undefined, if that is no fault.
fn of_new_fault(
    before: &Subject<'_>,
    after: &Subject<'_>,
    input: &Input,
    runs: [&Observation; 2],
) -> Option<Judgement> {
    let culprit = runs[1].stop()?.op().map(|op| after.program.module().op(op));
    let is_of_device = culprit.is_some_and(|op| op.name().starts_with("nvgpu."));
    let has_launch = has_op(before, |op| op.name().starts_with("gpu.launch"));
    if is_of_device && !has_launch && before.interface.launch.is_none() {
        let stop = Stop::unsupported("an op of `nvgpu` in a function that nothing launches");
        return Some(Judgement::Inconclusive(Some(Side::After), stop));
    }
    let is_stray = |warning: &Stop| warning.reason() == Reason::Undefined(Ub::OutOfBounds);
    if runs[0].warnings.iter().any(is_stray) {
        return Some(open("a vector access beyond the end of a dimension"));
    }
    find(before, input, has_open_addresses, open_address)
}

fn open(what: &str) -> Judgement {
    let message = format!("the runs differ, but nothing is promised of {what}");
    Judgement::Inconclusive(None, Stop::unsupported(message))
}

fn undefined(op: Op<'_>, kind: Ub, message: &str) -> Judgement {
    Judgement::Undefined(Stop::ub(kind, message).at(op.id()))
}

fn has_op(subject: &Subject<'_>, is_wanted: impl Fn(Op<'_>) -> bool) -> bool {
    descendants(subject.program.module().root()).any(is_wanted)
}

fn find(
    before: &Subject<'_>,
    input: &Input,
    is_watched: fn(Op<'_>) -> bool,
    look: fn(&Execution<'_>) -> Option<Judgement>,
) -> Option<Judgement> {
    match watch(before, input, is_watched, look) {
        Watched::Found(judgement) => Some(judgement),
        Watched::Nothing | Watched::TooLong => None,
    }
}

fn scalar_at(run: &Observation, site: Site) -> Option<(Leaf, Number)> {
    match site {
        Site::Scalar { place, index } => run.scalar(place, index),
        _ => None,
    }
}

fn is_affine_overflow(after: &Observation, differences: &[Difference]) -> bool {
    differences.iter().all(|difference| {
        let poison = match (difference.site, after.stop()) {
            (Site::Ending, Some(stop)) if stop.message().ends_with("overflows `index`") => {
                return true;
            }
            (Site::Ending, Some(stop)) => stop.origin(),
            (site, _) => scalar_at(after, site).and_then(|(_, number)| number.as_poison()),
        };
        poison.is_some_and(|poison| poison.cause == Cause::AffineOverflow)
    })
}

/// Whether both runs have a float there that is at most so many units in the last place of 1.
fn is_near_zero(runs: [&Observation; 2], site: Site, units: f64) -> bool {
    runs.iter().all(|run| {
        let Some((Leaf::Float(format), number)) = scalar_at(run, site) else {
            return false;
        };
        let greatest = units / (1_u128 << (format.precision() - 1)) as f64;
        float::to_f64(format, &number).is_some_and(|value| value.abs() <= greatest)
    })
}

fn is_approximate_math(op: Op<'_>) -> bool {
    let name = op.name().strip_prefix("math.");
    let gives_float = op
        .results()
        .any(|it| it.ty().lane().float_format().is_some());
    gives_float && name.is_some_and(|name| !EXACT_MATH_OPS.contains(&name))
}

/// Whether it is an op of `complex` that has several usual formulas. A product has only one.
fn is_complex_function(op: Op<'_>) -> bool {
    let name = op.name().strip_prefix("complex.");
    name.is_some_and(|name| name != "mul" && !PARTWISE_COMPLEX_OPS.contains(&name))
}

fn has_open_values(op: Op<'_>) -> bool {
    match op.name().split_once('.') {
        Some(("complex", name)) => !PARTWISE_COMPLEX_OPS.contains(&name),
        Some(("tosa", name)) => name != "const_shape",
        _ => false,
    }
}

fn open_value(execution: &Execution<'_>) -> Option<Judgement> {
    let Execution {
        op,
        operands,
        results,
    } = execution;
    let mut typed = op.operands().zip(operands).chain(op.results().zip(results));
    if op.name().starts_with("tosa.") {
        // The dialect's types rule out a size of 0, which the verifier sees only if it is static.
        let is_empty = |(declared, value): (mliri_ir::Value<'_>, &Value)| {
            declared.ty().ranked_shape().is_some() && extents(value).contains(&0)
        };
        let message = "a tensor of TOSA has no elements";
        return typed
            .any(is_empty)
            .then(|| undefined(*op, Ub::Precondition, message));
    }
    // The machine follows Annex G of C, which the dialect does not mention.
    let is_special = |(declared, value): (mliri_ir::Value<'_>, &Value)| {
        let (TypeKind::Complex(part), Ok(number)) = (declared.ty().kind(), value.complex()) else {
            return false;
        };
        let as_f64 = |it| {
            part.float_format()
                .and_then(|format| float::to_f64(format, it))
        };
        [&number.re, &number.im]
            .into_iter()
            .filter_map(as_f64)
            .any(|it| !it.is_finite())
    };
    let message = "a complex number has an infinite or NaN part";
    typed
        .any(is_special)
        .then(|| Judgement::Inconclusive(None, Stop::limit(message)))
}

fn has_open_addresses(op: Op<'_>) -> bool {
    matches!(
        op.name(),
        "vector.transfer_read"
            | "vector.transfer_write"
            | "vector.gather"
            | "vector.scatter"
            | "memref.assume_alignment"
    )
}

fn open_address(execution: &Execution<'_>) -> Option<Judgement> {
    match execution.op.name() {
        "memref.assume_alignment" => misaligned_element(execution),
        "vector.gather" | "vector.scatter" => carrying_index(execution),
        _ => stray_transfer(execution),
    }
}

/// The values of the operands with this name in the op's row.
fn named<'e>(execution: &'e Execution<'_>, name: &str) -> Option<&'e [Value]> {
    execution.operands.get(execution.op.operands_named(name)?)
}

/// The op speaks of "the underlying buffer". MLIR's runtime check takes that for the start of the
/// buffer, and its lowering for the first element.
fn misaligned_element(execution: &Execution<'_>) -> Option<Judgement> {
    let op = execution.op;
    let memref = execution.operands.first()?.memref().ok()?;
    let alignment = op.attr("alignment")?.as_i64()?;
    let width = op.operand(0).ty().element()?.bit_width().unwrap_or(8);
    let bytes = memref.offset.wrapping_mul(width.div_ceil(8).into());
    let message = "the offset of a memref is no multiple of its assumed alignment";
    (bytes.checked_rem(alignment)? != 0).then(|| undefined(op, Ub::Precondition, message))
}

/// The machine lets the index of a lane carry into the outer dimensions, as the vectorizer of
/// `linalg` needs. `vector.gather` calls such an index out of bounds.
fn carrying_index(execution: &Execution<'_>) -> Option<Judgement> {
    let size = *extents(named(execution, "base")?.first()?).last()?;
    let start = named(execution, "offsets")?
        .last()?
        .to_i64("the index")
        .ok()?;
    let indices = named(execution, "indices")?.first()?.tensor().ok()?;
    let mask = named(execution, "mask")?.first()?.tensor().ok()?;
    let carries = |(index, bit): (Value, Value)| {
        let index = index.to_i64("the index").unwrap_or(0).saturating_add(start);
        bit == Value::bool(true) && !(0..size).contains(&index)
    };
    let mut lanes = indices.iter().zip(mask.iter());
    lanes
        .any(carries)
        .then(|| open("an index of a gather or scatter that leaves its row"))
}

/// The machine checks only the lanes that a transfer accesses, and there may be none. But
/// "non-vector dimensions *must* always be in-bounds", and the others may run out of bounds only
/// "as the index increases", where `in_bounds` is false.
fn stray_transfer(execution: &Execution<'_>) -> Option<Judgement> {
    let op = execution.op;
    let sizes = extents(named(execution, "base")?.first()?);
    let results = &op.attr("permutation_map")?.as_affine_map()?.results;
    let promises = op.attr("in_bounds").and_then(Attr::as_array)?;
    let may_run_over = |axis: usize| {
        let mut moving = results.iter().zip(promises);
        moving.any(|(result, promise)| {
            result.as_dim() == Some(axis) && promise.as_bool() == Some(false)
        })
    };
    let is_stray = |(axis, (index, size)): (usize, (&Value, i64))| {
        let index = index.to_i64("the index").unwrap_or(0);
        index < 0 || index >= size && !may_run_over(axis)
    };
    let mut starts = named(execution, "indices")?.iter().zip(sizes).enumerate();
    let message = "a transfer starts outside its base";
    starts
        .any(is_stray)
        .then(|| undefined(op, Ub::OutOfBounds, message))
}
