//! The async proxy (PTX ISA, "Async proxy"). Bulk copies and `wgmma` see an ordinary store to
//! shared memory only if a proxy fence follows it.
//!
//! Any fence in the cluster that the store happens before counts, even if nothing orders that fence
//! before the read. So a missing fence can be overlooked, but none is demanded in vain.

use mliri_machine::OpContext;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{UnseenWrite, VectorClock, Visibility};

/// Exists in a run that demands proxy fences.
#[derive(Clone, Default)]
struct Demanded;

/// What happens before some proxy fence of the cluster. Its first block holds this.
#[derive(Clone, Default)]
struct Fenced(VectorClock);

/// From now on a read through the async proxy needs a fence.
pub(crate) fn demand_fences(cx: &mut OpContext<'_>) {
    cx.state::<Demanded>();
}

/// `None` where nothing is checked.
fn fenced<'m>(cx: &'m mut OpContext<'_>) -> Option<&'m mut VectorClock> {
    cx.known_state::<Demanded>()?;
    let Fenced(clock) = cx.block_state(Some(0)).ok()?;
    Some(clock)
}

/// `fence.proxy.async`, for shared memory.
pub(crate) fn fence(cx: &mut OpContext<'_>) {
    if cx.known_state::<Demanded>().is_some() {
        let past = cx.release();
        if let Some(fenced) = fenced(cx) {
            fenced.join(&past);
        }
    }
}

/// As `OpContext::asynchronously`, for the reads of a bulk copy or of `wgmma`.
pub(crate) fn read<'p, T>(
    cx: &mut OpContext<'p>,
    reads: impl FnOnce(&mut OpContext<'p>) -> Result<T>,
) -> Result<(T, VectorClock)> {
    let Some(visible) = fenced(cx).cloned() else {
        return cx.asynchronously(reads);
    };
    let report = missing_fence;
    cx.with_visibility(Visibility { visible, report }, |cx| {
        cx.asynchronously(reads)
    })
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
            "bulk copies and wgmma see it only after a `fence.proxy.async`",
        )
}
