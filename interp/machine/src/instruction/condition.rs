//! The comparisons and branches of instructions.

use mliri_semantics::int;

use super::{Instruction, Slot, Target};
use crate::value::provenance;

/// The conditions to which every integer predicate reduces, by swapping operands or outcomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Equal,
    /// Less than, as unsigned numbers.
    Below,
    /// Less than, as signed numbers.
    Less,
    /// As `Equal`, of two pointers.
    SameAddress,
    /// As `Below`, of two pointers.
    LowerAddress,
}

impl Test {
    /// The bits of an operand's `meta` that must be clear.
    pub const fn undef_mask(self) -> u64 {
        if matches!(self, Self::SameAddress | Self::LowerAddress) {
            provenance::NOT_DEFINED
        } else {
            !0
        }
    }

    /// What it tests, or the opposite of that.
    #[inline(always)]
    pub fn predicate(self, negated: bool) -> int::Predicate {
        use int::Predicate::{Eq, Ne, Sge, Slt, Uge, Ult};
        let (plain, opposite) = match self {
            Self::Equal | Self::SameAddress => (Eq, Ne),
            Self::Below | Self::LowerAddress => (Ult, Uge),
            Self::Less => (Slt, Sge),
        };
        if negated { opposite } else { plain }
    }

    #[inline(always)]
    pub fn holds(self, width: u32, a: u64, b: u64) -> bool {
        int::compare_word(self.predicate(false), width, a, b)
    }
}

/// Whether a counted loop goes on after this value of its counter, which is below the bound. So
/// their distance fits under the mask, whatever their signs are.
#[inline(always)]
pub(crate) fn iterates_again(mask: u64, counter: u64, bound: u64, step: u64) -> bool {
    step < bound.wrapping_sub(counter) & mask
}

/// The two operands of a [`Test`], and their width.
#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub a: Slot,
    pub b: Slot,
    pub width: u8,
}

/// The two ways out of a conditional branch.
#[derive(Clone, Copy, Debug)]
pub struct Fork {
    pub then: Target,
    pub otherwise: Target,
    /// The ops since the last branch, which count as steps here.
    pub cost: u32,
}

/// What the operands of a comparison are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compared {
    Numbers,
    Pointers,
}

/// The instruction that tests a predicate. A signed comparison of pointers declines: their
/// provenance reads as undef bits.
pub fn comparison(
    to: Slot,
    predicate: int::Predicate,
    pair: Pair,
    compared: Compared,
) -> Instruction {
    use int::Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
    let of_pointers = compared == Compared::Pointers;
    let test = match predicate {
        Eq | Ne if of_pointers => Test::SameAddress,
        Eq | Ne => Test::Equal,
        Slt | Sle | Sgt | Sge => Test::Less,
        Ult | Ule | Ugt | Uge if of_pointers => Test::LowerAddress,
        Ult | Ule | Ugt | Uge => Test::Below,
    };
    let swapped = matches!(predicate, Sgt | Sle | Ugt | Ule);
    let pair = if swapped {
        Pair {
            a: pair.b,
            b: pair.a,
            ..pair
        }
    } else {
        pair
    };
    Instruction::Compare {
        to,
        test,
        pair,
        negated: matches!(predicate, Ne | Sle | Sge | Ule | Uge),
    }
}
