//! Ops that only move slots about.

use mliri_ir::{Op, Value};
use mliri_kit::lanewise::word_width;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Instruction, Slot, Unary};
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined};
use mliri_semantics::{Cause, Poison, Word};

use crate::dialect::attributes::integers_attr;
use crate::dialect::operands::operand_named;

pub(super) fn register(ops: &mut Ops) {
    ops.def("llvm.extractvalue").decode(|decoder, op| {
        let container = operand_named(op, "container").ok_or(Declined)?;
        extract(decoder, op, container, integers_attr(op, "position"))
    });
    ops.def("llvm.insertvalue").decode(|decoder, op| {
        let container = operand_named(op, "container").ok_or(Declined)?;
        insert(decoder, op, container, integers_attr(op, "position"))
    });
    ops.def("llvm.extractelement").decode(extract_element);
    ops.def("llvm.insertelement").decode(insert_element);
    ops.def("llvm.shufflevector").decode(shuffle);
    ops.def("llvm.freeze").decode(freeze);
    ops.def("llvm.ptrtoint").decode(pointer_to_int);
    ops.def("llvm.inttoptr").decode(int_to_pointer);
}

/// The op's result is the part of `whole` at a constant position.
fn extract<'p>(
    decoder: &mut Decoder<'p>,
    op: Op<'p>,
    whole: Value<'p>,
    position: &[i64],
) -> Attempt {
    let part = decoder.form(whole)?.part(position).ok_or(Declined)?;
    let slots = decoder.slots(whole)?;
    decoder.gather(op.result(0), slots.skip(part.start).take(part.len()))
}

/// The op's result is `whole`, with the operand `value` at a constant position.
fn insert<'p>(
    decoder: &mut Decoder<'p>,
    op: Op<'p>,
    whole: Value<'p>,
    position: &[i64],
) -> Attempt {
    let part = decoder.form(whole)?.part(position).ok_or(Declined)?;
    let mut sources = Vec::from_iter(decoder.slots(whole)?);
    sources.splice(
        part,
        decoder.slots(operand_named(op, "value").ok_or(Declined)?)?,
    );
    decoder.gather(op.result(0), sources)
}

fn extract_element<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let vector = operand_named(op, "vector").ok_or(Declined)?;
    let position = operand_named(op, "position").ok_or(Declined)?;
    if let Some(index) = decoder.literal(position) {
        return extract(decoder, op, vector, &[index]);
    }
    let lanes = decoder.slots(vector)?;
    let instruction = Instruction::ExtractLane {
        to: decoder.slot(op.result(0))?,
        vector: lanes.start,
        index: decoder.slot(position)?,
        lanes: lanes.len().try_into()?,
    };
    decoder.emit(instruction);
    Ok(())
}

fn insert_element<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let vector = operand_named(op, "vector").ok_or(Declined)?;
    let position = operand_named(op, "position").ok_or(Declined)?;
    if let Some(index) = decoder.literal(position) {
        return insert(decoder, op, vector, &[index]);
    }
    let lanes = decoder.slots(vector)?;
    let instruction = Instruction::InsertLane {
        vector: lanes.start,
        lane: decoder.slot(operand_named(op, "value").ok_or(Declined)?)?,
        index: decoder.slot(position)?,
        to: decoder.slot(op.result(0))?,
        lanes: lanes.len().try_into()?,
    };
    decoder.emit(instruction);
    Ok(())
}

fn shuffle<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let first = decoder.slots(operand_named(op, "v1").ok_or(Declined)?)?;
    let second = decoder.slots(operand_named(op, "v2").ok_or(Declined)?)?;
    let lanes: Vec<Slot> = first.chain(second).collect();
    let mask = op
        .attr("mask")
        .ok_or(Declined)?
        .as_dense_array()
        .ok_or(Declined)?;
    let count = decoder.slots(op.result(0))?.len();
    let poison = Word::poison(Poison {
        cause: Cause::ShuffleMask,
        op: op.id().0,
    });
    let source = |&index: &i64| match usize::try_from(index) {
        Ok(index) => lanes.get(index).copied().ok_or(Declined),
        Err(_) => decoder.constant(poison),
    };
    let sources: Attempt<Vec<_>> = mask.iter().cycle().take(count).map(source).collect();
    decoder.gather(op.result(0), sources?)
}

/// A value that is well defined is its own frozen value.
fn freeze<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let value = operand_named(op, "arg").ok_or(Declined)?;
    let expectations = decoder.form(value)?.expectations().ok_or(Declined)?;
    for (slot, is_defined) in decoder.slots(value)?.zip(expectations) {
        decoder.expect(slot, is_defined);
    }
    decoder.copy(value, op.result(0))
}

fn pointer_to_int<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let pointer = operand_named(op, "arg").ok_or(Declined)?;
    if !decoder.is_wide_pointer(pointer.ty()) {
        return Err(Declined);
    }
    let width = word_width(op.result(0)).ok_or(Declined)?;
    let slots = cast_slots(decoder, pointer, op.result(0))?;
    decoder.emit(Instruction::PointerToInt { slots, width });
    Ok(())
}

fn int_to_pointer<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let pointer = op.result(0);
    if !decoder.is_wide_pointer(pointer.ty()) || op.has_attr("dereferenceable") {
        return Err(Declined);
    }
    let slots = cast_slots(decoder, operand_named(op, "arg").ok_or(Declined)?, pointer)?;
    decoder.emit(Instruction::IntToPointer(slots));
    Ok(())
}

fn cast_slots<'p>(
    decoder: &mut Decoder<'p>,
    source: Value<'p>,
    result: Value<'p>,
) -> Attempt<Unary> {
    Ok(Unary {
        to: decoder.slot(result)?,
        a: decoder.slot(source)?,
    })
}
