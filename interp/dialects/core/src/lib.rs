//! The meaning of MLIR's core dialects, from `arith` to `vector`. No op is run by lowering it.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.

pub mod affine;
pub mod arith;
pub mod bufferization;
pub mod builtin;
pub mod cf;
pub mod complex;
pub mod func;
pub mod index;
pub mod linalg;
pub mod math;
pub mod memref;
mod narrow_index;
mod restrict;
pub mod scf;
pub mod tensor;
mod traced;
pub mod ub;
pub mod vector;
