//! Atomic updates, lane by lane. The tables follow the numbering of the enums.

use mliri_ir::{IntegerSign, Op, Type, TypeKind};
use mliri_kit::atomic::Update;
use mliri_kit::combining::Combiner;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Atomic, Exchange, Ordering, Scope};
use mliri_machine::value::{Fill, Pointer, Tensor, Value};
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::BinaryOp as Float;
use mliri_semantics::int::BinaryOp as Int;

use super::access::Places;
use super::{lanes_of, optional_operand, value_of};
use crate::hardware::reduction::Reduction;
use crate::operands::setting;

pub(super) fn register(ops: &mut Ops) {
    ops.add("tt.atomic_rmw", update);
    ops.add("tt.atomic_cas", compare_exchange);
}

/// The entry for an enum that counts from 1.
fn case<T: Copy>(op: Op<'_>, name: &str, table: &[T]) -> Result<T> {
    let found = setting(op, name).and_then(|number| table.get(number as usize - 1));
    found
        .copied()
        .ok_or_else(|| Stop::invalid(format!("`{}` has no valid `{name}`", op.name())))
}

pub(super) fn atomic(op: Op<'_>) -> Result<Atomic> {
    let ordering = case(
        op,
        "sem",
        &[
            Ordering::Relaxed,
            Ordering::Acquire,
            Ordering::Release,
            Ordering::AcqRel,
        ],
    )?;
    Ok(Atomic::new(
        ordering,
        case(op, "scope", &[Scope::Device, Scope::Block, Scope::System])?,
    ))
}

/// Gives what `access` gives for each enabled lane. The others are undefined.
fn each_lane(
    cx: &mut OpContext<'_>,
    mask: Option<Value>,
    mut access: impl FnMut(&mut OpContext<'_>, usize, Pointer) -> Result<Value>,
) -> Step {
    let ty = cx.result_type(0);
    let mut old = lanes_of(&Value::filled(ty, Fill::Undef, cx.layout())?).into_owned();
    Places::masked(&cx.operand(0)?, mask, ty.lane())?
        .for_each(|lane, pointer| old.set(lane, access(cx, lane, pointer)?))?;
    Flow::result(value_of(old, ty))
}

fn update(cx: &mut OpContext<'_>) -> Step {
    use Combiner::{Assign, Float as OfFloats, Int as Of};
    const COMBINERS: [Combiner; 10] = [
        Of(Int::And),
        Of(Int::Or),
        Of(Int::Xor),
        Of(Int::Add),
        OfFloats(Float::Add),
        Of(Int::SMax),
        Of(Int::SMin),
        Of(Int::UMax),
        Of(Int::UMin),
        Assign,
    ];
    let rule = Update::Combine(case(cx.op(), "atomic_rmw_op", &COMBINERS)?);
    let atomic = atomic(cx.op())?;
    let values = cx.operand(1)?;
    let element = cx.result_type(0).lane();
    let values = lanes_of(&values);
    let mask = optional_operand(cx, 2)?;
    each_lane(cx, mask, |cx, lane, pointer| {
        rule.perform(cx, pointer, &values.get(lane), element, atomic)
    })
}

fn compare_exchange(cx: &mut OpContext<'_>) -> Step {
    let atomic = atomic(cx.op())?;
    let element = cx.result_type(0).lane();
    let operands = [cx.operand(1)?, cx.operand(2)?];
    let failure = if atomic.ordering.acquires() {
        Ordering::Acquire
    } else {
        Ordering::Relaxed
    };
    let operands = operands.each_ref().map(lanes_of);
    let exchange = Exchange {
        failure,
        is_weak: false,
    };
    each_lane(cx, None, |cx, lane, pointer| {
        let pair = operands.each_ref().map(|operand| operand.get(lane));
        Ok(cx
            .compare_exchange(pointer, element, pair.each_ref(), atomic, exchange)?
            .0)
    })
}

/// The running op's `kind` of reduction into a descriptor's tensor, whose element type has the
/// signedness.
pub(super) fn reduce_into(
    cx: &mut OpContext<'_>,
    places: &Places<'_>,
    values: &Tensor,
    element: &Type,
) -> Result<()> {
    let is_signed = matches!(
        element.kind(),
        TypeKind::Integer {
            sign: IntegerSign::Signed,
            ..
        }
    );
    let rule = case(cx.op(), "kind", &Reduction::ALL)?.on_type(element, is_signed)?;
    cx.atomically(Scope::Device, |cx| {
        places.for_each(|lane, pointer| rule.update(cx, pointer, values.get(lane).number()?))
    })
}
