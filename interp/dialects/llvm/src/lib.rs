//! The meaning of the `llvm` and `async` dialects, and the C, C++ and runner libraries.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.

pub mod dialect;
mod environment;
mod platform;
pub mod runtime;
pub mod tasks;

pub use environment::Environment;
use mliri_machine::registry::Ops;

/// The ops of the `llvm` dialect, and its intrinsics.
pub fn register(ops: &mut Ops) {
    dialect::register(ops);
    runtime::cxx::unwind::register(ops);
}
