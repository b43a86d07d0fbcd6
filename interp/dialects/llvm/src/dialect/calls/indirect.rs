//! Code that is reached through its address: blocks, ifuncs and aliases.

use mliri_ir::{Attr, Block, Op, OpId};
use mliri_machine::memory::{Kind, Request};
use mliri_machine::program::Program;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};
use rustc_hash::FxHashMap;

pub(super) fn register(ops: &mut Ops) {
    let code = |_: Op<'_>, _: &_| Request::new(Kind::Code, 0, 16);
    ops.inert("llvm.blocktag").symbol(code).invoke(|_, _, _| {
        Err(Stop::ub(
            Ub::CallMismatch,
            "a call of the address of a block",
        ))
    });
    ops.constant("llvm.blockaddress", block_address);
    ops.add("llvm.indirectbr", |cx| {
        let address = cx
            .operand(0)?
            .pointer()?
            .defined("the address to branch to")?
            .address();
        let targets = cx.cached(|op| Targets::of(op, cx.program()))?;
        let stray = || {
            Stop::ub(
                Ub::Precondition,
                format!("{address:#x} is not the address of a listed destination"),
            )
        };
        Flow::branch(*targets.0.get(&address).ok_or_else(stray)?)
    });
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

fn block_address(op: Op<'_>, program: &Program) -> Result<Value> {
    let id = |attr: &Attr| attr.get("id")?.as_u64();
    let find = || {
        let address = op.attr("block_addr")?;
        let function = op.resolve(address.get("function")?.as_symbol()?)?;
        let wanted = id(address.get("tag")?)?;
        function
            .regions()
            .next()?
            .blocks()
            .flat_map(tags)
            .find(|tag| tag.attr("tag").and_then(id) == Some(wanted))
    };
    Ok(program
        .address_of(find().ok_or_else(|| Stop::invalid("no block has this tag"))?)?
        .into())
}

/// The successor of an `indirectbr` for each address that it may be given.
pub(super) struct Targets(pub FxHashMap<u64, usize>);

impl Targets {
    pub fn of(branch: Op<'_>, program: &Program) -> Result<Self> {
        let mut targets = FxHashMap::default();
        for (successor, block) in branch.successors().enumerate() {
            for tag in tags(block) {
                targets
                    .entry(program.address_of(tag)?.address())
                    .or_insert(successor);
            }
        }
        Ok(Self(targets))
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
    cx.then(move |cx, results| {
        let pointer = results
            .first()
            .ok_or_else(|| Stop::invalid("the resolver returns nothing"))?
            .pointer()?;
        let function = cx.function_at(pointer)?;
        // Only an alias may name an ifunc, so that no chain is endless.
        if stands_for_another(function) && cx.program().module().op(id).name() == "llvm.mlir.ifunc"
        {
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
        None => cx.call_plainly(symbol, Values::new(), Vec::new()),
    }
}
