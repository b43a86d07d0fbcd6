//! The block tier runs instructions until one declines. It has no way to stop a run: every fault is
//! found and worded by a general function.
//!
//! Each instruction is [linked](link) to a small handler that ends by calling the next one's. An
//! optimising build turns those calls into jumps. Rust does not promise that, so a chain also ends
//! after [`CHAIN_STEPS`], and at every `Pause`.

mod accesses;
mod arithmetic;
mod branches;
mod calls;
mod coordinates;
mod copies;
mod elements;
mod link;
mod promises;
mod ranges;
mod window;

use crate::stop::{Attempt, Declined, Result};
use std::cell::Cell;
use std::hint::{black_box, cold_path};

use mliri_semantics::{Chooser, Env};

use crate::engine::machine::{OpContext, Thread, WINDOW};
use crate::engine::program::Program;
use crate::engine::threads::Threads;
use crate::instruction::{Instruction, Tables};
use crate::memory::Memory;
pub use link::link;
use window::{SlotRef, Window};

const CHAIN_STEPS: u64 = 1 << 11;

/// The running frame's code, from one instruction on.
type Rest<'p> = &'p [Linked];

type Handler = for<'a, 'p> fn(Rest<'p>, Window<'a>, &mut Context<'a, 'p>) -> Exit;

/// An instruction as its handler reads it, in 32 bytes. The function that links it packs the
/// operands, and the handler begins by unpacking and naming them.
#[derive(Clone, Copy)]
pub struct Linked {
    run: Handler,
    slots: [SlotRef; 4],
    /// The bits of a constant operand, or any other number that needs 64 bits.
    immediate: u64,
    parameters: [u32; 2],
}

impl Linked {
    fn new<const N: usize>(run: Handler, slots: [SlotRef; N]) -> Self {
        Self {
            run,
            slots: std::array::from_fn(|index| slots.get(index).copied().unwrap_or(SlotRef(0))),
            immediate: 0,
            parameters: [0; 2],
        }
    }

    /// The first four slots lie in `slots`, and the next four in `immediate`.
    fn of_many(run: Handler, mut all: impl Iterator<Item = SlotRef>, parameters: [u32; 2]) -> Self {
        let slots = [(); 4].map(|()| all.next().unwrap_or(SlotRef(0)));
        let immediate = all
            .zip([0, 16, 32, 48])
            .fold(0, |packed, (at, shift)| packed | u64::from(at.0) << shift);
        Self {
            run,
            slots,
            immediate,
            parameters,
        }
    }

    /// One of the slots of [`Self::of_many`].
    #[inline(always)]
    fn nth(&self, index: usize) -> SlotRef {
        if index < 4 {
            self.slots[index]
        } else {
            SlotRef((self.immediate >> (16 * (index - 4))) as u16)
        }
    }

    fn with(self, immediate: u64, parameters: [u32; 2]) -> Self {
        Self {
            immediate,
            parameters,
            ..self
        }
    }
}

/// Why a chain ended. The running frame's `pc` says where.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Declined,
    Paused,
}

struct Context<'a, 'p> {
    /// All of the running frame's code.
    code: &'p [Linked],
    /// The chain ends when this is negative.
    fuel: i64,
    /// The thread's slots, which it lacks meanwhile.
    stack: &'a [Cell<u64>],
    thread: &'a mut Thread<'p>,
    threads: &'a Threads<'p>,
    memory: &'a mut Memory,
    env: &'a mut Env,
    takes_plain_choices: bool,
    /// Whether a loop that has failed to run as lanes is to be tried again.
    retries_lanes: bool,
    program: &'p Program,
    max_depth: usize,
}

impl<'p> Context<'_, 'p> {
    #[inline(always)]
    fn pc(&self, rest: Rest<'p>) -> usize {
        self.code.len().wrapping_sub(rest.len())
    }

    /// For a handler of rare or costly work, which reads the instruction as it was decoded.
    #[inline(always)]
    fn instruction(&self, rest: Rest<'p>) -> Attempt<&'p Instruction> {
        let instructions = &self.thread.frame.code.instructions;
        instructions.get(self.pc(rest)).ok_or(Declined)
    }

    #[inline(always)]
    fn tables(&self) -> &'p Tables {
        &self.thread.frame.code.tables
    }

    /// As `Primitive::evaluate` takes it.
    #[inline(always)]
    fn plain(&mut self) -> Option<&mut Chooser> {
        self.takes_plain_choices.then_some(&mut self.env.chooser)
    }

    #[inline(always)]
    fn op(&self, rest: Rest<'p>) -> Attempt<mliri_ir::OpId> {
        let code = self.thread.frame.code;
        let fallback = code.fallbacks.get(self.pc(rest)).ok_or(Declined)?;
        let site = code.sites.get(fallback.site as usize).ok_or(Declined)?;
        Ok(site.op)
    }

    /// Memory, with the op that histories and watchers are to name.
    #[inline]
    fn attended_memory(&mut self, rest: Rest<'p>) -> &mut Memory {
        self.memory.op = self.op(rest).unwrap_or(self.memory.op);
        self.memory
    }
}

