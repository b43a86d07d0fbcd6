//! Memrefs, for every dialect that takes one.

pub mod allocation;
pub mod buffers;
pub mod descriptor;
pub mod layout;
pub mod on_grid;
pub mod view;
