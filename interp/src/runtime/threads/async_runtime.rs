//! MLIR's async runtime (`mlir/ExecutionEngine/AsyncRuntime.h`). Each task gets a thread of its own.
//!
//! A token, value or group is an allocation that ends with its last reference; a value's bytes are its storage.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::lifecycle::PROCESSORS;
use crate::concurrency::{Clock, Signal, Start, Wait};
use crate::machine::{Flow, Machine, Step};
use crate::memory::{Action, Kind, Request};
use crate::registry::Library;
use crate::stop::{Result, Stop, Ub};
use crate::value::{AllocationId, Pointer};

/// A thread that has started this many tasks lets them run first.
const BACKLOG: u32 = 1 << 10;

#[derive(Clone, Copy)]
enum Awaiter {
    /// A function, and the coroutine that it resumes.
    Resume(Pointer, Pointer),
    Group(Pointer),
}

#[derive(Clone, Default)]
struct Object {
    references: i64,
    /// It is ready at 0: a token or value after one event, and a group after one for each token.
    pending: i64,
    has_failed: bool,
    /// How many tokens a group has been given.
    rank: i64,
    past: Clock,
    awaiters: Vec<Awaiter>,
    /// Of the threads that left the awaiters.
    handed_over: Clock,
}

#[derive(Clone, Default)]
struct Runtime {
    objects: FxHashMap<AllocationId, Object>,
    tasks: u32,
    /// Of the tasks that have ended.
    past: Clock,
}

pub(super) fn register(library: &mut Library) {
    let name = |suffix: &str| format!("mlirAsyncRuntime{suffix}");
    // The second reference is the runtime's, until the object is ready.
    library.define(&name("CreateToken"), |m, ()| create(m, 0, 2, 1));
    library.define(&name("CreateValue"), |m, size| create(m, size, 2, 1));
    library.define(&name("CreateGroup"), |m, size| create(m, 0, 1, size));
    library.define(&name("AddRef"), |m, (object, count)| add_references(m, object, count));
    library.define(&name("DropRef"), |m, (object, count): (_, i64)| add_references(m, object, count.saturating_neg()));
    library.define(&name("GetValueStorage"), |m, value| object(m, value).map(|_| value));
    for kind in ["Token", "Value"] {
        library.define(&name(&format!("Emplace{kind}")), |m, object| complete(m, object, false));
        library.define(&name(&format!("Set{kind}Error")), |m, object| complete(m, object, true));
    }
    for (kind, awaited) in [("Token", "Token"), ("Value", "Value"), ("Group", "AllInGroup")] {
        library.define(&name(&format!("Is{kind}Error")), |m, pointer| Ok(object(m, pointer)?.has_failed));
        library.define(&name(&format!("Await{awaited}")), move |m, pointer| block_on(m, pointer, kind));
        library.define(&name(&format!("Await{awaited}AndExecute")), |m, (pointer, handle, function)| {
            when_ready(m, pointer, Awaiter::Resume(function, handle))
        });
    }
    library.define(
        &name("AddTokenToGroup"),
        |m, (declaration, token, group): (crate::runtime::native::Declaration, _, _)| {
            add_references(m, group, 1)?;
            let own = object(m, group)?;
            let rank = own.rank;
            own.rank += 1;
            m.then(move |m, _| declaration.give(m, rank));
            when_ready(m, token, Awaiter::Group(group))
        },
    );
    library.define(&name("Execute"), |m, (handle, function)| execute(m, function, handle));
    for name in [name("GetNumWorkerThreads"), "mlirAsyncRuntimGetNumWorkerThreads".into()] {
        library.define(&name, |_, ()| Ok(u64::from(PROCESSORS)));
    }
    library.define(&name("PrintCurrentThreadId"), |m, ()| {
        let line = format!("Current thread id: {}\n", m.thread_handle().0);
        m.print(line.as_bytes());
        Ok(())
    });
}

fn create(m: &mut Machine<'_>, size: u64, references: i64, pending: i64) -> Result<Pointer> {
    let pointer = m.memory.allocate(Request::new(Kind::External, size, 16))?;
    let object = Object { references, pending, ..Object::default() };
    m.state::<Runtime>().objects.extend(pointer.allocation().map(|id| (id, object)));
    Ok(pointer)
}

fn object<'m>(m: &'m mut Machine<'_>, pointer: Pointer) -> Result<&'m mut Object> {
    m.memory.probe(pointer, 0, 1, Action::Read)?;
    let id = m.memory.resolve(pointer).allocation();
    let foreign = || Stop::ub(Ub::Precondition, "the pointer is no token, value or group of the async runtime");
    id.and_then(|id| m.state::<Runtime>().objects.get_mut(&id)).ok_or_else(foreign)
}

