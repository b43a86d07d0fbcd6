//! Mutexes, spin locks and read-write locks.

use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{ThreadHandle, VectorClock, Wait};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, Machine, Step};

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
            library.define(name, move |m, (declaration, pointer)| {
                m.then(move |m, error| {
                    reply(declaration).give(m, error[0].to_i64("the error")? as i32)
                });
                lock(m, pointer, mode, patience)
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
        library.define(name, move |m, pointer| unlock(m, pointer, mode));
    }

    library.define(
        "pthread_mutex_init",
        |m, (mutex, attributes): (Pointer, Pointer)| {
            let kind = if attributes.is_null() {
                NORMAL
            } else {
                load_integer(m, attributes, 32, "the mutex's attributes")?
            };
            initialise(m, mutex, MUTEX_SIZE)?;
            store(m, mutex.offset(KIND), 32, kind)
        },
    );
    library.define("mtx_init", |m, (mutex, kind): (Pointer, u32)| {
        initialise(m, mutex, MUTEX_SIZE)?;
        store(m, mutex.offset(KIND), 32, u64::from(kind) & RECURSIVE)
    });
    library.define("pthread_spin_init", |m, lock| initialise(m, lock, 4));
    library.define("pthread_rwlock_init", |m, lock| {
        initialise(m, lock, RWLOCK_SIZE)
    });
    for name in ["pthread_mutex_destroy", "mtx_destroy"] {
        library.define(name, |m, mutex: Pointer| {
            destroy(m, mutex)?;
            store(m, mutex.offset(KIND), 32, DESTROYED)
        });
    }
    library.define("pthread_spin_destroy", destroy);
    library.define("pthread_rwlock_destroy", destroy);

    library.define("pthread_mutexattr_init", |m, attributes| {
        store(m, attributes, 32, NORMAL)
    });
    library.define(
        "pthread_mutexattr_settype",
        |m, (attributes, kind): (Pointer, u32)| {
            if kind > 3 {
                Ok(EINVAL)
            } else {
                store(m, attributes, 32, kind.into())
            }
        },
    );
    library.define(
        "pthread_mutexattr_gettype",
        |m, (attributes, target): (Pointer, Pointer)| {
            let kind = load_integer(m, attributes, 32, "the mutex's attributes")?;
            store(m, target, 32, kind)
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

fn initialise(m: &mut Machine<'_>, pointer: Pointer, size: usize) -> Result<i32> {
    forget::<Lock>(m, pointer, "a lock")?;
    m.memory.write_bytes(pointer, &vec![0; size]).map(|()| 0)
}

fn destroy(m: &mut Machine<'_>, pointer: Pointer) -> Result<i32> {
    let lock = forget::<Lock>(m, pointer, "a lock")?;
    if lock.writer.is_some() || !lock.readers.is_empty() {
        return Err(Stop::ub(
            Ub::Precondition,
            "a lock is destroyed while it is held",
        ));
    }
    Ok(0)
}

fn kind(m: &mut Machine<'_>, pointer: Pointer, mode: Mode) -> Result<u64> {
    match mode {
        Mode::Spin => load_integer(m, pointer, 32, "the spin lock").map(|_| NORMAL),
        Mode::Read | Mode::Write => {
            load_integer(m, pointer, 32, "the read-write lock").map(|_| ERROR_CHECKING)
        }
        Mode::Mutex => match load_integer(m, pointer.offset(KIND), 32, "the mutex")? {
            DESTROYED => Err(Stop::ub(
                Ub::Precondition,
                "a mutex is used after it was destroyed",
            )),
            kind => Ok(kind & 3),
        },
    }
}

/// The op goes on with an error number.
pub(super) fn lock(m: &mut Machine<'_>, pointer: Pointer, mode: Mode, patience: Patience) -> Step {
    let kind = kind(m, pointer, mode)?;
    let thread = m.thread_handle();
    let (_, signal) = object::<Lock>(m, pointer)?;
    let awaited = move |m: &mut Machine<'_>| {
        let holder = object::<Lock>(m, pointer)
            .ok()
            .and_then(|(lock, _)| lock.writer.or(lock.readers.first().copied()));
        format!(
            "a lock that {} holds",
            holder.map_or("no thread".into(), name_of)
        )
    };
    m.wait_until(
        patience.apply(Wait::new(signal, awaited)),
        move |m, has_timed_out| {
            let (lock, _) = object::<Lock>(m, pointer)?;
            let is_free = lock.writer.is_none() && (mode == Mode::Read || lock.readers.is_empty());
            let error = if is_free || (lock.writer == Some(thread) && kind == RECURSIVE) {
                let mut past = lock.written.clone();
                if mode == Mode::Read {
                    lock.readers.push(thread);
                } else {
                    (lock.writer, lock.depth) = (Some(thread), lock.depth + 1);
                    past.join(&lock.read);
                }
                m.acquire(&past);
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
                m.interleave()
            } else {
                m.poll(pointer)
            }
            error
                .map(|error| Flow::result(Value::int(32, error.into())))
                .transpose()
        },
    )
}

pub(super) fn unlock(m: &mut Machine<'_>, pointer: Pointer, mode: Mode) -> Result<i32> {
    let kind = kind(m, pointer, mode)?;
    let thread = m.thread_handle();
    let past = m.release();
    let (lock, signal) = object::<Lock>(m, pointer)?;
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
    m.wake_all(signal);
    // A thread that takes one lock again and again may be waiting for what it protects.
    m.poll(pointer);
    Ok(0)
}
