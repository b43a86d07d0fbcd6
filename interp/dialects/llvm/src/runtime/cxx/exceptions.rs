//! Throwing and catching (Itanium exception ABI, level II), and `std::exception_ptr`.
//!
//! A thrown object counts its references: one for each throw that is under way, each handler that
//! is running, and each `exception_ptr`. A landing pad sees a throw as the address of a header,
//! which has no other use.

use mliri_ir::OpId;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Library;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::threads::VectorClock;
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::standard;
use super::types::Type;
use crate::runtime::cxx::unwind::raise;
use crate::runtime::native::{Declaration, Define};

/// Of `_Unwind_Exception`.
const HEADER_SIZE: u64 = 32;
const END_OF_STACK: i32 = 5;

#[derive(Clone, Copy)]
pub(super) enum Destructor {
    Trivial,
    Function(OpId),
    /// That of a standard exception with a message.
    Message,
}

#[derive(Clone)]
struct Thrown {
    /// Looked into only when a handler needs it.
    ty: Result<Type>,
    destructor: Destructor,
    references: u64,
    /// Of the threads that have dropped a reference, which the last to do so acquires.
    past: VectorClock,
}

#[derive(Clone, Copy)]
struct Flight {
    /// `None` for an exception of another language.
    object: Option<Pointer>,
    /// What the handler that matched last would get.
    caught: Pointer,
}

/// Objects and headers by their addresses.
#[derive(Clone, Default)]
struct Exceptions {
    thrown: FxHashMap<u64, Thrown>,
    flights: FxHashMap<u64, Flight>,
    terminate_handler: Pointer,
}

/// What one thread is doing with exceptions.
#[derive(Clone, Default)]
struct Handling {
    /// The object of each running handler, innermost last.
    caught: Vec<Pointer>,
    uncaught: i32,
}

pub(super) fn register(library: &mut Library) {
    library.define("__cxa_allocate_exception", allocate);
    library.define("__cxa_free_exception", |cx, object| {
        cx.memory.free(object, Kind::External)
    });
    library.define(
        "__cxa_init_primary_exception",
        |cx, (object, ty, destructor): (Pointer, Pointer, Pointer)| {
            adopt_from_program(cx, object, ty, destructor).map(|()| object)
        },
    );
    library.define(
        "__cxa_throw",
        |cx, (object, ty, destructor): (Pointer, Pointer, Pointer)| {
            adopt_from_program(cx, object, ty, destructor)?;
            throw(cx, object)
        },
    );
    library.define("__cxa_rethrow", |cx, ()| match current(cx) {
        Some(object) => throw(cx, object),
        None => terminate(cx),
    });
    library.define("__cxa_get_exception_ptr", |cx, header| {
        Ok(flight(cx, header)?.caught)
    });
    library.define("__cxa_begin_catch", begin_catch);
    library.define("__cxa_end_catch", |cx, declaration: Declaration| {
        match cx.thread_state::<Handling>().caught.pop() {
            Some(object) => release(cx, object, declaration),
            None => declaration.give(cx, ()),
        }
    });
    library.define("__cxa_current_exception_type", |cx, ()| match current(cx) {
        Some(object) => thrown(cx, object)?.ty.clone()?.info(cx),
        None => Ok(Pointer::NULL),
    });
    library.define("_ZSt19uncaught_exceptionsv", |cx, ()| {
        Ok(cx.thread_state::<Handling>().uncaught)
    });
    library.define("_ZSt18uncaught_exceptionv", |cx, ()| {
        Ok(cx.thread_state::<Handling>().uncaught > 0)
    });
    library.define("_ZSt9terminatev", |cx, ()| terminate(cx));
    for name in ["__cxa_call_unexpected", "__cxa_call_terminate"] {
        library.define(name, terminate_with);
    }
    library.define("_ZSt13set_terminatePFvvE", |cx, handler: Pointer| {
        Ok(std::mem::replace(
            &mut cx.state::<Exceptions>().terminate_handler,
            handler,
        ))
    });
    library.define(
        "_Unwind_RaiseException",
        |cx, (declaration, header): (Declaration, Pointer)| {
            cx.state::<Exceptions>().flights.insert(
                header.address(),
                Flight {
                    object: None,
                    caught: Pointer::NULL,
                },
            );
            raise(cx, header)?.map_or_else(|| declaration.give(cx, END_OF_STACK), Ok)
        },
    );
    register_exception_ptr(library);
}

