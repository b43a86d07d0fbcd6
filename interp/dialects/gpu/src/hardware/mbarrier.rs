//! Barriers in shared memory (PTX ISA, "mbarrier"). A phase ends when no arrival and no byte is
//! pending.
//!
//! To the race detector `init` is a plain write of the barrier's 8 bytes, and every other operation
//! reads them.
//!
//! An arrival from another block passes on its thread's writes only if both it and the wait have
//! the scope of the cluster. It always passes on reads, since every library frees a buffer that
//! way.

use mliri_ir::OpId;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Only, Ordering, Scope, Signal, VectorClock, Wait};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::{Choice, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Then, broken, is_made_by_triton, require_shared};

pub(crate) const SIZE: u64 = 8;
const MAX_COUNT: u64 = (1 << 20) - 1;
/// What the bytes of a valid barrier hold, so that a stray store to them is seen.
const MARK: u64 = u64::from_le_bytes(*b"mbarrier");
/// A state holds the pending count below its phase.
const PHASE_SHIFT: u32 = 20;
const ADDRESS: &str = "the address of an mbarrier";

#[derive(Clone, Default)]
struct Barrier {
    expected: u64,
    pending: u64,
    /// Negative while a copy is ahead of its `expect_tx`.
    bytes: i64,
    phase: u64,
    /// The last phase has ended, and no wait has seen that yet.
    is_unobserved: bool,
    /// All that has been released to it.
    past: Released,
    /// What had been released to it when the last phase ended. A wait acquires this.
    completed: Released,
    initialisation: Initialisation,
}

#[derive(Clone, Default)]
struct Released {
    to_any_wait: VectorClock,
    /// What only a wait with the scope of the cluster acquires.
    by_other_blocks: VectorClock,
}

impl Released {
    fn seen_with(&self, scope: Scope) -> VectorClock {
        let mut past = self.to_any_wait.clone();
        if scope >= Scope::Cluster {
            past.join(&self.by_other_blocks);
        }
        past
    }
}

/// The `.sem` and `.scope` of an arrival or a wait.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Semantics {
    /// It leaves the ordering to a fence.
    pub is_relaxed: bool,
    pub scope: Scope,
}

impl Semantics {
    /// For an op that names no scope, and leaves it to its lowering to choose one that is enough.
    pub const SUFFICIENT: Self = Self {
        is_relaxed: false,
        scope: Scope::Cluster,
    };

    /// With no scope, an instruction has that of its block.
    pub fn new(is_relaxed: bool, scope: Option<Scope>) -> Self {
        Self {
            is_relaxed,
            scope: scope.unwrap_or(Scope::Block),
        }
    }
}

/// The ops with which a thread has initialised barriers.
#[derive(Clone, Default)]
struct Initialisers(Vec<OpId>);

/// Who has set a barrier up. It tells an `init` that several threads run from a second `init`.
#[derive(Clone, Default)]
struct Initialisation {
    op: Option<OpId>,
    threads: FxHashSet<u32>,
    /// What happened before the first of the threads ran the op.
    past: VectorClock,
}

/// The barriers of one block, by address.
#[derive(Clone, Default)]
struct Barriers(FxHashMap<u64, Barrier>);

/// `mbarrier.arrive` and its variants. [`Arrival::ONE`] is the plain one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arrival {
    pub count: u64,
    /// For `expect_tx`.
    pub bytes: u64,
    /// `arrive_drop`: later phases expect fewer arrivals.
    pub drops: bool,
    /// False for `noComplete`.
    pub may_complete: bool,
    pub semantics: Semantics,
}

impl Arrival {
    pub const ONE: Self = Self {
        count: 1,
        bytes: 0,
        drops: false,
        may_complete: true,
        semantics: Semantics::SUFFICIENT,
    };

    /// One arrival that counts as so many.
    pub fn of(count: u64) -> Self {
        Self { count, ..Self::ONE }
    }

    /// `arrive.expect_tx`: one arrival, after which the phase also waits for so many bytes.
    pub fn expecting(bytes: u64) -> Self {
        Self { bytes, ..Self::ONE }
    }
}

/// What `cp.async.mbarrier.arrive` does to the count of pending arrivals before it arrives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PendingCount {
    /// The barrier's count does not include this arrival, so the instruction adds one.
    Increment,
    /// `.noinc`: the barrier already expects it.
    Keep,
}

impl PendingCount {
    pub fn by_noinc(has_noinc: bool) -> Self {
        if has_noinc {
            Self::Keep
        } else {
            Self::Increment
        }
    }
}

