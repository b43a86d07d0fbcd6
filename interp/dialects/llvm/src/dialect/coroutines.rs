//! Switched-resume coroutines, as they are before `CoroSplit` ("Coroutines in LLVM"). The
//! `async.coro` ops are the same intrinsics with types of their own, and call the public functions
//! here.
//!
//! A coroutine suspends by copying its function's frame, at `coro.save`, since it may be resumed
//! before it reaches `coro.suspend`. Its memory holds what the ABI fixes: two function pointers, of
//! which the first is null once it is done, and the promise. Its other stack objects stay where
//! they are, and last until `coro.free`.

use mliri_ir::{Attr, Op, OpId, ValueId};
use mliri_machine::memory::{Action, Kind, Request, layout_of};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{AllocationId, Fill, Pointer, Survey, Value, Values};
use mliri_machine::{Flow, HoldsValues, OpContext, Owned, SavedFrame, Step};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::intrinsics::{add, add_with_op};
use super::{alignment, type_attr};

/// The two function pointers.
const HEADER: u64 = 16;

/// What `llvm.coro.suspend` gives, and the number of the function pointer that leads there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Entry {
    Resume = 0,
    Destroy = 1,
}

/// What `coro.id` gives. A resumed frame gets another.
struct Activation {
    is_ramp: bool,
}

/// What `coro.save` gives.
struct Saved {
    handle: Pointer,
    number: u64,
}

#[derive(Clone)]
struct Coroutine {
    /// Present while it is suspended, with the number of the save.
    frame: Option<(u64, SavedFrame)>,
    storage: Storage,
}

#[derive(Clone)]
struct Storage {
    objects: Vec<AllocationId>,
    /// Lives as long as the first call does, which may use the objects after the coroutine has
    /// ended.
    ramp: Pointer,
}

#[derive(Clone, Default)]
struct Coroutines {
    /// By the address of the frame.
    live: FxHashMap<u64, Coroutine>,
    ended: Vec<Storage>,
    saves: u64,
    noop: Option<Pointer>,
}

impl HoldsValues for Coroutines {
    fn survey(&self, survey: &mut Survey) {
        for (_, frame) in self.live.values().filter_map(|live| live.frame.as_ref()) {
            frame.survey(survey);
        }
    }
}

/// What a function's intrinsics say about it.
struct Shape {
    id: ValueId,
    handle: Option<ValueId>,
    /// With its size.
    promise: Option<(ValueId, u64)>,
    align: u64,
    /// The `coro.suspend` that uses each token.
    suspends: FxHashMap<ValueId, OpId>,
}

