//! The `async.runtime` and `async.coro` ops, and those for groups: each is one step of an object or
//! a coroutine.

use mliri_kit::PROCESSORS;
use mliri_machine::memory::Kind;
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};

use super::objects::{Handle, Outcome};
use super::pool::Resumption;
use super::{create, read_object};
use crate::dialect::coroutines::{self, Exit};

pub(super) fn register(ops: &mut Ops) {
    register_objects(ops);
    register_groups(ops);
    register_coroutines(ops);
    ops.add("async.runtime.num_worker_threads", |_| {
        Flow::result(Value::index(PROCESSORS.into()))
    });
}

fn register_objects(ops: &mut Ops) {
    ops.add("async.runtime.create", |cx| {
        Flow::result(create(cx, cx.result_type(0))?.0)
    });
    ops.define_on("async.runtime.set_available", ["object"], |[object], cx| {
        read_object(cx, object)?.complete(cx, Outcome::Available)
    });
    ops.define_on("async.runtime.set_error", ["object"], |[object], cx| {
        read_object(cx, object)?.complete(cx, Outcome::Error)
    });
    ops.define_on("async.runtime.is_error", ["object"], |[object], cx| {
        let has_failed = read_object(cx, object)?.has_failed(cx)?;
        Flow::result(Value::bool(has_failed))
    });
    ops.define_on("async.runtime.await", ["object"], |[object], cx| {
        read_object(cx, object)?.block(cx)
    });
    ops.define_on("async.runtime.store", ["value", "storage"], store);
    ops.define_on("async.runtime.load", ["storage"], |[storage], cx| {
        Flow::result(read_object(cx, storage)?.load(cx, cx.result_type(0))?)
    });
    for (name, sign) in [("async.runtime.add_ref", 1), ("async.runtime.drop_ref", -1)] {
        ops.define(
            name,
            move |op| References::prepare(op, sign),
            References::run,
        );
    }
}

fn store([value, storage]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let storage = read_object(cx, storage)?;
    storage.store(cx, cx.read(value)?, cx.type_of(value))?;
    Flow::done()
}

/// A change to the reference count of an object.
struct References {
    object: Operand,
    change: i64,
}

impl References {
    fn prepare(op: OpView<'_>, sign: i64) -> Result<Self> {
        let count = op.required("count")?.as_i64().unwrap_or_default();
        Ok(Self {
            object: op.named("object")?,
            change: sign * count,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        read_object(cx, self.object)?.add_references(cx, self.change)?;
        Flow::done()
    }
}

fn register_groups(ops: &mut Ops) {
    ops.define_on("async.create_group", ["size"], create_group);
    ops.define_on("async.runtime.create_group", ["size"], create_group);
    ops.define_on("async.add_to_group", ["task", "group"], add_to_group);
    ops.define_on(
        "async.runtime.add_to_group",
        ["object", "group"],
        add_to_group,
    );
}

/// A group is ready once `size` members have been added to it and are ready.
fn create_group([size]: [Operand; 1], cx: &mut OpContext<'_>) -> Step {
    let size = cx.read(size)?.to_i64("the size of the group")?;
    Flow::result(Handle::group(cx, size)?.collectable(cx).0)
}

/// The result is the member's rank, which counts those that were added before it.
fn add_to_group([member, group]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let member = read_object(cx, member)?;
    let group = read_object(cx, group)?;
    group.add_member(cx, member, |_, rank| Flow::result(Value::index(rank)))
}

fn register_coroutines(ops: &mut Ops) {
    ops.add("async.coro.id", |_| coroutines::identify())
        .returns_twice(|_| true);
    ops.add("async.coro.begin", |cx| {
        let memory = cx.memory.allocate(coroutines::frame_request(cx)?)?;
        coroutines::begin(cx, memory)
    });
    ops.define_on("async.coro.free", ["handle"], |[handle], cx| {
        coroutines::free(cx)?;
        let memory = cx.read(handle)?.pointer()?;
        cx.memory.free(memory, Kind::Heap)?;
        Flow::done()
    });
    ops.add("async.coro.end", |cx| coroutines::end(cx, Exit::Normal));
    ops.add("async.coro.save", coroutines::save);
    ops.define_on("async.coro.suspend", ["state"], coroutines::suspend);
    ops.define_on("async.runtime.resume", ["handle"], |[handle], cx| {
        resumption(cx, handle)?.run_on_new_thread(cx)?;
        Flow::done()
    });
    ops.define_on(
        "async.runtime.await_and_resume",
        ["object", "handle"],
        await_and_resume,
    );
}

fn await_and_resume([object, handle]: [Operand; 2], cx: &mut OpContext<'_>) -> Step {
    let object = read_object(cx, object)?;
    object.resume_when_ready(cx, resumption(cx, handle)?)
}

fn resumption(cx: &OpContext<'_>, handle: Operand) -> Result<Resumption> {
    Ok(Resumption {
        handle: cx.read(handle)?.pointer()?,
        function: None,
    })
}