/// The phase that a thread waits for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Phase {
    /// The current or the previous phase, whichever is odd (`true`) or even.
    Parity(bool),
    /// That of an arrival, by what [`arrive`] gave.
    State(u64),
}

impl Barrier {
    fn has_completed(&self, phase: Phase) -> bool {
        match phase {
            Phase::Parity(is_odd) => (self.phase % 2 == 1) != is_odd,
            Phase::State(state) => self.phase > state >> PHASE_SHIFT,
        }
    }

    /// "Valid only for the current incomplete phase, or the immediately preceding one."
    fn check(&self, phase: Phase) -> Result<()> {
        match phase {
            Phase::State(state)
                if !matches!(self.phase.checked_sub(state >> PHASE_SHIFT), Some(0 | 1)) =>
            {
                let awaited = state >> PHASE_SHIFT;
                let current = self.phase;
                Err(broken(format!(
                    "a wait for phase {awaited} of an mbarrier that is in phase {current}"
                )))
            }
            _ => Ok(()),
        }
    }

    fn is_satisfied(&self) -> bool {
        self.pending == 0 && self.bytes == 0
    }

    /// Says what the current phase still waits for.
    fn lack(&self) -> String {
        let phase = self.phase;
        let pending = self.pending;
        let expected = self.expected;
        let bytes = match self.bytes {
            0 => String::new(),
            ..0 => format!(
                ", and has received {} bytes more than it expects",
                -self.bytes
            ),
            bytes => format!(" and {bytes} bytes"),
        };
        format!("whose phase {phase} lacks {pending} of {expected} arrivals{bytes}")
    }
}

fn check_count(count: u64, least: u64, what: &str) -> Result<()> {
    if (least..=MAX_COUNT).contains(&count) {
        return Ok(());
    }
    Err(broken(format!(
        "{what} of an mbarrier must be from {least} to {MAX_COUNT}, and is {count}"
    )))
}

fn table<'m>(cx: &'m mut OpContext<'_>, at: Pointer) -> Result<&'m mut FxHashMap<u64, Barrier>> {
    let rank = require_shared(cx, at, SIZE, ADDRESS)?;
    Ok(&mut cx.block_state::<Barriers>(Some(rank))?.0)
}

/// Another block's barrier only takes arrivals and counts bytes.
fn require_local(cx: &mut OpContext<'_>, at: Pointer, what: &str) -> Result<()> {
    if require_shared(cx, at, SIZE, ADDRESS)? == cx.position()?.rank {
        return Ok(());
    }
    Err(broken(format!(
        "a thread cannot {what} an mbarrier of another block"
    )))
}

fn not_valid(at: Pointer) -> Stop {
    broken(format!(
        "there is no initialised mbarrier at the shared address {:#x}",
        at.address()
    ))
}

fn find<'m>(cx: &'m mut OpContext<'_>, at: Pointer) -> Result<&'m mut Barrier> {
    table(cx, at)?
        .get_mut(&at.address())
        .ok_or_else(|| not_valid(at))
}

/// The running thread is about to use the barrier.
pub(super) fn touch(cx: &mut OpContext<'_>, at: Pointer) -> Result<()> {
    find(cx, at)?;
    if cx.memory.load_word(at, 64, SIZE)? == Word::defined(MARK) {
        Ok(())
    } else {
        Err(not_valid(at))
    }
}

fn signal(cx: &mut OpContext<'_>, at: Pointer) -> Signal {
    Signal::at(cx.memory.resolve(at))
}

/// Changes the barrier, and ends its phase if nothing is pending after that.
fn update<T>(
    cx: &mut OpContext<'_>,
    at: Pointer,
    change: impl FnOnce(&mut Barrier) -> Result<T>,
) -> Result<T> {
    let barrier = find(cx, at)?;
    let result = change(barrier)?;
    check_count(
        barrier.bytes.unsigned_abs(),
        0,
        "the count of pending bytes",
    )?;
    if barrier.is_satisfied() {
        barrier.phase += 1;
        barrier.is_unobserved = true;
        barrier.pending = barrier.expected;
        barrier.completed = barrier.past.clone();
        let signal = signal(cx, at);
        cx.wake_all(signal);
    }
    cx.interleave();
    Ok(result)
}