/// An `exception_ptr` is a pointer to the object, and is passed and returned through memory.
fn register_exception_ptr(library: &mut Library) {
    library.define("_ZSt17current_exceptionv", |cx, result: Pointer| {
        let object = current(cx);
        object.map_or(Ok(()), |object| retain(cx, object))?;
        cx.memory
            .store_pointer(result, 8, object.unwrap_or(Pointer::NULL))
    });
    library.define(
        "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE",
        |cx, holder: Pointer| {
            let object = cx.memory.load_pointer(holder, 8)?;
            throw(cx, object)
        },
    );
    let method = |name| format!("_ZNSt15__exception_ptr13exception_ptr{name}");
    library.define(
        &method("C1EPv"),
        |cx, (holder, object): (Pointer, Pointer)| {
            cx.memory.store_pointer(holder, 8, object)?;
            if object.is_null() {
                Ok(())
            } else {
                retain(cx, object)
            }
        },
    );
    library.define(&method("9_M_addrefEv"), |cx, holder: Pointer| {
        match cx.memory.load_pointer(holder, 8)? {
            Pointer::NULL => Ok(()),
            object => retain(cx, object),
        }
    });
    library.define(
        &method("10_M_releaseEv"),
        |cx, (declaration, holder): (Declaration, Pointer)| match cx
            .memory
            .load_pointer(holder, 8)?
        {
            Pointer::NULL => declaration.give(cx, ()),
            object => release(cx, object, declaration),
        },
    );
}

pub(super) fn allocate(cx: &mut OpContext<'_>, size: u64) -> Result<Pointer> {
    cx.memory.allocate(Request::new(Kind::External, size, 16))
}

fn adopt_from_program(
    cx: &mut OpContext<'_>,
    object: Pointer,
    ty: Pointer,
    destructor: Pointer,
) -> Result<()> {
    cx.memory.check_free(object, Kind::External)?;
    let destructor = if destructor.is_null() {
        Destructor::Trivial
    } else {
        Destructor::Function(cx.function_at(destructor)?.id())
    };
    let ty = Type::at(cx, ty);
    adopt(cx, object, ty, destructor);
    Ok(())
}

/// Makes an object ready to be thrown.
pub(super) fn adopt(
    cx: &mut OpContext<'_>,
    object: Pointer,
    ty: Result<Type>,
    destructor: Destructor,
) {
    cx.state::<Exceptions>().thrown.insert(
        object.address(),
        Thrown {
            ty,
            destructor,
            references: 0,
            past: VectorClock::default(),
        },
    );
}

fn thrown<'m>(cx: &'m mut OpContext<'_>, object: Pointer) -> Result<&'m mut Thrown> {
    let found = cx
        .state::<Exceptions>()
        .thrown
        .get_mut(&object.defined("the exception")?.address());
    found.ok_or_else(|| Stop::ub(Ub::Precondition, "the pointer is not a live exception"))
}

fn flight<'m>(cx: &'m mut OpContext<'_>, header: Pointer) -> Result<&'m mut Flight> {
    let found = cx.state::<Exceptions>().flights.get_mut(&header.address());
    found.ok_or_else(|| {
        Stop::ub(
            Ub::Precondition,
            "the pointer is not an exception that is being thrown",
        )
    })
}

pub(crate) fn require_in_flight(cx: &mut OpContext<'_>, header: Pointer) -> Result<()> {
    flight(cx, header).map(drop)
}

