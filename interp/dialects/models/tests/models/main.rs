//! Small programs of one idea each, run on both tiers.

mod quant;
mod stablehlo;
mod tosa;

#[path = "../../../../tests/interp/support.rs"]
mod support;
