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
use mliri_machine::{Flow, Machine, Step};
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
    library.define("__cxa_free_exception", |m, object| {
        m.memory.free(object, Kind::External)
    });
    library.define(
        "__cxa_init_primary_exception",
        |m, (object, ty, destructor): (Pointer, Pointer, Pointer)| {
            adopt_from_program(m, object, ty, destructor).map(|()| object)
        },
    );
    library.define(
        "__cxa_throw",
        |m, (object, ty, destructor): (Pointer, Pointer, Pointer)| {
            adopt_from_program(m, object, ty, destructor)?;
            throw(m, object)
        },
    );
    library.define("__cxa_rethrow", |m, ()| match current(m) {
        Some(object) => throw(m, object),
        None => terminate(m),
    });
    library.define("__cxa_get_exception_ptr", |m, header| {
        Ok(flight(m, header)?.caught)
    });
    library.define("__cxa_begin_catch", begin_catch);
    library.define("__cxa_end_catch", |m, declaration: Declaration| {
        match m.thread_state::<Handling>().caught.pop() {
            Some(object) => release(m, object, declaration),
            None => declaration.give(m, ()),
        }
    });
    library.define("__cxa_current_exception_type", |m, ()| match current(m) {
        Some(object) => thrown(m, object)?.ty.clone()?.info(m),
        None => Ok(Pointer::NULL),
    });
    library.define("_ZSt19uncaught_exceptionsv", |m, ()| {
        Ok(m.thread_state::<Handling>().uncaught)
    });
    library.define("_ZSt18uncaught_exceptionv", |m, ()| {
        Ok(m.thread_state::<Handling>().uncaught > 0)
    });
    library.define("_ZSt9terminatev", |m, ()| terminate(m));
    for name in ["__cxa_call_unexpected", "__cxa_call_terminate"] {
        library.define(name, terminate_with);
    }
    library.define("_ZSt13set_terminatePFvvE", |m, handler: Pointer| {
        Ok(std::mem::replace(
            &mut m.state::<Exceptions>().terminate_handler,
            handler,
        ))
    });
    library.define(
        "_Unwind_RaiseException",
        |m, (declaration, header): (Declaration, Pointer)| {
            m.state::<Exceptions>().flights.insert(
                header.address(),
                Flight {
                    object: None,
                    caught: Pointer::NULL,
                },
            );
            raise(m, header)?.map_or_else(|| declaration.give(m, END_OF_STACK), Ok)
        },
    );
    register_exception_ptr(library);
}

/// An `exception_ptr` is a pointer to the object, and is passed and returned through memory.
fn register_exception_ptr(library: &mut Library) {
    library.define("_ZSt17current_exceptionv", |m, result: Pointer| {
        let object = current(m);
        object.map_or(Ok(()), |object| retain(m, object))?;
        m.memory
            .store_pointer(result, 8, object.unwrap_or(Pointer::NULL))
    });
    library.define(
        "_ZSt17rethrow_exceptionNSt15__exception_ptr13exception_ptrE",
        |m, holder: Pointer| {
            let object = m.memory.load_pointer(holder, 8)?;
            throw(m, object)
        },
    );
    let method = |name| format!("_ZNSt15__exception_ptr13exception_ptr{name}");
    library.define(
        &method("C1EPv"),
        |m, (holder, object): (Pointer, Pointer)| {
            m.memory.store_pointer(holder, 8, object)?;
            if object.is_null() {
                Ok(())
            } else {
                retain(m, object)
            }
        },
    );
    library.define(&method("9_M_addrefEv"), |m, holder: Pointer| {
        match m.memory.load_pointer(holder, 8)? {
            Pointer::NULL => Ok(()),
            object => retain(m, object),
        }
    });
    library.define(
        &method("10_M_releaseEv"),
        |m, (declaration, holder): (Declaration, Pointer)| match m.memory.load_pointer(holder, 8)? {
            Pointer::NULL => declaration.give(m, ()),
            object => release(m, object, declaration),
        },
    );
}

pub(super) fn allocate(m: &mut Machine<'_>, size: u64) -> Result<Pointer> {
    m.memory.allocate(Request::new(Kind::External, size, 16))
}

fn adopt_from_program(
    m: &mut Machine<'_>,
    object: Pointer,
    ty: Pointer,
    destructor: Pointer,
) -> Result<()> {
    m.memory.check_free(object, Kind::External)?;
    let destructor = if destructor.is_null() {
        Destructor::Trivial
    } else {
        Destructor::Function(m.function_at(destructor)?.id())
    };
    let ty = Type::at(m, ty);
    adopt(m, object, ty, destructor);
    Ok(())
}

