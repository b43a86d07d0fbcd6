//! Small programs of one idea each, run on both tiers.

mod attributes;
mod c_library;
mod called_intrinsics;
mod coroutines;
mod crowds;
mod exceptions;
mod llvm_core;
mod llvm_intrinsics;
mod llvm_ir;
mod metadata;
mod newer;
mod promises;
mod properties;
mod targets;
mod tasks;
mod threads;

#[path = "../../../../tests/interp/support.rs"]
mod support;
