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
const SPIN_LOCK_SIZE: usize = 4;
const RWLOCK_SIZE: usize = 56;
/// The offset at which glibc keeps a mutex's type.
const KIND: i64 = 16;
/// The types of mutexes. The last that a program can ask for is glibc's adaptive one.
const NORMAL: u64 = 0;
const RECURSIVE: u64 = 1;
const ERROR_CHECKING: u64 = 2;
const LAST_KIND: u64 = 3;
const DESTROYED: u64 = u32::MAX as u64;

#[derive(Clone, Default)]
struct Lock {
    writer: Option<ThreadHandle>,
    /// How often the writer has taken a recursive lock.
    depth: u32,
    readers: Vec<ThreadHandle>,
    /// What happened before the writers' unlocks, and so before any later lock.
    written: VectorClock,
    /// What happened before the readers' unlocks, and so before any later writer's lock.
    read: VectorClock,
}

impl Lock {
    /// Takes the lock if the thread can, and gives what then happens before it.
    fn take(&mut self, thread: ThreadHandle, mode: Mode, kind: u64) -> Option<VectorClock> {
        let is_free = self.writer.is_none() && (mode == Mode::Read || self.readers.is_empty());
        let is_reentry = self.writer == Some(thread) && kind == RECURSIVE;
        if !is_free && !is_reentry {
            return None;
        }
        let mut past = self.written.clone();
        if mode == Mode::Read {
            self.readers.push(thread);
        } else {
            self.writer = Some(thread);
            self.depth += 1;
            past.join(&self.read);
        }
        Some(past)
    }

    fn holder(&self) -> Option<ThreadHandle> {
        self.writer.or(self.readers.first().copied())
    }
}

/// The sort of lock, and how a read-write lock is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Mutex,
    Spin,
    Read,
    Write,
}

#[rustfmt::skip]
const LOCKS: [(&str, Mode, Patience); 17] = [
    ("pthread_mutex_lock", Mode::Mutex, Patience::Endless),
    ("pthread_mutex_trylock", Mode::Mutex, Patience::None),
    ("pthread_mutex_timedlock", Mode::Mutex, Patience::Timed),
    ("pthread_mutex_clocklock", Mode::Mutex, Patience::Timed),
    ("mtx_lock", Mode::Mutex, Patience::Endless),
    ("mtx_trylock", Mode::Mutex, Patience::None),
    ("mtx_timedlock", Mode::Mutex, Patience::Timed),
    ("pthread_spin_lock", Mode::Spin, Patience::Endless),
    ("pthread_spin_trylock", Mode::Spin, Patience::None),
    ("pthread_rwlock_rdlock", Mode::Read, Patience::Endless),
    ("pthread_rwlock_tryrdlock", Mode::Read, Patience::None),
    ("pthread_rwlock_timedrdlock", Mode::Read, Patience::Timed),
    ("pthread_rwlock_clockrdlock", Mode::Read, Patience::Timed),
    ("pthread_rwlock_wrlock", Mode::Write, Patience::Endless),
    ("pthread_rwlock_trywrlock", Mode::Write, Patience::None),
    ("pthread_rwlock_timedwrlock", Mode::Write, Patience::Timed),
    ("pthread_rwlock_clockwrlock", Mode::Write, Patience::Timed),
];

const UNLOCKS: [(&str, Mode); 4] = [
    ("pthread_mutex_unlock", Mode::Mutex),
    ("mtx_unlock", Mode::Mutex),
    ("pthread_spin_unlock", Mode::Spin),
    ("pthread_rwlock_unlock", Mode::Write),
];

pub(super) fn register(library: &mut Library) {
    for (name, mode, patience) in LOCKS {
        let reply = Reply::of(name);
        library.define(name, move |cx, (declaration, pointer)| {
            cx.then(move |cx, results| {
                let error = results[0].to_i64("the error")?;
                reply(declaration).give(cx, error as i32)
            });
            lock(cx, pointer, mode, patience)
        });
    }
    for (name, mode) in UNLOCKS {
        library.define(name, move |cx, pointer| unlock(cx, pointer, mode));
    }
    register_lifetimes(library);
    register_attributes(library);
}