fn current(cx: &mut OpContext<'_>) -> Option<Pointer> {
    cx.thread_state::<Handling>().caught.last().copied()
}

fn retain(cx: &mut OpContext<'_>, object: Pointer) -> Result<()> {
    thrown(cx, object).map(|thrown| thrown.references += 1)
}

/// Drops a reference, and returns from the function that does.
fn release(cx: &mut OpContext<'_>, object: Pointer, declaration: Declaration) -> Step {
    let past = cx.release();
    let exception = thrown(cx, object)?;
    exception.past.join(&past);
    exception.references = exception.references.saturating_sub(1);
    let (0, destructor) = (exception.references, exception.destructor) else {
        return declaration.give(cx, ());
    };
    let past = std::mem::take(&mut exception.past);
    cx.acquire(&past);
    cx.state::<Exceptions>().thrown.remove(&object.address());
    cx.then(move |cx, _| {
        cx.memory
            .free(object, Kind::External)
            .and_then(|()| declaration.give(cx, ()))
    });
    match destructor {
        Destructor::Trivial => Flow::done(),
        Destructor::Function(function) => {
            cx.call(cx.program().module().op(function), smallvec![object.into()])
        }
        Destructor::Message => standard::free_message(cx, object).and_then(|()| Flow::done()),
    }
}

pub(super) fn throw(cx: &mut OpContext<'_>, object: Pointer) -> Step {
    retain(cx, object)?;
    let header = allocate(cx, HEADER_SIZE)?;
    cx.state::<Exceptions>().flights.insert(
        header.address(),
        Flight {
            object: Some(object),
            caught: object,
        },
    );
    cx.thread_state::<Handling>().uncaught += 1;
    raise(cx, header)?.map_or_else(|| terminate_with(cx, header), Ok)
}

/// Whether a handler for a type takes the exception. A null type info stands for any type.
pub(crate) fn catches(cx: &mut OpContext<'_>, type_info: Pointer, header: Pointer) -> Result<bool> {
    let Some(object) = flight(cx, header)?.object.filter(|_| !type_info.is_null()) else {
        return Ok(type_info.is_null());
    };
    let ty = thrown(cx, object)?.ty.clone()?;
    let handler = Type::at(cx, type_info)?;
    let Some(caught) = ty.caught_as(cx, object, &handler)? else {
        return Ok(false);
    };
    flight(cx, header)?.caught = caught;
    Ok(true)
}

fn begin_catch(cx: &mut OpContext<'_>, header: Pointer) -> Result<Pointer> {
    let Flight { object, caught } = *flight(cx, header)?;
    let object = object
        .ok_or_else(|| Stop::unsupported("a C++ handler for an exception of another language"))?;
    cx.state::<Exceptions>().flights.remove(&header.address());
    let handling = cx.thread_state::<Handling>();
    handling.caught.push(object);
    handling.uncaught -= 1;
    cx.memory.free(header, Kind::External).map(|()| caught)
}

/// For an exception that nothing catches.
pub(crate) fn terminate_with(cx: &mut OpContext<'_>, header: Pointer) -> Step {
    begin_catch(cx, header)?;
    terminate(cx)
}

fn terminate(cx: &mut OpContext<'_>) -> Step {
    let ty = current(cx).and_then(|object| thrown(cx, object).ok()?.ty.clone().ok());
    let cause = ty.map(|ty| {
        format!(
            ", with an exception of the mangled type `{}`",
            ty.name.escape_debug()
        )
    });
    let stop = Stop::trap(format!(
        "the program reached `std::terminate`{}",
        cause.unwrap_or_default()
    ));
    let handler = std::mem::take(&mut cx.state::<Exceptions>().terminate_handler);
    if handler.is_null() {
        return Err(stop);
    }
    let handler = cx.function_at(handler)?;
    cx.then(|_, _| Err(stop));
    cx.call(handler, smallvec![])
}
