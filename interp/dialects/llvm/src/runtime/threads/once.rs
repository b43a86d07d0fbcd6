//! Initialisation that happens once.

use mliri_machine::registry::Library;
use mliri_machine::threads::{VectorClock, Wait};
use mliri_machine::value::{Pointer, Values};
use mliri_machine::{Machine, Step};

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
        library.define(name, |m, (declaration, flag, function)| {
            once(m, declaration, flag, function)
        });
    }
}

fn once(m: &mut Machine<'_>, declaration: Declaration, flag: Pointer, function: Pointer) -> Step {
    let scope = mliri_machine::threads::Scope::System;
    let (_, signal) = object::<Once>(m, flag)?;
    m.wait_until(
        Wait::new(signal, |_| "an initialiser that runs once to return".into()),
        move |m, _| {
            m.interleave();
            match m.atomically(scope, |m| {
                load_integer(m, flag, 32, "the flag of the initialiser")
            })? {
                NEW => {
                    m.atomically(scope, |m| store(m, flag, 32, RUNNING))?;
                    m.then(move |m, _| {
                        m.atomically(scope, |m| store(m, flag, 32, DONE))?;
                        let past = m.release();
                        object::<Once>(m, flag)?.0.0 = past;
                        m.wake_all(signal);
                        declaration.give(m, 0)
                    });
                    let function = m.function_at(function)?;
                    m.call(function, Values::new()).map(Some)
                }
                RUNNING => Ok(None),
                _ => {
                    let past = object::<Once>(m, flag)?.0.0.clone();
                    m.acquire(&past);
                    declaration.give(m, 0).map(Some)
                }
            }
        },
    )
}