pub(super) fn register(ops: &mut Ops) {
    add_with_op(ops, "llvm.coro.id", "l p p p -> _", |_| identify());
    add_with_op(ops, "llvm.coro.size", "-> i", |cx| {
        give_integer(cx, Shape::of(cx)?.size() as i64)
    });
    add_with_op(ops, "llvm.coro.align", "-> i", |cx| {
        give_integer(cx, Shape::of(cx)?.align as i64)
    });
    add_with_op(ops, "llvm.coro.begin", "_ p -> p", |cx| {
        begin(cx, cx.operand(1)?.pointer()?)
    });
    add_with_op(ops, "llvm.coro.save", "p -> _", save);
    add_with_op(ops, "llvm.coro.suspend", "_ b -> i", suspend);
    add_with_op(ops, "llvm.coro.resume", "p ->", |cx| {
        resume(cx, cx.operand(0)?.pointer()?)
    });
    add_with_op(ops, "llvm.coro.free", "_ p -> p", |cx| {
        Flow::result(free(cx)?)
    });
    add_with_op(ops, "llvm.coro.end", "p b ... -> _ | p b ... ->", |cx| {
        end(cx, cx.operand(1)?.to_bool("whether the coroutine unwinds")?)
    });
    add_with_op(ops, "llvm.coro.promise", "p l b -> p", |cx| {
        let offset = promise_offset(cx.operand(1)?.to_u64("the alignment of the promise")?) as i64;
        let is_from_promise = cx.operand(2)?.to_bool("the direction")?;
        Flow::result(cx.operand(0)?.pointer()?.offset(if is_from_promise {
            -offset
        } else {
            offset
        }))
    });
    for name in ["llvm.intr.coro.id", "llvm.call_intrinsic"] {
        ops.def(name).returns_twice(starts_coroutine);
    }

    add(ops, "llvm.coro.alloc", "_ -> b", |_| {
        Flow::result(Value::bool(true))
    });
    add(ops, "llvm.coro.frame", "-> p", |cx| {
        Flow::result(own_handle(cx)?)
    });
    add(ops, "llvm.coro.is_in_ramp", "-> b", |cx| {
        Flow::result(Value::bool(is_in_ramp(cx)?))
    });
    add(ops, "llvm.coro.destroy", "p ->", |cx| {
        enter(cx, cx.operand(0)?.pointer()?, Entry::Destroy)
    });
    add(ops, "llvm.coro.done", "p -> b", |cx| {
        Flow::result(Value::bool(
            function_pointer(cx, cx.operand(0)?.pointer()?, Entry::Resume)?.is_null(),
        ))
    });
    add(ops, "llvm.coro.noop", "-> p", noop);
    add(
        ops,
        "llvm.coro.await.suspend.void",
        "p p p ->",
        call_wrapper,
    );
    add(
        ops,
        "llvm.coro.await.suspend.bool",
        "p p p -> b",
        call_wrapper,
    );
    add(ops, "llvm.coro.await.suspend.handle", "p p p ->", |cx| {
        cx.then(|cx, handle| {
            transfer(
                cx,
                handle
                    .first()
                    .ok_or_else(|| Stop::invalid("the wrapper gives no handle"))?
                    .pointer()?,
            )
        });
        call_wrapper(cx)
    });
}

/// Whether the op is the intrinsic `llvm.NAME`, on any route.
fn is_intrinsic(op: Op<'_>, name: &str) -> bool {
    let intrinsic = match op.name() {
        "llvm.call_intrinsic" => op
            .attr("intrin")
            .and_then(Attr::as_str)
            .and_then(|full_name| full_name.strip_prefix("llvm.")),
        "llvm.call" => op
            .attr("callee")
            .and_then(|callee| callee.as_symbol()?.last()?.strip_prefix("llvm.")),
        op_name => op_name
            .strip_prefix("llvm.intr.")
            .or(op_name.strip_prefix("async.")),
    };
    intrinsic == Some(name)
}

pub(super) fn starts_coroutine(op: Op<'_>) -> bool {
    is_intrinsic(op, "coro.id")
}

fn constant_operand(op: Op<'_>, index: usize) -> Option<u64> {
    op.operands()
        .nth(index)?
        .defining_op()?
        .attr("value")?
        .as_u64()
}

fn promise_offset(align: u64) -> u64 {
    HEADER.next_multiple_of(align.clamp(1, 1 << 32))
}

impl Shape {
    fn of<'p>(cx: &OpContext<'p>) -> Result<&'p Self> {
        cx.program()
            .cached(cx.function(), || Self::read(cx))?
            .as_ref()
            .map_err(Stop::clone)
    }

    fn read(cx: &OpContext<'_>) -> Result<Self> {
        let ops = || {
            cx.function()
                .region(0)
                .blocks()
                .flat_map(|block| block.ops())
        };
        let named = |name| ops().filter(move |&op| is_intrinsic(op, name));
        let result_of = |name| named(name).find_map(|op| op.results().next());
        let id = result_of("coro.id")
            .ok_or_else(|| Stop::unsupported("a coroutine that has no `coro.id`"))?;
        let given = id
            .defining_op()
            .and_then(|id| id.operands().nth(1)?.defining_op());
        let mut promise = None;
        let mut align = 8;
        if let Some(alloca) = given.filter(|op| op.name() == "llvm.alloca") {
            let promise_layout = layout_of(type_attr(alloca, "elem_type")?, cx.layout())?;
            promise = Some((
                alloca.result(0).id(),
                promise_layout
                    .stride
                    .saturating_mul(constant_operand(alloca, 0).unwrap_or(1)),
            ));
            align = alignment(alloca).unwrap_or(promise_layout.align).max(align);
        }
        let handle = result_of("coro.begin").map(|handle| handle.id());
        let suspends = named("coro.suspend")
            .filter_map(|suspend| Some((*suspend.operand_ids().first()?, suspend.id())))
            .collect();
        Ok(Self {
            id: id.id(),
            handle,
            promise,
            align,
            suspends,
        })
    }

    fn size(&self) -> u64 {
        promise_offset(self.align).saturating_add(
            self.promise
                .map_or(0, |(_, size)| size.next_multiple_of(self.align)),
        )
    }
}

