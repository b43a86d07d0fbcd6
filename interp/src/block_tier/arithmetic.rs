//! The instructions that work on slots alone. Each gives `None` to decline.

use mliri_semantics::Word;
use mliri_semantics::float::{self, Format};
use mliri_semantics::int::{self, Flags, Predicate};

use super::{Context, Slots};
use crate::code::{
    Binary, Index, MAX_LANES, Operation, Pair, Slot, SwitchTable, Target, Test, Unary, memref_slot, specialise,
};
use crate::machine::WINDOW;
use crate::value::Pointer;

impl Slots<'_> {
    #[inline(always)]
    pub fn defined(&self, slot: Slot) -> Option<u64> {
        self[slot].is_defined().then_some(self[slot].bits)
    }

    #[inline(always)]
    fn both_defined(&self, a: Slot, b: Slot) -> Option<(u64, u64)> {
        (self[a].meta | self[b].meta == 0).then_some((self[a].bits, self[b].bits))
    }

    #[inline(always)]
    pub fn pointer(&self, slot: Slot) -> Option<Word> {
        Pointer(self[slot]).is_defined().then_some(self[slot])
    }

    #[inline(always)]
    pub fn int(&mut self, op: int::BinaryOp, width: u32, flags: Flags, x: Binary) -> Option<()> {
        let (a, b) = self.both_defined(x.a, x.b)?;
        self[x.to] = Word::defined(int::binary_word(op, width, flags, a, b)?);
        Some(())
    }

    /// For an op that seldom wraps in either sense: then its flags need not be read.
    #[inline(always)]
    pub fn int_mostly_exact(&mut self, op: int::BinaryOp, width: u32, x: Binary) -> Option<()> {
        self.int(op, width, Flags::NSW | Flags::NUW, x).or_else(|| {
            super::unlikely();
            self.int(op, width, x.flags, x)
        })
    }

    /// For an op whose flags cost more to check than to look for.
    #[inline(always)]
    pub fn int_mostly_unflagged(&mut self, op: int::BinaryOp, width: u32, x: Binary) -> Option<()> {
        if x.flags.is_empty() { self.int(op, width, Flags::NONE, x) } else { self.int(op, width, x.flags, x) }
    }

    #[inline(always)]
    pub fn float(&mut self, op: float::BinaryOp, format: Format, x: Binary) -> Option<()> {
        let (a, b) = self.both_defined(x.a, x.b)?;
        self[x.to] = Word::defined(float::binary_word(op, format, a, b)?);
        Some(())
    }

    #[inline(always)]
    pub fn cast(&mut self, cast: int::Cast, from: u8, to: u8, flags: Flags, x: Unary) -> Option<()> {
        self[x.to] = Word::defined(int::cast_word(cast, from.into(), to.into(), flags, self.defined(x.a)?)?);
        Some(())
    }

    #[inline(always)]
    pub fn test(&self, test: Test, Pair { a, b, width }: Pair) -> Option<bool> {
        let (a, b) = match test {
            Test::SameAddress | Test::LowerAddress => (self.pointer(a)?.bits, self.pointer(b)?.bits),
            Test::Equal | Test::Below | Test::Less => self.both_defined(a, b)?,
        };
        let predicate = match test {
            Test::Equal | Test::SameAddress => Predicate::Eq,
            Test::Below | Test::LowerAddress => Predicate::Ult,
            Test::Less => Predicate::Slt,
        };
        Some(int::compare_word(predicate, width.into(), a, b))
    }

    /// The counter is below the bound, so their distance fits whatever their signs are.
    #[inline(always)]
    pub fn iterate(&mut self, Pair { a: counter, b: bound, width }: Pair, step: Slot) -> bool {
        let (current, step, mask) = (self[counter].bits, self[step].bits, int::mask(width.into()));
        self[counter].bits = current.wrapping_add(step) & mask;
        step < self[bound].bits.wrapping_sub(current) & mask
    }

    /// In bytes.
    #[inline(always)]
    pub fn scaled(&self, index: Index) -> Option<i64> {
        let count = int::sign_extend(index.width.into(), self.defined(index.slot)?);
        if count < 0 && !index.may_be_negative {
            return None;
        }
        count.checked_mul(index.scale.into())
    }

    #[inline(always)]
    pub fn element(&mut self, to: Slot, memref: Slot, indices: &[Slot; 6], rank: u8, size: u16) -> Option<()> {
        let field = |slots: &Self, position: usize| slots[memref.wrapping_add(position as Slot)].bits as i64;
        let mut position = field(self, memref_slot::OFFSET);
        for (axis, &index) in indices.iter().take(rank.into()).enumerate() {
            let index = self.defined(index)? as i64;
            if index < 0 || index >= field(self, memref_slot::SIZES + axis) {
                return None;
            }
            let stride = field(self, memref_slot::SIZES + usize::from(rank) + axis);
            position = position.checked_add(index.checked_mul(stride)?)?;
        }
        let base = self[memref.wrapping_add(memref_slot::BASE as Slot)];
        self[to] = Word { bits: base.bits.wrapping_add_signed(position.checked_mul(size.into())?), ..base };
        Some(())
    }

    #[inline(always)]
    pub fn lane(&self, index: Slot, lanes: u8) -> Option<Slot> {
        self.defined(index).filter(|&index| index < lanes.into()).map(|index| index as Slot)
    }

    #[inline(always)]
    pub fn insert_lane(&mut self, to: Slot, vector: Slot, lane: Slot, index: Slot, lanes: u8) -> Option<()> {
        let (index, lane) = (self.lane(index, lanes)?, self[lane]);
        (0..lanes.into()).for_each(|at: Slot| self[to + at] = self[vector + at]);
        self[to + index] = lane;
        Some(())
    }

    #[inline(always)]
    pub fn select_lanes(&mut self, to: Slot, conditions: Slot, [a, b]: [Slot; 2], lanes: u8) -> Option<()> {
        (0..lanes.into()).all(|at: Slot| self[conditions + at].is_defined()).then_some(())?;
        (0..lanes.into())
            .for_each(|at: Slot| self[to + at] = self[at + if self[conditions + at].bits != 0 { a } else { b }]);
        Some(())
    }
}

