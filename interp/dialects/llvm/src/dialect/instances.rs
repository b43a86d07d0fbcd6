//! Globals of which each thread, or each block of a grid, has an instance.

use mliri_ir::{Attr, Op, OpId};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, Machine, Owned};
use rustc_hash::FxHashMap;

use super::symbols::{is_declaration, placement};

const SHARED_SPACE: u64 = 3;

/// The initial contents of each thread-local.
#[derive(Clone, Default)]
struct Images(FxHashMap<OpId, Pointer>);

#[derive(Clone, Default)]
struct Instances(FxHashMap<OpId, Pointer>);

pub(super) fn register(ops: &mut Ops) {
    // A coroutine may have taken the operand on another thread.
    let name = "llvm.threadlocal.address";
    super::intrinsics::add_with_op(ops, name, "p -> p", |m| {
        let pointer = m.operand(0)?.pointer()?;
        let global = m
            .memory
            .past_extent(pointer)
            .and_then(|extent| extent.origin)
            .map(|op| m.program().module().op(op));
        Flow::result(
            global
                .filter(|&global| is_thread_local(global))
                .map_or(Ok(pointer), |global| address(m, global))?,
        )
    });
}

fn is_thread_local(global: Op<'_>) -> bool {
    global.has_attr("thread_local_")
}

fn is_shared(global: Op<'_>) -> bool {
    global.attr("addr_space").and_then(Attr::as_u64) == Some(SHARED_SPACE)
}

pub(super) fn has_instances(global: Op<'_>) -> bool {
    is_thread_local(global) || is_shared(global)
}

/// To be called when a global has been initialised.
pub(super) fn keep_image(m: &mut Machine<'_>, global: Op<'_>) -> Result<()> {
    if is_thread_local(global) {
        let image = duplicate(m, global, m.program().address_of(global)?)?;
        m.state::<Images>().0.insert(global.id(), image);
    }
    Ok(())
}

fn duplicate(m: &mut Machine<'_>, global: Op<'_>, source: Pointer) -> Result<Pointer> {
    let (size, align) = placement(global, m.program());
    let running = std::mem::replace(&mut m.memory.op, global.id());
    let copy = m.memory.allocate(Request::new(Kind::Global, size, align));
    m.memory.op = running;
    m.memory.copy(copy.clone()?, source, size)?;
    copy
}

/// The running thread's instance. The main thread's is the global itself.
pub(super) fn address(m: &mut Machine<'_>, global: Op<'_>) -> Result<Pointer> {
    if is_shared(global) && m.is_on_grid() {
        let (size, align) = placement(global, m.program());
        return if is_declaration(global) || size == 0 {
            m.dynamic_shared_memory()
        } else {
            m.shared_memory((global.id(), 0), size, align)
        };
    }
    let is_main = !m.is_on_grid() && m.thread_handle().0 == 0;
    let Some(&image) = m.state::<Images>().0.get(&global.id()).filter(|_| !is_main) else {
        return m.program().address_of(global);
    };
    if let Some(&instance) = m.thread_state::<Instances>().0.get(&global.id()) {
        return Ok(instance);
    }
    let instance = duplicate(m, global, image)?;
    m.thread_state::<Instances>()
        .0
        .insert(global.id(), instance);
    instance
        .allocation()
        .into_iter()
        .for_each(|id| m.thread.own_until_exit(Owned::Allocation(id)));
    Ok(instance)
}
