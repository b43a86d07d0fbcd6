//! Hunting for miscompilations, for mliri.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.
//!
//! | question | function |
//! | --- | --- |
//! | Which programs are worth trying? | [`generate_program`], [`mutate`] |
//! | What is the least program that shows a fault? | [`Reducer`] |
//! | Which faults does a compiler have? | [`Campaign`] |

mod fuzz;
mod generator;
mod language;
mod reduce;
mod rewriting;

pub use fuzz::{Campaign, Observer, Signature, Statistics};
pub use generator::{Theme, generate_program, mutate};
pub use language::Language;
pub use reduce::{Acquittal, Fault, Reducer, Symptom};
pub use rewriting::spelled;