/// Where every thread runs the same `init`, as some kernels have it, the later ones count as stores
/// of the same value.
pub(crate) fn init(cx: &mut OpContext<'_>, at: Pointer, count: u64) -> Result<()> {
    check_count(count, 1, "the count")?;
    require_local(cx, at, "initialise")?;
    let op = cx.op().id();
    let thread = cx.position()?.index;
    if let Some(old) = table(cx, at)?.get_mut(&at.address())
        && old.initialisation.op == Some(op)
        && old.expected == count
        && old.initialisation.threads.insert(thread)
    {
        let is_second = old.initialisation.threads.len() == 2;
        let past = old.initialisation.past.clone();
        cx.acquire(&past);
        if is_second {
            let message = "several threads initialise one mbarrier, which may undo an arrival";
            cx.warn(Stop::ub(Ub::DataRace, message))?;
        }
        return Ok(());
    }
    // The ISA forbids it, and the hardware does what the program expects.
    if table(cx, at)?.contains_key(&at.address()) && !is_made_by_triton(cx)? {
        cx.warn(broken(
            "an mbarrier is initialised again without `mbarrier.inval`",
        ))?;
    }
    cx.memory.store_word(at, 64, SIZE, Word::defined(MARK))?;
    let Initialisers(ops) = cx.thread_state();
    if !ops.contains(&op) {
        ops.push(op);
    }
    let initialisation = Initialisation {
        op: Some(op),
        threads: [thread].into_iter().collect(),
        past: cx.release(),
    };
    let barrier = Barrier {
        expected: count,
        pending: count,
        initialisation,
        ..Barrier::default()
    };
    table(cx, at)?.insert(at.address(), barrier);
    Ok(())
}

/// `fence.mbarrier_init`: a release to the cluster, of nothing but the running thread's `init`s.
pub(crate) fn fence_initialisations(cx: &mut OpContext<'_>) -> Result<()> {
    let Initialisers(ops) = cx.thread_state::<Initialisers>().clone();
    ops.into_iter().try_for_each(|op| {
        cx.restricted_fence(Ordering::Release, Scope::Cluster, Only::AccessesOf(op))
    })
}

pub(crate) fn invalidate(cx: &mut OpContext<'_>, at: Pointer) -> Result<()> {
    require_local(cx, at, "invalidate")?;
    touch(cx, at)?;
    table(cx, at)?.remove(&at.address());
    let signal = signal(cx, at);
    cx.wake_all(signal);
    Ok(())
}

/// Gives the state before the arrival, for [`Phase::State`].
pub(crate) fn arrive(cx: &mut OpContext<'_>, at: Pointer, arrival: Arrival) -> Result<u64> {
    touch(cx, at)?;
    let mut past = if arrival.semantics.is_relaxed {
        // The arrival is itself an access of the barrier, which the waiter may invalidate.
        let own_past = cx.release();
        let mut past = cx.restrict(own_past, Only::AccessesOf(cx.op().id()))?;
        past.join(&cx.fenced());
        past
    } else {
        cx.release()
    };
    if cx.shared_rank(at) != Some(cx.position()?.rank) {
        if arrival.semantics.scope >= Scope::Cluster {
            find(cx, at)?.past.by_other_blocks.join(&past);
        }
        past = cx.restrict(past, Only::Reads)?;
    }
    arrive_with(cx, at, arrival, &past)
}

/// `mbarrier.pending_count`, of what [`arrive`] gave.
pub(crate) fn pending_count(state: u64) -> u64 {
    state & MAX_COUNT
}

fn arrive_with(
    cx: &mut OpContext<'_>,
    at: Pointer,
    arrival: Arrival,
    past: &VectorClock,
) -> Result<u64> {
    let Arrival {
        count,
        bytes,
        drops,
        may_complete,
        ..
    } = arrival;
    check_count(count, 1, "the count of arrivals")?;
    check_count(bytes, 0, "the count of bytes")?;
    // The ISA forbids it, and it is harmless as long as no thread waits for that phase later.
    if find(cx, at)?.is_unobserved && !is_made_by_triton(cx)? {
        cx.warn(broken(
            "a thread arrives at an mbarrier before any wait has seen its previous phase end",
        ))?;
    }
    update(cx, at, |barrier| {
        let state = barrier.phase << PHASE_SHIFT | barrier.pending;
        let too_many = || {
            broken(format!(
                "{count} more arrive at an mbarrier {}",
                barrier.lack()
            ))
        };
        barrier.pending = barrier.pending.checked_sub(count).ok_or_else(too_many)?;
        if drops {
            barrier.expected = barrier.expected.saturating_sub(count);
        }
        barrier.bytes += bytes as i64;
        barrier.past.to_any_wait.join(past);
        if barrier.is_satisfied() && !may_complete {
            return Err(broken("an arrival marked `noComplete` completes its phase"));
        }
        Ok(state)
    })
}