fn register_lifetimes(library: &mut Library) {
    library.define(
        "pthread_mutex_init",
        |cx, (mutex, attributes): (_, Pointer)| {
            let kind = if attributes.is_null() {
                NORMAL
            } else {
                kind_in(cx, attributes)?
            };
            initialise_mutex(cx, mutex, kind)
        },
    );
    library.define("mtx_init", |cx, (mutex, kind): (Pointer, u32)| {
        initialise_mutex(cx, mutex, u64::from(kind) & RECURSIVE)
    });
    library.define("pthread_spin_init", |cx, lock| {
        initialise(cx, lock, SPIN_LOCK_SIZE)
    });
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
}

/// The attributes of a mutex hold only its type, and those of a read-write lock nothing.
fn register_attributes(library: &mut Library) {
    library.define("pthread_mutexattr_init", |cx, attributes| {
        store(cx, attributes, 32, NORMAL)
    });
    library.define("pthread_mutexattr_settype", set_kind);
    library.define("pthread_mutexattr_gettype", |cx, (attributes, target)| {
        let kind = kind_in(cx, attributes)?;
        store(cx, target, 32, kind)
    });
    for name in [
        "pthread_mutexattr_destroy",
        "pthread_mutexattr_setpshared",
        "pthread_rwlockattr_init",
        "pthread_rwlockattr_destroy",
    ] {
        library.define(name, |_, ()| Ok(0));
    }
}

fn kind_in(cx: &mut OpContext<'_>, attributes: Pointer) -> Result<u64> {
    load_integer(cx, attributes, 32, "the mutex's attributes")
}

fn set_kind(cx: &mut OpContext<'_>, (attributes, kind): (Pointer, u32)) -> Result<i32> {
    if u64::from(kind) > LAST_KIND {
        return Ok(EINVAL);
    }
    store(cx, attributes, 32, kind.into())
}

fn initialise_mutex(cx: &mut OpContext<'_>, mutex: Pointer, kind: u64) -> Result<i32> {
    initialise(cx, mutex, MUTEX_SIZE)?;
    store(cx, mutex.offset(KIND), 32, kind)
}

fn initialise(cx: &mut OpContext<'_>, pointer: Pointer, size: usize) -> Result<i32> {
    forget::<Lock>(cx, pointer, "a lock")?;
    cx.memory.write_bytes(pointer, &vec![0; size]).map(|()| 0)
}

fn destroy(cx: &mut OpContext<'_>, pointer: Pointer) -> Result<i32> {
    let lock = forget::<Lock>(cx, pointer, "a lock")?;
    if lock.holder().is_some() {
        return Err(Stop::ub(
            Ub::Precondition,
            "a lock is destroyed while it is held",
        ));
    }
    Ok(0)
}

/// The type of mutex that a lock behaves as. Reading it checks that the lock is initialised.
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
            kind => Ok(kind & LAST_KIND),
        },
    }
}

/// Takes the lock, waiting as long as `patience` allows. The op goes on with an error number.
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
        let lock = object::<Lock>(cx, pointer).ok();
        let holder = lock.and_then(|(lock, _)| lock.holder());
        format!(
            "a lock that {} holds",
            holder.map_or("no thread".into(), name_of)
        )
    };
    let give = |error: i32| Flow::result(Value::int(32, error.into()));
    let wait = patience.apply(Wait::new(signal, awaited));
    cx.wait_until(wait, move |cx, has_timed_out| {
        let (lock, _) = object::<Lock>(cx, pointer)?;
        if let Some(past) = lock.take(thread, mode, kind) {
            cx.acquire(&past);
            cx.interleave();
            return give(0).map(Some);
        }
        let would_deadlock = lock.writer == Some(thread) && kind == ERROR_CHECKING;
        let error = match patience {
            Patience::None if would_deadlock => Some(EBUSY),
            _ if would_deadlock => Some(EDEADLK),
            _ => patience.failure(has_timed_out),
        };
        cx.poll(pointer);
        error.map(give).transpose()
    })
}

/// Unlocking a lock that the thread does not hold is undefined, unless the type of the mutex makes
/// it an error.
pub(super) fn unlock(cx: &mut OpContext<'_>, pointer: Pointer, mode: Mode) -> Result<i32> {
    let kind = kind(cx, pointer, mode)?;
    let thread = cx.thread_handle();
    let past = cx.release();
    let (lock, signal) = object::<Lock>(cx, pointer)?;
    if lock.writer == Some(thread) {
        lock.depth -= 1;
        if lock.depth == 0 {
            lock.writer = None;
        }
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
