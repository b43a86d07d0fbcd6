//! `atomicrmw`, `cmpxchg`, `fence`, and the `load`s and `store`s that are atomic.

use mliri_ir::{Attr, Module, Op, Value as IrValue};
use mliri_kit::atomic::Update;
use mliri_kit::combining::Combiner;
use mliri_kit::lanewise::operands;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop};
use mliri_machine::threads::{Atomic, Exchange, Ordering, Scope};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::BinaryOp as Float;
use mliri_semantics::int::BinaryOp as Int;

use super::alignment;

/// `AtomicBinOp`, by number.
const UPDATES: [Update; 21] = [
    Update::Combine(Combiner::Assign),
    Update::Combine(Combiner::Int(Int::Add)),
    Update::Combine(Combiner::Int(Int::Sub)),
    Update::Combine(Combiner::Int(Int::And)),
    Update::Nand,
    Update::Combine(Combiner::Int(Int::Or)),
    Update::Combine(Combiner::Int(Int::Xor)),
    Update::Combine(Combiner::Int(Int::SMax)),
    Update::Combine(Combiner::Int(Int::SMin)),
    Update::Combine(Combiner::Int(Int::UMax)),
    Update::Combine(Combiner::Int(Int::UMin)),
    Update::Combine(Combiner::Float(Float::Add)),
    Update::Combine(Combiner::Float(Float::Sub)),
    Update::Combine(Combiner::Float(Float::MaxNum)),
    Update::Combine(Combiner::Float(Float::MinNum)),
    Update::IncrementWrapping,
    Update::DecrementWrapping,
    Update::SubtractIfEnough,
    Update::Combine(Combiner::Int(Int::USubSat)),
    Update::Combine(Combiner::Float(Float::Maximum)),
    Update::Combine(Combiner::Float(Float::Minimum)),
];

pub(super) fn register(ops: &mut Ops) {
    ops.add("llvm.atomicrmw", |cx| {
        let unknown = || Stop::unsupported("this operation of `llvm.atomicrmw`");
        let &(atomic, update) =
            cx.cached(|op| Ok((atomic(op, "ordering")?, update(op).ok_or_else(unknown)?)))?;
        let [pointer, operand] = operands(cx)?;
        Flow::result(update.perform(
            cx,
            pointer.pointer()?,
            &operand,
            cx.operand_type(1),
            atomic,
        )?)
    })
    .decode(|d, op| {
        let slots = [d.slot(op.operand(0))?, d.slot(op.operand(1))?];
        update(op)?.decode(d, op, slots, atomic(op, "ordering").ok()?)
    });
    // What a thread runs while it spins.
    super::intrinsics::add(ops, "llvm.x86.sse2.pause", "->", |cx| {
        cx.give_way();
        Flow::done()
    });
    ops.add("llvm.cmpxchg", compare_exchange);
    ops.add("llvm.fence", |cx| {
        let Atomic {
            ordering, scope, ..
        } = *cx.cached(|op| atomic(op, "ordering"))?;
        cx.fence(ordering, scope);
        Flow::done()
    });
}

fn update(op: Op<'_>) -> Option<Update> {
    UPDATES.get(op.attr("bin_op")?.as_u64()? as usize).copied()
}

/// `unordered` is taken for `monotonic`, which promises a little more.
fn ordering(op: Op<'_>, name: &str) -> Option<Ordering> {
    match op.attr(name)?.as_u64()? {
        0 => None,
        4 => Some(Ordering::Acquire),
        5 => Some(Ordering::Release),
        6 => Some(Ordering::AcqRel),
        7 => Some(Ordering::SeqCst),
        _ => Some(Ordering::Relaxed),
    }
}

