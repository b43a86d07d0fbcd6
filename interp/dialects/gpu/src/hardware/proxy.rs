//! The async proxy (PTX ISA, "Async proxy"). Bulk copies and the matrix units are ordered after an
//! ordinary store only if a proxy fence for its state space happens between the two.
//!
//! No fence is demanded after an ordinary load. It has its value before its thread can tell anyone,
//! and the pipelines of every library hand a buffer back to the copies that way. A copy that
//! only overwrites a store has the same hazard in theory, but compilers let that go, so it draws a
//! warning.

use mliri_machine::OpContext;
use mliri_machine::memory::{Action, Kind};
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Dependence, Unseen, VectorClock, Visibility};

use super::history::History;
use super::is_made_by_triton;
use super::spaces::Space;

/// The fences of a cluster for shared memory. Its first block holds this.
#[derive(Clone, Default)]
struct SharedFences(History);

/// The fences for global memory. The run holds this, since they reach other clusters too.
#[derive(Clone, Default)]
struct GlobalFences(History);

/// `fence.proxy.async`. With no state space it is for all of them.
pub(crate) fn fence(cx: &mut OpContext<'_>, space: Space) -> Result<()> {
    let at = cx.progress();
    let past = cx.release();
    if matches!(space, Space::Generic | Space::Global) {
        cx.state::<GlobalFences>().0.publish(at, past.clone());
    }
    if space != Space::Global {
        cx.block_state::<SharedFences>(Some(0))?.0.publish(at, past);
    }
    Ok(())
}

/// The stores to shared memory that count as fenced for the running thread alone.
#[derive(Clone, Default)]
struct OwnFence(VectorClock);

/// Stands for a fence that a compiler will put before the running thread's next use of the proxy.
pub(crate) fn fence_own_uses(cx: &mut OpContext<'_>) {
    *cx.thread_state() = OwnFence(cx.release());
}

/// The stores to shared memory that a fence lies between, and this point of the running thread.
fn fenced_in_shared_memory(cx: &mut OpContext<'_>) -> Result<VectorClock> {
    let fences = std::mem::take(cx.block_state::<SharedFences>(Some(0))?);
    let mut fenced = fences.0.received(cx);
    fenced.join(&cx.thread_state::<OwnFence>().0);
    *cx.block_state(Some(0))? = fences;
    Ok(fenced)
}

/// The same for global memory.
fn fenced_in_global_memory(cx: &mut OpContext<'_>) -> VectorClock {
    let fences = std::mem::take(cx.state::<GlobalFences>());
    let fenced = fences.0.received(cx);
    *cx.state() = fences;
    fenced
}

fn crosses_proxies(dependence: Dependence) -> bool {
    dependence.earlier.writes()
        && !dependence.is_on_asynchronous
        && dependence.memory != Kind::TensorMemory
}

/// The accesses go through the async proxy.
pub(crate) fn through<'p, T>(
    cx: &mut OpContext<'p>,
    accesses: impl FnOnce(&mut OpContext<'p>) -> Result<T>,
) -> Result<T> {
    let visibility = Visibility {
        concerns: crosses_proxies,
        visible: cx.before_kernel(),
    };
    let (result, stores) = cx.with_visibility(visibility, accesses)?;
    let (to_shared, to_global): (Vec<_>, Vec<_>) = stores
        .into_iter()
        .partition(|store| store.dependence.memory == Kind::Shared);
    if !to_shared.is_empty() {
        let fenced = fenced_in_shared_memory(cx)?;
        require_fenced(cx, &to_shared, &fenced, "shared")?;
    }
    if !to_global.is_empty() {
        let fenced = fenced_in_global_memory(cx);
        require_fenced(cx, &to_global, &fenced, "global")?;
    }
    Ok(result)
}

/// As `OpContext::asynchronously`, for the accesses of a bulk copy or of a matrix unit.
pub(crate) fn asynchronously<'p, T>(
    cx: &mut OpContext<'p>,
    accesses: impl FnOnce(&mut OpContext<'p>) -> Result<T>,
) -> Result<(T, VectorClock)> {
    through(cx, |cx| cx.asynchronously(accesses))
}

fn require_fenced(
    cx: &mut OpContext<'_>,
    stores: &[Unseen],
    fenced: &VectorClock,
    space: &str,
) -> Result<()> {
    for store in stores.iter().filter(|store| !store.is_covered_by(fenced)) {
        if store.dependence.later != Action::Write {
            return Err(missing_fence(store, space));
        }
        if !is_made_by_triton(cx)? {
            cx.warn(missing_fence(store, space))?;
        }
    }
    Ok(())
}

fn missing_fence(store: &Unseen, space: &str) -> Stop {
    let Unseen { thread, offset, .. } = store;
    let access = store.dependence.later.noun();
    let message = format!(
        "an asynchronous {access} at offset {offset} of {space} memory follows a write by \
         {thread}, with no proxy fence between them"
    );
    let advice = format!(
        "bulk copies and the matrix units see it only after a `fence.proxy.async` for {space} \
         memory"
    );
    Stop::ub(Ub::DataRace, message)
        .with_note(store.op, "the write is here")
        .with_note(None, advice)
}
