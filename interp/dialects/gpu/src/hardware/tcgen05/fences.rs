//! `tcgen05.fence` (PTX ISA, "Specialized Inter-thread Synchronization for tcgen05 instructions").
//! An access to tensor memory that depends on one of another thread needs a fence in that thread
//! before the two synchronise, or a commit, and a fence in its own after that.
//!
//! The fences only keep the assembler from moving instructions, and kernels that have none run on
//! devices. So a missing one is a warning.

use mliri_machine::OpContext;
use mliri_machine::memory::Kind;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Only, Ordering, Scope, Unseen, VectorClock, Visibility};

use crate::hardware::is_made_by_triton;

/// The operations that have been followed by a first fence. The cluster's first block holds this.
#[derive(Clone, Default)]
struct Announced(VectorClock);

/// The operations that one thread's next one may depend on.
#[derive(Clone, Default)]
struct Known {
    /// Those that it has issued.
    own: VectorClock,
    /// Those that happened before its last second fence.
    acquired: VectorClock,
    /// Those that had been announced by then.
    announced: VectorClock,
}

/// The running thread has issued these accesses.
pub(crate) fn note_issued(cx: &mut OpContext<'_>, accesses: &VectorClock) {
    cx.thread_state::<Known>().own.join(accesses);
}

/// The part of the first fence that a commit implies.
pub(super) fn announce(cx: &mut OpContext<'_>) -> Result<()> {
    let own = cx.thread_state::<Known>().own.clone();
    cx.block_state::<Announced>(Some(0))?.0.join(&own);
    Ok(())
}

/// A relaxed arrival or wait beside a fence orders the asynchronous operations, and no others.
fn order_operations(cx: &mut OpContext<'_>, ordering: Ordering) -> Result<()> {
    let fence = cx.op().id();
    cx.restricted_fence(ordering, Scope::Cluster, Only::AccessesOf(fence))
}

/// `tcgen05.fence::before_thread_sync`.
pub(crate) fn before_synchronising(cx: &mut OpContext<'_>) -> Result<()> {
    announce(cx)?;
    super::pipeline::hand_over(cx)?;
    order_operations(cx, Ordering::Release)
}

/// `tcgen05.fence::after_thread_sync`.
pub(crate) fn after_synchronising(cx: &mut OpContext<'_>) -> Result<()> {
    order_operations(cx, Ordering::Acquire)?;
    let mut acquired = cx.release();
    acquired.join(&super::pipeline::take_over(cx)?);
    let Announced(announced) = cx.block_state::<Announced>(Some(0))?.clone();
    let known = cx.thread_state::<Known>();
    known.acquired = acquired;
    known.announced = announced;
    Ok(())
}

/// Runs the accesses of an instruction, and warns if they lack a fence.
pub(super) fn checking<'p, T>(
    cx: &mut OpContext<'p>,
    accesses: impl FnOnce(&mut OpContext<'p>) -> Result<T>,
) -> Result<T> {
    if is_made_by_triton(cx)? {
        return accesses(cx);
    }
    let (result, earlier) = finding_dependences(cx, accesses)?;
    require(cx, &earlier)?;
    Ok(result)
}

/// Runs accesses, and also gives the earlier accesses to tensor memory that they depend on.
pub(crate) fn finding_dependences<'p, T>(
    cx: &mut OpContext<'p>,
    accesses: impl FnOnce(&mut OpContext<'p>) -> Result<T>,
) -> Result<(T, Vec<Unseen>)> {
    let visibility = Visibility {
        concerns: |dependence| dependence.memory == Kind::TensorMemory,
        visible: VectorClock::default(),
    };
    cx.with_visibility(visibility, accesses)
}

/// Warns unless fences lie between the running thread and those of the accesses that others issued.
pub(crate) fn require(cx: &mut OpContext<'_>, accesses: &[Unseen]) -> Result<()> {
    let known = cx.thread_state::<Known>().clone();
    for earlier in accesses {
        if earlier.is_covered_by(&known.own) {
            continue;
        }
        if !earlier.is_covered_by(&known.acquired) {
            cx.warn(missing_fence(earlier, "after", "this thread has waited"))?;
        } else if !earlier.is_covered_by(&known.announced) {
            cx.warn(missing_fence(earlier, "before", "that thread arrives"))?;
        }
    }
    Ok(())
}

fn missing_fence(earlier: &Unseen, side: &str, moment: &str) -> Stop {
    let access = earlier.dependence.earlier.noun();
    let message = format!(
        "an access to tensor memory follows a {access} by {}, with no \
         `tcgen05.fence::{side}_thread_sync` {side} {moment}",
        earlier.thread
    );
    Stop::ub(Ub::DataRace, message).with_note(earlier.op, format!("the {access} is here"))
}
