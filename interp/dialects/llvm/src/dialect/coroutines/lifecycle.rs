//! The start and the end of a coroutine, and what is kept of it in between.
//!
//! The *ramp* is a coroutine's first call, which lasts until it first suspends and returns.

use mliri_machine::memory::{Action, Kind, Request};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{AllocationId, Fill, Pointer, Survey, Value, Values};
use mliri_machine::{Flow, HoldsValues, OpContext, SavedFrame, Step};
use rustc_hash::FxHashMap;

use super::shape::{Entry, HEADER_SIZE, POINTER_SIZE, Promise, Shape, promise_offset};

/// What `coro.id` gives. A frame that is resumed gets another.
#[derive(PartialEq, Eq)]
pub(super) enum Activation {
    Ramp,
    Resumed,
}

/// A coroutine that waits to be resumed or destroyed.
#[derive(Clone)]
pub(super) struct Suspension {
    /// The number of the `coro.save` that began it.
    pub save: u64,
    pub frame: SavedFrame,
}

#[derive(Clone)]
pub(super) struct Coroutine {
    pub suspension: Option<Suspension>,
    pub storage: Storage,
}

/// The stack objects of a coroutine, which outlive the frames that made them.
#[derive(Clone)]
pub(super) struct Storage {
    pub objects: Vec<AllocationId>,
    /// An empty object that lives as long as the ramp does. The ramp may use the other objects
    /// after the coroutine has ended.
    pub ramp_marker: Pointer,
}

#[derive(Clone, Default)]
pub(super) struct Coroutines {
    /// The coroutines that have begun and are not freed, by the address of their memory.
    pub live: FxHashMap<u64, Coroutine>,
    /// The storage of coroutines that have ended while their ramps were still under way.
    ended: Vec<Storage>,
    /// How many saves there have been.
    pub saves: u64,
    /// The handle that `coro.noop` gives.
    pub noop: Option<Pointer>,
}

impl HoldsValues for Coroutines {
    fn survey(&self, survey: &mut Survey) {
        for coroutine in self.live.values() {
            if let Some(suspension) = &coroutine.suspension {
                suspension.frame.survey(survey);
            }
        }
    }
}

pub(super) fn coroutines<'c>(cx: &'c mut OpContext<'_>) -> &'c mut Coroutines {
    cx.state_with_values()
}

/// The handle of the running coroutine.
pub(super) fn running_handle(cx: &OpContext<'_>) -> Result<Pointer> {
    let handle = Shape::of(cx)?.handle;
    match handle.and_then(|handle| cx.value_in_frame(handle)) {
        Some(handle) => handle.pointer(),
        None => Err(Stop::invalid("the coroutine has no `coro.begin`")),
    }
}

pub(super) fn is_in_ramp(cx: &OpContext<'_>) -> Result<bool> {
    match cx.value_in_frame(Shape::of(cx)?.id) {
        Some(token) => Ok(*token.opaque::<Activation>()? == Activation::Ramp),
        None => Ok(true),
    }
}

/// `llvm.coro.id`: a token that identifies the coroutine.
pub(crate) fn identify() -> Step {
    Flow::result(Value::from_opaque(Activation::Ramp))
}

/// Makes both function pointers those of the running function. Nothing calls through them, but
/// they must not be null.
fn write_header(cx: &mut OpContext<'_>, handle: Pointer) -> Result<()> {
    let function = cx.program().address_of(cx.function())?;
    for entry in [Entry::Resume, Entry::Destroy] {
        let field = entry.field(handle);
        cx.memory.store_pointer(field, POINTER_SIZE, function)?;
    }
    Ok(())
}

/// A coroutine is done when its pointer to the resume function is null.
pub(super) fn mark_done(cx: &mut OpContext<'_>, handle: Pointer) -> Result<()> {
    let field = Entry::Resume.field(handle);
    cx.memory.store_pointer(field, POINTER_SIZE, Pointer::NULL)
}

