//! Small programs of one idea each, run on both tiers.

mod dxsa;
mod gpu;
mod grid;
mod layouts;
mod lockstep;
mod mosaic;
mod preconditions;
mod subgroups;
mod triton;

#[path = "../../../../tests/interp/support.rs"]
mod support;
