//! The `async.runtime` and `async.coro` ops, and those for groups: each is one step of an object or
//! a coroutine.

use mliri_kit::PROCESSORS;
use mliri_machine::memory::Kind;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext};

use super::objects::Handle;
use super::pool::Resumption;
use super::{create, object_operand};
use crate::dialect::coroutines;

pub(super) fn register(ops: &mut Ops) {
    register_objects(ops);
    register_coroutines(ops);
}

fn register_objects(ops: &mut Ops) {
    ops.add("async.runtime.create", |cx| {
        Flow::result(create(cx, cx.result_type(0))?.0)
    });
    for prefix in ["async", "async.runtime"] {
        ops.add(&format!("{prefix}.create_group"), |cx| {
            let size = cx.operand(0)?.to_i64("the size of the group")?;
            Flow::result(Handle::group(cx, size)?.collectable(cx).0)
        });
        ops.add(&format!("{prefix}.add_to_group"), |cx| {
            let member = object_operand(cx, 0)?;
            let group = object_operand(cx, 1)?;
            group.add_member(cx, member, |_, rank| Flow::result(Value::index(rank)))
        });
    }
    ops.add("async.runtime.set_available", |cx| {
        object_operand(cx, 0)?.complete(cx, false)
    });
    ops.add("async.runtime.set_error", |cx| {
        object_operand(cx, 0)?.complete(cx, true)
    });
    ops.add("async.runtime.is_error", |cx| {
        Flow::result(Value::bool(object_operand(cx, 0)?.has_failed(cx)?))
    });
    ops.add("async.runtime.await", |cx| object_operand(cx, 0)?.block(cx));
    ops.add("async.runtime.store", |cx| {
        object_operand(cx, 1)?.store(cx, cx.operand(0)?, cx.operand_type(0))?;
        Flow::done()
    });
    ops.add("async.runtime.load", |cx| {
        Flow::result(object_operand(cx, 0)?.load(cx, cx.result_type(0))?)
    });
    for (name, sign) in [("async.runtime.add_ref", 1), ("async.runtime.drop_ref", -1)] {
        ops.add(name, move |cx| {
            object_operand(cx, 0)?
                .add_references(cx, sign * cx.attr("count")?.as_i64().unwrap_or_default())?;
            Flow::done()
        });
    }
    ops.add("async.runtime.num_worker_threads", |_| {
        Flow::result(Value::index(PROCESSORS.into()))
    });
}

fn register_coroutines(ops: &mut Ops) {
    ops.add("async.coro.id", |_| coroutines::identify())
        .returns_twice(|_| true);
    ops.add("async.coro.begin", |cx| {
        let frame = cx.memory.allocate(coroutines::frame_request(cx)?)?;
        coroutines::begin(cx, frame)
    });
    ops.add("async.coro.free", |cx| {
        coroutines::free(cx)?;
        cx.memory.free(cx.operand(1)?.pointer()?, Kind::Heap)?;
        Flow::done()
    });
    ops.add("async.coro.end", |cx| coroutines::end(cx, false));
    ops.add("async.coro.save", coroutines::save);
    ops.add("async.coro.suspend", coroutines::suspend);
    ops.add("async.runtime.resume", |cx| {
        resumption(cx, 0)?
            .run_on_new_thread(cx)
            .and_then(|()| Flow::done())
    });
    ops.add("async.runtime.await_and_resume", |cx| {
        object_operand(cx, 0)?.resume_when_ready(cx, resumption(cx, 1)?)
    });
}

fn resumption(cx: &OpContext<'_>, operand: usize) -> Result<Resumption> {
    Ok(Resumption {
        handle: cx.operand(operand)?.pointer()?,
        function: None,
    })
}
