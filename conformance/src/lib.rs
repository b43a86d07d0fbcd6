//! Comparing executions, for mliri.
