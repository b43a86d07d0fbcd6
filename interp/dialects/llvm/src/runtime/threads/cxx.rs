//! The parts of `std::thread` that libstdc++ keeps out of its headers.

use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::ThreadHandle;
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::lifecycle::{handle, start};
use super::store;
use crate::runtime::c::load_integer;
use crate::runtime::native::Define;

/// The entries of the virtual table of a `std::thread::_State`.
const DELETE: i64 = 1;
const RUN: i64 = 2;

pub(super) fn register(library: &mut Library) {
    // Clear, so that the library's headers use atomic operations.
    library.add_data("__libc_single_threaded", 1, |_, _| Ok(()));
    let name =
        "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE";
    library.define(name, |cx, (thread, owner): (Pointer, Pointer)| {
        let state = cx.memory.load_pointer(owner, 8)?;
        cx.memory.store_pointer(owner, 8, Pointer::NULL)?;
        let body = move |cx: &mut OpContext<'_>| {
            cx.then(move |cx, _| call_virtual(cx, state, DELETE));
            call_virtual(cx, state, RUN)
        };
        start(cx, thread, body).map(|_| ())
    });
    for name in ["_ZNSt6thread6_StateD1Ev", "_ZNSt6thread6_StateD2Ev"] {
        library.define(name, |_, ()| Ok(()));
    }
    library.define("_ZNSt6thread4joinEv", |cx, thread| {
        let thread = take_handle(cx, thread)?;
        cx.then(|_, _| Flow::done());
        cx.join(thread)
    });
    library.define("_ZNSt6thread6detachEv", |cx, thread| {
        take_handle(cx, thread).and_then(|thread| cx.detach(thread))
    });
}

fn call_virtual(cx: &mut OpContext<'_>, object: Pointer, entry: i64) -> Step {
    let table = cx.memory.load_pointer(object, 8)?;
    let function = cx.memory.load_pointer(table.offset(8 * entry), 8)?;
    let function = cx.function_at(function)?;
    cx.call(function, smallvec![object.into()])
}

fn take_handle(cx: &mut OpContext<'_>, thread: Pointer) -> Result<ThreadHandle> {
    match load_integer(cx, thread, 64, "the thread")? {
        0 => Err(Stop::unsupported(
            "the `std::system_error` for a thread that is not joinable",
        )),
        id => store(cx, thread, 64, 0).map(|_| handle(id)),
    }
}
