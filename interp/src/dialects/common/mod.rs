//! What the dialects share: shapes, slices and affine maps, and the ops that several have under
//! different names. Each `define_…` gives one name that meaning, on both tiers. Nothing here
//! depends on a dialect or on the hardware.

pub(crate) mod atomic;
pub(crate) mod bitcast;
pub(crate) mod c_math;
pub(crate) mod combining;
pub(crate) mod control;
pub(crate) mod dot;
pub(crate) mod flags;
pub(crate) mod float;
pub(crate) mod grid;
pub(crate) mod integer;
pub(crate) mod lanewise;
pub(crate) mod maps;
pub(crate) mod regroup;
pub(crate) mod select;
pub(crate) mod shape;
pub(crate) mod slice;

/// How many processors a program is told that the host has.
pub(crate) const PROCESSORS: u32 = 4;