fn add_references(m: &mut Machine<'_>, pointer: Pointer, count: i64) -> Result<()> {
    let own = object(m, pointer)?;
    own.references = own.references.saturating_add(count);
    match (own.references, m.memory.resolve(pointer).allocation()) {
        (..0, _) => return Err(Stop::ub(Ub::Precondition, "more references are dropped than the async object has")),
        (0, Some(id)) => {
            m.state::<Runtime>().objects.remove(&id);
            m.memory.release(id);
        }
        _ => {}
    }
    Ok(())
}

fn signal(pointer: Pointer) -> Signal {
    Signal::named("an async object", pointer.address())
}

/// One of the events that an object waits for. Whoever brings the last runs the awaiters, and then drops a reference.
fn complete(m: &mut Machine<'_>, pointer: Pointer, has_failed: bool) -> Step {
    let (past, own) = (m.release(), object(m, pointer)?);
    if own.pending <= 0 {
        return Err(Stop::ub(Ub::Precondition, "an async token, value or group that is ready is completed again"));
    }
    own.past.join(&past);
    (own.pending, own.has_failed) = (own.pending - 1, own.has_failed | has_failed);
    let awaiters = if own.pending == 0 { std::mem::take(&mut own.awaiters) } else { Vec::new() };
    let (has_failed, mut past) = (own.has_failed, own.past.clone());
    past.join(&own.handed_over);
    m.wake_all(signal(pointer));
    m.interleave();
    m.then(move |m, _| add_references(m, pointer, -1).and_then(|()| Flow::done()));
    for awaiter in awaiters.into_iter().rev() {
        let past = past.clone();
        m.then(move |m, _| {
            m.acquire(&past);
            notify(m, awaiter, has_failed)
        });
    }
    Flow::done()
}

fn notify(m: &mut Machine<'_>, awaiter: Awaiter, has_failed: bool) -> Step {
    match awaiter {
        Awaiter::Resume(function, handle) => {
            let function = m.function_at(function)?;
            m.call(function, smallvec![handle.into()])
        }
        Awaiter::Group(group) => complete(m, group, has_failed),
    }
}

fn when_ready(m: &mut Machine<'_>, pointer: Pointer, awaiter: Awaiter) -> Step {
    m.interleave();
    let (own_past, own) = (m.release(), object(m, pointer)?);
    if own.pending > 0 {
        // The awaiter runs on the thread that completes the object, after what this thread has done.
        own.awaiters.push(awaiter);
        own.handed_over.join(&own_past);
        return Flow::done();
    }
    let (past, has_failed) = (own.past.clone(), own.has_failed);
    m.acquire(&past);
    notify(m, awaiter, has_failed)
}

fn block_on(m: &mut Machine<'_>, pointer: Pointer, kind: &'static str) -> Step {
    let wait = Wait::new(signal(pointer), move |_| format!("an async {}", kind.to_lowercase()));
    m.wait_until(wait, move |m, _| {
        let own = object(m, pointer)?;
        let Some(past) = (own.pending <= 0).then(|| own.past.clone()) else { return Ok(None) };
        m.acquire(&past);
        Flow::done().map(Some)
    })
}

fn all_tasks() -> Signal {
    Signal::named("the async tasks", 0)
}

fn execute(m: &mut Machine<'_>, function: Pointer, handle: Pointer) -> Result<()> {
    let function = m.function_at(function)?.id();
    let thread = m.spawn(Start::with(move |m| {
        m.then(|m, _| {
            let (past, runtime) = (m.release(), m.state::<Runtime>());
            runtime.past.join(&past);
            runtime.tasks -= 1;
            m.wake_all(all_tasks());
            Flow::done()
        });
        m.call_from_outside(function, smallvec![handle.into()])
    }))?;
    m.detach(thread)?;
    m.before_exit(await_tasks);
    let tasks = &mut m.state::<Runtime>().tasks;
    *tasks += 1;
    if tasks.is_multiple_of(BACKLOG) {
        m.give_way();
    }
    Ok(())
}

/// The runtime lets its tasks end before the program does.
fn await_tasks(m: &mut Machine<'_>) -> Step {
    m.wait_until(Wait::new(all_tasks(), |_| "the async tasks to end".into()), |m, _| {
        let runtime = m.state::<Runtime>();
        let Some(past) = (runtime.tasks == 0).then(|| runtime.past.clone()) else { return Ok(None) };
        m.acquire(&past);
        Flow::done().map(Some)
    })
}
