//! The bufferization dialect: between tensors and memrefs.

use mliri_ir::Op;
use mliri_kit::memref::buffers::{buffer_of, cast, copy, deallocate, tensor_of};
use mliri_kit::memref::view::{View, allocate, is_memref};
use mliri_kit::shape::check_same_shape;
use mliri_machine::memory::Kind;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Result, Stop, Ub};
use mliri_machine::value::{Value, Values};
use mliri_machine::{Flow, OpContext, Step};

use crate::tensor::{operand_sizes, uninitialised};

pub fn register(ops: &mut Ops) {
    ops.add("bufferization.alloc_tensor", alloc_tensor);
    ops.inert("bufferization.dealloc_tensor");
    ops.add("bufferization.to_tensor", |cx| {
        let buffer = View::of_operand(cx, 0)?;
        Flow::result(tensor_of(cx, &buffer, cx.result_type(0))?)
    });
    ops.add("bufferization.to_buffer", to_buffer)
        .pins_values(|op| buffer_behind(op).is_some());
    ops.add(
        "bufferization.materialize_in_destination",
        materialize_in_destination,
    );
    ops.add("bufferization.clone", |cx| {
        let source = View::of_operand(cx, 0)?;
        let target = allocate(cx, cx.result_type(0), source.sizes(), &[], Kind::Heap, None)?;
        copy(cx, &source, &target)?;
        Flow::result(target)
    });
    ops.add("bufferization.dealloc", dealloc);
    ops.keep_no_operands_except(&[]);
}

fn alloc_tensor(cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let first = |group| cx.op().operand_group(group).next();
    let result = match first(1) {
        Some(original) => cx.operand(original)?,
        None => uninitialised(cx, op.operand_group(0))?.into(),
    };
    if let Some(hint) = first(2) {
        let hint = cx.operand(hint)?.to_u64("the size hint")?;
        let len = result.tensor()?.len() as u64;
        if !(1..=len).contains(&hint) {
            return Err(Stop::ub(
                Ub::Precondition,
                format!("the size hint {hint} is not between 1 and {len}"),
            ));
        }
    }
    Flow::result(result)
}

/// The operand of the `to_tensor` that gives this `to_buffer` its own.
fn buffer_behind(op: Op<'_>) -> Option<mliri_ir::Value<'_>> {
    op.operand(0)
        .defining_op()
        .filter(|maker| maker.name() == "bufferization.to_tensor")
        .map(|maker| maker.operand(0))
}

/// "The future buffer of a tensor": the one that it was made from, if that can have the type, or
/// else a new one.
fn to_buffer(cx: &mut OpContext<'_>) -> Step {
    let tensor = cx.operand(0)?;
    let ty = cx.result_type(0);
    if let Some(original) = buffer_behind(cx.op())
        && let Ok(same) = cast(cx, &cx.value(original)?, original.ty(), ty)
    {
        return Flow::result(same);
    }
    let buffer = buffer_of(cx, tensor.tensor()?, ty)?;
    if cx.op().has_attr("read_only") {
        buffer
            .memref()
            .base
            .allocation()
            .into_iter()
            .for_each(|id| cx.memory.make_constant(id));
    }
    Flow::result(buffer)
}

fn materialize_in_destination(cx: &mut OpContext<'_>) -> Step {
    let source = cx.operand(0)?;
    if is_memref(cx.operand_type(1)) {
        View::of_operand(cx, 1)?.write(cx, source.tensor()?)?;
        return Flow::done();
    }
    check_same_shape(&operand_sizes(cx, 0)?, &operand_sizes(cx, 1)?)?;
    Flow::result(source)
}

/// Frees, once, each allocation whose condition holds and that no retained memref is a view of. A
/// retained memref is owned if it is a view of such an allocation.
fn dealloc(cx: &mut OpContext<'_>) -> Step {
    let op = cx.op();
    let mut owned = Values::new();
    for (memref, condition) in op.operand_group(0).zip(op.operand_group(1)) {
        if cx.operand(condition)?.to_bool("the condition")? {
            owned.push(cx.operand(memref)?);
        }
    }
    let retained = cx.operands(op.operand_group(2))?;
    let start =
        |memref: &Value| Ok::<_, Stop>(memref.memref()?.allocated.defined("the memref")?.address());
    let starts = |memrefs: &Values| memrefs.iter().map(start).collect::<Result<Vec<_>>>();
    let owned_starts = starts(&owned)?;
    let retained_starts = starts(&retained)?;
    for (index, (memref, start)) in owned.iter().zip(&owned_starts).enumerate() {
        if !retained_starts.contains(start) && !owned_starts[..index].contains(start) {
            deallocate(cx, memref.memref()?)?;
        }
    }
    Flow::results(
        retained_starts
            .iter()
            .map(|start| Value::bool(owned_starts.contains(start))),
    )
}
