//! Comparisons and branches. A branch has its targets in `Linked::parameters`, and its cost in the
//! last of `Linked::slots`.

use std::sync::atomic::Ordering;

use mliri_semantics::{Word, int};

use super::arithmetic::{apply, not_defined};
use super::link::Linker;
use super::{
    Context, Exit, Handler, Linked, Rest, SlotRef, Window, arrive, arrive_and, attempt, decline,
    jump,
};
use crate::instruction::rules::{self, Compiled, Rule};
use crate::instruction::{Fork, Instruction, Pair, Slot, Test, iterates_again};

/// A test of the first two of `Linked::slots`.
trait Condition {
    const TEST: Test;
    /// Absent if it is in the third of `Linked::slots`.
    const WIDTH: Option<u16>;
}

macro_rules! conditions {
    ($($name:ident: $test:ident, $width:expr;)*) => {$(
        struct $name;

        impl Condition for $name {
            const TEST: Test = Test::$test;
            const WIDTH: Option<u16> = $width;
        }
    )*};
}

conditions! {
    Equal: Equal, Some(64);
    Below: Below, Some(64);
    Less32: Less, Some(32);
    Less64: Less, Some(64);
    Less: Less, None;
    SameAddress: SameAddress, Some(64);
    LowerAddress: LowerAddress, Some(64);
}

/// Which operand is in `Linked::immediate`.
const NEITHER: u8 = 0;
const LEFT: u8 = 1;
const RIGHT: u8 = 2;

/// A handler that is compiled for each kind of test, and each operand that may be immediate.
trait Tested {
    fn of<C: Condition, const IMMEDIATE: u8>() -> Handler;
}

struct Comparison;

impl Tested for Comparison {
    fn of<C: Condition, const IMMEDIATE: u8>() -> Handler {
        compare::<C, IMMEDIATE>
    }
}

struct Branch;

impl Tested for Branch {
    fn of<C: Condition, const IMMEDIATE: u8>() -> Handler {
        branch_on::<C, IMMEDIATE>
    }
}

fn for_test<T: Tested>(linker: &Linker<'_>, test: Test, pair: Pair) -> Handler {
    fn for_side<T: Tested, C: Condition>(side: u8) -> Handler {
        match side {
            NEITHER => T::of::<C, NEITHER>(),
            LEFT => T::of::<C, LEFT>(),
            _ => T::of::<C, RIGHT>(),
        }
    }
    let side = immediate_of(linker, pair).0;
    match (test, pair.width) {
        (Test::Equal, _) => for_side::<T, Equal>(side),
        (Test::Below, _) => for_side::<T, Below>(side),
        (Test::Less, 32) => for_side::<T, Less32>(side),
        (Test::Less, 64) => for_side::<T, Less64>(side),
        (Test::Less, _) => for_side::<T, Less>(side),
        (Test::SameAddress, _) => for_side::<T, SameAddress>(side),
        (Test::LowerAddress, _) => for_side::<T, LowerAddress>(side),
    }
}

/// Which operand is immediate, and its bits.
fn immediate_of(linker: &Linker<'_>, pair: Pair) -> (u8, u64) {
    let on = |side, slot| linker.immediate(slot).map(|bits| (side, bits));
    on(RIGHT, pair.b)
        .or(on(LEFT, pair.a))
        .unwrap_or((NEITHER, 0))
}

fn tested<T: Tested>(linker: &mut Linker<'_>, test: Test, pair: Pair, last: SlotRef) -> Linked {
    let (side, bits) = immediate_of(linker, pair);
    let [a, b] = [(LEFT, pair.a), (RIGHT, pair.b)].map(|(its_side, slot)| {
        if its_side == side {
            SlotRef(0)
        } else {
            linker.slot(slot)
        }
    });
    Linked::new(
        for_test::<T>(linker, test, pair),
        [a, b, SlotRef(pair.width.into()), last],
    )
    .with(bits, [0; 2])
}

struct StepAndBranch<R>(R);

impl<R: Rule> Tested for StepAndBranch<R> {
    fn of<C: Condition, const IMMEDIATE: u8>() -> Handler {
        step_and_branch::<R, C, IMMEDIATE>
    }
}

