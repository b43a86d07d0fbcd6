//! The handlers of operations on numbers. One that [`rules`] lists gets a handler that is compiled
//! for it, and any other shares a handler that reads the decoded instruction.
//!
//! Such a shared handler does its work in a function that is never inlined. Otherwise the stack
//! frame of that work could keep the handler from ending in a jump to the next.

use mliri_semantics::float::{self, FastMath, Format};
use mliri_semantics::int::BinaryOp as Int;
use mliri_semantics::{Number, Word};

use super::link::Linker;
use super::{Context, Exit, Handler, Linked, Rest, SlotRef, Window, attempt, decline};
use crate::instruction::rules::{self, Compiled, Rule};
use crate::instruction::{Instruction, MAX_LANES, Primitive, Role, Slot};
use crate::stop::{Attempt, Declined, decline_unless};

/// The handlers of a rule on scalars, by where they find the second operand.
struct Scalar {
    from_slot: Handler,
    from_immediate: Handler,
}

impl Compiled for Scalar {
    fn of<R: Rule>() -> Self {
        Self {
            from_slot: binary::<R, false>,
            from_immediate: binary::<R, true>,
        }
    }
}

/// The handlers of a rule that is common on vectors.
struct Vector {
    four_lanes: Handler,
    eight_lanes: Handler,
    any_lanes: Handler,
}

impl Compiled for Vector {
    fn of<R: Rule>() -> Self {
        Self {
            four_lanes: lanewise::<R, 4>,
            eight_lanes: lanewise::<R, 8>,
            any_lanes: any_lanes::<R>,
        }
    }
}

/// The handler of a rule for as many lanes as the second of `Linked::parameters` says.
struct AnyLanes(Handler);

impl Compiled for AnyLanes {
    fn of<R: Rule>() -> Self {
        Self(any_lanes::<R>)
    }
}

/// The handler of a rule with one operand. It takes the second as an immediate, and ignores it.
struct Unary(Handler);

impl Compiled for Unary {
    fn of<R: Rule>() -> Self {
        Self(binary::<R, true>)
    }
}

fn commutes(operation: Primitive) -> bool {
    matches!(
        operation,
        Primitive::Int {
            op: Int::Add | Int::Mul | Int::And | Int::Or | Int::Xor,
            ..
        } | Primitive::Float {
            op: float::BinaryOp::Add | float::BinaryOp::Mul,
            ..
        }
    )
}

/// The fastest handler for this many lanes, and the width that it wants as its first parameter.
fn vector_handler(operation: Primitive, lanes: u8) -> (Handler, u32) {
    if let Some(handlers) = rules::vector::<Vector>(operation) {
        let run = match lanes {
            4 => handlers.four_lanes,
            8 => handlers.eight_lanes,
            _ => handlers.any_lanes,
        };
        return (run, 0);
    }
    match rules::at_any_width(operation) {
        Some((AnyLanes(run), width)) => (run, width),
        None => (compute_lanes, 0),
    }
}

pub(super) fn link(
    linker: &mut Linker<'_>,
    to: Slot,
    operands: [Slot; 3],
    operation: Primitive,
    lanes: u8,
) -> Linked {
    let [a, b, c] = operands;
    if lanes != 1 {
        let (run, width) = vector_handler(operation, lanes);
        let slots = [to, a, b, c].map(|slot| linker.lanes(slot, lanes));
        return Linked::new(run, slots).with(0, [width, lanes.into()]);
    }
    if let Some(Scalar {
        from_slot,
        from_immediate,
    }) = rules::scalar(operation)
    {
        let (a, b) = if commutes(operation)
            && linker.immediate(b).is_none()
            && linker.immediate(a).is_some()
        {
            (b, a)
        } else {
            (a, b)
        };
        return match linker.immediate(b) {
            Some(bits) => {
                Linked::new(from_immediate, [linker.slot(to), linker.slot(a)]).with(bits, [0; 2])
            }
            None => Linked::new(from_slot, [linker.slot(to), linker.slot(a), linker.slot(b)]),
        };
    }
    if let Some((Unary(run), parameters)) = rules::unary(operation) {
        return Linked::new(run, [linker.slot(to), linker.slot(a)]).with(0, parameters);
    }
    let run: Handler = match operation {
        Primitive::MultiplyAdd {
            format: Format::F32,
            flags: FastMath::NONE,
        } => multiply_add::<false>,
        Primitive::MultiplyAdd {
            format: Format::F64,
            flags: FastMath::NONE,
        } => multiply_add::<true>,
        _ => compute,
    };
    Linked::new(run, [to, a, b, c].map(|slot| linker.slot(slot)))
}

