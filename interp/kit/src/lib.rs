//! What the dialects of mliri share: shapes, slices, memref views and casts, and the ops that
//! several have under different names. Each `define_…` gives one name that meaning, on both tiers.
//!
//! **This crate is unstable**: any release may change it. Use the crate `mliri`.

pub mod allocation_scope;
pub mod atomic;
pub mod bitcast;
pub mod c_math;
pub mod combining;
pub mod control;
pub mod conversion;
pub mod dot;
pub mod flags;
pub mod float;
pub mod float_text;
pub mod grid;
pub mod integer;
pub mod lanewise;
pub mod maps;
pub mod memref;
pub mod mixed_list;
mod packed;
pub mod parallel;
pub mod printing;
pub mod regroup;
pub mod scalar;
pub mod select;
pub mod shape;
pub mod slice;
pub mod slice_lists;

/// How many processors a program is told that the host has.
pub const PROCESSORS: u32 = 4;
