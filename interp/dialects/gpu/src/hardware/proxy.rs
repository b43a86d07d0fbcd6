//! The async proxy (PTX ISA, "Async proxy"). Bulk copies and the matrix units see an ordinary store
//! to shared memory only if a proxy fence happens after the store and before they are issued.
//!
//! Nothing else is demanded: neither a fence for global memory, nor one before an asynchronous
//! write. So a missing fence can be overlooked, but none is demanded in vain.

use std::collections::BTreeMap;

use mliri_machine::OpContext;
use mliri_machine::memory::Kind;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Progress, UnseenWrite, VectorClock, Visibility};

/// The proxy fences of a cluster, by the thread that ran them. Its first block holds this.
#[derive(Clone, Default)]
struct Fences(BTreeMap<u32, Vec<Fence>>);

#[derive(Clone)]
struct Fence {
    at: Progress,
    past: VectorClock,
}

/// `fence.proxy.async`, for shared memory.
pub(crate) fn fence(cx: &mut OpContext<'_>) -> Result<()> {
    let at = cx.progress();
    let past = cx.release();
    let Fences(by_thread) = cx.block_state(Some(0))?;
    by_thread
        .entry(at.thread)
        .or_default()
        .push(Fence { at, past });
    Ok(())
}

/// The writes that some fence lies between, and this point of the running thread.
fn fenced_writes(cx: &mut OpContext<'_>) -> Result<VectorClock> {
    let fences = std::mem::take(cx.block_state::<Fences>(Some(0))?);
    let mut visible = VectorClock::default();
    for of_one_thread in fences.0.values() {
        // A later fence of one thread covers all that an earlier one does.
        let followed = of_one_thread.partition_point(|fence| cx.follows(fence.at));
        if let Some(latest) = of_one_thread[..followed].last() {
            visible.join(&latest.past);
        }
    }
    *cx.block_state(Some(0))? = fences;
    Ok(visible)
}

/// The reads of shared memory in `reads` go through the async proxy.
pub(crate) fn through<'p, T>(
    cx: &mut OpContext<'p>,
    reads: impl FnOnce(&mut OpContext<'p>) -> Result<T>,
) -> Result<T> {
    let visibility = Visibility {
        visible: fenced_writes(cx)?,
        concerns: |memory| memory == Kind::Shared,
        report: missing_fence,
    };
    cx.with_visibility(visibility, reads)
}

/// As `OpContext::asynchronously`, for the reads of a bulk copy or of a matrix unit.
pub(crate) fn read<'p, T>(
    cx: &mut OpContext<'p>,
    reads: impl FnOnce(&mut OpContext<'p>) -> Result<T>,
) -> Result<(T, VectorClock)> {
    through(cx, |cx| cx.asynchronously(reads))
}

fn missing_fence(write: &UnseenWrite) -> Stop {
    let UnseenWrite { op, writer, offset } = write;
    let message = format!(
        "an asynchronous read at offset {offset} of shared memory follows a write by {writer}, \
         with no proxy fence between them"
    );
    Stop::ub(Ub::DataRace, message)
        .with_note(*op, "the write is here")
        .with_note(
            None,
            "bulk copies and the matrix units see it only after a `fence.proxy.async`",
        )
}
