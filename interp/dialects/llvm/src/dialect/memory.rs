//! `alloca`, `load` and `store`, and the intrinsics on stack objects and on ranges of bytes.

use mliri_ir::{Op, ValueId};
use mliri_machine::memory::{Action, layout_of};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Pointer, Value};
use mliri_machine::{Flow, OpContext, Owned, Step};
use rustc_hash::FxHashSet;

use super::{address_space, alignment, argument_alignment, atomics, type_attr};

pub(super) fn register(ops: &mut Ops) {
    ops.add("llvm.alloca", alloca);
    ops.add("llvm.load", |cx| {
        let pointer = cx.operand(0)?.pointer()?;
        let value = match atomics::of_access(cx)? {
            Some(atomic) => cx.atomic_load(pointer, cx.result_type(0), atomic)?,
            None => cx.load(pointer, cx.result_type(0), alignment(cx.op()))?,
        };
        super::calls::checked_dereferenceable(cx, value)
    })
    .may_be_hoisted(atomics::may_be_hoisted);
    ops.add("llvm.store", |cx| {
        let value = cx.operand(0)?;
        let pointer = cx.operand(1)?.pointer()?;
        if cx.is_on_grid() && is_to_constant_bank(cx.op()) {
            return Err(Stop::ub(
                Ub::ConstantWrite,
                "a kernel writes to constant memory (address space 4)",
            ));
        }
        match atomics::of_access(cx)? {
            Some(atomic) => cx.atomic_store(pointer, &value, cx.operand_type(0), atomic)?,
            None => cx.store(pointer, &value, cx.operand_type(0), alignment(cx.op()))?,
        }
        Flow::done()
    })
    .stores_first_operand();

    ops.add("llvm.intr.lifetime.start", |cx| {
        cx.memory.start_lifetime(marked(cx)?)?;
        Flow::done()
    });
    ops.add("llvm.intr.lifetime.end", |cx| {
        cx.memory.end_lifetime(marked(cx)?);
        Flow::done()
    });
    // The saved state is an empty stack object: restoring releases it and everything after it but
    // keeps it usable.
    ops.add("llvm.intr.stacksave", |cx| {
        Flow::result(cx.allocate_on_stack(0, 1, address_space(cx.result_type(0)))?)
    });
    ops.add("llvm.intr.stackrestore", restore_stack);

    for name in ["llvm.intr.memcpy", "llvm.intr.memcpy.inline"] {
        ops.add(name, |cx| {
            let (target, size) = bytes_operand(cx, 0, Action::Write)?;
            let (source, _) = bytes_operand(cx, 1, Action::Read)?;
            cx.memory.copy_disjoint(target, source, size)?;
            Flow::done()
        });
    }
    ops.add("llvm.intr.memmove", |cx| {
        let (target, size) = bytes_operand(cx, 0, Action::Write)?;
        let (source, _) = bytes_operand(cx, 1, Action::Read)?;
        cx.memory.copy(target, source, size)?;
        Flow::done()
    });
    for name in ["llvm.intr.memset", "llvm.intr.memset.inline"] {
        ops.add(name, |cx| {
            let (target, size) = bytes_operand(cx, 0, Action::Write)?;
            let byte = cx.operand(1)?;
            cx.memory.fill(target, size, byte.number()?)?;
            Flow::done()
        });
    }
}

pub(super) fn is_to_constant_bank(access: Op<'_>) -> bool {
    access.name() == "llvm.store" && address_space(access.operand(1).ty()) == 4
}

/// LangRef, `alloca`: an object that has a `lifetime.start` is dead until then.
struct StartDead(FxHashSet<ValueId>);

impl StartDead {
    fn within(function: Op<'_>) -> Self {
        let mut unvisited = vec![function];
        let mut marked = FxHashSet::default();
        while let Some(op) = unvisited.pop() {
            if op.name() == "llvm.intr.lifetime.start" {
                marked.extend(op.operand_ids());
            }
            unvisited.extend(
                op.regions()
                    .flat_map(|region| region.blocks())
                    .flat_map(|block| block.ops()),
            );
        }
        Self(marked)
    }
}

/// The size and alignment of an `alloca`. Where it leaves the alignment to the target, an object of
/// 16 bytes or more gets 16, as the x86-64 ABI gives arrays.
pub(super) fn extent(alloca: Op<'_>, element: mliri_ir::Layout, count: u64) -> (u64, u64) {
    let size = element.stride.saturating_mul(count);
    (
        size,
        alignment(alloca).unwrap_or(if size >= 16 {
            element.align.max(16)
        } else {
            element.align
        }),
    )
}

fn alloca(cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let count = cx
        .operand(0)?
        .to_u64("the number of elements to allocate")?;
    let element = layout_of(type_attr(op, "elem_type")?, cx.layout())?;
    let (size, align) = extent(op, element, count);
    let pointer = cx.allocate_on_stack(size, align, address_space(cx.result_type(0)))?;
    if cx
        .program()
        .cached(cx.function(), || StartDead::within(cx.function()))?
        .0
        .contains(&op.result(0).id())
    {
        cx.memory.end_lifetime(pointer);
    }
    Flow::result(pointer)
}

/// The pointer of a lifetime marker. Up to LLVM 21 a call passes a size first.
fn marked(cx: &OpContext<'_>) -> Result<Pointer> {
    cx.operand(usize::from(!cx.operand_type(0).is_pointer()))?
        .pointer()
}

fn restore_stack(cx: &mut OpContext<'_>) -> Step {
    let saved = cx
        .operand(0)?
        .pointer()?
        .defined("the saved stack pointer")?
        .allocation();
    let position = cx
        .owned()
        .iter()
        .rposition(|owned| matches!(owned, Owned::Allocation(id) if Some(*id) == saved));
    let stale = || {
        Stop::ub(
            Ub::Precondition,
            "the pointer is not a live result of `stacksave` in this call",
        )
    };
    cx.release_owned(position.ok_or_else(stale)? + 1);
    Flow::done()
}

/// A pointer operand of a memory intrinsic, checked against its `align` attribute, and the number
/// of bytes.
fn bytes_operand(cx: &mut OpContext<'_>, index: usize, action: Action) -> Result<(Pointer, u64)> {
    let length = match cx.op().attr("len").and_then(|attr| attr.as_number()) {
        Some(literal) => Value::from(literal.clone()),
        None => cx.operand(2)?,
    };
    let pointer = cx.operand(index)?.pointer()?;
    let size = length.to_u64("the number of bytes")?;
    if let Some(align) = argument_alignment(cx.op(), index)
        .filter(|align| size > 0 && pointer.address() % align != 0)
    {
        cx.memory.probe(pointer, size, align, action)?;
    }
    Ok((pointer, size))
}
