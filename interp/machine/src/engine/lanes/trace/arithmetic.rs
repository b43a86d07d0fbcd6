//! Arithmetic and comparisons on [`Scalar`]s.
//!
//! A result is known if its operands are. It stays affine where it is sure not to wrap, and
//! otherwise becomes a node.

use std::ops::RangeInclusive;

use mliri_semantics::int::{self, BinaryOp, Cast, Flags, Predicate};
use smallvec::SmallVec;

use super::{Bits, Scalar, Tracer};
use crate::engine::lanes::nest::{Affine, Bounds, LoopId, Packing, Statement, Term};
use crate::instruction::{Operation, Primitive, Role, padded};
use crate::stop::{Attempt, Declined, decline_unless};

/// Narrower numbers, and greater factors in numbers of under 64 bits, are usually meant to wrap.
const LEAST_AFFINE_WIDTH: u32 = 32;
const MAX_NARROW_FACTOR: u64 = 1 << 20;

/// What a comparison of functions of the counters comes to.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    /// Its outcome in the first iteration of every loop.
    pub holds: bool,
    pub lasts: Lasts,
}

#[derive(Clone, Copy)]
pub(super) enum Lasts {
    Always,
    /// The outcome changes after this many iterations of one loop.
    Iterations(LoopId, u64),
    /// It depends on several counters, and stays while this value keeps to this range.
    While(Affine, i64, i64),
}

impl Tracer<'_, '_> {
    /// An operation on defined numbers of at most 64 bits, which is all that its op means.
    pub fn compute(
        &mut self,
        operation: impl Into<Operation>,
        operands: &[Scalar],
    ) -> Attempt<Scalar> {
        self.compute_as(Role::WholeOp, operation.into(), operands)
    }

    pub(super) fn compute_as(
        &mut self,
        role: Role,
        operation: Operation,
        operands: &[Scalar],
    ) -> Attempt<Scalar> {
        let operands = padded(operands);
        let primitive = operation.as_primitive();
        if primitive == Some(Primitive::Select) {
            let [condition, if_true, if_false] = operands;
            return self.select(condition, if_true, if_false);
        }
        decline_unless(operands.iter().all(|operand| operand.meta == 0))?;
        if primitive == Some(Primitive::Identity) {
            return Ok(operands[0]);
        }
        let widths = primitive.and_then(Primitive::widths);
        let (operand_width, result_width) = widths.unwrap_or((64, 64));
        decline_unless(operand_width.max(result_width) <= 64)?;
        if let [Some(a), Some(b), Some(c)] = operands.map(Scalar::word) {
            if let Some(bits) = operation.evaluate([a.bits, b.bits, c.bits], None) {
                return Ok(Scalar::known(bits));
            }
        } else if let Some(primitive) = primitive
            && let [Some(a), Some(b), _] = operands.map(Scalar::affine)
            && let Ok(result) = self.compute_affine(primitive, a, b)
        {
            return Ok(result);
        }
        let packings = [operand_width, result_width].map(Packing::of_width);
        self.compute_node(role, operation, operands, packings)
    }

    fn compute_node(
        &mut self,
        role: Role,
        operation: Operation,
        operands: [Scalar; 3],
        [operand_packing, result_packing]: [Packing; 2],
    ) -> Attempt<Scalar> {
        let mut nodes = [self.node_of(operands[0], operand_packing)?; 3];
        for position in 1..operation.arity() {
            nodes[position] = self.node_of(operands[position], operand_packing)?;
        }
        let to = self.nest.add_node(result_packing);
        self.emit(Statement::Compute {
            to,
            operands: nodes,
            operation,
            role,
        })?;
        Ok(Scalar::number(Bits::Node(to)))
    }

    /// If the condition is known, the scalars may be anything. Otherwise they must be defined.
    pub fn select(
        &mut self,
        condition: Scalar,
        if_true: Scalar,
        if_false: Scalar,
    ) -> Attempt<Scalar> {
        if let Ok(condition) = condition.literal() {
            return Ok(if condition != 0 { if_true } else { if_false });
        }
        let operands = [condition, if_true, if_false];
        decline_unless(operands.iter().all(|operand| operand.meta == 0))?;
        let packing = self.packing_of(&[if_true, if_false]);
        self.compute_node(
            Role::WholeOp,
            Primitive::Select.into(),
            operands,
            [packing; 2],
        )
    }

