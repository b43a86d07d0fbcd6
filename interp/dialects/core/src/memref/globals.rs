//! Memrefs that last for the whole run: globals, and the constants of `arith.constant`.

use mliri_ir::{Attr, AttrKind, DataLayout, Dense, Op, OpId, Type};
use mliri_kit::memref::allocation::{AllocationPlan, allocate};
use mliri_kit::memref::on_grid;
use mliri_kit::memref::view::View;
use mliri_kit::shape::sizes_of;
use mliri_machine::code::Decoder;
use mliri_machine::memory::{Kind, Request};
use mliri_machine::plan::OpView;
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Result, Stop, decline_unless};
use mliri_machine::value::{Value, static_shape};
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashMap;

use super::alignment;

pub(super) fn register(ops: &mut Ops) {
    ops.add("memref.global", set_up_global)
        .symbol(reserve_global)
        .at_startup();
    let get_global = ops.define("memref.get_global", GetGlobal::prepare, GetGlobal::run);
    get_global.constant = Some(GetGlobal::constant);
    get_global.decode(GetGlobal::decode);
}

/// The memref of a global. On a grid, each block has its own instance of one in shared memory.
struct GetGlobal {
    global: OpId,
    align: Option<u64>,
    is_shared: bool,
    /// The one instance that the program has, or why it has none.
    memref: Result<Value>,
}

impl GetGlobal {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let global = op
            .resolve_attr("name")
            .ok_or_else(|| Stop::invalid("the global is not defined"))?;
        Ok(Self {
            global: global.id(),
            align: alignment(global),
            is_shared: on_grid::is_shared(op.result_type()?),
            memref: global_memref(global, op.program()),
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        if self.is_shared && cx.is_on_grid() {
            let ty = cx.result_type(0);
            return Flow::result(on_grid::shared(cx, (self.global, 0), ty, self.align)?);
        }
        Flow::result(self.memref.clone()?)
    }

    fn decode<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
        decline_unless(on_grid::is_shared(op.result(0).ty()))?;
        decoder.once_for_block(op)
    }

    fn constant(op: Op<'_>, program: &Program) -> Result<Value> {
        let plan = Self::prepare(OpView::new(op, program))?;
        if plan.is_shared {
            return Err(Stop::unsupported("a global in shared memory as a constant"));
        }
        plan.memref
    }
}

fn global_type(global: Op<'_>) -> Result<&Type> {
    global
        .attr("type")
        .and_then(Attr::as_type)
        .ok_or_else(|| Stop::invalid("the global has no type"))
}

fn plan_global(global: Op<'_>, layout: &DataLayout) -> Result<AllocationPlan> {
    let ty = global_type(global)?;
    let sizes = sizes_of(&static_shape(ty, layout).unwrap_or_default());
    AllocationPlan::new(ty, &sizes, &[], Kind::Global, alignment(global), layout)
}

/// A global that has no layout gets an address all the same: setting it up says what is wrong.
fn reserve_global(global: Op<'_>, program: &Program) -> Request {
    match plan_global(global, program.layout()) {
        Ok(plan) => plan.request,
        Err(_) => Request::new(Kind::Global, 0, 1),
    }
}

fn global_memref(global: Op<'_>, program: &Program) -> Result<Value> {
    let plan = plan_global(global, program.layout())?;
    Ok(plan.at(program.address_of(global)?).into())
}

/// Gives a global its initial value. This runs once, so there is nothing to gain from a plan.
fn set_up_global(cx: &mut OpContext<'_>) -> Step {
    let global = cx.op();
    let initial = global.attr("initial_value");
    // No other module can define a private global, so it is only uninitialised.
    let is_private = global.attr("sym_visibility").and_then(Attr::as_str) == Some("private");
    if initial.is_none() && !is_private {
        let name = global.symbol_name().unwrap_or_default();
        return Err(Stop::unsupported(format!("the external global `{name}`")));
    }
    let memref = global_memref(global, cx.program())?;
    let view = View::new(&memref, global_type(global)?, cx.layout())?;
    let pointer = view.memref().allocated;
    match initial.map(|initial| (initial, initial.kind())) {
        Some((_, AttrKind::Dense(dense))) if dense.bytes.iter().all(|&byte| byte == 0) => {
            cx.memory.commit(pointer, true)?
        }
        Some((initial, AttrKind::Dense(Dense { ty, .. }) | AttrKind::Resource { ty, .. })) => {
            cx.memory.commit(pointer, true)?;
            let elements = Value::from_attr(initial, ty, global.module(), cx.layout())?;
            view.write(cx, elements.tensor()?)?;
        }
        _ => cx.memory.commit(pointer, false)?,
    }
    if global.has_attr("constant") {
        make_constant(cx, &view);
    }
    Flow::done()
}

fn make_constant(cx: &mut OpContext<'_>, view: &View) {
    if let Some(allocation) = view.memref().allocated.allocation() {
        cx.memory.make_constant(allocation);
    }
}

/// The memref of each `arith.constant` that has run.
#[derive(Clone, Default)]
struct Constants(FxHashMap<OpId, Value>);

/// The memref of the running `arith.constant`: a constant global with no name, which is set up when
/// it is first reached.
pub(crate) fn constant_buffer(cx: &mut OpContext<'_>) -> Result<Value> {
    let op = cx.view();
    if let Some(known) = cx.state::<Constants>().0.get(&op.id()) {
        return Ok(known.clone());
    }
    let ty = op.result_type()?;
    let elements = Value::from_attr(op.required("value")?, ty, op.module(), cx.layout())?;
    let elements = elements.tensor()?;
    let view = allocate(cx, ty, &sizes_of(elements.shape()), &[], Kind::Global, None)?;
    view.write(cx, elements)?;
    make_constant(cx, &view);
    let memref = Value::from(view);
    cx.state::<Constants>().0.insert(op.id(), memref.clone());
    Ok(memref)
}
