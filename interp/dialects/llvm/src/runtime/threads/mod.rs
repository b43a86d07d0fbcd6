//! The libraries through which programs use threads: POSIX, C11, libstdc++ and MLIR's async
//! runtime.
//!
//! A lock's state is kept here, by its address. Its memory is only checked to be there, and holds
//! what a static initialiser can set. There is no clock, so a timed wait ends when no other thread
//! gets anywhere.

mod async_runtime;
mod conditions;
mod counters;
mod cxx;
mod libatomic;
mod lifecycle;
mod mutexes;
mod once;
mod specific;

use mliri_machine::memory::Action;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Signal, ThreadHandle, Wait};
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext};
use rustc_hash::FxHashMap;

use super::c::errno::{EAGAIN, EBUSY, EDEADLK, EINVAL, EPERM, ETIMEDOUT};
use super::c::store_integer;
use super::native::Declaration;

pub(super) fn register(library: &mut Library) {
    async_runtime::register(library);
    conditions::register(library);
    counters::register(library);
    cxx::register(library);
    libatomic::register(library);
    lifecycle::register(library);
    mutexes::register(library);
    once::register(library);
    specific::register(library);
}

/// How long an attempt to take a lock waits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Patience {
    None,
    Timed,
    Endless,
}

impl Patience {
    /// The error with which an attempt that cannot succeed now ends, unless it waits.
    fn failure(self, has_timed_out: bool) -> Option<i32> {
        match self {
            Self::None => Some(EBUSY),
            _ => has_timed_out.then_some(ETIMEDOUT),
        }
    }

    fn apply(self, wait: Wait) -> Wait {
        if self == Self::Timed {
            wait.or_time_out()
        } else {
            wait
        }
    }
}

/// How a function gives an error number: as it is, or as C11's `thrd_` status.
#[derive(Clone, Copy)]
struct Reply {
    declaration: Declaration,
    is_c11: bool,
}

impl Reply {
    fn of(name: &str) -> impl Fn(Declaration) -> Self + Copy + use<> {
        let is_c11 = ["thrd_", "mtx_", "cnd_", "tss_"]
            .iter()
            .any(|prefix| name.starts_with(prefix));
        move |declaration| Self {
            declaration,
            is_c11,
        }
    }

    fn give(self, cx: &mut OpContext<'_>, error: i32) -> Result<Flow> {
        // The statuses are glibc's `thrd_success`, `thrd_busy`, `thrd_timedout` and `thrd_error`.
        let status = match error {
            _ if !self.is_c11 => error,
            0 => 0,
            EBUSY => 1,
            ETIMEDOUT => 4,
            _ => 2,
        };
        self.declaration.give(cx, status)
    }
}

/// The objects of one kind that have been used.
#[derive(Clone, Default)]
struct Objects<T>(FxHashMap<Signal, T>);

/// The state of the object at a pointer, which must be writable, and the signal that its waiters
/// share.
fn object<'m, T: Clone + Default + Send + Sync + 'static>(
    cx: &'m mut OpContext<'_>,
    pointer: Pointer,
) -> Result<(&'m mut T, Signal)> {
    cx.memory.probe(pointer, 4, 4, Action::Write)?;
    let signal = Signal::at(cx.memory.resolve(pointer));
    let Objects::<T>(objects) = cx.state();
    Ok((objects.entry(signal).or_default(), signal))
}

/// Forgets an object that is being initialised or destroyed.
fn forget<T: Clone + Default + Send + Sync + 'static>(
    cx: &mut OpContext<'_>,
    pointer: Pointer,
    what: &str,
) -> Result<T> {
    let (_, signal) = object::<T>(cx, pointer)?;
    if cx.has_waiters(signal) {
        return Err(Stop::ub(
            Ub::Precondition,
            format!("{what} is initialised or destroyed while a thread waits for it"),
        ));
    }
    let Objects::<T>(objects) = cx.state();
    Ok(objects.remove(&signal).unwrap_or_default())
}

/// Stores an integer, and gives the status for success.
fn store(cx: &mut OpContext<'_>, pointer: Pointer, width: u32, value: u64) -> Result<i32> {
    store_integer(cx, pointer, width, value).map(|()| 0)
}

fn name_of(thread: ThreadHandle) -> String {
    if thread.0 == 0 {
        "the main thread".into()
    } else {
        format!("thread {}", thread.0)
    }
}
