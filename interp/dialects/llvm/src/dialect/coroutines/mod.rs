//! Switched-resume coroutines, as they are before `CoroSplit` ("Coroutines in LLVM"). The
//! `async.coro` ops are the same intrinsics with types of their own, and call the functions that
//! this module exports.
//!
//! A coroutine suspends by copying its function's frame, at `coro.save`, since it may be resumed
//! before it reaches `coro.suspend`. Its memory holds what the ABI fixes: two function pointers, of
//! which the first is null once it is done, and the promise. Its other stack objects stay where
//! they are, and last until `coro.free`.

mod lifecycle;
mod shape;
mod suspension;

use mliri_machine::plan::Operand;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Stop;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use smallvec::smallvec;

use super::intrinsics::{call_only, with_op};
pub(crate) use lifecycle::{Exit, begin, end, free, identify};
use lifecycle::{is_in_ramp, noop, running_handle};
pub(crate) use shape::frame_request;
pub(super) use shape::starts_coroutine;
use shape::{Entry, Shape, promise_offset};
use suspension::{enter, function_pointer, transfer};
pub(crate) use suspension::{resume, save, suspend};

pub(super) fn register(ops: &mut Ops) {
    register_structure(ops);
    register_manipulation(ops);
    register_awaiting(ops);
    for name in ["llvm.intr.coro.id", "llvm.call_intrinsic"] {
        ops.def(name).returns_twice(starts_coroutine);
    }
}

/// "Coroutine Structure Intrinsics", which a coroutine uses in its own body.
fn register_structure(ops: &mut Ops) {
    with_op("llvm.coro.id", "l p p p -> _").define_on(ops, |[], _| identify());
    with_op("llvm.coro.size", "-> i")
        .define_on(ops, |[], cx| give_integer(cx, Shape::of(cx)?.size() as i64));
    with_op("llvm.coro.align", "-> i")
        .define_on(ops, |[], cx| give_integer(cx, Shape::of(cx)?.align as i64));
    // No allocation of a frame is ever elided.
    with_op("llvm.coro.alloc", "_ -> b").define_on(ops, |[], _| Flow::result(Value::bool(true)));
    with_op("llvm.coro.begin", "_ p -> p").define_on(ops, |[_id, memory], cx| {
        begin(cx, cx.read(memory)?.pointer()?)
    });
    with_op("llvm.coro.save", "p -> _").define_on(ops, |[], cx| save(cx));
    with_op("llvm.coro.suspend", "_ b -> i").define_on(ops, suspend);
    with_op("llvm.coro.free", "_ p -> p").define_on(ops, |[], cx| Flow::result(free(cx)?));
    with_op("llvm.coro.end", "p b ... -> _ | p b ... ->").define_on(
        ops,
        |[_handle, unwind], cx| {
            let unwinds = cx.read(unwind)?.to_bool("whether the coroutine unwinds")?;
            end(cx, if unwinds { Exit::Unwind } else { Exit::Normal })
        },
    );
    with_op("llvm.coro.frame", "-> p").define_on(ops, |[], cx| Flow::result(running_handle(cx)?));
    call_only("llvm.coro.is_in_ramp", "-> b")
        .define_on(ops, |[], cx| Flow::result(Value::bool(is_in_ramp(cx)?)));
    with_op("llvm.coro.noop", "-> p").define_on(ops, |[], cx| Flow::result(noop(cx)?));
}

/// "Coroutine Manipulation Intrinsics", which any function may use on a handle.
fn register_manipulation(ops: &mut Ops) {
    with_op("llvm.coro.resume", "p ->")
        .define_on(ops, |[handle], cx| resume(cx, cx.read(handle)?.pointer()?));
    with_op("llvm.coro.destroy", "p ->").define_on(ops, |[handle], cx| {
        enter(cx, cx.read(handle)?.pointer()?, Entry::Destroy)
    });
    with_op("llvm.coro.done", "p -> b").define_on(ops, is_done);
    with_op("llvm.coro.promise", "p l b -> p").define_on(ops, promise);
}

/// `llvm.coro.done`: whether the coroutine is at its final suspension.
fn is_done([handle]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let handle = cx.read(handle)?.pointer()?;
    let resume_function = function_pointer(cx, handle, Entry::Resume)?;
    Flow::result(Value::bool(resume_function.is_null()))
}

/// `llvm.coro.promise`: the address of the promise from the handle, or the other way round.
fn promise([pointer, align, from_promise]: [Operand; 3], cx: &mut OpContext<'_>) -> Step {
    let align = cx.read(align)?.to_u64("the alignment of the promise")?;
    let mut offset = promise_offset(align) as i64;
    if cx.read(from_promise)?.to_bool("the direction")? {
        offset = -offset;
    }
    Flow::result(cx.read(pointer)?.pointer()?.offset(offset))
}

/// `llvm.coro.await.suspend.*` call a wrapper around C++'s `await_suspend`.
fn register_awaiting(ops: &mut Ops) {
    call_only("llvm.coro.await.suspend.void", "p p p ->").define_on(ops, call_wrapper);
    call_only("llvm.coro.await.suspend.bool", "p p p -> b").define_on(ops, call_wrapper);
    call_only("llvm.coro.await.suspend.handle", "p p p ->").define_on(ops, |arguments, cx| {
        cx.then(|cx, results| match results.first() {
            Some(next) => transfer(cx, next.pointer()?),
            None => Err(Stop::invalid("the wrapper gives no handle")),
        });
        call_wrapper(arguments, cx)
    });
}

fn call_wrapper([awaiter, handle, wrapper]: [Operand; 3], cx: &mut OpContext<'_>) -> Step {
    let wrapper = cx.function_at(cx.read(wrapper)?.pointer()?)?;
    let arguments = smallvec![cx.read(awaiter)?, cx.read(handle)?];
    cx.call(wrapper, arguments)
}

/// Ends an intrinsic with an integer of its result's type.
fn give_integer(cx: &OpContext<'_>, number: i64) -> Step {
    let width = cx.result_type(0).bit_width().unwrap_or(64);
    Flow::result(Value::int(width, number))
}