#[inline(always)]
pub(super) fn apply<R: Rule, const IMMEDIATE: bool>(
    linked: &Linked,
    window: Window<'_>,
) -> Attempt {
    let [result, lhs, rhs, _] = linked.slots;
    let a = window.get(lhs);
    let b = if IMMEDIATE {
        Word::defined(linked.immediate)
    } else {
        window.get(rhs)
    };
    if a.meta | b.meta != 0 {
        std::hint::cold_path();
        return Err(Declined);
    }
    window.give(result, R::apply(a.bits, b.bits, linked.parameters))
}

fn binary<'a, 'p, R: Rule, const IMMEDIATE: bool>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt(
        (rest, window, context),
        not_defined::<IMMEDIATE>,
        |linked, _| apply::<R, IMMEDIATE>(linked, window),
    )
}

/// Optimisers compute poison on purpose, for a `select` to drop, so an integer op does not decline
/// for that.
#[inline(never)]
pub(super) fn not_defined<'a, 'p, const IMMEDIATE: bool>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    #[inline(never)]
    fn work<'p>(
        rest: Rest<'p>,
        window: Window<'_>,
        context: &mut Context<'_, 'p>,
        is_immediate: bool,
    ) -> Attempt {
        let Instruction::Compute {
            operation,
            role: Role::WholeOp,
            ..
        } = *context.instruction(rest)?
        else {
            return Err(Declined);
        };
        let linked = rest.first().ok_or(Declined)?;
        let [result_slot, lhs, rhs, _] = linked.slots;
        let (Primitive::Int { width, .. } | Primitive::IntCast { from: width, .. }) = operation
        else {
            return Err(Declined);
        };
        let a = window.get(lhs);
        let b = if is_immediate {
            Word::defined(linked.immediate)
        } else {
            window.get(rhs)
        };
        context.env.op = context.op(rest)?.0;
        let operands = [a, b].map(|word| Number::from_word(width, word));
        let result = operation.apply(&operands.each_ref(), context.env)?;
        window.set(result_slot, result.word().ok_or(Declined)?);
        Ok(())
    }
    attempt((rest, window, context), decline, |_, context| {
        work(rest, window, context, IMMEDIATE)
    })
}

/// The result may have an operand's slots, so it is written only when every lane is known.
#[inline(always)]
fn each_lane<R: Rule, const MOST: usize>(
    linked: &Linked,
    window: Window<'_>,
    lanes: u8,
) -> Attempt {
    let [result, lhs, rhs, _] = linked.slots;
    let mut results = [0; MOST];
    let mut undef_mask = 0;
    for lane in 0..lanes {
        let a = window.get((lhs, lane));
        let b = window.get((rhs, lane));
        undef_mask |= a.meta | b.meta;
        results[usize::from(lane) % MOST] =
            R::apply(a.bits, b.bits, linked.parameters).ok_or(Declined)?;
    }
    decline_unless(undef_mask == 0)?;
    for lane in 0..lanes {
        window.set(
            (result, lane),
            Word::defined(results[usize::from(lane) % MOST]),
        );
    }
    Ok(())
}

fn lanewise<'a, 'p, R: Rule, const N: usize>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        each_lane::<R, N>(linked, window, N as u8)
    })
}

fn any_lanes<'a, 'p, R: Rule>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [_, lanes] = linked.parameters;
        each_lane::<R, MAX_LANES>(linked, window, lanes as u8)
    })
}

#[inline(always)]
fn defined_operands(linked: &Linked, window: Window<'_>, lane: u8) -> Attempt<[u64; 3]> {
    let [_, first, second, third] = linked.slots;
    let [a, b, c] = [
        window.get((first, lane)),
        window.get((second, lane)),
        window.get((third, lane)),
    ];
    decline_unless(a.meta | b.meta | c.meta == 0)?;
    Ok([a.bits, b.bits, c.bits])
}

const fn format(is_double: bool) -> Format {
    if is_double { Format::F64 } else { Format::F32 }
}

fn multiply_add<'a, 'p, const DOUBLE: bool>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, context| {
        let [result, ..] = linked.slots;
        let [a, b, addend] = defined_operands(linked, window, 0)?;
        decline_unless(context.takes_plain_choices)?;
        let product =
            float::binary_word(float::BinaryOp::Mul, format(DOUBLE), a, b).ok_or(Declined)?;
        window.give(
            result,
            float::binary_word(float::BinaryOp::Add, format(DOUBLE), product, addend),
        )
    })
}

