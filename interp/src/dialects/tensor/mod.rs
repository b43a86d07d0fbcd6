//! The tensor dialect.

pub(crate) mod slice;
