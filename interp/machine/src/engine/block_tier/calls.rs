//! Calls and returns that only copy slots, and the promises about what they pass.

use super::link::Linker;
use super::{Context, Exit, Handler, Linked, Rest, SlotRef, Window, arrive, attempt, decline, go};
use crate::engine::code::{Callable, Code};
use crate::engine::machine::Owned;
use crate::instruction::{CallSite, Callee, Form, Instruction, Slot, VariadicArea};
use crate::stop::{Attempt, Declined, decline_unless};
use crate::value::Pointer;

pub(super) fn link_expectation(linker: &mut Linker<'_>, slot: Slot, index: u32) -> Linked {
    let expectation = linker.tables.expectations[index as usize];
    let run: Handler = if expectation.is_only_of_definedness() {
        expect_defined
    } else {
        expect
    };
    Linked::new(run, [linker.slot(slot)]).with(expectation.undef_mask, [index, 0])
}

fn expect_defined<'a, 'p>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    attempt((rest, window, context), decline, |linked, _| {
        let [value, ..] = linked.slots;
        let undef_mask = linked.immediate;
        decline_unless(window.get(value).meta & undef_mask == 0)
    })
}

fn expect<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    attempt((rest, window, context), decline, |linked, context| {
        let [value, ..] = linked.slots;
        let [expectation, _] = linked.parameters;
        let expectations = &context.tables().expectations;
        let expectation = expectations.get(expectation as usize).ok_or(Declined)?;
        decline_unless(expectation.is_met(window.get(value), context.memory))
    })
}

/// Its slots are the result and the arguments. `Linked::parameters` holds the signature, and the
/// callee's symbol or slot.
pub(super) fn link_call(linker: &mut Linker<'_>, index: u32) -> Linked {
    macro_rules! by_count {
        ($($count:literal)*) => { [$([call_plainly::<false, $count> as Handler, call_plainly::<true, $count>]),*] };
    }
    let site = &linker.tables.calls[index as usize];
    site.arguments
        .iter()
        .for_each(|&slot| _ = linker.slot(slot));
    let (is_indirect, callee) = match site.callee {
        Callee::Symbol(symbol) => (false, symbol),
        Callee::Pointer(slot) => (true, linker.slot(slot).0.into()),
    };
    let variadic = site.area.iter().flat_map(|area| &area.arguments);
    variadic.for_each(|&(slot, ..)| _ = linker.slot(slot));
    let handlers = by_count!(0 1 2 3 4 5 6 7)
        .get(site.arguments.len())
        .copied()
        .filter(|_| site.area.is_none());
    let run = handlers.unwrap_or([call::<false>, call::<true>])[usize::from(is_indirect)];
    let slots = [site.result]
        .into_iter()
        .chain(site.arguments.iter().copied());
    Linked::of_many(
        run,
        slots.map(|slot| linker.slot(slot)),
        [site.signature.0, callee],
    )
}

/// Copies the arguments that are passed by value. Gives how many things the new frame is to own.
#[inline(never)]
fn copy_arguments<'p>(
    rest: Rest<'p>,
    callable: &Callable,
    frame: Window<'_>,
    context: &mut Context<'_, 'p>,
) -> Attempt<u32> {
    let kept = context.thread.owned.len();
    for &(slot, size, request) in &callable.copies {
        let copy = context.attended_memory(rest).allocate(request).ok();
        if let Some(allocation) = copy.and_then(Pointer::allocation) {
            context.thread.owned.push(Owned::Allocation(allocation));
        }
        let original = Pointer(frame.get(slot));
        if let Some(copy) = copy
            && context.memory.copy(copy, original, size).is_ok()
        {
            frame.set(slot, copy.0);
        } else {
            context.thread.release_owned(kept, context.memory);
            return Err(Declined);
        }
    }
    Ok(callable.copies.len() as u32)
}

