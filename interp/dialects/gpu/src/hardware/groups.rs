//! Each thread's groups of asynchronous operations (PTX ISA, "Async-group mechanism").

use std::collections::VecDeque;

use mliri_machine::Machine;
use mliri_machine::threads::VectorClock;

/// Each kind of operation has its own groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Queue {
    /// `cp.async`.
    Copy,
    /// Bulk copies to global memory.
    Bulk,
    Wgmma,
}

/// What some asynchronous operations read, and what they write.
#[derive(Clone, Debug, Default)]
pub(crate) struct Accesses {
    pub reads: VectorClock,
    pub writes: VectorClock,
}

#[derive(Clone, Default)]
struct Groups {
    open: Accesses,
    /// Oldest first.
    committed: VecDeque<Accesses>,
}

#[derive(Clone, Default)]
struct Queues([Groups; 3]);

fn groups<'m>(m: &'m mut Machine<'_>, queue: Queue) -> &'m mut Groups {
    &mut m.thread_state::<Queues>().0[queue as usize]
}

/// Adds an operation of the running thread to the group that it commits next.
pub(crate) fn add(m: &mut Machine<'_>, queue: Queue, accesses: &Accesses) {
    let open = &mut groups(m, queue).open;
    open.reads.join(&accesses.reads);
    open.writes.join(&accesses.writes);
}

/// `commit_group`. An empty group counts too.
pub(crate) fn commit(m: &mut Machine<'_>, queue: Queue) {
    let Groups { open, committed } = groups(m, queue);
    committed.push_back(std::mem::take(open));
}

/// `wait_group`: all but the latest `pending` groups are complete.
pub(crate) fn wait(m: &mut Machine<'_>, queue: Queue, pending: u64) {
    while let Groups { committed, .. } = groups(m, queue)
        && committed.len() as u64 > pending
        && let Some(oldest) = committed.pop_front()
    {
        m.acquire(&oldest.reads);
        m.acquire(&oldest.writes);
    }
}

/// `wait_group.read`: as [`wait`], but the groups have only finished reading their sources.
pub(crate) fn wait_for_reads(m: &mut Machine<'_>, queue: Queue, pending: u64) {
    let committed = &mut groups(m, queue).committed;
    let done = committed.len().saturating_sub(pending as usize);
    let mut reads = VectorClock::default();
    committed
        .range_mut(..done)
        .for_each(|group| reads.join(&std::mem::take(&mut group.reads)));
    m.acquire(&reads);
}

/// Everything that the running thread has started and not waited for.
pub(super) fn issued(m: &mut Machine<'_>, queue: Queue) -> VectorClock {
    let Groups { open, committed } = groups(m, queue);
    let mut all = VectorClock::default();
    committed
        .iter()
        .chain([&*open])
        .flat_map(|group| [&group.reads, &group.writes])
        .for_each(|clock| all.join(clock));
    all
}
