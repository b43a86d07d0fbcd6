//! The `async.runtime` and `async.coro` ops, and those for groups: each is one step of an object or
//! a coroutine.

use mliri_kit::PROCESSORS;
use mliri_machine::memory::Kind;
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Value;
use mliri_machine::{Flow, Machine};

use super::objects::Handle;
use super::pool::Resumption;
use super::{create, object_operand};
use crate::dialect::coroutines;

pub(super) fn register(ops: &mut Ops) {
    register_objects(ops);
    register_coroutines(ops);
}

fn register_objects(ops: &mut Ops) {
    ops.add("async.runtime.create", |m| {
        Flow::result(create(m, m.result_type(0))?.0)
    });
    for prefix in ["async", "async.runtime"] {
        ops.add(&format!("{prefix}.create_group"), |m| {
            let size = m.operand(0)?.to_i64("the size of the group")?;
            Flow::result(Handle::group(m, size)?.collectable(m).0)
        });
        ops.add(&format!("{prefix}.add_to_group"), |m| {
            let member = object_operand(m, 0)?;
            let group = object_operand(m, 1)?;
            group.add_member(m, member, |_, rank| Flow::result(Value::index(rank)))
        });
    }
    ops.add("async.runtime.set_available", |m| {
        object_operand(m, 0)?.complete(m, false)
    });
    ops.add("async.runtime.set_error", |m| {
        object_operand(m, 0)?.complete(m, true)
    });
    ops.add("async.runtime.is_error", |m| {
        Flow::result(Value::bool(object_operand(m, 0)?.has_failed(m)?))
    });
    ops.add("async.runtime.await", |m| object_operand(m, 0)?.block(m));
    ops.add("async.runtime.store", |m| {
        object_operand(m, 1)?.store(m, m.operand(0)?, m.operand_type(0))?;
        Flow::done()
    });
    ops.add("async.runtime.load", |m| {
        Flow::result(object_operand(m, 0)?.load(m, m.result_type(0))?)
    });
    for (name, sign) in [("async.runtime.add_ref", 1), ("async.runtime.drop_ref", -1)] {
        ops.add(name, move |m| {
            object_operand(m, 0)?
                .add_references(m, sign * m.attr("count")?.as_i64().unwrap_or_default())?;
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
    ops.add("async.coro.begin", |m| {
        let frame = m.memory.allocate(coroutines::frame_request(m)?)?;
        coroutines::begin(m, frame)
    });
    ops.add("async.coro.free", |m| {
        coroutines::free(m)?;
        m.memory.free(m.operand(1)?.pointer()?, Kind::Heap)?;
        Flow::done()
    });
    ops.add("async.coro.end", |m| coroutines::end(m, false));
    ops.add("async.coro.save", coroutines::save);
    ops.add("async.coro.suspend", coroutines::suspend);
    ops.add("async.runtime.resume", |m| {
        resumption(m, 0)?
            .run_on_new_thread(m)
            .and_then(|()| Flow::done())
    });
    ops.add("async.runtime.await_and_resume", |m| {
        object_operand(m, 0)?.resume_when_ready(m, resumption(m, 1)?)
    });
}

fn resumption(m: &Machine<'_>, operand: usize) -> Result<Resumption> {
    Ok(Resumption {
        handle: m.operand(operand)?.pointer()?,
        function: None,
    })
}
