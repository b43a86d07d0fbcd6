//! Objects with static storage: the guards of their initialisers, and their destructors (Itanium ABI 3.3).

use smallvec::smallvec;

use crate::registry::Library;
use crate::runtime::c::{load_integer, store_integer};
use crate::runtime::native::Unchecked;
use crate::stop::{Stop, Ub};
use crate::value::Pointer;

const GUARD: &str = "the guard of a static variable";
/// The offset in a guard of the byte that is set while the initialiser runs. Byte 0 is set when it has run.
const IN_PROGRESS: i64 = 1;

pub(super) fn register(library: &mut Library) {
    library.add_data("__dso_handle", 8, |_, _| Ok(()));
    library.define("__cxa_atexit", |m, (handler, Unchecked(object)): (Pointer, _)| {
        let handler = m.function_at(handler)?;
        m.at_exit(handler.id(), smallvec![object.into()]);
        Ok(0)
    });
    library.define("__cxa_guard_acquire", |m, guard: Pointer| {
        if load_integer(m, guard, 8, GUARD)? != 0 {
            return Ok(false);
        }
        if load_integer(m, guard.offset(IN_PROGRESS), 8, GUARD)? != 0 {
            return Err(Stop::ub(Ub::Precondition, "the initialiser of a static variable needs that variable"));
        }
        store_integer(m, guard.offset(IN_PROGRESS), 8, 1).map(|()| true)
    });
    library.define("__cxa_guard_release", |m, guard| store_integer(m, guard, 16, 1));
    library.define("__cxa_guard_abort", |m, guard: Pointer| store_integer(m, guard.offset(IN_PROGRESS), 8, 0));
    // Including `<iostream>` sets up the streams, whether or not the program uses them.
    for name in ["_ZNSt8ios_base4InitC1Ev", "_ZNSt8ios_base4InitD1Ev"] {
        library.define(name, |_, ()| Ok(()));
    }
}