fn give_integer(cx: &OpContext<'_>, number: i64) -> Step {
    Flow::result(Value::int(
        cx.result_type(0).bit_width().unwrap_or(64),
        number,
    ))
}

fn own_handle(cx: &OpContext<'_>) -> Result<Pointer> {
    let handle = Shape::of(cx)?
        .handle
        .and_then(|handle| cx.thread.read(handle));
    handle
        .ok_or_else(|| Stop::invalid("the coroutine has no `coro.begin`"))?
        .pointer()
}

fn is_in_ramp(cx: &OpContext<'_>) -> Result<bool> {
    cx.thread
        .read(Shape::of(cx)?.id)
        .map_or(Ok(true), |token| Ok(token.opaque::<Activation>()?.is_ramp))
}

pub(crate) fn identify() -> Step {
    Flow::result(Value::from_opaque(Activation { is_ramp: true }))
}

/// The memory that the running function needs as a coroutine.
pub(crate) fn frame_request(cx: &OpContext<'_>) -> Result<Request> {
    Shape::of(cx).map(|shape| Request::new(Kind::Heap, shape.size(), shape.align))
}

pub(crate) fn begin(cx: &mut OpContext<'_>, handle: Pointer) -> Step {
    let shape = Shape::of(cx)?;
    let function = cx.program().address_of(cx.function())?;
    cx.memory
        .probe(handle, shape.size(), shape.align, Action::Write)?;
    for offset in [0, 8] {
        cx.memory
            .store_pointer(handle.offset(offset), 8, function)?;
    }
    if let Some((promise, size)) = shape.promise {
        let moved = handle.offset(promise_offset(shape.align) as i64);
        let before = cx
            .thread
            .read(promise)
            .map(|before| before.pointer())
            .transpose()?;
        // A promise that is outside its lifetime so far holds nothing.
        if let Some(before) =
            before.filter(|&before| cx.memory.probe(before, size, 1, Action::Write).is_ok())
        {
            cx.memory.copy(moved, before, size)?;
        }
        cx.thread.write(&[promise], smallvec![moved.into()])?;
    }
    let storage = Storage {
        objects: Vec::new(),
        ramp: cx.allocate_on_stack(0, 1, 0)?,
    };
    let replaced = cx.state_with_values::<Coroutines>().live.insert(
        handle.address(),
        Coroutine {
            frame: None,
            storage,
        },
    );
    bury(cx, replaced);
    Flow::result(handle)
}

/// Ends the stack objects of this coroutine, and of earlier ones, unless their first call is still
/// under way.
fn bury(cx: &mut OpContext<'_>, coroutine: Option<Coroutine>) {
    let mut ended = std::mem::take(&mut cx.state_with_values::<Coroutines>().ended);
    ended.extend(coroutine.map(|coroutine| coroutine.storage));
    ended.retain(|storage| {
        let is_used = cx.memory.extent(storage.ramp).is_some();
        storage
            .objects
            .iter()
            .filter(|_| !is_used)
            .for_each(|&id| cx.memory.release(id));
        is_used
    });
    cx.state_with_values::<Coroutines>().ended = ended;
}

pub(crate) fn save(cx: &mut OpContext<'_>) -> Step {
    Flow::result(Value::from_opaque(save_state(cx)?))
}

