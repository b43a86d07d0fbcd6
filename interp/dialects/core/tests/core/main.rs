//! Small programs of one idea each, run on both tiers.

mod bufferization;
mod linalg;
mod memref;
mod mixed;
mod newer;
mod operands;
mod overflow;
mod promises;
mod scalar;
mod tensor;
mod vector;

#[path = "../../../../tests/interp/support.rs"]
mod support;
