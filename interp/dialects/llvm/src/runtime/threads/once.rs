//! Initialisation that happens once.

use mliri_machine::registry::Library;
use mliri_machine::threads::{VectorClock, Wait};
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
struct Once(VectorClock);

pub(super) fn register(library: &mut Library) {
    for name in ["pthread_once", "call_once"] {
        library.define(name, |cx, (declaration, flag, function)| {
            once(cx, declaration, flag, function)
        });
    }
}

fn once(
    cx: &mut OpContext<'_>,
    declaration: Declaration,
    flag: Pointer,
    function: Pointer,
) -> Step {
    let scope = mliri_machine::threads::Scope::System;
    let (_, signal) = object::<Once>(cx, flag)?;
    cx.wait_until(
        Wait::new(signal, |_| "an initialiser that runs once to return".into()),
        move |cx, _| {
            cx.interleave();
            match cx.atomically(scope, |cx| {
                load_integer(cx, flag, 32, "the flag of the initialiser")
            })? {
                NEW => {
                    cx.atomically(scope, |cx| store(cx, flag, 32, RUNNING))?;
                    cx.then(move |cx, _| {
                        cx.atomically(scope, |cx| store(cx, flag, 32, DONE))?;
                        let past = cx.release();
                        object::<Once>(cx, flag)?.0.0 = past;
                        cx.wake_all(signal);
                        declaration.give(cx, 0)
                    });
                    let function = cx.function_at(function)?;
                    cx.call(function, Values::new()).map(Some)
                }
                RUNNING => Ok(None),
                _ => {
                    let past = object::<Once>(cx, flag)?.0.0.clone();
                    cx.acquire(&past);
                    declaration.give(cx, 0).map(Some)
                }
            }
        },
    )
}
