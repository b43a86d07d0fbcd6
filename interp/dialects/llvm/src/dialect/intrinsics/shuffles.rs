//! Intrinsics that make vectors or move their lanes, for fixed and scalable vectors alike.

use mliri_ir::{Type, TypeKind};
use mliri_kit::lanewise::{self, lane_width};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Fill, Value, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::int::{self, BinaryOp, Flags, Predicate};
use mliri_semantics::{Cause, Number};

use super::mask::{Mask, disabled, explicit_length};
use super::signature::{immediate, signed_immediate};
use super::table::{add, add_with_op, alias};
use super::{fill_for, fill_result, give_lanes, give_struct, result_shape};

pub(super) fn register(ops: &mut Ops) {
    add_with_op(ops, "llvm.stepvector", "-> K", step_vector);
    alias(
        ops,
        "llvm.experimental.stepvector",
        "-> K",
        "llvm.intr.stepvector",
    );
    add_with_op(ops, "llvm.get.active.lane.mask", "i i -> M", active_lanes);
    add(ops, "llvm.loop.dependence.war.mask", "p p # -> M", |cx| {
        safe_lanes(cx, |distance| distance.max(0))
    });
    add(ops, "llvm.loop.dependence.raw.mask", "p p # -> M", |cx| {
        safe_lanes(cx, i128::abs)
    });

    add_with_op(ops, "llvm.vector.extract", "V # -> W", |cx| {
        let whole = cx.operand(0)?;
        match first_lane(cx, 1, cx.result_type(0), whole.tensor()?.len())? {
            Some(first) => Flow::result(
                whole
                    .tensor()?
                    .gather(&result_shape(cx), |lane| first + lane)?,
            ),
            None => fill_result(cx, Fill::Poison(cx.env.poison(Cause::LaneOutOfRange))),
        }
    });
    add_with_op(ops, "llvm.vector.insert", "V W # -> V", |cx| {
        let part = cx.operand(1)?;
        let mut whole = cx.take(0)?;
        let Some(first) = first_lane(cx, 2, cx.operand_type(1), whole.tensor()?.len())? else {
            return fill_result(cx, Fill::Poison(cx.env.poison(Cause::LaneOutOfRange)));
        };
        let lanes = whole.tensor_mut()?;
        part.tensor()?
            .iter()
            .enumerate()
            .try_for_each(|(lane, value)| lanes.set(first + lane, value))?;
        Flow::result(whole)
    });
    add_with_op(ops, "llvm.vector.interleave2", "V V -> W", |cx| {
        interleave(cx, 2)
    });
    add_with_op(ops, "llvm.vector.deinterleave2", "W -> V V", |cx| {
        deinterleave(cx, 2)
    });
    for factor in 3..=8 {
        let parts = "V ".repeat(factor);
        add(
            ops,
            &format!("llvm.vector.interleave{factor}"),
            &format!("{parts}-> W"),
            move |cx| interleave(cx, factor),
        );
        let name = format!("llvm.vector.deinterleave{factor}");
        add(ops, &name, &format!("W -> {parts}"), move |cx| {
            deinterleave(cx, factor)
        });
    }
    add(ops, "llvm.vector.reverse", "V -> V", |cx| {
        let vector = cx.operand(0)?;
        let vector = vector.tensor()?;
        Flow::result(vector.gather(vector.shape(), |lane| vector.len() - 1 - lane)?)
    });
    add(ops, "llvm.vector.splice.left", "V V # -> V", |cx| {
        splice(cx, |offset, _| offset)
    });
    add(ops, "llvm.vector.splice.right", "V V # -> V", |cx| {
        splice(cx, |offset, len| len.saturating_sub(offset))
    });
    add(ops, "llvm.vector.splice", "V V # -> V", |cx| {
        splice(cx, from_either_end)
    });
    add(
        ops,
        "llvm.experimental.vector.compress",
        "V M V -> V",
        |cx| {
            let source = cx.operand(0)?;
            let mut result = cx.operand(2)?;
            let lanes = match Mask::of(cx, 1)?.enabled() {
                Ok(lanes) => lanes,
                Err(fill) => return fill_result(cx, fill),
            };
            for (position, lane) in lanes.into_iter().enumerate() {
                result
                    .tensor_mut()?
                    .set(position, source.tensor()?.get(lane))?;
            }
            Flow::result(result)
        },
    );
    add(ops, "llvm.experimental.vp.reverse", "V M l -> V", |cx| {
        let vector = cx.operand(0)?;
        let mask = Mask::predicated(cx, 1)?;
        let off = disabled(cx, cx.result_type(0).lane())?;
        give_lanes(cx, |_, lane| {
            mask.guard(lane, off.clone(), || {
                Ok(vector.tensor()?.get(mask.length - 1 - lane))
            })
        })
    });
    add(
        ops,
        "llvm.experimental.vp.splice",
        "V V # M l l -> V",
        splice_predicated,
    );
}

fn lane_count(cx: &OpContext<'_>, ty: &Type) -> usize {
    static_shape(ty, cx.layout()).map_or(0, |shape| shape.iter().product())
}

fn step_vector(cx: &mut OpContext<'_>) -> Step {
    let width = lane_width(cx.result_type(0))?;
    give_lanes(
        cx,
        |_, lane| Ok(Number::from_u64(width, lane as u64).into()),
    )
}

