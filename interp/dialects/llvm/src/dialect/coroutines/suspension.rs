//! Suspending a coroutine, and entering it again.

use mliri_machine::memory::Action;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{CodePosition, Flow, OpContext, Step};
use smallvec::smallvec;

use super::give_integer;
use super::lifecycle::{Activation, Suspension, coroutines, is_in_ramp, mark_done, running_handle};
use super::shape::{Entry, HEADER_SIZE, POINTER_SIZE, Shape, constant_integer, is_intrinsic};
use crate::dialect::operands::leading_operands;

/// What `coro.save` gives.
struct Save {
    handle: Pointer,
    /// Tells this suspension from the coroutine's later ones.
    number: u64,
}

/// The `coro.suspend` at which a saved frame is resumed.
struct SuspendPoint {
    position: CodePosition,
    is_final: bool,
}

impl SuspendPoint {
    /// The op is a `coro.suspend`, or a `coro.save`, whose token no `coro.suspend` may use.
    fn of(op: OpView<'_>, cx: &OpContext<'_>) -> Result<Option<Self>> {
        let shape = Shape::of(cx)?;
        let suspend = if is_intrinsic(*op, "coro.suspend") {
            Some(op.id())
        } else {
            shape.suspends.get(&op.result(0).id()).copied()
        };
        Ok(suspend.and_then(|suspend| {
            let arguments = leading_operands(op.module().op(suspend));
            let flag = arguments.and_then(|[_token, is_final]| constant_integer(is_final));
            Some(Self {
                position: cx.code_position_of(suspend)?,
                is_final: flag.is_some_and(|flag| flag != 0),
            })
        }))
    }
}

/// A saved frame does not hold the regions that it is in.
fn require_outermost(cx: &OpContext<'_>) -> Result<()> {
    if cx.op().parent() == Some(cx.function()) {
        return Ok(());
    }
    Err(Stop::unsupported(
        "a coroutine that suspends in a nested region",
    ))
}

/// `llvm.coro.save`: from here on the coroutine counts as suspended, and may be resumed.
pub(crate) fn save(cx: &mut OpContext<'_>) -> Step {
    require_outermost(cx)?;
    Flow::result(Value::from_opaque(save_state(cx)?))
}

fn save_state(cx: &mut OpContext<'_>) -> Result<Save> {
    let point = cx.prepared(|op| SuspendPoint::of(op, cx))?;
    let handle = running_handle(cx)?;
    let saves = &mut coroutines(cx).saves;
    *saves += 1;
    let save = Save {
        handle,
        number: *saves,
    };
    if let Some(point) = point {
        cx.memory
            .probe(handle, HEADER_SIZE, POINTER_SIZE, Action::Write)?;
        if point.is_final {
            mark_done(cx, handle)?;
        }
        keep_frame(cx, &save, point.position)?;
    }
    Ok(save)
}

/// Gives the coroutine a copy of the running frame, and the frame's stack objects.
fn keep_frame(cx: &mut OpContext<'_>, save: &Save, position: CodePosition) -> Result<()> {
    let address = save.handle.address();
    let Some(coroutine) = coroutines(cx).live.get(&address) else {
        let message = "the coroutine suspends after it has freed its frame";
        return Err(Stop::ub(Ub::Precondition, message));
    };
    let ramp_marker = coroutine.storage.ramp_marker.allocation();
    let objects = cx.disown_allocations(ramp_marker);
    let suspension = Suspension {
        save: save.number,
        frame: cx.save_frame_at(position),
    };
    coroutines(cx).live.entry(address).and_modify(|coroutine| {
        coroutine.suspension = Some(suspension);
        coroutine.storage.objects.extend(objects);
    });
    Ok(())
}

/// Whether nothing has resumed the coroutine since this save.
fn is_still_suspended(cx: &mut OpContext<'_>, save: &Save) -> bool {
    let coroutine = coroutines(cx).live.get(&save.handle.address());
    let suspension = coroutine.and_then(|coroutine| coroutine.suspension.as_ref());
    suspension.is_some_and(|suspension| suspension.save == save.number)
}

/// `llvm.coro.suspend`: goes on along the path that returns to the caller. With `none` for its
/// token, it also does the save.
pub(crate) fn suspend([token]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    require_outermost(cx)?;
    let token = cx.read(token)?;
    match token.opaque::<Save>() {
        // The copy must also have the values that were defined since the save.
        Ok(save) if is_still_suspended(cx, save) => keep_frame(cx, save, cx.code_position())?,
        Ok(_) => {}
        Err(_) => _ = save_state(cx)?,
    }
    leave_suspend(cx, None)
}

/// Ends the running `coro.suspend`. With no entry, the coroutine is suspending. The intrinsic gives
/// -1, 0 or 1, and the `async` op has a successor for each.
fn leave_suspend(cx: &OpContext<'_>, entry: Option<Entry>) -> Step {
    let number = entry.map_or(-1, |entry| entry as i64);
    if cx.op().successors().len() == 0 {
        give_integer(cx, number)
    } else {
        Flow::branch((number + 1) as usize)
    }
}

/// `llvm.coro.resume`: runs a suspended coroutine until it suspends again or ends.
pub(crate) fn resume(cx: &mut OpContext<'_>, handle: Pointer) -> Step {
    enter(cx, handle, Entry::Resume)
}

pub(super) fn function_pointer(
    cx: &mut OpContext<'_>,
    handle: Pointer,
    entry: Entry,
) -> Result<Pointer> {
    let function = cx.memory.load_pointer(entry.field(handle), POINTER_SIZE)?;
    function.defined("the state of the coroutine")
}

/// Resuming or destroying a coroutine that is not suspended is undefined, and so is resuming it at
/// its final suspension.
pub(super) fn enter(cx: &mut OpContext<'_>, handle: Pointer, entry: Entry) -> Step {
    let function = function_pointer(cx, handle, entry)?;
    let all = coroutines(cx);
    if all
        .noop
        .is_some_and(|noop| noop.address() == handle.address())
    {
        return Flow::done();
    }
    if function.is_null() {
        let message = "a coroutine is resumed at its final suspension";
        return Err(Stop::ub(Ub::Precondition, message));
    }
    let Some(coroutine) = all.live.get_mut(&handle.address()) else {
        // A coroutine that has been split has functions of its own.
        let function = cx.function_at(function)?;
        return cx.call(function, smallvec![handle.into()]);
    };
    let Some(suspension) = coroutine.suspension.take() else {
        let message = "a coroutine is resumed or destroyed while it is not suspended";
        return Err(Stop::ub(Ub::Precondition, message));
    };
    cx.restore_frame(&suspension.frame)?;
    let id = Shape::of(cx)?.id;
    cx.set_value_in_frame(id, Value::from_opaque(Activation::Resumed))?;
    leave_suspend(cx, Some(entry))
}

/// A resumed coroutine passes control on by a tail call, so that a long chain of them needs no
/// stack.
pub(super) fn transfer(cx: &mut OpContext<'_>, next: Pointer) -> Step {
    if !is_in_ramp(cx)? {
        // A bad handle is reported at this op, and not at the caller's.
        function_pointer(cx, next, Entry::Resume)?;
        cx.abandon_frame();
    }
    resume(cx, next)
}
