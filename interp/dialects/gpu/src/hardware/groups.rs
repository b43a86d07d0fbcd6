//! Each thread's groups of asynchronous operations (PTX ISA, "Async-group mechanism").

use std::collections::VecDeque;

use mliri_machine::OpContext;
use mliri_machine::threads::VectorClock;

/// Each kind of operation has its own groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Queue {
    /// `cp.async`.
    Copy,
    /// Bulk copies to global memory.
    Bulk,
    Wgmma,
    /// `tcgen05.ld`.
    TensorLoad,
    /// `tcgen05.st`.
    TensorStore,
}

/// What some asynchronous operations read, and what they write.
#[derive(Clone, Debug, Default)]
pub(crate) struct Accesses {
    pub reads: VectorClock,
    pub writes: VectorClock,
}

impl Accesses {
    pub fn reading(reads: VectorClock) -> Self {
        Self {
            reads,
            ..Self::default()
        }
    }

    pub fn writing(writes: VectorClock) -> Self {
        Self {
            writes,
            ..Self::default()
        }
    }
}

#[derive(Clone, Default)]
struct Groups {
    open: Accesses,
    /// Oldest first.
    committed: VecDeque<Accesses>,
    /// How many there have ever been.
    commits: u64,
}

#[derive(Clone, Default)]
struct Queues([Groups; 5]);

fn groups<'m>(cx: &'m mut OpContext<'_>, queue: Queue) -> &'m mut Groups {
    &mut cx.thread_state::<Queues>().0[queue as usize]
}

/// Adds an operation of the running thread to the group that it commits next.
pub(crate) fn add(cx: &mut OpContext<'_>, queue: Queue, accesses: &Accesses) {
    let open = &mut groups(cx, queue).open;
    open.reads.join(&accesses.reads);
    open.writes.join(&accesses.writes);
}

/// `commit_group`. An empty group counts too.
pub(crate) fn commit(cx: &mut OpContext<'_>, queue: Queue) {
    let groups = groups(cx, queue);
    groups.committed.push_back(std::mem::take(&mut groups.open));
    groups.commits += 1;
}

/// How many groups the running thread has committed.
pub(super) fn commits(cx: &mut OpContext<'_>, queue: Queue) -> u64 {
    groups(cx, queue).commits
}

/// How many of those it has not waited for.
pub(super) fn pending(cx: &mut OpContext<'_>, queue: Queue) -> u64 {
    groups(cx, queue).committed.len() as u64
}

/// `wait_group`: all but the latest `pending` groups are complete.
pub(crate) fn wait(cx: &mut OpContext<'_>, queue: Queue, pending: u64) {
    while let Groups { committed, .. } = groups(cx, queue)
        && committed.len() as u64 > pending
        && let Some(oldest) = committed.pop_front()
    {
        cx.acquire(&oldest.reads);
        cx.acquire(&oldest.writes);
    }
}

/// `wait_group.read`: as [`wait`], but the groups have only finished reading their sources.
pub(crate) fn wait_for_reads(cx: &mut OpContext<'_>, queue: Queue, pending: u64) {
    let committed = &mut groups(cx, queue).committed;
    let done = committed.len().saturating_sub(pending as usize);
    let mut reads = VectorClock::default();
    committed
        .range_mut(..done)
        .for_each(|group| reads.join(&std::mem::take(&mut group.reads)));
    cx.acquire(&reads);
}

/// Everything that the running thread has started and not waited for.
pub(crate) fn issued(cx: &mut OpContext<'_>, queue: Queue) -> VectorClock {
    let Groups {
        open, committed, ..
    } = groups(cx, queue);
    let mut all = VectorClock::default();
    committed
        .iter()
        .chain([&*open])
        .flat_map(|group| [&group.reads, &group.writes])
        .for_each(|clock| all.join(clock));
    all
}