/// Makes an object ready to be thrown.
pub(super) fn adopt(
    m: &mut Machine<'_>,
    object: Pointer,
    ty: Result<Type>,
    destructor: Destructor,
) {
    m.state::<Exceptions>().thrown.insert(
        object.address(),
        Thrown {
            ty,
            destructor,
            references: 0,
            past: VectorClock::default(),
        },
    );
}

fn thrown<'m>(m: &'m mut Machine<'_>, object: Pointer) -> Result<&'m mut Thrown> {
    let found = m
        .state::<Exceptions>()
        .thrown
        .get_mut(&object.defined("the exception")?.address());
    found.ok_or_else(|| Stop::ub(Ub::Precondition, "the pointer is not a live exception"))
}

fn flight<'m>(m: &'m mut Machine<'_>, header: Pointer) -> Result<&'m mut Flight> {
    let found = m.state::<Exceptions>().flights.get_mut(&header.address());
    found.ok_or_else(|| {
        Stop::ub(
            Ub::Precondition,
            "the pointer is not an exception that is being thrown",
        )
    })
}

pub(crate) fn require_in_flight(m: &mut Machine<'_>, header: Pointer) -> Result<()> {
    flight(m, header).map(drop)
}

fn current(m: &mut Machine<'_>) -> Option<Pointer> {
    m.thread_state::<Handling>().caught.last().copied()
}

fn retain(m: &mut Machine<'_>, object: Pointer) -> Result<()> {
    thrown(m, object).map(|thrown| thrown.references += 1)
}

/// Drops a reference, and returns from the function that does.
fn release(m: &mut Machine<'_>, object: Pointer, declaration: Declaration) -> Step {
    let past = m.release();
    let exception = thrown(m, object)?;
    exception.past.join(&past);
    exception.references = exception.references.saturating_sub(1);
    let (0, destructor) = (exception.references, exception.destructor) else {
        return declaration.give(m, ());
    };
    let past = std::mem::take(&mut exception.past);
    m.acquire(&past);
    m.state::<Exceptions>().thrown.remove(&object.address());
    m.then(move |m, _| {
        m.memory
            .free(object, Kind::External)
            .and_then(|()| declaration.give(m, ()))
    });
    match destructor {
        Destructor::Trivial => Flow::done(),
        Destructor::Function(function) => {
            m.call(m.program().module().op(function), smallvec![object.into()])
        }
        Destructor::Message => standard::free_message(m, object).and_then(|()| Flow::done()),
    }
}

pub(super) fn throw(m: &mut Machine<'_>, object: Pointer) -> Step {
    retain(m, object)?;
    let header = allocate(m, HEADER_SIZE)?;
    m.state::<Exceptions>().flights.insert(
        header.address(),
        Flight {
            object: Some(object),
            caught: object,
        },
    );
    m.thread_state::<Handling>().uncaught += 1;
    raise(m, header)?.map_or_else(|| terminate_with(m, header), Ok)
}

/// Whether a handler for a type takes the exception. A null type info stands for any type.
pub(crate) fn catches(m: &mut Machine<'_>, type_info: Pointer, header: Pointer) -> Result<bool> {
    let Some(object) = flight(m, header)?.object.filter(|_| !type_info.is_null()) else {
        return Ok(type_info.is_null());
    };
    let ty = thrown(m, object)?.ty.clone()?;
    let handler = Type::at(m, type_info)?;
    let Some(caught) = ty.caught_as(m, object, &handler)? else {
        return Ok(false);
    };
    flight(m, header)?.caught = caught;
    Ok(true)
}

fn begin_catch(m: &mut Machine<'_>, header: Pointer) -> Result<Pointer> {
    let Flight { object, caught } = *flight(m, header)?;
    let object = object
        .ok_or_else(|| Stop::unsupported("a C++ handler for an exception of another language"))?;
    m.state::<Exceptions>().flights.remove(&header.address());
    let handling = m.thread_state::<Handling>();
    handling.caught.push(object);
    handling.uncaught -= 1;
    m.memory.free(header, Kind::External).map(|()| caught)
}

/// For an exception that nothing catches.
pub(crate) fn terminate_with(m: &mut Machine<'_>, header: Pointer) -> Step {
    begin_catch(m, header)?;
    terminate(m)
}

fn terminate(m: &mut Machine<'_>) -> Step {
    let ty = current(m).and_then(|object| thrown(m, object).ok()?.ty.clone().ok());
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
    let handler = std::mem::take(&mut m.state::<Exceptions>().terminate_handler);
    if handler.is_null() {
        return Err(stop);
    }
    let handler = m.function_at(handler)?;
    m.then(|_, _| Err(stop));
    m.call(handler, smallvec![])
}
