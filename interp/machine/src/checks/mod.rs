//! The rules that span many accesses. Each sees an `Access` that is in bounds, and may refuse it.

pub mod atomicity;
pub mod races;
pub mod watchers;
