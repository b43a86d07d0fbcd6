//! Floating-point operations in every format. A float is the [`Number`](crate::Number) that holds its bits.

mod encoding;
mod format;
mod ops;
mod word;

pub use format::Format;
pub use ops::{BinaryOp, FastMath, Mode, Predicate, Rounding, UnaryOp};
pub use word::{
    binary_word, compare_word, convert_word, fma_word, from_f64_word, from_int_word, to_f64_word, to_int_word,
    unary_word,
};