struct Step(fn(&Linker<'_>, Test, Pair) -> Handler);

impl Compiled for Step {
    fn of<R: Rule>() -> Self {
        Self(for_test::<StepAndBranch<R>>)
    }
}

/// A handler for the first of two instructions that also runs the second, as at the end of most
/// loops. Both stay where they are, so that either can be jumped to and can decline.
pub(super) fn fuse(
    linker: &Linker<'_>,
    first: &Instruction,
    second: &Instruction,
) -> Option<Handler> {
    let (
        &Instruction::Compute {
            operands: [_, b, _],
            operation,
            lanes: 1,
            ..
        },
        &Instruction::BranchOn(test, pair, _),
    ) = (first, second)
    else {
        return None;
    };
    linker
        .immediate(b)
        .and(rules::step(operation))
        .map(|Step(choose)| choose(linker, test, pair))
}

pub(super) fn link_comparison(
    linker: &mut Linker<'_>,
    to: Slot,
    test: Test,
    pair: Pair,
    negated: bool,
) -> Linked {
    let to = linker.slot(to);
    Linked {
        parameters: [negated.into(), 0],
        ..tested::<Comparison>(linker, test, pair, to)
    }
}

pub(super) fn link(linker: &mut Linker<'_>, instruction: &Instruction) -> Linked {
    // The decoder ends a run of ops with a jump long before its cost could fail to fit.
    let cost = |fork: Fork| SlotRef(fork.cost.try_into().unwrap_or(u16::MAX));
    let forking = |linked: Linked, fork: Fork| Linked {
        parameters: [fork.then, fork.otherwise],
        ..linked
    };
    match *instruction {
        Instruction::Jump {
            last: None,
            target,
            cost,
        } => Linked::new(go_to, []).with(0, [target, cost]),
        Instruction::Jump {
            last: Some(one),
            target,
            cost,
        } => match linker.immediate(one.a) {
            Some(bits) => {
                Linked::new(set_and_go_to, [linker.slot(one.to)]).with(bits, [target, cost])
            }
            None => Linked::new(copy_and_go_to, [linker.slot(one.to), linker.slot(one.a)])
                .with(0, [target, cost]),
        },
        Instruction::Branch(condition, fork) => {
            let linked = Linked::new(
                branch_on::<Below, LEFT>,
                [SlotRef(0), linker.slot(condition), SlotRef(1), cost(fork)],
            );
            forking(linked, fork)
        }
        Instruction::BranchOn(test, pair, fork) => {
            forking(tested::<Branch>(linker, test, pair, cost(fork)), fork)
        }
        Instruction::Iterate { pair, step, fork } => {
            let linked = Linked::new(
                iterate,
                [
                    linker.slot(pair.a),
                    linker.slot(pair.b),
                    linker.slot(step),
                    cost(fork),
                ],
            );
            linked.with(int::mask(pair.width.into()), [fork.then, fork.otherwise])
        }
        Instruction::Switch { value, table, cost } => {
            Linked::new(switch, [linker.slot(value)]).with(0, [table, cost])
        }
        Instruction::EnterLoop(index) => Linked::new(enter_loop, []).with(0, [index, 0]),
        _ => Linked::new(decline, []),
    }
}

#[inline(always)]
fn outcome<C: Condition, const IMMEDIATE: u8>(linked: &Linked, window: Window<'_>) -> Option<bool> {
    let [lhs, rhs, given_width, _] = linked.slots;
    let a = if IMMEDIATE == LEFT {
        Word::defined(linked.immediate)
    } else {
        window.get(lhs)
    };
    let b = if IMMEDIATE == RIGHT {
        Word::defined(linked.immediate)
    } else {
        window.get(rhs)
    };
    let width = C::WIDTH.unwrap_or(given_width.0).into();
    ((a.meta | b.meta) & C::TEST.undef_mask() == 0).then(|| C::TEST.holds(width, a.bits, b.bits))
}

fn compare<'a, 'p, C: Condition, const IMMEDIATE: u8>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [_, _, _, result] = linked.slots;
        let [is_negated, _] = linked.parameters;
        window.give(
            result,
            outcome::<C, IMMEDIATE>(linked, window)
                .map(|holds| (u32::from(holds) ^ is_negated).into()),
        )
    })
}

#[inline(always)]
fn fork<'a, 'p>(
    linked: &'p Linked,
    holds: bool,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    let [_, _, _, cost] = linked.slots;
    let [then, otherwise] = linked.parameters;
    if holds {
        return arrive(then, cost.0.into(), window, context);
    }
    // Keeps this a branch of the host, and each way a jump of its own, so that the host predicts
    // both.
    std::hint::black_box(());
    arrive_and(otherwise, cost.0.into(), window, context, || {
        std::hint::black_box(())
    })
}

#[inline(always)]
fn branch_on<'a, 'p, C: Condition, const IMMEDIATE: u8>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    match rest
        .first()
        .and_then(|linked| Some((linked, outcome::<C, IMMEDIATE>(linked, window)?)))
    {
        Some((linked, holds)) => fork(linked, holds, window, context),
        None => decline(rest, window, context),
    }
}

fn step_and_branch<'a, 'p, R: Rule, C: Condition, const IMMEDIATE: u8>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    let [linked, _, ..] = rest else {
        return decline(rest, window, context);
    };
    if apply::<R, true>(linked, window).is_err() {
        std::hint::cold_path();
        return not_defined::<true>(rest, window, context);
    }
    branch_on::<C, IMMEDIATE>(&rest[1..], window, context)
}

fn iterate<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    let Some(linked) = rest.first() else {
        return decline(rest, window, context);
    };
    let [counter, bound, step, _] = linked.slots;
    let mask = linked.immediate;
    let current = window.get(counter).bits;
    let bound = window.get(bound).bits;
    let step = window.get(step).bits;
    window.set(counter, Word::defined(current.wrapping_add(step) & mask));
    fork(
        linked,
        iterates_again(mask, current, bound, step),
        window,
        context,
    )
}

fn go_to<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    jump((rest, window, context), |linked, _| {
        let [target, cost] = linked.parameters;
        Some((target, cost))
    })
}

fn set_and_go_to<'a, 'p>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    jump((rest, window, context), |linked, _| {
        let [to, ..] = linked.slots;
        let [target, cost] = linked.parameters;
        let bits = linked.immediate;
        window.set(to, Word::defined(bits));
        Some((target, cost))
    })
}

fn copy_and_go_to<'a, 'p>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    jump((rest, window, context), |linked, _| {
        let [to, from, ..] = linked.slots;
        let [target, cost] = linked.parameters;
        window.copy(to, (window, from));
        Some((target, cost))
    })
}

/// It declines so that the machine tries the loop as lanes, unless that is not due.
fn enter_loop<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    jump((rest, window, context), |linked, context| {
        let [index, _] = linked.parameters;
        let loops = &context.thread.frame.code.loops;
        let has_failed = loops.has_failed(index).load(Ordering::Relaxed);
        (has_failed && !context.retries_lanes).then(|| (loops.header(index), 0))
    })
}

fn switch<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    jump((rest, window, context), |linked, context| {
        let [value, ..] = linked.slots;
        let [table, cost] = linked.parameters;
        Some((
            context
                .tables()
                .switches
                .get(table as usize)?
                .target(window.get(value))?,
            cost,
        ))
    })
}
