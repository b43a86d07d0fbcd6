//! Tests of the machine that need dialects to run.

mod block_tier;
mod faults;
mod lanes;
mod limits;
mod operations;
mod plans;
mod support;
