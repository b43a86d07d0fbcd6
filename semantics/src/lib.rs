//! What ops mean, as pure functions on scalars: no IR, no memory, no I/O.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.
//!
//! Each operation has one meaning, whichever dialect spells it, at two levels:
//!
//! - The `*_word` functions take defined operands of at most 64 bits, zero-extended. They return
//!   `None` for "poison, undefined behaviour, or a choice: ask the general function".
//! - The general functions take any [`Number`], and an [`Env`] that stamps new poison and makes
//!   choices.
//!
//! Operands have the widths that the operation's type says; the caller's verifier sees to that.

mod bit_fields;
mod bits;
mod chooser;
mod described;
pub mod direct3d;
mod env;
pub mod float;
pub mod int;
mod number;
mod partial;
mod poison;
mod select;
mod word;

pub use bits::Signedness;
pub use chooser::{Choice, Chooser, Strategy};
pub use env::Env;
pub use float::complex;
pub use number::Number;
pub use poison::{Cause, Poison};
pub use select::{freeze, select};
pub use word::Word;
