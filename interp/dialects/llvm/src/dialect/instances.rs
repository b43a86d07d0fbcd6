//! Globals of which each thread, or each block of a grid, has an instance.

use mliri_ir::{Attr, Op, OpId};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::registry::Ops;
use mliri_machine::stop::Result;
use mliri_machine::value::Pointer;
use mliri_machine::{Flow, OpContext, Owned};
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
    super::intrinsics::add_with_op(ops, name, "p -> p", |cx| {
        let pointer = cx.operand(0)?.pointer()?;
        let global = cx
            .memory
            .past_extent(pointer)
            .and_then(|extent| extent.origin)
            .map(|op| cx.program().module().op(op));
        Flow::result(
            global
                .filter(|&global| is_thread_local(global))
                .map_or(Ok(pointer), |global| address(cx, global))?,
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
pub(super) fn keep_image(cx: &mut OpContext<'_>, global: Op<'_>) -> Result<()> {
    if is_thread_local(global) {
        let image = duplicate(cx, global, cx.program().address_of(global)?)?;
        cx.state::<Images>().0.insert(global.id(), image);
    }
    Ok(())
}

fn duplicate(cx: &mut OpContext<'_>, global: Op<'_>, source: Pointer) -> Result<Pointer> {
    let (size, align) = placement(global, cx.program());
    let running = std::mem::replace(&mut cx.memory.op, global.id());
    let copy = cx.memory.allocate(Request::new(Kind::Global, size, align));
    cx.memory.op = running;
    cx.memory.copy(copy.clone()?, source, size)?;
    copy
}

/// The running thread's instance. The main thread's is the global itself.
pub(super) fn address(cx: &mut OpContext<'_>, global: Op<'_>) -> Result<Pointer> {
    if is_shared(global) && cx.is_on_grid() {
        let (size, align) = placement(global, cx.program());
        return if is_declaration(global) || size == 0 {
            cx.dynamic_shared_memory()
        } else {
            cx.shared_memory((global.id(), 0), size, align)
        };
    }
    let is_main = !cx.is_on_grid() && cx.thread_handle().0 == 0;
    let Some(&image) = cx
        .state::<Images>()
        .0
        .get(&global.id())
        .filter(|_| !is_main)
    else {
        return cx.program().address_of(global);
    };
    if let Some(&instance) = cx.thread_state::<Instances>().0.get(&global.id()) {
        return Ok(instance);
    }
    let instance = duplicate(cx, global, image)?;
    cx.thread_state::<Instances>()
        .0
        .insert(global.id(), instance);
    instance
        .allocation()
        .into_iter()
        .for_each(|id| cx.thread.own_until_exit(Owned::Allocation(id)));
    Ok(instance)
}
