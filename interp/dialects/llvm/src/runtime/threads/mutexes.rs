//! Mutexes, spin locks and read-write locks.

use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{ThreadHandle, VectorClock, Wait};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::{EBUSY, EDEADLK, EINVAL, EPERM, Patience, Reply, forget, name_of, object, store};
use crate::runtime::c::load_integer;
use crate::runtime::native::Define;

const MUTEX_SIZE: usize = 40;
const RWLOCK_SIZE: usize = 56;
/// Where glibc keeps a mutex's type, and its values.
const KIND: i64 = 16;
const NORMAL: u64 = 0;
const RECURSIVE: u64 = 1;
const ERROR_CHECKING: u64 = 2;
const DESTROYED: u64 = u32::MAX as u64;

#[derive(Clone, Default)]
struct Lock {
    writer: Option<ThreadHandle>,
    depth: u32,
    readers: Vec<ThreadHandle>,
    /// Of the writers' unlocks, and of the readers'.
    written: VectorClock,
    read: VectorClock,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Mutex,
    Spin,
    Read,
    Write,
}

pub(super) fn register(library: &mut Library) {
    use Patience::{Endless, None, Timed};
    let locks = [
        ("pthread_mutex_lock mtx_lock", Mode::Mutex, Endless),
        ("pthread_mutex_trylock mtx_trylock", Mode::Mutex, None),
        (
            "pthread_mutex_timedlock pthread_mutex_clocklock mtx_timedlock",
            Mode::Mutex,
            Timed,
        ),
        ("pthread_spin_lock", Mode::Spin, Endless),
        ("pthread_spin_trylock", Mode::Spin, None),
        ("pthread_rwlock_rdlock", Mode::Read, Endless),
        ("pthread_rwlock_tryrdlock", Mode::Read, None),
        (
            "pthread_rwlock_timedrdlock pthread_rwlock_clockrdlock",
            Mode::Read,
            Timed,
        ),
        ("pthread_rwlock_wrlock", Mode::Write, Endless),
        ("pthread_rwlock_trywrlock", Mode::Write, None),
        (
            "pthread_rwlock_timedwrlock pthread_rwlock_clockwrlock",
            Mode::Write,
            Timed,
        ),
    ];
    for (names, mode, patience) in locks {
        for (name, reply) in names.split(' ').map(|name| (name, Reply::of(name))) {
            library.define(name, move |cx, (declaration, pointer)| {
                cx.then(move |cx, error| {
                    reply(declaration).give(cx, error[0].to_i64("the error")? as i32)
                });
                lock(cx, pointer, mode, patience)
            });
        }
    }
    let unlocks = [
        ("pthread_mutex_unlock", Mode::Mutex),
        ("mtx_unlock", Mode::Mutex),
        ("pthread_spin_unlock", Mode::Spin),
        ("pthread_rwlock_unlock", Mode::Write),
    ];
    for (name, mode) in unlocks {
        library.define(name, move |cx, pointer| unlock(cx, pointer, mode));
    }

    library.define(
        "pthread_mutex_init",
        |cx, (mutex, attributes): (Pointer, Pointer)| {
            let kind = if attributes.is_null() {
                NORMAL
            } else {
                load_integer(cx, attributes, 32, "the mutex's attributes")?
            };
            initialise(cx, mutex, MUTEX_SIZE)?;
            store(cx, mutex.offset(KIND), 32, kind)
        },
    );
    library.define("mtx_init", |cx, (mutex, kind): (Pointer, u32)| {
        initialise(cx, mutex, MUTEX_SIZE)?;
        store(cx, mutex.offset(KIND), 32, u64::from(kind) & RECURSIVE)
    });
    library.define("pthread_spin_init", |cx, lock| initialise(cx, lock, 4));
    library.define("pthread_rwlock_init", |cx, lock| {
        initialise(cx, lock, RWLOCK_SIZE)
    });
    for name in ["pthread_mutex_destroy", "mtx_destroy"] {
        library.define(name, |cx, mutex: Pointer| {
            destroy(cx, mutex)?;
            store(cx, mutex.offset(KIND), 32, DESTROYED)
        });
    }
    library.define("pthread_spin_destroy", destroy);
    library.define("pthread_rwlock_destroy", destroy);

    library.define("pthread_mutexattr_init", |cx, attributes| {
        store(cx, attributes, 32, NORMAL)
    });
    library.define(
        "pthread_mutexattr_settype",
        |cx, (attributes, kind): (Pointer, u32)| {
            if kind > 3 {
                Ok(EINVAL)
            } else {
                store(cx, attributes, 32, kind.into())
            }
        },
    );
    library.define(
        "pthread_mutexattr_gettype",
        |cx, (attributes, target): (Pointer, Pointer)| {
            let kind = load_integer(cx, attributes, 32, "the mutex's attributes")?;
            store(cx, target, 32, kind)
        },
    );
    for name in [
        "mutexattr_destroy",
        "mutexattr_setpshared",
        "rwlockattr_init",
        "rwlockattr_destroy",
    ] {
        library.define(&format!("pthread_{name}"), |_, ()| Ok(0));
    }
}

