//! Small programs of one idea each, run on both tiers.

mod bufferization;
mod llvm_core;
mod memref;
mod mixed;
mod support;
mod tensor;
