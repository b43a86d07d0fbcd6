//! Ops that several dialects have under different names. Each `define_…` gives one name that meaning, on both tiers.

pub(crate) mod atomic;
pub(crate) mod bitcast;
pub(crate) mod combining;
pub(crate) mod control;
pub(crate) mod dot;
pub(crate) mod flags;
pub(crate) mod float;
pub(crate) mod grid;
pub(crate) mod integer;
pub(crate) mod lanewise;
pub(crate) mod regroup;
pub(crate) mod select;
pub(crate) mod shape;
