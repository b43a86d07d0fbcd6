//! Small programs of one idea each, run on both tiers.

mod iree;
mod quant;
mod stablehlo;
mod tosa;

#[path = "../../../../tests/interp/support.rs"]
mod support;
