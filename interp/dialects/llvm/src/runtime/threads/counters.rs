//! Semaphores, barriers and futexes.

use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Ordering, Scope, Signal, VectorClock, Wait};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{OpContext, Step};

use super::{EAGAIN, EBUSY, EINVAL, ETIMEDOUT, Patience, forget, object, store};
use crate::runtime::c::{errno, load_integer};
use crate::runtime::native::{Arguments, Declaration, Define};

/// What `pthread_barrier_wait` gives to one of the threads.
const SERIAL_THREAD: i32 = -1;
const SYS_FUTEX: i64 = 202;
/// The operations of `futex`. Those with a bitset are taken to match every waiter.
const FUTEX_WAIT: i32 = 0;
const FUTEX_WAKE: i32 = 1;
const FUTEX_WAIT_BITSET: i32 = 9;
const FUTEX_WAKE_BITSET: i32 = 10;
/// `FUTEX_PRIVATE_FLAG` and `FUTEX_CLOCK_REALTIME`, which make no difference here.
const FUTEX_FLAGS: i32 = 128 | 256;

#[derive(Clone, Default)]
struct Semaphore {
    /// There is no count until it is initialised.
    count: Option<u32>,
    /// What happened before the posts, and so before any later wait ends.
    past: VectorClock,
}

#[derive(Clone, Default)]
struct Barrier {
    /// How many threads it waits for, or 0 until it is initialised.
    threads: u32,
    arrived: u32,
    /// What happened before the arrivals.
    past: VectorClock,
}

/// What the last arrival leaves for the threads that it wakes, which may outlive the barrier.
#[derive(Clone, Default)]
struct Departures(rustc_hash::FxHashMap<Signal, VectorClock>);

pub(super) fn register(library: &mut Library) {
    library.define(
        "sem_init",
        |cx, (semaphore, _shared, count): (Pointer, i32, u32)| {
            forget::<Semaphore>(cx, semaphore, "a semaphore")?;
            object::<Semaphore>(cx, semaphore)?.0.count = Some(count);
            Ok(0)
        },
    );
    library.define("sem_destroy", |cx, semaphore| {
        forget::<Semaphore>(cx, semaphore, "a semaphore").map(|_| 0)
    });
    library.define("sem_getvalue", |cx, (semaphore, target)| {
        let count = *count(cx, semaphore)?;
        cx.poll(semaphore);
        store(cx, target, 32, count.into())
    });
    library.define("sem_post", |cx, pointer| {
        let count = count(cx, pointer)?;
        *count = count.saturating_add(1);
        let past = cx.release();
        let (semaphore, signal) = object::<Semaphore>(cx, pointer)?;
        semaphore.past.join(&past);
        cx.wake_all(signal);
        cx.interleave();
        Ok(0)
    });
    let waits = [
        ("wait", Patience::Endless),
        ("trywait", Patience::None),
        ("timedwait", Patience::Timed),
        ("clockwait", Patience::Timed),
    ];
    for (name, patience) in waits {
        library.define(&format!("sem_{name}"), move |cx, (declaration, pointer)| {
            take(cx, declaration, pointer, patience)
        });
    }

    library.define(
        "pthread_barrier_init",
        |cx, (barrier, _attributes, threads): (Pointer, Value, u32)| {
            forget::<Barrier>(cx, barrier, "a barrier")?;
            object::<Barrier>(cx, barrier)?.0.threads = threads;
            Ok(if threads == 0 { EINVAL } else { 0 })
        },
    );
    library.define("pthread_barrier_destroy", |cx, barrier| {
        forget::<Barrier>(cx, barrier, "a barrier").map(|_| 0)
    });
    library.define("pthread_barrier_wait", |cx, (declaration, pointer)| {
        wait_at_barrier(cx, declaration, pointer)
    });

    library.define_with("syscall", |cx, arguments| match arguments.take(cx)? {
        SYS_FUTEX => futex(cx, arguments),
        number => Err(Stop::unsupported(format!("the system call {number}"))),
    });
}

/// The count of a semaphore.
fn count<'m>(cx: &'m mut OpContext<'_>, semaphore: Pointer) -> Result<&'m mut u32> {
    let (semaphore, _) = object::<Semaphore>(cx, semaphore)?;
    let uninitialised = || Stop::ub(Ub::Precondition, "the semaphore is not initialised");
    semaphore.count.as_mut().ok_or_else(uninitialised)
}

