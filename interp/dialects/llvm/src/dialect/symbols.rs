//! Globals, aliases, constructors, and the addresses of symbols.

use mliri_ir::{Attr, Op, OpId};
use mliri_machine::code::Decoder;
use mliri_machine::memory::{Kind, Request, layout_of};
use mliri_machine::plan::OpView;
use mliri_machine::program::{Program, has_body};
use mliri_machine::registry::{Data, Ops};
use mliri_machine::stop::{Attempt, Declined, Result, Stop};
use mliri_machine::value::{Pointer, Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use super::attributes::{alignment, array_attr, type_attr};
use super::instances::Instanced;

/// A global larger than this gets this many addresses. No memory limit lets it have its bytes.
const MAX_RESERVED: u64 = 1 << 44;
/// An external global of unknown size gets this many addresses, so that no `inbounds` fails on it.
const UNKNOWN_SIZE: u64 = 1 << 20;

pub(super) fn register(ops: &mut Ops) {
    // A global is set up once, so a plan would save nothing.
    ops.add("llvm.mlir.global", set_up_global)
        .symbol(reserve_global)
        .at_startup();
    ops.inert("llvm.mlir.alias")
        .symbol(|_, _| Request::new(Kind::Global, 0, 1));
    ops.define(
        "llvm.mlir.global_ctors",
        |op| structors(op, "ctors"),
        |list, cx| {
            for constructor in list {
                cx.add_constructor(constructor.priority, constructor.function);
            }
            Flow::done()
        },
    )
    .at_startup();
    ops.define(
        "llvm.mlir.global_dtors",
        |op| structors(op, "dtors"),
        |list, cx| {
            for destructor in list {
                cx.add_destructor(destructor.priority, destructor.function);
            }
            Flow::done()
        },
    )
    .at_startup();
    for name in [
        "llvm.comdat",
        "llvm.comdat_selector",
        "llvm.linker_options",
        "llvm.named_metadata",
        "llvm.module_flags",
    ] {
        ops.inert(name);
    }
    for name in ["llvm.mlir.addressof", "llvm.dso_local_equivalent"] {
        let def = ops.define(name, Address::prepare, Address::run);
        def.constant = Some(Address::constant);
        def.decode(Address::decode);
    }
}

/// The address of a symbol.
enum Address {
    Fixed(Pointer),
    /// The address of an alias is what its region returns.
    Alias(OpId),
    /// The address depends on the thread that asks.
    Instanced(Instanced),
}

impl Address {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let program = op.program();
        let symbol = op
            .resolve_attr("global_name")
            .or_else(|| op.resolve_attr("function_name"))
            .ok_or_else(|| Stop::invalid("the symbol is not defined"))?;
        if symbol.name() == "llvm.mlir.alias" {
            return Ok(Self::Alias(symbol.id()));
        }
        if let Some(global) = Instanced::of(symbol, program) {
            return Ok(Self::Instanced(global));
        }
        if is_unresolved_weak(symbol, program) {
            return Ok(Self::Fixed(Pointer::NULL));
        }
        program.address_of(symbol).map(Self::Fixed)
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        match self {
            Self::Fixed(pointer) => Flow::result(*pointer),
            Self::Alias(alias) => {
                let alias = cx.program().module().op(*alias);
                cx.call_plainly(alias, Values::new(), Vec::new())
            }
            Self::Instanced(global) => Flow::result(global.address(cx)?),
        }
    }

    fn decode<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
        match Self::prepare(OpView::new(op, decoder.program))? {
            Self::Instanced(global) if !global.is_thread_local => decoder.once_for_block(op),
            _ => Err(Declined),
        }
    }

    fn constant(op: Op<'_>, program: &Program) -> Result<Value> {
        match Self::prepare(OpView::new(op, program))? {
            Self::Fixed(pointer) => Ok(pointer.into()),
            Self::Alias(_) => Err(Stop::unsupported("an alias as a constant")),
            Self::Instanced(_) => Err(Stop::unsupported(
                "a thread-local or shared global as a constant",
            )),
        }
    }
}

fn linkage(symbol: Op<'_>) -> &str {
    let linkage = symbol.attr("linkage").and_then(Attr::keyword);
    linkage.unwrap_or("external")
}

/// LangRef, "Linkage Types": an `extern_weak` symbol that nothing defines is null.
fn is_unresolved_weak(symbol: Op<'_>, program: &Program) -> bool {
    if linkage(symbol) != "extern_weak" {
        return false;
    }
    let name = symbol.symbol_name().unwrap_or_default();
    let library = program.registry().library();
    library.find(name).is_none() && library.find_data(name).is_none()
}

