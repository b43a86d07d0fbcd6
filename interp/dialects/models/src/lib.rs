//! The meaning of the dialects that models are written in. Each op follows its specification, and
//! none is run by lowering it.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.

pub mod iree;
pub mod numeric;
pub mod quant;
pub mod shape;
pub mod stablehlo;
pub mod tensors;
pub mod tosa;
