//! Tasks: the bodies of `async.execute` and `async.func`, and what they await.
//!
//! Each task is a thread. The caller of a function waits until that first has to wait itself, so
//! the start of the body runs as part of the call.

use mliri_ir::{Op, Type};
use mliri_kit::control::{call, define_return, define_yield, handle_failures};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::plan::{OpView, Operands};
use mliri_machine::program::{Signature, has_body};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::Start;
use mliri_machine::value::Values;
use mliri_machine::{Flow, OpContext, Step};

use super::objects::{Handle, Outcome};
use super::{create, pool, read_object};

/// The state of a thread that runs a body. It has no results once that has ended, or on any other
/// thread.
#[derive(Clone, Default)]
struct Task {
    results: Vec<(Handle, Type)>,
    /// The token that its caller still waits for.
    caller: Option<Handle>,
}

pub(super) fn register(ops: &mut Ops) {
    ops.define("async.execute", all_operands, execute);
    define_yield(ops, "async.yield");
    ops.inert("async.func")
        .symbol(|_, _| Request::new(Kind::Code, 0, 16))
        .invoke(invoke);
    ops.add("async.call", call);
    define_return(ops, "async.return");
    for name in ["async.await", "async.await_all"] {
        ops.define(name, all_operands, |&awaited, cx| {
            await_each(cx, awaited, Values::new())
        });
    }
}

/// Each of these ops awaits all its operands.
fn all_operands(op: OpView<'_>) -> Result<Operands> {
    Ok(op.all_operands())
}

impl Task {
    fn new<'t>(cx: &mut OpContext<'_>, results: impl Iterator<Item = &'t Type>) -> Result<Self> {
        let results = results
            .map(|ty| Ok((create(cx, ty)?, ty.clone())))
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
    fn begin(&self, cx: &mut OpContext<'_>) {
        *cx.thread_state() = self.clone();
        handle_failures(cx, fail);
        cx.then(|cx, payloads| finish(cx, Some(payloads)));
    }
}

/// Whether the running op lies in the body of a task, and not in a function that this has called.
fn is_in_task(cx: &mut OpContext<'_>) -> bool {
    cx.call_depth() == 1 && !cx.thread_state::<Task>().results.is_empty()
}

/// Ends the running task with these payloads, or else in the error state.
fn finish(cx: &mut OpContext<'_>, payloads: Option<Values>) -> Step {
    let Task { results, caller } = std::mem::take(cx.thread_state());
    let outcome = match payloads {
        Some(_) => Outcome::Available,
        None => Outcome::Error,
    };
    let values = results
        .iter()
        .filter_map(|(handle, ty)| Some((handle, ty.async_payload()?)));
    for ((handle, ty), payload) in values.zip(payloads.unwrap_or_default()) {
        handle.store(cx, payload, ty)?;
    }
    // The continuation that is added last runs first. So the task's token, which is its first
    // result, is the last to be ready.
    cx.then(|cx, _| pool::retire(cx));
    cx.then(move |cx, _| release(cx, caller));
    for (handle, _) in results {
        cx.then(move |cx, _| handle.complete(cx, outcome));
    }
    Flow::done()
}

/// Lets the caller of an `async.func` go on, if it still waits.
fn release(cx: &mut OpContext<'_>, caller: Option<Handle>) -> Step {
    match caller {
        Some(token) => token.complete(cx, Outcome::Available),
        None => Flow::done(),
    }
}

/// A failure puts the results of a task in the error state. Anywhere else it is `trap`.
fn fail(cx: &mut OpContext<'_>, trap: Stop) -> Step {
    if is_in_task(cx) {
        finish(cx, None)
    } else {
        Err(trap)
    }
}

/// Awaits these operands in turn, and goes on with the payloads of those that are values.
fn await_each(cx: &mut OpContext<'_>, awaited: Operands, mut payloads: Values) -> Step {
    let (first, rest) = awaited.split_at(1);
    let Some(operand) = first.iter().next() else {
        return Ok(Flow::Next(payloads));
    };
    let object = read_object(cx, operand)?;
    cx.then(move |cx, _| {
        if object.has_failed(cx)? {
            return fail(cx, Stop::trap("what is awaited is in the error state"));
        }
        if let Some(ty) = cx.type_of(operand).async_payload() {
            payloads.push(object.load(cx, ty)?);
        }
        cx.then(move |cx, _| await_each(cx, rest, payloads));
        Flow::done()
    });
    if !is_in_task(cx) || object.is_ready(cx)? {
        return object.block(cx);
    }
    cx.then(move |cx, _| object.suspend(cx));
    let caller = cx.thread_state::<Task>().caller.take();
    release(cx, caller)
}

/// `async.execute`: a new task awaits the operands, and runs the body on their payloads. The op's
/// results are ready once the body has ended.
fn execute(&dependencies: &Operands, cx: &mut OpContext<'_>) -> Step {
    let task = Task::new(cx, cx.op().results().map(|result| result.ty()))?;
    let handles = task.handles();
    let start = Start::here(cx, move |cx| {
        task.begin(cx);
        cx.then(|cx, payloads| Flow::enter(cx.op().region(0), payloads));
        await_each(cx, dependencies, Values::new())
    });
    pool::spawn(cx, start)?;
    Ok(Flow::Next(handles))
}

/// Calls an `async.func`. The caller waits for a token, which the task completes when it ends or
/// first has to wait.
fn invoke<'p>(cx: &mut OpContext<'p>, function: Op<'p>, arguments: Values) -> Step {
    let Some(signature) = Signature::of(function).filter(|_| has_body(function)) else {
        return cx.call_plainly(function, arguments, Vec::new());
    };
    let token = Handle::token(cx)?;
    let function = function.id();
    let task = Task {
        caller: Some(token),
        ..Task::new(cx, signature.results.iter())?
    };
    let handles = task.handles();
    let results: Vec<_> = task.results.iter().map(|(handle, _)| *handle).collect();
    results.iter().for_each(|result| result.pin(cx));
    let start = Start::with(move |cx| {
        task.begin(cx);
        Ok(Flow::Call {
            function,
            arguments: arguments.clone(),
            owned: Vec::new(),
        })
    });
    pool::spawn(cx, start)?;
    cx.then(move |cx, _| {
        results.iter().for_each(|result| result.unpin(cx));
        token.add_references(cx, -1)?;
        Ok(Flow::Next(handles))
    });
    token.block(cx)
}
