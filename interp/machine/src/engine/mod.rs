//! What runs a program: the [`machine`], its [`threads`], and the tiers that run its [`code`].
//!
//! These modules refer to each other, because an op's function takes the machine that runs it, and
//! a thread holds the code that it is in. Nothing below them refers to any of them.

mod block_tier;
pub mod code;
pub mod extensions;
pub mod lanes;
pub mod lockstep;
pub mod machine;
mod mangling;
pub mod plan;
pub mod program;
pub mod registry;
pub mod threads;
