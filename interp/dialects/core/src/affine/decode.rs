//! Affine maps on the block tier. An instruction declines exactly where its expression has no
//! value.

use mliri_ir::{AffineExpr, AffineOperator, Op};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Direction, Expectation, Primitive, Slot, Test, Unary};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::{Attempt, Declined, decline_unless};
use mliri_semantics::Word;
use mliri_semantics::int::{BinaryOp, Flags};

use super::AppliedMap;
use super::control::For;
use super::indices::prepare_map;
use super::memory::{Element, Store};
use crate::memref::decode::access_element;
use crate::scf::decode::{LoopRange, counted_loop};

pub(super) fn register(ops: &mut Ops) {
    ops.def("affine.for").decode(for_loop);
    ops.def("affine.load").decode(load);
    ops.def("affine.store").decode(store);
    ops.def("affine.apply")
        .decode(|decoder, op| extreme(decoder, op, BinaryOp::SMin));
    ops.def("affine.min")
        .decode(|decoder, op| extreme(decoder, op, BinaryOp::SMin));
    ops.def("affine.max")
        .decode(|decoder, op| extreme(decoder, op, BinaryOp::SMax));
}

fn for_loop<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let plan = For::prepare(op)?;
    decline_unless(plan.step > 0)?;
    let range = LoopRange {
        lower: plan.lower.emit_extreme(decoder, op, BinaryOp::SMax, None)?,
        upper: plan.upper.emit_extreme(decoder, op, BinaryOp::SMin, None)?,
        step: literal(decoder, plan.step)?,
        width: 64,
        test: Test::Less,
    };
    counted_loop(decoder, op, range, plan.inits)
}

fn load<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let element = Element::prepare(op)?;
    decline_unless(element.align.is_none())?;
    let indices = element.indices.emit_results(decoder, op)?;
    let memref = op.value_of(element.memref);
    access_element(decoder, Direction::Load, op.result(0), memref, &indices)
}

fn store<'p>(decoder: &mut Decoder<'p>, op: Op<'p>) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let Store { value, element } = Store::prepare(op)?;
    decline_unless(element.align.is_none())?;
    let indices = element.indices.emit_results(decoder, op)?;
    let memref = op.value_of(element.memref);
    access_element(
        decoder,
        Direction::Store,
        op.value_of(value),
        memref,
        &indices,
    )
}

fn extreme<'p>(decoder: &mut Decoder<'p>, op: Op<'p>, pick: BinaryOp) -> Attempt {
    let op = OpView::new(op, decoder.program);
    let to = decoder.slot(op.result(0))?;
    let result = prepare_map(op)?.emit_extreme(decoder, op, pick, Some(to))?;
    let transfer = decoder.transfer_slots(vec![Unary { to, a: result }])?;
    decoder.emit_transfer(&transfer);
    Ok(())
}

fn literal(decoder: &mut Decoder<'_>, value: i64) -> Attempt<Slot> {
    decoder.constant(Word::defined(value as u64))
}

/// Emits an operation on indices. With no slot given, the result gets a new one.
fn compute(
    decoder: &mut Decoder<'_>,
    to: Option<Slot>,
    op: BinaryOp,
    flags: Flags,
    [lhs, rhs]: [Slot; 2],
) -> Attempt<Slot> {
    let to = to.map_or_else(|| decoder.temporary(), Ok)?;
    let operation = Primitive::Int {
        op,
        width: 64,
        flags,
    };
    decoder.compute_slot(to, [lhs, rhs, lhs], operation);
    Ok(to)
}

impl AppliedMap {
    fn emit_results<'p>(&self, decoder: &mut Decoder<'p>, op: OpView<'p>) -> Attempt<Vec<Slot>> {
        let emit = |result| self.emit_expr(decoder, op, result, None);
        self.map.results.iter().map(emit).collect()
    }

    /// The least or greatest result, which is then defined. If it has to be computed, it is put in
    /// `to`.
    fn emit_extreme<'p>(
        &self,
        decoder: &mut Decoder<'p>,
        op: OpView<'p>,
        pick: BinaryOp,
        to: Option<Slot>,
    ) -> Attempt<Slot> {
        if let [only] = &self.map.results[..] {
            let slot = self.emit_expr(decoder, op, only, to)?;
            if matches!(only, AffineExpr::Dim(_) | AffineExpr::Symbol(_)) {
                decoder.expect(slot, Expectation::NUMBER);
            }
            return Ok(slot);
        }
        let [mut extreme, ref middle @ .., last] = self.emit_results(decoder, op)?[..] else {
            return Err(Declined);
        };
        for &result in middle {
            extreme = compute(decoder, None, pick, Flags::NONE, [extreme, result])?;
        }
        compute(decoder, to, pick, Flags::NONE, [extreme, last])
    }

    fn emit_expr<'p>(
        &self,
        decoder: &mut Decoder<'p>,
        op: OpView<'p>,
        expr: &AffineExpr,
        to: Option<Slot>,
    ) -> Attempt<Slot> {
        let mut input = |position: u32| {
            decoder.slot(op.value_of(self.inputs.get(position as usize).ok_or(Declined)?))
        };
        let (operator, left, right) = match expr {
            AffineExpr::Constant(value) => return literal(decoder, *value),
            AffineExpr::Dim(position) => return input(*position),
            AffineExpr::Symbol(position) => return input(self.map.dims + position),
            AffineExpr::Binary(operator, left, right) => (*operator, left, right),
        };
        let lhs = self.emit_expr(decoder, op, left, None)?;
        let rhs = self.emit_expr(decoder, op, right, None)?;
        let has_positive_divisor = matches!(**right, AffineExpr::Constant(1..));
        match operator {
            AffineOperator::Add => compute(decoder, to, BinaryOp::Add, Flags::NSW, [lhs, rhs]),
            AffineOperator::Mul => compute(decoder, to, BinaryOp::Mul, Flags::NSW, [lhs, rhs]),
            _ if !has_positive_divisor => Err(Declined),
            AffineOperator::FloorDiv => {
                compute(decoder, to, BinaryOp::FloorDivS, Flags::NONE, [lhs, rhs])
            }
            AffineOperator::CeilDiv => {
                compute(decoder, to, BinaryOp::CeilDivS, Flags::NONE, [lhs, rhs])
            }
            // The product may wrap, and the difference is right all the same.
            AffineOperator::Mod => {
                let quotient =
                    compute(decoder, None, BinaryOp::FloorDivS, Flags::NONE, [lhs, rhs])?;
                let in_place = Some(quotient);
                let multiple = compute(
                    decoder,
                    in_place,
                    BinaryOp::Mul,
                    Flags::NONE,
                    [quotient, rhs],
                )?;
                compute(decoder, to, BinaryOp::Sub, Flags::NONE, [lhs, multiple])
            }
        }
    }
}
