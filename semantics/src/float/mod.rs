//! Floating-point operations in every format. A float is the [`Number`](crate::Number) that holds
//! its bits.
//!
//! A poison operand gives that same poison. An operand with an undef bit makes the whole result
//! undef, except in the operations that touch only the sign.

mod arithmetic;
mod class;
pub mod complex;
mod convert;
mod elementary;
mod encoding;
mod exact;
mod fields;
mod format;
mod free_product;
mod free_sum;
mod operation;
mod ops;
mod parts;
mod perturb;
mod rewrite;
mod sign;
mod special;
mod wide;
mod word;

pub use arithmetic::{binary, clamp, compare, fma, powi, unary};
pub use class::{Classes, classify, is_class};
pub use convert::{
    convert, from_decimal, from_f64, from_int, round_to_int, scaling_extend, scaling_truncate,
    to_f64, to_int, to_int_saturating,
};
pub use elementary::{Bessel, approximate_word, bessel};
pub use fields::{reduce_precision_word, total_order_word};
pub use format::Format;
pub use free_product::FreeProduct;
pub use free_sum::FreeSum;
pub use operation::{apply_fastmath, fastmath_ignores_word};
pub use ops::{BinaryOp, FastMath, Mode, Predicate, Rounding, UnaryOp};
pub use parts::{Decomposed, Magnitude, decompose, frexp, ldexp, modf};
pub use perturb::{Tolerance, perturb_partial, perturb_within};
pub use rewrite::{Producer, binary_rewritten, fmuladd, reduce, reduce_unordered};
pub use special::{Special, approximation, special};
pub use word::{
    binary_word, compare_word, convert_word, fma_word, from_f64_word, from_int_word, to_f64_word,
    to_int_word, unary_word, widen_words,
};
