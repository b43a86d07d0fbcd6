//! Small programs of one idea each, run on both tiers.

mod stablehlo;

#[path = "../../../../tests/interp/support.rs"]
mod support;
