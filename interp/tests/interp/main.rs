//! Small programs of one idea each, run on both tiers.

mod attributes;
mod bufferization;
mod c_library;
mod exceptions;
mod llvm_core;
mod memref;
mod mixed;
mod support;
mod tensor;
mod vector;
