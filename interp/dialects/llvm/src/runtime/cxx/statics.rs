//! Objects with static storage: the guards of their initialisers, and their destructors (Itanium
//! ABI 3.3).

use mliri_ir::Type;
use mliri_machine::memory::Action;
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::{Atomic, Ordering, Scope, Signal, ThreadHandle, VectorClock, Wait};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{OpContext, Step};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use crate::runtime::native::{Declaration, Define, Unchecked};

#[derive(Clone, Default)]
struct Guard {
    /// The thread that is running the initialiser.
    initialiser: Option<ThreadHandle>,
    is_done: bool,
    /// What happened before the latest attempt ended.
    past: VectorClock,
}

/// By address.
#[derive(Clone, Default)]
struct Guards(FxHashMap<u64, Guard>);

pub(super) fn register(library: &mut Library) {
    library.add_data("__dso_handle", 8, |_, _| Ok(()));
    library.define(
        "__cxa_atexit",
        |cx, (handler, Unchecked(object)): (Pointer, _)| {
            let handler = cx.function_at(handler)?;
            cx.at_exit(handler.id(), smallvec![object.into()]);
            Ok(0)
        },
    );
    library.define("__cxa_guard_acquire", acquire);
    library.define("__cxa_guard_release", |cx, guard| leave(cx, guard, true));
    library.define("__cxa_guard_abort", |cx, guard| leave(cx, guard, false));
    // Including `<iostream>` sets up the streams, whether or not the program uses them.
    for name in ["_ZNSt8ios_base4InitC1Ev", "_ZNSt8ios_base4InitD1Ev"] {
        library.define(name, |_, ()| Ok(()));
    }
}

fn state<'m>(cx: &'m mut OpContext<'_>, guard: Pointer) -> Result<&'m mut Guard> {
    cx.memory.probe(guard, 1, 1, Action::Write)?;
    Ok(cx.state::<Guards>().0.entry(guard.address()).or_default())
}

/// Gives whether the caller is to run the initialiser, once no other thread does.
fn acquire(cx: &mut OpContext<'_>, (declaration, guard): (Declaration, Pointer)) -> Step {
    let wait = Wait::new(Signal::at(guard), |_| {
        "the initialiser of a static variable to return".into()
    });
    cx.wait_until(wait, move |cx, _| {
        let thread = cx.thread_handle();
        let status = state(cx, guard)?;
        match status.initialiser {
            Some(other) if other == thread => Err(Stop::ub(
                Ub::Precondition,
                "the initialiser of a static variable needs that variable",
            )),
            Some(_) => Ok(None),
            None => {
                status.initialiser = (!status.is_done).then_some(thread);
                let is_done = status.is_done;
                let past = status.past.clone();
                cx.acquire(&past);
                declaration.give(cx, !is_done).map(Some)
            }
        }
    })
}

fn leave(cx: &mut OpContext<'_>, guard: Pointer, is_done: bool) -> Result<()> {
    // Inline code tests the first byte with an acquiring load.
    if is_done {
        let atomic = Atomic {
            ordering: Ordering::Release,
            scope: Scope::System,
            align: Some(1),
        };
        cx.atomic_store(guard, &Value::int(8, 1), &Type::integer(8), atomic)?;
    }
    let past = cx.release();
    *state(cx, guard)? = Guard {
        initialiser: None,
        is_done,
        past,
    };
    cx.wake_all(Signal::at(guard));
    Ok(())
}
