//! What the host may not do: touch the device's own memory, or data on which queued work may still
//! be busy. Every op and runtime call that works on the device does so between [`begin`] and
//! [`end`].

use mliri_ir::Op;
use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Queued, VectorClock};
use mliri_machine::value::{AllocationId, Pointer};
use rustc_hash::FxHashMap;

use crate::hardware::broken;

#[derive(Clone, Default)]
struct Device {
    /// The memory that the host cannot reach, with the report for an attempt.
    private: FxHashMap<AllocationId, Stop>,
    /// How many threads of the host are working on the device.
    users: u32,
    /// For each stream and event of the runtime, by its handle, the work that it follows.
    streams: FxHashMap<u64, VectorClock>,
}

/// The work that a thread of the host has under way, if that is asynchronous.
#[derive(Clone, Default)]
struct UnderWay(Option<Queued>);

/// What a `!gpu.async.token` holds: the work that a wait for it follows.
pub(super) struct Token(pub VectorClock);

pub(super) fn has_token(op: Op<'_>) -> bool {
    op.results()
        .any(|result| result.ty().is_dialect("gpu.async.token"))
}

/// The work that the tokens among the running op's operands stand for.
pub(super) fn dependencies(cx: &OpContext<'_>) -> Result<VectorClock> {
    let mut work = VectorClock::default();
    for operand in cx.view().all_operands().iter() {
        if cx.type_of(operand).is_dialect("gpu.async.token")
            && let Ok(Token(done)) = cx.read(operand)?.opaque()
        {
            work.join(done);
        }
    }
    Ok(work)
}

/// The work that a stream or an event of the runtime follows.
pub(crate) fn stream<'m>(cx: &'m mut OpContext<'_>, handle: Pointer) -> &'m mut VectorClock {
    cx.state::<Device>()
        .streams
        .entry(handle.address())
        .or_default()
}

/// Starts work that follows `after`. Unless it is asynchronous, the host waits for that too.
pub(crate) fn begin(cx: &mut OpContext<'_>, after: &VectorClock, is_asynchronous: bool) {
    if is_asynchronous {
        cx.thread_state::<UnderWay>().0 = Some(cx.begin_queued(after));
    } else {
        cx.await_queued(after);
    }
    let device = cx.state::<Device>();
    device.users += 1;
    let private: Vec<_> = device.private.keys().copied().collect();
    private
        .into_iter()
        .for_each(|id| cx.memory.make_available(id));
}

/// Makes the accesses of the work that has begun.
pub(crate) fn work<'p>(
    cx: &mut OpContext<'p>,
    accesses: impl FnOnce(&mut OpContext<'p>) -> Result<()>,
) -> Result<()> {
    if cx.thread_state::<UnderWay>().0.is_some() {
        cx.do_queued(accesses)
    } else {
        accesses(cx)
    }
}

/// Gives what a wait for the work must follow.
pub(crate) fn end(cx: &mut OpContext<'_>) -> Result<VectorClock> {
    let device = cx.state::<Device>();
    device.users -= 1;
    if device.users == 0 {
        for (id, stop) in device.private.clone() {
            cx.memory.make_unavailable(id, stop);
        }
    }
    match cx.thread_state::<UnderWay>().0.take() {
        Some(queued) => cx.end_queued(queued),
        None => Ok(VectorClock::default()),
    }
}

/// Runs one call of the runtime on a stream.
pub(crate) fn on_stream<'p>(
    cx: &mut OpContext<'p>,
    handle: Pointer,
    accesses: impl FnOnce(&mut OpContext<'p>) -> Result<()>,
) -> Result<()> {
    let after = stream(cx, handle).clone();
    begin(cx, &after, !handle.is_null());
    work(cx, accesses)?;
    *stream(cx, handle) = end(cx)?;
    Ok(())
}

/// The running op has allocated memory that only the device can reach.
pub(crate) fn keep_from_host(cx: &mut OpContext<'_>, memory: Pointer) {
    let Some(id) = memory.allocation() else {
        return;
    };
    let stop = broken("the host accesses memory that only the device can reach").with_note(
        cx.op().id(),
        "it was allocated here, and not as `host_shared`",
    );
    let device = cx.state::<Device>();
    device.private.insert(id, stop.clone());
    if device.users == 0 {
        cx.memory.make_unavailable(id, stop);
    }
}

/// The memory is about to be freed.
pub(crate) fn forget(cx: &mut OpContext<'_>, memory: Pointer) {
    if let Some(id) = cx.memory.resolve(memory).allocation()
        && cx.state::<Device>().private.remove(&id).is_some()
    {
        cx.memory.make_available(id);
    }
}
