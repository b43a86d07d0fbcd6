//! Semaphores, barriers and futexes.

use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Ordering, Scope, Signal, VectorClock, Wait};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Machine, Step};

use super::{EAGAIN, EBUSY, EINVAL, ETIMEDOUT, Patience, forget, object, store};
use crate::runtime::c::{errno, load_integer};
use crate::runtime::native::{Arguments, Declaration, Define};

const SERIAL_THREAD: i32 = -1;
const SYS_FUTEX: i64 = 202;

#[derive(Clone, Default)]
struct Semaphore {
    /// Absent until it is initialised.
    count: Option<u32>,
    past: VectorClock,
}

#[derive(Clone, Default)]
struct Barrier {
    threads: u32,
    arrived: u32,
    past: VectorClock,
}

/// What the last arrival leaves for the threads that it wakes, which may outlive the barrier.
#[derive(Clone, Default)]
struct Departures(rustc_hash::FxHashMap<Signal, VectorClock>);

pub(super) fn register(library: &mut Library) {
    library.define(
        "sem_init",
        |m, (semaphore, _shared, count): (Pointer, i32, u32)| {
            forget::<Semaphore>(m, semaphore, "a semaphore")?;
            object::<Semaphore>(m, semaphore)?.0.count = Some(count);
            Ok(0)
        },
    );
    library.define("sem_destroy", |m, semaphore| {
        forget::<Semaphore>(m, semaphore, "a semaphore").map(|_| 0)
    });
    library.define("sem_getvalue", |m, (semaphore, target)| {
        let count = *count(m, semaphore)?;
        m.poll(semaphore);
        store(m, target, 32, count.into())
    });
    library.define("sem_post", |m, pointer| {
        let count = count(m, pointer)?;
        *count = count.saturating_add(1);
        let past = m.release();
        let (semaphore, signal) = object::<Semaphore>(m, pointer)?;
        semaphore.past.join(&past);
        m.wake_all(signal);
        m.interleave();
        Ok(0)
    });
    let waits = [
        ("wait", Patience::Endless),
        ("trywait", Patience::None),
        ("timedwait", Patience::Timed),
        ("clockwait", Patience::Timed),
    ];
    for (name, patience) in waits {
        library.define(&format!("sem_{name}"), move |m, (declaration, pointer)| {
            take(m, declaration, pointer, patience)
        });
    }

    library.define(
        "pthread_barrier_init",
        |m, (barrier, _attributes, threads): (Pointer, Value, u32)| {
            forget::<Barrier>(m, barrier, "a barrier")?;
            object::<Barrier>(m, barrier)?.0.threads = threads;
            Ok(if threads == 0 { EINVAL } else { 0 })
        },
    );
    library.define("pthread_barrier_destroy", |m, barrier| {
        forget::<Barrier>(m, barrier, "a barrier").map(|_| 0)
    });
    library.define("pthread_barrier_wait", |m, (declaration, pointer)| {
        wait_at_barrier(m, declaration, pointer)
    });

    library.define_with("syscall", |m, arguments| match arguments.take(m)? {
        SYS_FUTEX => futex(m, arguments),
        number => Err(Stop::unsupported(format!("the system call {number}"))),
    });
}

fn count<'m>(m: &'m mut Machine<'_>, semaphore: Pointer) -> Result<&'m mut u32> {
    object::<Semaphore>(m, semaphore)?
        .0
        .count
        .as_mut()
        .ok_or_else(|| Stop::ub(Ub::Precondition, "the semaphore is not initialised"))
}

fn fail(m: &mut Machine<'_>, declaration: Declaration, error: i32) -> Step {
    errno::set(m, if error == EBUSY { EAGAIN } else { error })?;
    declaration.give(m, -1i64)
}

fn take(
    m: &mut Machine<'_>,
    declaration: Declaration,
    pointer: Pointer,
    patience: Patience,
) -> Step {
    let wait = Wait::new(object::<Semaphore>(m, pointer)?.1, |_| "a semaphore".into());
    m.wait_until(patience.apply(wait), move |m, has_timed_out| {
        let count = count(m, pointer)?;
        let Some(rest) = count.checked_sub(1) else {
            m.poll(pointer);
            return patience
                .failure(has_timed_out)
                .map(|error| fail(m, declaration, error))
                .transpose();
        };
        *count = rest;
        let past = object::<Semaphore>(m, pointer)?.0.past.clone();
        m.acquire(&past);
        m.interleave();
        declaration.give(m, 0).map(Some)
    })
}

fn wait_at_barrier(m: &mut Machine<'_>, declaration: Declaration, pointer: Pointer) -> Step {
    let arrival = m.release();
    let (barrier, signal) = object::<Barrier>(m, pointer)?;
    if barrier.threads == 0 {
        return Err(Stop::ub(Ub::Precondition, "the barrier is not initialised"));
    }
    barrier.past.join(&arrival);
    barrier.arrived = (barrier.arrived + 1) % barrier.threads;
    if barrier.arrived > 0 {
        m.then(move |m, _| {
            let past = m
                .state::<Departures>()
                .0
                .get(&signal)
                .cloned()
                .unwrap_or_default();
            m.acquire(&past);
            declaration.give(m, 0)
        });
        return m.wait(Wait::new(signal, |_| "more threads at a barrier".into()));
    }
    let past = barrier.past.clone();
    m.acquire(&past);
    m.state::<Departures>().0.insert(signal, past);
    m.wake_all(signal);
    m.interleave();
    declaration.give(m, SERIAL_THREAD)
}

/// Waiting and waking, which is what `std::atomic::wait` needs. Both count as `seq_cst` fences, as
/// in Linux.
fn futex(m: &mut Machine<'_>, arguments: &mut Arguments<'_>) -> Step {
    const FLAGS: i32 = 128 | 256;
    let (declaration, word, operation, value): (Declaration, Pointer, i32, u32) =
        arguments.take(m)?;
    let signal = Signal::at(m.memory.resolve(word));
    m.fence(Ordering::SeqCst, Scope::System);
    match operation & !FLAGS {
        0 | 9 => {
            let timeout: Pointer = arguments.take(m)?;
            if m.atomically(Scope::System, |m| load_integer(m, word, 32, "the futex"))?
                != u64::from(value)
            {
                m.poll(word);
                return fail(m, declaration, EAGAIN);
            }
            m.then(move |m, timed_out| {
                m.fence(Ordering::SeqCst, Scope::System);
                if timed_out[0] == Value::bool(true) {
                    fail(m, declaration, ETIMEDOUT)
                } else {
                    declaration.give(m, 0)
                }
            });
            let patience = if timeout.is_null() {
                Patience::Endless
            } else {
                Patience::Timed
            };
            m.wait(patience.apply(Wait::new(signal, |_| "a futex".into())))
        }
        1 | 10 => {
            let mut woken = 0;
            while woken < value && m.has_waiters(signal) {
                m.wake_one(signal);
                woken += 1;
            }
            m.interleave();
            declaration.give(m, woken)
        }
        other => Err(Stop::unsupported(format!("the futex operation {other}"))),
    }
}
