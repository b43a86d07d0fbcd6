//! Products and copies into tensor memory form a pipeline, and only a commit to an mbarrier tells a
//! thread that they are complete.
//!
//! Two of them are in order if the first is issued before the second: by the same thread, or by one
//! that has synchronised with it since. The ISA promises that only for some pairs, so a race
//! between a product and a later copy can be missed, but none is invented.

use mliri_machine::OpContext;
use mliri_machine::stop::Result;
use mliri_machine::threads::VectorClock;
use mliri_machine::value::Pointer;

use super::fences;
use crate::hardware::history::History;
use crate::hardware::{mbarrier, proxy, set_bits};

/// What the threads of a block have issued.
#[derive(Clone, Default)]
struct IssuedByBlock {
    history: History,
    /// What a fence has made ready for other threads, which may hear of it in a relaxed way.
    handed_over: VectorClock,
}

/// What the running thread has issued, with all that is in the pipeline before that.
#[derive(Clone, Default)]
struct IssuedByThread(VectorClock);

fn issued(cx: &mut OpContext<'_>) -> VectorClock {
    cx.thread_state::<IssuedByThread>().0.clone()
}

/// Runs a product or a copy in the pipeline. It reads shared memory through the async proxy.
pub(crate) fn issue<'p>(
    cx: &mut OpContext<'p>,
    operation: impl FnOnce(&mut OpContext<'p>) -> Result<()>,
) -> Result<()> {
    let mut of_block = std::mem::take(cx.block_state::<IssuedByBlock>(None)?);
    let mut issued = issued(cx);
    issued.join(&of_block.history.received(cx));
    let ((), accesses) = cx.following(&issued, |cx| proxy::asynchronously(cx, operation))?;
    fences::note_issued(cx, &accesses);
    issued.join(&accesses);
    of_block.history.publish(cx.progress(), issued.clone());
    *cx.thread_state() = IssuedByThread(issued);
    *cx.block_state(None)? = of_block;
    Ok(())
}

/// As [`issue`], for an instruction, whose fences are the program's business.
pub(super) fn issue_instruction<'p>(
    cx: &mut OpContext<'p>,
    operation: impl FnOnce(&mut OpContext<'p>) -> Result<()>,
) -> Result<()> {
    fences::checking(cx, |cx| issue(cx, operation))
}

/// A thread that [takes over](take_over) later issues behind all that the running one has issued.
pub(super) fn hand_over(cx: &mut OpContext<'_>) -> Result<()> {
    let issued = issued(cx);
    let of_block = cx.block_state::<IssuedByBlock>(None)?;
    of_block.handed_over.join(&issued);
    Ok(())
}

/// Gives what has been handed over.
pub(super) fn take_over(cx: &mut OpContext<'_>) -> Result<VectorClock> {
    let handed_over = cx.block_state::<IssuedByBlock>(None)?.handed_over.clone();
    cx.thread_state::<IssuedByThread>().0.join(&handed_over);
    Ok(handed_over)
}

/// `tcgen05.commit`: an arrival that follows what the running thread has issued. `multicast` has a
/// bit for each block whose mbarrier at this offset gets one.
pub(crate) fn commit(
    cx: &mut OpContext<'_>,
    barrier: Pointer,
    multicast: Option<u32>,
) -> Result<()> {
    fences::announce(cx)?;
    let issued = issued(cx);
    let Some(mask) = multicast else {
        return mbarrier::arrive_after(cx, barrier, &issued);
    };
    set_bits(mask).try_for_each(|rank| {
        let barrier = cx.map_shared(barrier, rank)?;
        mbarrier::arrive_after(cx, barrier, &issued)
    })
}

/// A commit and the wait for it, for an op that is synchronous until it is lowered.
pub(crate) fn await_issued(cx: &mut OpContext<'_>) {
    let issued = issued(cx);
    cx.acquire(&issued);
}