/// As [`copy_arguments`], for a variadic function, which takes none by value.
#[inline(never)]
fn store_variadic_arguments<'p>(
    rest: Rest<'p>,
    area: &VariadicArea,
    window: Window<'_>,
    context: &mut Context<'_, 'p>,
) -> Attempt<u32> {
    let memory = context.attended_memory(rest);
    let start = memory.allocate(area.request)?;
    let stored = area.arguments.iter().try_for_each(|(slot, offset, form)| {
        let place = start.offset(*offset as i64);
        match *form {
            Form::Number { width } => memory.store_word(place, width, 1, window.get(*slot)),
            _ => memory.store_pointer(place, 1, Pointer(window.get(*slot))),
        }
    });
    let kept = context.thread.owned.len();
    context.thread.owned.push(Owned::Varargs(start));
    stored.inspect_err(|_| context.thread.release_owned(kept, context.memory))?;
    Ok(1)
}

pub(super) fn link_quick_call(
    linker: &mut Linker<'_>,
    to: Slot,
    [a, b, c]: [Slot; 3],
    function: u32,
) -> Linked {
    let slots = [to, a, b, c].map(|slot| linker.slot(slot));
    Linked::of_many(call_quickly, slots.into_iter(), [function, 0])
}

fn call_quickly<'a, 'p>(rest: Rest<'p>, window: Window<'a>, context: &mut Context<'a, 'p>) -> Exit {
    #[inline(never)]
    fn work<'p>(rest: Rest<'p>, window: Window<'_>, context: &mut Context<'_, 'p>) -> Attempt {
        decline_unless(context.takes_plain_choices)?;
        let linked = rest.first().ok_or(Declined)?;
        let [function, _] = linked.parameters;
        let function = &context.tables().quick_functions[function as usize];
        let arguments = [1, 2, 3].map(|position| window.get(linked.nth(position)));
        context.attended_memory(rest);
        let result = function(context.memory, &mut context.env.chooser, arguments)?;
        window.set(linked.nth(0), result);
        Ok(())
    }
    attempt((rest, window, context), decline, |_, context| {
        work(rest, window, context)
    })
}

#[inline(always)]
fn callee<'p, const INDIRECT: bool>(
    linked: &Linked,
    window: Window<'_>,
    context: &Context<'_, 'p>,
) -> Attempt<(&'p Code, &'p Callable)> {
    let [signature, callee] = linked.parameters;
    let symbol = if INDIRECT {
        context
            .program
            .symbol_index_at(Pointer(window.get(SlotRef(callee as u16))))
            .ok_or(Declined)?
    } else {
        callee
    };
    let code = context.program.decoded(symbol).ok_or(Declined)?;
    let callable = code.callable.as_ref().ok_or(Declined)?;
    decline_unless(callable.signature.0 == signature)?;
    Ok((code, callable))
}

/// The callee's slots, with the arguments and the constants. It declines if the thread's slots have
/// to grow.
#[inline(always)]
fn fill_frame<'a>(
    (code, callable): (&Code, &Callable),
    (count, argument): (usize, impl Fn(usize) -> SlotRef),
    window: Window<'a>,
    context: &Context<'a, '_>,
) -> Attempt<Window<'a>> {
    let frame = Window::from(context.stack, context.thread.slots_used() as u32).ok_or(Declined)?;
    let undef_mask = callable.undef_mask.get(..count).ok_or(Declined)?;
    for (parameter, undef_mask) in undef_mask.iter().enumerate() {
        decline_unless(window.get(argument(parameter)).meta & undef_mask == 0)?;
        frame.copy(parameter as Slot, (window, argument(parameter)));
    }
    for (slot, expectation) in &callable.expectations {
        std::hint::cold_path();
        decline_unless(expectation.is_met(frame.get(*slot), context.memory))?;
    }
    for &(slot, word) in &code.constants {
        frame.set(slot, word);
        // Few functions have so many that unrolling would pay.
        std::hint::black_box(());
    }
    decline_unless(context.thread.callers.len() < context.max_depth)?;
    Ok(frame)
}