fn save_state(cx: &mut OpContext<'_>) -> Result<Saved> {
    struct Suspend(Option<(u32, bool)>);
    check_outermost(cx)?;
    let shape = Shape::of(cx)?;
    let module = cx.program().module();
    let code = cx.thread.frame.code;
    let point = cx.cached(|op| {
        let suspend = if is_intrinsic(op, "coro.suspend") {
            Some(op.id())
        } else {
            shape.suspends.get(&op.result(0).id()).copied()
        };
        let pc =
            (0..code.instructions.len() as u32).find(|&pc| Some(code.site_at(pc).op) == suspend);
        Ok(Suspend(pc.zip(suspend.map(|suspend| {
            constant_operand(module.op(suspend), 1).is_some_and(|is_final| is_final != 0)
        }))))
    })?;
    let handle = own_handle(cx)?;
    let saves = &mut cx.state_with_values::<Coroutines>().saves;
    *saves += 1;
    let saved = Saved {
        handle,
        number: *saves,
    };
    let Some((pc, is_final)) = point.0 else {
        return Ok(saved);
    };
    cx.memory.probe(handle, HEADER, 8, Action::Write)?;
    if is_final {
        cx.memory.store_pointer(handle, 8, Pointer::NULL)?;
    }
    keep_frame(cx, &saved, pc)?;
    Ok(saved)
}

/// A saved frame does not hold the regions that it is in.
fn check_outermost(cx: &OpContext<'_>) -> Result<()> {
    if cx.op().parent() == Some(cx.function()) {
        return Ok(());
    }
    Err(Stop::unsupported(
        "a coroutine that suspends in a nested region",
    ))
}

fn keep_frame(cx: &mut OpContext<'_>, saved: &Saved, pc: u32) -> Result<()> {
    let mut frame = cx.thread.save_frame();
    let first = cx.thread.frame.owned as usize;
    frame.pc = pc;
    let mut owned = cx.thread.owned.split_off(first);
    let coroutine = cx
        .state_with_values::<Coroutines>()
        .live
        .get_mut(&saved.handle.address());
    let coroutine = coroutine.ok_or_else(|| {
        Stop::ub(
            Ub::Precondition,
            "the coroutine suspends after it has freed its frame",
        )
    })?;
    coroutine.frame = Some((saved.number, frame));
    owned.retain(|owned| match *owned {
        Owned::Allocation(id) if Some(id) != coroutine.storage.ramp.allocation() => {
            coroutine.storage.objects.push(id);
            false
        }
        _ => true,
    });
    cx.thread.owned.append(&mut owned);
    Ok(())
}

pub(crate) fn suspend(cx: &mut OpContext<'_>) -> Step {
    check_outermost(cx)?;
    match cx.operand(0)?.opaque::<Saved>() {
        // Unless it has been resumed already, it also keeps the values that were defined since the
        // save.
        Ok(saved) => {
            let coroutine = cx
                .state_with_values::<Coroutines>()
                .live
                .get(&saved.handle.address());
            if coroutine.is_some_and(|coroutine| {
                coroutine
                    .frame
                    .as_ref()
                    .is_some_and(|(number, _)| *number == saved.number)
            }) {
                keep_frame(cx, saved, cx.thread.frame.pc)?;
            }
        }
        Err(_) => _ = save_state(cx)?,
    }
    leave_suspension(cx, None)
}

/// Ends the running `coro.suspend`, which gives an integer or has a successor for each way on.
fn leave_suspension(cx: &OpContext<'_>, entry: Option<Entry>) -> Step {
    let number = entry.map_or(-1, |entry| entry as i64);
    if cx.op().successors().len() == 0 {
        give_integer(cx, number)
    } else {
        Flow::branch((number + 1) as usize)
    }
}

pub(crate) fn resume(cx: &mut OpContext<'_>, handle: Pointer) -> Step {
    enter(cx, handle, Entry::Resume)
}

