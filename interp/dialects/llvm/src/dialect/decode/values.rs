//! Ops that only move slots about.

use mliri_ir::{Op, Value};
use mliri_kit::lanewise::word_width;
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Instruction, Slot, Unary};
use mliri_machine::registry::Ops;
use mliri_semantics::{Cause, Poison, Word};

use crate::dialect::aggregates::position;

pub(super) fn register(ops: &mut Ops) {
    ops.def("llvm.extractvalue")
        .decode(|d, op| extract(d, op, position(op)));
    ops.def("llvm.insertvalue")
        .decode(|d, op| insert(d, op, position(op)));
    ops.def("llvm.extractelement").decode(|d, op| {
        if let Some(index) = d.literal(op.operand(1)) {
            return extract(d, op, &[index]);
        }
        let vector = d.slots(op.operand(0))?;
        let to = d.slot(op.result(0))?;
        let index = d.slot(op.operand(1))?;
        d.emit(Instruction::ExtractLane {
            to,
            vector: vector.start,
            index,
            lanes: vector.len().try_into().ok()?,
        });
        Some(())
    });
    ops.def("llvm.insertelement").decode(|d, op| {
        if let Some(index) = d.literal(op.operand(2)) {
            return insert(d, op, &[index]);
        }
        let vector = d.slots(op.operand(0))?;
        let lane = d.slot(op.operand(1))?;
        let index = d.slot(op.operand(2))?;
        let to = d.slot(op.result(0))?;
        let lanes = vector.len().try_into().ok()?;
        d.emit(Instruction::InsertLane {
            to,
            vector: vector.start,
            lane,
            index,
            lanes,
        });
        Some(())
    });
    ops.def("llvm.shufflevector").decode(shuffle);
    ops.def("llvm.freeze").decode(|d, op| {
        let expectations = d.form(op.operand(0))?.expectations()?;
        d.slots(op.operand(0))?
            .zip(expectations)
            .for_each(|(slot, expectation)| d.expect(slot, expectation));
        d.copy(op.operand(0), op.result(0))
    });
    ops.def("llvm.ptrtoint").decode(|d, op| {
        let width = word_width(op.result(0))?;
        let slots = scalar_cast(d, op, op.operand(0))?;
        d.emit(Instruction::PointerToInt { slots, width });
        Some(())
    });
    ops.def("llvm.inttoptr").decode(|d, op| {
        let slots = scalar_cast(d, op, op.result(0)).filter(|_| !op.has_attr("dereferenceable"))?;
        d.emit(Instruction::IntToPointer(slots));
        Some(())
    });
}

/// The slots of a cast whose `pointer` side is one pointer of 64 bits.
fn scalar_cast<'p>(d: &mut Decoder<'p>, op: Op<'p>, pointer: Value<'p>) -> Option<Unary> {
    d.is_wide_pointer(pointer.ty()).then_some(Unary {
        to: d.slot(op.result(0))?,
        a: d.slot(op.operand(0))?,
    })
}

fn extract<'p>(d: &mut Decoder<'p>, op: Op<'p>, position: &[i64]) -> Option<()> {
    let part = d.form(op.operand(0))?.part(position)?;
    let whole = d.slots(op.operand(0))?;
    d.gather(op.result(0), whole.skip(part.start).take(part.len()))
}

fn insert<'p>(d: &mut Decoder<'p>, op: Op<'p>, position: &[i64]) -> Option<()> {
    let part = d.form(op.operand(0))?.part(position)?;
    let mut sources = Vec::from_iter(d.slots(op.operand(0))?);
    sources.splice(part, d.slots(op.operand(1))?);
    d.gather(op.result(0), sources)
}

fn shuffle<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let lanes: Vec<Slot> = d
        .slots(op.operand(0))?
        .chain(d.slots(op.operand(1))?)
        .collect();
    let mask = op.attr("mask")?.as_dense_array()?;
    let count = d.slots(op.result(0))?.len();
    let poison = Word::poison(Poison {
        cause: Cause::ShuffleMask,
        op: op.id().0,
    });
    let poison = mask
        .iter()
        .any(|&index| index < 0)
        .then(|| d.constant(poison))
        .flatten();
    let source = |&index: &i64| lanes.get(index as usize).copied().or(poison);
    let sources = mask
        .iter()
        .cycle()
        .take(count)
        .map(source)
        .collect::<Option<Vec<_>>>()?;
    d.gather(op.result(0), sources)
}