/// As [`call`], if there is nothing to allocate. So it calls nothing, and saves few registers.
fn call_plainly<'a, 'p, const INDIRECT: bool, const COUNT: usize>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    let mut enter = || {
        let linked = rest.first().ok_or(Declined)?;
        let [result, ..] = linked.slots;
        let callee @ (code, _) = callee::<INDIRECT>(linked, window, context)?;
        decline_unless(code.is_plain_to_call)?;
        let frame = fill_frame(
            callee,
            (COUNT, |index| linked.nth(1 + index)),
            window,
            context,
        )?;
        let pc = context.pc(rest) as u32;
        decline_unless(context.thread.has_room_for_frame())?;
        context
            .thread
            .open_bare_frame(pc, code, Some(result.slot()));
        context.code = &code.linked;
        Ok(frame)
    };
    match enter() {
        Ok(frame) => start_callee(frame, context),
        Err(Declined) => {
            std::hint::cold_path();
            call::<INDIRECT>(rest, window, context)
        }
    }
}

#[inline(never)]
fn call<'a, 'p, const INDIRECT: bool>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    let mut enter = || {
        let linked = rest.first().ok_or(Declined)?;
        let (callee @ (code, callable), &Instruction::Call(site)) = (
            callee::<INDIRECT>(linked, window, context)?,
            context.instruction(rest)?,
        ) else {
            return Err(Declined);
        };
        let CallSite {
            arguments,
            result,
            area,
            ..
        } = context.tables().calls.get(site as usize).ok_or(Declined)?;
        let frame = fill_frame(
            callee,
            (arguments.len(), |index| SlotRef::of(arguments[index])),
            window,
            context,
        )?;
        let owned = match area {
            Some(area) => store_variadic_arguments(rest, area, window, context)?,
            None => copy_arguments(rest, callable, frame, context)?,
        };
        context
            .thread
            .open_frame(context.pc(rest) as u32, code, Some(*result));
        context.thread.frame.owned -= owned;
        context.code = &code.linked;
        Ok(frame)
    };
    match enter() {
        Ok(frame) => start_callee(frame, context),
        Err(Declined) => decline(rest, window, context),
    }
}

pub(super) fn link_return(linker: &mut Linker<'_>, first: Slot, slots: u8, cost: u32) -> Linked {
    let run: Handler = match slots {
        0 => leave::<0>,
        1 => leave::<1>,
        _ => leave::<MANY>,
    };
    Linked::new(run, [linker.lanes(first, slots)]).with(slots.into(), [cost, 0])
}

const MANY: u8 = u8::MAX;

fn leave<'a, 'p, const SLOTS: u8>(
    rest: Rest<'p>,
    window: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    let (Some(linked), Some(result), Some(caller)) = (
        rest.first(),
        context.thread.frame.result,
        context.thread.callers.last(),
    ) else {
        return decline(rest, window, context);
    };
    let [first, ..] = linked.slots;
    let count = linked.immediate;
    let Some(frame) = Window::from(context.stack, caller.slots) else {
        return decline(rest, window, context);
    };
    for slot in 0..if SLOTS == MANY { count as u8 } else { SLOTS } {
        frame.copy((result, slot), (window, (first, slot)));
    }
    if context.thread.close_bare_frame() {
        resume(linked, frame, context)
    } else {
        release_and_resume(rest, frame, context)
    }
}

/// `frame` is the caller's.
#[inline(never)]
fn release_and_resume<'a, 'p>(
    rest: Rest<'p>,
    frame: Window<'a>,
    context: &mut Context<'a, 'p>,
) -> Exit {
    #[inline(never)]
    fn release<'p>(rest: Rest<'p>, context: &mut Context<'_, 'p>) {
        context.attended_memory(rest);
        context.thread.pop_frame(context.memory);
    }
    release(rest, context);
    resume(&rest[0], frame, context)
}

#[inline(always)]
fn resume<'a>(linked: &Linked, frame: Window<'a>, context: &mut Context<'a, '_>) -> Exit {
    let [cost, _] = linked.parameters;
    context.code = &context.thread.frame.code.linked;
    arrive(context.thread.frame.pc + 1, cost, frame, context)
}

/// A call counts no steps, so a recursion that never branches would be one endless chain. Where
/// handlers are not compiled to jumps, that would overflow the host's stack.
#[inline(always)]
fn start_callee<'a>(window: Window<'a>, context: &mut Context<'a, '_>) -> Exit {
    const CHAIN_CALLS: usize = 1 << 10;
    if context.thread.callers.len().is_multiple_of(CHAIN_CALLS) {
        return super::pause_at(0, context);
    }
    go(context.code, window, context)
}
