//! Affine maps on the block tier. An instruction declines exactly where its expression has no
//! value.

use mliri_ir::{AffineExpr, AffineOperator, Op};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Direction, Expectation, Primitive, Slot, Test, Unary};
use mliri_machine::plan::OpView;
use mliri_machine::registry::Ops;
use mliri_machine::stop::require;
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
        .decode(|d, op| extreme(d, op, BinaryOp::SMin));
    ops.def("affine.min")
        .decode(|d, op| extreme(d, op, BinaryOp::SMin));
    ops.def("affine.max")
        .decode(|d, op| extreme(d, op, BinaryOp::SMax));
}

fn for_loop<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let op = OpView::new(op, d.program);
    let plan = For::prepare(op).ok()?;
    require(plan.step > 0)?;
    let range = LoopRange {
        lower: plan.lower.emit_extreme(d, op, BinaryOp::SMax, None)?,
        upper: plan.upper.emit_extreme(d, op, BinaryOp::SMin, None)?,
        step: literal(d, plan.step)?,
        width: 64,
        test: Test::Less,
    };
    counted_loop(d, op, range, plan.inits)
}

fn load<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let op = OpView::new(op, d.program);
    let element = Element::prepare(op).ok()?;
    require(element.align.is_none())?;
    let indices = element.indices.emit_results(d, op)?;
    let memref = op.value_of(element.memref);
    access_element(d, Direction::Load, op.result(0), memref, &indices)
}

fn store<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let op = OpView::new(op, d.program);
    let Store { value, element } = Store::prepare(op).ok()?;
    require(element.align.is_none())?;
    let indices = element.indices.emit_results(d, op)?;
    let memref = op.value_of(element.memref);
    access_element(d, Direction::Store, op.value_of(value), memref, &indices)
}

fn extreme<'p>(d: &mut Decoder<'p>, op: Op<'p>, pick: BinaryOp) -> Option<()> {
    let op = OpView::new(op, d.program);
    let to = d.slot(op.result(0))?;
    let result = prepare_map(op).ok()?.emit_extreme(d, op, pick, Some(to))?;
    let transfer = d.transfer_slots(vec![Unary { to, a: result }])?;
    d.emit_transfer(&transfer);
    Some(())
}

fn literal(d: &mut Decoder<'_>, value: i64) -> Option<Slot> {
    d.constant(Word::defined(value as u64))
}

/// Emits an operation on indices. With no slot given, the result gets a new one.
fn compute(
    d: &mut Decoder<'_>,
    to: Option<Slot>,
    op: BinaryOp,
    flags: Flags,
    [lhs, rhs]: [Slot; 2],
) -> Option<Slot> {
    let to = to.or_else(|| d.temporary())?;
    let operation = Primitive::Int {
        op,
        width: 64,
        flags,
    };
    d.compute_slot(to, [lhs, rhs, lhs], operation);
    Some(to)
}

impl AppliedMap {
    fn emit_results<'p>(&self, d: &mut Decoder<'p>, op: OpView<'p>) -> Option<Vec<Slot>> {
        let emit = |result| self.emit_expr(d, op, result, None);
        self.map.results.iter().map(emit).collect()
    }

    /// The least or greatest result, which is then defined. If it has to be computed, it is put in
    /// `to`.
    fn emit_extreme<'p>(
        &self,
        d: &mut Decoder<'p>,
        op: OpView<'p>,
        pick: BinaryOp,
        to: Option<Slot>,
    ) -> Option<Slot> {
        if let [only] = &self.map.results[..] {
            let slot = self.emit_expr(d, op, only, to)?;
            if matches!(only, AffineExpr::Dim(_) | AffineExpr::Symbol(_)) {
                d.expect(slot, Expectation::NUMBER);
            }
            return Some(slot);
        }
        let [mut extreme, ref middle @ .., last] = self.emit_results(d, op)?[..] else {
            return None;
        };
        for &result in middle {
            extreme = compute(d, None, pick, Flags::NONE, [extreme, result])?;
        }
        compute(d, to, pick, Flags::NONE, [extreme, last])
    }

    fn emit_expr<'p>(
        &self,
        d: &mut Decoder<'p>,
        op: OpView<'p>,
        expr: &AffineExpr,
        to: Option<Slot>,
    ) -> Option<Slot> {
        let mut input = |position: u32| d.slot(op.value_of(self.inputs.get(position as usize)?));
        let (operator, left, right) = match expr {
            AffineExpr::Constant(value) => return literal(d, *value),
            AffineExpr::Dim(position) => return input(*position),
            AffineExpr::Symbol(position) => return input(self.map.dims + position),
            AffineExpr::Binary(operator, left, right) => (*operator, left, right),
        };
        let lhs = self.emit_expr(d, op, left, None)?;
        let rhs = self.emit_expr(d, op, right, None)?;
        let has_positive_divisor = matches!(**right, AffineExpr::Constant(1..));
        match operator {
            AffineOperator::Add => compute(d, to, BinaryOp::Add, Flags::NSW, [lhs, rhs]),
            AffineOperator::Mul => compute(d, to, BinaryOp::Mul, Flags::NSW, [lhs, rhs]),
            _ if !has_positive_divisor => None,
            AffineOperator::FloorDiv => {
                compute(d, to, BinaryOp::FloorDivS, Flags::NONE, [lhs, rhs])
            }
            AffineOperator::CeilDiv => compute(d, to, BinaryOp::CeilDivS, Flags::NONE, [lhs, rhs]),
            // The product may wrap, and the difference is right all the same.
            AffineOperator::Mod => {
                let quotient = compute(d, None, BinaryOp::FloorDivS, Flags::NONE, [lhs, rhs])?;
                let in_place = Some(quotient);
                let multiple = compute(d, in_place, BinaryOp::Mul, Flags::NONE, [quotient, rhs])?;
                compute(d, to, BinaryOp::Sub, Flags::NONE, [lhs, multiple])
            }
        }
    }
}