/// Runs about `budget` steps. Gives how many it ran, and whether the instruction that is next has
/// declined.
pub fn run(cx: &mut OpContext<'_>, budget: u64) -> Result<(u64, bool)> {
    let is_plain = cx.takes_plain_choices();
    let program = cx.program();
    let max_depth = cx.options().max_depth;
    cx.thread
        .reserve_slots(cx.thread.slots_used() + WINDOW, cx.options().max_memory)?;
    let steps_until_retry = cx.lanes.next_retry.saturating_sub(cx.steps());
    let mut words = std::mem::take(&mut cx.thread.slots);
    let mut context = Context {
        code: &cx.thread.frame.code.linked,
        fuel: 0,
        stack: Cell::from_mut(bytemuck::cast_slice_mut(&mut words)).as_slice_of_cells(),
        thread: &mut cx.thread,
        threads: &cx.threads,
        memory: &mut cx.memory,
        env: &mut cx.env,
        takes_plain_choices: is_plain,
        retries_lanes: false,
        program,
        max_depth,
    };
    let mut steps = 0;
    let mut exit = Exit::Paused;
    while exit == Exit::Paused && steps < budget {
        let granted = (budget - steps).min(CHAIN_STEPS) as i64 - 1;
        let frame = &context.thread.frame;
        let slots = Window::from(context.stack, frame.slots)
            .expect("a call declines unless its frame has a window");
        let rest = &context.code[frame.pc as usize..];
        context.fuel = granted;
        context.retries_lanes = steps >= steps_until_retry;
        exit = (rest[0].run)(rest, slots, &mut context);
        steps += granted.abs_diff(context.fuel);
    }
    cx.thread.slots = words;
    Ok((steps, exit == Exit::Declined))
}

#[cold]
#[inline(never)]
fn decline<'a, 'p>(rest: Rest<'p>, _: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    context.thread.frame.pc = context.pc(rest) as u32;
    // An answer that the optimiser knows would turn each jump here into a call.
    black_box(Exit::Declined)
}

#[cold]
#[inline(never)]
fn pause<'a, 'p>(rest: Rest<'p>, _: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    pause_at(context.pc(rest) as u32, context)
}

/// Runs the first instruction of `rest`.
#[inline(always)]
fn go<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    match rest.first() {
        Some(first) if !cfg!(debug_assertions) => (first.run)(rest, window, context),
        _ => pause(rest, window, context),
    }
}

/// Does the work of an instruction that does not branch, or else leaves it to `otherwise`.
#[inline(always)]
fn attempt<'a, 'p>(
    (rest, window, context): (Rest<'p>, Window<'a>, &mut Context<'a, 'p>),
    otherwise: Handler,
    work: impl FnOnce(&'p Linked, &mut Context<'a, 'p>) -> Attempt,
) -> Exit {
    let [linked, _, ..] = rest else {
        return decline(rest, window, context);
    };
    match work(linked, context) {
        Ok(()) => go(&rest[1..], window, context),
        Err(Declined) => {
            cold_path();
            otherwise(rest, window, context)
        }
    }
}

/// Goes to the instruction that `choose` names, and counts the steps that it gives.
#[inline(always)]
fn jump<'a, 'p>(
    (rest, window, context): (Rest<'p>, Window<'a>, &mut Context<'a, 'p>),
    choose: impl FnOnce(&'p Linked, &mut Context<'a, 'p>) -> Option<(u32, u32)>,
) -> Exit {
    match rest.first().and_then(|linked| choose(linked, context)) {
        Some((target, cost)) => arrive(target, cost, window, context),
        None => decline(rest, window, context),
    }
}

#[inline(always)]
fn arrive<'a>(target: u32, cost: u32, window: Window<'a>, context: &mut Context<'a, '_>) -> Exit {
    arrive_and(target, cost, window, context, || ())
}

/// `last` runs just before the next handler.
#[inline(always)]
fn arrive_and<'a>(
    target: u32,
    cost: u32,
    window: Window<'a>,
    context: &mut Context<'a, '_>,
    last: impl FnOnce(),
) -> Exit {
    context.fuel -= i64::from(cost);
    if context.fuel < 0 || target as usize >= context.code.len() {
        return pause_at(target, context);
    }
    let rest = &context.code[target as usize..];
    last();
    go(rest, window, context)
}

#[cold]
#[inline(never)]
fn pause_at(target: u32, context: &mut Context<'_, '_>) -> Exit {
    context.thread.frame.pc = target;
    black_box(Exit::Paused)
}
