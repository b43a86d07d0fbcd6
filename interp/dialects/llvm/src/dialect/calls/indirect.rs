//! Code that is reached through its address: blocks, ifuncs, aliases, and the virtual functions of
//! the runtime library.

use std::sync::Arc;

use mliri_ir::{Attr, Block, Op, OpId};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashMap;

pub(super) fn register(ops: &mut Ops) {
    let code = |_: Op<'_>, _: &_| Request::new(Kind::Code, 0, 16);
    ops.inert("llvm.blocktag").symbol(code).invoke(|_, _, _| {
        let message = "a call of the address of a block";
        Err(Stop::ub(Ub::CallMismatch, message))
    });
    ops.constant("llvm.blockaddress", block_address);
    ops.define(
        "llvm.indirectbr",
        IndirectBranch::prepare,
        IndirectBranch::run,
    );
    ops.inert("llvm.mlir.ifunc")
        .symbol(code)
        .invoke(|cx, ifunc, arguments| {
            with_target(cx, ifunc, |cx, function| {
                cx.call(cx.program().module().op(function), arguments)
            })
        });
}

fn tags(block: Block<'_>) -> impl Iterator<Item = Op<'_>> {
    block.ops().filter(|op| op.name() == "llvm.blocktag")
}

/// The `llvm.blocktag` that an `llvm.blockaddress` names.
fn find_tag(op: Op<'_>) -> Option<Op<'_>> {
    let id_of = |tag: &Attr| tag.get("id")?.as_u64();
    let address = op.attr("block_addr")?;
    let wanted = id_of(address.get("tag")?)?;
    let function = op.resolve(address.get("function")?.as_symbol()?)?;
    let mut tags = function.regions().next()?.blocks().flat_map(tags);
    tags.find(|tag| tag.attr("tag").and_then(id_of) == Some(wanted))
}

/// The address of a block is that of its tag.
fn block_address(op: Op<'_>, program: &Program) -> Result<Value> {
    let tag = find_tag(op).ok_or_else(|| Stop::invalid("no block has this tag"))?;
    Ok(program.address_of(tag)?.into())
}

/// LangRef, `indirectbr`: jumps to the block at the address, which must be among those listed.
pub(super) struct IndirectBranch {
    pub address: Operand,
    /// The successor for each address that it may be given.
    pub successors: FxHashMap<u64, usize>,
}

impl IndirectBranch {
    pub fn prepare(op: OpView<'_>) -> Result<Self> {
        let mut successors = FxHashMap::default();
        for (successor, block) in op.successors().enumerate() {
            for tag in tags(block) {
                let address = op.program().address_of(tag)?.address();
                successors.entry(address).or_insert(successor);
            }
        }
        Ok(Self {
            address: op.named("addr")?,
            successors,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let target = cx.read(self.address)?.pointer()?;
        let address = target.defined("the address to branch to")?.address();
        let Some(&successor) = self.successors.get(&address) else {
            let message = format!("{address:#x} is not the address of a listed destination");
            return Err(Stop::ub(Ub::Precondition, message));
        };
        Flow::branch(successor)
    }
}

/// The function that each ifunc and alias stands for. A resolver runs once, at the first call.
#[derive(Clone, Default)]
struct Resolved(FxHashMap<OpId, OpId>);

pub(super) fn stands_for_another(symbol: Op<'_>) -> bool {
    matches!(symbol.name(), "llvm.mlir.ifunc" | "llvm.mlir.alias")
}

/// Goes on with the function that an ifunc or alias stands for.
pub(super) fn with_target<'p>(
    cx: &mut OpContext<'p>,
    symbol: Op<'p>,
    rest: impl FnOnce(&mut OpContext<'_>, OpId) -> Step + Clone + Send + Sync + 'static,
) -> Step {
    let id = symbol.id();
    if let Some(&function) = cx.state::<Resolved>().0.get(&id) {
        return rest(cx, function);
    }
    let is_ifunc = symbol.name() == "llvm.mlir.ifunc";
    cx.then(move |cx, results| {
        let Some(result) = results.first() else {
            return Err(Stop::invalid("the resolver returns nothing"));
        };
        let function = cx.function_at(result.pointer()?)?;
        // Only an alias may name an ifunc, so that no chain is endless.
        if is_ifunc && stands_for_another(function) {
            return Err(Stop::unsupported("an ifunc that resolves to another ifunc"));
        }
        cx.state::<Resolved>().0.insert(id, function.id());
        rest(cx, function.id())
    });
    match symbol.resolve_attr("resolver") {
        Some(resolver) if resolver.name() == "llvm.func" => cx.call(resolver, Values::new()),
        Some(_) => Err(Stop::unsupported(
            "an ifunc whose resolver is not a function",
        )),
        // The region of an alias gives the address.
        None => cx.call_plainly(symbol, Values::new(), Vec::new()),
    }
}

/// A virtual function of a class of the runtime library. It gives the results of the running call.
type Method = Arc<dyn Fn(&mut OpContext<'_>, &[Value]) -> Result<Values> + Send + Sync>;

/// The methods by their addresses. No op defines them, so the machine does not know them as
/// functions.
#[derive(Clone, Default)]
struct LibraryMethods(FxHashMap<u64, Method>);

pub(crate) fn add_library_method(cx: &mut OpContext<'_>, at: Pointer, method: Method) {
    cx.state::<LibraryMethods>().0.insert(at.address(), method);
}

pub(super) fn library_method(cx: &mut OpContext<'_>, pointer: Pointer) -> Option<Method> {
    let method = cx.state::<LibraryMethods>().0.get(&pointer.address());
    method.filter(|_| pointer.is_defined()).cloned()
}
