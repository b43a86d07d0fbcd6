//! Condition variables. The mutex orders memory, and a signal does not. No wake-up is spurious.

use mliri_machine::registry::Library;
use mliri_machine::stop::Result;
use mliri_machine::threads::Wait;
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Step};

use super::mutexes::{self, Mode};
use super::{ETIMEDOUT, Patience, Reply, forget, object, store};
use crate::runtime::c::load_integer;
use crate::runtime::native::Define;

const SIZE: usize = 48;

#[derive(Clone, Default)]
struct Condition;

pub(super) fn register(library: &mut Library) {
    let waits = [
        ("pthread_cond_wait", Patience::Endless),
        ("cnd_wait", Patience::Endless),
        ("pthread_cond_timedwait", Patience::Timed),
        ("pthread_cond_clockwait", Patience::Timed),
        ("cnd_timedwait", Patience::Timed),
    ];
    for (name, patience) in waits {
        let reply = Reply::of(name);
        library.define(name, move |cx, (declaration, condition, mutex)| {
            cx.then(move |cx, error| {
                reply(declaration).give(cx, error[0].to_i64("the error")? as i32)
            });
            wait(cx, condition, mutex, patience)
        });
    }
    for name in [
        "pthread_cond_init",
        "cnd_init",
        "_ZNSt18condition_variableC1Ev",
        "_ZNSt18condition_variableC2Ev",
    ] {
        library.define(name, |cx, condition| {
            forget::<Condition>(cx, condition, "a condition variable")?;
            cx.memory.write_bytes(condition, &[0; SIZE]).map(|()| 0)
        });
    }
    for name in [
        "pthread_cond_destroy",
        "cnd_destroy",
        "_ZNSt18condition_variableD1Ev",
        "_ZNSt18condition_variableD2Ev",
    ] {
        library.define(name, |cx, condition| {
            forget::<Condition>(cx, condition, "a condition variable").map(|_| 0)
        });
    }
    for name in [
        "pthread_cond_signal",
        "cnd_signal",
        "_ZNSt18condition_variable10notify_oneEv",
    ] {
        library.define(name, |cx, condition| notify(cx, condition, false));
    }
    for name in [
        "pthread_cond_broadcast",
        "cnd_broadcast",
        "_ZNSt18condition_variable10notify_allEv",
    ] {
        library.define(name, |cx, condition| notify(cx, condition, true));
    }
    // A `unique_lock` starts with the address of its mutex.
    library.define(
        "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE",
        |cx, (condition, lock)| {
            let mutex = cx.memory.load_pointer(lock, 8)?;
            cx.then(|_, _| Flow::done());
            wait(cx, condition, mutex, Patience::Endless)
        },
    );
    library.define("pthread_condattr_init", |cx, attributes| {
        store(cx, attributes, 32, 0)
    });
    for name in ["destroy", "setclock", "setpshared"] {
        library.define(&format!("pthread_condattr_{name}"), |_, ()| Ok(0));
    }
}

fn signal_of(cx: &mut OpContext<'_>, condition: Pointer) -> Result<mliri_machine::threads::Signal> {
    load_integer(cx, condition, 32, "the condition variable")?;
    Ok(object::<Condition>(cx, condition)?.1)
}

fn notify(cx: &mut OpContext<'_>, condition: Pointer, all: bool) -> Result<i32> {
    let signal = signal_of(cx, condition)?;
    if all {
        cx.wake_all(signal)
    } else {
        cx.wake_one(signal)
    }
    cx.interleave();
    Ok(0)
}

/// The op goes on with an error number.
fn wait(cx: &mut OpContext<'_>, condition: Pointer, mutex: Pointer, patience: Patience) -> Step {
    let signal = signal_of(cx, condition)?;
    if let error @ 1.. = mutexes::unlock(cx, mutex, Mode::Mutex)? {
        return Flow::result(Value::int(32, error.into()));
    }
    cx.then(move |cx, timed_out| {
        let error = if timed_out[0] == Value::bool(true) {
            ETIMEDOUT
        } else {
            0
        };
        cx.then(move |_, _| Flow::result(Value::int(32, error.into())));
        mutexes::lock(cx, mutex, Mode::Mutex, Patience::Endless)
    });
    cx.wait(patience.apply(Wait::new(signal, |_| {
        "a signal on a condition variable".into()
    })))
}
