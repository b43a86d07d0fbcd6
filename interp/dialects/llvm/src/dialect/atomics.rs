//! `atomicrmw`, `cmpxchg`, `fence`, and what makes a `load` or `store` atomic.

use mliri_ir::{Attr, Op};
use mliri_kit::atomic::Update;
use mliri_kit::combining::Combiner;
use mliri_machine::code::Decoder;
use mliri_machine::memory::{Effect, layout_of};
use mliri_machine::plan::{OpView, Operand};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Result, Stop, decline_unless};
use mliri_machine::threads::{Atomic, Exchange, Ordering, Scope};
use mliri_machine::value::Value;
use mliri_machine::{Flow, OpContext, Step};
use mliri_semantics::float::BinaryOp as Float;
use mliri_semantics::int::BinaryOp as Int;

use super::attributes::alignment;
use super::intrinsics::call_only;
use super::metadata::Metadata;

/// The operations of `atomicrmw`, in the order of `AtomicBinOp`.
const UPDATES: [Update; 23] = [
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
    Update::Combine(Combiner::Float(Float::MaximumNum)),
    Update::Combine(Combiner::Float(Float::MinimumNum)),
];

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "llvm.atomicrmw",
        ReadModifyWrite::prepare,
        ReadModifyWrite::run,
    )
    .decode(ReadModifyWrite::decode);
    ops.define(
        "llvm.cmpxchg",
        CompareExchange::prepare,
        CompareExchange::run,
    );
    ops.define("llvm.fence", |op| atomic(*op, "ordering"), fence);
    // A thread runs this while it spins, so another should get a turn.
    call_only("llvm.x86.sse2.pause", "->").define_on(ops, |[], cx| {
        cx.give_way();
        Flow::done()
    });
}

/// The numbers are those of `AtomicOrdering`. `unordered` is taken for `monotonic`, which promises
/// a little more.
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

/// The names are LangRef's, NVPTX's and AMDGPU's. AMDGPU's suffix `one-as` limits the ordering to
/// one address space, and is ignored.
fn scope(op: Op<'_>) -> Result<Scope> {
    let name = op.attr("syncscope").and_then(Attr::as_str);
    let name = name.unwrap_or_default();
    let stem = match name.strip_suffix("one-as") {
        Some(stem) => stem.trim_end_matches('-'),
        None => name,
    };
    match stem {
        "" => Ok(Scope::System),
        "singlethread" => Ok(Scope::Thread),
        "wavefront" | "subgroup" => Ok(Scope::Warp),
        "block" | "workgroup" => Ok(Scope::Block),
        "cluster" => Ok(Scope::Cluster),
        "device" | "agent" => Ok(Scope::Device),
        _ => Err(Stop::unsupported(format!(
            "the synchronisation scope `{name}`"
        ))),
    }
}

/// The op's scope and alignment, with the ordering in the attribute of this name.
fn atomic(op: Op<'_>, ordering_name: &str) -> Result<Atomic> {
    let not_atomic = || Stop::invalid(format!("`{ordering_name}` must be atomic"));
    Ok(Atomic {
        ordering: ordering(op, ordering_name).ok_or_else(not_atomic)?,
        scope: scope(op)?,
        align: alignment(op),
    })
}

/// LangRef, `nosync`: an atomic op that enforces an order synchronises, if there is another thread.
pub(super) fn note_ordering(cx: &mut OpContext<'_>, ordering: Ordering) -> Result<()> {
    if ordering != Ordering::Relaxed && cx.memory.is_shared_by_threads() {
        cx.memory.note_effect(Effect::Synchronisation)?;
    }
    Ok(())
}

/// LangRef, `atomicrmw`: in one step, combines the value at the address with the operand. The
/// result is the old value.
struct ReadModifyWrite {
    address: Operand,
    value: Operand,
    atomic: Atomic,
    update: Update,
    metadata: Metadata,
}

