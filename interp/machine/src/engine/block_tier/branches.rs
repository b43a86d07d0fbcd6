//! Comparisons and branches. A branch has its targets in `Linked::narrow`, and its cost in the last
//! of `Linked::at`.

use mliri_semantics::{Word, int};

use super::arithmetic::{apply, flawed};
use super::link::Linker;
use super::{
    At, Context, Exit, Handler, Linked, Rest, Slots, arrive, arrive_and, attempt, decline, jump,
};
use crate::instruction::rules::{self, Compiled, Rule};
use crate::instruction::{Fork, Instruction, Pair, Slot, Test, iterates_again};

/// A test of the first two of `Linked::at`.
trait Condition {
    const TEST: Test;
    /// Absent if it is in the third of `Linked::at`.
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

/// Which operand is in `Linked::wide`.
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

fn for_test<T: Tested>(l: &Linker<'_>, test: Test, pair: Pair) -> Handler {
    fn for_side<T: Tested, C: Condition>(side: u8) -> Handler {
        match side {
            NEITHER => T::of::<C, NEITHER>(),
            LEFT => T::of::<C, LEFT>(),
            _ => T::of::<C, RIGHT>(),
        }
    }
    let side = immediate_of(l, pair).0;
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
fn immediate_of(l: &Linker<'_>, pair: Pair) -> (u8, u64) {
    let on = |side, slot| l.immediate(slot).map(|bits| (side, bits));
    on(RIGHT, pair.b)
        .or(on(LEFT, pair.a))
        .unwrap_or((NEITHER, 0))
}

fn tested<T: Tested>(l: &mut Linker<'_>, test: Test, pair: Pair, last: At) -> Linked {
    let (side, bits) = immediate_of(l, pair);
    let [a, b] = [(LEFT, pair.a), (RIGHT, pair.b)]
        .map(|(own, slot)| if own == side { At(0) } else { l.at(slot) });
    Linked::new(
        for_test::<T>(l, test, pair),
        [a, b, At(pair.width.into()), last],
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
pub(super) fn fuse(l: &Linker<'_>, first: &Instruction, second: &Instruction) -> Option<Handler> {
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
    l.immediate(b)
        .and(rules::step(operation))
        .map(|Step(choose)| choose(l, test, pair))
}

pub(super) fn link_comparison(
    l: &mut Linker<'_>,
    to: Slot,
    test: Test,
    pair: Pair,
    negated: bool,
) -> Linked {
    let to = l.at(to);
    Linked {
        narrow: [negated.into(), 0],
        ..tested::<Comparison>(l, test, pair, to)
    }
}

pub(super) fn link(l: &mut Linker<'_>, instruction: &Instruction) -> Linked {
    // The decoder ends a run of ops with a jump long before its cost could fail to fit.
    let cost = |fork: Fork| At(fork.cost.try_into().unwrap_or(u16::MAX));
    let forking = |linked: Linked, fork: Fork| Linked {
        narrow: [fork.then, fork.otherwise],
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
        } => match l.immediate(one.a) {
            Some(bits) => Linked::new(set_and_go_to, [l.at(one.to)]).with(bits, [target, cost]),
            None => {
                Linked::new(copy_and_go_to, [l.at(one.to), l.at(one.a)]).with(0, [target, cost])
            }
        },
        Instruction::Branch(condition, fork) => {
            let linked = Linked::new(
                branch_on::<Below, LEFT>,
                [At(0), l.at(condition), At(1), cost(fork)],
            );
            forking(linked, fork)
        }
        Instruction::BranchOn(test, pair, fork) => {
            forking(tested::<Branch>(l, test, pair, cost(fork)), fork)
        }
        Instruction::Iterate { pair, step, fork } => {
            let linked = Linked::new(
                iterate,
                [l.at(pair.a), l.at(pair.b), l.at(step), cost(fork)],
            );
            linked.with(int::mask(pair.width.into()), [fork.then, fork.otherwise])
        }
        Instruction::Switch { value, table, cost } => {
            Linked::new(switch, [l.at(value)]).with(0, [table, cost])
        }
        _ => Linked::new(decline, []),
    }
}

#[inline(always)]
fn outcome<C: Condition, const IMMEDIATE: u8>(own: &Linked, s: Slots<'_>) -> Option<bool> {
    let a = if IMMEDIATE == LEFT {
        Word::defined(own.wide)
    } else {
        s.get(own.at[0])
    };
    let b = if IMMEDIATE == RIGHT {
        Word::defined(own.wide)
    } else {
        s.get(own.at[1])
    };
    let width = C::WIDTH.unwrap_or(own.at[2].0).into();
    ((a.meta | b.meta) & C::TEST.flaws() == 0).then(|| C::TEST.holds(width, a.bits, b.bits))
}

fn compare<'a, 'p, C: Condition, const IMMEDIATE: u8>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        s.give(
            own.at[3],
            outcome::<C, IMMEDIATE>(own, s).map(|holds| (u32::from(holds) ^ own.narrow[0]).into()),
        )
    })
}

#[inline(always)]
fn fork<'a, 'p>(own: &'p Linked, holds: bool, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    if holds {
        return arrive(own.narrow[0], own.at[3].0.into(), s, c);
    }
    // Keeps this a branch of the host, and each way a jump of its own, so that the host predicts
    // both.
    std::hint::black_box(());
    arrive_and(own.narrow[1], own.at[3].0.into(), s, c, || {
        std::hint::black_box(())
    })
}

#[inline(always)]
fn branch_on<'a, 'p, C: Condition, const IMMEDIATE: u8>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    match rest
        .first()
        .and_then(|own| Some((own, outcome::<C, IMMEDIATE>(own, s)?)))
    {
        Some((own, holds)) => fork(own, holds, s, c),
        None => decline(rest, s, c),
    }
}

fn step_and_branch<'a, 'p, R: Rule, C: Condition, const IMMEDIATE: u8>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    let [own, _, ..] = rest else {
        return decline(rest, s, c);
    };
    if apply::<R, true>(own, s).is_none() {
        std::hint::cold_path();
        return flawed::<true>(rest, s, c);
    }
    branch_on::<C, IMMEDIATE>(&rest[1..], s, c)
}

fn iterate<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    let Some(
        own @ &Linked {
            at: [counter, bound, step, _],
            wide: mask,
            ..
        },
    ) = rest.first()
    else {
        return decline(rest, s, c);
    };
    let current = s.get(counter).bits;
    let bound = s.get(bound).bits;
    let step = s.get(step).bits;
    s.set(counter, Word::defined(current.wrapping_add(step) & mask));
    fork(own, iterates_again(mask, current, bound, step), s, c)
}

fn go_to<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    jump((rest, s, c), |own, _| Some(own.narrow.into()))
}

fn set_and_go_to<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    jump((rest, s, c), |own, _| {
        s.give(own.at[0], Some(own.wide))
            .map(|()| own.narrow.into())
    })
}

fn copy_and_go_to<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    jump((rest, s, c), |own, _| {
        s.copy(own.at[0], (s, own.at[1]));
        Some(own.narrow.into())
    })
}

fn switch<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    jump((rest, s, c), |own, c| {
        Some((
            c.tables()
                .switches
                .get(own.narrow[0] as usize)?
                .target(s.get(own.at[0]))?,
            own.narrow[1],
        ))
    })
}
