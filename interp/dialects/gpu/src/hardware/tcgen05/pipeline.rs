//! Products and copies into tensor memory form a pipeline, and only a commit to an mbarrier tells a
//! thread that they are complete.
//!
//! Two of them are in order if the first is issued before the second, by the same thread or by one
//! that has synchronised with it since, and if they are a pair that the ISA lists ("Pipelined
//! tcgen05 Instructions"). Triton documents that all pairs are in order, and its compiler relies on
//! that, so its kernels are held to no more.

use mliri_machine::OpContext;
use mliri_machine::memory::Kind;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Unseen, VectorClock, Visibility};
use mliri_machine::value::Pointer;
use rustc_hash::FxHashMap;

use super::fences;
use super::memory::Cell;
use crate::hardware::history::History;
use crate::hardware::{is_made_by_triton, mbarrier, proxy, set_bits};

/// A product follows the copies, and the products of its own class. A copy follows nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    Copy,
    Product {
        /// The first cell of the accumulator.
        sums: Cell,
        shape: [usize; 2],
    },
}

/// The accesses of all that a block has issued in each class.
#[derive(Clone, Default)]
struct IssuedInClass(FxHashMap<Class, VectorClock>);

fn issued_in<'c>(cx: &'c mut OpContext<'_>, class: Class) -> Result<&'c mut VectorClock> {
    let IssuedInClass(by_class) = cx.block_state(None)?;
    Ok(by_class.entry(class).or_default())
}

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

/// Runs a product or a copy behind all that was issued before it, and gives its accesses. It reads
/// shared memory through the async proxy.
pub(crate) fn issue_in_order<'p>(
    cx: &mut OpContext<'p>,
    operation: impl FnOnce(&mut OpContext<'p>) -> Result<()>,
) -> Result<VectorClock> {
    let mut of_block = std::mem::take(cx.block_state::<IssuedByBlock>(None)?);
    let mut issued = issued(cx);
    issued.join(&of_block.history.received(cx));
    let ((), accesses) = cx.following(&issued, |cx| proxy::asynchronously(cx, operation))?;
    fences::note_issued(cx, &accesses);
    issued.join(&accesses);
    of_block.history.publish(cx.progress(), issued.clone());
    *cx.thread_state() = IssuedByThread(issued);
    *cx.block_state(None)? = of_block;
    Ok(accesses)
}

/// Runs a product or a copy by the rules of the ISA, which leave fences and waits to the program.
pub(crate) fn issue<'p>(
    cx: &mut OpContext<'p>,
    class: Class,
    operation: impl FnOnce(&mut OpContext<'p>) -> Result<()>,
) -> Result<()> {
    if is_made_by_triton(cx)? {
        return issue_in_order(cx, operation).map(drop);
    }
    let mut ordered = cx.release();
    if class != Class::Copy {
        ordered.join(issued_in(cx, Class::Copy)?);
        ordered.join(issued_in(cx, class)?);
    }
    let visibility = Visibility {
        concerns: |dependence| {
            dependence.memory == Kind::TensorMemory && dependence.is_on_asynchronous
        },
        visible: ordered,
    };
    let (accesses, unordered) = fences::checking(cx, |cx| {
        cx.with_visibility(visibility, |cx| issue_in_order(cx, operation))
    })?;
    if let Some(earlier) = unordered.first() {
        return Err(may_overtake(class, earlier));
    }
    issued_in(cx, class)?.join(&accesses);
    Ok(())
}

fn may_overtake(class: Class, earlier: &Unseen) -> Stop {
    let (later, rule) = match class {
        Class::Copy => ("copy", "a copy stays behind no earlier operation"),
        Class::Product { .. } => (
            "product",
            "a product stays only behind copies, and behind products of its accumulator and shape",
        ),
    };
    let access = earlier.dependence.earlier.noun();
    let message = format!("a {later} may overtake an earlier {access} of the same tensor memory");
    Stop::ub(Ub::DataRace, message)
        .with_note(earlier.op, format!("the earlier {access} is here"))
        .with_note(None, format!("{rule}; commit, and wait for the mbarrier"))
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