/// Sets `errno` and gives -1. These functions say `EAGAIN` where a lock would say `EBUSY`.
fn fail(cx: &mut OpContext<'_>, declaration: Declaration, error: i32) -> Step {
    errno::set(cx, if error == EBUSY { EAGAIN } else { error })?;
    declaration.give(cx, -1i64)
}

/// `sem_wait`: decrements the count once it is above zero.
fn take(
    cx: &mut OpContext<'_>,
    declaration: Declaration,
    pointer: Pointer,
    patience: Patience,
) -> Step {
    let (_, signal) = object::<Semaphore>(cx, pointer)?;
    let wait = Wait::new(signal, |_| "a semaphore".into());
    cx.wait_until(patience.apply(wait), move |cx, has_timed_out| {
        let count = count(cx, pointer)?;
        let Some(rest) = count.checked_sub(1) else {
            cx.poll(pointer);
            let error = patience.failure(has_timed_out);
            return error.map(|error| fail(cx, declaration, error)).transpose();
        };
        *count = rest;
        let past = object::<Semaphore>(cx, pointer)?.0.past.clone();
        cx.acquire(&past);
        cx.interleave();
        declaration.give(cx, 0).map(Some)
    })
}

fn wait_at_barrier(cx: &mut OpContext<'_>, declaration: Declaration, pointer: Pointer) -> Step {
    let arrival = cx.release();
    let (barrier, signal) = object::<Barrier>(cx, pointer)?;
    if barrier.threads == 0 {
        return Err(Stop::ub(Ub::Precondition, "the barrier is not initialised"));
    }
    barrier.past.join(&arrival);
    barrier.arrived = (barrier.arrived + 1) % barrier.threads;
    if barrier.arrived > 0 {
        cx.then(move |cx, _| {
            let Departures(departures) = cx.state();
            let past = departures.get(&signal).cloned().unwrap_or_default();
            cx.acquire(&past);
            declaration.give(cx, 0)
        });
        return cx.wait(Wait::new(signal, |_| "more threads at a barrier".into()));
    }
    let past = barrier.past.clone();
    cx.acquire(&past);
    cx.state::<Departures>().0.insert(signal, past);
    cx.wake_all(signal);
    cx.interleave();
    declaration.give(cx, SERIAL_THREAD)
}

/// Waiting and waking, which is what `std::atomic::wait` needs. Both count as `seq_cst` fences, as
/// in Linux.
fn futex(cx: &mut OpContext<'_>, arguments: &mut Arguments<'_>) -> Step {
    let (declaration, word, operation, value): (Declaration, Pointer, i32, u32) =
        arguments.take(cx)?;
    let signal = Signal::at(cx.memory.resolve(word));
    cx.fence(Ordering::SeqCst, Scope::System);
    match operation & !FUTEX_FLAGS {
        FUTEX_WAIT | FUTEX_WAIT_BITSET => {
            let timeout: Pointer = arguments.take(cx)?;
            let load = |cx: &mut OpContext<'_>| load_integer(cx, word, 32, "the futex");
            if cx.atomically(Scope::System, load)? != u64::from(value) {
                cx.poll(word);
                return fail(cx, declaration, EAGAIN);
            }
            cx.then(move |cx, results| {
                cx.fence(Ordering::SeqCst, Scope::System);
                let has_timed_out = results[..] == [Value::bool(true)];
                if has_timed_out {
                    return fail(cx, declaration, ETIMEDOUT);
                }
                declaration.give(cx, 0)
            });
            let wait = Wait::new(signal, |_| "a futex".into());
            cx.wait(if timeout.is_null() {
                wait
            } else {
                wait.or_time_out()
            })
        }
        FUTEX_WAKE | FUTEX_WAKE_BITSET => {
            let mut woken = 0;
            while woken < value && cx.has_waiters(signal) {
                cx.wake_one(signal);
                woken += 1;
            }
            cx.interleave();
            declaration.give(cx, woken)
        }
        other => Err(Stop::unsupported(format!("the futex operation {other}"))),
    }
}