fn has_initialiser(global: Op<'_>) -> bool {
    has_body(global) || global.has_attr("value")
}

pub(super) fn is_declaration(global: Op<'_>) -> bool {
    !has_initialiser(global) && matches!(linkage(global), "external" | "extern_weak")
}

/// The runtime library's definition of a global that the program only declares.
fn library_data(global: Op<'_>, program: &Program) -> Option<&'static Data> {
    if !is_declaration(global) {
        return None;
    }
    program
        .registry()
        .library()
        .find_data(global.symbol_name()?)
}

/// The room that a global takes.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub size: u64,
    pub align: u64,
}

impl Placement {
    pub fn of(global: Op<'_>, program: &Program) -> Self {
        let ty = type_attr(global, "global_type").ok();
        let layout = ty.and_then(|ty| program.layout().layout(ty));
        let size = layout.map_or(0, |layout| layout.stride);
        let natural = layout.map_or(1, |layout| layout.align);
        // With no alignment given, LLVM gives a global of more than 16 bytes at least 16.
        let align = alignment(global).unwrap_or(if size > 16 { natural.max(16) } else { natural });
        match library_data(global, program) {
            Some(data) => Self {
                size: data.size,
                align: align.max(16),
            },
            None if size == 0 && is_declaration(global) => Self {
                size: UNKNOWN_SIZE,
                align,
            },
            None => Self {
                size: size.min(MAX_RESERVED),
                align,
            },
        }
    }
}

pub(super) fn address_space_of(global: Op<'_>) -> u32 {
    let space = global.attr("addr_space").and_then(Attr::as_u64);
    space.unwrap_or(0) as u32
}

fn reserve_global(global: Op<'_>, program: &Program) -> Request {
    let Placement { size, align } = Placement::of(global, program);
    let width = program.layout().pointer_width(address_space_of(global));
    Request::new(Kind::Global, size, align).pointer_width(width)
}

/// Gives a global its bytes: from the runtime library, its region or its `value`. A global with no
/// initialiser is undef.
fn set_up_global(cx: &mut OpContext<'_>) -> Step {
    let global = cx.op();
    let program = cx.program();
    let pointer = program.address_of(global)?;
    let ty = type_attr(global, "global_type")?;
    if is_declaration(global) {
        let name = global.symbol_name().unwrap_or_default();
        let data = library_data(global, program)
            .ok_or_else(|| Stop::unsupported(format!("the external global `{name}`")))?;
        cx.memory.commit(pointer, true)?;
        (data.initialise)(cx, pointer)?;
        return Flow::done();
    }
    // A type that has no layout cannot be stored.
    layout_of(ty, program.layout())?;
    cx.memory.commit(pointer, has_initialiser(global))?;
    if has_body(global) {
        cx.then(move |cx, results| initialise(cx, pointer, results.first()));
        return cx.call_plainly(global, Values::new(), Vec::new());
    }
    let Some(literal) = global.attr("value") else {
        return initialise(cx, pointer, None);
    };
    let value = Value::from_attr(literal, ty, program.module(), program.layout())?;
    initialise(cx, pointer, Some(&value))
}

fn initialise(cx: &mut OpContext<'_>, pointer: Pointer, value: Option<&Value>) -> Step {
    let global = cx.op();
    let program = cx.program();
    if let Some(value) = value {
        let ty = type_attr(global, "global_type")?;
        cx.memory.initialise(pointer, value, ty, program.layout())?;
    }
    if let Some(instanced) = Instanced::of(global, program) {
        instanced.keep_image(cx)?;
    }
    if global.has_attr("constant")
        && let Some(allocation) = pointer.allocation()
    {
        cx.memory.make_constant(allocation);
    }
    Flow::done()
}

/// A constructor or a destructor of the program.
struct Structor {
    function: OpId,
    priority: i64,
}

fn structors(op: OpView<'_>, list_name: &str) -> Result<Vec<Structor>> {
    let functions = array_attr(*op, list_name);
    let priorities = array_attr(*op, "priorities");
    let structor = |(function, priority): (&Attr, &Attr)| {
        let function = function.as_symbol().and_then(|path| op.resolve(path));
        let function = function.ok_or_else(|| Stop::invalid("the function is not defined"))?;
        Ok(Structor {
            function: function.id(),
            priority: priority.as_i64().unwrap_or(0),
        })
    };
    functions.iter().zip(priorities).map(structor).collect()
}
