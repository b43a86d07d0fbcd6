//! `alloca`, `load` and `store`, and the intrinsics on stack objects and on ranges of bytes.

use mliri_ir::Op;

use super::{address_space, alignment, type_attr};
use crate::machine::{Flow, Machine, Owned, Step};
use crate::memory::{Action, Kind, layout_of};
use crate::registry::Ops;
use crate::stop::{Result, Stop, Ub};
use crate::value::{AllocationId, Pointer, Value};

pub(super) fn register(ops: &mut Ops) {
    ops.add("llvm.alloca", alloca);
    ops.add("llvm.load", |m| {
        let pointer = m.operand(0)?.pointer()?;
        let value = m.load(pointer, m.result_type(0), alignment(m.op()))?;
        super::calls::checked_dereferenceable(m, value)
    });
    ops.add("llvm.store", |m| {
        let (value, pointer) = (m.operand(0)?, m.operand(1)?.pointer()?);
        m.store(pointer, &value, m.operand_type(0), alignment(m.op()))?;
        Flow::done()
    });

    ops.add("llvm.intr.lifetime.start", |m| {
        stack_object(m)?.map_or(Ok(()), |id| m.memory.start_lifetime(id))?;
        Flow::done()
    });
    ops.add("llvm.intr.lifetime.end", |m| {
        stack_object(m)?.into_iter().for_each(|id| m.memory.end_lifetime(id));
        Flow::done()
    });
    // The saved state is an empty stack object: restoring releases it and everything after it but keeps it usable.
    ops.add("llvm.intr.stacksave", |m| Flow::result(m.allocate_on_stack(0, 1, address_space(m.result_type(0)))?));
    ops.add("llvm.intr.stackrestore", restore_stack);

    for name in ["llvm.intr.memcpy", "llvm.intr.memcpy.inline"] {
        ops.add(name, |m| {
            let (target, size) = bytes_operand(m, 0, Action::Write)?;
            let (source, _) = bytes_operand(m, 1, Action::Read)?;
            m.memory.copy_disjoint(target, source, size)?;
            Flow::done()
        });
    }
    ops.add("llvm.intr.memmove", |m| {
        let (target, size) = bytes_operand(m, 0, Action::Write)?;
        let (source, _) = bytes_operand(m, 1, Action::Read)?;
        m.memory.copy(target, source, size)?;
        Flow::done()
    });
    for name in ["llvm.intr.memset", "llvm.intr.memset.inline"] {
        ops.add(name, |m| {
            let ((target, size), byte) = (bytes_operand(m, 0, Action::Write)?, m.operand(1)?);
            m.memory.fill(target, size, byte.number()?)?;
            Flow::done()
        });
    }
}

/// LangRef, `alloca`: an object that has a `lifetime.start` is dead until then.
struct StartsDead(bool);

fn starts_dead(alloca: Op<'_>) -> bool {
    let blocks = alloca.block().into_iter().flat_map(|block| block.region().blocks());
    let mut ops = blocks.flat_map(|block| block.ops());
    ops.any(|op| op.operand_ids() == alloca.result_ids() && op.name() == "llvm.intr.lifetime.start")
}

fn alloca(m: &mut Machine<'_>) -> Step {
    let (op, count) = (m.op(), m.operand(0)?.to_u64("the number of elements to allocate")?);
    let element = layout_of(type_attr(op, "elem_type")?, m.layout())?;
    let align = alignment(op).unwrap_or(element.align);
    let pointer = m.allocate_on_stack(element.stride.saturating_mul(count), align, address_space(m.result_type(0)))?;
    if m.cached(|op| Ok(StartsDead(starts_dead(op))))?.0 {
        pointer.allocation().into_iter().for_each(|id| m.memory.end_lifetime(id));
    }
    Flow::result(pointer)
}

/// The stack object that a lifetime marker is about. On poison, or any other memory, the marker has no effect.
fn stack_object(m: &mut Machine<'_>) -> Result<Option<AllocationId>> {
    // Up to LLVM 21 a call passes a size first.
    let pointer = m.operand(usize::from(!m.operand_type(0).is_pointer()))?.pointer()?;
    let is_whole = m.memory.extent(pointer).is_some_and(|own| own.kind == Kind::Stack && own.base == pointer.address());
    Ok(pointer.allocation().filter(|_| is_whole))
}

fn restore_stack(m: &mut Machine<'_>) -> Step {
    let saved = m.operand(0)?.pointer()?.defined("the saved stack pointer")?.allocation();
    let position = m.owned().iter().rposition(|owned| matches!(owned, Owned::Allocation(id) if Some(*id) == saved));
    let stale = || Stop::ub(Ub::Precondition, "the pointer is not a live result of `stacksave` in this call");
    m.release_owned(position.ok_or_else(stale)? + 1);
    Flow::done()
}

/// A pointer operand of a memory intrinsic, checked against its `align` attribute, and the number of bytes.
fn bytes_operand(m: &mut Machine<'_>, index: usize, action: Action) -> Result<(Pointer, u64)> {
    let length = match m.op().attr("len").and_then(|attr| attr.as_number()) {
        Some(literal) => Value::from(literal.clone()),
        None => m.operand(2)?,
    };
    let (pointer, size) = (m.operand(index)?.pointer()?, length.to_u64("the number of bytes")?);
    let attributes = m.op().attr("arg_attrs").and_then(|all| all.as_array()?.get(index));
    let align = attributes.and_then(|own| own.get("llvm.align")?.as_u64()).filter(|align| align.is_power_of_two());
    if let Some(align) = align.filter(|align| size > 0 && pointer.address() % align != 0) {
        m.memory.probe(pointer, size, align, action)?;
    }
    Ok((pointer, size))
}
