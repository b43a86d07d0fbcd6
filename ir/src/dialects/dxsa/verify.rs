//! The rules of each op alone. What concerns a whole shader is checked when it is launched.

use std::ops::RangeInclusive;

use super::operands;
use crate::dialects::checks::integer;
use crate::module::Op;
use crate::schema::{Verdict, ensure};
use crate::uniqued::Attr;

const MAX_SHARED_BYTES: i64 = 32768;

fn has_flag(op: Op<'_>, flag: &str) -> bool {
    op.attr("flags")
        .is_some_and(|flags| flags.keywords().any(|keyword| keyword == flag))
}

fn dimension(op: Op<'_>) -> &str {
    op.attr("dim").and_then(Attr::keyword).unwrap_or_default()
}

/// The attribute `name`, which a message calls `what`, is positive and at most `most`.
pub(super) fn positive(op: Op<'_>, name: &str, what: &str, most: i64) -> Verdict {
    let value = integer(op, name);
    ensure!(value > 0, "{what} must be positive, but is {value}");
    ensure!(
        value <= most,
        "{what} must be at most {most}, but is {value}"
    );
    Ok(())
}

pub(super) fn within(op: Op<'_>, name: &str, what: &str, range: RangeInclusive<i64>) -> Verdict {
    let value = integer(op, name);
    ensure!(
        range.contains(&value),
        "{what} must be in [{}, {}], but is {value}",
        range.start(),
        range.end()
    );
    Ok(())
}

fn whole_words(op: Op<'_>, name: &str, what: &str) -> Verdict {
    let value = integer(op, name);
    ensure!(
        value % 4 == 0,
        "{what} must be a multiple of 4, but is {value}"
    );
    Ok(())
}

fn all_or_none(op: Op<'_>, names: [&str; 3]) -> Verdict {
    let count = names.iter().filter(|name| op.has_attr(name)).count();
    ensure!(
        matches!(count, 0 | 3),
        "needs all of {}, or none",
        names.join(", ")
    );
    Ok(())
}

pub(super) fn module(op: Op<'_>) -> Verdict {
    all_or_none(op, ["stage", "major", "minor"])?;
    within(op, "major", "major version", 0..=255)?;
    within(op, "minor", "minor version", 0..=255)
}

pub(super) fn index_range(op: Op<'_>) -> Verdict {
    positive(op, "count", "count", i64::MAX)?;
    let kind = operands(op)
        .and_then(|operands| Some(operands.first()?.kind))
        .unwrap_or_default();
    ensure!(
        matches!(kind, "v" | "o" | "vpc"),
        "operand must be an input, output or patch-constant register, but is '{kind}'"
    );
    Ok(())
}

pub(super) fn tessellation_factor(op: Op<'_>) -> Verdict {
    let factor = f32::from_bits(op.attr("factor").and_then(Attr::as_u64).unwrap_or(0) as u32);
    ensure!(
        (1.0..=64.0).contains(&factor),
        "tessellation factor must be in [1.0, 64.0], but is {factor:?}"
    );
    Ok(())
}

pub(super) fn raw_shared(op: Op<'_>) -> Verdict {
    positive(op, "bytes", "byte count", MAX_SHARED_BYTES)?;
    whole_words(op, "bytes", "byte count")
}

pub(super) fn structured_shared(op: Op<'_>) -> Verdict {
    positive(op, "struct_byte_stride", "stride", MAX_SHARED_BYTES)?;
    positive(op, "count", "count", 8192)?;
    whole_words(op, "struct_byte_stride", "stride")?;
    let size = integer(op, "struct_byte_stride") * integer(op, "count");
    ensure!(
        size <= MAX_SHARED_BYTES,
        "total size, stride × count, must be at most {MAX_SHARED_BYTES}, but is {size}"
    );
    Ok(())
}

pub(super) fn stride(op: Op<'_>) -> Verdict {
    positive(op, "struct_byte_stride", "stride", i64::MAX)?;
    whole_words(op, "struct_byte_stride", "stride")
}

pub(super) fn bounds(op: Op<'_>) -> Verdict {
    all_or_none(op, ["lbound", "ubound", "space"])?;
    let [low, high] = ["lbound", "ubound"].map(|name| integer(op, name) as u32);
    ensure!(
        low <= high,
        "needs lbound <= ubound, compared unsigned, but has {low} and {high}"
    );
    Ok(())
}

pub(super) fn no_counter(op: Op<'_>) -> Verdict {
    let flag = "hasOrderPreservingCounter";
    ensure!(
        !has_flag(op, flag),
        "has {flag}, but the counter flag is only for structured UAVs"
    );
    Ok(())
}

pub(super) fn uav_dimension(op: Op<'_>) -> Verdict {
    let dimension = dimension(op);
    ensure!(
        !dimension.starts_with("texturecube") && !dimension.starts_with("texture2dms"),
        "dimension cannot be a cube or multisampled one, but is {dimension}"
    );
    Ok(())
}

pub(super) fn sample_count(op: Op<'_>) -> Verdict {
    within(op, "sample_count", "sample_count", 0..=127)?;
    let dimension = dimension(op);
    match (
        dimension.starts_with("texture2dms"),
        op.attr("sample_count").and_then(Attr::as_i64),
    ) {
        (true, None) => Err(format!(
            "needs a sample_count for the multisampled dimension {dimension}"
        )),
        (false, Some(count)) => Err(format!(
            "has a sample_count of {count}, but {dimension} is not multisampled"
        )),
        _ => Ok(()),
    }
}

pub(super) fn indexable_temp(op: Op<'_>) -> Verdict {
    positive(op, "size", "size", 4096)?;
    within(op, "components", "number of components", 1..=4)
}

pub(super) fn thread_group(op: Op<'_>) -> Verdict {
    let limits = [("x", 1024), ("y", 1024), ("z", 64)];
    limits
        .iter()
        .try_for_each(|(axis, _)| positive(op, axis, &format!("size in {axis}"), i64::MAX))?;
    limits
        .iter()
        .try_for_each(|&(axis, most)| positive(op, axis, &format!("size in {axis}"), most))?;
    let threads: i64 = limits.iter().map(|(axis, _)| integer(op, axis)).product();
    ensure!(
        threads <= 1024,
        "product of the sizes must be at most 1024, but is {threads}"
    );
    Ok(())
}

pub(super) fn instance_count(op: Op<'_>) -> Verdict {
    ensure!(
        integer(op, "count") != 0,
        "instance count must not be zero, but is 0"
    );
    Ok(())
}

pub(super) fn stream(op: Op<'_>) -> Verdict {
    within(op, "stream", "stream index", 0..=3)
}

pub(super) fn sync(op: Op<'_>) -> Verdict {
    ensure!(
        !(has_flag(op, "uav_global") && has_flag(op, "uav_group")),
        "has both uav_global and uav_group, which are mutually exclusive"
    );
    Ok(())
}

pub(super) fn unknown(op: Op<'_>) -> Verdict {
    ensure!(
        op.attr("tokens").and_then(Attr::as_dense_array) != Some(&[]),
        "tokens must not be empty"
    );
    Ok(())
}

pub(super) fn texel_offsets(op: Op<'_>) -> Verdict {
    ["u", "v", "w"]
        .iter()
        .try_for_each(|axis| within(op, axis, &format!("texel offset {axis}"), -8..=7))
}
