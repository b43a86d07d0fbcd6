//! Globals, aliases, constructors, and the addresses of symbols.

use mliri_ir::{Attr, Op, Type};
use mliri_machine::memory::{Kind, Request, layout_of};
use mliri_machine::program::{Program, has_body};
use mliri_machine::registry::{Data, Ops};
use mliri_machine::stop::{Result, Stop};
use mliri_machine::value::{Pointer, Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::{alignment, instances, type_attr};

/// A global larger than this gets this many addresses. No memory limit lets it have its bytes.
const MAX_RESERVED: u64 = 1 << 44;

pub(super) fn register(ops: &mut Ops) {
    ops.add("llvm.mlir.global", set_up_global)
        .symbol(reserve_global)
        .at_startup();
    ops.inert("llvm.mlir.alias")
        .symbol(|_, _| Request::new(Kind::Global, 0, 1));
    ops.add("llvm.mlir.global_ctors", |cx| {
        schedule(cx, "ctors", OpContext::add_constructor)
    })
    .at_startup();
    ops.add("llvm.mlir.global_dtors", |cx| {
        schedule(cx, "dtors", OpContext::add_destructor)
    })
    .at_startup();
    for name in [
        "llvm.comdat",
        "llvm.comdat_selector",
        "llvm.linker_options",
        "llvm.module_flags",
    ] {
        ops.inert(name);
    }
    for name in ["llvm.mlir.addressof", "llvm.dso_local_equivalent"] {
        let def = ops.add(name, |cx| match referenced(cx.op())? {
            alias if alias.name() == "llvm.mlir.alias" => {
                cx.call_plainly(alias, Values::new(), Vec::new())
            }
            global if instances::has_instances(global) => {
                Flow::result(instances::address(cx, global)?)
            }
            _ => Flow::result(fixed_address(cx.op(), cx.program())?),
        });
        def.constant = Some(fixed_address);
    }
}

fn referenced(op: Op<'_>) -> Result<Op<'_>> {
    let symbol = op
        .resolve_attr("global_name")
        .or_else(|| op.resolve_attr("function_name"));
    symbol.ok_or_else(|| Stop::invalid("the symbol is not defined"))
}

/// An alias has none: its address is what its region returns.
fn fixed_address(op: Op<'_>, program: &Program) -> Result<Value> {
    let symbol = referenced(op)?;
    let name = symbol.symbol_name().unwrap_or_default();
    if symbol.name() == "llvm.mlir.alias" {
        return Err(Stop::unsupported("an alias as a constant"));
    }
    if instances::has_instances(symbol) {
        return Err(Stop::unsupported(
            "a thread-local or shared global as a constant",
        ));
    }
    // A weak reference that nothing defines is null.
    let is_weak = symbol.attr("linkage").and_then(Attr::keyword) == Some("extern_weak");
    let library = program.registry().library();
    if is_weak && library.find(name).is_none() && library.find_data(name).is_none() {
        return Ok(Pointer::NULL.into());
    }
    Ok(program.address_of(symbol)?.into())
}

pub(super) fn is_declaration(global: Op<'_>) -> bool {
    let linkage = global
        .attr("linkage")
        .and_then(Attr::keyword)
        .unwrap_or("external");
    !has_body(global) && !global.has_attr("value") && matches!(linkage, "external" | "extern_weak")
}

fn library_data(global: Op<'_>, program: &Program) -> Option<&'static Data> {
    let library = program.registry().library();
    is_declaration(global).then(|| library.find_data(global.symbol_name()?))?
}

/// The size and the alignment.
pub(super) fn placement(global: Op<'_>, program: &Program) -> (u64, u64) {
    let layout = program.layout();
    let type_layout = type_attr(global, "global_type")
        .ok()
        .and_then(|ty| layout.layout(ty));
    let (size, natural) = type_layout.map_or((0, 1), |layout| (layout.stride, layout.align));
    // With no alignment given, LLVM gives a global of more than 16 bytes at least 16.
    let align = alignment(global).unwrap_or(if size > 16 { natural.max(16) } else { natural });
    match library_data(global, program) {
        Some(data) => (data.size, align.max(16)),
        // The real size is unknown, and no `inbounds` may fail on it.
        None if is_declaration(global) && size == 0 => (1 << 20, align),
        None => (size.min(MAX_RESERVED), align),
    }
}

fn reserve_global(global: Op<'_>, program: &Program) -> Request {
    let layout = program.layout();
    let (size, align) = placement(global, program);
    let space = global
        .attr("addr_space")
        .and_then(Attr::as_u64)
        .unwrap_or(0) as u32;
    Request::new(Kind::Global, size, align).pointer_width(layout.pointer_width(space))
}

fn set_up_global(cx: &mut OpContext<'_>) -> Step {
    let global = cx.op();
    let program = cx.program();
    let pointer = program.address_of(global)?;
    let ty = type_attr(global, "global_type")?;
    if is_declaration(global) {
        let name = global.symbol_name().unwrap_or_default();
        let data = library_data(global, cx.program())
            .ok_or_else(|| Stop::unsupported(format!("the external global `{name}`")))?;
        cx.memory.commit(pointer, true)?;
        (data.initialise)(cx, pointer)?;
        return Flow::done();
    }
    layout_of(ty, cx.layout())?;
    cx.memory
        .commit(pointer, has_body(global) || global.has_attr("value"))?;
    if has_body(global) {
        cx.then(move |cx, values| {
            initialise(
                cx,
                pointer,
                values.first(),
                type_attr(cx.op(), "global_type")?,
            )
        });
        return cx.call_plainly(global, Values::new(), Vec::new());
    }
    let value = global
        .attr("value")
        .map(|value| Value::from_attr(value, ty, program.module(), cx.layout()));
    initialise(cx, pointer, value.transpose()?.as_ref(), ty)
}

/// A global with no initialiser is undef.
fn initialise(cx: &mut OpContext<'_>, pointer: Pointer, value: Option<&Value>, ty: &Type) -> Step {
    if let Some(value) = value {
        cx.memory
            .initialise(pointer, value, ty, cx.program().layout())?;
    }
    instances::keep_image(cx, cx.op())?;
    if cx.op().has_attr("constant") {
        pointer
            .allocation()
            .into_iter()
            .for_each(|id| cx.memory.make_constant(id));
    }
    Flow::done()
}

fn schedule<'p>(
    cx: &mut OpContext<'p>,
    list: &str,
    add: fn(&mut OpContext<'p>, i64, mliri_ir::OpId),
) -> Step {
    let functions = cx.attr(list)?.as_array();
    let priorities = cx.attr("priorities")?.as_array();
    for (function, priority) in functions
        .unwrap_or_default()
        .iter()
        .zip(priorities.unwrap_or_default())
    {
        let function = function.as_symbol().and_then(|path| cx.op().resolve(path));
        add(
            cx,
            priority.as_i64().unwrap_or(0),
            function
                .ok_or_else(|| Stop::invalid("the function is not defined"))?
                .id(),
        );
    }
    Flow::done()
}