/// `cp.async.mbarrier.arrive`: an arrival that follows the running thread's earlier `cp.async`
/// copies.
pub(crate) fn arrive_after_copies(
    cx: &mut OpContext<'_>,
    at: Pointer,
    count: PendingCount,
) -> Result<()> {
    require_local(cx, at, "have its copies arrive at")?;
    touch(cx, at)?;
    find(cx, at)?.pending += u64::from(count == PendingCount::Increment);
    let copies = super::groups::issued(cx, super::groups::Queue::Copy);
    arrive_with(cx, at, Arrival::ONE, &copies).map(drop)
}

/// An arrival, with the scope of the cluster, that also follows some asynchronous operations.
pub(crate) fn arrive_after(
    cx: &mut OpContext<'_>,
    at: Pointer,
    operations: &VectorClock,
) -> Result<()> {
    touch(cx, at)?;
    let mut past = cx.release();
    past.join(operations);
    arrive_with(cx, at, Arrival::ONE, &past).map(drop)
}

/// `mbarrier.expect_tx`.
pub(crate) fn expect_bytes(cx: &mut OpContext<'_>, at: Pointer, bytes: u64) -> Result<()> {
    touch(cx, at)?;
    check_count(bytes, 0, "the count of bytes")?;
    add_bytes(cx, at, bytes as i64, &VectorClock::default())
}

/// `mbarrier.complete_tx`. Whoever sees the phase end is ordered after `accesses`, those of a copy.
pub(crate) fn complete_bytes(
    cx: &mut OpContext<'_>,
    at: Pointer,
    bytes: u64,
    accesses: &VectorClock,
) -> Result<()> {
    check_count(bytes, 0, "the count of bytes")?;
    add_bytes(cx, at, -(bytes as i64), accesses)
}

fn add_bytes(
    cx: &mut OpContext<'_>,
    at: Pointer,
    bytes: i64,
    accesses: &VectorClock,
) -> Result<()> {
    update(cx, at, |barrier| {
        barrier.bytes += bytes;
        barrier.past.to_any_wait.join(accesses);
        Ok(())
    })
}

/// What was released to the barrier up to the end of the phase, if that has ended.
fn released_by(
    cx: &mut OpContext<'_>,
    at: Pointer,
    phase: Phase,
    scope: Scope,
) -> Result<Option<VectorClock>> {
    let barrier = find(cx, at)?;
    barrier.check(phase)?;
    if !barrier.has_completed(phase) {
        return Ok(None);
    }
    barrier.is_unobserved = false;
    Ok(Some(barrier.completed.seen_with(scope)))
}

fn waiting(cx: &mut OpContext<'_>, at: Pointer) -> Result<Wait> {
    require_local(cx, at, "wait for")?;
    touch(cx, at)?;
    Ok(Wait::new(signal(cx, at), move |cx| {
        let lack = find(cx, at).map_or_else(
            |_| "which is no longer valid".into(),
            |barrier| barrier.lack(),
        );
        format!(
            "the mbarrier at the shared address {:#x}, {lack}",
            at.address()
        )
    }))
}

/// A loop around `try_wait`: blocks until the phase has ended. The op then goes on with no results.
pub(crate) fn wait(cx: &mut OpContext<'_>, at: Pointer, phase: Phase, scope: Scope) -> Step {
    let wait = waiting(cx, at)?;
    cx.wait_until(wait, move |cx, _| {
        let Some(past) = released_by(cx, at, phase, scope)? else {
            return Ok(None);
        };
        cx.acquire(&past);
        Flow::done().map(Some)
    })
}

/// `test_wait` and `try_wait`. With seed 0 the answer is `false` only once no other thread can go
/// on, so that a loop which can never end is reported as a deadlock.
pub(crate) fn test(
    cx: &mut OpContext<'_>,
    at: Pointer,
    phase: Phase,
    semantics: Semantics,
    then: impl Then<bool>,
) -> Step {
    let wait = waiting(cx, at)?.or_time_out();
    let is_hasty = cx.options().seed != 0 && cx.env.chooser.either(Choice::Schedule, false, true);
    cx.then(move |cx, _| {
        let past = released_by(cx, at, phase, semantics.scope)?;
        let has_ended = past.is_some();
        match past {
            Some(past) if semantics.is_relaxed => cx.observe_for_fence(past),
            Some(past) => cx.acquire(&past),
            None => {}
        }
        then(cx, has_ended)
    });
    cx.wait_until(wait, move |cx, has_timed_out| {
        (has_timed_out || is_hasty || find(cx, at)?.has_completed(phase))
            .then(Flow::done)
            .transpose()
    })
}
