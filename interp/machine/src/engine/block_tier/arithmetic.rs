//! Operations on numbers. A common one has handlers of its own.

use mliri_semantics::float::{self, FastMath, Format};
use mliri_semantics::int::{self, BinaryOp as Int};
use mliri_semantics::{Number, Word};

use super::link::Linker;
use super::{At, Context, Exit, Handler, Linked, Rest, Slots, attempt, decline};
use crate::instruction::rules::{self, Compiled, Rule};
use crate::instruction::{Instruction, MAX_LANES, Operation, Slot, specialise};

/// With the second operand in a slot, and with it in `Linked::wide`.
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
    l: &mut Linker<'_>,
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
        return Linked::new(run, [to, a, b, c].map(|slot| l.lanes(slot, lanes)))
            .with(0, [width.into(), lanes.into()]);
    }
    if let Some(Scalar([from_slot, from_immediate])) = rules::scalar(operation) {
        let (a, b) = if commutes(operation) && l.immediate(b).is_none() && l.immediate(a).is_some()
        {
            (b, a)
        } else {
            (a, b)
        };
        return match l.immediate(b) {
            Some(bits) => Linked::new(from_immediate, [l.at(to), l.at(a)]).with(bits, [0; 2]),
            None => Linked::new(from_slot, [l.at(to), l.at(a), l.at(b)]),
        };
    }
    if let Some((Unary(run), parameters)) = rules::unary(operation) {
        return Linked::new(run, [l.at(to), l.at(a)]).with(0, parameters);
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
    Linked::new(run, [to, a, b, c].map(|slot| l.at(slot)))
}

#[inline(always)]
pub(super) fn apply<R: Rule, const IMMEDIATE: bool>(own: &Linked, s: Slots<'_>) -> Option<()> {
    let a = s.get(own.at[1]);
    let b = if IMMEDIATE {
        Word::defined(own.wide)
    } else {
        s.get(own.at[2])
    };
    if a.meta | b.meta != 0 {
        std::hint::cold_path();
        return None;
    }
    s.give(own.at[0], R::apply(a.bits, b.bits, own.narrow))
}

fn binary<'a, 'p, R: Rule, const IMMEDIATE: bool>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), flawed::<IMMEDIATE>, |own, _| {
        apply::<R, IMMEDIATE>(own, s)
    })
}

/// Optimisers compute poison on purpose, for a `select` to drop, so an integer op does not decline
/// for that.
#[inline(never)]
pub(super) fn flawed<'a, 'p, const IMMEDIATE: bool>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    #[inline(never)]
    fn work<'p>(
        rest: Rest<'p>,
        s: Slots<'_>,
        c: &mut Context<'_, 'p>,
        is_immediate: bool,
    ) -> Option<()> {
        let Instruction::Compute {
            operation,
            is_whole_op: true,
            ..
        } = *c.instruction(rest)?
        else {
            return None;
        };
        let own = rest.first()?;
        let number = |width: u8, word| Number::from_word(width.into(), word);
        let a = s.get(own.at[1]);
        let b = if is_immediate {
            Word::defined(own.wide)
        } else {
            s.get(own.at[2])
        };
        c.env.op = c.op(rest)?.0;
        let result = match operation {
            Operation::Int { op, width, flags } => {
                int::binary(op, flags, &number(width, a), &number(width, b), c.env).ok()?
            }
            Operation::IntCast {
                cast,
                from,
                to,
                flags,
            } => int::cast(cast, to.into(), flags, &number(from, a), c.env),
            _ => return None,
        };
        result.word().map(|word| s.set(own.at[0], word))
    }
    attempt((rest, s, c), decline, |_, c| work(rest, s, c, IMMEDIATE))
}

/// The result may have an operand's slots, so it is written only when every lane is known.
#[inline(always)]
fn each_lane<R: Rule, const MOST: usize>(own: &Linked, s: Slots<'_>, lanes: u8) -> Option<()> {
    let mut results = [0; MOST];
    let mut flaws = 0;
    for lane in 0..lanes {
        let a = s.get((own.at[1], lane));
        let b = s.get((own.at[2], lane));
        flaws |= a.meta | b.meta;
        results[usize::from(lane) % MOST] = R::apply(a.bits, b.bits, own.narrow)?;
    }
    (flaws == 0).then_some(())?;
    for lane in 0..lanes {
        s.set(
            (own.at[0], lane),
            Word::defined(results[usize::from(lane) % MOST]),
        );
    }
    Some(())
}