    fn compute_affine(&mut self, primitive: Primitive, a: Affine, b: Affine) -> Attempt<Scalar> {
        let result = match primitive {
            Primitive::Int { op, width, flags } => self.affine_binary(op, width, flags, a, b)?,
            Primitive::IntCast { cast, from, to, .. } => {
                // What counts down may well become negative, which only a node can hold.
                let counts_up = |term: Term| term.factor > 0;
                let mut terms = self.nest.counters.terms(a.terms);
                decline_unless(cast != Cast::Trunc || terms.all(counts_up))?;
                drop(terms);
                self.signed(a, from.min(to))?
            }
            Primitive::IntCompare { predicate, width } => {
                let holds = self.split_at_change(predicate, width, a, b)?;
                Affine::constant(holds.into())
            }
            _ => return Err(Declined),
        };
        Ok(Scalar::number(Bits::Affine(result)))
    }

    fn affine_binary(
        &mut self,
        op: BinaryOp,
        width: u32,
        flags: Flags,
        a: Affine,
        b: Affine,
    ) -> Attempt<Affine> {
        if let BinaryOp::SMin | BinaryOp::SMax = op {
            let is_less = self.split_at_change(Predicate::Slt, width, a, b)?;
            return Ok(if is_less == (op == BinaryOp::SMin) {
                a
            } else {
                b
            });
        }
        let a = self.signed(a, width)?;
        let b = self.signed(b, width)?;
        let zero = Affine::constant(0);
        let (start, scale, scaled) = match (op, a.as_constant(), b.as_constant()) {
            (BinaryOp::Add, ..) => (a, 1, b),
            (BinaryOp::Sub, ..) => (a, -1, b),
            (BinaryOp::Mul, Some(scale), _) => (zero, scale, b),
            (BinaryOp::Mul, _, Some(scale)) => (zero, scale, a),
            (BinaryOp::Shl, _, Some(amount @ 0..32)) => (zero, 1 << amount, a),
            (BinaryOp::Or, _, Some(bits @ 0..1024))
                if self.is_aligned(a, 2 << (bits | 1).ilog2()) =>
            {
                (a, 1, b)
            }
            _ => return Err(Declined),
        };
        let counters = &mut self.nest.counters;
        let result = counters
            .add_multiple(start, scale, scaled)
            .ok_or(Declined)?;
        if width < 64 {
            let is_small = |term: Term| term.factor.unsigned_abs() <= MAX_NARROW_FACTOR;
            decline_unless(counters.terms(result.terms).all(is_small))?;
            counters.confine(result, 0..=int::mask(width - 1) as i64)?;
        }
        if flags.contains(Flags::NUW) {
            for value in [a, b, result] {
                counters.confine(value, 0..=i64::MAX)?;
            }
        }
        Ok(result)
    }

    /// The number that some bits of this width are, read as signed.
    fn signed(&mut self, bits: Affine, width: u32) -> Attempt<Affine> {
        decline_unless(width >= LEAST_AFFINE_WIDTH)?;
        if let Some(known) = bits.as_constant() {
            return Ok(Affine::constant(int::sign_extend(width, known as u64)));
        }
        if width < 64 {
            let not_negative = 0..=int::mask(width - 1) as i64;
            self.nest.counters.confine(bits, not_negative)?;
        }
        Ok(bits)
    }

    /// Whether a value is always a multiple of a power of two.
    pub(super) fn is_aligned(&self, value: Affine, align: i64) -> bool {
        let terms = self.nest.counters.terms(value.terms);
        terms.fold(value.constant, |bits, term| bits | term.factor) & (align - 1) == 0
    }

    pub(super) fn compare(
        &mut self,
        predicate: Predicate,
        width: u32,
        a: Affine,
        b: Affine,
    ) -> Attempt<Comparison> {
        use Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
        let holds = int::compare_word(predicate, width, a.constant as u64, b.constant as u64);
        if a.as_constant().is_some() && b.as_constant().is_some() {
            let lasts = Lasts::Always;
            return Ok(Comparison { holds, lasts });
        }
        let a = self.signed(a, width)?;
        let b = self.signed(b, width)?;
        let counters = &mut self.nest.counters;
        if let Ult | Ule | Ugt | Uge = predicate {
            counters.confine(a, 0..=i64::MAX)?;
            counters.confine(b, 0..=i64::MAX)?;
        }
        let difference = counters.add_multiple(a, -1, b).ok_or(Declined)?;
        // The outcome is the same while the difference keeps to this range.
        let first = difference.constant;
        let (least, greatest) = match predicate {
            Eq | Ne if first == 0 => (0, 0),
            Eq | Ne | Slt | Sge | Ult | Uge if first < 0 => (i64::MIN, -1),
            Slt | Sge | Ult | Uge => (0, i64::MAX),
            Sle | Sgt | Ule | Ugt if first <= 0 => (i64::MIN, 0),
            Eq | Ne | Sle | Sgt | Ule | Ugt => (1, i64::MAX),
        };
        let mut terms = counters.terms(difference.terms);
        let lasts = match (terms.next(), terms.next()) {
            (None, _) => Lasts::Always,
            (Some(Term { counter, factor }), None) => {
                let limit = if factor > 0 { greatest } else { least };
                let steps = limit.abs_diff(first) / factor.unsigned_abs();
                Lasts::Iterations(counter, steps.saturating_add(1))
            }
            _ => Lasts::While(difference, least, greatest),
        };
        Ok(Comparison { holds, lasts })
    }