fn compute<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(
        rest: Rest<'p>,
        linked: &Linked,
        window: Window<'_>,
        context: &mut Context<'_, 'p>,
    ) -> Attempt {
        let [result, ..] = linked.slots;
        let Instruction::Compute { operation, .. } = *context.instruction(rest)? else {
            return Err(Declined);
        };
        window.give(
            result,
            operation.evaluate(defined_operands(linked, window, 0)?, context.plain()),
        )
    }
    attempt((rest, window, context), decline, |linked, context| {
        work(rest, linked, window, context)
    })
}

/// The result may have an operand's slots, so it is written only when every lane is known.
#[inline(always)]
fn set_lanes(
    linked: &Linked,
    window: Window<'_>,
    lanes: u8,
    mut evaluate: impl FnMut([u64; 3]) -> Option<u64>,
) -> Attempt {
    let [to, ..] = linked.slots;
    let mut results = [0; MAX_LANES];
    let results = results.get_mut(..lanes.into()).ok_or(Declined)?;
    for (lane, result) in (0..).zip(&mut *results) {
        *result = evaluate(defined_operands(linked, window, lane)?).ok_or(Declined)?;
    }
    for (lane, &bits) in (0..).zip(&*results) {
        window.set((to, lane), Word::defined(bits));
    }
    Ok(())
}

fn compute_lanes<'a, 'p>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    #[inline(never)]
    fn work<'p>(
        rest: Rest<'p>,
        linked: &Linked,
        window: Window<'_>,
        context: &mut Context<'_, 'p>,
    ) -> Attempt {
        let Instruction::Compute {
            operation, lanes, ..
        } = *context.instruction(rest)?
        else {
            return Err(Declined);
        };
        set_lanes(linked, window, lanes, |operands| {
            operation.evaluate(operands, context.plain())
        })
    }
    attempt((rest, window, context), decline, |linked, context| {
        work(rest, linked, window, context)
    })
}

pub(super) fn link_custom(
    linker: &mut Linker<'_>,
    to: Slot,
    [a, b, c]: [Slot; 3],
    lanes: u8,
) -> Linked {
    Linked::new(
        compute_custom,
        [to, a, b, c].map(|slot| linker.lanes(slot, lanes)),
    )
}

fn compute_custom<'a, 'p>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    #[inline(never)]
    fn work<'p>(
        rest: Rest<'p>,
        linked: &Linked,
        window: Window<'_>,
        context: &mut Context<'_, 'p>,
    ) -> Attempt {
        let Instruction::ComputeCustom { custom, lanes, .. } = *context.instruction(rest)? else {
            return Err(Declined);
        };
        let custom = context
            .tables()
            .customs
            .get(custom as usize)
            .ok_or(Declined)?;
        set_lanes(linked, window, lanes, |operands| {
            custom.evaluate(operands, context.plain())
        })
    }
    attempt((rest, window, context), decline, |linked, context| {
        work(rest, linked, window, context)
    })
}

pub(super) fn link_wide(
    linker: &mut Linker<'_>,
    to: Slot,
    [a, b]: [Slot; 2],
    operation: Primitive,
) -> Linked {
    let takes_wide = operation.wide_sides().is_some_and(|wide| wide.operands);
    let slots = if takes_wide { 2 } else { 1 };
    Linked::new(
        compute_wide,
        [
            linker.slot(to),
            linker.lanes(a, slots),
            linker.lanes(b, slots),
        ],
    )
}

fn compute_wide<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(
        rest: Rest<'p>,
        linked: &Linked,
        window: Window<'_>,
        context: &Context<'_, 'p>,
    ) -> Attempt {
        let [to, lhs, rhs, _] = linked.slots;
        let Instruction::ComputeWide { operation, .. } = *context.instruction(rest)? else {
            return Err(Declined);
        };
        let wide = operation.wide_sides().ok_or(Declined)?;
        let operand = |at: SlotRef| {
            let high = if wide.operands {
                window.defined((at, 1))?
            } else {
                0
            };
            Attempt::Ok(u128::from(high) << 64 | u128::from(window.defined(at)?))
        };
        let result = operation
            .evaluate_wide([operand(lhs)?, operand(rhs)?])
            .ok_or(Declined)?;
        if wide.result {
            window.set((to, 1), Word::defined((result >> 64) as u64));
        }
        window.give(to, Some(result as u64))
    }
    attempt((rest, window, context), decline, |linked, context| {
        work(rest, linked, window, context)
    })
}