fn lanewise<'a, 'p, R: Rule, const N: usize>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        each_lane::<R, N>(own, s, N as u8)
    })
}

fn any_lanes<'a, 'p, R: Rule>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        each_lane::<R, MAX_LANES>(own, s, own.narrow[1] as u8)
    })
}

#[inline(always)]
fn defined_operands(own: &Linked, s: Slots<'_>, lane: u8) -> Option<[u64; 3]> {
    let [a, b, c] = [
        s.get((own.at[1], lane)),
        s.get((own.at[2], lane)),
        s.get((own.at[3], lane)),
    ];
    (a.meta | b.meta | c.meta == 0).then_some([a.bits, b.bits, c.bits])
}

const fn format(is_double: bool) -> Format {
    if is_double { Format::F64 } else { Format::F32 }
}

fn multiply_add<'a, 'p, const DOUBLE: bool>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), decline, |own, c| {
        let [a, b, addend] = defined_operands(own, s, 0).filter(|_| c.takes_plain_choices)?;
        let product = float::binary_word(float::BinaryOp::Mul, format(DOUBLE), a, b)?;
        s.give(
            own.at[0],
            float::binary_word(float::BinaryOp::Add, format(DOUBLE), product, addend),
        )
    })
}

fn compute<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, own: &Linked, s: Slots<'_>, c: &mut Context<'_, 'p>) -> Option<()> {
        let Instruction::Compute { operation, .. } = *c.instruction(rest)? else {
            return None;
        };
        s.give(
            own.at[0],
            operation.evaluate(defined_operands(own, s, 0)?, c.plain()),
        )
    }
    attempt((rest, s, c), decline, |own, c| work(rest, own, s, c))
}

fn compute_lanes<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, own: &Linked, s: Slots<'_>, c: &mut Context<'_, 'p>) -> Option<()> {
        let Instruction::Compute {
            operation, lanes, ..
        } = *c.instruction(rest)?
        else {
            return None;
        };
        let mut results = [0; MAX_LANES];
        let results = results.get_mut(..lanes.into())?;
        specialise!(operation, operation => {
            for (lane, result) in (0..).zip(&mut *results) {
                *result = operation.evaluate(defined_operands(own, s, lane)?, c.plain())?;
            }
        });
        (0..)
            .zip(results)
            .for_each(|(lane, bits)| s.set((own.at[0], lane), Word::defined(*bits)));
        Some(())
    }
    attempt((rest, s, c), decline, |own, c| work(rest, own, s, c))
}

pub(super) fn link_wide(
    l: &mut Linker<'_>,
    to: Slot,
    [a, b]: [Slot; 2],
    operation: Operation,
) -> Linked {
    let slots = 1 + u8::from(operation.wide_sides().0);
    Linked::new(
        compute_wide,
        [l.at(to), l.lanes(a, slots), l.lanes(b, slots)],
    )
}

fn compute_wide<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, own: &Linked, s: Slots<'_>, c: &Context<'_, 'p>) -> Option<()> {
        let Instruction::ComputeWide { operation, .. } = *c.instruction(rest)? else {
            return None;
        };
        let (takes_wide, gives_wide) = operation.wide_sides();
        let operand = |at: At| {
            let high = if takes_wide { s.defined((at, 1))? } else { 0 };
            Some(u128::from(high) << 64 | u128::from(s.defined(at)?))
        };
        let result = operation.evaluate_wide([operand(own.at[1])?, operand(own.at[2])?])?;
        if gives_wide {
            s.set((own.at[0], 1), Word::defined((result >> 64) as u64));
        }
        s.give(own.at[0], Some(result as u64))
    }
    attempt((rest, s, c), decline, |own, c| work(rest, own, s, c))
}