fn initialise(cx: &mut OpContext<'_>, pointer: Pointer, size: usize) -> Result<i32> {
    forget::<Lock>(cx, pointer, "a lock")?;
    cx.memory.write_bytes(pointer, &vec![0; size]).map(|()| 0)
}

fn destroy(cx: &mut OpContext<'_>, pointer: Pointer) -> Result<i32> {
    let lock = forget::<Lock>(cx, pointer, "a lock")?;
    if lock.writer.is_some() || !lock.readers.is_empty() {
        return Err(Stop::ub(
            Ub::Precondition,
            "a lock is destroyed while it is held",
        ));
    }
    Ok(0)
}

fn kind(cx: &mut OpContext<'_>, pointer: Pointer, mode: Mode) -> Result<u64> {
    match mode {
        Mode::Spin => load_integer(cx, pointer, 32, "the spin lock").map(|_| NORMAL),
        Mode::Read | Mode::Write => {
            load_integer(cx, pointer, 32, "the read-write lock").map(|_| ERROR_CHECKING)
        }
        Mode::Mutex => match load_integer(cx, pointer.offset(KIND), 32, "the mutex")? {
            DESTROYED => Err(Stop::ub(
                Ub::Precondition,
                "a mutex is used after it was destroyed",
            )),
            kind => Ok(kind & 3),
        },
    }
}

/// The op goes on with an error number.
pub(super) fn lock(
    cx: &mut OpContext<'_>,
    pointer: Pointer,
    mode: Mode,
    patience: Patience,
) -> Step {
    let kind = kind(cx, pointer, mode)?;
    let thread = cx.thread_handle();
    let (_, signal) = object::<Lock>(cx, pointer)?;
    let awaited = move |cx: &mut OpContext<'_>| {
        let holder = object::<Lock>(cx, pointer)
            .ok()
            .and_then(|(lock, _)| lock.writer.or(lock.readers.first().copied()));
        format!(
            "a lock that {} holds",
            holder.map_or("no thread".into(), name_of)
        )
    };
    cx.wait_until(
        patience.apply(Wait::new(signal, awaited)),
        move |cx, has_timed_out| {
            let (lock, _) = object::<Lock>(cx, pointer)?;
            let is_free = lock.writer.is_none() && (mode == Mode::Read || lock.readers.is_empty());
            let error = if is_free || (lock.writer == Some(thread) && kind == RECURSIVE) {
                let mut past = lock.written.clone();
                if mode == Mode::Read {
                    lock.readers.push(thread);
                } else {
                    (lock.writer, lock.depth) = (Some(thread), lock.depth + 1);
                    past.join(&lock.read);
                }
                cx.acquire(&past);
                Some(0)
            } else if lock.writer == Some(thread) && kind == ERROR_CHECKING {
                Some(if patience == Patience::None {
                    EBUSY
                } else {
                    EDEADLK
                })
            } else {
                patience.failure(has_timed_out)
            };
            if error == Some(0) {
                cx.interleave()
            } else {
                cx.poll(pointer)
            }
            error
                .map(|error| Flow::result(Value::int(32, error.into())))
                .transpose()
        },
    )
}

pub(super) fn unlock(cx: &mut OpContext<'_>, pointer: Pointer, mode: Mode) -> Result<i32> {
    let kind = kind(cx, pointer, mode)?;
    let thread = cx.thread_handle();
    let past = cx.release();
    let (lock, signal) = object::<Lock>(cx, pointer)?;
    if lock.writer == Some(thread) {
        lock.depth -= 1;
        lock.writer.take_if(|_| lock.depth == 0);
        lock.written.join(&past);
    } else if let Some(position) = lock.readers.iter().position(|&reader| reader == thread) {
        lock.readers.remove(position);
        lock.read.join(&past);
    } else if mode == Mode::Mutex && matches!(kind, RECURSIVE | ERROR_CHECKING) {
        return Ok(EPERM);
    } else {
        return Err(Stop::ub(
            Ub::Precondition,
            "a lock is unlocked by a thread that does not hold it",
        ));
    }
    cx.wake_all(signal);
    // A thread that takes one lock again and again may be waiting for what it protects.
    cx.poll(pointer);
    Ok(0)
}