/// `llvm.coro.begin`: makes this memory the running coroutine's, and gives its handle.
pub(crate) fn begin(cx: &mut OpContext<'_>, handle: Pointer) -> Step {
    let shape = Shape::of(cx)?;
    cx.memory
        .probe(handle, shape.size(), shape.align, Action::Write)?;
    write_header(cx, handle)?;
    if let Some(promise) = shape.promise {
        let target = handle.offset(promise_offset(shape.align) as i64);
        move_promise(cx, promise, target)?;
    }
    let coroutine = Coroutine {
        suspension: None,
        storage: Storage {
            objects: Vec::new(),
            ramp_marker: cx.allocate_on_stack(0, 1, 0)?,
        },
    };
    let replaced = coroutines(cx).live.insert(handle.address(), coroutine);
    release_storage(cx, replaced);
    Flow::result(handle)
}

/// Moves the promise from the stack into the coroutine's memory, as `CoroSplit` would.
fn move_promise(cx: &mut OpContext<'_>, promise: Promise, target: Pointer) -> Result<()> {
    if let Some(source) = cx.value_in_frame(promise.pointer) {
        let source = source.pointer()?;
        // A promise whose lifetime has not started holds nothing.
        let is_alive = cx
            .memory
            .probe(source, promise.size, 1, Action::Write)
            .is_ok();
        if is_alive {
            cx.memory.copy(target, source, promise.size)?;
        }
    }
    cx.set_value_in_frame(promise.pointer, target.into())
}

/// Ends the stack objects of a coroutine that has ended, and of earlier ones, unless their ramps
/// are still under way.
fn release_storage(cx: &mut OpContext<'_>, coroutine: Option<Coroutine>) {
    let mut ended = std::mem::take(&mut coroutines(cx).ended);
    ended.extend(coroutine.map(|coroutine| coroutine.storage));
    ended.retain(|storage| {
        let is_ramp_under_way = cx.memory.extent(storage.ramp_marker).is_some();
        if !is_ramp_under_way {
            for &object in &storage.objects {
                cx.memory.release(object);
            }
        }
        is_ramp_under_way
    });
    coroutines(cx).ended = ended;
}

/// `llvm.coro.free`: gives the memory, which the coroutine no longer needs.
pub(crate) fn free(cx: &mut OpContext<'_>) -> Result<Pointer> {
    let handle = running_handle(cx)?;
    let coroutine = coroutines(cx).live.remove(&handle.address());
    release_storage(cx, coroutine);
    Ok(handle)
}

/// The path on which a `coro.end` lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Normal,
    Unwind,
}

/// `llvm.coro.end`: on the normal path a resumed coroutine returns to whoever resumed it, and the
/// ramp goes on. A coroutine that unwinds is done.
pub(crate) fn end(cx: &mut OpContext<'_>, exit: Exit) -> Step {
    let is_resumed = !is_in_ramp(cx)?;
    if exit == Exit::Normal && is_resumed {
        return Ok(Flow::Return(Values::new()));
    }
    if exit == Exit::Unwind
        && let Ok(handle) = running_handle(cx)
        && coroutines(cx).live.contains_key(&handle.address())
    {
        mark_done(cx, handle)?;
    }
    // Up to LLVM 21 it tells whether this is a resumed call.
    match cx.op().results().next().map(|result| result.ty()) {
        Some(ty) if ty.bit_width() == Some(1) => Flow::result(Value::bool(is_resumed)),
        Some(ty) => Flow::result(Value::filled(ty, Fill::Undef, cx.layout())?),
        None => Flow::done(),
    }
}

/// `llvm.coro.noop`: the handle of a coroutine that does nothing when it is resumed or destroyed.
pub(super) fn noop(cx: &mut OpContext<'_>) -> Result<Pointer> {
    if let Some(handle) = coroutines(cx).noop {
        return Ok(handle);
    }
    let request = Request::new(Kind::External, HEADER_SIZE, 16);
    let handle = cx.memory.allocate(request)?;
    write_header(cx, handle)?;
    if let Some(allocation) = handle.allocation() {
        cx.memory.make_constant(allocation);
    }
    coroutines(cx).noop = Some(handle);
    Ok(handle)
}
