//! Small programs of one idea each, run on both tiers.

mod iree;
mod iree_linalg_ext;
mod quant;
mod stablehlo;
mod tosa;

#[path = "../../../../tests/interp/support.rs"]
mod support;
