//! Operations on numbers. A common one has handlers of its own.

use mliri_semantics::float::{self, FastMath, Format};
use mliri_semantics::int::{self, BinaryOp as Int};
use mliri_semantics::{Number, Word};

use super::link::Linker;
use super::{Context, Exit, Handler, Linked, Rest, SlotRef, Window, attempt, decline};
use crate::instruction::rules::{self, Compiled, Rule};
use crate::instruction::{Instruction, MAX_LANES, Operation, Slot, specialise};
use crate::stop::require;

/// With the second operand in a slot, and with it in `Linked::immediate`.
struct Scalar([Handler; 2]);

impl Compiled for Scalar {
    fn of<R: Rule>() -> Self {
        Self([binary::<R, false>, binary::<R, true>])
    }
}

/// For 4 lanes, and for 8.
struct Vector([Handler; 2]);

impl Compiled for Vector {
    fn of<R: Rule>() -> Self {
        Self([lanewise::<R, 4>, lanewise::<R, 8>])
    }
}

/// For as many lanes as the second parameter says.
struct AnyLanes(Handler);

impl Compiled for AnyLanes {
    fn of<R: Rule>() -> Self {
        Self(any_lanes::<R>)
    }
}

struct Unary(Handler);

impl Compiled for Unary {
    fn of<R: Rule>() -> Self {
        Self(binary::<R, true>)
    }
}

fn commutes(operation: Operation) -> bool {
    matches!(
        operation,
        Operation::Int {
            op: Int::Add | Int::Mul | Int::And | Int::Or | Int::Xor,
            ..
        } | Operation::Float {
            op: float::BinaryOp::Add | float::BinaryOp::Mul,
            ..
        }
    )
}

pub(super) fn link(
    linker: &mut Linker<'_>,
    to: Slot,
    operands: [Slot; 3],
    operation: Operation,
    lanes: u8,
) -> Linked {
    let [a, b, c] = operands;
    if lanes != 1 {
        let special = rules::vector(operation).filter(|_| matches!(lanes, 4 | 8));
        let special =
            special.map(|Vector(handlers)| (AnyLanes(handlers[usize::from(lanes == 8)]), 0));
        let (AnyLanes(run), width) = special
            .or(rules::at_any_width(operation))
            .unwrap_or((AnyLanes(compute_lanes), 0));
        return Linked::new(run, [to, a, b, c].map(|slot| linker.lanes(slot, lanes)))
            .with(0, [width.into(), lanes.into()]);
    }
    if let Some(Scalar([from_slot, from_immediate])) = rules::scalar(operation) {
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
        Operation::MultiplyAdd {
            format: Format::F32,
            flags: FastMath::NONE,
        } => multiply_add::<false>,
        Operation::MultiplyAdd {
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
) -> Option<()> {
    let [result, lhs, rhs, _] = linked.slots;
    let a = window.get(lhs);
    let b = if IMMEDIATE {
        Word::defined(linked.immediate)
    } else {
        window.get(rhs)
    };
    if a.meta | b.meta != 0 {
        std::hint::cold_path();
        return None;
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
    ) -> Option<()> {
        let Instruction::Compute {
            operation,
            is_whole_op: true,
            ..
        } = *context.instruction(rest)?
        else {
            return None;
        };
        let linked = rest.first()?;
        let [result_slot, lhs, rhs, _] = linked.slots;
        let number = |width: u8, word| Number::from_word(width.into(), word);
        let a = window.get(lhs);
        let b = if is_immediate {
            Word::defined(linked.immediate)
        } else {
            window.get(rhs)
        };
        context.env.op = context.op(rest)?.0;
        let result = match operation {
            Operation::Int { op, width, flags } => {
                int::binary(op, flags, &number(width, a), &number(width, b), context.env).ok()?
            }
            Operation::IntCast {
                cast,
                from,
                to,
                flags,
            } => int::cast(cast, to.into(), flags, &number(from, a), context.env),
            _ => return None,
        };
        result.word().map(|word| window.set(result_slot, word))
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
) -> Option<()> {
    let [result, lhs, rhs, _] = linked.slots;
    let mut results = [0; MOST];
    let mut undef_mask = 0;
    for lane in 0..lanes {
        let a = window.get((lhs, lane));
        let b = window.get((rhs, lane));
        undef_mask |= a.meta | b.meta;
        results[usize::from(lane) % MOST] = R::apply(a.bits, b.bits, linked.parameters)?;
    }
    require(undef_mask == 0)?;
    for lane in 0..lanes {
        window.set(
            (result, lane),
            Word::defined(results[usize::from(lane) % MOST]),
        );
    }
    Some(())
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
fn defined_operands(linked: &Linked, window: Window<'_>, lane: u8) -> Option<[u64; 3]> {
    let [_, first, second, third] = linked.slots;
    let [a, b, c] = [
        window.get((first, lane)),
        window.get((second, lane)),
        window.get((third, lane)),
    ];
    (a.meta | b.meta | c.meta == 0).then_some([a.bits, b.bits, c.bits])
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
        let [a, b, addend] =
            defined_operands(linked, window, 0).filter(|_| context.takes_plain_choices)?;
        let product = float::binary_word(float::BinaryOp::Mul, format(DOUBLE), a, b)?;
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
    ) -> Option<()> {
        let [result, ..] = linked.slots;
        let Instruction::Compute { operation, .. } = *context.instruction(rest)? else {
            return None;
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
    ) -> Option<()> {
        let [to, ..] = linked.slots;
        let Instruction::Compute {
            operation, lanes, ..
        } = *context.instruction(rest)?
        else {
            return None;
        };
        let mut results = [0; MAX_LANES];
        let results = results.get_mut(..lanes.into())?;
        specialise!(operation, operation => {
            for (lane, result) in (0..).zip(&mut *results) {
                *result = operation.evaluate(defined_operands(linked, window, lane)?, context.plain())?;
            }
        });
        (0..)
            .zip(results)
            .for_each(|(lane, bits)| window.set((to, lane), Word::defined(*bits)));
        Some(())
    }
    attempt((rest, window, context), decline, |linked, context| {
        work(rest, linked, window, context)
    })
}

pub(super) fn link_wide(
    linker: &mut Linker<'_>,
    to: Slot,
    [a, b]: [Slot; 2],
    operation: Operation,
) -> Linked {
    let slots = 1 + u8::from(operation.wide_sides().0);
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
    ) -> Option<()> {
        let [to, lhs, rhs, _] = linked.slots;
        let Instruction::ComputeWide { operation, .. } = *context.instruction(rest)? else {
            return None;
        };
        let (takes_wide, gives_wide) = operation.wide_sides();
        let operand = |at: SlotRef| {
            let high = if takes_wide {
                window.defined((at, 1))?
            } else {
                0
            };
            Some(u128::from(high) << 64 | u128::from(window.defined(at)?))
        };
        let result = operation.evaluate_wide([operand(lhs)?, operand(rhs)?])?;
        if gives_wide {
            window.set((to, 1), Word::defined((result >> 64) as u64));
        }
        window.give(to, Some(result as u64))
    }
    attempt((rest, window, context), decline, |linked, context| {
        work(rest, linked, window, context)
    })
}