impl ReadModifyWrite {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let number = op.attr("bin_op").and_then(Attr::as_u64);
        let update = number.and_then(|number| UPDATES.get(number as usize));
        let unknown = || Stop::unsupported("this operation of `llvm.atomicrmw`");
        Ok(Self {
            address: op.named("addr")?,
            value: op.named("value")?,
            atomic: atomic(*op, "ordering")?,
            update: *update.ok_or_else(unknown)?,
            metadata: Metadata::of(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let pointer = cx.read(self.address)?.pointer()?;
        let value = cx.read(self.value)?;
        let ty = cx.type_of(self.value);
        let size = layout_of(ty, cx.layout())?.size;
        note_ordering(cx, self.atomic.ordering)?;
        self.metadata.check_read(cx, pointer, size)?;
        let old = self.update.perform(cx, pointer, &value, ty, self.atomic)?;
        self.metadata.check_write(cx, pointer, size)?;
        Flow::result(old)
    }

    fn decode<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
        let view = OpView::new(op, decoder.program);
        let plan = Self::prepare(view)?;
        decline_unless(plan.metadata.is_empty())?;
        let pointer = decoder.slot(view.value_of(plan.address))?;
        let value = decoder.slot(view.value_of(plan.value))?;
        plan.update
            .decode(decoder, op, [pointer, value], plan.atomic)
    }
}

/// LangRef, `cmpxchg`: in one step, stores the new value if the old one is as expected. The result
/// is the old value and whether it stored. A `weak` one may fail for no reason.
struct CompareExchange {
    address: Operand,
    expected: Operand,
    new: Operand,
    success: Atomic,
    exchange: Exchange,
    metadata: Metadata,
}

impl CompareExchange {
    fn prepare(op: OpView<'_>) -> Result<Self> {
        let exchange = Exchange {
            failure: atomic(*op, "failure_ordering")?.ordering,
            is_weak: op.has_attr("weak"),
        };
        Ok(Self {
            address: op.named("addr")?,
            expected: op.named("expected")?,
            new: op.named("value")?,
            success: atomic(*op, "success_ordering")?,
            exchange,
            metadata: Metadata::of(op)?,
        })
    }

    fn run(&self, cx: &mut OpContext<'_>) -> Step {
        let pointer = cx.read(self.address)?.pointer()?;
        let expected = cx.read(self.expected)?;
        let new = cx.read(self.new)?;
        let ty = cx.type_of(self.expected);
        let size = layout_of(ty, cx.layout())?.size;
        note_ordering(cx, self.success.ordering)?;
        self.metadata.check_read(cx, pointer, size)?;
        let (old, has_stored) =
            cx.compare_exchange(pointer, ty, [&expected, &new], self.success, self.exchange)?;
        if has_stored {
            self.metadata.check_write(cx, pointer, size)?;
        }
        Flow::result(Value::from_fields(vec![old, Value::bool(has_stored)]))
    }
}

/// LangRef, `fence`: lends its ordering to the atomic accesses around it.
fn fence(atomic: &Atomic, cx: &mut OpContext<'_>) -> Step {
    note_ordering(cx, atomic.ordering)?;
    cx.fence(atomic.ordering, atomic.scope);
    Flow::done()
}

/// When a `load` or `store` is atomic.
#[derive(Clone, Copy)]
pub(super) enum Atomicity {
    Never,
    Always(Atomic),
    /// PTX ISA, "Volatile Operation": on a GPU a volatile access is a relaxed one at system scope.
    OnGpu(Atomic),
}

impl Atomicity {
    pub fn of(access: Op<'_>) -> Result<Self> {
        if ordering(access, "ordering").is_some() {
            return Ok(Self::Always(atomic(access, "ordering")?));
        }
        let has_kernels = || {
            let mut names = access.module().op_names().iter();
            names.any(|name| name.starts_with("nvvm.") || name.starts_with("gpu."))
        };
        if access.has_attr("volatile_") && has_kernels() {
            return Ok(Self::OnGpu(Atomic {
                align: alignment(access).or(Some(1)),
                ..Atomic::new(Ordering::Relaxed, Scope::System)
            }));
        }
        Ok(Self::Never)
    }

    pub fn is_plain(self) -> bool {
        matches!(self, Self::Never)
    }

    #[inline]
    pub fn on_this_thread(self, cx: &OpContext<'_>) -> Option<Atomic> {
        match self {
            Self::Never => None,
            Self::Always(atomic) => Some(atomic),
            Self::OnGpu(atomic) => cx.is_on_grid().then_some(atomic),
        }
    }
}
