//! Integer operations at any width.

mod ops;
mod word;

pub use ops::{BinaryOp, Cast, Direction, Flags, OverflowOp, Predicate, UnaryOp, Undefined};
pub use word::{
    binary_word, cast_word, compare_word, funnel_shift_word, mask, sign_extend, unary_word, with_overflow_word,
};
