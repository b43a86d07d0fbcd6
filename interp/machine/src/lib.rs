//! The machine of mliri: values, memory, threads and the two tiers. It knows no dialect.
//!
//! Each module imports only those above it here:
//!
//! | module | job |
//! | --- | --- |
//! | [`stop`], [`host`], [`meter`] | how a run ends early, and its limits |
//! | [`value`], `geometry` | values, and the shape of a grid |
//! | `allocation` | the bytes of one allocation, and room for what the checks keep there |
//! | `checks` | the race detector, the watchers and the log, behind one interface |
//! | [`memory`] | every allocation, behind those checks |
//! | [`instruction`] | what the block tier can do without an op's general function |
//! | `engine` | [`Machine`] and [`OpContext`], with its [`program`], [`registry`], [`code`], [`threads`], [`lockstep`] and [`lanes`] |
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.

mod allocation;
mod checks;
mod engine;
mod geometry;
pub mod host;
pub mod instruction;
pub mod memory;
pub mod meter;
pub mod stop;
pub mod value;

pub use engine::machine::*;
pub use engine::{code, extensions, lanes, lockstep, plan, program, registry, threads};
