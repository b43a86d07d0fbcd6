//! The memref dialect.

pub(crate) mod descriptor;
pub(crate) mod layout;
pub(crate) mod view;
