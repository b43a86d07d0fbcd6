//! Initialisation that happens once.

use mliri_machine::registry::Library;
use mliri_machine::threads::{Scope, VectorClock, Wait};
use mliri_machine::value::{Pointer, Values};
use mliri_machine::{OpContext, Step};

use super::{object, store};
use crate::runtime::c::load_integer;
use crate::runtime::native::{Declaration, Define};

/// The values of a `pthread_once_t`.
const NEW: u64 = 0;
const RUNNING: u64 = 1;
const DONE: u64 = 2;

#[derive(Clone, Default)]
struct Once {
    /// The end of the initialiser, which happens before every call returns.
    initialised: VectorClock,
}

pub(super) fn register(library: &mut Library) {
    library.define("pthread_once", once);
    library.define("call_once", once);
}

/// POSIX, `pthread_once`: the first caller runs the function, and the others wait until it returns.
fn once(
    cx: &mut OpContext<'_>,
    (declaration, flag, function): (Declaration, Pointer, Pointer),
) -> Step {
    let (_, signal) = object::<Once>(cx, flag)?;
    let wait = Wait::new(signal, |_| "an initialiser that runs once to return".into());
    cx.wait_until(wait, move |cx, _| {
        cx.interleave();
        let state = cx.atomically(Scope::System, |cx| {
            load_integer(cx, flag, 32, "the flag of the initialiser")
        })?;
        match state {
            NEW => initialise(cx, declaration, flag, function).map(Some),
            RUNNING => Ok(None),
            _ => {
                let (once, _) = object::<Once>(cx, flag)?;
                let initialised = once.initialised.clone();
                cx.acquire(&initialised);
                declaration.give(cx, 0).map(Some)
            }
        }
    })
}

fn initialise(
    cx: &mut OpContext<'_>,
    declaration: Declaration,
    flag: Pointer,
    function: Pointer,
) -> Step {
    cx.atomically(Scope::System, |cx| store(cx, flag, 32, RUNNING))?;
    cx.then(move |cx, _| {
        cx.atomically(Scope::System, |cx| store(cx, flag, 32, DONE))?;
        let past = cx.release();
        let (once, signal) = object::<Once>(cx, flag)?;
        once.initialised = past;
        cx.wake_all(signal);
        declaration.give(cx, 0)
    });
    let function = cx.function_at(function)?;
    cx.call(function, Values::new())
}