/// LangRef: `base + lane < n`, where the sum does not wrap.
fn active_lanes(cx: &mut OpContext<'_>) -> Step {
    let [base, end] = lanewise::operands(cx)?;
    if cx.operand_type(0) != cx.operand_type(1) {
        return Err(Stop::invalid("the base and the bound must have one type"));
    }
    let remaining = int::binary(
        BinaryOp::USubSat,
        Flags::NONE,
        end.number()?,
        base.number()?,
        &mut cx.env,
    )?;
    let remaining = int::cast(
        int::Cast::ZExt,
        remaining.width().max(64),
        Flags::NONE,
        &remaining,
        &mut cx.env,
    );
    give_lanes(cx, |cx, lane| {
        let lane = Number::from_u64(remaining.width(), lane as u64);
        Ok(int::compare(Predicate::Ult, &lane, &remaining, &mut cx.env).into())
    })
}

/// The lanes before the first that depends on another. `gap` takes the distance of the second
/// pointer from the first, and gives the bytes after which that happens, or 0 for never.
fn safe_lanes(cx: &mut OpContext<'_>, gap: fn(i128) -> i128) -> Step {
    let [first, second] = [cx.operand(0)?.pointer()?, cx.operand(1)?.pointer()?];
    if let Some(not_defined) = [first, second]
        .into_iter()
        .find(|pointer| !pointer.is_defined())
    {
        return fill_result(
            cx,
            fill_for(&Number::from_word(64, not_defined.to_bits()).into()),
        );
    }
    let gap = gap(i128::from(second.address()) - i128::from(first.address()));
    let size = i128::from(immediate(cx.op(), 2, "elementSize")?);
    give_lanes(cx, |_, lane| {
        Ok(Value::bool(gap == 0 || size * (lane as i128) < gap))
    })
}

/// Where a subvector starts in a vector of `len` lanes, if it lies within. A scalable one's
/// position is scaled too.
fn first_lane(
    cx: &OpContext<'_>,
    argument: usize,
    part: &Type,
    len: usize,
) -> Result<Option<usize>> {
    let is_scalable =
        matches!(part.kind(), TypeKind::Vector { scalable, .. } if scalable.contains(&true));
    let scale = if is_scalable {
        cx.layout().vscale() as usize
    } else {
        1
    };
    let first = (immediate(cx.op(), argument, "pos")? as usize).saturating_mul(scale);
    Ok((first.saturating_add(lane_count(cx, part)) <= len).then_some(first))
}

fn require_factor(part: usize, factor: usize, whole: usize) -> Result<()> {
    if part.checked_mul(factor) == Some(whole) {
        return Ok(());
    }
    Err(Stop::invalid(format!(
        "{factor} vectors of {part} lanes do not make one of {whole}"
    )))
}

fn interleave(cx: &mut OpContext<'_>, factor: usize) -> Step {
    require_factor(
        lane_count(cx, cx.operand_type(0)),
        factor,
        lane_count(cx, cx.result_type(0)),
    )?;
    let parts = cx.operands(0..factor)?;
    give_lanes(cx, |_, lane| {
        Ok(parts[lane % factor].tensor()?.get(lane / factor))
    })
}

fn deinterleave(cx: &mut OpContext<'_>, factor: usize) -> Step {
    let len = cx
        .result_type(0)
        .fields()
        .and_then(<[_]>::first)
        .map_or(0, |part| lane_count(cx, part));
    let whole = cx.operand(0)?;
    require_factor(len, factor, whole.tensor()?.len())?;
    let part = |first| {
        Ok(whole
            .tensor()?
            .gather(&[len], |lane| first + lane * factor)?
            .into())
    };
    give_struct((0..factor).map(part).collect::<Result<Vec<_>>>()?)
}

/// A negative offset counts back from the end of the first vector.
fn from_either_end(offset: i64, len: i64) -> i64 {
    if offset < 0 { len + offset } else { offset }
}

/// A window on two vectors end to end. `start` takes the immediate and the length, and gives its
/// first lane.
fn splice(cx: &mut OpContext<'_>, start: fn(i64, i64) -> i64) -> Step {
    let [first, second] = lanewise::operands(cx)?;
    let offset = signed_immediate(cx.op(), 2)?;
    let first = first.tensor()?;
    let second = second.tensor()?;
    let start = usize::try_from(start(offset, first.len() as i64))
        .ok()
        .filter(|&start| start <= first.len());
    let start =
        start.ok_or_else(|| Stop::invalid(format!("the offset {offset} is outside the vector")))?;
    give_lanes(cx, |_, lane| {
        match (start + lane).checked_sub(first.len()) {
            None => Ok(first.get(start + lane)),
            Some(lane) => Ok(second.get(lane)),
        }
    })
}

fn splice_predicated(cx: &mut OpContext<'_>) -> Step {
    let [first, second] = lanewise::operands(cx)?;
    let offset = signed_immediate(cx.op(), 2)?;
    let mask = Mask::of(cx, 3)?;
    let taken = explicit_length(cx, 4, mask.length)?;
    let given = explicit_length(cx, 5, mask.length)?;
    if !(-(taken as i64)..taken as i64).contains(&offset) {
        let message =
            format!("the offset {offset} is outside the {taken} enabled lanes of the first vector");
        return Err(Stop::ub(Ub::Precondition, message));
    }
    let start = from_either_end(offset, taken as i64) as usize;
    let ty = cx.result_type(0).lane();
    let off = disabled(cx, ty)?;
    let undef = Value::filled(ty, Fill::Undef, cx.layout())?;
    give_lanes(cx, |_, lane| {
        mask.guard(lane, off.clone(), || {
            match (start + lane).checked_sub(taken) {
                _ if lane >= given => Ok(undef.clone()),
                None => Ok(first.tensor()?.get(start + lane)),
                Some(lane) => Ok(second.tensor()?.get(lane)),
            }
        })
    })
}
