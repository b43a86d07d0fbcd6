//! How instructions address memory, and what they load, store and update there.

use mliri_semantics::int;

use super::{Primitive, Slot};
use crate::allocation::Action;
use crate::checks::atomicity::Atomic;

/// A signed number of elements.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub slot: Slot,
    pub width: u8,
    pub may_be_negative: bool,
    /// The bytes of one element.
    pub scale: u32,
}

impl Index {
    /// The least count that the index may have.
    pub fn least(self) -> i64 {
        if self.may_be_negative { i64::MIN } else { 0 }
    }
}

/// The bytes that an [`Index`] with these bits stands for.
#[inline(always)]
pub fn scaled(width: u32, bits: u64, scale: u32, least: i64) -> Option<i64> {
    let count = int::sign_extend(width, bits);
    if count < least {
        std::hint::cold_path();
        return None;
    }
    count.checked_mul(scale.into())
}

/// How many indices of a memref's dimension start `count` adjacent elements.
#[inline(always)]
pub(crate) fn starts_of_rows(extent: u64, stride: u64, count: u32) -> Option<u64> {
    let is_possible = extent as i64 >= i64::from(count) && (count == 1 || stride == 1);
    is_possible.then(|| extent - u64::from(count - 1))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}

impl Direction {
    #[inline(always)]
    pub fn action(self) -> Action {
        match self {
            Self::Load => Action::Read,
            Self::Store => Action::Write,
        }
    }
}

/// What an access loads or stores.
#[derive(Clone, Copy, Debug)]
pub enum Content {
    Number {
        width: u8,
    },
    /// A pointer of 64 bits.
    Pointer,
    /// Numbers of `size` bytes.
    Lanes {
        lanes: u8,
        size: u8,
    },
}

/// A load into, or a store from, `value`, at the index and then `offset` bytes past `base`.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub direction: Direction,
    pub content: Content,
    pub value: Slot,
    pub base: Slot,
    pub index: Option<Index>,
    pub offset: u32,
    /// The alignment less one.
    pub misaligned: u8,
    /// Whether every address on the way from `base` must lie in its allocation.
    pub in_bounds: bool,
}

/// An atomic read-modify-write of a number of 4 or 8 bytes, which needs no more alignment than
/// that.
#[derive(Clone, Copy, Debug)]
pub struct AtomicUpdate {
    /// Absent if nothing uses the old value.
    pub to: Option<Slot>,
    pub pointer: Slot,
    pub operand: Slot,
    pub size: u8,
    /// What combines the old value with the operand. With none, the operand is stored.
    pub operation: Option<Primitive>,
    pub atomic: Atomic,
}

impl AtomicUpdate {
    /// Whether no thread can tell in which order any number of the two are made.
    pub fn commutes_with(&self, other: &Self) -> bool {
        use int::BinaryOp::{Add, And, Mul, Or, SMax, SMin, Sub, UMax, UMin, Xor};
        let commutes = matches!(
            self.operation,
            Some(Primitive::Int {
                op: Add | Sub | Mul | And | Or | Xor | SMax | SMin | UMax | UMin,
                ..
            })
        );
        let is_old_value_unused = self.to.is_none() && other.to.is_none();
        commutes && self.operation == other.operation && is_old_value_unused
    }
}