fn function_pointer(cx: &mut OpContext<'_>, handle: Pointer, entry: Entry) -> Result<Pointer> {
    cx.memory
        .load_pointer(handle.offset(8 * entry as i64), 8)?
        .defined("the state of the coroutine")
}

fn enter(cx: &mut OpContext<'_>, handle: Pointer, entry: Entry) -> Step {
    let function = function_pointer(cx, handle, entry)?;
    let coroutines = cx.state_with_values::<Coroutines>();
    if coroutines
        .noop
        .is_some_and(|noop| noop.address() == handle.address())
    {
        return Flow::done();
    }
    if function.is_null() {
        return Err(Stop::ub(
            Ub::Precondition,
            "a coroutine is resumed at its final suspension",
        ));
    }
    let Some(coroutine) = coroutines.live.get_mut(&handle.address()) else {
        // One that has been split has functions of its own.
        let function = cx.function_at(function)?;
        return cx.call(function, smallvec![handle.into()]);
    };
    let running = || {
        Stop::ub(
            Ub::Precondition,
            "a coroutine is resumed or destroyed while it is not suspended",
        )
    };
    let (_, frame) = coroutine.frame.take().ok_or_else(running)?;
    cx.restore_frame(&frame)?;
    cx.thread.write(
        &[Shape::of(cx)?.id],
        smallvec![Value::from_opaque(Activation { is_ramp: false })],
    )?;
    leave_suspension(cx, Some(entry))
}

/// The wrapper takes the awaiter and the handle.
fn call_wrapper(cx: &mut OpContext<'_>) -> Step {
    let wrapper = cx.function_at(cx.operand(2)?.pointer()?)?;
    cx.call(wrapper, cx.operands(0..2)?)
}

/// A resumed coroutine passes control on by a tail call, so that a long chain of them needs no
/// stack.
fn transfer(cx: &mut OpContext<'_>, next: Pointer) -> Step {
    if !is_in_ramp(cx)? {
        function_pointer(cx, next, Entry::Resume)?;
        cx.thread.pop_frame(&mut cx.memory);
        cx.attend();
    }
    resume(cx, next)
}

/// Gives the memory, which the coroutine no longer needs.
pub(crate) fn free(cx: &mut OpContext<'_>) -> Result<Pointer> {
    let handle = own_handle(cx)?;
    let coroutine = cx
        .state_with_values::<Coroutines>()
        .live
        .remove(&handle.address());
    bury(cx, coroutine);
    Ok(handle)
}

pub(crate) fn end(cx: &mut OpContext<'_>, unwinds: bool) -> Step {
    let is_ramp = is_in_ramp(cx)?;
    if !is_ramp && !unwinds {
        return Ok(Flow::Return(Values::new()));
    }
    if let Some(handle) = own_handle(cx).ok().filter(|handle| {
        unwinds
            && cx
                .state_with_values::<Coroutines>()
                .live
                .contains_key(&handle.address())
    }) {
        cx.memory.store_pointer(handle, 8, Pointer::NULL)?;
    }
    // Up to LLVM 21 it tells whether this is a resumed call.
    match cx.op().results().next().map(|result| result.ty()) {
        Some(ty) if ty.bit_width() == Some(1) => Flow::result(Value::bool(!is_ramp)),
        Some(ty) => Flow::result(Value::filled(ty, Fill::Undef, cx.layout())?),
        None => Flow::done(),
    }
}

fn noop(cx: &mut OpContext<'_>) -> Step {
    if let Some(handle) = cx.state_with_values::<Coroutines>().noop {
        return Flow::result(handle);
    }
    let handle = cx
        .memory
        .allocate(Request::new(Kind::External, HEADER, 16))?;
    let function = cx.program().address_of(cx.function())?;
    for offset in [0, 8] {
        cx.memory
            .store_pointer(handle.offset(offset), 8, function)?;
    }
    handle
        .allocation()
        .into_iter()
        .for_each(|id| cx.memory.make_constant(id));
    cx.state_with_values::<Coroutines>().noop = Some(handle);
    Flow::result(handle)
}
