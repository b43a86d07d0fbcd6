//! Ops that only move slots about.

use mliri_ir::{Op, Value};
use mliri_kit::lanewise::word_width;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Instruction, Slot, Unary};
use mliri_machine::registry::Ops;
use mliri_semantics::{Cause, Poison, Word};

use crate::dialect::attributes::integers_attr;
use crate::dialect::operands::operand_named;

pub(super) fn register(ops: &mut Ops) {
    ops.def("llvm.extractvalue").decode(|d, op| {
        let container = operand_named(op, "container")?;
        extract(d, op, container, integers_attr(op, "position"))
    });
    ops.def("llvm.insertvalue").decode(|d, op| {
        let container = operand_named(op, "container")?;
        insert(d, op, container, integers_attr(op, "position"))
    });
    ops.def("llvm.extractelement").decode(extract_element);
    ops.def("llvm.insertelement").decode(insert_element);
    ops.def("llvm.shufflevector").decode(shuffle);
    ops.def("llvm.freeze").decode(freeze);
    ops.def("llvm.ptrtoint").decode(pointer_to_int);
    ops.def("llvm.inttoptr").decode(int_to_pointer);
}

/// The op's result is the part of `whole` at a constant position.
fn extract<'p>(d: &mut Decoder<'p>, op: Op<'p>, whole: Value<'p>, position: &[i64]) -> Option<()> {
    let part = d.form(whole)?.part(position)?;
    let slots = d.slots(whole)?;
    d.gather(op.result(0), slots.skip(part.start).take(part.len()))
}

/// The op's result is `whole`, with the operand `value` at a constant position.
fn insert<'p>(d: &mut Decoder<'p>, op: Op<'p>, whole: Value<'p>, position: &[i64]) -> Option<()> {
    let part = d.form(whole)?.part(position)?;
    let mut sources = Vec::from_iter(d.slots(whole)?);
    sources.splice(part, d.slots(operand_named(op, "value")?)?);
    d.gather(op.result(0), sources)
}

fn extract_element<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let vector = operand_named(op, "vector")?;
    let position = operand_named(op, "position")?;
    if let Some(index) = d.literal(position) {
        return extract(d, op, vector, &[index]);
    }
    let lanes = d.slots(vector)?;
    let instruction = Instruction::ExtractLane {
        to: d.slot(op.result(0))?,
        vector: lanes.start,
        index: d.slot(position)?,
        lanes: lanes.len().try_into().ok()?,
    };
    d.emit(instruction);
    Some(())
}

fn insert_element<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let vector = operand_named(op, "vector")?;
    let position = operand_named(op, "position")?;
    if let Some(index) = d.literal(position) {
        return insert(d, op, vector, &[index]);
    }
    let lanes = d.slots(vector)?;
    let instruction = Instruction::InsertLane {
        vector: lanes.start,
        lane: d.slot(operand_named(op, "value")?)?,
        index: d.slot(position)?,
        to: d.slot(op.result(0))?,
        lanes: lanes.len().try_into().ok()?,
    };
    d.emit(instruction);
    Some(())
}

fn shuffle<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let first = d.slots(operand_named(op, "v1")?)?;
    let second = d.slots(operand_named(op, "v2")?)?;
    let lanes: Vec<Slot> = first.chain(second).collect();
    let mask = op.attr("mask")?.as_dense_array()?;
    let count = d.slots(op.result(0))?.len();
    let poison = if mask.iter().any(|&index| index < 0) {
        d.constant(Word::poison(Poison {
            cause: Cause::ShuffleMask,
            op: op.id().0,
        }))
    } else {
        None
    };
    let source = |&index: &i64| lanes.get(index as usize).copied().or(poison);
    let sources: Option<Vec<_>> = mask.iter().cycle().take(count).map(source).collect();
    d.gather(op.result(0), sources?)
}

/// A value that is well defined is its own frozen value.
fn freeze<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let value = operand_named(op, "arg")?;
    let expectations = d.form(value)?.expectations()?;
    for (slot, is_defined) in d.slots(value)?.zip(expectations) {
        d.expect(slot, is_defined);
    }
    d.copy(value, op.result(0))
}

fn pointer_to_int<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let pointer = operand_named(op, "arg")?;
    if !d.is_wide_pointer(pointer.ty()) {
        return None;
    }
    let width = word_width(op.result(0))?;
    let slots = cast_slots(d, pointer, op.result(0))?;
    d.emit(Instruction::PointerToInt { slots, width });
    Some(())
}

fn int_to_pointer<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let pointer = op.result(0);
    if !d.is_wide_pointer(pointer.ty()) || op.has_attr("dereferenceable") {
        return None;
    }
    let slots = cast_slots(d, operand_named(op, "arg")?, pointer)?;
    d.emit(Instruction::IntToPointer(slots));
    Some(())
}

fn cast_slots<'p>(d: &mut Decoder<'p>, source: Value<'p>, result: Value<'p>) -> Option<Unary> {
    Some(Unary {
        to: d.slot(result)?,
        a: d.slot(source)?,
    })
}