    /// Makes the outcome of a comparison the same in every iteration, by ending a loop's piece
    /// where it would change.
    pub(super) fn settle(&mut self, comparison: Comparison) -> Attempt<bool> {
        match comparison.lasts {
            Lasts::Always => {}
            Lasts::Iterations(counter, count) => self.nest.counters.shorten(counter, count),
            Lasts::While(value, least, greatest) => {
                self.nest.counters.confine(value, least..=greatest)?
            }
        }
        Ok(comparison.holds)
    }

    /// For a comparison that could also be a node. It declines if several counters decide it.
    fn split_at_change(
        &mut self,
        predicate: Predicate,
        width: u32,
        a: Affine,
        b: Affine,
    ) -> Attempt<bool> {
        let comparison = self.compare(predicate, width, a, b)?;
        decline_unless(!matches!(comparison.lasts, Lasts::While(..)))?;
        self.settle(comparison)
    }

    /// Compares two defined indices, for an op that must know the outcome to go on. It declines if
    /// they depend on data.
    pub fn holds(&mut self, predicate: Predicate, a: Scalar, b: Scalar) -> Attempt<bool> {
        decline_unless(a.meta | b.meta == 0)?;
        let (a, b) = a.affine().zip(b.affine()).ok_or(Declined)?;
        let comparison = self.compare(predicate, 64, a, b)?;
        self.settle(comparison)
    }

    /// The value of an index that an op must know to go on, such as the size of the last tile. If
    /// it depends on one counter, that loop's piece ends after this iteration.
    pub fn fixed(&mut self, index: Scalar) -> Attempt<i64> {
        decline_unless(index.meta == 0)?;
        let value = index.affine().ok_or(Declined)?;
        self.end_piece_of(value, None)?;
        Ok(value.constant)
    }

    /// Leaves one iteration to the loop that a value depends on, other than `spared`. It declines
    /// if there are several.
    pub(super) fn end_piece_of(&mut self, value: Affine, spared: Option<LoopId>) -> Attempt {
        let counters = self
            .nest
            .counters
            .terms(value.terms)
            .map(|term| term.counter);
        let others: SmallVec<[_; 2]> = counters
            .filter(|&counter| Some(counter) != spared)
            .collect();
        match others[..] {
            [] => {}
            [counter] => self.nest.counters.shorten(counter, 1),
            _ => return Err(Declined),
        }
        Ok(())
    }

    /// `start + scale * index`, where the index is a defined number of 64 bits, and `start` is
    /// another, or a pointer. The nest declines if that overflows.
    pub fn add_multiple(&mut self, start: Scalar, scale: i64, index: Scalar) -> Attempt<Scalar> {
        decline_unless(index.meta == 0)?;
        if let Some((a, b)) = start.affine().zip(index.affine()) {
            let sum = self.nest.counters.add_multiple(a, scale, b);
            let bits = Bits::Affine(sum.ok_or(Declined)?);
            return Ok(Scalar { bits, ..start });
        }
        let mut exactly = |op, operands: [Scalar; 2]| {
            let primitive = Primitive::Int {
                op,
                width: 64,
                flags: Flags::NSW,
            };
            self.compute_as(Role::Step, primitive.into(), &operands)
        };
        let product = match scale {
            1 => index,
            _ => exactly(BinaryOp::Mul, [index, Scalar::index(scale)])?,
        };
        let Scalar { bits, .. } = exactly(BinaryOp::Add, [Scalar::number(start.bits), product])?;
        Ok(Scalar { bits, ..start })
    }

    /// The nest declines unless this is a defined index in the range, in every iteration.
    pub fn require_within(&mut self, index: Scalar, range: RangeInclusive<i64>) -> Attempt {
        decline_unless(index.meta == 0)?;
        self.confine(index, range, 1)
    }

    /// As [`Self::require_within`], for any 64 bits, which must also be aligned.
    pub(super) fn confine(
        &mut self,
        value: Scalar,
        range: RangeInclusive<i64>,
        align: i64,
    ) -> Attempt {
        if let Some(affine) = value.affine() {
            decline_unless(align == 1 || self.is_aligned(affine, align))?;
            return self.nest.counters.confine(affine, range);
        }
        decline_unless(!range.is_empty())?;
        let bounds = Bounds {
            low: *range.start() as u64,
            span: range.end().abs_diff(*range.start()),
            misaligned: align as u64 - 1,
        };
        let node = self.node_of(value, Packing::U64)?;
        self.emit(Statement::Check { node, bounds })
    }
}
