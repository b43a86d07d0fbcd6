//! The machine of mliri: values, memory, threads and the two tiers. It knows no dialect.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.

mod block_tier;
pub mod code;
pub mod concurrency;
pub mod extensions;
pub mod host;
pub mod lockstep;
pub mod machine;
pub mod memory;
pub mod meter;
pub mod program;
pub mod registry;
pub mod stop;
pub mod value;
