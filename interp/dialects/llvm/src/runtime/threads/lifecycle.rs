//! Starting, ending, joining and pausing threads. A `pthread_t` is one more than the thread's
//! handle.

use mliri_kit::PROCESSORS;
use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_machine::threads::{Signal, Start, ThreadHandle, Wait};
use mliri_machine::value::{Pointer, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::{EDEADLK, EINVAL, specific, store};
use crate::runtime::c::load_integer;
use crate::runtime::native::{Declaration, Define, Unchecked};

const ATTRIBUTES_SIZE: usize = 56;
const DETACHED: u64 = 1;

pub(super) fn register(library: &mut Library) {
    library.define(
        "pthread_create",
        |cx, (target, attributes, function, Unchecked(argument)): (_, Pointer, _, _)| {
            let is_detached = !attributes.is_null()
                && load_integer(cx, attributes, 32, "the thread's attributes")? == DETACHED;
            let thread = create(cx, target, function, argument)?;
            if is_detached {
                cx.detach(thread).map(|()| 0)
            } else {
                Ok(0)
            }
        },
    );
    library.define(
        "thrd_create",
        |cx, (target, function, Unchecked(argument))| {
            create(cx, target, function, argument).map(|_| 0)
        },
    );
    for name in ["pthread_join", "thrd_join"] {
        library.define(name, |cx, (declaration, thread, target)| {
            join(cx, declaration, handle(thread), target)
        });
    }
    for name in ["pthread_detach", "thrd_detach"] {
        library.define(name, |cx, thread| cx.detach(handle(thread)).map(|()| 0));
    }
    for name in ["pthread_exit", "thrd_exit"] {
        library.define(name, |cx, result: Value| exit(cx, smallvec![result]));
    }
    for name in ["pthread_self", "thrd_current"] {
        library.define(name, |cx, ()| Ok(u64::from(cx.thread_handle().0) + 1));
    }
    for name in ["pthread_equal", "thrd_equal"] {
        library.define(name, |_, (one, other): (u64, u64)| Ok(one == other));
    }
    for name in ["sched_yield", "pthread_yield", "thrd_yield"] {
        library.define(name, |cx, ()| {
            cx.give_way();
            Ok(0)
        });
    }
    for name in [
        "sleep",
        "usleep",
        "nanosleep",
        "clock_nanosleep",
        "thrd_sleep",
    ] {
        library.define(name, sleep);
    }
    for name in ["get_nprocs", "_ZNSt6thread20hardware_concurrencyEv"] {
        library.define(name, |_, ()| Ok(PROCESSORS));
    }

    library.define("pthread_attr_init", |cx, attributes| {
        cx.memory
            .write_bytes(attributes, &[0; ATTRIBUTES_SIZE])
            .map(|()| 0)
    });
    library.define(
        "pthread_attr_setdetachstate",
        |cx, (attributes, state): (Pointer, u32)| {
            if state > 1 {
                Ok(EINVAL)
            } else {
                store(cx, attributes, 32, state.into())
            }
        },
    );
    for name in [
        "attr_destroy",
        "attr_setstacksize",
        "attr_setguardsize",
        "attr_setscope",
        "setname_np",
    ] {
        library.define(&format!("pthread_{name}"), |_, ()| Ok(0));
    }
}

pub(super) fn handle(thread: u64) -> ThreadHandle {
    ThreadHandle(thread.wrapping_sub(1).try_into().unwrap_or(u32::MAX))
}

/// Starts a thread that runs its destructors after `body`. Its `pthread_t` is stored before it
/// starts.
pub(super) fn start(
    cx: &mut OpContext<'_>,
    target: Pointer,
    body: impl Fn(&mut OpContext<'_>) -> Step + Send + Sync + 'static,
) -> Result<ThreadHandle> {
    store(cx, target, 64, u64::from(cx.next_thread_handle().0) + 1)?;
    cx.spawn(Start::with(move |cx| {
        cx.then(exit);
        body(cx)
    }))
}

fn create(
    cx: &mut OpContext<'_>,
    target: Pointer,
    function: Pointer,
    argument: Pointer,
) -> Result<ThreadHandle> {
    let function = cx.function_at(function)?.id();
    start(cx, target, move |cx| {
        cx.call_from_outside(function, smallvec![argument.into()])
    })
}

fn exit(cx: &mut OpContext<'_>, results: Values) -> Step {
    cx.then(move |cx, _| cx.exit_thread(results));
    specific::destroy_all(cx)
}

fn join(
    cx: &mut OpContext<'_>,
    declaration: Declaration,
    thread: ThreadHandle,
    target: Pointer,
) -> Step {
    if thread == cx.thread_handle() {
        return declaration.give(cx, EDEADLK);
    }
    cx.then(move |cx, results| {
        match results.first().filter(|_| !target.is_null()) {
            Some(Value::Pointer(result)) => cx.memory.store_pointer(target, 8, *result)?,
            Some(Value::Number(result)) if matches!(result.width(), 32 | 64) => cx
                .memory
                .store_word(target, result.width(), 4, result.word().unwrap_or_default())?,
            _ => {}
        }
        declaration.give(cx, 0)
    });
    cx.join(thread)
}

/// A sleep lasts until no other thread gets anywhere, and orders nothing.
fn sleep(cx: &mut OpContext<'_>, declaration: Declaration) -> Result<Flow> {
    cx.then(move |cx, _| declaration.give(cx, 0));
    cx.wait(Wait::new(Signal::named("time", 0), |_| "time to pass".into()).or_time_out())
}
