//! Tests of the machine that need dialects to run.

mod block_tier;
mod limits;
mod support;