#[inline(never)]
pub(super) fn compute(
    slots: &mut [Word; WINDOW],
    to: Slot,
    operands: &[Slot; 3],
    operation: &Operation,
    context: &mut Context<'_>,
) -> Option<()> {
    let [a, b, c] = operands.map(|slot| slots[usize::from(slot)]);
    (a.meta | b.meta | c.meta == 0).then_some(())?;
    slots[usize::from(to)] = Word::defined(operation.evaluate([a.bits, b.bits, c.bits], context.plain.as_deref_mut())?);
    Some(())
}

/// The result may have an operand's slots, so it is written only when every lane is known.
#[inline(never)]
pub(super) fn compute_lanes(
    slots: &mut [Word; WINDOW],
    to: Slot,
    operands: &[Slot; 3],
    operation: &Operation,
    lanes: u8,
    context: &mut Context<'_>,
) -> Option<()> {
    let mut results = [0; MAX_LANES];
    let results = results.get_mut(..lanes.into())?;
    let [a, b, c] = operands.map(|slot| &slots[slot.into()..][..results.len()]);
    let mut flaws = 0;
    specialise!(*operation, operation => {
        for (((result, a), b), c) in results.iter_mut().zip(a).zip(b).zip(c) {
            flaws |= a.meta | b.meta | c.meta;
            (flaws == 0).then_some(())?;
            *result = operation.evaluate([a.bits, b.bits, c.bits], context.plain.as_deref_mut())?;
        }
    });
    slots[to.into()..].iter_mut().zip(results).for_each(|(slot, result)| *slot = Word::defined(*result));
    Some(())
}

impl SwitchTable {
    #[inline(always)]
    pub(super) fn target(&self, word: Word) -> Option<Target> {
        (word.meta & self.flaws == 0).then_some(())?;
        self.dense.get(word.bits.wrapping_sub(self.low) as usize).copied().or_else(|| {
            let found = self.sparse.binary_search_by_key(&word.bits, |&(case, _)| case);
            found.map_or(self.default, |position| Some(self.sparse[position].1))
        })
    }
}
