//! Where memrefs come from and how they end: the heap, the stack and globals.

use mliri_ir::{Attr, AttrKind, DataLayout, Op, OpId, Type};
use mliri_kit::allocation_scope::AllocationScope;
use mliri_kit::control::define_yield;
use mliri_kit::memref::buffers::deallocate;
use mliri_kit::memref::on_grid;
use mliri_kit::memref::view::{Plan, View, allocate};
use mliri_kit::shape::{dynamic_sizes, index_operands, sizes_of};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{MemRef, Value, Values, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashMap;

use super::alignment;

pub(super) fn register(ops: &mut Ops) {
    ops.add("memref.alloc", |cx| alloc(cx, Kind::Heap));
    ops.add("memref.alloca", |cx| alloc(cx, Kind::Stack));
    ops.add("memref.alloca_scope", alloca_scope)
        .regions_run_once();
    define_yield(ops, "memref.alloca_scope.return");
    ops.add("memref.dealloc", |cx| {
        let memref = cx.operand(0)?;
        deallocate(cx, memref.memref()?)?;
        Flow::done()
    });
    ops.add("memref.realloc", realloc);
    ops.add("memref.global", set_up_global)
        .symbol(reserve_global)
        .at_startup();
    ops.add("memref.get_global", get_global).constant =
        Some(|op, program| match on_grid::is_shared(op.result(0).ty()) {
            true => Err(Stop::unsupported("a global in shared memory as a constant")),
            false => Ok(global_memref(named_global(op)?, program)?.into()),
        });
}

fn named_global(op: Op<'_>) -> Result<Op<'_>> {
    op.resolve_attr("name")
        .ok_or_else(|| Stop::invalid("the global is not defined"))
}

fn get_global(cx: &mut OpContext<'_>) -> Step {
    let ty = cx.result_type(0);
    let program = cx.program();
    if cx.is_on_grid() && on_grid::is_shared(ty) {
        let global = named_global(cx.op())?;
        return Flow::result(on_grid::shared(
            cx,
            (global.id(), 0),
            ty,
            alignment(global),
        )?);
    }
    Flow::result(
        cx.cached(|op| Ok(Value::from(global_memref(named_global(op)?, program)?)))?
            .clone(),
    )
}

fn alloc(cx: &mut OpContext<'_>, kind: Kind) -> Step {
    let op = cx.op();
    let ty = cx.result_type(0);
    let sizes = dynamic_sizes(cx, ty, op.operand_group(0))?;
    let symbols = index_operands(cx, op.operand_group(1), "the layout's symbol")?;
    Flow::result(allocate(cx, ty, &sizes, &symbols, kind, alignment(op))?)
}

fn alloca_scope(cx: &mut OpContext<'_>) -> Step {
    let scope = AllocationScope::open(cx);
    cx.then(move |cx, results| {
        scope.end_iteration(cx);
        Ok(Flow::Next(results))
    });
    Flow::enter(cx.op().region(0), Values::new())
}

/// Always moves, so that a use of the old memref is seen.
fn realloc(cx: &mut OpContext<'_>) -> Step {
    let old = View::of_operand(cx, 0)?;
    let ty = cx.result_type(0);
    let sizes = dynamic_sizes(cx, ty, 1..cx.op().operand_ids().len())?;
    if !old.memref().allocated.is_null() {
        cx.memory.check_free(old.memref().allocated, Kind::Heap)?;
    }
    let new = allocate(cx, ty, &sizes, &[], Kind::Heap, alignment(cx.op()))?;
    let kept = sizes[0].min(old.sizes()[0]) as u64 * new.element_size();
    cx.memory
        .copy(new.at_position(0), old.at_position(0), kept)?;
    deallocate(cx, old.memref())?;
    Flow::result(new)
}

/// The memref of the running `arith.constant`: a constant global with no name, which is set up when
/// it is first reached.
pub(crate) fn constant_buffer(cx: &mut OpContext<'_>) -> Result<Value> {
    #[derive(Clone, Default)]
    struct Constants(FxHashMap<OpId, Value>);
    let op = cx.op();
    let ty = cx.result_type(0);
    if let Some(known) = cx.state::<Constants>().0.get(&op.id()) {
        return Ok(known.clone());
    }
    let elements = Value::from_attr(cx.attr("value")?, ty, op.module(), cx.layout())?;
    let view = allocate(
        cx,
        ty,
        &sizes_of(elements.tensor()?.shape()),
        &[],
        Kind::Global,
        None,
    )?;
    view.write(cx, elements.tensor()?)?;
    view.memref()
        .allocated
        .allocation()
        .into_iter()
        .for_each(|id| cx.memory.make_constant(id));
    Ok(cx
        .state::<Constants>()
        .0
        .entry(op.id())
        .or_insert(view.into())
        .clone())
}

fn global_type(global: Op<'_>) -> Result<&Type> {
    global
        .attr("type")
        .and_then(Attr::as_type)
        .ok_or_else(|| Stop::invalid("the global has no type"))
}

fn plan_global(global: Op<'_>, layout: &DataLayout) -> Result<Plan> {
    let ty = global_type(global)?;
    let sizes = sizes_of(&static_shape(ty, layout).unwrap_or_default());
    Plan::new(ty, &sizes, &[], Kind::Global, alignment(global), layout)
}

/// A global that has no layout gets an address all the same: setting it up says what is wrong.
fn reserve_global(global: Op<'_>, program: &Program) -> Request {
    plan_global(global, program.layout())
        .map_or(Request::new(Kind::Global, 0, 1), |plan| plan.request)
}

fn global_memref(global: Op<'_>, program: &Program) -> Result<MemRef> {
    Ok(plan_global(global, program.layout())?.at(program.address_of(global)?))
}

fn set_up_global(cx: &mut OpContext<'_>) -> Step {
    let global = cx.op();
    let program = cx.program();
    let Some(initial) = global.attr("initial_value") else {
        return Err(Stop::unsupported(format!(
            "the external global `{}`",
            global.symbol_name().unwrap_or_default()
        )));
    };
    let view = View::new(
        &global_memref(global, program)?.into(),
        global_type(global)?,
        cx.layout(),
    )?;
    let pointer = view.memref().allocated;
    match initial.kind() {
        AttrKind::Dense(dense) if dense.bytes.iter().all(|&byte| byte == 0) => {
            cx.memory.commit(pointer, true)?
        }
        AttrKind::Dense(mliri_ir::Dense { ty, .. }) | AttrKind::Resource { ty, .. } => {
            cx.memory.commit(pointer, true)?;
            view.write(
                cx,
                Value::from_attr(initial, ty, program.module(), cx.layout())?.tensor()?,
            )?;
        }
        _ => cx.memory.commit(pointer, false)?,
    }
    if global.has_attr("constant") {
        pointer
            .allocation()
            .into_iter()
            .for_each(|id| cx.memory.make_constant(id));
    }
    Flow::done()
}
