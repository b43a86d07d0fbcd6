//! Small programs of one idea each, run on both tiers.

mod attributes;
mod block_tier;
mod bufferization;
mod c_library;
mod coroutines;
mod dxsa;
mod exceptions;
mod gpu;
mod grid;
mod layers;
mod limits;
mod linalg;
mod llvm_core;
mod llvm_intrinsics;
mod memref;
mod mixed;
mod mosaic;
mod overflow;
mod scalar;
mod support;
mod tasks;
mod tensor;
mod threads;
mod triton;
mod vector;