/// The names are LangRef's, NVPTX's and AMDGPU's.
fn scope(op: Op<'_>) -> Result<Scope> {
    let name = op
        .attr("syncscope")
        .and_then(Attr::as_str)
        .unwrap_or_default();
    Ok(
        match name
            .strip_suffix("one-as")
            .map_or(name, |name| name.trim_end_matches('-'))
        {
            "" => Scope::System,
            "singlethread" => Scope::Thread,
            "wavefront" | "subgroup" => Scope::Warp,
            "block" | "workgroup" => Scope::Block,
            "cluster" => Scope::Cluster,
            "device" | "agent" => Scope::Device,
            _ => {
                return Err(Stop::unsupported(format!(
                    "the synchronisation scope `{name}`"
                )));
            }
        },
    )
}

fn atomic(op: Op<'_>, name: &str) -> Result<Atomic> {
    let ordering =
        ordering(op, name).ok_or_else(|| Stop::invalid(format!("`{name}` must be atomic")))?;
    Ok(Atomic {
        ordering,
        scope: scope(op)?,
        align: alignment(op),
    })
}

fn compare_exchange(cx: &mut OpContext<'_>) -> Step {
    let &(success, exchange) = cx.cached(|op| {
        let exchange = Exchange {
            failure: atomic(op, "failure_ordering")?.ordering,
            is_weak: op.has_attr("weak"),
        };
        Ok((atomic(op, "success_ordering")?, exchange))
    })?;
    let [pointer, expected, new] = operands(cx)?;
    let (old, succeeded) = cx.compare_exchange(
        pointer.pointer()?,
        cx.operand_type(1),
        [&expected, &new],
        success,
        exchange,
    )?;
    Flow::result(Value::from_fields(vec![old, Value::bool(succeeded)]))
}

/// PTX ISA, "Volatile Operation": on a GPU a volatile access is a relaxed one at system scope.
fn is_volatile_on_gpu(access: Op<'_>) -> bool {
    let has_kernels = |module: &Module| {
        module
            .op_names()
            .iter()
            .any(|name| name.starts_with("nvvm.") || name.starts_with("gpu."))
    };
    access.has_attr("volatile_") && has_kernels(access.module())
}

/// Whether a `load` or `store` is never atomic.
pub(super) fn is_plain(access: Op<'_>) -> bool {
    ordering(access, "ordering").is_none() && !is_volatile_on_gpu(access)
}

/// How the running `load` or `store` is atomic, if it is.
#[inline]
pub(super) fn of_access(cx: &OpContext<'_>) -> Result<Option<Atomic>> {
    let &(atomic, is_volatile) = cx.cached(|op| {
        Ok((
            ordering(op, "ordering")
                .map(|_| atomic(op, "ordering"))
                .transpose()?,
            is_volatile_on_gpu(op),
        ))
    })?;
    let relaxed = || Atomic {
        align: alignment(cx.op()).or(Some(1)),
        ..Atomic::new(Ordering::Relaxed, Scope::System)
    };
    Ok(atomic.or_else(|| (is_volatile && cx.is_on_grid()).then(relaxed)))
}

/// False where the loaded value is sure to be used: on the straight path that follows it is stored,
/// passed, returned or branched on, with nothing between that could discard it.
pub(super) fn may_be_hoisted(load: Op<'_>) -> bool {
    if load.has_attr("volatile_") {
        return false;
    }
    let mut derived: Vec<IrValue<'_>> = vec![load.result(0)];
    for op in load
        .block()
        .into_iter()
        .flat_map(|block| block.ops())
        .skip_while(|&op| op != load)
    {
        let is_derived = |operand| derived.contains(&operand);
        let name = op.name().strip_prefix("llvm.").unwrap_or_default();
        match name {
            "store" | "call" | "invoke" | "return" | "atomicrmw" | "load"
                if op.operands().any(is_derived) =>
            {
                return false;
            }
            "cond_br" | "switch" if is_derived(op.operand(0)) => return false,
            "select" if is_derived(op.operand(0)) => derived.extend(op.results()),
            "select" | "freeze" | "cmpxchg" | "insertvalue" | "insertelement"
            | "extractelement" | "shufflevector" => {}
            _ if op.operands().any(is_derived) => derived.extend(op.results()),
            _ => {}
        }
    }
    true
}
