//! Comparing executions, for mliri.

pub mod npy;
