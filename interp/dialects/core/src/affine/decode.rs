//! Affine maps on the block tier. An instruction declines exactly where its expression has no
//! value.

use mliri_ir::{AffineExpr, AffineMap, AffineOperator, Op};
use mliri_machine::code::Decoder;
use mliri_machine::instruction::{Direction, Expectation, Operation, Slot, Test, Unary};
use mliri_machine::registry::Ops;
use mliri_semantics::Word;
use mliri_semantics::int::{BinaryOp, Flags};

use crate::memref::decode::access_element;
use crate::scf::decode::{Range, counted_loop};

pub(super) fn register(ops: &mut Ops) {
    ops.def("affine.for").decode(for_loop);
    ops.def("affine.load").decode(|d, op| {
        let indices = Applied::of(op, "map", 1)?.results(d)?;
        access_element(d, Direction::Load, op.result(0), op.operand(0), &indices)
    });
    ops.def("affine.store").decode(|d, op| {
        let indices = Applied::of(op, "map", 2)?.results(d)?;
        access_element(d, Direction::Store, op.operand(0), op.operand(1), &indices)
    });
    for (name, extreme) in [
        ("affine.apply", BinaryOp::SMin),
        ("affine.min", BinaryOp::SMin),
        ("affine.max", BinaryOp::SMax),
    ] {
        ops.def(name).decode(move |d, op| {
            let to = d.slot(op.result(0))?;
            let a = Applied::of(op, "map", 0)?.extreme(d, extreme, Some(to))?;
            let transfer = d.transfer_slots(vec![Unary { to, a }])?;
            d.emit_transfer(&transfer);
            Some(())
        });
    }
}

fn for_loop<'p>(d: &mut Decoder<'p>, op: Op<'p>) -> Option<()> {
    let lower_map = Applied::of(op, "lowerBoundMap", 0)?;
    let upper_map = Applied::of(op, "upperBoundMap", lower_map.end())?;
    let lower = lower_map.extreme(d, BinaryOp::SMax, None)?;
    let upper = upper_map.extreme(d, BinaryOp::SMin, None)?;
    let step = literal(d, op.attr("step")?.as_i64().filter(|&step| step > 0)?)?;
    counted_loop(
        d,
        op,
        Range {
            lower,
            upper,
            step,
            width: 64,
            test: Test::Less,
        },
        upper_map.end(),
    )
}

fn literal(d: &mut Decoder<'_>, value: i64) -> Option<Slot> {
    d.constant(Word::defined(value as u64))
}

/// With no slot given, the result gets a new one.
fn compute(
    d: &mut Decoder<'_>,
    to: Option<Slot>,
    op: BinaryOp,
    flags: Flags,
    [a, b]: [Slot; 2],
) -> Option<Slot> {
    let to = to.or_else(|| d.temporary())?;
    d.compute_slot(
        to,
        [a, b, a],
        Operation::Int {
            op,
            width: 64,
            flags,
        },
    );
    Some(to)
}

/// A map, on an op's operands from `first` on.
struct Applied<'p> {
    op: Op<'p>,
    map: &'p AffineMap,
    first: usize,
}

impl<'p> Applied<'p> {
    fn of(op: Op<'p>, name: &str, first: usize) -> Option<Self> {
        Some(Self {
            op,
            map: op.attr(name)?.as_affine_map()?,
            first,
        })
    }

    fn end(&self) -> usize {
        self.first + self.map.dims as usize + self.map.symbols as usize
    }

    fn results(&self, d: &mut Decoder<'p>) -> Option<Vec<Slot>> {
        self.map
            .results
            .iter()
            .map(|result| self.value(d, result, None))
            .collect()
    }

    /// The least or greatest result, which is then defined. If it has to be computed, it is put in
    /// `to`.
    fn extreme(&self, d: &mut Decoder<'p>, which: BinaryOp, to: Option<Slot>) -> Option<Slot> {
        if let [only] = &self.map.results[..] {
            let slot = self.value(d, only, to)?;
            if matches!(only, AffineExpr::Dim(_) | AffineExpr::Symbol(_)) {
                d.expect(slot, Expectation::NUMBER);
            }
            return Some(slot);
        }
        let results = self.results(d)?;
        let (&last, earlier) = results.split_last()?;
        let extreme = earlier[1..].iter().try_fold(earlier[0], |a, &b| {
            compute(d, None, which, Flags::NONE, [a, b])
        })?;
        compute(d, to, which, Flags::NONE, [extreme, last])
    }

    fn value(&self, d: &mut Decoder<'p>, expr: &AffineExpr, to: Option<Slot>) -> Option<Slot> {
        let mut input =
            |position: u32| d.slot(self.op.operands().nth(self.first + position as usize)?);
        let (operator, left, right) = match expr {
            AffineExpr::Constant(value) => return literal(d, *value),
            AffineExpr::Dim(position) => return input(*position),
            AffineExpr::Symbol(position) => return input(self.map.dims + position),
            AffineExpr::Binary(operator, left, right) => (*operator, left, right),
        };
        let operands @ [dividend, divisor] =
            [self.value(d, left, None)?, self.value(d, right, None)?];
        match operator {
            AffineOperator::Add => compute(d, to, BinaryOp::Add, Flags::NSW, operands),
            AffineOperator::Mul => compute(d, to, BinaryOp::Mul, Flags::NSW, operands),
            _ if !matches!(**right, AffineExpr::Constant(1..)) => None,
            AffineOperator::FloorDiv => compute(d, to, BinaryOp::FloorDivS, Flags::NONE, operands),
            AffineOperator::CeilDiv => compute(d, to, BinaryOp::CeilDivS, Flags::NONE, operands),
            // The product may wrap, and the difference is right all the same.
            AffineOperator::Mod => {
                let quotient = compute(d, None, BinaryOp::FloorDivS, Flags::NONE, operands)?;
                let multiple = compute(
                    d,
                    Some(quotient),
                    BinaryOp::Mul,
                    Flags::NONE,
                    [quotient, divisor],
                )?;
                compute(d, to, BinaryOp::Sub, Flags::NONE, [dividend, multiple])
            }
        }
    }
}
