//! Tasks: the bodies of `async.execute` and `async.func`, and what they await.
//!
//! Each task is a thread. The caller of a function waits until that first has to wait itself, so
//! the start of the body runs as part of the call.

use mliri_ir::{Op, Type};
use mliri_kit::control::{call, define_return, define_yield, handle_failures};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::program::{Signature, has_body};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::Start;
use mliri_machine::value::Values;
use mliri_machine::{Flow, Machine, Step};

use super::objects::Handle;
use super::{create, object_operand, pool};

/// Of a thread that runs a body. It has no results once that has ended, or on any other thread.
#[derive(Clone, Default)]
struct Task {
    results: Vec<(Handle, Type)>,
    /// The token that its caller still waits for.
    caller: Option<Handle>,
}

pub(super) fn register(ops: &mut Ops) {
    ops.add("async.execute", execute);
    define_yield(ops, "async.yield");
    ops.inert("async.func")
        .symbol(|_, _| Request::new(Kind::Code, 0, 16))
        .invoke(invoke);
    ops.add("async.call", call);
    define_return(ops, "async.return");
    for name in ["async.await", "async.await_all"] {
        ops.add(name, |m| await_operands(m, 0, Values::new()));
    }
}

impl Task {
    fn new<'t>(m: &mut Machine<'_>, results: impl Iterator<Item = &'t Type>) -> Result<Self> {
        let results = results
            .map(|ty| Ok((create(m, ty)?, ty.clone())))
            .collect::<Result<_>>()?;
        Ok(Self {
            results,
            caller: None,
        })
    }

    fn handles(&self) -> Values {
        self.results
            .iter()
            .map(|(handle, _)| handle.0.into())
            .collect()
    }

    /// Makes the running thread this task, which ends with the running op's next results.
    fn begin(&self, m: &mut Machine<'_>) {
        *m.thread_state() = self.clone();
        handle_failures(m, fail);
        m.then(|m, payloads| finish(m, Some(payloads)));
    }
}

/// Whether the running op lies in the body of a task, and not in a function that this has called.
fn is_in_task(m: &mut Machine<'_>) -> bool {
    m.thread.callers.len() == 1 && !m.thread_state::<Task>().results.is_empty()
}

/// Ends the running task with these payloads, or else in the error state.
fn finish(m: &mut Machine<'_>, payloads: Option<Values>) -> Step {
    let Task { results, caller } = std::mem::take(m.thread_state());
    let has_failed = payloads.is_none();
    let values = results
        .iter()
        .filter_map(|(handle, ty)| Some((handle, ty.async_payload()?)));
    for ((handle, ty), payload) in values.zip(payloads.unwrap_or_default()) {
        handle.store(m, payload, ty)?;
    }
    m.then(|m, _| pool::retire(m));
    m.then(move |m, _| release(m, caller));
    // The token is first, and so the last to be ready.
    results
        .into_iter()
        .for_each(|(handle, _)| m.then(move |m, _| handle.complete(m, has_failed)));
    Flow::done()
}

fn release(m: &mut Machine<'_>, caller: Option<Handle>) -> Step {
    caller.map_or_else(Flow::done, |token| token.complete(m, false))
}

/// A failure puts the results of a task in the error state. Anywhere else it is `trap`.
fn fail(m: &mut Machine<'_>, trap: Stop) -> Step {
    if is_in_task(m) {
        finish(m, None)
    } else {
        Err(trap)
    }
}

/// Awaits the operands from `index` on, and goes on with the payloads of those that are values.
fn await_operands(m: &mut Machine<'_>, index: usize, mut payloads: Values) -> Step {
    if index == m.op().operand_ids().len() {
        return Ok(Flow::Next(payloads));
    }
    let object = object_operand(m, index)?;
    m.then(move |m, _| {
        if object.has_failed(m)? {
            return fail(m, Stop::trap("what is awaited is in the error state"));
        }
        if let Some(ty) = m.operand_type(index).async_payload() {
            payloads.push(object.load(m, ty)?);
        }
        m.then(move |m, _| await_operands(m, index + 1, payloads));
        Flow::done()
    });
    if !is_in_task(m) || object.is_ready(m)? {
        return object.block(m);
    }
    m.then(move |m, _| object.suspend(m));
    let caller = m.thread_state::<Task>().caller.take();
    release(m, caller)
}

fn execute(m: &mut Machine<'_>) -> Step {
    let task = Task::new(m, m.op().results().map(|result| result.ty()))?;
    let handles = task.handles();
    let start = Start::here(m, move |m| {
        task.begin(m);
        m.then(|m, payloads| Flow::enter(m.op().region(0), payloads));
        await_operands(m, 0, Values::new())
    });
    pool::spawn(m, start)?;
    Ok(Flow::Next(handles))
}

fn invoke<'p>(m: &mut Machine<'p>, function: Op<'p>, arguments: Values) -> Step {
    let Some(signature) = Signature::of(function).filter(|_| has_body(function)) else {
        return m.call_plainly(function, arguments, Vec::new());
    };
    let token = Handle::token(m)?;
    let function = function.id();
    let task = Task {
        caller: Some(token),
        ..Task::new(m, signature.results.iter())?
    };
    let handles = task.handles();
    let results: Vec<_> = task.results.iter().map(|(handle, _)| *handle).collect();
    results.iter().for_each(|result| result.pin(m));
    let start = Start::with(move |m| {
        task.begin(m);
        Ok(Flow::Call {
            function,
            arguments: arguments.clone(),
            owned: Vec::new(),
        })
    });
    pool::spawn(m, start)?;
    m.then(move |m, _| {
        results.iter().for_each(|result| result.unpin(m));
        token.add_references(m, -1)?;
        Ok(Flow::Next(handles))
    });
    token.block(m)
}
