//! Calls and returns that only copy slots, and the promises about what they pass.

use super::link::Linker;
use super::{At, Context, Exit, Handler, Linked, Rest, Slots, arrive, attempt, decline, go};
use crate::engine::code::{Callable, Code};
use crate::engine::machine::Owned;
use crate::instruction::{CallSite, Callee, Instruction, Slot};
use crate::value::Pointer;

pub(super) fn link_expectation(l: &mut Linker<'_>, slot: Slot, index: u32) -> Linked {
    let expectation = l.tables.expectations[index as usize];
    let run: Handler = if expectation.is_only_of_flaws() {
        expect_no_flaws
    } else {
        expect
    };
    Linked::new(run, [l.at(slot)]).with(expectation.flaws, [index, 0])
}

fn expect_no_flaws<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, _| {
        (s.get(own.at[0]).meta & own.wide == 0).then_some(())
    })
}

fn expect<'a, 'p>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, s, c), decline, |own, c| {
        c.tables()
            .expectations
            .get(own.narrow[0] as usize)?
            .is_met(s.get(own.at[0]), c.memory)
            .then_some(())
    })
}

/// Its slots are the result and the arguments. `Linked::narrow` holds the signature, and the
/// callee's symbol or slot.
pub(super) fn link_call(l: &mut Linker<'_>, index: u32) -> Linked {
    macro_rules! by_count {
        ($($count:literal)*) => { [$([call_plainly::<false, $count> as Handler, call_plainly::<true, $count>]),*] };
    }
    let site = &l.tables.calls[index as usize];
    site.arguments.iter().for_each(|&slot| _ = l.at(slot));
    let (is_indirect, callee) = match site.callee {
        Callee::Symbol(symbol) => (false, symbol),
        Callee::Pointer(slot) => (true, l.at(slot).0.into()),
    };
    let handlers = by_count!(0 1 2 3 4 5 6 7)
        .get(site.arguments.len())
        .copied();
    let run = handlers.unwrap_or([call::<false>, call::<true>])[usize::from(is_indirect)];
    let slots = [site.result]
        .into_iter()
        .chain(site.arguments.iter().copied());
    Linked::of_many(
        run,
        slots.map(|slot| l.at(slot)),
        [site.signature.0, callee],
    )
}

/// Copies the arguments that are passed by value. Gives how many things the new frame is to own.
#[inline(never)]
fn copy_arguments<'p>(
    rest: Rest<'p>,
    callable: &Callable,
    frame: Slots<'_>,
    c: &mut Context<'_, 'p>,
) -> Option<u32> {
    let kept = c.thread.owned.len();
    for &(slot, size, request) in &callable.copies {
        let copy = c.attended_memory(rest).allocate(request).ok();
        c.thread
            .owned
            .extend(copy.and_then(Pointer::allocation).map(Owned::Allocation));
        match copy.filter(|&copy| c.memory.copy(copy, Pointer(frame.get(slot)), size).is_ok()) {
            Some(copy) => frame.set(slot, copy.0),
            None => {
                c.thread.release_owned(kept, c.memory);
                return None;
            }
        }
    }
    Some(callable.copies.len() as u32)
}

#[inline(always)]
fn callee<'p, const INDIRECT: bool>(
    own: &Linked,
    s: Slots<'_>,
    c: &Context<'_, 'p>,
) -> Option<(&'p Code, &'p Callable)> {
    let [signature, callee] = own.narrow;
    let symbol = if INDIRECT {
        c.program
            .symbol_index_at(Pointer(s.get(At(callee as u16))))?
    } else {
        callee
    };
    let code = c.program.decoded(symbol)?;
    let callable = code
        .callable
        .as_ref()
        .filter(|callable| callable.signature.0 == signature)?;
    (!(callable.is_doubtful && c.memory.watches_promises())).then_some((code, callable))
}

/// The callee's slots, with the arguments and the constants. It declines if the thread's slots have
/// to grow.
#[inline(always)]
fn fill_frame<'a>(
    (code, callable): (&Code, &Callable),
    (count, argument): (usize, impl Fn(usize) -> At),
    s: Slots<'a>,
    c: &Context<'a, '_>,
) -> Option<Slots<'a>> {
    let frame = Slots::from(c.stack, c.thread.slots_used() as u32)?;
    let flaws = callable.flaws.get(..count)?;
    for (parameter, flaws) in flaws.iter().enumerate() {
        (s.get(argument(parameter)).meta & flaws == 0).then_some(())?;
        frame.copy(parameter as Slot, (s, argument(parameter)));
    }
    for (slot, expectation) in &callable.expectations {
        std::hint::cold_path();
        expectation
            .is_met(frame.get(*slot), c.memory)
            .then_some(())?;
    }
    for &(slot, word) in &code.constants {
        frame.set(slot, word);
        // Few functions have so many that unrolling would pay.
        std::hint::black_box(());
    }
    (c.thread.callers.len() < c.max_depth).then_some(frame)
}

/// As [`call`], if there is nothing to allocate. So it calls nothing, and saves few registers.
fn call_plainly<'a, 'p, const INDIRECT: bool, const COUNT: usize>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    let mut enter = |own: &Linked| {
        let callee @ (code, _) =
            callee::<INDIRECT>(own, s, c).filter(|(code, _)| code.is_plain_to_call)?;
        let frame = fill_frame(callee, (COUNT, |index| own.nth(1 + index)), s, c)?;
        let pc = c.pc(rest) as u32;
        c.thread
            .has_room_for_frame()
            .then(|| c.thread.open_bare_frame(pc, code, Some(own.at[0].slot())))?;
        c.code = &code.linked;
        Some(frame)
    };
    match rest.first().and_then(&mut enter) {
        Some(frame) => go(c.code, frame, c),
        None => {
            std::hint::cold_path();
            call::<INDIRECT>(rest, s, c)
        }
    }
}

#[inline(never)]
fn call<'a, 'p, const INDIRECT: bool>(
    rest: Rest<'p>,
    s: Slots<'a>,
    c: &mut Context<'a, 'p>,
) -> Exit {
    let mut enter = |own: &Linked| {
        let (callee @ (code, callable), &Instruction::Call(site)) =
            (callee::<INDIRECT>(own, s, c)?, c.instruction(rest)?)
        else {
            return None;
        };
        let CallSite {
            arguments, result, ..
        } = c.tables().calls.get(site as usize)?;
        let frame = fill_frame(
            callee,
            (arguments.len(), |index| At::of(arguments[index])),
            s,
            c,
        )?;
        let owned = copy_arguments(rest, callable, frame, c)?;
        c.thread.open_frame(c.pc(rest) as u32, code, Some(*result));
        c.thread.frame.owned -= owned;
        c.code = &code.linked;
        Some(frame)
    };
    match rest.first().and_then(&mut enter) {
        Some(frame) => go(c.code, frame, c),
        None => decline(rest, s, c),
    }
}

pub(super) fn link_return(l: &mut Linker<'_>, first: Slot, slots: u8, cost: u32) -> Linked {
    let run: Handler = match slots {
        0 => leave::<0>,
        1 => leave::<1>,
        _ => leave::<MANY>,
    };
    Linked::new(run, [l.lanes(first, slots)]).with(slots.into(), [cost, 0])
}

const MANY: u8 = u8::MAX;

fn leave<'a, 'p, const SLOTS: u8>(rest: Rest<'p>, s: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    let (Some(own), Some(result), Some(caller)) =
        (rest.first(), c.thread.frame.result, c.thread.callers.last())
    else {
        return decline(rest, s, c);
    };
    let Some(frame) = Slots::from(c.stack, caller.slots) else {
        return decline(rest, s, c);
    };
    for slot in 0..if SLOTS == MANY { own.wide as u8 } else { SLOTS } {
        frame.copy((result, slot), (s, (own.at[0], slot)));
    }
    if c.thread.close_bare_frame() {
        resume(own, frame, c)
    } else {
        release_and_resume(rest, frame, c)
    }
}

/// `frame` is the caller's.
#[inline(never)]
fn release_and_resume<'a, 'p>(rest: Rest<'p>, frame: Slots<'a>, c: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn release<'p>(rest: Rest<'p>, c: &mut Context<'_, 'p>) {
        c.attended_memory(rest);
        c.thread.pop_frame(c.memory);
    }
    release(rest, c);
    resume(&rest[0], frame, c)
}

#[inline(always)]
fn resume<'a>(own: &Linked, frame: Slots<'a>, c: &mut Context<'a, '_>) -> Exit {
    c.code = &c.thread.frame.code.linked;
    arrive(c.thread.frame.pc + 1, own.narrow[0], frame, c)
}
